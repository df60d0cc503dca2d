//! The memory behind device-side `malloc`.
//!
//! The device library keeps its books in a block that we only zero, which leaves its layout to it. It then asks for
//! every slab and every large request by hostcall.

use platform_pal::hsa::{Agent, Block};

use crate::device::{Device, Key};
use crate::error::{Error, Result};
use crate::memory::{AddressMap, Allocation, Backing, Grain, MemoryKind};
use crate::sync::{Lazy, rank};

const BOOKS_BYTES: usize = 128 << 10;
/// `free` finds a slab by masking an address.
const SLAB_BYTES: usize = 2 << 20;

static BOOKS: Key<Lazy<Block, { rank::OWN_KERNELS }>> = Key::new();

/// Memory that is the device library's to free.
struct Granted(Block);

impl Backing for Granted {
    fn share(&self, agents: &[Agent]) -> Result<bool> {
        self.0.share(agents)
    }
}

/// What a kernel's hidden argument for the heap holds.
pub fn heap_address(device: &'static Device) -> Result<usize> {
    let make = || {
        let books = device.device_block(BOOKS_BYTES, Grain::Coarse)?;
        clear(device, &books)?;
        Result::Ok(books)
    };
    Ok(device.state(&BOOKS).get_or_make(make)?.address())
}

/// Forgets every allocation. No kernel may be running.
pub fn reset_heap(device: &Device) -> Result<()> {
    let map = AddressMap::of(device.runtime());
    for allocation in map.owned_by(device) {
        if allocation.backing::<Granted>().is_some() {
            map.remove(&allocation);
        }
    }
    match device.state(&BOOKS).get() {
        Some(books) => clear(device, books),
        None => Ok(()),
    }
}

fn clear(device: &Device, books: &Block) -> Result<()> {
    // SAFETY: the block is ours, and is whole words.
    unsafe { device.runtime().hsa.zero_now(books.address(), books.size()) }?;
    device.runtime().note_outside_writes();
    Ok(())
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
pub(super) fn take_back(device: &Device, address: usize) -> Result<()> {
    let memory = AddressMap::of(device.runtime());
    let granted =
        memory.find(address).filter(|found| found.address == address && found.backing::<Granted>().is_some());
    let unknown =
        || Error::invalid(format_args!("a kernel freed {address:#x}, which its malloc did not return"));
    memory.remove(&granted.ok_or_else(unknown)?);
    Ok(())
}
