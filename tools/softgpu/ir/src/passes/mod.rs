//! Whole-function passes, run after lifting. Local simplification happens in the builder.

mod compact;
mod nans;

pub use compact::compact;
pub use nans::canonicalize_nans;

use crate::{BlockId, Function, Value};

/// For each block parameter, the arguments that it receives.
fn incoming(function: &Function) -> Vec<Vec<Value>> {
    let mut incoming = vec![Vec::new(); function.nodes.len()];
    for edge in function.blocks.iter().flat_map(|block| block.terminator.edges()) {
        for (parameter, &argument) in function[edge.target].parameters.iter().zip(&edge.arguments) {
            incoming[parameter.index()].push(argument);
        }
    }
    incoming
}

/// How many edges lead to each block.
fn predecessor_counts(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.blocks.len()];
    counts[BlockId::ENTRY.index()] = 1;
    for edge in function.blocks.iter().flat_map(|block| block.terminator.edges()) {
        counts[edge.target.index()] += 1;
    }
    counts
}
