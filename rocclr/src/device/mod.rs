//! One GPU, and what its streams share.

mod info;
mod pools;
mod visible;

use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub use info::{DeviceInfo, ImageLimits, PciAddress};
use platform_pal::hsa::{Agent, Link, attribute};
pub use pools::Pools;

use crate::log::{self, Level};
use crate::memory::PoolList;
use crate::services::Heap;
use crate::stream::Shared;
use crate::sync::{Backoff, Lazy};
use crate::transfer::Blitter;
use crate::{Error, ErrorKind, Kernel, Result, Runtime, Stream};

pub struct Device {
    index: usize,
    agent: Agent,
    pub info: DeviceInfo,
    pub pools: Pools,
    pub(crate) streams: Shared,
    pub(crate) ordered_pools: PoolList,
    pub(crate) graph_memory: crate::graph::Ledger,
    pub(crate) blitter: Lazy<Blitter>,
    pub(crate) texel_kernel: Lazy<Arc<Kernel>>,
    pub(crate) heap: Heap,
    loss: OnceLock<Error>,
    stack_bytes: AtomicU32,
    /// The other GPUs that can be given access to its memory.
    reachable_by: Vec<Agent>,
    /// One bit for each device that may use all of this one's memory.
    peers: AtomicU64,
}

impl Device {
    const DEFAULT_STACK_BYTES: u32 = 1024;

    pub(crate) fn open(index: usize, agent: Agent, cpus: &[Agent], gpus: &[Agent]) -> Result<&'static Self> {
        if index >= u64::BITS as usize {
            return Err(Error::new(ErrorKind::NotSupported, "a process can use 64 GPUs"));
        }
        let pools = Pools::find(agent, cpus)?;
        let mut reachable_by = Vec::new();
        for &other in gpus.iter().filter(|&&other| other != agent) {
            reachable_by.extend(pools.coarse.is_reachable_by(other)?.then_some(other));
        }
        Ok(Box::leak(Box::new(Self {
            index,
            agent,
            info: DeviceInfo::query(agent, &pools)?,
            pools,
            streams: Shared::new(),
            ordered_pools: PoolList::default(),
            graph_memory: Default::default(),
            blitter: Lazy::new(),
            texel_kernel: Lazy::new(),
            heap: Heap::default(),
            loss: OnceLock::new(),
            stack_bytes: AtomicU32::new(Self::DEFAULT_STACK_BYTES),
            reachable_by,
            peers: AtomicU64::new(0),
        })))
    }

    /// Its place in [`Runtime::devices`].
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn agent(&self) -> Agent {
        self.agent
    }

    /// The CPU that is nearest.
    pub fn host_agent(&self) -> Agent {
        self.pools.host_fine.owner()
    }

    pub fn free_memory(&self) -> Result<usize> {
        Ok(self.agent.get(attribute::AVAILABLE_MEMORY)? as usize)
    }

    /// Fails once the device has faulted. Its queues are then suspended, and their signals never fire.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |loss| Err(loss.clone()))
    }

    pub fn lose(&self, cause: Error) {
        let cause = cause.about(format_args!("GPU {} has stopped", self.index));
        // Printed before it is visible, since a thread that sees it may end the process.
        self.loss.get_or_init(|| {
            log::write(Level::Notice, &cause);
            cause
        });
    }

    /// Waits for a condition that nothing announces, or until the device is lost.
    pub fn poll_until(&self, mut done: impl FnMut() -> bool) -> Result<()> {
        let backoff = Backoff::start();
        while !done() {
            self.check()?;
            backoff.pause();
        }
        Ok(())
    }

    /// The stack that each work-item of a recursive kernel gets.
    #[inline]
    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes.load(Ordering::Relaxed)
    }

    pub fn set_stack_bytes(&self, bytes: usize) -> Result<()> {
        let limit = DeviceInfo::max_scratch_bytes(self.info.wave_size);
        if bytes > limit as usize {
            return Err(Error::invalid(format_args!(
                "a stack of {bytes} bytes is past the limit of {limit}"
            )));
        }
        self.stack_bytes.store(bytes.next_multiple_of(16) as u32, Ordering::Relaxed);
        Ok(())
    }

    /// Waits for the device, and then destroys the program's streams and all that its kernels have allocated.
    pub fn reset(&self) -> Result<()> {
        self.synchronize()?;
        self.streams_of_program().into_iter().try_for_each(Stream::destroy)?;
        self.free_graph_memory()?;
        self.stack_bytes.store(Self::DEFAULT_STACK_BYTES, Ordering::Relaxed);
        crate::transfer::release_idle_stages();
        self.heap.reset(self)?;
        self.free_all_memory()
    }

    /// Whether this device can be given access to `owner`'s memory.
    pub fn can_reach(&self, owner: &Self) -> bool {
        owner.reachable_by.contains(&self.agent)
    }

    pub fn link_to(&self, owner: &Self) -> Result<Option<Link>> {
        Ok(owner.pools.coarse.link_from(self.agent)?)
    }

    /// Lets this device's kernels use all of `owner`'s memory, present and future. False if they already could.
    pub fn enable_access_to(&'static self, owner: &'static Self) -> Result<bool> {
        if owner.peers.fetch_or(self.bit(), Ordering::SeqCst) & self.bit() != 0 {
            return Ok(false);
        }
        for allocation in Runtime::get()?.memory.owned_by(owner) {
            allocation.share_with(self)?;
        }
        Ok(true)
    }

    /// Stops sharing `owner`'s future allocations. False if access was not enabled.
    pub fn disable_access_to(&self, owner: &Self) -> bool {
        owner.peers.fetch_and(!self.bit(), Ordering::SeqCst) & self.bit() != 0
    }

    /// The devices that have enabled access to this one's memory.
    pub fn peers(&self) -> Result<impl Iterator<Item = &'static Self>> {
        let peers = self.peers.load(Ordering::SeqCst);
        Ok(Runtime::get()?.devices.iter().copied().filter(move |device| peers & device.bit() != 0))
    }

    pub(crate) fn bit(&self) -> u64 {
        1 << self.index
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "GPU {} ({})", self.index, self.info.target)
    }
}
