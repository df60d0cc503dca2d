//! Constant folding and local rewrites. None changes a float's rounding, and none looks far.

use super::Graph;
use crate::Binary::*;
use crate::*;

impl Graph {
    pub(super) fn fold(&self, op: Op, width: Width) -> Option<u64> {
        let known = |value| self.function.constant(value);
        Some(match op {
            Op::Unary(op, a) => eval::unary(op, width, known(a)?),
            Op::Binary(op, a, b) => eval::binary(op, width, known(a)?, known(b)?),
            Op::Fma(a, b, c) => eval::fma(width, known(a)?, known(b)?, known(c)?),
            Op::Compare(op, a, b) => eval::compare(op, self.width(a), known(a)?, known(b)?).into(),
            Op::Convert(op, a) => eval::convert(op, known(a)?),
            Op::Pack(low, high) => known(low)? | known(high)? << 32,
            Op::Ballot(mask) => known(mask)?.wrapping_neg(),
            Op::LaneBit(bits) => {
                known(bits).filter(|&bits| bits == 0 || bits == self.function.wave_size.width().ones())?
            }
            _ => return None,
        })
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.add(Op::Binary(op, a, b))
    }

    fn immediate(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(self.width(a), bits);
        self.binary(op, a, b)
    }

    fn convert(&mut self, op: Convert, a: Value) -> Value {
        self.add(Op::Convert(op, a))
    }

    fn not(&mut self, a: Value) -> Value {
        self.add(Op::Unary(Unary::Not, a))
    }

    /// The operands of `value`, if it is `op` with a constant on the right.
    fn with_constant(&self, op: Binary, value: Value) -> Option<(Value, u64)> {
        match self.op(value) {
            Op::Binary(found, a, b) if found == op => Some((a, self.function.constant(b)?)),
            _ => None,
        }
    }

    fn is_uniform(&self, value: Value) -> bool {
        !self.function[value].ty.per_lane
    }

    pub(super) fn simplify(&mut self, op: Op, ty: Type) -> Option<Value> {
        match op {
            _ if self.is_mask_logic(op, ty) => Some(self.keep_as_mask(op)),
            Op::Unary(op @ (Unary::Not | Unary::FNeg), a) => match self.op(a) {
                Op::Unary(inner, x) if inner == op => Some(x),
                _ => None,
            },
            Op::Binary(op, a, b) if ty.width != Width::Bool => self.simplify_binary(op, a, b, ty.width),
            Op::Compare(op, a, b) => self.simplify_compare(op, a, b),
            Op::Select(condition, a, b) => self.simplify_select(condition, a, b),
            Op::Convert(op, a) => self.simplify_convert(op, a),
            Op::Pack(low, high) => self.simplify_pack(low, high),
            Op::LaneBit(bits) => match self.op(bits) {
                Op::Ballot(mask) => Some(mask),
                Op::Undefined => Some(self.constant(Width::Bool, 0)),
                _ => None,
            },
            Op::Ballot(mask) => match self.op(mask) {
                Op::LaneBit(bits) => Some(bits),
                _ => None,
            },
            Op::Any(mask) => self.simplify_any(mask),
            Op::Shuffle(value, lane) => self.simplify_shuffle(value, lane),
            _ => None,
        }
    }

    /// Whether `op` is scalar code's way of combining masks.
    fn is_mask_logic(&self, op: Op, ty: Type) -> bool {
        let ballot = |value| matches!(self.op(value), Op::Ballot(_));
        let flag =
            |value| self.function.constant(value).is_some_and(|bits| bits == 0 || bits == ty.width.ones());
        ty == Type::uniform(self.function.wave_size.width())
            && match op {
                Op::Unary(Unary::Not, a) => ballot(a),
                Op::Binary(And | Or | Xor, a, b) => ballot(a) || ballot(b),
                Op::Select(_, a, b) => (ballot(a) || flag(a)) && (ballot(b) || flag(b)),
                _ => false,
            }
    }

    fn keep_as_mask(&mut self, mut op: Op) -> Value {
        op.for_each_operand_mut(|operand| {
            if self.width(*operand) != Width::Bool {
                *operand = self.add(Op::LaneBit(*operand));
            }
        });
        let mask = self.add(op);
        self.add(Op::Ballot(mask))
    }

    fn simplify_binary(&mut self, op: Binary, a: Value, b: Value, width: Width) -> Option<Value> {
        if self.function.constant(a).is_some()
            && matches!(op, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax)
        {
            return Some(self.binary(op, b, a));
        }
        let Some(bits) = self.function.constant(b) else {
            return match op {
                And | Or if a == b => Some(a),
                Sub | Xor if a == b => Some(self.constant(width, 0)),
                _ => None,
            };
        };
        let possible = self.possible(a);
        match op {
            Add | Or | Xor | Shl | LShr | AShr if bits == 0 => Some(a),
            Shl | LShr | AShr if bits >= width.bits().into() => {
                Some(self.immediate(op, a, bits % u64::from(width.bits())))
            }
            Sub => Some(self.immediate(Add, a, bits.wrapping_neg())),
            Add => {
                self.with_constant(Add, a).map(|(x, inner)| self.immediate(Add, x, inner.wrapping_add(bits)))
            }
            Mul if bits.is_power_of_two() => Some(self.immediate(Shl, a, bits.trailing_zeros().into())),
            Or if bits == width.ones() => Some(b),
            UMin if possible <= bits => Some(a),
            And if possible & !bits == 0 => Some(a),
            And if self.op(a) == Op::Undefined => Some(self.constant(width, 0)),
            Shl => Some(self.narrowed(a, width.ones() >> bits))
                .filter(|&x| x != a)
                .map(|x| self.binary(Shl, x, b)),
            And => {
                let simpler = match self.with_constant(LShr, a) {
                    Some((x, count)) => {
                        let x = self.narrowed(x, bits << count);
                        self.immediate(LShr, x, count)
                    }
                    None => self.narrowed(a, bits),
                };
                (self.op(simpler) != self.op(a)).then(|| self.binary(And, simpler, b))
            }
            AShr if possible & width.sign_bit() == 0 => Some(self.binary(LShr, a, b)),
            LShr => {
                let simpler = self.narrowed(a, width.ones() << bits & width.ones());
                match self.with_constant(Shl, simpler) {
                    Some((x, count)) if count == bits => Some(self.immediate(And, x, width.ones() >> bits)),
                    _ => (simpler != a).then(|| self.binary(LShr, simpler, b)),
                }
            }
            _ => None,
        }
    }

    fn simplify_compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        let truth = |graph: &mut Self, holds: bool| Some(graph.constant(Width::Bool, holds.into()));
        match (op, self.function.constant(b)) {
            (Compare::Eq | Compare::Ne, _) if a == b => truth(self, op == Compare::Eq),
            (Compare::Eq | Compare::Ne, None) if self.function.constant(a).is_some() => {
                Some(self.add(Op::Compare(op, b, a)))
            }
            (Compare::Eq | Compare::Ne, Some(bits)) if bits & !self.possible(a) != 0 => {
                truth(self, op == Compare::Ne)
            }
            (Compare::ULt, Some(bits)) if self.possible(a) < bits => truth(self, true),
            (Compare::Eq | Compare::Ne, Some(bits)) => {
                // Booleans pass through registers as 0 and 1, and masks are tested as integers.
                let differs = match self.op(a) {
                    Op::Ballot(mask) if bits == 0 => self.add(Op::Any(mask)),
                    Op::Select(condition, x, y) => {
                        let differ =
                            [self.function.constant(x)?, self.function.constant(y)?].map(|arm| arm != bits);
                        let [x, y] = differ.map(|differs| self.constant(Width::Bool, differs.into()));
                        self.add(Op::Select(condition, x, y))
                    }
                    _ => return None,
                };
                Some(if op == Compare::Ne { differs } else { self.not(differs) })
            }
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(holds) = self.function.constant(condition) {
            return Some(if holds != 0 { a } else { b });
        }
        if a == b || self.op(b) == Op::Undefined {
            return Some(a);
        }
        if self.width(a) == Width::Bool {
            let otherwise = self.not(condition);
            let a = self.binary(And, condition, a);
            let b = self.binary(And, otherwise, b);
            return Some(self.binary(Or, a, b));
        }
        if let Op::Unary(Unary::Not, opposite) = self.op(condition) {
            return Some(self.add(Op::Select(opposite, b, a)));
        }
        let taken = self.within(a, condition);
        // A write hides every earlier write to the same lanes or fewer.
        let mut kept = b;
        while let Op::Select(inner, _, older) = self.op(kept)
            && self.decided(condition, inner) == Some(true)
        {
            kept = older;
        }
        ((taken, kept) != (a, b)).then(|| self.add(Op::Select(condition, taken, kept)))
    }

    fn simplify_convert(&mut self, op: Convert, a: Value) -> Option<Value> {
        use Convert::{F16ToF32, High, Low, SignExtend, ZeroExtend};
        match (op, self.op(a)) {
            (Low, Op::Pack(x, _) | Op::Convert(ZeroExtend | SignExtend, x)) | (High, Op::Pack(_, x)) => {
                Some(x)
            }
            (High, Op::Convert(SignExtend, x)) => Some(self.immediate(AShr, x, 31)),
            (Low | High, Op::Undefined) => Some(self.leaf(Width::B32, Op::Undefined)),
            // Compilers use 64-bit multiply-adds for 32-bit arithmetic.
            (Low, Op::Binary(op @ (Add | Sub | Mul), x, y)) => {
                let x = self.convert(Low, x);
                let y = self.convert(Low, y);
                Some(self.binary(op, x, y))
            }
            (Low, Op::Binary(Shl, x, count)) => {
                let count = self.function.constant(count).filter(|&count| count < 32)?;
                let x = self.convert(Low, x);
                Some(self.immediate(Shl, x, count))
            }
            (F16ToF32, _) => Some(self.narrowed(a, 0xffff)).filter(|&x| x != a).map(|x| self.convert(op, x)),
            _ => None,
        }
    }

    /// Whether `high` is the upper half of a 64-bit value, in some lanes at least.
    pub(super) fn is_upper_half(&self, high: Value) -> bool {
        let direct = |value| matches!(self.op(value), Op::Convert(Convert::High, _));
        direct(high) || matches!(self.op(high), Op::Select(_, a, b) if direct(a) || direct(b))
    }

    fn simplify_pack(&mut self, low: Value, high: Value) -> Option<Value> {
        match (self.op(low), self.op(high)) {
            (Op::Undefined, Op::Undefined) => Some(self.leaf(Width::B64, Op::Undefined)),
            (_, Op::Constant(0)) => Some(self.convert(Convert::ZeroExtend, low)),
            (Op::Convert(Convert::Low, x), Op::Convert(Convert::High, whole)) if x == whole => Some(whole),
            (_, Op::Convert(Convert::High, whole)) => {
                (self.convert(Convert::Low, whole) == low).then_some(whole)
            }
            _ if self.with_constant(AShr, high) == Some((low, 31)) => {
                Some(self.convert(Convert::SignExtend, low))
            }
            (Op::Select(condition, a, b), Op::Select(same, c, d))
                if condition == same && self.is_upper_half(high) =>
            {
                let taken = self.add(Op::Pack(a, c));
                let kept = self.add(Op::Pack(b, d));
                Some(self.add(Op::Select(condition, taken, kept)))
            }
            _ => None,
        }
    }

    fn simplify_any(&mut self, mask: Value) -> Option<Value> {
        match self.op(mask) {
            _ if self.is_uniform(mask) => Some(mask),
            Op::Input(Input::LiveLanes) => Some(self.constant(Width::Bool, 1)),
            Op::LaneBit(bits) => {
                let zero = self.constant(self.width(bits), 0);
                Some(self.add(Op::Compare(Compare::Ne, bits, zero)))
            }
            Op::Binary(op @ (And | Or), a, b) if self.is_uniform(a) || self.is_uniform(b) => {
                let a = self.add(Op::Any(a));
                let b = self.add(Op::Any(b));
                Some(self.binary(op, a, b))
            }
            _ => None,
        }
    }

    /// Finds a scalar that was spilled to a lane of a vector register.
    fn simplify_shuffle(&mut self, value: Value, lane: Value) -> Option<Value> {
        if self.is_uniform(value) || self.op(lane) == Op::Input(Input::LaneId) {
            return Some(value);
        }
        let wanted = self.function.constant(lane)?;
        let mut source = value;
        while let Op::Select(condition, written, older) = self.op(source)
            && let Op::Compare(Compare::Eq, id, number) = self.op(condition)
            && let (Op::Input(Input::LaneId), Some(number)) = (self.op(id), self.function.constant(number))
        {
            source = if number == wanted { written } else { older };
        }
        (source != value).then(|| self.add(Op::Shuffle(source, lane)))
    }
}
