//! Looking functions up by name, among this library's exports, so that the caller gets HIP 7's behaviour.

use std::ffi::{CStr, CString, c_char, c_int};

use hip_sys::*;
use platform_pal::library::own_export;

use crate::hip6::Status;
use crate::{Out, entry, require, set};

/// The flag that asks for the functions whose null stream is the thread's own.
const PER_THREAD_STREAM: u64 = 2;
/// The first version whose callers want the functions that end in `R0600`.
const HIP_6: c_int = 600;
const HIP_7: c_int = 700;

type Outcome<'a> = Out<'a, hipDriverProcAddressQueryResult>;

pub unsafe extern "C" fn hipGetProcAddress(
    name: *const c_char,
    function: Out<usize>,
    version: c_int,
    flags: u64,
    outcome: Outcome,
) -> Status {
    entry(|| {
        require(!name.is_null() && function.is_some() && flags <= PER_THREAD_STREAM)?;
        // SAFETY: see the crate.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        require(!name.is_empty())?;
        let suffixes = [("R0600", version >= HIP_6), ("_spt", flags == PER_THREAD_STREAM), ("", true)];
        let export =
            |(suffix, _): (&str, _)| own_export(&CString::new([name, suffix.as_bytes()].concat()).ok()?);
        let address = suffixes.into_iter().filter(|&(_, applies)| applies).find_map(export);
        _ = set(
            outcome,
            address.map_or(HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, |_| HIP_GET_PROC_ADDRESS_SUCCESS),
        );
        set(function, address.unwrap_or(0)).and(require(address.is_some()))
    })
}

/// With no flag, it gives the functions that default to the per-thread stream.
pub unsafe extern "C" fn hipGetProcAddress_spt(
    name: *const c_char,
    function: Out<usize>,
    version: c_int,
    flags: u64,
    outcome: Outcome,
) -> Status {
    let flags = if flags == 0 { PER_THREAD_STREAM } else { flags };
    // SAFETY: see the crate.
    unsafe { hipGetProcAddress(name, function, version, flags, outcome) }
}

pub unsafe extern "C" fn hipGetDriverEntryPoint(
    name: *const c_char,
    function: Out<usize>,
    flags: u64,
    outcome: Outcome,
) -> Status {
    // SAFETY: see the crate.
    unsafe { hipGetProcAddress(name, function, HIP_7, flags, outcome) }
}

pub unsafe extern "C" fn hipGetDriverEntryPoint_spt(
    name: *const c_char,
    function: Out<usize>,
    flags: u64,
    outcome: Outcome,
) -> Status {
    // SAFETY: see the crate.
    unsafe { hipGetProcAddress_spt(name, function, HIP_7, flags, outcome) }
}
