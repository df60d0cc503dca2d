//! Integer arithmetic. Sources narrower than a word arrive extended to one.

use rustc_hash::FxHashMap;
use softgpu_isa::{Kind, Opcode};

use crate::build::Val;
use crate::*;

/// The low half of a 64-bit sum or difference.
#[derive(Clone, Copy)]
struct LowHalf<'b> {
    subtract: bool,
    a: Val<'b>,
    b: Val<'b>,
    lanes: Val<'b>,
}

/// Remembers where carries came from, so that the two halves of a 64-bit addition become one again.
#[derive(Default)]
pub struct Carries<'b>(FxHashMap<Value, LowHalf<'b>>);

impl<'b> Carries<'b> {
    /// Gives the result and the carry.
    pub fn start(&mut self, subtract: bool, a: Val<'b>, b: Val<'b>, lanes: Val<'b>) -> (Val<'b>, Val<'b>) {
        let (a, b) = if !subtract && a.known().is_some() { (b, a) } else { (a, b) };
        let (result, carry) = if subtract { (a - b, a.ult(b)) } else { (a + b, (a + b).ult(a)) };
        if carry.known().is_none() {
            self.0.insert((lanes & carry).id, LowHalf { subtract, a, b, lanes });
        }
        (result, carry)
    }

    pub fn resume(
        &self,
        subtract: bool,
        a: Val<'b>,
        b: Val<'b>,
        carry: Val<'b>,
        lanes: Val<'b>,
    ) -> (Val<'b>, Val<'b>) {
        let result = match self.0.get(&carry.id) {
            Some(low) if low.subtract == subtract && carry.known().is_none() && lanes.implies(low.lanes) => {
                if subtract { low.a.pack(a) - low.b.pack(b) } else { wide_sum(low, a, b) }.high()
            }
            _ if subtract => a - b - carry.to_word(),
            _ => a + b + carry.to_word(),
        };
        let (lesser, greater) = if subtract { (a, b) } else { (result, a) };
        (result, carry.select(lesser.ule(greater), lesser.ult(greater)))
    }
}

/// Compilers order each half's operands as they like: pair the halves that belong together.
fn wide_sum<'b>(low: &LowHalf<'b>, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    let fit = |low: Val<'b>, high: Val<'b>| {
        u32::from(low.ty() == high.ty()) + 2 * u32::from(!matches!(low.pack(high).op(), Op::Pack(..)))
    };
    let (a, b) = if fit(low.a, b) + fit(low.b, a) > fit(low.a, a) + fit(low.b, b) { (b, a) } else { (a, b) };
    low.a.pack(a) + low.b.pack(b)
}

pub fn wide_product<'b>(a: Val<'b>, b: Val<'b>, signed: bool) -> Val<'b> {
    a.extend(signed) * b.extend(signed)
}

/// `name` starts with `min` or `max`.
pub fn extreme<'b>(name: &str, signed: bool, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match (name.starts_with("min"), signed) {
        (true, true) => a.smin(b),
        (true, false) => a.umin(b),
        (false, true) => a.smax(b),
        (false, false) => a.umax(b),
    }
}

/// The selections among two or three numbers, given a way to take the `min` or `max` of two.
pub fn ordered<'b>(
    stem: &str,
    [a, b, c]: [Val<'b>; 3],
    pick: impl Fn(&str, Val<'b>, Val<'b>) -> Val<'b>,
) -> Option<Val<'b>> {
    Some(match stem {
        "min" | "max" => pick(stem, a, b),
        "min3" | "max3" => pick(stem, pick(stem, a, b), c),
        "minmax" | "maxmin" => pick(&stem[3..], pick(stem, a, b), c),
        "med3" => pick("max", pick("min", a, b), pick("min", pick("max", a, b), c)),
        _ => return None,
    })
}

/// `count` ones, shifted left by the `B32` `start`.
pub fn bit_mask<'b>(count: Val<'b>, start: Val<'b>) -> Val<'b> {
    ((count.like(1) << count) - 1) << start.widen(count.width())
}

/// The field of `count` bits at `start`, which is within the value; both are `B32`s.
pub fn extract<'b>(a: Val<'b>, start: Val<'b>, count: Val<'b>, signed: bool) -> Val<'b> {
    let (width, whole) = (a.width(), !count.ult(u64::from(a.width().bits())));
    let (start, length) = (start.widen(width), count.widen(width));
    if signed {
        let spare = a.like(0) - length;
        (a.ashr(start) << spare).ashr(spare).unless(whole, a.ashr(start)).unless(count.equals(0), 0)
    } else {
        (a >> start) & ((a.like(1) << length) - 1).unless(whole, u64::MAX)
    }
}

/// `ctz`, `clz` and `cls`, which give -1 when there is no such bit.
pub fn find_bit<'b>(stem: &str, a: Val<'b>) -> Val<'b> {
    let a = if stem == "cls" { a ^ a.ashr(u64::from(a.width().bits() - 1)) } else { a };
    let count = a.unary(if stem == "ctz" { Unary::TrailingZeros } else { Unary::LeadingZeros });
    count.low().unless(a.equals(0), u64::MAX)
}

/// Limits a signed number that is wider than `kind` to its range.
pub fn saturate(value: Val<'_>, kind: Kind) -> Val<'_> {
    let span = 1i64 << kind.bits();
    if kind.is_signed() { value.clamp(-span / 2, span / 2 - 1) } else { value.clamp(0, span - 1) }.low()
}

fn permute_bytes<'b>(a: Val<'b>, b: Val<'b>, selectors: Val<'b>) -> Val<'b> {
    (0..4).fold(a.like(0), |word, index| {
        let selector = selectors.bits(8 * index, 8);
        let byte = selector.bit(2).select(a, b) >> ((selector & 3) << 3);
        let sign = (selector.bit(1).select(a, b) << selector.bit(0).select(a.like(0), 16)).ashr(31);
        let fixed = selector.equals(12).select(a.like(0), 0xff);
        let chosen = selector.ult(8).select(byte, selector.ult(12).select(sign, fixed));
        word | ((chosen & 0xff) << u64::from(8 * index))
    })
}

/// The sum of the absolute differences of the fields of `bits` bits; if `masked`, where `b`'s is not zero.
pub fn differences<'b>(a: Val<'b>, b: Val<'b>, bits: u32, masked: bool) -> Val<'b> {
    (0..32 / bits).fold(a.like(0), |sum, index| {
        let (x, y) = (a.bits(bits * index, bits), b.bits(bits * index, bits));
        sum + (x.umax(y) - x.umin(y)).unless(y.equals(0) & a.ir.truth(masked), 0)
    })
}

fn funnel<'b>(high: Val<'b>, low: Val<'b>, count: Val<'b>) -> Val<'b> {
    (low >> count) | ((high << 1) << !count)
}

/// The operations that the clamp bit makes saturate.
fn saturating<'b>(stem: &str, opcode: &Opcode, [a, b, c]: [Val<'b>; 3], clamp: bool) -> Option<Val<'b>> {
    let [result, source] = opcode.named;
    let wide = |x: Val<'b>| if clamp { x.extend(result.is_signed()) } else { x };
    let exact = match stem {
        "add_nc" | "add" => wide(a) + wide(b),
        "sub_nc" | "sub" => wide(a) - wide(b),
        "subrev_nc" => wide(b) - wide(a),
        "mul" => wide(a) * wide(b),
        "mad" => wide(a) * wide(b) + wide(c),
        "sad" | "msad" => wide(differences(a, b, source.bits(), stem == "msad")) + wide(c),
        "sad_hi" => wide(differences(a, b, 8, false) << 16) + wide(c),
        _ => return None,
    };
    Some(if clamp {
        saturate(exact, if result.bits() == 8 || stem == "sad" { Kind::Unsigned(32) } else { result })
    } else {
        exact
    })
}

/// Bits of the result above its kind's are left as they fall.
pub fn integer<'b>(stem: &str, opcode: &Opcode, sources: [Val<'b>; 3], clamp: bool) -> Option<Val<'b>> {
    let [a, b, c] = sources;
    let signed = opcode.named[1].is_signed();
    let count = || if opcode.result.bits() == 16 { a & 15 } else { a.widen(b.width()) };
    Some(match stem {
        "mov" => a,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "xnor" => !(a ^ b),
        "not" => !a,
        "lshlrev" => b << count(),
        "lshrrev" => b >> count(),
        "ashrrev" => b.ashr(count()),
        "add3" => a + b + c,
        "lshl_add" => (a << b) + c,
        "add_lshl" => (a + b) << c,
        "lshl_or" => (a << b) | c,
        "and_or" => (a & b) | c,
        "or3" => a | b | c,
        "xor3" => a ^ b ^ c,
        "xad" => (a ^ b) + c,
        "mul_lo" => a * b,
        "mul_hi" => wide_product(a, b, signed).high(),
        "bfe" => extract(a, b & 31, c & 31, signed),
        "bfi" => (a & b) | (!a & c),
        "bfm" => bit_mask(a, b),
        "bfrev" => a.unary(Unary::ReverseBits),
        "bcnt" => a.unary(Unary::CountOnes) + b,
        "ctz" | "clz" | "cls" => find_bit(stem, a),
        "alignbit" => funnel(a, b, c),
        "alignbyte" => funnel(a, b, c << 3),
        "perm" => permute_bytes(a, b, c),
        "pack" => a | (b << 16),
        "lerp" => (0..32).step_by(8).fold(a.like(0), |word, at| {
            word | (((a.bits(at, 8) + b.bits(at, 8) + c.bits(at, 1)) >> 1) << u64::from(at))
        }),
        "sat_pk" => a.field(0, 16, true).clamp(0, 255) | (a.ashr(16).clamp(0, 255) << 8),
        _ => {
            let picked = ordered(stem, sources, |name, x, y| extreme(name, signed, x, y));
            return picked.or_else(|| saturating(stem, opcode, sources, clamp));
        }
    })
}
