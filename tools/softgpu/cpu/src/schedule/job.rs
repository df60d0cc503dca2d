//! A dispatch, as the threads that run it share it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use softgpu_engine::{Dispatch, Fault, FaultKind, Interest, QueueContext};
use softgpu_ir::FloatMode;

use super::group::Inputs;
use super::interrupt::StuckWaves;
use super::worker::Worker;
use super::{pool, signals};
use crate::bounds::MAX_WAVES;
use crate::jit::Variant;
use crate::library::{Library, Located};
use crate::unit::Unit;

/// The waves that an ordinary dispatch may have in progress while they wait for each other, as on a large Radeon.
const RESIDENT_WAVES: u64 = 3072;
/// The most waves that a thread claims at once.
const CLAIM_WAVES: u64 = 2048;
/// A scalar load's offset reaches no further forward.
const LARGEST_OVERREAD: usize = 2 << 20;
const LDS_GRANULE: u32 = 512;
/// Shorter dispatches end before a helper could join them.
const WORTH_SHARING: Duration = Duration::from_micros(20);

/// On a cache line of its own, since all threads write it.
#[derive(Default)]
#[repr(align(128))]
struct Counters {
    next_group: AtomicU64,
    /// Waves in progress beyond each thread's first group.
    extra_waves: AtomicU64,
}

pub struct Job<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub queue: &'a QueueContext,
    library: &'a Library,
    /// The code for whole groups, and for the partial ones at the grid's edges.
    pub(super) whole: Arc<Unit>,
    partial: Option<Arc<Unit>>,
    /// The kernel's variant, and whether `whole` is that variant's own code.
    variant: Option<(Arc<Variant>, bool)>,
    kernargs: &'a [u8],
    pub(super) group_count: [u32; 3],
    total_groups: u64,
    group_waves: u64,
    pub(super) start: Instant,
    pub(super) stuck_waves: StuckWaves,
    counters: Counters,
    fault: OnceLock<Fault>,
    interpreted: AtomicBool,
    compiled: AtomicBool,
}

impl pool::Work for Job<'_> {
    fn help(&self) {
        Worker::work(self, &mut || {});
    }
}

/// Names the kernel, and gives the faulting instruction's distance from its entry.
fn attribute(dispatch: &Dispatch, address: Option<u64>, fault: Fault) -> Fault {
    let entry = dispatch.image.address + dispatch.kernel.offset;
    let offset = address.map(|address| address.wrapping_sub(entry) as i64).or(fault.offset);
    Fault { kernel: dispatch.kernel.name.clone(), offset, ..fault }
}

impl<'a> Job<'a> {
    /// Runs a dispatch to its end. `kernargs` is a buffer to reuse.
    pub fn run(
        library: &'a Library,
        queue: &'a QueueContext,
        dispatch: &'a Dispatch<'a>,
        kernargs: &'a mut Vec<u8>,
    ) -> Result<(), Fault> {
        let job = Self::new(library, queue, dispatch, kernargs)
            .map_err(|(address, fault)| attribute(dispatch, address, fault))?;
        signals::install();
        let start = job.start;
        let helpers = (job.total_groups.min(pool::cores() as u64) - 1) as usize;
        let expected = job.whole.group_time.load(Relaxed).saturating_mul(job.total_groups);
        let mut shared = false;
        pool::share(&job, |invite| {
            Worker::work(&job, &mut || {
                if helpers > 0
                    && !shared
                    && start.elapsed().max(Duration::from_nanos(expected)) > WORTH_SHARING
                {
                    shared = true;
                    invite(helpers);
                }
            });
        });
        let threads = if shared { helpers as u64 + 1 } else { 1 };
        let nanoseconds = start.elapsed().as_nanos() as u64 * threads;
        job.whole.group_time.store(nanoseconds / job.total_groups, Relaxed);
        if let Some((variant, ran_own_code)) = &job.variant {
            variant.note_launch(*ran_own_code, nanoseconds, job.total_groups);
        }
        library.statistics.count_dispatch(job.interpreted.into_inner(), job.compiled.into_inner());
        job.fault.into_inner().map_or(Ok(()), Err)
    }

    fn new(
        library: &'a Library,
        queue: &'a QueueContext,
        dispatch: &'a Dispatch<'a>,
        kernargs: &'a mut Vec<u8>,
    ) -> Result<Self, Located> {
        let packet = dispatch.packet;
        let ragged =
            (0..3).any(|axis| !packet.grid_size[axis].is_multiple_of(packet.workgroup_size[axis].into()));
        let any_whole = (0..3).all(|axis| packet.grid_size[axis] >= packet.workgroup_size[axis].into());
        let whole = library.kernel(dispatch, any_whole.then_some(packet.workgroup_size))?;
        let partial = ragged.then(|| library.kernel(dispatch, None)).transpose()?;

        let extent =
            partial.iter().fold(whole.kernarg_extent, |extent, unit| extent.max(unit.kernarg_extent));
        if extent > dispatch.kernargs.len() + LARGEST_OVERREAD {
            let kind = FaultKind::Memory {
                address: packet.kernarg_address.wrapping_add(extent as u64),
                write: false,
            };
            return Err((None, Fault::new(kind, "the kernel reads far beyond its arguments")));
        }
        kernargs.clear();
        kernargs.extend_from_slice(dispatch.kernargs);
        kernargs.resize(extent.max(kernargs.len()), 0);

        let group_count = packet.group_count();
        let group_waves = packet.group_size().div_ceil(whole.function.wave_size.lanes().into());
        let total_groups = group_count.iter().try_fold(1u64, |total, &count| total.checked_mul(count.into()));
        let fits = |&total: &u64| (1..1 << 62).contains(&total) && group_waves <= MAX_WAVES as u64;
        let too_large =
            || (None, Fault::new(FaultKind::OutOfResources, "the grid or its groups are too large"));
        let total_groups = total_groups.filter(fits).ok_or_else(too_large)?;
        let variant = library.variant(&whole, dispatch);
        let specialised = variant.as_ref().and_then(|variant| library.specialised(&whole, variant, dispatch));
        Ok(Self {
            total_groups,
            variant: variant.map(|variant| (variant, specialised.is_some())),
            dispatch,
            queue,
            library,
            whole: specialised.unwrap_or(whole),
            partial,
            kernargs,
            group_count,
            group_waves,
            start: Instant::now(),
            stuck_waves: StuckWaves::default(),
            counters: Counters::default(),
            fault: OnceLock::new(),
            interpreted: AtomicBool::new(false),
            compiled: AtomicBool::new(false),
        })
    }

    /// The inputs of a whole group, all but its id and its LDS.
    pub(super) fn inputs(&self) -> Inputs {
        let packet = self.dispatch.packet;
        // Hardware hands LDS out in blocks, and programs get away with small overruns. The checks hold to the byte.
        let is_checked =
            self.dispatch.observer.is_some() || self.whole.bounds.inspection == Some(Interest::Checks);
        let granule = if is_checked { 1 } else { LDS_GRANULE };
        Inputs {
            kernargs: self.kernargs.as_ptr(),
            lds_size: packet.group_segment_size.max(self.whole.bounds.lds).next_multiple_of(granule),
            scratch_size: packet.private_segment_size.max(self.whole.bounds.scratch).saturating_add(3) & !3,
            group_size: packet.workgroup_size.map(u32::from),
            wave_count: self.group_waves as u32,
            lanes: self.whole.function.wave_size.lanes(),
            kernarg_address: packet.kernarg_address,
            packet_address: self.dispatch.packet_address,
            queue_address: self.queue.address,
            dispatch_id: self.dispatch.id,
            observed: self.dispatch.observer.is_some(),
            ..Inputs::default()
        }
    }

    /// A group's code, and its size if not all have the same.
    #[inline(always)]
    pub(super) fn group(&self, id: [u32; 3]) -> (&Unit, Option<[u32; 3]>) {
        let Some(partial) = &self.partial else { return (&self.whole, None) };
        let packet = self.dispatch.packet;
        let whole = packet.workgroup_size.map(u32::from);
        let size =
            std::array::from_fn(|axis| whole[axis].min(packet.grid_size[axis] - id[axis] * whole[axis]));
        (if size == whole { &self.whole } else { partial }, Some(size))
    }

    /// How many groups along x, from this one on, one fiber can run with the same inputs.
    pub(super) fn neighbours(&self, id: [u32; 3]) -> u32 {
        let packet = self.dispatch.packet;
        let whole_groups = packet.grid_size[0] / u32::from(packet.workgroup_size[0]);
        // An inspector is told of each group's start.
        let runs_together = self.group(id).0.independent && self.dispatch.inspector.is_none();
        if runs_together { whole_groups.saturating_sub(id[0]).max(1) } else { 1 }
    }

    /// The numbers of some groups that nobody has started. Claims shrink toward the end, so that all threads
    /// finish together. Groups that may wait for their neighbours go out one at a time.
    pub(super) fn claim(&self) -> Option<Range<u64>> {
        let left = self.total_groups.checked_sub(self.counters.next_group.load(Relaxed))?;
        let most = if self.whole.polls { 1 } else { CLAIM_WAVES / self.group_waves };
        let count = (left / (4 * pool::cores() as u64)).clamp(1, most);
        let first = self.counters.next_group.fetch_add(count, Relaxed);
        (first < self.total_groups).then(|| first..(first + count).min(self.total_groups))
    }

    /// Asks for room for one more group beside those that are waiting.
    pub(super) fn admit_another(&self) -> bool {
        let room = |waves: u64| {
            (self.dispatch.cooperative || waves < RESIDENT_WAVES).then_some(waves + self.group_waves)
        };
        self.counters.next_group.load(Relaxed) < self.total_groups
            && self.counters.extra_waves.try_update(Relaxed, Relaxed, room).is_ok()
    }

    pub(super) fn release_resident(&self) {
        self.counters.extra_waves.update(Relaxed, Relaxed, |waves| waves.saturating_sub(self.group_waves));
    }

    pub(super) fn unit_at(&self, address: u64, mode: FloatMode) -> Result<Arc<Unit>, Fault> {
        let unit = self.library.resume(address, self.whole.function.wave_size, mode, self.dispatch);
        unit.map_err(|(address, fault)| self.fault_at(address, fault))
    }

    pub(super) fn fault_at(&self, address: Option<u64>, fault: Fault) -> Fault {
        attribute(self.dispatch, address, fault)
    }

    /// The first fault is the one reported.
    pub(super) fn fail(&self, fault: Fault) {
        let _ = self.fault.set(self.fault_at(None, fault));
    }

    #[inline(always)]
    pub(super) fn has_failed(&self) -> bool {
        self.fault.get().is_some()
    }

    #[inline(always)]
    pub(super) fn should_stop(&self) -> bool {
        self.has_failed() || self.queue.cancelled.load(Relaxed)
    }

    pub(super) fn note_executors(&self, interpreted: bool, compiled: bool) {
        self.interpreted.fetch_or(interpreted, Relaxed);
        self.compiled.fetch_or(compiled, Relaxed);
    }
}
