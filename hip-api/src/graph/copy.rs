//! Copy nodes.

use std::ptr;
use std::sync::Arc;

use rocclr::graph::{Operation, Work};
use rocclr::transfer::Residence;
use rocclr::{Extent, MemoryCopy, Place, Stream};

use super::handles::{GraphHandle, NodeHandle};
use super::node::{node_calls, wrong_type};
use crate::image::Array;
use crate::memory::{CopyDescription, CopyEnd, Linear, Storage, checked_copy, ends_on_device, symbol_range};
use crate::prelude::*;

/// How the program described a copy. A captured linear copy has none, and is described by its ends.
#[derive(Clone, Copy)]
pub(super) enum CopyNote {
    Runtime(hipMemcpy3DParms),
    Driver(HIP_MEMCPY3D),
}

// SAFETY: a note's addresses are never followed.
unsafe impl Send for CopyNote {}
// SAFETY: as above.
unsafe impl Sync for CopyNote {}

#[inline(always)]
fn noted(copy: Option<MemoryCopy>, note: CopyNote) -> Work {
    Work { operation: copy.map_or(Operation::Empty, Operation::from), note: Some(Arc::new(note)) }
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn described(hip: &Hip, description: CopyDescription, note: CopyNote) -> Result<Work> {
    // SAFETY: the caller's contract.
    Ok(noted(unsafe { description.check(hip) }?, note))
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
pub(super) unsafe fn runtime_work(hip: &Hip, parameters: In<hipMemcpy3DParms>) -> Result<Work> {
    let parameters = parameters.get()?;
    // SAFETY: the caller's contract.
    unsafe { described(hip, CopyDescription::from_runtime(parameters)?, CopyNote::Runtime(*parameters)) }
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn driver_work(hip: &Hip, parameters: In<HIP_MEMCPY3D>) -> Result<Work> {
    let parameters = parameters.get()?;
    // SAFETY: the caller's contract.
    unsafe { described(hip, CopyDescription::from_driver(parameters)?, CopyNote::Driver(*parameters)) }
}

impl CopyDescription {
    /// Keeps the arrays and the box, which the checked copy does not remember.
    ///
    /// # Safety
    /// As for [`checked_copy`](crate::memory::checked_copy).
    pub(crate) unsafe fn capture(&self, hip: &Hip, stream: Stream) -> Result<()> {
        // SAFETY: the caller's contract.
        let work = unsafe { described(hip, *self, CopyNote::Driver(self.to_driver())) }?;
        if !self.extent.is_empty() {
            rocclr::graph::capture::add_node(stream, |_, _| Ok(work))?;
        }
        Ok(())
    }

    fn to_driver(self) -> HIP_MEMCPY3D {
        let parts = |end: CopyEnd| match end.storage {
            Storage::Array(array) => (hipMemoryTypeArray, 0, array, 0, 0),
            Storage::Linear(Linear { address, row_pitch, rows, said_on_device }) => {
                let memory_type = if said_on_device { hipMemoryTypeDevice } else { hipMemoryTypeHost };
                (memory_type, address, ptr::null_mut(), row_pitch, rows)
            }
        };
        let (dstMemoryType, to, dstArray, dstPitch, dstHeight) = parts(self.to);
        let (srcMemoryType, from, srcArray, srcPitch, srcHeight) = parts(self.from);
        let [dstXInBytes, dstY, dstZ] = self.to.origin;
        let [srcXInBytes, srcY, srcZ] = self.from.origin;
        let only =
            |wanted, memory_type, address| (if memory_type == wanted { address } else { 0 }) as *mut c_void;
        HIP_MEMCPY3D {
            srcXInBytes,
            srcY,
            srcZ,
            srcLOD: 0,
            srcMemoryType,
            srcHost: only(hipMemoryTypeHost, srcMemoryType, from),
            srcDevice: only(hipMemoryTypeDevice, srcMemoryType, from),
            srcArray,
            srcPitch,
            srcHeight,
            dstXInBytes,
            dstY,
            dstZ,
            dstLOD: 0,
            dstMemoryType,
            dstHost: only(hipMemoryTypeHost, dstMemoryType, to),
            dstDevice: only(hipMemoryTypeDevice, dstMemoryType, to),
            dstArray,
            dstPitch,
            dstHeight,
            WidthInBytes: self.extent.width,
            Height: self.extent.height,
            Depth: self.extent.depth,
        }
    }

    #[inline(always)]
    fn to_runtime(self, kind: hipMemcpyKind) -> Result<hipMemcpy3DParms> {
        let Extent { width, height, depth } = self.extent;
        let parts = |CopyEnd { storage, origin: [x, y, z] }| -> Result<_> {
            Ok(match storage {
                Storage::Array(array) => {
                    let element = Array::named(array)?.element_bytes();
                    (array, hipPos { x: x / element, y, z }, hipPitchedPtr::default(), element)
                }
                Storage::Linear(Linear { address, row_pitch, rows, .. }) => {
                    let pitch = row_pitch.max(x.saturating_add(width));
                    let ysize = rows.max(height);
                    (
                        ptr::null_mut(),
                        hipPos { x, y, z },
                        hipPitchedPtr { ptr: address as _, pitch, xsize: width, ysize },
                        1,
                    )
                }
            })
        };
        let (dstArray, dstPos, dstPtr, to_element) = parts(self.to)?;
        let (srcArray, srcPos, srcPtr, from_element) = parts(self.from)?;
        let extent = hipExtent { width: width / to_element.max(from_element), height, depth };
        Ok(hipMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind })
    }

    #[inline(always)]
    fn between([to, from]: [Place; 2], extent: Extent, on_device: [bool; 2]) -> Self {
        let end = |Place { address, row_pitch, slice_pitch }, said_on_device| {
            let row_pitch = if extent.is_linear() { extent.width } else { row_pitch.max(extent.width) };
            let rows = if extent.depth > 1 { slice_pitch / row_pitch } else { extent.height };
            CopyEnd {
                storage: Storage::Linear(Linear { address, row_pitch, rows, said_on_device }),
                origin: [0; 3],
            }
        };
        Self { to: end(to, on_device[0]), from: end(from, on_device[1]), extent, prefer_engine: false }
    }
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn linear_work(
    hip: &Hip,
    to: Address,
    from: Address,
    size: usize,
    kind: hipMemcpyKind,
) -> Result<Work> {
    ensure(size != 0, hipErrorInvalidValue)?;
    let places = [to, from].map(Place::linear);
    let extent = Extent::linear(size);
    let on_device = ends_on_device(kind);
    // SAFETY: the caller's contract.
    let copy = unsafe { checked_copy(hip, places[0], places[1], extent, kind) }?;
    // Unlike a stream, a node holds the program to the direction that it gave.
    let pageable = match &copy {
        Some(copy) => [copy.to(), copy.from()].map(|end| end.allocation.is_none()),
        // Both ends are the same.
        None => [false; 2],
    };
    ensure(
        pageable[0] == pageable[1] || kind == hipMemcpyDefault || on_device == pageable.map(|is| !is),
        hipErrorInvalidValue,
    )?;
    Ok(noted(copy, CopyNote::Runtime(CopyDescription::between(places, extent, on_device).to_runtime(kind)?)))
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn to_symbol_work(
    hip: &Hip,
    symbol: Address,
    from: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
) -> Result<Work> {
    let to = symbol_range(hip, symbol, size, offset, kind, hipMemcpyHostToDevice)?;
    // SAFETY: the caller's contract.
    unsafe { linear_work(hip, to, from, size, kind) }
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn from_symbol_work(
    hip: &Hip,
    to: Address,
    symbol: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
) -> Result<Work> {
    let from = symbol_range(hip, symbol, size, offset, kind, hipMemcpyDeviceToHost)?;
    // SAFETY: the caller's contract.
    unsafe { linear_work(hip, to, from, size, kind) }
}

node_calls! {
    hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams
        = runtime_work(parameters: In<hipMemcpy3DParms>)
}

node_calls! {
    hipDrvGraphAddMemcpyNode, hipDrvGraphMemcpyNodeSetParams, hipDrvGraphExecMemcpyNodeSetParams
        = driver_work(parameters: In<HIP_MEMCPY3D>) and _context
}

node_calls! {
    hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D, hipGraphExecMemcpyNodeSetParams1D
        = linear_work(to: Address, from: Address, size: usize, kind: hipMemcpyKind)
}

node_calls! {
    hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol, hipGraphExecMemcpyNodeSetParamsToSymbol
        = to_symbol_work(symbol: Address, from: Address, size: usize, offset: usize, kind: hipMemcpyKind)
}

node_calls! {
    hipGraphAddMemcpyNodeFromSymbol, hipGraphMemcpyNodeSetParamsFromSymbol, hipGraphExecMemcpyNodeSetParamsFromSymbol
        = from_symbol_work(to: Address, symbol: Address, size: usize, offset: usize, kind: hipMemcpyKind)
}

/// The direction that the program gave, or else that of the memory.
pub(super) fn copy_kind(work: &Work) -> hipMemcpyKind {
    match (work.note(), on_device(work)) {
        (Some(CopyNote::Runtime(parameters)), _) => parameters.kind,
        (_, [false, false]) => hipMemcpyHostToHost,
        (_, [true, false]) => hipMemcpyHostToDevice,
        (_, [false, true]) => hipMemcpyDeviceToHost,
        (_, [true, true]) => hipMemcpyDeviceToDevice,
    }
}

/// Whether the destination and the source are device memory.
pub(super) fn on_device(work: &Work) -> [bool; 2] {
    let Operation::Copy(copy) = &work.operation else { return [false; 2] };
    copy.residences.map(|residence| matches!(residence, Residence::Device(_)))
}

pub(super) fn copies_onto_itself(work: &Work) -> bool {
    matches!(work.operation, Operation::Empty)
        && copy_description(work).is_ok_and(|copy| !copy.extent.is_empty())
}

/// An instance's copy keeps its direction.
pub(super) fn may_replace_copy(old: &Work, new: &Work) -> bool {
    match (old.note(), new.note(), &old.operation, &new.operation) {
        (Some(CopyNote::Runtime(old)), Some(CopyNote::Runtime(new)), ..) => old.kind == new.kind,
        (.., Operation::Copy(_), Operation::Copy(_)) => on_device(old) == on_device(new),
        _ => true,
    }
}

pub(super) fn copy_description(work: &Work) -> Result<CopyDescription> {
    match (work.note(), &work.operation) {
        (Some(CopyNote::Runtime(parameters)), _) => CopyDescription::from_runtime(parameters),
        (Some(CopyNote::Driver(parameters)), _) => CopyDescription::from_driver(parameters),
        (None, Operation::Copy(copy)) => {
            Ok(CopyDescription::between(copy.places(), copy.extent(), on_device(work)))
        }
        _ => Err(wrong_type()),
    }
}

#[entry]
pub fn hipGraphMemcpyNodeGetParams(node: NodeHandle, out: Out<hipMemcpy3DParms>) -> Result<()> {
    let work = node.work()?;
    match work.note() {
        Some(CopyNote::Runtime(parameters)) => out.set(*parameters),
        _ => out.set(copy_description(&work)?.to_runtime(copy_kind(&work))?),
    }
}

#[entry]
pub fn hipDrvGraphMemcpyNodeGetParams(node: NodeHandle, out: Out<HIP_MEMCPY3D>) -> Result<()> {
    let work = node.work()?;
    match work.note() {
        Some(CopyNote::Driver(parameters)) => out.set(*parameters),
        _ => out.set(copy_description(&work)?.to_driver()),
    }
}
