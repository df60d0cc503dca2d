//! Values with operators, so that an instruction's meaning reads as a formula.

use std::cell::{RefCell, RefMut};

use super::Graph;
use crate::*;

pub struct Builder(RefCell<Graph>);

/// A value and its builder. The arithmetic operators are the integer ones; `>>` is logical.
#[derive(Clone, Copy)]
pub struct Val<'b> {
    pub ir: &'b Builder,
    pub id: Value,
}

/// A value, or a number that takes the other operand's width.
pub trait Arg: Copy {
    fn value(self, ir: &Builder, width: Width) -> Value;
}

impl Arg for Val<'_> {
    fn value(self, _: &Builder, _: Width) -> Value {
        self.id
    }
}

impl Arg for u64 {
    fn value(self, ir: &Builder, width: Width) -> Value {
        ir.graph().constant(width, self)
    }
}

impl Arg for f64 {
    fn value(self, ir: &Builder, width: Width) -> Value {
        if width == Width::B64 { self.to_bits() } else { (self as f32).to_bits().into() }.value(ir, width)
    }
}

impl Builder {
    pub fn new(wave_size: WaveSize, blocks: usize, dominators: Dominators) -> Self {
        Self(RefCell::new(Graph::new(wave_size, blocks, dominators)))
    }

    /// The function, and its values that were marked [`Val::blind_to_nans`].
    pub fn finish(self) -> (Function, Vec<Value>) {
        let graph = self.0.into_inner();
        (graph.function, graph.nan_blind)
    }

    pub fn graph(&self) -> RefMut<'_, Graph> {
        self.0.borrow_mut()
    }

    /// Adds what `build` makes to the end of another block.
    pub fn within<T>(&self, block: BlockId, build: impl FnOnce() -> T) -> T {
        let current = std::mem::replace(&mut self.graph().block, block);
        let built = build();
        self.graph().block = current;
        built
    }

    pub fn val(&self, id: Value) -> Val<'_> {
        Val { ir: self, id }
    }

    pub fn add(&self, op: Op) -> Val<'_> {
        self.val(self.graph().add(op))
    }

    pub fn input(&self, input: Input) -> Val<'_> {
        self.add(Op::Input(input))
    }

    pub fn parameter(&self, ty: Type) -> Val<'_> {
        self.val(self.graph().push(Op::Parameter, ty))
    }

    pub fn undefined(&self, width: Width) -> Val<'_> {
        self.val(self.graph().leaf(width, Op::Undefined))
    }

    pub fn constant(&self, width: Width, number: impl Arg) -> Val<'_> {
        self.val(number.value(self, width))
    }

    pub fn word(&self, number: impl Arg) -> Val<'_> {
        self.constant(Width::B32, number)
    }

    pub fn truth(&self, holds: bool) -> Val<'_> {
        self.constant(Width::Bool, u64::from(holds))
    }
}

impl PartialEq for Val<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<A: Arg> std::ops::$name<A> for Val<'_> {
            type Output = Self;

            fn $method(self, other: A) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr LShr);

impl std::ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

macro_rules! methods {
    ($via:ident $family:ident: $($method:ident $op:ident),*) => {$(
        pub fn $method(self, other: impl Arg) -> Self {
            self.$via($family::$op, other)
        }
    )*};
}

impl Val<'_> {
    methods!(binary Binary: ashr AShr, umin UMin, umax UMax, smin SMin, smax SMax);
    methods!(binary Binary: fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv, fmin FMin, fmax FMax);
    methods!(compare Compare: equals Eq, differs Ne, ult ULt, ule ULe, slt SLt, feq FEq, flt FLt, fle FLe);

    pub fn op(self) -> Op {
        self.ir.graph().op(self.id)
    }

    pub fn ty(self) -> Type {
        self.ir.graph().function[self.id].ty
    }

    pub fn width(self) -> Width {
        self.ty().width
    }

    pub fn known(self) -> Option<u64> {
        self.ir.graph().function.constant(self.id)
    }

    /// The bits that may be set.
    pub fn possible(self) -> u64 {
        self.ir.graph().possible(self.id)
    }

    pub fn is_upper_half(self) -> bool {
        self.ir.graph().is_upper_half(self.id)
    }

    /// Whether this mask provably has no lane outside `other`.
    pub fn implies(self, other: Self) -> bool {
        self == other || self.ir.graph().decided(other.id, self.id) == Some(true)
    }

    /// The simplest value that equals this one in `lanes`.
    pub fn within(self, lanes: Self) -> Self {
        self.ir.val(self.ir.graph().within(self.id, lanes.id))
    }

    /// `number` at this value's width.
    pub fn like(self, number: impl Arg) -> Self {
        self.ir.constant(self.width(), number)
    }

    pub fn unary(self, op: Unary) -> Self {
        self.ir.add(Op::Unary(op, self.id))
    }

    pub fn binary(self, op: Binary, other: impl Arg) -> Self {
        self.ir.add(Op::Binary(op, self.id, self.like(other).id))
    }

    pub fn compare(self, op: Compare, other: impl Arg) -> Self {
        self.ir.add(Op::Compare(op, self.id, self.like(other).id))
    }

    pub fn convert(self, op: Convert) -> Self {
        self.ir.add(Op::Convert(op, self.id))
    }

    pub fn fma(self, factor: impl Arg, addend: impl Arg) -> Self {
        self.ir.add(Op::Fma(self.id, self.like(factor).id, self.like(addend).id))
    }

    pub fn select(self, taken: Self, otherwise: impl Arg) -> Self {
        self.ir.add(Op::Select(self.id, taken.id, taken.like(otherwise).id))
    }

    /// This value, but `replacement` where `condition` holds.
    pub fn unless(self, condition: Self, replacement: impl Arg) -> Self {
        condition.select(self.like(replacement), self)
    }

    /// A `Bool` as the `B32` 0 or 1.
    pub fn to_word(self) -> Self {
        self.select(self.ir.word(1), 0)
    }

    pub fn any(self) -> Self {
        self.ir.add(Op::Any(self.id))
    }

    pub fn ballot(self) -> Self {
        self.ir.add(Op::Ballot(self.id))
    }

    pub fn lane_bit(self) -> Self {
        self.ir.add(Op::LaneBit(self.id))
    }

    pub fn shuffle(self, lane: Self) -> Self {
        self.ir.add(Op::Shuffle(self.id, lane.id))
    }

    pub fn pack(self, high: impl Arg) -> Self {
        self.ir.add(Op::Pack(self.id, self.like(high).id))
    }

    /// The low 32 bits.
    pub fn low(self) -> Self {
        if self.width() == Width::B64 { self.convert(Convert::Low) } else { self }
    }

    pub fn high(self) -> Self {
        self.convert(Convert::High)
    }

    /// A `B32` as a `B64`.
    pub fn extend(self, signed: bool) -> Self {
        self.convert(if signed { Convert::SignExtend } else { Convert::ZeroExtend })
    }

    /// A `B32`, zero-extended if `width` is wider.
    pub fn widen(self, width: Width) -> Self {
        if width == self.width() { self } else { self.extend(false) }
    }

    /// `count` bits from `start`, extended to the value's width.
    pub fn field(self, start: u32, count: u32, signed: bool) -> Self {
        let [start, count, bits] = [start, count, self.width().bits()].map(u64::from);
        if signed {
            (self << (bits - start - count)).ashr(bits - count)
        } else {
            (self >> start) & (u64::MAX >> (64 - count))
        }
    }

    pub fn bits(self, start: u32, count: u32) -> Self {
        self.field(start, count, false)
    }

    pub fn bit(self, index: u32) -> Self {
        (self & (1 << index)).differs(0)
    }

    pub fn is_negative(self) -> Self {
        self.slt(0)
    }

    pub fn clamp(self, least: i64, most: i64) -> Self {
        self.smax(least as u64).smin(most as u64)
    }

    pub fn fneg(self) -> Self {
        self.unary(Unary::FNeg)
    }

    pub fn fabs(self) -> Self {
        self.unary(Unary::FAbs)
    }

    /// Promises that this result goes unused where an operand is a NaN, whose payload then needs no care.
    pub fn blind_to_nans(self) -> Self {
        self.ir.graph().nan_blind.push(self.id);
        self
    }

    pub fn is_nan(self) -> Self {
        self.compare(Compare::FUnordered, self)
    }
}
