//! The scalar ALU.

use softgpu_isa::{EXEC, Kind, M0, Opcode, Operand, Scalar, VCC};

use super::compare::integer_relation;
use super::integer::{bit_mask, extract, extreme, find_bit, wide_product};
use super::mode::HardwareField;
use super::registers::width_of;
use super::{Lifted, Lifter, NOT_FOR_COMPUTE};
use crate::build::Val;
use crate::*;

fn bitwise<'b>(name: &str, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    Some(match name {
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "nand" => !(a & b),
        "nor" => !(a | b),
        "xnor" => !(a ^ b),
        "and_not0" => !a & b,
        "or_not0" => !a | b,
        "and_not1" => a & !b,
        "or_not1" => a | !b,
        _ => return None,
    })
}

fn absolute(a: Val<'_>) -> Val<'_> {
    a.smax(a.like(0) - a)
}

/// Bit 0 of each group of four says whether any bit of the group is set.
fn any_in_quad(a: Val<'_>) -> Val<'_> {
    let pairs = a | (a >> 1);
    (pairs | (pairs >> 2)) & 0x1111_1111_1111_1111
}

/// The operations that set SCC to whether their result is not zero.
fn tested<'b>(stem: &str, kind: Kind, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    let width = a.width();
    Some(match stem {
        "not" => !a,
        "lshl" => a << b.widen(width),
        "lshr" => a >> b.widen(width),
        "ashr" => a.ashr(b.widen(width)),
        "bfe" => extract(a, b & u64::from(width.bits() - 1), b.bits(16, 7), kind.is_signed()),
        "abs" => absolute(a),
        "absdiff" => absolute(a - b),
        "bcnt0" => (!a).unary(Unary::CountOnes).low(),
        "bcnt1" => a.unary(Unary::CountOnes).low(),
        "wqm" => any_in_quad(a) * 15,
        "quadmask" => (0..width.bits() / 4)
            .fold(a.like(0), |bits, quad| bits | (any_in_quad(a).bits(4 * quad, 1) << u64::from(quad))),
        _ => return bitwise(stem, a, b),
    })
}

/// The operations that leave SCC alone.
fn untested<'b>(stem: &str, opcode: &Opcode, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    Some(match stem {
        "mov" => a,
        "movk" => b,
        "mul" | "mulk" => a * b,
        "mul_hi" => wide_product(a, b, opcode.result.is_signed()).high(),
        "brev" => a.unary(Unary::ReverseBits),
        "ctz" | "clz" | "cls" => find_bit(stem, a),
        "sext" => a.field(0, opcode.named[1].bits(), true),
        "bfm" => bit_mask(a.widen(width_of(opcode.result)), b),
        "bitreplicate" => (0..32).fold(a.ir.constant(Width::B64, 0), |bits, bit| {
            bits | (a.bits(bit, 1).extend(false) * (3 << (2 * bit)))
        }),
        "pack_ll" => (a & 0xffff) | (b << 16),
        "pack_lh" => (a & 0xffff) | (b & 0xffff_0000),
        "pack_hl" => (a >> 16) | (b << 16),
        "pack_hh" => (a >> 16) | (b & 0xffff_0000),
        _ => return None,
    })
}

impl<'b> Lifter<'b> {
    pub(super) fn scalar(&mut self, opcode: &Opcode, fields: &Scalar, end: u64) -> Lifted {
        let [a, b] = [0, 1].map(|index| self.operand(fields.sources[index], opcode.sources[index]));
        let stem = opcode.stem.as_str();
        let Some(destination) = fields.destination else {
            return self.scalar_without_result(opcode, fields, a, b);
        };
        if let ("and_not1", EXEC, [Operand::Scalar(EXEC), Operand::Scalar(finished)]) =
            (stem, destination, fields.sources)
            && finished <= VCC
            && a.width() == self.wave_size.width()
        {
            self.finished_lanes = Some(finished);
        }

        let result = if let Some(result) = untested(stem, opcode, a, b) {
            result
        } else if let Some(result) = tested(stem, opcode.result, a, b) {
            self.set_scc(result.differs(0));
            result
        } else if let Some((result, scc)) = self.scalar_arithmetic(stem, opcode.result.is_signed(), a, b) {
            self.set_scc(scc);
            result
        } else if let Some((name, effect @ ("saveexec" | "wrexec"))) = stem.rsplit_once('_') {
            let old = self.sgpr(EXEC, a.width());
            let new = bitwise(name, a, old).ok_or(NOT_FOR_COMPUTE)?;
            self.set_sgpr(EXEC, new);
            self.set_scc(new.differs(0));
            if effect == "saveexec" { old } else { new }
        } else if stem.starts_with("movrel") {
            return self.scalar_indexed(stem, destination, fields.sources[0], a);
        } else {
            self.scalar_with_state(opcode, destination, a, b, end)?
        };
        self.set_sgpr(destination, result);
        Ok(())
    }

    /// Gives the result and SCC.
    fn scalar_arithmetic(
        &mut self,
        stem: &str,
        signed: bool,
        a: Val<'b>,
        b: Val<'b>,
    ) -> Option<(Val<'b>, Val<'b>)> {
        let all = self.ir.truth(true);
        Some(match stem {
            "add" | "addk" if signed => (a + b, (((a + b) ^ a) & ((a + b) ^ b)).is_negative()),
            "sub" if signed => (a - b, ((a ^ b) & ((a - b) ^ a)).is_negative()),
            "add" | "sub" => self.carries.start(stem == "sub", a, b, all),
            "addc" | "subb" => self.carries.resume(stem == "subb", a, b, self.scc(), all),
            "min" | "max" => {
                let first = integer_relation(if stem == "min" { "lt" } else { "ge" }, signed, a, b)?;
                (extreme(stem, signed, a, b), first)
            }
            "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
                let sum = (a.extend(false) << u64::from(stem.as_bytes()[4] - b'0')) + b.extend(false);
                (sum.low(), sum.high().differs(0))
            }
            _ => return None,
        })
    }

    fn scalar_with_state(
        &mut self,
        opcode: &Opcode,
        destination: u8,
        a: Val<'b>,
        b: Val<'b>,
        end: u64,
    ) -> Lifted<Val<'b>> {
        let width = width_of(opcode.result);
        let old = self.sgpr(destination, width);
        let immediate = b.known().unwrap_or_default() as u32;
        Ok(match opcode.stem.as_str() {
            "cselect" => self.scc().select(a, b),
            "cmov" => self.scc().select(a, old),
            "cmovk" => self.scc().select(b, old),
            "bitset0" => old & !(old.like(1) << a.widen(width)),
            "bitset1" => old | (old.like(1) << a.widen(width)),
            "getpc" => self.code_address(end),
            "swappc" => {
                self.state.target = a;
                self.code_address(end)
            }
            "call" => {
                self.state.target =
                    self.code_address(end.wrapping_add_signed(4 * i64::from(immediate as i32)));
                self.code_address(end)
            }
            "getreg" => self.hardware_register(HardwareField::new(immediate))?,
            "sendmsg_rtn" => self.returning_message(a, width)?,
            _ => return Err(NOT_FOR_COMPUTE),
        })
    }

    fn scalar_without_result(&mut self, opcode: &Opcode, fields: &Scalar, a: Val<'b>, b: Val<'b>) -> Lifted {
        match opcode.stem.as_str() {
            "setpc" => self.state.target = a,
            "bitcmp0" => self.set_scc(!(a >> b.widen(a.width())).bit(0)),
            "bitcmp1" => self.set_scc((a >> b.widen(a.width())).bit(0)),
            "waitcnt_vscnt" if fields.sources[1] == Operand::Literal(0) => {
                self.ir.add(Op::Fence(Fence::Release));
            }
            "waitcnt_vscnt" | "waitcnt_vmcnt" | "waitcnt_expcnt" | "waitcnt_lgkmcnt" | "version"
            | "setreg" | "setreg_imm32" => {}
            stem => {
                let relation =
                    stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_")).ok_or(NOT_FOR_COMPUTE)?;
                self.set_scc(
                    integer_relation(relation, opcode.result.is_signed(), a, b).ok_or(NOT_FOR_COMPUTE)?,
                );
            }
        }
        Ok(())
    }

    /// Moves between registers whose numbers M0 adds to.
    fn scalar_indexed(&mut self, stem: &str, destination: u8, source: Operand, mut value: Val<'b>) -> Lifted {
        let (from, to) = self.register_indices(stem);
        let width = value.width();
        let reach = |first: u8| (0..).zip(first..VCC).step_by(width.bits() as usize / 32);
        if let Operand::Scalar(first) = source {
            value = reach(first).fold(value, |value, (step, register)| {
                value.unless(from.equals(step), self.sgpr(register, width))
            });
        }
        for (step, register) in reach(destination) {
            self.set_sgpr(register, to.equals(step).select(value, self.sgpr(register, width)));
        }
        Ok(())
    }

    /// What a relative move adds to its source's and its destination's numbers.
    pub(super) fn register_indices(&self, stem: &str) -> (Val<'b>, Val<'b>) {
        let (index, zero) = (self.sgpr(M0, Width::B32), self.ir.word(0));
        match stem {
            "movrels" => (index, zero),
            "movreld" => (zero, index),
            "movrelsd" => (index, index),
            _ => (index.bits(0, 10), index.bits(16, 10)),
        }
    }
}
