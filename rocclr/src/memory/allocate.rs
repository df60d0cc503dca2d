//! The plain kinds of memory: allocating, registering and freeing them.

use std::sync::Arc;

use platform_pal::hsa::{Agent, Block, Lock};

use super::reclaim::is_out_of_memory;
use super::sharing::Imported;
use super::{AddressMap, Allocation, Backing, Grain, MemoryKind};
use crate::device::allocate_from;
use crate::queue::Timeline;
use crate::{Device, Error, Result, queue};

impl Backing for Block {
    fn share(&self, agents: &[Agent]) -> Result<bool> {
        self.allow(agents)?;
        Ok(true)
    }

    fn block(&self) -> Option<&Block> {
        Some(self)
    }
}

impl Backing for Lock {}

impl Device {
    /// Allocates device memory. `size` is not 0.
    pub fn allocate(&'static self, size: usize, grain: Grain, flags: u32) -> Result<Arc<Allocation>> {
        self.own(self.reclaiming(size, || self.block_if_room(size, grain))?, grain, flags)
    }

    /// Allocates device memory in one run of physical pages, from the pool of uncached memory if there is one. `size` is not 0.
    pub fn allocate_contiguous(&'static self, size: usize, flags: u32) -> Result<Arc<Allocation>> {
        let pool = self.pools.device(Grain::Uncached);
        let block = self.reclaiming(size, || allocate_from(size, || pool.allocate_contiguous(size)))?;
        self.own(self.open_to_owner(block)?, pool.grain()?.unwrap_or(Grain::Coarse), flags)
    }

    fn own(&'static self, block: Block, grain: Grain, flags: u32) -> Result<Arc<Allocation>> {
        let allocation = Allocation::new(MemoryKind::Device, self, block.address(), block.size(), block);
        Allocation { grain, flags, ..allocation }.publish()
    }

    /// Device memory for the runtime's own use. It waits for no pending free, since that may itself be waiting for us.
    pub(crate) fn device_block(&self, size: usize, grain: Grain) -> Result<Block> {
        let outcome = self.block_if_room(size, grain);
        if !is_out_of_memory(&outcome) {
            return outcome;
        }
        self.release_idle_memory()?;
        self.block_if_room(size, grain)
    }

    /// Frees the device memory that the program has allocated or imported. The device is idle.
    pub(crate) fn free_all_memory(&self) -> Result<()> {
        let memory = AddressMap::of(self.runtime());
        for allocation in memory.owned_by(self) {
            if matches!(allocation.kind, MemoryKind::Device | MemoryKind::Imported) && !allocation.is_carved {
                // A peer may still be using it.
                allocation.wait_for_users()?;
                memory.remove(&allocation);
            }
        }
        self.free_pooled_memory()
    }

    /// Waits for the devices that may be using some memory of this one. `users` has one bit for each.
    pub(super) fn wait_for_devices(&self, users: u64) -> Result<()> {
        for device in self.runtime().devices().iter().filter(|device| users & device.bit() != 0) {
            match queue::synchronize(device) {
                // A lost device touches nothing more, and is no reason to keep another's memory.
                Err(_) if *device != self => {}
                result => result?,
            }
        }
        Ok(())
    }

    /// Allocates pinned memory near this device, for every device. `size` is not 0.
    pub fn allocate_pinned(&'static self, size: usize, grain: Grain, flags: u32) -> Result<Arc<Allocation>> {
        let pool = self.host_pool(grain)?;
        let block = allocate_from(size, || pool.allocate(size))?;
        block.allow(&self.runtime().agents())?;
        let allocation = Allocation::new(MemoryKind::Pinned, self, block.address(), size, block);
        Allocation { grain, flags, ..allocation }.publish()
    }

    /// Locks the program's memory for every device. `size` is not 0.
    ///
    /// # Safety
    /// The range must stay mapped until the allocation is freed.
    pub unsafe fn register(
        &'static self,
        address: usize,
        size: usize,
        grain: Grain,
        flags: u32,
    ) -> Result<Arc<Allocation>> {
        let runtime = self.runtime();
        AddressMap::of(runtime).check_vacant(address, size)?;
        let pool = self.host_pool(grain)?;
        // SAFETY: the caller vouches for the range.
        let lock = unsafe { pool.lock(address, size, &runtime.agents()) }.map_err(|error| {
            Error::invalid(error).about(format_args!("cannot lock the {size} bytes at {address:#x}"))
        })?;
        let device_address = lock.device_address();
        let allocation = Allocation::new(MemoryKind::Registered, self, address, size, lock);
        Allocation { grain, flags, device_address, ..allocation }.publish()
    }
}

impl Allocation {
    /// Enters the allocation in the address map, and opens it to the owner's peers.
    #[inline]
    pub fn publish(self) -> Result<Arc<Self>> {
        let memory = AddressMap::of(self.device.runtime());
        let allocation = Arc::new(self);
        // Entered first, so that a peer being enabled right now either finds it or is found.
        memory.insert(&allocation)?;
        for peer in super::peers::of(allocation.device) {
            allocation.share_with(peer).inspect_err(|_| _ = memory.remove(&allocation))?;
        }
        Ok(allocation)
    }

    /// Waits for all work that may use the memory, since HSA would not, and then releases it.
    pub fn free(self: Arc<Self>) -> Result<()> {
        self.wait_for_users()?;
        if let Some(outcome) = self.backing.free_part(self.address, None) {
            return outcome;
        }
        if self.backing::<Imported>().is_some_and(Imported::close) {
            return Ok(());
        }
        match AddressMap::of(self.device.runtime()).remove(&self) {
            true => Ok(()),
            false => Err(Error::invalid(format_args!("{self:?} are already free"))),
        }
    }

    /// Frees the memory once `stream` gets here. Only that of a pool or a graph spares the host the wait.
    pub fn free_in_order(self: Arc<Self>, stream: Timeline) -> Result<()> {
        match self.backing.free_part(self.address, Some(stream)) {
            Some(outcome) => outcome,
            None => stream.synchronize().and_then(|()| self.free()),
        }
    }

    pub(super) fn wait_for_users(&self) -> Result<()> {
        self.device.wait_for_devices(self.users())
    }
}
