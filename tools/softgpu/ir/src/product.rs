//! Matrix products: how their elements are spread over a wave's registers, and what the elements' bits mean.

use serde::{Deserialize, Serialize};

use crate::{Convert, eval};

/// Where the elements of a product's matrices lie.
///
/// The lanes form `groups` runs of `blocks` runs of `size`. A lane holds part of one row of the first factor, and
/// the same part of one column of the second; its group says which part. In the result it holds part of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tiling {
    pub size: u8,
    pub depth: u8,
    /// How many separate products there are.
    pub blocks: u8,
    pub groups: u8,
    pub lanes: u8,
    pub rows: Rows,
}

/// How the result's rows are dealt out to the runs of `size` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rows {
    /// One at a time, as on RDNA3 and for CDNA's doubles.
    Singly,
    /// Four at a time, as on CDNA.
    InFours,
    /// RDNA4 gives odd runs the lower half of the matrix.
    InHalves,
}

impl Tiling {
    /// How many elements of the result each lane holds.
    pub fn results(self) -> usize {
        usize::from(self.size).pow(2) * usize::from(self.blocks) / usize::from(self.lanes)
    }

    /// Whether each run of `size` lanes holds both factors whole, as on RDNA3. It computes its rows of the result
    /// from those, whatever the other runs hold.
    pub fn is_repeated(self) -> bool {
        self.size * self.blocks * self.groups < self.lanes && self.rows == Rows::Singly
    }

    /// How many elements of a factor each lane holds.
    pub fn share(self) -> usize {
        usize::from(self.depth / self.groups)
    }

    /// The block and the row of a lane's element `index` of the result. Its column is `lane % size`.
    pub fn result_place(self, index: usize, lane: usize) -> (usize, usize) {
        let size = usize::from(self.size);
        let blocks = usize::from(self.blocks);
        let runs = usize::from(self.lanes) / size;
        let run = lane / size;
        match self.rows {
            Rows::Singly => (run % blocks, run / blocks + index * runs / blocks),
            Rows::InFours => {
                let row_of_all_blocks = index % 4 + 4 * (run + runs * (index / 4));
                (row_of_all_blocks / size, row_of_all_blocks % size)
            }
            Rows::InHalves => (0, index + 8 * (run % 2) + 4 * (run / 2)),
        }
    }

    /// The group that holds step `k` along the depth of a factor, and its place among a lane's elements.
    pub fn factor_place(self, element_bits: u32, k: usize) -> (usize, usize) {
        // CDNA4 deals a share of 32 bytes out in two turns.
        let is_split = self.rows == Rows::InFours && self.share() * element_bits as usize == 256;
        let turn = if is_split { self.share() / 2 } else { self.share() };
        let groups = usize::from(self.groups);
        (k / turn % groups, k / (turn * groups) * turn + k % turn)
    }
}

/// A product of one block that executors compute as a whole.
///
/// Its operands are the words of the first factor, then of the second, and then the addend's. With float factors the
/// addend is binary32, and gets a fused multiply-add for each step along the depth, in order. A NaN in the result
/// is [`eval::NAN_32`]. With integers it is 32 bits wide, and wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Product {
    pub tiling: Tiling,
    pub elements: [Element; 2],
}

impl Product {
    /// The most words that a product reads, and that it gives.
    pub const MAX_OPERANDS: usize = 32;
    pub const MAX_RESULTS: usize = 16;

    /// How many words hold a factor.
    pub fn factor_words(self, factor: usize) -> usize {
        self.tiling.share() * self.elements[factor].bits() as usize / 32
    }

    pub fn operands(self) -> usize {
        self.factor_words(0) + self.factor_words(1) + self.tiling.results()
    }
}

/// A type that fills words without a rest, and whose every number a binary32 holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    Single,
    Half,
    BrainFloat,
    Small(Encoding),
    Byte { signed: bool },
}

impl Element {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Single => 32,
            Self::Half | Self::BrainFloat => 16,
            Self::Small(encoding) => encoding.bits(),
            Self::Byte { .. } => 8,
        }
    }

    /// The number in the low bits of `word`.
    #[inline(always)]
    pub fn value(self, word: u32) -> f32 {
        match self {
            Self::Single => f32::from_bits(word),
            Self::Half => f32::from_bits(eval::convert(Convert::F16ToF32, word.into()) as u32),
            Self::BrainFloat => f32::from_bits(word << 16),
            Self::Small(encoding) => encoding.value(word),
            Self::Byte { signed: true } => (word as i8).into(),
            Self::Byte { signed: false } => (word as u8).into(),
        }
    }
}

/// A float format of at most 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Encoding {
    pub exponent_bits: u8,
    pub mantissa_bits: u8,
    pub specials: Specials,
}

/// Which codes are not ordinary numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Specials {
    None,
    /// The largest magnitude is a NaN.
    OneNan,
    /// The code of -0 is the NaN, and the bias is one higher.
    NanForMinusZero,
    /// The largest exponent is for infinities and NaNs.
    Ieee,
}

impl Encoding {
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        (1 + self.exponent_bits + self.mantissa_bits) as u32
    }

    #[inline(always)]
    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1 + i32::from(self.specials == Specials::NanForMinusZero)
    }

    /// Has no branch that depends on `word`, so that a loop over it becomes vector code.
    #[inline(always)]
    fn value(self, word: u32) -> f32 {
        let mantissa_bits = u32::from(self.mantissa_bits);
        let sign = 1 << (self.bits() - 1);
        let magnitude = word & (sign - 1);
        let least_exponent = (127 - self.bias()) as u32;
        let normal = f32::from_bits((magnitude << (23 - mantissa_bits)) + (least_exponent << 23));
        let denormal = magnitude as i32 as f32 * f32::from_bits((least_exponent + 1 - mantissa_bits) << 23);
        let number = if magnitude >> mantissa_bits == 0 { denormal } else { normal };
        let infinity = (sign - 1) >> mantissa_bits << mantissa_bits;
        let number = match self.specials {
            Specials::OneNan if magnitude == sign - 1 => f32::NAN,
            Specials::NanForMinusZero if word & (2 * sign - 1) == sign => f32::NAN,
            Specials::Ieee if magnitude == infinity => f32::INFINITY,
            Specials::Ieee if magnitude > infinity => f32::NAN,
            _ => number,
        };
        f32::from_bits(number.to_bits() | (word & sign) << (32 - self.bits()))
    }
}
