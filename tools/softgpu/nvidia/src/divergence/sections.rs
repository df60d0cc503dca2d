//! The loops that a thread of a 64-lane wave runs for one of its lanes, and then for the other.
//!
//! A thread's two lanes may branch differently, so elsewhere it runs both under the wave's masks. In a loop, those masks
//! cost more than the work does. The order of the lanes cannot show if the loop writes no memory.

use std::collections::BTreeSet;

use softgpu_ir::{BlockId, Function, Value};

use super::idle::Skip;
use super::uniform::spread_per_lane;
use crate::graph::Graph;

pub struct Section {
    /// The block that has the only edge into it.
    pub source: BlockId,
    /// Whether each lane decides for itself to take that edge, or else goes straight to `join`.
    pub is_optional: bool,
    pub blocks: BTreeSet<BlockId>,
    /// Where every edge out of it leads.
    pub join: BlockId,
}

/// The sections that these skips make. If some skips lie in none, their blocks instead.
pub fn find(function: &Function, skips: &[Skip], converged: &[bool]) -> Result<Vec<Section>, Vec<BlockId>> {
    let graph = Graph::new(function);
    let mut sections: Vec<Section> = Vec::new();
    for skip in skips {
        let blocks = &skip.region;
        let sources = blocks.iter().flat_map(|&block| graph.predecessors(block));
        let [&source] = sources.filter(|source| !blocks.contains(source)).collect::<Vec<_>>()[..] else {
            continue;
        };
        let repeats = |&block: &BlockId| graph.predecessors(block).iter().any(|&source| source >= block);
        let join = skip.idle.target;
        let is_new = sections.iter().all(|known| known.source != source);
        let is_outermost = converged[source.index()] && converged[join.index()];
        if is_new && is_outermost && blocks.first() > Some(&source) && blocks.iter().any(repeats) {
            sections.push(Section {
                source,
                is_optional: source == skip.block,
                blocks: blocks.clone(),
                join,
            });
        }
    }
    let is_within = |block: BlockId| {
        sections.iter().any(|section| {
            section.blocks.contains(&block) || (section.is_optional && section.source == block)
        })
    };
    let outside: Vec<BlockId> =
        skips.iter().map(|skip| skip.block).filter(|&block| !is_within(block)).collect();
    if outside.is_empty() { Ok(sections) } else { Err(outside) }
}

/// Gives each lane its own copy of whatever a section computes, such as a loop's counter.
pub fn separate_lanes(function: &mut Function, sections: &[Section]) {
    let mut separate: Vec<Value> = Vec::new();
    for section in sections {
        separate.extend(&function[section.join].parameters);
        for &block in &section.blocks {
            separate.extend(function[block].parameters.iter().chain(&function[block].body));
        }
    }
    for &value in &separate {
        function[value].ty.per_lane = true;
    }
    spread_per_lane(function, separate);
}
