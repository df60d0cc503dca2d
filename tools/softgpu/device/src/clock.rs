//! The system's clock and the GPU's. Signals hold GPU ticks, and the API hands out system ticks.

use std::time::Duration;

use crate::Device;

pub const GPU_HZ: u64 = softgpu_engine::WALL_CLOCK_HZ;
const NANOSECOND_HZ: u64 = 1_000_000_000;

fn boot_nanoseconds() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
    now.tv_sec as u64 * NANOSECOND_HZ + now.tv_nsec as u64
}

pub fn gpu_ticks() -> u64 {
    boot_nanoseconds() / (NANOSECOND_HZ / GPU_HZ)
}

impl Device {
    fn tick_nanoseconds(&self) -> u64 {
        if self.profile.slow_clock { 40 } else { 1 }
    }

    pub fn system_hz(&self) -> u64 {
        NANOSECOND_HZ / self.tick_nanoseconds()
    }

    pub fn system_ticks(&self) -> u64 {
        boot_nanoseconds() / self.tick_nanoseconds()
    }

    pub fn to_system_ticks(&self, gpu_ticks: u64) -> u64 {
        gpu_ticks.wrapping_mul(NANOSECOND_HZ / GPU_HZ) / self.tick_nanoseconds()
    }

    pub fn duration_of(&self, system_ticks: u64) -> Duration {
        Duration::from_nanos(system_ticks.saturating_mul(self.tick_nanoseconds()))
    }
}
