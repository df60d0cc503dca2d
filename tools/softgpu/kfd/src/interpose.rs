//! The functions of libc that this library stands in front of. What is not the driver's goes on to libc.
//!
//! `open` and `ioctl` are variadic, but on x86-64 their last argument travels as a fixed one would. Allocators call
//! `mmap` before anything is ready, so the way past the driver must not allocate.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use libc::{DIR, FILE, dirent64, mode_t, off_t};
use softgpu_device::lock;

use crate::abi::Call;
use crate::driver::Driver;
use crate::files::{self, Entry};
use crate::{Result, guarded};

/// Calls the definition of a function that this library hides.
macro_rules! next {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
        if NEXT.load(Relaxed).is_null() {
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
        }
        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> $result>(NEXT.load(Relaxed))($($argument),*)
    }};
}

/// Exports a function under each of its names. The body gives `None` for a call that is not the driver's.
macro_rules! interpose {
    ($([$($name:ident)*] $signature:tt -> $result:ty, failing with $failure:expr, $body:expr;)*) => {
        $($(interpose!(@one $name $signature $result, $failure, $body);)*)*
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) $result:ty, $failure:expr, $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller keeps to the contract of libc's function, which has this signature.
            unsafe {
                match guarded(|| Option::transpose($body)) {
                    Ok(None) => next!($name($($argument: $type),*) -> $result),
                    Ok(Some(value)) => value,
                    Err(errno) => {
                        *libc::__errno_location() = errno;
                        $failure
                    }
                }
            }
        }
    };
}

interpose! {
    [open open64] (path: *const c_char, flags: c_int, mode: mode_t) -> c_int, failing with -1,
        entry_at(path).map(|entry| Ok(entry?.open()?.into_raw_fd()));
    [__open_2 __open64_2] (path: *const c_char, flags: c_int) -> c_int, failing with -1,
        entry_at(path).map(|entry| Ok(entry?.open()?.into_raw_fd()));
    [openat openat64] (directory: c_int, path: *const c_char, flags: c_int, mode: mode_t) -> c_int, failing with -1,
        entry_at(path).map(|entry| Ok(entry?.open()?.into_raw_fd()));
    [fopen fopen64] (path: *const c_char, mode: *const c_char) -> *mut FILE, failing with null_mut(),
        entry_at(path).map(|entry| Ok(libc::fdopen(entry?.open()?.into_raw_fd(), mode)));
    [opendir] (path: *const c_char) -> *mut DIR, failing with null_mut(),
        entry_at(path).map(|entry| start_listing(entry?.list()?));
    [readdir readdir64] (directory: *mut DIR) -> *mut dirent64, failing with null_mut(),
        with_listings(|listings| listings.get_mut(&directory.addr()).map(Listing::next)).map(Ok);
    [closedir] (directory: *mut DIR) -> c_int, failing with -1,
        with_listings(|listings| listings.remove(&directory.addr())).and(None);
    [ioctl] (descriptor: c_int, code: c_ulong, arguments: *mut c_void) -> c_int, failing with -1,
        driver_behind(descriptor).map(|driver| driver.serve(&Call::new(code, arguments)).map(|()| 0));
}

/// # Safety
/// As for libc's.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: *mut c_void,
    size: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the caller vouches for the range.
    let map = |descriptor: c_int, offset: u64| unsafe {
        libc::syscall(libc::SYS_mmap, address, size, protection, flags, descriptor, offset) as *mut c_void
    };
    let driver = if flags & libc::MAP_ANONYMOUS == 0 { driver_behind(descriptor) } else { None };
    let Some(driver) = driver else { return map(descriptor, offset as u64) };
    let is_writable = protection & libc::PROT_WRITE != 0;
    guarded(|| driver.buffers.map_for_cpu(offset as u64, size as u64, is_writable, map)).unwrap_or_else(
        |errno| {
            // SAFETY: it is this thread's.
            unsafe { *libc::__errno_location() = errno };
            libc::MAP_FAILED
        },
    )
}

/// What a program that was built for large files calls.
///
/// # Safety
/// As for libc's.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    size: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the two have one contract.
    unsafe { mmap(address, size, protection, flags, descriptor, offset) }
}

fn driver_behind(descriptor: c_int) -> Option<&'static Driver> {
    Driver::started().filter(|driver| driver.node_of(descriptor).is_some())
}

/// # Safety
/// `path` is null or a C string.
unsafe fn entry_at(path: *const c_char) -> Option<Result<Entry>> {
    // SAFETY: the caller's promise.
    files::look_up(unsafe { path.as_ref().map(|path| CStr::from_ptr(path)) }?.to_str().ok()?)
}

/// The rest of one of the driver's directories, and room for the entry that was read last.
struct Listing {
    names: std::vec::IntoIter<String>,
    entry: Box<dirent64>,
}

impl Listing {
    fn next(&mut self) -> *mut dirent64 {
        let Some(name) = self.names.next() else { return null_mut() };
        for (to, from) in self.entry.d_name.iter_mut().zip(name.bytes().chain([0])) {
            *to = from as c_char;
        }
        &raw mut *self.entry
    }
}

/// By the address of a real stream, which stands in for libc's other functions.
static LISTINGS: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());
/// Spares other streams the lock, which a forked child could find taken for good.
static LISTING_COUNT: AtomicUsize = AtomicUsize::new(0);

fn with_listings<T>(work: impl FnOnce(&mut BTreeMap<usize, Listing>) -> Option<T>) -> Option<T> {
    let mut listings = (LISTING_COUNT.load(SeqCst) > 0).then(|| lock(&LISTINGS))?;
    let result = work(&mut listings);
    LISTING_COUNT.store(listings.len(), SeqCst);
    result
}

fn start_listing(names: Vec<String>) -> Result<*mut DIR> {
    // SAFETY: the path is a C string.
    let stream = unsafe { libc::opendir(c"/".as_ptr()) };
    crate::require(!stream.is_null(), libc::EMFILE)?;
    let entry =
        dirent64 { d_ino: 1, d_off: 0, d_reclen: size_of::<dirent64>() as u16, d_type: 0, d_name: [0; 256] };
    let mut listings = lock(&LISTINGS);
    listings.insert(stream.addr(), Listing { names: names.into_iter(), entry: Box::new(entry) });
    LISTING_COUNT.store(listings.len(), SeqCst);
    Ok(stream)
}
