//! Batches of copies.

use std::ptr::null_mut;

use rocclr::{Extent, Place};

use super::Completion::Queued;
use super::{CopyDescription, checked_copy, submit_copy};
use crate::image::ArrayHandle;
use crate::prelude::*;

/// Checks the indices at which each of a batch's attributes starts to apply: from 0, and rising.
pub(super) fn check_starts(starts: &[usize], count: usize) -> Result<()> {
    let is_rising = starts.is_sorted_by(|earlier, later| earlier < later);
    let is_inside =
        starts.first().is_none_or(|&first| first == 0) && starts.last().is_none_or(|&last| last < count);
    ensure(is_rising && is_inside, hipErrorInvalidValue)
}

/// Whether the source may be gone once the call has returned.
fn is_ephemeral(access: hipMemcpySrcAccessOrder, flags: hipMemcpyFlags) -> Result<bool> {
    ensure(
        (hipMemcpySrcAccessOrderStream..=hipMemcpySrcAccessOrderAny).contains(&access),
        hipErrorInvalidValue,
    )?;
    // The others ask for a swap or an indirect copy, which only some copy engines have.
    const HINTS: hipMemcpyFlags = hipMemcpyFlagPreferOverlapWithCompute | hipMemcpyFlagExtPreferCE;
    ensure(flags & !HINTS == 0, hipErrorNotSupported)?;
    Ok(access == hipMemcpySrcAccessOrderDuringApiCall)
}

/// Checks every copy before any is queued, and says which one is at fault.
fn check_each<T>(count: usize, failed: &Out<usize>, check: impl Fn(usize) -> Result<T>) -> Result<Vec<T>> {
    ensure(count != 0, hipErrorInvalidValue)?;
    (0..count).map(|index| check(index).inspect_err(|_| failed.set_if_wanted(index))).collect()
}

#[entry]
pub fn hipMemcpyBatchAsync(
    hip: &Hip,
    to: In<Address>,
    from: In<Address>,
    sizes: In<usize>,
    count: usize,
    attributes: In<hipMemcpyAttributes>,
    starts: In<usize>,
    attribute_count: usize,
    failed: Out<usize>,
    stream: StreamHandle,
) -> Result<()> {
    failed.set_if_wanted(usize::MAX);
    // SAFETY: the two counts are the lists' lengths.
    let (to, from, sizes, attributes, starts) = unsafe {
        (
            to.list(count)?,
            from.list(count)?,
            sizes.list(count)?,
            attributes.list(attribute_count)?,
            starts.list(attribute_count)?,
        )
    };
    check_starts(starts, count)?;
    let mut must_wait = false;
    for attributes in attributes {
        must_wait |= is_ephemeral(attributes.srcAccessOrder, attributes.flags)?;
    }
    let stream = hip.stream(stream)?;
    let copies = check_each(count, &failed, |index| {
        let extent = Extent::linear(sizes[index]);
        // SAFETY: HIP's contract for the program's pointers.
        unsafe {
            checked_copy(hip, Place::linear(to[index]), Place::linear(from[index]), extent, hipMemcpyDefault)
        }
    })?;
    for copy in copies.iter().flatten() {
        submit_copy(stream, copy, Queued)?;
    }
    if must_wait {
        stream.synchronize()?;
    }
    Ok(())
}

/// One end of a copy, as `hipMemcpy3DParms` has it.
struct End {
    array: hipArray_t,
    position: hipPos,
    pointer: hipPitchedPtr,
}

impl End {
    /// A pointer's rows and layers are counted in elements, and are tight if their size is 0.
    fn of(operand: &hipMemcpy3DOperand, extent: hipExtent, element_bytes: usize) -> Result<Self> {
        match operand.type_ {
            hipMemcpyOperandTypePointer => {
                // SAFETY: the type says which member is set.
                let given = unsafe { operand.op.ptr };
                let xsize = if given.rowLength == 0 { extent.width } else { given.rowLength };
                let ysize = if given.layerHeight == 0 { extent.height } else { given.layerHeight };
                let pointer = hipPitchedPtr {
                    ptr: given.ptr,
                    pitch: xsize.saturating_mul(element_bytes),
                    xsize,
                    ysize,
                };
                Ok(Self { array: null_mut(), position: hipPos::default(), pointer })
            }
            hipMemcpyOperandTypeArray => {
                // SAFETY: as above.
                let given = unsafe { operand.op.array };
                let hipOffset3D { x, y, z } = given.offset;
                Ok(Self {
                    array: given.array,
                    position: hipPos { x, y, z },
                    pointer: hipPitchedPtr::default(),
                })
            }
            _ => Err(hipErrorInvalidValue.into()),
        }
    }
}

fn described(copy: &hipMemcpy3DBatchOp) -> Result<CopyDescription> {
    let element_bytes = match [&copy.src, &copy.dst]
        .into_iter()
        .find(|end| end.type_ == hipMemcpyOperandTypeArray)
    {
        // SAFETY: the type says which member is set.
        Some(end) => ArrayHandle::from_bits(unsafe { end.op.array.array } as usize).lock()?.element_bytes(),
        None => 1,
    };
    let from = End::of(&copy.src, copy.extent, element_bytes)?;
    let to = End::of(&copy.dst, copy.extent, element_bytes)?;
    CopyDescription::from_runtime(&hipMemcpy3DParms {
        srcArray: from.array,
        srcPos: from.position,
        srcPtr: from.pointer,
        dstArray: to.array,
        dstPos: to.position,
        dstPtr: to.pointer,
        extent: copy.extent,
        kind: hipMemcpyDefault,
    })
}

#[entry]
pub fn hipMemcpy3DBatchAsync(
    hip: &Hip,
    count: usize,
    copies: In<hipMemcpy3DBatchOp>,
    failed: Out<usize>,
    flags: u64,
    stream: StreamHandle,
) -> Result<()> {
    failed.set_if_wanted(usize::MAX);
    ensure(flags == 0, hipErrorInvalidValue)?;
    // SAFETY: `count` is the list's length.
    let copies = unsafe { copies.list(count) }?;
    let ephemeral =
        check_each(count, &failed, |index| is_ephemeral(copies[index].srcAccessOrder, copies[index].flags))?;
    let copies = check_each(count, &failed, |index| described(&copies[index]))?;
    for (index, copy) in copies.iter().enumerate() {
        // SAFETY: HIP's contract for the program's pointers.
        unsafe { copy.submit(hip, stream, Queued) }.inspect_err(|_| failed.set_if_wanted(index))?;
    }
    if ephemeral.contains(&true) {
        hip.stream(stream)?.synchronize()?;
    }
    Ok(())
}
