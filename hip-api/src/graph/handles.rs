//! The handles of graphs and nodes. A handle is made when the program first asks for it, so capturing makes none.

use std::mem;
use std::sync::{Arc, Weak};

use rocclr::Stream;
use rocclr::graph::{Edges, Graph, Node, NodeIndex, Nodes, Operation, Origin, Work};

use super::ids::next_id;
use super::kernel::ArgumentLoan;
use crate::handle::{Handle, object};
use crate::prelude::*;

pub struct NamedGraph {
    graph: Arc<Graph>,
    pub(super) id: c_uint,
    /// It belongs to a capture, and dies with it if that fails.
    pub(super) provisional: bool,
    /// The lists that `hipStreamGetCaptureInfo_v2` has lent.
    pub(super) frontiers: Vec<(Stream, Vec<NodeHandle>)>,
    /// Live while the graph has an instance with memory nodes.
    pub(super) exclusive_instance: Weak<()>,
}

pub struct NamedNode {
    graph: Arc<Graph>,
    index: NodeIndex,
    arguments: Option<Box<ArgumentLoan>>,
}

object!(NamedGraph, Graph, hipErrorInvalidValue);
object!(NamedNode, GraphNode, hipErrorInvalidValue);
pub type GraphHandle = Handle<NamedGraph>;
pub type NodeHandle = Handle<NamedNode>;

impl GraphHandle {
    /// `provisional` applies only to a graph that has no handle yet.
    pub(super) fn of(graph: &Arc<Graph>, provisional: bool) -> Result<Self> {
        let mut nodes = graph.lock();
        if nodes.name == 0 {
            let frontiers = Vec::new();
            let exclusive_instance = Weak::new();
            nodes.name = Self::new(NamedGraph {
                graph: graph.clone(),
                id: next_id(),
                provisional,
                frontiers,
                exclusive_instance,
            })?
            .bits();
        }
        Ok(Self::from_bits(nodes.name))
    }

    #[inline(always)]
    pub(super) fn graph(self) -> Result<Arc<Graph>> {
        Ok(self.lock()?.graph.clone())
    }
}

impl NodeHandle {
    /// `nodes` are those of `graph`.
    #[inline]
    pub(super) fn of(graph: &Arc<Graph>, nodes: &mut Nodes, index: NodeIndex) -> Result<Self> {
        let node = nodes.get_mut(index)?;
        if node.name == 0 {
            node.name = Self::new(NamedNode { graph: graph.clone(), index, arguments: None })?.bits();
        }
        Ok(Self::from_bits(node.name))
    }

    pub(super) fn all_of(graph: &Arc<Graph>, nodes: &mut Nodes, indices: &[NodeIndex]) -> Result<Vec<Self>> {
        indices.iter().map(|&index| Self::of(graph, nodes, index)).collect()
    }

    pub(super) fn locate(self) -> Result<(Arc<Graph>, NodeIndex)> {
        self.lock().map(|node| (node.graph.clone(), node.index))
    }

    #[inline(always)]
    pub(super) fn origin(self) -> Result<Origin> {
        self.lock().map(|node| Origin { graph: node.graph.serial, index: node.index })
    }

    pub(super) fn work(self) -> Result<Work> {
        self.with_work(|work, _| Ok(work.clone()))
    }

    /// Runs `action` on what the node does and on its loan, under its graph's lock.
    #[inline]
    pub(super) fn with_work<T>(
        self,
        action: impl FnOnce(&mut Work, &mut Option<Box<ArgumentLoan>>) -> Result<T>,
    ) -> Result<T> {
        let NamedNode { graph, index, arguments } = &mut *self.lock()?;
        graph.with_work(*index, |work| action(work, arguments))?
    }

    #[inline(always)]
    pub(super) fn index_in(self, graph: &Graph) -> Result<NodeIndex> {
        let origin = self.origin()?;
        match origin.graph == graph.serial {
            true => Ok(origin.index),
            false => Err(rocclr::Error::invalid("the node belongs to another graph").into()),
        }
    }
}

/// A list of nodes that the program passes, all of which must be in `graph`.
#[inline(always)]
pub(super) fn indices_in(graph: &Graph, list: &In<NodeHandle>, count: usize) -> Result<Edges> {
    let mut indices = Edges::new();
    // SAFETY: `count` is the list's length.
    for node in unsafe { list.list(count) }? {
        indices.push(node.index_in(graph)?);
    }
    Ok(indices)
}

/// Makes the handles of a graph, its nodes and its children stale.
pub(super) fn forget_graph(graph: &Graph) {
    let mut nodes = graph.lock();
    let name = mem::take(&mut nodes.name);
    let leftovers: Vec<_> = nodes.iter_mut().filter_map(Leftover::of).collect();
    drop(nodes);
    leftovers.into_iter().for_each(Leftover::forget);
    if name != 0 {
        _ = GraphHandle::from_bits(name).remove();
    }
}

/// The handles that go with a node. They are removed once its graph is unlocked.
pub(super) struct Leftover {
    name: usize,
    child: Option<Arc<Graph>>,
}

impl Leftover {
    #[inline]
    pub fn of(node: &mut Node) -> Option<Self> {
        let child =
            if let Operation::Child(child) = &node.work.operation { Some(child.clone()) } else { None };
        (node.name != 0 || child.is_some()).then(|| Self { name: mem::take(&mut node.name), child })
    }

    pub fn forget(self) {
        if let Some(child) = self.child {
            forget_graph(&child);
        }
        if self.name != 0 {
            _ = NodeHandle::from_bits(self.name).remove();
        }
    }
}

/// HIP's way of returning a list: `count` is the room, which is padded with nulls, and then the number written. With
/// no room at all, it becomes the number that there are.
pub(super) fn write_list(
    list: &Out<NodeHandle>,
    count: &InOut<usize>,
    graph: &Arc<Graph>,
    indices: &[NodeIndex],
) -> Result<()> {
    if list.is_null() {
        return count.set(indices.len());
    }
    let room = count.given()?;
    let handles = NodeHandle::all_of(graph, &mut graph.lock(), &indices[..room.min(indices.len())])?;
    // SAFETY: the list has that room.
    unsafe { list.set_padded(&handles, NodeHandle::NULL, room) }?;
    count.set(handles.len())
}
