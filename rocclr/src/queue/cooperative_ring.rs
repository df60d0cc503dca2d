//! A device's one queue for launches whose groups must all be resident at once.
//!
//! Every timeline shares it, so a launch goes there only when all that it depends on has completed. It can then be
//! delayed by nothing but other cooperative launches, which must take turns anyway.

use platform_pal::hsa::Packet;

use super::ring::{Ring, RingArguments};
use crate::device::Device;
use crate::error::Result;
use crate::sync::{Mutex, rank};

pub struct CooperativeRing(Mutex<Ring, { rank::SHARED_RING }>);

/// The packets that set up a grid sync, and then the launch itself.
pub struct CooperativeLaunch {
    pub packets: Vec<Packet>,
    pub ring_arguments: Option<RingArguments>,
}

impl CooperativeRing {
    pub fn new(device: &'static Device) -> Result<Self> {
        Ok(Self(Mutex::new(Ring::cooperative(device)?)))
    }

    pub fn has_room(&self, packets: usize) -> bool {
        self.0.lock().measure_room() >= packets as u64
    }

    /// False if there is no room.
    ///
    /// # Safety
    /// Whatever the packets name must live until they complete.
    pub unsafe fn publish(&self, launch: &CooperativeLaunch) -> Result<bool> {
        let mut ring = self.0.lock();
        // Measured each time, since HSA gives the same queue to every library that asks.
        if ring.measure_room() < launch.packets.len() as u64 {
            return Ok(false);
        }
        // SAFETY: there is room, the launch is not yet published, and the caller vouches for the rest.
        unsafe {
            if let Some(arguments) = &launch.ring_arguments {
                ring.fill_in(arguments)?;
            }
            ring.publish(&launch.packets);
        }
        Ok(true)
    }
}
