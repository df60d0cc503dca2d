//! Locks, whose order is in [`rank`], and the pace of waiting.

mod backoff;
mod free_list;
mod lock;
pub mod rank;

// `models` compiles some files against its own versions of these.
pub use std::sync::{Arc, atomic};
pub use std::time::Instant;

pub use backoff::{Backoff, WaitMode};
pub use free_list::FreeList;
pub use lock::{Condvar, Lazy, Mutex, MutexGuard, RwLock};

/// A mutex under which nothing else is locked.
pub type LeafMutex<T> = Mutex<T, { rank::LEAF }>;
