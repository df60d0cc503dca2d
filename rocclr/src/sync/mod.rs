//! Locks and waiting.
//!
//! Lock order: an API object (a graph, an event), then one stream, then any leaf: the roster, followers, shelves,
//! rings and the address map. No thread holds two streams, and none waits for the GPU, loads code or runs a user's
//! function while it holds a stream or a leaf.

mod shelf;

// `models` compiles some files against loom's versions of these.
use std::sync::{self, OnceLock, PoisonError, RwLockReadGuard, RwLockWriteGuard};
pub use std::sync::{Arc, MutexGuard, atomic};
use std::thread;
use std::time::{Duration, Instant};

pub use shelf::Shelf;

/// A mutex that outlives a panic: that is reported at the C ABI, and later calls must still work.
#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// As [`Mutex`], for what is mostly read.
#[derive(Debug, Default)]
pub struct RwLock<T>(sync::RwLock<T>);

impl<T> RwLock<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::RwLock::new(value))
    }

    #[inline]
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Paces a wait: it yields for about the length of a small kernel, and then sleeps for ever longer.
pub struct Backoff(Instant);

impl Backoff {
    const SPIN: Duration = Duration::from_micros(50);
    const LONGEST_SLEEP: Duration = Duration::from_millis(5);

    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// Yields, unless the wait has gone on long enough that the caller should sleep.
    pub fn spin(&self) -> bool {
        let spins = self.0.elapsed() < Self::SPIN;
        if spins {
            thread::yield_now();
        }
        spins
    }

    /// For a condition that nothing announces. Oversleeps by at most an eighth of the wait.
    pub fn pause(&self) {
        if !self.spin() {
            thread::sleep((self.0.elapsed() / 8).min(Self::LONGEST_SLEEP));
        }
    }
}

/// A value that one thread makes on first use. After a failure, the next use tries again.
pub struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }

    #[inline]
    pub fn get_or_make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.get().map_or_else(|| self.make(make), Ok)
    }

    #[cold]
    fn make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _making = self.making.lock();
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self::new()
    }
}
