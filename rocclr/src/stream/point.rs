//! Places in a stream's work, and waiting for them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{fmt, ptr};

use super::fence::Fence;
use super::timeline::Timestamp;
use super::{VirtualGpu, note_outside_writes};
use crate::{Device, Result};

/// The moment at which some stream's work up to here has completed. It holds no signal, and stays valid after its
/// stream has been destroyed.
#[derive(Clone, Copy)]
pub struct Point {
    pub(super) gpu: &'static VirtualGpu,
    pub(super) number: u64,
}

impl Point {
    pub fn device(self) -> &'static Device {
        self.gpu.device
    }

    /// Whether reaching this point implies having reached `other`, by the order of one stream.
    pub fn covers(self, other: Self) -> bool {
        ptr::eq(self.gpu, other.gpu) && self.number >= other.number
    }

    /// As [`is_reached`](Self::is_reached) last found, without asking the hardware.
    #[inline]
    pub fn is_known_reached(self) -> bool {
        self.gpu.completed.load(Ordering::Acquire) >= self.number
    }

    pub fn is_reached(self) -> Result<bool> {
        let reached = self.pending_fence()?.is_none();
        if reached {
            note_outside_writes();
        }
        self.gpu.device.check().map(|()| reached)
    }

    pub fn wait(self) -> Result<()> {
        while let Some(fence) = self.pending_fence()? {
            self.check_awaitable()?;
            fence.wait(self.gpu.device)?;
        }
        note_outside_writes();
        self.gpu.device.check()
    }

    pub(super) fn pending_fence(self) -> Result<Option<Arc<Fence>>> {
        if self.is_known_reached() {
            return Ok(None);
        }
        self.gpu.locked(|state| {
            state.encoder.advance();
            Ok(state.encoder.timeline.fence(self.number).cloned())
        })
    }
}

impl fmt::Debug for Point {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "point {} of stream {}", self.number, self.gpu.index)
    }
}

/// A point, and perhaps the time at which it is reached.
#[derive(Clone, Debug)]
pub struct Mark {
    pub point: Point,
    pub(super) timestamp: Option<Arc<Timestamp>>,
    /// Its time is when the point's packet began.
    pub(super) at_start: bool,
}

impl Mark {
    /// In nanoseconds of the HSA clock. `None` if the mark is not timed or not yet reached.
    pub fn time(&self) -> Result<Option<u64>> {
        Ok(self.point.is_reached()?.then(|| self.known_time()).flatten())
    }

    /// As [`time`](Self::time), without asking the hardware.
    pub(crate) fn known_time(&self) -> Option<u64> {
        let timestamp = self.timestamp.as_ref().filter(|_| self.point.is_known_reached())?;
        Some(if self.at_start { &timestamp.start } else { &timestamp.end }.load(Ordering::Acquire))
    }
}

/// When a command began and ended. A kernel's start is known only once it has ended.
#[derive(Clone, Debug)]
pub struct Span {
    pub start: Mark,
    pub end: Mark,
}
