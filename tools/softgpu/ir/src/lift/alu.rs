//! What every vector ALU instruction shares: fetching sources, their modifiers, and writing the result.
//!
//! A meaning sees 16-bit integers extended to a word and halves as binary32, and gives its result so.

use softgpu_isa::{
    CarryOp, Form, IntegerOp, Kind, Opcode, Operand, Operation, Part, Relation, Sdwa, VCC, Vector, Vgpr,
};

use super::compare::related;
use super::integer::{differences, wide_product};
use super::{Lifted, Lifter, WRONG_ENCODING};
use crate::build::Val;
use crate::*;

pub fn has(bits: u8, index: usize) -> bool {
    bits >> index & 1 != 0
}

/// The vector register that an instruction writes.
pub fn destination(fields: &Vector) -> Vgpr {
    if let Operand::Vector(register) = fields.destination { register } else { 0 }
}

fn part_of(word: Val<'_>, part: Part) -> Val<'_> {
    word.field(part.start.into(), part.bits.into(), part.signed)
}

/// The word that SDWA makes of a result and the destination's `old` value.
fn into_part<'b>(sdwa: Sdwa, result: Val<'b>, old: Val<'b>) -> Val<'b> {
    let Part { start, bits, .. } = sdwa.destination;
    let moved = part_of(result, Part { start: 0, ..sdwa.destination }) << u64::from(start);
    let mask = (u64::MAX >> (64 - bits)) << start;
    if sdwa.preserves { (old & !mask) | (moved & mask) } else { moved }
}

/// The types in which an instruction's constants are spelled. Some read a float's bits, but spell it as a float.
fn spelling(opcode: &Opcode) -> [Kind; 3] {
    let [a, b, c] = opcode.sources;
    match opcode.operation {
        Operation::Integer(IntegerOp::Pack) | Operation::PairFma | Operation::Dot(Kind::F16, _) => {
            [Kind::F16, Kind::F16, c]
        }
        Operation::Compare(Relation::Class) => [Kind::Float(a.bits() as u16), b, c],
        _ => [a, b, c],
    }
}

impl<'b> Lifter<'b> {
    /// The number of type `kind` in a register's word, with its sign modifiers.
    pub(super) fn number(
        &self,
        word: Val<'b>,
        kind: Kind,
        high: bool,
        absolute: bool,
        negate: bool,
    ) -> Val<'b> {
        let start = if high && kind.bits() == 16 { 16 } else { 0 };
        let mut value =
            if kind.bits() < 32 { word.field(start, kind.bits(), kind.is_signed()) } else { word };
        match kind {
            Kind::Signed(_) | Kind::Unsigned(_) => return value,
            Kind::B16 => return (value & if absolute { 0x7fff } else { 0xffff }) ^ (u64::from(negate) << 15),
            Kind::BrainFloat => value = value << 16,
            Kind::Float(_) => value = self.float_source(value, kind),
            Kind::TensorFloat => value = value & 0xffff_e000,
            Kind::Small(float) => value = self.small_float(float).decode(value),
            Kind::Bits(_) | Kind::Void | Kind::Mask | Kind::AnySmall => {}
        }
        let value = if absolute { value.fabs() } else { value };
        if negate { value.fneg() } else { value }
    }

    /// The number in the word of source `index`, under the instruction's modifiers for that source.
    pub(super) fn modified(&self, fields: &Vector, index: usize, word: Val<'b>, kind: Kind) -> Val<'b> {
        let [high, absolute, negate] =
            [fields.select, fields.absolute, fields.negate].map(|bits| has(bits, index));
        self.number(word, kind, high, absolute, negate)
    }

    /// The sources' words, and the lanes that get a result.
    pub(super) fn source_words(&self, fields: &Vector, kinds: [Kind; 3]) -> Lifted<([Val<'b>; 3], Val<'b>)> {
        let mut words = [0, 1, 2].map(|index| self.operand(fields.sources[index], kinds[index]));
        let mut lanes = self.exec();
        if let (Some(dpp), Operand::Vector(register)) = (fields.dpp, fields.sources[0]) {
            (words[0], lanes) = self.dpp(dpp, self.whole_vgpr(register))?;
            if kinds[0].bits() == 64 {
                words[0] = words[0].pack(self.dpp(dpp, self.whole_vgpr(register + 1))?.0);
            }
        }
        if let Some(sdwa) = fields.sdwa {
            for (word, part) in words.iter_mut().zip(sdwa.sources) {
                if word.width() == Width::B64 {
                    return Err("SDWA takes only 32 bits");
                }
                *word = part_of(*word, part);
            }
        }
        Ok((words, lanes))
    }

    /// The sources as numbers, and the lanes that get a result.
    pub(super) fn sources(&self, opcode: &Opcode, fields: &Vector) -> Lifted<([Val<'b>; 3], Val<'b>)> {
        let (words, lanes) = self.source_words(fields, spelling(opcode))?;
        let numbers = [0, 1, 2].map(|index| match opcode.sources[index] {
            Kind::Void | Kind::Mask => words[index],
            kind => self.modified(fields, index, words[index], kind),
        });
        Ok((numbers, lanes))
    }

    /// The result's bits, for an operation that changes nothing else.
    pub(super) fn meaning(
        &mut self,
        opcode: &Opcode,
        fields: &Vector,
        sources: [Val<'b>; 3],
    ) -> Lifted<Val<'b>> {
        let value = match opcode.operation {
            Operation::Integer(op) => return Ok(self.integer(op, opcode, fields, sources)),
            Operation::Float(op) => self.float(op, opcode.sources[0], sources),
            Operation::Convert(op) => self.conversion(op, opcode, sources),
            Operation::Dot(kind, _) => self.short_dot(kind, fields, sources),
            Operation::PairFma => self.packed_accumulate(sources),
            _ => return Err(WRONG_ENCODING),
        };
        Ok(self.finish(value, opcode.result, fields))
    }

    /// Puts a result of type `kind` in the part of the destination where it goes.
    pub(super) fn set_result(&mut self, kind: Kind, fields: &Vector, lanes: Val<'b>, bits: Val<'b>) {
        let register = destination(fields);
        let is_half = kind.bits() == 16;
        let word = match (fields.destination, fields.sdwa) {
            (Operand::Scalar(register), _) => return self.set_sgpr(register, bits),
            (_, Some(sdwa)) if bits.width() == Width::B32 => {
                into_part(sdwa, if is_half { bits & 0xffff } else { bits }, self.vgpr_word(register, 0))
            }
            _ if is_half && fields.clears_half && !has(fields.select, 3) => bits & 0xffff,
            _ if is_half => self.with_half(register, has(fields.select, 3), bits),
            _ => bits,
        };
        self.set_vgpr_in(lanes, register, word);
    }

    pub(super) fn vector(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted {
        if self.mode.indexed_operands() != 0 {
            return self.move_under_indexing(opcode, fields);
        }
        match opcode.operation {
            Operation::Move(op) => return self.register_move(op, opcode, fields),
            Operation::Widen(repack) => return self.widen(repack, fields),
            Operation::Narrow(repack) => return self.narrow(repack, fields),
            _ => {}
        }
        let (sources, lanes) = self.sources(opcode, fields)?;
        let [a, b, _] = sources;
        match opcode.operation {
            Operation::Compare(relation) => {
                let mask = lanes & related(relation, opcode.sources[0], a, b);
                self.set_mask(fields.mask_destination, mask);
                if opcode.form == Form::WritesExec {
                    self.set_mask(Some(softgpu_isa::EXEC), mask);
                }
            }
            Operation::Carry(op) => {
                let (result, mask) = self.with_mask_result(op, opcode, fields, sources, lanes);
                self.set_result(opcode.result, fields, lanes, result);
                self.set_mask(fields.mask_destination, lanes & mask);
            }
            Operation::SlidingDifferences { masked, counter_bits } => {
                self.sliding_differences(masked, counter_bits, fields, sources)
            }
            _ => {
                let bits = self.meaning(opcode, fields, sources)?;
                if opcode.form == Form::ScalarResult && bits.ty().per_lane {
                    return Err("its source must be a scalar");
                }
                self.set_result(opcode.result, fields, lanes, bits);
            }
        }
        Ok(())
    }

    pub(super) fn dual(&mut self, halves: [(&Opcode, &Vector); 2]) -> Lifted {
        let mut results = Vec::new();
        for (opcode, fields) in halves {
            let (sources, _) = self.sources(opcode, fields)?;
            results.push((destination(fields), self.meaning(opcode, fields, sources)?));
        }
        results.into_iter().for_each(|(register, value)| self.set_vgpr(register, value));
        Ok(())
    }

    fn with_mask_result(
        &mut self,
        op: CarryOp,
        opcode: &Opcode,
        fields: &Vector,
        [a, b, c]: [Val<'b>; 3],
        lanes: Val<'b>,
    ) -> (Val<'b>, Val<'b>) {
        if op == CarryOp::DivideScale {
            return self.divisions.scale(opcode.result, a, b, c);
        }
        if op == CarryOp::MultiplyAdd {
            let signed = opcode.result.is_signed();
            let product = wide_product(a, b, signed);
            let sum = product + c;
            let carry = (product + c).ult(c);
            // The mask is bit 64 of the exact result.
            let top = if signed { carry ^ product.is_negative() ^ c.is_negative() } else { carry };
            let limit =
                if signed { top.select(sum.like(1 << 63), u64::MAX >> 1) } else { sum.like(u64::MAX) };
            let overflows = if signed { top ^ sum.is_negative() } else { top };
            return (sum.unless(overflows & self.ir.truth(fields.clamp), limit), top);
        }
        let subtract = op != CarryOp::Add;
        let (a, b) = if op == CarryOp::SubtractReversed { (b, a) } else { (a, b) };
        let (result, carry) = match opcode.sources[2] == Kind::Mask {
            true => self.carries.resume(subtract, a, b, self.mask_operand(fields.sources[2]), lanes),
            false => self.carries.start(subtract, a, b, lanes),
        };
        (result.unless(carry & self.ir.truth(fields.clamp), if subtract { 0 } else { u64::MAX }), carry)
    }

    fn sliding_differences(
        &mut self,
        masked: bool,
        counter_bits: u8,
        fields: &Vector,
        [text, pattern, counters]: [Val<'b>; 3],
    ) {
        let sums = [0, 8, 16, 24].map(|start| differences((text >> start).low(), pattern, 8, masked));
        let words: Vec<_> = match fields.sources[2] {
            Operand::Vector(first) if counter_bits == 32 => {
                (0..4).map(|index| sums[index] + self.vgpr_word(first, index)).collect()
            }
            _ if counter_bits == 32 => sums.map(|sum| sum + counters.low()).to_vec(),
            _ => {
                let pair = |old: Val<'b>, low, high| ((old + low) & 0xffff) | (((old >> 16) + high) << 16);
                vec![pair(counters.low(), sums[0], sums[1]), pair(counters.high(), sums[2], sums[3])]
            }
        };
        self.set_vgprs(destination(fields), words);
    }

    pub(super) fn vcc(&self) -> Val<'b> {
        self.mask(VCC)
    }
}
