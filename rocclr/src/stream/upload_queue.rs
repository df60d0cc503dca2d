//! ROCr makes its queue for uploads at the first one, which fails if streams have by then taken all that the driver
//! allows. It reports more queues than that, so counting cannot leave one free.

use platform_pal::hsa::{Block, Grain, Signal, Transfer};

use crate::{Device, Result};

/// What a tiny upload names. It is kept for good, since the engine may be behind work that we cannot wait for.
pub struct UploadQueue {
    _ends: [Block; 2],
    _done: Signal,
}

impl UploadQueue {
    /// Has ROCr make the queue now.
    pub fn secure(device: &Device) -> Result<Self> {
        const SIZE: usize = 4;
        // Not `device_block`, whose reclaiming takes the locks of streams.
        let (to, from) = (device.pools.coarse.allocate(SIZE)?, device.host_block(SIZE, Grain::Fine)?);
        // An APU's pool is the host's.
        to.allow(&[device.agent()])?;
        let done = Signal::polled(device.agent().hsa(), 1)?;
        let transfer = Transfer {
            to: to.address(),
            to_agent: device.agent(),
            from: from.address(),
            from_agent: device.host_agent(),
            size: SIZE,
        };
        // SAFETY: the GPU reaches both blocks, and the device keeps them and the signal as long as the process lives.
        unsafe { transfer.start(None, &done) }?;
        Ok(Self { _ends: [to, from], _done: done })
    }
}
