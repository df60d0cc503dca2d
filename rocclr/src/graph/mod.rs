//! Graphs: work that is described once, by hand or by capturing streams, and launched many times.
//!
//! A [`Graph`] is only a description. An [`Instance`] flattens one, sorts it into levels, and encodes its packets
//! and arguments ahead of time, so that a launch is mostly a copy into the ring.
//!
//! Lock order: an instance or a stream's lane of a capture, then a graph, then its children, then graph memory.

mod capture;
mod flat;
mod instance;
mod memory;
mod model;
mod program;
mod release;
mod store;
mod work;

pub(crate) use capture::Diversion;
pub use capture::{CaptureFault, CaptureInfo, CaptureMode, CapturedPoint};
pub use flat::Origin;
pub use instance::{Instance, Mismatch};
pub use memory::GraphMemory;
pub(crate) use memory::Ledger;
pub use model::{Edges, Graph, Node, NodeIndex, Nodes};
pub use work::{KernelLaunch, Operation, Shared, Task, Work};
