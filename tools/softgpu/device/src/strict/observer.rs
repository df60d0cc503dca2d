//! Follows a running kernel's accesses to global memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use code_object::ValueKind;
use hsa_sys::HSA_FENCE_SCOPE_SYSTEM;
use softgpu_engine::{Access, DispatchPacket, Fault, FaultKind, Observer, Probe};

use super::caches::Fences;
use super::history::{FLAG_BYTES, Footprint};
use super::kernels::{Hidden, SYNC_COUNTERS};
use super::ranges::{Gatherer, Ranges};
use super::{POISON, Rule, State, Strict, Work};
use crate::os::HUGE_PAGE;
use crate::queue::packet::Packet;
use crate::{Origin, PAGE, Queue, Region, lock};

const HEAP_BYTES: u64 = 128 << 10;
const HOSTCALL_HEADER_BYTES: u64 = 24;
const HOSTCALL_LANE_BYTES: u64 = 64;
const HOSTCALL_PAYLOAD_BYTES: u64 = 64 * HOSTCALL_LANE_BYTES;
const DEVICE_MEMORY_SERVICE: u32 = 3;

pub struct KernelObserver<'a> {
    strict: Strict<'a>,
    work: Arc<Work>,
    gpu: usize,
    hidden: Hidden<'a>,
    kernargs: Range<u64>,
    began: Fences,
    /// The heap, if nothing has written it yet.
    raw_heap: Range<u64>,
    /// The hostcall buffer's headers, and the range of its payloads.
    hostcall: (u64, Range<u64>),
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    all: Vec<Footprint>,
    /// Leaves out what was reached through an image's view.
    direct: Vec<Footprint>,
    /// Whether it touched pageable memory under SVM, which has no history.
    touched_svm: bool,
}

impl<'a> Strict<'a> {
    fn is_poisoned(self, gpu: usize, address: u64) -> bool {
        self.read_words(gpu, address) == Some([u64::from_ne_bytes([POISON; 8])])
    }

    pub fn observe(
        self,
        queue: &Queue,
        work: Arc<Work>,
        packet: &DispatchPacket,
        kernel: &'a crate::loader::KernelRef,
        kernargs: &'a [u8],
    ) -> KernelObserver<'a> {
        let (state, gpu, hidden) = (&mut *self.state(), queue.gpu, Hidden { kernel, kernargs });
        self.check_module(state, &work.label, kernel);
        self.check_sync_record(queue, &work.label, packet, hidden);
        let raw_heap = hidden.pointer(ValueKind::HiddenHeapV1).filter(|&heap| self.is_poisoned(gpu, heap));
        let buffer = hidden.pointer(ValueKind::HiddenHostcallBuffer);
        state.watchdog.watch_hostcall(&work, buffer);
        let layout = buffer.and_then(|buffer| self.read_words(gpu, buffer));
        let hostcall = layout.map(|[headers, payloads, _, _, _, mask]| {
            let bytes = mask.saturating_add(1).saturating_mul(HOSTCALL_PAYLOAD_BYTES);
            (headers, payloads..payloads.saturating_add(bytes))
        });
        KernelObserver {
            strict: self,
            work,
            gpu,
            hidden,
            kernargs: packet.kernarg_address..packet.kernarg_address + kernargs.len() as u64,
            began: state.fences[gpu],
            raw_heap: raw_heap.map_or(0..0, |heap| heap..heap + HEAP_BYTES),
            hostcall: hostcall.unwrap_or_default(),
            seen: Mutex::default(),
        }
    }
}

impl KernelObserver<'_> {
    /// The kernel has ended, or been stopped by a fault.
    pub fn finish(self, packet: &Packet, outcome: &Result<(), Fault>) {
        let (strict, work) = (self.strict, &self.work);
        let Seen { mut all, direct, touched_svm } = std::mem::take(&mut *lock(&self.seen));
        let state = &mut *strict.state();
        state.watchdog.watch_hostcall(work, None);
        if let Err(fault) = outcome {
            return self.explain(state, fault);
        }
        strict.check_untiled(state, work, &direct);
        self.allow_for_flags(state, &mut all, touched_svm);

        let kernel = self.hidden.kernel;
        let descriptor = kernel.image().address + kernel.offset;
        Footprint {
            reads: (descriptor..descriptor + 64).into(),
            ..Footprint::new(kernel.code.region.clone())
        }
        .add_to(&mut all);
        // Executors take the arguments from the dispatch, not through a probe.
        if let Some(region) =
            strict.device.region_at(self.kernargs.start).filter(|_| !self.kernargs.is_empty())
        {
            Footprint { reads: self.kernargs.clone().into(), ..Footprint::new(region) }.add_to(&mut all);
        }
        if packet.release() != HSA_FENCE_SCOPE_SYSTEM {
            all.iter().for_each(|footprint| strict.guard_writes(state, footprint));
        }
        strict.record(state, work, all, Some(self.began));
    }

    /// Kernels also synchronise through memory. That cannot be followed, so it is taken to order anything, and the
    /// signals and flags that were waited on are left out of `all`.
    fn allow_for_flags(&self, state: &mut State, all: &mut Vec<Footprint>, touched_svm: bool) {
        let (strict, work) = (self.strict, &self.work);
        let arguments = Ranges::from(self.kernargs.start..self.kernargs.end.next_multiple_of(64));
        let is_data = |it: &Footprint| {
            !matches!(it.region.origin, Origin::Internal | Origin::View)
                || strict.device.holds_signals(&it.region)
        };
        let read_bytes = |it: &Footprint| if is_data(it) { it.reads.without(&arguments).bytes() } else { 0 };
        let is_flag = |it: &Footprint, bytes: u64| !it.is_coarse() && (1..=FLAG_BYTES).contains(&bytes);
        let only_waits = all.iter().all(|it| it.writes.is_empty())
            && (1..=FLAG_BYTES).contains(&all.iter().map(read_bytes).sum());
        // One that polls words of any memory for the host changes nothing else, and looks for a flag that stops it.
        let reads_a_flag = |it: &Footprint| it.reads.iter().any(|run| is_flag(it, run.end - run.start));
        let polls_for_host = all.iter().all(|it| it.writes.is_empty() || !it.is_coarse())
            && all.iter().any(|it| is_data(it) && reads_a_flag(it));
        if only_waits
            || polls_for_host
            || touched_svm
            || all.iter().any(|it| !it.atomics.is_empty() || is_flag(it, read_bytes(it)))
        {
            let anything = state.order.anything();
            state.order.learn(work, &anything);
        }
        if touched_svm || all.iter().any(|it| is_flag(it, it.writes.bytes())) {
            // The host may be watching the flag.
            let earlier = state.order.clock_of(work);
            state.order.host.join(&earlier);
            state.order.host.add(work);
        }
        let is_polled =
            |it: &Footprint| read_bytes(it) > 0 && (only_waits || polls_for_host && it.is_coarse());
        all.retain(|it| !strict.device.holds_signals(&it.region) && !is_polled(it));
    }

    fn explain(&self, state: &State, fault: &Fault) {
        let (strict, label) = (self.strict, &self.work.label);
        match fault.kind {
            FaultKind::LdsOverrun { .. } | FaultKind::ScratchOverrun { .. } => {
                strict.violation(Rule::Segments, format_args!("{label}: {fault}"))
            }
            FaultKind::Memory { address, .. } if address < HEAP_BYTES => {
                use ValueKind::*;
                // Every ordinary launch has a null sync record, so only its counters' offsets point to that.
                let sync_record = SYNC_COUNTERS.contains(&address).then_some(HiddenMultigridSyncArg);
                for kind in
                    [HiddenHostcallBuffer, HiddenPrintfBuffer, HiddenHeapV1].into_iter().chain(sync_record)
                {
                    strict.expect(
                        self.hidden.value(kind) != Some(0),
                        Rule::HiddenArguments,
                        format_args!("{label} touches {address:#x}, and its {kind:?} is null"),
                    );
                }
            }
            FaultKind::Memory { address, .. } => {
                strict.explain_fault(state, self.gpu, strict.device.behind_view(address), &self.work)
            }
            _ => {}
        }
    }

    /// Checks a read of what the device library keeps: the heap, and the replies to its hostcalls.
    fn check_library_read(&self, address: u64) {
        let (strict, label, (headers, payloads)) = (self.strict, &self.work.label, &self.hostcall);
        strict.expect(
            !self.raw_heap.contains(&address) || !strict.is_poisoned(self.gpu, self.raw_heap.start),
            Rule::Hostcall,
            format_args!("{label} uses a heap that has not been initialised"),
        );
        let offset = address.wrapping_sub(payloads.start);
        if payloads.contains(&address)
            && offset.is_multiple_of(HOSTCALL_LANE_BYTES)
            && let Some([_, lanes, service]) =
                strict.read_words(self.gpu, headers + offset / HOSTCALL_PAYLOAD_BYTES * HOSTCALL_HEADER_BYTES)
            && service as u32 == DEVICE_MEMORY_SERVICE
            && lanes >> (offset / HOSTCALL_LANE_BYTES % 64) & 1 != 0
            && let Some([reply, size]) = strict.read_words(self.gpu, address)
        {
            let alignment = if size == HUGE_PAGE { HUGE_PAGE } else { PAGE };
            strict.expect(
                reply.is_multiple_of(alignment),
                Rule::Hostcall,
                format_args!("{label} is given device memory at {reply:#x}, not aligned to {alignment}"),
            );
        }
    }
}

impl Observer for KernelObserver<'_> {
    fn probe(&self) -> Box<dyn Probe + '_> {
        Box::new(WorkerProbe { observer: self, windows: Vec::new(), touched_svm: false })
    }
}

struct WorkerProbe<'a> {
    observer: &'a KernelObserver<'a>,
    windows: Vec<Window>,
    touched_svm: bool,
}

/// A region that the kernel has touched.
struct Window {
    region: Arc<Region>,
    through_view: bool,
    /// By `Access`.
    seen: [Gatherer; 3],
}

impl WorkerProbe<'_> {
    /// `None` is a fault, and `Some(None)` pageable memory under SVM.
    fn window(&mut self, address: u64, write: bool, through_view: bool) -> Option<Option<&mut Window>> {
        let (device, gpu) = (self.observer.strict.device, self.observer.gpu);
        let is_usable = |window: &Window| {
            let region = &window.region;
            region.range().contains(&address)
                && window.through_view == through_view
                && region.allows(gpu, write)
                && !region.is_released()
        };
        let place = match self.windows.iter().rposition(is_usable) {
            Some(place) => place,
            None => {
                let Some(region) = device.translate(gpu, address, 1, write)?.region else {
                    return Some(None);
                };
                let known = self
                    .windows
                    .iter()
                    .position(|it| Arc::ptr_eq(&it.region, &region) && it.through_view == through_view);
                known.unwrap_or_else(|| {
                    self.windows.push(Window { region, through_view, seen: Default::default() });
                    self.windows.len() - 1
                })
            }
        };
        Some(self.windows.get_mut(place))
    }

    fn reach(&mut self, address: u64, size: u64, access: Access, through_view: bool) -> Option<u64> {
        let observer = self.observer;
        let end = address.checked_add(size)?;
        let Some(window) = self.window(address, access != Access::Read, through_view)? else {
            self.touched_svm = true;
            return observer
                .strict
                .device
                .translate(observer.gpu, end - 1, 1, access != Access::Read)
                .map(|_| address);
        };
        let region = &window.region;
        if region.origin == Origin::View {
            window.seen[Access::Read as usize].add(address..end);
            let data = region.host_address(address);
            return self.reach(data, size, access, true);
        }
        // Compilers widen loads, and turn small atomics into word-sized ones.
        let slack = match access {
            Access::Read if observer.kernargs.contains(&address) => 64,
            Access::Read => 16,
            Access::Atomic => 4,
            Access::Write => 1,
        };
        let (host, limit) = (region.host_address(address), region.range().end.next_multiple_of(slack));
        let goes_on = end > limit
            && matches!(region.origin, Origin::Mapped | Origin::Locked)
            && address < region.range().end;
        let is_inside = address >= region.address & !(slack - 1) && (end <= limit || goes_on);
        observer.strict.expect(
            is_inside,
            Rule::Mapping,
            format_args!("{} touches {size} bytes at {address:#x}, outside {region}", observer.work.label),
        );
        let part = if goes_on { region.range().end } else { end.min(region.page_range().end) };
        window.seen[access as usize].add(address..part);
        if part < end && self.reach(part, end - part, access, through_view)? != host + (part - address) {
            return None;
        }
        Some(host)
    }
}

impl Probe for WorkerProbe<'_> {
    fn access(&mut self, address: u64, size: u64, access: Access) -> Option<*mut u8> {
        let observer = self.observer;
        if access != Access::Write
            && (observer.raw_heap.contains(&address) || observer.hostcall.1.contains(&address))
        {
            observer.check_library_read(address);
        }
        self.reach(address, size, access, false).map(|host| host as _)
    }
}

impl Drop for WorkerProbe<'_> {
    fn drop(&mut self) {
        let seen = &mut *lock(&self.observer.seen);
        seen.touched_svm |= self.touched_svm;
        for Window { region, through_view, seen: gathered } in self.windows.drain(..) {
            let [reads, writes, atomics] = gathered.map(|mut gatherer| gatherer.take());
            let footprint =
                Footprint { region, reads: reads.union(&atomics), writes: writes.union(&atomics), atomics };
            if !through_view {
                footprint.clone().add_to(&mut seen.direct);
            }
            footprint.add_to(&mut seen.all);
        }
    }
}
