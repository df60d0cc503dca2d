//! The core's `sync`, over loom.

#[path = "../../../src/sync/shelf.rs"]
mod shelf;

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

pub use loom::sync::{Arc, atomic};
pub use shelf::Shelf;

/// loom's own cannot be made in a `const fn`.
#[derive(Default)]
pub struct Mutex<T> {
    lock: OnceLock<loom::sync::Mutex<()>>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only under the lock.
unsafe impl<T: Send> Sync for Mutex<T> {}

pub struct MutexGuard<'a, T>(&'a mut T, loom::sync::MutexGuard<'a, ()>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self { lock: OnceLock::new(), value: UnsafeCell::new(value) }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let held = self.lock.get_or_init(Default::default).lock().unwrap();
        // SAFETY: the lock is held for as long as the reference lives.
        MutexGuard(unsafe { &mut *self.value.get() }, held)
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0
    }
}

pub struct Backoff;

impl Backoff {
    pub fn start() -> Self {
        Self
    }

    pub fn spin(&self) -> bool {
        false
    }

    pub fn pause(&self) {
        loom::thread::yield_now();
    }
}
