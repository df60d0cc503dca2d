//! A ring of the model's GPU. It always has room.

use crate::device::Device;
use crate::error::Result;
use crate::hsa::{Packet, Priority, Signal};

pub const FEWEST_PACKETS: u32 = 64;

pub struct RingArguments;

pub struct Ring {
    device: &'static Device,
    index: usize,
    probe: Signal,
    pub is_reserve: bool,
}

impl Ring {
    pub fn usual_size(_: &Device) -> Result<u32> {
        Ok(FEWEST_PACKETS)
    }

    pub fn new(device: &'static Device, _: Priority, _: u32) -> Result<Self> {
        Ok(Self {
            device,
            index: device.gpu.add_ring(),
            probe: Signal::polled(device.hsa, 0)?,
            is_reserve: false,
        })
    }

    pub fn masked(device: &'static Device, _: Priority, _: &[u32]) -> Result<Self> {
        Self::cooperative(device)
    }

    pub fn cooperative(device: &'static Device) -> Result<Self> {
        Self::new(device, Priority::Normal, FEWEST_PACKETS)
    }

    pub fn size(&self) -> u64 {
        FEWEST_PACKETS.into()
    }

    pub fn packets_begun(&self) -> u64 {
        0
    }

    pub fn has_room(&mut self, _: u64) -> bool {
        true
    }

    pub fn measure_room(&mut self) -> u64 {
        self.size()
    }

    pub unsafe fn publish(&mut self, packets: &[Packet]) {
        self.device.gpu.publish(self.index, packets);
    }

    pub fn probe(&mut self) -> bool {
        let is_free = self.probe_has_passed();
        if is_free {
            self.probe.rearm(1);
            self.device.gpu.publish(self.index, &[Packet::barrier(&[]).signalling(&self.probe)]);
        }
        is_free
    }

    pub fn probe_has_passed(&self) -> bool {
        self.probe.load() == 0
    }

    pub unsafe fn fill_in(&mut self, _: &RingArguments) -> Result<()> {
        Ok(())
    }
}
