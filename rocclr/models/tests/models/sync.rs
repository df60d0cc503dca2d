//! The core's `sync`, over loom.

#[path = "../../../src/sync/free_list.rs"]
mod free_list;

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::time::Duration;

pub use free_list::FreeList;
pub use loom::sync::{Arc, atomic};

/// The unit tests check the ranks.
pub mod rank {
    pub const RING_HAND_OVER: u8 = 0;
    pub const SHARED_RING: u8 = 0;
    pub const TIMELINE: u8 = 0;
}

pub type LeafMutex<T> = Mutex<T>;

/// loom's own cannot be made in a `const fn`.
#[derive(Default)]
pub struct Mutex<T, const RANK: u8 = 0> {
    lock: OnceLock<loom::sync::Mutex<()>>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only under the lock.
unsafe impl<T: Send, const RANK: u8> Sync for Mutex<T, RANK> {}

pub struct MutexGuard<'a, T, const RANK: u8 = 0>(&'a mut T, loom::sync::MutexGuard<'a, ()>);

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

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>, _: Option<Duration>) {
        drop(self.0.wait(guard.1));
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }
}
