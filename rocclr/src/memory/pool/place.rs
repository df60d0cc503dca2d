//! Finding room for a request that the quick way could not serve.

use std::sync::Arc;

use smallvec::SmallVec;

use super::block::LiveBlock;
use super::supply::Keep;
use super::{MemoryPool, State};
use crate::error::Result;
use crate::memory::carved::HUGE_PAGE;
use crate::memory::reclaim::is_out_of_memory;
use crate::memory::suballocator::{ALIGNMENT, Plan, Reach};
use crate::memory::watch;
use crate::queue::{Position, Timeline};

/// The freed blocks that a stream may take.
struct Followed {
    stream: Timeline,
    own: usize,
    /// The other timelines on which it follows at least the oldest.
    others: SmallVec<[usize; 4]>,
    /// It will be made to wait for whatever it takes.
    will_wait: bool,
}

impl Reach<Position> for Followed {
    fn timelines(&self) -> impl Iterator<Item = usize> {
        [self.own].into_iter().chain(self.others.iter().copied())
    }

    fn follows(&self, timeline: usize, position: Position) -> bool {
        timeline == self.own
            || self.will_wait
            || self.others.contains(&timeline) && self.stream.has_awaited(position)
    }
}

impl MemoryPool {
    /// Tries the ways of making room in the order of their cost to the program.
    #[cold]
    pub(super) fn allocate_slowly(self: &Arc<Self>, size: usize, stream: Timeline) -> Result<usize> {
        let mut outcome = self.place(size, stream, false);
        if is_out_of_memory(&outcome) {
            self.device.release_idle_memory()?;
            outcome = self.place(size, stream, false);
        }
        if is_out_of_memory(&outcome) && self.state.lock().settings.adds_waits {
            outcome = self.place(size, stream, true);
        }
        if is_out_of_memory(&outcome) && self.wait_for_room(size)? {
            outcome = self.place(size, stream, false);
        }
        outcome
    }

    /// Waits for pending frees, if they could help: the pool's own at its limit, and otherwise all on the device.
    fn wait_for_room(&self, size: usize) -> Result<bool> {
        let state = self.state.lock();
        let is_at_limit = state.supply.reserved.current + size > self.capacity;
        let positions = state.pending_positions();
        drop(state);
        if is_at_limit {
            positions.into_iter().try_for_each(|position| position.point()?.wait())?;
            self.trim(0)?;
        }
        let lacks_memory = self.device.free_memory()? < size.next_multiple_of(self.granule);
        Ok(is_at_limit && !lacks_memory || self.device.wait_for_freed_memory(size)?)
    }

    fn place(self: &Arc<Self>, size: usize, stream: Timeline, will_wait: bool) -> Result<usize> {
        let mut state = self.state.lock();
        self.check_room(&state, size)?;
        let asks_hardware = state.settings.opportunistic;
        state.retire(asks_hardware)?;
        let followed = state.followed_by(stream, will_wait);
        let reserved = state.supply.reserved.current;

        let plan = self.find_or_make_room(&mut state, size, &followed)?;
        let waits = if will_wait { state.blocks.positions_under(&plan) } else { Vec::new() };
        let State { supply, blocks, .. } = &mut *state;
        let address = supply.carry_out(self, blocks, &plan, LiveBlock::new(size))?;
        state.used.add(size);
        self.note_surplus(&state);
        let has_grown = state.supply.reserved.current > reserved;
        let unmarked = if has_grown { state.pending_positions() } else { Vec::new() };
        drop(state);

        for position in waits {
            stream.wait_for(position.point()?)?;
        }
        // A free is known to have completed only once a mark follows it. These would have spared the pool its growth.
        for position in unmarked.into_iter().filter(|position| !stream.owns(*position)) {
            _ = position.point();
        }
        Ok(address)
    }

    fn find_or_make_room(
        self: &Arc<Self>,
        state: &mut State,
        size: usize,
        followed: &Followed,
    ) -> Result<Plan> {
        // A memory checker needs each block to be an allocation of its own, with unused addresses around it.
        let size = size.next_multiple_of(if watch::is_on() { self.granule } else { ALIGNMENT });
        let find =
            |state: &State| state.blocks.plan(size, followed).filter(|plan| plan.is_exact || !watch::is_on());
        let mut plan = match find(state) {
            Some(plan) if plan.gaps.is_empty() => return Ok(plan),
            other => other,
        };

        // Idle memory in the wrong places is traded for the new, once the pool would outgrow what the program has needed.
        let missing = plan.as_ref().map_or(size, Plan::missing_bytes).next_multiple_of(self.granule);
        let free = state.blocks.idle_bytes() + state.blocks.pending_bytes(followed.own);
        state.peak_need = state.peak_need.max(state.supply.reserved.current - free + size);
        let allowed = (state.peak_need + state.peak_need / 16 * 3 + HUGE_PAGE).min(self.capacity);
        let spared = plan.as_ref().map_or(0..0, |plan| plan.block.clone());
        if state.supply.release(&mut state.blocks, Keep::AtMost(allowed.saturating_sub(missing)), spared) {
            plan = find(state);
        }

        if state.supply.wants_slab(self, size) {
            state.supply.add_slab(self, &mut state.blocks, size)?;
        } else if let Some(plan) = plan {
            return Ok(plan);
        } else {
            state.supply.add_addresses(self, &mut state.blocks, size)?;
        }
        find(state).ok_or_else(|| self.exhausted(size))
    }
}

impl State {
    fn followed_by(&mut self, stream: Timeline, will_wait: bool) -> Followed {
        let own = self.timelines.number_of(stream.id().index);
        let mut others = SmallVec::new();
        for timeline in (0..self.timelines.len()).filter(|&timeline| timeline != own) {
            if let Some(oldest) = self.blocks.oldest_pending(timeline)
                && (will_wait || self.settings.follows_events && stream.has_awaited(oldest))
            {
                others.push(timeline);
            }
        }
        Followed { stream, own, others, will_wait }
    }
}
