//! Address ranges, physical memory, and the mappings that join them.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use hsa_sys::*;

use super::memory::UNCACHED_FLAG;
use super::{Agent, Hsa, Pool, Result, call};
use crate::pages::PAGE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    None,
    Read,
    ReadWrite,
}

/// Addresses with no memory behind them. It must outlive its mappings.
#[derive(Debug)]
pub struct Reservation {
    hsa: &'static Hsa,
    address: usize,
    size: usize,
}

impl Reservation {
    /// The hint may be ignored. An alignment of 0 asks for none.
    pub fn new(hsa: &'static Hsa, size: usize, alignment: usize, hint: usize) -> Result<Self> {
        let mut address = ptr::null_mut();
        let hint = hint as u64;
        // SAFETY: `address` is writable.
        unsafe {
            match alignment {
                // Every reservation starts a page, and ROCr refuses to be asked for less.
                ..=PAGE => call!(hsa, hsa_amd_vmem_address_reserve(&mut address, size, hint, 0)),
                _ => call!(
                    hsa,
                    hsa_amd_vmem_address_reserve_align(&mut address, size, hint, alignment as u64, 0)
                ),
            }
        }?;
        Ok(Self { hsa, address: address as usize, size })
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.address..self.address + self.size
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: we own the range.
        unsafe { (self.hsa.api.hsa_amd_vmem_address_free)(self.address as _, self.size) };
    }
}

/// Memory with no address.
#[derive(Debug)]
pub struct Physical {
    hsa: &'static Hsa,
    raw: hsa_amd_vmem_alloc_handle_t,
}

impl Physical {
    pub fn new(pool: Pool, size: usize) -> Result<Self> {
        Self::with_flags(pool, size, 0)
    }

    /// Uncached even if the pool is not, if the runtime knows the flag.
    pub fn uncached(pool: Pool, size: usize) -> Result<Self> {
        Self::with_flags(pool, size, UNCACHED_FLAG.into())
    }

    fn with_flags(pool: Pool, size: usize, flags: u64) -> Result<Self> {
        let hsa = pool.owner.hsa;
        let mut raw = Default::default();
        // SAFETY: `raw` is writable.
        unsafe {
            call!(hsa, hsa_amd_vmem_handle_create(pool.raw, size, MEMORY_TYPE_PINNED, flags, &mut raw))
        }?;
        Ok(Self { hsa, raw })
    }

    pub fn import(hsa: &'static Hsa, file: BorrowedFd) -> Result<Self> {
        let mut raw = Default::default();
        // SAFETY: the descriptor is open, and `raw` is writable.
        unsafe { call!(hsa, hsa_amd_vmem_import_shareable_handle(file.as_raw_fd(), &mut raw)) }?;
        Ok(Self { hsa, raw })
    }

    pub fn export(&self) -> Result<OwnedFd> {
        let mut descriptor = -1;
        // SAFETY: the handle is live, and on success the descriptor is new.
        unsafe {
            call!(self.hsa, hsa_amd_vmem_export_shareable_handle(&mut descriptor, self.raw, 0))?;
            Ok(OwnedFd::from_raw_fd(descriptor))
        }
    }

    /// Maps the memory's first `size` bytes into a reservation. No agent may touch them yet.
    pub fn map(&self, address: usize, size: usize) -> Result<VirtualMapping> {
        // SAFETY: the handle is live, and HSA refuses a range that is not reserved and vacant.
        unsafe { call!(self.hsa, hsa_amd_vmem_map(address as _, size, 0, self.raw, 0)) }?;
        Ok(VirtualMapping { hsa: self.hsa, address, size })
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: we own one reference, and HSA keeps the memory while it is mapped.
        unsafe { (self.hsa.api.hsa_amd_vmem_handle_release)(self.raw) };
    }
}

#[derive(Debug)]
pub struct VirtualMapping {
    hsa: &'static Hsa,
    address: usize,
    size: usize,
}

impl VirtualMapping {
    /// Other agents keep the access that they have.
    pub fn grant(&self, agent: Agent, access: Access) -> Result<()> {
        let permissions = match access {
            Access::None => HSA_ACCESS_PERMISSION_NONE,
            Access::Read => HSA_ACCESS_PERMISSION_RO,
            Access::ReadWrite => HSA_ACCESS_PERMISSION_RW,
        };
        let grant = hsa_amd_memory_access_desc_t { permissions, agent_handle: agent.raw };
        // SAFETY: the range is one whole mapping, and the list has one entry.
        unsafe { call!(self.hsa, hsa_amd_vmem_set_access(self.address as _, self.size, &grant, 1)) }
    }
}

impl Drop for VirtualMapping {
    fn drop(&mut self) {
        // SAFETY: we own the mapping, and whoever hands it to the GPU keeps it until that work completes.
        unsafe { (self.hsa.api.hsa_amd_vmem_unmap)(self.address as _, self.size) };
    }
}
