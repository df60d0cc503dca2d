//! Stream ids and attributes.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::{Mutex, PoisonError};

use hip_sys::*;

use crate::hip6::{Pointer, Status, call};
use crate::{Out, Result, check, entry, require, set};

const SYNCHRONIZATION_POLICY: c_uint = 3;
const AUTOMATIC: c_int = 1;
const BLOCKING: c_int = 4;

/// By stream id. A policy is kept and reported, but like `hipSetDeviceFlags` does not change how we wait.
static POLICIES: Mutex<BTreeMap<u64, c_int>> = Mutex::new(BTreeMap::new());

fn id(stream: Pointer) -> Result<u64> {
    let mut id = 0u64;
    // SAFETY: the output is writable, and a handle is only looked up.
    check(unsafe { call!(clrStreamId(stream, &raw mut id)) }).map(|()| id)
}

fn policy(stream: Pointer) -> Result<c_int> {
    id(stream)
        .map(|id| *POLICIES.lock().unwrap_or_else(PoisonError::into_inner).get(&id).unwrap_or(&AUTOMATIC))
}

fn set_policy(stream: Pointer, policy: c_int) -> Result<()> {
    require((AUTOMATIC..=BLOCKING).contains(&policy))?;
    id(stream).map(|id| _ = POLICIES.lock().unwrap_or_else(PoisonError::into_inner).insert(id, policy))
}

pub extern "C" fn hipStreamGetId(stream: Pointer, out: Out<u64>) -> Status {
    entry(|| set(out, id(stream)?))
}

/// Both attributes are an `int` at the start of the value.
pub extern "C" fn hipStreamGetAttribute(stream: Pointer, attribute: c_uint, out: Out<c_int>) -> Status {
    entry(|| match attribute {
        SYNCHRONIZATION_POLICY => set(out, policy(stream)?),
        // SAFETY: the output is null or writable.
        hipLaunchAttributePriority => check(unsafe { call!(hipStreamGetPriority(id(stream)?, out)) }),
        _ => Err(hipErrorInvalidValue),
    })
}

pub extern "C" fn hipStreamSetAttribute(stream: Pointer, attribute: c_uint, value: Option<&c_int>) -> Status {
    let policy = value.filter(|_| attribute == SYNCHRONIZATION_POLICY);
    entry(|| set_policy(stream, *policy.ok_or(hipErrorInvalidValue)?))
}

pub extern "C" fn hipStreamCopyAttributes(to: Pointer, from: Pointer) -> Status {
    entry(|| set_policy(to, policy(from)?))
}
