//! Completion signals for an engine that runs work asynchronously, as NVIDIA's does.
//!
//! A queue or copy engine hands work to one of the engine's streams and does not wait for it. It records a fence behind
//! the work, and leaves a *promise* that the work's signal will be decremented when that fence is reached. One thread,
//! the feeder, polls the fences and fires the signals. Threads that wait for a signal poll them now and then too.
//!
//! A barrier or copy that depends on a promised signal need not wait on the host: its stream waits for the fence.
//!
//! Streams wait only for work that the engine already has, never for the host. The host can therefore always wait
//! for the engine to fall idle, as NVIDIA's driver does before it loads code.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use softgpu_engine::{Fault, Fence, FenceState, Stream};

use crate::signal::SLOW_POLL;
use crate::wakeup::{WaitPolicy, Wakeup};
use crate::{Condition, Device, Signal, clock, lock};

/// How often a thread polls the fences once it has stopped spinning.
pub const FENCE_POLL_PERIOD: Duration = Duration::from_micros(50);

#[derive(Default)]
pub struct Completions {
    /// The fences that have yet to be reached. Whoever polls takes this lock, and then `inbox`.
    streams: Mutex<Vec<StreamEntries>>,
    /// All that a submitting thread locks, so that polling never holds it up for long.
    inbox: Mutex<Inbox>,
    has_new_entries: AtomicBool,
    /// How many entries were ever posted, and how many of them have passed.
    posted: AtomicU64,
    passed: AtomicU64,
    /// How many threads wait for a promise. Those that wait for a signal to fire need not be woken for one.
    awaiting_promises: AtomicU64,
    /// Wakes the feeder for each new entry, and for each doorbell.
    pub wakeup: Wakeup,
}

#[derive(Default)]
struct Inbox {
    entries: Vec<Entry>,
    /// By the signal's handle. A signal fires and loses its promise under this one lock.
    promises: HashMap<u64, Vec<Promise>>,
}

/// One stream's entries, oldest first. It is never empty.
type StreamEntries = VecDeque<Entry>;

/// How far the host has seen a stream get.
struct Progress {
    passed: AtomicU64,
    /// When the latest entry passed, in GPU ticks.
    passed_at: AtomicU64,
    /// How many operations came before that entry.
    operations: AtomicU64,
    /// Once this is set, the stream's signals never fire.
    stopped: Arc<AtomicBool>,
}

/// Names one entry of one stream. A stream's entries are numbered from 1.
#[derive(Clone)]
struct Point {
    progress: Arc<Progress>,
    number: u64,
}

impl Point {
    fn has_passed(&self) -> bool {
        self.progress.passed.load(SeqCst) >= self.number
    }

    fn is_on(&self, progress: &Arc<Progress>) -> bool {
        Arc::ptr_eq(&self.progress, progress)
    }
}

/// A signal will be decremented once this fence is reached.
#[derive(Clone)]
pub struct Promise {
    point: Point,
    fence: Arc<dyn Fence>,
}

/// A fence on a stream, and what the host does when it is reached.
struct Entry {
    point: Point,
    fence: Arc<dyn Fence>,
    /// What the stream has waited for since its last entry. Those signals fire first: a runtime that sees this
    /// one may take them to be free for reuse.
    after: Vec<Point>,
    operations: u64,
    completion: Option<Completion>,
}

/// What happens when a fence is reached.
pub struct Completion {
    pub signal: &'static Signal,
    pub timing: Timing,
    /// What else has to happen at the end of a copy. `None` for a packet.
    pub copy: Option<CopyCompletion>,
}

/// Timestamps are the host's readings of the GPU's clock, taken when it sees the fences.
#[derive(Clone, Copy)]
pub enum Timing {
    None,
    /// The work takes no time of its own.
    Instant,
    /// It starts at these ticks, or when the entry before it passes if that is later.
    From(u64),
}

pub struct CopyCompletion {
    /// Stored in place of the decrement, on a link without atomics.
    pub store: Option<i64>,
    /// Called before the signal fires.
    pub release: Box<dyn FnOnce() + Send>,
}

/// A dependency that need not be waited for on the host.
pub enum Dependency {
    Met,
    Promised(Promise),
}

/// The submitting side's record of one stream.
pub struct Timeline {
    device: &'static Device,
    progress: Arc<Progress>,
    posted: u64,
    /// Kernels, copies, waits and fences so far.
    operations: u64,
    /// The latest fence, unless work or a wait has followed it.
    fence: Option<Arc<dyn Fence>>,
    /// Whether work or a wait has followed the latest entry.
    has_unposted_work: bool,
    after: Vec<Point>,
}

impl Timeline {
    pub fn new(device: &'static Device, stopped: Arc<AtomicBool>) -> Self {
        let progress = Progress {
            passed: AtomicU64::new(0),
            passed_at: AtomicU64::new(0),
            operations: AtomicU64::new(0),
            stopped,
        };
        Self {
            device,
            progress: Arc::new(progress),
            posted: 0,
            operations: 0,
            fence: None,
            has_unposted_work: false,
            after: Vec::new(),
        }
    }

    /// Whether all of the stream's work has ended, and its signals have fired.
    pub fn is_idle(&self) -> bool {
        !self.has_unposted_work && self.has_caught_up()
    }

    /// Whether all that was posted has passed.
    pub fn has_caught_up(&self) -> bool {
        self.progress.passed.load(SeqCst) == self.posted
    }

    /// An upper bound on the operations that the stream has yet to finish.
    pub fn under_way(&self) -> u64 {
        self.operations - self.progress.operations.load(SeqCst)
    }

    pub fn note_work(&mut self) {
        self.operations += 1;
        self.fence = None;
        self.has_unposted_work = true;
    }

    /// Holds the stream's later work back until a dependency is met.
    pub fn follow(&mut self, stream: &mut dyn Stream, dependency: Dependency) -> Result<(), Fault> {
        if let Dependency::Promised(promise) = dependency
            && !promise.point.is_on(&self.progress)
        {
            stream.wait(&*promise.fence)?;
            self.after.push(promise.point);
            self.note_work();
        }
        Ok(())
    }

    /// A fence behind all work so far.
    pub fn fence(&mut self, stream: &mut dyn Stream) -> Result<Arc<dyn Fence>, Fault> {
        if let Some(fence) = &self.fence {
            return Ok(fence.clone());
        }
        self.operations += 1;
        let fence = stream.fence()?;
        self.fence = Some(fence.clone());
        Ok(fence)
    }

    /// Posts an entry for the work so far, if it has none yet, so that the host learns when that work ends.
    pub fn mark(&mut self, stream: &mut dyn Stream) -> Result<(), Fault> {
        if self.has_unposted_work {
            let fence = self.fence(stream)?;
            self.post(fence, None);
        }
        Ok(())
    }

    /// Has `completion` happen when `fence`, the stream's latest, is reached. It never calls the engine.
    pub fn post(&mut self, fence: Arc<dyn Fence>, completion: Option<Completion>) {
        self.posted += 1;
        self.has_unposted_work = false;
        let point = Point { progress: self.progress.clone(), number: self.posted };
        let after = std::mem::take(&mut self.after);
        self.device.post_entry(Entry { point, fence, after, operations: self.operations, completion });
    }
}

impl Device {
    fn post_entry(&self, entry: Entry) {
        let completions = &self.completions;
        // Another process may change a shared signal, so nothing can be foretold of it.
        let promised = match &entry.completion {
            Some(completion) if !completion.signal.is_shared() => Some(completion.signal),
            _ => None,
        };
        let mut inbox = lock(&completions.inbox);
        if let Some(signal) = promised {
            let promise = Promise { point: entry.point.clone(), fence: entry.fence.clone() };
            inbox.promises.entry(signal.handle()).or_default().push(promise);
            signal.promises.fetch_add(1, SeqCst);
        }
        inbox.entries.push(entry);
        completions.posted.fetch_add(1, SeqCst);
        completions.has_new_entries.store(true, SeqCst);
        drop(inbox);
        if let Some(signal) = promised
            && completions.awaiting_promises.load(SeqCst) != 0
        {
            self.wake(signal);
        }
        completions.wakeup.notify();
    }

    /// `None` means that the host has to wait: the condition neither holds, nor is sure to hold at some fence.
    pub(crate) fn dependency(&self, signal: &Signal, condition: Condition) -> Option<Dependency> {
        if condition.holds(signal.value()) {
            return Some(Dependency::Met);
        }
        if signal.promises.load(SeqCst) == 0 {
            return None;
        }
        let inbox = lock(&self.completions.inbox);
        let promises = inbox.promises.get(&signal.handle())?;
        let mut live = promises.iter().filter(|promise| !promise.point.progress.stopped.load(SeqCst));
        let promise = live.next()?;
        // Of several promises any may be kept first, so no one fence stands for the condition.
        if live.next().is_some() {
            return None;
        }
        condition.holds(signal.value().wrapping_sub(1)).then(|| Dependency::Promised(promise.clone()))
    }

    /// Waits for a while for a condition to hold, or for a promise that it will.
    pub(crate) fn await_promise(
        &self,
        signal: &Signal,
        condition: Condition,
        spin: Duration,
    ) -> Option<Dependency> {
        let period = signal.poll_period().unwrap_or(SLOW_POLL);
        let policy = WaitPolicy { spin, poll: None, timeout: Some(period.max(spin)) };
        self.completions.awaiting_promises.fetch_add(1, SeqCst);
        let found = signal.wakeup.wait(policy, || self.dependency(signal, condition));
        self.completions.awaiting_promises.fetch_sub(1, SeqCst);
        found
    }

    /// Fires the signals whose fences have been reached, unless another thread is at it.
    #[inline]
    pub(crate) fn poll_completions(&self) {
        if self.completions.is_busy()
            && let Ok(mut streams) = self.completions.streams.try_lock()
        {
            self.pass_reached_entries(&mut streams);
        }
    }

    /// Polls on every 256th call, for a thread that spins on a signal. The feeder may be asleep or in the driver, but
    /// if it is not, polling all the time would only take its cache lines away.
    #[inline]
    pub(crate) fn help_with_completions(&self, spins: &mut u8) {
        *spins = spins.wrapping_add(1);
        if *spins == 0 {
            self.poll_completions();
        }
    }

    /// Polls the fences until `has_happened` holds.
    pub(crate) fn await_completions(&self, has_happened: impl Fn() -> bool) {
        let policy = WaitPolicy { spin: self.spin, poll: Some(FENCE_POLL_PERIOD), timeout: None };
        self.completions.wakeup.wait(policy, || {
            self.poll_completions();
            has_happened().then_some(())
        });
    }

    /// How many entries were ever posted, and how many of them have passed.
    pub(crate) fn completion_counts(&self) -> [u64; 2] {
        [self.completions.posted.load(SeqCst), self.completions.passed.load(SeqCst)]
    }

    fn pass_reached_entries(&self, streams: &mut Vec<StreamEntries>) {
        let completions = &self.completions;
        if completions.has_new_entries.load(SeqCst) {
            let mut inbox = lock(&completions.inbox);
            completions.has_new_entries.store(false, SeqCst);
            for entry in inbox.entries.drain(..) {
                match streams.iter_mut().find(|entries| entries[0].point.is_on(&entry.point.progress)) {
                    Some(entries) => entries.push_back(entry),
                    None => streams.push(StreamEntries::from([entry])),
                }
            }
        }
        for entries in streams.iter_mut() {
            while let Some(entry) = entries.pop_front_if(|entry| entry.is_due()) {
                self.pass(entry);
            }
        }
        streams.retain(|entries| !entries.is_empty());
    }

    /// Completes an entry whose fence has been reached or has failed.
    fn pass(&self, entry: Entry) {
        let progress = &entry.point.progress;
        let now = clock::gpu_ticks();
        let previous = progress.passed_at.swap(now, SeqCst);
        if let Some(Completion { signal, timing, copy }) = entry.completion {
            let is_reached = entry.fence.state() == FenceState::Reached;
            let start = match timing {
                Timing::None => None,
                Timing::Instant => Some(now),
                Timing::From(start) => Some(start.max(previous)),
            };
            match copy {
                Some(CopyCompletion { store, release }) => {
                    if let Some(start) = start {
                        signal.stamp_copy(start);
                    }
                    release();
                    // A negative value is how HSA reports a failed copy.
                    let store = if is_reached { store } else { Some(-1) };
                    self.keep_promise(signal, &entry.point, || match store {
                        Some(value) => signal.set(value),
                        None => signal.decrement(),
                    });
                }
                // A kernel that was cut short must not signal completion.
                None if !is_reached || progress.stopped.load(SeqCst) => {
                    self.keep_promise(signal, &entry.point, || {});
                }
                None => {
                    if let Some(start) = start {
                        signal.stamp(start, now);
                    }
                    self.keep_promise(signal, &entry.point, || signal.decrement());
                }
            }
        }
        progress.operations.store(entry.operations, SeqCst);
        progress.passed.store(entry.point.number, SeqCst);
        self.completions.passed.fetch_add(1, SeqCst);
    }

    /// Applies `change` to a signal and removes its promise in one step, so that `dependency` never counts both.
    fn keep_promise(&self, signal: &Signal, point: &Point, change: impl FnOnce()) {
        let mut inbox = lock(&self.completions.inbox);
        change();
        if let Some(promises) = inbox.promises.get_mut(&signal.handle())
            && let Some(index) = promises.iter().position(|promise| promise.point.is_on(&point.progress))
        {
            promises.remove(index);
            signal.promises.fetch_sub(1, SeqCst);
            if promises.is_empty() {
                inbox.promises.remove(&signal.handle());
            }
        }
        drop(inbox);
        self.announce(signal);
    }
}

impl Completions {
    #[inline]
    fn is_busy(&self) -> bool {
        self.posted.load(SeqCst) != self.passed.load(SeqCst)
    }
}

impl Entry {
    fn is_due(&self) -> bool {
        match self.fence.state() {
            FenceState::Pending => false,
            FenceState::Reached => self.after.iter().all(Point::has_passed),
            FenceState::Failed => true,
        }
    }
}
