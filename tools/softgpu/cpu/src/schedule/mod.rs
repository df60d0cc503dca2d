//! Spreads a dispatch's groups over the cores, and a group's waves over fibers.
//!
//! A group stays on the thread that started it, so its LDS and its barriers need no atomics.

mod fiber;
mod group;
mod interrupt;
mod job;
mod pool;
mod remap;
mod signals;
mod wave;
mod worker;

pub use fiber::Context;
pub use group::{Inputs, LDS_MARGIN, WORKSPACE_BYTES};
pub use job::Job;
pub use pool::cores;
pub use remap::while_remapping;
pub use signals::{on_key_fault, spawn_quiet};
pub use wave::{CYCLES_HZ, Exit, Pause, Wave, read_clock};
