//! The kernel arguments of an instance.
//!
//! Nothing in a store is ever overwritten: a changed node gets new space, so a replay in flight keeps what it was
//! launched with. A full store is replaced, and lives on until its last replay has completed.

use std::mem::ManuallyDrop;
use std::sync::{Arc, LazyLock};

use platform_pal::hsa::{Block, Grain};

use crate::sync::{Mutex, Shelf};
use crate::{Device, Kernel, Result};

const SMALLEST_BYTES: usize = 4 << 10;
/// The idle memory that is kept of each size. HSA takes far longer to allocate than we do to instantiate.
const IDLE_BYTES: usize = 4 << 20;

/// By the logarithm of their size.
static IDLE: LazyLock<Vec<Shelf<Block>>> =
    LazyLock::new(|| (0..usize::BITS).map(|class| Shelf::new(IDLE_BYTES >> class)).collect());

pub struct Store {
    block: ManuallyDrop<Block>,
    /// The kernels that the packets name.
    kernels: Mutex<Vec<Arc<Kernel>>>,
}

impl Drop for Store {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        IDLE[block.size().ilog2() as usize].put(block);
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
        let block =
            IDLE[size.ilog2() as usize].take().map_or_else(|| device.host_block(size, Grain::Kernarg), Ok)?;
        let next = block.address();
        let store = Arc::new(Store { block: ManuallyDrop::new(block), kernels: Mutex::default() });
        Ok(Self { store, next, last_kernel: 0 })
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
        let ((size, alignment), block) = (kernel.kernarg_layout(), &self.store.block);
        let start = (self.next + alignment - 1) & !(alignment - 1);
        // Even empty arguments need a mapped address.
        self.next = Some(start + size.max(1)).filter(|&end| end <= block.address() + block.size())?;
        if self.last_kernel != Arc::as_ptr(kernel) as usize {
            self.last_kernel = Arc::as_ptr(kernel) as usize;
            self.store.kernels.lock().push(kernel.clone());
        }
        Some(start as *mut u8)
    }
}
