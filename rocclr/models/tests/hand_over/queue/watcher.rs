//! A watcher with no thread, which is its own worker.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::fence::Fence;
use super::wake::{self, Wake, Wakes};
use super::workers::Job;
use crate::device::Device;
use crate::error::Result;
use crate::sync::LeafMutex;

pub const FAULT_CHECK: Duration = Duration::ZERO;

type Poll = Box<dyn FnMut(&mut Wakes) -> bool + Send>;

#[derive(Default)]
pub struct Watcher {
    polls: LeafMutex<Vec<Poll>>,
}

impl Watcher {
    pub fn of(device: &'static Device) -> Result<&'static Self> {
        Ok(&device.watcher)
    }

    pub fn poll(&self, poll: Poll) {
        self.polls.lock().push(poll);
    }

    pub fn await_fence(&self, fence: Arc<Fence>, wake: Wake) {
        let mut wake = Some(wake);
        self.poll(Box::new(move |wakes| {
            wakes.extend(wake.take_if(|_| fence.has_fired()));
            wake.is_none()
        }));
    }

    pub fn run_on_worker(&self, job: Job) {
        let mut job = Some(job);
        self.poll(Box::new(move |_| job.take().map(|job| job()).is_some()));
    }

    pub fn ensure_worker(&self) -> Result<()> {
        Ok(())
    }

    /// False if nothing that is watched has happened.
    pub fn look(&self) -> bool {
        let mut polls = mem::take(&mut *self.polls.lock());
        let watched = polls.len();
        let mut wakes = Wakes::new();
        polls.retain_mut(|poll| !poll(&mut wakes));
        let has_happened = polls.len() < watched || !wakes.is_empty();
        self.polls.lock().append(&mut polls);
        wake::run(wakes);
        has_happened
    }
}
