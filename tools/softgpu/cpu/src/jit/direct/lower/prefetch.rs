//! Guesses where a load will go from how far it has moved since the last time.
//!
//! The host's own prefetcher loses track of a load when other waves run in between, when joined ones run out of order, or
//! when a gather's scattered reads come between.

use softgpu_ir::{Block, Function, Op, Space};

use super::Lowering;
use crate::jit::direct::graph::{Id, Instruction, Memory, PROLOGUE};

const CACHE_LINE: i64 = 64;

/// By block: how many of a load's moves to look ahead, as a power of two, if it is worth prefetching there.
/// `loaded` says which values come from memory.
pub fn find_reaches(function: &Function, is_joined: bool, loaded: &[bool]) -> Vec<Option<u8>> {
    let has_barrier = |block: &Block| block.body.iter().any(|&value| function[value].op == Op::Barrier);
    let barriers: Vec<_> = function.blocks.iter().map(has_barrier).collect();
    let gathers = function.body_values().any(|value| match function[value].op {
        Op::Load { access, .. } if access.space == Space::Global => {
            access.offset.is_some_and(|offset| loaded[offset.index()])
        }
        _ => false,
    });
    // Outside loops the next move is another wave's, which comes before memory answers.
    let outside_loops = (is_joined || gathers).then_some(2);
    let mut reaches = vec![outside_loops; function.blocks.len()];
    for (latch, block) in function.blocks.iter().enumerate() {
        for header in block.terminator.edges().map(|edge| edge.target.index()).filter(|&it| it <= latch) {
            if barriers[header..=latch].contains(&true) {
                reaches[header..=latch].fill(Some(0));
            } else if outside_loops.is_some() {
                reaches[header..=latch].fill(None);
            }
        }
    }
    reaches
}

impl Lowering<'_> {
    /// `places` are the lanes' bytes from `address`.
    pub(super) fn prefetch(&mut self, address: Id, places: impl Iterator<Item = i64>) {
        let graph = &mut self.graph;
        let Some(reach) = self.reach.filter(|_| graph[address].block != PROLOGUE) else { return };
        let (ahead, lines) = self.prefetched.entry((graph.block, address)).or_insert_with(|| {
            let history = graph.histories;
            graph.histories += 1;
            (graph.effect(Instruction::Extrapolate { history, reach }, Memory::NONE, &[address]), Vec::new())
        });
        for line in places.map(|place| place.div_euclid(CACHE_LINE)) {
            if !lines.contains(&line) {
                lines.push(line);
                graph.effect(Instruction::Prefetch((line * CACHE_LINE) as i32), Memory::NONE, &[*ahead]);
            }
        }
    }
}
