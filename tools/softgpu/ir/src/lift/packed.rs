//! Arithmetic on several small numbers in a word: packed pairs, dot products and matrices.

use softgpu_isa::{Kind, Opcode, Operand, Vector};

use super::alu::{destination, has};
use super::integer::saturate;
use super::{Lifted, Lifter};
use crate::build::Val;
use crate::*;

/// Adds the products of the `bits`-wide fields of two words to `sum`, at its width.
fn integer_dot<'b>(words: [Val<'b>; 2], bits: u32, signed: [bool; 2], sum: Val<'b>) -> Val<'b> {
    let products = (0..32 / bits).map(|index| {
        words[0].field(bits * index, bits, signed[0]) * words[1].field(bits * index, bits, signed[1])
    });
    let total = products.fold(words[0].like(0), |total, product| total + product);
    sum + if sum.width() == Width::B64 { total.extend(true) } else { total }
}

impl<'b> Lifter<'b> {
    /// One half of a packed source, as the instruction's selection and negation bits make it.
    fn half(&self, fields: &Vector, word: Val<'b>, index: usize, kind: Kind, high: bool) -> Val<'b> {
        let (select, negate) =
            if high { (fields.select_high, fields.absolute) } else { (fields.select, fields.negate) };
        self.number(word, kind, has(select, index), false, has(negate, index))
    }

    pub(super) fn packed(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted {
        let (stem, [result, kind]) = (opcode.stem.as_str(), opcode.named);
        if stem.starts_with("wmma") {
            return self.matrix(result, kind, fields);
        }
        let mixed = |index| if has(fields.select_high, index) { Kind::F16 } else { Kind::F32 };
        let kinds = match stem {
            "dot2" | "dot4" | "dot8" => [kind, kind, result],
            _ if stem.starts_with("fma_mix") => [0, 1, 2].map(mixed),
            _ => [kind; 3],
        };
        let (words, lanes) = self.source_words(fields, kinds)?;
        let word = match stem {
            "dot2" => {
                let sum = self.number(words[2], result, false, false, has(fields.negate, 2));
                let term = |sum, high| {
                    self.half(fields, words[0], 0, kind, high)
                        .fma(self.half(fields, words[1], 1, kind, high), sum)
                };
                self.float_result([false, true].into_iter().fold(sum, term), result)
            }
            "dot4" | "dot8" => {
                let signed = [0, 1].map(|index| result.is_signed() && has(fields.negate, index));
                let dot = |sum| integer_dot([words[0], words[1]], kind.bits(), signed, sum);
                if fields.clamp {
                    saturate(dot(words[2].extend(result.is_signed())), result)
                } else {
                    dot(words[2])
                }
            }
            "fma_mix" | "fma_mixlo" | "fma_mixhi" => {
                let sources = [0, 1, 2].map(|index| self.modified(fields, index, words[index], kinds[index]));
                let bits = self.finish(self.rounded(Directed::Fma, Kind::F32, sources), result, fields);
                if result == Kind::F16 {
                    self.with_half(destination(fields), stem == "fma_mixhi", bits)
                } else {
                    bits
                }
            }
            _ => {
                let [low, high] = [false, true]
                    .map(|high| [0, 1, 2].map(|index| self.half(fields, words[index], index, kind, high)));
                let stem = stem.trim_start_matches("pk_");
                (self.meaning(stem, opcode, fields, low)? & 0xffff)
                    | (self.meaning(stem, opcode, fields, high)? << 16)
            }
        };
        self.set_vgpr_in(lanes, destination(fields), word);
        Ok(())
    }

    /// The dot products that lack the packed encoding. Their sign modifiers have reached the high halves only.
    pub(super) fn short_dot(&self, opcode: &Opcode, fields: &Vector, [a, b, sum]: [Val<'b>; 3]) -> Val<'b> {
        let kind = opcode.named[1];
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

    /// WMMA on 16 by 16 matrices. Lane `n` of every sixteen holds row `n` of A and column `n` of B;
    /// each register of C and D holds one row for every sixteen lanes.
    fn matrix(&mut self, result: Kind, kind: Kind, fields: &Vector) -> Lifted {
        let [Operand::Vector(a), Operand::Vector(b), c] = fields.sources else {
            return Err("its factors must be in vector registers");
        };
        let (rows_at_once, upper) = (self.wave_size.lanes() as u8 / 16, has(fields.select, 2));
        let whole = |first: u8, step: u8| self.whole_vgpr(first.wrapping_add(step));
        let element = |word, index, high| {
            self.number(
                word,
                kind,
                high,
                false,
                has(if high { fields.absolute } else { fields.negate }, index),
            )
        };
        let words: Vec<_> = (0..16 / rows_at_once)
            .map(|step| {
                let row = (self.lane() >> 4) + u64::from(step * rows_at_once);
                let steps = 0..kind.bits() as u8 / 2;
                let addend =
                    if let Operand::Vector(first) = c { whole(first, step) } else { self.operand(c, result) };
                if result.is_signed() {
                    let signed = [0, 1].map(|index| has(fields.negate, index));
                    let factors = steps.map(|k| [whole(a, k).shuffle(row), whole(b, k)]);
                    let dot =
                        |sum| factors.fold(sum, |sum, words| integer_dot(words, kind.bits(), signed, sum));
                    return if fields.clamp {
                        saturate(dot(addend.extend(true)), result)
                    } else {
                        dot(addend)
                    };
                }
                let high = upper && matches!(c, Operand::Vector(_));
                let start = self.number(addend, result, high, has(fields.absolute, 2), has(fields.negate, 2));
                // Converting before shuffling lets all rows share the conversion.
                let sum = steps.fold(start, |sum, k| {
                    [false, true].into_iter().fold(sum, |sum, high| {
                        element(whole(a, k), 0, high).shuffle(row).fma(element(whole(b, k), 1, high), sum)
                    })
                });
                let bits = self.float_result(sum, result);
                if result.bits() == 16 {
                    self.with_half(destination(fields).wrapping_add(step), upper, bits)
                } else {
                    bits
                }
            })
            .collect();
        self.set_vgprs(destination(fields), words);
        Ok(())
    }
}
