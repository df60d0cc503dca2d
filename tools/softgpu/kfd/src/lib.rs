//! `libsoftgpu-kfd.so`: AMD's kernel driver, emulated inside the process, over the software GPU.
//!
//! Preloaded, it takes the calls to libc and libdrm through which ROCr reaches `/dev/kfd`, the render nodes and the
//! topology in sysfs. It passes none of those on, so no real driver is touched. Requests fail with the kernel's errors.

mod abi;
mod buffers;
mod driver;
mod drm;
mod events;
mod files;
mod gpus;
mod interpose;
mod nodes;
mod queues;
mod svm;
#[allow(
    dead_code,
    nonstandard_style,
    unsafe_op_in_unsafe_fn,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod sys;

/// An `errno` value.
type Errno = std::ffi::c_int;
type Result<T, E = Errno> = std::result::Result<T, E>;

fn require(condition: bool, error: Errno) -> Result<()> {
    if condition { Ok(()) } else { Err(error) }
}

fn errno_of(status: hsa_sys::hsa_status_t) -> Errno {
    if status == hsa_sys::HSA_STATUS_ERROR_OUT_OF_RESOURCES { libc::ENOMEM } else { libc::EINVAL }
}

/// Runs an entry point.
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_or(Err(libc::EIO))
}
