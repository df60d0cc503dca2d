//! Memory objects: buffers, pipes and images.

mod buffer;
mod copy;
mod flags;
mod format;
mod image;
mod image_copy;
mod imported;
mod map;
mod sampler;
mod svm;
mod texels;
mod transfer;

pub use buffer::*;
pub use copy::*;
pub use format::clGetSupportedImageFormats;
pub use image::*;
pub use image_copy::*;
pub use map::*;
pub use sampler::*;
pub use svm::*;
pub use transfer::Transfer;

use crate::context::{Context, Destructor, Destructors};
use crate::prelude::*;
use crate::queue::Queue;

pub struct Memory {
    pub context: Shared<Context>,
    pub flags: cl_mem_flags,
    properties: Vec<u64>,
    size: usize,
    /// The program's memory under `CL_MEM_USE_HOST_PTR`, or 0.
    host_pointer: usize,
    /// The object whose memory this one uses, and from where on.
    parent: Option<(Shared<Memory>, usize)>,
    contents: Contents,
    /// `None` unless the memory is another API's.
    source: Option<Box<crate::sharing::Source>>,
    maps: Maps,
    destructors: Destructors<Self>,
}

enum Contents {
    Buffer(Storage),
    SubBuffer,
    Pipe { storage: Storage, packet_bytes: cl_uint, packets: cl_uint },
    Image(Box<Image>),
}

impl Kind for Memory {
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;

    #[inline]
    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Memory> = Pool::new();
        &POOL
    }

    #[inline]
    fn end(self, handle: Outgoing<Self>) {
        let Self { context, contents, source, maps, parent, mut destructors, .. } = self;
        drop(maps);
        match contents {
            Contents::Buffer(storage) | Contents::Pipe { storage, .. } => drop(storage),
            Contents::Image(image) => context.retire(image),
            Contents::SubBuffer => {}
        }
        if let Some(source) = source {
            context.retire(source);
        }
        if !destructors.is_empty() {
            context.clone().notify_after_work(move || {
                destructors.run(handle);
                // Their own callbacks come after these.
                drop((parent, context));
            });
        }
    }
}

impl Memory {
    #[inline(always)]
    fn new(context: &Object<Context>, flags: cl_mem_flags, size: usize, contents: Contents) -> Self {
        Self {
            context: context.share(),
            flags,
            properties: Vec::new(),
            size,
            host_pointer: 0,
            parent: None,
            contents,
            source: None,
            maps: Maps::default(),
            destructors: Destructors::default(),
        }
    }

    /// Makes this object a view of `parent`.
    fn within(self, parent: &Object<Self>, offset: usize) -> Self {
        let host_pointer = if parent.host_pointer == 0 { 0 } else { parent.host_pointer + offset };
        Self { host_pointer, parent: Some((parent.share(), offset)), ..self }
    }

    #[inline]
    pub fn kind(&self) -> cl_mem_object_type {
        match &self.contents {
            Contents::Buffer(_) | Contents::SubBuffer => CL_MEM_OBJECT_BUFFER,
            Contents::Pipe { .. } => CL_MEM_OBJECT_PIPE,
            Contents::Image(image) => image.kind,
        }
    }

    /// The storage of the buffer or pipe that the object lies in, and its offset there. `None` for a tiled image.
    #[inline]
    fn storage(&self) -> Option<(&Storage, usize)> {
        match (&self.contents, &self.parent) {
            (Contents::Buffer(storage) | Contents::Pipe { storage, .. }, _) => Some((storage, 0)),
            (_, Some((parent, offset))) => parent.storage().map(|(storage, start)| (storage, start + offset)),
            (_, None) => None,
        }
    }

    /// Where the GPUs see a buffer or a pipe. If it has no memory yet, it gets `user`'s.
    #[inline]
    pub fn device_address(&self, user: &'static rocclr::Device) -> Result<usize> {
        let (storage, offset) = self.storage().ok_or(CL_INVALID_MEM_OBJECT)?;
        Ok(storage.placed(user)?.device_address + offset)
    }

    pub fn image(&self) -> Result<&Image> {
        match &self.contents {
            Contents::Image(image) => Ok(image),
            _ => Err(CL_INVALID_MEM_OBJECT.into()),
        }
    }

    fn check_range(&self, offset: usize, size: usize) -> Result<()> {
        ensure(size != 0 && offset.checked_add(size).is_some_and(|end| end <= self.size), CL_INVALID_VALUE)
    }
}

impl Queue {
    fn memory<'a>(&self, handle: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let memory = handle.get()?;
        ensure(memory.context == self.context, CL_INVALID_CONTEXT).map(|()| memory)
    }

    fn buffer<'a>(&self, handle: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let memory = self.memory(handle)?;
        ensure(memory.kind() == CL_MEM_OBJECT_BUFFER, CL_INVALID_MEM_OBJECT).map(|()| memory)
    }

    fn image<'a>(&self, handle: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let memory = self.memory(handle)?;
        memory.image()?;
        ensure(self.device.has_images(), CL_INVALID_OPERATION).map(|()| memory)
    }
}

#[inline(always)]
pub fn clGetMemObjectInfo(memory: Handle<Memory>, name: cl_mem_info) -> Result<Info> {
    let memory = memory.get()?;
    Ok(match name {
        CL_MEM_TYPE => memory.kind().into(),
        CL_MEM_FLAGS => memory.flags.into(),
        CL_MEM_SIZE => memory.size.into(),
        CL_MEM_HOST_PTR => memory.host_pointer.into(),
        CL_MEM_MAP_COUNT => memory.maps.count().into(),
        CL_MEM_REFERENCE_COUNT => memory.reference_count().into(),
        CL_MEM_CONTEXT => memory.context.handle().into(),
        CL_MEM_ASSOCIATED_MEMOBJECT => {
            memory.parent.as_ref().map_or(Outgoing::NULL, |(parent, _)| parent.handle()).into()
        }
        CL_MEM_OFFSET => memory.parent.as_ref().map_or(0, |&(_, offset)| offset).into(),
        CL_MEM_USES_SVM_POINTER => memory.context.is_shared_memory(memory.host_pointer).into(),
        CL_MEM_PROPERTIES => Info::list(memory.properties.iter().copied()),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

pub fn clSetMemObjectDestructorCallback(
    memory: Handle<Memory>,
    callback: Option<Destructor<Memory>>,
    data: UserData,
) -> Result<()> {
    memory.get()?.destructors.add(callback, data)
}
