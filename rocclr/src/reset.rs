//! Resetting a device, which reaches into every layer.

use crate::device::Device;
use crate::error::Result;
use crate::graph::GraphLedger;
use crate::program::services::reset_heap;
use crate::queue;
use crate::stream::Stream;
use crate::transfer::release_idle_stages;

/// Waits for the device, and then destroys the program's streams and memory, and all that its kernels have allocated.
pub fn reset_device(device: &'static Device) -> Result<()> {
    queue::synchronize(device)?;
    for stream in Stream::all(device) {
        if stream.options().is_ok_and(|options| options.of_program) {
            stream.destroy()?;
        }
    }
    GraphLedger::of(device).reset();
    device.reset_settings();
    release_idle_stages(device.runtime());
    reset_heap(device)?;
    device.free_all_memory()
}
