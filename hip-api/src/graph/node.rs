//! What all nodes have in common, and the two kinds that only give a graph its shape: empty and child nodes.

use std::mem;
use std::sync::Arc;

use rocclr::graph::{Edges, Graph, Operation, Work};
use rocclr::interop::{Signals, Waits};
use rocclr::stream::ValueBatch;

use super::copy::{CopyNote, copies_onto_itself};
use super::handles::{GraphHandle, NodeHandle, forget_graph, indices_in};
use super::kernel::{attributes, with_attributes};
use super::{EventRecord, EventWait, HostCall};
use crate::prelude::*;

/// Where a node is about to be added, checked.
pub(super) struct Site {
    out: Out<NodeHandle>,
    pub graph: Arc<Graph>,
    pub after: Edges,
}

impl Site {
    #[inline(always)]
    pub fn new(
        out: Out<NodeHandle>,
        graph: GraphHandle,
        after: In<NodeHandle>,
        count: usize,
    ) -> Result<Self> {
        out.required()?;
        let graph = graph.graph()?;
        let after = indices_in(&graph, &after, count)?;
        // A valid handle names a live node, so one alone cannot be wrong.
        if after.len() > 1 {
            graph.lock().check_dependencies(&after)?;
        }
        Ok(Self { out, graph, after })
    }

    #[inline(always)]
    pub fn add(self, work: impl Into<Work>) -> Result<()> {
        let mut nodes = self.graph.lock();
        let index = nodes.add(work.into(), &self.after)?;
        self.out.set(NodeHandle::of(&self.graph, &mut nodes, index)?)
    }

    pub fn add_child(self, child: GraphHandle) -> Result<()> {
        let copy = child.graph()?.copy_into(&self.graph)?;
        self.add(Operation::Child(copy))
    }
}

#[inline]
pub(super) fn node_type(work: &Work) -> hipGraphNodeType {
    match work.operation {
        Operation::Kernel(_) => hipGraphNodeTypeKernel,
        Operation::Copy(_) => hipGraphNodeTypeMemcpy,
        Operation::Fill(_) => hipGraphNodeTypeMemset,
        Operation::Child(_) => hipGraphNodeTypeGraph,
        Operation::Allocate(_) => hipGraphNodeTypeMemAlloc,
        Operation::Free(_) => hipGraphNodeTypeMemFree,
        _ if work.note::<CopyNote>().is_some() => hipGraphNodeTypeMemcpy,
        _ if work.task::<HostCall>().is_some() => hipGraphNodeTypeHost,
        _ if work.task::<EventRecord>().is_some() => hipGraphNodeTypeEventRecord,
        _ if work.task::<EventWait>().is_some() => hipGraphNodeTypeWaitEvent,
        _ if work.task::<ValueBatch>().is_some() => hipGraphNodeTypeBatchMemOp,
        _ if work.task::<Signals>().is_some() => hipGraphNodeTypeExtSemaphoreSignal,
        _ if work.task::<Waits>().is_some() => hipGraphNodeTypeExtSemaphoreWait,
        // HIP has no type for the other calls that can be captured, such as a prefetch.
        Operation::Empty | Operation::Task(_) => hipGraphNodeTypeEmpty,
    }
}

pub(super) fn wrong_type() -> HipError {
    rocclr::Error::invalid("the node is of another type").into()
}

/// What a node becomes when it is given the parameters of `new`: a kernel keeps its attributes.
#[inline]
pub(super) fn succeeding(old: &Work, new: Work) -> Result<Work> {
    match node_type(old) {
        other if other != node_type(&new) => Err(wrong_type()),
        // Most nodes have no attribute to keep.
        hipGraphNodeTypeKernel if old.note.is_none() && attributes(old)?.cooperative == 0 => Ok(new),
        hipGraphNodeTypeKernel => Ok(with_attributes(new, attributes(old)?)),
        hipGraphNodeTypeMemcpy if copies_onto_itself(&new) => {
            Err(rocclr::Error::invalid("the source is the destination").into())
        }
        _ => Ok(new),
    }
}

impl NodeHandle {
    pub(super) fn set(self, work: Work) -> Result<()> {
        self.change(|old| succeeding(old, work))
    }

    pub(super) fn change(self, change: impl FnOnce(&Work) -> Result<Work>) -> Result<()> {
        let old = self.with_work(|work, _| Ok(mem::replace(work, change(work)?)))?;
        if let Operation::Child(child) = old.operation {
            forget_graph(&child);
        }
        Ok(())
    }
}

/// Defines the three calls that take one kind of node's parameters: to add it, to set it in its graph, and to set it
/// in an instance. `$make` turns `hip` and the parameters into work. The context that two of the driver's calls
/// also take is not needed, since a copy runs where its memory is.
macro_rules! node_calls {
    ($add:ident, $set:ident, $set_in_instance:ident = $make:ident($($name:ident: $type:ty),*) $(and $context:ident)?) => {
        #[entry]
        pub fn $add(
            hip: &Hip, out: Out<NodeHandle>, graph: GraphHandle, after: In<NodeHandle>, count: usize,
            $($name: $type,)* $($context: Address)?
        ) -> Result<()> {
            let site = super::node::Site::new(out, graph, after, count)?;
            #[allow(unused_unsafe, reason = "only copies follow the program's addresses")]
            // SAFETY: HIP's contract for the program's pointers.
            let work = unsafe { $make(hip, $($name),*) };
            site.add(work?)
        }

        #[entry]
        pub fn $set(hip: &Hip, node: NodeHandle, $($name: $type),*) -> Result<()> {
            #[allow(unused_unsafe, reason = "only copies follow the program's addresses")]
            // SAFETY: HIP's contract for the program's pointers.
            let work = unsafe { $make(hip, $($name),*) };
            node.set(work?)
        }

        #[entry]
        pub fn $set_in_instance(
            hip: &Hip, instance: super::ExecHandle, node: NodeHandle, $($name: $type,)* $($context: Address)?
        ) -> Result<()> {
            #[allow(unused_unsafe, reason = "only copies follow the program's addresses")]
            // SAFETY: HIP's contract for the program's pointers.
            let work = unsafe { $make(hip, $($name),*) };
            // A bad direction is not the node's own.
            instance.set(node, work.recode(hipErrorInvalidMemcpyDirection, hipErrorInvalidValue)?)
        }
    };
}
pub(super) use node_calls;

#[entry]
pub fn hipGraphNodeGetType(node: NodeHandle, out: Out<hipGraphNodeType>) -> Result<()> {
    out.set(node.with_work(|work, _| Ok(node_type(work)))?)
}

#[entry]
pub fn hipGraphAddEmptyNode(
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
) -> Result<()> {
    Site::new(out, graph, after, count)?.add(Operation::Empty)
}

#[entry]
pub fn hipGraphAddChildGraphNode(
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    child: GraphHandle,
) -> Result<()> {
    Site::new(out, graph, after, count)?.add_child(child)
}

/// The node's own copy, so changing it changes the node.
#[entry]
pub fn hipGraphChildGraphNodeGetGraph(node: NodeHandle, out: Out<GraphHandle>) -> Result<()> {
    let Operation::Child(child) = node.work()?.operation else { return Err(wrong_type()) };
    out.set(GraphHandle::of(&child, false)?)
}
