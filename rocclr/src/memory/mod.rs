//! Memory objects: ranges that the GPUs can reach, and the map that finds one from any address inside it.

mod allocate;
pub(crate) mod carved;
mod foreign;
mod grain;
mod managed;
mod map;
pub mod peers;
mod pool;
pub(crate) mod reclaim;
mod region;
mod resolve;
mod sharing;
pub(crate) mod suballocator;
mod virtual_memory;
pub(crate) mod watch;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use foreign::identify;
pub use map::AddressMap;
use platform_pal::hsa::Block;
pub use platform_pal::hsa::{Access, Advice, Agent, Grain, SvmRange};
pub use platform_pal::pages::{duplicate, memory_file};
pub use pool::{Gauge, MemoryPool, PoolKind, PoolSettings, PoolUsage};
pub(crate) use region::stream_on_host;
pub use region::{Extent, Place, copy_on_host};
pub use resolve::resolve;
pub use sharing::{ExternalMemory, MemoryTicket};
pub use virtual_memory::PhysicalMemory;
pub use watch::WATCHER_VARIABLE;

use crate::queue::Timeline;
use crate::sync::{Mutex, rank};
use crate::{Device, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// A code object's global, in device memory.
    Variable,
    /// Host memory that the runtime allocated.
    Pinned,
    /// The program's own host memory, locked.
    Registered,
    /// Host memory that may migrate.
    Managed,
    /// Device memory that the program has mapped into a reservation.
    Mapped,
    /// Device memory of another process or API.
    Imported,
}

/// What keeps an allocation's memory alive. Dropping it releases the memory.
pub trait Backing: Any + Send + Sync {
    /// Opens device memory to exactly these agents. False if this kind of memory cannot be shared on demand.
    fn share(&self, _agents: &[Agent]) -> Result<bool> {
        Ok(false)
    }

    /// The HSA allocation that is exactly this memory, if there is one.
    fn block(&self) -> Option<&Block> {
        None
    }

    /// One bit for each device that was given the memory through another allocation.
    fn users(&self) -> u64 {
        0
    }

    /// For a [carved](carved) range, the block that holds `address`.
    fn part_at(&self, _address: usize) -> Option<Arc<Allocation>> {
        None
    }

    /// For a carved range in which blocks overlap, one allocation that covers all those at `address`.
    fn all_around(&self, _address: usize) -> Option<Arc<Allocation>> {
        None
    }

    /// For a carved range, frees the block at `address`: once `stream` gets here or, with none, at once.
    fn free_part(&self, _address: usize, _stream: Option<Timeline>) -> Option<Result<()>> {
        None
    }
}

pub struct Allocation {
    pub kind: MemoryKind,
    pub grain: Grain,
    /// The owner of device memory. For host memory, the device that it was made for.
    pub device: &'static Device,
    /// Where the program knows it.
    pub address: usize,
    /// Where the GPUs see it, which for registered memory may be elsewhere.
    pub device_address: usize,
    pub size: usize,
    /// The API's own flags, kept for its queries.
    pub flags: u32,
    /// A global variable of some code, or another library's memory, and so not the program's to free.
    pub is_global: bool,
    /// Unique in the life of the process.
    pub serial: u64,
    /// The program wants blocking copies of it to return only when they are done.
    pub synchronous: AtomicBool,
    /// It only stands for the blocks that its backing carves from it.
    is_carved: bool,
    backing: Box<dyn Backing>,
    /// One bit for each device that device memory is mapped to.
    mapped_to: Mutex<u64, { rank::PEER_MAPPING }>,
    /// One bit for each other device whose streams have had an engine copy it.
    copied_by: AtomicU64,
}

impl Allocation {
    #[inline]
    pub fn new(
        kind: MemoryKind,
        device: &'static Device,
        address: usize,
        size: usize,
        backing: impl Backing,
    ) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        Self {
            kind,
            grain: Grain::Coarse,
            device,
            address,
            device_address: address,
            size,
            flags: 0,
            is_global: kind == MemoryKind::Variable,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            synchronous: AtomicBool::new(false),
            is_carved: false,
            backing: Box::new(backing),
            mapped_to: Mutex::new(device.bit()),
            copied_by: AtomicU64::new(0),
        }
    }

    /// Host memory is mapped to the CPU and to every GPU.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, MemoryKind::Pinned | MemoryKind::Registered | MemoryKind::Managed)
    }

    pub fn backing<T: Backing>(&self) -> Option<&T> {
        (&*self.backing as &dyn Any).downcast_ref()
    }

    /// How far into the allocation an address of either the CPU's or the GPUs' lies.
    #[inline]
    pub fn offset_of(&self, address: usize) -> usize {
        let offset = address.wrapping_sub(self.address);
        if offset < self.size { offset } else { address.wrapping_sub(self.device_address) }
    }

    /// Whether `distance` bytes past `address`, which lies in the allocation, can still be the same buffer. A
    /// mapping may run on into the next.
    pub fn may_reach(&self, address: usize, distance: usize) -> bool {
        match self.kind {
            MemoryKind::Mapped => self.run_reaches(address, distance),
            _ if distance < self.size - self.offset_of(address) => true,
            _ => self
                .backing
                .all_around(address)
                .is_some_and(|all| distance < all.size - all.offset_of(address)),
        }
    }

    /// The block at `address` if this is a carved range, and otherwise this.
    #[inline]
    fn narrowed_to(self: Arc<Self>, address: usize) -> Option<Arc<Self>> {
        if self.is_carved { self.backing.part_at(address) } else { Some(self) }
    }

    #[inline]
    pub fn is_synchronous(&self) -> bool {
        self.synchronous.load(Ordering::Relaxed)
    }

    /// The grain that the memory got. A machine with no coarse-grained pool of its kind gives it finer.
    pub fn actual_grain(&self) -> Result<Grain> {
        if self.grain != Grain::Coarse {
            return Ok(self.grain);
        }
        let pools = &self.device.pools;
        let pool = if self.is_on_host() { pools.host_coarse } else { pools.coarse };
        Ok(pool.grain()?.unwrap_or(self.grain))
    }

    /// The agent whose memory this is, as the copy engines want to be told.
    pub fn agent(&self) -> Agent {
        if self.is_on_host() { self.device.host_agent() } else { self.device.agent() }
    }

    /// Maps the memory to `device` if need be. False if the hardware or the kind of memory rules that out.
    #[inline]
    pub fn share_with(&self, device: &Device) -> Result<bool> {
        if self.is_on_host() || self.device == device { Ok(true) } else { self.map_to_peer(device) }
    }

    /// Makes freeing wait for `device` too, though the memory may not be mapped to it.
    pub(crate) fn note_use_by(&self, device: &Device) {
        if self.device != device {
            self.copied_by.fetch_or(device.bit(), Ordering::Relaxed);
        }
    }

    /// One bit for each device whose work may touch the memory.
    fn users(&self) -> u64 {
        if self.is_on_host() || self.kind == MemoryKind::Mapped {
            u64::MAX
        } else {
            let mapped_to = *self.mapped_to.lock();
            mapped_to | self.copied_by.load(Ordering::Relaxed) | self.backing.users()
        }
    }

    fn map_to_peer(&self, peer: &Device) -> Result<bool> {
        let mut mapped_to = self.mapped_to.lock();
        if *mapped_to & peer.bit() != 0 {
            return Ok(true);
        }
        let wanted = *mapped_to | peer.bit();
        let agents = self.device.runtime().agents_among(wanted);
        let shared = peer.can_reach(self.device) && self.backing.share(&agents)?;
        if shared {
            *mapped_to = wanted;
        }
        Ok(shared)
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the {} bytes at {:#x}", self.size, self.address)
    }
}
