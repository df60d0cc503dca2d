//! A stream's progress. Fences are numbered in the order that they fire, and whatever a packet names is released
//! when a fence after it has fired.

use std::any::Any;
use std::collections::VecDeque;

use platform_pal::hsa::Block;

use super::fence::Fence;
use crate::sync::Arc;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::{Device, Result};

/// When a fence's packet began and ended, in nanoseconds of the HSA clock. It is set when the fence is seen to fire.
#[derive(Debug, Default)]
pub struct Timestamp {
    pub(super) start: AtomicU64,
    pub(super) end: AtomicU64,
}

pub enum Retired {
    Chunk(Block),
    Fence(#[allow(dead_code, reason = "held for its signal")] Arc<Fence>),
    Object(Arc<dyn Any + Send + Sync>),
}

struct InFlight {
    fence: Arc<Fence>,
    timestamp: Option<Arc<Timestamp>>,
}

#[derive(Default)]
pub struct Timeline {
    /// The number of the last fence that was seen to fire.
    completed: u64,
    in_flight: VecDeque<InFlight>,
    spare_fences: Vec<Arc<Fence>>,
    /// Each with the number of the fence that frees it.
    retired: VecDeque<(u64, Retired)>,
    latest_time: u64,
}

impl Timeline {
    const SPARE_FENCES: usize = 8;

    #[inline]
    pub fn completed(&self) -> u64 {
        self.completed
    }

    /// The number of the last fence.
    #[inline]
    pub fn issued(&self) -> u64 {
        self.completed + self.in_flight.len() as u64
    }

    /// The fence of this number, unless it is known to have fired.
    #[inline]
    pub fn fence(&self, number: u64) -> Option<&Arc<Fence>> {
        let position = number.checked_sub(self.completed + 1)?;
        self.in_flight.get(position as usize).map(|in_flight| &in_flight.fence)
    }

    /// Whether enough fences are at hand for one command and a mark after it.
    #[inline]
    pub fn has_reserve(&self) -> bool {
        self.spare_fences.len() >= 3
    }

    pub fn fill_reserve(&mut self, device: &Device) -> Result<()> {
        while !self.has_reserve() {
            self.spare_fences.push(Arc::new(Fence::new(device)?));
        }
        Ok(())
    }

    /// An armed fence, for [`issue`](Self::issue).
    #[inline]
    pub fn new_fence(&mut self, device: &Device) -> Result<Arc<Fence>> {
        self.spare_fences.pop().map_or_else(|| Fence::new(device).map(Arc::new), Ok)
    }

    /// Numbers a fence that will fire after all earlier ones.
    #[inline]
    pub fn issue(&mut self, fence: Arc<Fence>, timestamp: Option<Arc<Timestamp>>) -> u64 {
        self.in_flight.push_back(InFlight { fence, timestamp });
        self.issued()
    }

    /// Keeps `item` until the next fence has fired.
    #[inline]
    pub fn retire(&mut self, item: Retired) {
        self.retired.push_back((self.issued() + 1, item));
    }

    /// Takes note of the fences that have fired, and hands what they free to `release`.
    #[inline]
    pub fn advance(&mut self, device: &Device, mut release: impl FnMut(Retired)) {
        while let Some(InFlight { mut fence, timestamp }) =
            self.in_flight.pop_front_if(|next| next.fence.has_fired(device))
        {
            self.completed += 1;
            if let Some(timestamp) = timestamp.filter(|timestamp| Arc::strong_count(timestamp) > 1) {
                // HSA recalibrates its clock as it runs, so a later packet can seem earlier.
                let times = fence.signal().packet_times(device.agent()).unwrap_or_default();
                for (slot, time) in [&timestamp.start, &timestamp.end].into_iter().zip(times) {
                    self.latest_time = self.latest_time.max(time);
                    slot.store(self.latest_time, Ordering::Release);
                }
            }
            if let Some(unshared) =
                Arc::get_mut(&mut fence).filter(|_| self.spare_fences.len() < Self::SPARE_FENCES)
            {
                unshared.rearm();
                self.spare_fences.push(fence);
            }
        }
        while let Some((_, item)) = self.retired.pop_front_if(|(number, _)| *number <= self.completed) {
            release(item);
        }
    }
}
