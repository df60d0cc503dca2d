//! Choosing, asking about and configuring devices.

mod attributes;
mod properties;
mod select;
mod visible;

use std::sync::atomic::AtomicU32;

pub use attributes::*;
pub use properties::*;
use rocclr::Device;
pub use select::*;
pub(crate) use visible::visible_devices;

/// What HIP keeps for each visible device.
pub struct DeviceState {
    pub(crate) device: &'static Device,
    flags: AtomicU32,
    pub(crate) pools: crate::memory::DevicePools,
}

impl DeviceState {
    pub(crate) fn new(device: &'static Device) -> Self {
        Self { device, pools: Default::default(), flags: AtomicU32::new(hip_sys::hipDeviceScheduleSpin) }
    }
}
