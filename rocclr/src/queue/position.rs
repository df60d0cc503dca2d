//! Places on a timeline that cost no packet to name.

use super::point::Point;
use crate::error::Result;

/// The end of some timeline's work so far. Unlike a [`Point`], it may lie before a mark that has yet to be encoded.
#[derive(Clone, Copy, Debug)]
pub struct Position(pub(super) Point);

/// The latest points of a few other timelines that a timeline has waited for.
#[derive(Default)]
pub struct Awaited([Option<Point>; 8]);

impl Awaited {
    pub fn note(&mut self, point: Point) {
        let known = &mut self.0[point.slot.index as usize % self.0.len()];
        if !known.is_some_and(|known| known.covers(point)) {
            *known = Some(point);
        }
    }

    pub fn covers(&self, position: Position) -> bool {
        self.0.iter().flatten().any(|point| point.covers(position.0))
    }
}

impl PartialEq for Position {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.number == other.0.number && std::ptr::eq(self.0.slot, other.0.slot)
    }
}

/// Only positions on one timeline are ordered.
impl PartialOrd for Position {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        std::ptr::eq(self.0.slot, other.0.slot).then(|| self.0.number.cmp(&other.0.number))
    }
}

impl Position {
    /// As [`is_passed`](Self::is_passed), without asking the hardware.
    pub fn is_known_passed(self) -> bool {
        self.0.is_known_reached()
    }

    /// Work that no mark follows yet counts as unfinished.
    pub fn is_passed(self) -> Result<bool> {
        let Point { slot, number } = self.0;
        let is_marked =
            self.0.is_known_reached() || slot.with_backlog(|backlog| backlog.progress.issued() >= number);
        Ok(is_marked && self.0.is_reached()?)
    }

    /// Encodes the mark if need be.
    pub fn point(self) -> Result<Point> {
        self.0.slot.with_encoder(|encoder| {
            if encoder.backlog.progress.issued() < self.0.number { encoder.point() } else { Ok(self.0) }
        })
    }
}

impl From<Point> for Position {
    fn from(point: Point) -> Self {
        Self(point)
    }
}
