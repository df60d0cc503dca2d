//! Memory pools, their allocations, and locked host memory.

use std::ffi::c_void;
use std::ptr;

use hsa_sys::*;

use super::agent::handles;
use super::{Agent, Hsa, Result, call, collect, read};

/// `HSA_AMD_MEMORY_POOL_UNCACHED_FLAG`, which came with ROCm 7.
pub(super) const UNCACHED_FLAG: u32 = 8;

/// How a pool's memory is cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// Coherent with other agents only at system-scope fences.
    Coarse,
    /// Coherent while a kernel runs.
    Fine,
    /// Fine, and uncached on the GPU.
    Uncached,
    /// Fine, and meant for kernel arguments.
    Kernarg,
}

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub(super) owner: Agent,
    pub(super) raw: hsa_amd_memory_pool_t,
}

/// The path from an agent to a pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// An `HSA_AMD_LINK_INFO_TYPE_*` value.
    pub kind: u32,
    pub numa_distance: u32,
    pub atomics: bool,
}

impl Agent {
    pub fn pools(self) -> Result<Vec<Pool>> {
        let hsa = self.hsa;
        // SAFETY: `collect` passes a callback and its matching data.
        let pools = collect(|each, data| unsafe {
            call!(hsa, hsa_amd_agent_iterate_memory_pools(self.raw, each, data))
        })?;
        Ok(pools.into_iter().map(|raw| Pool { owner: self, raw }).collect())
    }
}

impl Pool {
    pub fn owner(self) -> Agent {
        self.owner
    }

    /// `None` for a pool outside the global segment.
    pub fn grain(self) -> Result<Option<Grain>> {
        if self.segment()? != HSA_AMD_SEGMENT_GLOBAL {
            return Ok(None);
        }
        // SAFETY: the flags are a u32.
        let flags: u32 = unsafe { self.info(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) }?;
        // The kernarg pool also has the fine flag, so the order matters.
        let grains = [
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, Grain::Kernarg),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED, Grain::Uncached),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, Grain::Fine),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, Grain::Coarse),
        ];
        Ok(grains.into_iter().find(|(flag, _)| flags & flag != 0).map(|(_, grain)| grain))
    }

    /// Whether this pool stands for the local data share.
    pub fn is_group(self) -> Result<bool> {
        self.segment().map(|segment| segment == HSA_AMD_SEGMENT_GROUP)
    }

    pub fn size(self) -> Result<usize> {
        // SAFETY: the size is a size_t.
        unsafe { self.info(HSA_AMD_MEMORY_POOL_INFO_SIZE) }
    }

    pub fn granule(self) -> Result<usize> {
        // SAFETY: the granule is a size_t.
        unsafe { self.info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE) }
    }

    /// What every allocation's address is a multiple of. It can be less than the granule.
    pub fn alignment(self) -> Result<usize> {
        // SAFETY: the attribute is a `size_t`.
        unsafe { self.info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT) }
    }

    /// Whether `agent` may be given access to this pool's memory.
    pub fn is_reachable_by(self, agent: Agent) -> Result<bool> {
        // SAFETY: the access is a 32-bit enum.
        let access = read::<u32>(|value| unsafe {
            self.relation(agent, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, value)
        });
        access.map(|access| access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    /// `None` where there is no hop between the two.
    pub fn link_from(self, agent: Agent) -> Result<Option<Link>> {
        // SAFETY: the count is a u32.
        let count: u32 = read(|value| unsafe {
            self.relation(agent, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, value)
        })?;
        if count == 0 {
            return Ok(None);
        }
        let mut hops = vec![hsa_amd_memory_pool_link_info_t::default(); count as usize];
        // SAFETY: there is one record for each hop.
        unsafe { self.relation(agent, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, hops.as_mut_ptr().cast()) }?;
        Ok(Some(Link {
            kind: hops[0].link_type,
            numa_distance: hops.iter().map(|hop| hop.numa_distance).sum(),
            atomics: hops.iter().all(|hop| hop.atomic_support_32bit && hop.atomic_support_64bit),
        }))
    }

    /// The memory is dirty, and no GPU but the pool's owner can reach it yet.
    pub fn allocate(self, size: usize) -> Result<Block> {
        self.allocate_with(size, HSA_AMD_MEMORY_POOL_STANDARD_FLAG)
    }

    /// As [`allocate`](Self::allocate), and fine-grained even if the pool is not.
    pub fn allocate_fine(self, size: usize) -> Result<Block> {
        self.allocate_with(size, HSA_AMD_MEMORY_POOL_PCIE_FLAG)
    }

    /// As [`allocate`](Self::allocate), and uncached if the runtime knows the flag.
    pub fn allocate_uncached(self, size: usize) -> Result<Block> {
        self.allocate_with(size, UNCACHED_FLAG)
    }

    /// As [`allocate`](Self::allocate), in one run of physical pages.
    pub fn allocate_contiguous(self, size: usize) -> Result<Block> {
        self.allocate_with(size, HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG)
    }

    /// As [`allocate`](Self::allocate), for kernel arguments, which newer packet processors fetch as they do code.
    pub fn allocate_executable(self, size: usize) -> Result<Block> {
        self.allocate_with(size, HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG)
    }

    fn allocate_with(self, size: usize, flags: u32) -> Result<Block> {
        let hsa = self.owner.hsa;
        let mut address = ptr::null_mut();
        // SAFETY: `address` is writable.
        unsafe { call!(hsa, hsa_amd_memory_pool_allocate(self.raw, size, flags, &mut address)) }?;
        Ok(Block { hsa, address: address as usize, size })
    }

    /// Pins host pages with this pool's grain, and maps them to `agents`.
    ///
    /// # Safety
    /// The range must stay mapped while the lock lives.
    pub unsafe fn lock(self, host: usize, size: usize, agents: &[Agent]) -> Result<Lock> {
        let hsa = self.owner.hsa;
        let mut agents = handles(agents);
        let mut device = ptr::null_mut();
        let list = agents.as_mut_ptr();
        let count = agents.len() as i32;
        // SAFETY: the list has `count` agents, and the caller vouches for the range.
        unsafe {
            call!(hsa, hsa_amd_memory_lock_to_pool(host as _, size, list, count, self.raw, 0, &mut device))
        }?;
        Ok(Lock { hsa, host, device: device as usize })
    }

    fn segment(self) -> Result<u32> {
        // SAFETY: the segment is a 32-bit enum.
        unsafe { self.info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) }
    }

    /// # Safety
    /// `T` must be the attribute's type.
    unsafe fn info<T: Default>(self, attribute: hsa_amd_memory_pool_info_t) -> Result<T> {
        // SAFETY: the caller vouches for the width.
        read(|value| unsafe {
            call!(self.owner.hsa, hsa_amd_memory_pool_get_info(self.raw, attribute, value))
        })
    }

    /// # Safety
    /// `value` must have room for the attribute.
    unsafe fn relation(
        self,
        agent: Agent,
        attribute: hsa_amd_agent_memory_pool_info_t,
        value: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the width.
        unsafe { call!(agent.hsa, hsa_amd_agent_memory_pool_get_info(agent.raw, self.raw, attribute, value)) }
    }
}

/// An allocation from a pool.
#[derive(Debug)]
pub struct Block {
    pub(super) hsa: &'static Hsa,
    address: usize,
    size: usize,
}

impl Block {
    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Replaces the list of agents that may reach the block, so pass them all.
    pub fn allow(&self, agents: &[Agent]) -> Result<()> {
        let agents = handles(agents);
        let count = agents.len() as u32;
        let list = agents.as_ptr();
        // SAFETY: the list has `count` agents, and the address is the allocation's base.
        unsafe { call!(self.hsa, hsa_amd_agents_allow_access(count, list, ptr::null(), self.address as _)) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: we own the allocation, and whoever hands it to the GPU keeps it until that work completes.
        unsafe { (self.hsa.api.hsa_amd_memory_pool_free)(self.address as _) };
    }
}

/// Pinned host pages.
#[derive(Debug)]
pub struct Lock {
    hsa: &'static Hsa,
    host: usize,
    device: usize,
}

impl Lock {
    /// Where the GPUs see the first byte, which need not be where the CPU does.
    pub fn device_address(&self) -> usize {
        self.device
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // SAFETY: we own the lock, and whoever hands it to the GPU keeps it until that work completes.
        unsafe { (self.hsa.api.hsa_amd_memory_unlock)(self.host as _) };
    }
}
