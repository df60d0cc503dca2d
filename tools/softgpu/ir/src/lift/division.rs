//! The three instructions around the Newton iteration that compilers divide with.
//!
//! Together they give the correctly rounded quotient, so a whole sequence becomes one `FDiv`.

use rustc_hash::FxHashMap;
use softgpu_isa::Kind;

use super::math::exponent;
use crate::build::Val;
use crate::*;

/// Maps steps of a division to its denominator and numerator.
#[derive(Default)]
pub struct Divisions<'b> {
    scaled: FxHashMap<Value, [Val<'b>; 2]>,
    refined: FxHashMap<Value, [Val<'b>; 2]>,
}

/// The factor that keeps the iteration clear of denormals and overflow.
fn step(width: Width) -> f64 {
    2f64.powi(2 * width.bits() as i32)
}

/// Looks through the flushing of denormals.
fn unflushed(mut value: Val<'_>) -> Val<'_> {
    while let Op::Select(_, zero, whole) = value.op()
        && let Op::Binary(Binary::FMul, same, factor) = value.ir.val(zero).op()
        && same == whole
        && value.ir.val(factor).known() == Some(0)
    {
        value = value.ir.val(whole);
    }
    value
}

impl<'b> Divisions<'b> {
    /// `v_div_scale`: scales `x`, the denominator or the numerator, and says whether the quotient is now scaled.
    pub fn scale(
        &mut self,
        kind: Kind,
        x: Val<'b>,
        denominator: Val<'b>,
        numerator: Val<'b>,
    ) -> (Val<'b>, Val<'b>) {
        let (bias, widest_gap, least_numerator) =
            if kind == Kind::F64 { (1023, 768, 53) } else { (127, 96, 23) };
        let up = x.fmul(step(x.width()));
        let down = x.fmul(step(x.width()).recip());
        let gap = exponent(numerator) - exponent(denominator);
        let huge_quotient = !gap.slt(widest_gap);
        let tiny_quotient = numerator.fdiv(denominator).fabs().flt(2f64.powi(1 - bias));
        let tiny_denominator = exponent(denominator).equals(0);
        let huge_denominator = x.like(2f64.powi(bias - 1)).flt(denominator.fabs());
        let is_denominator = x.feq(denominator);
        let is_numerator = x.feq(numerator);

        // Each case overrides those before it.
        let scaled = x
            .unless(exponent(numerator).ule(least_numerator), up)
            .unless(tiny_quotient, is_numerator.select(up, x))
            .unless(huge_denominator, down.unless(tiny_quotient & !is_denominator, x))
            .unless(tiny_denominator, up)
            .unless(huge_quotient, is_denominator.select(up, x));
        let degenerate = denominator.feq(0.0) | numerator.feq(0.0);
        let result = scaled.unless(degenerate, f64::NAN);
        self.scaled.insert(result.id, [denominator, numerator]);
        (result, !degenerate & (huge_quotient | (tiny_quotient & !tiny_denominator)))
    }

    /// `v_div_fmas`: the last step, which undoes the scaling in the lanes of `rescale`.
    pub fn finish(&mut self, [residual, reciprocal, estimate]: [Val<'b>; 3], rescale: Val<'b>) -> Val<'b> {
        let up = step(estimate.width());
        let sum = residual.fma(reciprocal, estimate);
        let shrunk = sum.fmul(up.recip());
        // A denormal quotient must be rounded once: a tie that the first rounding made is broken by its error.
        let lost = sum.fsub(shrunk.fmul(up));
        let error = residual.fma(reciprocal, estimate.fsub(sum));
        let half_step = sum.like(1).fmul(up).fmul(0.5);
        let false_tie = lost.fabs().feq(half_step) & !error.feq(0.0) & !(lost ^ error).is_negative();
        let shrunk = shrunk.unless(false_tie, sum.fadd(lost).fmul(up.recip()));
        let result = rescale.select(estimate.fabs().flt(2.0).select(shrunk, sum.fmul(up)), sum);

        let origin = |value: Value| self.scaled.get(&unflushed(estimate.ir.val(value)).id).copied();
        if let Op::Fma(negated, _, numerator) = unflushed(residual).op()
            && let Op::Unary(Unary::FNeg, denominator) = estimate.ir.val(negated).op()
            && let Some(operands) =
                origin(numerator).filter(|&operands| origin(denominator) == Some(operands))
        {
            self.refined.insert(result.id, operands);
        }
        result
    }

    /// The result of a `v_div_fixup` that ends a whole sequence.
    pub fn quotient(&self, [refined, denominator, numerator]: [Val<'b>; 3]) -> Option<Val<'b>> {
        (*self.refined.get(&unflushed(refined).id)? == [denominator, numerator])
            .then(|| numerator.fdiv(denominator))
    }
}

/// `v_div_fixup`: gives the quotient its sign, and supplies the cases that iteration cannot reach.
pub fn fix_up<'b>([quotient, denominator, numerator]: [Val<'b>; 3]) -> Val<'b> {
    let infinite = |x: Val<'b>| x.fabs().feq(f64::INFINITY);
    let vanishing_gap = if quotient.width() == Width::B64 { -1075i64 } else { -150 };
    let zero = infinite(denominator) | numerator.feq(0.0);
    let infinity = denominator.feq(0.0) | infinite(numerator);
    let magnitude = quotient
        .fabs()
        .unless(quotient.is_nan(), f64::INFINITY)
        .unless(zero | (exponent(numerator) - exponent(denominator)).slt(vanishing_gap as u64), 0)
        .unless(infinity, f64::INFINITY);
    let signed = magnitude.unless((denominator ^ numerator).is_negative(), magnitude.fneg());
    signed.unless((zero & infinity) | denominator.compare(Compare::FUnordered, numerator), f64::NAN)
}
