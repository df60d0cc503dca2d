//! The files that stand in for the kernel's.

use std::ffi::{CStr, c_int};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;

pub fn invalid() -> io::Error {
    io::Error::from_raw_os_error(libc::EINVAL)
}

/// # Safety
/// `descriptor` is -1, or is new and has no other owner.
unsafe fn take_descriptor(descriptor: c_int) -> io::Result<File> {
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and the descriptor is new.
    unsafe { take_descriptor(libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC)) }
}

pub fn duplicate(descriptor: c_int) -> io::Result<File> {
    // SAFETY: a number that names no file is an error, and any other gives a new descriptor.
    unsafe { take_descriptor(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0)) }
}

/// What `/proc` calls the file, or nothing.
pub fn name_of(descriptor: c_int) -> String {
    fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default().to_string_lossy().into_owned()
}

/// Tells open files apart, whatever descriptors they have.
pub fn identity(descriptor: c_int) -> Option<(u64, u64)> {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is writable, and is read only once it has been filled.
    let status = unsafe {
        if libc::fstat(descriptor, status.as_mut_ptr()) != 0 {
            return None;
        }
        status.assume_init()
    };
    Some((status.st_dev, status.st_ino))
}

/// Stands in for a file in `/dev`. Every descriptor of it is one of the same memory file, by which `ioctl` knows it.
pub struct Node {
    name: &'static CStr,
    file: OnceLock<File>,
}

impl Node {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, file: OnceLock::new() }
    }

    pub fn open(&self) -> io::Result<File> {
        let new = memory_file(self.name)?;
        self.file.get_or_init(|| new).try_clone()
    }

    pub fn is(&self, descriptor: c_int) -> bool {
        let Some(file) = self.file.get() else { return false };
        let own = identity(file.as_raw_fd());
        own.is_some() && identity(descriptor) == own
    }
}

/// A sync file. One of ours is an eventfd, which `poll` cannot tell from the kernel's.
pub struct Fence(pub File);

impl Fence {
    pub fn pending() -> io::Result<Self> {
        // SAFETY: the descriptor is new.
        unsafe { take_descriptor(libc::eventfd(0, libc::EFD_CLOEXEC)) }.map(Self)
    }

    pub fn fired() -> io::Result<Self> {
        let fence = Self::pending()?;
        fence.fire()?;
        Ok(fence)
    }

    pub fn import(descriptor: c_int) -> io::Result<Self> {
        match name_of(descriptor).as_str() {
            "anon_inode:sync_file" | "anon_inode:[eventfd]" => duplicate(descriptor).map(Self),
            _ => Err(invalid()),
        }
    }

    pub fn fire(&self) -> io::Result<()> {
        (&self.0).write_all(&1u64.to_ne_bytes())
    }

    pub fn has_fired(&self) -> bool {
        self.fires_within(0)
    }

    pub fn fires_within(&self, milliseconds: c_int) -> bool {
        let mut entry = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the list has one entry.
        unsafe { libc::poll(&mut entry, 1, milliseconds) > 0 }
    }
}
