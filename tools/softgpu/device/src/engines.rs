//! The engines that `SOFTGPU_DEVICE` chooses from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use softgpu_engine::{CodeImage, Dispatch, Engine, Fault, Properties, Queue, QueueContext, Result};

pub fn open(name: &str) -> Result<Box<dyn Engine>, String> {
    let opened: Result<Box<dyn Engine>> = match name {
        "cpu" => softgpu_cpu::open(),
        "nvidia" => softgpu_nvidia::open(),
        "null" => Ok(Box::<Null>::default()),
        _ => return Err(format!("SOFTGPU_DEVICE is {name:?}, but must be cpu, nvidia or null")),
    };
    opened.map_err(|error| format!("cannot use the {name} device: {error}"))
}

/// Runs no code, and counts the kernels that it skips.
#[derive(Clone, Default)]
struct Null(Arc<AtomicU64>);

impl Engine for Null {
    fn properties(&self) -> Properties {
        Properties {
            name: "null".into(),
            compute_units: 96,
            clock_mhz: 2500,
            host_atomics: true,
            interrupts: true,
        }
    }

    fn load(&self, _: &Arc<CodeImage>) -> Result<()> {
        Ok(())
    }

    fn unload(&self, _: &CodeImage) {}

    fn create_queue(&self, _: QueueContext) -> Result<Box<dyn Queue>> {
        Ok(Box::new(self.clone()))
    }

    fn statistics(&self) -> Vec<(&'static str, u64)> {
        vec![("null", self.0.load(Ordering::Relaxed))]
    }
}

impl Queue for Null {
    fn dispatch(&mut self, _: &Dispatch) -> Result<(), Fault> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
