//! Ranges that a pool or a graph carves blocks from, and the memory behind them.
//!
//! The address map lists each range once. A look-up that lands in one goes on to the range's owner, so taking or
//! freeing a block never touches the map.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use platform_pal::hsa::{Access, Block, Physical, Reservation, VirtualMapping};
use platform_pal::pages::PAGE;

use super::{AddressMap, Allocation, Backing, Grain, MemoryKind};
use crate::device::{Device, Key, no_memory};
use crate::error::Result;

/// The GPU translates addresses fastest where memory comes in aligned pieces of this size.
pub const HUGE_PAGE: usize = 2 << 20;
/// The most memory that is mapped by one call, and so the most that one small block can keep from being released.
pub const LARGEST_CHUNK: usize = 32 << 20;

/// An eighth of a process's addresses may be reserved in case pools and graphs grow.
const SPARE_ADDRESSES: usize = 16 << 40;
static RESERVED_ADDRESSES: Key<AtomicUsize> = Key::new();

/// The largest power of two up to `bytes`, within bounds that are powers of two. The lower bound wins.
pub fn power_of_two_within(bytes: usize, least: usize, most: usize) -> usize {
    (1 << bytes.max(1).ilog2()).min(most).max(least)
}

impl Device {
    /// Whether its memory can be mapped at addresses of our choosing. An APU's memory is the host's, which cannot.
    pub(crate) fn can_map_memory(&self) -> bool {
        self.runtime().hsa.has_virtual_memory() && self.pools.coarse.owner() == self.agent()
    }
}

/// An entry of the address map that stands for all blocks of a range. Dropping it removes the entry.
struct Listing(Arc<Allocation>);

impl Listing {
    fn new(device: &'static Device, range: Range<usize>, owner: impl Backing) -> Result<Self> {
        let allocation = Allocation::new(MemoryKind::Device, device, range.start, range.len(), owner);
        let allocation = Arc::new(Allocation { is_carved: true, ..allocation });
        AddressMap::of(device.runtime()).insert(&allocation)?;
        Ok(Self(allocation))
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        AddressMap::of(self.0.device.runtime()).remove(&self.0);
    }
}

/// Addresses that [`Chunk`]s are mapped into. It must outlive them.
pub struct AddressRange {
    listing: Listing,
    reservation: Reservation,
}

impl AddressRange {
    /// At least `size` bytes, and `wish` if the process has addresses to spare.
    pub fn reserve(device: &'static Device, size: usize, wish: usize, owner: impl Backing) -> Result<Self> {
        let unit = device.mapping_granule().max(HUGE_PAGE);
        let total = device.runtime().state(&RESERVED_ADDRESSES);
        let has_spare = total.load(Ordering::Relaxed) + wish <= SPARE_ADDRESSES;
        let wish = if has_spare { wish } else { wish.min(4 * size.max(LARGEST_CHUNK)) };
        let reserve =
            |bytes: usize| Reservation::new(device.runtime().hsa, bytes.next_multiple_of(unit), 0, 0);
        let reservation = reserve(wish.max(size)).or_else(|_| reserve(size));
        let reservation = reservation.map_err(|error| no_memory(size, &error))?;
        let listing = Listing::new(device, reservation.range(), owner)?;
        total.fetch_add(reservation.range().len(), Ordering::Relaxed);
        Ok(Self { listing, reservation })
    }

    pub fn range(&self) -> Range<usize> {
        self.reservation.range()
    }
}

impl Drop for AddressRange {
    fn drop(&mut self) {
        let runtime = self.listing.0.device.runtime();
        runtime.state(&RESERVED_ADDRESSES).fetch_sub(self.range().len(), Ordering::Relaxed);
    }
}

/// Physical memory at some place in an [`AddressRange`].
pub struct Chunk {
    mapping: VirtualMapping,
    pub size: usize,
}

impl Chunk {
    /// The mapping keeps the memory alive. `users` has a bit for each device that may touch it.
    pub fn map(device: &Device, physical: &Physical, range: Range<usize>, users: u64) -> Result<Self> {
        let size = range.len();
        let mapping = physical.map(range.start, size).map_err(|error| no_memory(size, &error))?;
        let chunk = Self { mapping, size };
        chunk.open_to(device, users)?;
        Ok(chunk)
    }

    pub fn open_to(&self, owner: &Device, users: u64) -> Result<()> {
        for agent in owner.runtime().agents_among(users) {
            self.mapping.grant(agent, Access::ReadWrite)?;
        }
        Ok(())
    }
}

/// A plain allocation to carve blocks from. Unlike chunks it works on every driver and can be shown to other processes,
/// but it is released only as a whole.
pub struct Slab {
    listing: Listing,
    memory: SlabMemory,
}

enum SlabMemory {
    Device(Block),
    /// It is not in the address map, where the listing stands for it.
    Managed {
        _owner: Allocation,
    },
}

impl Slab {
    pub fn new(device: &'static Device, size: usize, owner: impl Backing) -> Result<Self> {
        let block = device.block_if_room(size, Grain::Coarse)?;
        let listing = Listing::new(device, block.address()..block.address() + size, owner)?;
        Ok(Self { listing, memory: SlabMemory::Device(block) })
    }

    pub fn managed(device: &'static Device, size: usize, owner: impl Backing) -> Result<Self> {
        let memory = device.managed(size, PAGE)?;
        let listing = Listing::new(device, memory.address..memory.address + size, owner)?;
        Ok(Self { listing, memory: SlabMemory::Managed { _owner: memory } })
    }

    pub fn range(&self) -> Range<usize> {
        self.listing.0.address..self.listing.0.address + self.listing.0.size
    }

    /// `None` for managed memory.
    pub fn block(&self) -> Option<&Block> {
        match &self.memory {
            SlabMemory::Device(block) => Some(block),
            SlabMemory::Managed { .. } => None,
        }
    }

    /// Unique in the life of the process.
    pub fn serial(&self) -> u64 {
        self.listing.0.serial
    }

    pub fn open_to(&self, owner: &Device, users: u64) -> Result<()> {
        if let Some(block) = self.block()
            && users != owner.bit()
        {
            block.allow(&owner.runtime().agents_among(users))?;
        }
        Ok(())
    }
}
