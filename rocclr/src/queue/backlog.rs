//! Publishes a timeline's steps, and holds them on the host while the first cannot go.
//!
//! Hardware runs in order, so what waits there holds up whatever is behind it. A copy engine and the cooperative ring
//! are shared, and get work only when its dependencies have fired. A ring is the timeline's own, and may wait for
//! work that is already published, unless other timelines need a ring. Everything else waits here: for a host
//! function, for a word of memory, for a ring, or for room on it.
//!
//! There is one exception, so that a program's one value wait ends with a single store. If its pool can spare a ring,
//! the work behind the wait is published behind a *gate*: a fence that the watcher fires. Other timelines do not hear
//! of that work until then, so it takes up no further ring.
//!
//! A held timeline has left exactly one [`Wake`] with whatever it waits for, and whoever runs that wake publishes
//! the next steps. Nothing here blocks, so any thread may do that under the timeline's lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{mem, ptr};

use platform_pal::hsa::{Packet, Priority, Scope, Signal};
use smallvec::SmallVec;

use super::cooperative_ring::CooperativeLaunch;
use super::fence::Fence;
use super::health::lose_dependent;
use super::progress::{Progress, Retired};
use super::ring::Ring;
use super::ring_pool::RingPool;
use super::step::{Engine, HostFunction, Start, Step};
use super::timeline::Slot;
use super::wake::{AfterUnlock, Wake};
use crate::error::Result;

/// Past this many steps, a thread that submits more waits for the backlog to shrink.
const MOST_STEPS: usize = 1 << 17;
/// The same for a timeline that is only ahead of the GPU, and will go on without the program's help.
const MOST_STEPS_AHEAD: usize = 1 << 12;
/// The most held packets that share one ringing of the doorbell.
const BATCH: usize = 32;

pub struct Backlog {
    slot: &'static Slot,
    pub progress: Progress,
    pub priority: Priority,
    /// `None` if the ring is the timeline's for good.
    pool: Option<&'static RingPool>,
    ring: Option<Box<Ring>>,
    tail: Tail,
    /// Other timelines need a ring, so the next packet must let them go first.
    must_yield: bool,
    /// Other timelines' fences that the next work must wait for, and that the ring has not been told of.
    dependencies: SmallVec<[Arc<Fence>; Packet::DEPENDENCIES - 1]>,
    /// Set while the last published fence is an engine's, and the ring has not been told of it.
    engine: Option<Engine>,
    /// The number of the last fence whose step has been performed.
    published: u64,
    /// While a gate is shut, what `published` was before it, and the pool that has spared the ring.
    gate: Option<(u64, &'static RingPool)>,
    steps: VecDeque<Step>,
    /// Set while the timeline is held, to the length past which submitting waits.
    held: Option<usize>,
    /// How often it has been resumed.
    resumptions: u64,
    pub after_unlock: Option<AfterUnlock>,
}

/// What the timeline last put on its ring.
#[derive(Clone, Copy)]
enum Tail {
    /// A packet with the fence of this number, which releases at system scope.
    Fence(u64),
    /// The ring's own probe.
    Probe,
    Unfenced,
}

enum Outcome {
    Done,
    /// The timeline is held, and goes on with the next step.
    Held,
    /// The timeline is held, and tries this step again.
    Retry(Step),
}

impl Backlog {
    pub fn new(slot: &'static Slot) -> Self {
        Self {
            slot,
            progress: Progress::new(slot.device),
            priority: Priority::Normal,
            pool: None,
            ring: None,
            tail: Tail::Fence(0),
            must_yield: false,
            dependencies: SmallVec::new(),
            engine: None,
            published: 0,
            gate: None,
            steps: VecDeque::new(),
            held: None,
            resumptions: 0,
            after_unlock: None,
        }
    }

    /// Says where rings come from: a pool, or else the timeline has `own_ring`.
    pub fn open(&mut self, priority: Priority, pool: Option<&'static RingPool>, own_ring: Option<Box<Ring>>) {
        self.priority = priority;
        self.pool = pool;
        self.ring = own_ring;
        self.tail = Tail::Fence(0);
    }

    /// For a timeline whose work has completed. Returns what [`open`](Self::open) was given.
    pub fn close(&mut self) -> (Option<&'static RingPool>, Option<Box<Ring>>) {
        self.give_back_ring();
        (self.pool.take(), self.ring.take())
    }

    /// A number that stays the same while the timeline's work is stuck.
    pub fn work_begun(&self) -> u64 {
        let host_functions = self.slot.host_functions_run.load(Ordering::Relaxed);
        self.resumptions + host_functions + self.ring.as_ref().map_or(0, |ring| ring.packets_begun())
    }

    /// Whether a thread that has been made to wait may submit again.
    pub fn has_shrunk(&self) -> bool {
        self.held.is_none_or(|limit| self.steps.len() <= limit / 2)
    }

    /// Whether the next packet has nothing to wait for, but perhaps a ring or room on it.
    #[inline(always)]
    fn is_clear(&self) -> bool {
        self.held.is_none() && !self.must_yield && self.engine.is_none() && self.dependencies.is_empty()
    }

    #[inline(always)]
    fn has_room_now(&mut self) -> bool {
        self.is_clear()
            && !self.slot.device.is_lost()
            && self.ring.as_mut().is_some_and(|ring| ring.has_room(1))
    }

    /// Publishes packets that nothing holds up. False if they must go through [`submit`](Self::submit).
    ///
    /// # Safety
    /// Whatever the packets name must live until they complete.
    #[inline(always)]
    pub unsafe fn publish_at_once(&mut self, packets: &[Packet]) -> bool {
        let is_clear = self.is_clear();
        let Some(ring) = self.ring.as_mut().filter(|_| is_clear) else { return false };
        if !ring.has_room(packets.len() as u64) {
            return false;
        }
        self.tail = Tail::Unfenced;
        // SAFETY: there is room, and the caller vouches for the packets.
        unsafe { ring.publish(packets) };
        true
    }

    /// Performs a step now or later. It can fail only now: later, a failure loses the device.
    ///
    /// # Safety
    /// Whatever the step names must live until it completes.
    #[inline(always)]
    pub unsafe fn submit(&mut self, step: Step) -> Result<()> {
        // Events are common enough for their steps to be spared the general way.
        match step {
            Step::Signalled { number } if self.held.is_none() => self.note_signalled(number),
            Step::Mark { number, is_timed, releases } if self.has_room_now() => {
                self.mark(number, is_timed, releases)
            }
            _ => self.perform_or_hold(step)?,
        }
        // The fence has only just been numbered, so nobody can be following it.
        self.slot.followers.publish_unseen(self.published_to_others());
        Ok(())
    }

    #[inline(never)]
    fn perform_or_hold(&mut self, step: Step) -> Result<()> {
        if let Some(limit) = self.held {
            self.steps.push_back(step);
            if self.steps.len() > limit {
                self.after_unlock().must_wait_for_backlog = true;
            }
        } else if let Outcome::Retry(step) = self.perform(step)? {
            self.steps.push_back(step);
        }
        Ok(())
    }

    #[inline]
    fn note_signalled(&mut self, number: u64) {
        self.tail = Tail::Fence(number);
        self.published = number;
    }

    /// Goes on after what the timeline was held for has happened, perhaps on a ring that it has just been lent.
    pub fn resume(&mut self, ring: Option<Box<Ring>>) {
        if ring.is_some() {
            self.ring = ring;
        }
        self.held = None;
        self.resumptions += 1;
        self.must_yield = false;
        while self.held.is_none()
            && let Some(step) = self.steps.pop_front()
        {
            match self.perform(step) {
                Ok(Outcome::Done | Outcome::Held) => {}
                Ok(Outcome::Retry(step)) => self.steps.push_front(step),
                // The program has long since been told that all is well, and later work depends on this.
                Err(error) => self.slot.device.lose(error),
            }
        }
        if self.steps.is_empty() {
            self.steps.shrink_to(MOST_STEPS_AHEAD);
        }
        let followers = self.slot.followers.publish(self.published_to_others());
        if !followers.is_empty() {
            self.after_unlock().wakes.extend(followers);
        }
    }

    /// Goes after the gate has fired. Returns those who may now go on.
    pub fn forget_gate(&mut self) -> Vec<Wake> {
        if let Some((_, pool)) = self.gate.take() {
            pool.take_back_spare_ring();
        }
        self.slot.followers.publish(self.published)
    }

    #[inline]
    fn published_to_others(&self) -> u64 {
        self.gate.map_or(self.published, |(before, _)| before)
    }

    pub fn after_unlock(&mut self) -> &mut AfterUnlock {
        self.after_unlock.get_or_insert_default()
    }

    fn perform(&mut self, step: Step) -> Result<Outcome> {
        if self.slot.device.is_lost() {
            return Ok(self.skip(step));
        }
        if !self.is_ready_for(&step) {
            return Ok(Outcome::Retry(step));
        }
        match step {
            Step::Packet(packet) => self.publish_batch(packet),
            Step::Dispatch(packet, arguments) => {
                // SAFETY: the launch is not yet published.
                unsafe { self.lent_ring().fill_in(&arguments) }?;
                self.publish_batch(packet);
            }
            Step::Signalled { number } => self.note_signalled(number),
            Step::Mark { number, is_timed, releases } => self.mark(number, is_timed, releases),
            Step::Wait(_, fence) => self.dependencies.push(fence),
            Step::External { number, engine, start } => self.start_external(number, engine, start)?,
            Step::Cooperative { number, launch } => return self.launch_cooperatively(number, launch),
            Step::Host(function) => return Ok(self.hold_for_host_functions(function)),
            Step::Until(mut is_met) => {
                if !is_met() {
                    return Ok(self.await_condition(is_met));
                }
            }
        }
        Ok(Outcome::Done)
    }

    fn await_condition(&mut self, is_met: impl FnMut() -> bool + Send + 'static) -> Outcome {
        if self.gate.is_none()
            && let Some(pool) = self.pool
            && let Ok(gate) = Fence::new(self.slot.device, false).map(Arc::new)
            && pool.spare_a_ring()
        {
            self.gate = Some((self.published, pool));
            self.dependencies.push(gate.clone());
            self.slot.wake_when(is_met, Wake::OpenGate(self.slot, gate));
            return Outcome::Done;
        }
        self.hold_until(MOST_STEPS, is_met);
        Outcome::Held
    }

    /// Nothing runs on a lost device, but host functions and followers must still hear of it.
    #[cold]
    fn skip(&mut self, step: Step) -> Outcome {
        match step {
            Step::Host(function) => return self.hold_for_host_functions(function),
            Step::Signalled { number }
            | Step::Mark { number, .. }
            | Step::External { number, .. }
            | Step::Cooperative { number, .. } => self.published = number,
            Step::Packet(_) | Step::Dispatch(..) | Step::Wait(..) | Step::Until(_) => {}
        }
        Outcome::Done
    }

    /// If it is not, the timeline is now held.
    fn is_ready_for(&mut self, step: &Step) -> bool {
        match step {
            Step::Packet(_) | Step::Dispatch(..) => self.secure_ring(),
            Step::Signalled { .. } => true,
            Step::Mark { is_timed, .. } => !is_timed && self.is_finished() || self.secure_ring(),
            Step::Wait(point, _) => {
                let is_published = !point.slot.followers.add(point.number, || Wake::Resume(self.slot));
                if !is_published {
                    self.held = Some(MOST_STEPS);
                }
                is_published
            }
            Step::External { engine, .. } => self.await_earlier_work(Some(*engine)),
            Step::Cooperative { .. } => self.await_earlier_work(Some(Engine::Cooperative)),
            Step::Host(_) | Step::Until(_) => self.await_earlier_work(None),
        }
    }

    /// Whether all earlier work has completed, apart from what is ahead on the same `engine` and so holds up nobody.
    fn await_earlier_work(&mut self, engine: Option<Engine>) -> bool {
        self.forget_fired_dependencies();
        let is_ahead_on_engine = engine.is_some() && self.engine == engine;
        let own = self.progress.unfired(self.published).filter(|_| !is_ahead_on_engine);
        let Some(fence) = own.or(self.dependencies.last()).cloned() else { return true };
        self.hold_for_fence(fence);
        false
    }

    /// Whether the timeline has a ring with room for a packet, and for a barrier on its dependencies.
    fn secure_ring(&mut self) -> bool {
        self.forget_fired_dependencies();
        if self.has_dependencies() && !self.may_wait_on_ring() {
            let own = self.engine.and_then(|_| self.progress.fence(self.published));
            if let Some(fence) = self.dependencies.last().or(own).cloned() {
                self.hold_for_fence(fence);
                return false;
            }
        }
        let must_yield = mem::take(&mut self.must_yield);
        if let Some(pool) = self.pool {
            let yields = must_yield && pool.has_line() && self.ring.is_some();
            if yields {
                pool.join_line(self.slot);
            } else if self.ring.is_none() {
                self.ring = pool.borrow(self.slot);
            }
            if yields || self.ring.is_none() {
                self.held = Some(self.most_steps_ahead());
                self.after_unlock().wakes.push(Wake::HandOver(pool));
                return false;
            }
        }
        if self.lent_ring().has_room(2) {
            return true;
        }
        self.held = Some(self.most_steps_ahead());
        let wake = Wake::AwaitRoom(self.slot);
        self.after_unlock().wakes.push(wake);
        false
    }

    /// The free slots of the ring, or `None` if there is no more reason to wait for them: they are enough for a good
    /// run of packets, or the ring has been taken away, or the device is lost.
    pub fn scarce_room(&mut self) -> Option<u64> {
        let ring = self.ring.as_mut().filter(|_| !self.slot.device.is_lost())?;
        Some(ring.measure_room()).filter(|&room| room < ring.size() / 4)
    }

    /// Behind a gate, the timeline does need the program's help.
    fn most_steps_ahead(&self) -> usize {
        if self.gate.is_some() { MOST_STEPS } else { MOST_STEPS_AHEAD }
    }

    fn may_wait_on_ring(&mut self) -> bool {
        if self.pool.is_some_and(RingPool::has_line) {
            return false;
        }
        let has_reserve = self.ring.as_ref().is_some_and(|ring| ring.is_reserve);
        // Even then it waits on the host: in line for another ring, it might be lent this one again and again.
        if has_reserve && self.has_drained() {
            self.give_back_ring();
        }
        !has_reserve
    }

    fn has_dependencies(&self) -> bool {
        self.engine.is_some() || !self.dependencies.is_empty()
    }

    #[inline]
    fn forget_fired_dependencies(&mut self) {
        if self.engine.is_some() && self.progress.unfired(self.published).is_none() {
            self.engine = None;
        }
        let device = self.slot.device;
        self.dependencies.retain(|fence| {
            let has_fired = fence.has_fired();
            if !has_fired && fence.device().is_lost() {
                lose_dependent(device, fence.device());
            }
            !has_fired
        });
    }

    /// Whether all published work has completed and been released, so that a fence needs no packet.
    fn is_finished(&mut self) -> bool {
        if !self.has_drained() {
            return false;
        }
        self.forget_fired_dependencies();
        !self.has_dependencies()
    }

    fn has_drained(&self) -> bool {
        match self.tail {
            Tail::Fence(number) => self.progress.unfired(number).is_none(),
            Tail::Probe => self.ring.as_ref().is_none_or(|ring| ring.probe_has_passed()),
            Tail::Unfenced => false,
        }
    }

    fn lent_ring(&mut self) -> &mut Ring {
        self.ring.as_mut().expect("`secure_ring` has succeeded")
    }

    /// Publishes a packet after [`secure_ring`](Self::secure_ring), with as many of the held packets behind it as fit.
    fn publish_batch(&mut self, first: Packet) {
        let mut batch = SmallVec::<[Packet; BATCH]>::new();
        if self.has_dependencies() {
            batch.push(self.barrier_on_dependencies());
        }
        batch.push(first);
        while let Some(&Step::Packet(next)) = self.steps.front()
            && batch.len() < BATCH
            && self.lent_ring().has_room(batch.len() as u64 + 1)
        {
            batch.push(next);
            self.steps.pop_front();
        }
        self.tail = Tail::Unfenced;
        // SAFETY: there is room, the retire list keeps the dependencies, and whoever submitted the packets vouched
        // for them.
        unsafe { self.lent_ring().publish(&batch) };
    }

    /// A barrier that takes the place of the dependencies, whose fences are then kept for it.
    fn barrier_on_dependencies(&mut self) -> Packet {
        let own = self.engine.take().and_then(|_| self.progress.fence(self.published)).cloned();
        let signals: SmallVec<[&Signal; Packet::DEPENDENCIES]> =
            self.dependencies.iter().chain(&own).map(|fence| fence.signal()).collect();
        let barrier = Packet::barrier(&signals);
        drop(signals);
        for fence in self.dependencies.drain(..).chain(own) {
            self.progress.retire(Retired::Fence(fence));
        }
        barrier
    }

    fn mark(&mut self, number: u64, is_timed: bool, releases: bool) {
        if !is_timed && self.is_finished() {
            self.own_fence(number).signal().store(0);
        } else {
            let barrier =
                if self.has_dependencies() { self.barrier_on_dependencies() } else { Packet::barrier(&[]) };
            let scope = if releases { Scope::System } else { Scope::None };
            let packet = barrier.fenced(scope, scope).signalling(self.own_fence(number).signal());
            self.tail = if releases { Tail::Fence(number) } else { Tail::Unfenced };
            // SAFETY: `secure_ring` found room, and `progress` keeps every signal.
            unsafe { self.lent_ring().publish(&[packet]) };
        }
        self.published = number;
    }

    fn start_external(&mut self, number: u64, engine: Engine, start: Start) -> Result<()> {
        // HSA does not promise to pick the same engine twice.
        let ahead = self.progress.unfired(self.published).cloned();
        start(ahead.as_deref(), self.own_fence(number))?;
        if let Some(ahead) = ahead {
            self.progress.retire(Retired::Fence(ahead));
        }
        self.engine = Some(engine);
        self.published = number;
        Ok(())
    }

    fn launch_cooperatively(&mut self, number: u64, launch: CooperativeLaunch) -> Result<Outcome> {
        let ring = self.slot.queues.cooperative.get().expect("it is opened before a launch is encoded");
        // SAFETY: whoever submitted the launch vouched for it.
        if !unsafe { ring.publish(&launch) }? {
            let packets = launch.packets.len();
            self.hold_until(MOST_STEPS_AHEAD, move || ring.has_room(packets));
            return Ok(Outcome::Retry(Step::Cooperative { number, launch }));
        }
        self.engine = Some(Engine::Cooperative);
        self.published = number;
        Ok(Outcome::Done)
    }

    fn own_fence(&self, number: u64) -> &Fence {
        self.progress.fence(number).expect("a fence cannot fire before its step")
    }

    /// Those that come straight after the first go with it, so that a worker does not fight the submitting thread for
    /// the lock after each.
    fn hold_for_host_functions(&mut self, first: HostFunction) -> Outcome {
        let mut functions = vec![first];
        while let Some(Step::Host(next)) = self.steps.pop_front_if(|step| matches!(step, Step::Host(_))) {
            functions.push(next);
        }
        self.held = Some(MOST_STEPS);
        let wake = Wake::HostFunctions(self.slot, functions);
        self.after_unlock().wakes.push(wake);
        Outcome::Held
    }

    fn hold_for_fence(&mut self, fence: Arc<Fence>) {
        self.held = Some(MOST_STEPS);
        self.slot.watcher.await_fence(fence, Wake::Resume(self.slot));
    }

    fn hold_until(&mut self, limit: usize, is_met: impl FnMut() -> bool + Send + 'static) {
        self.held = Some(limit);
        self.slot.wake_when(is_met, Wake::Resume(self.slot));
    }

    pub fn has_ring(&self) -> bool {
        self.ring.is_some()
    }

    pub fn ask_to_yield(&mut self) {
        self.must_yield = true;
    }

    /// Gives up a regular or a `reserve` ring of `pool`, if it has drained. With `may_probe`, finds out when it will.
    pub fn surrender_ring(&mut self, pool: &RingPool, reserve: bool, may_probe: bool) -> Option<Box<Ring>> {
        let is_from_pool = self.pool.is_some_and(|own| ptr::eq(own, pool));
        let ring = self.ring.as_mut().filter(|ring| is_from_pool && ring.is_reserve == reserve)?;
        if may_probe && matches!(self.tail, Tail::Unfenced) && ring.probe() {
            self.tail = Tail::Probe;
        }
        if !self.has_drained() {
            return None;
        }
        self.tail = Tail::Fence(0);
        self.ring.take()
    }

    /// For a ring that has drained.
    fn give_back_ring(&mut self) {
        if let Some(pool) = self.pool
            && let Some(ring) = self.ring.take()
        {
            self.tail = Tail::Fence(0);
            pool.give_back(self.slot, ring);
        }
    }
}
