//! AQL queues. A thread serves each. On a card one thread does most of that for all, and on the null device the
//! doorbell does.

mod firmware;
mod instant;
mod interrupts;
pub mod packet;
mod processor;
mod ring;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use hsa_sys::*;

use crate::signal::Bell;
use crate::{Device, Origin, Result, Rule, give_up, lock, report, require};
use packet::Rejection;
pub(crate) use ring::Ring;

pub const MIN_RING_SIZE: u32 = 64;
const COOPERATIVE_RING_SIZE: u32 = 16384;

/// Takes the status and the queue's handle.
pub type ErrorCallback = Box<dyn Fn(hsa_status_t, u64) + Send + Sync>;

#[derive(Default)]
pub struct Queues {
    /// Each with the number of times it was handed out, which exceeds one only for a cooperative queue.
    live: Mutex<Vec<(Arc<Queue>, u32)>>,
    next_id: AtomicU64,
    /// The kernels of instant queues that have been destroyed.
    past_dispatches: AtomicU64,
    stalled: instant::Stalled,
    poller: interrupts::Poller,
    feeder: processor::Feeder,
}

pub struct Queue {
    device: &'static Device,
    pub gpu: usize,
    pub id: u64,
    /// Whether it holds the GPU's global wave sync resources.
    pub(crate) cooperative: AtomicBool,
    /// While set, it starts no packet.
    suspended: AtomicBool,
    /// One bit for each compute unit. It is kept for queries: engines use all that they have.
    pub compute_unit_mask: Mutex<Option<Vec<u32>>>,
    pub(crate) ring: Ring,
    /// One more than the highest index that the doorbell has named.
    pub(crate) rung: AtomicU64,
    bell: Bell,
    /// Set when it has failed or is being destroyed. It then takes no more packets.
    pub(crate) stopped: Arc<AtomicBool>,
    on_error: Option<ErrorCallback>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Held while an instant queue's packets are completed.
    consuming: AtomicBool,
    /// How many kernels an instant queue has completed.
    dispatches: AtomicU64,
}

impl Queue {
    /// The address of its `amd_queue_t`.
    pub fn handle(&self) -> u64 {
        self.ring.address
    }

    pub fn set_profiling(&self, enable: bool) {
        self.ring.set_profiling(enable);
    }

    pub(crate) fn is_cooperative(&self) -> bool {
        self.cooperative.load(Relaxed)
    }

    pub(crate) fn suspend(&self, suspended: bool) {
        self.suspended.store(suspended, SeqCst);
        self.wake();
    }

    /// Wakes whichever thread takes its packets.
    #[inline]
    fn wake(&self) {
        self.bell.ring();
        self.device.completions.bell.ring();
    }

    /// Abandons its packets.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        self.wake();
        self.device.strict().inspect(|strict| strict.queue_stopped(self));
    }

    /// Stops the queue for good and tells its owner. Its signals never fire.
    fn fail(&self, index: u64, (status, cause): Rejection) {
        if self.stopped.swap(true, SeqCst) {
            return;
        }
        self.stop();
        report(format_args!("GPU {}, queue {}, packet {index}: {cause}", self.gpu, self.id));
        if self.on_error.is_none() {
            give_up("the queue has no error callback, so the process ends as under ROCr");
        }
        let (device, handle, id) = (self.device, self.handle(), self.id);
        let posted = device.run_on_handler_thread(move || {
            if let Some(queue) = device.queue(handle).ok().filter(|queue| queue.id == id) {
                queue.on_error.iter().for_each(|callback| callback(status, handle));
            }
        });
        if posted.is_err() {
            give_up("cannot start the thread that runs the queue's error callback");
        }
    }
}

impl Device {
    pub fn create_queue(
        &'static self,
        gpu: usize,
        size: u32,
        on_error: Option<ErrorCallback>,
    ) -> Result<Arc<Queue>> {
        require(size.is_power_of_two() && size >= MIN_RING_SIZE, HSA_STATUS_ERROR_INVALID_ARGUMENT)?;
        require(size <= self.profile.max_ring_size(), HSA_STATUS_ERROR_OUT_OF_RESOURCES)?;
        self.add_queue(
            &mut lock(&self.queues.live),
            gpu,
            |id| Ring::new(self, size, id, HSA_QUEUE_TYPE_MULTI),
            false,
            on_error,
        )
    }

    /// Serves a ring that a runtime has set up in its own memory.
    pub(crate) fn adopt_queue(
        &'static self,
        gpu: usize,
        ring: Ring,
        on_error: ErrorCallback,
    ) -> Result<Arc<Queue>> {
        self.add_queue(&mut lock(&self.queues.live), gpu, |_| Ok(ring), false, Some(on_error))
    }

    /// A GPU has one, whoever asks. It has no error callback.
    pub fn cooperative_queue(&'static self, gpu: usize) -> Result<Arc<Queue>> {
        let mut live = lock(&self.queues.live);
        if let Some((queue, uses)) =
            live.iter_mut().find(|(queue, _)| queue.is_cooperative() && queue.gpu == gpu)
        {
            *uses += 1;
            return Ok(queue.clone());
        }
        let size = COOPERATIVE_RING_SIZE.min(self.profile.max_ring_size());
        self.add_queue(&mut live, gpu, |id| Ring::new(self, size, id, HSA_QUEUE_TYPE_COOPERATIVE), true, None)
    }

    fn add_queue(
        &'static self,
        live: &mut Vec<(Arc<Queue>, u32)>,
        gpu: usize,
        ring: impl FnOnce(u64) -> Result<Ring>,
        cooperative: bool,
        on_error: Option<ErrorCallback>,
    ) -> Result<Arc<Queue>> {
        let count = live.iter().filter(|(queue, _)| queue.gpu == gpu && !queue.is_cooperative()).count();
        let has_room = cooperative || count < self.profile.max_queues() as usize;
        self.demand(
            has_room,
            HSA_STATUS_ERROR_OUT_OF_RESOURCES,
            Rule::Resources,
            format_args!("GPU {gpu} is asked for more than its {count} queues"),
        )?;
        let id = self.queues.next_id.fetch_add(1, Relaxed);
        let queue = Arc::new(Queue {
            device: self,
            gpu,
            id,
            cooperative: cooperative.into(),
            suspended: AtomicBool::new(false),
            compute_unit_mask: Mutex::default(),
            ring: ring(id)?,
            rung: AtomicU64::new(0),
            bell: Bell::default(),
            stopped: Arc::default(),
            on_error,
            thread: Mutex::default(),
            consuming: AtomicBool::new(false),
            dispatches: AtomicU64::new(0),
        });
        if self.bare.is_none() {
            queue.ring.doorbell().become_doorbell(&queue);
        }
        self.strict().inspect(|strict| strict.queue_created(&queue));
        if self.is_evicted(gpu) {
            queue.stop();
        }
        if !self.instant {
            *lock(&queue.thread) = Some(processor::start(queue.clone())?);
        }
        live.push((queue.clone(), 1));
        Ok(queue)
    }

    pub(crate) fn stop_queues(&self, gpu: usize) {
        let live = lock(&self.queues.live);
        live.iter().filter(|(queue, _)| queue.gpu == gpu).for_each(|(queue, _)| queue.stop());
    }

    pub fn queue(&self, handle: u64) -> Result<Arc<Queue>> {
        let live = lock(&self.queues.live);
        let found = live.iter().find(|(queue, _)| queue.handle() == handle);
        found.map(|(queue, _)| queue.clone()).ok_or(HSA_STATUS_ERROR_INVALID_QUEUE)
    }

    pub fn destroy_queue(&self, handle: u64) -> Result<()> {
        let mut live = lock(&self.queues.live);
        let index = live
            .iter()
            .position(|(queue, _)| queue.handle() == handle)
            .ok_or(HSA_STATUS_ERROR_INVALID_QUEUE)?;
        live[index].1 -= 1;
        if live[index].1 > 0 {
            return Ok(());
        }
        let (queue, _) = live.remove(index);
        drop(live);
        self.strict().inspect(|strict| strict.queue_destroyed(&queue));
        queue.stop();
        self.queues.past_dispatches.fetch_add(queue.dispatches.load(Relaxed), Relaxed);
        let thread = lock(&queue.thread).take();
        if let Some(thread) = thread {
            let _ = thread.join();
        }
        Ok(())
    }

    pub(crate) fn instant_dispatches(&self) -> u64 {
        let live: u64 = lock(&self.queues.live).iter().map(|(queue, _)| queue.dispatches.load(Relaxed)).sum();
        live + self.queues.past_dispatches.load(Relaxed)
    }

    #[inline]
    pub(crate) fn ring_doorbell(&self, queue: &Queue, index: u64) {
        if self.instant {
            return self.complete_packets(queue);
        }
        self.strict().inspect(|strict| strict.doorbell_rung(queue, index));
        queue.rung.fetch_max(index.wrapping_add(1), SeqCst);
        queue.wake();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.device.release(self.handle(), Origin::Internal);
    }
}
