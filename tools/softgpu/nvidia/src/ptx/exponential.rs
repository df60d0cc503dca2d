//! Finds the compiler's expansion of `expf` and `exp10f`, which softmax and most activations spend their time in.
//!
//! It leans on `v_ldexp_f32`, which the card lacks, and takes 28 of the card's instructions. Ten do as well.

use softgpu_ir::Width::B32;
use softgpu_ir::{Approximate, Binary, Compare, Convert, Function, Op, Unary, Value};

use super::float16::operands;
use super::function::Emitter;
use super::text::{Register, define, emit};

/// 2 to the power of `argument * (high + low)`. `low` is what rounding `high` has lost.
#[derive(Clone, Copy)]
struct Exponential {
    argument: Value,
    high: f32,
    low: f32,
}

/// To add this rounds a small float to a whole number, and leaves that in the low bits with an exponent's bias.
const ROUNDER: f32 = ((3 << 22) + 127) as f32;

impl Emitter<'_> {
    /// The value, if it is such a power.
    pub fn exponential(&mut self, value: Value, half: usize) -> Option<Register> {
        let Exponential { argument, high, low } = recognise(self.function, value)?;
        let x = self.float(argument, half);
        let [high, low, least, most, rounder] =
            [high, low, -126.0, 127.0, ROUNDER].map(|number| format!("0f{:08x}", number.to_bits()));
        let text = &mut *self.text;
        // The whole part stays a normal number's exponent. The rest is large only if the result is denormal or
        // infinite, and the last multiplication then rounds it.
        let power = define!(text, B32, "mul.rn.f32", "{x}, {high}");
        let power = define!(text, B32, "max.f32", "{power}, {least}");
        let power = define!(text, B32, "min.f32", "{power}, {most}");
        let biased = define!(text, B32, "add.rn.f32", "{power}, {rounder}");
        let minus_whole = define!(text, B32, "sub.rn.f32", "{rounder}, {biased}");
        let rest = define!(text, B32, "fma.rn.f32", "{x}, {high}, {minus_whole}");
        let rest = define!(text, B32, "fma.rn.f32", "{x}, {low}, {rest}");
        let fraction = define!(text, B32, "ex2.approx.ftz.f32", "{rest}");
        let scale = define!(text, B32, "shl.b32", "{biased}, 23");
        Some(define!(text, B32, "mul.rn.f32", "{fraction}, {scale}"))
    }
}

fn number(function: &Function, value: Value) -> Option<f32> {
    function.constant(value).map(|bits| f32::from_bits(bits as u32))
}

/// The power with or without the compiler's tests for underflow and overflow, which our sequence does not need.
fn recognise(function: &Function, value: Value) -> Option<Exponential> {
    let Op::Select(is_beyond, limit, within) = function[value].op else {
        return recognise_without_tests(function, value);
    };
    let Op::Compare(Compare::FLt, lesser, greater) = function[is_beyond].op else { return None };
    let limit = number(function, limit).filter(|&limit| limit.to_bits() == 0 || limit == f32::INFINITY)?;
    let found = recognise(function, within)?;
    let is_needless = if limit == 0.0 {
        lesser == found.argument && number(function, greater)? * found.high < -148.99
    } else {
        greater == found.argument && number(function, lesser)? * found.high > 127.9999
    };
    is_needless.then_some(found)
}

/// `ldexp(exp2(product - whole + lost), whole)`, where `whole` is the product, rounded.
fn recognise_without_tests(function: &Function, value: Value) -> Option<Exponential> {
    let first_of = |op, value| operands(function, op, value).map(|[first, _]| first);
    let [scaled, last_scale] = operands(function, Binary::FMul, value)?;
    let fraction = first_of(Binary::FMul, first_of(Binary::FMul, scaled)?)?;
    let Op::Approximate(Approximate::Exp2, rest) = function[fraction].op else { return None };
    let steps = [Binary::Shl, Binary::Add, Binary::SMin, Binary::SMax];
    let exponent = steps.into_iter().try_fold(last_scale, |value, op| first_of(op, value))?;
    let Op::Convert(Convert::F32ToI32, whole) = function[exponent].op else { return None };
    let Op::Unary(Unary::FRoundEven, product) = function[whole].op else { return None };

    let [a, b] = operands(function, Binary::FAdd, rest)?;
    let is_difference = |value| operands(function, Binary::FSub, value) == Some([product, whole]);
    let lost = [(a, b), (b, a)].into_iter().find(|&(difference, _)| is_difference(difference))?.1;
    let with_constant = |a: Value, b: Value| {
        [(a, b), (b, a)].into_iter().find_map(|(x, factor)| Some((x, number(function, factor)?)))
    };
    let [a, b] = operands(function, Binary::FMul, product)?;
    let (argument, high) = with_constant(a, b)?;
    let Op::Fma(a, b, error) = function[lost].op else { return None };
    let (_, low) = with_constant(a, b).filter(|&(x, _)| x == argument)?;
    let Op::Fma(a, b, negated) = function[error].op else { return None };
    let is_error = with_constant(a, b) == Some((argument, high))
        && function[negated].op == Op::Unary(Unary::FNeg, product);
    // With opposite signs, an infinite argument would give a NaN.
    (is_error && 0.0 < low && low < high * f32::EPSILON).then_some(Exponential { argument, high, low })
}
