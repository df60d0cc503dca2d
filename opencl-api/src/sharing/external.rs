//! `cl_khr_external_memory`: buffers and images in memory that Vulkan, a camera or a decoder has exported.

use rocclr::image::{Description, Image};
use rocclr::memory::ExternalMemory;

use super::properties::{Descriptor, PropertyList};
use super::{Source, gather_images, listed, release};
use crate::context::Context;
use crate::device::Device;
use crate::memory::Memory;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter};

/// With AMD's drivers, an opaque descriptor is a dma-buf too.
pub(super) const MEMORY_HANDLES: [cl_uint; 2] =
    [CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR];

/// What the properties of a new memory object ask to be imported.
pub struct Import {
    descriptor: Descriptor,
    devices: Vec<Shared<Device>>,
    properties: Vec<u64>,
}

impl Import {
    /// Also returns the properties as the object is to report them.
    #[inline(always)]
    pub fn read(context: &Context, properties: Properties) -> Result<(Option<Self>, Vec<u64>)> {
        if properties.is_null() { Ok((None, Vec::new())) } else { Self::read_list(context, properties) }
    }

    fn read_list(context: &Context, properties: Properties) -> Result<(Option<Self>, Vec<u64>)> {
        let list =
            PropertyList::read(properties, &MEMORY_HANDLES.map(u64::from), &[CL_MEM_DEVICE_HANDLE_LIST_KHR])?;
        let Some((_, descriptor)) = list.handle(MEMORY_HANDLES)? else {
            ensure(list.get(CL_MEM_DEVICE_HANDLE_LIST_KHR).is_none(), CL_INVALID_PROPERTY)?;
            return Ok((None, list.words));
        };
        let devices = list.devices(CL_MEM_DEVICE_HANDLE_LIST_KHR, context)?;
        Ok((Some(Self { descriptor, devices, properties: list.words }), Vec::new()))
    }

    /// `size` is the least that the memory may have.
    fn make(
        self,
        flags: cl_mem_flags,
        size: usize,
        object: impl FnOnce(Source, Vec<u64>) -> Result<Memory>,
    ) -> Result<Outgoing<Memory>> {
        ensure(
            flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0,
            CL_INVALID_VALUE,
        )?;
        let Self { descriptor, devices, properties } = self;
        descriptor.give_to(CL_INVALID_PROPERTY, |file| {
            let memory = ExternalMemory::import(devices[0].gpu, file, size)
                .map_err(|cause| ClError::because(CL_INVALID_PROPERTY, cause))?;
            Outgoing::new(object(Source::External { memory, devices }, properties)?)
        })
    }

    pub fn buffer(
        self,
        context: &Object<Context>,
        flags: cl_mem_flags,
        size: usize,
    ) -> Result<Outgoing<Memory>> {
        self.make(flags, size, |source, properties| {
            let address = source.memory().allocation().address;
            Ok(Memory::imported_buffer(context, flags, properties, source, address, size))
        })
    }

    /// A `row_pitch` of 0 is none.
    pub fn image(
        self,
        context: &Object<Context>,
        flags: cl_mem_flags,
        description: Description,
        row_pitch: usize,
    ) -> Result<Outgoing<Memory>> {
        let extent = description.extent_of(description.size);
        self.make(flags, extent.width * extent.height * extent.depth, |source, properties| {
            let image =
                Image::imported(source.memory(), 0, description, 1, (row_pitch != 0).then_some(row_pitch))
                    .map_err(|cause| ClError::because(CL_INVALID_IMAGE_DESCRIPTOR, cause))?;
            Memory::imported_image(context, flags, properties, source, image)
        })
    }
}

fn external_objects(
    queue: &Queue,
    count: cl_uint,
    objects: &In<Handle<Memory>>,
) -> Result<Vec<Shared<Memory>>> {
    listed(queue, count, objects, |source| match source {
        Some(Source::External { devices, .. }) => {
            ensure(devices.contains(&queue.device), CL_INVALID_COMMAND_QUEUE)
        }
        _ => Err(ClError::because(CL_INVALID_MEM_OBJECT, "the object was not made from an external handle")),
    })
}

pub fn clEnqueueAcquireExternalMemObjectsKHR(
    queue: Handle<Queue>,
    count: cl_uint,
    objects: In<Handle<Memory>>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let objects = external_objects(queue, count, &objects)?;
    queue.admit(CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR, &order)?.submit(
        Submitter::GoesOn,
        move |stream| {
            stream.note_host_writes()?;
            gather_images(&objects, stream)
        },
    )
}

pub fn clEnqueueReleaseExternalMemObjectsKHR(
    queue: Handle<Queue>,
    count: cl_uint,
    objects: In<Handle<Memory>>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let objects = external_objects(queue, count, &objects)?;
    let ticket = queue.admit(CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR, &order)?;
    ticket.submit(Submitter::GoesOn, move |stream| release(&objects, stream))
}
