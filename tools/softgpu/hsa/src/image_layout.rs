//! How images lie in memory, and each generation's descriptors for images and samplers.
//!
//! Every image is stored as rows, with the hardware's alignment for that. An opaque one is not tiled.

use hsa_sys::*;
use softgpu_device::{Generation, Result, Surface, require};

use crate::abi::BAD_ARGUMENT;

pub const ROW_ALIGNMENT: u32 = 256;
/// That of a tiled image on hardware, which is more than a pool promises.
pub const OPAQUE_ALIGNMENT: u64 = 64 << 10;
const MAX_SIDE: u32 = 16384;
const MAX_LAYERS: u32 = 8192;

/// The geometries, as a descriptor numbers them.
const TYPE_1D: u32 = 8;
const TYPE_2D: u32 = 9;
const TYPE_3D: u32 = 10;
const TYPE_1D_ARRAY: u32 = 12;
const TYPE_2D_ARRAY: u32 = 13;

/// The answer to an agent's image query.
pub fn limit(attribute: hsa_agent_info_t, has_images: bool) -> Option<&'static [u32]> {
    let limit: &[u32] = match attribute {
        HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS | HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS => &[MAX_SIDE],
        HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS => &[u32::MAX],
        HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS..=HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS => {
            &[MAX_SIDE; 2]
        }
        HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS => &[MAX_SIDE, MAX_SIDE, MAX_LAYERS],
        HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS => &[MAX_LAYERS],
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES => &[128],
        HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES => &[64],
        HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS => &[16],
        _ => return None,
    };
    Some(if has_images { limit } else { &[0; 3][..limit.len()] })
}

/// A format as the hardware knows it.
#[derive(Clone, Copy)]
pub struct Format {
    pub capability: u32,
    pub texel_bytes: u32,
    /// As gfx11 numbers it.
    number: u32,
    /// Where red, green, blue and alpha come from: a stored channel, 0 or 1.
    swizzle: &'static [u8; 4],
}

impl Format {
    /// `None` for what gfx11 does not support.
    pub fn find(format: hsa_ext_image_format_t, geometry: hsa_ext_image_geometry_t) -> Option<Self> {
        let hsa_ext_image_format_t { channel_type: kind, channel_order: order } = format;
        // Bytes in a channel, and the hardware's numbers for one, two and four such channels.
        let (channel_bytes, numbers) = match kind {
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8 => (1, [1, 14, 42]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8 => (1, [2, 15, 43]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => (1, [5, 18, 46]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8 => (1, [6, 19, 47]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16 => (2, [7, 23, 51]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16 => (2, [8, 24, 52]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 => (2, [11, 27, 55]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16 => (2, [12, 28, 56]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT => (2, [13, 29, 57]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => (4, [20, 48, 61]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => (4, [21, 49, 62]),
            HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT => (4, [22, 50, 63]),
            _ => (0, [0; 3]),
        };
        let [one, two, four] = [0, 1, 2].map(|index| (channel_bytes << index, numbers[index]));
        let is_integer = (HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8..=HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32)
            .contains(&kind);
        let in_buffer = geometry == HSA_EXT_IMAGE_GEOMETRY_1DB;
        let ((texel_bytes, number), swizzle) = match (order, kind) {
            (
                HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH,
                HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16 | HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT,
            ) => (one, b"x000"),
            _ if geometry >= HSA_EXT_IMAGE_GEOMETRY_2DDEPTH => return None,
            (HSA_EXT_IMAGE_CHANNEL_ORDER_A, _) => (one, b"000x"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_R, _) => (one, b"x001"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_RG, _) => (two, b"xy01"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_RA, _) => (two, b"x00y"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA, _) => (four, b"xyzw"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA, _) if channel_bytes == 1 => (four, b"zyxw"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_ARGB, _) if channel_bytes == 1 => (four, b"yzwx"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_INTENSITY, _) if !is_integer => (one, b"xxxx"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_LUMINANCE, _) if !is_integer => (one, b"xxx1"),
            (HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA, HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8) if !in_buffer => {
                ((4, 66), b"xyzw")
            }
            (HSA_EXT_IMAGE_CHANNEL_ORDER_RGB, HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555) if !in_buffer => {
                ((2, 69), b"zyx1")
            }
            (HSA_EXT_IMAGE_CHANNEL_ORDER_RGB, HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565) if !in_buffer => {
                ((2, 68), b"zyx1")
            }
            (HSA_EXT_IMAGE_CHANNEL_ORDER_RGB, HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_101010) => {
                ((4, 36), b"zyx1")
            }
            _ => return None,
        };
        let capability = HSA_EXT_IMAGE_CAPABILITY_READ_ONLY
            | match order {
                HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA => 0,
                HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH => HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY,
                _ => HSA_EXT_IMAGE_CAPABILITY_WRITE_ONLY | HSA_EXT_IMAGE_CAPABILITY_READ_WRITE,
            };
        (texel_bytes > 0 && geometry <= HSA_EXT_IMAGE_GEOMETRY_2DADEPTH).then_some(Self {
            capability,
            texel_bytes,
            number,
            swizzle,
        })
    }

    fn selectors(&self) -> u32 {
        let selector = |source| b"01  xyzw".iter().position(|known| known == source).unwrap_or(0) as u32;
        self.swizzle.iter().rev().fold(0, |word, source| word << 3 | selector(source))
    }

    /// How the border colour's channels are put in the stored order.
    fn border_swizzle(&self) -> u32 {
        match self.swizzle {
            b"xxxx" | [b'x', b'y', ..] => 0,
            [b'x', ..] => 1,
            [.., b'x'] => 3,
            _ => 4,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    generation: Generation,
    description: hsa_ext_image_descriptor_t,
    pub format: Format,
    /// In texels. A 1D array's layers count as its rows, as the API's regions have it.
    pub extent: [u64; 3],
    pub pitch: u64,
    pub alignment: u64,
}

impl Layout {
    /// `pitches` are a linear image's row and slice pitch, each 0 for one without padding.
    pub fn new(
        generation: Generation,
        description: hsa_ext_image_descriptor_t,
        pitches: Option<[u64; 2]>,
    ) -> Result<Self> {
        let hsa_ext_image_descriptor_t { geometry, width, height, depth, array_size: layers, format } =
            description;
        let format = Format::find(format, geometry).ok_or(HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED)?;
        let (extent, limits) = match geometry {
            HSA_EXT_IMAGE_GEOMETRY_1D => ([width, 1, 1], [MAX_SIDE, 1, 1, 1]),
            HSA_EXT_IMAGE_GEOMETRY_1DB => ([width, 1, 1], [u32::MAX, 1, 1, 1]),
            HSA_EXT_IMAGE_GEOMETRY_1DA => ([width, layers, 1], [MAX_SIDE, 1, 1, MAX_LAYERS]),
            HSA_EXT_IMAGE_GEOMETRY_3D => ([width, height, depth], [MAX_SIDE, MAX_SIDE, MAX_LAYERS, 1]),
            HSA_EXT_IMAGE_GEOMETRY_2D | HSA_EXT_IMAGE_GEOMETRY_2DDEPTH => {
                ([width, height, 1], [MAX_SIDE, MAX_SIDE, 1, 1])
            }
            _ => ([width, height, layers], [MAX_SIDE, MAX_SIDE, 1, MAX_LAYERS]),
        };
        let fits =
            [width, height, depth, layers].iter().zip(limits).all(|(&size, limit)| size <= limit as usize);
        require(fits && width > 0, HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED)?;
        let extent = extent.map(|size| size.max(1) as u64);
        let texel = u64::from(format.texel_bytes);
        let row_alignment = u64::from(generation.row_alignment());
        let row = extent[0] * texel;
        let mut layout = Self {
            generation,
            description,
            format,
            extent,
            pitch: row.next_multiple_of(row_alignment),
            alignment: ROW_ALIGNMENT.into(),
        };
        match pitches {
            _ if geometry == HSA_EXT_IMAGE_GEOMETRY_1DB => layout.pitch = row,
            None => layout.alignment = OPAQUE_ALIGNMENT,
            Some([pitch, slice]) => {
                let pitch = if pitch == 0 { row } else { pitch };
                // The descriptor has room for a pitch only where it needs none for a depth.
                let is_custom =
                    !layout.has_depth() && (layout.pitch..=texel * u64::from(MAX_SIDE)).contains(&pitch);
                if is_custom && pitch.is_multiple_of(row_alignment) {
                    layout.pitch = pitch;
                }
                let rows = if geometry == HSA_EXT_IMAGE_GEOMETRY_1DA { 1 } else { extent[1] };
                let is_met = pitch == layout.pitch && [0, layout.pitch * rows].contains(&slice);
                require(is_met, HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED)?;
            }
        }
        Ok(layout)
    }

    fn has_depth(&self) -> bool {
        !matches!(
            self.description.geometry,
            HSA_EXT_IMAGE_GEOMETRY_1D | HSA_EXT_IMAGE_GEOMETRY_2D | HSA_EXT_IMAGE_GEOMETRY_2DDEPTH
        )
    }

    pub fn size(&self) -> u64 {
        self.pitch * self.extent[1] * self.extent[2]
    }

    /// Where a box of texels starts, and its extent with the width in bytes.
    pub fn locate(&self, data: u64, offset: hsa_dim3_t, range: hsa_dim3_t) -> Result<(Surface, [u64; 3])> {
        let [offset, range] = [offset, range].map(|it| [it.x, it.y, it.z].map(u64::from));
        let range = [range[0], range[1].max(1), range[2].max(1)];
        require((0..3).all(|axis| offset[axis] + range[axis] <= self.extent[axis]), BAD_ARGUMENT)?;
        let texel = u64::from(self.format.texel_bytes);
        let whole = Surface { address: data, pitch: self.pitch, slice: self.pitch * self.extent[1] };
        let address = whole.row(offset[1], offset[2]) + offset[0] * texel;
        Ok((Surface { address, ..whole }, [range[0] * texel, range[1], range[2]]))
    }

    fn buffer_descriptor(&self, data: u64, number: u32) -> [u32; 5] {
        let texel_bytes = self.format.texel_bytes;
        let number =
            if self.generation == Generation::Gfx9 { (number >> 4) << 3 | number & 7 } else { number };
        let controls = self.format.selectors() | number << 12 | (texel_bytes & 3) << 21;
        [data as u32, (data >> 32) as u32 | texel_bytes << 16, self.pitch as u32, controls, 0]
    }

    /// The hardware's eight words, then what the device library reads: channel type, channel order and width.
    pub fn descriptor(&self, data: u64) -> [u32; 12] {
        let (format, [width, rows, slices]) = (self.format, self.extent.map(|size| size as u32 - 1));
        let pitch = (self.pitch / u64::from(format.texel_bytes)) as u32 - 1;
        let number = self.generation.renumber_format(Generation::Gfx11, format.number);
        let number = number.expect("every generation has the formats that images use");
        let image = |kind: u32, height: u32, depth: Option<u32>| {
            let [low, high] = [(data >> 8) as u32, (data >> 40) as u32 & 0xff];
            let view = format.selectors() | kind << 28;
            if self.generation == Generation::Gfx9 {
                let numbers = (number >> 4) << 20 | (number & 15) << 26;
                let last = depth.unwrap_or(0) | pitch << 13 | format.border_swizzle() << 29;
                return [low, high | numbers, width | height << 14, view, last];
            }
            let number_start = if self.generation == Generation::Gfx12 { 17 } else { 20 };
            [
                low,
                high | number << number_start | width << 30,
                width >> 2 | height << 14,
                view | format.border_swizzle() << 25,
                depth.unwrap_or(pitch),
            ]
        };
        let mut words = [0; 12];
        words[..5].copy_from_slice(&match self.description.geometry {
            HSA_EXT_IMAGE_GEOMETRY_1DB => self.buffer_descriptor(data, number),
            HSA_EXT_IMAGE_GEOMETRY_1D => image(TYPE_1D, 0, None),
            HSA_EXT_IMAGE_GEOMETRY_2D | HSA_EXT_IMAGE_GEOMETRY_2DDEPTH => image(TYPE_2D, rows, None),
            HSA_EXT_IMAGE_GEOMETRY_3D => image(TYPE_3D, rows, Some(slices)),
            HSA_EXT_IMAGE_GEOMETRY_1DA => image(TYPE_1D_ARRAY, 0, Some(rows)),
            _ => image(TYPE_2D_ARRAY, rows, Some(slices)),
        });
        let api_format = self.description.format;
        words[8..11].copy_from_slice(&[api_format.channel_type, api_format.channel_order, width + 1]);
        words
    }
}

pub fn sampler_descriptor(sampler: hsa_ext_sampler_descriptor_v2_t) -> Result<[u32; 12]> {
    let mut addressing = 0;
    for mode in sampler.address_modes.into_iter().rev() {
        addressing = addressing << 3
            | match mode {
                HSA_EXT_SAMPLER_ADDRESSING_MODE_UNDEFINED | HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT => 0,
                HSA_EXT_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT => 1,
                HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE => 2,
                HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_BORDER => 6,
                _ => return Err(BAD_ARGUMENT),
            };
    }
    let filter = sampler.filter_mode;
    require(filter <= HSA_EXT_SAMPLER_FILTER_MODE_LINEAR, BAD_ARGUMENT)?;
    let unnormalized = u32::from(sampler.coordinate_mode == HSA_EXT_SAMPLER_COORDINATE_MODE_UNNORMALIZED);
    let mut words = [0; 12];
    words[..3].copy_from_slice(&[addressing | unnormalized << 15, 0xfff << 12, filter << 20 | filter << 22]);
    Ok(words)
}
