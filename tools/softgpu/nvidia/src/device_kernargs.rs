//! A copy of a dispatch's packet and kernargs in device memory.
//!
//! Most kernels read both from their CUDA parameters. One that takes their address, or whose kernargs do not fit there,
//! needs them in memory, and every wave would have to read the host's copy over the bus.

use std::sync::Arc;
use std::{ptr, slice};

use softgpu_engine::{Dispatch, DispatchPacket, Result};

use crate::card::Stream;
use crate::driver::DriverError;
use crate::memory::{Allocation, Memory, PAGE};

const PACKET: usize = size_of::<DispatchPacket>();
/// The compiler may widen a load past the last argument, up to the widest scalar load.
const OVERREAD: usize = 64;

/// A stream orders each copy behind the kernel before it, so one of these serves all its kernels.
pub struct DeviceKernargs {
    device: Allocation,
    /// From `start` on, as many whole pages as `device` has. The driver reads pinned memory only when the
    /// stream gets to the copy, and a page that is shared with other data may be pinned for that.
    staging: Vec<u8>,
    start: usize,
}

impl DeviceKernargs {
    pub fn new(memory: &Arc<Memory>, dispatch: &Dispatch) -> Result<Self> {
        let device = Allocation::zeroed(memory, room_for(dispatch))?;
        let staging = vec![0; (device.size + PAGE) as usize];
        let address = staging.as_ptr() as u64;
        let first_page = address.next_multiple_of(PAGE);
        Ok(Self { device, staging, start: (first_page - address) as usize })
    }

    pub fn address(&self) -> u64 {
        self.device.address
    }

    pub fn fits(&self, dispatch: &Dispatch) -> bool {
        room_for(dispatch) <= self.device.size
    }

    pub fn write(&mut self, stream: &Stream, dispatch: &Dispatch) -> Result<(), DriverError> {
        assert!(self.fits(dispatch));
        // SAFETY: the packet is integers without padding.
        let packet = unsafe { slice::from_raw_parts(ptr::from_ref(dispatch.packet).cast(), PACKET) };
        let bytes = &mut self.staging[self.start..][..PACKET + dispatch.kernargs.len()];
        bytes[..PACKET].copy_from_slice(packet);
        bytes[PACKET..].copy_from_slice(dispatch.kernargs);
        // SAFETY: the allocation is device memory, and has room, as was checked above.
        unsafe { stream.write(self.device.address, bytes) }
    }
}

fn room_for(dispatch: &Dispatch) -> u64 {
    (PACKET + dispatch.kernargs.len() + OVERREAD) as u64
}
