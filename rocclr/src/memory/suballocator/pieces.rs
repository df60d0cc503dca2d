//! The pieces that address ranges are cut into, and the lists that run through them.

use std::ops::{Index, IndexMut, Range};

pub type PieceId = u32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State<P> {
    /// Addresses with no memory behind them.
    Unmapped,
    /// Free, and no work can be using it.
    Idle,
    /// Free for work that comes after a position on one of the caller's timelines.
    Pending {
        timeline: usize,
        position: P,
    },
    Live,
}

#[derive(Clone, Copy, Default)]
pub struct Links {
    pub previous: Option<PieceId>,
    pub next: Option<PieceId>,
}

pub struct Piece<P> {
    pub start: usize,
    pub size: usize,
    pub state: State<P>,
    /// The pieces that touch it. Separate ranges are never linked, even if they happen to touch.
    pub neighbours: Links,
    lists: [Links; 2],
}

impl<P> Piece<P> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.size
    }
}

pub struct Pieces<P> {
    all: Vec<Piece<P>>,
    unused: Vec<PieceId>,
}

impl<P: Copy> Pieces<P> {
    pub fn new() -> Self {
        Self { all: Vec::new(), unused: Vec::new() }
    }

    /// A piece with no neighbours, in no list.
    #[inline]
    pub fn add(&mut self, range: Range<usize>, state: State<P>) -> PieceId {
        let piece = Piece {
            start: range.start,
            size: range.len(),
            state,
            neighbours: Links::default(),
            lists: Default::default(),
        };
        if let Some(id) = self.unused.pop() {
            self[id] = piece;
            return id;
        }
        self.all.push(piece);
        self.all.len() as PieceId - 1
    }

    /// For a piece that no list and no neighbour refers to.
    pub fn remove(&mut self, id: PieceId) {
        self.unused.push(id);
    }

    /// Cuts the first `size` bytes off a longer piece, as a new piece that is in no list.
    #[inline]
    pub fn cut_front(&mut self, id: PieceId, size: usize) -> PieceId {
        let Piece { start, state, neighbours: Links { previous, .. }, .. } = self[id];
        let front = self.add(start..start + size, state);
        self[front].neighbours = Links { previous, next: Some(id) };
        if let Some(previous) = previous {
            self[previous].neighbours.next = Some(front);
        }
        let rest = &mut self[id];
        rest.start += size;
        rest.size -= size;
        rest.neighbours.previous = Some(front);
        front
    }

    /// Makes `next`, which is in no list, a part of the piece before it.
    #[inline]
    pub fn join(&mut self, id: PieceId, next: PieceId) {
        let after = self[next].neighbours.next;
        self[id].size += self[next].size;
        self[id].neighbours.next = after;
        if let Some(after) = after {
            self[after].neighbours.previous = Some(id);
        }
        self.remove(next);
    }
}

impl<P> Index<PieceId> for Pieces<P> {
    type Output = Piece<P>;

    #[inline]
    fn index(&self, id: PieceId) -> &Piece<P> {
        &self.all[id as usize]
    }
}

impl<P> IndexMut<PieceId> for Pieces<P> {
    #[inline]
    fn index_mut(&mut self, id: PieceId) -> &mut Piece<P> {
        &mut self.all[id as usize]
    }
}

/// A doubly linked list of pieces. A piece can be in one list of each `KIND`.
#[derive(Clone, Copy, Default)]
pub struct List<const KIND: usize> {
    pub first: Option<PieceId>,
    last: Option<PieceId>,
}

/// Pieces of about one size.
pub type Bin = List<0>;
/// Pieces in the order that they got their state.
pub type Queue = List<1>;

impl<const KIND: usize> List<KIND> {
    #[inline]
    pub fn push<P>(&mut self, pieces: &mut Pieces<P>, id: PieceId) {
        pieces[id].lists[KIND] = Links { previous: self.last, next: None };
        match self.last.replace(id) {
            Some(last) => pieces[last].lists[KIND].next = Some(id),
            None => self.first = Some(id),
        }
    }

    /// For a piece that is in this list or in none of its kind. Says whether it was in the list.
    #[inline]
    pub fn remove<P>(&mut self, pieces: &mut Pieces<P>, id: PieceId) -> bool {
        let Links { previous, next } = std::mem::take(&mut pieces[id].lists[KIND]);
        match previous {
            Some(previous) => pieces[previous].lists[KIND].next = next,
            None if self.first == Some(id) => self.first = next,
            None => return false,
        }
        match next {
            Some(next) => pieces[next].lists[KIND].previous = previous,
            None => self.last = previous,
        }
        true
    }

    #[inline]
    pub fn newest_first<'a, P>(
        &self,
        pieces: &'a Pieces<P>,
    ) -> impl Iterator<Item = PieceId> + use<'a, P, KIND> {
        std::iter::successors(self.last, |&id| pieces[id].lists[KIND].previous)
    }
}
