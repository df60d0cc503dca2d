//! The order between a device's default stream and its blocking streams: each side's new work comes after all that
//! the other side has been given so far.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use crate::device::Device;
use crate::error::Result;
use crate::queue::{self, Timeline, TimelineKind};

/// One stream's side of that order.
pub struct ImplicitOrder {
    /// For a stream of each kind, the submissions of the streams that it must wait for.
    counters: [&'static AtomicU64; 3],
    /// The stream's [`TimelineKind`].
    kind: AtomicU8,
    /// What its counter was when the stream last waited for them.
    joined_at: AtomicU64,
}

impl ImplicitOrder {
    pub fn new(device: &'static Device) -> Self {
        static NEVER: AtomicU64 = AtomicU64::new(0);
        let counter = |kind| awaited_by(kind).map_or(&NEVER, |awaited| queue::submissions(device, awaited));
        Self {
            counters: TimelineKind::ALL.map(counter),
            kind: AtomicU8::new(0),
            joined_at: AtomicU64::new(0),
        }
    }

    /// For a new stream.
    pub fn reset(&self, kind: TimelineKind) {
        self.kind.store(kind as u8, Ordering::Relaxed);
        self.joined_at.store(0, Ordering::Relaxed);
    }

    #[inline]
    pub fn kind(&self) -> TimelineKind {
        TimelineKind::ALL[usize::from(self.kind.load(Ordering::Relaxed))]
    }

    /// Goes before the stream gets work.
    #[inline(always)]
    pub fn join(&self, timeline: Timeline) -> Result<()> {
        let submissions =
            self.counters[usize::from(self.kind.load(Ordering::Relaxed))].load(Ordering::Acquire);
        if submissions == self.joined_at.load(Ordering::Acquire) {
            return Ok(());
        }
        self.wait_for_other_side(timeline, submissions)
    }

    #[cold]
    fn wait_for_other_side(&self, timeline: Timeline, submissions: u64) -> Result<()> {
        for point in queue::pending_points(timeline.device(), awaited_by(self.kind()).as_slice())? {
            timeline.wait_for(point)?;
        }
        // Work that had already finished was still written by someone else.
        timeline.acquire_next()?;
        self.joined_at.fetch_max(submissions, Ordering::Release);
        Ok(())
    }
}

fn awaited_by(kind: TimelineKind) -> Option<TimelineKind> {
    match kind {
        TimelineKind::Default => Some(TimelineKind::Blocking),
        TimelineKind::Blocking => Some(TimelineKind::Default),
        TimelineKind::Independent => None,
    }
}
