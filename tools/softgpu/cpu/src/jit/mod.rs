//! The JIT has two compilers. `direct` is quick and needs nothing installed. `emit` writes LLVM assembly, whose object
//! file is cached and loaded. `promotion` decides when each is worth its time.

mod branches;
mod compiler;
mod demand;
mod direct;
mod emit;
mod heat;
mod index;
mod llvm;
mod loader;
mod promotion;
mod runtime;
mod shape;
mod specialise;

pub use compiler::Compiler;
pub use llvm::llvm_path;
pub use promotion::{Promotion, Tier, Trial};
pub use runtime::Code;
pub use specialise::{Variant, Variants};

/// The function as both compilers want it.
fn simplified(function: &softgpu_ir::Function) -> softgpu_ir::Function {
    let mut function = demand::drop_dead_selects(function);
    branches::apply_conditions(&mut function);
    function
}
