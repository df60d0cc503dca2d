//! Finds out whether a function's waves may wait for others.

use softgpu_ir::{Function, Op, Space, Terminator, Value};

use crate::bounds::Bounds;

/// For each block, whether it sleeps, or reads global memory in a way that sees other groups' writes.
pub fn polling_blocks(function: &Function) -> Vec<bool> {
    let uses = function.use_counts();
    let polls = |value: &Value| match function[*value].op {
        Op::Load { access, .. } => access.coherent && access.space == Space::Global,
        Op::Atomic { access, .. } => uses[value.index()] > 0 && access.space == Space::Global,
        op => op == Op::Sleep,
    };
    function.blocks.iter().map(|block| block.body.iter().any(polls)).collect()
}

/// `marked` is by block.
fn is_any_in_a_loop(function: &Function, marked: &[bool]) -> bool {
    function.block_ids().any(|id| {
        let body = |head: usize| marked.get(head..=id.index()).unwrap_or_default();
        function[id].terminator.edges().any(|edge| body(edge.target.index()).contains(&true))
    })
}

/// Whether a function has a loop that may wait for another group.
pub fn polls(function: &Function) -> bool {
    is_any_in_a_loop(function, &polling_blocks(function))
}

/// Whether no wave can wait for another of its group, so that they may run one after the other.
pub fn has_independent_waves(kernel: &Function, bounds: Bounds) -> bool {
    let is_in_lds =
        |&value: &Value| kernel[value].op.access().is_some_and(|access| access.space == Space::Shared);
    let use_lds: Vec<_> = kernel.blocks.iter().map(|block| block.body.iter().any(is_in_lds)).collect();
    !kernel.body_values().any(|value| matches!(kernel[value].op, Op::Barrier | Op::Sleep))
        && !kernel.blocks.iter().any(|block| matches!(block.terminator, Terminator::Jump { .. }))
        && !polls(kernel)
        && !is_any_in_a_loop(kernel, &use_lds)
        && crate::overwrites::find(kernel, bounds).is_empty()
}
