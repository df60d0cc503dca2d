//! Pageable host memory that has been locked for GPUs.

use std::sync::Arc;

use hsa_sys::*;

use super::pages::Pages;
use super::region::{Backing, gpu_mask};
use super::{Origin, PAGE, Pool, Region, pages_of};
use crate::{Agent, Device, Result, lock, os, require};

impl Device {
    /// Returns the address that the GPUs must use. No agents means all of them.
    ///
    /// # Safety
    /// Until it is unlocked, the range must stay mapped, and kernels, copies and fills may write it.
    pub unsafe fn lock_memory(&self, host: u64, size: u64, agents: &[Agent], pool: Pool) -> Result<u64> {
        let gpus = if agents.is_empty() { u8::MAX } else { gpu_mask(agents) };
        if gpus == 0 {
            return Ok(host);
        }
        require(os::is_mapped(host, size), HSA_STATUS_ERROR)?;
        // ROCr refuses to lock from the first page of one of its own allocations.
        let is_lockable =
            |region: Arc<Region>| region.pool.owner == Agent::Cpu && host - region.address >= PAGE;
        require(self.region_at(host).is_none_or(is_lockable), HSA_STATUS_ERROR)?;
        let pages = pages_of(host..host + size);
        let (pinned, pin) = self.pin(pages.clone())?;
        // Only strict mode translates a kernel's addresses, so only there can they differ from the host's.
        let moves = self.profile.moved_locks && self.is_strict();
        let alias = if moves { Some(Pages::reserve(pages.end - pages.start, 0, 0, false)?) } else { None };
        let first_page = alias.as_ref().map_or(pinned, |alias| alias.view.address());
        let address = first_page + (host - pages.start);

        let mut region =
            Region::new(address, size, pool, Origin::Locked, Backing::Foreign { _pin: pin, alias });
        region.host = host;
        region.set_access(gpus);
        lock(&self.memory.locks).push(Arc::new(region));
        Ok(address)
    }

    /// Undoes the latest lock that starts at `host`, and says whether there was one. ROCr ignores any other pointer.
    pub fn unlock_memory(&self, host: u64) -> bool {
        let mut locks = lock(&self.memory.locks);
        let Some(index) = locks.iter().rposition(|region| region.host == host) else { return false };
        let released = locks.remove(index);
        drop(locks);
        if let Some(strict) = self.strict() {
            strict.region_released(&released);
        }
        true
    }

    /// The latest lock that holds `address`, which is the host's or a GPU's.
    pub fn lock_at(&self, address: u64) -> Option<Arc<Region>> {
        let holds = |region: &Region| {
            [region.host, region.address].iter().any(|&at| address.wrapping_sub(at) < region.size)
        };
        lock(&self.memory.locks).iter().rfind(|region| holds(region)).cloned()
    }

    /// A lock whose pages let `gpu` reach `address`. One whose own bytes hold the address is preferred to a neighbour
    /// that only shares the page, and then the one that ends last.
    pub(super) fn lock_for(&self, gpu: usize, address: u64) -> Option<Arc<Region>> {
        let locks = lock(&self.memory.locks);
        let usable =
            locks.iter().filter(|region| region.allows(gpu, true) && region.page_range().contains(&address));
        usable.max_by_key(|region| (region.range().contains(&address), region.range().end)).cloned()
    }
}
