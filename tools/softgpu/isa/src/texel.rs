//! The numbers by which descriptors and typed buffer instructions name texel formats.

use crate::Generation;

/// How a channel's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Srgb,
}

use Number::*;

/// Formats with consecutive numbers: the first number, the channels' widths from the lowest bits up, and how
/// each format reads them.
#[derive(Clone, Copy)]
pub struct FormatRun(pub u32, pub [u8; 4], pub &'static [Number]);

const FIXED: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const ALL: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const PLAIN: &[Number] = &[Uint, Sint, Float];

/// gfx9 has two fields. Here a format's number is 16 times its data format, plus its number format.
const GFX9: &[FormatRun] = {
    /// Number format 6 is reserved.
    const WITH_FLOAT: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Snorm, Float];
    &[
        FormatRun(0x10, [8, 0, 0, 0], FIXED),
        FormatRun(0x19, [8, 0, 0, 0], &[Srgb]),
        FormatRun(0x20, [16, 0, 0, 0], WITH_FLOAT),
        FormatRun(0x30, [8, 8, 0, 0], FIXED),
        FormatRun(0x39, [8, 8, 0, 0], &[Srgb]),
        FormatRun(0x40, [32, 0, 0, 0], WITH_FLOAT),
        FormatRun(0x50, [16, 16, 0, 0], WITH_FLOAT),
        FormatRun(0x67, [11, 11, 10, 0], &[Float]),
        FormatRun(0x77, [10, 11, 11, 0], &[Float]),
        FormatRun(0x80, [2, 10, 10, 10], FIXED),
        FormatRun(0x90, [10, 10, 10, 2], FIXED),
        FormatRun(0xa0, [8, 8, 8, 8], FIXED),
        FormatRun(0xa9, [8, 8, 8, 8], &[Srgb]),
        FormatRun(0xb0, [32, 32, 0, 0], WITH_FLOAT),
        FormatRun(0xc0, [16, 16, 16, 16], WITH_FLOAT),
        FormatRun(0xd0, [32, 32, 32, 0], WITH_FLOAT),
        FormatRun(0xe0, [32, 32, 32, 32], WITH_FLOAT),
        FormatRun(0x100, [5, 6, 5, 0], &[Unorm]),
        FormatRun(0x110, [5, 5, 5, 1], &[Unorm]),
        FormatRun(0x120, [1, 5, 5, 5], &[Unorm]),
        FormatRun(0x130, [4, 4, 4, 4], &[Unorm]),
    ]
};

const GFX10: &[FormatRun] = &[
    FormatRun(1, [8, 0, 0, 0], FIXED),
    FormatRun(7, [16, 0, 0, 0], ALL),
    FormatRun(14, [8, 8, 0, 0], FIXED),
    FormatRun(20, [32, 0, 0, 0], PLAIN),
    FormatRun(23, [16, 16, 0, 0], ALL),
    FormatRun(36, [11, 11, 10, 0], &[Float]),
    FormatRun(43, [10, 11, 11, 0], &[Float]),
    FormatRun(44, [2, 10, 10, 10], FIXED),
    FormatRun(50, [10, 10, 10, 2], FIXED),
    FormatRun(56, [8, 8, 8, 8], FIXED),
    FormatRun(62, [32, 32, 0, 0], PLAIN),
    FormatRun(65, [16, 16, 16, 16], ALL),
    FormatRun(72, [32, 32, 32, 0], PLAIN),
    FormatRun(75, [32, 32, 32, 32], PLAIN),
    FormatRun(128, [8, 0, 0, 0], &[Srgb]),
    FormatRun(129, [8, 8, 0, 0], &[Srgb]),
    FormatRun(130, [8, 8, 8, 8], &[Srgb]),
    FormatRun(133, [5, 6, 5, 0], &[Unorm]),
    FormatRun(134, [5, 5, 5, 1], &[Unorm]),
    FormatRun(135, [1, 5, 5, 5], &[Unorm]),
    FormatRun(136, [4, 4, 4, 4], &[Unorm]),
];

const GFX11: &[FormatRun] = &[
    FormatRun(1, [8, 0, 0, 0], FIXED),
    FormatRun(7, [16, 0, 0, 0], ALL),
    FormatRun(14, [8, 8, 0, 0], FIXED),
    FormatRun(20, [32, 0, 0, 0], PLAIN),
    FormatRun(23, [16, 16, 0, 0], ALL),
    FormatRun(30, [11, 11, 10, 0], &[Float]),
    FormatRun(31, [10, 11, 11, 0], &[Float]),
    FormatRun(32, [2, 10, 10, 10], &[Unorm, Snorm, Uint, Sint]),
    FormatRun(36, [10, 10, 10, 2], FIXED),
    FormatRun(42, [8, 8, 8, 8], FIXED),
    FormatRun(48, [32, 32, 0, 0], PLAIN),
    FormatRun(51, [16, 16, 16, 16], ALL),
    FormatRun(58, [32, 32, 32, 0], PLAIN),
    FormatRun(61, [32, 32, 32, 32], PLAIN),
    FormatRun(64, [8, 0, 0, 0], &[Srgb]),
    FormatRun(65, [8, 8, 0, 0], &[Srgb]),
    FormatRun(66, [8, 8, 8, 8], &[Srgb]),
    FormatRun(68, [5, 6, 5, 0], &[Unorm]),
    FormatRun(69, [5, 5, 5, 1], &[Unorm]),
    FormatRun(70, [1, 5, 5, 5], &[Unorm]),
    FormatRun(71, [4, 4, 4, 4], &[Unorm]),
];

impl Generation {
    /// Each row of a linear image starts at a multiple of this many bytes.
    pub fn row_alignment(self) -> u32 {
        if self == Self::Gfx12 { 128 } else { 256 }
    }

    pub fn texel_formats(self) -> &'static [FormatRun] {
        match self {
            Self::Gfx9 => GFX9,
            Self::Gfx10 => GFX10,
            Self::Gfx11 | Self::Gfx12 => GFX11,
        }
    }

    /// The number that this generation has for another's format.
    pub fn renumber_format(self, other: Self, format: u32) -> Option<u32> {
        let (widths, number) =
            other.texel_formats().iter().find_map(|&FormatRun(first, widths, numbers)| {
                Some((widths, numbers.get(format.checked_sub(first)? as usize)?))
            })?;
        let mut runs = self.texel_formats().iter().filter(|run| run.1 == widths);
        runs.find_map(|run| Some(run.0 + run.2.iter().position(|it| it == number)? as u32))
    }
}
