//! A device that never fails.

use crate::fence::SignalPool;
use crate::hsa::Hsa;
use crate::sync::Mutex;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error;

pub enum ErrorKind {
    DeviceFault,
    OutOfMemory,
}

impl Error {
    pub fn new(_: ErrorKind, _: &str) -> Self {
        Self
    }
}

pub struct Device {
    signals: &'static SignalPool,
    /// Held while the GPU has progress to make.
    pub busy: Mutex<()>,
}

impl Device {
    pub fn new() -> &'static Self {
        Box::leak(Box::new(Self { signals: Box::leak(Box::new(SignalPool::new())), busy: Mutex::new(()) }))
    }

    pub fn signal_pool(&self) -> &'static SignalPool {
        self.signals
    }

    pub fn agent(&self) -> &Self {
        self
    }

    pub fn hsa(&self) -> &'static Hsa {
        &Hsa
    }

    pub fn check(&self) -> Result<()> {
        Ok(())
    }

    pub fn lose(&self, _: Error) {
        panic!("the device was lost");
    }

    /// Blocks after one look, since loom would alternate between two spinning threads for ever.
    pub fn poll_until(&self, mut done: impl FnMut() -> bool) -> Result<()> {
        while !done() {
            drop(self.busy.lock());
        }
        Ok(())
    }
}
