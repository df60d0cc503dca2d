//! What every vector ALU instruction shares: fetching sources, their modifiers, and writing the result.
//!
//! A meaning sees 16-bit integers extended to a word and halves as binary32, and gives its result so.

use softgpu_isa::{Kind, Opcode, Operand, VCC, Vector};

use super::compare::vector_relation;
use super::integer::{differences, integer, wide_product};
use super::{Lifted, Lifter, NOT_FOR_COMPUTE};
use crate::build::Val;
use crate::*;

pub fn has(bits: u8, index: usize) -> bool {
    bits >> index & 1 != 0
}

pub fn destination(fields: &Vector) -> u8 {
    match fields.destination {
        Operand::Vector(register) | Operand::Scalar(register) => register,
        _ => 0,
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
            Kind::Bits(_) => {}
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
            if words[0].width() == Width::B64 {
                return Err("DPP moves only 32 bits");
            }
            (words[0], lanes) = self.dpp(dpp, self.whole_vgpr(register))?;
        }
        Ok((words, lanes))
    }

    fn sources(&self, opcode: &Opcode, fields: &Vector) -> Lifted<([Val<'b>; 3], Val<'b>)> {
        // Some instructions read a float's bits, but still spell constants as floats.
        let (mut spelling, kind) = (opcode.sources, opcode.named[1]);
        match opcode.stem.as_str() {
            "pack" | "pk_fmac" | "dot2" | "dot2acc" if kind == Kind::F16 => spelling[..2].fill(kind),
            "cmp_class" | "cmpx_class" => spelling[0] = kind,
            _ => {}
        }
        let (words, lanes) = self.source_words(fields, spelling)?;
        let numbers = [0, 1, 2].map(|index| match fields.sources[index] {
            Operand::Absent => words[index],
            _ => self.modified(fields, index, words[index], opcode.sources[index]),
        });
        Ok((numbers, lanes))
    }

    /// The result's bits, for an operation that changes nothing else.
    pub(super) fn meaning(
        &mut self,
        stem: &str,
        opcode: &Opcode,
        fields: &Vector,
        sources: [Val<'b>; 3],
    ) -> Lifted<Val<'b>> {
        let value = match stem {
            "cndmask" => return Ok(self.mask_operand(fields.sources[2]).select(sources[1], sources[0])),
            "dot2" | "dot2acc" => Some(self.short_dot(opcode, fields, sources)),
            "pk_fmac" => return Ok(self.packed_accumulate(sources)),
            "mbcnt_lo" | "mbcnt_hi" => Some(self.count_below(stem == "mbcnt_hi", sources[0]) + sources[1]),
            _ if stem.starts_with("cvt") => self.conversion(opcode, sources),
            _ if opcode.named[1].is_float() && stem != "pack" => self.float(stem, opcode.named[1], sources),
            _ => integer(stem, opcode, sources, fields.clamp),
        };
        Ok(self.finish(value.ok_or(NOT_FOR_COMPUTE)?, opcode.result, fields))
    }

    /// The word or pair that the destination gets.
    fn placed(&self, opcode: &Opcode, fields: &Vector, bits: Val<'b>) -> Val<'b> {
        if opcode.result.bits() == 16 {
            self.with_half(destination(fields), has(fields.select, 3), bits)
        } else {
            bits
        }
    }

    pub(super) fn vector(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted {
        if self.register_move(opcode, fields)? {
            return Ok(());
        }
        let (sources, lanes) = self.sources(opcode, fields)?;
        let [a, b, _] = sources;
        let stem = opcode.stem.as_str();
        if fields.destination == Operand::Absent {
            self.set_mask(
                fields.mask_destination,
                lanes & vector_relation(opcode, a, b).ok_or(NOT_FOR_COMPUTE)?,
            );
        } else if fields.mask_destination.is_some() {
            let (result, mask) = self.with_mask_result(opcode, fields, sources, lanes);
            self.set_vgpr_in(lanes, destination(fields), result);
            self.set_mask(fields.mask_destination, lanes & mask);
        } else if let "qsad_pk" | "mqsad_pk" | "mqsad" = stem {
            self.sliding_differences(stem, fields, sources);
        } else {
            let bits = self.meaning(stem, opcode, fields, sources)?;
            self.set_vgpr_in(lanes, destination(fields), self.placed(opcode, fields, bits));
        }
        Ok(())
    }

    pub(super) fn dual(&mut self, halves: [(&Opcode, &Vector); 2]) -> Lifted {
        let mut results = Vec::new();
        for (opcode, fields) in halves {
            let (sources, _) = self.sources(opcode, fields)?;
            results.push((destination(fields), self.meaning(&opcode.stem, opcode, fields, sources)?));
        }
        results.into_iter().for_each(|(register, value)| self.set_vgpr(register, value));
        Ok(())
    }

    fn with_mask_result(
        &mut self,
        opcode: &Opcode,
        fields: &Vector,
        [a, b, c]: [Val<'b>; 3],
        lanes: Val<'b>,
    ) -> (Val<'b>, Val<'b>) {
        let stem = opcode.stem.as_str();
        if stem == "div_scale" {
            return self.divisions.scale(opcode.result, a, b, c);
        }
        if stem == "mad" {
            let signed = opcode.result.is_signed();
            let product = wide_product(a, b, signed);
            let (sum, carry) = (product + c, (product + c).ult(c));
            // The mask is bit 64 of the exact result.
            let top = if signed { carry ^ product.is_negative() ^ c.is_negative() } else { carry };
            let limit =
                if signed { top.select(sum.like(1 << 63), u64::MAX >> 1) } else { sum.like(u64::MAX) };
            let overflows = if signed { top ^ sum.is_negative() } else { top };
            return (sum.unless(overflows & self.ir.truth(fields.clamp), limit), top);
        }
        let subtract = stem.starts_with("sub");
        let (a, b) = if stem.starts_with("subrev") { (b, a) } else { (a, b) };
        let (result, carry) = match stem.ends_with("_ci") {
            true => self.carries.resume(subtract, a, b, self.mask_operand(fields.sources[2]), lanes),
            false => self.carries.start(subtract, a, b, lanes),
        };
        (result.unless(carry & self.ir.truth(fields.clamp), if subtract { 0 } else { u64::MAX }), carry)
    }

    /// Compares a word with each of four overlapping words, and adds each sum to its own counter.
    fn sliding_differences(&mut self, stem: &str, fields: &Vector, [text, pattern, counters]: [Val<'b>; 3]) {
        let sums =
            [0, 8, 16, 24].map(|start| differences((text >> start).low(), pattern, 8, stem != "qsad_pk"));
        let words: Vec<_> = match fields.sources[2] {
            Operand::Vector(first) if stem == "mqsad" => {
                (0..4).map(|index| sums[index] + self.vgpr_word(first, index)).collect()
            }
            _ if stem == "mqsad" => sums.map(|sum| sum + counters.low()).to_vec(),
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
