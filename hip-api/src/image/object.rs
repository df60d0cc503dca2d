//! Texture and surface objects. A handle is the address of descriptors, which kernels read.

use std::collections::BTreeMap;
use std::sync::{Arc, Once};

use rocclr::image::{
    Addressing, Binding, Description, Image, LevelSampling, ROW_ALIGNMENT, Sampler, Sampling, Shape,
};
use rocclr::log::{self, Level};
use rocclr::sync::Mutex;
use rocclr::{Device, ErrorKind};

use super::array::{Array, wait_for_users};
use super::format::Element;
use super::mipmap::Mipmap;
use super::{invalid, not_supported};
use crate::prelude::*;

/// What a texture reads.
#[derive(Clone, Copy)]
pub(super) enum Resource {
    Array(Address),
    Mipmap(Address),
    Linear { address: Address, element: Element, bytes: usize },
    Pitched { address: Address, element: Element, size: [usize; 2], pitch: usize },
}

/// What a texture was made from.
#[derive(Clone, Copy)]
pub(super) struct Texture {
    pub resource: Resource,
    pub sampling: hipTextureDesc,
    pub view: Option<hipResourceViewDesc>,
}

/// By handle. A surface has no `Texture`.
static OBJECTS: Mutex<BTreeMap<Address, (Binding, Option<Texture>)>> = Mutex::new(BTreeMap::new());

impl Resource {
    fn from_runtime(resource: &hipResourceDesc) -> Result<Self> {
        // SAFETY: the type says which member the caller has filled in.
        unsafe {
            Ok(match resource.resType {
                hipResourceTypeArray => Self::Array(resource.res.array.array as Address),
                hipResourceTypeMipmappedArray => Self::Mipmap(resource.res.mipmap.mipmap as Address),
                hipResourceTypeLinear => {
                    let linear = resource.res.linear;
                    let element = Element::from_runtime(&linear.desc)?;
                    Self::Linear { address: linear.devPtr as Address, element, bytes: linear.sizeInBytes }
                }
                hipResourceTypePitch2D => {
                    let rows = resource.res.pitch2D;
                    let element = Element::from_runtime(&rows.desc)?;
                    let size = [rows.width, rows.height];
                    Self::Pitched { address: rows.devPtr as Address, element, size, pitch: rows.pitchInBytes }
                }
                other => return Err(invalid(format_args!("{other} is not a type of resource"))),
            })
        }
    }

    fn runtime(self) -> hipResourceDesc {
        let mut resource = hipResourceDesc::default();
        let members = &mut resource.res;
        resource.resType = match self {
            Self::Array(array) => {
                members.array.array = array as _;
                hipResourceTypeArray
            }
            Self::Mipmap(mipmap) => {
                members.mipmap.mipmap = mipmap as _;
                hipResourceTypeMipmappedArray
            }
            Self::Linear { address, element, bytes } => {
                members.linear.devPtr = address as _;
                members.linear.desc = element.runtime();
                members.linear.sizeInBytes = bytes;
                hipResourceTypeLinear
            }
            Self::Pitched { address, element, size: [width, height], pitch } => {
                members.pitch2D.devPtr = address as _;
                members.pitch2D.desc = element.runtime();
                members.pitch2D.width = width;
                members.pitch2D.height = height;
                members.pitch2D.pitchInBytes = pitch;
                hipResourceTypePitch2D
            }
        };
        resource
    }
}

impl Texture {
    pub fn create(self, device: &'static Device) -> Result<Address> {
        device.image_limits()?;
        // The driver's samplers have no field for it.
        if self.sampling.maxAnisotropy > 1 {
            return Err(not_supported("textures have no anisotropic filter"));
        }
        let image = self.image(device)?;
        let sampler = Sampler::new(image.device(), self.sampler(&image)?)?;
        enter(Binding::texture(image, &sampler, self.level_sampling())?, Some(self))
    }

    fn level_sampling(&self) -> LevelSampling {
        let sampling = &self.sampling;
        // Programs for AMD's GPUs leave the clamps at zero, and get every level.
        let is_clamped = sampling.maxMipmapLevelClamp != 0.0;
        LevelSampling {
            linear: sampling.mipmapFilterMode == hipFilterModeLinear,
            bias: sampling.mipmapLevelBias,
            least: sampling.minMipmapLevelClamp,
            greatest: if is_clamped { sampling.maxMipmapLevelClamp } else { f32::INFINITY },
        }
    }

    pub fn find(object: Address) -> Result<Self> {
        OBJECTS.lock().get(&object).and_then(|found| found.1).ok_or_else(|| unknown(object))
    }

    fn image(&self, device: &'static Device) -> Result<Arc<Image>> {
        let (address, element, shape, size, pitch) = match self.resource {
            Resource::Array(array) => return self.view_of(&Array::named(array as _)?),
            Resource::Mipmap(mipmap) => return self.view_of(&self.levels_of(mipmap)?),
            Resource::Linear { address, element, bytes } => {
                (address, element, Shape::D1Buffer, [bytes / element.bytes(), 1, 1], 0)
            }
            Resource::Pitched { address, element, size: [width, height], pitch } => {
                (address, element, Shape::D2, [width, height, 1], pitch)
            }
        };
        if self.view.is_some() {
            return Err(invalid("only arrays have views"));
        } else if !address.is_multiple_of(ROW_ALIGNMENT) {
            return Err(invalid(format_args!("{address:#x} is not aligned to {ROW_ALIGNMENT} bytes")));
        }
        let description = Description { shape, format: element.sampled(&self.sampling)?, size };
        Image::over(device, description, address, pitch).recode(hipErrorNotSupported, hipErrorInvalidValue)
    }

    fn levels_of(&self, mipmap: Address) -> Result<Array> {
        ensure(self.sampling.normalizedCoords != 0, hipErrorInvalidValue)?;
        let viewed = self.view.map(|view| view.firstMipmapLevel..view.lastMipmapLevel.saturating_add(1));
        Mipmap::levels_of(mipmap, viewed.unwrap_or(0..u32::MAX))
    }

    fn view_of(&self, array: &Array) -> Result<Arc<Image>> {
        // `__ockl_image_sample_CM` divides by the major axis with its sign, and not by its size.
        if array.layout.is_cube() {
            return Err(not_supported(
                "ROCm's device library would read half of a cube map's faces mirrored: sample a layered array instead",
            ));
        }
        let element = match self.view {
            Some(view) if view.format != hipResViewFormatNone => Element::from_view(view.format)?,
            _ => array.layout.element,
        };
        let description = array.image.description();
        let image = match self.view {
            // A view that only changes the format leaves both at zero.
            Some(view) if description.shape.is_layered() && (view.firstLayer, view.lastLayer) != (0, 0) => {
                let end = view.lastLayer.saturating_add(1).min(description.layers());
                array.image.layers(view.firstLayer..end)?
            }
            _ => array.image.clone(),
        };
        match element.sampled(&self.sampling)? {
            format if format == description.format => Ok(image),
            format => image.view(format).recode(hipErrorNotSupported, hipErrorInvalidValue),
        }
    }

    fn sampler(&self, image: &Image) -> Result<Sampling> {
        let hipTextureDesc { addressMode, filterMode, normalizedCoords, .. } = self.sampling;
        let shape = image.description().shape;
        let normalized = normalizedCoords != 0;
        let axes = match shape {
            Shape::D1Buffer => {
                return Ok(Sampling { normalized, linear: false, addressing: [Addressing::Undefined; 3] });
            }
            Shape::D1 | Shape::D1Array => 1,
            Shape::D2 | Shape::D2Array => 2,
            Shape::D3 => 3,
        };
        ensure(filterMode <= hipFilterModeLinear, hipErrorInvalidValue)?;
        let linear = filterMode == hipFilterModeLinear;
        // Where samplers cannot filter, the device library blends only in one and two dimensions.
        if linear && !image.device().info.chip.filters_volumes && !matches!(shape, Shape::D1 | Shape::D2) {
            return Err(not_supported("this GPU cannot filter 3D or layered arrays"));
        }
        // Programs leave the modes of unused axes uninitialised.
        let [x, y, z] = [0, 1, 2].map(|axis| match addressMode[axis.min(axes - 1)] {
            hipAddressModeWrap if normalized => Ok(Addressing::Repeat),
            hipAddressModeMirror if normalized => Ok(Addressing::Mirror),
            hipAddressModeWrap | hipAddressModeMirror | hipAddressModeClamp => Ok(Addressing::Edge),
            hipAddressModeBorder => Ok(Addressing::Border),
            other => Err(invalid(format_args!("{other} is not an address mode"))),
        });
        let addressing = [x?, y?, z?];
        if addressing.contains(&Addressing::Border) {
            check_border(self.sampling.borderColor, image)?;
        }
        Ok(Sampling { normalized, linear, addressing })
    }
}

/// HSA's samplers have no field for a colour. Channels that the image lacks do not matter.
fn check_border(colour: [f32; 4], image: &Image) -> Result<()> {
    let channels = image.description().format.order.colours();
    match channels.iter().all(|&channel| colour[channel] == 0.0) {
        true => Ok(()),
        false => Err(not_supported(format_args!("a texture's border can only be zeros, not {colour:?}"))),
    }
}

/// Refuses a colour that a texture which is already in use would not show.
pub(super) fn check_new_border(object: Address, colour: [f32; 4]) -> Result<()> {
    let objects = OBJECTS.lock();
    let Some((binding, Some(texture))) = objects.get(&object) else { return Ok(()) };
    let sampling = hipTextureDesc { borderColor: colour, ..texture.sampling };
    Texture { sampling, ..*texture }.sampler(binding.image()).map(drop)
}

fn enter(binding: Binding, texture: Option<Texture>) -> Result<Address> {
    let address = binding.address();
    OBJECTS.lock().insert(address, (binding, texture));
    Ok(address)
}

fn unknown(object: Address) -> HipError {
    match object {
        0 => hipErrorInvalidValue.into(),
        _ => HipError::because(
            hipErrorInvalidValue,
            ErrorKind::BadHandle,
            format_args!("{object:#x} is not a live object of this kind"),
        ),
    }
}

fn destroy(object: Address, is_texture: bool) -> Result<()> {
    if object == 0 {
        return Ok(());
    }
    let removed =
        OBJECTS.lock().extract_if(object..=object, |_, found| found.1.is_some() == is_texture).next();
    let (_, (binding, _)) = removed.ok_or_else(|| unknown(object))?;
    wait_for_users(binding.image())
}

pub(super) fn destroy_all(device: &Device) {
    OBJECTS.lock().retain(|_, (binding, _)| binding.image().device() != device);
}

pub(super) fn destroy_texture(object: Address) -> Result<()> {
    destroy(object, true)
}

#[entry]
pub fn hipCreateTextureObject(
    hip: &Hip,
    out: Out<Address>,
    resource: In<hipResourceDesc>,
    sampling: In<hipTextureDesc>,
    view: In<hipResourceViewDesc>,
) -> Result<()> {
    hip.need_images().and(out.required())?;
    let resource = Resource::from_runtime(resource.get()?)?;
    let sampling = *sampling.get()?;
    out.set(Texture { resource, sampling, view: view.optional().copied() }.create(hip.current_device())?)
}

#[entry]
pub fn hipDestroyTextureObject(object: Address) -> Result<()> {
    destroy_texture(object)
}

#[entry]
pub fn hipGetTextureObjectResourceDesc(out: Out<hipResourceDesc>, object: Address) -> Result<()> {
    out.set(Texture::find(object)?.resource.runtime())
}

#[entry]
pub fn hipGetTextureObjectResourceViewDesc(out: Out<hipResourceViewDesc>, object: Address) -> Result<()> {
    out.set(Texture::find(object)?.view.unwrap_or_default())
}

#[entry]
pub fn hipGetTextureObjectTextureDesc(out: Out<hipTextureDesc>, object: Address) -> Result<()> {
    out.set(Texture::find(object)?.sampling)
}

#[entry]
pub fn hipCreateSurfaceObject(hip: &Hip, out: Out<Address>, resource: In<hipResourceDesc>) -> Result<()> {
    hip.need_images().and(out.required())?;
    let Resource::Array(array) = Resource::from_runtime(resource.get()?)? else {
        return Err(invalid("a surface needs an array"));
    };
    let Array { image, layout } = Array::named(array as _)?;
    // Unlike CUDA, HIP lets an array with no flags at all be a surface.
    if layout.flags != hipArrayDefault && layout.flags & hipArraySurfaceLoadStore == 0 {
        return Err(invalid("the array was made without hipArraySurfaceLoadStore"));
    }
    if layout.flags & hipArrayLayered != 0 {
        warn_of_layered_surfaces();
    }
    let image = if layout.is_cube() { image.as_cube()? } else { image };
    out.set(enter(Binding::surface(image)?, None)?)
}

/// Nothing tells which calls a kernel makes on a surface, and those of the device library work. So this cannot refuse.
fn warn_of_layered_surfaces() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        log::write(
            Level::Notice,
            "the surf*Layered* functions in ROCm's headers take the layer for a mip level, and so reach only layer 0; \
             __ockl_image_load_2Da, __ockl_image_store_2Da and their like reach every layer",
        );
    });
}

#[entry]
pub fn hipDestroySurfaceObject(object: Address) -> Result<()> {
    destroy(object, false)
}
