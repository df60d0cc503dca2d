//! Finds 16-bit float arithmetic in the lifter's expansion of it, since the card has instructions for it.
//!
//! The lifter widens the operands, computes in 32 bits and rounds. For sums and products that equals rounding
//! once. A fused multiply-add needs a dozen more operations, which round the sum to odd first.

use softgpu_ir::Width::B32;
use softgpu_ir::{Binary, Compare, Convert, Function, Op, Unary, Value, eval};

use super::function::Emitter;
use super::text::{Register, define, emit};

/// Sixteen bits of a word, perhaps with a change of sign.
#[derive(Clone, Copy)]
enum Source {
    Constant(u64),
    /// The value is `(bits & keep) ^ flip`.
    Bits {
        word: Value,
        is_high: bool,
        keep: u32,
        flip: u32,
    },
}

struct Arithmetic {
    opcode: &'static str,
    sources: Vec<Source>,
}

const SIGN: u32 = 0x8000;

impl Emitter<'_> {
    /// The value, if it is one result in 16 bits or two side by side.
    pub fn float16(&mut self, value: Value, half: usize) -> Option<Register> {
        let function = self.function;
        let (low, high) = match function[value].op {
            Op::Binary(Binary::Or, a, b) => [(a, b), (b, a)].into_iter().find_map(|(low, high)| {
                Some((
                    arithmetic(function, low)?,
                    Some(arithmetic(function, shifted(function, Binary::Shl, high)?)?),
                ))
            })?,
            _ => (arithmetic(function, value)?, None),
        };
        let partner = high.as_ref().unwrap_or(&low);
        let opcode = low.opcode;
        if opcode != partner.opcode {
            return None;
        }
        let pairs = low.sources.iter().zip(&partner.sources);
        let operands: Vec<String> =
            pairs.map(|(&low, &high)| self.pair([low, high], half).to_string()).collect();
        let both = define!(self.text, B32, "{opcode}.rn.f16x2", "{}", operands.join(", "));
        Some(if high.is_some() { both } else { define!(self.text, B32, "and.b32", "{both}, 0xffff") })
    }

    /// The value, if it is one float rounded to 16 bits or two side by side. The older instruction for one is slow.
    pub fn rounded_to_halves(&mut self, value: Value, half: usize) -> Option<Register> {
        let function = self.function;
        let rounded = |value: Value| match function[value].op {
            Op::Convert(Convert::F32ToF16, wide) if arithmetic(function, value).is_none() => Some(wide),
            _ => None,
        };
        let (low, high) = match function[value].op {
            _ if !self.target.is_ampere_or_later => return None,
            Op::Binary(Binary::Or, a, b) => [(a, b), (b, a)].into_iter().find_map(|(low, high)| {
                Some((rounded(low)?, Some(rounded(shifted(function, Binary::Shl, high)?)?)))
            })?,
            _ => (rounded(value)?, None),
        };
        let low = self.float(low, half);
        let high = high.map_or("0f00000000".to_owned(), |high| self.float(high, half).to_string());
        Some(define!(self.text, B32, "cvt.rn.f16x2.f32", "{high}, {low}"))
    }

    /// Puts two sources side by side in one register.
    fn pair(&mut self, sources: [Source; 2], half: usize) -> Register {
        if let [Source::Constant(low), Source::Constant(high)] = sources {
            return define!(self.text, B32, "mov.b32", "{:#x}", high << 16 | low);
        }
        let mut selector = 0;
        let mut keep_both = 0;
        let mut flip_both = 0;
        let [low, high] = [0, 1].map(|side| {
            let (register, is_high, keep, flip) = match sources[side as usize] {
                Source::Constant(bits) => (define!(self.text, B32, "mov.b32", "{bits:#x}"), false, 0xffff, 0),
                Source::Bits { word, is_high, keep, flip } => (self.get(word, half), is_high, keep, flip),
            };
            // Two digits name the two bytes: 0 to 3 lie in the first register, and 4 to 7 in the second.
            selector |= (0x10 + 0x22 * (2 * side + u32::from(is_high))) << (8 * side);
            keep_both |= keep << (16 * side);
            flip_both |= flip << (16 * side);
            register
        });
        let in_place = low == high && selector == 0x7610;
        let pair =
            if in_place { low } else { define!(self.text, B32, "prmt.b32", "{low}, {high}, {selector:#x}") };
        let kept = define!(self.text, B32, "and.b32", "{pair}, {keep_both:#x}");
        define!(self.text, B32, "xor.b32", "{kept}, {flip_both:#x}")
    }
}

/// What `value` moves by 16 bits.
fn shifted(function: &Function, shift: Binary, value: Value) -> Option<Value> {
    let [word, count] = operands(function, shift, value)?;
    (function.constant(count) == Some(16)).then_some(word)
}

pub fn operands(function: &Function, wanted: Binary, value: Value) -> Option<[Value; 2]> {
    match function[value].op {
        Op::Binary(op, a, b) if op == wanted => Some([a, b]),
        _ => None,
    }
}

fn arithmetic(function: &Function, value: Value) -> Option<Arithmetic> {
    let Op::Convert(Convert::F32ToF16, wide) = function[value].op else { return None };
    let (opcode, operands) = match function[wide].op {
        Op::Binary(Binary::FAdd, a, b) => ("add", vec![a, b]),
        Op::Binary(Binary::FSub, a, b) => ("sub", vec![a, b]),
        Op::Binary(Binary::FMul, a, b) => ("mul", vec![a, b]),
        _ => ("fma", fused_operands(function, wide)?.to_vec()),
    };
    let sources = operands.into_iter().map(|operand| source(function, operand)).collect::<Option<_>>()?;
    Some(Arithmetic { opcode, sources })
}

/// The 16-bit float that a 32-bit one was widened from.
fn source(function: &Function, value: Value) -> Option<Source> {
    match function[value].op {
        Op::Constant(bits) => {
            let narrow = eval::convert(Convert::F32ToF16, bits);
            (eval::convert(Convert::F16ToF32, narrow) == bits).then_some(Source::Constant(narrow))
        }
        Op::Convert(Convert::F16ToF32, word) => {
            let high = shifted(function, Binary::LShr, word);
            Some(Source::Bits { word: high.unwrap_or(word), is_high: high.is_some(), keep: 0xffff, flip: 0 })
        }
        Op::Unary(op @ (Unary::FNeg | Unary::FAbs), inner) => match source(function, inner)? {
            Source::Bits { word, is_high, keep, flip } if op == Unary::FNeg => {
                Some(Source::Bits { word, is_high, keep, flip: flip ^ SIGN })
            }
            Source::Bits { word, is_high, .. } => {
                Some(Source::Bits { word, is_high, keep: SIGN - 1, flip: 0 })
            }
            Source::Constant(_) => None,
        },
        _ => None,
    }
}

/// The operands of `a * b + c`, if `value` is that sum with its last bit set whenever it was inexact.
fn fused_operands(function: &Function, value: Value) -> Option<[Value; 3]> {
    let Op::Select(is_inexact, odd, sum) = function[value].op else { return None };
    let Op::Compare(Compare::FNe, error, zero) = function[is_inexact].op else { return None };
    let [truncated, one] = operands(function, Binary::Or, odd)?;
    let [product, c] = operands(function, Binary::FAdd, sum)?;
    let [a, b] = operands(function, Binary::FMul, product)?;
    let [lost_of_product, lost_of_c] = operands(function, Binary::FAdd, error)?;
    let first_of = |op, value| operands(function, op, value).map(|[first, _]| first);
    let matches = [function.constant(zero), function.constant(one)] == [Some(0), Some(1)]
        && first_of(Binary::Sub, truncated) == Some(sum)
        && first_of(Binary::FSub, lost_of_product) == Some(product)
        && first_of(Binary::FSub, lost_of_c) == Some(c);
    matches.then_some([a, b, c])
}
