//! The scalar ALU.

use softgpu_isa::{
    EXEC, Extreme, Half, Indexing, Logic, M0, Opcode, Operand, Operation, Relation, Scalar, ScalarOp, VCC,
    Vector,
};

use super::compare::related;
use super::integer::{bit_mask, bitwise, extract, extreme, find_bit, wide_product};
use super::mode::HardwareField;
use super::registers::width_of;
use super::{Lifted, Lifter, WRONG_ENCODING};
use crate::build::Val;
use crate::*;

fn absolute(a: Val<'_>) -> Val<'_> {
    a.smax(a.like(0) - a)
}

/// Bit 0 of each group of four says whether any bit of the group is set.
fn any_in_quad(a: Val<'_>) -> Val<'_> {
    let pairs = a | (a >> 1);
    (pairs | (pairs >> 2)) & 0x1111_1111_1111_1111
}

fn quad_mask(a: Val<'_>) -> Val<'_> {
    let quads = 0..a.width().bits() / 4;
    quads.fold(a.like(0), |bits, quad| bits | (any_in_quad(a).bits(4 * quad, 1) << u64::from(quad)))
}

fn replicate_bits(a: Val<'_>) -> Val<'_> {
    (0..32).fold(a.ir.constant(Width::B64, 0), |bits, bit| {
        bits | (a.bits(bit, 1).extend(false) * (3 << (2 * bit)))
    })
}

/// gfx12 code extends the sign of an address from `s_getpc`. That changes no address that a process can have, but
/// would hide where a call leads.
fn is_high_half_of_code_address(word: Val<'_>) -> bool {
    let Op::Convert(Convert::High, whole) = word.op() else { return false };
    let Op::Binary(Binary::Add, base, offset) = word.ir.val(whole).op() else { return false };
    word.ir.val(base).op() == Op::Input(Input::ImageBase)
        && word.ir.val(offset).known().is_some_and(|it| it < 1 << 32)
}

impl<'b> Lifter<'b> {
    pub(super) fn scalar(&mut self, opcode: &Opcode, fields: &Scalar, end: u64) -> Lifted {
        let result = match opcode.operation {
            Operation::Scalar(op) => self.scalar_integer(op, opcode, fields, end)?,
            Operation::Compare(relation) => {
                let ([a, b, _], _) =
                    self.sources(opcode, &Vector { sources: fields.sources, ..Vector::PLAIN })?;
                self.set_scc(related(relation, opcode.sources[0], a, b));
                None
            }
            // Scalar floats mean what the vector ones do.
            Operation::Float(_) | Operation::Convert(_) => {
                let plain = Vector { sources: fields.sources, ..Vector::PLAIN };
                let (sources, _) = self.sources(opcode, &plain)?;
                Some(self.meaning(opcode, &plain, sources)?)
            }
            _ => return Err(WRONG_ENCODING),
        };
        if let (Some(destination), Some(result)) = (fields.destination, result) {
            self.set_sgpr(destination, result);
        }
        Ok(())
    }

    /// Sets SCC to whether the result is not zero.
    fn tested(&mut self, result: Val<'b>) -> Val<'b> {
        self.set_scc(result.differs(0));
        result
    }

    fn flagged(&mut self, (result, scc): (Val<'b>, Val<'b>)) -> Val<'b> {
        self.set_scc(scc);
        result
    }

    /// Gives what goes into the destination.
    fn scalar_integer(
        &mut self,
        op: ScalarOp,
        opcode: &Opcode,
        fields: &Scalar,
        end: u64,
    ) -> Lifted<Option<Val<'b>>> {
        use ScalarOp::*;
        let [a, b] = [0, 1].map(|index| self.operand(fields.sources[index], opcode.sources[index]));
        let signed = opcode.result.is_signed();
        let width = width_of(opcode.result);
        let destination = fields.destination.unwrap_or_default();
        let old = |lifter: &Self| lifter.sgpr(destination, width);
        let all = self.ir.truth(true);
        Ok(Some(match op {
            Move => a,
            ConditionalMove => self.scc().select(a, old(self)),
            Select => self.scc().select(a, b),
            Add if signed => self.flagged((a + b, (((a + b) ^ a) & ((a + b) ^ b)).is_negative())),
            Subtract if signed => self.flagged((a - b, ((a ^ b) & ((a - b) ^ a)).is_negative())),
            Add | Subtract => {
                let outcome = self.carries.start(op == Subtract, a, b, all);
                self.flagged(outcome)
            }
            AddWithCarry | SubtractWithBorrow => {
                self.flagged(self.carries.resume(op == SubtractWithBorrow, a, b, self.scc(), all))
            }
            WrappingAdd => a + b,
            WrappingSubtract => a - b,
            Multiply => a * b,
            MultiplyHigh => wide_product(a, b, signed).high(),
            Pick(which) => {
                let takes_first = if which == Extreme::Min { Relation::Less } else { Relation::AtLeast };
                self.flagged((extreme(which, signed, a, b), related(takes_first, opcode.result, a, b)))
            }
            ShiftAdd(count) => {
                let sum = (a.extend(false) << u64::from(count)) + b.extend(false);
                self.flagged((sum.low(), sum.high().differs(0)))
            }
            Logic(logic) => {
                self.note_finished_lanes(logic, width, fields);
                self.tested(bitwise(logic, a, b))
            }
            Not => self.tested(!a),
            ShiftLeft => self.tested(a << b.widen(width)),
            ShiftRight if signed => self.tested(a.ashr(b.widen(width))),
            ShiftRight => self.tested(a >> b.widen(width)),
            Extract => self.tested(extract(a, b & u64::from(width.bits() - 1), b.bits(16, 7), signed)),
            Absolute => self.tested(absolute(a)),
            AbsoluteDifference => self.tested(absolute(a - b)),
            CountZeros => self.tested((!a).unary(Unary::CountOnes).low()),
            CountOnes => self.tested(a.unary(Unary::CountOnes).low()),
            WholeQuads => self.tested(any_in_quad(a) * 15),
            QuadMask => self.tested(quad_mask(a)),
            ReverseBits => a.unary(Unary::ReverseBits),
            Find(bit) => find_bit(bit, a),
            SignExtend(16) if is_high_half_of_code_address(a) => a,
            SignExtend(bits) => a.field(0, bits.into(), true),
            BitMask => bit_mask(a.widen(width), b),
            ReplicateBits => replicate_bits(a),
            Pack(first, second) => {
                let low = if first == Half::Low { a & 0xffff } else { a >> 16 };
                low | if second == Half::Low { b << 16 } else { b & 0xffff_0000 }
            }
            SetBit(false) => old(self) & !(self.ir.constant(width, 1) << a.widen(width)),
            SetBit(true) => old(self) | (self.ir.constant(width, 1) << a.widen(width)),
            TestBit(wanted) => {
                let is_set = (a >> b.widen(a.width())).bit(0);
                self.flagged((a, if wanted { is_set } else { !is_set }))
            }
            SaveExec(logic) | WriteExec(logic) => {
                let before = self.sgpr(EXEC, width);
                let after = self.tested(bitwise(logic, a, before));
                self.set_sgpr(EXEC, after);
                if op == SaveExec(logic) { before } else { after }
            }
            Indexed(indexing) => {
                self.scalar_indexed(indexing, destination, fields.sources[0], a);
                return Ok(None);
            }
            GetPc => self.code_address(end),
            SetPc | SwapPc => {
                self.state.target = a;
                self.code_address(end)
            }
            Call => {
                let words = a.known().unwrap_or_default() as i32;
                self.state.target = self.code_address(end.wrapping_add_signed(4 * i64::from(words)));
                self.code_address(end)
            }
            GetRegister => {
                self.hardware_register(HardwareField::new(a.known().unwrap_or_default() as u32))?
            }
            // `check_mode` looks at it, once the mode after it is known.
            SetRegister => return Ok(None),
            ReturningMessage => self.returning_message(a, width)?,
            SetIndex => {
                self.set_sgpr(M0, (self.sgpr(M0, Width::B32) & !0xff) | (a & 0xff));
                return Ok(None);
            }
        }))
    }

    /// Recognises how a loop takes the lanes that have left it out of EXEC.
    fn note_finished_lanes(&mut self, logic: Logic, width: Width, fields: &Scalar) {
        if let (Logic::AndNotSecond, Some(EXEC), [Operand::Scalar(EXEC), Operand::Scalar(finished), _]) =
            (logic, fields.destination, fields.sources)
            && finished <= VCC
            && width == self.wave_size.width()
        {
            self.finished_lanes = Some(finished);
        }
    }

    /// Moves between registers whose numbers M0 adds to.
    fn scalar_indexed(&mut self, indexing: Indexing, destination: u8, source: Operand, mut value: Val<'b>) {
        let (from, to) = self.register_indices(indexing);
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
    }

    /// What a relative move adds to its source's and its destination's numbers.
    pub(super) fn register_indices(&self, indexing: Indexing) -> (Val<'b>, Val<'b>) {
        let index = self.sgpr(M0, Width::B32);
        let zero = self.ir.word(0);
        match indexing {
            Indexing::Source => (index, zero),
            Indexing::Destination => (zero, index),
            Indexing::Both => (index, index),
            Indexing::Separate => (index.bits(0, 10), index.bits(16, 10)),
        }
    }
}
