//! What running kernels ask of the host: `printf`, `malloc` and host functions.

mod heap;
mod hostcall;
mod printf;

pub(crate) use heap::Heap;
pub(crate) use hostcall::HostcallBuffer;
pub use printf::{Formats, PrintfBuffer};
