//! A device that never fails. It is also its own runtime, chip and policy.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::hsa::{Gpu, Hsa, Scope};
use crate::queue::{Queues, Watcher};
use crate::sync::WaitMode;

pub mod settings {
    pub struct Settings {
        pub rings: usize,
    }

    pub fn settings() -> Settings {
        Settings { rings: 1 }
    }
}

pub struct Key<T>(PhantomData<fn() -> T>);

impl<T> Key<T> {
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

pub struct Device {
    pub hsa: &'static Hsa,
    pub gpu: Gpu,
    pub watcher: Watcher,
    pub queues: Queues,
    pub info: Info,
    pub policy: Policy,
    state: OnceLock<Box<dyn Any + Send + Sync>>,
}

pub type Runtime = Device;

pub struct Info {
    pub chip: Chip,
}

pub struct Chip {
    pub dispatch_acquire: Scope,
}

pub struct Policy {
    pub launch_arguments: ArgumentMemory,
}

#[derive(Clone, Copy)]
pub struct ArgumentMemory;

impl ArgumentMemory {
    pub unsafe fn flush(&self, _: *mut u8) {}
}

impl Device {
    pub fn new() -> &'static Self {
        Box::leak(Box::new(Self {
            hsa: &Hsa,
            gpu: Gpu::default(),
            watcher: Watcher::default(),
            queues: Queues::default(),
            info: Info { chip: Chip { dispatch_acquire: Scope::Agent } },
            policy: Policy { launch_arguments: ArgumentMemory },
            state: OnceLock::new(),
        }))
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

    pub fn wait_mode(&self) -> WaitMode {
        WaitMode::Balanced
    }

    pub fn outside_writes(&self) -> u64 {
        0
    }

    pub fn note_outside_writes(&self) {}

    pub fn check(&self) -> Result<()> {
        Ok(())
    }

    pub fn is_lost(&self) -> bool {
        false
    }

    pub fn lose(&self, cause: Error) {
        panic!("the device was lost: {cause:?}");
    }
}
