//! Copies and fills, and the route that each takes: a kernel, a copy engine, or pinned staging memory.

mod blit;
mod direct;
mod parked;
mod region;
mod replay;
mod staging;
mod texels;

use std::sync::Arc;

pub(crate) use blit::{Blit, Blitter};
pub use parked::{ParkedCopy, ParkedFill, Residence};
pub use region::{Extent, Place, copy_on_host};
pub(crate) use replay::Relay;
pub(crate) use staging::release_idle_stages;

use crate::image::Image;
use crate::memory::{Access, Allocation, MemoryKind};
use crate::{Command, Device, Error, Result, Runtime, Stream};

/// Where a box is: in memory, or in an image from some texel on. Its width counts bytes either way. The layers
/// of a 1D array may be taken as rows or as slices.
#[derive(Clone, Copy, Debug)]
pub enum Side<'a> {
    Memory(Place),
    /// Host memory that only the CPU is to touch, even if it starts in an allocation.
    Pageable(Place),
    Image(&'a Arc<Image>, [usize; 3]),
}

impl Side<'_> {
    #[inline(always)]
    fn resolve(self, extent: Extent, access: Access) -> Result<End> {
        match self {
            Self::Memory(place) => End::resolve_for(place, extent, access),
            Self::Pageable(place) => Ok(End { place, allocation: None, tiled: None }),
            Self::Image(image, origin) => End::in_image(image, origin, extent),
        }
    }
}

/// One end of a copy, checked against the allocation that holds it.
#[derive(Clone, Debug)]
pub struct End {
    /// For an allocation, as the GPUs see it.
    pub place: Place,
    /// `None` for pageable memory.
    pub allocation: Option<Arc<Allocation>>,
    /// A tiled image and the box's first texel, which `place` cannot express.
    tiled: Option<(Arc<Image>, [usize; 3])>,
}

impl End {
    /// For a box that is not empty.
    pub fn resolve(place: Place, extent: Extent) -> Result<Self> {
        Self::resolve_for(place, extent, Access::Read)
    }

    #[inline(always)]
    fn resolve_for(place: Place, extent: Extent, access: Access) -> Result<Self> {
        let address = place.address;
        let span = place.span(extent).filter(|_| address != 0);
        let span = span.ok_or_else(|| Error::invalid(format_args!("{extent:?} does not fit {place:x?}")))?;
        let Some(allocation) = Runtime::get()?.memory.find(address) else {
            return Ok(Self { place, allocation: None, tiled: None });
        };
        if allocation.kind == MemoryKind::Mapped {
            return Ok(Self {
                place,
                allocation: Some(Runtime::get()?.view(address, span, access)?),
                tiled: None,
            });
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
            tiled: None,
        })
    }

    pub fn is_on_device(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| !allocation.is_on_host())
    }

    #[inline]
    fn mapped(&self) -> Option<Mapped<'_>> {
        let tiled = self.tiled.as_ref().map(|(image, origin)| (image, *origin));
        self.allocation.as_deref().map(|allocation| Mapped { place: self.place, allocation, tiled })
    }
}

/// An end that the GPUs can reach.
#[derive(Clone, Copy)]
struct Mapped<'a> {
    place: Place,
    allocation: &'a Allocation,
    tiled: Option<(&'a Arc<Image>, [usize; 3])>,
}

impl Mapped<'_> {
    fn at(self, origin: [usize; 3]) -> Self {
        let tiled = self.tiled.map(|(image, [x, y, z])| {
            (image, [x + origin[0] / texels::texel_bytes(image), y + origin[1], z + origin[2]])
        });
        Self { place: self.place.at(origin), tiled, ..self }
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
    #[inline]
    pub unsafe fn new(to: Place, from: Place, extent: Extent) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe { Self::between(Side::Memory(to), Side::Memory(from), extent) }
    }

    /// Checks a copy that may involve images. Their formats do not matter: bytes are copied as they are.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    #[inline(always)]
    pub unsafe fn between(to: Side, from: Side, extent: Extent) -> Result<Self> {
        let (to, from) = (to.resolve(extent, Access::ReadWrite)?, from.resolve(extent, Access::Read)?);
        let mut copy = Self { to, from, extent, prefer_engine: false };
        if !copy.is_tiled() {
            copy.extent = extent.merged(&[copy.to.place, copy.from.place]);
        }
        Ok(copy)
    }

    /// Whether an end is in a tiled image, and so has no meaningful [`End::place`].
    pub fn is_tiled(&self) -> bool {
        self.to.tiled.is_some() || self.from.tiled.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.extent.bytes()
    }

    pub fn to(&self) -> &End {
        &self.to
    }

    pub fn from(&self) -> &End {
        &self.from
    }

    /// Has finished with any pageable memory when it returns.
    pub(crate) fn submit(&self, stream: Stream) -> Result<()> {
        // A copy that fails half way has still begun, though its caller may think the memory unused.
        let ends = self.to.allocation.iter().chain(&self.from.allocation);
        self.route(stream).inspect_err(|_| ends.for_each(|end| _ = stream.keep(end.clone())))
    }

    fn route(&self, stream: Stream) -> Result<()> {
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
    tiled: Option<(Arc<Image>, [usize; 3])>,
}

impl Fill {
    /// Checks a fill of a box that is not empty. The pattern's length is a power of two up to 16, and divides the
    /// box's width.
    pub fn new(place: Place, extent: Extent, pattern: &[u8]) -> Result<Self> {
        let (End { place, allocation, .. }, period) =
            (End::resolve_for(place, extent, Access::ReadWrite)?, pattern.len());
        let allocation = allocation.map_or_else(|| Allocation::pageable(place, extent), Ok)?;
        if !period.is_power_of_two() || period > 16 || !extent.width.is_multiple_of(period) {
            return Err(Error::invalid(format_args!(
                "a pattern of {period} bytes cannot fill rows of {}",
                extent.width
            )));
        }
        let pattern = std::array::from_fn(|index| pattern[index & (period - 1)]);
        Ok(Self { place, allocation, extent: extent.merged(&[place]), pattern, tiled: None })
    }

    /// Checks a fill of a box of texels that is not empty. [`Format::pack`](crate::image::Format::pack) makes `texel`.
    pub fn of_image(
        image: &Arc<Image>,
        origin: [usize; 3],
        size: [usize; 3],
        texel: [u8; 16],
    ) -> Result<Self> {
        let extent = image.description().extent_of(size);
        let End { place, tiled, .. } = End::in_image(image, origin, extent)?;
        let pattern = std::array::from_fn(|index| texel[index % texels::texel_bytes(image)]);
        Ok(Self { place, allocation: image.allocation().clone(), extent, pattern, tiled })
    }

    pub fn bytes(&self) -> usize {
        self.extent.bytes()
    }

    pub fn is_tiled(&self) -> bool {
        self.tiled.is_some()
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    pub(crate) fn submit(&self, stream: Stream) -> Result<()> {
        if let Some((image, origin)) = &self.tiled {
            let to =
                Mapped { place: self.place, allocation: &self.allocation, tiled: Some((image, *origin)) };
            // SAFETY: `of_image` checked the box.
            return unsafe { texels::fill(stream, image, to, self.extent, self.pattern) };
        }
        if !self.allocation.share_with(stream.device())? {
            return on_device(stream, self.allocation.device, |owner| self.submit(owner));
        }
        let blitter = stream.device().blitter()?;
        // SAFETY: `new` checked the range, and freeing it waits for the devices that it is mapped to.
        stream.encode(|encoder| blitter.fill(self, |blit| unsafe { blit.encode(encoder) }))
    }
}

/// Has `submit` put work on a stream of `device`, where it takes its turn in `stream`.
fn on_device(
    stream: Stream,
    device: &'static Device,
    submit: impl FnOnce(Stream) -> Result<()>,
) -> Result<()> {
    if stream.device() == device {
        return submit(stream);
    }
    let other = device.utility_stream()?;
    other.submit(Command::Wait(stream.fork()?))?;
    submit(other)?;
    stream.submit(Command::Wait(other.point()?))
}
