//! Timelines: in-order sequences of work, encoded on the calling thread.
//!
//! A [`Timeline`] is one generation of a [`Slot`]. Slots are used again but never freed, so timelines and points are
//! plain values, and the launch path counts no references.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, mem, ptr};

use platform_pal::hsa::Priority;

use super::Queues;
use super::active::{Membership, TimelineKind};
use super::attached::Attached;
use super::backlog::Backlog;
use super::encoder::{Encoder, MarkKind};
use super::followers::Followers;
use super::point::{Mark, Point};
use super::position::Position;
use super::ring::Ring;
use super::ring_pool::RingPool;
use super::step::HostFunction;
use super::wake::{self, AfterUnlock, Wake, Wakes};
use super::watcher::Watcher;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::handles::Id;
use crate::sync::{Backoff, Mutex, MutexGuard, WaitMode, rank};

#[derive(Clone, Debug, Default)]
pub struct TimelineOptions {
    pub kind: TimelineKind,
    pub priority: Priority,
    /// The processors to run on, one bit each. Empty means all.
    pub unit_mask: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Timeline {
    slot: &'static Slot,
    generation: u32,
}

#[repr(align(128))]
pub struct Slot {
    pub(super) index: u32,
    pub(super) device: &'static Device,
    pub(super) queues: &'static Queues,
    pub(super) watcher: &'static Watcher,
    /// Changes only under the lock.
    generation: AtomicU32,
    /// The number of the last fence that was seen to fire.
    pub(super) completed: AtomicU64,
    pub(super) followers: Followers<Wake>,
    /// A hint that the timeline waits for something that the watcher polls.
    is_polled: AtomicBool,
    pub(super) host_functions_run: AtomicU64,
    /// Changes only under the lock of its active list.
    pub(super) place_in_list: AtomicUsize,
    /// Set at once; the state points back to its slot.
    state: OnceLock<Mutex<State, { rank::TIMELINE }>>,
}

struct State {
    encoder: Encoder,
    membership: Membership,
    is_open: bool,
    /// What the layer above keeps under the same lock, so that a launch takes only one.
    attached: Attached,
}

impl Timeline {
    pub fn open(device: &'static Device, options: &TimelineOptions) -> Result<Self> {
        let queues = Queues::of(device);
        let slot = match queues.closed_slots.take() {
            Some(slot) => slot,
            None => Slot::new(device)?,
        };
        let rings = match options.unit_mask.as_slice() {
            [] => join_pool(device, options.priority).map(|pool| (Some(pool), None)),
            mask => Ring::masked(device, options.priority, mask).map(|ring| (None, Some(Box::new(ring)))),
        };
        let (pool, own_ring) = rings.inspect_err(|_| queues.closed_slots.put(slot))?;
        let mut state = slot.lock();
        state.encoder.backlog.open(options.priority, pool, own_ring);
        state.encoder.acquire_next();
        state.membership = Membership::new(device, options.kind);
        state.is_open = true;
        // Closing also advanced it, so no id is valid while a slot is unused.
        Ok(Self { slot, generation: slot.next_generation() })
    }

    /// Has `submit` put work on a new timeline, which nothing else can hold up, and closes that when it is done.
    pub fn temporary<T>(device: &'static Device, submit: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let timeline = Self::open(device, &TimelineOptions::default())?;
        let outcome = submit(timeline);
        timeline.close_later()?;
        outcome
    }

    /// The device's open timelines.
    pub fn all(device: &Device) -> Vec<Self> {
        let slots = Queues::of(device).slots.lock().clone();
        let current = |slot: &'static Slot| {
            let state = slot.lock();
            state.is_open.then(|| Self { slot, generation: slot.generation.load(Ordering::Relaxed) })
        };
        slots.into_iter().filter_map(current).collect()
    }

    /// Makes the timeline's id stale, and waits for its work.
    pub fn close(self) -> Result<()> {
        self.refuse_more_work()?;
        self.device().check()?;
        while let Some(point) = self.slot.pending_point()? {
            point.wait()?;
        }
        self.slot.release();
        Ok(())
    }

    /// As [`close`](Self::close), without waiting. Waiting for the device still covers the work.
    pub fn close_later(self) -> Result<()> {
        self.refuse_more_work()?;
        self.slot.release_when_idle();
        Ok(())
    }

    /// The error for using a timeline that has been closed.
    #[cold]
    pub(crate) fn closed() -> Error {
        Error::new(ErrorKind::BadHandle, "the stream has been destroyed")
    }

    fn refuse_more_work(self) -> Result<()> {
        self.locked(|state| {
            state.is_open = false;
            self.slot.next_generation();
            Ok(())
        })
    }

    #[inline]
    pub fn id(self) -> Id {
        Id { index: self.slot.index, generation: self.generation }
    }

    /// The timeline that has this one's index, in another [generation](Id::generation). It may not be open.
    #[inline]
    pub fn in_generation(self, generation: u32) -> Self {
        Self { generation, ..self }
    }

    #[inline]
    pub fn is_open(self) -> bool {
        self.slot.generation.load(Ordering::Relaxed) == self.generation
    }

    #[inline]
    pub fn device(self) -> &'static Device {
        self.slot.device
    }

    /// Encodes one command. It returns at once, unless the timeline is far behind.
    #[inline(always)]
    pub(crate) fn encode<T>(self, command: impl FnOnce(&mut Encoder) -> Result<T>) -> Result<T> {
        self.submitting(
            #[inline(always)]
            |state| command(&mut state.encoder),
        )
    }

    /// As [`encode`](Self::encode), with what the layer above keeps for the timeline. That is of one type.
    #[inline(always)]
    pub(crate) fn encode_with<A: Any + Default + Send, T>(
        self,
        command: impl FnOnce(&mut A, &mut Encoder) -> Result<T>,
    ) -> Result<T> {
        self.submitting(
            #[inline(always)]
            |state| command(state.attached.get(), &mut state.encoder),
        )
    }

    /// As [`encode_with`](Self::encode_with), for an action that encodes no work.
    #[inline]
    pub(crate) fn with_attached<A: Any + Default + Send, T>(
        self,
        action: impl FnOnce(&mut A, &mut Encoder) -> Result<T>,
    ) -> Result<T> {
        self.locked(|state| action(state.attached.get(), &mut state.encoder))
    }

    /// The point after the work so far.
    #[inline]
    pub fn point(self) -> Result<Point> {
        self.device().check()?;
        // The caller may have just written the awaited word, and the held work should start before we spend time here.
        if self.slot.is_polled.load(Ordering::Relaxed) {
            self.slot.watcher.look();
        }
        self.locked(|state| state.encoder.point())
    }

    #[inline]
    pub fn mark(self, kind: MarkKind) -> Result<Mark> {
        self.encode(|encoder| encoder.mark(kind))
    }

    /// The point from which another timeline carries on for this one. Once that work has begun, the wait for it must
    /// not fail, so its signals are set aside now.
    pub fn fork(self) -> Result<Point> {
        self.encode(|encoder| {
            let point = encoder.point()?;
            encoder.reserve_fences()?;
            Ok(point)
        })
    }

    pub fn synchronize(self) -> Result<()> {
        self.point()?.wait()
    }

    /// Whether all work so far is known to have completed, without encoding a mark to find out.
    pub fn is_idle(self) -> bool {
        self.slot.with_encoder(|encoder| {
            encoder.advance();
            encoder.is_idle()
        })
    }

    /// Holds later work until `point` is reached.
    pub fn wait_for(self, point: Point) -> Result<()> {
        // Looked up first, since no thread may hold two timelines.
        let fence = if ptr::eq(point.slot, self.slot) { None } else { point.pending_fence() };
        if fence.is_some() {
            point.device().check()?;
        }
        self.encode(|encoder| encoder.wait(point, fence))
    }

    /// Runs `function` on a worker thread after earlier work, and holds later work until it returns.
    pub fn host_function(self, function: HostFunction) -> Result<()> {
        self.encode(|encoder| encoder.host_function(function))
    }

    /// Keeps `object` until the work so far has completed.
    pub fn keep(self, object: Arc<dyn Any + Send + Sync>) -> Result<()> {
        self.encode(|encoder| {
            encoder.keep(object);
            Ok(())
        })
    }

    /// Makes the next kernel see what the host, or another timeline, has written to memory that the GPU caches.
    pub fn acquire_next(self) -> Result<()> {
        self.locked(|state| {
            state.encoder.acquire_next();
            Ok(())
        })
    }

    #[inline]
    pub fn position(self) -> Result<Position> {
        self.encode(|encoder| Ok(encoder.position()))
    }

    #[inline]
    pub fn owns(self, position: Position) -> bool {
        ptr::eq(self.slot, position.0.slot)
    }

    /// Whether the timeline is known to have waited for the work before another's `position`.
    pub fn has_awaited(self, position: Position) -> bool {
        self.slot.lock().encoder.awaited.covers(position)
    }

    #[inline(always)]
    fn submitting<T>(self, command: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.device().check()?;
        self.locked(
            #[inline(always)]
            |state| {
                state.membership.note_work(self.slot);
                let value = command(state)?;
                state.encoder.finish()?;
                Ok(value)
            },
        )
    }

    #[inline(always)]
    fn locked<T>(self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.slot.locked(
            #[inline(always)]
            |state| if self.is_open() { action(state) } else { Err(Self::closed()) },
        )
    }
}

/// The pool of this priority or, if the driver has no queue left for it, any that has a ring.
fn join_pool(device: &'static Device, priority: Priority) -> Result<&'static RingPool> {
    let pools = &Queues::of(device).ring_pools;
    let own = &pools[priority as usize];
    match own.add_timeline(device, priority) {
        Ok(()) => Ok(own),
        Err(error) => pools.iter().find(|pool| pool.add_guest()).ok_or(error),
    }
}

impl Slot {
    fn new(device: &'static Device) -> Result<&'static Self> {
        /// An id becomes a handle of the process, so indices are unique among all runtimes.
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let watcher = Watcher::of(device.runtime())?;
        let index = COUNT.fetch_add(1, Ordering::Relaxed);
        let slot: &'static Self = Box::leak(Box::new(Self {
            index,
            device,
            queues: Queues::of(device),
            watcher,
            generation: AtomicU32::new(0),
            completed: AtomicU64::new(0),
            followers: Followers::new(),
            is_polled: AtomicBool::new(false),
            host_functions_run: AtomicU64::new(0),
            place_in_list: AtomicUsize::new(0),
            state: OnceLock::new(),
        }));
        let state = State {
            encoder: Encoder::new(slot),
            membership: Membership::new(device, TimelineKind::default()),
            is_open: false,
            attached: Attached::default(),
        };
        slot.state.get_or_init(|| Mutex::new(state));
        slot.queues.slots.lock().push(slot);
        Ok(slot)
    }

    fn next_generation(&self) -> u32 {
        let generation = Id::generation_after(self.generation.load(Ordering::Relaxed));
        self.generation.store(generation, Ordering::Relaxed);
        generation
    }

    #[inline(always)]
    fn lock(&self) -> MutexGuard<'_, State, { rank::TIMELINE }> {
        self.state.get().expect("it is set before the slot is used").lock()
    }

    /// Runs `action` under the lock, and then whatever must not be done under it.
    #[inline(always)]
    fn locked<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = action(&mut state);
        if state.encoder.backlog.after_unlock.is_some() {
            self.unlock_and_finish(state);
        }
        result
    }

    #[cold]
    fn unlock_and_finish(&self, mut state: MutexGuard<State, { rank::TIMELINE }>) {
        let AfterUnlock { mut wakes, released, must_wait_for_backlog } =
            state.encoder.backlog.after_unlock.take().unwrap_or_default();
        drop(state);
        if let Some(wake) = wakes.iter_mut().find(|wake| matches!(wake, Wake::AwaitRoom(_)))
            && let Wake::AwaitRoom(slot) = *wake
            && self.wait_for_room()
        {
            *wake = Wake::Resume(slot);
        }
        wake::run(wakes);
        drop(released);
        if must_wait_for_backlog {
            let backoff = Backoff::start(WaitMode::Sleep);
            while !self.device.is_lost() && !self.with_backlog(|backlog| backlog.has_shrunk()) {
                super::health::check(self.device);
                backoff.pause();
            }
        }
    }

    /// A thread that has filled the ring waits for the GPU to catch up. False if it does not: the packet at the head may
    /// be waiting for something that this very thread has yet to submit.
    fn wait_for_room(&self) -> bool {
        const STUCK_AFTER: Duration = Duration::from_millis(250);
        let backoff = Backoff::start(WaitMode::Sleep);
        let mut last_room = 0;
        let mut last_progress = Instant::now();
        while let Some(room) = self.with_backlog(Backlog::scarce_room) {
            if room != last_room {
                last_room = room;
                last_progress = Instant::now();
            } else if last_progress.elapsed() >= STUCK_AFTER {
                return false;
            }
            backoff.pause();
        }
        true
    }

    /// Has the watcher run `wake` when `is_met` returns true, or the device is lost.
    pub(super) fn wake_when(&'static self, mut is_met: impl FnMut() -> bool + Send + 'static, wake: Wake) {
        self.is_polled.store(true, Ordering::Relaxed);
        let mut wake = Some(wake);
        self.watcher.poll(Box::new(move |wakes| {
            let is_over = self.device.is_lost() || is_met();
            if is_over {
                self.is_polled.store(false, Ordering::Relaxed);
                wakes.extend(wake.take());
            }
            is_over
        }));
    }

    #[inline]
    pub(super) fn with_encoder<T>(&self, action: impl FnOnce(&mut Encoder) -> T) -> T {
        self.locked(|state| action(&mut state.encoder))
    }

    /// For an action that leaves nothing to do after the lock.
    pub(super) fn with_backlog<T>(&self, action: impl FnOnce(&mut Backlog) -> T) -> T {
        action(&mut self.lock().encoder.backlog)
    }

    pub(super) fn has_ring(&self) -> bool {
        self.with_backlog(|backlog| backlog.has_ring())
    }

    /// Lets a held timeline go on, and leaves it to the caller to run the wakes that follow.
    pub(super) fn resume(&self, ring: Option<Box<Ring>>, wakes: &mut Wakes) {
        self.with_backlog(|backlog| {
            backlog.resume(ring);
            // Resuming releases nothing and submits nothing, so wakes are all that it leaves.
            if let Some(after_unlock) = backlog.after_unlock.take() {
                wakes.extend(after_unlock.wakes);
            }
        });
    }

    /// The point after the work so far, or `None` if the timeline is idle, which takes it off its active list.
    pub(super) fn pending_point(&self) -> Result<Option<Point>> {
        self.locked(|state| {
            let point = state.encoder.point()?;
            state.encoder.advance();
            let is_idle = state.encoder.is_idle();
            state.membership.note_point_taken(self, is_idle);
            Ok((!is_idle).then_some(point))
        })
    }

    fn release_when_idle(&'static self) {
        match self.pending_point() {
            Ok(None) => self.release(),
            Ok(Some(point)) if !self.device.is_lost() => point.notify(|| self.release_when_idle()),
            // Nothing will tell when the packets have completed.
            Ok(Some(_)) | Err(_) => {}
        }
    }

    /// Makes a closed slot whose work has completed ready for another timeline.
    fn release(&'static self) {
        let mut state = self.lock();
        let (pool, own_ring) = state.encoder.backlog.close();
        let attached = mem::take(&mut state.attached);
        drop(state);
        drop((own_ring, attached));
        if let Some(pool) = pool {
            pool.remove_timeline();
        }
        self.queues.closed_slots.put(self);
    }
}

impl PartialEq for Timeline {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Timeline {}

impl fmt::Debug for Timeline {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "timeline {}", self.slot.index)
    }
}
