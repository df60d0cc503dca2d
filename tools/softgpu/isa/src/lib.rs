//! Decodes RDNA3 machine code into opcodes and operands. What they mean is the lifter's business.

#![forbid(unsafe_code)]

mod decode;
mod instruction;
mod opcode;
mod print;
mod rdna3;

pub use decode::{DecodeError, decode};
pub use instruction::*;
pub use opcode::{Kind, Opcode};
