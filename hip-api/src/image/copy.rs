//! The copies that take an array as an argument. Offsets and widths count bytes.

use rocclr::Extent;

use super::array::{Array, ArrayHandle};
use crate::memory::Completion::{self, Awaited, Queued};
use crate::memory::{CopyDescription, CopyEnd, Storage, check_kind, ends_on_device, submit_copy};
use crate::prelude::*;
use crate::stream::per_thread_twins;

fn in_array(array: ArrayHandle, x: usize, y: usize) -> CopyEnd {
    CopyEnd { storage: Storage::Array(array.raw()), origin: [x, y, 0] }
}

fn describe(to: CopyEnd, from: CopyEnd, [width, height]: [usize; 2]) -> CopyDescription {
    CopyDescription { to, from, extent: Extent { width, height, depth: 1 }, prefer_engine: false }
}

/// The 2D calls check each end even for an empty box, and have their own codes.
fn array_end(array: ArrayHandle, [x, y]: [usize; 2], [width, height]: [usize; 2]) -> Result<CopyEnd> {
    let description = *array.lock()?.image.description();
    let whole = description.extent_of(description.size);
    ensure(
        x.saturating_add(width) <= whole.width && y.saturating_add(height) <= whole.height,
        hipErrorInvalidValue,
    )?;
    Ok(in_array(array, x, y))
}

fn rows_end(address: Address, pitch: usize, width: usize, on_device: bool) -> Result<CopyEnd> {
    ensure(address != 0, hipErrorInvalidValue)?;
    ensure(pitch >= width.max(1), hipErrorInvalidPitchValue)?;
    Ok(CopyEnd::rows(address, pitch, on_device))
}

fn to_array(
    (to, origin): (ArrayHandle, [usize; 2]),
    (from, pitch): (Address, usize),
    size: [usize; 2],
    kind: hipMemcpyKind,
) -> Result<CopyDescription> {
    check_kind(kind)?;
    let from = rows_end(from, pitch, size[0], ends_on_device(kind)[1])?;
    Ok(describe(array_end(to, origin, size)?, from, size))
}

fn from_array(
    (to, pitch): (Address, usize),
    (from, origin): (ArrayHandle, [usize; 2]),
    size: [usize; 2],
    kind: hipMemcpyKind,
) -> Result<CopyDescription> {
    check_kind(kind)?;
    let from = array_end(from, origin, size)?;
    Ok(describe(rows_end(to, pitch, size[0], ends_on_device(kind)[0])?, from, size))
}

#[entry]
pub fn hipMemcpy2DToArrayAsync(
    hip: &Hip,
    to: ArrayHandle,
    x: usize,
    y: usize,
    from: Address,
    pitch: usize,
    width: usize,
    height: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    let copy = to_array((to, [x, y]), (from, pitch), [width, height], kind)?;
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy.submit(hip, stream, Queued) }.recode(hipErrorContextIsDestroyed, hipErrorInvalidValue)
}

#[entry]
pub fn hipMemcpy2DFromArrayAsync(
    hip: &Hip,
    to: Address,
    pitch: usize,
    from: ArrayHandle,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    let copy = from_array((to, pitch), (from, [x, y]), [width, height], kind)?;
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy.submit(hip, stream, Queued) }.recode(hipErrorContextIsDestroyed, hipErrorInvalidValue)
}

per_thread_twins! {
    hipMemcpy2DToArrayAsync_spt = hipMemcpy2DToArrayAsync(to: ArrayHandle, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize, kind: hipMemcpyKind; stream;);
    hipMemcpy2DFromArrayAsync_spt = hipMemcpy2DFromArrayAsync(to: Address, pitch: usize, from: ArrayHandle, x: usize, y: usize, width: usize, height: usize, kind: hipMemcpyKind; stream;);
}

#[entry]
pub fn hipMemcpy2DArrayToArray(
    hip: &Hip,
    to: ArrayHandle,
    to_x: usize,
    to_y: usize,
    from: ArrayHandle,
    from_x: usize,
    from_y: usize,
    width: usize,
    height: usize,
    kind: hipMemcpyKind,
) -> Result<()> {
    check_kind(kind)?;
    let size = [width, height];
    let from = array_end(from, [from_x, from_y], size)?;
    // SAFETY: HIP's contract for the program's pointers.
    unsafe {
        describe(array_end(to, [to_x, to_y], size)?, from, size).submit(hip, StreamHandle::NULL, Awaited)
    }
}

/// Copies `count` bytes that run on from row to row of an array: the rest of a row, whole rows, and the start of one.
/// `order` is given a part's end in the array and its end in memory, and returns the destination and the source.
///
/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn copy_run(
    hip: &Hip,
    (array, [x, y]): (ArrayHandle, [usize; 2]),
    (address, on_device): (Address, bool),
    count: usize,
    stream: StreamHandle,
    order: fn(CopyEnd, CopyEnd) -> (CopyEnd, CopyEnd),
) -> Result<()> {
    let stream = hip.stream(stream)?;
    let found = Array::named(array.raw())?;
    let row = found.layout.extent.width * found.element_bytes();
    ensure(x < row, hipErrorInvalidValue)?;
    let head = count.min((row - x) % row);
    let rows = (count - head) / row;
    let tail = (count - head) % row;
    let second = y.saturating_add((x > 0).into());
    let parts = [
        ([x, y], 0, [head, 1]),
        ([0, second], head, [row, rows]),
        ([0, second.saturating_add(rows)], count - tail, [tail, 1]),
    ];
    let checked = parts.into_iter().map(|([x, y], offset, size)| {
        let memory = CopyEnd { origin: [offset, 0, 0], ..CopyEnd::rows(address, row, on_device) };
        let (to, from) = order(in_array(array, x, y), memory);
        // SAFETY: the caller's contract.
        unsafe { describe(to, from, size).check(hip) }
    });
    checked
        .collect::<Result<Vec<_>>>()?
        .iter()
        .flatten()
        .try_for_each(|copy| submit_copy(stream, copy, Awaited))
}

#[entry]
pub fn hipMemcpyToArray(
    hip: &Hip,
    to: ArrayHandle,
    x: usize,
    y: usize,
    from: Address,
    count: usize,
    kind: hipMemcpyKind,
) -> Result<()> {
    check_kind(kind)?;
    let from = (from, ends_on_device(kind)[1]);
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_run(hip, (to, [x, y]), from, count, StreamHandle::NULL, |array, memory| (array, memory)) }
}

macro_rules! awaited_copies {
    ($($to_array:ident, $from_array:ident, $run_from_array:ident: $stream:expr;)*) => {$(
        #[entry]
        pub fn $to_array(
            hip: &Hip, to: ArrayHandle, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize,
            kind: hipMemcpyKind,
        ) -> Result<()> {
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { to_array((to, [x, y]), (from, pitch), [width, height], kind)?.submit(hip, $stream, Awaited) }
        }

        #[entry]
        pub fn $from_array(
            hip: &Hip, to: Address, pitch: usize, from: ArrayHandle, x: usize, y: usize, width: usize, height: usize,
            kind: hipMemcpyKind,
        ) -> Result<()> {
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { from_array((to, pitch), (from, [x, y]), [width, height], kind)?.submit(hip, $stream, Awaited) }
        }

        #[entry]
        pub fn $run_from_array(
            hip: &Hip, to: Address, from: ArrayHandle, x: usize, y: usize, count: usize, kind: hipMemcpyKind,
        ) -> Result<()> {
            check_kind(kind)?;
            let to = (to, ends_on_device(kind)[0]);
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { copy_run(hip, (from, [x, y]), to, count, $stream, |array, memory| (memory, array)) }
        }
    )*};
}

awaited_copies! {
    hipMemcpy2DToArray, hipMemcpy2DFromArray, hipMemcpyFromArray: StreamHandle::NULL;
    hipMemcpy2DToArray_spt, hipMemcpy2DFromArray_spt, hipMemcpyFromArray_spt: StreamHandle::PER_THREAD;
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn copy_row(
    hip: &Hip,
    [to, from]: [CopyEnd; 2],
    size: usize,
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    // SAFETY: the caller's contract.
    unsafe { describe(to, from, [size, 1]).submit(hip, stream, completion) }
}

fn on_host(address: Address) -> CopyEnd {
    CopyEnd::rows(address, 0, false)
}

fn on_device(address: Address) -> CopyEnd {
    CopyEnd::rows(address, 0, true)
}

#[entry]
pub fn hipMemcpyHtoA(hip: &Hip, to: ArrayHandle, offset: usize, from: Address, size: usize) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, [in_array(to, offset, 0), on_host(from)], size, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpyHtoAAsync(
    hip: &Hip,
    to: ArrayHandle,
    offset: usize,
    from: Address,
    size: usize,
    stream: StreamHandle,
) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, [in_array(to, offset, 0), on_host(from)], size, stream, Queued) }
}

#[entry]
pub fn hipMemcpyAtoH(hip: &Hip, to: Address, from: ArrayHandle, offset: usize, size: usize) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, [on_host(to), in_array(from, offset, 0)], size, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpyAtoHAsync(
    hip: &Hip,
    to: Address,
    from: ArrayHandle,
    offset: usize,
    size: usize,
    stream: StreamHandle,
) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, [on_host(to), in_array(from, offset, 0)], size, stream, Queued) }
}

#[entry]
pub fn hipMemcpyDtoA(hip: &Hip, to: ArrayHandle, offset: usize, from: Address, size: usize) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, [in_array(to, offset, 0), on_device(from)], size, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpyAtoD(hip: &Hip, to: Address, from: ArrayHandle, offset: usize, size: usize) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, [on_device(to), in_array(from, offset, 0)], size, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpyAtoA(
    hip: &Hip,
    to: ArrayHandle,
    to_offset: usize,
    from: ArrayHandle,
    from_offset: usize,
    size: usize,
) -> Result<()> {
    let ends = [in_array(to, to_offset, 0), in_array(from, from_offset, 0)];
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy_row(hip, ends, size, StreamHandle::NULL, Awaited) }
}
