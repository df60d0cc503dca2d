//! Hardware queues, and how streams share them.
//!
//! Any thread may publish to a ring, with no lock. A packet may wait only for work that is already published, so a
//! full ring always drains. Writers stop short of the end, and wait for room after they have let go of their
//! stream; only a crowd of them at once can use up that headroom and have to wait inside [`Ring::publish`].

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use platform_pal::hsa::{Packet, Priority, Queue, attribute};

use crate::services::HostcallBuffer;
use crate::settings::settings;
use crate::sync::{Lazy, Mutex};
use crate::{Device, Result};

const RING_PACKETS: u32 = 16384;

#[repr(align(128))]
pub struct Ring {
    device: &'static Device,
    queue: Queue,
    priority: Priority,
    /// Slots before this index were free when last looked at.
    limit: AtomicU64,
    streams: AtomicUsize,
    hostcalls: Lazy<Arc<HostcallBuffer>>,
}

impl Ring {
    fn new(device: &'static Device, priority: Priority) -> Result<Self> {
        let size = RING_PACKETS.min(device.agent().get(attribute::MAX_QUEUE_SIZE)?);
        let queue = Queue::new(device.agent(), size, Box::new(|fault| device.lose(fault.into())))?;
        if priority != Priority::Normal {
            queue.set_priority(priority)?;
        }
        Ok(Self::over(queue, device, priority))
    }

    fn over(queue: Queue, device: &'static Device, priority: Priority) -> Self {
        Self {
            device,
            queue,
            priority,
            limit: AtomicU64::new(0),
            streams: AtomicUsize::new(0),
            hostcalls: Lazy::new(),
        }
    }

    pub fn hostcall_buffer(&self) -> Result<usize> {
        Ok(self.hostcalls.get_or_make(|| HostcallBuffer::new(self.device))?.address())
    }

    pub fn address(&self) -> usize {
        self.queue.address()
    }

    /// Returns the last packet's index if the ring is nearly full: pass it to [`wait_for_room`](Self::wait_for_room).
    /// A batch must fit in [`headroom`](Self::headroom).
    ///
    /// # Safety
    /// Whatever the packets name must live until they complete.
    #[inline]
    pub unsafe fn publish(&self, packets: &[Packet]) -> Option<u64> {
        let first = self.queue.reserve(packets.len() as u64);
        let last = first + packets.len() as u64 - 1;
        let crowded = !self.is_free(last + self.headroom());
        if crowded && self.device.poll_until(|| self.is_free(last)).is_err() {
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
        self.device.poll_until(|| self.is_free(index + 2 * self.headroom()))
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

/// A stream's place on a ring.
pub struct Lease(pub Arc<Ring>);

impl Lease {
    fn new(ring: Arc<Ring>) -> Self {
        ring.streams.fetch_add(1, Ordering::Relaxed);
        Self(ring)
    }

    pub fn cooperative(device: &'static Device) -> Result<Self> {
        let queue = Queue::cooperative(device.agent(), Box::new(|fault| device.lose(fault.into())))?;
        Ok(Self::new(Arc::new(Ring::over(queue, device, Priority::Normal))))
    }

    /// A ring for one stream alone, confined to some processors.
    pub fn masked(device: &'static Device, priority: Priority, mask: &[u32]) -> Result<Self> {
        let ring = Ring::new(device, priority)?;
        // From gfx10 on, a processor is two compute units, which HSA switches on or off together.
        let units = if device.info.version[0] >= 10 { &doubled(mask) } else { mask };
        ring.queue.set_unit_mask(units)?;
        Ok(Self::new(Arc::new(ring)))
    }
}

fn doubled(mask: &[u32]) -> Vec<u32> {
    let spread =
        |half: u32| (0..16).filter(|bit| half >> bit & 1 != 0).fold(0, |word, bit| word | 3 << (2 * bit));
    mask.iter().flat_map(|&word| [spread(word), spread(word >> 16)]).collect()
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.streams.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A device's shared rings. They are costly to make, and so are made on demand and kept.
#[derive(Default)]
pub struct Rings(Mutex<Vec<Arc<Ring>>>);

impl Rings {
    pub fn lease(&self, device: &'static Device, priority: Priority) -> Result<Lease> {
        let mut rings = self.0.lock();
        let load = |ring: &&Arc<Ring>| ring.streams.load(Ordering::Relaxed);
        let suitable = || rings.iter().filter(|ring| ring.priority == priority);
        let ring = match suitable().min_by_key(load) {
            Some(ring) if load(&ring) == 0 || suitable().count() >= settings().rings => ring.clone(),
            _ => match Ring::new(device, priority) {
                Ok(ring) => rings.push_mut(Arc::new(ring)).clone(),
                // Queues can run out before our own limit does, and any ring is better than none.
                Err(error) => {
                    suitable().min_by_key(load).or(rings.iter().min_by_key(load)).ok_or(error)?.clone()
                }
            },
        };
        Ok(Lease::new(ring))
    }
}
