//! Reading, writing, copying and filling buffers.

use rocclr::{Command, Extent, Fill, Place, Stream};

use super::transfer::{Site, Transfer};
use super::{Memory, flags};
use crate::command_buffer::Repeatable;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter};

/// A box as the rectangle calls give it.
struct Rectangle {
    place: Place,
    span: usize,
}

impl Rectangle {
    fn new(origin: In<[usize; 3]>, extent: Extent, row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        let row_pitch = if row_pitch == 0 { extent.width } else { row_pitch };
        let slice = row_pitch.checked_mul(extent.height).ok_or(CL_INVALID_VALUE)?;
        let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch };
        ensure(!extent.is_empty() && row_pitch >= extent.width && slice_pitch >= slice, CL_INVALID_VALUE)?;
        let place = Place { address: 0, row_pitch, slice_pitch }.at(origin.read()?);
        Ok(Self { place, span: place.span(extent).ok_or(CL_INVALID_VALUE)? })
    }

    fn linear(offset: usize, span: usize) -> Self {
        Self { place: Place::linear(offset), span }
    }

    fn in_buffer(&self, buffer: &Object<Memory>) -> Result<Site> {
        buffer.check_range(self.place.address, self.span)?;
        Ok(Site::Buffer(buffer.share(), self.place))
    }

    fn on_host(&self, pointer: usize) -> Result<Site> {
        let address = pointer.checked_add(self.place.address).filter(|_| pointer != 0);
        Ok(Site::Host(Place { address: address.ok_or(CL_INVALID_VALUE)?, ..self.place }))
    }
}

fn extent(region: In<[usize; 3]>) -> Result<Extent> {
    region.read().map(|[width, height, depth]| Extent { width, height, depth })
}

/// Whether two boxes of one size share a byte. Both lists of rows ascend, so one pass decides.
fn overlap(places: [Place; 2], extent: Extent) -> bool {
    let [mut first, mut second] =
        places.map(|place| extent.rows().map(move |row| place.at(row).address).peekable());
    while let (Some(&one), Some(&other)) = (first.peek(), second.peek()) {
        if one.abs_diff(other) < extent.width {
            return true;
        }
        let lower = if one < other { &mut first } else { &mut second };
        lower.next();
    }
    false
}

fn copy(
    (to, to_box): (&Object<Memory>, Rectangle),
    (from, from_box): (&Object<Memory>, Rectangle),
    extent: Extent,
) -> Result<Transfer> {
    let transfer = Transfer { to: to_box.in_buffer(to)?, from: from_box.in_buffer(from)?, extent };
    if let Some((to_storage, to_start)) = to.storage()
        && let Some((from_storage, from_start)) = from.storage()
        && std::ptr::eq(to_storage, from_storage)
    {
        let places = [to_box.place.at([to_start, 0, 0]), from_box.place.at([from_start, 0, 0])];
        ensure(!overlap(places, extent), CL_MEM_COPY_OVERLAP)?;
    }
    Ok(transfer)
}

/// A read or a write, by `kind`.
fn exchange(
    kind: cl_command_type,
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    boxes: Result<([Rectangle; 2], Extent)>,
    pointer: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let ([in_buffer, on_host], extent) = boxes?;
    let in_buffer = in_buffer.in_buffer(buffer)?;
    let on_host = on_host.on_host(pointer)?;
    let (to, from) = match kind {
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT => {
            flags::check_host_reads(buffer.flags).map(|()| (on_host, in_buffer))?
        }
        _ => flags::check_host_writes(buffer.flags).map(|()| (in_buffer, on_host))?,
    };
    Transfer { to, from, extent }.enqueue(queue, kind, blocking, order)
}

fn ranges(offset: usize, size: usize) -> Result<([Rectangle; 2], Extent)> {
    Ok(([offset, 0].map(|start| Rectangle::linear(start, size)), Extent::linear(size)))
}

/// `pitches` are of the rows and the slices of the first box, and then of the second.
fn rectangles(
    origins: [In<[usize; 3]>; 2],
    region: In<[usize; 3]>,
    pitches: [usize; 4],
) -> Result<([Rectangle; 2], Extent)> {
    let extent = extent(region)?;
    let first = Rectangle::new(origins[0], extent, pitches[0], pitches[1])?;
    Ok(([first, Rectangle::new(origins[1], extent, pitches[2], pitches[3])?], extent))
}

pub fn clEnqueueReadBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    pointer: usize,
    order: Order,
) -> Result<()> {
    exchange(CL_COMMAND_READ_BUFFER, queue, buffer, blocking, ranges(offset, size), pointer, order)
}

pub fn clEnqueueWriteBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    pointer: usize,
    order: Order,
) -> Result<()> {
    exchange(CL_COMMAND_WRITE_BUFFER, queue, buffer, blocking, ranges(offset, size), pointer, order)
}

/// `clEnqueueReadBufferRect` or `clEnqueueWriteBufferRect`.
pub fn clEnqueueBufferRect<const KIND: cl_command_type>(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    origin: In<[usize; 3]>,
    host_origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    pointer: usize,
    order: Order,
) -> Result<()> {
    let boxes =
        rectangles([origin, host_origin], region, [row_pitch, slice_pitch, host_row_pitch, host_slice_pitch]);
    exchange(KIND, queue, buffer, blocking, boxes, pointer, order)
}

pub fn clEnqueueCopyBuffer(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let transfer = buffer_copy(queue, from, to, from_offset, to_offset, size)?;
    transfer.enqueue(queue, CL_COMMAND_COPY_BUFFER, CL_FALSE, order)
}

#[inline]
pub fn buffer_copy(
    queue: &Queue,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
) -> Result<Transfer> {
    let from = (queue.buffer(&from)?, Rectangle::linear(from_offset, size));
    let to = (queue.buffer(&to)?, Rectangle::linear(to_offset, size));
    copy(to, from, Extent::linear(size))
}

pub fn clEnqueueCopyBufferRect(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: In<[usize; 3]>,
    to_origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let pitches = [from_row_pitch, from_slice_pitch, to_row_pitch, to_slice_pitch];
    let transfer = rectangle_copy(queue, from, to, [from_origin, to_origin], region, pitches)?;
    transfer.enqueue(queue, CL_COMMAND_COPY_BUFFER_RECT, CL_FALSE, order)
}

/// The source's origin and pitches come first.
pub fn rectangle_copy(
    queue: &Queue,
    from: Handle<Memory>,
    to: Handle<Memory>,
    origins: [In<[usize; 3]>; 2],
    region: In<[usize; 3]>,
    pitches: [usize; 4],
) -> Result<Transfer> {
    let from = queue.buffer(&from)?;
    let to = queue.buffer(&to)?;
    let ([source, target], extent) = rectangles(origins, region, pitches)?;
    let share_a_pitch = source.place.row_pitch == target.place.row_pitch
        || source.place.slice_pitch == target.place.slice_pitch;
    ensure(from != to || share_a_pitch, CL_INVALID_VALUE)?;
    copy((to, target), (from, source), extent)
}

/// What a buffer or shared virtual memory is filled with.
pub(super) struct Pattern(Vec<u8>);

impl Pattern {
    /// For a range from `start` on.
    ///
    /// # Safety
    /// The call's contract must make `period` the length of `bytes`.
    pub unsafe fn new(bytes: In<u8>, period: usize, start: usize, size: usize) -> Result<Self> {
        let fits = start.is_multiple_of(period) && size.is_multiple_of(period);
        ensure(period.is_power_of_two() && period <= 128 && fits, CL_INVALID_VALUE)?;
        // SAFETY: the caller's contract.
        Ok(Self(unsafe { bytes.list(period) }?.to_vec()))
    }

    pub fn fill(&self, stream: Stream, address: usize, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // The core's patterns end at 16 bytes, so a longer one is filled in as columns of that width.
        for (index, column) in self.0.chunks(16).enumerate() {
            let place = Place { address: address + 16 * index, row_pitch: self.0.len(), slice_pitch: 0 };
            let extent = Extent { width: column.len(), height: size / self.0.len(), depth: 1 };
            stream.submit(Command::Fill(&Fill::new(place, extent, column)?))?;
        }
        Ok(())
    }
}

pub fn clEnqueueFillBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    pattern: In<u8>,
    period: usize,
    offset: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    // SAFETY: OpenCL's contract makes the period the size of the pattern.
    let fill = unsafe { buffer_fill(queue, buffer, pattern, period, offset, size) }?;
    queue.admit(CL_COMMAND_FILL_BUFFER, &order)?.submit(Submitter::GoesOn, fill)
}

/// # Safety
/// The call's contract must make `period` the length of `pattern`.
#[inline]
pub unsafe fn buffer_fill(
    queue: &Queue,
    buffer: Handle<Memory>,
    pattern: In<u8>,
    period: usize,
    offset: usize,
    size: usize,
) -> Result<impl Repeatable + use<>> {
    let buffer = queue.buffer(&buffer)?.share();
    // SAFETY: the caller's contract.
    let pattern = unsafe { Pattern::new(pattern, period, offset, size) }?;
    ensure(offset <= buffer.size && size <= buffer.size - offset, CL_INVALID_VALUE)?;
    Ok(move |stream: Stream| pattern.fill(stream, buffer.device_address(stream.device())? + offset, size))
}

/// A buffer that has memory keeps it, since all of its context's devices reach that.
pub fn clEnqueueMigrateMemObjects(
    queue: Handle<Queue>,
    count: cl_uint,
    objects: In<Handle<Memory>>,
    flags: cl_mem_migration_flags,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let objects = unsafe { abi::items(&objects, count) }?;
    let objects = objects.iter().map(|object| Ok(queue.memory(object)?.share()));
    let objects = objects.collect::<Result<Vec<_>>>()?;
    flags::check_migration(flags)?;
    queue.admit(CL_COMMAND_MIGRATE_MEM_OBJECTS, &order)?.submit(Submitter::GoesOn, move |stream| {
        if flags & CL_MIGRATE_MEM_OBJECT_HOST != 0 {
            return Ok(());
        }
        // Asking where an object is puts it on the device.
        for object in &objects {
            match object.storage() {
                Some(_) => _ = object.device_address(stream.device())?,
                None => _ = object.texels(stream, false)?,
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn boxes_overlap_exactly_if_they_share_a_byte(
            width in 1..5usize, height in 1..4usize, depth in 1..3usize,
            layouts in [(0..30usize, 0..8usize, 0..20usize), (0..30usize, 0..8usize, 0..20usize)],
        ) {
            let extent = Extent { width, height, depth };
            let places = layouts.map(|(address, row_gap, slice_gap)| {
                Place { address, row_pitch: width + row_gap, slice_pitch: (width + row_gap) * height + slice_gap }
            });
            let [first, second] = places.map(|place| {
                extent.rows().flat_map(|row| (place.at(row).address..).take(width)).collect::<HashSet<_>>()
            });
            prop_assert_eq!(overlap(places, extent), !first.is_disjoint(&second));
        }
    }
}
