//! Hardware queues, and how streams share them.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use platform_pal::hsa::{Priority, Queue, attribute};

use super::upload_queue::UploadQueue;
use super::writer::Writer;
use crate::services::HostcallBuffer;
use crate::settings::settings;
use crate::sync::{Lazy, Mutex};
use crate::{Device, Error, ErrorKind, Result};

const RING_PACKETS: u32 = 16384;
/// We take it that so few leave ROCr room for its own queues, which spares most programs the early upload.
const MODEST_RINGS: u32 = 4;

#[repr(align(128))]
pub struct Ring {
    writer: Writer,
    priority: Priority,
    streams: AtomicUsize,
    hostcalls: Lazy<Arc<HostcallBuffer>>,
    /// Last, so that it is given up after the queue. The cooperative queue needs none.
    _claim: Option<Claim>,
}

/// One of the queues that the agent says it has.
struct Claim(&'static AtomicU32);

impl Claim {
    fn new(device: &'static Device) -> Result<Self> {
        let (claimed, limit) = (&device.streams.rings.claimed, device.agent().get(attribute::MAX_QUEUES)?);
        match claimed
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |count| (count < limit).then_some(count + 1))
        {
            Ok(_) => Ok(Self(claimed)),
            Err(_) => Err(Error::new(
                ErrorKind::OutOfMemory,
                format_args!("all {limit} queues of {device:?} are in use"),
            )),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

impl Ring {
    fn new(device: &'static Device, priority: Priority) -> Result<Self> {
        let (claim, rings) = (Claim::new(device)?, &device.streams.rings);
        if rings.claimed.load(Ordering::Acquire) > MODEST_RINGS {
            rings.upload_queue.get_or_make(|| UploadQueue::secure(device))?;
        }
        let size = RING_PACKETS.min(device.agent().get(attribute::MAX_QUEUE_SIZE)?);
        let queue = Queue::new(device.agent(), size, Box::new(|fault| device.lose(fault.into())))?;
        if priority != Priority::Normal {
            queue.set_priority(priority)?;
        }
        Ok(Self::over(queue, Some(claim), device, priority))
    }

    fn over(queue: Queue, claim: Option<Claim>, device: &'static Device, priority: Priority) -> Self {
        Self {
            writer: Writer::new(device, queue),
            priority,
            streams: AtomicUsize::new(0),
            hostcalls: Lazy::new(),
            _claim: claim,
        }
    }

    pub fn hostcall_buffer(&self) -> Result<usize> {
        Ok(self.hostcalls.get_or_make(|| HostcallBuffer::new(self.device))?.address())
    }

    pub fn address(&self) -> usize {
        self.queue.address()
    }
}

impl Deref for Ring {
    type Target = Writer;

    #[inline]
    fn deref(&self) -> &Writer {
        &self.writer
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
        Ok(Self::new(Arc::new(Ring::over(queue, None, device, Priority::Normal))))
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
pub struct Rings {
    shared: Mutex<Vec<Arc<Ring>>>,
    /// Counts masked rings too.
    claimed: AtomicU32,
    upload_queue: Lazy<UploadQueue>,
}

impl Rings {
    pub fn lease(&self, device: &'static Device, priority: Priority) -> Result<Lease> {
        let mut rings = self.shared.lock();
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
