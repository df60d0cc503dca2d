//! Anonymous memory that costs nothing until it is touched.

use std::ops::Range;
use std::{io, ptr};

pub const PAGE: usize = 4096;

pub struct Mapping {
    start: *mut u8,
    size: usize,
}

// SAFETY: a mapping belongs to the process, and this type gives out only its address.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Zeroed, readable and writable.
    pub fn new(size: usize) -> io::Result<Self> {
        let size = size.max(1).next_multiple_of(PAGE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address that the kernel picks disturbs nothing.
        match unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.cast(), size }),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn protect(&self, range: Range<usize>, protection: i32) -> io::Result<()> {
        assert!(range.end <= self.size);
        // SAFETY: the range lies in our own mapping, to which no reference exists.
        match unsafe { libc::mprotect(self.start.add(range.start).cast(), range.len(), protection) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: we own the mapping.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}
