//! The runtime: HSA, its GPUs, and through them all state of the core.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use platform_pal::hsa::{Agent, Fault, Hsa};

use super::Device;
use super::state::{Key, States};
use crate::error::{Error, ErrorKind, Result};
use crate::log::{self, Level};

pub struct Runtime {
    pub hsa: &'static Hsa,
    /// Set once while starting, since each device points back here.
    devices: OnceLock<Vec<&'static Device>>,
    states: States,
    /// Counts the moments after which the CPU or another agent may have written what a GPU has cached. It is odd
    /// once a timeline has seen it. Until then, a further such moment need not be counted.
    outside_writes: AtomicU64,
    pub(super) has_lost_device: AtomicBool,
    has_seen_page_fault: AtomicBool,
}

/// The bit of [`Runtime::outside_writes`] that a timeline sets.
const SEEN: u64 = 1;

/// The runtime that the APIs share.
static SHARED: OnceLock<Result<&Runtime>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

impl Runtime {
    /// The process's runtime, which starts on first use. With no GPU it fails: nothing is ever emulated unasked.
    #[inline(always)]
    pub fn get() -> Result<&'static Self> {
        Self::running().map_or_else(Self::get_or_start, Ok)
    }

    #[cold]
    fn get_or_start() -> Result<&'static Self> {
        if Self::is_forked() {
            let cause = "the GPU cannot be used in a child forked after its first use";
            return Err(Error::new(ErrorKind::Forked, cause));
        }
        SHARED.get_or_init(Self::start).clone()
    }

    /// The process's runtime, if it has started.
    #[inline(always)]
    pub fn running() -> Option<&'static Self> {
        let runtime = *SHARED.get()?.as_ref().ok()?;
        (!Self::is_forked()).then_some(runtime)
    }

    /// A forked child has none of the parent's threads, queues or GPU memory, and its locks may be held for ever.
    #[inline]
    pub fn is_forked() -> bool {
        FORKED.load(Ordering::Relaxed)
    }

    /// Makes a runtime that shares nothing but HSA with any other. It is never freed.
    pub(crate) fn start() -> Result<&'static Self> {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };

        let hsa = Hsa::start().map_err(|error| Error::new(ErrorKind::NoRuntime, error))?;
        let runtime: &'static Self = Box::leak(Box::new(Self {
            hsa,
            devices: OnceLock::new(),
            states: States::default(),
            outside_writes: AtomicU64::new(0),
            has_lost_device: AtomicBool::new(false),
            has_seen_page_fault: AtomicBool::new(false),
        }));
        let devices = runtime.open_devices()?;
        if devices.is_empty() {
            return Err(Error::new(ErrorKind::NoDevice, "the HSA runtime lists no GPU"));
        }
        runtime.devices.get_or_init(|| devices);
        hsa.handle_faults(Box::new(|agent, fault| runtime.on_fault(agent, fault)))?;
        Ok(runtime)
    }

    fn open_devices(&'static self) -> Result<Vec<&'static Device>> {
        let mut cpus = Vec::new();
        let mut gpus = Vec::new();
        for agent in self.hsa.agents()? {
            if agent.is_cpu()? {
                cpus.push(agent);
            } else if agent.is_gpu()? {
                gpus.push(agent);
            }
        }
        let mut devices = Vec::new();
        for &agent in &gpus {
            match Device::open(self, devices.len(), agent, &cpus, &gpus) {
                Ok(device) => devices.push(device),
                Err(error) => log::write(Level::Notice, error.about("a GPU cannot be used")),
            }
        }
        Ok(devices)
    }

    fn on_fault(&self, agent: Agent, fault: Fault) {
        if matches!(fault, Fault::Memory { .. }) {
            self.has_seen_page_fault.store(true, Ordering::Relaxed);
        }
        if let Some(device) = self.devices().iter().find(|device| device.agent() == agent) {
            device.lose(fault.into());
        }
    }

    /// Every usable GPU, whichever of them an API chooses to show.
    #[inline]
    pub fn devices(&self) -> &[&'static Device] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    /// The GPUs that host memory is mapped to. Each costs page tables, so hidden ones are left out.
    pub(crate) fn agents(&self) -> Vec<Agent> {
        self.agents_among(self.shown_devices())
    }

    /// `devices` has one bit for each.
    pub(crate) fn agents_among(&self, devices: u64) -> Vec<Agent> {
        let among = self.devices().iter().filter(|device| devices & device.bit() != 0);
        among.map(|device| device.agent()).collect()
    }

    pub(crate) fn devices_of(&self, agents: &[Agent]) -> u64 {
        Device::bits(self.devices().iter().copied().filter(|device| agents.contains(&device.agent())))
    }

    /// What a higher layer keeps once for all devices.
    #[inline]
    pub(crate) fn state<T: Any + Default + Send + Sync>(&self, key: &Key<T>) -> &T {
        self.states.get(key)
    }

    /// Makes the next launch of every stream acquire at system scope, and so see what the CPU has written.
    #[inline]
    pub(crate) fn note_outside_writes(&self) {
        if self.outside_writes.load(Ordering::Relaxed) & SEEN != 0 {
            self.outside_writes.fetch_add(1, Ordering::Release);
        }
    }

    /// Differs after a [`note_outside_writes`](Self::note_outside_writes).
    #[inline]
    pub(crate) fn outside_writes(&self) -> u64 {
        let count = self.outside_writes.load(Ordering::Acquire);
        if count & SEEN != 0 { count } else { self.outside_writes.fetch_or(SEEN, Ordering::AcqRel) | SEEN }
    }

    #[inline]
    pub(crate) fn has_lost_device(&self) -> bool {
        self.has_lost_device.load(Ordering::Relaxed)
    }

    /// ROCr reports only the first page fault of a process, so from then on a GPU can stop unannounced.
    pub(crate) fn has_seen_page_fault(&self) -> bool {
        self.has_seen_page_fault.load(Ordering::Relaxed)
    }
}
