//! The pure primitives. Each takes scalars or whole vectors alike, and gives exactly what `eval` gives.

use softgpu_ir::{Binary, Compare, Convert, Op, Unary};

use super::text::{I1, Term, Text};

impl Text {
    /// The operands are all scalars or all vectors, apart from a uniform condition.
    pub fn lanewise(&mut self, op: Op, operands: &[Term], second_is_plain: bool) -> Term {
        let result = match (op, operands) {
            (Op::Unary(op, _), [a]) => self.unary(op, a),
            (Op::Binary(op @ (Binary::FMin | Binary::FMax), ..), [a, b]) => {
                self.extremum(op == Binary::FMin, a, b, second_is_plain)
            }
            (Op::Binary(op, ..), [a, b]) => self.arithmetic(op, a, b),
            (Op::Fma(..), [a, b, c]) => {
                let [a, b, c] = [a, b, c].map(|operand| self.float(operand));
                self.intrinsic("fma", &[&a, &b, &c])
            }
            (Op::Compare(op, ..), [a, b]) => self.relation(op, a, b),
            (Op::Select(..), [condition, a, b]) => self.select(condition, a, b),
            (Op::Convert(op, _), [a]) => self.convert(op, a),
            (Op::Pack(..), [low, high]) => {
                let [low, high] = [low, high].map(|half| self.resize(half, 64));
                let high = self.binary_with("shl", &high, 32);
                self.binary("or", &low, &high)
            }
            _ => unreachable!("{op:?} does not work lane by lane"),
        };
        self.int(&result)
    }

    fn unary(&mut self, op: Unary, a: &Term) -> Term {
        let name = match op {
            Unary::Not => return self.binary_with("xor", a, -1),
            Unary::CountOnes => return self.intrinsic("ctpop", &[a]),
            Unary::LeadingZeros => return self.intrinsic("ctlz", &[a, &I1.of(0)]),
            Unary::TrailingZeros => return self.intrinsic("cttz", &[a, &I1.of(0)]),
            Unary::ReverseBits => return self.intrinsic("bitreverse", &[a]),
            Unary::FNeg => {
                let a = self.float(a);
                return self.assign(a.ty, format_args!("fneg {a}"));
            }
            Unary::FAbs => "fabs",
            Unary::FSqrt => "sqrt",
            Unary::FFloor => "floor",
            Unary::FCeil => "ceil",
            Unary::FTrunc => "trunc",
            Unary::FRoundEven => "roundeven",
        };
        let a = self.float(a);
        self.intrinsic(name, &[&a])
    }

    pub fn arithmetic(&mut self, op: Binary, a: &Term, b: &Term) -> Term {
        // LLVM's names are the primitives' own, in lower case.
        let name = format!("{op:?}").to_lowercase();
        match op {
            Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor => {
                self.binary(&name, a, b)
            }
            Binary::Shl | Binary::LShr | Binary::AShr => {
                let count = self.binary_with("and", b, i64::from(a.ty.bits()) - 1);
                self.binary(&name, a, &count)
            }
            Binary::UMin | Binary::UMax | Binary::SMin | Binary::SMax => self.intrinsic(&name, &[a, b]),
            Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv | Binary::FMin | Binary::FMax => {
                let a = self.float(a);
                let b = self.float(b);
                self.binary(&name, &a, &b)
            }
        }
    }

    /// A plain `b` is neither a zero nor a NaN, which leaves one machine instruction.
    fn extremum(&mut self, least: bool, a: &Term, b: &Term, b_is_plain: bool) -> Term {
        let x = self.float(a);
        let y = self.float(b);
        let wins = self.compare(if least { "fcmp olt" } else { "fcmp ogt" }, &x, &y);
        let ordinary = self.select(&wins, &x, &y);
        if b_is_plain {
            return ordinary;
        }
        let equal = self.compare("fcmp oeq", &x, &y);
        let unordered = self.compare("fcmp uno", &y, &y);
        let ordinary = self.int(&ordinary);
        let zeros = self.binary(if least { "or" } else { "and" }, a, b);
        let ordered = self.select(&equal, &zeros, &ordinary);
        self.select(&unordered, a, &ordered)
    }

    fn relation(&mut self, op: Compare, a: &Term, b: &Term) -> Term {
        let predicate = match op {
            Compare::Eq => "icmp eq",
            Compare::Ne => "icmp ne",
            Compare::ULt => "icmp ult",
            Compare::ULe => "icmp ule",
            Compare::SLt => "icmp slt",
            Compare::SLe => "icmp sle",
            Compare::FEq => "fcmp oeq",
            Compare::FNe => "fcmp one",
            Compare::FLt => "fcmp olt",
            Compare::FLe => "fcmp ole",
            Compare::FUnordered => "fcmp uno",
        };
        let [a, b] = [a, b]
            .map(|operand| if predicate.starts_with('f') { self.float(operand) } else { operand.clone() });
        self.compare(predicate, &a, &b)
    }

    pub fn convert(&mut self, op: Convert, a: &Term) -> Term {
        let bits = op.widths().1.bits();
        let between_floats = |text: &mut Self, how, a: &Term, bits| {
            let a = text.float(a);
            text.cast(how, &a, a.ty.as_float(bits))
        };
        match op {
            Convert::ZeroExtend | Convert::Low => self.resize(a, bits),
            Convert::SignExtend => self.cast("sext", a, a.ty.as_int(bits)),
            Convert::High => {
                let high = self.binary_with("lshr", a, 32);
                self.resize(&high, bits)
            }
            Convert::F16ToF32 => {
                let half = self.resize(a, 16);
                between_floats(self, "fpext", &half, bits)
            }
            Convert::F32ToF16 => {
                let half = between_floats(self, "fptrunc", a, 16);
                let half = self.int(&half);
                self.resize(&half, bits)
            }
            Convert::F32ToF64 => between_floats(self, "fpext", a, bits),
            Convert::F64ToF32 => between_floats(self, "fptrunc", a, bits),
            Convert::I32ToF32 | Convert::I32ToF64 => self.cast("sitofp", a, a.ty.as_float(bits)),
            Convert::U32ToF32 | Convert::U32ToF64 => self.cast("uitofp", a, a.ty.as_float(bits)),
            Convert::F32ToI32 | Convert::F64ToI32 => {
                self.saturate(a, "fptosi", i32::MIN.into(), i32::MAX.into())
            }
            Convert::F32ToU32 | Convert::F64ToU32 => self.saturate(a, "fptoui", 0, u32::MAX.into()),
        }
    }

    /// LLVM's own saturating conversions take vectors apart.
    fn saturate(&mut self, a: &Term, how: &str, least: i64, most: i64) -> Term {
        let x = self.float(a);
        let [floor, ceiling] = [least, most + 1].map(|bound| {
            let bound = x.ty.times(0).named(format!("{bound}.0"));
            self.splat(&bound, x.ty.lanes)
        });
        let above_floor = self.compare("fcmp ogt", &x, &floor);
        let raised = self.select(&above_floor, &x, &floor);
        let converted = self.cast(how, &raised, a.ty.as_int(32));
        let too_large = self.compare("fcmp oge", &x, &ceiling);
        let most = self.constant(converted.ty, most);
        let result = self.select(&too_large, &most, &converted);
        if least == 0 {
            return result;
        }
        let is_number = self.compare("fcmp ord", &x, &x);
        self.select(&is_number, &result, &result.ty.of(0))
    }
}
