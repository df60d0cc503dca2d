//! Takes the low half of a 64-bit product from the product itself.
//!
//! The lifter computes it anew in 32 bits, since the high half is often garbage. Where that half has turned out to
//! be needed, the second multiplication is a waste: the card has few multipliers.

use std::collections::HashMap;

use softgpu_ir::{Binary, Convert, Function, Op, Value, Width};

use crate::graph::remove_dead_code;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Word {
    Constant(u32),
    Value(Value),
    LowHalfOf(Value),
}

fn low_word(function: &Function, value: Value) -> Word {
    match function[value].op {
        Op::Constant(bits) => Word::Constant(bits as u32),
        Op::Convert(Convert::ZeroExtend | Convert::SignExtend | Convert::Low, inner) | Op::Pack(inner, _) => {
            low_word(function, inner)
        }
        _ if function[value].ty.width == Width::B64 => Word::LowHalfOf(value),
        _ => Word::Value(value),
    }
}

pub fn share_low_halves(function: &mut Function) {
    for block in function.block_ids() {
        let mut wide = HashMap::new();
        for value in function[block].body.clone() {
            let ty = function[value].ty;
            let Op::Binary(op @ (Binary::Mul | Binary::Add), a, b) = function[value].op else { continue };
            let key = (op, low_word(function, a), low_word(function, b), ty.per_lane);
            if ty.width == Width::B64 {
                wide.insert(key, value);
            } else if let Some(&whole) = wide.get(&key) {
                function[value].op = Op::Convert(Convert::Low, whole);
            }
        }
    }
    remove_dead_code(function);
}
