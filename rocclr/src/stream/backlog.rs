//! Work that is held on the host.
//!
//! Rings and copy engines are shared and run in order, so a packet that waited there for a host function would stall
//! unrelated streams. Instead, a stream behind a host function, or behind another held stream, encodes as usual but
//! queues the result here, and a worker thread publishes it in order.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use platform_pal::hsa::Packet;

use super::encoder::Encoder;
use super::fence::Fence;
use super::{Point, VirtualGpu};
use crate::{Error, ErrorKind, HostFunction, Result, workers};

/// Past this many steps, a thread that submits more waits for the backlog to shrink.
const MAX_STEPS: usize = 1 << 17;

thread_local! {
    /// The stream whose host function this thread is running.
    static HELD_BY_THIS_THREAD: Cell<Option<&'static VirtualGpu>> = const { Cell::new(None) };
}

pub enum Step {
    Packet(Packet),
    External(Box<dyn FnOnce() -> Result<()> + Send>),
    /// The fence of this number is now with the hardware.
    Published(u64),
    /// Goes on once another stream has published this point.
    Follow(Point),
    Host {
        after: Option<Arc<Fence>>,
        function: HostFunction,
    },
}

impl Encoder {
    #[inline(never)]
    pub(super) fn defer(&mut self, step: Step) {
        self.backlog.push_back(step);
        if !self.held {
            self.held = true;
            self.chores().start_draining = true;
        }
        if self.backlog.len() > MAX_STEPS {
            self.chores().backlog_full = true;
        }
    }
}

impl VirtualGpu {
    pub(super) fn start_draining(&'static self) {
        if let Err(error) = workers::run(|| self.drain()) {
            self.device.lose(error);
        }
    }

    pub(super) fn wait_for_backlog(&self) -> Result<()> {
        self.device.poll_until(|| self.state().lock().encoder.backlog.len() <= MAX_STEPS / 2)
    }

    /// Runs on one thread at a time: `held` stays set until the backlog is seen empty.
    fn drain(&'static self) {
        let Ok(ring) = self.state().lock().encoder.ring().cloned() else { return };
        while let Some(step) = self.next_step() {
            match step {
                Step::Packet(_) | Step::External(_) if self.device.check().is_err() => {}
                Step::Packet(packet) => {
                    // SAFETY: whoever encoded the packet vouched for it.
                    if let Some(index) = unsafe { ring.publish(&[packet]) } {
                        _ = ring.wait_for_room(index);
                    }
                }
                // The caller has long since been told that all is well, and later work waits for this.
                Step::External(start) => start().unwrap_or_else(|error| self.device.lose(error)),
                Step::Published(number) => self.release_followers(number),
                Step::Follow(point) if point.add_follower(self) => return,
                Step::Follow(_) => {}
                Step::Host { after, function } => {
                    let before = after.map_or(Ok(()), |fence| fence.wait(self.device));
                    HELD_BY_THIS_THREAD.set(Some(self));
                    function(before.and_then(|()| self.device.check()));
                    HELD_BY_THIS_THREAD.set(None);
                }
            }
        }
    }

    fn next_step(&self) -> Option<Step> {
        let encoder = &mut self.state().lock().encoder;
        let step = encoder.backlog.pop_front();
        if step.is_none() {
            encoder.held = false;
            encoder.backlog.shrink_to(1024);
        }
        step
    }

    fn release_followers(&self, number: u64) {
        let mut followers = self.followers.lock();
        self.published.store(number, Ordering::Release);
        let ready: Vec<_> = followers.extract_if(.., |(awaited, _)| *awaited <= number).collect();
        drop(followers);
        ready.into_iter().for_each(|(_, follower)| follower.start_draining());
    }
}

impl Point {
    #[inline]
    pub(super) fn is_published(self) -> bool {
        self.gpu.published.load(Ordering::Acquire) >= self.number
    }

    /// Refuses a wait that could never end, such as that of `exit` in a host function.
    pub(super) fn check_awaitable(self) -> Result<()> {
        if !self.is_published() && HELD_BY_THIS_THREAD.get().is_some_and(|held| ptr::eq(held, self.gpu)) {
            return Err(Error::new(
                ErrorKind::NotSupported,
                "a host function cannot wait for its own stream",
            ));
        }
        Ok(())
    }

    /// Arranges for `follower` to go on when this point is published. False if it already is.
    fn add_follower(self, follower: &'static VirtualGpu) -> bool {
        let mut followers = self.gpu.followers.lock();
        let pending = !self.is_published();
        if pending {
            followers.push((self.number, follower));
        }
        pending
    }
}
