//! The JIT: a function becomes LLVM assembly, then an object file, which is cached and loaded.

mod cache;
mod compiler;
mod demand;
mod emit;
mod heat;
mod llvm;
mod loader;
mod runtime;
mod shape;

pub use cache::user_folder;
pub use compiler::{Compiler, Promotion};
pub use llvm::llvm_path;
pub use runtime::Code;
