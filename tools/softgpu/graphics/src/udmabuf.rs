//! `/dev/udmabuf`, without which llvmpipe exports no OpenGL object and lavapipe no semaphore. It makes a dma-buf of a
//! memory file. Here the file itself serves, since both ends only map it.

use std::ffi::c_int;
use std::io;
use std::os::fd::IntoRawFd;

use crate::files::{self, Fence, Node};

pub const PATH: &[u8] = b"/dev/udmabuf";
pub const CREATE: u32 = libc::_IOW::<Create>(b'u' as u32, 0x42) as u32;
pub const EXPORT_SYNC_FILE: u32 = libc::_IOWR::<ExportSyncFile>(b'b' as u32, 2) as u32;

pub static NODE: Node = Node::new(c"softgpu-udmabuf");

/// `udmabuf_create`.
#[repr(C)]
pub struct Create {
    memory_file: c_int,
    flags: u32,
    offset: u64,
    size: u64,
}

/// `dma_buf_export_sync_file`.
#[repr(C)]
pub struct ExportSyncFile {
    flags: u32,
    descriptor: c_int,
}

pub fn create(request: &Create) -> io::Result<c_int> {
    let file = files::duplicate(request.memory_file)?;
    if request.offset != 0 || request.size != file.metadata()?.len() {
        return Err(files::invalid());
    }
    Ok(file.into_raw_fd())
}

pub fn is_buffer(descriptor: c_int) -> bool {
    files::name_of(descriptor).starts_with("/memfd:lp_dma_buf")
}

/// No device ever has work outstanding on such a buffer.
pub fn export_sync_file(request: &mut ExportSyncFile) -> io::Result<c_int> {
    request.descriptor = Fence::fired()?.0.into_raw_fd();
    Ok(0)
}
