//! Integer and bitwise operations, on scalars and on lanes.

use softgpu_ir::{Binary, Compare, Unary, Width};

use super::forms::{EVEN_WORDS, Forms};
use crate::jit::direct::graph::{Graph, Id, Instruction, Pieces};
use crate::jit::direct::x86::{Vex, op};

const SIGN: u32 = 1 << 31;
/// Picks the odd words of a second vector.
const ODD_FROM_SECOND: u8 = 0xaa;
/// Copies each odd word to the even one below it.
const ODD_DOWN: u8 = 0xf5;

impl Graph {
    pub fn scalar_binary(&mut self, op: Binary, width: Width, a: Id, b: Id) -> Id {
        let less = match op {
            Binary::UMin | Binary::UMax => self.compare(Compare::ULt, width, a, b),
            Binary::SMin | Binary::SMax => self.compare(Compare::SLt, width, a, b),
            _ => return self.binary(op, width, a, b),
        };
        if matches!(op, Binary::UMin | Binary::SMin) {
            self.choose(less, a, b)
        } else {
            self.choose(less, b, a)
        }
    }

    pub fn integer_unary(&mut self, op: Unary, a: &Forms) -> Forms {
        let width = a.width;
        if let Some(a) = a.scalar.filter(|_| op != Unary::ReverseBits) {
            return Forms::scalar(width, self.scalar(Instruction::Unary(op, width), &[a]));
        }
        let [low, high] = self.halves(a).map(|half| self.count_or_reverse(op, half));
        let first = match (width, op) {
            (Width::B32, _) => return Forms::words(width, low),
            (_, Unary::ReverseBits) => return Forms::halves([high, low]),
            (_, Unary::CountOnes) => self.each(op::PADDD, [low, high]),
            _ => {
                let [near, far] = if op == Unary::LeadingZeros { [high, low] } else { [low, high] };
                let is_empty = self.each_and(op::PCMPEQD, near, 32);
                let further = self.each(op::PAND, [far, is_empty]);
                self.each(op::PADDD, [near, further])
            }
        };
        Forms::halves([first, self.words(0)])
    }

    /// Rearranges the bytes of each half of a vector. A negative pick gives zero.
    pub fn pick_bytes(&mut self, a: Pieces, pick: impl Fn(usize) -> u8) -> Pieces {
        let picks = self.constant_bytes(std::array::from_fn(|byte| pick(byte % 16)));
        self.each(op::PSHUFB, [a, self.everywhere(picks)])
    }

    /// Looks up the low and the high four bits of each byte, and adds what it finds.
    fn look_up_nibbles(&mut self, a: Pieces, table: impl Fn(u8) -> u8) -> Pieces {
        let found = [0, 4].map(|shift| {
            let shifted = self.shift(op::PSRLD, a, shift);
            let nibbles = self.each_and(op::PAND, shifted, 0x0f0f_0f0f);
            let table =
                self.constant_bytes(std::array::from_fn(|nibble| table((nibble as u8 % 16) << shift)));
            self.each(op::PSHUFB, [self.everywhere(table), nibbles])
        });
        self.each(op::PADDD, found)
    }

    fn count_or_reverse(&mut self, op: Unary, a: Pieces) -> Pieces {
        match op {
            Unary::ReverseBits => {
                let bytes = self.look_up_nibbles(a, u8::reverse_bits);
                self.pick_bytes(bytes, |byte| byte as u8 ^ 3)
            }
            Unary::CountOnes => {
                let bytes = self.look_up_nibbles(a, |byte| byte.count_ones() as u8);
                let pairs = self.each_and(op::PMADDUBSW, bytes, 0x0101_0101);
                self.each_and(op::PMADDWD, pairs, 0x0001_0001)
            }
            Unary::TrailingZeros => {
                let less = self.each_and(op::PADDD, a, u32::MAX);
                let below = self.each(op::PANDN, [a, less]);
                self.count_or_reverse(Unary::CountOnes, below)
            }
            _ => {
                // A float's exponent tells where the top bit is. A zero below that bit keeps it from rounding up.
                let shifted = self.shift(op::PSRLD, a, 8);
                let sparse = self.each(op::PANDN, [shifted, a]);
                let float = self.each(op::CVTDQ2PS, [sparse]);
                let exponent = self.shift(op::PSRLD, float, 23);
                let greatest = self.words(127 + 31);
                let zeros = self.each(op::PSUBUSW, [greatest, exponent]);
                self.each_and(op::PMINUD, zeros, 32)
            }
        }
    }

    pub fn shift(&mut self, op: Vex, a: Pieces, count: u8) -> Pieces {
        if count == 0 { a } else { self.each_with(op, count, [a]) }
    }

    /// In every form, since it is as cheap in each.
    pub fn bitwise(&mut self, op: Binary, a: &Forms, b: &Forms) -> Forms {
        let instruction = match op {
            Binary::And => op::PAND,
            Binary::Or => op::POR,
            _ => op::PXOR,
        };
        let mut result = self.in_all_forms(a, b, |graph, _, [a, b]| graph.each(instruction, [a, b]));
        if a.width == Width::Bool {
            let [a, b] = [a, b].map(|mask| self.bits(mask));
            result.bits = Some(self.binary(op, self.mask_width(), a, b));
        }
        result
    }

    pub fn select(&mut self, condition: &Forms, a: &Forms, b: &Forms) -> Forms {
        let narrow = self.low(condition);
        let wide = if a.width == Width::B64 { self.doubles(condition) } else { [narrow; 2] };
        self.in_all_forms(a, b, |graph, double, [a, b]| {
            let mask = double.map_or(narrow, |which| wide[which]);
            let is_zero = |pieces: Pieces| pieces.iter().all(|&id| graph.known_word(id) == Some(0));
            match (is_zero(a), is_zero(b)) {
                (_, true) => graph.each(op::PAND, [mask, a]),
                (true, _) => graph.each(op::PANDN, [mask, b]),
                _ => graph.each(op::BLENDVPS, [b, a, mask]),
            }
        })
    }

    /// `combine` is told which vector of doubles it has, if it has one.
    fn in_all_forms(
        &mut self,
        a: &Forms,
        b: &Forms,
        combine: impl Fn(&mut Self, Option<usize>, [Pieces; 2]) -> Pieces,
    ) -> Forms {
        let halves = [a, b].map(|operand| self.halves(operand));
        let low = combine(self, None, halves.map(|it| it[0]));
        if a.width != Width::B64 {
            return Forms::words(a.width, low);
        }
        let high = combine(self, None, halves.map(|it| it[1]));
        let doubles = [a, b].map(|operand| self.doubles(operand));
        let doubles = [0, 1].map(|which| combine(self, Some(which), doubles.map(|it| it[which])));
        Forms { doubles: Some(doubles), ..Forms::halves([low, high]) }
    }

    pub fn integer_binary(&mut self, op: Binary, a: &Forms, b: &Forms) -> Forms {
        use Binary::*;
        let count = b
            .scalar
            .and_then(|count| self.known_integer(count))
            .map(|it| (it % u64::from(a.width.bits())) as u8);
        match (op, a.width, count) {
            (And | Or | Xor, ..) => self.bitwise(op, a, b),
            (Shl | LShr | AShr, Width::B32, Some(count)) => {
                let a = self.low(a);
                Forms::words(Width::B32, self.shift(shift_of(op), a, count))
            }
            (Shl | LShr | AShr, Width::B64, Some(count)) => {
                let a = self.halves(a);
                Forms::halves(self.shift_halves(op, a, count))
            }
            (Shl | LShr | AShr, Width::B64, None) => self.shift_doubles(op, a, b),
            (Add | Sub | Mul, Width::B64, _) => {
                let [a, b] = [a, b].map(|operand| self.halves(operand));
                Forms::halves(if op == Mul { self.multiply_halves(a, b) } else { self.add_halves(op, a, b) })
            }
            (_, Width::B64, _) => {
                let compare = if matches!(op, UMin | UMax) { Compare::ULt } else { Compare::SLt };
                let less = self.integer_compare(compare, a, b);
                if matches!(op, UMin | SMin) { self.select(&less, a, b) } else { self.select(&less, b, a) }
            }
            _ => {
                let [a, mut b] = [a, b].map(|operand| self.low(operand));
                if matches!(op, Shl | LShr | AShr) {
                    b = self.each_and(op::PAND, b, 31);
                }
                Forms::words(Width::B32, self.each(word_instruction(op), [a, b]))
            }
        }
    }

    fn shift_halves(&mut self, op: Binary, [low, high]: [Pieces; 2], count: u8) -> [Pieces; 2] {
        let mut funnel = |right: u8| {
            let parts =
                [self.each_with(op::PSRLD, right, [low]), self.each_with(op::PSLLD, 32 - right, [high])];
            self.each(op::POR, parts)
        };
        match (op, count.checked_sub(32)) {
            (Binary::Shl, None) => {
                let high = funnel(32 - count);
                [self.shift(op::PSLLD, low, count), high]
            }
            (Binary::Shl, Some(rest)) => [self.words(0), self.shift(op::PSLLD, low, rest)],
            (_, None) => [funnel(count), self.shift(shift_of(op), high, count)],
            (Binary::LShr, Some(rest)) => [self.shift(op::PSRLD, high, rest), self.words(0)],
            (_, Some(rest)) => [rest, 31].map(|count| self.shift(op::PSRAD, high, count)),
        }
    }

    fn shift_doubles(&mut self, op: Binary, a: &Forms, count: &Forms) -> Forms {
        let [a, counts] = [a, count].map(|operand| self.doubles(operand));
        let [zero, greatest] = [0, 63].map(|bits| self.double_constant(bits));
        Forms::doubles([0, 1].map(|which| {
            let count = self.each(op::PAND, [counts[which], greatest]);
            // There is no arithmetic shift, so a negative number is inverted before and after.
            let sign = if op == Binary::AShr { self.each(op::PCMPGTQ, [zero, a[which]]) } else { zero };
            let positive = self.each(op::PXOR, [a[which], sign]);
            let shifted =
                self.each(if op == Binary::Shl { op::PSLLVQ } else { op::PSRLVQ }, [positive, count]);
            self.each(op::PXOR, [shifted, sign])
        }))
    }

    pub fn add_halves(&mut self, op: Binary, a: [Pieces; 2], b: [Pieces; 2]) -> [Pieces; 2] {
        let [low, high] = [0, 1].map(|half| self.each(word_instruction(op), [a[half], b[half]]));
        // A comparison that holds gives -1.
        let (wrapped, correction) = match op {
            Binary::Add => (self.less(low, b[0], false), op::PSUBD),
            _ => (self.less(a[0], b[0], false), op::PADDD),
        };
        [low, self.each(correction, [high, wrapped])]
    }

    fn multiply_halves(&mut self, a: [Pieces; 2], b: [Pieces; 2]) -> [Pieces; 2] {
        let even = self.each(op::PMULUDQ, [a[0], b[0]]);
        let odd = [a[0], b[0]].map(|low| self.each_with(op::PSHUFD, ODD_DOWN, [low]));
        let odd = self.each(op::PMULUDQ, odd);
        let even = self.each_with(op::PSHUFD, ODD_DOWN, [even]);
        let mut high = self.each_with(op::PBLENDD, ODD_FROM_SECOND, [even, odd]);
        for factors in [[a[0], b[1]], [a[1], b[0]]] {
            let cross = self.each(op::PMULLD, factors);
            high = self.each(op::PADDD, [high, cross]);
        }
        [self.each(op::PMULLD, [a[0], b[0]]), high]
    }

    fn less(&mut self, a: Pieces, b: Pieces, signed: bool) -> Pieces {
        let operands = [b, a].map(|operand| self.each_and(op::PXOR, operand, if signed { 0 } else { SIGN }));
        self.each(op::PCMPGTD, operands)
    }

    pub fn integer_compare(&mut self, op: Compare, a: &Forms, b: &Forms) -> Forms {
        use Compare::*;
        let is_wide = a.width == Width::B64;
        let [x, y] = [a, b].map(|operand| self.halves(operand));
        let mask = match op {
            Eq => {
                let [low, high] = [0, 1].map(|half| self.each(op::PCMPEQD, [x[half], y[half]]));
                if is_wide { self.each(op::PAND, [low, high]) } else { low }
            }
            ULt | SLt if is_wide => {
                let [x, y] = [a, b].map(|operand| self.doubles(operand));
                let bias = self.double_constant(if op == ULt { 1 << 63 } else { 0 });
                let masks = [0, 1].map(|which| {
                    let operands = [y, x].map(|operand| self.each(op::PXOR, [operand[which], bias]));
                    self.each(op::PCMPGTQ, operands)
                });
                self.each_with(op::SHUFPS, EVEN_WORDS, masks)
            }
            ULt | SLt => self.less(x[0], y[0], op == SLt),
            ULe | SLe if !is_wide => {
                let least = self.each(if op == ULe { op::PMINUD } else { op::PMINSD }, [x[0], y[0]]);
                self.each(op::PCMPEQD, [least, x[0]])
            }
            _ => {
                let opposite = self.integer_compare(
                    if op == Ne {
                        Eq
                    } else if op == ULe {
                        ULt
                    } else {
                        SLt
                    },
                    b,
                    a,
                );
                let opposite = self.low(&opposite);
                self.each_and(op::PXOR, opposite, u32::MAX)
            }
        };
        Forms::words(Width::Bool, mask)
    }

    /// Each extended to 16 bits.
    pub fn even_and_odd_bytes(&mut self, words: Pieces, signed: bool) -> [Pieces; 2] {
        if !signed {
            return [self.each_and(op::PAND, words, 0x00ff_00ff), self.shift(op::PSRLW, words, 8)];
        }
        let ones = self.words(0x0001_0001);
        [self.each(op::PMADDUBSW, [ones, words]), self.shift(op::PSRAW, words, 8)]
    }

    /// The sum of the products of two words' bytes, each signed or not.
    pub fn dot_product(&mut self, factors: [(Pieces, bool); 2]) -> Pieces {
        let [a, b] = factors.map(|(word, signed)| self.even_and_odd_bytes(word, signed));
        let pairs = [0, 1].map(|which| self.each(op::PMADDWD, [a[which], b[which]]));
        self.each(op::PADDD, pairs)
    }
}

fn shift_of(op: Binary) -> Vex {
    match op {
        Binary::Shl => op::PSLLD,
        Binary::LShr => op::PSRLD,
        _ => op::PSRAD,
    }
}

fn word_instruction(op: Binary) -> Vex {
    match op {
        Binary::Add => op::PADDD,
        Binary::Sub => op::PSUBD,
        Binary::Mul => op::PMULLD,
        Binary::Shl => op::PSLLVD,
        Binary::LShr => op::PSRLVD,
        Binary::AShr => op::PSRAVD,
        Binary::UMin => op::PMINUD,
        Binary::UMax => op::PMAXUD,
        Binary::SMin => op::PMINSD,
        Binary::SMax => op::PMAXSD,
        _ => unreachable!("{op:?} is not for integers alone"),
    }
}
