//! A copy between any two of host memory, buffers and images, kept in a form that can wait to be submitted.

use std::sync::Arc;

use rocclr::image::Image;
use rocclr::memory::{AddressMap, Allocation, MemoryKind};
use rocclr::transfer::Side;
use rocclr::{Command, Extent, MemoryCopy, Place, Runtime, Stream};

use super::Memory;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter};

/// Up to this size, the core stages pageable memory without waiting for the stream.
const PROMPT_UPLOAD_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub enum Site {
    /// At an address, which may also be of shared virtual memory.
    Host(Place),
    /// The place's address is an offset into the buffer.
    Buffer(Shared<Memory>, Place),
    /// From a texel on.
    Image(Shared<Memory>, [usize; 3]),
}

pub struct Transfer {
    pub to: Site,
    pub from: Site,
    pub extent: Extent,
}

impl Site {
    pub fn at(buffer: &Object<Memory>, offset: usize) -> Self {
        Self::Buffer(buffer.share(), Place::linear(offset))
    }

    /// The allocation that holds all of a box at an address. The box may well run past a buffer's locked memory.
    fn holder(place: Place, extent: Extent) -> Option<Arc<Allocation>> {
        let allocation = AddressMap::of(Runtime::running()?).find(place.address)?;
        (place.span(extent)? <= allocation.size - allocation.offset_of(place.address)).then_some(allocation)
    }

    fn is_pageable(&self, extent: Extent) -> bool {
        matches!(*self, Self::Host(place) if Self::holder(place, extent).is_none())
    }

    fn resolve(&self, stream: Stream, extent: Extent, writes: bool) -> Result<Resolved> {
        Ok(match self {
            &Self::Host(place) => match Self::holder(place, extent) {
                Some(allocation) => Resolved::Held(place, allocation),
                None => Resolved::Pageable(place),
            },
            Self::Buffer(buffer, place) => Resolved::Buffer(Place {
                address: buffer.device_address(stream.device())? + place.address,
                ..*place
            }),
            Self::Image(image, origin) => Resolved::Image(image.texels(stream, writes)?, *origin),
        })
    }
}

enum Resolved {
    Pageable(Place),
    Held(Place, Arc<Allocation>),
    Buffer(Place),
    Image(Arc<Image>, [usize; 3]),
}

impl Resolved {
    fn side(&self) -> Side<'_> {
        match self {
            Self::Pageable(place) => Side::Pageable(*place),
            Self::Held(place, _) | Self::Buffer(place) => Side::Memory(*place),
            Self::Image(image, origin) => Side::Image(image, *origin),
        }
    }
}

impl Transfer {
    pub fn reversed(self) -> Self {
        Self { to: self.from, from: self.to, ..self }
    }

    pub fn submitter(&self) -> Submitter {
        let is_long = self.extent.bytes() > PROMPT_UPLOAD_BYTES;
        let waits = self.to.is_pageable(self.extent) || is_long && self.from.is_pageable(self.extent);
        if waits { Submitter::Waits } else { Submitter::GoesOn }
    }

    pub fn submit(&self, stream: Stream) -> Result<()> {
        if self.extent.is_empty() {
            return Ok(());
        }
        let from = self.from.resolve(stream, self.extent, false)?;
        let to = self.to.resolve(stream, self.extent, true)?;
        // SAFETY: the program keeps its own memory valid until the command has completed.
        let copy = unsafe { MemoryCopy::between(to.side(), from.side(), self.extent) }?;
        // Programs read a buffer into its own host pointer to bring that up to date.
        if copy.is_tiled() || copy.to().place != copy.from().place {
            stream.submit(Command::Copy(&copy))?;
        }
        for end in [to, from] {
            // The lock belongs to some buffer that this command does not name.
            if let Resolved::Held(_, lock) = end
                && lock.kind == MemoryKind::Registered
            {
                stream.keep(lock)?;
            }
        }
        Ok(())
    }

    pub fn enqueue(
        self,
        queue: &Object<Queue>,
        kind: cl_command_type,
        blocking: cl_bool,
        order: Order,
    ) -> Result<()> {
        queue
            .admit(kind, &order)?
            .blocking(blocking)
            .submit(self.submitter(), move |stream| self.submit(stream))
    }

    /// Gives a new object its first contents.
    pub fn run_now(self, gpu: &'static rocclr::Device) -> Result<()> {
        if self.extent.is_empty() {
            return Ok(());
        }
        let stream = rocclr::Stream::utility_of(gpu)?;
        self.submit(stream)?;
        Ok(stream.synchronize()?)
    }
}
