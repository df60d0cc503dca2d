//! Comparisons.

use softgpu_isa::{Kind, Relation};

use crate::Compare;
use crate::build::Val;

/// Whether the relation holds between two numbers of type `kind`.
pub fn related<'b>(relation: Relation, kind: Kind, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    let [equal, different, less, at_most] = match kind {
        Kind::Float(_) => [Compare::FEq, Compare::FNe, Compare::FLt, Compare::FLe],
        Kind::Signed(_) => [Compare::Eq, Compare::Ne, Compare::SLt, Compare::SLe],
        _ => [Compare::Eq, Compare::Ne, Compare::ULt, Compare::ULe],
    };
    let opposite = |relation| !related(relation, kind, a, b);
    match relation {
        Relation::Never => a.ir.truth(false),
        Relation::Always => a.ir.truth(true),
        Relation::Equal => a.compare(equal, b),
        Relation::Different => a.compare(different, b),
        Relation::Less => a.compare(less, b),
        Relation::AtMost => a.compare(at_most, b),
        Relation::Greater => b.compare(less, a),
        Relation::AtLeast => b.compare(at_most, a),
        Relation::Unordered => a.compare(Compare::FUnordered, b),
        Relation::Ordered => opposite(Relation::Unordered),
        Relation::NotEqual => opposite(Relation::Equal),
        Relation::NotDifferent => opposite(Relation::Different),
        Relation::NotLess => opposite(Relation::Less),
        Relation::NotAtMost => opposite(Relation::AtMost),
        Relation::NotGreater => opposite(Relation::Greater),
        Relation::NotAtLeast => opposite(Relation::AtLeast),
        Relation::Class => is_of_class(kind, a, b),
    }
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
    let sign = 1 << (kind.bits() - 1);
    let least_normal = 1 << mantissa_bits(kind);
    let infinity = sign - least_normal;
    let magnitude = bits & (sign - 1);
    let negative = bits.bit(kind.bits() - 1);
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
