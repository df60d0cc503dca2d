//! A copy engine of the device, as a stream of the card.

use std::sync::Arc;

use softgpu_engine::{CopyStream, Fault, FaultKind, Fence, Result};

use crate::card::Stream;
use crate::driver::DriverError;
use crate::state::EngineState;

pub struct CardCopyStream {
    engine: Arc<EngineState>,
    stream: Stream,
}

impl CardCopyStream {
    pub fn new(engine: &Arc<EngineState>) -> Result<Self> {
        Ok(Self { engine: engine.clone(), stream: Stream::new(&engine.card)? })
    }
}

fn fault(error: DriverError) -> Fault {
    Fault::new(FaultKind::Engine, error.to_string())
}

impl softgpu_engine::Stream for CardCopyStream {
    fn fence(&mut self) -> Result<Arc<dyn Fence>, Fault> {
        self.engine.fences.record(&self.stream).map_err(fault)
    }

    fn wait(&mut self, fence: &dyn Fence) -> Result<(), Fault> {
        self.engine.fences.wait(&self.stream, fence).map_err(fault)
    }

    fn flush(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn check(&mut self) -> Result<(), Fault> {
        self.stream.is_idle().map(drop).map_err(fault)
    }
}

impl CopyStream for CardCopyStream {
    unsafe fn copy_rows(
        &mut self,
        destination: (u64, u64),
        source: (u64, u64),
        width: u64,
        rows: u64,
    ) -> Result<(), Fault> {
        // SAFETY: the caller keeps both sides until the stream has got past the copy.
        unsafe { self.engine.memory.start_copy(&self.stream, destination, source, width, rows) }
            .map_err(fault)
    }
}
