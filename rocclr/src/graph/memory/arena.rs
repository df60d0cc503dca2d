//! The addresses of one graph's allocation nodes on one device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::order::Clock;
use super::pages::{Binding, SetId};
use super::{ArenaRange, Layout};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::carved::{AddressRange, Slab};
use crate::memory::suballocator::{ALIGNMENT, Reach, Suballocator};
use crate::memory::watch::{self, Event};
use crate::memory::{Allocation, Gauge, MemoryKind, peers};
use crate::queue::Point;

/// An allocation node that no free node of its own graph has followed yet.
pub struct Placed {
    pub size: usize,
    pub has_free_node: bool,
    allocation: Option<Arc<Allocation>>,
}

pub struct Arena {
    pub blocks: Suballocator<u32, Placed>,
    /// The ends of the ranges that nodes have ever had, by start. Those that overlap are one.
    spans: BTreeMap<usize, usize>,
    /// By address. They are declared before the ranges that they lie in, and so are dropped first.
    pub bindings: BTreeMap<usize, Binding>,
    pub ranges: Vec<AddressRange>,
    /// Where the driver cannot map memory, nodes get it when they are added.
    pub slabs: Vec<Slab>,
    /// The launch that `bindings` are complete for.
    pub bound_for: Option<Arc<Layout>>,
    /// Where the shared bindings come from.
    pub set: Option<SetId>,
    /// One bit for each device that the memory is open to.
    pub users: u64,
    /// How many [`GraphMemory`](super::GraphMemory) values refer to it.
    pub references: usize,
    /// The sizes of what launches have left allocated, by address.
    pub allocated: BTreeMap<usize, usize>,
    /// Launches that are being submitted, and have yet to note their end.
    pub launches: u32,
    /// The work that may be using the memory ends at these points, at most one for each stream.
    pub last_uses: SmallVec<[Point; 2]>,
}

impl Arena {
    pub fn new(users: u64) -> Self {
        Self {
            blocks: Suballocator::new(),
            spans: BTreeMap::new(),
            bindings: BTreeMap::new(),
            ranges: Vec::new(),
            slabs: Vec::new(),
            bound_for: None,
            set: None,
            users,
            references: 0,
            allocated: BTreeMap::new(),
            launches: 0,
            last_uses: SmallVec::new(),
        }
    }

    /// Gives the address for a node with this clock, and whether a free node's memory is part of it.
    pub fn place(
        &mut self,
        owner: ArenaRange,
        size: usize,
        clock: &Clock,
        reserved: &mut Gauge,
    ) -> Result<(usize, bool)> {
        // A memory checker needs unused addresses between blocks.
        let padded = match watch::is_on() {
            true => (size + 1).next_multiple_of(owner.device.mapping_granule()),
            false => size.next_multiple_of(ALIGNMENT),
        };
        let mut plan = self.blocks.plan(padded, clock);
        if plan.is_none() {
            self.grow(owner, padded, clock, reserved)?;
            plan = self.blocks.plan(padded, clock);
        }
        let plan =
            plan.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "the graph has no addresses left"))?;
        let reuses = !self.blocks.positions_under(&plan).is_empty();
        let address = self.blocks.take(&plan, 0, Placed { size, has_free_node: false, allocation: None });
        self.add_span(address..address + size);
        Ok((address, reuses))
    }

    fn grow(&mut self, owner: ArenaRange, size: usize, clock: &Clock, reserved: &mut Gauge) -> Result<()> {
        let device = owner.device;
        if device.can_map_memory() {
            let range = AddressRange::reserve(device, size, device.info.memory_bytes, owner)?;
            self.blocks.add_range(range.range(), false);
            self.ranges.push(range);
        } else {
            // Slabs cannot be joined. If a temporary has outgrown what was freed before it, leave room for the next.
            let has_outgrown = clock.timelines().any(|chain| self.blocks.pending_bytes(chain) != 0);
            let wish = if has_outgrown { 2 * size } else { size.max(self.slab_bytes() / 8) };
            let granule = device.mapping_granule();
            let new_slab = |size: usize| Slab::new(device, size.next_multiple_of(granule), owner);
            let slab = new_slab(wish).or_else(|_| new_slab(size))?;
            slab.open_to(device, self.users | Device::bits(peers::of(device)))?;
            reserved.add(slab.range().len());
            self.blocks.add_range(slab.range(), true);
            self.slabs.push(slab);
        }
        // A device that enables peer access opens only the ranges that are already listed.
        self.open_to(owner, Device::bits(peers::of(device)))
    }

    pub fn slab_bytes(&self) -> usize {
        self.slabs.iter().map(|slab| slab.range().len()).sum()
    }

    pub fn open_to(&mut self, owner: ArenaRange, devices: u64) -> Result<()> {
        let users = self.users | devices;
        if users != self.users {
            self.bindings.values().try_for_each(|binding| binding.chunk.open_to(owner.device, users))?;
            self.slabs.iter().try_for_each(|slab| slab.open_to(owner.device, users))?;
            self.users = users;
        }
        Ok(())
    }

    fn add_span(&mut self, mut span: Range<usize>) {
        if self.span_at(span.start).is_some_and(|known| known.end >= span.end) {
            return;
        }
        while let Some((&start, &end)) =
            self.spans.range(..span.end).next_back().filter(|(_, end)| **end > span.start)
        {
            self.spans.remove(&start);
            span = span.start.min(start)..span.end.max(end);
        }
        watch::tell(Event::DeviceMemory, span.start, span.len());
        self.spans.insert(span.start, span.end);
    }

    fn span_at(&self, address: usize) -> Option<Range<usize>> {
        let (&start, &end) = self.spans.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    /// The node's block that holds `address`, if it outlives the launch; otherwise as [`Self::all_around`].
    pub fn allocation_at(&mut self, owner: ArenaRange, address: usize) -> Option<Arc<Allocation>> {
        match self.blocks.block_at(address) {
            Some((start, block)) if address - start < block.size => {
                let new = || Allocation::new(MemoryKind::Device, owner.device, start, block.size, owner);
                Some(block.allocation.get_or_insert_with(|| Arc::new(new())).clone())
            }
            _ => self.all_around(owner, address),
        }
    }

    /// Nodes take turns with addresses, and a copy may belong to any of them. This covers all that have had `address`.
    pub fn all_around(&self, owner: ArenaRange, address: usize) -> Option<Arc<Allocation>> {
        let span = self.span_at(address).filter(|_| !self.is_abandoned())?;
        Some(Arc::new(Allocation::new(MemoryKind::Device, owner.device, span.start, span.len(), owner)))
    }

    /// Nothing can use its addresses again.
    pub fn is_abandoned(&self) -> bool {
        self.references == 0 && self.allocated.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.launches == 0 && self.last_uses.iter().all(|&point| super::has_ended(point))
    }

    pub fn note_use(&mut self, end: Point) {
        if !self.last_uses.iter().any(|known| known.covers(end)) {
            self.last_uses.retain(|known| !end.covers(*known) && !known.is_known_reached());
            self.last_uses.push(end);
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for (&start, &end) in &self.spans {
            watch::tell(Event::Freed, start, end - start);
        }
    }
}
