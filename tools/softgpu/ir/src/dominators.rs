//! Which blocks lie on every path to which.

use crate::{BlockId, Function};

#[derive(Clone)]
pub struct Dominators {
    parents: Vec<BlockId>,
    /// Each block's interval in a pre-order walk of the tree.
    spans: Vec<(u32, u32)>,
}

impl Dominators {
    /// The blocks must be reachable and in reverse post-order.
    pub fn new(function: &Function) -> Self {
        Self::of_graph(function.blocks.len(), |block| {
            function[block].terminator.edges().map(|edge| edge.target)
        })
    }

    pub(crate) fn of_graph<I: Iterator<Item = BlockId>>(
        blocks: usize,
        successors: impl Fn(BlockId) -> I,
    ) -> Self {
        const UNSEEN: BlockId = BlockId(u32::MAX);
        let mut parents = vec![UNSEEN; blocks];
        parents[0] = BlockId::ENTRY;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..blocks as u32).map(BlockId) {
                for target in successors(block) {
                    let known = parents[target.index()];
                    let mut a = block;
                    let mut b = if known == UNSEEN { block } else { known };
                    while a != b {
                        (a, b) = (a.min(b), parents[a.max(b).index()]);
                    }
                    changed |= a != known;
                    parents[target.index()] = a;
                }
            }
        }

        let mut sizes = vec![1; parents.len()];
        for block in (1..parents.len()).rev() {
            sizes[parents[block].index()] += sizes[block];
        }
        let mut spans = vec![(0, 1); parents.len()];
        for block in 1..parents.len() {
            let start = spans[parents[block].index()].1;
            spans[parents[block].index()].1 += sizes[block];
            spans[block] = (start, start + 1);
        }
        Self { parents, spans }
    }

    /// The nearest other block that dominates this one; the entry's is itself.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parents[block.index()]
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (start, end) = self.spans[above.index()];
        (start..end).contains(&self.spans[below.index()].0)
    }
}
