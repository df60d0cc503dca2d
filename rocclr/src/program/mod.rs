//! Device code: fat binaries that load on first use, the modules they become, and their kernels.

mod fat_binary;
mod kernel;
mod managed;
mod module;
pub(crate) mod prebuilt;

pub use fat_binary::{FatBinary, image_at};
pub use kernel::{Environment, Kernel};
pub(crate) use module::Code;
pub use module::Module;
