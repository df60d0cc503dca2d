//! The MODE register. It is known at every instruction: code reached under two modes is lifted twice.

use softgpu_isa::Kind;

use crate::{FloatMode, Rounding};

/// The bits that [`FloatMode`] keeps.
const FLOAT_FIELDS: u32 = 0x3ff | 1 << 23;

impl FloatMode {
    /// Each pair of fields has binary32's first, and then the one that binary16 and binary64 share.
    fn pair(self, start: u32, kind: Kind) -> u32 {
        self.0 >> (start + if kind.bits() == 32 { 0 } else { 2 }) & 3
    }

    /// `None` is to nearest even.
    pub(super) fn rounding(self, kind: Kind) -> Option<Rounding> {
        [None, Some(Rounding::Up), Some(Rounding::Down), Some(Rounding::TowardZero)]
            [self.pair(0, kind) as usize]
    }

    pub(super) fn flushes_sources(self, kind: Kind) -> bool {
        self.pair(4, kind) & 1 == 0
    }

    pub(super) fn flushes_results(self, kind: Kind) -> bool {
        self.pair(4, kind) & 2 == 0
    }

    pub(super) fn clamps_nans(self) -> bool {
        self.0 & 1 << 8 != 0
    }

    pub(super) fn is_ieee(self) -> bool {
        self.0 & 1 << 9 != 0
    }

    pub(super) fn saturates_halves(self) -> bool {
        self.0 & 1 << 23 != 0
    }

    pub(super) fn with(self, start: u32, count: u32, bits: u32) -> Self {
        let changed = (u32::MAX >> (32 - count)) << start & FLOAT_FIELDS;
        Self(self.0 & !changed | bits << start & changed)
    }
}

/// The operand of `s_getreg` and `s_setreg`.
pub struct HardwareField {
    pub register: u32,
    pub start: u32,
    pub count: u32,
}

impl HardwareField {
    pub const MODE: u32 = 1;

    pub fn new(immediate: u32) -> Self {
        Self { register: immediate & 63, start: immediate >> 6 & 31, count: (immediate >> 11 & 31) + 1 }
    }

    pub fn read_mode(&self, mode: FloatMode) -> Option<u32> {
        (self.register == Self::MODE).then_some(mode.0 >> self.start & u32::MAX >> (32 - self.count))
    }
}
