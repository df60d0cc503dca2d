//! The lifter's meanings against things that share no code with it: the host's compiler, the host's
//! math library, and models written from the ISA manual. Kernels run in the interpreter.

mod families;
mod fences;
mod generator;
mod harness;
mod lanes;
mod math_library;
mod matrices;
mod memory;
mod opcodes;
mod programs;
mod scalar;
mod small_floats;
mod toolchain;
mod vector;
