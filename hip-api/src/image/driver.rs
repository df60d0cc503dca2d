//! Texture objects in the driver API's structures. Its enumerations have the runtime's values.
#![allow(clippy::needless_update, reason = "only the driver's structures have reserved fields")]

use super::format::Element;
use super::invalid;
use super::object::{Resource, Texture, destroy_texture};
use crate::prelude::*;

/// Copies the fields that two structures share into a new one, beside any others given.
macro_rules! converted {
    ($from:expr => $to:ident { $($shared:ident)* $(; $($other:ident: $value:expr),*)? }) => {
        $to { $($shared: $from.$shared,)* $($($other: $value,)*)? ..Default::default() }
    };
}

macro_rules! converted_view {
    ($from:expr => $to:ident) => {
        converted!($from => $to { format width height depth firstMipmapLevel lastMipmapLevel firstLayer lastLayer })
    };
}

macro_rules! converted_sampling {
    ($from:expr => $to:ident { $($other:tt)* }) => {
        converted!($from => $to {
            addressMode filterMode borderColor maxAnisotropy mipmapFilterMode mipmapLevelBias minMipmapLevelClamp
            maxMipmapLevelClamp; $($other)*
        })
    };
}

/// The read mode, whether coordinates are normalised, and whether colours are sRGB.
pub(super) fn from_flags(flags: c_uint) -> (hipTextureReadMode, c_int, c_int) {
    let has = |flag| flags & flag != 0;
    let mode =
        if has(HIP_TRSF_READ_AS_INTEGER) { hipReadModeElementType } else { hipReadModeNormalizedFloat };
    (mode, has(HIP_TRSF_NORMALIZED_COORDINATES).into(), has(HIP_TRSF_SRGB).into())
}

pub(super) fn to_flags(mode: hipTextureReadMode, normalized: c_int, srgb: c_int) -> c_uint {
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    flag(HIP_TRSF_READ_AS_INTEGER, mode == hipReadModeElementType)
        | flag(HIP_TRSF_NORMALIZED_COORDINATES, normalized != 0)
        | flag(HIP_TRSF_SRGB, srgb != 0)
}

impl Resource {
    fn from_driver(resource: &HIP_RESOURCE_DESC) -> Result<Self> {
        // SAFETY: the type says which member the caller has filled in.
        unsafe {
            Ok(match resource.resType {
                HIP_RESOURCE_TYPE_ARRAY => Self::Array(resource.res.array.hArray as Address),
                HIP_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                    Self::Mipmap(resource.res.mipmap.hMipmappedArray as Address)
                }
                HIP_RESOURCE_TYPE_LINEAR => {
                    let linear = resource.res.linear;
                    let element = Element::from_driver(linear.format, linear.numChannels)?;
                    Self::Linear { address: linear.devPtr as Address, element, bytes: linear.sizeInBytes }
                }
                HIP_RESOURCE_TYPE_PITCH2D => {
                    let rows = resource.res.pitch2D;
                    let element = Element::from_driver(rows.format, rows.numChannels)?;
                    let size = [rows.width, rows.height];
                    let pitch = rows.pitchInBytes;
                    Self::Pitched { address: rows.devPtr as Address, element, size, pitch }
                }
                other => return Err(invalid(format_args!("{other} is not a type of resource"))),
            })
        }
    }

    fn driver(self) -> HIP_RESOURCE_DESC {
        let mut resource = HIP_RESOURCE_DESC::default();
        let members = &mut resource.res;
        resource.resType = match self {
            Self::Array(array) => {
                members.array.hArray = array as _;
                HIP_RESOURCE_TYPE_ARRAY
            }
            Self::Mipmap(mipmap) => {
                members.mipmap.hMipmappedArray = mipmap as _;
                HIP_RESOURCE_TYPE_MIPMAPPED_ARRAY
            }
            Self::Linear { address, element, bytes } => {
                members.linear.devPtr = address as _;
                members.linear.format = element.driver_format();
                members.linear.numChannels = element.channels;
                members.linear.sizeInBytes = bytes;
                HIP_RESOURCE_TYPE_LINEAR
            }
            Self::Pitched { address, element, size: [width, height], pitch } => {
                members.pitch2D.devPtr = address as _;
                members.pitch2D.format = element.driver_format();
                members.pitch2D.numChannels = element.channels;
                members.pitch2D.width = width;
                members.pitch2D.height = height;
                members.pitch2D.pitchInBytes = pitch;
                HIP_RESOURCE_TYPE_PITCH2D
            }
        };
        resource
    }
}

#[entry]
pub fn hipTexObjectCreate(
    hip: &Hip,
    out: Out<Address>,
    resource: In<HIP_RESOURCE_DESC>,
    sampling: In<HIP_TEXTURE_DESC>,
    view: In<HIP_RESOURCE_VIEW_DESC>,
) -> Result<()> {
    out.required()?;
    let resource = Resource::from_driver(resource.get()?)?;
    let sampling = sampling.get()?;
    let (mode, normalized, srgb) = from_flags(sampling.flags);
    let sampling = converted_sampling!(sampling => hipTextureDesc { readMode: mode, normalizedCoords: normalized, sRGB: srgb });
    let view = view.optional().map(|view| converted_view!(view => hipResourceViewDesc));
    out.set(Texture { resource, sampling, view }.create(hip.current_device())?)
}

#[entry]
pub fn hipTexObjectDestroy(object: Address) -> Result<()> {
    destroy_texture(object)
}

#[entry]
pub fn hipTexObjectGetResourceDesc(out: Out<HIP_RESOURCE_DESC>, object: Address) -> Result<()> {
    out.set(Texture::find(object)?.resource.driver())
}

#[entry]
pub fn hipTexObjectGetResourceViewDesc(out: Out<HIP_RESOURCE_VIEW_DESC>, object: Address) -> Result<()> {
    let view = Texture::find(object)?.view.unwrap_or_default();
    out.set(converted_view!(view => HIP_RESOURCE_VIEW_DESC))
}

#[entry]
pub fn hipTexObjectGetTextureDesc(out: Out<HIP_TEXTURE_DESC>, object: Address) -> Result<()> {
    let sampling = Texture::find(object)?.sampling;
    let flags = to_flags(sampling.readMode, sampling.normalizedCoords, sampling.sRGB);
    out.set(converted_sampling!(sampling => HIP_TEXTURE_DESC { flags: flags }))
}
