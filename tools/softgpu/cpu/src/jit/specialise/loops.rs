//! The nest of a function's loops.

use rustc_hash::FxHashMap;
use softgpu_ir::{BlockId, Dominators, Function};

/// By the header of a loop, or `None` for the whole function: its blocks but the header, in order.
/// An inner loop appears as its header alone.
pub struct Loops(FxHashMap<Option<BlockId>, Vec<BlockId>>);

impl Loops {
    /// `None` if a loop can be entered in the middle.
    pub fn of(function: &Function) -> Option<Self> {
        let dominators = Dominators::new(function);
        let mut predecessors = vec![Vec::new(); function.blocks.len()];
        for id in function.block_ids() {
            for edge in function[id].terminator.edges() {
                predecessors[edge.target.index()].push(id);
            }
        }

        let mut members = FxHashMap::default();
        let mut owners = vec![None; function.blocks.len()];
        let mut visited_for = vec![None; function.blocks.len()];
        // Inner loops go first, and so claim their blocks.
        for header in function.block_ids().rev() {
            let mut pending = predecessors[header.index()].clone();
            pending.retain(|&latch| latch >= header);
            if pending.iter().any(|&latch| !dominators.dominates(header, latch)) {
                return None;
            }
            if !pending.is_empty() {
                members.insert(Some(header), Vec::new());
            }
            while let Some(block) = pending.pop() {
                if block != header && visited_for[block.index()].replace(header) != Some(header) {
                    owners[block.index()].get_or_insert(header);
                    pending.extend(&predecessors[block.index()]);
                }
            }
        }
        for id in function.block_ids() {
            members.entry(owners[id.index()]).or_default().push(id);
        }
        Some(Self(members))
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.0.contains_key(&Some(block))
    }

    pub fn members(&self, header: Option<BlockId>) -> &[BlockId] {
        &self.0[&header]
    }
}
