//! Carves blocks out of address ranges, for pools and for graphs. It only keeps the books: its owner reserves the
//! addresses, puts memory behind them, and knows what work comes after what.
//!
//! A freed block is *pending* at a position `P` on some timeline, such as a stream's. Until its owner says that the
//! position has passed, only work that follows the position may have it. Neighbours in the same state are joined. Those
//! that are pending at different positions are not, or a stream that frees steadily would keep its oldest blocks
//! waiting for its newest; a large request takes a run of them instead.
//!
//! Taking one piece and freeing a block take constant time.

mod free_list;
mod pieces;
mod runs;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use free_list::FreeList;
use pieces::{PieceId, Pieces, Queue, State};
pub use runs::Plan;
use rustc_hash::FxHashMap;

/// Every size and address is a multiple of it, as HIP promises for device memory.
pub const ALIGNMENT: usize = 256;

/// Which pending pieces some work may use.
pub trait Reach<P> {
    /// Those on which it follows any position.
    fn timelines(&self) -> impl Iterator<Item = usize>;

    fn follows(&self, timeline: usize, position: P) -> bool;
}

/// Each live block carries a `T`. Timelines are small numbers that the owner chooses.
pub struct Suballocator<P, T> {
    pieces: Pieces<P>,
    unmapped: FreeList,
    /// Its queue has the pieces that [`Self::unmap_idle`] has yet to look at.
    idle: FreeList,
    /// By timeline. Each queue is in the order of freeing.
    pending: Vec<FreeList>,
    /// By start.
    live: FxHashMap<usize, (PieceId, T)>,
    /// The starts of live blocks, but for those in `unsorted`. Most blocks are never looked up by an inner address, so
    /// they are sorted only when one is.
    sorted: BTreeSet<usize>,
    unsorted: Queue,
}

impl<P: Copy + PartialOrd, T> Suballocator<P, T> {
    pub fn new() -> Self {
        Self {
            pieces: Pieces::new(),
            unmapped: FreeList::new(),
            idle: FreeList::new(),
            pending: Vec::new(),
            live: FxHashMap::default(),
            sorted: BTreeSet::new(),
            unsorted: Queue::default(),
        }
    }

    /// No block will cross the ends of the range.
    pub fn add_range(&mut self, range: Range<usize>, is_mapped: bool) {
        let id = self.pieces.add(range, if is_mapped { State::Idle } else { State::Unmapped });
        self.list(id);
    }

    /// Takes a block from one piece that is idle or pending on `own`, the timeline of the work that wants it. A miss
    /// does not mean that [`Self::plan`] finds nothing.
    #[inline]
    pub fn take_quickly(&mut self, size: usize, own: usize, value: T) -> Option<usize> {
        let pending = self.pending.get(own).and_then(|list| list.fit(&self.pieces, size, |_| true));
        let id = match pending {
            Some(pending) if self.pieces[pending].size == size => pending,
            Some(pending) => {
                let idle = self.idle.fit(&self.pieces, size, |_| true);
                idle.filter(|&idle| self.pieces[idle].size < self.pieces[pending].size).unwrap_or(pending)
            }
            None => self.idle.fit(&self.pieces, size, |_| true)?,
        };
        let block = self.detach_front(id, size);
        Some(self.make_live(block, value))
    }

    /// Carries out a plan whose gaps have been mapped, as have `mapped_after` bytes of the room after it.
    pub fn take(&mut self, plan: &Plan, mapped_after: usize, value: T) -> usize {
        let size = plan.block.len();
        let block = self.detach_front(plan.first, size);
        while self.pieces[block].size < size {
            let next = self.pieces[block].neighbours.next.expect("the plan's run is long enough");
            let part = self.detach_front(next, size - self.pieces[block].size);
            self.pieces.join(block, part);
        }
        let address = self.make_live(block, value);
        if let Some(room) = self.pieces[block].neighbours.next.filter(|_| mapped_after != 0) {
            let spare = self.detach_front(room, mapped_after);
            self.settle(spare, State::Idle);
        }
        address
    }

    /// The positions that the plan's pending pieces wait for.
    pub fn positions_under(&self, plan: &Plan) -> Vec<P> {
        let run = std::iter::successors(Some(plan.first), |&id| self.pieces[id].neighbours.next);
        let run = run.take_while(|&id| self.pieces[id].start < plan.block.end);
        run.filter_map(|id| self.position_of(id)).collect()
    }

    /// Frees the block that starts at `address`: as of a position on a timeline or, with none, at once.
    ///
    /// With `absorbs`, smaller free neighbours wait for that position too and are joined with it. Leftovers then do not
    /// keep a later request from the place that suits it best, but other timelines get them later.
    #[inline]
    pub fn free(&mut self, address: usize, after: Option<(usize, P)>, absorbs: bool) -> Option<T> {
        let (mut id, value) = self.live.remove(&address)?;
        if !self.unsorted.remove(&mut self.pieces, id) {
            self.sorted.remove(&address);
        }
        let state = match after {
            Some((timeline, position)) => {
                if timeline >= self.pending.len() {
                    self.pending.resize_with(timeline + 1, FreeList::new);
                }
                if absorbs {
                    id = self.absorb_leftovers(id, timeline, position);
                }
                State::Pending { timeline, position }
            }
            None => State::Idle,
        };
        self.settle(id, state);
        Some(value)
    }

    #[inline]
    fn absorb_leftovers(&mut self, id: PieceId, own: usize, freed_at: P) -> PieceId {
        let is_leftover = |&other: &PieceId| {
            self.pieces[other].size < self.pieces[id].size
                && match self.pieces[other].state {
                    State::Idle => true,
                    State::Pending { timeline, position } => timeline == own && position <= freed_at,
                    State::Unmapped | State::Live => false,
                }
        };
        let previous = self.pieces[id].neighbours.previous.filter(is_leftover);
        if let Some(next) = self.pieces[id].neighbours.next.filter(is_leftover) {
            self.unlist(next);
            self.pieces.join(id, next);
        }
        let Some(previous) = previous else { return id };
        self.unlist(previous);
        self.pieces.join(previous, id);
        previous
    }

    /// The start and the value of the live block that holds `address`.
    pub fn block_at(&mut self, address: usize) -> Option<(usize, &mut T)> {
        let mut start = address;
        if !self.live.contains_key(&address) {
            while let Some(id) = self.unsorted.first {
                self.unsorted.remove(&mut self.pieces, id);
                self.sorted.insert(self.pieces[id].start);
            }
            start = *self.sorted.range(..address).next_back()?;
        }
        let (id, value) = self.live.get_mut(&start)?;
        self.pieces[*id].range().contains(&address).then_some((start, value))
    }

    pub fn live_starts(&self) -> Vec<usize> {
        self.live.keys().copied().collect()
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle.bytes
    }

    pub fn pending_bytes(&self, timeline: usize) -> usize {
        self.pending.get(timeline).map_or(0, |list| list.bytes)
    }

    pub fn oldest_pending(&self, timeline: usize) -> Option<P> {
        self.position_of(self.pending.get(timeline)?.queue.first?)
    }

    pub fn newest_pending(&self, timeline: usize) -> Option<P> {
        self.position_of(self.pending.get(timeline)?.queue.newest_first(&self.pieces).next()?)
    }

    /// Makes a timeline's pieces idle, oldest first, for as long as their positions have passed.
    pub fn retire<E>(
        &mut self,
        timeline: usize,
        mut has_passed: impl FnMut(P) -> Result<bool, E>,
    ) -> Result<(), E> {
        while let Some(id) = self.pending.get(timeline).and_then(|list| list.queue.first) {
            if !self.position_of(id).map_or(Ok(true), &mut has_passed)? {
                break;
            }
            self.unlist(id);
            self.settle(id, State::Idle);
        }
        Ok(())
    }

    /// Offers idle pieces to `release`, which may take the memory from a part of each. A piece in which it finds nothing
    /// to take is not offered again until it grows, so repeated calls do not go over the same ground.
    pub fn unmap_idle(&mut self, mut release: impl FnMut(Range<usize>) -> Release) {
        let mut deferred = Vec::new();
        while let Some(id) = self.idle.queue.first {
            match release(self.pieces[id].range()) {
                Release::Stop => break,
                Release::Later => {
                    self.idle.queue.remove(&mut self.pieces, id);
                    deferred.push(id);
                }
                Release::Nothing => _ = self.idle.queue.remove(&mut self.pieces, id),
                Release::WholeRange => {
                    self.unlist(id);
                    self.pieces.remove(id);
                }
                Release::Unmapped(part) => {
                    if part.start > self.pieces[id].start {
                        let before = self.detach_front(id, part.start - self.pieces[id].start);
                        self.list(before);
                    }
                    let unmapped = self.detach_front(id, part.len());
                    self.settle(unmapped, State::Unmapped);
                }
            }
        }
        for id in deferred {
            self.idle.queue.push(&mut self.pieces, id);
        }
    }

    fn position_of(&self, id: PieceId) -> Option<P> {
        match self.pieces[id].state {
            State::Pending { position, .. } => Some(position),
            _ => None,
        }
    }

    #[inline]
    fn make_live(&mut self, id: PieceId, value: T) -> usize {
        let start = self.pieces[id].start;
        self.pieces[id].state = State::Live;
        self.unsorted.push(&mut self.pieces, id);
        self.live.insert(start, (id, value));
        start
    }

    /// Takes up to `size` bytes off the front of a free piece, as a piece that is in no list. Any rest keeps its id and
    /// its place in the queue.
    #[inline]
    fn detach_front(&mut self, id: PieceId, size: usize) -> PieceId {
        if self.pieces[id].size <= size {
            self.unlist(id);
            return id;
        }
        let (list, pieces) = self.list_of(id);
        list.remove_from_bin(pieces, id);
        let front = pieces.cut_front(id, size);
        list.add_to_bin(pieces, id);
        front
    }

    /// Gives a piece that is in no list a free state, and joins it with its like.
    #[inline]
    fn settle(&mut self, mut id: PieceId, state: State<P>) {
        self.pieces[id].state = state;
        if let Some(next) = self.pieces[id].neighbours.next.filter(|&next| self.pieces[next].state == state) {
            self.unlist(next);
            self.pieces.join(id, next);
        }
        if let Some(previous) =
            self.pieces[id].neighbours.previous.filter(|&it| self.pieces[it].state == state)
        {
            self.unlist(previous);
            self.pieces.join(previous, id);
            id = previous;
        }
        self.list(id);
    }

    #[inline]
    fn list(&mut self, id: PieceId) {
        let (list, pieces) = self.list_of(id);
        list.add_to_bin(pieces, id);
        list.queue.push(pieces, id);
    }

    #[inline]
    fn unlist(&mut self, id: PieceId) {
        let (list, pieces) = self.list_of(id);
        list.remove_from_bin(pieces, id);
        list.queue.remove(pieces, id);
    }

    #[inline]
    fn list_of(&mut self, id: PieceId) -> (&mut FreeList, &mut Pieces<P>) {
        let list = match self.pieces[id].state {
            State::Unmapped => &mut self.unmapped,
            State::Idle => &mut self.idle,
            State::Pending { timeline, .. } => &mut self.pending[timeline],
            State::Live => unreachable!("a live block is in no free list"),
        };
        (list, &mut self.pieces)
    }
}

/// What the owner has done with an idle piece.
pub enum Release {
    /// It wants no more.
    Stop,
    /// It may want the piece another time.
    Later,
    /// No part of the piece can be released.
    Nothing,
    Unmapped(Range<usize>),
    /// The piece was the whole of a range that it added, and the addresses are gone too.
    WholeRange,
}
