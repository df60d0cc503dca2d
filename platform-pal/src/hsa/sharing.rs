//! Memory that is given to, or taken from, another process or API.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use hsa_sys::*;

use super::agent::handles;
use super::{Agent, Block, Hsa, Result, call};

/// What another process knows a [`Block`] by.
pub type BlockToken = [u32; 8];

impl Block {
    pub fn export(&self) -> Result<BlockToken> {
        let mut token = hsa_amd_ipc_memory_t::default();
        // SAFETY: these are the allocation's exact base and length, and `token` is writable.
        unsafe { call!(self.hsa, hsa_amd_ipc_memory_create(self.address() as _, self.size(), &mut token)) }?;
        Ok(token.handle)
    }
}

impl Hsa {
    /// A dma-buf that holds the range, and the range's offset in it.
    pub fn export_dma_buf(&self, address: usize, size: usize) -> Result<(OwnedFd, u64)> {
        let (mut descriptor, mut offset) = (-1, 0);
        // SAFETY: the runtime checks the range and does not read it; on success the descriptor is new and ours.
        unsafe {
            call!(
                self,
                hsa_amd_portable_export_dmabuf(address as *const c_void, size, &mut descriptor, &mut offset)
            )?;
            Ok((OwnedFd::from_raw_fd(descriptor), offset))
        }
    }
}

/// Foreign memory, mapped to a list of agents that cannot change.
#[derive(Debug)]
pub struct Import {
    address: usize,
    size: usize,
    release: unsafe extern "C" fn(*mut c_void) -> hsa_status_t,
}

impl Import {
    pub fn attach(hsa: &'static Hsa, token: BlockToken, size: usize, agents: &[Agent]) -> Result<Self> {
        let (token, agents, mut address) =
            (hsa_amd_ipc_memory_t { handle: token }, handles(agents), ptr::null_mut());
        let (count, list) = (agents.len() as u32, agents.as_ptr());
        // SAFETY: the list has `count` agents, and `address` is writable.
        unsafe { call!(hsa, hsa_amd_ipc_memory_attach(&token, size, count, list, &mut address)) }?;
        Ok(Self { address: address as usize, size, release: hsa.api.hsa_amd_ipc_memory_detach })
    }

    /// Maps the whole of a dma-buf.
    pub fn map_file(hsa: &'static Hsa, file: BorrowedFd, agents: &[Agent]) -> Result<Self> {
        let (mut agents, mut size, mut address) = (handles(agents), 0, ptr::null_mut());
        let (count, list, file) = (agents.len() as u32, agents.as_mut_ptr(), file.as_raw_fd());
        let (no_size, no_data) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the list has `count` agents, both outputs are writable, and the metadata is optional.
        unsafe {
            call!(
                hsa,
                hsa_amd_interop_map_buffer(count, list, file, 0, &mut size, &mut address, no_size, no_data)
            )
        }?;
        Ok(Self { address: address as usize, size, release: hsa.api.hsa_amd_interop_unmap_buffer })
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        // SAFETY: we own the mapping, and whoever hands it to the GPU keeps it until that work completes.
        unsafe { (self.release)(self.address as _) };
    }
}
