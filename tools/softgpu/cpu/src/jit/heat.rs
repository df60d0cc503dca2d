//! Guesses which accesses are worth the most code, since LLVM's time grows with it.

use softgpu_ir::{Function, Terminator};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heat {
    /// On the way to a fault, as in a failed assertion.
    Cold,
    Warm,
    /// Among the most deeply nested blocks.
    Hot,
}

/// The most per-lane accesses that hot blocks hold together.
const HOT_ACCESSES: usize = 96;

pub fn of_blocks(function: &Function) -> Vec<Heat> {
    let count = function.blocks.len();
    let targets = |block: usize| function.blocks[block].terminator.edges().map(|edge| edge.target.index());
    let reaching = |goal: fn(&Terminator) -> bool| {
        let mut reaches: Vec<_> = function.blocks.iter().map(|block| goal(&block.terminator)).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..count).rev() {
                if !reaches[block] && targets(block).any(|target| reaches[target]) {
                    reaches[block] = true;
                    changed = true;
                }
            }
        }
        reaches
    };
    let ends = reaching(|terminator| matches!(terminator, Terminator::End | Terminator::Jump { .. }));
    let faults = reaching(|terminator| matches!(terminator, Terminator::Fault { .. }));

    let mut loop_ends = vec![None; count];
    let mut depths = vec![0; count];
    (0..count).for_each(|block| {
        targets(block).filter(|&head| head <= block).for_each(|head| loop_ends[head] = Some(block))
    });
    for (head, end) in loop_ends.into_iter().enumerate() {
        end.into_iter().flat_map(|end| head..=end).for_each(|block| depths[block] += 1);
    }
    let mut living: Vec<_> = (0..count).filter(|&block| ends[block] || !faults[block]).collect();
    living.sort_by_key(|&block| std::cmp::Reverse(depths[block]));
    let mut heat = vec![Heat::Cold; count];
    let mut accesses = 0;
    for block in living {
        let offsets =
            function.blocks[block].body.iter().filter_map(|&value| function[value].op.access()?.offset);
        accesses += offsets.count();
        heat[block] = if accesses <= HOT_ACCESSES { Heat::Hot } else { Heat::Warm };
    }
    heat
}
