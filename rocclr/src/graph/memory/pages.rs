//! The memory behind graphs' addresses.
//!
//! Temporaries, which a launch both allocates and frees, get theirs from a *set* that many graphs map at once and use in
//! turn. So graphs that run one after another need only the room of the largest, and a replay maps nothing. There are as
//! many sets as launches that have run side by side. What a launch leaves allocated has memory of its own.

use std::ops::Range;
use std::sync::Arc;

use platform_pal::hsa::Physical;

use super::arena::Arena;
use super::{ArenaId, Layout, State, has_ended};
use crate::device::Device;
use crate::error::Result;
use crate::memory::Gauge;
use crate::memory::carved::{Chunk, HUGE_PAGE, LARGEST_CHUNK, power_of_two_within};
use crate::queue::{Point, Timeline};

pub type SetId = u64;

pub struct Binding {
    pub chunk: Chunk,
    /// Its memory is its own, and not a set's.
    is_private: bool,
}

#[derive(Default)]
pub struct PageSet {
    /// With their sizes, which are powers of two.
    pages: Vec<(usize, Physical)>,
    pub bytes: usize,
    /// The end of the last launch that used it, which came after all earlier ones.
    pub last_use: Option<Point>,
    /// Launches that are being submitted, and have yet to set `last_use`.
    pub launches: u32,
}

impl PageSet {
    /// Whether a launch on `stream` could use it with no wait.
    fn is_free_for(&self, stream: Timeline) -> bool {
        let is_behind =
            |point: Point| stream.owns(point.into()) || has_ended(point) || stream.has_awaited(point.into());
        self.launches == 0 && self.last_use.is_none_or(is_behind)
    }
}

impl State {
    /// Puts memory under all that a launch on `stream` allocates. False if that must wait until the arena is idle, since
    /// its mappings have to change.
    pub fn bind(
        &mut self,
        device: &Device,
        id: ArenaId,
        layout: &Arc<Layout>,
        stream: Timeline,
    ) -> Result<bool> {
        let arena = self.arenas.get_mut(&id).expect("a launch refers to it");
        if !arena.slabs.is_empty() || !layout.allocates() {
            return Ok(true);
        }
        let is_bound = arena.bound_for.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, layout));
        let set = arena.set.map(|set| &self.sets[&set]);
        if is_bound && set.is_none_or(|set| set.is_free_for(stream)) {
            return Ok(true);
        }
        if !arena.bindings.is_empty() && !arena.is_idle() {
            // Rather than hold the host, the stream waits for whichever launch has the set.
            return Ok(is_bound && set.is_some_and(|set| set.launches == 0));
        }

        let granule = device.mapping_granule();
        if is_bound {
            arena.unbind_shared();
        } else {
            arena.unbind(&mut self.usage.reserved);
        }
        for gap in arena.gaps_in(layout.lasting_granules(granule)) {
            arena.bind_privately(device, gap, granule, &mut self.usage.reserved)?;
        }
        let gaps = arena.gaps_in(layout.all_granules(granule));
        if !gaps.is_empty() {
            // The smallest free set that is large enough, or else the largest.
            let need: usize = gaps.iter().map(Range::len).sum();
            let free = self.sets.iter().filter(|(_, set)| set.is_free_for(stream));
            let best = free.min_by_key(|(_, set)| (set.bytes < need, set.bytes.abs_diff(need)));
            self.last_id += 1;
            let set = best.map_or(self.last_id, |(&set, _)| set);
            arena.set = Some(set);
            arena.bind_to_set(device, self.sets.entry(set).or_default(), gaps, &mut self.usage.reserved)?;
        }
        arena.bound_for = Some(layout.clone());
        Ok(true)
    }

    /// Releases the sets that no arena maps.
    pub fn drop_unmapped_sets(&mut self) {
        let mapped: Vec<_> = self.arenas.values().filter_map(|arena| arena.set).collect();
        for (_, set) in self.sets.extract_if(|id, set| !mapped.contains(id) && set.launches == 0) {
            self.usage.reserved.current -= set.bytes;
        }
    }
}

/// Few enough calls to the driver, and small enough pieces for other ranges to use.
fn largest_piece(gap: &Range<usize>, granule: usize) -> usize {
    power_of_two_within(gap.len() / 16, granule.max(HUGE_PAGE), LARGEST_CHUNK)
}

impl Arena {
    /// The parts of `wanted` that have no memory. None crosses the end of a reservation.
    fn gaps_in(&self, wanted: Vec<Range<usize>>) -> Vec<Range<usize>> {
        let mut gaps = Vec::new();
        for reserved in self.ranges.iter().map(|range| range.range()) {
            for range in &wanted {
                let mut start = range.start.max(reserved.start);
                let end = range.end.min(reserved.end);
                while start < end {
                    let before = self.bindings.range(..=start).next_back();
                    let bound_end = before.map_or(0, |(at, binding)| at + binding.chunk.size);
                    if bound_end > start {
                        start = bound_end;
                        continue;
                    }
                    let gap = start..self.bindings.range(start..end).next().map_or(end, |(&at, _)| at);
                    start = gap.end;
                    gaps.push(gap);
                }
            }
        }
        gaps
    }

    fn bind_privately(
        &mut self,
        device: &Device,
        gap: Range<usize>,
        granule: usize,
        reserved: &mut Gauge,
    ) -> Result<()> {
        let piece = largest_piece(&gap, granule);
        for start in gap.clone().step_by(piece) {
            let range = start..gap.end.min(start + piece);
            let physical = device.physical_memory_if_room(range.len())?;
            let chunk = Chunk::map(device, &physical, range, self.users)?;
            reserved.add(chunk.size);
            self.bindings.insert(start, Binding { chunk, is_private: true });
        }
        Ok(())
    }

    /// Uses the largest of the set's pages that fit, and adds to the set when none does.
    fn bind_to_set(
        &mut self,
        device: &Device,
        set: &mut PageSet,
        gaps: Vec<Range<usize>>,
        reserved: &mut Gauge,
    ) -> Result<()> {
        let granule = device.mapping_granule();
        set.pages.sort_by_key(|(size, _)| *size);
        let mut unused: Vec<usize> = (0..set.pages.len()).collect();
        for gap in gaps {
            let mut start = gap.start;
            while start < gap.end {
                let fitting = unused.partition_point(|&page| set.pages[page].0 <= gap.end - start);
                let page = match fitting.checked_sub(1) {
                    Some(largest) => unused.remove(largest),
                    None => {
                        let size =
                            power_of_two_within(gap.end - start, granule, largest_piece(&gap, granule));
                        set.pages.push((size, device.physical_memory_if_room(size)?));
                        set.bytes += size;
                        reserved.add(size);
                        set.pages.len() - 1
                    }
                };
                let (size, physical) = &set.pages[page];
                let chunk = Chunk::map(device, physical, start..start + size, self.users)?;
                self.bindings.insert(start, Binding { chunk, is_private: false });
                start += size;
            }
        }
        Ok(())
    }

    fn unbind_shared(&mut self) {
        self.bindings.retain(|_, binding| binding.is_private);
        self.bound_for = None;
        self.set = None;
    }

    /// Takes the memory from under all that is not allocated. The arena is idle.
    pub fn unbind(&mut self, reserved: &mut Gauge) {
        self.unbind_shared();
        self.bindings.retain(|&start, binding| {
            let nearest = self.allocated.range(..start + binding.chunk.size).next_back();
            let is_allocated = nearest.is_some_and(|(address, size)| address + size > start);
            if !is_allocated {
                reserved.current -= binding.chunk.size;
            }
            is_allocated
        });
    }
}
