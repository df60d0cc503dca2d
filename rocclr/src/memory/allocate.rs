//! The plain kinds of memory: allocating, registering and freeing them.

use std::sync::Arc;

use platform_pal::hsa::{Agent, Block, Lock, Pool};

use super::pool::Pooled;
use super::sharing::Imported;
use super::{AddressMap, Allocation, Backing, Grain, MemoryKind};
use crate::device::allocate_from;
use crate::{Device, Error, Result, Runtime, queue};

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
        self.own(self.device_block(size, grain)?, grain, flags)
    }

    /// Allocates uncached device memory in one run of physical pages. `size` is not 0.
    pub fn allocate_contiguous(&'static self, size: usize, flags: u32) -> Result<Arc<Allocation>> {
        self.own(self.block_from(size, Grain::Uncached, Pool::allocate_contiguous)?, Grain::Uncached, flags)
    }

    fn own(&'static self, block: Block, grain: Grain, flags: u32) -> Result<Arc<Allocation>> {
        let allocation = Allocation::new(MemoryKind::Device, self, block.address(), block.size(), block);
        Allocation { grain, flags, ..allocation }.publish()
    }

    pub(crate) fn device_block(&self, size: usize, grain: Grain) -> Result<Block> {
        self.block_from(size, grain, Pool::allocate)
    }

    /// If `attempt` fails, gives back what the stream-ordered pools and the graphs keep idle, and tries again.
    pub(super) fn reclaiming<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        attempt().or_else(|_| {
            self.trim_pools(|pool| pool.trim(0))?;
            self.trim_graph_memory().and_then(|()| attempt())
        })
    }

    fn block_from(&self, size: usize, grain: Grain, method: Method) -> Result<Block> {
        let block = self.reclaiming(|| allocate_from(size, || method(self.pools.device(grain), size)))?;
        if self.pools.coarse.owner() != self.agent() {
            // An APU with no memory of its own.
            block.allow(&[self.agent()])?;
        }
        Ok(block)
    }

    /// Frees the device memory that the program has allocated or imported. The device is idle.
    pub(crate) fn free_all_memory(&self) -> Result<()> {
        let memory = AddressMap::of(Runtime::get()?);
        for allocation in memory.owned_by(self) {
            let is_plain = matches!(allocation.kind, MemoryKind::Device | MemoryKind::Imported);
            if !is_plain || allocation.graph_memory().is_some() {
                continue;
            }
            // A peer may still be using it.
            allocation.wait_for_users()?;
            match allocation.backing::<Pooled>() {
                // An idle block is already free.
                Some(pooled) => _ = pooled.free(&allocation),
                None => _ = memory.remove(&allocation),
            }
        }
        self.trim_pools(|pool| pool.trim(0))
    }

    /// Allocates pinned memory near this device, for every device. `size` is not 0.
    pub fn allocate_pinned(&'static self, size: usize, grain: Grain, flags: u32) -> Result<Arc<Allocation>> {
        let block = self.host_block(size, grain)?;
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
        let runtime = Runtime::get()?;
        AddressMap::of(runtime).check_vacant(address, size)?;
        // SAFETY: the caller vouches for the range.
        let lock =
            unsafe { self.pools.host(grain).lock(address, size, &runtime.agents()) }.map_err(|error| {
                Error::invalid(error).about(format_args!("cannot lock the {size} bytes at {address:#x}"))
            })?;
        let device_address = lock.device_address();
        let allocation = Allocation::new(MemoryKind::Registered, self, address, size, lock);
        Allocation { grain, flags, device_address, ..allocation }.publish()
    }
}

impl Allocation {
    /// Enters the allocation in the address map, and opens it to the owner's peers.
    pub fn publish(self) -> Result<Arc<Self>> {
        let (memory, allocation) = (AddressMap::of(Runtime::get()?), Arc::new(self));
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
        if let Some(memory) = self.graph_memory() {
            return memory.free(None);
        }
        if let Some(pooled) = self.backing::<Pooled>() {
            return pooled.free(&self);
        }
        if self.backing::<Imported>().is_some_and(Imported::close) {
            return Ok(());
        }
        match AddressMap::of(Runtime::get()?).remove(&self) {
            true => Ok(()),
            false => Err(Error::invalid(format_args!("{self:?} are already free"))),
        }
    }

    pub(super) fn wait_for_users(&self) -> Result<()> {
        let runtime = Runtime::get()?;
        let users = self.users();
        for device in runtime.devices().iter().filter(|device| users & device.bit() != 0) {
            match queue::synchronize(device) {
                // A lost device touches nothing more, and is no reason to keep another's memory.
                Err(_) if *device != self.device => {}
                result => result?,
            }
        }
        Ok(())
    }
}

type Method = fn(Pool, usize) -> platform_pal::hsa::Result<Block>;
