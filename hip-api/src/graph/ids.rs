//! The numbers by which tools know graphs, instances and nodes.

use std::sync::atomic::{AtomicU32, Ordering};

use super::ExecHandle;
use super::handles::{GraphHandle, NodeHandle};
use crate::prelude::*;

/// Graphs and instances count together, from 1.
pub(super) fn next_id() -> c_uint {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[entry]
pub fn hipGraphGetId(graph: GraphHandle, out: Out<c_uint>) -> Result<()> {
    out.set(graph.lock()?.id)
}

#[entry]
pub fn hipGraphExecGetId(instance: ExecHandle, out: Out<c_uint>) -> Result<()> {
    out.set(instance.lock()?.id)
}

/// A graph's nodes count from 0.
#[entry]
pub fn hipGraphNodeGetLocalId(node: NodeHandle, out: Out<c_uint>) -> Result<()> {
    out.set(node.origin()?.index)
}

#[entry]
pub fn hipGraphNodeGetToolsId(node: NodeHandle, out: Out<u64>) -> Result<()> {
    let (graph, index) = node.locate()?;
    let graph_id = GraphHandle::of(&graph, false)?.lock()?.id;
    out.set(u64::from(graph_id) << 32 | u64::from(index))
}
