//! Turns work into steps, under a timeline's lock, and decides where fences go and how far they reach.
//!
//! Launches have the barrier bit, fence at agent scope and carry no signal. A mark fences at system scope both ways:
//! it is what the host, the copy engines and other timelines wait for.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{mem, ptr};

use platform_pal::hsa::{Packet, Scope};

use super::arena::Arena;
use super::backlog::Backlog;
use super::cooperative_ring::CooperativeLaunch;
use super::fence::Fence;
use super::point::{Mark, Point};
use super::position::{Awaited, Position};
use super::progress::{Retired, Timestamp};
use super::ring::{FEWEST_PACKETS, RingArguments};
use super::step::{Engine, HostFunction, Step};
use super::timeline::Slot;
use crate::device::{ArgumentMemory, Runtime};
use crate::error::Result;
use crate::sync::WaitMode;

/// The most objects that may wait for a mark that nobody has asked for.
const MOST_UNMARKED_OBJECTS: u32 = 256;
/// One barrier takes this many other timelines' fences, beside one of the timeline's own.
const WAITS_IN_A_BARRIER: u32 = Packet::DEPENDENCIES as u32 - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// Costs nothing if the last work already has a fence.
    Plain,
    /// Always costs a packet.
    Timed,
    /// Timed, and leaves the GPU's caches alone, so that it does not slow the work that it measures.
    TimedWithoutRelease,
}

pub(crate) struct Encoder {
    slot: &'static Slot,
    /// What a launch needs of the device, which it would otherwise reach through a chain of pointers.
    runtime: &'static Runtime,
    argument_memory: ArgumentMemory,
    dispatch_acquire: Scope,
    pub(super) backlog: Backlog,
    arena: Arena,
    unmarked: Unmarked,
    /// The runtime's count of outside writes at the last system acquire, or `None` if one is due anyway.
    acquired_at: Option<u64>,
    pub(super) awaited: Awaited,
    /// A worker thread is known to exist.
    has_worker: bool,
}

/// What has been encoded since the last fence that a thread can wait for.
#[derive(Default)]
struct Unmarked {
    anything: bool,
    /// Packets that no release at system scope follows.
    packets: bool,
    /// Somebody will take the next fence to mean that memory may be used again, so it must release.
    release_is_owed: bool,
    objects: u32,
    waits: u32,
}

impl Encoder {
    pub(super) fn new(slot: &'static Slot) -> Self {
        Self {
            slot,
            runtime: slot.device.runtime(),
            argument_memory: slot.device.policy.launch_arguments,
            dispatch_acquire: slot.device.info.chip.dispatch_acquire,
            backlog: Backlog::new(slot),
            arena: Arena::default(),
            unmarked: Unmarked::default(),
            acquired_at: None,
            awaited: Awaited::default(),
            has_worker: false,
        }
    }

    /// Memory that the GPU can read, and that lives until the packets of the present command have completed.
    /// The command must [`flush_arguments`](Self::flush_arguments) when it has written there, and must not mark before
    /// it has published the packets.
    #[inline]
    pub fn argument_space(&mut self, size: usize, alignment: usize) -> Result<*mut u8> {
        match self.arena.allocate(size, alignment) {
            Some(space) => Ok(space),
            None => self.argument_space_in_new_chunk(size, alignment),
        }
    }

    #[cold]
    fn argument_space_in_new_chunk(&mut self, size: usize, alignment: usize) -> Result<*mut u8> {
        self.advance();
        if let Some(full) = self.arena.renew(self.slot.device, size + alignment)? {
            self.retire(Retired::Chunk(full));
            self.unmarked.objects = MOST_UNMARKED_OBJECTS;
        }
        // The GPU may still have the chunk's last contents in its cache.
        self.acquire_next();
        self.argument_space(size, alignment)
    }

    #[inline(always)]
    pub fn flush_arguments(&mut self) {
        // SAFETY: `argument_space` has been called, so there is a chunk, and the sentinel is its own.
        unsafe { self.argument_memory.flush(self.arena.sentinel()) }
    }

    /// For [`RingArguments::sentinel`].
    pub fn sentinel(&self) -> usize {
        self.arena.sentinel() as usize
    }

    /// Goes before any work. If signals run out, it is the work that is refused, and never the wait for work that has
    /// already begun.
    #[inline]
    pub fn reserve_fences(&mut self) -> Result<()> {
        if self.backlog.progress.has_reserve() { Ok(()) } else { self.refill_fences() }
    }

    #[inline(never)]
    fn refill_fences(&mut self) -> Result<()> {
        self.advance();
        self.backlog.progress.fill_reserve()
    }

    /// Goes before packets. True if the first must acquire at system scope, and so must not overlap earlier ones.
    #[inline]
    pub fn begin_packets(&mut self) -> Result<bool> {
        self.reserve_fences()?;
        let now = Some(self.runtime.outside_writes());
        Ok(mem::replace(&mut self.acquired_at, now) != now)
    }

    /// Makes the next launch acquire at system scope.
    #[inline]
    pub fn acquire_next(&mut self) {
        self.acquired_at = None;
    }

    /// Gives a dispatch its fences, and publishes it. One that `may_overlap` can start before earlier ones have ended.
    ///
    /// # Safety
    /// Whatever the packet names must live until it completes; see [`keep`](Self::keep).
    #[inline(always)]
    pub unsafe fn dispatch(
        &mut self,
        packet: Packet,
        ring_arguments: Option<RingArguments>,
        may_overlap: bool,
    ) -> Result<()> {
        let packet = packet.fenced(self.dispatch_acquire, Scope::Agent);
        let packet = match self.begin_packets()? {
            true => packet.acquiring_system(),
            false if may_overlap => packet.unordered(),
            false => packet,
        };
        // SAFETY: the caller's contract.
        unsafe { self.publish_dispatch(packet, ring_arguments) }
    }

    /// Publishes a dispatch that is its own mark. That saves a packet, and the times are those of the kernel alone.
    ///
    /// # Safety
    /// As for [`dispatch`](Self::dispatch).
    #[inline(always)]
    pub unsafe fn dispatch_marked(
        &mut self,
        packet: Packet,
        ring_arguments: Option<RingArguments>,
        is_timed: bool,
    ) -> Result<Mark> {
        self.begin_packets()?;
        let fence = self.new_fence()?;
        let packet = packet.fenced(Scope::System, Scope::System).signalling(fence.signal());
        // SAFETY: `issue` keeps the signal, and the caller vouches for the rest.
        unsafe { self.publish_dispatch(packet, ring_arguments) }?;
        let timestamp = is_timed.then(Arc::default);
        let point = self.issue(fence, timestamp.clone(), |number| Step::Signalled { number })?;
        Ok(Mark { point, timestamp, at_start: false })
    }

    /// # Safety
    /// As for [`dispatch`](Self::dispatch).
    #[inline(always)]
    unsafe fn publish_dispatch(
        &mut self,
        packet: Packet,
        ring_arguments: Option<RingArguments>,
    ) -> Result<()> {
        self.note_packets();
        // SAFETY: the caller's contract.
        unsafe {
            match ring_arguments {
                None if self.backlog.publish_at_once(&[packet]) => Ok(()),
                None => self.backlog.submit(Step::Packet(packet)),
                Some(arguments) => self.backlog.submit(Step::Dispatch(packet, arguments)),
            }
        }
    }

    /// Publishes packets that have their fences, after [`begin_packets`](Self::begin_packets).
    ///
    /// # Safety
    /// As for [`dispatch`](Self::dispatch).
    #[inline(always)]
    pub unsafe fn publish(&mut self, packets: &[Packet]) -> Result<()> {
        self.note_packets();
        // SAFETY: the caller's contract.
        unsafe { if self.backlog.publish_at_once(packets) { Ok(()) } else { self.publish_in_parts(packets) } }
    }

    /// # Safety
    /// As for [`dispatch`](Self::dispatch).
    #[inline(never)]
    unsafe fn publish_in_parts(&mut self, packets: &[Packet]) -> Result<()> {
        let mut rest = packets;
        // Submitting one packet gets a ring and deals with the dependencies, which may clear the way for the rest.
        while let Some(&first) = rest.split_off_first() {
            // SAFETY: the caller's contract.
            unsafe {
                self.backlog.submit(Step::Packet(first))?;
                for length in [rest.len(), rest.len().min(FEWEST_PACKETS as usize / 2)] {
                    if length != 0 && self.backlog.publish_at_once(&rest[..length]) {
                        rest = &rest[length..];
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn note_packets(&mut self) {
        self.unmarked.anything = true;
        self.unmarked.packets = true;
        self.unmarked.waits = 0;
    }

    /// Keeps `object` until everything encoded so far has completed. It is dropped outside the timeline's lock.
    pub fn keep(&mut self, object: Arc<dyn Any + Send + Sync>) {
        if self.is_idle() {
            self.backlog.after_unlock().released.push(object);
        } else {
            self.retire(Retired::Object(object));
        }
    }

    /// As [`keep`](Self::keep) and then [`point`](Self::point), with no further mark if the last work has a fence.
    pub fn keep_until_point(&mut self, object: Arc<dyn Any + Send + Sync>) -> Result<Point> {
        if self.unmarked.anything || self.is_idle() {
            self.keep(object);
        } else {
            self.backlog.progress.retire_with_last_fence(Retired::Object(object));
        }
        self.point()
    }

    fn retire(&mut self, item: Retired) {
        self.backlog.progress.retire(item);
        self.unmarked.anything = true;
        self.unmarked.release_is_owed = true;
        self.unmarked.objects += 1;
    }

    /// The point at which everything encoded so far has completed, and is visible to the whole system.
    #[inline]
    pub fn point(&mut self) -> Result<Point> {
        if !self.unmarked.anything {
            return Ok(Point { slot: self.slot, number: self.backlog.progress.issued() });
        }
        self.advance();
        let fence = self.new_fence()?;
        self.issue(fence, None, |number| Step::Mark { number, is_timed: false, releases: true })
    }

    /// What [`point`](Self::point) would return, without encoding its mark.
    #[inline]
    pub fn position(&mut self) -> Position {
        self.unmarked.release_is_owed |= self.unmarked.anything;
        let number = self.backlog.progress.issued() + u64::from(self.unmarked.anything);
        Position(Point { slot: self.slot, number })
    }

    #[inline]
    pub fn mark(&mut self, kind: MarkKind) -> Result<Mark> {
        if kind == MarkKind::Plain {
            return Ok(Mark { point: self.point()?, timestamp: None, at_start: false });
        }
        let releases = kind == MarkKind::Timed || self.unmarked.release_is_owed;

        self.advance();
        let fence = self.new_fence()?;
        let timestamp = Some(Arc::default());
        let point =
            self.issue(fence, timestamp.clone(), |number| Step::Mark { number, is_timed: true, releases })?;
        if !releases {
            self.note_packets();
        }
        Ok(Mark { point, timestamp, at_start: false })
    }

    /// A mark for the timeline's own housekeeping, which raises no interrupt.
    #[cold]
    fn mark_quietly(&mut self) -> Result<()> {
        self.advance();
        let fence = self.backlog.progress.new_quiet_fence()?;
        self.issue(fence, None, |number| Step::Mark { number, is_timed: false, releases: true })?;
        // A thread that wants to wait gets a fence that it can sleep on.
        self.unmarked.anything = true;
        self.unmarked.packets = true;
        Ok(())
    }

    #[inline]
    fn new_fence(&mut self) -> Result<Arc<Fence>> {
        match self.slot.device.wait_mode() {
            WaitMode::Spin => self.backlog.progress.new_quiet_fence(),
            WaitMode::Balanced | WaitMode::Sleep => self.backlog.progress.new_fence(),
        }
    }

    /// Numbers a fence, and submits the step that fires it.
    #[inline(always)]
    fn issue(
        &mut self,
        fence: Arc<Fence>,
        timestamp: Option<Arc<Timestamp>>,
        step: impl FnOnce(u64) -> Step,
    ) -> Result<Point> {
        let number = self.backlog.progress.issue(fence, timestamp);
        // SAFETY: `progress` keeps the fence, and our callers' callers vouched for whatever else the step names.
        if let Err(error) = unsafe { self.backlog.submit(step(number)) } {
            self.backlog.progress.withdraw();
            return Err(error);
        }
        self.unmarked = Unmarked::default();
        Ok(Point { slot: self.slot, number })
    }

    /// Holds later work until `point` is reached. `fence` is that point's, unless it has fired.
    pub(super) fn wait(&mut self, point: Point, fence: Option<Arc<Fence>>) -> Result<()> {
        self.acquire_next();
        self.awaited.note(point);
        let Some(fence) = fence.filter(|_| !ptr::eq(point.slot, self.slot)) else { return Ok(()) };
        self.reserve_fences()?;
        if self.unmarked.waits == WAITS_IN_A_BARRIER {
            self.mark_quietly()?;
        }
        self.unmarked.anything = true;
        self.unmarked.waits += 1;
        // SAFETY: the step owns its fence.
        unsafe { self.backlog.submit(Step::Wait(point, fence)) }
    }

    /// Goes before work that is not on the ring, which can wait for the ring only through a fence.
    fn leave_ring(&mut self) -> Result<()> {
        self.reserve_fences()?;
        if self.unmarked.packets {
            self.point()?;
        }
        // Whatever that work writes does not pass through the GPU's caches.
        self.acquire_next();
        Ok(())
    }

    /// Has `start` begin work on `engine` that waits for its first fence, if any, and then fires its second.
    pub fn external(
        &mut self,
        engine: Engine,
        start: impl FnOnce(Option<&Fence>, &Fence) -> Result<()> + Send + 'static,
    ) -> Result<Point> {
        self.leave_ring()?;
        let fence = self.new_fence()?;
        self.issue(fence, None, |number| Step::External { number, engine, start: Box::new(start) })
    }

    /// Publishes dispatches on the cooperative ring, which must be open. The last is the program's.
    ///
    /// # Safety
    /// As for [`dispatch`](Self::dispatch). Their arguments must be one [`argument_space`](Self::argument_space),
    /// since a mark may come first.
    pub unsafe fn dispatch_cooperatively(
        &mut self,
        dispatches: &[Packet],
        ring_arguments: Option<RingArguments>,
    ) -> Result<Point> {
        self.leave_ring()?;
        let fence = self.new_fence()?;
        let mut packets: Vec<_> =
            dispatches.iter().map(|packet| packet.fenced(Scope::System, Scope::Agent)).collect();
        if let Some(last) = packets.last_mut() {
            *last = last.fenced(Scope::System, Scope::System).signalling(fence.signal());
        }
        let launch = CooperativeLaunch { packets, ring_arguments };
        self.issue(fence, None, |number| Step::Cooperative { number, launch })
    }

    /// Runs `function` on a worker thread after earlier work, and holds later work until it returns.
    pub fn host_function(&mut self, function: HostFunction) -> Result<()> {
        if !self.has_worker {
            self.slot.watcher.ensure_worker()?;
            self.has_worker = true;
        }
        self.on_host(Step::Host(function))
    }

    /// Holds later work until earlier work has completed, and `is_met` has then returned true. It is called under the
    /// timeline's lock or by the watcher, so it must be quick, and take no lock but a leaf.
    pub fn until(&mut self, is_met: impl FnMut() -> bool + Send + 'static) -> Result<()> {
        self.on_host(Step::Until(Box::new(is_met)))
    }

    fn on_host(&mut self, step: Step) -> Result<()> {
        self.leave_ring()?;
        self.unmarked.anything = true;
        // It may become a gate, which the next barrier waits for.
        self.unmarked.waits = 1;
        // SAFETY: the step owns all that it names.
        unsafe { self.backlog.submit(step) }
    }

    /// Ends a command.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        if self.unmarked.objects >= MOST_UNMARKED_OBJECTS { self.mark_quietly() } else { Ok(()) }
    }

    /// Takes note of what has completed.
    pub(super) fn advance(&mut self) {
        let Self { slot, arena, backlog, .. } = self;
        let after_unlock = &mut backlog.after_unlock;
        backlog.progress.advance(|item| match item {
            Retired::Chunk(chunk) => arena.recycle(slot.device, chunk),
            Retired::Fence(_) => {}
            Retired::Object(object) => after_unlock.get_or_insert_default().released.push(object),
        });
        slot.completed.store(backlog.progress.completed(), Ordering::Release);
    }

    /// As [`advance`](Self::advance) last found.
    pub fn is_idle(&self) -> bool {
        !self.unmarked.anything && self.backlog.progress.issued() == self.backlog.progress.completed()
    }
}
