//! Pooled completion signals.
//!
//! A signal may be armed again only after its producer and every consumer have finished. So each of them holds an
//! `Arc<Fence>`, and only the last one to let go returns the signal to the pool.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use platform_pal::hsa::Signal;

use crate::sync::{Backoff, Shelf};
use crate::{Device, Error, ErrorKind, Result};

/// Our share of the 4096 signals of a process that can interrupt. Further fences are polled.
const INTERRUPTING: usize = 2048;
/// A fault fires no signal, so a sleeping thread must look up now and then.
const FAULT_CHECK: Duration = Duration::from_millis(100);

static CREATED: AtomicUsize = AtomicUsize::new(0);
static IDLE_INTERRUPTING: Shelf<Signal> = Shelf::new(INTERRUPTING);
static IDLE_POLLED: Shelf<Signal> = Shelf::new(1024);

/// A signal that goes from 1 to 0 once.
pub struct Fence {
    signal: ManuallyDrop<Signal>,
    interrupts: bool,
}

impl Fence {
    pub fn new(device: &Device) -> Result<Self> {
        let hsa = device.agent().hsa();
        let claim = |count| (count < INTERRUPTING).then_some(count + 1);
        let (signal, interrupts) = if let Some(signal) = IDLE_INTERRUPTING.take() {
            (signal, true)
        } else if CREATED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_ok() {
            (Signal::interrupting(hsa, 1)?, true)
        } else {
            (IDLE_POLLED.take().map_or_else(|| Signal::polled(hsa, 1), Ok)?, false)
        };
        let mut fence = Self { signal: ManuallyDrop::new(signal), interrupts };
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
        if self.interrupts { &IDLE_INTERRUPTING } else { &IDLE_POLLED }.put(signal);
    }
}
