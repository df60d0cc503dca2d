//! Each primitive against [`eval`], on edge values and seeded ones.

use softgpu_engine::DispatchPacket;
use softgpu_ir::Width::{B32, B64};
use softgpu_ir::{Approximate, Atomic, Binary, Convert, Op, Unary, Width, eval};

use crate::Result;
use crate::primitives::{self, Primitive};
use crate::rig::{Home, Rig};

const ITEMS: usize = 1 << 16;

fn operands() -> Vec<[u64; 3]> {
    let floats = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.5,
        65504.0,
        65520.0,
        6e-8,
        2147483648.0,
        4294967296.0,
        1e-40,
        1e-310,
        1e38,
        1e308,
    ];
    let floats = floats.into_iter().chain([f64::INFINITY, f64::NAN]).flat_map(|x: f64| [x, -x]);
    let mut edges: Vec<u64> = floats.flat_map(|x| [x.to_bits(), (x as f32).to_bits().into()]).collect();
    edges.extend([
        1,
        2,
        31,
        32,
        33,
        63,
        64,
        0x7c00,
        0x7c01,
        0x7f80_0001,
        0x7ff0 << 48 | 1,
        u64::MAX,
        u64::MAX >> 1,
        0x7fff_ffff,
    ]);
    let mut state = 0x9e37_79b9_7f4a_7c15u64;
    let mut random = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    let mut items: Vec<[u64; 3]> =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b, a])).collect();
    items.resize_with(ITEMS, || {
        [(); 3].map(|()| match random() % 4 {
            0 => edges[random() as usize % edges.len()],
            1 => (random() as i32 as f32 / 2e7).to_bits().into(),
            _ => random(),
        })
    });
    items
}

fn expected((op, width): Primitive, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| bits & width.ones());
    match op {
        Op::Unary(op, _) => eval::unary(op, width, a),
        Op::Binary(op, ..) => eval::binary(op, width, a, b),
        Op::Fma(..) => eval::fma(width, a, b, c),
        Op::Compare(op, ..) => eval::compare(op, width, a, b).into(),
        Op::Convert(op, _) => eval::convert(op, a),
        Op::Directed(op, rounding, _) => eval::directed(op, rounding, width, [a, b, c]),
        Op::Approximate(op, _) => eval::approximate(op, a),
        Op::Atomic { op, .. } => eval::atomic(op, width, a, b, c),
        _ => unreachable!("{op:?} is not among the primitives"),
    }
}

/// Whether a result that differs from the reference is one that the executor's documentation allows.
fn is_tolerated((op, width): Primitive, operands: [u64; 3], expected: u64, seen: u64) -> bool {
    use {Binary::*, Convert::*};
    let is_nan = |width: Width, bits| eval::compare(softgpu_ir::Compare::FUnordered, width, bits, bits);
    let both_nan = |width| is_nan(width, expected) && is_nan(width, seen);
    let single = |bits: u64| f32::from_bits(bits as u32);
    match op {
        Op::Approximate(op, _) => {
            let near_zero =
                op == Approximate::Log2 && (single(expected) - single(seen)).abs() <= 2f32.powi(-22);
            both_nan(B32) || near_zero || expected.abs_diff(seen) <= 2
        }
        Op::Atomic { op: Atomic::FAdd, .. } if width == B32 => {
            both_nan(B32)
                || [operands[0], operands[1], expected].into_iter().any(|bits| single(bits).is_subnormal())
        }
        Op::Convert(F32ToF16, _) => expected == eval::NAN_16 && is_nan(B32, eval::convert(F16ToF32, seen)),
        Op::Convert(F16ToF32 | F64ToF32, _) => both_nan(B32),
        Op::Convert(F32ToF64, _) => both_nan(B64),
        Op::Unary(Unary::FSqrt | Unary::FFloor | Unary::FCeil | Unary::FTrunc | Unary::FRoundEven, _)
        | Op::Binary(FAdd | FSub | FMul | FDiv | FMin | FMax, ..)
        | Op::Atomic { op: Atomic::FAdd | Atomic::FMin | Atomic::FMax, .. }
        | Op::Fma(..)
        | Op::Directed(..) => both_nan(width),
        _ => false,
    }
}

/// Returns the number of primitives that failed.
pub fn check_primitives(rig: &mut Rig, home: Home) -> Result<usize> {
    let all = primitives::all();
    let items = operands();
    let mut inputs: Vec<u8> = items.as_flattened().iter().flat_map(|operand| operand.to_le_bytes()).collect();
    let mut outputs = vec![0xcd; 8 * all.len() * ITEMS];
    let packet =
        DispatchPacket { workgroup_size: [32, 1, 1], grid_size: [ITEMS as u32, 1, 1], ..Default::default() };
    rig.run(primitives::kernel(&all), &packet, &mut [&mut inputs, &mut outputs], home)?;

    let mut failures = 0;
    for (index, &primitive) in all.iter().enumerate() {
        let results =
            outputs.as_chunks().0[index..].iter().step_by(all.len()).map(|&bytes| u64::from_le_bytes(bytes));
        let wrong: Vec<_> = (items.iter().zip(results))
            .map(|(&operands, seen)| (operands, expected(primitive, operands), seen))
            .filter(|&(operands, expected, seen)| {
                seen != expected && !is_tolerated(primitive, operands, expected, seen)
            })
            .collect();
        if let Some((operands, expected, seen)) = wrong.first() {
            println!(
                "{primitive:?} is wrong {} times: {operands:x?} gives {seen:x}, not {expected:x}",
                wrong.len()
            );
            failures += 1;
        }
    }
    println!(
        "{} of {} primitives agree with the reference on {ITEMS} sets of operands ({home:?} memory)",
        all.len() - failures,
        all.len()
    );
    Ok(failures)
}
