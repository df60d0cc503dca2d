//! The standard locks with a [rank](super::rank). They outlive a panic: that is reported at the C ABI, and later
//! calls must still work.

use std::ops::{Deref, DerefMut};
use std::sync::{self, PoisonError};
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::rank::{API, Held, LEAF, Rank};

#[derive(Debug, Default)]
pub struct Mutex<T, const RANK: Rank = API>(sync::Mutex<T>);

pub type MutexGuard<'a, T, const RANK: Rank = API> = Guard<sync::MutexGuard<'a, T>, RANK>;

/// One of the standard guards, counted among the locks that its thread holds.
pub struct Guard<G, const RANK: Rank> {
    inner: G,
    held: Held<RANK>,
}

impl<T, const RANK: Rank> Mutex<T, RANK> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn lock(&self) -> MutexGuard<'_, T, RANK> {
        let held = Held::new();
        Guard { inner: self.0.lock().unwrap_or_else(PoisonError::into_inner), held }
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a moment at which whoever else holds the lock takes no other under it, whatever its rank allows.
    #[inline]
    pub fn lock_as_leaf(&self) -> MutexGuard<'_, T, LEAF> {
        let held = Held::new();
        Guard { inner: self.0.lock().unwrap_or_else(PoisonError::into_inner), held }
    }
}

/// As [`Mutex`], for what is mostly read.
#[derive(Debug, Default)]
pub struct RwLock<T, const RANK: Rank = API>(sync::RwLock<T>);

impl<T, const RANK: Rank> RwLock<T, RANK> {
    pub const fn new(value: T) -> Self {
        Self(sync::RwLock::new(value))
    }

    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn read(&self) -> Guard<sync::RwLockReadGuard<'_, T>, RANK> {
        let held = Held::new();
        Guard { inner: self.0.read().unwrap_or_else(PoisonError::into_inner), held }
    }

    #[cfg_attr(debug_assertions, track_caller)]
    pub fn write(&self) -> Guard<sync::RwLockWriteGuard<'_, T>, RANK> {
        let held = Held::new();
        Guard { inner: self.0.write().unwrap_or_else(PoisonError::into_inner), held }
    }
}

impl<G: Deref, const RANK: Rank> Deref for Guard<G, RANK> {
    type Target = G::Target;

    #[inline]
    fn deref(&self) -> &G::Target {
        &self.inner
    }
}

impl<G: DerefMut, const RANK: Rank> DerefMut for Guard<G, RANK> {
    #[inline]
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.inner
    }
}

#[derive(Debug, Default)]
pub struct Condvar(sync::Condvar);

impl Condvar {
    /// Sleeps until notified, or for `timeout` if there is one. May return early.
    pub fn wait<'a, T, const RANK: Rank>(
        &self,
        guard: MutexGuard<'a, T, RANK>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, T, RANK> {
        let Guard { inner, held } = guard;
        let inner = match timeout {
            Some(timeout) => self.0.wait_timeout(inner, timeout).unwrap_or_else(PoisonError::into_inner).0,
            None => self.0.wait(inner).unwrap_or_else(PoisonError::into_inner),
        };
        Guard { inner, held }
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }
}

/// A value that one thread makes on first use, under a lock of this rank. After a failure, the next use tries again.
pub struct Lazy<T, const RANK: Rank = API>(OnceCell<T>);

impl<T, const RANK: Rank> Lazy<T, RANK> {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    pub fn made(value: T) -> Self {
        Self(OnceCell::with_value(value))
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    pub fn into_inner(self) -> Option<T> {
        self.0.into_inner()
    }

    #[inline]
    pub fn get_or_make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.0.get_or_try_init(|| {
            let _held = Held::<RANK>::new();
            make()
        })
    }
}

impl<T, const RANK: Rank> Default for Lazy<T, RANK> {
    fn default() -> Self {
        Self::new()
    }
}
