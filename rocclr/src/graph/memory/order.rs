//! Which free nodes a node of a graph comes after. Only their memory may be used again, since branches run side by side.
//!
//! Free nodes are strung into chains, in which each comes after the one before. A node's clock then says how many of each
//! chain it follows, so the question costs the same however far back the free node is.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::{NodeIndex, Nodes};
use crate::memory::suballocator::Reach;

/// Bounds the cost of a very wide graph. The memory of further parallel frees is not used again.
const MAX_CHAINS: usize = 256;

/// By chain. Nodes between two frees share one.
#[derive(Clone, Default)]
pub struct Clock(Arc<[u32]>);

impl Clock {
    fn of_chain(&self, chain: usize) -> u32 {
        self.0.get(chain).copied().unwrap_or(0)
    }

    fn merged(self, other: &Self) -> Self {
        let chains = 0..self.0.len().max(other.0.len());
        if Arc::ptr_eq(&self.0, &other.0)
            || chains.clone().all(|chain| self.of_chain(chain) >= other.of_chain(chain))
        {
            return self;
        }
        if self.0.is_empty() {
            return other.clone();
        }
        Self(chains.map(|chain| self.of_chain(chain).max(other.of_chain(chain))).collect())
    }
}

impl Reach<u32> for Clock {
    fn timelines(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&chain| self.0[chain] != 0)
    }

    fn follows(&self, chain: usize, position: u32) -> bool {
        position <= self.of_chain(chain)
    }
}

#[derive(Default)]
pub struct FreeOrder {
    chain_lengths: Vec<u32>,
    /// Of the nodes that have been asked about, and their ancestors. An edge that is added later is overlooked, which
    /// only costs memory.
    clocks: FxHashMap<NodeIndex, Clock>,
}

impl FreeOrder {
    /// The clock of a node that would follow `after`.
    pub fn clock_after(&mut self, nodes: &Nodes, after: &[NodeIndex]) -> Clock {
        if self.chain_lengths.is_empty() {
            return Clock::default();
        }
        let mut pending: Vec<_> = after.iter().map(|&index| (index, false)).collect();
        while let Some((index, has_ancestors)) = pending.pop() {
            let Ok(node) = nodes.get(index) else { continue };
            if has_ancestors {
                self.clocks.insert(index, self.merged(node.dependencies()));
            } else if let Entry::Vacant(entry) = self.clocks.entry(index) {
                // Entered now, so that a cycle ends here.
                entry.insert(Clock::default());
                pending.push((index, true));
                pending.extend(node.dependencies().iter().map(|&from| (from, false)));
            }
        }
        self.merged(after)
    }

    fn merged(&self, nodes: &[NodeIndex]) -> Clock {
        nodes.iter().filter_map(|index| self.clocks.get(index)).fold(Clock::default(), Clock::merged)
    }

    /// Enters a free node that follows `after`, and gives its chain and its position there.
    pub fn add_free(&mut self, nodes: &Nodes, index: NodeIndex, after: &[NodeIndex]) -> (usize, u32) {
        let clock = self.clock_after(nodes, after);
        let chains = self.chain_lengths.len();
        let chain =
            (0..chains).find(|&chain| clock.of_chain(chain) == self.chain_lengths[chain]).unwrap_or(chains);
        if chain == MAX_CHAINS {
            return (chain, u32::MAX);
        } else if chain == chains {
            self.chain_lengths.push(0);
        }
        self.chain_lengths[chain] += 1;
        let position = self.chain_lengths[chain];
        let own = (0..clock.0.len().max(chain + 1))
            .map(|at| if at == chain { position } else { clock.of_chain(at) });
        self.clocks.insert(index, Clock(own.collect()));
        (chain, position)
    }

    /// After an edge has been removed, no node counts as following the free nodes so far.
    pub fn forget_edges(&mut self) {
        self.clocks.clear();
    }
}
