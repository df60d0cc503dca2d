//! User-mode queues.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use hsa_sys::*;
use libc::{EBUSY, EINVAL, ENOTSUP};
use softgpu_device::{AttachedQueue, DOORBELL_BYTES, QueueMemory, lock};

use crate::abi::{AllocateGws, CreateQueue, SaveAreaHeader, SetCuMask, UpdateQueue};
use crate::buffers::doorbell_offset;
use crate::driver::Driver;
use crate::{Result, errno_of, require};

const SDMA: u32 = 1;
const AQL: u32 = 2;
const SDMA_XGMI: u32 = 3;
const SDMA_BY_ENGINE: u32 = 4;

pub type Queues = BTreeMap<u32, Queue>;

pub struct Queue {
    attached: AttachedQueue,
    memory: QueueMemory,
    has_gws: bool,
}

/// The driver's number for the cause of a queue's error.
fn exception_code(status: hsa_status_t) -> u32 {
    match status {
        HSA_STATUS_ERROR_EXCEPTION => 2,
        HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION => 4,
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION => 6,
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS => 16,
        HSA_STATUS_ERROR_INVALID_ALLOCATION => 17,
        HSA_STATUS_ERROR_INVALID_CODE_OBJECT => 18,
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT => 20,
        HSA_STATUS_ERROR_INVALID_ARGUMENT => 21,
        // An aborted wave.
        _ => 1,
    }
}

fn check_share(percentage: u32, priority: u32) -> Result<()> {
    require(percentage as u8 <= 100 && priority <= 15, EINVAL)
}

impl Driver {
    pub fn create_queue(&'static self, request: &mut CreateQueue) -> Result<()> {
        let CreateQueue { ring, read_pointer, .. } = *request;
        let memory = QueueMemory {
            gpu: self.gpu(request.gpu_id)?,
            ring,
            ring_bytes: request.ring_bytes.into(),
            read_pointer,
        };
        check_share(request.percentage, request.priority)?;
        let mut queues = lock(&self.queues);
        let attached = match request.kind {
            AQL => {
                let header = request.save_area.read(1)?[0];
                let on_error = Box::new(move |status, _| self.post_exception(header, status));
                // SAFETY: `Driver::unmap` refuses the memory of a live queue.
                unsafe { self.device.attach_aql_queue(memory, on_error) }
            }
            // SAFETY: as above.
            SDMA | SDMA_XGMI | SDMA_BY_ENGINE => unsafe {
                self.device
                    .attach_sdma_queue(memory, self.chip.generation() >= softgpu_device::Generation::Gfx12)
            },
            _ => return Err(ENOTSUP),
        };
        let attached = attached.map_err(errno_of)?;
        attached.suspend(request.percentage as u8 == 0);
        request.doorbell_offset = doorbell_offset(memory.gpu) | (attached.doorbell % DOORBELL_BYTES);
        request.id = (0..u32::MAX).find(|id| !queues.contains_key(id)).unwrap_or_default();
        queues.insert(request.id, Queue { attached, memory, has_gws: false });
        Ok(())
    }

    /// Reports an error where the header of the queue's save area asks for it.
    fn post_exception(&self, header: SaveAreaHeader, status: hsa_status_t) {
        if header.error_reason != 0 {
            // SAFETY: the runtime keeps this word for as long as the queue, which the device has just found alive.
            unsafe { AtomicU64::from_ptr(header.error_reason as _) }
                .fetch_or(1 << (exception_code(status) - 1), SeqCst);
            let _ = self.events.set(header.error_event);
        }
    }

    pub fn destroy_queue(&self, id: u32) -> Result<()> {
        // Dropped outside the lock, since that waits for a running kernel to give way.
        let queue = lock(&self.queues).remove(&id);
        queue.map(drop).ok_or(EINVAL)
    }

    /// Priorities have no effect, and a ring cannot be moved.
    pub fn update_queue(&self, request: &UpdateQueue) -> Result<()> {
        check_share(request.percentage, request.priority)?;
        let queues = lock(&self.queues);
        let Queue { attached, memory, .. } = queues.get(&request.id).ok_or(EINVAL)?;
        require(
            request.ring == 0
                || (request.ring, request.ring_bytes.into()) == (memory.ring, memory.ring_bytes),
            ENOTSUP,
        )?;
        attached.suspend(request.percentage as u8 == 0 || request.ring == 0);
        Ok(())
    }

    /// The mask has no effect: engines use all that they have.
    pub fn set_cu_mask(&self, request: &SetCuMask) -> Result<()> {
        require(
            request.bits > 0
                && request.bits.is_multiple_of(32)
                && lock(&self.queues).contains_key(&request.id),
            EINVAL,
        )
    }

    /// One queue of a GPU at a time can have the global wave sync resources.
    pub fn allocate_gws(&self, request: &mut AllocateGws) -> Result<()> {
        let mut queues = lock(&self.queues);
        let (gpu, wanted) = (queues.get(&request.id).ok_or(EINVAL)?.memory.gpu, request.count > 0);
        require(!wanted || !queues.values().any(|queue| queue.has_gws && queue.memory.gpu == gpu), EBUSY)?;
        let queue = queues.get_mut(&request.id).ok_or(EINVAL)?;
        queue.attached.set_cooperative(wanted).map_err(errno_of)?;
        (queue.has_gws, request.first) = (wanted, 0);
        Ok(())
    }

    pub fn holds_queue(&self, gpu: usize, range: std::ops::Range<u64>) -> bool {
        let is_inside =
            |it: QueueMemory| it.gpu == gpu && (range.contains(&it.ring) || range.contains(&it.read_pointer));
        lock(&self.queues).values().any(|queue| is_inside(queue.memory))
    }
}
