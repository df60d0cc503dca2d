//! User-mode queues.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use hsa_sys::*;
use libc::{EBUSY, EINVAL, ENOTSUP};
use softgpu_device::{AttachedQueue, DOORBELL_BYTES, Device, Generation, QueueMemory, lock};

use crate::abi::UserArray;
use crate::events::Events;
use crate::gpus::{doorbell_offset, gpu_with_id};
use crate::sys::*;
use crate::{Result, errno_of, require};

pub struct Queues {
    device: &'static Device,
    /// Where their errors are reported.
    events: Arc<Events>,
    by_id: Mutex<BTreeMap<u32, Queue>>,
}

struct Queue {
    attached: AttachedQueue,
    memory: QueueMemory,
    has_gws: bool,
}

/// The driver's number for the cause of a queue's error.
fn exception_code(status: hsa_status_t) -> kfd_dbg_trap_exception_code {
    match status {
        HSA_STATUS_ERROR_EXCEPTION => EC_QUEUE_WAVE_TRAP,
        HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION => EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION,
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION => EC_QUEUE_WAVE_APERTURE_VIOLATION,
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS => EC_QUEUE_PACKET_DISPATCH_DIM_INVALID,
        HSA_STATUS_ERROR_INVALID_ALLOCATION => EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID,
        HSA_STATUS_ERROR_INVALID_CODE_OBJECT => EC_QUEUE_PACKET_DISPATCH_CODE_INVALID,
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT => EC_QUEUE_PACKET_UNSUPPORTED,
        HSA_STATUS_ERROR_INVALID_ARGUMENT => EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID,
        _ => EC_QUEUE_WAVE_ABORT,
    }
}

/// Reports an error where the header of the queue's save area asks for it.
fn post_exception(events: &Events, header: kfd_context_save_area_header, status: hsa_status_t) {
    if header.err_payload_addr != 0 {
        // SAFETY: the runtime keeps this word for as long as the queue, which the device has just found alive.
        let causes = unsafe { AtomicU64::from_ptr(header.err_payload_addr as _) };
        causes.fetch_or(1 << (exception_code(status) - 1), SeqCst);
        _ = events.set(header.err_event_id);
    }
}

/// Checks a queue's share of the GPU, and says whether it has none, which suspends it.
fn has_no_share(percentage: u32, priority: u32) -> Result<bool> {
    // The higher bytes choose a part of the chip.
    let percentage = percentage & 0xff;
    require(percentage <= KFD_MAX_QUEUE_PERCENTAGE && priority <= KFD_MAX_QUEUE_PRIORITY, EINVAL)?;
    Ok(percentage == 0)
}

impl Queues {
    pub fn new(device: &'static Device, events: Arc<Events>) -> Self {
        Self { device, events, by_id: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.by_id).is_empty()
    }

    pub fn create(&self, request: &mut kfd_ioctl_create_queue_args) -> Result<()> {
        let memory = QueueMemory {
            gpu: gpu_with_id(self.device, request.gpu_id)?,
            ring: request.ring_base_address,
            ring_bytes: request.ring_size.into(),
            read_pointer: request.read_pointer_address,
        };
        let is_suspended = has_no_share(request.queue_percentage, request.queue_priority)?;
        let mut queues = lock(&self.by_id);
        let attached = match request.queue_type {
            KFD_IOC_QUEUE_TYPE_COMPUTE_AQL => {
                // SAFETY: the address is the request's, and a save area starts with its header.
                let header = unsafe { UserArray::new(request.ctx_save_restore_address, 1) }?.read()[0];
                let events = self.events.clone();
                let on_error = Box::new(move |status, _| post_exception(&events, header, status));
                // SAFETY: `Buffers::unmap` refuses the memory of a live queue.
                unsafe { self.device.attach_aql_queue(memory, on_error) }
            }
            KFD_IOC_QUEUE_TYPE_SDMA | KFD_IOC_QUEUE_TYPE_SDMA_XGMI | KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID => {
                let is_gfx12 = self.device.chip.generation() >= Generation::Gfx12;
                // SAFETY: as above.
                unsafe { self.device.attach_sdma_queue(memory, is_gfx12) }
            }
            _ => return Err(ENOTSUP),
        };
        let attached = attached.map_err(errno_of)?;
        attached.suspend(is_suspended);
        request.doorbell_offset = doorbell_offset(memory.gpu) | (attached.doorbell % DOORBELL_BYTES);
        request.queue_id = (0..u32::MAX).find(|id| !queues.contains_key(id)).unwrap_or_default();
        queues.insert(request.queue_id, Queue { attached, memory, has_gws: false });
        Ok(())
    }

    pub fn destroy(&self, request: &mut kfd_ioctl_destroy_queue_args) -> Result<()> {
        // Dropped outside the lock, since that waits for a running kernel to give way.
        let queue = lock(&self.by_id).remove(&request.queue_id);
        queue.map(drop).ok_or(EINVAL)
    }

    /// Priorities have no effect, and a ring cannot be moved.
    pub fn update(&self, request: &kfd_ioctl_update_queue_args) -> Result<()> {
        let has_no_share = has_no_share(request.queue_percentage, request.queue_priority)?;
        let queues = lock(&self.by_id);
        let Queue { attached, memory, .. } = queues.get(&request.queue_id).ok_or(EINVAL)?;
        let has_no_ring = request.ring_base_address == 0;
        let is_same_ring =
            request.ring_base_address == memory.ring && u64::from(request.ring_size) == memory.ring_bytes;
        require(has_no_ring || is_same_ring, ENOTSUP)?;
        attached.suspend(has_no_share || has_no_ring);
        Ok(())
    }

    /// The mask has no effect: engines use all that they have.
    pub fn set_cu_mask(&self, request: &kfd_ioctl_set_cu_mask_args) -> Result<()> {
        require(request.num_cu_mask > 0 && request.num_cu_mask.is_multiple_of(32), EINVAL)?;
        require(lock(&self.by_id).contains_key(&request.queue_id), EINVAL)
    }

    /// One queue of a GPU at a time can have the global wave sync resources.
    pub fn allocate_gws(&self, request: &mut kfd_ioctl_alloc_queue_gws_args) -> Result<()> {
        let mut queues = lock(&self.by_id);
        let gpu = queues.get(&request.queue_id).ok_or(EINVAL)?.memory.gpu;
        let is_wanted = request.num_gws > 0;
        require(!is_wanted || !queues.values().any(|queue| queue.has_gws && queue.memory.gpu == gpu), EBUSY)?;
        let queue = queues.get_mut(&request.queue_id).ok_or(EINVAL)?;
        queue.attached.set_cooperative(is_wanted).map_err(errno_of)?;
        queue.has_gws = is_wanted;
        request.first_gws = 0;
        Ok(())
    }

    /// Whether a queue has its ring or its read pointer at these addresses.
    pub fn any_lies_in(&self, gpu: usize, range: &std::ops::Range<u64>) -> bool {
        lock(&self.by_id).values().any(|Queue { memory, .. }| {
            memory.gpu == gpu && (range.contains(&memory.ring) || range.contains(&memory.read_pointer))
        })
    }
}
