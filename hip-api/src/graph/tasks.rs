//! The work of host and event nodes, which is submitted anew at each launch.

use std::sync::Arc;

use rocclr::graph::Task;
use rocclr::{Command, Device, Error, Stream};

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
