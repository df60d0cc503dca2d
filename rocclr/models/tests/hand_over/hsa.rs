//! Packets, signals, and a GPU that runs each ring in order.

use std::collections::VecDeque;
use std::time::Duration;

use loom::sync::atomic::AtomicI64;
use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::device::Device;
use crate::error::Result;
use crate::sync::Mutex;

pub struct Hsa;
pub struct Block;

#[derive(Clone, Copy, Debug, Default)]
pub enum Priority {
    #[default]
    Normal,
}

#[derive(Clone, Copy)]
pub enum Scope {
    None,
    Agent,
    System,
}

#[derive(Clone, Copy)]
pub struct Signal(&'static AtomicI64);

impl Signal {
    pub fn polled(_: &Hsa, value: i64) -> Result<Self> {
        Ok(Self(Box::leak(Box::new(AtomicI64::new(value)))))
    }

    pub fn interrupting(hsa: &Hsa, value: i64) -> Result<Self> {
        Self::polled(hsa, value)
    }

    pub fn load(&self) -> i64 {
        self.0.load(Acquire)
    }

    pub fn store(&self, value: i64) {
        self.0.store(value, Release);
    }

    pub fn rearm(&mut self, value: i64) {
        self.0.store(value, Relaxed);
    }

    pub fn wait_below(&self, _: i64, _: Duration) {}

    pub fn packet_times(&self, _: &Device) -> Result<[u64; 2]> {
        Ok([0; 2])
    }
}

#[derive(Clone, Copy, Default)]
pub struct Packet {
    kernel: Option<u32>,
    after: [Option<Signal>; Self::DEPENDENCIES],
    completion: Option<Signal>,
}

impl Packet {
    pub const DEPENDENCIES: usize = 5;

    pub fn kernel(number: u32) -> Self {
        Self { kernel: Some(number), ..Self::default() }
    }

    /// Makes the kernel spin until the signal is 0.
    pub fn ending_with(self, signal: &Signal) -> Self {
        Self { kernel: self.kernel, ..Self::barrier(&[signal]) }
    }

    pub fn barrier(after: &[&Signal]) -> Self {
        Self { after: std::array::from_fn(|index| after.get(index).copied().copied()), ..Self::default() }
    }

    pub fn signalling(self, signal: &Signal) -> Self {
        Self { completion: Some(*signal), ..self }
    }

    pub fn fenced(self, _: Scope, _: Scope) -> Self {
        self
    }

    pub fn acquiring_system(self) -> Self {
        self
    }

    pub fn unordered(self) -> Self {
        self
    }
}

/// One thread at a time runs it.
#[derive(Default)]
pub struct Gpu {
    rings: Mutex<Vec<VecDeque<Packet>>>,
    kernels_run: Mutex<Vec<u32>>,
}

impl Gpu {
    pub fn add_ring(&self) -> usize {
        let mut rings = self.rings.lock();
        rings.push(VecDeque::new());
        rings.len() - 1
    }

    pub fn publish(&self, ring: usize, packets: &[Packet]) {
        self.rings.lock()[ring].extend(packets);
    }

    /// Runs what can run. False if nothing could.
    pub fn run(&self) -> bool {
        let mut has_run = false;
        let rings = self.rings.lock().len();
        for ring in 0..rings {
            while let Some(packet) = self.next_packet(ring) {
                self.kernels_run.lock().extend(packet.kernel);
                if let Some(signal) = packet.completion {
                    assert_eq!(signal.0.fetch_sub(1, Release), 1, "the signal was not armed");
                }
                has_run = true;
            }
        }
        has_run
    }

    fn next_packet(&self, ring: usize) -> Option<Packet> {
        let head = self.rings.lock()[ring].front().copied()?;
        let is_ready = head.after.iter().flatten().all(|signal| signal.load() == 0);
        if is_ready { self.rings.lock()[ring].pop_front() } else { None }
    }

    pub fn kernels_run(&self) -> Vec<u32> {
        self.kernels_run.lock().clone()
    }
}
