//! Arithmetic on several small numbers in a word: packed pairs and dot products.

use softgpu_isa::{Half, Kind, MoveOp, Opcode, Operand, Operation, Vector};

use super::alu::{destination, has};
use super::integer::saturate;
use super::{Lifted, Lifter};
use crate::build::Val;
use crate::*;

/// Adds the products of the `bits`-wide fields of two words to `sum`, at its width.
pub fn integer_dot<'b>(words: [Val<'b>; 2], bits: u32, signed: [bool; 2], sum: Val<'b>) -> Val<'b> {
    let products = (0..32 / bits).map(|index| {
        words[0].field(bits * index, bits, signed[0]) * words[1].field(bits * index, bits, signed[1])
    });
    let total = products.fold(words[0].like(0), |total, product| total + product);
    sum + if sum.width() == Width::B64 { total.extend(true) } else { total }
}

/// Whether the integers of source `index` are signed. Where their type does not say, its negation bit does.
pub fn is_signed_factor(kind: Kind, fields: &Vector, index: usize) -> bool {
    kind.is_signed() || (matches!(kind, Kind::Bits(_)) && has(fields.negate, index))
}

impl<'b> Lifter<'b> {
    /// One half of a packed source, as the instruction's selection and negation bits make it.
    fn half(&self, fields: &Vector, word: Val<'b>, index: usize, kind: Kind, high: bool) -> Val<'b> {
        let (select, negate) =
            if high { (fields.select_high, fields.absolute) } else { (fields.select, fields.negate) };
        self.number(word, kind, has(select, index), false, has(negate, index))
    }

    pub(super) fn packed(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted {
        let (word, lanes) = match opcode.operation {
            Operation::Matrix(shape) => return self.rdna_matrix(shape, opcode, fields),
            Operation::Dot(first, second) => self.dot([first, second], opcode.result, fields)?,
            Operation::MixedFma(half) => self.mixed_fma(half, opcode.result, fields)?,
            _ if opcode.result.bits() == 32 => (self.pair_of_words(opcode, fields)?, self.exec()),
            _ => {
                let kind = opcode.result;
                let (words, lanes) = self.source_words(fields, opcode.sources)?;
                let [low, high] = [false, true]
                    .map(|high| [0, 1, 2].map(|index| self.half(fields, words[index], index, kind, high)));
                let low = self.meaning(opcode, fields, low)? & 0xffff;
                (low | (self.meaning(opcode, fields, high)? << 16), lanes)
            }
        };
        self.set_vgpr_in(lanes, destination(fields), word);
        Ok(())
    }

    /// CDNA's packed instructions on pairs of registers. The selection bits choose words, as others' choose halves.
    fn pair_of_words(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted<Val<'b>> {
        let word = |index: usize, select: u8| match (fields.sources[index], has(select, index)) {
            (Operand::Integer(number), true) => self.ir.word(i64::from(number) as u64 >> 32),
            (Operand::Float(_) | Operand::Literal(_), true) => self.ir.word(0),
            (operand, high) => self.operand_word(operand, high.into(), Kind::F32),
        };
        if opcode.operation == Operation::Move(MoveOp::Pair) {
            return Ok(word(0, fields.select).pack(word(1, fields.select)));
        }
        let [low, high] = [(fields.select, fields.negate), (fields.select_high, fields.absolute)].map(
            |(select, negate)| {
                [0, 1, 2].map(|index| {
                    self.number(word(index, select), Kind::F32, false, false, has(negate, index))
                })
            },
        );
        Ok(self.meaning(opcode, fields, low)?.pack(self.meaning(opcode, fields, high)?))
    }

    /// The result, and the lanes that get it.
    fn dot(&self, kinds: [Kind; 2], result: Kind, fields: &Vector) -> Lifted<(Val<'b>, Val<'b>)> {
        let (words, lanes) = self.source_words(fields, [kinds[0], kinds[1], result])?;
        if result.is_integer() {
            let signed = [0, 1].map(|index| is_signed_factor(kinds[index], fields, index));
            let dot = |sum| integer_dot([words[0], words[1]], kinds[0].bits(), signed, sum);
            let sum = if fields.clamp {
                saturate(dot(words[2].extend(result.is_signed())), result)
            } else {
                dot(words[2])
            };
            return Ok((sum, lanes));
        }
        let mut sum = self.number(words[2], result, false, false, has(fields.negate, 2));
        for term in 0..32 / kinds[0].bits() {
            let [a, b] = [0, 1].map(|index| match kinds[index] {
                Kind::Small(float) => self.small_float(float).decode(words[index].bits(8 * term, 8)),
                kind => self.half(fields, words[index], index, kind, term == 1),
            });
            sum = a.fma(b, sum);
        }
        Ok((self.float_result(sum, result), lanes))
    }

    fn mixed_fma(&self, half: Option<Half>, result: Kind, fields: &Vector) -> Lifted<(Val<'b>, Val<'b>)> {
        let kinds = [0, 1, 2].map(|index| if has(fields.select_high, index) { Kind::F16 } else { Kind::F32 });
        let (words, lanes) = self.source_words(fields, kinds)?;
        let sources = [0, 1, 2].map(|index| self.modified(fields, index, words[index], kinds[index]));
        let bits = self.finish(self.rounded(Directed::Fma, Kind::F32, sources), result, fields);
        Ok((half.map_or(bits, |half| self.with_half(destination(fields), half == Half::High, bits)), lanes))
    }

    /// The dot products that lack the packed encoding. Their sign modifiers have reached the high halves only.
    pub(super) fn short_dot(&self, kind: Kind, fields: &Vector, [a, b, sum]: [Val<'b>; 3]) -> Val<'b> {
        if kind.is_integer() {
            return integer_dot([a, b], kind.bits(), [kind.is_signed(); 2], sum);
        }
        let low = |word, index| {
            self.number(word, kind, false, has(fields.absolute, index), has(fields.negate, index))
        };
        let high = |word| self.number(word, kind, true, false, false);
        high(a).fma(high(b), low(a, 0).fma(low(b, 1), sum))
    }

    pub(super) fn packed_accumulate(&self, words: [Val<'b>; 3]) -> Val<'b> {
        let [low, high] = [false, true].map(|high| {
            let sources = words.map(|word| self.number(word, Kind::F16, high, false, false));
            self.float_result(self.rounded(Directed::Fma, Kind::F16, sources), Kind::F16)
        });
        low | (high << 16)
    }
}
