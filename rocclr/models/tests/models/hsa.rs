//! Queues and signals, with the memory orders of the HSA calls that the real ones make.

use std::sync::Arc;
use std::time::Duration;

use loom::cell::Cell;
use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use loom::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use loom::thread::yield_now;

use crate::{Device, Result};

pub struct Hsa;
pub struct Block;
pub struct Packet(pub u64);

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

#[derive(Default)]
pub struct Queue {
    write_index: AtomicU64,
    read_index: AtomicU64,
    /// Whether each slot's header is valid, and its body.
    slots: [(AtomicBool, Cell<u64>); Self::SIZE as usize],
}

// SAFETY: loom fails the test if two accesses to a body are not ordered.
unsafe impl Sync for Queue {}

impl Queue {
    pub const SIZE: u64 = 8;

    pub fn size(&self) -> u64 {
        Self::SIZE
    }

    pub fn reserve(&self, count: u64) -> u64 {
        self.write_index.fetch_add(count, Release)
    }

    pub fn read_index(&self) -> u64 {
        self.read_index.load(Acquire)
    }

    pub unsafe fn write(&self, index: u64, packet: &Packet) {
        let (valid, body) = &self.slots[(index % Self::SIZE) as usize];
        body.set(packet.0);
        assert!(!valid.swap(true, Release), "a live packet was overwritten");
    }

    pub fn ring(&self, _: u64) {}

    /// The GPU's side: waits for the next packet, and frees its slot.
    pub fn process(&self) -> u64 {
        let index = self.read_index.load(Relaxed);
        let (valid, body) = &self.slots[(index % Self::SIZE) as usize];
        while !valid.load(Acquire) {
            yield_now();
        }
        let packet = body.get();
        valid.store(false, Relaxed);
        self.read_index.store(index + 1, Release);
        packet
    }
}
