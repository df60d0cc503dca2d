//! Finds the comparisons that test for the edge of an array, in which nearly all waves' lanes agree.
//!
//! Masks cost a CPU far more than a GPU. So a kernel gets a second copy in which these comparisons are uniform. A wave
//! whose lanes turn out to differ starts again in the general copy, which it may as long as it has done nothing.

use softgpu_ir::{Function, Op, Terminator, Value, Width};

use crate::bounds::Bounds;
use crate::jit::shape::Levels;

/// In nodes. A larger function gains too little to be compiled twice.
const LARGEST: usize = 3000;

pub fn find_edge_tests(function: &Function, bounds: Bounds) -> Vec<Value> {
    if function.nodes.len() > LARGEST {
        return Vec::new();
    }
    let levels = Levels::new(function, bounds);
    let shapes = levels.at(0);
    let steers = find_steering(function);
    let is_edge_test = |&value: &Value| match function[value].op {
        Op::Compare(_, a, b) if function[value].ty.per_lane && steers[value.index()] => {
            shapes.get(a).is_some() && shapes.get(b).is_some() && shapes.get(value).is_none()
        }
        _ => false,
    };
    repeatable(function).filter(is_edge_test).collect()
}

/// The values that come before any effect and any loop.
fn repeatable(function: &Function) -> impl Iterator<Item = Value> {
    let mut first_loop = function.blocks.len();
    for id in function.block_ids() {
        for edge in function[id].terminator.edges().filter(|edge| edge.target <= id) {
            first_loop = first_loop.min(edge.target.index());
        }
    }
    let values = function.blocks[..first_loop].iter().flat_map(|block| block.body.iter().copied());
    values.take_while(|&value| !function[value].op.has_effect())
}

/// By value: whether it is a `Bool` that decides a branch, alone or with others.
fn find_steering(function: &Function) -> Vec<bool> {
    let arguments = function.arguments_by_parameter();
    let mut steers = vec![false; function.nodes.len()];
    let mut pending = Vec::new();
    for block in &function.blocks {
        if let Terminator::Branch { condition, .. } = block.terminator {
            pending.push(condition);
        }
    }
    while let Some(value) = pending.pop() {
        if function[value].ty.width == Width::Bool && !std::mem::replace(&mut steers[value.index()], true) {
            function[value].op.for_each_operand(|operand| pending.push(operand));
            pending.extend(&arguments[value.index()]);
        }
    }
    steers
}
