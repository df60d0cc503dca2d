//! Whether both halves of a wave hold the same factor of an RDNA3 product.
//!
//! The manual asks for that, but each half computes from its own, and rocWMMA gives them the steps in different
//! orders. Equal copies halve the words that the card must load.

use softgpu_ir::{Binary, Function, Input, Op, Space, Value};

use crate::graph::{is_item_number, is_lane_wise};

/// By value: the bits in which it may differ between lanes `n` and `n + 16`.
pub struct Differences(Vec<u64>);

impl Differences {
    pub fn new(function: &Function) -> Self {
        let mut differences = Self(vec![0; function.nodes.len()]);
        let mut changed = true;
        while changed {
            changed = false;
            for block in &function.blocks {
                for &value in &block.body {
                    differences.0[value.index()] = differences.derive(function, value);
                }
                for (parameter, argument) in
                    block.terminator.edges().flat_map(|edge| function.assignments(edge))
                {
                    if differences.of(argument) != 0 && differences.of(parameter) == 0 {
                        differences.0[parameter.index()] = u64::MAX;
                        changed = true;
                    }
                }
            }
        }
        differences
    }

    pub fn are_equal(&self, words: &[Value]) -> bool {
        words.iter().all(|&word| self.of(word) == 0)
    }

    fn of(&self, value: Value) -> u64 {
        self.0[value.index()]
    }

    fn derive(&self, function: &Function, value: Value) -> u64 {
        let node = function[value];
        let mut any = 0;
        node.op.for_each_operand(|operand| any |= self.of(operand));
        let all_or_none = if any == 0 { 0 } else { u64::MAX };
        match node.op {
            _ if !node.ty.per_lane => 0,
            Op::Input(Input::LaneId) => 16,
            _ if is_item_number(function, value) => 16,
            Op::Binary(op, a, b) => match (op, function.constant(b)) {
                (Binary::And, Some(mask)) => any & mask,
                (Binary::And | Binary::Or | Binary::Xor, _) => any,
                (Binary::Shl | Binary::LShr, Some(count)) => {
                    softgpu_ir::eval::binary(op, node.ty.width, self.of(a) & node.ty.width.ones(), count)
                }
                // A carry only moves up.
                (Binary::Add | Binary::Sub | Binary::Mul, _) => any | any.wrapping_neg(),
                _ => all_or_none,
            },
            Op::Shuffle(_, lane) if self.of(lane) == 0 => 0,
            Op::Load { access, .. } if access.space != Space::Scratch => all_or_none,
            op if is_lane_wise(op) || matches!(op, Op::Part(..)) => all_or_none,
            _ => u64::MAX,
        }
    }
}
