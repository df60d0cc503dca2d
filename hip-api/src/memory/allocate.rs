//! Device, pinned and registered memory.

use std::sync::Arc;

use rocclr::graph::CaptureMode;
use rocclr::memory::{Allocation, Grain, MemoryKind};

use crate::prelude::*;

/// Writes the address of `size` new bytes, or null for none.
fn allocate(
    out: Out<Address>,
    size: usize,
    allocate: impl FnOnce() -> rocclr::Result<Address>,
) -> Result<()> {
    CaptureMode::check_unsafe_call()?;
    out.set(0)?;
    if size == 0 { Ok(()) } else { out.set(allocate()?) }
}

#[entry]
pub fn hipMalloc(hip: &Hip, out: Out<Address>, size: usize) -> Result<()> {
    allocate(out, size, || Ok(hip.current_device().allocate(size, Grain::Coarse, 0)?.address))
}

#[entry]
pub fn hipExtMallocWithFlags(hip: &Hip, out: Out<Address>, size: usize, flags: c_uint) -> Result<()> {
    let known =
        flags <= hipDeviceMallocContiguous && (flags != hipMallocSignalMemory || size == size_of::<u64>());
    ensure(known, hipErrorInvalidValue)?;
    let device = hip.current_device();
    let allocation = || match flags {
        hipDeviceMallocFinegrained => device.allocate(size, Grain::Fine, flags),
        hipDeviceMallocUncached => device.allocate(size, Grain::Uncached, flags),
        hipDeviceMallocContiguous => device.allocate_contiguous(size, flags),
        hipMallocSignalMemory => device.allocate_pinned(size, Grain::Fine, flags),
        _ => device.allocate(size, Grain::Coarse, flags),
    };
    allocate(out, size, || Ok(allocation()?.address))
}

fn allocate_pinned(hip: &Hip, out: Out<Address>, size: usize, flags: c_uint) -> Result<()> {
    let grain = match flags & (hipHostMallocCoherent | hipHostMallocNonCoherent) {
        0 | hipHostMallocCoherent if flags & hipHostMallocUncached != 0 => Grain::Uncached,
        0 | hipHostMallocCoherent => Grain::Fine,
        hipHostMallocNonCoherent if flags & hipHostMallocUncached == 0 => Grain::Coarse,
        _ => return Err(hipErrorInvalidValue.into()),
    };
    allocate(out, size, || Ok(hip.current_device().allocate_pinned(size, grain, flags)?.address))
}

#[entry]
pub fn hipHostMalloc(hip: &Hip, out: Out<Address>, size: usize, flags: c_uint) -> Result<()> {
    allocate_pinned(hip, out, size, flags)
}

#[entry]
pub fn hipHostAlloc(hip: &Hip, out: Out<Address>, size: usize, flags: c_uint) -> Result<()> {
    ensure(
        flags
            & !(hipHostAllocPortable
                | hipHostAllocMapped
                | hipHostAllocWriteCombined
                | hipHostMallocUncached)
            == 0,
        hipErrorInvalidValue,
    )?;
    allocate_pinned(hip, out, size, flags)
}

pub extern "C" fn hipMallocHost(out: Out<Address>, size: usize) -> Status {
    hipHostMalloc(out, size, hipHostMallocDefault)
}

pub extern "C" fn hipMemAllocHost(out: Out<Address>, size: usize) -> Status {
    hipHostMalloc(out, size, hipHostMallocDefault)
}

fn free(hip: &Hip, address: Address) -> Result<()> {
    CaptureMode::check_unsafe_call()?;
    if address == 0 {
        return Ok(());
    }
    Ok(freeable(hip, address)?.free()?)
}

/// The allocation that a program may free by this address.
#[inline]
pub(super) fn freeable(hip: &Hip, address: Address) -> Result<Arc<Allocation>> {
    let allocation = hip.allocation(address)?;
    let allowed = match allocation.kind {
        MemoryKind::Device | MemoryKind::Pinned | MemoryKind::Managed => {
            allocation.address == address && !allocation.is_global
        }
        // The program is given addresses inside it.
        MemoryKind::Imported => true,
        _ => false,
    };
    ensure(allowed, hipErrorInvalidValue).map(|()| allocation)
}

#[entry]
pub fn hipFree(hip: &Hip, address: Address) -> Result<()> {
    free(hip, address)
}

#[entry]
pub fn hipHostFree(hip: &Hip, address: Address) -> Result<()> {
    free(hip, address)
}

pub extern "C" fn hipFreeHost(address: Address) -> Status {
    hipHostFree(address)
}

#[entry]
pub fn hipHostRegister(hip: &Hip, address: Address, size: usize, flags: c_uint) -> Result<()> {
    const KNOWN: c_uint = hipHostRegisterPortable
        | hipHostRegisterMapped
        | hipHostRegisterIoMemory
        | hipHostRegisterReadOnly
        | hipExtHostRegisterUncached;
    CaptureMode::check_unsafe_call()?;
    ensure(address != 0 && size != 0 && flags & !KNOWN == 0, hipErrorInvalidValue)?;
    let grain = if flags & hipExtHostRegisterUncached != 0 { Grain::Uncached } else { Grain::Fine };
    // SAFETY: HIP's contract is that registered memory stays mapped.
    unsafe { hip.current_device().register(address, size, grain, flags) }?;
    Ok(())
}

#[entry]
pub fn hipHostUnregister(hip: &Hip, address: Address) -> Result<()> {
    CaptureMode::check_unsafe_call()?;
    ensure(address != 0, hipErrorInvalidValue)?;
    let registered = hip
        .memory
        .find(address)
        .filter(|found| found.kind == MemoryKind::Registered && found.address == address);
    Ok(registered.ok_or(hipErrorHostMemoryNotRegistered)?.free()?)
}
