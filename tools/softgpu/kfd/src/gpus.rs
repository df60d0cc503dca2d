//! How the driver's interface names a GPU and its doorbells.

use softgpu_device::topology::FIRST_GPU_ID;
use softgpu_device::{DOORBELL_BYTES, Device};

use crate::{Result, require};

/// Marks an offset for `mmap` as that of doorbells. Any other is a buffer's handle, in pages.
pub const DOORBELL_MARK: u64 = 3 << 62;

/// The device's number for the GPU that has this id.
pub fn gpu_with_id(device: &Device, id: u32) -> Result<usize> {
    let gpu = id.wrapping_sub(FIRST_GPU_ID) as usize;
    require(gpu < device.gpus, libc::EINVAL)?;
    Ok(gpu)
}

pub fn doorbell_offset(gpu: usize) -> u64 {
    DOORBELL_MARK | (gpu as u64 * DOORBELL_BYTES)
}
