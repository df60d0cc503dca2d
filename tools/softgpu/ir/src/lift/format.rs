//! Texel formats, which images and typed buffers share. The format is a run-time value.

use softgpu_isa::Number::{self, *};
use softgpu_isa::{FormatRun, Vgpr};

use super::math::{look_up, polynomial};
use super::memory::{Place, access};
use super::{Lifter, float};
use crate::build::Val;
use crate::*;

const TEXEL_SIZES: [usize; 6] = [1, 2, 4, 8, 12, 16];
/// A channel selector's value for the constant one, and for the first stored channel.
const SELECT_ONE: u64 = 1;
const SELECT_X: u64 = 4;

#[derive(Clone)]
pub struct Format<'b> {
    widths: [Val<'b>; 4],
    number: Val<'b>,
    /// Three bits for each of red, green, blue and alpha.
    selectors: Val<'b>,
}

// Every access computes sRGB's curves, whatever its format, so they must be short. Each power is a polynomial in a root
// of its base, interpolated at Chebyshev's points over the curve's range and exact at 1.

/// Within a millionth of the result.
fn from_srgb(encoded: Val<'_>) -> Val<'_> {
    const POWER_0_8: [f64; 9] = [
        1.0,
        0.7999998,
        -0.08002961,
        0.03113316,
        -0.02704518,
        -0.03774712,
        -0.1396255,
        -0.1739634,
        -0.1071882,
    ];
    let base = encoded.fma(1.0 / 1.055, 0.055 / 1.055).fmin(1.0);
    let curve = base.fmul(base).fmul(polynomial(base.unary(Unary::FSqrt).fsub(1.0), &POWER_0_8));
    encoded.fle(0.04045).select(encoded.fmul(1.0 / 12.92), curve)
}

/// Within a hundredth of an 8-bit step.
fn to_srgb(linear: Val<'_>) -> Val<'_> {
    const POWER_5_3: [f64; 6] = [1.0, 1.666652, 0.5546331, -0.07084227, -0.008803229, -0.04262226];
    let root = linear.unary(Unary::FSqrt).unary(Unary::FSqrt);
    let curve = polynomial(root.fsub(1.0), &POWER_5_3).fma(1.055, -0.055);
    linear.fle(0.0031308).select(linear.fmul(12.92), curve)
}

impl<'b> Format<'b> {
    fn is(&self, numbers: &[Number]) -> Val<'b> {
        let set = numbers.iter().fold(0, |set, &number| set | 1 << number as u64);
        (self.number.like(set) >> self.number).bit(0)
    }

    /// Where a channel starts, in bits.
    fn start(&self, channel: usize) -> Val<'b> {
        self.widths[..channel].iter().fold(self.number.like(0), |sum, &width| sum + width)
    }

    pub fn bytes(&self) -> Val<'b> {
        self.start(4) >> 3
    }

    fn selector(&self, colour: usize) -> Val<'b> {
        self.selectors.bits(3 * colour as u32, 3)
    }

    /// A channel's largest integer.
    fn most(&self, channel: usize) -> Val<'b> {
        self.number.like(u64::MAX)
            >> (self.number.like(32) - self.widths[channel] + self.is_signed().to_word())
    }

    fn is_signed(&self) -> Val<'b> {
        self.is(&[Snorm, Sscaled, Sint])
    }

    /// Floats of 10 and 11 bits are halves without a sign and the lowest bits.
    fn missing_half_bits(&self, channel: usize) -> Val<'b> {
        (self.number.like(15) - self.widths[channel]).smax(0)
    }

    fn decode(&self, words: &[Val<'b>], channel: usize) -> Val<'b> {
        let start = self.start(channel);
        let width = self.widths[channel];
        let spare = width.like(32) - width;
        let raised = look_up(start >> 5, Width::B32, words.iter().copied()) << (spare - start);
        let integer = self.is_signed().select(raised.ashr(spare), raised >> spare);
        let scaled = integer.convert(Convert::I32ToF32);
        let mut normal = scaled.fdiv(self.most(channel).convert(Convert::I32ToF32)).fmax(-1.0);
        if channel < 3 {
            normal = normal.unless(self.is(&[Srgb]), from_srgb(normal));
        }
        integer
            .unless(self.is(&[Unorm, Snorm, Srgb]), normal)
            .unless(self.is(&[Uscaled, Sscaled]), scaled)
            .unless(
                self.is(&[Float]) & width.ult(32),
                (integer << self.missing_half_bits(channel)).convert(Convert::F16ToF32),
            )
            .unless(width.equals(0), if channel == 3 { self.one() } else { width.like(0) })
    }

    /// The channel's bits, at the bottom of a word.
    fn encode(&self, value: Val<'b>, channel: usize) -> Val<'b> {
        let width = self.widths[channel];
        let most = self.most(channel);
        let mut normal = value.unless(value.is_nan(), 0).fmax(-1.0).fmin(1.0);
        if channel < 3 {
            normal = normal.unless(self.is(&[Srgb]), to_srgb(normal));
        }
        let number =
            value.unless(self.is(&[Unorm, Snorm, Srgb]), normal.fmul(most.convert(Convert::I32ToF32)));
        let integer =
            number.unary(Unary::FRoundEven).convert(Convert::F32ToI32).unless(self.is(&[Sint]), value);
        let unsigned_half = float::to_half(value.unless(width.ult(16) & value.fle(0.0), 0), None)
            >> self.missing_half_bits(channel);
        let bits = integer
            .smax(self.is_signed().select(!most, 0))
            .smin(most)
            .unless(self.is(&[Uint]), value.umin(most))
            .unless(self.is(&[Float]), width.ult(32).select(unsigned_half, value));
        bits & (width.like(u64::MAX) >> (width.like(32) - width)).unless(width.equals(0), 0)
    }

    fn one(&self) -> Val<'b> {
        self.is(&[Uint, Sint]).select(self.number.like(1), 1.0)
    }

    /// A colour as the 16 bits that the D16 instructions keep it in, and back.
    fn narrow(&self, value: Val<'b>) -> Val<'b> {
        self.is(&[Uint, Sint]).select(value & 0xffff, float::to_half(value, None))
    }

    fn widen(&self, half: Val<'b>) -> Val<'b> {
        half.convert(Convert::F16ToF32)
            .unless(self.is(&[Uint]), half & 0xffff)
            .unless(self.is(&[Sint]), half.field(0, 16, true))
    }

    /// One access for each size that a texel may have; only the format's own has active lanes.
    fn places(&self, address: Val<'b>, lanes: Val<'b>) -> [(usize, [Place; 1]); 6] {
        TEXEL_SIZES.map(|size| {
            let access = access(Space::Global, address, lanes & self.bytes().equals(size as u64), false);
            (size, [Place { access, words: 0..size.div_ceil(4) }])
        })
    }
}

impl<'b> Lifter<'b> {
    /// An unknown format has no bytes.
    pub(super) fn format(&self, code: Val<'b>, selectors: Val<'b>) -> Format<'b> {
        let mut widths = code.like(0);
        let mut number = code.like(0);
        for &FormatRun(first, bits, numbers) in self.family.generation.texel_formats() {
            let place = code - u64::from(first);
            let member = place.ult(numbers.len() as u64);
            let listed = numbers.iter().rev().fold(0, |list, &number| list << 4 | number as u64);
            widths = widths.unless(member, u64::from(u32::from_le_bytes(bits)));
            number = number.unless(member, code.like(listed) >> (place << 2));
        }
        let widths = [0, 8, 16, 24].map(|start| widths.bits(start, 8));
        Format { widths, number: number & 15, selectors }
    }

    /// Red, green, blue and alpha. Outside `lanes` the texel's bits are zero.
    pub(super) fn read_texel(&self, format: &Format<'b>, address: Val<'b>, lanes: Val<'b>) -> [Val<'b>; 4] {
        let mut words = [self.ir.word(0); 4];
        for (size, place) in format.places(address, lanes) {
            words.iter_mut().zip(self.load(&place, size)).for_each(|(word, loaded)| *word = *word | loaded);
        }
        let channels = [0, 1, 2, 3].map(|channel| format.decode(&words, channel));
        [0, 1, 2, 3].map(|colour| {
            let selector = format.selector(colour);
            look_up(selector - SELECT_X, Width::B32, channels)
                .unless(selector.equals(SELECT_ONE), format.one())
        })
    }

    pub(super) fn write_texel(
        &self,
        format: &Format<'b>,
        address: Val<'b>,
        lanes: Val<'b>,
        colours: [Val<'b>; 4],
    ) {
        let mut words = [self.ir.word(0); 4];
        for channel in 0..4 {
            let feeds = |colour| format.selector(colour).equals(SELECT_X + channel as u64);
            let value = (0..4)
                .rev()
                .fold(self.ir.word(0), |value, colour| value.unless(feeds(colour), colours[colour]));
            let start = format.start(channel);
            let bits = format.encode(value, channel) << start;
            for (index, word) in (0..).zip(&mut words) {
                *word = *word | (start >> 5).equals(index).select(bits, 0);
            }
        }
        format.places(address, lanes).iter().for_each(|(size, place)| self.store(place, *size, &words));
    }

    /// Puts colours in registers: one in each, or from half number `first_half` on, one in each half.
    pub(super) fn set_colours(
        &mut self,
        format: &Format<'b>,
        first: Vgpr,
        first_half: Option<u8>,
        colours: &[Val<'b>],
    ) {
        let Some(first_half) = first_half else {
            return self.set_vgprs(first, colours.iter().copied());
        };
        for (half, &colour) in (first_half..).zip(colours) {
            let register = first + Vgpr::from(half / 2);
            self.set_vgpr(register, self.with_half(register, half % 2 == 1, format.narrow(colour)));
        }
    }

    /// The colours that a store supplies for the bits of `channels`; the others are zero.
    pub(super) fn colours(
        &self,
        format: &Format<'b>,
        first: Vgpr,
        first_half: Option<u8>,
        channels: u8,
    ) -> [Val<'b>; 4] {
        [0, 1, 2, 3].map(|colour| {
            let position = (channels & ((1 << colour) - 1)).count_ones() as usize;
            match first_half.map(|half| usize::from(half) + position) {
                _ if channels >> colour & 1 == 0 => self.ir.word(0),
                Some(half) => format.widen(self.vgpr_word(first, half / 2) >> (16 * (half as u64 % 2))),
                None => self.vgpr_word(first, position),
            }
        })
    }
}
