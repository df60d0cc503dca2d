//! Private exports: what libamdhip64.so.5 and .so.7 (`../generations`) cannot get through HIP 6's own calls.

use std::collections::BTreeMap;
use std::os::fd::IntoRawFd;
use std::sync::{Mutex, PoisonError};

use rocclr::{Extent, Place};

use crate::memory::{Completion, fill};
use crate::prelude::*;
use crate::thread;

/// Makes `status` the result of the thread's latest call.
pub extern "C" fn clrRecordStatus(status: Status) -> Status {
    thread::record_status(status);
    status
}

pub extern "C" fn clrUnreadError() -> Status {
    thread::unread_error()
}

/// A stream's own handle, which no other stream ever has.
#[entry]
pub fn clrStreamId(hip: &Hip, stream: StreamHandle, out: Out<StreamHandle>) -> Result<()> {
    out.set(hip.stream_or(stream, hipErrorInvalidHandle)?.into())
}

/// Sets a stream's synchronisation policy if `new` is given, and reads it into `out` if it has ever been set.
#[entry]
pub fn clrStreamPolicy(hip: &Hip, stream: StreamHandle, new: In<c_int>, out: Out<c_int>) -> Result<()> {
    /// By the stream's slot, so that a later stream takes a destroyed one's place.
    static POLICIES: Mutex<BTreeMap<u32, (u32, c_int)>> = Mutex::new(BTreeMap::new());
    let id = hip.stream_or(stream, hipErrorInvalidHandle)?.id();
    let mut policies = POLICIES.lock().unwrap_or_else(PoisonError::into_inner);
    policies.extend(new.optional().map(|&policy| (id.index, (id.generation, policy))));
    match policies.get(&id.index) {
        Some(&(generation, policy)) if generation == id.generation => out.set(policy),
        _ => Ok(()),
    }
}

/// Fills `height` rows of `width` elements. With no `stream`, it is the synchronous form.
#[entry]
pub fn clrFillRows(
    hip: &Hip,
    address: Address,
    row_pitch: usize,
    value: u32,
    element_size: usize,
    width: usize,
    height: usize,
    stream: In<StreamHandle>,
) -> Result<()> {
    let width =
        width.checked_mul(element_size).filter(|&width| width <= row_pitch).ok_or(hipErrorInvalidValue)?;
    let place = Place { row_pitch, ..Place::linear(address) };
    let (stream, completion) = match stream.optional() {
        Some(&stream) => (stream, Completion::Queued),
        None => (StreamHandle::NULL, Completion::Awaited),
    };
    let pattern = &value.to_le_bytes()[..element_size];
    fill(hip, place, Extent { width, height, depth: 1 }, pattern, stream, completion)
}

#[entry]
pub fn clrExportDmaBuf(hip: &Hip, out: Out<c_int>, address: Address, size: usize) -> Result<()> {
    out.required()?;
    out.set(hip.runtime.export_dma_buf(address, size)?.into_raw_fd())
}
