//! Any thread may publish to a hardware queue, with no lock. A packet may wait only for work that is already published, so a
//! full ring always drains. Writers stop short of the end, and wait for room after they have let go of their
//! stream; only a crowd of them at once can use up that headroom and have to wait inside [`Writer::publish`].

use platform_pal::hsa::{Packet, Queue};

use crate::sync::atomic::{AtomicU64, Ordering};
use crate::{Device, Result};

pub struct Writer {
    pub device: &'static Device,
    pub queue: Queue,
    /// Slots before this index were free when last looked at.
    limit: AtomicU64,
}

impl Writer {
    pub fn new(device: &'static Device, queue: Queue) -> Self {
        Self { device, queue, limit: AtomicU64::new(0) }
    }

    /// Returns the last packet's index if the ring is nearly full: pass it to [`wait_for_room`](Self::wait_for_room).
    /// A batch must fit in [`headroom`](Self::headroom).
    ///
    /// # Safety
    /// Whatever the packets name must live until they complete.
    #[inline(always)]
    pub unsafe fn publish(&self, packets: &[Packet]) -> Option<u64> {
        let first = self.queue.reserve(packets.len() as u64);
        let last = first + packets.len() as u64 - 1;
        let crowded = !self.is_free(last + self.headroom());
        if crowded && self.wait_until_free(last).is_err() {
            return None;
        }
        for (index, packet) in (first..).zip(packets) {
            // SAFETY: the slot is reserved and free, and the caller vouches for the packet.
            unsafe { self.queue.write(index, packet) };
        }
        self.queue.ring(last);
        crowded.then_some(last)
    }

    /// Waits until a good run of packets fits after `index`.
    pub fn wait_for_room(&self, index: u64) -> Result<()> {
        self.wait_until_free(index + 2 * self.headroom())
    }

    #[cold]
    fn wait_until_free(&self, index: u64) -> Result<()> {
        self.device.poll_until(|| self.is_free(index))
    }

    #[inline]
    pub fn headroom(&self) -> u64 {
        self.queue.size() / 8
    }

    #[inline]
    fn is_free(&self, index: u64) -> bool {
        index < self.limit.load(Ordering::Acquire) || index < self.refresh_limit()
    }

    #[cold]
    fn refresh_limit(&self) -> u64 {
        // One slot stays spare, as in AMD's runtime.
        let limit = self.queue.read_index() + self.queue.size() - 1;
        self.limit.store(limit, Ordering::Release);
        limit
    }
}
