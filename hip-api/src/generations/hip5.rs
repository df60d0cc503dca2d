//! Where HIP 5 differs from HIP 6.

use rocclr::memory::MemoryTicket;

use super::{answer, hip6, identity};
use crate::device::Version;
use crate::dispatch::hip7;
use crate::prelude::*;

identity!(Version { major: 5, minor: 7, patch: 31921 });

/// The memory types, in the order of HIP 5's numbers.
const MEMORY_TYPES: [hipMemoryType; 5] =
    [hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeArray, hipMemoryTypeUnified, hipMemoryTypeManaged];

/// An unknown type stays unknown.
fn new_memory_type(old: c_uint) -> hipMemoryType {
    MEMORY_TYPES.get(old as usize).copied().unwrap_or(c_uint::MAX)
}

/// Renumbers the memory type that a query has written. HIP 5 has none for an unregistered pointer.
fn renumber(memory_type: &InOut<hipMemoryType>) -> Status {
    let new = memory_type.given().ok();
    match MEMORY_TYPES.iter().position(|&known| Some(known) == new) {
        Some(old) => {
            memory_type.set_if_wanted(old as c_uint);
            hipSuccess
        }
        None => answer(hipErrorInvalidValue),
    }
}

pub extern "C" fn hipPointerGetAttributes(out: Out<hipPointerAttribute_t>, address: Address) -> Status {
    match hip6::hipPointerGetAttributes(out, address) {
        // SAFETY: the memory type is the first field, and has been written.
        hipSuccess => renumber(&unsafe { out.cast().readable().writable() }),
        failure => failure,
    }
}

pub extern "C" fn hipPointerGetAttribute(
    out: Out<Address>,
    attribute: hipPointer_attribute,
    address: Address,
) -> Status {
    match hip7!(hipPointerGetAttribute(out, attribute, address)) {
        hipSuccess if attribute == HIP_POINTER_ATTRIBUTE_MEMORY_TYPE => {
            // SAFETY: that attribute has been written.
            renumber(&unsafe { out.cast().readable().writable() })
        }
        status => status,
    }
}

pub extern "C" fn hipDrvPointerGetAttributes(
    count: c_uint,
    attributes: In<hipPointer_attribute>,
    outs: In<Out<Address>>,
    address: Address,
) -> Status {
    // SAFETY: `count` is the length of both lists, and an attribute says what its output is.
    let memory_types: Vec<Out<hipMemoryType>> = unsafe {
        let attributes = attributes.list(count as usize).unwrap_or_default();
        let pairs = attributes.iter().zip(outs.list(count as usize).unwrap_or_default());
        let wanted = pairs
            .filter(|&(&attribute, out)| attribute == HIP_POINTER_ATTRIBUTE_MEMORY_TYPE && !out.is_null());
        wanted.map(|(_, out)| out.cast()).collect()
    };
    match hip7!(hipDrvPointerGetAttributes(count, attributes, outs, address)) {
        hipSuccess => {
            // SAFETY: they have all been written.
            let written = memory_types.iter().map(|out| unsafe { out.readable().writable() });
            written.map(|memory_type| renumber(&memory_type)).fold(hipSuccess, Status::max)
        }
        failure => failure,
    }
}

fn converted_2d(copy: &hip_Memcpy2D) -> hip_Memcpy2D {
    hip_Memcpy2D {
        srcMemoryType: new_memory_type(copy.srcMemoryType),
        dstMemoryType: new_memory_type(copy.dstMemoryType),
        ..*copy
    }
}

/// `HIP_MEMCPY3D`, whose numbers HIP 6 widened.
#[repr(C)]
pub struct Copy3D {
    from: End,
    to: End,
    width: u32,
    height: u32,
    depth: u32,
}

#[repr(C)]
struct End {
    x: u32,
    y: u32,
    z: u32,
    level: u32,
    memory_type: c_uint,
    host: *mut c_void,
    device: hipDeviceptr_t,
    array: hipArray_t,
    pitch: u32,
    height: u32,
}

const _: () = assert!(size_of::<Copy3D>() == 128);

fn converted_3d(Copy3D { from, to, width, height, depth }: &Copy3D) -> HIP_MEMCPY3D {
    HIP_MEMCPY3D {
        srcXInBytes: from.x as usize,
        srcY: from.y as usize,
        srcZ: from.z as usize,
        srcLOD: from.level as usize,
        srcMemoryType: new_memory_type(from.memory_type),
        srcHost: from.host,
        srcDevice: from.device,
        srcArray: from.array,
        srcPitch: from.pitch as usize,
        srcHeight: from.height as usize,
        dstXInBytes: to.x as usize,
        dstY: to.y as usize,
        dstZ: to.z as usize,
        dstLOD: to.level as usize,
        dstMemoryType: new_memory_type(to.memory_type),
        dstHost: to.host,
        dstDevice: to.device,
        dstArray: to.array,
        dstPitch: to.pitch as usize,
        dstHeight: to.height as usize,
        WidthInBytes: *width as usize,
        Height: *height as usize,
        Depth: *depth as usize,
    }
}

macro_rules! converted_copies {
    ($($name:ident($copy:ty => $convert:ident $(, $stream:ident)?);)*) => {$(
        pub extern "C" fn $name(copy: In<$copy> $(, $stream: StreamHandle)?) -> Status {
            let copy = copy.optional().map($convert);
            // SAFETY: `copy` outlives the call.
            let copy = unsafe { In::lent(copy.as_ref()) };
            hip7!($name(copy $(, $stream)?))
        }
    )*};
}

converted_copies! {
    hipMemcpyParam2D(hip_Memcpy2D => converted_2d);
    hipMemcpyParam2DAsync(hip_Memcpy2D => converted_2d, stream);
    hipDrvMemcpy2DUnaligned(hip_Memcpy2D => converted_2d);
    hipDrvMemcpy3D(Copy3D => converted_3d);
    hipDrvMemcpy3DAsync(Copy3D => converted_3d, stream);
}

/// The one valid flag, `hipIpcMemLazyEnablePeerAccess`, was 0 and became 1.
pub extern "C" fn hipIpcOpenMemHandle(out: Out<Address>, ticket: MemoryTicket, flags: c_uint) -> Status {
    hip7!(hipIpcOpenMemHandle(out, ticket, flags ^ 1))
}
