//! A kernel that applies every primitive of one lane to three operands.
//!
//! Its arguments are two pointers. Group `g` is one wave, whose lane `l` is item `32 g + l`. An item reads three
//! 64-bit operands from the first array, and writes a 64-bit result for each primitive to the second.

use softgpu_ir::Width::{B32, B64, Bool};
use softgpu_ir::*;

/// An operation on the operands [`A`], [`B`] and [`C`], cut to this width.
pub type Primitive = (Op, Width);

pub const A: Value = Value(0);
pub const B: Value = Value(1);
pub const C: Value = Value(2);

/// An atomic's access is filled in later. It finds `A` in memory, and its result is what it leaves there.
pub fn all() -> Vec<Primitive> {
    use {Binary::*, Compare::*, Convert::*, Unary::*};
    let unary = [
        Not,
        CountOnes,
        LeadingZeros,
        TrailingZeros,
        ReverseBits,
        FNeg,
        FAbs,
        FSqrt,
        FFloor,
        FCeil,
        FTrunc,
        FRoundEven,
    ];
    let binary = [
        Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, UMin, UMax, SMin, SMax, FAdd, FSub, FMul, FDiv, FMin,
        FMax,
    ];
    let compare = [Eq, Ne, ULt, ULe, SLt, SLe, FEq, FNe, FLt, FLe, FUnordered];
    let convert = [
        ZeroExtend, SignExtend, Low, High, F16ToF32, F32ToF16, F32ToF64, F64ToF32, I32ToF32, U32ToF32,
        I32ToF64, U32ToF64, F32ToI32, F32ToU32, F64ToI32, F64ToU32,
    ];
    let approximate = {
        use Approximate::*;
        [Reciprocal, ReciprocalSqrt, Sqrt, Exp2, Log2]
    };
    let mut any_width = vec![Op::Fma(A, B, C)];
    any_width.extend(unary.map(|op| Op::Unary(op, A)));
    any_width.extend(binary.map(|op| Op::Binary(op, A, B)));
    any_width.extend(compare.map(|op| Op::Compare(op, A, B)));
    for rounding in [Rounding::Up, Rounding::Down, Rounding::TowardZero] {
        any_width.extend(
            [Directed::Add, Directed::Mul, Directed::Fma].map(|op| Op::Directed(op, rounding, [A, B, C])),
        );
    }
    let access = Access { space: Space::Global, base: A, offset: None, constant: 0, mask: A, coherent: true };
    any_width.extend(softgpu_nvidia::ATOMICS.map(|op| Op::Atomic { op, access, data: B, extra: C }));
    let mut all: Vec<Primitive> = any_width.into_iter().flat_map(|op| [(op, B32), (op, B64)]).collect();
    all.extend(convert.map(|op| (Op::Convert(op, A), op.widths().0)));
    all.extend(approximate.map(|op| (Op::Approximate(op, A), B32)));
    all
}

struct Writer(Vec<Node>);

impl Writer {
    fn add(&mut self, op: Op, ty: Type) -> Value {
        self.0.push(Node { op, ty, offset: 0 });
        Value(self.0.len() as u32 - 1)
    }

    fn lanes(&mut self, op: Op, width: Width) -> Value {
        self.add(op, Type::lanes(width))
    }

    fn constant(&mut self, bits: u64, width: Width) -> Value {
        self.add(Op::Constant(bits), Type::uniform(width))
    }

    /// The low word and the whole of a 64-bit value.
    fn load(&mut self, access: Access) -> [Value; 2] {
        let per_lane = access.offset.is_some();
        let load = self.add(Op::Load { access, bytes: 8 }, Type { width: B32, per_lane });
        let [low, high] = [0, 1].map(|index| self.add(Op::Part(load, index), Type { width: B32, per_lane }));
        [low, self.add(Op::Pack(low, high), Type { width: B64, per_lane })]
    }

    fn store(&mut self, access: Access, mut value: Value) {
        if self.0[value.index()].ty.width == Bool {
            let [one, zero] = [1, 0].map(|bits| self.constant(bits, B32));
            value = self.lanes(Op::Select(value, one, zero), B32);
        }
        if self.0[value.index()].ty.width == B32 {
            value = self.lanes(Op::Convert(Convert::ZeroExtend, value), B64);
        }
        let [low, high] = [Convert::Low, Convert::High].map(|half| self.lanes(Op::Convert(half, value), B32));
        self.add(Op::Store { access, bytes: 8, data: [low, high, low, low] }, Type::BOOL);
    }
}

pub fn kernel(primitives: &[Primitive]) -> Function {
    let mut writer = Writer(Vec::new());
    let mask = writer.constant(1, Bool);
    let zero = writer.constant(0, B32);
    let wave = writer.constant(32, B32);
    let [group, lane] =
        [Input::GroupId(0), Input::LaneId].map(|input| writer.add(Op::Input(input), input.ty()));
    let first = writer.lanes(Op::Binary(Binary::Mul, group, wave), B32);
    let item = writer.lanes(Op::Binary(Binary::Add, first, lane), B32);
    let item = writer.lanes(Op::Convert(Convert::ZeroExtend, item), B64);
    let [inputs, outputs] = [(0, 3), (8, primitives.len())].map(|(constant, words)| {
        let argument =
            Access { space: Space::Kernarg, base: zero, offset: None, constant, mask, coherent: false };
        let [_, base] = writer.load(argument);
        let stride = writer.constant(8 * words as u64, B64);
        let offset = Some(writer.lanes(Op::Binary(Binary::Mul, item, stride), B64));
        move |index: usize| Access {
            space: Space::Global,
            base,
            offset,
            constant: 8 * index as i32,
            ..argument
        }
    });
    let operands = [0, 1, 2].map(|index| writer.load(inputs(index)));
    for (index, &(mut op, width)) in primitives.iter().enumerate() {
        let operand = |name: Value| operands[name.index()][usize::from(width == B64)];
        op.for_each_operand_mut(|name| *name = operand(*name));
        let result = match &mut op {
            Op::Atomic { access, .. } => {
                *access = outputs(index);
                writer.store(*access, operand(A));
                writer.lanes(op, width);
                continue;
            }
            Op::Compare(..) => Bool,
            Op::Convert(op, _) => op.widths().1,
            _ => width,
        };
        let result = writer.lanes(op, result);
        writer.store(outputs(index), result);
    }
    let body = (0..writer.0.len() as u32).map(Value).collect();
    let block = Block { parameters: Vec::new(), body, terminator: Terminator::End };
    Function { wave_size: WaveSize::W32, nodes: writer.0, blocks: vec![block] }
}
