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
mod symbols;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hip_sys::*;
use hip6::{Pointer, Status, answer, call};
// Those that replace HIP 6's are named, since a glob would not shadow the default.
use launch::{hipExtLaunchKernel, hipLaunchKernel, hipLaunchKernel_spt};
use symbols::hipGetProcAddress;
use {launch::*, library::*, memory::*, stream::*, symbols::*};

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
