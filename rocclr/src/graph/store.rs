//! The kernel arguments of an instance.
//!
//! Nothing in a store is ever overwritten: a changed node gets new space, so a replay in flight keeps what it was
//! launched with. A full store is replaced, and lives on until its last replay has completed.

use std::sync::{Arc, LazyLock};

use platform_pal::hsa::{Block, Grain};

use crate::sync::{Mutex, Shelf};
use crate::{Device, Kernel, Result};

const SMALLEST_BYTES: usize = 512;
/// Smaller stores share a block of this size, since a ring can hold thousands of launches of as many instances.
const BLOCK_BYTES: usize = 64 << 10;
/// The idle memory that is kept of each size. HSA takes far longer to allocate than we do to instantiate.
const IDLE_BYTES: usize = 4 << 20;

/// By the logarithm of their size.
static IDLE: LazyLock<Vec<Shelf<Space>>> =
    LazyLock::new(|| (0..usize::BITS).map(|class| Shelf::new(IDLE_BYTES >> class)).collect());

#[derive(Clone)]
struct Space {
    _block: Arc<Block>,
    address: usize,
}

pub struct Store {
    space: Space,
    size: usize,
    /// The kernels that the packets name.
    kernels: Mutex<Vec<Arc<Kernel>>>,
}

impl Drop for Store {
    fn drop(&mut self) {
        IDLE[self.size.ilog2() as usize].put(self.space.clone());
    }
}

/// The side of a store that hands out space.
pub struct Cursor {
    pub store: Arc<Store>,
    next: usize,
    last_kernel: usize,
}

impl Cursor {
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let size = bytes.max(SMALLEST_BYTES).next_power_of_two();
        let idle = &IDLE[size.ilog2() as usize];
        let carve = || {
            let block = Arc::new(device.host_block(size.max(BLOCK_BYTES), Grain::Kernarg)?);
            let space = |offset| Space { _block: block.clone(), address: block.address() + offset };
            (size..block.size()).step_by(size).for_each(|offset| idle.put(space(offset)));
            Result::Ok(space(0))
        };
        let space = idle.take().map_or_else(carve, Ok)?;
        let next = space.address;
        Ok(Self { store: Arc::new(Store { space, size, kernels: Mutex::default() }), next, last_kernel: 0 })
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
        let ((size, alignment), store) = (kernel.kernarg_layout(), &self.store);
        let start = (self.next + alignment - 1) & !(alignment - 1);
        // Even empty arguments need a mapped address.
        self.next = Some(start + size.max(1)).filter(|&end| end <= store.space.address + store.size)?;
        if self.last_kernel != Arc::as_ptr(kernel) as usize {
            self.last_kernel = Arc::as_ptr(kernel) as usize;
            store.kernels.lock().push(kernel.clone());
        }
        Some(start as *mut u8)
    }
}
