//! Stream-ordered allocation, and its pools.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rocclr::memory::{Access, MemoryPool, PoolKind};
use rocclr::sync::Lazy;
use rocclr::{Device, Stream};

use super::freeable;
use crate::graph::{capture_allocation, capture_free};
use crate::handle::{Handle, Object, object};
use crate::prelude::*;

pub struct Pool {
    pub(crate) memory: Arc<MemoryPool>,
    pub(super) handle_types: hipMemAllocationHandleType,
    /// It stands for another process's pool, and only takes in that pool's pointers.
    pub(super) imported: bool,
}

object!(Pool, MemoryPool, hipErrorInvalidValue);
pub type PoolHandle = Handle<Pool>;

/// A device's default and current pool, of one type of memory.
pub struct DevicePools {
    device: &'static Device,
    kind: PoolKind,
    default: Lazy<PoolHandle>,
    /// The bits of a handle, or 0 for the default.
    chosen: AtomicUsize,
}

impl DevicePools {
    pub(crate) fn new(device: &'static Device, kind: PoolKind) -> Self {
        Self { device, kind, default: Lazy::default(), chosen: AtomicUsize::new(0) }
    }

    fn standard(&self) -> Result<Pool> {
        let memory = MemoryPool::new(self.device, usize::MAX, self.kind)?;
        Ok(Pool { memory, handle_types: hipMemHandleTypeNone, imported: false })
    }

    pub(super) fn default(&self) -> Result<PoolHandle> {
        self.default.get_or_make(|| Handle::new(self.standard()?)).copied()
    }

    #[inline]
    pub(crate) fn current(&self) -> Result<PoolHandle> {
        match self.chosen.load(Ordering::Acquire) {
            0 => self.default(),
            bits => Ok(Handle::from_bits(bits)),
        }
    }

    fn has_type_of(&self, pool: &MemoryPool) -> bool {
        (pool.kind() == PoolKind::Managed) == (self.kind == PoolKind::Managed)
    }

    pub(super) fn choose(&self, handle: PoolHandle) -> Result<()> {
        // Held, so that a pool that is being destroyed cannot stay chosen.
        let pool = handle.lock()?;
        ensure(pool.memory.device() == self.device, hipErrorInvalidDevice)?;
        ensure(self.has_type_of(&pool.memory), hipErrorInvalidValue)?;
        self.chosen.store(handle.bits(), Ordering::Release);
        Ok(())
    }

    /// Destroys the device's pools of this type. The default one keeps its handle, and starts anew.
    pub(crate) fn reset(&self) -> Result<()> {
        self.chosen.store(0, Ordering::Release);
        let kept = self.default.get().map(|default| default.memory()).transpose()?;
        let is_kept = |pool: &Pool| kept.as_ref().is_some_and(|kept| Arc::ptr_eq(kept, &pool.memory));
        let is_ours = |pool: &Pool| pool.memory.device() == self.device && self.has_type_of(&pool.memory);
        let mut doomed = Pool::table().remove_where(|pool| is_ours(pool) && !is_kept(pool));
        if let Some(default) = self.default.get() {
            doomed.push(std::mem::replace(&mut *default.lock()?, self.standard()?));
        }
        Ok(doomed.iter().try_for_each(|pool| pool.memory.close())?)
    }
}

impl Hip {
    #[inline]
    pub(crate) fn current_pool(&self, ordinal: c_int) -> Result<PoolHandle> {
        self.state(ordinal)?.pools.current()
    }

    /// The device that a location names.
    pub(crate) fn located(&self, location: hipMemLocation) -> Result<&'static Device> {
        ensure(location.type_ == hipMemLocationTypeDevice, hipErrorInvalidValue)?;
        self.device(location.id).recode(hipErrorInvalidDevice, hipErrorInvalidValue)
    }
}

impl PoolHandle {
    #[inline]
    fn memory(self) -> Result<Arc<MemoryPool>> {
        Ok(self.lock()?.memory.clone())
    }
}

const ACCESSES: [(hipMemAccessFlags, Access); 3] = [
    (hipMemAccessFlagsProtNone, Access::None),
    (hipMemAccessFlagsProtRead, Access::Read),
    (hipMemAccessFlagsProtReadWrite, Access::ReadWrite),
];

pub(crate) fn access_from(flags: hipMemAccessFlags) -> Result<Access> {
    Ok(ACCESSES.iter().find(|(known, _)| *known == flags).ok_or(hipErrorInvalidValue)?.1)
}

/// For a peer's access to a pool or to an allocation node. libdrm maps all memory as writable, whatever ROCr asks for.
pub(crate) fn check_enforceable(access: Access) -> Result<()> {
    if access == Access::Read {
        let cause = "the driver cannot keep a GPU from writing; grant hipMemAccessFlagsProtReadWrite";
        return Err(rocclr::Error::new(rocclr::ErrorKind::NotSupported, cause).into());
    }
    Ok(())
}

pub(crate) fn access_flags(access: Access) -> hipMemAccessFlags {
    ACCESSES[access as usize].0
}

#[entry]
pub fn hipDeviceGetDefaultMemPool(hip: &Hip, out: Out<PoolHandle>, ordinal: c_int) -> Result<()> {
    out.required()?;
    out.set(hip.state(ordinal)?.pools.default()?)
}

#[entry]
pub fn hipDeviceGetMemPool(hip: &Hip, out: Out<PoolHandle>, ordinal: c_int) -> Result<()> {
    out.set(hip.current_pool(ordinal).recode(hipErrorInvalidDevice, hipErrorInvalidValue)?)
}

#[entry]
pub fn hipDeviceSetMemPool(hip: &Hip, ordinal: c_int, handle: PoolHandle) -> Result<()> {
    hip.state(ordinal).recode(hipErrorInvalidDevice, hipErrorInvalidValue)?.pools.choose(handle)
}

#[entry]
pub fn hipMemPoolCreate(hip: &Hip, out: Out<PoolHandle>, properties: In<hipMemPoolProps>) -> Result<()> {
    let &hipMemPoolProps { allocType, handleTypes: handle_types, location, maxSize, .. } =
        properties.get()?;
    out.required()?;
    let kind = match (allocType, handle_types) {
        (hipMemAllocationTypePinned, hipMemHandleTypeNone) => PoolKind::Device,
        (hipMemAllocationTypePinned, _) => PoolKind::Exportable,
        (hipMemAllocationTypeManaged, hipMemHandleTypeNone) => PoolKind::Managed,
        _ => return Err(hipErrorInvalidValue.into()),
    };
    let limit = if maxSize == 0 { usize::MAX } else { maxSize };
    let memory = MemoryPool::new(hip.located(location)?, limit, kind)?;
    out.set(Handle::new(Pool { memory, handle_types, imported: false })?)
}

/// Memory that is still in use stays until it is freed.
#[entry]
pub fn hipMemPoolDestroy(hip: &Hip, handle: PoolHandle) -> Result<()> {
    let memory = handle.memory()?;
    let state = hip.state(hip.ordinal(memory.device()))?;
    let pools = if memory.kind() == PoolKind::Managed { &state.managed_pools } else { &state.pools };
    ensure(pools.default.get() != Some(&handle), hipErrorInvalidValue)?;
    let pool = handle.remove()?;
    _ = pools.chosen.compare_exchange(handle.bits(), 0, Ordering::AcqRel, Ordering::Relaxed);
    Ok(pool.memory.close()?)
}

#[inline]
fn allocate(hip: &Hip, out: Out<Address>, size: usize, pool: PoolHandle, stream: Stream) -> Result<()> {
    let (memory, imported) = pool.lock().map(|pool| (pool.memory.clone(), pool.imported))?;
    ensure(!imported, hipErrorInvalidValue)?;
    out.set(0)?;
    match size {
        0 => Ok(()),
        _ if stream.is_capturing() && memory.kind() == PoolKind::Managed => Err(HipError::because(
            hipErrorNotSupported,
            rocclr::ErrorKind::NotSupported,
            "a graph cannot allocate managed memory",
        )),
        _ if stream.is_capturing() => out.set(capture_allocation(hip, stream, &memory, size)?),
        _ => out.set(memory.allocate(size, stream.timeline()?)?),
    }
}

#[entry]
pub fn hipMallocAsync(hip: &Hip, out: Out<Address>, size: usize, stream: StreamHandle) -> Result<()> {
    out.required()?;
    let stream = hip.stream_or(stream, hipErrorInvalidHandle)?;
    allocate(hip, out, size, hip.current_pool(hip.ordinal(stream.device()))?, stream)
}

#[entry]
pub fn hipMallocFromPoolAsync(
    hip: &Hip,
    out: Out<Address>,
    size: usize,
    pool: PoolHandle,
    stream: StreamHandle,
) -> Result<()> {
    ensure(!out.is_null() && !pool.is_null(), hipErrorInvalidValue)?;
    allocate(hip, out, size, pool, hip.stream_or(stream, hipErrorInvalidHandle)?)
}

#[entry]
pub fn hipFreeAsync(hip: &Hip, address: Address, stream: StreamHandle) -> Result<()> {
    let stream = hip.stream_or(stream, hipErrorInvalidHandle)?;
    if address == 0 {
        return Ok(());
    }
    if stream.is_capturing() {
        return capture_free(hip, stream, address);
    }
    match hip.memory.pool_at(address) {
        Some(pool) => Ok(pool.free_in_order(address, stream.timeline()?)?),
        None => Ok(freeable(hip, address)?.free_in_order(stream.timeline()?)?),
    }
}

#[entry]
pub fn hipMemPoolTrimTo(pool: PoolHandle, keep: usize) -> Result<()> {
    Ok(pool.memory()?.trim(keep)?)
}

fn is_switch(attribute: hipMemPoolAttr) -> bool {
    matches!(
        attribute,
        hipMemPoolReuseFollowEventDependencies
            | hipMemPoolReuseAllowOpportunistic
            | hipMemPoolReuseAllowInternalDependencies
    )
}

#[entry]
pub fn hipMemPoolGetAttribute(pool: PoolHandle, attribute: hipMemPoolAttr, out: Out<usize>) -> Result<()> {
    let (settings, usage) = pool.memory()?.adjust(|settings, usage| (*settings, *usage));
    let value = match attribute {
        hipMemPoolReuseFollowEventDependencies => settings.follows_events.into(),
        hipMemPoolReuseAllowOpportunistic => settings.opportunistic.into(),
        hipMemPoolReuseAllowInternalDependencies => settings.adds_waits.into(),
        hipMemPoolAttrReleaseThreshold => settings.release_threshold,
        hipMemPoolAttrReservedMemCurrent => usage.reserved.current,
        hipMemPoolAttrReservedMemHigh => usage.reserved.high,
        hipMemPoolAttrUsedMemCurrent => usage.used.current,
        hipMemPoolAttrUsedMemHigh => usage.used.high,
        _ => return Err(hipErrorInvalidValue.into()),
    };
    // SAFETY: a switch is an int.
    if is_switch(attribute) { unsafe { out.cast() }.set(value as c_int) } else { out.set(value) }
}

#[entry]
pub fn hipMemPoolSetAttribute(pool: PoolHandle, attribute: hipMemPoolAttr, value: In<usize>) -> Result<()> {
    let value = match attribute {
        // SAFETY: a switch is an int.
        _ if is_switch(attribute) => usize::from(unsafe { value.cast::<c_int>() }.read()? != 0),
        hipMemPoolAttrReleaseThreshold | hipMemPoolAttrReservedMemHigh | hipMemPoolAttrUsedMemHigh => {
            value.read()?
        }
        _ => return Err(hipErrorInvalidValue.into()),
    };
    pool.memory()?.adjust(|settings, usage| {
        match (attribute, value) {
            (hipMemPoolReuseFollowEventDependencies, _) => settings.follows_events = value != 0,
            (hipMemPoolReuseAllowOpportunistic, _) => settings.opportunistic = value != 0,
            (hipMemPoolReuseAllowInternalDependencies, _) => settings.adds_waits = value != 0,
            (hipMemPoolAttrReleaseThreshold, _) => settings.release_threshold = value,
            (hipMemPoolAttrReservedMemHigh, 0) => usage.reserved.high = 0,
            (hipMemPoolAttrUsedMemHigh, 0) => usage.used.high = 0,
            _ => return Err(hipErrorInvalidValue.into()),
        }
        Ok(())
    })
}

/// HSA cannot take access back, so neither can this.
#[entry]
pub fn hipMemPoolSetAccess(
    hip: &Hip,
    pool: PoolHandle,
    grants: In<hipMemAccessDesc>,
    count: usize,
) -> Result<()> {
    let pool = grants.get().and(pool.memory())?;
    ensure(count <= hip.devices.len(), hipErrorInvalidDevice)?;
    let checked = |&hipMemAccessDesc { location, flags }| {
        ensure(location.type_ == hipMemLocationTypeDevice, hipErrorInvalidValue)?;
        let device = hip.device(location.id)?;
        let access = access_from(flags)?;
        let reaches = device == pool.device() || device.can_reach(pool.device());
        ensure(reaches && access != Access::None, hipErrorInvalidDevice)?;
        if device != pool.device() {
            check_enforceable(access)?;
        }
        Ok(device)
    };
    // SAFETY: `count` is the list's length.
    let grants = unsafe { grants.list(count) }?.iter().map(checked).collect::<Result<Vec<_>>>()?;
    Ok(grants.into_iter().try_for_each(|device| pool.grant(device))?)
}

#[entry]
pub fn hipMemPoolGetAccess(
    hip: &Hip,
    out: Out<hipMemAccessFlags>,
    pool: PoolHandle,
    location: In<hipMemLocation>,
) -> Result<()> {
    out.set(access_flags(pool.memory()?.access(hip.located(*location.get()?)?)))
}
