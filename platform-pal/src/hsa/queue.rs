//! Hardware queues, and how a packet is published in one.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_sys::*;

use super::{Agent, Fault, Hsa, Packet, Result, call};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

type OnFault = Box<dyn Fn(Fault) + Send + Sync>;

/// A hardware queue that any number of threads may write to. Its packets are stamped with their times.
pub struct Queue {
    hsa: &'static Hsa,
    raw: NonNull<hsa_queue_t>,
    slots: *mut [u64; 8],
    size: u64,
    doorbell: hsa_signal_t,
    _reporter: Box<Reporter>,
}

struct Reporter {
    hsa: &'static Hsa,
    on_fault: OnFault,
}

// SAFETY: the queue is of the multi-producer type, and a slot is written only by whoever reserved it.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// `size` is a power of two. `on_fault` runs on the HSA runtime's one handler thread, and must not block.
    pub fn new(agent: Agent, size: u32, on_fault: OnFault) -> Result<Self> {
        Self::create(agent, size, HSA_QUEUE_TYPE_MULTI, on_fault)
    }

    /// The agent's one queue for cooperative launches, which has a size of its own. ROCr aborts on its faults.
    pub fn cooperative(agent: Agent, on_fault: OnFault) -> Result<Self> {
        Self::create(agent, 64, HSA_QUEUE_TYPE_COOPERATIVE, on_fault)
    }

    fn create(agent: Agent, size: u32, kind: hsa_queue_type32_t, on_fault: OnFault) -> Result<Self> {
        let hsa = agent.hsa;
        let mut raw = ptr::null_mut();
        let reporter = Box::new(Reporter { hsa, on_fault });
        let data = (&raw const *reporter).cast_mut().cast();
        // SAFETY: the reporter outlives the queue, and on success `raw` points to a queue. With no size hints,
        // scratch grows on demand.
        unsafe {
            call!(
                hsa,
                hsa_queue_create(agent.raw, size, kind, Some(report), data, u32::MAX, u32::MAX, &mut raw)
            )?;
            let queue = Self {
                hsa,
                raw: NonNull::new_unchecked(raw),
                slots: (*raw).base_address.cast(),
                size: (*raw).size.into(),
                doorbell: (*raw).doorbell_signal,
                _reporter: reporter,
            };
            call!(hsa, hsa_amd_profiling_set_profiler_enabled(raw, 1))?;
            Ok(queue)
        }
    }

    pub fn set_priority(&self, priority: Priority) -> Result<()> {
        let priority = match priority {
            Priority::Low => HSA_AMD_QUEUE_PRIORITY_LOW,
            Priority::Normal => HSA_AMD_QUEUE_PRIORITY_NORMAL,
            Priority::High => HSA_AMD_QUEUE_PRIORITY_HIGH,
        };
        // SAFETY: the queue is live.
        unsafe { call!(self.hsa, hsa_amd_queue_set_priority(self.raw.as_ptr(), priority)) }
    }

    /// Confines the queue to the compute units whose bits are set.
    pub fn set_unit_mask(&self, mask: &[u32]) -> Result<()> {
        let bits = mask.len() as u32 * 32;
        // SAFETY: the queue is live, and the mask has that many bits.
        match unsafe { call!(self.hsa, hsa_amd_queue_cu_set_mask(self.raw.as_ptr(), bits, mask.as_ptr())) } {
            Err(error) if error.status == HSA_STATUS_CU_MASK_REDUCED => Ok(()),
            result => result,
        }
    }

    /// What a kernel knows the queue by.
    pub fn address(&self) -> usize {
        self.raw.as_ptr() as usize
    }

    /// In packets.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Slots before this index are free, which says nothing of whether their work has finished.
    #[inline]
    pub fn read_index(&self) -> u64 {
        // SAFETY: the queue is live.
        unsafe { (self.hsa.api.hsa_queue_load_read_index_scacquire)(self.raw.as_ptr()) }
    }

    /// Slots before this index have been reserved.
    #[inline]
    pub fn write_index(&self) -> u64 {
        // SAFETY: the queue is live.
        unsafe { (self.hsa.api.hsa_queue_load_write_index_relaxed)(self.raw.as_ptr()) }
    }

    /// Reserves `count` slots and returns the first one's index. The queue stalls at a slot until it is written.
    #[inline]
    pub fn reserve(&self, count: u64) -> u64 {
        // SAFETY: the queue is live.
        unsafe { (self.hsa.api.hsa_queue_add_write_index_screlease)(self.raw.as_ptr(), count) }
    }

    /// # Safety
    /// The caller must have reserved `index`, and the read index must have freed its slot. Whatever the packet
    /// names must live until it completes.
    #[inline]
    pub unsafe fn write(&self, index: u64, packet: &Packet) {
        // SAFETY: the masked index is inside the ring, and the slot is ours. The packet processor may read it at
        // any time, so the first word, which makes it valid, goes last.
        unsafe {
            let slot = self.slots.add((index & (self.size - 1)) as usize).cast::<u64>();
            slot.cast::<u32>().add(1).write((packet.0[0] >> 32) as u32);
            ptr::copy_nonoverlapping(packet.0[1..].as_ptr(), slot.add(1), 7);
            AtomicU32::from_ptr(slot.cast()).store(packet.0[0] as u32, Ordering::Release);
        }
    }

    /// Tells the packet processor that the packet at `index` has been written.
    #[inline]
    pub fn ring(&self, index: u64) {
        // SAFETY: the doorbell lives as long as the queue.
        unsafe { (self.hsa.api.hsa_signal_store_screlease)(self.doorbell, index as i64) }
    }
}

unsafe extern "C" fn report(status: hsa_status_t, _queue: *mut hsa_queue_t, reporter: *mut c_void) {
    // SAFETY: this is the pointer given to `hsa_queue_create`, which lives as long as the queue.
    let Reporter { hsa, on_fault } = unsafe { &*reporter.cast::<Reporter>() };
    crate::ffi::guard(|| on_fault(Fault::Queue { status, description: hsa.describe(status) }));
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: we are the queue's only owner.
        unsafe { (self.hsa.api.hsa_queue_destroy)(self.raw.as_ptr()) };
    }
}
