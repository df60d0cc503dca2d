//! Float operations and conversions. Uniform ones are computed in vectors too.

use softgpu_ir::{Binary, Compare, Convert, Unary, Width};

use super::forms::{EVEN_WORDS, Forms, SWAP_MIDDLE};
use crate::jit::direct::graph::{Graph, Pieces};
use crate::jit::direct::x86::{Vex, op};

/// The predicates of `CMPPS`, and the modes of `ROUNDPS`.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const LESS_OR_EQUAL: u8 = 2;
pub const UNORDERED: u8 = 3;
const ORDERED: u8 = 7;
const LESS_OR_GREATER: u8 = 12;
const GREATER_OR_EQUAL: u8 = 13;
const TO_NEAREST: u8 = 0;
const DOWN: u8 = 1;
const UP: u8 = 2;
const TOWARD_ZERO: u8 = 3;

const TWO_TO_31: f64 = 2147483648.0;

fn at(width: Width, op: Vex) -> Vex {
    if width == Width::B64 { op.on_doubles() } else { op }
}

impl Graph {
    /// Applies `compute` to each vector of floats.
    fn on_floats<const N: usize>(
        &mut self,
        operands: [&Forms; N],
        compute: impl Fn(&mut Self, [Pieces; N]) -> Pieces,
    ) -> Forms {
        if operands[0].width == Width::B64 {
            let doubles = operands.map(|operand| self.doubles(operand));
            return Forms::doubles([0, 1].map(|which| compute(self, doubles.map(|it| it[which]))));
        }
        let singles = operands.map(|operand| self.low(operand));
        Forms::words(Width::B32, compute(self, singles))
    }

    fn float_instruction<const N: usize>(&mut self, op: Vex, immediate: u8, operands: [&Forms; N]) -> Forms {
        let op = at(operands[0].width, op);
        self.on_floats(operands, |graph, vectors| graph.each_with(op, immediate, vectors))
    }

    pub fn float_unary(&mut self, op: Unary, a: &Forms) -> Forms {
        let mode = match op {
            Unary::FSqrt => return self.float_instruction(op::SQRTPS, 0, [a]),
            Unary::FFloor => DOWN,
            Unary::FCeil => UP,
            Unary::FTrunc => TOWARD_ZERO,
            _ => TO_NEAREST,
        };
        self.float_instruction(op::ROUNDPS, mode, [a])
    }

    pub fn fma(&mut self, operands: [&Forms; 3]) -> Forms {
        self.float_instruction(op::FMADD213PS, 0, operands)
    }

    pub fn float_binary(&mut self, op: Binary, a: &Forms, b: &Forms) -> Forms {
        let instruction = match op {
            Binary::FAdd => op::ADDPS,
            Binary::FSub => op::SUBPS,
            Binary::FMul => op::MULPS,
            Binary::FDiv => op::DIVPS,
            _ => return self.extremum(op == Binary::FMin, a, b),
        };
        self.float_instruction(instruction, 0, [a, b])
    }

    /// The machine's instruction gives its second operand where the two are equal or either is a NaN.
    fn extremum(&mut self, least: bool, a: &Forms, b: &Forms) -> Forms {
        let width = a.width;
        let number = |value: &Forms| {
            let bits = self.known_integer(value.scalar?)?;
            let number =
                if width == Width::B64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
            (!number.is_nan()).then_some(number)
        };
        let (a, b) = if number(a).is_some() { (b, a) } else { (a, b) };
        let second = number(b);
        self.on_floats([a, b], |graph, [a, b]| {
            let mut result = graph.each(at(width, if least { op::MINPS } else { op::MAXPS }), [a, b]);
            if second.is_none_or(|number| number == 0.0 && number.is_sign_negative() != least) {
                let equal = graph.each_with(at(width, op::CMPPS), EQUAL, [a, b]);
                let zeros = graph.each(if least { op::POR } else { op::PAND }, [a, b]);
                result = graph.each(op::BLENDVPS, [result, zeros, equal]);
            }
            if second.is_none() {
                let is_nan = graph.each_with(at(width, op::CMPPS), UNORDERED, [b, b]);
                result = graph.each(op::BLENDVPS, [result, a, is_nan]);
            }
            result
        })
    }

    pub fn float_compare(&mut self, op: Compare, a: &Forms, b: &Forms) -> Forms {
        let predicate = match op {
            Compare::FEq => EQUAL,
            Compare::FNe => LESS_OR_GREATER,
            Compare::FLt => LESS,
            Compare::FLe => LESS_OR_EQUAL,
            _ => UNORDERED,
        };
        let masks = self.float_instruction(op::CMPPS, predicate, [a, b]);
        let mask = match masks.doubles {
            Some(doubles) => self.each_with(op::SHUFPS, EVEN_WORDS, doubles),
            None => self.low(&masks),
        };
        Forms::words(Width::Bool, mask)
    }

    /// Converts words to doubles with an instruction that takes four.
    fn widen(&mut self, op: Vex, words: Pieces) -> Forms {
        let first = self.each_with(op::PERMQ, SWAP_MIDDLE, [words]);
        let second = self.each_with(op::EXTRACTI128, 1, [first]);
        Forms::doubles([first, second].map(|four| self.each(op, [four])))
    }

    fn narrow(&mut self, op: Vex, doubles: &Forms) -> Pieces {
        let fours = self.doubles(doubles).map(|doubles| self.each(op, [doubles]));
        let both = self.each_with(op::INSERTI128, 1, fours);
        self.each_with(op::PERMQ, SWAP_MIDDLE, [both])
    }

    fn with_double(&mut self, op: Vex, a: &Forms, number: f64) -> Forms {
        let b = Forms::scalar(Width::B64, self.integer(number.to_bits()));
        self.float_instruction(op, 0, [a, &b])
    }

    fn at_least(&mut self, a: Pieces, bound: f64) -> Pieces {
        let bound = self.words((bound as f32).to_bits());
        self.each_with(op::CMPPS, GREATER_OR_EQUAL, [a, bound])
    }

    pub fn convert_float(&mut self, op: Convert, a: &Forms) -> Forms {
        let words = match op {
            Convert::F64ToF32 => self.narrow(op::CVTPD2PS, a),
            Convert::F64ToI32 => {
                let is_number = self.float_instruction(op::CMPPS, ORDERED, [a, a]);
                let number = self.on_floats([a, &is_number], |graph, both| graph.each(op::PAND, both));
                let bounded = self.with_double(op::MINPS, &number, i32::MAX.into());
                self.narrow(op::CVTTPD2DQ, &bounded)
            }
            Convert::F64ToU32 => {
                let positive = self.with_double(op::MAXPS, a, 0.0);
                let bounded = self.with_double(op::MINPS, &positive, u32::MAX.into());
                let whole = self.float_unary(Unary::FTrunc, &bounded);
                let centred = self.with_double(op::SUBPS, &whole, TWO_TO_31);
                let signed = self.narrow(op::CVTTPD2DQ, &centred);
                self.each_and(op::PXOR, signed, 1 << 31)
            }
            _ => {
                let a = self.low(a);
                match op {
                    Convert::F32ToF64 => return self.widen(op::CVTPS2PD, a),
                    Convert::I32ToF64 => return self.widen(op::CVTDQ2PD, a),
                    Convert::U32ToF64 => {
                        let signed = self.each_and(op::PXOR, a, 1 << 31);
                        let centred = self.widen(op::CVTDQ2PD, signed);
                        return self.with_double(op::ADDPS, &centred, TWO_TO_31);
                    }
                    _ => self.convert_word(op, a),
                }
            }
        };
        Forms::words(Width::B32, words)
    }

    fn convert_word(&mut self, op: Convert, a: Pieces) -> Pieces {
        match op {
            Convert::F16ToF32 => a.iter().map(|&words| self.widen_halves(words)).collect(),
            Convert::F32ToF16 => {
                let halves = self.each_with(op::CVTPS2PH, TO_NEAREST, [a]);
                self.each(op::PMOVZXWD, [halves])
            }
            Convert::I32ToF32 => self.each(op::CVTDQ2PS, [a]),
            Convert::U32ToF32 => {
                let halves = [self.shift(op::PSRLD, a, 16), self.each_and(op::PAND, a, 0xffff)];
                let [high, low] = halves.map(|half| self.each(op::CVTDQ2PS, [half]));
                let weight = self.words(65536f32.to_bits());
                self.each(op::FMADD213PS, [high, weight, low])
            }
            // The machine gives the least integer for whatever is out of range.
            Convert::F32ToI32 => {
                let converted = self.each(op::CVTTPS2DQ, [a]);
                let too_large = self.at_least(a, TWO_TO_31);
                let saturated = self.each(op::PXOR, [converted, too_large]);
                let is_number = self.each_with(op::CMPPS, ORDERED, [a, a]);
                self.each(op::PAND, [saturated, is_number])
            }
            Convert::F32ToU32 => {
                let positive = self.each_and(op::MAXPS, a, 0);
                let lowered = self.each_and(op::SUBPS, positive, (TWO_TO_31 as f32).to_bits());
                let [small, rest] = [positive, lowered].map(|number| self.each(op::CVTTPS2DQ, [number]));
                let is_large = self.shift(op::PSRAD, small, 31);
                let rest = self.each(op::PAND, [rest, is_large]);
                let whole = self.each(op::POR, [small, rest]);
                let too_large = self.at_least(positive, 2.0 * TWO_TO_31);
                self.each(op::POR, [whole, too_large])
            }
            _ => unreachable!("{op:?} is not from a word to a word"),
        }
    }
}
