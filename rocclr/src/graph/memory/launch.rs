//! The allocation and free nodes of one launch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::layout::{Step, not_allocated, still_allocated};
use super::pages::SetId;
use super::{ArenaRange, Layout};
use crate::error::Result;
use crate::graph::Operation;
use crate::queue::{Point, Timeline};

/// While it lives, the launch's memory is neither trimmed nor given to another launch.
pub struct Turnover {
    held: SmallVec<[Held; 1]>,
    /// The caller sets it once the launch has been submitted.
    pub end: Option<Point>,
}

struct Held {
    owner: ArenaRange,
    layout: Arc<Layout>,
    set: Option<SetId>,
}

impl Turnover {
    /// Allocates and frees, or changes nothing, and makes `stream` wait for whatever last used the memory. `operations`
    /// are in an order in which they could run. With `frees_first`, what an earlier launch left allocated is no obstacle.
    pub fn begin<'a>(
        operations: impl Iterator<Item = &'a Operation>,
        frees_first: bool,
        stream: Timeline,
    ) -> Result<Self> {
        let (turnover, waits) = Self::hold(operations, stream, Some(frees_first))?;
        for point in waits {
            stream.wait_for(point)?;
        }
        for Held { owner, layout, .. } in &turnover.held {
            let state = &mut *owner.ledger().state.lock();
            let arena = state.arenas.get_mut(&owner.id).expect("a launch refers to it");
            let mut freed: usize =
                layout.frees_earlier.iter().filter_map(|address| arena.allocated.remove(address)).sum();
            if layout.allocates() {
                freed += arena.allocated.values().sum::<usize>();
                arena.allocated.clone_from(&layout.lasting);
            }
            let used = &mut state.usage.used;
            used.current -= freed;
            used.high = used.high.max(used.current + layout.peak);
            used.current += layout.lasting.values().sum::<usize>();
        }
        Ok(turnover)
    }

    /// Maps the memory that a launch on `stream` would need.
    pub fn upload<'a>(operations: impl Iterator<Item = &'a Operation>, stream: Timeline) -> Result<()> {
        Self::hold(operations, stream, None).map(drop)
    }

    /// Also gives the points that the stream must wait for. `frees_first` is `None` if nothing is to be launched yet.
    fn hold<'a>(
        operations: impl Iterator<Item = &'a Operation>,
        stream: Timeline,
        frees_first: Option<bool>,
    ) -> Result<(Self, Vec<Point>)> {
        let mut by_arena: SmallVec<[(ArenaRange, Vec<Step>); 1]> = SmallVec::new();
        for (memory, allocates) in operations.filter_map(Operation::memory) {
            let step = Step { address: memory.address, size: memory.size, allocates };
            match by_arena.iter_mut().find(|(owner, _)| *owner == memory.owner) {
                Some((_, steps)) => steps.push(step),
                None => by_arena.push((memory.owner, vec![step])),
            }
        }
        let mut turnover = Self { held: SmallVec::new(), end: None };
        let mut waits = Vec::new();
        for (owner, steps) in by_arena {
            let layout = owner.layout_of(steps)?;
            let attempt = || owner.hold(&layout, stream, frees_first, &mut waits);
            let set = owner.device.reclaiming(layout.peak, attempt)?;
            turnover.held.push(Held { owner, layout, set });
        }
        waits.retain(|point| !stream.owns((*point).into()) && !point.is_known_reached());
        Ok((turnover, waits))
    }
}

impl ArenaRange {
    /// A replay finds its layout ready.
    fn layout_of(self, steps: Vec<Step>) -> Result<Arc<Layout>> {
        let bound = self.with_arena(|arena| arena.bound_for.clone()).flatten();
        match bound {
            Some(layout) if layout.steps == steps => Ok(layout),
            _ => Layout::new(steps).map(Arc::new),
        }
    }

    fn hold(
        self,
        layout: &Arc<Layout>,
        stream: Timeline,
        frees_first: Option<bool>,
        waits: &mut Vec<Point>,
    ) -> Result<Option<SetId>> {
        loop {
            let mut guard = self.ledger().state.lock();
            let state = &mut *guard;
            if let Some(frees_first) = frees_first {
                let allocated = &state.arenas[&self.id].allocated;
                if let Some(&address) =
                    layout.frees_earlier.iter().find(|address| !allocated.contains_key(address))
                {
                    return Err(not_allocated(address));
                }
                let in_the_way = allocated.keys().find(|address| !layout.frees_earlier.contains(address));
                if let Some(&address) = in_the_way.filter(|_| layout.allocates() && !frees_first) {
                    return Err(still_allocated(address));
                }
            }
            let is_bound = state.bind(self.device, self.id, layout, stream)?;
            let arena = state.arenas.get_mut(&self.id).expect("a launch refers to it");
            if is_bound {
                arena.launches += 1;
                waits.extend(&arena.last_uses);
                let id = arena.set.filter(|_| layout.allocates());
                if let Some(set) = id.and_then(|id| state.sets.get_mut(&id)) {
                    set.launches += 1;
                    waits.extend(set.last_use);
                }
                return Ok(id);
            }
            let last_uses = arena.last_uses.clone();
            drop(guard);
            last_uses.into_iter().try_for_each(Point::wait)?;
            // Another thread may still be submitting a launch of the same nodes.
            std::thread::yield_now();
        }
    }
}

impl Drop for Turnover {
    fn drop(&mut self) {
        for Held { owner, set, .. } in &self.held {
            let state = &mut *owner.ledger().state.lock();
            if let Some(arena) = state.arenas.get_mut(&owner.id) {
                arena.launches -= 1;
                self.end.inspect(|&end| arena.note_use(end));
            }
            if let Some(set) = set.and_then(|id| state.sets.get_mut(&id)) {
                set.launches -= 1;
                set.last_use = self.end.or(set.last_use);
            }
        }
    }
}
