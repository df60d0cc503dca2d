//! Pooled completion signals.
//!
//! A signal may be armed again only after its producer and every consumer have finished. So each of them holds an
//! `Arc<Fence>`, and only the last one to let go returns the signal to the pool.

use std::mem::ManuallyDrop;
use std::time::Duration;

use platform_pal::hsa::{Hsa, Signal};

use crate::sync::{Backoff, Mutex, Shelf};
use crate::{Device, Error, ErrorKind, Result};

/// Our share of the 4096 signals of a process that can interrupt. Further fences are polled.
const INTERRUPTING: usize = 2048;
/// A fault fires no signal, so a sleeping thread must look up now and then.
const FAULT_CHECK: Duration = Duration::from_millis(100);

pub struct SignalPool {
    interrupting_made: Mutex<usize>,
    interrupting: Shelf<Signal>,
    polled: Shelf<Signal>,
}

impl SignalPool {
    pub const fn new() -> Self {
        Self {
            interrupting_made: Mutex::new(0),
            interrupting: Shelf::new(INTERRUPTING),
            polled: Shelf::new(1024),
        }
    }

    /// A signal, and whether it interrupts.
    fn take(&self, hsa: &'static Hsa) -> Result<(Signal, bool)> {
        if let Some(signal) = self.interrupting.take() {
            return Ok((signal, true));
        }
        let mut made = self.interrupting_made.lock();
        if *made == INTERRUPTING {
            drop(made);
            return Ok((self.polled.take().map_or_else(|| Signal::polled(hsa, 1), Ok)?, false));
        }
        let signal = Signal::interrupting(hsa, 1)?;
        *made += 1;
        Ok((signal, true))
    }
}

/// A signal that goes from 1 to 0 once.
pub struct Fence {
    signal: ManuallyDrop<Signal>,
    interrupts: bool,
    pool: &'static SignalPool,
}

impl Fence {
    pub fn new(device: &Device) -> Result<Self> {
        let pool = device.signal_pool();
        let (signal, interrupts) = pool.take(device.agent().hsa())?;
        let mut fence = Self { signal: ManuallyDrop::new(signal), interrupts, pool };
        fence.rearm();
        Ok(fence)
    }

    #[inline]
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    #[inline]
    pub fn rearm(&mut self) {
        self.signal.rearm(1);
    }

    #[inline]
    pub fn has_fired(&self, device: &Device) -> bool {
        let value = self.signal.load();
        if value < 0 {
            device.lose(Error::new(ErrorKind::DeviceFault, "a copy engine reported a failure"));
        }
        value == 0
    }

    pub fn wait(&self, device: &Device) -> Result<()> {
        if self.has_fired(device) {
            return Ok(());
        }
        let backoff = Backoff::start();
        while !self.has_fired(device) {
            device.check()?;
            if !self.interrupts {
                backoff.pause();
            } else if !backoff.spin() {
                self.signal.wait_below(1, FAULT_CHECK);
            }
        }
        Ok(())
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let signal = unsafe { ManuallyDrop::take(&mut self.signal) };
        if self.interrupts { &self.pool.interrupting } else { &self.pool.polled }.put(signal);
    }
}
