//! Memory objects whose bytes are another API's.

use std::sync::Arc;

use super::texels::Replicas;
use super::{Contents, Image, Memory, Storage, format, pitched};
use crate::context::Context;
use crate::prelude::*;
use crate::sharing::Source;

impl Memory {
    pub fn imported_buffer(
        context: &Object<Context>,
        flags: cl_mem_flags,
        properties: Vec<u64>,
        source: Source,
        address: usize,
        size: usize,
    ) -> Self {
        let contents = Contents::Buffer(Storage::at(context, address, size));
        Self { properties, source: Some(Box::new(source)), ..Self::new(context, flags, size, contents) }
    }

    pub fn imported_image(
        context: &Object<Context>,
        flags: cl_mem_flags,
        properties: Vec<u64>,
        source: Source,
        texels: Arc<rocclr::image::Image>,
    ) -> Result<Self> {
        let description = *texels.description();
        let (kind, format) =
            format::names(description.shape, description.format).ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
        let extent = description.extent_of(description.size);
        let layout = pitched(description.shape, extent, 0, 0).ok_or(CL_INVALID_IMAGE_SIZE)?;
        let contents = Contents::Image(Box::new(Image {
            kind,
            format,
            description,
            layout,
            replicas: Replicas::starting_with(texels),
        }));
        let size = layout.slice_pitch * extent.depth;
        Ok(Self { properties, source: Some(Box::new(source)), ..Self::new(context, flags, size, contents) })
    }

    pub fn source(&self) -> Option<&Source> {
        self.source.as_deref()
    }
}
