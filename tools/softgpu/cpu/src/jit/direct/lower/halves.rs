//! Turns 16-bit floats into binary32s. The machine's instruction wants eight side by side, and a slice has one in
//! each word, so this looks at how the words were made for a shorter way.

use softgpu_ir::eval;

use super::floats::UNORDERED;
use super::forms::SWAP_MIDDLE;
use crate::jit::direct::graph::{Graph, Id, Instruction, SLICE};
use crate::jit::direct::x86::op;

impl Graph {
    /// Converts the low half of each word.
    pub fn widen_halves(&mut self, words: Id) -> Id {
        let halves = self.side_by_side(words);
        self.vector(op::CVTPH2PS, 0, &[halves])
    }

    fn is_one_half_everywhere(&self, id: Id) -> bool {
        matches!(self[id].instruction, Instruction::VectorLoad(op::PBROADCASTW, ..))
    }

    /// Whether `mask` is set just where the float that `words` were rounded from is a NaN.
    fn marks_nans_of(&self, mask: Id, words: Id) -> bool {
        let source = |id: Id, wanted| match (self[id].instruction, self[id].operands()) {
            (Instruction::Vector(op, _), &[source]) if op == wanted => Some(source),
            _ => None,
        };
        let float = source(words, op::PMOVZXWD).and_then(|halves| source(halves, op::CVTPS2PH));
        self[mask].instruction == Instruction::Vector(op::CMPPS, UNORDERED)
            && float.is_some_and(|float| self[mask].operands() == [float, float])
    }

    /// A vector that starts with the low halves of the words. A NaN may become another.
    fn side_by_side(&mut self, words: Id) -> Id {
        if self.is_one_half_everywhere(words) {
            return words;
        }
        if let Instruction::VectorLoad(op::PBROADCASTD, ..) = self[words].instruction {
            return self.vector(op::PBROADCASTW, 0, &[words]);
        }
        let Instruction::Vector(op, immediate) = self[words].instruction else {
            return self.sort_halves(words);
        };
        match (op, self[words].operands()) {
            (op::PMOVZXWD, &[halves]) => halves,
            (op::PAND, &[whole, kept]) if self.known_word(kept) == Some(0xffff) => self.side_by_side(whole),
            (op::PSRLD, &[whole]) if immediate == 16 => {
                let both = self.sort_halves(whole);
                self.vector(op::EXTRACTI128, 1, &[both])
            }
            (op::PBROADCASTD, &[first]) => self.vector(op::PBROADCASTW, 0, &[first]),
            (op::BLENDVPS, &[rounded, nan, mask])
                if self.known_word(nan) == Some(eval::NAN_16 as u32) && self.marks_nans_of(mask, rounded) =>
            {
                self.side_by_side(rounded)
            }
            // Two lanes' halves make one word, so neighbours must choose alike.
            (op::PBLENDD, &[a, b])
                if self.is_one_half_everywhere(a)
                    && self.is_one_half_everywhere(b)
                    && immediate & 0x55 == immediate >> 1 & 0x55 =>
            {
                let pairs =
                    (0..SLICE / 2).fold(0, |pairs, pair| pairs | (immediate >> (2 * pair) & 1) << pair);
                self.vector(op::PBLENDD, pairs, &[a, b])
            }
            _ => self.sort_halves(words),
        }
    }

    /// All low halves, and then all high ones.
    fn sort_halves(&mut self, words: Id) -> Id {
        let pick = |byte: usize| (byte % 8 / 2 * 4 + byte % 16 / 8 * 2 + byte % 2) as u8;
        let picks = self.constant_bytes(std::array::from_fn(pick));
        let fours = self.vector(op::PSHUFB, 0, &[words, picks]);
        self.vector(op::PERMQ, SWAP_MIDDLE, &[fours])
    }
}
