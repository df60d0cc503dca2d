//! libamdhip64.so.7. Each function here replaces HIP 6's or is new; all others jump straight to HIP 6's.
//!
//! # Safety
//! Pointers are null or valid as HIP 7's headers describe. Each is passed on as it came, or as a converted copy.

#![allow(non_snake_case, non_upper_case_globals, clippy::missing_safety_doc, clippy::too_many_arguments)]

#[path = "../hip6.rs"]
mod hip6;
mod launch;
mod library;
mod memory;
mod stream;

use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use hip_sys::*;
use hip6::{Pointer, Status, answer, call};
// By name, since they replace HIP 6's.
use launch::{hipExtLaunchKernel, hipLaunchKernel, hipLaunchKernel_spt};
use {launch::*, library::*, memory::*, stream::*};

include!(concat!(env!("OUT_DIR"), "/defaults.rs"));

type Result<T> = std::result::Result<T, Status>;

/// Runs a call that is made of several of HIP 6's, and records its outcome.
fn entry(body: impl FnOnce() -> Result<()>) -> Status {
    answer(catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(hipErrorUnknown)).err().unwrap_or(hipSuccess))
}

fn check(status: Status) -> Result<()> {
    if status == hipSuccess { Ok(()) } else { Err(status) }
}

fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(hipErrorInvalidValue) }
}

/// Where a result goes.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

fn set<T>(out: Out<T>, value: T) -> Result<()> {
    out.map(|out| _ = out.write(value)).ok_or(hipErrorInvalidValue)
}

/// An empty list may be null.
unsafe fn list<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: the caller's list has `count` elements.
    require(!start.is_null()).map(|()| unsafe { std::slice::from_raw_parts(start, count) })
}

hip6::version!(70200000);

/// An error stays until it is read. In HIP 6, and in `hipExtGetLastError`, each call overwrites it.
pub extern "C" fn hipGetLastError() -> Status {
    let status = hipPeekAtLastError();
    // SAFETY: it takes no arguments, and clears both kinds of last error.
    unsafe { call!(hipGetLastError()) };
    status
}

pub extern "C" fn hipPeekAtLastError() -> Status {
    // SAFETY: it takes no arguments.
    unsafe { call!(clrUnreadError()) }
}

/// A null pointer is unregistered memory, and no longer an error.
pub unsafe extern "C" fn hipPointerGetAttributes(attributes: Pointer, pointer: Pointer) -> Status {
    // SAFETY: see the crate. HIP knows no allocation at address 1, and does not read it.
    unsafe { call!(hipPointerGetAttributes(attributes, pointer.map_addr(|address| address.max(1)))) }
}

pub unsafe extern "C" fn hipFreeAsync(pointer: Pointer, stream: Pointer) -> Status {
    // SAFETY: see the crate.
    if pointer.is_null() { answer(hipSuccess) } else { unsafe { call!(hipFreeAsync(pointer, stream)) } }
}

/// The driver-style graph calls now take the runtime-style parameters.
fn driver_memset(memset: &hipMemsetParams) -> HIP_MEMSET_NODE_PARAMS {
    let &hipMemsetParams { dst, elementSize, height, pitch, value, width } = memset;
    HIP_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize, width, height }
}

pub unsafe extern "C" fn hipDrvGraphAddMemsetNode(
    node: Pointer,
    graph: Pointer,
    dependencies: Pointer,
    count: usize,
    memset: Option<&hipMemsetParams>,
    context: Pointer,
) -> Status {
    let memset = memset.map(driver_memset);
    // SAFETY: see the crate.
    unsafe { call!(hipDrvGraphAddMemsetNode(node, graph, dependencies, count, memset.as_ref(), context)) }
}

pub unsafe extern "C" fn hipDrvGraphExecMemsetNodeSetParams(
    graph: Pointer,
    node: Pointer,
    memset: Option<&hipMemsetParams>,
    context: Pointer,
) -> Status {
    let memset = memset.map(driver_memset);
    // SAFETY: see the crate.
    unsafe { call!(hipDrvGraphExecMemsetNodeSetParams(graph, node, memset.as_ref(), context)) }
}

const PER_THREAD_STREAM: u64 = 2;

/// Looks among this library's exports, so that the caller gets HIP 7's behaviour.
pub unsafe extern "C" fn hipGetProcAddress(
    name: *const c_char,
    function: *mut Pointer,
    version: c_int,
    flags: u64,
    found: *mut c_int,
) -> Status {
    // SAFETY: see the crate.
    if name.is_null() || function.is_null() || flags > PER_THREAD_STREAM || unsafe { *name } == 0 {
        return answer(hipErrorInvalidValue);
    }
    // SAFETY: see the crate.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let revised = (version >= 600).then(|| format!("{name}R0600"));
    let per_thread = (flags == PER_THREAD_STREAM).then(|| format!("{name}_spt"));
    let address = [revised, per_thread, Some(name.into())].iter().flatten().find_map(|name| own_export(name));
    // SAFETY: see the crate.
    unsafe {
        function.write(address.unwrap_or(null_mut()));
        if !found.is_null() {
            found.write(address.is_none().into());
        }
    }
    answer(address.map_or(hipErrorInvalidValue, |_| hipSuccess))
}

fn own_export(name: &str) -> Option<Pointer> {
    // The look-up would go on into libc.
    let own = platform_pal::library::own_path().filter(|_| name.contains("hip"))?;
    // SAFETY: the library is this one, and the symbol is only taken as an address.
    unsafe { Some(*ManuallyDrop::new(libloading::Library::new(own).ok()?).get(name.as_bytes()).ok()?) }
}

/// With no flag, it gives the functions that default to the per-thread stream.
pub unsafe extern "C" fn hipGetProcAddress_spt(
    name: *const c_char,
    function: *mut Pointer,
    version: c_int,
    flags: u64,
    found: *mut c_int,
) -> Status {
    // SAFETY: see the crate.
    unsafe {
        hipGetProcAddress(name, function, version, if flags == 0 { PER_THREAD_STREAM } else { flags }, found)
    }
}

pub unsafe extern "C" fn hipGetDriverEntryPoint(
    name: *const c_char,
    function: *mut Pointer,
    flags: u64,
    found: *mut c_int,
) -> Status {
    // SAFETY: see the crate.
    unsafe { hipGetProcAddress(name, function, 700, flags, found) }
}

pub unsafe extern "C" fn hipGetDriverEntryPoint_spt(
    name: *const c_char,
    function: *mut Pointer,
    flags: u64,
    found: *mut c_int,
) -> Status {
    // SAFETY: see the crate.
    unsafe { hipGetProcAddress_spt(name, function, 700, flags, found) }
}
