//! A device that never fails.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::OnceLock;

use crate::error::Error;
use crate::hsa::Hsa;

pub struct Key<T>(PhantomData<fn() -> T>);

impl<T> Key<T> {
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

/// It is its own runtime.
pub struct Device {
    pub hsa: &'static Hsa,
    state: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Device {
    pub fn new() -> &'static Self {
        Box::leak(Box::new(Self { hsa: &Hsa, state: OnceLock::new() }))
    }

    pub fn runtime(&self) -> &'static Self {
        // SAFETY: `new` leaks every device.
        unsafe { &*std::ptr::from_ref(self) }
    }

    pub fn state<T: Any + Default + Send + Sync>(&self, _: &Key<T>) -> &T {
        self.state.get_or_init(|| Box::<T>::default()).downcast_ref().unwrap()
    }

    pub fn agent(&self) -> &Self {
        self
    }

    pub fn lose(&self, _: Error) {
        panic!("the device was lost");
    }
}
