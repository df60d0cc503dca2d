//! The software GPU's executor for NVIDIA cards: it writes the IR as PTX, and runs that through the CUDA driver.
//!
//! Translating a kernel needs no card. It goes through [`program`] (lifting), [`matrices`] (layouts for the tensor
//! cores), [`divergence`] (EXEC masks back to branches) and [`ptx`].
//!
//! Running it does. [`kernels`] keeps what the driver has compiled, [`loading`] gets that into a context, and [`queue`]
//! launches it, alone or in a [`batch`]. The device orders queues and [`copies`] by [`fence`]s. Kernels call on the host
//! through the [`mailbox`].

pub mod assumptions;
mod batch;
mod bounds;
mod card;
mod copies;
mod device_kernargs;
pub mod divergence;
mod driver;
mod fence;
mod graph;
mod kernels;
mod lanes;
mod loading;
mod mailbox;
pub mod matrices;
mod memory;
mod parameters;
pub mod program;
pub mod ptx;
mod queue;
mod state;
pub mod target;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use softgpu_engine::{CodeImage, CopyStream, DeviceMemory, Engine, Properties, QueueContext, Result};

pub use self::parameters::ATOMICS;
use self::program::Lifter;
use self::state::EngineState;

/// Opens the first card that the CUDA driver shows.
pub fn open() -> Result<Box<dyn Engine>> {
    open_with(Box::new(softgpu_ir::lift))
}

/// The same with another source of IR, for tests on a card.
pub fn open_with(lifter: Box<Lifter>) -> Result<Box<dyn Engine>> {
    Ok(Box::new(Nvidia(Arc::new(EngineState::new(lifter)?))))
}

struct Nvidia(Arc<EngineState>);

impl Engine for Nvidia {
    fn properties(&self) -> Properties {
        let card = &self.0.card;
        Properties {
            name: card.name.clone(),
            // Runtimes halve this to count a Radeon's workgroup processors, so it must be even.
            compute_units: (card.multiprocessors & !1).max(2),
            clock_mhz: card.clock_mhz,
            host_atomics: true,
            interrupts: true,
        }
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(&*self.0.memory)
    }

    fn load(&self, image: &Arc<CodeImage>) -> Result<()> {
        self.0.kernels.load(image);
        Ok(())
    }

    fn unload(&self, image: &CodeImage) {
        self.0.kernels.unload(image);
    }

    fn create_queue(&self, context: QueueContext) -> Result<Box<dyn softgpu_engine::Queue>> {
        Ok(Box::new(queue::Queue::new(&self.0, context)?))
    }

    fn create_copy_stream(&self) -> Option<Result<Box<dyn CopyStream>>> {
        Some(copies::CardCopyStream::new(&self.0).map(|copies| Box::new(copies) as _))
    }

    fn statistics(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("nvidia", self.0.dispatches.load(Ordering::Relaxed)),
            ("nvidia_compilations", self.0.kernels.count()),
        ]
    }
}
