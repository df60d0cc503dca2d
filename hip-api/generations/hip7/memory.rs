//! Pitched fills, batches of copies, and the calls that take a location.

use std::ffi::{c_int, c_uint};
use std::ptr::{null, null_mut};

use hip_sys::*;

use crate::hip6::{Pointer, Status, call};
use crate::{Out, Result, check, entry, list, require, set};

macro_rules! pitched_fills {
    ($($awaited:ident, $queued:ident: $element:ty;)*) => {$(
        pub extern "C" fn $awaited(address: Pointer, pitch: usize, value: $element, width: usize, height: usize) -> Status {
            // SAFETY: the range is checked against its allocation.
            unsafe { call!(clrFillRows(address, pitch, u32::from(value), size_of::<$element>(), width, height, null::<Pointer>())) }
        }

        pub extern "C" fn $queued(address: Pointer, pitch: usize, value: $element, width: usize, height: usize, stream: Pointer) -> Status {
            // SAFETY: as above.
            unsafe { call!(clrFillRows(address, pitch, u32::from(value), size_of::<$element>(), width, height, &raw const stream)) }
        }
    )*};
}

pitched_fills! {
    hipMemsetD2D8, hipMemsetD2D8Async: u8;
    hipMemsetD2D16, hipMemsetD2D16Async: u16;
    hipMemsetD2D32, hipMemsetD2D32Async: u32;
}

#[repr(C)]
pub struct CopyAttributes {
    source_access: c_uint,
    location_hints: [hipMemLocation; 2],
    flags: c_uint,
}

/// Queues each copy of a batch, and says which one failed. `accesses` are the `hipMemcpySrcAccessOrder`s in use.
fn batch(
    count: usize,
    accesses: &[c_uint],
    mut failed: Out<usize>,
    stream: Pointer,
    copy: impl Fn(usize) -> Result<()>,
) -> Result<()> {
    const IN_STREAM_ORDER: c_uint = 1;
    const ONLY_DURING_THE_CALL: c_uint = 2;
    const IN_ANY_ORDER: c_uint = 3;
    let mut blame = |index| _ = set(failed.as_deref_mut(), index);
    blame(usize::MAX);
    require(count != 0 && accesses.iter().all(|access| (IN_STREAM_ORDER..=IN_ANY_ORDER).contains(access)))?;
    (0..count).try_for_each(|index| copy(index).inspect_err(|_| blame(index)))?;
    if accesses.contains(&ONLY_DURING_THE_CALL) {
        // SAFETY: a handle is only looked up.
        check(unsafe { call!(hipStreamSynchronize(stream)) })?;
    }
    Ok(())
}

pub unsafe extern "C" fn hipMemcpyBatchAsync(
    to: *const Pointer,
    from: *const Pointer,
    sizes: *const usize,
    count: usize,
    attributes: *const CopyAttributes,
    _first_copy_of_each_attribute: *const usize,
    attribute_count: usize,
    failed: Out<usize>,
    stream: Pointer,
) -> Status {
    // SAFETY: see the crate.
    entry(|| unsafe {
        let (to, from, sizes) = (list(to, count)?, list(from, count)?, list(sizes, count)?);
        let accesses: Vec<_> =
            list(attributes, attribute_count)?.iter().map(|set| set.source_access).collect();
        batch(count, &accesses, failed, stream, |index| {
            check(call!(hipMemcpyAsync(to[index], from[index], sizes[index], hipMemcpyDefault, stream)))
        })
    })
}

/// `hipMemcpy3DOperand`: a pointer with its row length and layer height in elements, or an array with an offset.
#[repr(C)]
struct Operand {
    kind: c_uint,
    memory: Pointer,
    numbers: [usize; 3],
}

const POINTER: c_uint = 1;
const ARRAY: c_uint = 2;

#[repr(C)]
pub struct Copy3D {
    from: Operand,
    to: Operand,
    extent: hipExtent,
    source_access: c_uint,
    flags: c_uint,
}

impl Copy3D {
    fn parameters(&self) -> Result<hipMemcpy3DParms> {
        let mut element_size = 1;
        if let Some(array) = [&self.from, &self.to].into_iter().find(|operand| operand.kind == ARRAY) {
            let mut format = hipChannelFormatDesc::default();
            // SAFETY: the output is writable, and a handle is only looked up.
            check(unsafe { call!(hipGetChannelDesc(&raw mut format, array.memory)) })?;
            element_size = element_bytes(&format)?;
        }
        let end = |&Operand { kind, memory, numbers: [x, y, z] }: &Operand| match kind {
            POINTER => {
                let [xsize, ysize] = [(x, self.extent.width), (y, self.extent.height)]
                    .map(|(given, tight)| if given == 0 { tight } else { given });
                Ok((
                    null_mut(),
                    hipPos::default(),
                    hipPitchedPtr { ptr: memory, pitch: xsize.saturating_mul(element_size), xsize, ysize },
                ))
            }
            ARRAY => Ok((memory.cast(), hipPos { x, y, z }, hipPitchedPtr::default())),
            _ => Err(hipErrorInvalidValue),
        };
        let ((srcArray, srcPos, srcPtr), (dstArray, dstPos, dstPtr)) = (end(&self.from)?, end(&self.to)?);
        Ok(hipMemcpy3DParms {
            srcArray,
            srcPos,
            srcPtr,
            dstArray,
            dstPos,
            dstPtr,
            extent: self.extent,
            kind: hipMemcpyDefault,
        })
    }
}

pub unsafe extern "C" fn hipMemcpy3DBatchAsync(
    count: usize,
    copies: *const Copy3D,
    failed: Out<usize>,
    flags: u64,
    stream: Pointer,
) -> Status {
    // SAFETY: see the crate.
    entry(|| unsafe {
        require(flags == 0)?;
        let copies = list(copies, count)?;
        let accesses: Vec<_> = copies.iter().map(|copy| copy.source_access).collect();
        batch(count, &accesses, failed, stream, |index| {
            check(call!(hipMemcpy3DAsync(&copies[index].parameters()?, stream)))
        })
    })
}

#[repr(C)]
struct PeerEnd {
    array: hipArray_t,
    position: hipPos,
    pointer: hipPitchedPtr,
    device: c_int,
}

#[repr(C)]
pub struct PeerCopy {
    from: PeerEnd,
    to: PeerEnd,
    extent: hipExtent,
}

/// The addresses say which device each end is on, so the ordinals are only checked.
fn peer_parameters(copy: Option<&PeerCopy>) -> Result<hipMemcpy3DParms> {
    let PeerCopy { from, to, extent } = copy.ok_or(hipErrorInvalidValue)?;
    for end in [from, to] {
        // SAFETY: the output is writable.
        check(unsafe { call!(hipDeviceGet(&mut (0 as c_int), end.device)) })?;
    }
    let (srcArray, srcPos, srcPtr) = (from.array, from.position, from.pointer);
    let (dstArray, dstPos, dstPtr) = (to.array, to.position, to.pointer);
    Ok(hipMemcpy3DParms {
        srcArray,
        srcPos,
        srcPtr,
        dstArray,
        dstPos,
        dstPtr,
        extent: *extent,
        kind: hipMemcpyDefault,
    })
}

pub unsafe extern "C" fn hipMemcpy3DPeer(copy: Option<&PeerCopy>) -> Status {
    // SAFETY: see the crate.
    entry(|| check(unsafe { call!(hipMemcpy3D(&peer_parameters(copy)?)) }))
}

pub unsafe extern "C" fn hipMemcpy3DPeerAsync(copy: Option<&PeerCopy>, stream: Pointer) -> Status {
    // SAFETY: see the crate.
    entry(|| check(unsafe { call!(hipMemcpy3DAsync(&peer_parameters(copy)?, stream)) }))
}

/// A device's ordinal, or the host's, whichever NUMA node is named.
fn ordinal(location: hipMemLocation) -> Result<c_int> {
    const HOST: c_uint = 2;
    const NEAREST_NUMA_NODE: c_uint = 4;
    const CPU_ORDINAL: c_int = -1;
    match location.type_ {
        hipMemLocationTypeDevice if location.id >= 0 => Ok(location.id),
        hipMemLocationTypeDevice => Err(hipErrorInvalidDevice),
        HOST..=NEAREST_NUMA_NODE => Ok(CPU_ORDINAL),
        _ => Err(hipErrorInvalidValue),
    }
}

pub extern "C" fn hipMemAdvise_v2(
    address: Pointer,
    size: usize,
    advice: c_uint,
    location: hipMemLocation,
) -> Status {
    // SAFETY: the range is checked against its allocation.
    entry(|| check(unsafe { call!(hipMemAdvise(address, size, advice, ordinal(location)?)) }))
}

pub extern "C" fn hipMemPrefetchAsync_v2(
    address: Pointer,
    size: usize,
    location: hipMemLocation,
    flags: c_uint,
    stream: Pointer,
) -> Status {
    entry(|| {
        require(flags == 0)?;
        // SAFETY: the range is checked against its allocation.
        check(unsafe { call!(hipMemPrefetchAsync(address, size, ordinal(location)?, stream)) })
    })
}

pub extern "C" fn hipMemGetHandleForAddressRange(
    out: Out<c_int>,
    address: Pointer,
    size: usize,
    kind: c_uint,
    flags: u64,
) -> Status {
    const DMA_BUF: c_uint = 1;
    entry(|| {
        require(kind == DMA_BUF)?;
        // The one flag asks for a mapping through the PCIe BAR, which the HSA call that we use cannot promise.
        check(if flags == 0 { hipSuccess } else { hipErrorNotSupported })?;
        // SAFETY: the output is null or writable, and the range is only looked up.
        check(unsafe { call!(clrExportDmaBuf(out, address, size)) })
    })
}

/// In elements of `format`, where the device's attribute counts bytes.
pub extern "C" fn hipDeviceGetTexture1DLinearMaxWidth(
    out: Out<usize>,
    format: Option<&hipChannelFormatDesc>,
    device: c_int,
) -> Status {
    entry(|| {
        let format = format.filter(|_| out.is_some()).ok_or(hipErrorInvalidValue)?;
        let mut bytes: c_int = 0;
        // SAFETY: the output is writable.
        check(unsafe {
            call!(hipDeviceGetAttribute(&raw mut bytes, hipDeviceAttributeMaxTexture1DLinear, device))
        })?;
        set(out, bytes as usize / element_bytes(format)?)
    })
}

/// Never 0.
fn element_bytes(&hipChannelFormatDesc { x, y, z, w, .. }: &hipChannelFormatDesc) -> Result<usize> {
    let bytes = [x, y, z, w].map(i64::from).iter().sum::<i64>() / 8;
    require(bytes > 0).map(|()| bytes as usize)
}
