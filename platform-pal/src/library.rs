//! What the dynamic loader knows. Libraries are found without being loaded, since comgr takes far longer to load than
//! a cached compile takes.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// The files of the shared libraries that the process has loaded.
pub fn loaded() -> Vec<PathBuf> {
    unsafe extern "C" fn add(object: *mut libc::dl_phdr_info, _size: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record with a name, and the vector that `loaded` gave it.
        unsafe { (*paths.cast::<Vec<PathBuf>>()).push(path_at((*object).dlpi_name)) };
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `add` takes its last argument as this vector, and is not called after the return.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}

/// The library that this code is part of.
pub fn own_path() -> Option<PathBuf> {
    path_of(own_path as *const c_void)
}

/// The dynamic loader itself, which can be run as a program.
pub fn loader_path() -> Option<PathBuf> {
    // SAFETY: the call only reads what the kernel told the process.
    path_of(unsafe { libc::getauxval(libc::AT_BASE) } as *const c_void)
}

fn path_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and a successful `dladdr` sets the name.
    unsafe {
        let mut object: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut object) != 0).then(|| path_at(object.dli_fname))
    }
}

/// The release of clr-rs that this code is part of. Each HIP library exports this as `clrVersion`, which `clr-rs.h` looks for.
pub extern "C" fn own_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The address of a function that the program or one of its global libraries exports.
pub fn global_function(name: &CStr) -> Option<usize> {
    // SAFETY: `name` is a C string.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
        .map(|function| function.as_ptr() as usize)
}

/// Loads a library for good, and gives the address of one of its functions.
pub fn foreign_function(library: &OsStr, name: &CStr) -> Option<usize> {
    let library = CString::new(library.as_bytes()).ok()?;
    // SAFETY: both are C strings, and whoever names a library vouches for its initialisers.
    unsafe {
        let library = NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_NOW))?;
        NonNull::new(libc::dlsym(library.as_ptr(), name.as_ptr())).map(|function| function.as_ptr() as usize)
    }
}

/// The address of a function of a library that is loaded already, and that then stays loaded.
pub fn loaded_function(soname: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: both are C strings, and no initialiser runs.
    unsafe {
        let library = NonNull::new(libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        NonNull::new(libc::dlsym(library.as_ptr(), name.as_ptr())).map(|function| function.as_ptr() as usize)
    }
}

/// The return addresses on this thread's stack, innermost first.
pub fn backtrace() -> Vec<usize> {
    const MAX_FRAMES: usize = 48;
    let mut stack = vec![0usize; MAX_FRAMES];
    // SAFETY: there is room for this many.
    let depth = unsafe { libc::backtrace(stack.as_mut_ptr().cast(), stack.len() as c_int) };
    stack.truncate(depth as usize);
    stack
}

/// A library that is loaded already under one of the names, the earlier names first.
pub fn locate_loaded(sonames: &[&str]) -> Option<PathBuf> {
    let loaded = loaded();
    sonames.iter().find_map(|soname| loaded.iter().find(|path| path.ends_with(soname)).cloned())
}

/// Looks among the loaded libraries, then in each directory that the dynamic loader searches, then in ROCm's.
/// The earliest directory wins, so that `LD_LIBRARY_PATH` can choose between versions.
pub fn locate(sonames: &[&str]) -> Option<PathBuf> {
    locate_loaded(sonames).or_else(|| {
        let rocm = std::env::var_os("ROCM_PATH").map(|root| Path::new(&root).join("lib"));
        let directories = search_path().into_iter().chain(rocm).chain(["/opt/rocm/lib".into()]);
        let mut candidates =
            directories.flat_map(|directory| sonames.iter().map(move |name| directory.join(name)));
        candidates.find(|path| path.is_file())
    })
}

/// glibc's `Dl_serinfo`.
#[repr(C)]
#[derive(Clone, Copy)]
struct SearchPath {
    size: usize,
    count: c_uint,
    directories: [SearchDirectory; 1],
}

/// glibc's `Dl_serpath`.
#[repr(C)]
#[derive(Clone, Copy)]
struct SearchDirectory {
    name: *const c_char,
    flags: c_uint,
}

/// The program's run path, `LD_LIBRARY_PATH` and the system's directories, in the loader's order.
fn search_path() -> Vec<PathBuf> {
    // SAFETY: this is the protocol of dlinfo(3): ask for the size, then pass an aligned buffer of that size
    // that starts with the answer. The loader fills in `count` directories, whose names lie in the buffer.
    unsafe {
        let program = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY);
        let mut sizes: SearchPath = std::mem::zeroed();
        if libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, (&raw mut sizes).cast()) != 0 {
            return Vec::new();
        }
        let mut buffer = vec![sizes; sizes.size.div_ceil(size_of::<SearchPath>()).max(1)];
        let answer = buffer.as_mut_ptr();
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, answer.cast()) != 0 {
            return Vec::new();
        }
        let directories = (&raw const (*answer).directories).cast::<SearchDirectory>();
        (0..sizes.count as usize).map(|index| path_at((*directories.add(index)).name)).collect()
    }
}

/// # Safety
/// `name` is a C string.
unsafe fn path_at(name: *const c_char) -> PathBuf {
    // SAFETY: the caller's promise.
    OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into()
}
