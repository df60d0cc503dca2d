//! Reserved addresses, physical memory, and the mappings between them.

use std::os::fd::IntoRawFd;

use rocclr::Device;
use rocclr::memory::PhysicalMemory;

use super::{access_flags, access_from, open_descriptor};
use crate::handle::{Handle, object};
use crate::prelude::*;

/// Its handle stays valid while the program holds it or has it mapped.
pub struct Physical {
    memory: PhysicalMemory,
    kind: hipMemAllocationType,
    handle_type: hipMemAllocationHandleType,
    hints: hipMemAllocationProp__bindgen_ty_2,
    holds: usize,
    mappings: usize,
}

object!(Physical, PhysicalMemory, hipErrorInvalidValue);
pub type PhysicalHandle = Handle<Physical>;

impl PhysicalHandle {
    fn create(
        memory: PhysicalMemory,
        kind: hipMemAllocationType,
        handle_type: hipMemAllocationHandleType,
        hints: hipMemAllocationProp__bindgen_ty_2,
    ) -> Result<Self> {
        Self::new(Physical { memory, kind, handle_type, hints, holds: 1, mappings: 0 })
    }

    /// Takes one off the count that `count` picks.
    fn let_go(self, count: impl FnOnce(&mut Physical) -> &mut usize) -> Result<()> {
        let mut physical = self.lock()?;
        let count = count(&mut physical);
        *count = count.checked_sub(1).ok_or(hipErrorInvalidValue)?;
        let unused = physical.holds == 0 && physical.mappings == 0;
        drop(physical);
        if unused { self.remove().map(drop) } else { Ok(()) }
    }
}

fn owner(hip: &Hip, properties: &hipMemAllocationProp) -> Result<&'static Device> {
    ensure(
        matches!(properties.type_, hipMemAllocationTypePinned | hipMemAllocationTypeUncached),
        hipErrorInvalidValue,
    )?;
    hip.located(properties.location)
}

#[entry]
pub fn hipMemGetAllocationGranularity(
    hip: &Hip,
    out: Out<usize>,
    properties: In<hipMemAllocationProp>,
    option: hipMemAllocationGranularity_flags,
) -> Result<()> {
    ensure(option <= hipMemAllocationGranularityRecommended, hipErrorInvalidValue)?;
    out.set(owner(hip, properties.get()?)?.mapping_granule())
}

#[entry]
pub fn hipMemAddressReserve(
    hip: &Hip,
    out: Out<Address>,
    size: usize,
    alignment: usize,
    hint: Address,
    flags: u64,
) -> Result<()> {
    ensure(!out.is_null() && flags == 0, hipErrorInvalidValue)?;
    hip.current_device().check_can_map()?;
    let whole = size != 0 && size.is_multiple_of(hip.current_device().mapping_granule());
    ensure(whole && alignment.count_ones() <= 1, hipErrorOutOfMemory)?;
    out.set(0)?;
    out.set(hip.runtime.reserve_addresses(size, alignment, hint)?)
}

#[entry]
pub fn hipMemAddressFree(hip: &Hip, address: Address, size: usize) -> Result<()> {
    Ok(hip.runtime.free_addresses(address, size)?)
}

#[entry]
pub fn hipMemCreate(
    hip: &Hip,
    out: Out<PhysicalHandle>,
    size: usize,
    properties: In<hipMemAllocationProp>,
    flags: u64,
) -> Result<()> {
    ensure(!out.is_null() && size != 0 && flags == 0, hipErrorInvalidValue)?;
    let properties = properties.get()?;
    let device = owner(hip, properties)?;
    // SAFETY: the union is two names for one field.
    let handle_type = unsafe { properties.__bindgen_anon_1.requestedHandleType };
    ensure(
        matches!(handle_type, hipMemHandleTypeNone | hipMemHandleTypePosixFileDescriptor),
        hipErrorNotSupported,
    )?;
    ensure(size <= device.info.memory_bytes, hipErrorOutOfMemory)?;
    let memory = PhysicalMemory::new(device, size, properties.type_ == hipMemAllocationTypeUncached)?;
    out.set(PhysicalHandle::create(memory, properties.type_, handle_type, properties.allocFlags)?)
}

#[entry]
pub fn hipMemRelease(handle: PhysicalHandle) -> Result<()> {
    handle.let_go(|physical| &mut physical.holds)
}

#[entry]
pub fn hipMemRetainAllocationHandle(hip: &Hip, out: Out<PhysicalHandle>, address: Address) -> Result<()> {
    out.required()?;
    let handle =
        PhysicalHandle::from_bits(hip.allocation(address)?.mapping_tag().ok_or(hipErrorInvalidValue)?);
    handle.lock()?.holds += 1;
    out.set(handle)
}

#[entry]
pub fn hipMemGetAllocationPropertiesFromHandle(
    hip: &Hip,
    out: Out<hipMemAllocationProp>,
    handle: PhysicalHandle,
) -> Result<()> {
    let physical = handle.lock()?;
    out.set(hipMemAllocationProp {
        type_: physical.kind,
        __bindgen_anon_1: hipMemAllocationProp__bindgen_ty_1 { requestedHandleType: physical.handle_type },
        location: hipMemLocation {
            type_: hipMemLocationTypeDevice,
            id: hip.ordinal(physical.memory.device()),
        },
        win32HandleMetaData: std::ptr::null_mut(),
        allocFlags: physical.hints,
    })
}

#[entry]
pub fn hipMemMap(
    address: Address,
    size: usize,
    offset: usize,
    handle: PhysicalHandle,
    flags: u64,
) -> Result<()> {
    ensure(offset == 0 && flags == 0, hipErrorInvalidValue)?;
    let mut physical = handle.lock()?;
    ensure(physical.holds + physical.mappings != 0, hipErrorInvalidValue)?;
    physical.memory.map(address, size, handle.bits())?;
    physical.mappings += 1;
    Ok(())
}

#[entry]
pub fn hipMemUnmap(hip: &Hip, address: Address, size: usize) -> Result<()> {
    let mut handles = hip.runtime.unmap(address, size)?.into_iter().map(PhysicalHandle::from_bits);
    handles.try_for_each(|handle| handle.let_go(|physical| &mut physical.mappings))
}

#[entry]
pub fn hipMemSetAccess(
    hip: &Hip,
    address: Address,
    size: usize,
    grants: In<hipMemAccessDesc>,
    count: usize,
) -> Result<()> {
    ensure(count != 0, hipErrorInvalidValue)?;
    let checked = |grant: &hipMemAccessDesc| Ok((hip.located(grant.location)?, access_from(grant.flags)?));
    // SAFETY: `count` is the list's length.
    let grants = unsafe { grants.list(count) }?.iter().map(checked).collect::<Result<Vec<_>>>()?;
    Ok(hip.runtime.set_access(address, size, &grants)?)
}

#[entry]
pub fn hipMemGetAccess(
    hip: &Hip,
    out: Out<u64>,
    location: In<hipMemLocation>,
    address: Address,
) -> Result<()> {
    let device = hip.located(*location.get()?)?;
    let mapping = hip.allocation(address)?;
    ensure(mapping.mapping_tag().is_some(), hipErrorInvalidValue)?;
    out.set(access_flags(mapping.mapping_access(device)).into())
}

#[entry]
pub fn hipMemExportToShareableHandle(
    out: Out<c_int>,
    handle: PhysicalHandle,
    handle_type: hipMemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    let physical = handle.lock()?;
    ensure(!out.is_null() && flags == 0 && handle_type == physical.handle_type, hipErrorInvalidValue)?;
    out.set(physical.memory.export()?.into_raw_fd())
}

/// As in AMD's 6.4, `descriptor` points to the descriptor. CUDA and HIP 7 pass the number itself, which no valid
/// pointer can be mistaken for.
#[entry]
pub fn hipMemImportFromShareableHandle(
    hip: &Hip,
    out: Out<PhysicalHandle>,
    descriptor: In<c_int>,
    handle_type: hipMemAllocationHandleType,
) -> Result<()> {
    out.required()?;
    let descriptor = match descriptor.as_ptr() as Address {
        0 => return Err(hipErrorInvalidValue.into()),
        number if number < LOWEST_POINTER => number,
        _ => descriptor.read()? as Address,
    };
    let memory = PhysicalMemory::import(hip.current_device(), &open_descriptor(descriptor)?)?;
    out.set(PhysicalHandle::create(memory, hipMemAllocationTypePinned, handle_type, Default::default())?)
}

/// Where an executable that is not position-independent starts. Descriptors stay below it.
const LOWEST_POINTER: Address = 0x20_0000;
