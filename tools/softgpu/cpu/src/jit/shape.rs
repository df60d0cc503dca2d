//! Finds values whose lanes differ by constants, so that an access through one needs no gather.
//!
//! The wave is cut into segments of equal length. Within each, a shaped value is one unknown base plus a known
//! constant for each lane. Shorter segments catch rows of a tile whose pitch is known only at run time.

use std::cell::OnceCell;
use std::rc::Rc;

use softgpu_ir::{Access, Binary, Convert, Function, Input, Op, Value, Width, eval};

use crate::bounds::Bounds;

/// The lengths of segments that are tried after the whole wave.
pub const SEGMENTS: [usize; 2] = [16, 8];

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub width: Width,
    /// What each lane adds to its segment's base, wrapping at the width.
    pub pattern: Rc<[u64]>,
    /// The bits that may be set in a base.
    pub base_bits: u64,
    /// The shape holds only if certain 32-bit values do not wrap, which must be tested at run time.
    pub guarded: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Unsigned,
    Signed,
}

pub struct Shapes {
    pub segment: usize,
    /// `None` for a value whose lanes are unrelated.
    shapes: Vec<Option<Shape>>,
    /// The ends of the 32-bit range that a value's first operand must not pass within a segment.
    ends: Vec<&'static [End]>,
    flat: Rc<[u64]>,
}

/// A function's shapes for the whole wave and then for each of [`SEGMENTS`], found when first needed.
pub struct Levels<'a> {
    function: &'a Function,
    bounds: Bounds,
    found: [OnceCell<Shapes>; 1 + SEGMENTS.len()],
}

impl<'a> Levels<'a> {
    pub fn new(function: &'a Function, bounds: Bounds) -> Self {
        Self { function, bounds, found: Default::default() }
    }

    /// Level 0 has the whole wave as one segment.
    pub fn at(&self, level: usize) -> &Shapes {
        let lanes = self.function.wave_size.lanes() as usize;
        let segment = level.checked_sub(1).map_or(lanes, |index| SEGMENTS[index]);
        self.found[level].get_or_init(|| Shapes::new(self.function, segment, self.bounds.most_waves(lanes)))
    }
}

/// All bits from the lowest that is set in `lowest` up to the highest that a value of at most `most` can have.
fn span(lowest: u64, most: Option<u64>, width: Width) -> u64 {
    let up_to = most
        .filter(|&most| most <= width.ones())
        .map_or(width.ones(), |most| u64::MAX.unbounded_shr(most.leading_zeros()));
    up_to & u64::MAX.unbounded_shl(lowest.trailing_zeros())
}

fn sum_bits(a: u64, b: u64, width: Width) -> u64 {
    if a & b == 0 { a | b } else { span(a | b, a.checked_add(b), width) }
}

impl Shape {
    fn pattern_bits(&self) -> u64 {
        self.pattern.iter().fold(0, |bits, lane| bits | lane)
    }

    fn bits(&self) -> u64 {
        sum_bits(self.base_bits, self.pattern_bits(), self.width)
    }

    /// The least and the greatest value of any lane, if none can wrap.
    pub fn range(&self) -> Option<(u64, u64)> {
        let greatest = self.pattern.iter().max()?.checked_add(self.base_bits)?;
        (greatest <= self.width.ones() && !self.guarded).then_some((*self.pattern.iter().min()?, greatest))
    }

    /// Every lane's value, if they are all known.
    pub fn known(&self) -> Option<&[u64]> {
        (self.base_bits == 0 && !self.guarded).then_some(&self.pattern)
    }

    fn constant(&self) -> Option<u64> {
        self.known().filter(|lanes| lanes.iter().all(|lane| *lane == lanes[0])).map(|lanes| lanes[0])
    }

    /// Each lane's distance from the first of its segment.
    pub fn deltas(&self, segment: usize) -> Vec<i64> {
        let delta = |lane: usize| self.pattern[lane].wrapping_sub(self.pattern[lane - lane % segment]);
        (0..self.pattern.len()).map(|lane| eval::signed(self.width, delta(lane))).collect()
    }

    fn is_flat(&self, segment: usize) -> bool {
        self.pattern.chunks(segment).all(|lanes| lanes.iter().all(|lane| *lane == lanes[0]))
    }

    fn map(&self, base_bits: u64, each: impl Fn(usize, u64) -> u64) -> Self {
        let ones = self.width.ones();
        let pattern = self.pattern.iter().enumerate().map(|(lane, &bits)| each(lane, bits) & ones).collect();
        Self { pattern, base_bits: base_bits & ones, ..*self }
    }

    /// The same value with no bit in both base and pattern, so that bitwise operations act on each by itself.
    fn disjoint(&self, segment: usize) -> Option<Self> {
        if self.pattern_bits() & self.base_bits == 0 {
            return Some(self.clone());
        }
        // What a segment's lanes have in common moves into the base.
        let low = (1 << self.base_bits.trailing_zeros()) - 1;
        let shared =
            self.pattern.chunks(segment).all(|lanes| lanes.iter().all(|lane| (lane ^ lanes[0]) <= low));
        let base_bits = sum_bits(self.base_bits, self.pattern_bits() & !low, self.width);
        shared.then(|| self.map(base_bits, |_, bits| bits & low))
    }

    /// A shape that covers both values.
    fn join(&self, other: &Self, segment: usize) -> Option<Self> {
        let guarded = self.guarded || other.guarded;
        if self.pattern == other.pattern {
            return Some(Self { base_bits: self.base_bits | other.base_bits, guarded, ..self.clone() });
        }
        let shift = other.map(other.base_bits, |lane, bits| bits.wrapping_sub(self.pattern[lane]));
        shift.is_flat(segment).then(|| Self {
            base_bits: self.base_bits | shift.bits(),
            guarded,
            ..self.clone()
        })
    }
}

impl Shapes {
    /// `waves` is the most waves that a group has.
    pub fn new(function: &Function, segment: usize, waves: u32) -> Self {
        let lanes = function.wave_size.lanes() as usize;
        let nodes = function.nodes.len();
        let mut this =
            Self { segment, shapes: vec![None; nodes], ends: vec![&[]; nodes], flat: vec![0; lanes].into() };
        // Parameters start from their first argument, and only ever lose knowledge.
        let mut seen = vec![false; nodes];
        let mut changed = true;
        let mut round = 0;
        while std::mem::take(&mut changed) {
            for id in function.block_ids() {
                for &value in &function[id].body {
                    let shape = this.derive(function, value, waves);
                    this.shapes[value.index()] = shape.or_else(|| this.unrelated(function, value));
                }
                for edge in function[id].terminator.edges() {
                    for (&parameter, &argument) in
                        function[edge.target].parameters.iter().zip(&edge.arguments)
                    {
                        let first = !std::mem::replace(&mut seen[parameter.index()], true);
                        let old = this.get(parameter);
                        let new = this.get(argument);
                        let joined = if first {
                            new.cloned()
                        } else {
                            old.zip(new).and_then(|(old, new)| old.join(new, segment))
                        };
                        let mut joined = joined.or_else(|| this.unrelated(function, parameter));
                        if joined.as_ref() != old && edge.target <= id {
                            changed = true;
                            // A counter would otherwise gain one bit in each round.
                            if let Some(shape) = joined.as_mut().filter(|_| round > 0) {
                                shape.base_bits = span(shape.base_bits, None, shape.width);
                            }
                        }
                        this.shapes[parameter.index()] = joined;
                    }
                }
            }
            round += 1;
        }
        this
    }

    pub fn get(&self, value: Value) -> Option<&Shape> {
        self.shapes[value.index()].as_ref()
    }

    pub fn ends(&self, value: Value) -> &'static [End] {
        self.ends[value.index()]
    }

    /// Whether every lane of an access is known to stay inside the first `size` bytes of its space.
    pub fn keep_within(&self, access: Access, bytes: u8, size: u32) -> bool {
        let range = |value: Value| self.get(value)?.range();
        let Access { base, offset, constant, .. } = access;
        range(base).zip(offset.map_or(Some((0, 0)), range)).is_some_and(|(base, offset)| {
            let [least, most] =
                [base.0 + offset.0, base.1 + offset.1].map(|sum| sum as i64 + i64::from(constant));
            least >= 0 && most + i64::from(bytes) <= size.into()
        })
    }

    /// The same unknown value in all lanes of a segment.
    fn flat(&self, width: Width, base_bits: u64) -> Shape {
        Shape { width, pattern: self.flat.clone(), base_bits: base_bits & width.ones(), guarded: false }
    }

    /// What is known of a value from its type alone.
    fn unrelated(&self, function: &Function, value: Value) -> Option<Shape> {
        let ty = function[value].ty;
        (!ty.per_lane).then(|| self.flat(ty.width, u64::MAX))
    }

    fn derive(&mut self, function: &Function, value: Value, waves: u32) -> Option<Shape> {
        let op = function[value].op;
        let ty = function[value].ty;
        let known = |each: &dyn Fn(usize) -> u64| Some(self.flat(ty.width, 0).map(0, |lane, _| each(lane)));
        match op {
            Op::Constant(bits) => return known(&|_| bits),
            Op::Undefined => return known(&|_| 0),
            Op::Input(Input::LaneId) => return known(&|lane| lane as u64),
            Op::Input(Input::WaveIndex) => {
                return Some(self.flat(ty.width, span(1, Some(u64::from(waves) - 1), ty.width)));
            }
            Op::LaneBit(bits) => {
                return self.get(bits)?.constant().and_then(|bits| known(&|lane| bits >> lane & 1));
            }
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Compare(..)
            | Op::Select(..)
            | Op::Convert(..)
            | Op::Pack(..) => {}
            _ => return None,
        }
        if let Op::Select(_, a, b) = op
            && a == b
        {
            return self.get(a).cloned();
        }
        let mut operands = Vec::new();
        op.for_each_operand(|operand| operands.push(self.get(operand).cloned()));
        let operands: Vec<Shape> = operands.into_iter().collect::<Option<_>>()?;
        if operands.iter().all(|operand| operand.known().is_some()) {
            let width = operands[0].width;
            return known(&|lane| eval::lanewise(op, width, |operand| operands[operand].pattern[lane]));
        }
        self.ends[value.index()] = &[];
        let shape = match (op, &operands[..]) {
            _ if ty.width == Width::Bool => None,
            (Op::Binary(Binary::AShr, ..), [a, b]) if ty.width == Width::B32 && b.constant() == Some(31) => {
                self.binary(Binary::AShr, a, b)
                    .or_else(|| self.flat_unless_past(value, a, &[End::Unsigned, End::Signed]))
            }
            (Op::Binary(op, ..), [a, b]) => self.binary(op, a, b),

            (Op::Convert(Convert::High, _), [a]) if !a.is_flat(self.segment) => {
                self.flat_unless_past(value, a, &[End::Unsigned])
            }
            (Op::Select(..), [choice, a, b]) if choice.is_flat(self.segment) => a.join(b, self.segment),
            (Op::Convert(Convert::Low, _), [a]) => {
                Some(Shape { width: ty.width, ..a.clone() }.map(a.base_bits, |_, bits| bits))
            }
            (Op::Convert(Convert::ZeroExtend, _), [a]) => Some(self.extend(value, a, false)),
            (Op::Convert(Convert::SignExtend, _), [a]) => Some(self.extend(value, a, true)),
            (Op::Pack(..), [low, high]) if high.is_flat(self.segment) => {
                let low = self.extend(value, low, false);
                Some(Shape { base_bits: sum_bits(low.base_bits, high.bits() << 32, ty.width), ..low })
            }
            _ => None,
        };
        let all_flat = || operands.iter().all(|operand| operand.is_flat(self.segment));
        let shape = shape.or_else(|| all_flat().then(|| self.flat(ty.width, u64::MAX)))?;
        // A uniform value is computed as it stands, so nothing about it may rest on a test.
        let guarded = shape.guarded || operands.iter().any(|operand| operand.guarded);
        (ty.per_lane || !guarded).then_some(Shape { guarded, ..shape })
    }

    /// The shape of a sign or of a high half, which changes only where the low half passes an end.
    fn flat_unless_past(&mut self, value: Value, a: &Shape, ends: &'static [End]) -> Option<Shape> {
        self.ends[value.index()] = ends;
        let near = a.deltas(self.segment).iter().all(|delta| delta.unsigned_abs() < 1 << 30);
        near.then(|| Shape { guarded: true, ..self.flat(Width::B32, u64::MAX) })
    }

    fn extend(&mut self, value: Value, a: &Shape, signed: bool) -> Shape {
        let limit = if signed { i32::MAX as u64 } else { u32::MAX.into() };
        let wide = |shape: &Shape| Shape { width: Width::B64, ..shape.clone() };

        if a.pattern.iter().all(|lane| lane + a.base_bits <= limit) {
            return wide(a);
        }
        let high = if signed { u64::MAX << 32 } else { 0 };
        if a.is_flat(self.segment) {
            return self.flat(Width::B64, a.bits() | high);
        }
        if let Some(apart) = a.disjoint(self.segment).filter(|apart| apart.pattern_bits() <= limit) {
            return Shape { base_bits: apart.base_bits | high, ..wide(&apart) };
        }
        self.ends[value.index()] = if signed { &[End::Signed] } else { &[End::Unsigned] };
        let deltas = a.deltas(self.segment);
        let firsts = a.pattern.iter().step_by(self.segment).fold(a.base_bits, |bits, first| bits | first);
        let base_bits = span(firsts, None, Width::B32) | high;
        Shape { guarded: true, ..wide(a).map(base_bits, |lane, _| deltas[lane] as u64) }
    }

    fn binary(&self, op: Binary, a: &Shape, b: &Shape) -> Option<Shape> {
        let width = a.width;
        let segment = self.segment;
        let lanewise = |a: &Shape, b: &Shape, base_bits| {
            a.map(base_bits, |lane, bits| eval::binary(op, width, bits, b.pattern[lane]))
        };
        let count = || b.constant().map(|count| count as u32 % width.bits());
        match op {
            Binary::Add => Some(lanewise(a, b, sum_bits(a.base_bits, b.base_bits, width))),
            Binary::Sub if b.base_bits == 0 => Some(lanewise(a, b, a.base_bits)),
            Binary::Sub => Some(lanewise(a, b, span(a.base_bits | b.base_bits, None, width))),
            Binary::Shl => Some(lanewise(a, b, a.base_bits << count()?)),
            Binary::Mul => {
                let (a, b) = if a.constant().is_some() { (b, a) } else { (a, b) };
                let product = |x: u64, y: u64| {
                    span(1u64.unbounded_shl(x.trailing_zeros() + y.trailing_zeros()), x.checked_mul(y), width)
                };
                match b.constant() {
                    Some(factor) => Some(lanewise(a, b, product(a.base_bits, factor))),
                    None => (a.is_flat(segment) && b.is_flat(segment))
                        .then(|| self.flat(width, product(a.bits(), b.bits()))),
                }
            }
            Binary::LShr | Binary::AShr => {
                let count = count()?;
                let a = a.disjoint(segment)?;
                let signed_pattern = op == Binary::AShr && a.pattern_bits() & width.sign_bit() != 0;
                (!signed_pattern).then(|| lanewise(&a, b, eval::binary(op, width, a.base_bits, count.into())))
            }
            Binary::And => {
                let (a, b) = if a.base_bits == 0 && b.constant().is_none() { (b, a) } else { (a, b) };
                if b.base_bits == 0 && b.pattern_bits() < 1u64.unbounded_shl(a.base_bits.trailing_zeros()) {
                    return Some(lanewise(a, b, 0));
                }
                let mask = b.constant()?;
                let a = a.disjoint(segment)?;
                Some(lanewise(&a, b, a.base_bits & mask))
            }
            Binary::Or | Binary::Xor => {
                // An operand that is the same in a whole segment may count as part of the base instead.
                let forms = |shape: &Shape| {
                    [shape.disjoint(segment), shape.is_flat(segment).then(|| self.flat(width, shape.bits()))]
                };
                let left = forms(a);
                let right = forms(b);
                let mut pairs =
                    left.iter().flatten().flat_map(|a| right.iter().flatten().map(move |b| (a, b)));
                let (a, b) = pairs.find(|(a, b)| {
                    (a.pattern_bits() | b.pattern_bits()) & (a.base_bits | b.base_bits) == 0
                })?;
                Some(lanewise(a, b, a.base_bits | b.base_bits))
            }
            _ => None,
        }
    }
}
