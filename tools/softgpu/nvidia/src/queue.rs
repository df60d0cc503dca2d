//! A queue of the device, as a stream of the card.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{mem, thread};

use softgpu_engine::{
    DeviceMemory, Dispatch, DispatchPacket, Fault, FaultKind, Fence, FenceState, QueueContext, Result,
};

use crate::assumptions::lds_bytes;
use crate::batch::Batch;
use crate::card::{Grid, Stream};
use crate::device_kernargs::DeviceKernargs;
use crate::driver::{DriverError, Status};
use crate::kernels::Variant;
use crate::mailbox::{Listening, Report};
use crate::memory::Allocation;
use crate::parameters::{INLINE_KERNARG_BYTES, Parameters, Stop};
use crate::program::{GroupShape, MAX_BLOCKS};
use crate::state::EngineState;

const POLL_PERIOD: Duration = Duration::from_micros(50);
/// The most kernargs of a launch that must not block. Larger ones fill a stream sooner than the device allows for, and a
/// full stream blocks its caller.
const LIGHT_KERNARG_BYTES: usize = 1024;
/// How long kernels get to notice that their queue is being destroyed.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Queue {
    engine: Arc<EngineState>,
    context: QueueContext,
    stream: Arc<Stream>,
    parameters: Box<Parameters>,
    /// See [`Parameters::cancelled`]. Shared only so that it can outlive the queue.
    cancelled: Arc<Allocation>,
    device_kernargs: Option<DeviceKernargs>,
    batch: Batch,
    /// The latest fence, unless work has followed it. It spares a queue that has fallen idle a call to the driver,
    /// which may be shutting down with the process.
    final_fence: Option<Arc<dyn Fence>>,
    listening: Option<Listening>,
    /// The spare context that runs the latest kernel, unless the primary one does.
    spare: Option<Stream>,
}

impl Queue {
    pub fn new(engine: &Arc<EngineState>, context: QueueContext) -> Result<Self> {
        let cancelled = Arc::new(Allocation::zeroed(&engine.memory, 4)?);
        let stream = engine.loader.create_stream()?;
        let parameters = Box::new(Parameters {
            image: 0,
            queue: context.address,
            dispatch_id: 0,
            cancelled: cancelled.address,
            device_kernargs: 0,
            mailbox: engine.mailbox.address(),
            slot_locks: engine.mailbox.slot_locks.address,
            arena_start: engine.memory.arena.start,
            arena_size: engine.memory.arena.end - engine.memory.arena.start,
            first_group: [0; 3],
            kernel_number: 0,
            lds_bytes: 0,
            unused: 0,
            packet: DispatchPacket::default(),
            kernargs: [0; INLINE_KERNARG_BYTES],
        });
        engine.mailbox.set_handler(context.address, Some(context.interrupt.clone()));
        Ok(Self {
            engine: engine.clone(),
            context,
            batch: Batch::new(&engine.loader, &stream),
            stream,
            parameters,
            cancelled,
            device_kernargs: None,
            final_fence: None,
            listening: None,
            spare: None,
        })
    }

    fn copy_kernargs_to_device(&mut self, dispatch: &Dispatch) -> Result<(), Fault> {
        self.start_batch()?;
        let device_kernargs = match &mut self.device_kernargs {
            Some(device_kernargs) if device_kernargs.fits(dispatch) => device_kernargs,
            _ => {
                softgpu_engine::Queue::drain(self)?;
                let device_kernargs = DeviceKernargs::new(&self.engine.memory, dispatch)
                    .map_err(|error| Fault::new(FaultKind::OutOfResources, error.to_string()))?;
                self.device_kernargs.insert(device_kernargs)
            }
        };
        self.parameters.device_kernargs = device_kernargs.address();
        device_kernargs.write(&self.stream, dispatch).map_err(|error| self.explain(&error))
    }

    fn start(&mut self, variant: &Arc<Variant>, dispatch: &Dispatch) -> Result<(), Fault> {
        self.final_fence = None;
        if variant.needs.device_kernargs {
            self.copy_kernargs_to_device(dispatch)?;
        }
        let parameters = &mut *self.parameters;
        parameters.image = dispatch.image.address;
        parameters.dispatch_id = dispatch.id;
        parameters.kernel_number = variant.number;
        parameters.lds_bytes = lds_bytes(dispatch);
        parameters.packet = *dispatch.packet;
        let inline = dispatch.kernargs.len().min(variant.needs.kernarg_bytes);
        parameters.kernargs[..inline].copy_from_slice(&dispatch.kernargs[..inline]);

        if variant.code.function().is_some() || self.load(variant)? {
            let launched = self.launch(variant, dispatch);
            self.listen_for(variant);
            launched.map_err(|error| self.explain(&error))?;
        } else {
            self.run_in_spare(variant, dispatch)?;
        }
        self.engine.dispatches.fetch_add(1, Relaxed);
        Ok(())
    }

    fn start_batch(&mut self) -> Result<(), Fault> {
        self.batch.flush().map_err(|error| self.explain(&error))
    }

    fn is_idle(&self) -> Result<bool, DriverError> {
        if self.final_fence.as_ref().is_some_and(|fence| fence.state() == FenceState::Reached) {
            return Ok(true);
        }
        self.spare.as_ref().unwrap_or(&self.stream).is_idle()
    }

    fn listen_for(&mut self, variant: &Variant) {
        if variant.needs.host && self.listening.is_none() {
            self.listening = Some(self.engine.mailbox.listen());
        }
    }

    /// Says whether the code is now loaded in the primary context.
    fn load(&mut self, variant: &Variant) -> Result<bool, Fault> {
        // The kernel could not start before this queue's earlier work has ended, so waiting for that costs nothing.
        softgpu_engine::Queue::drain(self)?;
        self.engine.loader.load(&variant.code).map_err(|error| self.explain(&error))
    }

    fn launch(&mut self, variant: &Arc<Variant>, dispatch: &Dispatch) -> Result<(), DriverError> {
        for (first_group, grid) in grids(variant, dispatch) {
            self.parameters.first_group = first_group;
            // SAFETY: `prefix` gives as many bytes as the kernel declares.
            unsafe { self.batch.push(variant, grid, self.parameters.prefix(variant.needs.kernarg_bytes)) }?;
        }
        Ok(())
    }

    /// Runs a kernel to its end. The queue's own stream is idle.
    fn run_in_spare(&mut self, variant: &Variant, dispatch: &Dispatch) -> Result<(), Fault> {
        self.listen_for(variant);
        self.launch_in_spare(variant, dispatch).map_err(|error| self.explain(&error))?;
        softgpu_engine::Queue::drain(self)
    }

    fn launch_in_spare(&mut self, variant: &Variant, dispatch: &Dispatch) -> Result<(), DriverError> {
        let (spare, function) = self.engine.loader.take_spare(&variant.code)?;
        let spare = self.spare.insert(spare);
        for (first_group, grid) in grids(variant, dispatch) {
            self.parameters.first_group = first_group;
            let parameters = self.parameters.prefix(variant.needs.kernarg_bytes);
            // SAFETY: `prefix` gives as many bytes as the kernel declares.
            unsafe { spare.launch(function, &grid, parameters.as_ptr()) }?;
        }
        Ok(())
    }

    /// Turns a driver's error into a fault. If a kernel has stopped itself, its own report says more.
    fn explain(&self, error: &DriverError) -> Fault {
        // Whichever call met the error, the fences of all streams must learn if the card has failed.
        let _ = self.is_idle();
        if let Some(report) = self.engine.mailbox.report() {
            return self.explain_stop(&report);
        }
        let kind = match error.status {
            Status::ILLEGAL_ADDRESS | Status::MISALIGNED_ADDRESS | Status::INVALID_ADDRESS_SPACE => {
                FaultKind::Memory { address: 0, write: false }
            }
            Status::OUT_OF_MEMORY
            | Status::LAUNCH_OUT_OF_RESOURCES
            | Status::COOPERATIVE_LAUNCH_TOO_LARGE => FaultKind::OutOfResources,
            _ => FaultKind::Engine,
        };
        Fault::new(kind, error.to_string())
    }

    fn explain_stop(&self, report: &Report) -> Fault {
        use softgpu_ir::Fault::{Halt, IllegalInstruction, Trap};
        let (kind, detail) = match report.stop {
            Stop::Fault(Trap(id)) => (FaultKind::Trap { id }, ""),
            Stop::Fault(Halt) => (FaultKind::IllegalInstruction, "the wave halted itself"),
            Stop::Fault(IllegalInstruction) => (FaultKind::IllegalInstruction, ""),
            Stop::ScratchOverrun => (FaultKind::ScratchOverrun { offset: report.detail.into() }, ""),
            Stop::UntranslatedTarget => {
                (FaultKind::IllegalInstruction, "a jump to where the NVIDIA executor found no function")
            }
        };
        let (kernel, entry) = self.engine.kernels.name_and_offset(report.kernel_number).unwrap_or_default();
        let offset =
            (report.stop != Stop::UntranslatedTarget).then(|| i64::from(report.offset) - entry as i64);
        Fault { kind, kernel, offset, detail: detail.to_owned() }
    }
}

/// The launches that cover a dispatch, each with its first group.
fn grids(variant: &Variant, dispatch: &Dispatch) -> impl Iterator<Item = ([u32; 3], Grid)> {
    let groups = dispatch.packet.group_count();
    let starts = move |axis: usize| (0..groups[axis]).step_by(MAX_BLOCKS[axis] as usize);
    let firsts = starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    firsts.map(move |first| {
        let grid = Grid {
            blocks: std::array::from_fn(|axis| (groups[axis] - first[axis]).min(MAX_BLOCKS[axis])),
            threads: variant.needs.threads,
            shared_bytes: lds_bytes(dispatch) + variant.needs.lds_padding,
            cooperative: dispatch.cooperative,
        };
        (first, grid)
    })
}

impl softgpu_engine::Queue for Queue {
    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Fault> {
        let variant = self.engine.kernels.variant(dispatch)?;
        self.start(&variant, dispatch)
    }

    fn dispatch_without_blocking(&mut self, dispatch: &Dispatch) -> Result<bool, Fault> {
        let Some(variant) = self.engine.kernels.compiled_variant(dispatch) else { return Ok(false) };
        let is_light = !variant.needs.device_kernargs
            && variant.needs.kernarg_bytes <= LIGHT_KERNARG_BYTES
            && !GroupShape::of(dispatch.packet).needs_several_launches;
        if !is_light || variant.code.function().is_none() || self.engine.loader.is_loading() {
            return Ok(false);
        }
        self.start(&variant, dispatch).map(|()| true)
    }

    fn drain(&mut self) -> Result<(), Fault> {
        self.start_batch()?;
        let mut cancelled_at = None;
        while !self.is_idle().map_err(|error| self.explain(&error))? {
            if self.context.cancelled.load(Relaxed) && cancelled_at.is_none() {
                // If this fails, the next query says why.
                let _ = self.engine.memory.fill(self.cancelled.address, 1, 1);
                cancelled_at = Some(Instant::now());
            }
            if cancelled_at.is_some_and(|at| at.elapsed() > CANCEL_TIMEOUT) {
                return Err(Fault::new(
                    FaultKind::Engine,
                    "it was still running when its queue was destroyed",
                ));
            }
            thread::sleep(POLL_PERIOD);
        }
        self.listening = None;
        if let Some(spare) = self.spare.take() {
            self.engine.loader.return_spare(spare);
        }
        Ok(())
    }

    fn stream(&mut self) -> Option<&mut dyn softgpu_engine::Stream> {
        Some(self)
    }
}

impl softgpu_engine::Stream for Queue {
    fn fence(&mut self) -> Result<Arc<dyn Fence>, Fault> {
        self.flush()?;
        self.final_fence = None;
        let fence = self.engine.fences.record(&self.stream).map_err(|error| self.explain(&error))?;
        Ok(self.final_fence.insert(fence).clone())
    }

    fn wait(&mut self, fence: &dyn Fence) -> Result<(), Fault> {
        self.flush()?;
        self.final_fence = None;
        self.engine.fences.wait(&self.stream, fence).map_err(|error| self.explain(&error))
    }

    fn flush(&mut self) -> Result<(), Fault> {
        self.start_batch()
    }

    fn check(&mut self) -> Result<(), Fault> {
        self.stream.is_idle().map(drop).map_err(|error| self.explain(&error))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.batch.clear();
        if softgpu_engine::Queue::drain(self).is_err() {
            // The card cannot stop one kernel, so what it may still use has to stay.
            mem::forget((self.device_kernargs.take(), self.cancelled.clone(), self.engine.clone()));
            // After a fault nothing runs, and nobody needs an answer.
            if let Ok(false) = self.is_idle() {
                mem::forget(self.listening.take());
            }
        }
        self.engine.loader.forget_stream(&self.stream);
        self.engine.mailbox.set_handler(self.context.address, None);
    }
}
