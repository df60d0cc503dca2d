//! Operations within one lane.

use softgpu_ir::Width::{B32, B64, Bool};
use softgpu_ir::{Approximate, Binary, Compare, Convert, Directed, Op, Rounding, Unary, Value, Width, eval};

use super::function::Emitter;
use super::text::{Register, Text, define, emit};
use crate::graph::is_item_number;

impl Emitter<'_> {
    /// `None` if the operation is not one of these.
    pub fn arithmetic(&mut self, value: Value, half: usize) -> Option<Register> {
        let idioms = [Self::float16, Self::rounded_to_halves, Self::byte_dot, Self::exponential];
        if let Some(result) = idioms.into_iter().find_map(|idiom| idiom(self, value, half)) {
            return Some(result);
        }
        let width = self.function[value].ty.width;
        let n = width.bits();
        Some(match self.function[value].op {
            Op::Constant(bits) => self.constant(width, bits),
            Op::Undefined => self.constant(width, 0),
            Op::Unary(op, a) => self.unary(op, a, half),
            _ if self.halves == 1 && is_item_number(self.function, value) => {
                define!(self.text, B32, "mov.b32", "%thread")
            }
            Op::Binary(op, a, b) => self.binary(op, a, b, half),
            Op::Fma(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|operand| self.float(operand, half));
                define!(self.text, width, "fma.rn.f{n}", "{a}, {b}, {c}")
            }
            Op::Directed(op, rounding, operands) => {
                let [a, b, c] = operands.map(|operand| self.float(operand, half));
                let mode = match rounding {
                    Rounding::Up => "rp",
                    Rounding::Down => "rm",
                    Rounding::TowardZero => "rz",
                };
                match op {
                    Directed::Add => define!(self.text, width, "add.{mode}.f{n}", "{a}, {b}"),
                    Directed::Mul => define!(self.text, width, "mul.{mode}.f{n}", "{a}, {b}"),
                    Directed::Fma => define!(self.text, width, "fma.{mode}.f{n}", "{a}, {b}, {c}"),
                }
            }
            Op::Approximate(op, a) => {
                let name = match op {
                    Approximate::Reciprocal => "rcp",
                    Approximate::ReciprocalSqrt => "rsqrt",
                    Approximate::Sqrt => "sqrt",
                    Approximate::Exp2 => "ex2",
                    Approximate::Log2 => "lg2",
                };
                define!(self.text, B32, "{name}.approx.ftz.f32", "{}", self.float(a, half))
            }
            Op::Compare(op, a, b) => self.compare(op, a, b, half),
            Op::Select(condition, a, b)
                if let Some(holds) = self.same_in_half(condition, half, |bit| bit) =>
            {
                self.get(if holds == 1 { a } else { b }, half)
            }
            Op::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|operand| self.get(operand, half));
                select(self.text, condition, a, b)
            }
            Op::Convert(op, a) => self.convert(op, a, half),
            Op::Pack(low, high) => {
                define!(self.text, B64, "mov.b64", "{{{}, {}}}", self.get(low, half), self.get(high, half))
            }
            _ => return None,
        })
    }

    fn constant(&mut self, width: Width, bits: u64) -> Register {
        let result = self.text.register(width);
        self.text.copy(result, format_args!("{bits:#x}"));
        result
    }

    /// An operand of a float instruction. Where a NaN's bits do not matter, a change of sign is free.
    pub fn float(&mut self, value: Value, half: usize) -> Register {
        let width = self.function[value].ty.width;
        let (name, inner) = match self.function[value].op {
            Op::Unary(Unary::FNeg, inner) => ("neg", inner),
            Op::Unary(Unary::FAbs, inner) => ("abs", inner),
            _ => return self.get(value, half),
        };
        let n = width.bits();
        define!(self.text, width, "{name}.f{n}", "{}", self.float(inner, half))
    }

    fn unary(&mut self, op: Unary, operand: Value, half: usize) -> Register {
        let a = self.get(operand, half);
        let width = a.width;
        let n = a.width.bits();
        let bits = a.bits();
        let count = |text: &mut Text, name: &str, a: Register| {
            let count = define!(text, B32, "{name}.{bits}", "{a}");
            if width == B64 { define!(text, B64, "cvt.u64.u32", "{count}") } else { count }
        };
        let float = match op {
            Unary::Not => return define!(self.text, width, "not.{bits}", "{a}"),
            Unary::CountOnes => return count(self.text, "popc", a),
            Unary::LeadingZeros => return count(self.text, "clz", a),
            Unary::TrailingZeros => {
                let reversed = self.unary(Unary::ReverseBits, operand, half);
                return count(self.text, "clz", reversed);
            }
            Unary::ReverseBits => return define!(self.text, width, "brev.{bits}", "{a}"),
            Unary::FNeg => return define!(self.text, width, "xor.{bits}", "{a}, {:#x}", width.sign_bit()),
            Unary::FAbs => {
                return define!(self.text, width, "and.{bits}", "{a}, {:#x}", width.sign_bit() - 1);
            }
            Unary::FSqrt => "sqrt.rn".to_owned(),
            Unary::FFloor => format!("cvt.rmi.f{n}"),
            Unary::FCeil => format!("cvt.rpi.f{n}"),
            Unary::FTrunc => format!("cvt.rzi.f{n}"),
            Unary::FRoundEven => format!("cvt.rni.f{n}"),
        };
        define!(self.text, width, "{float}.f{n}", "{}", self.float(operand, half))
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value, half: usize) -> Register {
        use Binary::*;
        let width = self.function[a].ty.width;
        if op == Mul
            && let Some(product) = self.widening_product(a, b, half)
        {
            return product;
        }
        match (op, self.function.constant(b)) {
            (And, Some(mask)) if width != Bool && self.bounds.of(a).possible() & !mask == 0 => {
                return self.get(a, half);
            }
            // Only `v_rsq_f64` gives this, and it is far less exact.
            (FDiv, _)
                if self.function.constant(a) == Some(1f64.to_bits())
                    && let Op::Unary(Unary::FSqrt, square) = self.function[b].op =>
            {
                return define!(self.text, B64, "rsqrt.approx.f64", "{}", self.float(square, half));
            }
            _ => {}
        }
        let is_float = matches!(op, FAdd | FSub | FMul | FDiv | FMin | FMax);
        let is_wide_shift = matches!(op, Shl | LShr | AShr) && self.bounds.of(b).max >= width.bits().into();
        let [a, mut b] =
            [a, b].map(|value| if is_float { self.float(value, half) } else { self.get(value, half) });
        if matches!(op, Shl | LShr | AShr) && width == B64 {
            b = define!(self.text, B32, "cvt.u32.u64", "{b}");
        }
        if is_wide_shift {
            b = define!(self.text, B32, "and.b32", "{b}, {}", width.bits() - 1);
        }
        binary(self.text, op, a, b)
    }

    /// The product of two 64-bit values, if both come from words in the same way.
    fn widening_product(&mut self, a: Value, b: Value, half: usize) -> Option<Register> {
        let Op::Convert(extension, a) = self.function[a].op else { return None };
        let kind = match extension {
            Convert::ZeroExtend => 'u',
            Convert::SignExtend => 's',
            _ => return None,
        };
        let b = match self.function[b].op {
            Op::Convert(same, word) if same == extension => self.get(word, half),
            Op::Constant(bits) if eval::convert(extension, bits & B32.ones()) == bits => {
                self.constant(B32, bits & B32.ones())
            }
            _ => return None,
        };
        Some(define!(self.text, B64, "mul.wide.{kind}32", "{}, {b}", self.get(a, half)))
    }

    /// A predicate that is set where a branch's condition has the given truth.
    pub fn predicate(&mut self, condition: Value, truth: bool) -> Register {
        let half = self.own_half();
        match self.function[condition].op {
            Op::Unary(Unary::Not, inner) => self.predicate(inner, !truth),
            _ if truth => self.get(condition, half),
            Op::Compare(op, a, b) if let Some(opposite) = opposite_when_swapped(op) => {
                self.compare(opposite, b, a, half)
            }
            _ => define!(self.text, Bool, "not.pred", "{}", self.get(condition, half)),
        }
    }

    fn compare(&mut self, op: Compare, a: Value, b: Value, half: usize) -> Register {
        let (relation, kind) = match op {
            Compare::Eq => ("eq", 'u'),
            Compare::Ne => ("ne", 'u'),
            Compare::ULt => ("lt", 'u'),
            Compare::ULe => ("le", 'u'),
            Compare::SLt => ("lt", 's'),
            Compare::SLe => ("le", 's'),
            Compare::FEq => ("eq", 'f'),
            Compare::FNe => ("ne", 'f'),
            Compare::FLt => ("lt", 'f'),
            Compare::FLe => ("le", 'f'),
            Compare::FUnordered => ("nan", 'f'),
        };
        let [a, b] =
            [a, b].map(|value| if kind == 'f' { self.float(value, half) } else { self.get(value, half) });
        let n = a.width.bits();
        define!(self.text, Bool, "setp.{relation}.{kind}{n}", "{a}, {b}")
    }

    fn convert(&mut self, op: Convert, operand: Value, half: usize) -> Register {
        use Convert::*;
        let is_float =
            matches!(op, F32ToF16 | F32ToF64 | F64ToF32 | F32ToI32 | F32ToU32 | F64ToI32 | F64ToU32);
        let a = if is_float { self.float(operand, half) } else { self.get(operand, half) };
        let text = &mut *self.text;
        let conversion = match op {
            High => {
                let low = text.register(B32);
                let high = text.register(B32);
                emit!(text, "mov.b64 {{{low}, {high}}}, {a}");
                return high;
            }
            F16ToF32 => {
                emit!(text, "cvt.u16.u32 %half, {a}");
                return define!(text, B32, "cvt.f32.f16", "%half");
            }
            F32ToF16 => {
                emit!(text, "cvt.rn.f16.f32 %half, {a}");
                return define!(text, B32, "cvt.u32.u16", "%half");
            }
            ZeroExtend => "u64.u32",
            SignExtend => "s64.s32",
            Low => "u32.u64",
            F32ToF64 => "f64.f32",
            F64ToF32 => "rn.f32.f64",
            I32ToF32 => "rn.f32.s32",
            U32ToF32 => "rn.f32.u32",
            I32ToF64 => "rn.f64.s32",
            U32ToF64 => "rn.f64.u32",
            F32ToI32 => "rzi.s32.f32",
            F32ToU32 => "rzi.u32.f32",
            F64ToI32 => "rzi.s32.f64",
            F64ToU32 => "rzi.u32.f64",
        };
        let result = define!(text, op.widths().1, "cvt.{conversion}", "{a}");
        if matches!(op, F64ToI32 | F64ToU32) {
            // From 64 bits, the card turns a NaN into the integer's top bit.
            let is_nan = define!(text, Bool, "setp.nan.f64", "{a}, {a}");
            return define!(text, B32, "selp.b32", "0, {result}, {is_nan}");
        }
        result
    }
}

/// The comparison that holds of `(b, a)` exactly when `op` fails of `(a, b)`. NaNs rule one out for floats.
fn opposite_when_swapped(op: Compare) -> Option<Compare> {
    use Compare::*;
    Some(match op {
        Eq => Ne,
        Ne => Eq,
        ULt => ULe,
        ULe => ULt,
        SLt => SLe,
        SLe => SLt,
        FEq | FNe | FLt | FLe | FUnordered => return None,
    })
}

pub fn select(text: &mut Text, condition: Register, a: Register, b: Register) -> Register {
    let bits = a.bits();
    if a.width != Bool {
        return define!(text, a.width, "selp.{bits}", "{a}, {b}, {condition}");
    }
    let difference = binary(text, Binary::Xor, a, b);
    let flip = binary(text, Binary::And, difference, condition);
    binary(text, Binary::Xor, b, flip)
}

/// A shift's count must be a `B32` below the width. Explicit rounding keeps the assembler from contracting.
pub fn binary(text: &mut Text, op: Binary, a: Register, b: Register) -> Register {
    let (name, kind) = match op {
        Binary::Add => ("add", 's'),
        Binary::Sub => ("sub", 's'),
        Binary::Mul => ("mul.lo", 's'),
        Binary::And => ("and", 'b'),
        Binary::Or => ("or", 'b'),
        Binary::Xor => ("xor", 'b'),
        Binary::Shl => ("shl", 'b'),
        Binary::LShr => ("shr", 'u'),
        Binary::AShr => ("shr", 's'),
        Binary::UMin => ("min", 'u'),
        Binary::UMax => ("max", 'u'),
        Binary::SMin => ("min", 's'),
        Binary::SMax => ("max", 's'),
        Binary::FAdd => ("add.rn", 'f'),
        Binary::FSub => ("sub.rn", 'f'),
        Binary::FMul => ("mul.rn", 'f'),
        Binary::FDiv => ("div.rn", 'f'),
        Binary::FMin => ("min", 'f'),
        Binary::FMax => ("max", 'f'),
    };
    let ty = if a.width == Bool { "pred".to_owned() } else { format!("{kind}{}", a.width.bits()) };
    define!(text, a.width, "{name}.{ty}", "{a}, {b}")
}
