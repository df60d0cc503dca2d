//! The MODE register. It is known at every instruction: code reached under two modes is lifted twice.

use code_object::KernelDescriptor;
use softgpu_isa::{Family, Kind};

use crate::{FloatMode, Rounding};

/// Where the fields lie. The first two have four bits.
const ROUNDING: u32 = 0;
const DENORMALS: u32 = 4;
const DX10_CLAMP: u32 = 8;
const IEEE: u32 = 9;
const HALF_OVERFLOW: u32 = 23;
/// Four bits of our own, for the indexing mode that hardware keeps in M0.
const INDEXING: u32 = 28;
/// The register's bits that [`FloatMode`] keeps.
const FLOAT_FIELDS: u32 = 15 << ROUNDING | 15 << DENORMALS | 1 << DX10_CLAMP | 1 << IEEE | 1 << HALF_OVERFLOW;

impl FloatMode {
    pub(super) fn at_start_of(family: &Family, kernel: &KernelDescriptor) -> Self {
        let clamps_nans = kernel.dx10_clamp() || !family.has_legacy_modes;
        let is_ieee = kernel.ieee_mode() && family.has_legacy_modes;
        Self(
            kernel.float_mode()
                | u32::from(clamps_nans) << DX10_CLAMP
                | u32::from(is_ieee) << IEEE
                | u32::from(kernel.fp16_overflow()) << HALF_OVERFLOW,
        )
    }

    /// Each pair of fields has binary32's first, and then the one that binary16 and binary64 share.
    fn pair(self, start: u32, kind: Kind) -> u32 {
        self.0 >> (start + if kind.bits() == 32 { 0 } else { 2 }) & 3
    }

    /// `None` is to nearest even.
    pub(super) fn rounding(self, kind: Kind) -> Option<Rounding> {
        [None, Some(Rounding::Up), Some(Rounding::Down), Some(Rounding::TowardZero)]
            [self.pair(ROUNDING, kind) as usize]
    }

    pub(super) fn flushes_sources(self, kind: Kind) -> bool {
        self.pair(DENORMALS, kind) & 1 == 0
    }

    pub(super) fn flushes_results(self, kind: Kind) -> bool {
        self.pair(DENORMALS, kind) & 2 == 0
    }

    pub(super) fn clamps_nans(self) -> bool {
        self.0 & 1 << DX10_CLAMP != 0
    }

    pub(super) fn is_ieee(self) -> bool {
        self.0 & 1 << IEEE != 0
    }

    pub(super) fn saturates_halves(self) -> bool {
        self.0 & 1 << HALF_OVERFLOW != 0
    }

    /// A bit for each source of a vector instruction that M0 is added to, and then one for the destination.
    pub(super) fn indexed_operands(self) -> u32 {
        self.0 >> INDEXING
    }

    pub(super) fn with_indexing(self, operands: u32) -> Self {
        Self(self.register() | operands << INDEXING)
    }

    /// As `s_getreg` reads it.
    pub(super) fn register(self) -> u32 {
        self.0 & FLOAT_FIELDS
    }

    pub(super) fn with_rounding(self, bits: u32) -> Self {
        self.with(ROUNDING, 4, bits)
    }

    pub(super) fn with_denormals(self, bits: u32) -> Self {
        self.with(DENORMALS, 4, bits)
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
        (self.register == Self::MODE).then_some(mode.register() >> self.start & u32::MAX >> (32 - self.count))
    }
}
