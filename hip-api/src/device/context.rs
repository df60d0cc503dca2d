//! Contexts. A device has just one, so they are another way of naming and choosing devices.

use std::cell::RefCell;
use std::sync::atomic::Ordering;

use rocclr::handles::Id;

use super::{
    hipDeviceDisablePeerAccess, hipDeviceEnablePeerAccess, hipDeviceGetCacheConfig,
    hipDeviceGetSharedMemConfig, hipDeviceSetCacheConfig, hipDeviceSetSharedMemConfig, hipDeviceSynchronize,
    hipGetDevice, hipGetDeviceFlags,
};
use crate::handle::Kind;
use crate::prelude::*;
use crate::thread;

/// What `hipCtxGetApiVersion` gives on every platform.
const API_VERSION: c_int = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct ContextHandle(usize);

thread_local! {
    /// The ordinal of each context that the thread has pushed.
    static STACK: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Changes the thread's stack, whose top then becomes the current device. In static destructors it is empty.
fn change_stack<T>(change: impl Fn(&mut Vec<usize>) -> T) -> T {
    let apply = |stack: &mut Vec<usize>| {
        let result = change(stack);
        stack.last().copied().into_iter().for_each(thread::set_current_device);
        result
    };
    STACK.try_with(|stack| apply(&mut stack.borrow_mut())).unwrap_or_else(|_| apply(&mut Vec::new()))
}

impl ContextHandle {
    pub(crate) fn of(ordinal: usize) -> Self {
        Self(Kind::Context.pack(Id { index: ordinal as u32, generation: 0 }))
    }

    pub(crate) fn ordinal(self, hip: &Hip) -> Result<usize> {
        let found = (0..hip.devices.len()).find(|&ordinal| Self::of(ordinal) == self);
        found.ok_or_else(|| Kind::Context.refuse(self.0, hipErrorInvalidContext))
    }
}

#[entry]
pub fn hipCtxCreate(hip: &Hip, out: Out<ContextHandle>, flags: c_uint, ordinal: c_int) -> Result<()> {
    let state = out.required().and(hip.state(ordinal)).recode(hipErrorInvalidDevice, hipErrorInvalidValue)?;
    state.flags.store(flags, Ordering::Relaxed);
    change_stack(|stack| stack.push(ordinal as usize));
    out.set(ContextHandle::of(ordinal as usize))
}

#[entry]
pub fn hipCtxDestroy(hip: &Hip, context: ContextHandle) -> Result<()> {
    let ordinal = context.ordinal(hip).recode(hipErrorInvalidContext, hipErrorInvalidValue)?;
    change_stack(|stack| _ = stack.pop_if(|top| *top == ordinal));
    Ok(())
}

#[entry]
pub fn hipCtxPushCurrent(hip: &Hip, context: ContextHandle) -> Result<()> {
    context.ordinal(hip).map(|ordinal| change_stack(|stack| stack.push(ordinal)))
}

#[entry]
pub fn hipCtxPopCurrent(out: Out<ContextHandle>) -> Result<()> {
    out.set_if_wanted(ContextHandle::of(change_stack(Vec::pop).ok_or(hipErrorInvalidContext)?));
    Ok(())
}

/// Replaces the top of the stack. Null only removes it.
#[entry]
pub fn hipCtxSetCurrent(hip: &Hip, context: ContextHandle) -> Result<()> {
    let ordinal = (context.0 != 0).then(|| context.ordinal(hip)).transpose()?;
    change_stack(|stack| {
        stack.pop();
        stack.extend(ordinal);
    });
    Ok(())
}

#[entry]
pub fn hipCtxGetCurrent(out: Out<ContextHandle>) -> Result<()> {
    out.set(ContextHandle::of(thread::current_device()))
}

#[entry]
pub fn hipCtxGetApiVersion(hip: &Hip, context: ContextHandle, out: Out<c_int>) -> Result<()> {
    if context.0 != 0 {
        context.ordinal(hip)?;
    }
    out.set(API_VERSION)
}

macro_rules! of_current_device {
    ($($name:ident = $device_call:ident($($parameter:ident: $type:ty)?);)*) => {$(
        pub extern "C" fn $name($($parameter: $type)?) -> Status {
            $device_call($($parameter)?)
        }
    )*};
}

of_current_device! {
    hipCtxGetDevice = hipGetDevice(out: Out<c_int>);
    hipCtxGetFlags = hipGetDeviceFlags(out: Out<c_uint>);
    hipCtxSynchronize = hipDeviceSynchronize();
    hipCtxGetCacheConfig = hipDeviceGetCacheConfig(out: Out<hipFuncCache_t>);
    hipCtxSetCacheConfig = hipDeviceSetCacheConfig(preference: hipFuncCache_t);
    hipCtxGetSharedMemConfig = hipDeviceGetSharedMemConfig(out: Out<hipSharedMemConfig>);
    hipCtxSetSharedMemConfig = hipDeviceSetSharedMemConfig(bank_size: hipSharedMemConfig);
}

#[entry]
pub fn hipCtxEnablePeerAccess(hip: &Hip, peer: ContextHandle, flags: c_uint) -> Result<()> {
    let status = hipDeviceEnablePeerAccess(peer.ordinal(hip)? as c_int, flags);
    ensure(status == hipSuccess, status)
}

#[entry]
pub fn hipCtxDisablePeerAccess(hip: &Hip, peer: ContextHandle) -> Result<()> {
    let status = hipDeviceDisablePeerAccess(peer.ordinal(hip)? as c_int);
    ensure(status == hipSuccess, status)
}

#[entry]
pub fn hipDevicePrimaryCtxRetain(hip: &Hip, out: Out<ContextHandle>, ordinal: c_int) -> Result<()> {
    hip.device(ordinal).and_then(|_| out.set(ContextHandle::of(ordinal as usize)))
}

#[entry]
pub fn hipDevicePrimaryCtxGetState(
    hip: &Hip,
    ordinal: c_int,
    flags: Out<c_uint>,
    active: Out<c_int>,
) -> Result<()> {
    active.set_if_wanted((!rocclr::Stream::all(hip.device(ordinal)?).is_empty()).into());
    flags.set_if_wanted(0);
    Ok(())
}

// The primary context lasts as long as the process: libraries release and reset it while others still use its memory.

#[entry]
pub fn hipDevicePrimaryCtxRelease(hip: &Hip, ordinal: c_int) -> Result<()> {
    hip.device(ordinal).map(drop)
}

#[entry]
pub fn hipDevicePrimaryCtxReset(hip: &Hip, ordinal: c_int) -> Result<()> {
    hip.device(ordinal).map(drop)
}

#[entry]
pub fn hipDevicePrimaryCtxSetFlags(hip: &Hip, ordinal: c_int, _flags: c_uint) -> Result<()> {
    hip.device(ordinal).and(Err(hipErrorContextAlreadyInUse.into()))
}
