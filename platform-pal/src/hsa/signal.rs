//! Signals, through which the host and a GPU wait for each other.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use hsa_sys::*;

use super::{Agent, Hsa, Result, call};

/// An HSA signal. A packet holds only the raw handle, so whoever publishes one keeps the `Signal` until that
/// packet completes.
#[derive(Debug)]
pub struct Signal {
    hsa: &'static Hsa,
    pub(super) raw: hsa_signal_t,
}

impl Signal {
    /// A signal that can wake a sleeping thread. A process has only 4096 of those; later ones make waits spin.
    pub fn interrupting(hsa: &'static Hsa, value: i64) -> Result<Self> {
        Self::create(hsa, value, 0)
    }

    /// A signal that raises no interrupt, so the host can only poll it.
    pub fn polled(hsa: &'static Hsa, value: i64) -> Result<Self> {
        Self::create(hsa, value, HSA_AMD_SIGNAL_AMD_GPU_ONLY.into())
    }

    fn create(hsa: &'static Hsa, value: i64, attributes: u64) -> Result<Self> {
        let mut raw = hsa_signal_t::default();
        // SAFETY: zero consumers permits a null list, and `raw` is writable.
        unsafe { call!(hsa, hsa_amd_signal_create(value, 0, ptr::null(), attributes, &mut raw)) }?;
        Ok(Self { hsa, raw })
    }

    /// What device code knows the signal by.
    pub fn handle(&self) -> u64 {
        self.raw.handle
    }

    #[inline]
    pub fn load(&self) -> i64 {
        // SAFETY: the handle is live.
        unsafe { (self.hsa.api.hsa_signal_load_scacquire)(self.raw) }
    }

    /// Sets the value and wakes whoever waits.
    pub fn store(&self, value: i64) {
        // SAFETY: the handle is live.
        unsafe { (self.hsa.api.hsa_signal_store_screlease)(self.raw, value) }
    }

    /// Readies a signal that nothing else refers to for another use.
    #[inline]
    pub fn rearm(&mut self, value: i64) {
        // SAFETY: the handle is live.
        unsafe { (self.hsa.api.hsa_signal_silent_store_relaxed)(self.raw, value) }
    }

    /// Sleeps until the value is below `bound`, and returns it. May return early.
    pub fn wait_below(&self, bound: i64, timeout: Duration) -> i64 {
        self.wait(HSA_SIGNAL_CONDITION_LT, bound, timeout)
    }

    /// Sleeps until the value is not `seen`, and returns it. May return early.
    pub fn wait_for_change(&self, seen: i64, timeout: Duration) -> i64 {
        self.wait(HSA_SIGNAL_CONDITION_NE, seen, timeout)
    }

    /// Has HSA's own thread call `announce` once, when the value is below `bound`. It must not wait. The signal must
    /// be an interrupting one.
    ///
    /// This is the only way to wait for several signals. `hsa_amd_signal_wait_any` writes past a heap block when any
    /// but the first is met, from ROCr 6.4 until ROCm/rocm-systems#8564.
    ///
    /// # Safety
    /// The signal must live, and must not be armed again, until `announce` is called.
    pub unsafe fn announce_below<F: FnOnce() + Send + 'static>(&self, bound: i64, announce: F) -> Result<()> {
        unsafe extern "C" fn handle<F: FnOnce()>(_value: i64, announce: *mut c_void) -> bool {
            // SAFETY: this is the box that was registered, and HSA calls no handler again that has returned false.
            crate::ffi::guard(unsafe { Box::from_raw(announce.cast::<F>()) });
            false
        }
        let announce = Box::into_raw(Box::new(announce));
        // SAFETY: the caller keeps the signal. The handler owns the box, unless HSA refuses it.
        unsafe {
            let condition = HSA_SIGNAL_CONDITION_LT;
            call!(
                self.hsa,
                hsa_amd_signal_async_handler(self.raw, condition, bound, Some(handle::<F>), announce.cast())
            )
            .inspect_err(|_| drop(Box::from_raw(announce)))
        }
    }

    /// When the completed packet that carried this signal began and ended, in nanoseconds of [`Hsa::now`].
    pub fn packet_times(&self, agent: Agent) -> Result<[u64; 2]> {
        let mut times = hsa_amd_profiling_dispatch_time_t::default();
        // SAFETY: the handle is live, and `times` is writable.
        unsafe { call!(self.hsa, hsa_amd_profiling_get_dispatch_time(agent.raw, self.raw, &mut times)) }?;
        Ok([times.start, times.end].map(|ticks| self.hsa.nanoseconds(ticks)))
    }

    fn wait(&self, condition: hsa_signal_condition_t, value: i64, timeout: Duration) -> i64 {
        let ticks = self.hsa.ticks(timeout);
        // SAFETY: the handle is live.
        unsafe {
            (self.hsa.api.hsa_signal_wait_scacquire)(
                self.raw,
                condition,
                value,
                ticks,
                HSA_WAIT_STATE_BLOCKED,
            )
        }
    }
}

/// A count and a list, for the calls that wait for signals. An empty list must be null, which an empty slice is not.
pub(super) fn dependencies(after: Option<&Signal>) -> (u32, *const hsa_signal_t) {
    after.map_or((0, ptr::null()), |signal| (1, &raw const signal.raw))
}

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: we are the handle's only owner, and publishing a packet is `unsafe` because its caller must
        // keep a signal alive while a packet names it.
        unsafe { (self.hsa.api.hsa_signal_destroy)(self.raw) };
    }
}
