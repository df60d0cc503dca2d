//! Images and samplers.
//!
//! An image with memory of its own is *tiled*: only the GPU knows where a texel is. One over a buffer is stored as
//! rows. Either is copied by a [`MemoryCopy`](crate::MemoryCopy) and filled by a [`Fill`](crate::Fill), which keep it
//! alive. Whoever gives an image or a sampler to a kernel must keep it until that kernel completes.

mod binding;
mod format;
mod sampler;

use std::sync::Arc;

pub use binding::Binding;
pub use format::{Channel, Format, Order};
pub use platform_pal::hsa::Capability;
use platform_pal::hsa::{ImageDescriptor, sys};
pub use sampler::{Addressing, Sampler, Sampling};

use crate::memory::AddressMap;
use crate::memory::{Access, Allocation, Grain, resolve};
use crate::sync::Lazy;
use crate::{Device, Error, ErrorKind, Extent, ImageLimits, Place, Result, Runtime};

/// What the base and the row pitch of an image over a buffer must be multiples of, in bytes.
pub const ROW_ALIGNMENT: usize = 256;

/// `kernels/image.cl` knows these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Shape {
    D1 = sys::HSA_EXT_IMAGE_GEOMETRY_1D,
    D2 = sys::HSA_EXT_IMAGE_GEOMETRY_2D,
    D3 = sys::HSA_EXT_IMAGE_GEOMETRY_3D,
    D1Array = sys::HSA_EXT_IMAGE_GEOMETRY_1DA,
    D2Array = sys::HSA_EXT_IMAGE_GEOMETRY_2DA,
    /// A long row that is always over a buffer, and that kernels cannot sample.
    D1Buffer = sys::HSA_EXT_IMAGE_GEOMETRY_1DB,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Description {
    pub shape: Shape,
    pub format: Format,
    /// In texels, and 1 along unused axes. Layers take the first unused axis, so those of a 1D array are its rows.
    pub size: [usize; 3],
}

pub struct Image {
    description: Description,
    device: &'static Device,
    descriptor: ImageDescriptor,
    /// Of the same texels in their raw format, for the runtime's kernel.
    raw: Lazy<ImageDescriptor>,
    /// Last, so that the memory outlives its descriptors.
    storage: Arc<Storage>,
}

/// What an image shares with its views.
struct Storage {
    allocation: Arc<Allocation>,
    address: usize,
    /// `None` if the image is tiled, and so owns the allocation.
    row_pitch: Option<usize>,
}

impl ImageLimits {
    /// The largest [`Description::size`] of a shape.
    pub fn size(&self, shape: Shape) -> [usize; 3] {
        let size = match shape {
            Shape::D1 => [self.width_1d, 1, 1],
            Shape::D2 => [self.size_2d[0], self.size_2d[1], 1],
            Shape::D3 => self.size_3d,
            Shape::D1Array => [self.width_1d_array, self.layers, 1],
            Shape::D2Array => [self.size_2d_array[0], self.size_2d_array[1], self.layers],
            Shape::D1Buffer => [self.width_1d_buffer, 1, 1],
        };
        size.map(|texels| texels as usize)
    }
}

impl Device {
    /// Fails with `NotSupported` on a GPU that has no images.
    pub fn image_limits(&self) -> Result<&ImageLimits> {
        let none = || Error::new(ErrorKind::NotSupported, format_args!("{self:?} has no images"));
        self.info.images.as_ref().ok_or_else(none)
    }

    pub fn image_capability(&self, shape: Shape, format: Format) -> Result<Capability> {
        self.image_limits()?;
        Ok(self.agent().image_capability(shape as u32, format.hsa())?)
    }
}

impl Description {
    /// A box of texels as one of bytes.
    pub fn extent_of(&self, [width, height, depth]: [usize; 3]) -> Extent {
        Extent { width: width.saturating_mul(self.format.texel_bytes()), height, depth }
    }

    /// `NotSupported` for a format that the device lacks, and `InvalidValue` for a size.
    pub fn check(&self, device: &Device) -> Result<()> {
        let Self { shape, format, size } = *self;
        if !device.image_capability(shape, format)?.read {
            let cause = format_args!("{device:?} has no {shape:?} images of {format:?}");
            return Err(Error::new(ErrorKind::NotSupported, cause));
        }
        let limit = device.image_limits()?.size(shape);
        if (0..3).any(|axis| !(1..=limit[axis]).contains(&size[axis])) {
            return Err(Error::invalid(format_args!(
                "a {shape:?} image has 1 to {limit:?} texels, not {size:?}"
            )));
        }
        // A buffer's descriptor counts its bytes in 32 bits.
        match u32::try_from(self.extent_of(size).width) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::invalid(format_args!("{} texels of {format:?} are 4 GiB or more", size[0]))),
        }
    }

    fn hsa(&self) -> sys::hsa_ext_image_descriptor_t {
        let [width, rows, slices] = self.size;
        let (height, depth, array_size) = match self.shape {
            Shape::D1 | Shape::D1Buffer => (0, 0, 0),
            Shape::D2 => (rows, 0, 0),
            Shape::D3 => (rows, slices, 0),
            Shape::D1Array => (0, 0, rows),
            Shape::D2Array => (rows, 0, slices),
        };
        let (geometry, format) = (self.shape as u32, self.format.hsa());
        sys::hsa_ext_image_descriptor_t { geometry, width, height, depth, array_size, format }
    }
}

impl Image {
    /// A tiled image in device memory. Its texels are undefined.
    pub fn new(device: &'static Device, description: Description) -> Result<Arc<Self>> {
        description.check(device)?;
        if description.shape == Shape::D1Buffer {
            return Err(Error::invalid("a buffer image needs a buffer"));
        }
        let layout = device.agent().tiled_image_layout(&description.hsa())?;
        // Tiles can need more alignment than a pool gives.
        let slack = layout.alignment.saturating_sub(device.pools.coarse.alignment()?);
        let allocation = device.allocate(layout.size + slack, Grain::Coarse, 0)?;
        let address = allocation.address.next_multiple_of(layout.alignment);
        Self::of(device, description, Arc::new(Storage { allocation, address, row_pitch: None }))
    }

    /// A [`Shape::D1Buffer`] or [`Shape::D2`] image whose rows are at `address`, inside any allocation. Only the
    /// latter has a `row_pitch`. Some GPUs refuse a pitch but the smallest aligned one.
    pub fn over(
        device: &'static Device,
        description: Description,
        address: usize,
        row_pitch: usize,
    ) -> Result<Arc<Self>> {
        description.check(device)?;
        let extent = description.extent_of(description.size);
        let row_pitch = match description.shape {
            Shape::D1Buffer => extent.width.next_multiple_of(ROW_ALIGNMENT),
            Shape::D2 if row_pitch >= extent.width && row_pitch.is_multiple_of(ROW_ALIGNMENT) => row_pitch,
            shape => {
                return Err(Error::invalid(format_args!(
                    "a {shape:?} image cannot have rows of {} bytes at a pitch of {row_pitch}",
                    extent.width
                )));
            }
        };
        let (place, allocation) =
            resolve(Place { address, row_pitch, slice_pitch: 0 }, extent, Access::Read)?;
        match allocation {
            Some(allocation) if allocation.share_with(device)? => {
                allocation.note_use_by(device);
                let storage = Storage { allocation, address: place.address, row_pitch: Some(row_pitch) };
                Self::of(device, description, Arc::new(storage))
            }
            _ => Err(Error::invalid(format_args!("{address:#x} is not memory that {device:?} can reach"))),
        }
    }

    /// The same texels, read as another format of the same size.
    pub fn view(&self, format: Format) -> Result<Arc<Self>> {
        let own = self.description.format;
        if format.texel_bytes() != own.texel_bytes() {
            return Err(Error::invalid(format_args!("{format:?} and {own:?} differ in size")));
        }
        let description = Description { format, ..self.description };
        description.check(self.device)?;
        Self::of(self.device, description, self.storage.clone())
    }

    fn of(device: &'static Device, description: Description, storage: Arc<Storage>) -> Result<Arc<Self>> {
        let descriptor = storage.describe(device, &description)?;
        Ok(Arc::new(Self { description, device, descriptor, raw: Lazy::new(), storage }))
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The only device whose kernels can use it. Any stream can copy it.
    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// The value of a kernel's image argument.
    pub fn handle(&self) -> usize {
        self.descriptor.handle()
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.storage.allocation
    }

    /// Where the first texel is, as the GPUs see it. `None` if the image is tiled.
    pub fn rows(&self) -> Option<Place> {
        let Storage { address, row_pitch, .. } = *self.storage;
        row_pitch.map(|row_pitch| Place { address, row_pitch, slice_pitch: 0 })
    }

    pub(crate) fn raw_descriptor(&self) -> Result<&ImageDescriptor> {
        let raw = Description { format: self.description.format.raw(), ..self.description };
        self.raw.get_or_make(|| self.storage.describe(self.device, &raw))
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Description { shape, format, size } = self.description;
        write!(formatter, "a {shape:?} image of {size:?} texels of {} bytes", format.texel_bytes())
    }
}

impl Storage {
    fn describe(&self, device: &Device, description: &Description) -> Result<ImageDescriptor> {
        let descriptor =
            ImageDescriptor::new(device.agent(), &description.hsa(), self.address, self.row_pitch)?;
        // The GPU may have cached an earlier descriptor at the same address.
        Runtime::get()?.note_outside_writes();
        Ok(descriptor)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Some(runtime) = Runtime::running().filter(|_| self.row_pitch.is_none()) {
            AddressMap::of(runtime).remove(&self.allocation);
        }
    }
}
