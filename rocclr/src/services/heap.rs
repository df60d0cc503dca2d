//! The memory behind device-side `malloc`.
//!
//! The device library keeps its books in a block that we only zero, which leaves its layout to it. It then asks for
//! every slab and every large request by hostcall.

use std::sync::Arc;

use platform_pal::hsa::{Agent, Block};

use crate::memory::{Allocation, Backing, Grain, MemoryKind};
use crate::sync::Lazy;
use crate::{Command, Device, Error, Extent, Fill, Place, Result, Runtime};

const BOOKS_BYTES: usize = 128 << 10;
/// `free` finds a slab by masking an address.
const SLAB_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Heap(Lazy<Arc<Allocation>>);

/// Memory that is the device library's to free.
struct Granted(Block);

impl Backing for Granted {
    fn share(&self, agents: &[Agent]) -> Result<bool> {
        self.0.share(agents)
    }
}

/// Memory that stays when the program's own is freed.
struct Books(#[allow(dead_code, reason = "held for its memory")] Block);

impl Backing for Books {}

impl Heap {
    pub fn address(&self, device: &'static Device) -> Result<usize> {
        let make = || {
            let block = device.device_block(BOOKS_BYTES, Grain::Coarse)?;
            let (memory, address) = (&Runtime::get()?.memory, block.address());
            let books = Allocation::new(MemoryKind::Variable, device, address, BOOKS_BYTES, Books(block))
                .publish()?;
            clear(&books).inspect_err(|_| _ = memory.remove(&books)).map(|()| books)
        };
        Ok(self.0.get_or_make(make)?.address)
    }

    /// Forgets every allocation. No kernel may be running.
    pub fn reset(&self, device: &Device) -> Result<()> {
        let memory = &Runtime::get()?.memory;
        for granted in memory.owned_by(device).iter().filter(|found| found.backing::<Granted>().is_some()) {
            memory.remove(granted);
        }
        self.0.get().map_or(Ok(()), |books| clear(books))
    }
}

fn clear(books: &Allocation) -> Result<()> {
    let stream = books.device.utility_stream()?;
    stream.submit(Command::Fill(&Fill::new(
        Place::linear(books.address),
        Extent::linear(books.size),
        &[0],
    )?))?;
    stream.synchronize()
}

pub(super) fn grant(device: &'static Device, size: usize) -> Result<usize> {
    // Pools promise only the page alignment that other requests need.
    let alignment = if size == SLAB_BYTES { SLAB_BYTES } else { 1 };
    let mut block = device.device_block(size, Grain::Coarse)?;
    if !block.address().is_multiple_of(alignment) {
        drop(block);
        block = device.device_block(size + alignment, Grain::Coarse)?;
    }
    let address = block.address().next_multiple_of(alignment);
    Allocation::new(MemoryKind::Variable, device, address, size, Granted(block)).publish().map(|_| address)
}

/// Does not wait for the device, whose kernel is waiting for this.
pub(super) fn take_back(address: usize) -> Result<()> {
    let memory = &Runtime::get()?.memory;
    let granted =
        memory.find(address).filter(|found| found.address == address && found.backing::<Granted>().is_some());
    let unknown =
        || Error::invalid(format_args!("a kernel freed {address:#x}, which its malloc did not return"));
    memory.remove(&granted.ok_or_else(unknown)?);
    Ok(())
}
