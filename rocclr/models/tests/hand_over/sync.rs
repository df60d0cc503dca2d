//! The core's `sync`, over loom and with a clock that the model sets.

use std::cell::Cell;
pub use std::sync::Arc;
use std::time::Duration;

pub use crate::locks::{FreeList, LeafMutex, Mutex, MutexGuard, atomic, rank};

thread_local! {
    /// loom runs all threads of a model on one of the system's.
    pub static ELAPSED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub struct Instant;

impl Instant {
    pub fn now() -> Self {
        Self
    }

    pub fn elapsed(&self) -> Duration {
        ELAPSED.get()
    }
}

#[derive(Clone, Copy)]
pub enum WaitMode {
    Balanced,
    Spin,
    Sleep,
}

pub struct Backoff;

impl Backoff {
    pub fn start(_: WaitMode) -> Self {
        panic!("no thread of these models has a reason to wait");
    }

    pub fn spin(&self) -> bool {
        true
    }

    pub fn pause(&self) {}
}
