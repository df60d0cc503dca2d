//! Reading the times that packets and copies leave in their completion signals.

use super::Signal;
use crate::strict::Stamp;
use crate::{Device, Result, require};

impl Device {
    /// When the packet that completed a signal started and ended, in system ticks.
    pub fn dispatch_time(&self, signal: &Signal) -> [u64; 2] {
        if let Some(strict) = self.strict() {
            strict.timestamp_read(signal, Stamp::Packet);
        }
        signal.timestamps().map(|ticks| self.to_system_ticks(ticks))
    }

    /// The same for a copy. It fails for a signal that no timed copy has completed.
    pub fn copy_time(&self, signal: &Signal) -> Result<[u64; 2]> {
        if let Some(strict) = self.strict() {
            strict.timestamp_read(signal, Stamp::Copy);
        }
        require(signal.has_timed_copy(), hsa_sys::HSA_STATUS_ERROR)?;
        Ok(signal.timestamps().map(|ticks| self.to_system_ticks(ticks)))
    }
}
