//! OpenCL's names for the core's image shapes and formats.

use rocclr::image::{Channel, Format, Order, Shape};

use super::flags;
use crate::context::Context;
use crate::prelude::*;

#[rustfmt::skip]
const ORDERS: [(cl_channel_order, Order); 12] = [
    (CL_R, Order::R), (CL_A, Order::A), (CL_RG, Order::Rg), (CL_RA, Order::Ra), (CL_RGB, Order::Rgb),
    (CL_RGBA, Order::Rgba), (CL_BGRA, Order::Bgra), (CL_ARGB, Order::Argb), (CL_sRGBA, Order::Srgba),
    (CL_INTENSITY, Order::Intensity), (CL_LUMINANCE, Order::Luminance), (CL_DEPTH, Order::Depth),
];

#[rustfmt::skip]
const CHANNELS: [(cl_channel_type, Channel); 15] = [
    (CL_SNORM_INT8, Channel::Snorm8), (CL_SNORM_INT16, Channel::Snorm16),
    (CL_UNORM_INT8, Channel::Unorm8), (CL_UNORM_INT16, Channel::Unorm16),
    (CL_SIGNED_INT8, Channel::Sint8), (CL_SIGNED_INT16, Channel::Sint16), (CL_SIGNED_INT32, Channel::Sint32),
    (CL_UNSIGNED_INT8, Channel::Uint8), (CL_UNSIGNED_INT16, Channel::Uint16), (CL_UNSIGNED_INT32, Channel::Uint32),
    (CL_HALF_FLOAT, Channel::Half), (CL_FLOAT, Channel::Float),
    (CL_UNORM_SHORT_555, Channel::Unorm555), (CL_UNORM_SHORT_565, Channel::Unorm565),
    (CL_UNORM_INT_101010, Channel::Unorm101010),
];

pub fn shape(kind: cl_mem_object_type) -> Option<Shape> {
    Some(match kind {
        CL_MEM_OBJECT_IMAGE1D => Shape::D1,
        CL_MEM_OBJECT_IMAGE1D_BUFFER => Shape::D1Buffer,
        CL_MEM_OBJECT_IMAGE1D_ARRAY => Shape::D1Array,
        CL_MEM_OBJECT_IMAGE2D => Shape::D2,
        CL_MEM_OBJECT_IMAGE2D_ARRAY => Shape::D2Array,
        CL_MEM_OBJECT_IMAGE3D => Shape::D3,
        _ => return None,
    })
}

/// The inverse of [`shape`] and [`translate`].
pub fn names(wanted: Shape, format: Format) -> Option<(cl_mem_object_type, cl_image_format)> {
    let kind =
        (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).find(|&kind| shape(kind) == Some(wanted))?;
    let image_channel_order = ORDERS.iter().find(|(_, order)| *order == format.order)?.0;
    let image_channel_data_type = CHANNELS.iter().find(|(_, channel)| *channel == format.channel)?.0;
    Some((kind, cl_image_format { image_channel_order, image_channel_data_type }))
}

/// Whether OpenCL defines this pairing, whatever the hardware has.
fn is_defined(order: cl_channel_order, channel: cl_channel_type) -> bool {
    let is_packed = matches!(channel, CL_UNORM_SHORT_555 | CL_UNORM_SHORT_565 | CL_UNORM_INT_101010);
    let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&channel);
    let is_plain = (CL_SNORM_INT8..=CL_FLOAT).contains(&channel) && !is_packed;
    match order {
        CL_R | CL_A | CL_RG | CL_RA | CL_Rx | CL_RGx => is_plain,
        CL_RGBA => is_plain || channel == CL_UNORM_INT_101010_2,
        CL_RGB | CL_RGBx => is_packed,
        CL_BGRA | CL_ARGB | CL_ABGR => {
            matches!(channel, CL_UNORM_INT8 | CL_SNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8)
        }
        CL_INTENSITY | CL_LUMINANCE => is_plain && !is_integer,
        CL_DEPTH => matches!(channel, CL_UNORM_INT16 | CL_FLOAT),
        CL_sRGB | CL_sRGBx | CL_sRGBA | CL_sBGRA => channel == CL_UNORM_INT8,
        _ => false,
    }
}

/// The inner `None` is a format that OpenCL defines and no AMD GPU has.
pub fn translate(format: cl_image_format) -> Result<Option<Format>> {
    let order = format.image_channel_order;
    let channel = format.image_channel_data_type;
    ensure(is_defined(order, channel), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
    let order = ORDERS.iter().find(|(name, _)| *name == order);
    let channel = CHANNELS.iter().find(|(name, _)| *name == channel);
    Ok(order.zip(channel).map(|(&(_, order), &(_, channel))| Format { order, channel }))
}

/// Whether every device that has images has these, for the access that `flags` ask for.
pub fn is_supported(context: &Context, flags: cl_mem_flags, shape: Shape, format: Format) -> bool {
    // The hardware has depth images of two shapes, and does not encode sRGB when a kernel writes.
    let is_offered = match format.order {
        Order::Depth => matches!(shape, Shape::D2 | Shape::D2Array),
        Order::Srgba => flags & (CL_MEM_WRITE_ONLY | CL_MEM_KERNEL_READ_AND_WRITE) == 0,
        _ => true,
    };
    let capabilities = context.devices.iter().filter(|device| device.has_images());
    let mut capabilities = capabilities.map(|device| device.gpu.image_capability(shape, format)).peekable();
    is_offered
        && capabilities.peek().is_some()
        && capabilities.all(|capability| {
            capability.is_ok_and(|can| can.read && (flags & CL_MEM_READ_ONLY != 0 || can.write))
        })
}

pub fn clGetSupportedImageFormats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    room: cl_uint,
    formats: Out<[cl_uint; 2]>,
    count: Out<cl_uint>,
) -> Result<()> {
    let context = context.get()?;
    let shape = shape(kind).ok_or(CL_INVALID_VALUE)?;
    flags::check(flags)?;
    ensure(formats.is_null() || room != 0, CL_INVALID_VALUE)?;
    let mut found = Vec::new();
    for (order_name, order) in ORDERS {
        for (channel_name, channel) in CHANNELS {
            if is_defined(order_name, channel_name)
                && is_supported(context, flags, shape, Format { order, channel })
            {
                found.push([order_name, channel_name]);
            }
        }
    }
    // SAFETY: OpenCL's contract gives the list that much room.
    unsafe { formats.set_first(&found, room as usize) };
    count.set_if_wanted(found.len() as cl_uint);
    Ok(())
}
