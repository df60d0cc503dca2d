//! Copies and fills, and the route that each takes: a kernel, a copy engine, or pinned staging memory.

mod blit;
mod direct;
mod region;
mod replay;
mod staging;

use std::sync::Arc;

pub(crate) use blit::{Blit, Blitter};
pub use region::{Extent, Place, copy_on_host};
pub(crate) use replay::Relay;

use crate::memory::{Access, Allocation, MemoryKind};
use crate::{Command, Error, Result, Runtime, Stream};

/// One end of a copy, checked against the allocation that holds it.
#[derive(Clone, Debug)]
pub struct End {
    /// For an allocation, as the GPUs see it.
    pub place: Place,
    /// `None` for pageable memory.
    pub allocation: Option<Arc<Allocation>>,
}

impl End {
    /// For a box that is not empty.
    pub fn resolve(place: Place, extent: Extent) -> Result<Self> {
        Self::resolve_for(place, extent, Access::Read)
    }

    fn resolve_for(place: Place, extent: Extent, access: Access) -> Result<Self> {
        let address = place.address;
        let span = place.span(extent).filter(|_| address != 0);
        let span = span.ok_or_else(|| Error::invalid(format_args!("{extent:?} does not fit {place:x?}")))?;
        let Some(allocation) = Runtime::get()?.memory.find(address) else {
            return Ok(Self { place, allocation: None });
        };
        if allocation.kind == MemoryKind::Mapped {
            return Ok(Self { place, allocation: Some(Runtime::get()?.view(address, span, access)?) });
        }
        let offset = allocation.offset_of(address);
        if span > allocation.size - offset {
            return Err(Error::invalid(format_args!(
                "{span} bytes at {address:#x} pass the end of {allocation:?}"
            )));
        }
        Ok(Self {
            place: Place { address: allocation.device_address + offset, ..place },
            allocation: Some(allocation),
        })
    }

    pub fn is_on_device(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| !allocation.is_on_host())
    }

    fn mapped(&self) -> Option<Mapped<'_>> {
        self.allocation.as_deref().map(|allocation| Mapped { place: self.place, allocation })
    }
}

/// An end that the GPUs can reach.
#[derive(Clone, Copy)]
struct Mapped<'a> {
    place: Place,
    allocation: &'a Allocation,
}

impl Mapped<'_> {
    fn at(self, origin: [usize; 3]) -> Self {
        Self { place: self.place.at(origin), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct MemoryCopy {
    to: End,
    from: End,
    extent: Extent,
    /// Leaves the compute units free, if a copy engine can do the work.
    pub prefer_engine: bool,
}

impl MemoryCopy {
    /// Checks a copy of a box that is not empty.
    ///
    /// # Safety
    /// An end outside every allocation must be host memory that is valid whenever the copy is submitted.
    pub unsafe fn new(to: Place, from: Place, extent: Extent) -> Result<Self> {
        let (to, from) = (End::resolve_for(to, extent, Access::ReadWrite)?, End::resolve(from, extent)?);
        Ok(Self { extent: extent.merged(&[to.place, from.place]), to, from, prefer_engine: false })
    }

    pub fn to(&self) -> &End {
        &self.to
    }

    pub fn from(&self) -> &End {
        &self.from
    }

    /// Has finished with any pageable memory when it returns.
    pub(crate) fn submit(&self, stream: Stream) -> Result<()> {
        let Self { to, from, extent, prefer_engine } = self;
        // SAFETY: `new` checked the mapped ends, and its caller vouched for the pageable ones.
        unsafe {
            match (to.mapped(), from.mapped()) {
                (Some(to), Some(from)) => direct::copy(stream, to, from, *extent, *prefer_engine),
                (Some(to), None) => staging::upload(stream, to, from.place, *extent),
                (None, Some(from)) => staging::download(stream, to.place, from, *extent),
                (None, None) => {
                    stream.mark(false)?.point.wait().map(|()| copy_on_host(to.place, from.place, *extent))
                }
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fill {
    place: Place,
    allocation: Arc<Allocation>,
    extent: Extent,
    /// Repeated to 16 bytes.
    pattern: [u8; 16],
}

impl Fill {
    /// Checks a fill of a box that is not empty. The pattern's length is a power of two up to 16, and divides the
    /// box's width.
    pub fn new(place: Place, extent: Extent, pattern: &[u8]) -> Result<Self> {
        let (End { place, allocation }, period) =
            (End::resolve_for(place, extent, Access::ReadWrite)?, pattern.len());
        let allocation = allocation.ok_or_else(|| {
            Error::invalid(format_args!("{:#x} is not memory that a GPU can fill", place.address))
        })?;
        if !period.is_power_of_two() || period > 16 || !extent.width.is_multiple_of(period) {
            return Err(Error::invalid(format_args!(
                "a pattern of {period} bytes cannot fill rows of {}",
                extent.width
            )));
        }
        let pattern = std::array::from_fn(|index| pattern[index & (period - 1)]);
        Ok(Self { place, allocation, extent: extent.merged(&[place]), pattern })
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    pub(crate) fn submit(&self, stream: Stream) -> Result<()> {
        if !self.allocation.share_with(stream.device())? {
            let owner = self.allocation.device.utility_stream()?;
            owner.submit(Command::Wait(stream.mark(false)?.point))?;
            self.submit(owner)?;
            return stream.submit(Command::Wait(owner.point()?));
        }
        let blitter = stream.device().blitter()?;
        // SAFETY: `new` checked the range, and freeing it waits for the devices that it is mapped to.
        stream.encode(|encoder| blitter.fill(self, |blit| unsafe { blit.encode(encoder) }))
    }
}
