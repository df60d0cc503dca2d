//! Making, copying and destroying graphs, and their edges.

use rocclr::graph::{Graph, NodeIndex, Nodes};
use smallvec::SmallVec;

use super::handles::{GraphHandle, Leftover, NodeHandle, forget_graph, write_list};
use crate::prelude::*;

#[entry]
pub fn hipGraphCreate(out: Out<GraphHandle>, flags: c_uint) -> Result<()> {
    ensure(!out.is_null() && flags == 0, hipErrorInvalidValue)?;
    out.set(GraphHandle::of(&Graph::new(), false)?)
}

#[entry]
pub fn hipGraphDestroy(graph: GraphHandle) -> Result<()> {
    let code = if graph.is_null() { hipErrorInvalidValue } else { hipErrorIllegalState };
    let graph = graph.graph().recode(hipErrorInvalidValue, code)?;
    // A child belongs to its node, which keeps it. Only the handles go.
    forget_graph(&graph);
    Ok(())
}

#[entry]
pub fn hipGraphClone(out: Out<GraphHandle>, original: GraphHandle) -> Result<()> {
    out.required()?;
    let original = original.graph()?;
    if original.lock().iter().any(|(_, node)| node.work.operation.memory().is_some()) {
        let cause = "allocation and free nodes cannot be copied";
        return Err(HipError::because(hipErrorNotSupported, rocclr::ErrorKind::InvalidValue, cause));
    }
    out.set(GraphHandle::of(&original.copy()?, false)?)
}

#[entry]
pub fn hipGraphNodeFindInClone(out: Out<NodeHandle>, original: NodeHandle, clone: GraphHandle) -> Result<()> {
    out.required()?;
    let original = original.origin()?;
    let clone = clone.graph()?;
    ensure(clone.has_copy_of(original), hipErrorInvalidValue)?;
    out.set(NodeHandle::of(&clone, &mut clone.lock(), original.index)?)
}

#[entry]
pub fn hipGraphDestroyNode(node: NodeHandle) -> Result<()> {
    let (graph, index) = node.locate()?;
    let mut removed = graph.remove(index)?;
    if let Some(leftover) = Leftover::of(&mut removed) {
        leftover.forget();
    }
    Ok(())
}

fn edit_edges(
    graph: GraphHandle,
    [from, to]: [In<NodeHandle>; 2],
    count: usize,
    edit: impl FnOnce(&mut Nodes, &[(NodeIndex, NodeIndex)]) -> rocclr::Result<()>,
) -> Result<()> {
    let graph = graph.graph()?;
    let mut edges = SmallVec::<[_; 4]>::new();
    // SAFETY: `count` is the length of both lists.
    for (from, to) in unsafe { from.list(count)?.iter().zip(to.list(count)?) } {
        edges.push((from.index_in(&graph)?, to.index_in(&graph)?));
    }
    Ok(edit(&mut graph.lock(), &edges)?)
}

#[entry]
pub fn hipGraphAddDependencies(
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Result<()> {
    edit_edges(graph, [from, to], count, Nodes::link)
}

#[entry]
pub fn hipGraphRemoveDependencies(
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Result<()> {
    edit_edges(graph, [from, to], count, Nodes::unlink)
}

#[entry]
pub fn hipGraphGetNodes(graph: GraphHandle, list: Out<NodeHandle>, count: InOut<usize>) -> Result<()> {
    let graph = graph.graph()?;
    let all: Vec<_> = graph.lock().iter().map(|(index, _)| index).collect();
    write_list(&list, &count, &graph, &all)
}

#[entry]
pub fn hipGraphGetRootNodes(graph: GraphHandle, list: Out<NodeHandle>, count: InOut<usize>) -> Result<()> {
    let graph = graph.graph()?;
    let roots: Vec<_> = graph
        .lock()
        .iter()
        .filter_map(|(index, node)| node.dependencies().is_empty().then_some(index))
        .collect();
    write_list(&list, &count, &graph, &roots)
}

#[entry]
pub fn hipGraphGetEdges(
    graph: GraphHandle,
    from: Out<NodeHandle>,
    to: Out<NodeHandle>,
    count: InOut<usize>,
) -> Result<()> {
    ensure(from.is_null() == to.is_null(), hipErrorInvalidValue)?;
    let graph = graph.graph()?;
    let (sources, targets): (Vec<_>, Vec<_>) = graph.lock().edges().unzip();
    if !from.is_null() {
        let room = count.given()?;
        write_list(&from, &count, &graph, &sources)?;
        count.set(room)?;
    }
    write_list(&to, &count, &graph, &targets)
}

#[entry]
pub fn hipGraphNodeGetDependencies(
    node: NodeHandle,
    list: Out<NodeHandle>,
    count: InOut<usize>,
) -> Result<()> {
    let (graph, index) = node.locate()?;
    let dependencies = graph.lock().get(index)?.dependencies().to_vec();
    write_list(&list, &count, &graph, &dependencies)
}

#[entry]
pub fn hipGraphNodeGetDependentNodes(
    node: NodeHandle,
    list: Out<NodeHandle>,
    count: InOut<usize>,
) -> Result<()> {
    let (graph, index) = node.locate()?;
    let dependents = graph.lock().dependents(index)?.to_vec();
    write_list(&list, &count, &graph, &dependents)
}
