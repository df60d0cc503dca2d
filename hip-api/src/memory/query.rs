//! What a pointer is, and how much memory is left.

use rocclr::graph::GraphLedger;
use rocclr::memory::{Allocation, MemoryKind};

use crate::prelude::*;

/// What HIP calls `hipInvalidDeviceId`.
pub(super) const NO_DEVICE: c_int = -2;

pub(super) fn memory_type(allocation: &Allocation) -> hipMemoryType {
    if allocation.is_on_host() { hipMemoryTypeHost } else { hipMemoryTypeDevice }
}

#[entry]
pub fn hipMemGetInfo(hip: &Hip, free: Out<usize>, total: Out<usize>) -> Result<()> {
    GraphLedger::of(hip.current_device()).trim();
    free.set_if_wanted(hip.current_device().free_memory()?.saturating_sub(hip.hidden_bytes));
    total.set_if_wanted(hip.current_device().info.memory_bytes);
    Ok(())
}

#[entry]
pub fn hipPointerGetAttributes(hip: &Hip, out: Out<hipPointerAttribute_t>, address: Address) -> Result<()> {
    let describe = |allocation: &Allocation| {
        let offset = allocation.offset_of(address);
        let managed = allocation.kind == MemoryKind::Managed;
        hipPointerAttribute_t {
            type_: if managed { hipMemoryTypeManaged } else { memory_type(allocation) },
            device: hip.ordinal(allocation.device),
            devicePointer: (allocation.device_address + offset) as *mut c_void,
            hostPointer: (if allocation.is_on_host() { allocation.address + offset } else { 0 })
                as *mut c_void,
            isManaged: managed.into(),
            allocationFlags: allocation.flags,
        }
    };
    let unknown = || hipPointerAttribute_t {
        type_: hipMemoryTypeUnregistered,
        device: NO_DEVICE,
        ..Default::default()
    };
    let known = hip.memory.inspect(hip.runtime, address, describe);
    out.set(known.unwrap_or_else(unknown))
}

#[entry]
pub fn hipHostGetDevicePointer(hip: &Hip, out: Out<Address>, address: Address, flags: c_uint) -> Result<()> {
    ensure(flags == 0, hipErrorInvalidValue)?;
    let allocation = hip.allocation(address)?;
    out.set(allocation.device_address + allocation.offset_of(address))
}

#[entry]
pub fn hipHostGetFlags(hip: &Hip, out: Out<c_uint>, address: Address) -> Result<()> {
    let allocation = hip.allocation(address)?;
    ensure(matches!(allocation.kind, MemoryKind::Pinned | MemoryKind::Managed), hipErrorInvalidValue)?;
    out.set(allocation.flags)
}

#[entry]
pub fn hipMemGetAddressRange(
    hip: &Hip,
    base: Out<Address>,
    size: Out<usize>,
    address: Address,
) -> Result<()> {
    let range = |allocation: &Allocation| (address - allocation.offset_of(address), allocation.size);
    let (start, bytes) = hip.memory.inspect(hip.runtime, address, range).ok_or(hipErrorNotFound)?;
    base.set_if_wanted(start);
    size.set_if_wanted(bytes);
    Ok(())
}

#[entry]
pub fn hipMemPtrGetInfo(hip: &Hip, address: Address, out: Out<usize>) -> Result<()> {
    out.set(hip.allocation(address)?.size)
}
