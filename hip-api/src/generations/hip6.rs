//! HIP 6, and HIP 5 where it agrees.

use super::{answer, identity};
use crate::device::Version;
use crate::dispatch::hip7;
use crate::event::EventHandle;
use crate::graph::{ExecHandle, GraphHandle, NodeHandle};
use crate::launch::{ArgumentList, geometry, is_impossible};
use crate::prelude::*;
use crate::tracer::{self, Tracer};
use crate::{entry, thread};

identity!(Version { major: 6, minor: 4, patch: 43484 });

/// Each call overwrites it, even with a success.
pub extern "C" fn hipGetLastError() -> Status {
    hip7!(hipExtGetLastError())
}

pub extern "C" fn hipPeekAtLastError() -> Status {
    thread::last_status()
}

fn refuse(name: &'static str) -> Status {
    entry::with_runtime(name, |_| Err(hipErrorInvalidValue.into()))
}

pub extern "C" fn hipPointerGetAttributes(out: Out<hipPointerAttribute_t>, address: Address) -> Status {
    if address == 0 {
        refuse("hipPointerGetAttributes")
    } else {
        hip7!(hipPointerGetAttributes(out, address))
    }
}

pub extern "C" fn hipFreeAsync(address: Address, stream: StreamHandle) -> Status {
    if address == 0 { refuse("hipFreeAsync") } else { hip7!(hipFreeAsync(address, stream)) }
}

/// The limits of scratch memory came later.
fn is_past_the_limits(limit: hipLimit_t) -> bool {
    limit as c_int > hipLimitMallocHeapSize as c_int
}

pub extern "C" fn hipDeviceGetLimit(out: Out<usize>, limit: hipLimit_t) -> Status {
    if is_past_the_limits(limit) { refuse("hipDeviceGetLimit") } else { hip7!(hipDeviceGetLimit(out, limit)) }
}

pub extern "C" fn hipDeviceSetLimit(limit: hipLimit_t, value: usize) -> Status {
    if is_past_the_limits(limit) {
        refuse("hipDeviceSetLimit")
    } else {
        hip7!(hipDeviceSetLimit(limit, value))
    }
}

/// An empty grid or an oversized block is a bad value, where HIP 7 calls it a bad configuration.
#[cold]
fn impossible_launch(status: Status, blocks: dim3, block: dim3) -> Status {
    let is_bad_in_both = [block.x, block.y, block.z].contains(&0) || geometry(blocks, block, 0).is_err();
    if status == hipErrorInvalidConfiguration && !is_bad_in_both {
        answer(hipErrorInvalidValue)
    } else {
        status
    }
}

macro_rules! launches {
    ($($name:ident($($further:ident: $type:ty),*);)*) => {$(
        pub extern "C" fn $name(
            stub: Address, blocks: dim3, block: dim3, list: ArgumentList, shared_bytes: usize, stream: StreamHandle,
            $($further: $type),*
        ) -> Status {
            // Asked first, so that any other launch is a jump.
            if is_impossible(blocks, block) {
                let status = hip7!($name(stub, blocks, block, list, shared_bytes, stream, $($further),*));
                return impossible_launch(status, blocks, block);
            }
            hip7!($name(stub, blocks, block, list, shared_bytes, stream, $($further),*))
        }
    )*};
}

launches! {
    hipLaunchKernel();
    hipLaunchKernel_spt();
    hipExtLaunchKernel(start: EventHandle, stop: EventHandle, flags: c_uint);
}

/// `HIP_MEMSET_NODE_PARAMS`, which HIP 7 replaced with `hipMemsetParams`.
#[repr(C)]
pub struct DriverMemset {
    dst: *mut c_void,
    pitch: usize,
    value: c_uint,
    elementSize: c_uint,
    width: usize,
    height: usize,
}

impl DriverMemset {
    fn converted(&self) -> hipMemsetParams {
        let &Self { dst, pitch, value, elementSize, width, height } = self;
        hipMemsetParams { dst, elementSize, height, pitch, value, width }
    }
}

pub extern "C" fn hipDrvGraphAddMemsetNode(
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    memset: In<DriverMemset>,
    context: Address,
) -> Status {
    let memset = memset.optional().map(DriverMemset::converted);
    // SAFETY: `memset` outlives the call.
    let memset = unsafe { In::lent(memset.as_ref()) };
    hip7!(hipDrvGraphAddMemsetNode(out, graph, after, count, memset, context))
}

pub extern "C" fn hipDrvGraphExecMemsetNodeSetParams(
    instance: ExecHandle,
    node: NodeHandle,
    memset: In<DriverMemset>,
    context: Address,
) -> Status {
    let memset = memset.optional().map(DriverMemset::converted);
    // SAFETY: `memset` outlives the call.
    let memset = unsafe { In::lent(memset.as_ref()) };
    hip7!(hipDrvGraphExecMemsetNodeSetParams(instance, node, memset, context))
}

pub extern "C" fn hipRegisterTracerCallback(tracer: Option<Tracer>) {
    tracer::use_hip6_layouts();
    crate::hipRegisterTracerCallback(tracer);
}
