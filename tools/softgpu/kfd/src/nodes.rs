//! The files that stand for `/dev/kfd` and for the render nodes.

use std::ffi::c_int;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

use softgpu_device::memory_file;

pub struct Node {
    pub file: File,
    identity: Identity,
}

impl Node {
    pub fn new() -> Option<Self> {
        let file = memory_file("kfd", 0).ok()?;
        let identity = Identity::of(file.as_raw_fd())?;
        Some(Self { file, identity })
    }
}

/// The place of the node that a descriptor stands for.
pub fn position(nodes: &[Node], descriptor: c_int) -> Option<usize> {
    let identity = Identity::of(descriptor)?;
    nodes.iter().position(|node| node.identity == identity)
}

/// Tells open files apart, whatever descriptors they have.
#[derive(PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    fn of(descriptor: c_int) -> Option<Self> {
        let mut status = MaybeUninit::<libc::stat>::uninit();
        // SAFETY: `status` is writable, and is read only once it has been filled.
        let status =
            unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
        Some(Self { device: status.st_dev, inode: status.st_ino })
    }
}
