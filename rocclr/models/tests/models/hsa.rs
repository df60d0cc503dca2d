//! Queues and signals, with the memory orders of the HSA calls that the real ones make.

use std::sync::Arc;
use std::time::Duration;

use loom::sync::atomic::AtomicI64;
use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use loom::thread::yield_now;

use crate::device::Device;
use crate::error::Result;

pub struct Hsa;
pub struct Block;

#[derive(Clone)]
pub struct Signal(Arc<AtomicI64>);

impl Signal {
    pub fn interrupting(_: &Hsa, value: i64) -> Result<Self> {
        Ok(Self(Arc::new(AtomicI64::new(value))))
    }

    pub fn polled(hsa: &Hsa, value: i64) -> Result<Self> {
        Self::interrupting(hsa, value)
    }

    pub fn load(&self) -> i64 {
        self.0.load(Acquire)
    }

    pub fn rearm(&mut self, value: i64) {
        self.0.store(value, Relaxed);
    }

    pub fn wait_below(&self, _: i64, _: Duration) {
        yield_now();
    }

    pub fn packet_times(&self, _: &Device) -> Result<[u64; 2]> {
        Ok([0; 2])
    }

    /// The GPU's side.
    pub fn fire(&self) {
        assert_eq!(self.0.fetch_sub(1, Release), 1, "the signal was not armed");
    }
}
