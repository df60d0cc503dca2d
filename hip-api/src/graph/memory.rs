//! Allocation and free nodes, and the account of their memory.

use std::sync::Arc;

use rocclr::graph::{Graph, GraphLedger, GraphMemory, NodeIndex, Operation, Work};
use rocclr::memory::{Access, MemoryPool, PoolUsage};
use rocclr::{Device, Stream};

use super::handles::{GraphHandle, NodeHandle};
use super::node::{Site, wrong_type};
use crate::memory::{access_flags, access_from, check_enforceable};
use crate::prelude::*;

pub(super) struct AllocationNote {
    properties: hipMemPoolProps,
    accesses: Vec<hipMemAccessDesc>,
    pub size: usize,
}

// SAFETY: the address in the properties is never followed.
unsafe impl Send for AllocationNote {}
// SAFETY: as above.
unsafe impl Sync for AllocationNote {}

/// An allocation, checked.
struct Request {
    device: &'static Device,
    peers: Vec<&'static Device>,
    note: AllocationNote,
}

impl Request {
    fn new(hip: &Hip, note: AllocationNote) -> Result<Self> {
        ensure(
            note.size != 0 && note.properties.allocType == hipMemAllocationTypePinned,
            hipErrorInvalidValue,
        )?;
        let device = hip.located(note.properties.location)?;
        let mut peers = Vec::new();
        for access in &note.accesses {
            let peer = hip.located(access.location)?;
            let access = access_from(access.flags)?;
            if access != Access::None && peer != device {
                check_enforceable(access)?;
                ensure(peer.can_reach(device), hipErrorInvalidDevice)?;
                peers.push(peer);
            }
        }
        Ok(Self { device, peers, note })
    }

    /// Also gives the address.
    fn into_work(self, graph: &Graph, after: &[NodeIndex]) -> rocclr::Result<(Work, Address)> {
        let memory = GraphMemory::claim(graph, after, self.device, &self.peers, self.note.size)?;
        let address = memory.address;
        Ok((Work { operation: Operation::Allocate(memory), note: Some(Arc::new(self.note)) }, address))
    }
}

/// `hipMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocationParameters {
    properties: hipMemPoolProps,
    accesses: In<hipMemAccessDesc>,
    access_count: usize,
    size: usize,
    address: Address,
}

pub(super) fn add_allocation(hip: &Hip, site: Site, parameters: InOut<AllocationParameters>) -> Result<()> {
    let given = parameters.given()?;
    ensure(given.access_count <= hip.devices.len(), hipErrorInvalidValue)?;
    // SAFETY: that is the list's length.
    let accesses = unsafe { given.accesses.list(given.access_count) }?.to_vec();
    let request =
        Request::new(hip, AllocationNote { properties: given.properties, accesses, size: given.size })?;
    let (work, address) = request.into_work(&site.graph, &site.after)?;
    site.add(work)?;
    parameters.set(AllocationParameters { address, ..given })
}

#[entry]
pub fn hipGraphAddMemAllocNode(
    hip: &Hip,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    parameters: InOut<AllocationParameters>,
) -> Result<()> {
    add_allocation(hip, Site::new(out, graph, after, count)?, parameters)
}

/// `hipMallocAsync` on a capturing stream. The pool gives only its device and its peers.
pub(crate) fn capture_allocation(
    hip: &Hip,
    stream: Stream,
    pool: &MemoryPool,
    size: usize,
) -> Result<Address> {
    let location = |device| hipMemLocation { type_: hipMemLocationTypeDevice, id: hip.ordinal(device) };
    let access =
        |device| hipMemAccessDesc { location: location(device), flags: access_flags(pool.access(device)) };
    let properties = hipMemPoolProps {
        allocType: hipMemAllocationTypePinned,
        location: location(pool.device()),
        ..Default::default()
    };
    let accesses = hip.devices.iter().map(|state| access(state.device)).collect();
    let request = Request::new(hip, AllocationNote { properties, accesses, size })?;
    let mut address = 0;
    rocclr::graph::capture::add_node(stream, |graph, after| {
        request.into_work(graph, after).map(|(work, at)| {
            address = at;
            work
        })
    })?;
    Ok(address)
}

#[entry]
pub fn hipGraphMemAllocNodeGetParams(node: NodeHandle, out: Out<hipMemAllocNodeParams>) -> Result<()> {
    let work = node.work()?;
    let (Operation::Allocate(memory), Some(AllocationNote { properties, accesses, size })) =
        (&work.operation, work.note())
    else {
        return Err(wrong_type());
    };
    out.set(hipMemAllocNodeParams {
        poolProps: *properties,
        accessDescs: if accesses.is_empty() { std::ptr::null() } else { accesses.as_ptr() },
        accessDescCount: accesses.len(),
        bytesize: *size,
        dptr: memory.address as *mut c_void,
    })
}

/// The caller must go on to add the node.
pub(super) fn free_work(hip: &Hip, address: Address) -> rocclr::Result<Work> {
    Ok(Operation::Free(GraphMemory::for_free_node(hip.runtime, address)?).into())
}

/// `hipFreeAsync` on a capturing stream.
pub(crate) fn capture_free(hip: &Hip, stream: Stream, address: Address) -> Result<()> {
    Ok(rocclr::graph::capture::add_node(stream, |_, _| free_work(hip, address))?)
}

macro_rules! free_calls {
    ($($name:ident)*) => {$(
        #[entry]
        pub fn $name(
            hip: &Hip, out: Out<NodeHandle>, graph: GraphHandle, after: In<NodeHandle>, count: usize, address: Address,
        ) -> Result<()> {
            ensure(count != 0 || after.as_ptr().is_null(), hipErrorInvalidValue)?;
            Site::new(out, graph, after, count)?.add(free_work(hip, address)?)
        }
    )*};
}

free_calls!(hipGraphAddMemFreeNode hipDrvGraphAddMemFreeNode);

#[entry]
pub fn hipGraphMemFreeNodeGetParams(node: NodeHandle, out: Out<Address>) -> Result<()> {
    let Operation::Free(memory) = node.work()?.operation else { return Err(wrong_type()) };
    out.set(memory.address)
}

#[entry]
pub fn hipDeviceGetGraphMemAttribute(
    hip: &Hip,
    ordinal: c_int,
    attribute: hipGraphMemAttributeType,
    out: Out<usize>,
) -> Result<()> {
    let ledger = GraphLedger::of(hip.device(ordinal)?);
    // AMD's runtime gives idle memory back at each synchronisation. We put that off until somebody could tell.
    ledger.trim();
    let PoolUsage { used, reserved } = ledger.usage(|usage| *usage);
    out.set(match attribute {
        hipGraphMemAttrUsedMemCurrent => used.current,
        hipGraphMemAttrUsedMemHigh => used.high,
        hipGraphMemAttrReservedMemCurrent => reserved.current,
        hipGraphMemAttrReservedMemHigh => reserved.high,
        _ => return Err(hipErrorInvalidValue.into()),
    })
}

/// A high-water mark can only be reset.
#[entry]
pub fn hipDeviceSetGraphMemAttribute(
    hip: &Hip,
    ordinal: c_int,
    attribute: hipGraphMemAttributeType,
    value: In<usize>,
) -> Result<()> {
    let device = hip.device(ordinal)?;
    let is_mark = matches!(attribute, hipGraphMemAttrUsedMemHigh | hipGraphMemAttrReservedMemHigh);
    ensure(is_mark && *value.get()? == 0, hipErrorInvalidValue)?;
    GraphLedger::of(device).usage(|PoolUsage { used, reserved }| {
        if attribute == hipGraphMemAttrUsedMemHigh { used } else { reserved }.high = 0;
    });
    Ok(())
}

#[entry]
pub fn hipDeviceGraphMemTrim(hip: &Hip, ordinal: c_int) -> Result<()> {
    GraphLedger::of(hip.device(ordinal)?).trim();
    Ok(())
}
