//! Stream ids and attributes.

use std::ffi::{c_int, c_uint};

use hip_sys::*;

use crate::hip6::{Pointer, Status, call};
use crate::{Out, Result, check, entry, require, set};

const SYNCHRONIZATION_POLICY: c_uint = 3;
const AUTOMATIC: c_int = 1;
const BLOCKING: c_int = 4;

fn id(stream: Pointer) -> Result<u64> {
    let mut id = 0u64;
    // SAFETY: the output is writable, and a handle is only looked up.
    check(unsafe { call!(clrStreamId(stream, &raw mut id)) }).map(|()| id)
}

/// A policy is kept and reported, but like `hipSetDeviceFlags` does not change how we wait.
fn policy(stream: Pointer, new: Option<&c_int>) -> Result<c_int> {
    require(new.is_none_or(|new| (AUTOMATIC..=BLOCKING).contains(new)))?;
    let mut policy = AUTOMATIC;
    // SAFETY: `new` is null or readable, the output is writable, and a handle is only looked up.
    check(unsafe { call!(clrStreamPolicy(stream, new, &raw mut policy)) }).map(|()| policy)
}

pub extern "C" fn hipStreamGetId(stream: Pointer, out: Out<u64>) -> Status {
    entry(|| set(out, id(stream)?))
}

/// Both attributes are an `int` at the start of the value.
pub extern "C" fn hipStreamGetAttribute(stream: Pointer, attribute: c_uint, out: Out<c_int>) -> Status {
    entry(|| match attribute {
        SYNCHRONIZATION_POLICY => set(out, policy(stream, None)?),
        // SAFETY: the output is null or writable.
        hipLaunchAttributePriority => check(unsafe { call!(hipStreamGetPriority(id(stream)?, out)) }),
        _ => Err(hipErrorInvalidValue),
    })
}

pub extern "C" fn hipStreamSetAttribute(stream: Pointer, attribute: c_uint, value: Option<&c_int>) -> Status {
    let new = value.filter(|_| attribute == SYNCHRONIZATION_POLICY);
    entry(|| policy(stream, Some(new.ok_or(hipErrorInvalidValue)?)).map(drop))
}

pub extern "C" fn hipStreamCopyAttributes(to: Pointer, from: Pointer) -> Status {
    entry(|| policy(to, Some(&policy(from, None)?)).map(drop))
}
