//! Instantiating a graph, launching the instance, and changing it.

use std::sync::Arc;

use rocclr::graph::{Graph, Instance, Mismatch, Operation, Origin, Work};
use rocclr::{ErrorKind, Point, Stream};

use super::copy::may_replace_copy;
use super::fill::may_replace_fill;
use super::handles::{GraphHandle, NodeHandle};
use super::ids::next_id;
use super::node::{node_type, succeeding, wrong_type};
use crate::handle::{Handle, object};
use crate::prelude::*;
use crate::stream::per_thread_twins;

pub struct Executable {
    instance: Instance,
    pub(super) id: c_uint,
    flags: u64,
    /// Keeps a graph with memory nodes from having a second instance, which would have the same addresses.
    _exclusive: Option<Arc<()>>,
}

object!(Executable, GraphExec, hipErrorInvalidValue);
pub type ExecHandle = Handle<Executable>;

const PLAIN_FLAGS: u64 =
    (hipGraphInstantiateFlagAutoFreeOnLaunch | hipGraphInstantiateFlagUseNodePriority) as u64;

fn instantiate(out: &Out<ExecHandle>, graph: GraphHandle, flags: u64, upload: Option<Stream>) -> Result<()> {
    out.required()?;
    let mut instance = Instance::new(&*graph.graph()?)?;
    instance.frees_on_launch = flags & u64::from(hipGraphInstantiateFlagAutoFreeOnLaunch) != 0;
    let exclusive = instance.has_memory_nodes().then(Arc::default);
    if let Some(exclusive) = &exclusive {
        let other = &mut graph.lock()?.exclusive_instance;
        if other.strong_count() != 0 {
            let cause = "a graph with allocation or free nodes can have one instance at a time";
            return Err(HipError::because(hipErrorNotSupported, ErrorKind::InvalidValue, cause));
        }
        *other = Arc::downgrade(exclusive);
    }
    upload.map_or(Ok(()), |stream| instance.upload(stream))?;
    out.set(Handle::new(Executable { instance, id: next_id(), flags, _exclusive: exclusive })?)
}

#[entry]
pub fn hipGraphInstantiate(
    out: Out<ExecHandle>,
    graph: GraphHandle,
    error_node: Out<NodeHandle>,
    log: Out<c_char>,
    log_size: usize,
) -> Result<()> {
    instantiate(&out, graph, 0, None).inspect_err(|error| {
        error_node.set_if_wanted(NodeHandle::NULL);
        let cause = error.cause.as_ref().map(ToString::to_string).unwrap_or_default();
        // SAFETY: the log has that room. It is optional.
        _ = unsafe { log.set_text(&cause, log_size.try_into().unwrap_or(i32::MAX)) };
    })
}

#[entry]
pub fn hipGraphInstantiateWithFlags(out: Out<ExecHandle>, graph: GraphHandle, flags: u64) -> Result<()> {
    ensure(flags & !PLAIN_FLAGS == 0, hipErrorInvalidValue)?;
    instantiate(&out, graph, flags, None)
}

#[entry]
pub fn hipGraphInstantiateWithParams(
    hip: &Hip,
    out: Out<ExecHandle>,
    graph: GraphHandle,
    parameters: InOut<hipGraphInstantiateParams>,
) -> Result<()> {
    const KNOWN: u64 =
        PLAIN_FLAGS | (hipGraphInstantiateFlagUpload | hipGraphInstantiateFlagDeviceLaunch) as u64;
    let given = parameters.given()?;
    let outcome = ensure(given.flags & !KNOWN == 0, hipErrorInvalidValue).and_then(|()| {
        let uploads = given.flags & u64::from(hipGraphInstantiateFlagUpload) != 0;
        let stream = uploads.then(|| hip.stream(StreamHandle(given.uploadStream as usize)));
        instantiate(&out, graph, given.flags, stream.transpose()?)
    });
    let result_out = if outcome.is_ok() { hipGraphInstantiateSuccess } else { hipGraphInstantiateError };
    parameters.set(hipGraphInstantiateParams { errNode_out: std::ptr::null_mut(), result_out, ..given })?;
    outcome
}

#[entry]
pub fn hipGraphExecGetFlags(instance: ExecHandle, out: Out<u64>) -> Result<()> {
    out.set(instance.lock()?.flags)
}

/// Launches that are pending still run.
#[entry]
pub fn hipGraphExecDestroy(instance: ExecHandle) -> Result<()> {
    instance.remove().map(drop)
}

#[entry]
pub fn hipGraphUpload(hip: &Hip, instance: ExecHandle, stream: StreamHandle) -> Result<()> {
    Ok(instance.lock()?.instance.upload(hip.stream(stream)?)?)
}

#[entry]
pub fn hipGraphLaunch(hip: &Hip, instance: ExecHandle, stream: StreamHandle) -> Result<()> {
    let mut executable = instance.lock()?;
    let stream = hip.stream(stream)?;
    let arrivals = executable.instance.launch(stream)?;
    drop(executable);
    // As in AMD's runtime, and as `hipMemcpyAsync` does. Programs read the memory without synchronising.
    arrivals.into_iter().try_for_each(Point::wait)?;
    if hip.launches_block && !stream.is_capturing() {
        stream.synchronize()?;
    }
    Ok(())
}

per_thread_twins! {
    hipGraphLaunch_spt = hipGraphLaunch(instance: ExecHandle; stream;);
}

/// Why the work of a node in an instance cannot be replaced.
#[inline]
fn objection(old: &Work, new: &Work) -> Option<hipGraphExecUpdateResult> {
    match node_type(old) {
        other if other != node_type(new) => Some(hipGraphExecUpdateErrorNodeTypeChanged),
        hipGraphNodeTypeKernel if old.operation.device() != new.operation.device() => {
            Some(hipGraphExecUpdateErrorUnsupportedFunctionChange)
        }
        hipGraphNodeTypeMemcpy if !may_replace_copy(old, new) => {
            Some(hipGraphExecUpdateErrorParametersChanged)
        }
        _ => None,
    }
}

impl ExecHandle {
    pub(super) fn set(self, node: NodeHandle, work: Work) -> Result<()> {
        let node = node.origin()?;
        let instance = &mut self.lock()?.instance;
        let old = instance.work(node)?;
        let new = succeeding(old, work)?;
        let is_fill = node_type(old) == hipGraphNodeTypeMemset;
        if objection(old, &new).is_some() || is_fill && !may_replace_fill(old, &new) {
            let cause = "a node of an instance keeps its device, its direction, and the shape of its rows";
            return Err(rocclr::Error::invalid(cause).into());
        }
        Ok(instance.set(node, new)?)
    }

    pub(super) fn set_child(self, node: NodeHandle, child: GraphHandle) -> Result<()> {
        let node = node.origin()?;
        let child = child.graph()?;
        let instance = &mut self.lock()?.instance;
        let Operation::Child(_) = instance.work(node)?.operation else { return Err(wrong_type()) };
        let refusal = |_| {
            HipError::because(hipErrorUnknown, ErrorKind::InvalidValue, "the graph is not like the child")
        };
        instance.update_child(node, &child, objection)?.map(refusal).map_or(Ok(()), Err)
    }

    /// Runs `action` on a node that can be disabled.
    fn switch<T>(
        self,
        node: NodeHandle,
        action: impl FnOnce(&mut Instance, Origin) -> rocclr::Result<T>,
    ) -> Result<T> {
        let node = node.origin()?;
        let instance = &mut self.lock()?.instance;
        match node_type(instance.work(node)?) {
            hipGraphNodeTypeKernel | hipGraphNodeTypeMemcpy | hipGraphNodeTypeMemset => {
                Ok(action(instance, node)?)
            }
            _ => Err(wrong_type()),
        }
    }
}

#[entry]
pub fn hipGraphExecChildGraphNodeSetParams(
    instance: ExecHandle,
    node: NodeHandle,
    child: GraphHandle,
) -> Result<()> {
    instance.set_child(node, child)
}

#[entry]
pub fn hipGraphNodeSetEnabled(instance: ExecHandle, node: NodeHandle, enabled: c_uint) -> Result<()> {
    instance.switch(node, |instance, node| instance.set_enabled(node, enabled != 0))
}

#[entry]
pub fn hipGraphNodeGetEnabled(instance: ExecHandle, node: NodeHandle, out: Out<c_uint>) -> Result<()> {
    out.set(instance.switch(node, Instance::is_enabled)?.into())
}

/// A failed update changes nothing.
#[entry]
pub fn hipGraphExecUpdate(
    instance: ExecHandle,
    graph: GraphHandle,
    error_node: Out<NodeHandle>,
    result: Out<hipGraphExecUpdateResult>,
) -> Result<()> {
    error_node.required().and(result.required())?;
    error_node.set(NodeHandle::NULL).and(result.set(hipGraphExecUpdateError))?;
    let graph = graph.graph()?;
    let (culprit, reason) = match instance.lock()?.instance.update(&graph, objection)? {
        None => return result.set(hipGraphExecUpdateSuccess),
        Some(Mismatch::Topology(node)) => (node, hipGraphExecUpdateErrorTopologyChanged),
        Some(Mismatch::Refused(node, reason)) => (Some(node), reason),
    };
    if let Some((node, home)) = culprit.and_then(|node| Some((node, find_graph(&graph, node.graph)?))) {
        error_node.set(NodeHandle::of(&home, &mut home.lock(), node.index)?)?;
    }
    result.set(reason).and(Err(hipErrorGraphExecUpdateFailure.into()))
}

/// `graph` itself, or one inside it.
fn find_graph(graph: &Arc<Graph>, serial: u64) -> Option<Arc<Graph>> {
    if graph.serial == serial {
        return Some(graph.clone());
    }
    graph.lock().iter().find_map(|(_, node)| match &node.work.operation {
        Operation::Child(child) => find_graph(child, serial),
        _ => None,
    })
}
