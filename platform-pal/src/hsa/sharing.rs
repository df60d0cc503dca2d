//! Memory that is given to, or taken from, another process or API.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use hsa_sys::*;

use super::agent::handles;
use super::{Agent, Block, Hsa, ImageMetadata, Result, call};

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
        let mut descriptor = -1;
        let mut offset = 0;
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
        let token = hsa_amd_ipc_memory_t { handle: token };
        let agents = handles(agents);
        let mut address = ptr::null_mut();
        let count = agents.len() as u32;
        let list = agents.as_ptr();
        // SAFETY: the list has `count` agents, and `address` is writable.
        unsafe { call!(hsa, hsa_amd_ipc_memory_attach(&token, size, count, list, &mut address)) }?;
        Ok(Self { address: address as usize, size, release: hsa.api.hsa_amd_ipc_memory_detach })
    }

    /// Maps the whole of a dma-buf, which should have `size_hint` bytes. The metadata is what its exporter attached.
    pub fn map_file(
        hsa: &'static Hsa,
        file: BorrowedFd,
        size_hint: usize,
        agents: &[Agent],
    ) -> Result<(Self, Option<ImageMetadata>)> {
        let mut agents = handles(agents);
        let count = agents.len() as u32;
        let list = agents.as_mut_ptr();
        let file = file.as_raw_fd();
        let mut size = 0;
        let mut address = ptr::null_mut();
        let mut bytes = 0;
        let mut metadata = ptr::null();
        // SAFETY: the list has `count` agents, and the outputs are writable. The metadata has that many bytes, is
        // aligned as malloc's memory is, and lasts as long as the mapping.
        let metadata = unsafe {
            match call!(
                hsa,
                hsa_amd_interop_map_buffer_with_size(
                    count,
                    list,
                    file,
                    0,
                    size_hint,
                    &mut size,
                    &mut address,
                    &mut bytes,
                    &mut metadata
                )
            ) {
                Err(error) if error.status == STATUS_FUNCTION_MISSING => call!(
                    hsa,
                    hsa_amd_interop_map_buffer(
                        count,
                        list,
                        file,
                        0,
                        &mut size,
                        &mut address,
                        &mut bytes,
                        &mut metadata
                    )
                ),
                outcome => outcome,
            }?;
            ptr::slice_from_raw_parts(metadata.cast::<u32>(), bytes / 4)
                .as_ref()
                .and_then(ImageMetadata::parse)
        };
        Ok((
            Self { address: address as usize, size, release: hsa.api.hsa_amd_interop_unmap_buffer },
            metadata,
        ))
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
