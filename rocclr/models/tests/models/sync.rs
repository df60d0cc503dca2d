//! The core's `sync`, over loom.

#[path = "../../../src/sync/free_list.rs"]
mod free_list;

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

pub use free_list::FreeList;
pub use loom::sync::{Arc, atomic};

pub type LeafMutex<T> = Mutex<T>;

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

    pub fn lock_as_leaf(&self) -> MutexGuard<'_, T> {
        self.lock()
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
