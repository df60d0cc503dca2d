//! Places in a stream's work that cost no packet to name.

use std::ptr;

use super::{Encoder, Point, Stream};
use crate::Result;

/// The end of some stream's work so far. Unlike a [`Point`], it may lie before a mark that has yet to be encoded.
#[derive(Clone, Copy, Debug)]
pub struct Position(Point);

/// The latest points of a few other streams that a stream has waited for.
#[derive(Default)]
pub(super) struct Awaited([Option<Point>; 8]);

impl Awaited {
    pub fn note(&mut self, point: Point) {
        let slot = &mut self.0[point.gpu.index as usize % self.0.len()];
        if !slot.is_some_and(|known| known.covers(point)) {
            *slot = Some(point);
        }
    }
}

impl Position {
    /// Work that no mark follows yet counts as unfinished.
    pub fn is_passed(self) -> Result<bool> {
        let is_marked = |encoder: &Encoder| encoder.timeline.issued() >= self.0.number;
        let marked = self.0.is_known_reached() || is_marked(&self.0.gpu.state().lock().encoder);
        Ok(marked && self.0.is_reached()?)
    }

    /// Encodes the mark if need be.
    pub fn point(self) -> Result<Point> {
        self.0.gpu.locked(|state| match state.encoder.timeline.issued() < self.0.number {
            true => state.encoder.point(),
            false => Ok(self.0),
        })
    }
}

impl From<Point> for Position {
    fn from(point: Point) -> Self {
        Self(point)
    }
}

impl Stream {
    #[inline]
    pub fn position(self) -> Result<Position> {
        self.encode(|encoder| Ok(Position(encoder.next_point())))
    }

    #[inline]
    pub fn owns(self, position: Position) -> bool {
        ptr::eq(self.gpu, position.0.gpu)
    }

    /// Whether the stream is known to have waited for the work before another's `position`.
    pub fn has_awaited(self, position: Position) -> bool {
        self.gpu.state().lock().encoder.awaited.0.iter().flatten().any(|point| point.covers(position.0))
    }
}
