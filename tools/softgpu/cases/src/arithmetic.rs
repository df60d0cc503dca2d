//! Random pure operations, on operands that crowd around the edges of each type.

use softgpu_ir::{Binary, Compare, Convert, Directed, Input, Op, Rounding, Unary, Value, Width, eval};

use crate::builder::{Builder, Random};

/// A value that is likely to lie at an edge of an integer or a float type.
fn awkward(random: &mut Random, width: Width) -> u64 {
    let edges =
        [0.0, 0.5, 1.0, 1.5, 2.5, 65504.0, 65520.0, 6e-8, 1e-38, 1e-308, 2147483648.0, 4294967296.0, 3.4e38];
    let number = match random.below(8) {
        0 => return random.below(70),
        1 => return (1u64 << random.below(64)).wrapping_sub(random.below(2)) & width.ones(),
        2 => return random.next() & width.ones(),
        3 => random.choose(&[0.0, f64::INFINITY, f64::NAN]),
        4 | 5 => random.choose(&edges),
        _ => random.below(1 << 30) as f64 / f64::from(1 << random.below(31)),
    };
    let bits = if width == Width::B64 { number.to_bits() } else { (number as f32).to_bits().into() };
    (bits.wrapping_add_signed(random.choose(&[0, 0, 0, 1, -1])) ^ random.next() & width.sign_bit())
        & width.ones()
}

/// One awkward 64-bit value, or two of 32 bits.
pub fn awkward_pair(random: &mut Random) -> u64 {
    match random.below(2) {
        0 => awkward(random, Width::B64),
        _ => awkward(random, Width::B32) | awkward(random, Width::B32) << 32,
    }
}

impl Builder {
    /// An earlier value of this width or, now and then, a new constant.
    pub fn pick(&mut self, width: Width) -> Value {
        let fitting: Vec<_> =
            self.values.iter().copied().filter(|&value| self.function[value].ty.width == width).collect();
        if fitting.is_empty() || self.random.below(8) == 0 {
            let bits =
                if width == Width::Bool { self.random.next() } else { awkward(&mut self.random, width) };
            return self.constant(width, bits);
        }
        self.random.choose(&fitting)
    }

    /// Makes a value count in the output, and lets later statements use it.
    pub fn keep(&mut self, value: Value) {
        self.values.push(value);
        let words = match self.function[value].ty.width {
            Width::B32 => vec![value],
            Width::B64 => {
                [Convert::Low, Convert::High].map(|half| self.node(Op::Convert(half, value))).into()
            }
            Width::Bool => {
                let yes = self.word(5);
                let no = self.word(0);
                vec![self.node(Op::Select(value, yes, no))]
            }
        };
        for word in words {
            // The rotation keeps two wrong sign bits from cancelling.
            let [left, right] = [(Binary::Shl, 5), (Binary::LShr, 27)]
                .map(|(op, by)| self.with_constant(op, self.checksum, by));
            let rotated = self.binary(Binary::Or, left, right);
            self.checksum = self.binary(Binary::Add, rotated, word);
        }
    }

    /// An executor may give any NaN, so like the lifter we replace them all by one.
    fn canonical(&mut self, op: Op) -> Value {
        let value = self.node(op);
        let width = self.function[value].ty.width;
        let (tested, nan) = match op {
            Op::Convert(Convert::F32ToF16, source) => (source, eval::NAN_16),
            _ => (value, if width == Width::B64 { eval::NAN_64 } else { eval::NAN_32 }),
        };
        let is_nan = self.node(Op::Compare(Compare::FUnordered, tested, tested));
        let nan = self.constant(width, nan);
        self.node(Op::Select(is_nan, nan, value))
    }

    /// Adds one pure operation.
    pub fn arithmetic(&mut self) {
        use {Binary::*, Compare::*, Convert::*, Unary::*};
        let width = self.random.choose(&[Width::B32, Width::B32, Width::B64]);
        let [a, b, c] = [width; 3].map(|width| self.pick(width));
        let [p, q] = [Width::Bool; 2].map(|width| self.pick(width));
        let random = &mut self.random;
        let (op, is_float) = match random.below(19) {
            0 => (
                Op::Unary(
                    random.choose(&[Not, CountOnes, LeadingZeros, TrailingZeros, ReverseBits, FNeg, FAbs]),
                    a,
                ),
                false,
            ),
            1 => (Op::Unary(random.choose(&[FSqrt, FFloor, FCeil, FTrunc, FRoundEven]), a), true),
            2..5 => {
                let ops = [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, UMin, UMax, SMin, SMax];
                (Op::Binary(random.choose(&ops), a, b), false)
            }
            5..7 => (Op::Binary(random.choose(&[FAdd, FSub, FMul, FDiv, FMin, FMax]), a, b), true),
            7 => (Op::Fma(a, b, c), true),
            8..10 => (
                Op::Compare(
                    random.choose(&[Eq, Ne, ULt, ULe, SLt, SLe, FEq, FNe, FLt, FLe, FUnordered]),
                    a,
                    b,
                ),
                false,
            ),
            10 => (random.choose(&[Op::Select(p, a, b), Op::Select(p, q, p)]), false),
            11 => {
                let op = random.choose(&[And, Or, Xor]);
                (random.choose(&[Op::Binary(op, p, q), Op::Unary(Not, p), Op::Any(p), Op::Ballot(p)]), false)
            }
            12 | 13 => {
                let exact = [ZeroExtend, SignExtend, Low, High, I32ToF32, U32ToF32, I32ToF64, U32ToF64];
                let op = random.choose(&[&exact[..], &[F32ToI32, F32ToU32, F64ToI32, F64ToU32]].concat());
                (Op::Convert(op, self.pick(op.widths().0)), false)
            }
            14 => {
                let op = random.choose(&[F16ToF32, F32ToF16, F32ToF64, F64ToF32]);
                (Op::Convert(op, self.pick(op.widths().0)), true)
            }
            15 => {
                let (op, operands) = random.choose(&[
                    (Directed::Add, [a, b, a]),
                    (Directed::Mul, [a, b, a]),
                    (Directed::Fma, [a, b, c]),
                ]);
                (
                    Op::Directed(
                        op,
                        random.choose(&[Rounding::Up, Rounding::Down, Rounding::TowardZero]),
                        operands,
                    ),
                    true,
                )
            }
            16 => (self.dot_product(), false),
            _ => (self.across_lanes(p), false),
        };
        let value = if is_float { self.canonical(op) } else { self.node(op) };
        self.keep(value);
    }

    /// Four products of bytes as the lifter spells them. Now and then one takes the wrong byte.
    fn dot_product(&mut self) -> Op {
        let words = [0; 2].map(|_| (self.pick(Width::B32), self.random.below(2) == 0));
        let mut terms: Vec<_> = (0..self.random.below(2)).map(|_| self.pick(Width::B32)).collect();
        for index in 0..4 {
            let [a, b] = words.map(|(word, signed)| {
                let index = if self.random.below(32) == 0 { 3 - index } else { index };
                let steps = match signed {
                    true => [(Binary::Shl, 24 - 8 * index), (Binary::AShr, 24)],
                    false => [(Binary::LShr, 8 * index), (Binary::And, if index == 3 { 0 } else { 0xff })],
                };
                steps
                    .into_iter()
                    .filter(|step| step.1 != 0)
                    .fold(word, |value, (op, bits)| self.with_constant(op, value, bits))
            });
            terms.push(self.binary(Binary::Mul, a, b));
        }
        let sum =
            terms[1..terms.len() - 1].iter().fold(terms[0], |sum, &term| self.binary(Binary::Add, sum, term));
        Op::Binary(Binary::Add, sum, terms[terms.len() - 1])
    }

    fn across_lanes(&mut self, mask: Value) -> Op {
        let word = self.pick(Width::B32);
        let other = self.pick(Width::B32);
        match self.random.below(6) {
            0 | 5 => {
                // A 64-bit operation between two pairs of registers.
                let pair = self.node(Op::Pack(word, other));
                let third = self.pick(Width::B64);
                let count = self.random.below(64);
                let shift = self.random.choose(&[Binary::Shl, Binary::LShr, Binary::AShr]);
                let shifted = self.with_constant(shift, pair, count);
                Op::Binary(
                    self.random.choose(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Xor]),
                    shifted,
                    third,
                )
            }
            1 => {
                let bits = self.node(Op::Ballot(mask));
                Op::LaneBit(self.with_constant(Binary::Mul, bits, 0x0301_0507))
            }
            kind => {
                let lane = if kind == 2 { other } else { self.index() };
                Op::Shuffle(word, self.with_constant(Binary::And, lane, u64::from(self.lanes()) - 1))
            }
        }
    }

    pub fn small_uniform(&mut self) -> Value {
        let uniform: Vec<_> =
            self.indices.iter().copied().filter(|&index| !self.function[index].ty.per_lane).collect();
        let variable = self.random.choose(&uniform);
        let constant = self.random.choose(&[0, 1, 2, 3, 16, 32, 64, -1, -7]);
        match self.random.below(3) {
            0 => self.word(constant as u32),
            1 => variable,
            _ => self.with_constant(Binary::Mul, variable, constant as u64),
        }
    }

    /// A number made as programs make subscripts.
    pub fn index(&mut self) -> Value {
        use Binary::*;
        let mut index = if self.random.below(3) == 0 {
            self.input_value(Input::LaneId)
        } else {
            self.random.choose(&self.indices)
        };
        for _ in 0..self.random.below(4) {
            let shift = self.random.below(6);
            let other = self.random.choose(&self.indices);
            let bitwise = self.random.choose(&[And, Or, Xor]);
            let constant = self.random.below(128);
            index = match self.random.below(12) {
                0 => self.with_constant(Shl, index, shift),
                1 => self.with_constant(LShr, index, shift),
                2 => self.with_constant(AShr, index, shift),
                3 => self.with_constant(And, index, (2 << shift) - 1),
                4 => self.with_constant(bitwise, index, constant),
                5 => self.with_constant(Mul, index, (constant % 8).wrapping_sub(2)),
                6 => self.binary(bitwise, index, other),
                7 => self.binary([Add, Add, Sub, Mul, SMin, UMax][shift as usize], index, other),
                8 => {
                    let condition = self.pick(Width::Bool);
                    let step = self.small_uniform();
                    let stepped = self.binary(Add, index, step);
                    self.node(Op::Select(condition, stepped, index))
                }
                9 => {
                    // A row of a tile, whose pitch is not a constant.
                    let row = self.with_constant(LShr, index, 3 + shift % 2);
                    let pitch = self.small_uniform();
                    let start = self.binary(Mul, row, pitch);
                    let column = self.with_constant(And, index, (8 << (shift % 2)) - 1);
                    self.binary(Add, start, column)
                }
                _ => {
                    let step = self.small_uniform();
                    self.binary(Add, index, step)
                }
            };
        }
        self.indices.push(index);
        index
    }
}
