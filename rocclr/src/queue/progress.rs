//! A timeline's fences, numbered in the order that they fire, and its retire list: whatever a packet names is
//! released when a fence after it has fired.

use std::any::Any;
use std::collections::VecDeque;

use platform_pal::hsa::Block;

use super::fence::Fence;
use crate::device::Device;
use crate::error::Result;
use crate::sync::Arc;
use crate::sync::atomic::{AtomicU64, Ordering};

/// When a fence's packet began and ended, in nanoseconds of the HSA clock. It is set when the fence is seen to fire.
#[derive(Debug, Default)]
pub struct Timestamp {
    pub(super) start: AtomicU64,
    pub(super) end: AtomicU64,
}

pub enum Retired {
    Chunk(Block),
    /// One that a packet or a copy waits for.
    Fence(Arc<Fence>),
    Object(Arc<dyn Any + Send + Sync>),
}

struct InFlight {
    fence: Arc<Fence>,
    timestamp: Option<Arc<Timestamp>>,
}

pub struct Progress {
    device: &'static Device,
    /// The number of the last fence that was seen to fire.
    completed: u64,
    in_flight: VecDeque<InFlight>,
    /// Armed fences. The quiet ones raise no interrupt.
    spare: Vec<Arc<Fence>>,
    spare_quiet: Vec<Arc<Fence>>,
    /// Each with the number of the fence that frees it.
    retired: VecDeque<(u64, Retired)>,
    latest_time: u64,
}

impl Progress {
    const MOST_SPARE: usize = 8;
    /// Enough for one command and a mark after it.
    const RESERVE: usize = 3;

    pub fn new(device: &'static Device) -> Self {
        Self {
            device,
            completed: 0,
            in_flight: VecDeque::new(),
            spare: Vec::new(),
            spare_quiet: Vec::new(),
            retired: VecDeque::new(),
            latest_time: 0,
        }
    }

    #[inline]
    pub fn completed(&self) -> u64 {
        self.completed
    }

    /// The number of the last fence.
    #[inline]
    pub fn issued(&self) -> u64 {
        self.completed + self.in_flight.len() as u64
    }

    /// The fence of this number, unless [`advance`](Self::advance) has seen it fire.
    #[inline]
    pub fn fence(&self, number: u64) -> Option<&Arc<Fence>> {
        let position = number.checked_sub(self.completed + 1)?;
        self.in_flight.get(position as usize).map(|in_flight| &in_flight.fence)
    }

    /// The fence of this number, unless it has fired.
    #[inline]
    pub fn unfired(&self, number: u64) -> Option<&Arc<Fence>> {
        self.fence(number).filter(|fence| !fence.has_fired())
    }

    #[inline]
    pub fn has_reserve(&self) -> bool {
        self.spare.len() >= Self::RESERVE
    }

    pub fn fill_reserve(&mut self) -> Result<()> {
        while !self.has_reserve() {
            self.spare.push(Arc::new(Fence::new(self.device, true)?));
        }
        Ok(())
    }

    /// An armed fence, for [`issue`](Self::issue).
    #[inline]
    pub fn new_fence(&mut self) -> Result<Arc<Fence>> {
        match self.spare.pop() {
            Some(fence) => Ok(fence),
            None => Ok(Arc::new(Fence::new(self.device, true)?)),
        }
    }

    /// As [`new_fence`](Self::new_fence), for a mark that no thread is expected to sleep on.
    pub fn new_quiet_fence(&mut self) -> Result<Arc<Fence>> {
        if let Some(fence) = self.spare_quiet.pop() {
            return Ok(fence);
        }
        Fence::new(self.device, false).map(Arc::new).or_else(|_| self.new_fence())
    }

    /// Numbers a fence that will fire after all earlier ones.
    #[inline]
    pub fn issue(&mut self, fence: Arc<Fence>, timestamp: Option<Arc<Timestamp>>) -> u64 {
        self.in_flight.push_back(InFlight { fence, timestamp });
        self.issued()
    }

    /// Takes back the last fence, whose work could not be started.
    pub fn withdraw(&mut self) {
        self.spare.extend(self.in_flight.pop_back().map(|withdrawn| withdrawn.fence));
    }

    /// Keeps `item` until the next fence has fired.
    #[inline]
    pub fn retire(&mut self, item: Retired) {
        self.retired.push_back((self.issued() + 1, item));
    }

    /// Keeps `item` until the last fence has fired.
    pub fn retire_with_last_fence(&mut self, item: Retired) {
        let number = self.issued();
        let position = self.retired.partition_point(|(other, _)| *other <= number);
        self.retired.insert(position, (number, item));
    }

    /// The fences that published work waits for, or has waited for.
    pub fn awaited_fences(&self) -> impl Iterator<Item = &Fence> {
        self.retired.iter().filter_map(|(_, item)| match item {
            Retired::Fence(fence) => Some(&**fence),
            _ => None,
        })
    }

    /// Takes note of the fences that have fired, and hands what they free to `release`.
    #[inline]
    pub fn advance(&mut self, mut release: impl FnMut(Retired)) {
        while let Some(fired) = self.in_flight.pop_front_if(|next| next.fence.has_fired()) {
            self.completed += 1;
            if let Some(timestamp) = fired.timestamp {
                self.read_times(&fired.fence, &timestamp);
            }
            self.recycle(fired.fence);
        }
        while let Some((_, item)) = self.retired.pop_front_if(|(number, _)| *number <= self.completed) {
            release(item);
        }
    }

    fn read_times(&mut self, fence: &Fence, timestamp: &Arc<Timestamp>) {
        if Arc::strong_count(timestamp) == 1 {
            return;
        }
        let [start, end] = fence.signal().packet_times(self.device.agent()).unwrap_or_default();
        // HSA recalibrates its clock as it runs, so a later packet can seem earlier.
        let start = start.max(self.latest_time);
        self.latest_time = end.max(start);
        timestamp.start.store(start, Ordering::Release);
        timestamp.end.store(self.latest_time, Ordering::Release);
    }

    #[inline]
    fn recycle(&mut self, mut fence: Arc<Fence>) {
        // Once the process is out of interrupts, the reserve is made of quiet fences too.
        let is_quiet = !fence.interrupts() && self.has_reserve();
        let spare = if is_quiet { &mut self.spare_quiet } else { &mut self.spare };
        if spare.len() < Self::MOST_SPARE
            && let Some(unshared) = Arc::get_mut(&mut fence)
        {
            unshared.rearm();
            spare.push(fence);
        }
    }
}
