//! Shared virtual memory: pinned host memory, which has one address for the CPU and every GPU.

use rocclr::memory::{AddressMap, Grain};
use rocclr::{Command, Extent, Place, Runtime};

use super::copy::Pattern;
use super::transfer::{Site, Transfer};
use super::{exchange_with_host, flags};
use crate::command_buffer::Repeatable;
use crate::context::Context;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter};

/// All that HSA promises of an allocation.
const MAX_ALIGNMENT: cl_uint = 4096;

impl Context {
    pub(super) fn is_shared_memory(&self, address: usize) -> bool {
        self.check_shared_range(address, 0).is_ok()
    }

    pub(super) fn check_shared_range(&self, address: usize, size: usize) -> Result<()> {
        let allocation = AddressMap::of(Runtime::get()?).find(address).ok_or(CL_INVALID_VALUE)?;
        let is_ours = self.shared_memory.lock().contains_key(&allocation.address);
        ensure(is_ours && size <= allocation.size - allocation.offset_of(address), CL_INVALID_VALUE)
    }

    fn free_shared(&self, address: usize) {
        let allocation = self.shared_memory.lock().remove(&address);
        if let Some(allocation) = allocation {
            self.free(allocation);
        }
    }
}

pub fn clSVMAlloc(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> Result<usize> {
    let context = context.get()?;
    ensure((flags & flags::KERNEL_ACCESS).count_ones() <= 1, CL_INVALID_VALUE)?;
    let has_atomics = context.devices.iter().all(|device| device.gpu.info.host_atomics);
    let grain = match flags & !flags::KERNEL_ACCESS {
        0 => Grain::Coarse,
        CL_MEM_SVM_FINE_GRAIN_BUFFER => Grain::Fine,
        both if both == CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS && has_atomics => Grain::Fine,
        _ => return Err(CL_INVALID_VALUE.into()),
    };
    ensure((1..=context.max_allocation()).contains(&size), CL_INVALID_BUFFER_SIZE)?;
    ensure(alignment.count_ones() <= 1 && alignment <= MAX_ALIGNMENT, CL_INVALID_VALUE)?;
    let allocation = context.allocate(|| context.devices[0].gpu.allocate_pinned(size, grain, 0))?;
    let address = allocation.address;
    context.shared_memory.lock().insert(address, allocation);
    Ok(address)
}

pub fn clSVMFree(context: Handle<Context>, pointer: usize) -> Result<()> {
    context.get().map(|context| context.free_shared(pointer))
}

pub fn clEnqueueSVMFree(
    queue: Handle<Queue>,
    count: cl_uint,
    pointers: In<usize>,
    free: Option<extern "C" fn(Outgoing<Queue>, cl_uint, *mut usize, UserData)>,
    data: UserData,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let mut pointers = unsafe { abi::list(&pointers, count, CL_INVALID_VALUE) }?.to_vec();
    let owner = queue.share();
    queue.admit(CL_COMMAND_SVM_FREE, &order)?.submit(Submitter::GoesOn, move |stream| {
        let job = move |_| {
            match free {
                Some(free) => free(owner.handle(), count, pointers.as_mut_ptr(), data),
                None => pointers.iter().for_each(|&pointer| owner.context.free_shared(pointer)),
            }
            // Were this the queue's last reference, its end would wait for this very job.
            owner.callbacks.clone().push(owner.device.gpu, Vec::new(), || drop(owner));
        };
        Ok(stream.submit(Command::Host(Box::new(job)))?)
    })
}

pub fn clEnqueueSVMMemcpy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    to: usize,
    from: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    shared_copy(to, from, size)?.enqueue(queue, CL_COMMAND_SVM_MEMCPY, blocking, order)
}

pub fn shared_copy(to: usize, from: usize, size: usize) -> Result<Transfer> {
    ensure(size == 0 || to != 0 && from != 0, CL_INVALID_VALUE)?;
    ensure(to.abs_diff(from) >= size, CL_MEM_COPY_OVERLAP)?;
    let [to, from] = [to, from].map(|address| Site::Host(Place::linear(address)));
    Ok(Transfer { to, from, extent: Extent::linear(size) })
}

pub fn clEnqueueSVMMemFill(
    queue: Handle<Queue>,
    pointer: usize,
    pattern: In<u8>,
    period: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    // SAFETY: OpenCL's contract makes the period the size of the pattern.
    let fill = unsafe { shared_fill(queue, pointer, pattern, period, size) }?;
    queue.admit(CL_COMMAND_SVM_MEMFILL, &order)?.submit(Submitter::GoesOn, fill)
}

/// # Safety
/// The call's contract must make `period` the length of `pattern`.
pub unsafe fn shared_fill(
    queue: &Queue,
    pointer: usize,
    pattern: In<u8>,
    period: usize,
    size: usize,
) -> Result<impl Repeatable + use<>> {
    // SAFETY: the caller's contract.
    let pattern = unsafe { Pattern::new(pattern, period, pointer, size) }?;
    queue.context.check_shared_range(pointer, size)?;
    Ok(move |stream| pattern.fill(stream, pointer, size))
}

pub fn clEnqueueSVMMap(
    queue: Handle<Queue>,
    blocking: cl_bool,
    flags: cl_map_flags,
    pointer: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    flags::check_map(flags)?;
    ensure(size != 0, CL_INVALID_VALUE)?;
    queue.context.check_shared_range(pointer, size)?;
    queue.admit(CL_COMMAND_SVM_MAP, &order)?.blocking(blocking).submit(Submitter::GoesOn, exchange_with_host)
}

pub fn clEnqueueSVMUnmap(queue: Handle<Queue>, pointer: usize, order: Order) -> Result<()> {
    let queue = queue.get()?;
    queue.context.check_shared_range(pointer, 0)?;
    queue.admit(CL_COMMAND_SVM_UNMAP, &order)?.submit(Submitter::GoesOn, exchange_with_host)
}

/// The memory is equally near every device, so this only takes its turn.
pub fn clEnqueueSVMMigrateMem(
    queue: Handle<Queue>,
    count: cl_uint,
    pointers: In<usize>,
    sizes: In<usize>,
    flags: cl_mem_migration_flags,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    flags::check_migration(flags)?;
    // SAFETY: OpenCL's contract makes the count that of each list.
    let pointers = unsafe { abi::items(&pointers, count)? };
    // SAFETY: as above.
    let sizes = unsafe { sizes.optional_list(count as usize) };
    for (index, &pointer) in pointers.iter().enumerate() {
        queue.context.check_shared_range(pointer, sizes.map_or(0, |sizes| sizes[index]))?;
    }
    queue.admit(CL_COMMAND_SVM_MIGRATE_MEM, &order)?.submit(Submitter::GoesOn, |_| Ok(()))
}
