//! Room for the state of the layers above. A device or a runtime owns it without knowing its types, so no import
//! runs upward and nothing lives in a static.

use std::any::Any;
use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most keys that the crate may declare.
const KEYS: usize = 32;

/// Names one piece of state. A layer declares it as a static: `static KEY: Key<Rings> = Key::new()`.
pub struct Key<T> {
    index: OnceLock<usize>,
    state: PhantomData<fn(T) -> T>,
}

impl<T> Key<T> {
    #[allow(clippy::new_without_default, reason = "keys are statics")]
    pub const fn new() -> Self {
        Self { index: OnceLock::new(), state: PhantomData }
    }
}

#[derive(Default)]
pub(super) struct States([OnceLock<Box<dyn Any + Send + Sync>>; KEYS]);

impl States {
    #[inline(always)]
    pub fn get<T: Any + Default + Send + Sync>(&self, key: &Key<T>) -> &T {
        let index = *key.index.get_or_init(next_index);
        let state = self.0[index].get_or_init(|| Box::<T>::default());
        // SAFETY: only this key has the index, so the state was made here, as a `T`. Asking it would cost a call.
        unsafe { &*ptr::from_ref(&**state).cast::<T>() }
    }
}

fn next_index() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}
