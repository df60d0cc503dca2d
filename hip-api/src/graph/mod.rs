//! Graphs and stream capture.

mod tasks;

pub(crate) use tasks::{EventRecord, EventWait, HostCall};
