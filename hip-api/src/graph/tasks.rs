//! Host and event nodes, whose work is submitted anew at each launch.

use std::sync::Arc;

use rocclr::graph::{Operation, Work};
use rocclr::stream::Task;
use rocclr::{Command, Device, Error, Stream};

use super::handles::{GraphHandle, NodeHandle};
use super::node::{node_calls, wrong_type};
use crate::event::EventHandle;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub(crate) struct HostCall {
    pub function: extern "C" fn(data: Address),
    pub data: Address,
}

impl Task for HostCall {
    fn submit(&self, stream: Stream) -> rocclr::Result<()> {
        let Self { function, data } = *self;
        stream.submit(Command::Host(Box::new(move |before| before.map_or((), |()| function(data)))))
    }
}

pub(crate) struct EventRecord {
    pub event: EventHandle,
    device: &'static Device,
}

impl EventRecord {
    pub fn new(event: EventHandle) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { event, device: event.lock()?.device }))
    }
}

impl Task for EventRecord {
    fn submit(&self, stream: Stream) -> rocclr::Result<()> {
        unless_destroyed(self.event.record(stream))
    }

    fn device(&self) -> Option<&'static Device> {
        Some(self.device)
    }
}

pub(crate) struct EventWait(pub EventHandle);

impl EventWait {
    pub fn new(event: EventHandle) -> Result<Arc<Self>> {
        event.lock().map(|_| Arc::new(Self(event)))
    }
}

impl Task for EventWait {
    fn submit(&self, stream: Stream) -> rocclr::Result<()> {
        unless_destroyed(self.0.hold(stream))
    }
}

/// A graph may outlive its events. Nobody can look at one that is gone, so its nodes do nothing.
fn unless_destroyed(outcome: Result<()>) -> rocclr::Result<()> {
    match outcome {
        Err(HipError { code: hipErrorInvalidHandle, .. }) | Ok(()) => Ok(()),
        Err(HipError { cause, .. }) => {
            Err(cause.unwrap_or_else(|| Error::invalid("the node's event cannot be used")))
        }
    }
}

/// `hipHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostParameters {
    function: Option<extern "C" fn(data: Address)>,
    data: Address,
}

pub(super) fn host_work(_: &Hip, parameters: In<HostParameters>) -> Result<Work> {
    let &HostParameters { function, data } = parameters.get()?;
    Ok(Operation::Task(Arc::new(HostCall { function: function.ok_or(hipErrorInvalidValue)?, data })).into())
}

node_calls! {
    hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams
        = host_work(parameters: In<HostParameters>)
}

#[entry]
pub fn hipGraphHostNodeGetParams(node: NodeHandle, out: Out<HostParameters>) -> Result<()> {
    let HostCall { function, data } = *node.work()?.task().ok_or_else(wrong_type)?;
    out.set(HostParameters { function: Some(function), data })
}

pub(super) fn record_work(_: &Hip, event: EventHandle) -> Result<Work> {
    Ok(Operation::Task(EventRecord::new(event).recode(hipErrorInvalidHandle, hipErrorInvalidValue)?).into())
}

node_calls! {
    hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent, hipGraphExecEventRecordNodeSetEvent
        = record_work(event: EventHandle)
}

#[entry]
pub fn hipGraphEventRecordNodeGetEvent(node: NodeHandle, out: Out<EventHandle>) -> Result<()> {
    out.set(node.work()?.task::<EventRecord>().ok_or_else(wrong_type)?.event)
}

pub(super) fn wait_work(_: &Hip, event: EventHandle) -> Result<Work> {
    Ok(Operation::Task(EventWait::new(event).recode(hipErrorInvalidHandle, hipErrorInvalidValue)?).into())
}

node_calls! {
    hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent, hipGraphExecEventWaitNodeSetEvent
        = wait_work(event: EventHandle)
}

#[entry]
pub fn hipGraphEventWaitNodeGetEvent(node: NodeHandle, out: Out<EventHandle>) -> Result<()> {
    out.set(node.work()?.task::<EventWait>().ok_or_else(wrong_type)?.0)
}
