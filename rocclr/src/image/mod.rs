//! Images and samplers.
//!
//! An image with memory of its own is *tiled*: only the GPU knows where a texel is. One over a buffer is stored as
//! rows. Either is copied by a [`MemoryCopy`](crate::MemoryCopy) and filled by a [`Fill`](crate::Fill), which keep it
//! alive. Whoever gives an image or a sampler to a kernel must keep it until that kernel completes.

mod binding;
mod format;
mod metadata;
mod sampler;
mod storage;

use std::ops::Range;
use std::sync::Arc;

pub use binding::Binding;
pub use format::{Channel, Format, Order};
pub use platform_pal::hsa::Capability;
use platform_pal::hsa::{ImageDescriptor, sys};
pub use sampler::{Addressing, LevelSampling, Sampler, Sampling};

use self::metadata::Window;
use self::storage::{Layout, Storage};
use crate::memory::{Access, Allocation, ExternalMemory, resolve};
use crate::sync::Lazy;
use crate::{Device, Error, ErrorKind, Extent, ImageLimits, Place, Result};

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

impl Shape {
    /// The axis along which it has layers, if it does.
    fn layer_axis(self) -> Option<usize> {
        match self {
            Self::D1Array => Some(1),
            Self::D2Array => Some(2),
            _ => None,
        }
    }

    pub fn is_layered(self) -> bool {
        self.layer_axis().is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Description {
    pub shape: Shape,
    pub format: Format,
    /// In texels, and 1 along unused axes. Layers take the first unused axis, so those of a 1D array are its rows.
    pub size: [usize; 3],
}

pub struct Image {
    /// Of its first level.
    description: Description,
    window: Window,
    device: &'static Device,
    descriptor: ImageDescriptor,
    /// Of the same texels in their raw format, for the runtime's kernel.
    raw: Lazy<ImageDescriptor>,
    /// Last, so that the memory outlives its descriptors.
    storage: Arc<Storage>,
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

    pub fn layers(&self) -> u32 {
        self.shape.layer_axis().map_or(1, |axis| self.size[axis] as u32)
    }

    /// Each mip level halves the sides, and keeps the layers.
    pub fn at_level(&self, level: u32) -> Self {
        let mut size = self.size.map(|texels| (texels >> level).max(1));
        if let Some(axis) = self.shape.layer_axis() {
            size[axis] = self.size[axis];
        }
        Self { size, ..*self }
    }

    /// How many levels it takes to get down to one texel.
    pub fn most_levels(&self) -> u32 {
        let sides = match self.shape {
            Shape::D1Buffer => return 1,
            shape => &self.size[..shape.layer_axis().unwrap_or(3)],
        };
        sides.iter().map(|side| usize::BITS - side.leading_zeros()).max().unwrap_or(1)
    }

    /// The size and alignment of a tiled image's memory.
    pub fn footprint(&self, device: &Device, levels: u32) -> Result<sys::hsa_ext_image_data_info_t> {
        Ok(device.agent().tiled_image_layout(&self.hsa(), levels)?)
    }

    fn check_with_levels(&self, device: &Device, levels: u32) -> Result<()> {
        self.check(device)?;
        let most = self.most_levels();
        if !(1..=most).contains(&levels) {
            return Err(Error::invalid(format_args!(
                "{:?} texels have 1 to {most} levels, not {levels}",
                self.size
            )));
        }
        Ok(())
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
        let geometry = self.shape as u32;
        let format = self.format.hsa();
        sys::hsa_ext_image_descriptor_t { geometry, width, height, depth, array_size, format }
    }
}

impl Image {
    /// A tiled image in device memory. Its texels are undefined.
    pub fn new(device: &'static Device, description: Description) -> Result<Arc<Self>> {
        Self::with_levels(device, description, 1)
    }

    /// As [`new`](Self::new), with mip levels. Up to ROCr 7.2, more than one is `NotSupported`.
    pub fn with_levels(device: &'static Device, description: Description, levels: u32) -> Result<Arc<Self>> {
        description.check_with_levels(device, levels)?;
        if description.shape == Shape::D1Buffer {
            return Err(Error::invalid("a buffer image needs a buffer"));
        }
        Self::whole(device, Storage::new(device, description, levels)?)
    }

    /// An image that another API has put `offset` bytes into its memory.
    ///
    /// The memory's metadata says how it is tiled. Without any, one plane is taken to be rows, as in AMD's runtime: at
    /// `row_pitch`, or else at the least pitch.
    pub fn imported(
        memory: &Arc<ExternalMemory>,
        offset: usize,
        description: Description,
        levels: u32,
        row_pitch: Option<usize>,
    ) -> Result<Arc<Self>> {
        let device = memory.allocation().device;
        description.check_with_levels(device, levels)?;
        Self::whole(device, Storage::imported(memory, offset, description, levels, row_pitch)?)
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
                Self::whole(device, Storage::rows(allocation, place.address, description, row_pitch))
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
        self.part(description, self.window)
    }

    pub fn level_count(&self) -> u32 {
        self.window.levels
    }

    /// Some of its levels.
    pub fn levels(self: &Arc<Self>, levels: Range<u32>) -> Result<Arc<Self>> {
        let count = check_part(&levels, self.window.levels, "levels")?;
        if count == self.window.levels {
            return Ok(self.clone());
        }
        let window =
            Window { first_level: self.window.first_level + levels.start, levels: count, ..self.window };
        self.part(self.description.at_level(levels.start), window)
    }

    /// Some of its layers. An image that is not layered has one.
    pub fn layers(self: &Arc<Self>, layers: Range<u32>) -> Result<Arc<Self>> {
        let count = check_part(&layers, self.window.layers, "layers")?;
        let Some(axis) = self.description.shape.layer_axis().filter(|_| count != self.window.layers) else {
            return Ok(self.clone());
        };
        let mut description = self.description;
        description.size[axis] = count as usize;
        let first_layer = self.window.first_layer + layers.start;
        self.part(description, Window { first_layer, layers: count, ..self.window })
    }

    /// One layer, as an image that is not layered.
    pub fn layer(self: &Arc<Self>, index: u32) -> Result<Arc<Self>> {
        let layer = self.layers(index..index.saturating_add(1))?;
        let shape = match self.description.shape {
            Shape::D1Array => Shape::D1,
            Shape::D2Array => Shape::D2,
            _ => return Ok(layer),
        };
        layer.part(Description { shape, ..layer.description }, layer.window)
    }

    /// The same texels for a kernel that takes each six layers as the faces of a cube.
    pub fn as_cube(&self) -> Result<Arc<Self>> {
        self.part(self.description, Window { is_cube: true, ..self.window })
    }

    fn whole(device: &'static Device, storage: Storage) -> Result<Arc<Self>> {
        Self::of(device, storage.whole, storage.whole_window(), Arc::new(storage))
    }

    fn part(&self, description: Description, window: Window) -> Result<Arc<Self>> {
        Self::of(self.device, description, window, self.storage.clone())
    }

    fn of(
        device: &'static Device,
        description: Description,
        window: Window,
        storage: Arc<Storage>,
    ) -> Result<Arc<Self>> {
        let descriptor = storage.describe(device, description.format, window)?;
        Ok(Arc::new(Self { description, window, device, descriptor, raw: Lazy::new(), storage }))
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
        let Layout::Rows { pitch } = self.storage.layout else { return None };
        Some(Place { address: self.storage.address, row_pitch: pitch, slice_pitch: 0 })
    }

    pub(crate) fn raw_descriptor(&self) -> Result<&ImageDescriptor> {
        let window = Window { is_cube: false, ..self.window };
        self.raw.get_or_make(|| self.storage.describe(self.device, self.description.format.raw(), window))
    }
}

/// The length of a range that is not empty, and lies within `count`.
fn check_part(part: &Range<u32>, count: u32, what: &str) -> Result<u32> {
    if part.is_empty() || part.end > count {
        return Err(Error::invalid(format_args!("the image has the {what} 0..{count}, and not {part:?}")));
    }
    Ok(part.end - part.start)
}

impl std::fmt::Debug for Image {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Description { shape, format, size } = self.description;
        write!(formatter, "a {shape:?} image of {size:?} texels of {} bytes", format.texel_bytes())
    }
}
