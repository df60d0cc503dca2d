//! libamdhip64.so.5. Each public function here replaces HIP 6's; all others jump straight to it.
//!
//! # Safety
//! Pointers are null or valid as HIP 5.7's headers describe. Each is passed on as it came, or as a converted copy.

#![allow(non_snake_case, non_upper_case_globals, clippy::missing_safety_doc)]

mod hip6;

use std::ffi::c_uint;

use hip_sys::*;
use hip6::{Pointer, Status, answer, call};

include!(concat!(env!("OUT_DIR"), "/defaults.rs"));

hip6::version!(50731921);

/// HIP 6's memory types, in the order of HIP 5's numbers.
const MEMORY_TYPES: [c_uint; 5] =
    [hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeArray, hipMemoryTypeUnified, hipMemoryTypeManaged];

/// An unknown type stays unknown.
fn new_memory_type(old: c_uint) -> c_uint {
    MEMORY_TYPES.get(old as usize).copied().unwrap_or(c_uint::MAX)
}

/// Renumbers the memory type that a query has written. HIP 5 has none for an unregistered pointer.
unsafe fn renumber(memory_type: *mut c_uint) -> Status {
    // SAFETY: HIP 6 has just written it.
    let memory_type = unsafe { &mut *memory_type };
    let Some(old) = MEMORY_TYPES.iter().position(|new| new == memory_type) else {
        return answer(hipErrorInvalidValue);
    };
    *memory_type = old as c_uint;
    hipSuccess
}

/// The memory type is the first field of the attributes.
pub unsafe extern "C" fn hipPointerGetAttributes(attributes: *mut c_uint, pointer: Pointer) -> Status {
    // SAFETY: see the crate.
    unsafe {
        let status = call!(hipPointerGetAttributes(attributes, pointer));
        if status == hipSuccess { renumber(attributes) } else { status }
    }
}

pub unsafe extern "C" fn hipPointerGetAttribute(
    value: Pointer,
    attribute: c_uint,
    pointer: Pointer,
) -> Status {
    // SAFETY: see the crate.
    unsafe {
        let status = call!(hipPointerGetAttribute(value, attribute, pointer));
        if status == hipSuccess && attribute == HIP_POINTER_ATTRIBUTE_MEMORY_TYPE {
            renumber(value.cast())
        } else {
            status
        }
    }
}

pub unsafe extern "C" fn hipDrvPointerGetAttributes(
    count: c_uint,
    attributes: *const c_uint,
    values: *const Pointer,
    pointer: Pointer,
) -> Status {
    // SAFETY: see the crate. After a success, both arrays are known to have `count` elements, and each value that
    // is not null has been written.
    unsafe {
        let status = call!(hipDrvPointerGetAttributes(count, attributes, values, pointer));
        let types = (0..count as usize).filter(|&index| {
            status == hipSuccess && *attributes.add(index) == HIP_POINTER_ATTRIBUTE_MEMORY_TYPE
        });
        let written = types.map(|index| *values.add(index)).filter(|value| !value.is_null());
        written.map(|value| renumber(value.cast())).fold(status, Status::max)
    }
}

/// One end of a `hip_Memcpy2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct End2D {
    position: [usize; 2],
    memory_type: c_uint,
    places: [Pointer; 3],
    pitch: usize,
}

#[repr(C)]
pub struct Copy2D {
    ends: [End2D; 2],
    size: [usize; 2],
}

impl Copy2D {
    fn converted(&self) -> Self {
        let ends = self.ends.map(|end| End2D { memory_type: new_memory_type(end.memory_type), ..end });
        Self { ends, size: self.size }
    }
}

/// One end of a `HIP_MEMCPY3D`, whose numbers HIP 6 widened.
#[repr(C)]
#[derive(Clone, Copy)]
struct End3D<Number> {
    position_and_level: [Number; 4],
    memory_type: c_uint,
    places: [Pointer; 3],
    pitch_and_height: [Number; 2],
}

#[repr(C)]
pub struct Copy3D<Number> {
    ends: [End3D<Number>; 2],
    size: [Number; 3],
}

const _: () = assert!(
    size_of::<Copy2D>() == size_of::<hip_Memcpy2D>()
        && size_of::<Copy3D<u32>>() == 128
        && size_of::<Copy3D<u64>>() == size_of::<HIP_MEMCPY3D>()
);

impl Copy3D<u32> {
    fn converted(&self) -> Copy3D<u64> {
        let ends = self.ends.map(|end| End3D {
            position_and_level: end.position_and_level.map(u64::from),
            memory_type: new_memory_type(end.memory_type),
            places: end.places,
            pitch_and_height: end.pitch_and_height.map(u64::from),
        });
        Copy3D { ends, size: self.size.map(u64::from) }
    }
}

macro_rules! converted_copies {
    ($(fn $name:ident($copy:ty $(, $stream:ident)?);)*) => {$(
        pub unsafe extern "C" fn $name(copy: Option<&$copy> $(, $stream: Pointer)?) -> Status {
            let copy = copy.map(<$copy>::converted);
            // SAFETY: see the crate.
            unsafe { call!($name(copy.as_ref() $(, $stream)?)) }
        }
    )*};
}

converted_copies! {
    fn hipMemcpyParam2D(Copy2D);
    fn hipMemcpyParam2DAsync(Copy2D, stream);
    fn hipDrvMemcpy2DUnaligned(Copy2D);
    fn hipDrvMemcpy3D(Copy3D<u32>);
    fn hipDrvMemcpy3DAsync(Copy3D<u32>, stream);
}

/// The one valid flag, `hipIpcMemLazyEnablePeerAccess`, was 0 and became 1.
pub unsafe extern "C" fn hipIpcOpenMemHandle(
    pointer: *mut Pointer,
    handle: hipIpcMemHandle_t,
    flags: c_uint,
) -> Status {
    // SAFETY: see the crate.
    unsafe { call!(hipIpcOpenMemHandle(pointer, handle, flags ^ 1)) }
}
