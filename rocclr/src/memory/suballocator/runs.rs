//! Finds room for a block that no single piece can hold: a run of neighbours, some of which may yet need memory.

use std::ops::Range;

use super::pieces::{PieceId, State};
use super::{Reach, Suballocator};

/// How many pieces of each free list a search starts from. The largest come first, so it seldom misses much.
const SEEDS: usize = 64;

/// Where a block could go. It holds until the sub-allocator next changes.
pub struct Plan {
    pub(super) first: PieceId,
    pub block: Range<usize>,
    /// The block is exactly one piece.
    pub is_exact: bool,
    /// The parts of the block that have no memory behind them.
    pub gaps: Vec<Range<usize>>,
    /// How many unmapped bytes follow the block, if it ends in a gap.
    pub room_after: usize,
}

impl Plan {
    pub fn missing_bytes(&self) -> usize {
        self.gaps.iter().map(Range::len).sum()
    }
}

impl<P: Copy + PartialOrd, T> Suballocator<P, T> {
    /// The place that needs the least new memory, among those that a short search finds.
    pub fn plan(&self, size: usize, reach: &impl Reach<P>) -> Option<Plan> {
        let is_usable = |id| self.is_usable(id, reach);
        let lists =
            || [&self.idle].into_iter().chain(reach.timelines().filter_map(|at| self.pending.get(at)));
        let fitting = lists().filter_map(|list| list.fit(&self.pieces, size, is_usable));
        if let Some(id) = fitting.min_by_key(|&id| self.pieces[id].size) {
            return self.plan_from(id, size, reach);
        }

        let mut best =
            self.unmapped.fit(&self.pieces, size, |_| true).and_then(|id| self.plan_from(id, size, reach));
        let mut searched: Vec<Range<usize>> = Vec::new();
        for list in lists() {
            for seed in list.largest_first(&self.pieces).take(SEEDS).filter(|&id| is_usable(id)) {
                if searched.iter().any(|run| run.contains(&self.pieces[seed].start)) {
                    continue;
                }
                let is_mapped = |id| is_usable(id) && self.pieces[id].state != State::Unmapped;
                let mapped = self.widen([seed, seed], size, is_mapped);
                searched.push(self.addresses_of(mapped));
                let [first, _] = self.widen(mapped, size, is_usable);
                let plan = self.plan_from(first, size, reach);
                match plan {
                    Some(plan) if plan.gaps.is_empty() => return Some(plan),
                    Some(plan)
                        if best.as_ref().is_none_or(|best| plan.missing_bytes() < best.missing_bytes()) =>
                    {
                        best = Some(plan);
                    }
                    _ => {}
                }
            }
        }
        best
    }

    fn is_usable(&self, id: PieceId, reach: &impl Reach<P>) -> bool {
        match self.pieces[id].state {
            State::Unmapped | State::Idle => true,
            State::Pending { timeline, position } => reach.follows(timeline, position),
            State::Live => false,
        }
    }

    /// Adds neighbours to a run, which is its first and last pieces, until it has `size` bytes or `admits` none.
    fn widen(&self, mut run: [PieceId; 2], size: usize, admits: impl Fn(PieceId) -> bool) -> [PieceId; 2] {
        while self.addresses_of(run).len() < size {
            let [first, last] = &mut run;
            if let Some(after) = self.pieces[*last].neighbours.next.filter(|&id| admits(id)) {
                *last = after;
            } else if let Some(before) = self.pieces[*first].neighbours.previous.filter(|&id| admits(id)) {
                *first = before;
            } else {
                break;
            }
        }
        run
    }

    fn addresses_of(&self, [first, last]: [PieceId; 2]) -> Range<usize> {
        self.pieces[first].start..self.pieces[last].range().end
    }

    fn plan_from(&self, first: PieceId, size: usize, reach: &impl Reach<P>) -> Option<Plan> {
        let mut piece = &self.pieces[first];
        let end = piece.start + size;
        let is_exact = piece.size == size;
        let mut plan = Plan { first, block: piece.start..end, is_exact, gaps: Vec::new(), room_after: 0 };
        loop {
            let range = piece.range();
            if piece.state == State::Unmapped {
                plan.gaps.push(range.start..range.end.min(end));
                plan.room_after = range.end.saturating_sub(end);
            }
            if range.end >= end {
                return Some(plan);
            }
            piece = &self.pieces[piece.neighbours.next.filter(|&id| self.is_usable(id, reach))?];
        }
    }
}
