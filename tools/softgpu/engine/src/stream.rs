//! Work that an engine keeps in order by itself, so that the device can hand it over ahead of time.

use std::any::Any;
use std::sync::Arc;

use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceState {
    Pending,
    /// The work before it has ended, and its writes are visible to the host.
    Reached,
    /// A fault has ended all work on the engine.
    Failed,
}

/// A place in a [`Stream`].
pub trait Fence: Any + Send + Sync {
    /// Threads spin on this, so it must be a plain read that never blocks.
    fn state(&self) -> FenceState;
}

/// Work that runs in order, after the calls that gave it have returned.
pub trait Stream: Send {
    /// Marks the end of the work so far, all of which then runs without a further call.
    fn fence(&mut self) -> Result<Arc<dyn Fence>, Fault>;

    /// Holds later work back until `fence`, which another stream of this engine made, is reached.
    fn wait(&mut self, fence: &dyn Fence) -> Result<(), Fault>;

    /// Starts the work that the stream has gathered in the hope of more.
    fn flush(&mut self) -> Result<(), Fault>;

    /// Looks for a fault, without waiting. Fences fail only once this has found one.
    fn check(&mut self) -> Result<(), Fault>;
}

/// The stream of one copy engine.
pub trait CopyStream: Stream {
    /// Adds a copy of `rows` rows of `width` bytes. Each side is an address and a pitch.
    ///
    /// # Safety
    /// One side must be the engine's memory, and the other that or pinned memory. Both must stay so until a
    /// later fence is reached.
    unsafe fn copy_rows(
        &mut self,
        destination: (u64, u64),
        source: (u64, u64),
        width: u64,
        rows: u64,
    ) -> Result<(), Fault>;
}
