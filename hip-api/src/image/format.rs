//! The three ways in which HIP names an element, and the format that a kernel sees.

use rocclr::image::{Channel, Format, Order};

use super::invalid;
use crate::prelude::*;

/// One, two or four numbers of one type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    number: &'static Number,
    pub channels: c_uint,
}

#[derive(Debug)]
struct Number {
    format: hipArray_Format,
    kind: hipChannelFormatKind,
    plain: Channel,
    /// What `hipReadModeNormalizedFloat` makes of it.
    normalized: Channel,
}

/// In the order of `hipResourceViewFormat`, which has each with one, two and four channels.
static NUMBERS: [Number; 8] = {
    const fn number(
        format: hipArray_Format,
        kind: hipChannelFormatKind,
        plain: Channel,
        normalized: Channel,
    ) -> Number {
        Number { format, kind, plain, normalized }
    }
    use Channel::*;
    [
        number(HIP_AD_FORMAT_UNSIGNED_INT8, hipChannelFormatKindUnsigned, Uint8, Unorm8),
        number(HIP_AD_FORMAT_SIGNED_INT8, hipChannelFormatKindSigned, Sint8, Snorm8),
        number(HIP_AD_FORMAT_UNSIGNED_INT16, hipChannelFormatKindUnsigned, Uint16, Unorm16),
        number(HIP_AD_FORMAT_SIGNED_INT16, hipChannelFormatKindSigned, Sint16, Snorm16),
        number(HIP_AD_FORMAT_UNSIGNED_INT32, hipChannelFormatKindUnsigned, Uint32, Uint32),
        number(HIP_AD_FORMAT_SIGNED_INT32, hipChannelFormatKindSigned, Sint32, Sint32),
        number(HIP_AD_FORMAT_HALF, hipChannelFormatKindFloat, Half, Half),
        number(HIP_AD_FORMAT_FLOAT, hipChannelFormatKindFloat, Float, Float),
    ]
};

const CHANNEL_COUNTS: [c_uint; 3] = [1, 2, 4];

impl Element {
    fn all() -> impl Iterator<Item = Self> {
        NUMBERS.iter().flat_map(|number| CHANNEL_COUNTS.map(|channels| Self { number, channels }))
    }

    pub fn from_driver(format: hipArray_Format, channels: c_uint) -> Result<Self> {
        let found =
            Self::all().find(|element| (element.driver_format(), element.channels) == (format, channels));
        found.ok_or_else(|| invalid(format_args!("no element has {channels} channels of format {format:#x}")))
    }

    pub fn from_runtime(description: &hipChannelFormatDesc) -> Result<Self> {
        let bits = [description.x, description.y, description.z, description.w];
        let kind = description.f;
        let number =
            NUMBERS.iter().find(|number| number.kind == kind && number.plain.bits(0) as c_int == bits[0]);
        let channels = match bits {
            [_, 0, 0, 0] => Some(1),
            [x, y, 0, 0] if x == y => Some(2),
            [x, ..] if bits == [x; 4] => Some(4),
            _ => None,
        };
        let found = number.zip(channels).map(|(number, channels)| Self { number, channels });
        found.ok_or_else(|| {
            invalid(format_args!("no element has channels of {bits:?} bits and of kind {kind}"))
        })
    }

    pub fn from_view(format: hipResourceViewFormat) -> Result<Self> {
        let found = (hipResViewFormatUnsignedChar1..).zip(Self::all()).find(|(number, _)| *number == format);
        Ok(found.ok_or_else(|| invalid(format_args!("view format {format:#x} is unknown or compressed")))?.1)
    }

    /// The one with the same bits, whatever they are read as.
    pub fn storing(format: Format) -> Result<Self> {
        let found = Self::all().find(|element| {
            [element.number.plain, element.number.normalized].contains(&format.channel)
                && element.bytes() == format.texel_bytes()
        });
        found.ok_or_else(|| invalid(format_args!("no element is stored as {format:?}")))
    }

    pub fn view_format(self) -> hipResourceViewFormat {
        let before = Self::all().take_while(|other| other.plain() != self.plain());
        hipResViewFormatUnsignedChar1 + before.count() as hipResourceViewFormat
    }

    pub fn driver_format(self) -> hipArray_Format {
        self.number.format
    }

    pub fn runtime(self) -> hipChannelFormatDesc {
        let bits = |channel| if channel < self.channels { self.number.plain.bits(0) as c_int } else { 0 };
        hipCreateChannelDesc(bits(0), bits(1), bits(2), bits(3), self.number.kind)
    }

    /// The format of the numbers as they are stored.
    pub fn plain(self) -> Format {
        let order = match self.channels {
            1 => Order::R,
            2 => Order::Rg,
            _ => Order::Rgba,
        };
        Format { order, channel: self.number.plain }
    }

    /// The format that a texture reads.
    pub fn sampled(self, texture: &hipTextureDesc) -> Result<Format> {
        let channel = match texture.readMode {
            hipReadModeElementType => self.number.plain,
            hipReadModeNormalizedFloat => self.number.normalized,
            other => return Err(invalid(format_args!("{other} is not a read mode"))),
        };
        let order = if texture.sRGB == 1 && self.channels == 4 { Order::Srgba } else { self.plain().order };
        Ok(Format { order, channel })
    }

    pub fn bytes(self) -> usize {
        self.plain().texel_bytes()
    }
}

pub extern "C" fn hipCreateChannelDesc(
    x: c_int,
    y: c_int,
    z: c_int,
    w: c_int,
    f: hipChannelFormatKind,
) -> hipChannelFormatDesc {
    hipChannelFormatDesc { x, y, z, w, f }
}
