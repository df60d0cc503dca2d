//! Keeps streams from using up the queues that the kernel driver allows a process.
//!
//! ROCr makes its upload queue at the first upload, and the cooperative queue at the first request for it. Either
//! fails if our rings have taken every queue by then. The agent reports more queues than the driver allows, so counting
//! cannot leave any free. Instead, once a program has many rings, we have ROCr make the upload queue, and we hold an
//! idle queue that the cooperative one will replace. That one is not made early, since the driver takes turns between
//! processes that have one.

use std::sync::atomic::{AtomicU32, Ordering};

use platform_pal::hsa::{Block, Grain, Queue, Signal, Transfer, attribute};

use super::ring::FEWEST_PACKETS;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{Mutex, rank};

/// We take it that so few rings leave room for ROCr's queues, which spares most programs the precautions.
const MODEST_RINGS: u32 = 4;

#[derive(Default)]
pub struct DriverQueues {
    claimed: AtomicU32,
    precautions: Mutex<Precautions, { rank::DRIVER_QUEUES }>,
}

#[derive(Default)]
struct Precautions {
    first_upload: Option<FirstUpload>,
    placeholder: Option<(Queue, QueueClaim)>,
    has_cooperative_queue: bool,
}

/// One of the queues that the agent says it has.
pub struct QueueClaim(&'static AtomicU32);

/// What a tiny upload names. It is kept for good, since we cannot wait for the engine here.
struct FirstUpload {
    _ends: [Block; 2],
    _done: Signal,
}

impl DriverQueues {
    /// Goes before a ring is made.
    pub fn claim(&'static self, device: &'static Device) -> Result<QueueClaim> {
        if self.claimed.load(Ordering::Acquire) >= MODEST_RINGS {
            self.take_precautions(device)?;
        }
        self.count_queue(device)
    }

    pub fn make_room_for_cooperative_queue(&self) {
        let mut precautions = self.precautions.lock();
        precautions.placeholder = None;
        precautions.has_cooperative_queue = true;
    }

    fn take_precautions(&'static self, device: &'static Device) -> Result<()> {
        let mut precautions = self.precautions.lock();
        if precautions.first_upload.is_none() {
            precautions.first_upload = Some(FirstUpload::start(device)?);
        }
        if device.info.cooperative && !precautions.has_cooperative_queue && precautions.placeholder.is_none()
        {
            let claim = self.count_queue(device)?;
            let queue = Queue::new(device.agent(), FEWEST_PACKETS, Box::new(drop))?;
            precautions.placeholder = Some((queue, claim));
        }
        Ok(())
    }

    fn count_queue(&'static self, device: &Device) -> Result<QueueClaim> {
        let limit = device.agent().get(attribute::MAX_QUEUES)?;
        let add_one = |count| (count < limit).then_some(count + 1);
        if self.claimed.fetch_update(Ordering::AcqRel, Ordering::Acquire, add_one).is_err() {
            let cause = format_args!("all {limit} queues of {device:?} are in use");
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        }
        Ok(QueueClaim(&self.claimed))
    }
}

impl Drop for QueueClaim {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

impl FirstUpload {
    fn start(device: &Device) -> Result<Self> {
        const SIZE: usize = 4;
        let to = device.pools.coarse.allocate(SIZE)?;
        // An APU's pool is the host's.
        to.allow(&[device.agent()])?;
        let from = device.host_block(SIZE, Grain::Fine)?;
        let done = Signal::polled(device.runtime().hsa, 1)?;
        let transfer = Transfer {
            to: to.address(),
            to_agent: device.agent(),
            from: from.address(),
            from_agent: device.host_agent(),
            size: SIZE,
            pitches: None,
        };
        // SAFETY: the GPU reaches both blocks, and the device keeps them and the signal as long as the process lives.
        unsafe { transfer.start(None, &done) }?;
        Ok(Self { _ends: [to, from], _done: done })
    }
}
