//! Starting the runtime, once and as late as possible.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use platform_pal::hsa::{Agent, Fault, Hsa};

use crate::log::{self, Level};
use crate::memory::AddressMap;
use crate::{Device, Error, ErrorKind, Result};

pub struct Runtime {
    pub hsa: &'static Hsa,
    /// Every usable GPU, whichever of them an API chooses to show.
    pub devices: Vec<&'static Device>,
    pub memory: AddressMap,
}

static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

impl Runtime {
    /// Starts the runtime on first use. With no GPU it fails: nothing is ever emulated unasked.
    #[inline]
    pub fn get() -> Result<&'static Self> {
        if Self::is_forked() {
            return Err(Error::new(
                ErrorKind::Forked,
                "the GPU cannot be used in a child forked after its first use",
            ));
        }
        RUNTIME.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    /// The runtime, if it is running in this process.
    pub fn running() -> Option<&'static Self> {
        RUNTIME.get()?.as_ref().ok().filter(|_| !Self::is_forked())
    }

    /// A forked child has none of the parent's threads, queues or GPU memory, and its locks may be held for ever.
    #[inline]
    pub fn is_forked() -> bool {
        FORKED.load(Ordering::Relaxed)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.devices.iter().try_for_each(|device| device.synchronize())
    }

    pub(crate) fn agents(&self) -> Vec<Agent> {
        self.devices.iter().map(|device| device.agent()).collect()
    }

    fn start() -> Result<Self> {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };

        let hsa = Hsa::start().map_err(|error| Error::new(ErrorKind::NoRuntime, error))?;
        let (mut cpus, mut gpus, mut devices) = (Vec::new(), Vec::new(), Vec::new());
        for agent in hsa.agents()? {
            cpus.extend(agent.is_cpu()?.then_some(agent));
            gpus.extend(agent.is_gpu()?.then_some(agent));
        }
        for &agent in &gpus {
            match Device::open(devices.len(), agent, &cpus, &gpus) {
                Ok(device) => devices.push(device),
                Err(error) => log::write(Level::Notice, error.about("a GPU cannot be used")),
            }
        }
        if devices.is_empty() {
            return Err(Error::new(ErrorKind::NoDevice, "the HSA runtime lists no GPU"));
        }
        hsa.handle_faults(on_fault)?;
        Ok(Self { hsa, devices, memory: AddressMap::default() })
    }
}

fn on_fault(agent: Agent, fault: Fault) {
    let devices = Runtime::running().map_or(&[][..], |runtime| &runtime.devices);
    for device in devices.iter().filter(|device| device.agent() == agent) {
        device.lose(fault.clone().into());
    }
}
