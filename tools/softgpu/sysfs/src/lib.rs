//! `libsoftgpu-sysfs.so`: shows the software GPU in `/sys`, where JAX, rocm-smi and amd-smi look for a GPU.
//!
//! `clr run` preloads it. At the first use of a path that AMD's driver would provide, it has `clr sysfs` write the
//! files into a directory, and from then on such paths are looked up there. That is a process of its own, so the
//! program is still free to fork. All other paths go on to libc as they are.
//!
//! Allocators open files before anything is ready, so nothing allocates or takes a lock for those other paths.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::io::Read;
use std::process::{Command, Stdio};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW};

/// Names the `clr` program.
const WRITER_VARIABLE: &str = "SOFTGPU_SYSFS_WRITER";

const DIRECTORIES: [&str; 4] =
    ["/sys/class/kfd", "/sys/devices/virtual/kfd", "/sys/class/drm", "/sys/module/amdgpu"];

/// Calls `function` with the path, or with its counterpart in our directory.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn redirected<T>(path: *const c_char, function: impl FnOnce(*const c_char) -> T) -> T {
    // SAFETY: the caller's promise.
    let bytes = if path.is_null() { &[] } else { unsafe { CStr::from_ptr(path) }.to_bytes() };
    let is_below =
        |directory: &str| matches!(bytes.strip_prefix(directory.as_bytes()), Some([] | [b'/', ..]));
    if DIRECTORIES.into_iter().any(is_below)
        && let Ok(ours) = CString::new([our_directory(), bytes].concat())
    {
        return function(ours.as_ptr());
    }
    function(path)
}

/// Empty if there is none, which leaves paths as they are. The writer has then said why.
fn our_directory() -> &'static [u8] {
    static DIRECTORY: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    DIRECTORY.get_or_init(run_writer).as_deref().unwrap_or_default()
}

fn run_writer() -> Option<Vec<u8>> {
    let mut writer = Command::new(env::var_os(WRITER_VARIABLE)?);
    writer.arg("sysfs").env_remove("LD_PRELOAD").stdin(Stdio::null()).stdout(Stdio::piped());
    let mut writer = writer.spawn().ok()?;
    let mut directory = Vec::new();
    let read = writer.stdout.take()?.read_to_end(&mut directory);
    // This fails in a program that reaps its children itself.
    _ = writer.wait();
    read.ok().map(|_| directory)
}

/// Stands in front of each function of libc under each of its names. `open` is variadic, but on x86-64 its last
/// argument travels as a fixed one would. A closure after the parameters serves where libc has no such function.
macro_rules! redirect {
    ($([$($name:ident)*] $signature:tt -> $result:ty;)*) => {
        $($(redirect!(@one $name $signature $result);)*)*
    };
    (@one $name:ident ($($before:ident: $before_type:ty),*; path $(, $after:ident: $after_type:ty)* $(; $otherwise:expr)?) $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($before: $before_type,)* path: *const c_char, $($after: $after_type),*) -> $result {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
            // SAFETY: the caller keeps to the contract of libc's function, which has this signature.
            unsafe {
                if NEXT.load(Relaxed).is_null() {
                    NEXT.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
                }
                $(if NEXT.load(Relaxed).is_null() {
                    return redirected(path, $otherwise);
                })?
                let next: unsafe extern "C" fn($($before_type,)* *const c_char, $($after_type),*) -> $result =
                    std::mem::transmute(NEXT.load(Relaxed));
                redirected(path, |path| next($($before,)* path, $($after),*))
            }
        }
    };
}

type Pointer = *mut c_void;

/// Before 2.33, glibc exports `__xstat` and its like in place of `stat`. A program that finds our `stat` there by
/// `dlsym` will call it all the same.
///
/// # Safety
/// As for `fstatat`.
unsafe fn ask_kernel(directory: c_int, path: *const c_char, status: Pointer, flags: c_int) -> c_int {
    // SAFETY: the caller's promise, and on x86-64 the kernel's `stat` is laid out as glibc's is.
    unsafe { libc::syscall(libc::SYS_newfstatat, directory, path, status, flags) as c_int }
}

redirect! {
    [open open64] (; path, flags: c_int, mode: c_uint) -> c_int;
    [__open_2 __open64_2 access euidaccess] (; path, flags: c_int) -> c_int;
    [openat openat64] (directory: c_int; path, flags: c_int, mode: c_uint) -> c_int;
    [__openat_2 __openat64_2] (directory: c_int; path, flags: c_int) -> c_int;
    [faccessat] (directory: c_int; path, mode: c_int, flags: c_int) -> c_int;
    [fopen fopen64] (; path, mode: Pointer) -> Pointer;
    [opendir] (; path) -> Pointer;
    [scandir scandir64] (; path, list: Pointer, filter: Pointer, order: Pointer) -> c_int;
    [stat stat64] (; path, status: Pointer; |path| ask_kernel(AT_FDCWD, path, status, 0)) -> c_int;
    [lstat lstat64] (; path, status: Pointer; |path| ask_kernel(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW)) -> c_int;
    [fstatat fstatat64]
        (directory: c_int; path, status: Pointer, flags: c_int; |path| ask_kernel(directory, path, status, flags)) -> c_int;
    [__xstat __xstat64 __lxstat __lxstat64] (version: c_int; path, status: Pointer) -> c_int;
    [__fxstatat __fxstatat64] (version: c_int, directory: c_int; path, status: Pointer, flags: c_int) -> c_int;
    [statx] (directory: c_int; path, flags: c_int, mask: c_uint, status: Pointer) -> c_int;
    [readlink] (; path, target: Pointer, room: usize) -> isize;
    [realpath] (; path, resolved: Pointer) -> Pointer;
    [__realpath_chk] (; path, resolved: Pointer, room: usize) -> Pointer;
}
