//! The wave's registers as SSA values, and operands as reads of them.

use softgpu_isa::{EXEC, Family, Kind, NULL, Operand, VCC, Vgpr};

use super::Lifter;
use crate::build::{Builder, Val};
use crate::*;

/// Registers are numbered as instructions number the scalar ones, then SCC, then the vector ones.
pub const SCC: usize = 128;
pub const FIRST_VECTOR: usize = Register::SCALARS;
const MAX_REGISTERS: usize = FIRST_VECTOR + Register::VECTORS;

pub fn register_count(family: &Family) -> usize {
    FIRST_VECTOR + family.vector_registers
}

pub fn register_at(index: usize) -> Register {
    match index.checked_sub(FIRST_VECTOR) {
        Some(number) => Register::Vector(number as u16),
        None => Register::Scalar(index as u16),
    }
}

pub fn width_of(kind: Kind) -> Width {
    if kind.bits() == 64 { Width::B64 } else { Width::B32 }
}

#[derive(Clone, Copy, Default)]
pub struct RegisterSet([u64; MAX_REGISTERS.div_ceil(64)]);

impl RegisterSet {
    pub fn insert(&mut self, index: usize) {
        self.0[index / 64] |= 1 << (index % 64);
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 != 0
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, more)| *word |= more);
    }
}

/// A scalar register that holds a mask holds its `Ballot`, which folds away when it is read as one.
#[derive(Clone)]
pub struct State<'b> {
    /// `B32`s, but for SCC, which is a `Bool`.
    pub words: Vec<Val<'b>>,
    /// Where the latest jump or call leads.
    pub target: Val<'b>,
}

impl<'b> State<'b> {
    pub fn undefined(ir: &'b Builder, family: &Family) -> Self {
        let mut words = vec![ir.undefined(Width::B32); register_count(family)];
        words[SCC] = ir.truth(false);
        words[usize::from(NULL)] = ir.word(0);
        Self { words, target: ir.undefined(Width::B64) }
    }

    pub fn get(&self, index: usize, width: Width) -> Val<'b> {
        if width == Width::B64 { self.words[index].pack(self.words[index + 1]) } else { self.words[index] }
    }

    pub fn set(&mut self, index: usize, value: Val<'b>) {
        self.words[index] = value.low();
        if value.width() == Width::B64 {
            self.words[index + 1] = value.high();
        }
    }
}

impl<'b> Lifter<'b> {
    fn set_word(&mut self, index: usize, value: Val<'b>) {
        self.written.insert(index);
        self.state.words[index] = value;
    }

    pub(super) fn scc(&self) -> Val<'b> {
        self.state.words[SCC]
    }

    pub(super) fn set_scc(&mut self, value: Val<'b>) {
        self.set_word(SCC, value);
    }

    pub(super) fn sgpr(&self, register: u8, width: Width) -> Val<'b> {
        let word = |step: u8| self.state.words[usize::from(register.wrapping_add(step) & 127)];
        match width {
            _ if register == NULL => self.ir.constant(width, 0),
            Width::B64 => word(0).pack(word(1)),
            _ => word(0),
        }
    }

    pub(super) fn set_sgpr(&mut self, register: u8, value: Val<'b>) {
        if register & 127 != NULL {
            self.set_word(usize::from(register & 127), value.low());
            if value.width() == Width::B64 {
                self.set_sgpr(register.wrapping_add(1), value.high());
            }
        }
    }

    pub(super) fn mask(&self, register: u8) -> Val<'b> {
        self.sgpr(register, self.wave_size.width()).lane_bit()
    }

    pub(super) fn exec(&self) -> Val<'b> {
        self.mask(EXEC)
    }

    /// Lanes that are not active get a zero.
    pub(super) fn set_mask(&mut self, register: Option<u8>, mask: Val<'b>) {
        if let Some(register) = register {
            self.set_sgpr(register, (self.exec() & mask).ballot());
        }
    }

    /// A run of registers that passes the last one goes on at the first.
    fn vgpr_index(&self, register: Vgpr) -> usize {
        FIRST_VECTOR + usize::from(register) % self.family.vector_registers
    }

    /// A vector register in all its lanes.
    pub(super) fn whole_vgpr(&self, register: Vgpr) -> Val<'b> {
        self.state.words[self.vgpr_index(register)]
    }

    /// Word `step` from `register`, right in the active lanes only.
    pub(super) fn vgpr_word(&self, register: Vgpr, step: usize) -> Val<'b> {
        self.whole_vgpr(register + step as Vgpr).within(self.exec())
    }

    pub(super) fn vgpr(&self, register: Vgpr, width: Width) -> Val<'b> {
        let low = self.vgpr_word(register, 0);
        if width == Width::B64 { low.pack(self.vgpr_word(register, 1)).within(self.exec()) } else { low }
    }

    pub(super) fn set_vgpr_in(&mut self, lanes: Val<'b>, register: Vgpr, value: Val<'b>) {
        self.set_word(self.vgpr_index(register), lanes.select(value.low(), self.whole_vgpr(register)));
        if value.width() == Width::B64 {
            self.set_vgpr_in(lanes, register + 1, value.high());
        }
    }

    pub(super) fn set_vgpr(&mut self, register: Vgpr, value: Val<'b>) {
        self.set_vgpr_in(self.exec(), register, value);
    }

    pub(super) fn set_vgprs(&mut self, first: Vgpr, words: impl IntoIterator<Item = Val<'b>>) {
        for (step, word) in words.into_iter().enumerate() {
            self.set_vgpr(first + step as Vgpr, word);
        }
    }

    /// The register's word with one half replaced by the low 16 bits of `value`.
    pub(super) fn with_half(&self, register: Vgpr, high: bool, value: Val<'b>) -> Val<'b> {
        let old = self.vgpr_word(register, 0);
        if high { (old & 0xffff) | (value << 16) } else { (old & 0xffff_0000) | (value & 0xffff) }
    }

    /// The one or two whole words that an operand names. `kind` decides how constants are spelled.
    pub(super) fn operand(&self, operand: Operand, kind: Kind) -> Val<'b> {
        let width = width_of(kind);
        let bits = match operand {
            Operand::Scalar(register) => return self.sgpr(register, width),
            Operand::Vector(register) => return self.vgpr(register, width),
            Operand::Scc => return self.scc().to_word().widen(width),
            Operand::VccIsEmpty => return (!self.mask(VCC).any()).to_word().widen(width),
            Operand::ExecIsEmpty => return (!self.exec().any()).to_word().widen(width),
            Operand::Float(number) if kind == Kind::F16 => half::f16::from_f64(number).to_bits().into(),
            Operand::Float(number) => return self.ir.constant(width, number),
            Operand::Integer(number) => number as u64,
            Operand::Literal(bits) if kind == Kind::F64 => u64::from(bits) << 32,
            Operand::Literal(bits) if kind.is_signed() => bits as i32 as u64,
            Operand::Literal(bits) => bits.into(),
            Operand::SharedBase => SHARED_APERTURE,
            Operand::SharedLimit => SHARED_APERTURE | 0xffff_ffff,
            Operand::PrivateBase => PRIVATE_APERTURE,
            Operand::PrivateLimit => PRIVATE_APERTURE | 0xffff_ffff,
            Operand::Absent => 0,
        };
        self.ir.constant(width, bits)
    }

    /// Word `step` of an operand of several. A constant stands for each of them.
    pub(super) fn operand_word(&self, operand: Operand, step: usize, kind: Kind) -> Val<'b> {
        match operand {
            Operand::Scalar(first) => self.sgpr(first.wrapping_add(step as u8), Width::B32),
            Operand::Vector(first) => self.vgpr_word(first, step),
            constant => self.operand(constant, kind),
        }
    }

    pub(super) fn mask_operand(&self, operand: Operand) -> Val<'b> {
        self.operand(operand, Kind::Bits(self.wave_size.lanes() as u16)).lane_bit()
    }
}
