//! Pooled completion signals.
//!
//! A signal may be armed again only after its producer and every consumer have finished. So each of them holds an
//! `Arc<Fence>`, and only the last one to let go returns the signal to the pool.

use std::mem::ManuallyDrop;

use platform_pal::hsa::{Hsa, Signal};

use crate::device::{Device, Key};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{FreeList, LeafMutex};

/// Our share of the 4096 signals of a process that can interrupt. Further fences are polled.
const INTERRUPTING: usize = 2048;

/// All devices share it, since the limit on interrupts is the process's.
#[derive(Default)]
struct SignalPool {
    interrupting_made: LeafMutex<usize>,
    interrupting: FreeList<Signal>,
    polled: FreeList<Signal, 1024>,
}

impl SignalPool {
    fn of(device: &Device) -> &'static Self {
        static KEY: Key<SignalPool> = Key::new();
        device.runtime().state(&KEY)
    }

    /// `None` if we have had our share.
    fn take_interrupting(&self, hsa: &'static Hsa) -> Result<Option<Signal>> {
        if let Some(signal) = self.interrupting.take() {
            return Ok(Some(signal));
        }
        let mut made = self.interrupting_made.lock();
        if *made == INTERRUPTING {
            return Ok(None);
        }
        let signal = Signal::interrupting(hsa, 1)?;
        *made += 1;
        Ok(Some(signal))
    }

    fn take_polled(&self, hsa: &'static Hsa) -> Result<Signal> {
        match self.polled.take() {
            Some(signal) => Ok(signal),
            None => Ok(Signal::polled(hsa, 1)?),
        }
    }
}

/// A signal that goes from 1 to 0 once.
pub struct Fence {
    signal: ManuallyDrop<Signal>,
    interrupts: bool,
    /// The device whose work fires it.
    device: &'static Device,
}

impl Fence {
    /// One that `may_be_awaited` by a sleeping thread raises an interrupt, if the process has any left.
    pub fn new(device: &'static Device, may_be_awaited: bool) -> Result<Self> {
        let pool = SignalPool::of(device);
        let hsa = device.runtime().hsa;
        let interrupting = if may_be_awaited { pool.take_interrupting(hsa)? } else { None };
        let interrupts = interrupting.is_some();
        let signal = match interrupting {
            Some(signal) => signal,
            None => pool.take_polled(hsa)?,
        };
        let mut fence = Self { signal: ManuallyDrop::new(signal), interrupts, device };
        fence.rearm();
        Ok(fence)
    }

    #[inline]
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    #[inline]
    pub fn interrupts(&self) -> bool {
        self.interrupts
    }

    #[inline]
    pub fn device(&self) -> &'static Device {
        self.device
    }

    #[inline]
    pub fn rearm(&mut self) {
        self.signal.rearm(1);
    }

    #[inline]
    pub fn has_fired(&self) -> bool {
        let value = self.signal.load();
        if value < 0 {
            self.device.lose(Error::new(ErrorKind::DeviceFault, "a copy engine reported a failure"));
        }
        value == 0
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let signal = unsafe { ManuallyDrop::take(&mut self.signal) };
        let pool = SignalPool::of(self.device);
        if self.interrupts { pool.interrupting.put(signal) } else { pool.polled.put(signal) }
    }
}
