//! A queue of the device, as a stream of the card.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{mem, thread};

use softgpu_engine::{
    DeviceMemory, Dispatch, DispatchPacket, Fault, FaultKind, Fence, FenceState, QueueContext, Result,
};

use crate::Shared;
use crate::assumptions::lds_bytes;
use crate::batch::Batch;
use crate::card::{Grid, Stream};
use crate::driver::{DriverError, Status};
use crate::kernels::Variant;
use crate::mailbox::{Listening, Report};
use crate::memory::Allocation;
use crate::parameters::{INLINE_KERNARG_BYTES, Parameters, Stop};
use crate::program::{GroupShape, MAX_BLOCKS};
use crate::spill::Spill;

const NAP: Duration = Duration::from_micros(50);
/// Launches with more fill a stream sooner than the device reckons with, and a full stream blocks its caller.
const LIGHT_KERNARG_BYTES: usize = 1024;
/// How long kernels get to notice that their queue is being destroyed.
const GRACE: Duration = Duration::from_secs(1);

pub struct Queue {
    shared: Arc<Shared>,
    context: QueueContext,
    stream: Arc<Stream>,
    parameters: Box<Parameters>,
    /// See [`Parameters::cancelled`]. Shared only so that it can outlive the queue.
    cancelled: Arc<Allocation>,
    spill: Option<Spill>,
    batch: Batch,
    /// The latest fence, unless work has followed it. It spares a queue that has fallen idle a call to the driver,
    /// which may be shutting down with the process.
    final_fence: Option<Arc<dyn Fence>>,
    listening: Option<Listening>,
    /// The spare context that runs the latest kernel, unless the primary one does.
    spare: Option<Stream>,
}

impl Queue {
    pub fn new(shared: &Arc<Shared>, context: QueueContext) -> Result<Self> {
        let cancelled = Arc::new(Allocation::zeroed(&shared.memory, 4)?);
        let stream = shared.loader.create_stream()?;
        let parameters = Box::new(Parameters {
            image: 0,
            queue: context.address,
            dispatch_id: 0,
            cancelled: cancelled.address,
            spill: 0,
            mailbox: shared.post_office.address(),
            slot_locks: shared.post_office.slot_locks.address,
            arena_start: shared.memory.arena.start,
            arena_size: shared.memory.arena.end - shared.memory.arena.start,
            first_group: [0; 3],
            kernel_number: 0,
            lds_bytes: 0,
            unused: 0,
            packet: DispatchPacket::default(),
            kernargs: [0; INLINE_KERNARG_BYTES],
        });
        shared.post_office.set_handler(context.address, Some(context.interrupt.clone()));
        Ok(Self {
            shared: shared.clone(),
            context,
            batch: Batch::new(&shared.loader, &stream),
            stream,
            parameters,
            cancelled,
            spill: None,
            final_fence: None,
            listening: None,
            spare: None,
        })
    }

    fn spill(&mut self, dispatch: &Dispatch) -> Result<(), Fault> {
        self.start_batch()?;
        let spill = match &mut self.spill {
            Some(spill) if spill.fits(dispatch) => spill,
            _ => {
                softgpu_engine::Queue::drain(self)?;
                let spill = Spill::new(&self.shared.memory, dispatch)
                    .map_err(|error| Fault::new(FaultKind::OutOfResources, error.to_string()))?;
                self.spill.insert(spill)
            }
        };
        self.parameters.spill = spill.address();
        spill.write(&self.stream, dispatch).map_err(|error| self.explain(&error))
    }

    fn start(&mut self, variant: &Arc<Variant>, dispatch: &Dispatch) -> Result<(), Fault> {
        self.final_fence = None;
        if variant.needs.spill {
            self.spill(dispatch)?;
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
        self.shared.dispatches.fetch_add(1, Relaxed);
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
            self.listening = Some(self.shared.post_office.listen());
        }
    }

    /// Says whether the code is now loaded in the primary context.
    fn load(&mut self, variant: &Variant) -> Result<bool, Fault> {
        // The kernel could not start before then, so it costs nothing to wait for however long this takes.
        softgpu_engine::Queue::drain(self)?;
        self.shared.loader.load(&variant.code).map_err(|error| self.explain(&error))
    }

    fn launch(&mut self, variant: &Arc<Variant>, dispatch: &Dispatch) -> Result<(), DriverError> {
        for (first_group, grid) in grids(variant, dispatch) {
            self.parameters.first_group = first_group;
            // SAFETY: that is what the kernel declares.
            unsafe { self.batch.push(variant, grid, self.parameters.prefix(variant.needs.kernarg_bytes)) }?;
        }
        Ok(())
    }

    /// Runs a kernel to its end. The queue's own stream is idle.
    fn run_in_spare(&mut self, variant: &Variant, dispatch: &Dispatch) -> Result<(), Fault> {
        self.listen_for(variant);
        let launched = self.shared.loader.take_spare(&variant.code).and_then(|(spare, function)| {
            let spare = self.spare.insert(spare);
            grids(variant, dispatch).try_for_each(|(first_group, grid)| {
                self.parameters.first_group = first_group;
                let parameters = self.parameters.prefix(variant.needs.kernarg_bytes);
                // SAFETY: that is what the kernel declares.
                unsafe { spare.launch(function, &grid, parameters.as_ptr()) }
            })
        });
        launched.map_err(|error| self.explain(&error))?;
        softgpu_engine::Queue::drain(self)
    }

    fn explain(&self, error: &DriverError) -> Fault {
        // Whichever call met the error, the fences of all streams must learn if the card has failed.
        let _ = self.is_idle();
        if let Some(report) = self.shared.post_office.report() {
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
        let (kernel, entry) = self.shared.kernels.name_and_offset(report.kernel_number).unwrap_or_default();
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
        let variant = self.shared.kernels.variant(dispatch)?;
        self.start(&variant, dispatch)
    }

    fn dispatch_without_blocking(&mut self, dispatch: &Dispatch) -> Result<bool, Fault> {
        let Some(variant) = self.shared.kernels.compiled_variant(dispatch) else { return Ok(false) };
        let is_light = !variant.needs.spill
            && variant.needs.kernarg_bytes <= LIGHT_KERNARG_BYTES
            && !GroupShape::of(dispatch.packet).needs_several_launches;
        if !is_light || variant.code.function().is_none() || self.shared.loader.is_loading() {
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
                let _ = self.shared.memory.fill(self.cancelled.address, 1, 1);
                cancelled_at = Some(Instant::now());
            }
            if cancelled_at.is_some_and(|at| at.elapsed() > GRACE) {
                return Err(Fault::new(
                    FaultKind::Engine,
                    "it was still running when its queue was destroyed",
                ));
            }
            thread::sleep(NAP);
        }
        self.listening = None;
        if let Some(spare) = self.spare.take() {
            self.shared.loader.return_spare(spare);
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
        let fence = self.shared.fences.record(&self.stream).map_err(|error| self.explain(&error))?;
        Ok(self.final_fence.insert(fence).clone())
    }

    fn wait(&mut self, fence: &dyn Fence) -> Result<(), Fault> {
        self.flush()?;
        self.final_fence = None;
        self.shared.fences.wait(&self.stream, fence).map_err(|error| self.explain(&error))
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
            mem::forget((self.spill.take(), self.cancelled.clone(), self.shared.clone()));
            // After a fault nothing runs, and nobody needs an answer.
            if let Ok(false) = self.is_idle() {
                mem::forget(self.listening.take());
            }
        }
        self.shared.loader.forget_stream(&self.stream);
        self.shared.post_office.set_handler(self.context.address, None);
    }
}
