//! Integer arithmetic. Sources narrower than a word arrive extended to one.

use rustc_hash::FxHashMap;
use softgpu_isa::{Bit, Extreme, Half, IntegerOp, Kind, Logic, Opcode, Order, Vector};

use super::Lifter;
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

pub fn extreme<'b>(which: Extreme, signed: bool, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match (which, signed) {
        (Extreme::Min, true) => a.smin(b),
        (Extreme::Min, false) => a.umin(b),
        (Extreme::Max, true) => a.smax(b),
        (Extreme::Max, false) => a.umax(b),
    }
}

/// The selections among two or three numbers, given a way to take an extreme of two.
pub fn ordered<'b>(
    order: Order,
    [a, b, c]: [Val<'b>; 3],
    pick: impl Fn(Extreme, Val<'b>, Val<'b>) -> Val<'b>,
) -> Val<'b> {
    use Extreme::{Max, Min};
    match order {
        Order::Pick(which) => pick(which, a, b),
        Order::Chain(first, second) => pick(second, pick(first, a, b), c),
        Order::Median => pick(Max, pick(Min, a, b), pick(Min, pick(Max, a, b), c)),
    }
}

pub fn bitwise<'b>(logic: Logic, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match logic {
        Logic::And => a & b,
        Logic::Or => a | b,
        Logic::Xor => a ^ b,
        Logic::Nand => !(a & b),
        Logic::Nor => !(a | b),
        Logic::Xnor => !(a ^ b),
        Logic::AndNotFirst => !a & b,
        Logic::OrNotFirst => !a | b,
        Logic::AndNotSecond => a & !b,
        Logic::OrNotSecond => a | !b,
    }
}

/// The function of `sources` whose results are the bits of `table`. The first source picks its upper half.
fn by_truth_table<'b>(table: u8, zero: Val<'b>, sources: &[Val<'b>]) -> Val<'b> {
    let Some((&first, rest)) = sources.split_first() else {
        return if table & 1 == 0 { zero } else { !zero };
    };
    let half = 1 << rest.len();
    let ones = (1 << half) - 1;
    let [lower, upper] = [table & ones, table >> half & ones];
    let otherwise = by_truth_table(lower, zero, rest);
    match (lower, upper) {
        (_, 0) => !first & otherwise,
        _ if upper == ones => first | otherwise,
        _ => otherwise ^ (first & by_truth_table(lower ^ upper, zero, rest)),
    }
}

/// `count` ones, shifted left by the `B32` `start`.
pub fn bit_mask<'b>(count: Val<'b>, start: Val<'b>) -> Val<'b> {
    ((count.like(1) << count) - 1) << start.widen(count.width())
}

/// The field of `count` bits at `start`, which is within the value; both are `B32`s.
pub fn extract<'b>(a: Val<'b>, start: Val<'b>, count: Val<'b>, signed: bool) -> Val<'b> {
    let width = a.width();
    let whole = !count.ult(u64::from(a.width().bits()));
    let start = start.widen(width);
    let length = count.widen(width);
    if signed {
        let spare = a.like(0) - length;
        (a.ashr(start) << spare).ashr(spare).unless(whole, a.ashr(start)).unless(count.equals(0), 0)
    } else {
        (a >> start) & ((a.like(1) << length) - 1).unless(whole, u64::MAX)
    }
}

/// Gives -1 when there is no such bit.
pub fn find_bit(bit: Bit, a: Val<'_>) -> Val<'_> {
    let (a, direction) = match bit {
        Bit::LowestOne => (a, Unary::TrailingZeros),
        Bit::LowestZero => (!a, Unary::TrailingZeros),
        Bit::HighestOne => (a, Unary::LeadingZeros),
        Bit::HighestUnlikeSign => (a ^ a.ashr(u64::from(a.width().bits() - 1)), Unary::LeadingZeros),
    };
    let count = a.unary(direction);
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
        let x = a.bits(bits * index, bits);
        let y = b.bits(bits * index, bits);
        sum + (x.umax(y) - x.umin(y)).unless(y.equals(0) & a.ir.truth(masked), 0)
    })
}

fn funnel<'b>(high: Val<'b>, low: Val<'b>, count: Val<'b>) -> Val<'b> {
    (low >> count) | ((high << 1) << !count)
}

/// The number that follows `seed` in gfx950's shift register.
pub fn next_random(seed: Val<'_>) -> Val<'_> {
    (seed << 1) ^ (seed.ashr(31) & 197)
}

impl<'b> Lifter<'b> {
    /// Bits of the result above its kind's are left as they fall.
    pub(super) fn integer(
        &self,
        op: IntegerOp,
        opcode: &Opcode,
        fields: &Vector,
        sources: [Val<'b>; 3],
    ) -> Val<'b> {
        use IntegerOp::*;
        let [a, b, c] = sources;
        let result = opcode.result;
        let signed = opcode.sources[0].is_signed();
        let count = || if result.bits() == 16 { a & 15 } else { a.widen(b.width()) };
        // The clamp bit makes some operations saturate, which takes their exact result.
        let wide = |x: Val<'b>| if fields.clamp { x.extend(result.is_signed()) } else { x };
        let limited = |exact| if fields.clamp { saturate(exact, result) } else { exact };
        match op {
            Move => a,
            Select => self.mask_operand(fields.sources[2]).select(b, a),
            Logic(logic) => bitwise(logic, a, b),
            Not => !a,
            ShiftLeft => b << count(),
            ShiftRight if result.is_signed() => b.ashr(count()),
            ShiftRight => b >> count(),
            Add => limited(wide(a) + wide(b)),
            Subtract => limited(wide(a) - wide(b)),
            SubtractReversed => limited(wide(b) - wide(a)),
            Multiply => limited(wide(a) * wide(b)),
            MultiplyAdd => limited(wide(a) * wide(b) + wide(c)),
            MultiplyLow => a * b,
            MultiplyHigh => wide_product(a, b, signed).high(),
            Add3 => a + b + c,
            ShiftAdd if result.bits() == 64 => (a << (b & 7).extend(false)) + c,
            ShiftAdd => (a << b) + c,
            AddShift => (a + b) << c,
            ShiftOr => (a << b) | c,
            AndOr => (a & b) | c,
            Or3 => a | b | c,
            Xor3 => a ^ b ^ c,
            XorAdd => (a ^ b) + c,
            Extract => extract(a, b & 31, c & 31, signed),
            Insert => (a & b) | (!a & c),
            BitMask => bit_mask(a, b),
            ReverseBits => a.unary(Unary::ReverseBits),
            CountOnes => a.unary(Unary::CountOnes) + b,
            Find(bit) => find_bit(bit, a),
            AlignBits => funnel(a, b, c),
            AlignBytes => funnel(a, b, c << 3),
            Permute => permute_bytes(a, b, c),
            Pack => a | (b << 16),
            Lerp => (0..32).step_by(8).fold(a.like(0), |word, at| {
                word | (((a.bits(at, 8) + b.bits(at, 8) + c.bits(at, 1)) >> 1) << u64::from(at))
            }),
            SaturatePack => a.field(0, 16, true).clamp(0, 255) | (a.ashr(16).clamp(0, 255) << 8),
            ShiftPack(kind) => (saturate(a.ashr(c), kind) & 0xff) | (saturate(b.ashr(c), kind) << 8),
            Order(order) => ordered(order, sources, |which, x, y| extreme(which, signed, x, y)),
            Differences(bits) => limited(wide(differences(a, b, bits.into(), false)) + wide(c)),
            MaskedDifferences => limited(wide(differences(a, b, 8, true)) + wide(c)),
            HighDifferences => limited(wide(differences(a, b, 8, false) << 16) + wide(c)),
            CountBelow(half) => self.count_below(half == Half::High, a) + b,
            Table => by_truth_table(fields.truth_table, a.like(0), &sources),
            Random => next_random(a),
        }
    }
}
