//! The one form into which every 2D and 3D copy is translated, whichever of HIP's structures describes it.

use rocclr::{Extent, MemoryCopy, Place, Side};

use super::{Completion, check_kind, submit_copy};
use crate::image::Array;
use crate::prelude::*;

/// A copy of a box, in bytes. Nothing in it has been compared with the memory that it names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyDescription {
    pub to: CopyEnd,
    pub from: CopyEnd,
    pub extent: Extent,
    pub prefer_engine: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyEnd {
    pub storage: Storage,
    /// Bytes, rows and slices.
    pub origin: [usize; 3],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage {
    Linear(Linear),
    Array(hipArray_t),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub address: Address,
    /// 0 stands for the width of the box and its origin.
    pub row_pitch: usize,
    /// The rows in a slice. 0 stands for the box's height.
    pub rows: usize,
    /// The caller says that a GPU can reach it.
    pub said_on_device: bool,
}

/// Whether `kind` puts the destination and the source on a device.
pub(crate) fn ends_on_device(kind: hipMemcpyKind) -> [bool; 2] {
    let both = matches!(kind, hipMemcpyDeviceToDevice | hipMemcpyDeviceToDeviceNoCU);
    [both || kind == hipMemcpyHostToDevice, both || kind == hipMemcpyDeviceToHost]
}

impl Linear {
    /// Where a box starts, given its origin.
    pub fn place(self, hip: &Hip, origin: [usize; 3], extent: Extent) -> Result<Place> {
        let Self { address, row_pitch, rows, said_on_device } = self;
        let row_pitch = if row_pitch == 0 { origin[0].saturating_add(extent.width) } else { row_pitch };
        let rows = if rows == 0 { extent.height } else { rows };
        ensure(address != 0 && extent.width <= row_pitch && extent.height <= rows, hipErrorInvalidValue)?;
        let place = Place { address, row_pitch, slice_pitch: row_pitch.saturating_mul(rows) }.at(origin);
        // An origin past the end of an allocation must not be taken for a neighbour, or for pageable memory.
        let sound = match hip.identify(address) {
            Some(allocation) => allocation.may_reach(address, place.address - address),
            None => !said_on_device || hip.runtime.hsa.has_pageable_access(),
        };
        ensure(sound, hipErrorInvalidValue).map(|()| place)
    }
}

impl CopyEnd {
    /// Rows that start at `address`.
    pub fn rows(address: Address, row_pitch: usize, said_on_device: bool) -> Self {
        Self {
            storage: Storage::Linear(Linear { address, row_pitch, rows: 0, said_on_device }),
            origin: [0; 3],
        }
    }

    /// `held` keeps an array for as long as the side borrows it.
    fn side<'a>(self, hip: &Hip, extent: Extent, held: &'a mut Option<Array>) -> Result<Side<'a>> {
        match self.storage {
            Storage::Linear(linear) => linear.place(hip, self.origin, extent).map(Side::Memory),
            Storage::Array(array) => held.insert(Array::named(array)?).side(self.origin),
        }
    }

    /// Also gives the size of an array's elements.
    fn from_runtime(
        array: hipArray_t,
        pointer: hipPitchedPtr,
        position: hipPos,
        said_on_device: bool,
    ) -> Result<(Self, Option<usize>)> {
        const MAX_PITCH: usize = i32::MAX as usize;
        ensure(array.is_null() != pointer.ptr.is_null(), hipErrorInvalidValue)?;
        ensure(pointer.pitch >= pointer.xsize, hipErrorInvalidPitchValue)?;
        ensure(pointer.pitch < MAX_PITCH, hipErrorInvalidValue)?;
        let address = pointer.ptr as Address;
        let row_pitch = pointer.pitch;
        let rows = pointer.ysize;
        let (storage, element) = match array.is_null() {
            true => (Storage::Linear(Linear { address, row_pitch, rows, said_on_device }), None),
            false => (Storage::Array(array), Some(Array::named(array)?.element_bytes())),
        };
        let origin = [position.x.saturating_mul(element.unwrap_or(1)), position.y, position.z];
        Ok((Self { storage, origin }, element))
    }

    fn from_driver(
        memory_type: hipMemoryType,
        [host, device]: [Address; 2],
        array: hipArray_t,
        [row_pitch, rows]: [usize; 2],
        origin: [usize; 3],
    ) -> Result<Self> {
        let linear =
            |address, said_on_device| Storage::Linear(Linear { address, row_pitch, rows, said_on_device });
        let storage = match memory_type {
            hipMemoryTypeHost => linear(host, false),
            hipMemoryTypeDevice => linear(device, true),
            hipMemoryTypeUnified | hipMemoryTypeManaged => linear(device, false),
            hipMemoryTypeArray => Storage::Array(array),
            _ => return Err(hipErrorInvalidValue.into()),
        };
        Ok(Self { storage, origin })
    }
}

impl CopyDescription {
    /// The arguments of `hipMemcpy2D`.
    pub fn from_rows(
        (to, to_pitch): (Address, usize),
        (from, from_pitch): (Address, usize),
        [width, height]: [usize; 2],
        kind: hipMemcpyKind,
    ) -> Result<Self> {
        check_kind(kind)?;
        let extent = Extent { width, height, depth: 1 };
        let [to_device, from_device] = ends_on_device(kind);
        ensure(extent.is_empty() || width <= to_pitch.min(from_pitch), hipErrorInvalidPitchValue)?;
        let to = CopyEnd::rows(to, to_pitch, to_device);
        let from = CopyEnd::rows(from, from_pitch, from_device);
        Ok(Self { to, from, extent, prefer_engine: kind == hipMemcpyDeviceToDeviceNoCU })
    }

    pub fn from_runtime(copy: &hipMemcpy3DParms) -> Result<Self> {
        let [to_device, from_device] = ends_on_device(copy.kind);
        let hipExtent { width, height, depth } = copy.extent;
        let (from, from_element) =
            CopyEnd::from_runtime(copy.srcArray, copy.srcPtr, copy.srcPos, from_device)?;
        let (to, to_element) = CopyEnd::from_runtime(copy.dstArray, copy.dstPtr, copy.dstPos, to_device)?;
        let fits =
            |position: hipPos, pointer: hipPitchedPtr| position.x.saturating_add(width) <= pointer.pitch;
        let consistent = match (to_element, from_element) {
            (None, None) => fits(copy.dstPos, copy.dstPtr) && fits(copy.srcPos, copy.srcPtr),
            (Some(to), Some(from)) => to == from,
            _ => true,
        };
        ensure(consistent, hipErrorInvalidValue)?;
        check_kind(copy.kind)?;
        let extent =
            Extent { width: width.saturating_mul(to_element.or(from_element).unwrap_or(1)), height, depth };
        Ok(Self { to, from, extent, prefer_engine: copy.kind == hipMemcpyDeviceToDeviceNoCU })
    }

    pub fn from_driver(copy: &HIP_MEMCPY3D) -> Result<Self> {
        let extent = Extent { width: copy.WidthInBytes, height: copy.Height, depth: copy.Depth };
        // The ends of an empty copy are never looked at.
        let or_unused =
            |end: Result<_>| if extent.is_empty() { end.or(Ok(CopyEnd::rows(0, 0, false))) } else { end };
        let to = or_unused(CopyEnd::from_driver(
            copy.dstMemoryType,
            [copy.dstHost as Address, copy.dstDevice as Address],
            copy.dstArray,
            [copy.dstPitch, copy.dstHeight],
            [copy.dstXInBytes, copy.dstY, copy.dstZ],
        ))?;
        let from = or_unused(CopyEnd::from_driver(
            copy.srcMemoryType,
            [copy.srcHost as Address, copy.srcDevice as Address],
            copy.srcArray,
            [copy.srcPitch, copy.srcHeight],
            [copy.srcXInBytes, copy.srcY, copy.srcZ],
        ))?;
        Ok(Self { to, from, extent, prefer_engine: false })
    }

    pub fn from_driver_2d(copy: &hip_Memcpy2D) -> Result<Self> {
        macro_rules! widened {
            ($($field:ident)*) => { HIP_MEMCPY3D { $($field: copy.$field,)* Depth: 1, ..Default::default() } };
        }
        Self::from_driver(&widened! {
            srcXInBytes srcY srcMemoryType srcHost srcDevice srcArray srcPitch
            dstXInBytes dstY dstMemoryType dstHost dstDevice dstArray dstPitch
            WidthInBytes Height
        })
    }

    /// `None` if there is nothing to do.
    ///
    /// # Safety
    /// As for [`checked_copy`](crate::memory::checked_copy).
    pub unsafe fn check(&self, hip: &Hip) -> Result<Option<MemoryCopy>> {
        let Self { to, from, extent, prefer_engine } = *self;
        if extent.is_empty() {
            return Ok(None);
        }
        let mut target = None;
        let mut source = None;
        let to = to.side(hip, extent, &mut target)?;
        let from = from.side(hip, extent, &mut source)?;
        // SAFETY: the caller's contract.
        let mut copy = unsafe { MemoryCopy::between(to, from, extent) }?;
        copy.prefer_engine = prefer_engine;
        Ok(Some(copy))
    }

    /// # Safety
    /// As for [`checked_copy`](crate::memory::checked_copy).
    pub unsafe fn submit(&self, hip: &Hip, stream: StreamHandle, completion: Completion) -> Result<()> {
        let stream = hip.stream(stream)?;
        if completion == Completion::Queued && stream.is_capturing() {
            // SAFETY: the caller's contract.
            return unsafe { self.capture(hip, stream) };
        }
        // SAFETY: the caller's contract.
        unsafe { self.check(hip) }?.map_or(Ok(()), |copy| submit_copy(stream, &copy, completion))
    }
}
