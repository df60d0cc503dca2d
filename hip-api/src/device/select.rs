//! Counting devices, the current one, and its settings.

use std::sync::atomic::Ordering;

use platform_pal::hsa::attribute;
use rocclr::sync::WaitMode;

use super::DeviceState;
use crate::prelude::*;
use crate::thread;

#[derive(Clone, Copy)]
pub(crate) struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    pub fn number(self) -> c_int {
        (self.major * 10_000_000 + self.minor * 100_000 + self.patch) as c_int
    }
}

/// The HIP release whose calls we have. It is that of ROCm 10.3.
pub(crate) const VERSION: Version = Version { major: 7, minor: 18, patch: 0 };

#[entry]
pub fn hipInit(flags: c_uint) -> Result<()> {
    ensure(flags == 0, hipErrorInvalidValue)
}

/// Defines the calls that give a generation's `VERSION`.
macro_rules! version_calls {
    () => {
        #[entry(without_runtime)]
        pub fn hipRuntimeGetVersion(out: Out<c_int>) -> Result<()> {
            out.set(VERSION.number())
        }

        #[entry(without_runtime)]
        pub fn hipDriverGetVersion(out: Out<c_int>) -> Result<()> {
            out.set(VERSION.number())
        }
    };
}
pub(crate) use version_calls;

version_calls!();

#[entry(without_runtime)]
pub fn hipGetDeviceCount(out: Out<c_int>) -> Result<()> {
    out.set(0)?;
    out.set(Hip::get()?.devices.len() as c_int)
}

#[entry]
pub fn hipGetDevice(out: Out<c_int>) -> Result<()> {
    out.set(thread::current_device() as c_int)
}

#[entry]
pub fn hipSetDevice(hip: &Hip, ordinal: c_int) -> Result<()> {
    hip.device(ordinal).map(|_| thread::set_current_device(ordinal as usize))
}

/// Every device is always available, so the first serves a thread that has not chosen one.
#[entry]
pub fn hipSetValidDevices(hip: &Hip, ordinals: In<c_int>, count: c_int) -> Result<()> {
    ensure((0..=hip.devices.len() as c_int).contains(&count), hipErrorInvalidValue)?;
    // SAFETY: `count` is the list's length.
    let ordinals = unsafe { ordinals.list(count as usize) }?;
    for &ordinal in ordinals {
        hip.device(ordinal)?;
    }
    if let Some(&first) = ordinals.first() {
        thread::set_default_device(first as usize);
    }
    Ok(())
}

/// Readies a device without making it current.
#[entry]
pub fn hipInitDevice(hip: &Hip, ordinal: c_int, device_flags: c_uint, flags: c_uint) -> Result<()> {
    let state = hip.state(ordinal)?;
    match flags {
        0 => {}
        hipInitDeviceFlagsAreValid => set_flags(state, device_flags)?,
        _ => return Err(hipErrorInvalidValue.into()),
    }
    rocclr::Stream::default_of(state.device)?;
    Ok(())
}

#[entry]
pub fn hipDeviceGet(hip: &Hip, out: Out<c_int>, ordinal: c_int) -> Result<()> {
    out.required()?;
    hip.device(ordinal).and_then(|_| out.set(ordinal))
}

#[entry]
pub fn hipDeviceSynchronize(hip: &Hip) -> Result<()> {
    rocclr::graph::capture::check_device(hip.current_device())?;
    rocclr::queue::synchronize(hip.current_device())?;
    Ok(hip.current_device().release_surplus_memory()?)
}

/// Modules and events outlive it.
#[entry]
pub fn hipDeviceReset(hip: &Hip) -> Result<()> {
    rocclr::reset_device(hip.current_device())?;
    crate::image::reset(hip.current_device());
    crate::interop::reset(hip.current_device());
    hip.current().reset_settings();
    hip.current().managed_pools.reset()?;
    hip.current().pools.reset()
}

#[entry]
pub fn hipGetDeviceFlags(hip: &Hip, out: Out<c_uint>) -> Result<()> {
    out.set(hip.current().flags.load(Ordering::Relaxed))
}

#[entry]
pub fn hipSetDeviceFlags(hip: &Hip, flags: c_uint) -> Result<()> {
    set_flags(hip.current(), flags)
}

fn set_flags(state: &DeviceState, flags: c_uint) -> Result<()> {
    let known = hipDeviceScheduleMask | hipDeviceMapHost | hipDeviceLmemResizeToMax;
    let schedule = flags & hipDeviceScheduleMask;
    ensure(flags & !known == 0 && schedule.count_ones() <= 1, hipErrorInvalidValue)?;
    state.flags.store(schedule, Ordering::Relaxed);
    state.device.set_wait_mode(match schedule {
        hipDeviceScheduleSpin | hipDeviceScheduleYield => WaitMode::Spin,
        hipDeviceScheduleBlockingSync => WaitMode::Sleep,
        _ => WaitMode::Balanced,
    });
    Ok(())
}

/// AMD's runtime takes a negative limit for an unsupported one.
fn is_in_range(limit: hipLimit_t) -> bool {
    (limit as c_int) < hipLimitRange as c_int
}

#[entry]
pub fn hipDeviceGetLimit(hip: &Hip, out: Out<usize>, limit: hipLimit_t) -> Result<()> {
    ensure(!out.is_null() && is_in_range(limit), hipErrorInvalidValue)?;
    let ask = |attribute| hip.current_device().agent().get(attribute).map_err(|_| hipErrorUnsupportedLimit);
    match limit {
        hipExtLimitScratchMin => out.set(0),
        hipExtLimitScratchMax => out.set(ask(attribute::SCRATCH_LIMIT_MAX)? as usize),
        hipExtLimitScratchCurrent => out.set(ask(attribute::SCRATCH_LIMIT)? as usize),
        hipLimitStackSize => out.set(hip.current_device().stack_bytes() as usize),
        hipLimitMallocHeapSize => out.set(hip.current().heap_bytes.load(Ordering::Relaxed)),
        _ => Err(hipErrorUnsupportedLimit.into()),
    }
}

#[entry]
pub fn hipDeviceSetLimit(hip: &Hip, limit: hipLimit_t, value: usize) -> Result<()> {
    ensure(is_in_range(limit), hipErrorInvalidValue)?;
    match limit {
        hipExtLimitScratchCurrent => {
            ensure(hip.current_device().agent().set_scratch_limit(value).is_ok(), hipErrorInvalidValue)
        }
        hipLimitStackSize => Ok(hip.current_device().set_stack_bytes(value)?),
        hipLimitMallocHeapSize => {
            ensure(value < hip.current_device().info.memory_bytes, hipErrorInvalidValue)
                .map(|()| hip.current().heap_bytes.store(value, Ordering::Relaxed))
        }
        _ => Err(hipErrorUnsupportedLimit.into()),
    }
}

// AMD GPUs have one cache configuration and one bank size. A request for another is a hint, and is ignored.

#[entry]
pub fn hipDeviceGetCacheConfig(out: Out<hipFuncCache_t>) -> Result<()> {
    out.set(hipFuncCachePreferNone)
}

#[entry]
pub fn hipDeviceSetCacheConfig(preference: hipFuncCache_t) -> Result<()> {
    ensure(preference <= hipFuncCachePreferEqual, hipErrorInvalidValue)
}

#[entry]
pub fn hipDeviceGetSharedMemConfig(out: Out<hipSharedMemConfig>) -> Result<()> {
    out.set(hipSharedMemBankSizeFourByte)
}

#[entry]
pub fn hipDeviceSetSharedMemConfig(bank_size: hipSharedMemConfig) -> Result<()> {
    ensure(bank_size <= hipSharedMemBankSizeEightByte, hipErrorInvalidValue)
}
