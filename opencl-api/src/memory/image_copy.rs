//! Reading, writing, copying and filling images.

use rocclr::image::Order as ChannelOrder;
use rocclr::{Command, Fill, Place, Stream};

use super::image::pitched;
use super::transfer::{Site, Transfer};
use super::{Memory, flags};
use crate::command_buffer::Repeatable;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter};

/// `clEnqueueReadImage` or `clEnqueueWriteImage`.
pub fn clEnqueueImageRows<const KIND: cl_command_type>(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    row_pitch: usize,
    slice_pitch: usize,
    pointer: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let memory = queue.image(&image)?;
    let (origin, extent) = memory.image()?.check_box(origin, region)?;
    let place =
        pitched(memory.image()?.description.shape, extent, row_pitch, slice_pitch).filter(|_| pointer != 0);
    let on_host = Site::Host(Place { address: pointer, ..place.ok_or(CL_INVALID_VALUE)? });
    let in_image = Site::Image(memory.share(), origin);
    let (to, from) = match KIND {
        CL_COMMAND_READ_IMAGE => flags::check_host_reads(memory.flags).map(|()| (on_host, in_image))?,
        _ => flags::check_host_writes(memory.flags).map(|()| (in_image, on_host))?,
    };
    Transfer { to, from, extent }.enqueue(queue, KIND, blocking, order)
}

pub fn clEnqueueCopyImage(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: In<[usize; 3]>,
    to_origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let transfer = image_copy(queue, from, to, from_origin, to_origin, region)?;
    transfer.enqueue(queue, CL_COMMAND_COPY_IMAGE, CL_FALSE, order)
}

pub fn image_copy(
    queue: &Queue,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: In<[usize; 3]>,
    to_origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
) -> Result<Transfer> {
    let from = queue.image(&from)?;
    let to = queue.image(&to)?;
    ensure(from.image()?.description.format == to.image()?.description.format, CL_IMAGE_FORMAT_MISMATCH)?;
    let (from_origin, extent) = from.image()?.check_box(from_origin, region)?;
    let (to_origin, _) = to.image()?.check_box(to_origin, region)?;
    let region = region.read()?;
    let are_apart = (0..3).any(|axis| from_origin[axis].abs_diff(to_origin[axis]) >= region[axis]);
    ensure(from != to || are_apart, CL_MEM_COPY_OVERLAP)?;
    let to = Site::Image(to.share(), to_origin);
    let from = Site::Image(from.share(), from_origin);
    Ok(Transfer { to, from, extent })
}

/// A copy from an image to a buffer.
pub fn image_to_buffer(
    queue: &Queue,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    offset: usize,
) -> Result<Transfer> {
    let image = queue.image(&image)?;
    let buffer = queue.buffer(&buffer)?;
    ensure(image.parent.as_ref().is_none_or(|(parent, _)| **parent != *buffer), CL_INVALID_MEM_OBJECT)?;
    let (origin, extent) = image.image()?.check_box(origin, region)?;
    buffer.check_range(offset, extent.bytes())?;
    let to = Site::Buffer(buffer.share(), Place::dense(offset, extent));
    Ok(Transfer { to, from: Site::Image(image.share(), origin), extent })
}

pub fn clEnqueueCopyImageToBuffer(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    offset: usize,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let transfer = image_to_buffer(queue, image, buffer, origin, region, offset)?;
    transfer.enqueue(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, CL_FALSE, order)
}

pub fn clEnqueueCopyBufferToImage(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: usize,
    origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let transfer = image_to_buffer(queue, image, buffer, origin, region, offset)?.reversed();
    transfer.enqueue(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, CL_FALSE, order)
}

pub fn clEnqueueFillImage(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    colour: In<[u32; 4]>,
    origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let fill = image_fill(queue, image, colour, origin, region)?;
    queue.admit(CL_COMMAND_FILL_IMAGE, &order)?.submit(Submitter::GoesOn, fill)
}

pub fn image_fill(
    queue: &Queue,
    image: Handle<Memory>,
    colour: In<[u32; 4]>,
    origin: In<[usize; 3]>,
    region: In<[usize; 3]>,
) -> Result<impl Repeatable + use<>> {
    let memory = queue.image(&image)?.share();
    let format = memory.image()?.description.format;
    let colour = match format.order {
        // SAFETY: for such an image, the program gives just one float.
        ChannelOrder::Depth => [unsafe { colour.cast::<u32>() }.read()?; 4],
        _ => colour.read()?,
    };
    let (origin, _) = memory.image()?.check_box(origin, region)?;
    let region = region.read()?;
    Ok(move |stream: Stream| {
        let fill = Fill::of_image(&memory.texels(stream, true)?, origin, region, format.pack(colour))?;
        Ok(stream.submit(Command::Fill(&fill))?)
    })
}
