//! Host pages that come straight from the kernel, and the descriptors through which memory is shared.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::sync::atomic::AtomicU32;
use std::{io, ptr, slice};

pub const PAGE: usize = 4096;

/// Zeroed, private, pageable memory.
#[derive(Debug)]
pub struct Pages {
    address: usize,
    size: usize,
}

impl Pages {
    pub fn new(size: usize) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel picks an address that nothing uses.
        match unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(Self { address: address as usize, size }),
        }
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: we own the mapping.
        unsafe { libc::munmap(self.address as _, self.size) };
    }
}

/// A page of words that the user's other processes can attach by its id. It needs no descriptor and no name, and
/// is gone when the last of them lets go or dies.
#[derive(Debug)]
pub struct SharedPage {
    id: i32,
    address: usize,
}

impl SharedPage {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, PAGE, libc::IPC_CREAT | 0o600) };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let page = Self::attach(id);
        // SAFETY: removal takes no record. Linux lets a removed segment be attached while anyone still has it.
        unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        page
    }

    pub fn attach(id: i32) -> io::Result<Self> {
        // SAFETY: the kernel picks an address that nothing uses, and no segment is mapped shorter than a page.
        match unsafe { libc::shmat(id, ptr::null(), 0) } as isize {
            -1 => Err(io::Error::last_os_error()),
            address => Ok(Self { id, address: address as usize }),
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the page is aligned and stays attached, and every user treats it as atomics.
        unsafe { slice::from_raw_parts(self.address as _, PAGE / size_of::<AtomicU32>()) }
    }
}

impl Drop for SharedPage {
    fn drop(&mut self) {
        // SAFETY: we own the attachment.
        unsafe { libc::shmdt(self.address as _) };
    }
}

/// An empty file that lives in memory.
pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// Our own descriptor for a file that the program has open.
pub fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: a number that names no file is an error, and a new descriptor has no other owner.
    unsafe {
        match libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
