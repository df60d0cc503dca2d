//! Waiting for a word of memory, and writing one, in stream order.

use rocclr::stream::{Condition, ValueBatch, ValueOperation, Width};

use crate::graph::submit_batch;
use crate::prelude::*;

const MAX_BATCH: c_uint = 256;

fn wait(address: Address, width: Width, value: u64, flags: c_uint, mask: u64) -> Result<ValueOperation> {
    let condition = match flags {
        hipStreamWaitValueGte => Condition::AtLeast,
        hipStreamWaitValueEq => Condition::Equal,
        hipStreamWaitValueAnd => Condition::AnyInBoth,
        hipStreamWaitValueNor => Condition::AnyInNeither,
        _ => return Err(hipErrorInvalidValue.into()),
    };
    Ok(ValueOperation::wait(address, width, condition, value, mask)?)
}

/// The last argument is the operation as a batch would list it, for a captured node to show.
fn submit(
    hip: &Hip,
    stream: StreamHandle,
    operation: ValueOperation,
    (sort, address, value, flags): (hipStreamBatchMemOpType, Address, u64, c_uint),
) -> Result<()> {
    // Waits and writes are laid out alike.
    let listed = hipStreamBatchMemOpParams { pad: [sort.into(), address as u64, value, flags.into(), 0, 0] };
    submit_batch(hip.stream(stream)?, ValueBatch(vec![operation]), &[listed])
}

#[entry]
pub fn hipStreamWaitValue32(
    hip: &Hip,
    stream: StreamHandle,
    address: Address,
    value: u32,
    flags: c_uint,
    mask: u32,
) -> Result<()> {
    submit(
        hip,
        stream,
        wait(address, Width::Bits32, value.into(), flags, mask.into())?,
        (hipStreamMemOpWaitValue32, address, value.into(), flags),
    )
}

#[entry]
pub fn hipStreamWaitValue64(
    hip: &Hip,
    stream: StreamHandle,
    address: Address,
    value: u64,
    flags: c_uint,
    mask: u64,
) -> Result<()> {
    submit(
        hip,
        stream,
        wait(address, Width::Bits64, value, flags, mask)?,
        (hipStreamMemOpWaitValue64, address, value, flags),
    )
}

#[entry]
pub fn hipStreamWriteValue32(
    hip: &Hip,
    stream: StreamHandle,
    address: Address,
    value: u32,
    _flags: c_uint,
) -> Result<()> {
    submit(
        hip,
        stream,
        ValueOperation::write(address, Width::Bits32, value.into())?,
        (hipStreamMemOpWriteValue32, address, value.into(), 0),
    )
}

#[entry]
pub fn hipStreamWriteValue64(
    hip: &Hip,
    stream: StreamHandle,
    address: Address,
    value: u64,
    _flags: c_uint,
) -> Result<()> {
    submit(
        hip,
        stream,
        ValueOperation::write(address, Width::Bits64, value)?,
        (hipStreamMemOpWriteValue64, address, value, 0),
    )
}

fn checked_operation(parameters: &hipStreamBatchMemOpParams) -> Result<ValueOperation> {
    // SAFETY: every member starts with the operation, which says which member is set and how wide its value is.
    unsafe {
        let awaited = &parameters.waitValue;
        let written = &parameters.writeValue;
        let wait = |width, value| wait(awaited.address as Address, width, value, awaited.flags, u64::MAX);
        let write = |width, value| Ok(ValueOperation::write(written.address as Address, width, value)?);
        match parameters.operation {
            hipStreamMemOpWaitValue32 => wait(Width::Bits32, awaited.__bindgen_anon_1.value.into()),
            hipStreamMemOpWaitValue64 => wait(Width::Bits64, awaited.__bindgen_anon_1.value64),
            hipStreamMemOpWriteValue32 => write(Width::Bits32, written.__bindgen_anon_1.value.into()),
            hipStreamMemOpWriteValue64 => write(Width::Bits64, written.__bindgen_anon_1.value64),
            hipStreamMemOpBarrier | hipStreamMemOpFlushRemoteWrites => Ok(ValueOperation::Fence),
            _ => Err(hipErrorInvalidValue.into()),
        }
    }
}

/// Checks the arguments that a batch has, in a stream or in a graph.
pub(crate) fn checked_batch(
    count: c_uint,
    list: &In<hipStreamBatchMemOpParams>,
    flags: c_uint,
) -> Result<ValueBatch> {
    ensure(list.optional().is_some() && flags == 0 && count <= MAX_BATCH, hipErrorInvalidValue)?;
    // SAFETY: `count` is the list's length.
    unsafe { list.list(count as usize) }?.iter().map(checked_operation).collect::<Result<_>>().map(ValueBatch)
}

#[entry]
pub fn hipStreamBatchMemOp(
    hip: &Hip,
    stream: StreamHandle,
    count: c_uint,
    list: In<hipStreamBatchMemOpParams>,
    flags: c_uint,
) -> Result<()> {
    let stream = hip.stream(stream)?;
    // SAFETY: `count` is the list's length, which the check has limited.
    submit_batch(stream, checked_batch(count, &list, flags)?, unsafe { list.list(count as usize) }?)
}
