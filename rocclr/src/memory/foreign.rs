//! Memory that another library has taken from ROCr, as OpenMP and UCX do. Nothing tells us when it is freed, so each
//! call asks anew.

use std::sync::Arc;

use platform_pal::hsa::PointerInfo;
use platform_pal::own_memory::is_heap_or_stack;

use super::{AddressMap, Allocation, Backing, MemoryKind};
use crate::device::Runtime;
use crate::sync::Mutex;

/// Its owner decides which GPUs may touch it.
struct Foreign;

impl Backing for Foreign {}

/// The allocation that holds `address`, whether we or another user of HSA made it. `None` is pageable memory.
#[inline]
pub fn identify(runtime: &Runtime, address: usize) -> Option<Arc<Allocation>> {
    match AddressMap::of(runtime).find_listed(address) {
        Some(listed) => listed.narrowed_to(address),
        None => foreign_memory(runtime, address),
    }
}

/// For an address that the map does not have.
pub(super) fn foreign_memory(runtime: &Runtime, address: usize) -> Option<Arc<Allocation>> {
    // Asking takes locks in ROCr, which would double the cost of a small copy from pageable memory.
    if is_heap_or_stack(address) {
        return None;
    }
    let PointerInfo { range, owner, grain, accessors } = runtime.hsa.pointer_info(address)?;
    let shown = runtime.shown_devices();
    let mapped_to = runtime.devices_of(&accessors) & shown;
    let reaching = || runtime.devices().iter().copied().filter(|device| mapped_to & device.bit() != 0);
    let device = reaching().find(|device| Some(device.agent()) == owner).or(reaching().next())?;
    let is_on_host = owner.is_some_and(|owner| owner.is_cpu().unwrap_or(false));
    // Pinned memory counts as open to every GPU. The CPU can still copy what is not.
    if is_on_host && mapped_to != shown {
        return None;
    }
    let kind = if is_on_host { MemoryKind::Pinned } else { MemoryKind::Device };
    let allocation = Allocation::new(kind, device, range.start, range.len(), Foreign);
    Some(Arc::new(Allocation { grain, is_global: true, mapped_to: Mutex::new(mapped_to), ..allocation }))
}
