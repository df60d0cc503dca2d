//! Comparisons.

use softgpu_isa::{Kind, Opcode};

use crate::Compare;
use crate::build::Val;

pub fn integer_relation<'b>(name: &str, signed: bool, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    let (less, at_most) = if signed { (Compare::SLt, Compare::SLe) } else { (Compare::ULt, Compare::ULe) };
    Some(match name {
        "f" | "t" => a.ir.truth(name == "t"),
        "eq" => a.equals(b),
        "ne" | "lg" => a.differs(b),
        "lt" => a.compare(less, b),
        "le" => a.compare(at_most, b),
        "gt" => b.compare(less, a),
        "ge" => b.compare(at_most, a),
        _ => return None,
    })
}

fn float_relation<'b>(name: &str, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    Some(match name {
        "f" | "t" => a.ir.truth(name == "t"),
        "eq" => a.feq(b),
        "lg" => a.compare(Compare::FNe, b),
        "lt" => a.flt(b),
        "le" => a.fle(b),
        "gt" => b.flt(a),
        "ge" => b.fle(a),
        "u" => a.compare(Compare::FUnordered, b),
        "o" => !a.compare(Compare::FUnordered, b),
        _ => !float_relation(name.strip_prefix('n')?, a, b)?,
    })
}

pub fn mantissa_bits(kind: Kind) -> u32 {
    match kind.bits() {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

/// Whether the float's class is among those that `classes` has a bit for.
fn is_of_class<'b>(kind: Kind, bits: Val<'b>, classes: Val<'b>) -> Val<'b> {
    let (sign, least_normal) = (1 << (kind.bits() - 1), 1 << mantissa_bits(kind));
    let infinity = sign - least_normal;
    let (magnitude, negative) = (bits & (sign - 1), bits.bit(kind.bits() - 1));
    let either = |minus, plus| negative.select(classes.bit(minus), classes.bit(plus));
    let from_the_top = [
        (infinity + least_normal / 2, classes.bit(0)),
        (infinity + 1, either(2, 9)),
        (infinity, either(3, 8)),
        (least_normal, either(4, 7)),
        (1, either(5, 6)),
    ];
    from_the_top
        .into_iter()
        .fold(classes.bit(1), |above, (bound, wanted)| magnitude.ult(bound).select(wanted, above))
}

/// `v_cmp_*` and `v_cmpx_*`.
pub fn vector_relation<'b>(opcode: &Opcode, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    let kind = opcode.named[1];
    match opcode.stem.split_once('_')?.1 {
        "class" => Some(is_of_class(kind, a, b)),
        name if kind.is_float() => float_relation(name, a, b),
        name => integer_relation(name, kind.is_signed(), a, b),
    }
}
