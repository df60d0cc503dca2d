//! The kernel arguments of an instance, on one device.
//!
//! Nothing in a store is ever overwritten: a changed node gets new space, so a replay in flight keeps what it was
//! launched with. A full store is replaced, and lives on until its last replay has completed.

use std::sync::Arc;

use platform_pal::hsa::Block;

use crate::device::{ArgumentMemory, Device, Key};
use crate::error::Result;
use crate::program::Kernel;
use crate::sync::{FreeList, LeafMutex};

const SMALLEST_BYTES: usize = 512;
/// Smaller stores share a block of this size, since a ring can hold thousands of launches of as many instances.
const BLOCK_BYTES: usize = 64 << 10;
/// The idle memory that is kept of each size. HSA takes far longer to allocate than we do to instantiate.
const IDLE_BYTES: usize = 4 << 20;

/// By the logarithm of their size, up to [`IDLE_BYTES`].
static IDLE: Key<[FreeList<Space>; IDLE_BYTES.ilog2() as usize + 1]> = Key::new();

#[derive(Clone)]
struct Space {
    _block: Arc<Block>,
    memory: ArgumentMemory,
    address: usize,
    /// A power of two. The last byte holds nothing, and serves to flush writes to VRAM.
    size: usize,
}

impl Space {
    fn take(device: &Device, size: usize) -> Result<Self> {
        if let Some(space) = device.state(&IDLE).get(size.ilog2() as usize).and_then(FreeList::take) {
            return Ok(space);
        }
        let allocate = |memory| Ok((device.argument_block(size.max(BLOCK_BYTES), memory)?, memory));
        // The program may have filled VRAM.
        let (block, memory): (Block, _) = allocate(device.policy.graph_arguments)
            .or_else(|_: crate::error::Error| allocate(ArgumentMemory::Host))?;
        let block = Arc::new(block);
        let space = |offset| Self { _block: block.clone(), memory, address: block.address() + offset, size };
        for offset in (size..block.size()).step_by(size) {
            space(offset).give_back(device);
        }
        Ok(space(0))
    }

    fn give_back(self, device: &Device) {
        if let Some(idle) = device.state(&IDLE).get(self.size.ilog2() as usize) {
            idle.put_within(IDLE_BYTES / self.size, self);
        }
    }

    fn sentinel(&self) -> usize {
        self.address + self.size - 1
    }
}

pub struct Store {
    device: &'static Device,
    space: Space,
    /// The kernels that the packets name.
    kernels: LeafMutex<Vec<Arc<Kernel>>>,
}

impl Drop for Store {
    fn drop(&mut self) {
        self.space.clone().give_back(self.device);
    }
}

/// The side of a store that hands out space.
pub struct Cursor {
    pub store: Arc<Store>,
    next: usize,
    last_kernel: usize,
}

impl Cursor {
    pub fn new(device: &'static Device, bytes: usize) -> Result<Self> {
        let space = Space::take(device, (bytes + 1).max(SMALLEST_BYTES).next_power_of_two())?;
        let next = space.address;
        Ok(Self {
            store: Arc::new(Store { device, space, kernels: LeafMutex::default() }),
            next,
            last_kernel: 0,
        })
    }

    #[inline]
    pub fn device(&self) -> &'static Device {
        self.store.device
    }

    /// The most that [`allocate`](Self::allocate) takes for this kernel.
    #[inline]
    pub fn bytes_for(kernel: &Kernel) -> usize {
        let (size, alignment) = kernel.kernarg_layout();
        size.max(1).next_multiple_of(Kernel::MIN_ALIGNMENT) + alignment - Kernel::MIN_ALIGNMENT
    }

    /// Space for one launch's arguments, or `None` if the store is full.
    #[inline]
    pub fn allocate(&mut self, kernel: &Arc<Kernel>) -> Option<*mut u8> {
        let (size, alignment) = kernel.kernarg_layout();
        let start = (self.next + alignment - 1) & !(alignment - 1);
        // Even empty arguments need a mapped address.
        let end = start + size.max(1);
        if end > self.store.space.sentinel() {
            return None;
        }
        self.next = end;
        if self.last_kernel != Arc::as_ptr(kernel) as usize {
            self.last_kernel = Arc::as_ptr(kernel) as usize;
            self.store.kernels.lock().push(kernel.clone());
        }
        Some(start as *mut u8)
    }

    /// Goes between writing arguments and publishing their packets.
    pub fn flush(&mut self) {
        let space = &self.store.space;
        // SAFETY: the sentinel is in the space, and is never handed out.
        unsafe { space.memory.flush(space.sentinel() as *mut u8) };
    }
}
