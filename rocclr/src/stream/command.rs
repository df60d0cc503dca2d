//! What can be asked of a stream. A command only borrows: it is encoded before `submit` returns.

use std::any::Any;
use std::sync::Arc;

use super::Stream;
use crate::device::Device;
use crate::error::Result;
use crate::program::Launch;
use crate::queue::{HostFunction, Point};
use crate::transfer::{Fill, MemoryCopy};

pub enum Command<'a> {
    Launch(&'a Launch<'a>),
    Copy(&'a MemoryCopy),
    Fill(&'a Fill),
    /// Holds later work until the point is reached.
    Wait(Point),
    /// Runs on a runtime thread after earlier work, and holds later work until it returns.
    Host(HostFunction),
    Task(Arc<dyn Task>),
}

/// Work that submits itself, and that a graph can therefore repeat: a host function, say, or the recording of an event.
pub trait Task: Any + Send + Sync {
    fn submit(&self, stream: Stream) -> Result<()>;

    /// The device that the stream must be on, if it matters.
    fn device(&self) -> Option<&'static Device> {
        None
    }
}
