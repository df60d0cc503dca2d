//! Making and describing images.

use rocclr::image::{Description, ROW_ALIGNMENT, Shape};
use rocclr::{Extent, Place};

use super::texels::Replicas;
use super::transfer::{Site, Transfer};
use super::{Contents, Memory, flags, format};
use crate::context::Context;
use crate::prelude::*;
use crate::sharing::Import;

pub struct Image {
    pub(super) kind: cl_mem_object_type,
    pub(super) format: cl_image_format,
    pub(super) description: Description,
    /// How the texels lie in the program's memory or in the buffer, from address 0.
    pub(super) layout: Place,
    pub(super) replicas: Replicas,
}

/// `cl_image_desc`.
#[repr(C)]
pub struct Descriptor {
    kind: cl_mem_object_type,
    size: [usize; 3],
    layers: usize,
    row_pitch: usize,
    slice_pitch: usize,
    levels: cl_uint,
    samples: cl_uint,
    parent: Handle<Memory>,
}

impl Image {
    pub(super) fn texel_bytes(&self) -> usize {
        self.description.format.texel_bytes()
    }

    pub(super) fn has_slices(&self) -> bool {
        matches!(self.description.shape, Shape::D1Array | Shape::D2Array | Shape::D3)
    }

    pub(super) fn check_box(
        &self,
        origin: In<[usize; 3]>,
        region: In<[usize; 3]>,
    ) -> Result<([usize; 3], Extent)> {
        let origin = origin.read()?;
        let region = region.read()?;
        let fits = |axis: usize| {
            region[axis] != 0 && origin[axis].saturating_add(region[axis]) <= self.description.size[axis]
        };
        ensure((0..3).all(fits), CL_INVALID_VALUE).map(|()| (origin, self.description.extent_of(region)))
    }

    /// OpenCL's row and slice pitch of a place.
    pub(super) fn pitches(&self, place: Place) -> [usize; 2] {
        match self.description.shape {
            Shape::D1Array => [place.row_pitch; 2],
            Shape::D2Array | Shape::D3 => [place.row_pitch, place.slice_pitch],
            _ => [place.row_pitch, 0],
        }
    }
}

/// The place of a box at OpenCL's pitches, where 0 leaves no gap. `None` if they are too small.
pub(super) fn pitched(shape: Shape, extent: Extent, row_pitch: usize, slice_pitch: usize) -> Option<Place> {
    let at_least = |pitch, least| if pitch == 0 { Some(least) } else { (pitch >= least).then_some(pitch) };
    let row_pitch = at_least(row_pitch, extent.width)?;
    let (row_pitch, slice_pitch) = match shape {
        // To the core, its layers are rows.
        Shape::D1Array => (at_least(slice_pitch, row_pitch)?, 0),
        Shape::D2Array | Shape::D3 => (row_pitch, slice_pitch),
        _ => (row_pitch, 0),
    };
    let slice_pitch = at_least(slice_pitch, row_pitch.checked_mul(extent.height)?)?;
    slice_pitch.checked_mul(extent.depth).map(|_| Place { address: 0, row_pitch, slice_pitch })
}

impl Descriptor {
    fn texels(&self, shape: Shape) -> [usize; 3] {
        let [width, height, depth] = self.size;
        match shape {
            Shape::D1 | Shape::D1Buffer => [width, 1, 1],
            Shape::D1Array => [width, self.layers, 1],
            Shape::D2 => [width, height, 1],
            Shape::D2Array => [width, height, self.layers],
            Shape::D3 => [width, height, depth],
        }
    }

    fn parent(&self, context: &Object<Context>, shape: Shape) -> Result<Option<&Object<Memory>>> {
        if self.parent.is_null() {
            return ensure(shape != Shape::D1Buffer, CL_INVALID_IMAGE_DESCRIPTOR).map(|()| None);
        }
        let parent = self.parent.get_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
        let suits = matches!(
            (shape, parent.kind()),
            (Shape::D1Buffer | Shape::D2, CL_MEM_OBJECT_BUFFER) | (Shape::D2, CL_MEM_OBJECT_IMAGE2D)
        );
        ensure(suits && *parent.context == *context, CL_INVALID_IMAGE_DESCRIPTOR).map(|()| Some(parent))
    }
}

/// Checks that an image can use `parent`'s memory, and returns its layout there.
fn layout_within(parent: &Memory, description: Description, layout: Place) -> Result<Place> {
    if let Ok(other) = parent.image() {
        let own = description.format;
        let others = other.description.format;
        ensure(description.size == other.description.size, CL_INVALID_IMAGE_DESCRIPTOR)?;
        let is_alike = own.channel == others.channel && own.texel_bytes() == others.texel_bytes();
        return ensure(is_alike, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR).map(|()| other.layout);
    }
    ensure(layout.slice_pitch <= parent.size, CL_INVALID_IMAGE_DESCRIPTOR)?;
    let is_aligned = (layout.row_pitch | parent.host_pointer).is_multiple_of(ROW_ALIGNMENT);
    ensure(is_aligned || description.shape == Shape::D1Buffer, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
        .map(|()| layout)
}

fn create(
    context: Handle<Context>,
    properties: Properties,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    descriptor: Option<&Descriptor>,
    host: usize,
) -> Result<Outgoing<Memory>> {
    let context = context.get()?;
    let (import, properties) = Import::read(context, properties)?;
    let own_flags = flags::check(flags)?;
    let home = context.devices.iter().find(|device| device.has_images()).ok_or(CL_INVALID_OPERATION)?.gpu;
    let format = format.read().or(Err(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR))?;
    let texel_format = format::translate(format)?;
    let descriptor = descriptor.ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    let shape = format::shape(descriptor.kind).ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    // Khronos' samples give an imported image one level.
    ensure(
        descriptor.levels <= import.is_some().into() && descriptor.samples == 0,
        CL_INVALID_IMAGE_DESCRIPTOR,
    )?;
    let parent = descriptor.parent(context, shape)?;
    let flags = parent.map_or(Ok(own_flags), |parent| flags::inherit(flags, parent.flags))?;
    flags::check_host_pointer(own_flags, host)?;

    let texel_format = texel_format.filter(|&format| format::is_supported(context, flags, shape, format));
    let texel_format = texel_format.ok_or(CL_IMAGE_FORMAT_NOT_SUPPORTED)?;
    let description = Description { shape, format: texel_format, size: descriptor.texels(shape) };
    description.check(home).map_err(|cause| ClError::because(CL_INVALID_IMAGE_SIZE, cause))?;
    let extent = description.extent_of(description.size);
    let Descriptor { kind, row_pitch, slice_pitch, .. } = *descriptor;
    if let Some(import) = import {
        ensure(parent.is_none(), CL_INVALID_IMAGE_DESCRIPTOR)?;
        return import.image(context, flags, description, row_pitch);
    }
    ensure(host != 0 || parent.is_some() || row_pitch | slice_pitch == 0, CL_INVALID_IMAGE_DESCRIPTOR)?;
    let layout = pitched(shape, extent, row_pitch, slice_pitch)
        .filter(|layout| layout.row_pitch.is_multiple_of(texel_format.texel_bytes()))
        .ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    let layout = parent.map_or(Ok(layout), |parent| layout_within(parent, description, layout))?;

    let image = Image { kind, format, description, layout, replicas: Replicas::default() };
    let size = layout.slice_pitch * extent.depth;
    let memory = Memory { properties, ..Memory::new(context, flags, size, Contents::Image(Box::new(image))) };
    let memory = Shared::new(match parent {
        Some(parent) => memory.within(parent, 0),
        None => Memory { host_pointer: if flags & CL_MEM_USE_HOST_PTR == 0 { 0 } else { host }, ..memory },
    })?;
    if parent.is_none() || context.devices.len() == 1 {
        memory.texels(rocclr::Stream::utility_of(home)?, false)?;
    }
    if host != 0 {
        let to = Site::Image(memory.clone(), [0; 3]);
        let from = Site::Host(Place { address: host, ..layout });
        Transfer { to, from, extent }.run_now(home)?;
    }
    Ok(memory.export())
}

pub fn clCreateImageWithProperties(
    context: Handle<Context>,
    properties: Properties,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    descriptor: In<Descriptor>,
    host: usize,
) -> Result<Outgoing<Memory>> {
    create(context, properties, flags, format, descriptor.optional(), host)
}

pub fn clCreateImage(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    descriptor: In<Descriptor>,
    host: usize,
) -> Result<Outgoing<Memory>> {
    create(context, Properties::NULL, flags, format, descriptor.optional(), host)
}

/// OpenCL 1.1 has no descriptor, and blames the size for whatever is wrong with one.
fn create_as_in_1_1(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    kind: cl_mem_object_type,
    size: [usize; 3],
    [row_pitch, slice_pitch]: [usize; 2],
    host: usize,
) -> Result<Outgoing<Memory>> {
    let descriptor = Descriptor {
        kind,
        size,
        layers: 0,
        row_pitch,
        slice_pitch,
        levels: 0,
        samples: 0,
        parent: Handle::NULL,
    };
    create(context, Properties::NULL, flags, format, Some(&descriptor), host).map_err(|error| {
        match error.code {
            CL_INVALID_IMAGE_DESCRIPTOR => CL_INVALID_IMAGE_SIZE.into(),
            _ => error,
        }
    })
}

pub fn clCreateImage2D(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: usize,
) -> Result<Outgoing<Memory>> {
    create_as_in_1_1(context, flags, format, CL_MEM_OBJECT_IMAGE2D, [width, height, 1], [row_pitch, 0], host)
}

pub fn clCreateImage3D(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: usize,
) -> Result<Outgoing<Memory>> {
    // This call's images have at least two slices.
    let size = [width, height, if depth == 1 { 0 } else { depth }];
    create_as_in_1_1(context, flags, format, CL_MEM_OBJECT_IMAGE3D, size, [row_pitch, slice_pitch], host)
}

pub fn clGetImageInfo(memory: Handle<Memory>, name: cl_image_info) -> Result<Info> {
    let memory = memory.get()?;
    let image = memory.image()?;
    let [width, rows, slices] = image.description.size;
    let [height, depth, layers] = match image.description.shape {
        Shape::D1 | Shape::D1Buffer => [0, 0, 0],
        Shape::D1Array => [0, 0, rows],
        Shape::D2 => [rows, 0, 0],
        Shape::D2Array => [rows, 0, slices],
        Shape::D3 => [rows, slices, 0],
    };
    Ok(match name {
        CL_IMAGE_FORMAT => {
            Info::list([image.format.image_channel_order, image.format.image_channel_data_type])
        }
        CL_IMAGE_ELEMENT_SIZE => image.texel_bytes().into(),
        CL_IMAGE_ROW_PITCH => image.pitches(image.layout)[0].into(),
        CL_IMAGE_SLICE_PITCH => image.pitches(image.layout)[1].into(),
        CL_IMAGE_WIDTH => width.into(),
        CL_IMAGE_HEIGHT => height.into(),
        CL_IMAGE_DEPTH => depth.into(),
        CL_IMAGE_ARRAY_SIZE => layers.into(),
        CL_IMAGE_BUFFER => {
            let buffer = memory.parent.as_ref().filter(|(parent, _)| parent.image().is_err());
            buffer.map_or(Outgoing::NULL, |(buffer, _)| buffer.handle()).into()
        }
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => 0u32.into(),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}
