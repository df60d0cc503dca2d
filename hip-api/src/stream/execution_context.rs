//! Execution contexts: groups of streams. A green one keeps its streams to some of the device's compute units, and
//! each device has a primary one with them all.

use rocclr::{Command, Device, Stream};

use super::{DescriptionHandle, check_type, every_processor, new_stream, resource_of_mask};
use crate::event::EventHandle;
use crate::handle::{Handle, object};
use crate::prelude::*;

pub struct ExecutionContext {
    device: &'static Device,
    /// Empty in a primary context.
    mask: Vec<u32>,
    /// Some may have been destroyed since.
    streams: Vec<Stream>,
    /// Waits for the events that the whole context waits for, so that a stream made later can too.
    waiter: OwnStream,
    /// Waits for all the others, to record an event after them.
    joiner: OwnStream,
}

object!(ExecutionContext, ExecutionContext, hipErrorInvalidValue);
pub type ExecutionContextHandle = Handle<ExecutionContext>;

impl ExecutionContext {
    fn handle(device: &'static Device, mask: Vec<u32>) -> Result<ExecutionContextHandle> {
        Handle::new(Self {
            device,
            mask,
            streams: Vec::new(),
            waiter: OwnStream(None),
            joiner: OwnStream(None),
        })
    }

    fn is_primary(&self) -> bool {
        self.mask.is_empty()
    }
}

impl ExecutionContextHandle {
    /// A primary context has the null stream too, and through it every blocking stream.
    fn streams(self) -> Result<Vec<Stream>> {
        let context = self.lock()?;
        let mut streams: Vec<_> = context.streams.iter().copied().filter(|stream| stream.is_live()).collect();
        let device = context.is_primary().then_some(context.device);
        drop(context);
        if let Some(device) = device {
            streams.push(Stream::default_of(device)?);
        }
        Ok(streams)
    }
}

/// A stream that the program never sees, made when it is first needed.
struct OwnStream(Option<Stream>);

impl OwnStream {
    /// Resetting the device destroys it.
    fn get(&self) -> Option<Stream> {
        self.0.filter(|stream| stream.is_live())
    }

    fn get_or_make(&mut self, device: &'static Device) -> Result<Stream> {
        match self.get() {
            Some(stream) => Ok(stream),
            None => Ok(*self.0.insert(new_stream(device, hipStreamNonBlocking, 0, Vec::new())?)),
        }
    }
}

#[entry]
pub fn hipGreenCtxCreate(
    hip: &Hip,
    out: Out<ExecutionContextHandle>,
    description: DescriptionHandle,
    ordinal: c_int,
    flags: c_uint,
) -> Result<()> {
    ensure(!out.is_null() && flags == 0, hipErrorInvalidValue)?;
    let (its_ordinal, mask) =
        description.lock().map(|description| (description.ordinal, description.mask.clone()))?;
    ensure(its_ordinal == ordinal, hipErrorInvalidDevice)?;
    out.set(ExecutionContext::handle(hip.device(ordinal)?, mask)?)
}

#[entry]
pub fn hipDeviceGetExecutionCtx(hip: &Hip, out: Out<ExecutionContextHandle>, ordinal: c_int) -> Result<()> {
    out.required()?;
    let state = hip.state(ordinal)?;
    out.set(*state.execution_context.get_or_make(|| ExecutionContext::handle(state.device, Vec::new()))?)
}

/// Waits for the events that it has been given. Its streams go on working, until they are destroyed too.
#[entry]
pub fn hipExecutionCtxDestroy(context: ExecutionContextHandle) -> Result<()> {
    ensure(!context.lock()?.is_primary(), hipErrorInvalidValue)?;
    let ExecutionContext { waiter, joiner, .. } = context.remove()?;
    for stream in [waiter, joiner].iter().filter_map(OwnStream::get) {
        stream.destroy()?;
    }
    Ok(())
}

#[entry]
pub fn hipExecutionCtxStreamCreate(
    out: Out<StreamHandle>,
    context: ExecutionContextHandle,
    flags: c_uint,
    priority: c_int,
) -> Result<()> {
    out.required()?;
    let mut context = context.lock()?;
    let stream = new_stream(context.device, flags, priority, context.mask.clone())?;
    context.streams.retain(|stream| stream.is_live());
    context.streams.push(stream);
    let waiter = context.waiter.get();
    drop(context);
    if let Some(waiter) = waiter {
        stream.submit(Command::Wait(waiter.point()?))?;
    }
    out.set(stream.into())
}

#[entry]
pub fn hipExecutionCtxGetDevice(hip: &Hip, out: Out<c_int>, context: ExecutionContextHandle) -> Result<()> {
    out.set(hip.ordinal(context.lock()?.device))
}

/// Its handle, which no other context ever has.
#[entry]
pub fn hipExecutionCtxGetId(context: ExecutionContextHandle, out: Out<u64>) -> Result<()> {
    drop(context.lock()?);
    out.set(context.bits() as u64)
}

#[entry]
pub fn hipExecutionCtxGetDevResource(
    hip: &Hip,
    context: ExecutionContextHandle,
    out: Out<hipDevResource>,
    resource_type: hipDevResourceType,
) -> Result<()> {
    let context = context.lock()?;
    out.required()?;
    check_type(resource_type)?;
    let mask = if context.is_primary() { every_processor(context.device) } else { context.mask.clone() };
    out.set(resource_of_mask(hip, context.device, &mask)?)
}

#[entry]
pub fn hipExecutionCtxSynchronize(context: ExecutionContextHandle) -> Result<()> {
    Ok(context.streams()?.iter().try_for_each(|stream| stream.synchronize())?)
}

/// Records the work that all its streams have now, and makes none of them wait for another.
#[entry]
pub fn hipExecutionCtxRecordEvent(context: ExecutionContextHandle, event: EventHandle) -> Result<()> {
    let device = context.lock()?.device;
    let joiner = context.lock()?.joiner.get_or_make(device)?;
    for stream in context.streams()? {
        joiner.submit(Command::Wait(stream.point()?))?;
    }
    event.record(joiner)
}

/// All later work in the context waits, on the streams that it has and on those that it will have.
#[entry]
pub fn hipExecutionCtxWaitEvent(context: ExecutionContextHandle, event: EventHandle) -> Result<()> {
    let device = context.lock()?.device;
    let waiter = context.lock()?.waiter.get_or_make(device)?;
    event.hold(waiter)?;
    context.streams()?.into_iter().try_for_each(|stream| event.hold(stream))
}
