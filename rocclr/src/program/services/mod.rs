//! What running kernels ask of the host: `printf`, `malloc` and host functions.

mod heap;
mod hostcall;
mod printf;

pub(crate) use heap::{heap_address, reset_heap};
pub(super) use hostcall::{ensure_hostcall_buffer, new_hostcall_buffer};
pub use printf::{Formats, PrintfBuffer};
