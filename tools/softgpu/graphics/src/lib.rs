//! `libsoftgpu-graphics.so`: what a graphics driver and a compute runtime need of the kernel, and of each other, in order
//! to share with the software GPU. `clr run` preloads it.
//!
//! | Module | Stands in for |
//! |---|---|
//! | [`render_node`] | The sync objects of the GPU's render node, with [`nvidia`]'s semaphores among them |
//! | [`udmabuf`] | `/dev/udmabuf`, if the kernel has none |
//! | [`gl`] | The answer by which llvmpipe's contexts count as the GPU's |
//!
//! Allocators open files before anything is ready, so nothing allocates or takes a lock on the way to libc.

mod files;
mod gl;
mod nvidia;
mod render_node;
mod sync_object;
mod udmabuf;

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::io;
use std::os::fd::IntoRawFd;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// The next definition of a function that this library overrides, which is normally libc's.
fn next_definition(cache: &AtomicPtr<c_void>, name: &CStr) -> *mut c_void {
    if cache.load(Relaxed).is_null() {
        // SAFETY: the name is a C string.
        cache.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }, Relaxed);
    }
    cache.load(Relaxed)
}

/// Returns a result as libc does: an error is -1, with its cause in `errno`.
fn as_libc_result(call: impl FnOnce() -> io::Result<c_int>) -> c_int {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
    let errno = match outcome {
        Ok(Ok(result)) => return result,
        Ok(Err(error)) => error.raw_os_error().unwrap_or(libc::EIO),
        Err(_panic) => libc::EIO,
    };
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = errno };
    -1
}

/// `open` and `ioctl` are variadic, but on x86-64 their last argument travels as a fixed one would.
macro_rules! open {
    ($($name:ident $text:literal)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the caller keeps to the contract of libc's function, which has this signature.
            unsafe {
                let next: unsafe extern "C" fn(*const c_char, c_int, c_uint) -> c_int =
                    std::mem::transmute(next_definition(&NEXT, $text));
                let name = if path.is_null() { c"" } else { CStr::from_ptr(path) };
                open_or_stand_in(name.to_bytes(), || next(path, flags, mode))
            }
        }
    )*};
}
open!(open c"open" open64 c"open64" __open_2 c"__open_2" __open64_2 c"__open64_2");

fn open_or_stand_in(path: &[u8], open: impl FnOnce() -> c_int) -> c_int {
    if render_node::is_render_node(path) {
        return as_libc_result(|| Ok(render_node::NODE.open()?.into_raw_fd()));
    }
    match open() {
        -1 if path == udmabuf::PATH => as_libc_result(|| Ok(udmabuf::NODE.open()?.into_raw_fd())),
        descriptor => descriptor,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, code: c_ulong, arguments: *mut c_void) -> c_int {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: the caller keeps to the contract of libc's function, so the arguments are those of the code.
    unsafe {
        match code as u32 {
            code if (code >> 8) as u8 == b'd' && render_node::NODE.is(descriptor) => {
                as_libc_result(|| render_node::serve(code as u8, arguments).map(|()| 0))
            }
            udmabuf::CREATE if udmabuf::NODE.is(descriptor) => {
                as_libc_result(|| udmabuf::create(&*arguments.cast()))
            }
            udmabuf::EXPORT_SYNC_FILE if udmabuf::is_buffer(descriptor) => {
                as_libc_result(|| udmabuf::export_sync_file(&mut *arguments.cast()))
            }
            _ => {
                let next: unsafe extern "C" fn(c_int, c_ulong, *mut c_void) -> c_int =
                    std::mem::transmute(next_definition(&NEXT, c"ioctl"));
                next(descriptor, code, arguments)
            }
        }
    }
}
