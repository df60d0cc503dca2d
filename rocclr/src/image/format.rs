//! Texel formats, and how a colour becomes a texel.

use half::f16;
use platform_pal::hsa::sys::*;

macro_rules! hsa_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $value:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum $name { $($variant = $value,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

hsa_enum! {
    /// Which colours a texel stores, from its lowest address up. Only the orders that some AMD GPU has.
    Order {
        A = HSA_EXT_IMAGE_CHANNEL_ORDER_A,
        R = HSA_EXT_IMAGE_CHANNEL_ORDER_R,
        Rg = HSA_EXT_IMAGE_CHANNEL_ORDER_RG,
        Ra = HSA_EXT_IMAGE_CHANNEL_ORDER_RA,
        Rgb = HSA_EXT_IMAGE_CHANNEL_ORDER_RGB,
        Rgba = HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA,
        Bgra = HSA_EXT_IMAGE_CHANNEL_ORDER_BGRA,
        Argb = HSA_EXT_IMAGE_CHANNEL_ORDER_ARGB,
        Srgba = HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA,
        Intensity = HSA_EXT_IMAGE_CHANNEL_ORDER_INTENSITY,
        Luminance = HSA_EXT_IMAGE_CHANNEL_ORDER_LUMINANCE,
        Depth = HSA_EXT_IMAGE_CHANNEL_ORDER_DEPTH,
    }
}

hsa_enum! {
    /// How each colour is stored. The last three pack red, green and blue into one number, with blue lowest.
    Channel {
        Snorm8 = HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT8,
        Snorm16 = HSA_EXT_IMAGE_CHANNEL_TYPE_SNORM_INT16,
        Unorm8 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8,
        Unorm16 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT16,
        Sint8 = HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8,
        Sint16 = HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16,
        Sint32 = HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32,
        Uint8 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8,
        Uint16 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16,
        Uint32 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32,
        Half = HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT,
        Float = HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT,
        Unorm555 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555,
        Unorm565 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565,
        Unorm101010 = HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_SHORT_101010,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub order: Order,
    pub channel: Channel,
}

impl Order {
    /// For each stored channel, its index in red, green, blue and alpha.
    pub fn colours(self) -> &'static [usize] {
        match self {
            Self::A => &[3],
            Self::R | Self::Intensity | Self::Luminance | Self::Depth => &[0],
            Self::Rg => &[0, 1],
            Self::Ra => &[0, 3],
            Self::Rgb => &[2, 1, 0],
            Self::Rgba | Self::Srgba => &[0, 1, 2, 3],
            Self::Bgra => &[2, 1, 0, 3],
            Self::Argb => &[3, 0, 1, 2],
        }
    }
}

impl Channel {
    /// The width of stored channel number `index`.
    pub fn bits(self, index: usize) -> u32 {
        match self {
            Self::Unorm565 if index == 1 => 6,
            Self::Unorm555 | Self::Unorm565 => 5,
            Self::Snorm8 | Self::Unorm8 | Self::Sint8 | Self::Uint8 => 8,
            Self::Unorm101010 => 10,
            Self::Snorm16 | Self::Unorm16 | Self::Sint16 | Self::Uint16 | Self::Half => 16,
            Self::Sint32 | Self::Uint32 | Self::Float => 32,
        }
    }

    /// Rounds to the nearest, and saturates. `value` is an integer for the integer kinds, and otherwise a float.
    fn encode(self, value: u32, bits: u32) -> u32 {
        let float = f32::from_bits(value);
        let most = u32::MAX >> (32 - bits);
        let signed_most = (most >> 1) as i32;
        let scaled = |least, scale: f32| (float.clamp(least, 1.0) * scale).round_ties_even() as i32 as u32;
        most & match self {
            Self::Float => value,
            Self::Half => f16::from_f32(float).to_bits().into(),
            Self::Uint8 | Self::Uint16 | Self::Uint32 => value.min(most),
            Self::Sint8 | Self::Sint16 | Self::Sint32 => {
                (value as i32).clamp(!signed_most, signed_most) as u32
            }
            Self::Snorm8 | Self::Snorm16 => scaled(-1.0, signed_most as f32),
            _ => scaled(0.0, most as f32),
        }
    }
}

impl Format {
    /// Every pairing of an order and a channel. [`Device::image_capability`](crate::Device) says which a GPU has.
    pub fn all() -> impl Iterator<Item = Self> {
        Order::ALL.iter().flat_map(|&order| Channel::ALL.iter().map(move |&channel| Self { order, channel }))
    }

    pub fn texel_bytes(self) -> usize {
        let bits: u32 = (0..self.order.colours().len()).map(|index| self.channel.bits(index)).sum();
        bits.div_ceil(8) as usize
    }

    /// The texel that a kernel would store for red, green, blue and alpha, in its first bytes.
    pub fn pack(self, colour: [u32; 4]) -> [u8; 16] {
        let mut texel = 0u128;
        for (index, &source) in self.order.colours().iter().enumerate().rev() {
            let is_curved = self.order == Order::Srgba && source < 3;
            let value =
                if is_curved { to_srgb(f32::from_bits(colour[source])).to_bits() } else { colour[source] };
            let bits = self.channel.bits(index);
            texel = texel << bits | u128::from(self.channel.encode(value, bits));
        }
        texel.to_le_bytes()
    }

    /// A format of the same size, and so of the same tiling, whose loads and stores change no bit.
    pub(super) fn raw(self) -> Self {
        let (order, channel) = match self.texel_bytes() {
            1 => (Order::R, Channel::Uint8),
            2 => (Order::R, Channel::Uint16),
            4 => (Order::R, Channel::Uint32),
            8 => (Order::Rg, Channel::Uint32),
            _ => (Order::Rgba, Channel::Uint32),
        };
        Self { order, channel }
    }

    pub(super) fn hsa(self) -> hsa_ext_image_format_t {
        hsa_ext_image_format_t { channel_type: self.channel as u32, channel_order: self.order as u32 }
    }
}

fn to_srgb(linear: f32) -> f32 {
    if linear < 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(2.4f32.recip()) - 0.055 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texel(order: Order, channel: Channel, colour: [u32; 4]) -> Vec<u8> {
        let format = Format { order, channel };
        format.pack(colour)[..format.texel_bytes()].to_vec()
    }

    #[test]
    fn colours_are_ordered_rounded_and_saturated() {
        let colour = [1.5, 0.5, -0.25, f32::NAN].map(f32::to_bits);
        assert_eq!(texel(Order::Bgra, Channel::Unorm8, colour), [0, 128, 255, 0]);
        assert_eq!(texel(Order::Argb, Channel::Snorm8, colour), [0, 127, 64, -32i8 as u8]);
        assert_eq!(texel(Order::Srgba, Channel::Unorm8, colour), [255, 188, 0, 0]);
        assert_eq!(texel(Order::Rg, Channel::Half, colour), [0, 0x3e, 0, 0x38]);
        assert_eq!(texel(Order::Rgb, Channel::Unorm565, colour), 0xfc00u16.to_le_bytes());
        assert_eq!(texel(Order::Rgb, Channel::Unorm555, colour), 0x7e00u16.to_le_bytes());
        assert_eq!(texel(Order::Rgb, Channel::Unorm101010, colour), 0x3ff8_0000u32.to_le_bytes());

        let integers = [300, -300i32 as u32, 7, -1i32 as u32];
        assert_eq!(texel(Order::Rgba, Channel::Sint8, integers), [127, 128, 7, 255]);
        assert_eq!(texel(Order::Ra, Channel::Uint16, integers), [44, 1, 255, 255]);
    }
}
