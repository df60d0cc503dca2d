//! The attributes of a pointer, one at a time. Each answer has the width that AMD's runtime gives it.

use std::sync::atomic::Ordering;

use rocclr::memory::{Allocation, MemoryKind};

use super::{NO_DEVICE, memory_type};
use crate::device::ContextHandle;
use crate::image::ArrayHandle;
use crate::prelude::*;

enum Answer {
    Context(ContextHandle),
    Flag(bool),
    Word(u32),
    Pointer(Address),
}

/// The answer, and whether it is real. For an address outside every allocation it is only a placeholder.
#[inline(always)]
fn answer(
    hip: &Hip,
    attribute: hipPointer_attribute,
    address: Address,
    memory: Option<&Allocation>,
) -> Result<(Answer, bool)> {
    use Answer::{Context, Flag, Pointer, Word};
    let flag = |of: &dyn Fn(&Allocation) -> bool| (Flag(memory.is_some_and(of)), memory.is_some());
    let word = |of: &dyn Fn(&Allocation) -> u32| (Word(memory.map_or(0, of)), memory.is_some());
    let pointer = |of: &dyn Fn(&Allocation) -> Option<Address>| {
        let found = memory.and_then(of);
        (Pointer(found.unwrap_or(0)), found.is_some())
    };
    Ok(match attribute {
        HIP_POINTER_ATTRIBUTE_MEMORY_TYPE if ArrayHandle::from_bits(address).lock().is_ok() => {
            (Word(hipMemoryTypeArray), true)
        }
        HIP_POINTER_ATTRIBUTE_MEMORY_TYPE => word(&memory_type),
        HIP_POINTER_ATTRIBUTE_DEVICE_POINTER => {
            pointer(&|memory| Some(memory.device_address + memory.offset_of(address)))
        }
        HIP_POINTER_ATTRIBUTE_HOST_POINTER => {
            pointer(&|memory| memory.is_on_host().then(|| memory.address + memory.offset_of(address)))
        }
        HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS => flag(&Allocation::is_synchronous),
        HIP_POINTER_ATTRIBUTE_BUFFER_ID => word(&|memory| memory.serial as u32),
        HIP_POINTER_ATTRIBUTE_IS_MANAGED => flag(&|memory| memory.kind == MemoryKind::Managed),
        HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
            (Word(memory.map_or(NO_DEVICE, |memory| hip.ordinal(memory.device)) as u32), memory.is_some())
        }
        HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR => pointer(&|memory| Some(memory.address)),
        HIP_POINTER_ATTRIBUTE_RANGE_SIZE => {
            check_size_fits(memory)?;
            word(&|memory| memory.size as u32)
        }
        HIP_POINTER_ATTRIBUTE_MAPPED => flag(&|_| true),
        HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS => (word(&|memory| memory.flags).0, true),
        HIP_POINTER_ATTRIBUTE_CONTEXT => {
            let ordinal = memory.and_then(|memory| usize::try_from(hip.ordinal(memory.device)).ok());
            (Context(ContextHandle::of(ordinal.ok_or(hipErrorInvalidValue)?)), true)
        }
        HIP_POINTER_ATTRIBUTE_P2P_TOKENS
        | HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE
        | HIP_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES
        | HIP_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
        | HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => return Err(hipErrorNotSupported.into()),
        _ => return Err(hipErrorInvalidValue.into()),
    })
}

/// Programs written for AMD's runtime give the size 32 bits, so more cannot be written.
fn check_size_fits(memory: Option<&Allocation>) -> Result<()> {
    match memory {
        Some(memory) if u32::try_from(memory.size).is_err() => {
            let cause = format_args!("the size of {memory:?} passes 32 bits; hipMemGetAddressRange gives it");
            Err(rocclr::Error::new(rocclr::ErrorKind::NotSupported, cause).into())
        }
        _ => Ok(()),
    }
}

fn write(hip: &Hip, out: &Out<Address>, attribute: hipPointer_attribute, address: Address) -> Result<()> {
    let (answer, real) = answer(hip, attribute, address, hip.identify(address).as_deref())?;
    // SAFETY: the attribute decides the type.
    unsafe {
        match answer {
            Answer::Context(context) => out.cast().set(context),
            Answer::Flag(flag) => out.cast().set(flag),
            Answer::Word(word) => out.cast().set(word),
            Answer::Pointer(pointer) => out.set(pointer),
        }
    }?;
    ensure(real, hipErrorInvalidValue)
}

#[entry]
pub fn hipPointerGetAttribute(
    hip: &Hip,
    out: Out<Address>,
    attribute: hipPointer_attribute,
    address: Address,
) -> Result<()> {
    ensure(!out.is_null() && address != 0, hipErrorInvalidValue)?;
    write(hip, &out, attribute, address)
}

/// An attribute with no answer is no error: it gets its placeholder.
#[entry]
pub fn hipDrvPointerGetAttributes(
    hip: &Hip,
    count: c_uint,
    attributes: In<hipPointer_attribute>,
    outs: In<Out<Address>>,
    address: Address,
) -> Result<()> {
    ensure(count != 0 && address != 0, hipErrorInvalidValue)?;
    // SAFETY: `count` is the length of both lists.
    let attributes = unsafe { attributes.list(count as usize)? };
    // SAFETY: as above.
    let outs = unsafe { outs.list(count as usize)? };
    if attributes.contains(&HIP_POINTER_ATTRIBUTE_RANGE_SIZE) {
        check_size_fits(hip.allocation(address).ok().as_deref())?;
    }
    attributes.iter().zip(outs).for_each(|(&attribute, out)| _ = write(hip, out, attribute, address));
    Ok(())
}

#[entry]
pub fn hipPointerSetAttribute(
    hip: &Hip,
    value: In<c_uint>,
    attribute: hipPointer_attribute,
    address: Address,
) -> Result<()> {
    ensure(
        address != 0 && attribute == HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS && value.read()? <= 1,
        hipErrorInvalidValue,
    )?;
    let allocation = hip.allocation(address).recode(hipErrorInvalidValue, hipErrorInvalidDevicePointer)?;
    allocation.synchronous.store(value.read()? == 1, Ordering::Relaxed);
    Ok(())
}
