//! Turning work into packets, under a stream's lock.
//!
//! Every packet has the barrier bit. Launches fence at agent scope and carry no signal. A *mark* is a barrier with a
//! fence and system scope both ways: it is what the host, the copy engines and other streams wait for.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use platform_pal::hsa::{Packet, Scope, Transfer};

use super::arena::Arena;
use super::backlog::Step;
use super::fence::Fence;
use super::position::Awaited;
use super::ring::{Lease, Ring};
use super::timeline::{Retired, Timeline, Timestamp};
use super::{Point, VirtualGpu};
use crate::program::Environment;
use crate::{Arguments, Device, Error, ErrorKind, Geometry, HostFunction, Kernel, Result};

/// Counts the moments after which the CPU or another agent may have written what a GPU has cached.
static OUTSIDE_WRITES: AtomicU64 = AtomicU64::new(0);

/// Makes the next launch of every stream acquire at system scope.
pub(crate) fn note_outside_writes() {
    OUTSIDE_WRITES.fetch_add(1, Ordering::Release);
}

/// The most objects that may wait for a mark that nobody has asked for.
const UNMARKED_RETIREES: u32 = 256;

/// What must be done once the stream's lock is released.
#[derive(Default)]
pub(super) struct Chores {
    pub released: Vec<Arc<dyn Any + Send + Sync>>,
    pub crowded: Option<(Arc<Ring>, u64)>,
    pub start_draining: bool,
    pub backlog_full: bool,
}

pub struct Encoder {
    pub(super) gpu: &'static VirtualGpu,
    pub(super) lease: Option<Lease>,
    pub(super) timeline: Timeline,
    arena: Arena,
    /// Work has been encoded since the last fence.
    unmarked: bool,
    /// Some of that work is packets, and not just host functions.
    unmarked_packets: bool,
    unmarked_retirees: u32,
    /// The last fence is a copy engine's, and the ring has not been told to wait for it.
    behind_engine: bool,
    /// The value of [`OUTSIDE_WRITES`] at the last system acquire, or `None` if one is due anyway.
    acquired_at: Option<u64>,
    /// Work goes to the backlog, and not to the hardware.
    pub(super) held: bool,
    pub(super) backlog: VecDeque<Step>,
    pub(super) chores: Option<Chores>,
    pub(super) awaited: Awaited,
}

impl Encoder {
    pub(super) fn new(gpu: &'static VirtualGpu) -> Self {
        Self {
            gpu,
            lease: None,
            timeline: Timeline::default(),
            arena: Arena::default(),
            unmarked: false,
            unmarked_packets: false,
            unmarked_retirees: 0,
            behind_engine: false,
            acquired_at: None,
            held: false,
            backlog: VecDeque::new(),
            chores: None,
            awaited: Awaited::default(),
        }
    }

    #[inline]
    pub fn device(&self) -> &'static Device {
        self.gpu.device
    }

    #[inline]
    pub(super) fn ring(&self) -> Result<&Arc<Ring>> {
        self.lease.as_ref().map(|lease| &lease.0).ok_or_else(stale)
    }

    /// Encodes a launch that [`Kernel::check`] has passed.
    ///
    /// # Safety
    /// The kernel, and all that `environment` names, must live until the launch completes.
    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        geometry: &Geometry,
        arguments: Arguments,
        environment: &Environment,
        unordered: bool,
    ) -> Result<()> {
        let dispatch = self.dispatch(kernel, geometry, arguments, environment)?;
        let acquire = self.begin_packets()?;
        let packet = dispatch.fenced(acquire, Scope::Agent);
        // Whatever calls for a system acquire must also have finished.
        let packet = if unordered && acquire == Scope::Agent { packet.unordered() } else { packet };
        // SAFETY: the arena keeps the arguments, and the caller vouches for the rest.
        unsafe { self.publish(&[packet]) }
    }

    /// Encodes a launch that is its own mark. That saves a packet, and the times are those of the kernel alone.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(always)]
    pub(super) unsafe fn marked_launch(
        &mut self,
        kernel: &Kernel,
        geometry: &Geometry,
        arguments: Arguments,
        environment: &Environment,
        timestamp: Option<Arc<Timestamp>>,
    ) -> Result<Point> {
        let dispatch = self.dispatch(kernel, geometry, arguments, environment)?;
        self.begin_packets()?;
        let fence = self.timeline.new_fence(self.gpu.device)?;
        // SAFETY: the arena keeps the arguments and the timeline the signal. The caller vouches for the rest.
        unsafe { self.publish(&[dispatch.fenced(Scope::System, Scope::System).signalling(fence.signal())]) }?;
        Ok(self.issue(fence, timestamp))
    }

    #[inline(always)]
    fn dispatch(
        &mut self,
        kernel: &Kernel,
        geometry: &Geometry,
        arguments: Arguments,
        environment: &Environment,
    ) -> Result<Packet> {
        let (size, alignment) = kernel.kernarg_layout();
        let kernargs = self.scratch(size, alignment)?;
        // SAFETY: the space has the kernel's layout.
        Ok(Packet::dispatch(&unsafe { kernel.encode(geometry, arguments, environment, kernargs) }))
    }

    /// Host memory that the GPU can read, and that lives until the packets of the present command have completed.
    /// The command must not mark before it has published them.
    #[inline]
    pub fn scratch(&mut self, size: usize, alignment: usize) -> Result<*mut u8> {
        match self.arena.allocate(size, alignment) {
            Some(space) => Ok(space),
            None => self.scratch_in_new_chunk(size, alignment),
        }
    }

    #[cold]
    fn scratch_in_new_chunk(&mut self, size: usize, alignment: usize) -> Result<*mut u8> {
        self.advance();
        if let Some(full) = self.arena.renew(self.gpu.device, size + alignment)? {
            self.retire(Retired::Chunk(full));
            self.unmarked_retirees = UNMARKED_RETIREES;
        }
        self.scratch(size, alignment)
    }

    /// Goes before any work. If signals run out, it is the work that is refused, and never the wait for work that has
    /// already begun.
    #[inline]
    pub(super) fn reserve_fences(&mut self) -> Result<()> {
        if self.timeline.has_reserve() { Ok(()) } else { self.refill_fences() }
    }

    #[inline(never)]
    fn refill_fences(&mut self) -> Result<()> {
        self.advance();
        self.timeline.fill_reserve(self.gpu.device)
    }

    /// Readies the ring for kernels, and returns the scope at which the first must acquire.
    #[inline]
    pub fn begin_packets(&mut self) -> Result<Scope> {
        self.reserve_fences()?;
        if self.behind_engine {
            self.catch_up_with_engine()?;
        }
        let now = Some(OUTSIDE_WRITES.load(Ordering::Acquire));
        Ok(if mem::replace(&mut self.acquired_at, now) == now { Scope::Agent } else { Scope::System })
    }

    /// Makes the next launch acquire at system scope.
    pub fn acquire_next(&mut self) {
        self.acquired_at = None;
    }

    /// Publishes packets that follow [`begin_packets`](Self::begin_packets): at most [`batch`](Self::batch) of them.
    ///
    /// # Safety
    /// Whatever the packets name must live until they complete; see [`keep`](Self::keep).
    #[inline(always)]
    pub unsafe fn publish(&mut self, packets: &[Packet]) -> Result<()> {
        (self.unmarked, self.unmarked_packets) = (true, true);
        if self.held {
            self.defer_packets(packets);
            return Ok(());
        }
        let ring = self.ring()?;
        // SAFETY: the caller's contract.
        if let Some(index) = unsafe { ring.publish(packets) } {
            self.note_crowding(index);
        }
        Ok(())
    }

    #[cold]
    fn defer_packets(&mut self, packets: &[Packet]) {
        packets.iter().for_each(|&packet| self.defer(Step::Packet(packet)));
    }

    #[cold]
    fn note_crowding(&mut self, index: u64) {
        self.chores().crowded = self.ring().ok().map(|ring| (ring.clone(), index));
    }

    /// The most packets that one command should publish, so that it need not wait for room under the lock.
    pub fn batch(&self) -> Result<usize> {
        Ok(self.ring()?.headroom() as usize)
    }

    /// Keeps `object` until everything encoded so far has completed. It is dropped outside the stream's lock.
    pub fn keep(&mut self, object: Arc<dyn Any + Send + Sync>) {
        if self.unmarked || self.timeline.issued() > self.timeline.completed() {
            self.retire(Retired::Object(object));
        } else {
            self.chores().released.push(object);
        }
    }

    fn retire(&mut self, item: Retired) {
        self.timeline.retire(item);
        self.unmarked = true;
        self.unmarked_retirees += 1;
    }

    /// The point at which everything encoded so far has completed, and is visible to the whole system.
    #[inline]
    pub fn point(&mut self) -> Result<Point> {
        if self.unmarked {
            return self.mark(None);
        }
        Ok(Point { gpu: self.gpu, number: self.timeline.issued() })
    }

    /// What [`point`](Self::point) would return, without encoding its mark.
    #[inline]
    pub(super) fn next_point(&self) -> Point {
        Point { gpu: self.gpu, number: self.timeline.issued() + u64::from(self.unmarked) }
    }

    pub(super) fn mark(&mut self, timestamp: Option<Arc<Timestamp>>) -> Result<Point> {
        self.advance();
        let fence = self.timeline.new_fence(self.gpu.device)?;
        let engine = self.take_engine_fence();
        let after = engine.as_ref().map(|fence| fence.signal());
        let packet =
            Packet::barrier(after.as_slice()).fenced(Scope::System, Scope::System).signalling(fence.signal());
        // SAFETY: the timeline keeps both signals.
        unsafe { self.publish(&[packet]) }?;
        Ok(self.issue(fence, timestamp))
    }

    fn issue(&mut self, fence: Arc<Fence>, timestamp: Option<Arc<Timestamp>>) -> Point {
        (self.unmarked, self.unmarked_packets, self.unmarked_retirees) = (false, false, 0);
        let number = self.timeline.issue(fence, timestamp);
        if self.held {
            self.defer(Step::Published(number));
        } else {
            // Nothing can be following: every earlier fence is published, and this one is not yet known.
            self.gpu.published.store(number, Ordering::Release);
        }
        Point { gpu: self.gpu, number }
    }

    /// The copy that the next packet must wait for, if any. Its fence is kept for that packet.
    fn take_engine_fence(&mut self) -> Option<Arc<Fence>> {
        let fence = self.last_fence().filter(|_| self.behind_engine);
        self.behind_engine = false;
        fence.inspect(|fence| self.retire(Retired::Fence(fence.clone())))
    }

    fn last_fence(&self) -> Option<Arc<Fence>> {
        self.timeline.fence(self.timeline.issued()).cloned()
    }

    #[cold]
    fn catch_up_with_engine(&mut self) -> Result<()> {
        let Some(fence) = self.take_engine_fence() else { return Ok(()) };
        // SAFETY: the timeline keeps the signal.
        unsafe { self.publish(&[Packet::barrier(&[fence.signal()])]) }
    }

    /// Holds later work until `fence`, which is that of another stream's `point`, has fired.
    pub(super) fn wait(&mut self, point: Point, fence: Option<Arc<Fence>>) -> Result<()> {
        self.acquire_next();
        self.awaited.note(point);
        let Some(fence) = fence else { return Ok(()) };
        self.reserve_fences()?;
        if !point.is_published() {
            self.defer(Step::Follow(point));
        }
        let packet = Packet::barrier(&[fence.signal()]);
        self.retire(Retired::Fence(fence));
        // SAFETY: the timeline keeps the signal.
        unsafe { self.publish(&[packet]) }
    }

    /// Has `start` begin work outside the ring that waits for its first signal and then fires its second.
    pub fn external(
        &mut self,
        start: impl FnOnce(Option<&Fence>, &Fence) -> Result<()> + Send + 'static,
    ) -> Result<Point> {
        self.reserve_fences()?;
        self.point()?;
        let (after, done) = (self.last_fence(), self.timeline.new_fence(self.gpu.device)?);
        if self.held {
            let (after, done) = (after.clone(), done.clone());
            self.defer(Step::External(Box::new(move || start(after.as_deref(), &done))));
        } else {
            start(after.as_deref(), &done)?;
        }
        after.into_iter().for_each(|fence| self.timeline.retire(Retired::Fence(fence)));
        (self.behind_engine, self.acquired_at) = (true, None);
        Ok(self.issue(done, None))
    }

    /// Encodes a copy on a copy engine.
    ///
    /// # Safety
    /// The engine's GPU must reach both ranges, and they must live until the copy completes.
    pub unsafe fn transfer(&mut self, transfer: Transfer) -> Result<Point> {
        self.external(move |after, done| {
            // SAFETY: the caller vouches for the ranges, and the timeline keeps both signals.
            Ok(unsafe { transfer.start(after.map(Fence::signal), done.signal()) }?)
        })
    }

    pub fn host_function(&mut self, function: HostFunction) -> Result<()> {
        self.reserve_fences()?;
        if self.unmarked_packets {
            self.mark(None)?;
        }
        self.defer(Step::Host { after: self.last_fence(), function });
        (self.unmarked, self.acquired_at) = (true, None);
        Ok(())
    }

    /// Ends a command.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        if self.unmarked_retirees >= UNMARKED_RETIREES {
            self.mark(None)?;
        }
        Ok(())
    }

    /// Takes note of what has completed.
    pub(super) fn advance(&mut self) {
        let (device, arena, chores) = (self.gpu.device, &mut self.arena, &mut self.chores);
        self.timeline.advance(device, |item| match item {
            Retired::Chunk(chunk) => arena.recycle(device, chunk),
            Retired::Fence(_) => {}
            Retired::Object(object) => chores.get_or_insert_default().released.push(object),
        });
        self.gpu.completed.store(self.timeline.completed(), Ordering::Release);
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.unmarked && self.timeline.issued() == self.timeline.completed()
    }

    pub(super) fn chores(&mut self) -> &mut Chores {
        self.chores.get_or_insert_default()
    }
}

pub(super) fn stale() -> Error {
    Error::new(ErrorKind::BadHandle, "the stream has been destroyed")
}
