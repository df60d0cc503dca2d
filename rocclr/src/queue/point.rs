//! Places on a timeline, and waiting for them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{fmt, ptr};

use super::fence::Fence;
use super::health;
use super::progress::Timestamp;
use super::timeline::Slot;
use super::wake::{self, Wake};
use super::watcher::FAULT_CHECK;
use super::workers::Job;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{Backoff, WaitMode};

/// The moment at which some timeline's work up to here has completed. It holds no signal, and stays valid after its
/// timeline has been closed.
#[derive(Clone, Copy)]
pub struct Point {
    pub(super) slot: &'static Slot,
    pub(super) number: u64,
}

impl Point {
    #[inline]
    pub fn device(self) -> &'static Device {
        self.slot.device
    }

    /// Whether reaching this point implies having reached `other`, by the order of one timeline.
    pub fn covers(self, other: Self) -> bool {
        ptr::eq(self.slot, other.slot) && self.number >= other.number
    }

    /// As [`is_reached`](Self::is_reached) last found, without asking the hardware.
    #[inline]
    pub fn is_known_reached(self) -> bool {
        self.slot.completed.load(Ordering::Acquire) >= self.number
    }

    #[inline(always)]
    pub fn is_reached(self) -> Result<bool> {
        let is_reached = self.pending_fence().is_none();
        if is_reached {
            self.device().runtime().note_outside_writes();
        } else {
            health::check(self.device());
        }
        self.device().check()?;
        Ok(is_reached)
    }

    /// Waits in the device's own mode.
    #[inline]
    pub fn wait(self) -> Result<()> {
        self.wait_in(self.device().wait_mode())
    }

    pub fn wait_in(self, mode: WaitMode) -> Result<()> {
        while let Some(fence) = self.pending_fence() {
            self.wait_for_fence(&fence, mode)?;
        }
        // The program may now write what the work has read.
        self.device().runtime().note_outside_writes();
        self.device().check()
    }

    fn wait_for_fence(self, fence: &Fence, mode: WaitMode) -> Result<()> {
        // Such as the wait of `exit` in a host function.
        if !self.is_published() && wake::is_in_host_function_of(self.slot) {
            return Err(Error::new(
                ErrorKind::NotSupported,
                "a host function cannot wait for its own stream",
            ));
        }
        let backoff = Backoff::start(mode);
        while !fence.has_fired() {
            health::check(self.device());
            self.device().check()?;
            if !self.is_published() && self.slot.watcher.look() {
                continue;
            }
            if !fence.interrupts() {
                backoff.pause();
            } else if !backoff.spin() {
                fence.signal().wait_below(1, FAULT_CHECK);
            }
        }
        Ok(())
    }

    /// Runs `job` on a worker thread once the point is reached, or its device is lost. No thread waits meanwhile.
    pub fn notify(self, job: impl FnOnce() + Send + 'static) {
        let job: Job = Box::new(job);
        let watcher = self.slot.watcher;
        let Some(fence) = self.pending_fence() else { return watcher.run_on_worker(job) };
        let mut wake = Some(Wake::AwaitFence(watcher, fence, job));
        self.slot.followers.add(self.number, || wake.take().expect("it is taken once"));
        wake::run(wake.into_iter().collect());
    }

    #[inline]
    fn is_published(self) -> bool {
        self.slot.followers.is_published(self.number)
    }

    #[inline(always)]
    pub(super) fn pending_fence(self) -> Option<Arc<Fence>> {
        if self.is_known_reached() { None } else { self.look_for_fence() }
    }

    fn look_for_fence(self) -> Option<Arc<Fence>> {
        self.slot.with_encoder(|encoder| {
            encoder.advance();
            encoder.backlog.progress.fence(self.number).cloned()
        })
    }
}

impl fmt::Debug for Point {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "point {} of timeline {}", self.number, self.slot.index)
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
        Ok(if self.point.is_reached()? { self.known_time() } else { None })
    }

    /// As [`time`](Self::time), without asking the hardware.
    pub(crate) fn known_time(&self) -> Option<u64> {
        let timestamp = self.timestamp.as_ref().filter(|_| self.point.is_known_reached())?;
        let time = if self.at_start { &timestamp.start } else { &timestamp.end };
        Some(time.load(Ordering::Acquire))
    }
}

/// When a command began and ended. A kernel's start is known only once it has ended.
#[derive(Clone, Debug)]
pub struct Span {
    pub start: Mark,
    pub end: Mark,
}

impl Span {
    /// The span of the one packet that carries `end`.
    pub(crate) fn of_packet(end: Mark) -> Self {
        Self { start: Mark { at_start: true, ..end.clone() }, end }
    }
}
