//! Graphs: work that is described once, by hand or by capturing streams, and launched many times.
//!
//! A [`Graph`] is only a description. An [`Instance`] flattens one, splits it into chains that can run side by side,
//! and encodes its packets and arguments ahead of time, so that a launch is mostly a copy into the rings.

pub mod capture;
mod flat;
mod instance;
mod memory;
mod model;
mod program;
mod release;
mod schedule;
mod store;
mod work;

pub use capture::{CaptureInfo, CaptureMode, CapturedPoint};
pub use flat::Origin;
pub use instance::{Instance, Mismatch};
pub use memory::{GraphLedger, GraphMemory};
pub use model::{Edges, Graph, Node, NodeIndex, Nodes};
pub use work::{KernelLaunch, Operation, Retained, Work};
