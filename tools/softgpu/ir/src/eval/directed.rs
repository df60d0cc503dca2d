//! Arithmetic that rounds up, down or toward zero.

use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, Round};

use super::{NAN_32, NAN_64};
use crate::{Directed, Rounding, Width};

pub fn directed(op: Directed, rounding: Rounding, width: Width, operands: [u64; 3]) -> u64 {
    let round = match rounding {
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::TowardZero => Round::TowardZero,
    };
    match width {
        Width::B64 => compute::<Double>(op, round, operands).unwrap_or(NAN_64),
        _ => compute::<Single>(op, round, operands).unwrap_or(NAN_32),
    }
}

/// `None` stands for a NaN.
fn compute<F: Float>(op: Directed, round: Round, operands: [u64; 3]) -> Option<u64> {
    let [a, b, c] = operands.map(|bits| F::from_bits(bits.into()));
    let result = match op {
        Directed::Add => a.add_r(b, round),
        Directed::Mul => a.mul_r(b, round),
        Directed::Fma => a.mul_add_r(b, c, round),
    };
    (!result.value.is_nan()).then(|| result.value.to_bits() as u64)
}
