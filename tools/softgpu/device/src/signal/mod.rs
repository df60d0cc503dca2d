//! Signals, and waiting on them.

mod handlers;
mod table;
mod timestamps;

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicPtr, AtomicU32, AtomicU64};
use std::time::Duration;

use hsa_sys::*;

pub use handlers::Handlers;
pub use table::{SignalKind, Signals};

use crate::wakeup::{WaitPolicy, Wakeup};
use crate::{Device, Queue, clock};

/// How often to look at a signal that kernels or other processes change without an interrupt.
const POLL: Duration = Duration::from_millis(1);
/// How often a queue or a copy engine looks at any other signal, and at whether it has been stopped.
pub(crate) const SLOW_POLL: Duration = Duration::from_millis(20);

/// An `amd_signal_t`: what hardware, kernels and runtimes find behind a signal's handle.
#[derive(Default)]
#[repr(C, align(64))]
pub struct SignalWords {
    kind: AtomicI64,
    value: AtomicI64,
    mailbox: AtomicU64,
    event_id: AtomicU64,
    start_ticks: AtomicU64,
    end_ticks: AtomicU64,
    amd_queue: AtomicU64,
    reserved: AtomicU64,
}

/// A signal that the device made, and keeps more state for.
#[derive(Default)]
#[repr(C)]
pub struct Signal {
    words: SignalWords,
    /// Wakes those who wait on this signal alone.
    pub(crate) wakeup: Wakeup,
    /// How many handlers and threads wait on it among other signals. They share the signal table's `Wakeup`.
    group_waiters: AtomicU32,
    /// How many queues of the null device it holds up.
    pub(crate) stalled_queues: AtomicU32,
    /// How many decrements wait for a fence of the engine.
    pub(crate) promises: AtomicU32,
    interrupts: AtomicBool,
    shared: AtomicBool,
    /// Whether a copy has ever written its timestamps.
    timed_copy: AtomicBool,
    /// The queue whose doorbell this is.
    queue: AtomicPtr<Queue>,
}

/// What a signal is awaited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub comparison: hsa_signal_condition_t,
    pub value: i64,
    /// The bits of the signal that count.
    pub mask: i64,
}

impl Condition {
    pub const ZERO: Self = Self::new(HSA_SIGNAL_CONDITION_EQ, 0);

    pub const fn new(comparison: hsa_signal_condition_t, value: i64) -> Self {
        Self { comparison, value, mask: -1 }
    }

    /// An unknown comparison holds at once, as in ROCr.
    #[inline]
    pub fn holds(self, value: i64) -> bool {
        let value = value & self.mask;
        match self.comparison {
            HSA_SIGNAL_CONDITION_EQ => value == self.value,
            HSA_SIGNAL_CONDITION_NE => value != self.value,
            HSA_SIGNAL_CONDITION_LT => value < self.value,
            HSA_SIGNAL_CONDITION_GTE => value >= self.value,
            _ => true,
        }
    }
}

impl std::ops::Deref for Signal {
    type Target = SignalWords;

    #[inline]
    fn deref(&self) -> &SignalWords {
        &self.words
    }
}

impl SignalWords {
    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }

    #[inline]
    pub fn value(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn value_address(&self) -> u64 {
        self.value.as_ptr() as u64
    }

    /// The address of its mailbox and its event's number, if it can interrupt.
    pub(crate) fn event(&self) -> Option<(u64, u32)> {
        match self.mailbox.load(Relaxed) {
            0 => None,
            mailbox => Some((mailbox, self.event_id.load(Relaxed) as u32)),
        }
    }

    #[inline]
    pub(crate) fn stamp(&self, start: u64, end: u64) {
        self.start_ticks.store(start, Relaxed);
        self.end_ticks.store(end, Relaxed);
    }

    /// The caller must announce the change.
    pub(crate) fn set(&self, value: i64) {
        self.value.store(value, SeqCst);
    }

    /// The caller must announce the change.
    #[inline]
    pub(crate) fn decrement(&self) {
        self.value.fetch_sub(1, SeqCst);
    }
}

impl Signal {
    /// Whether it was created as an interrupt signal, even if no event was left for it.
    pub fn interrupts(&self) -> bool {
        self.interrupts.load(Relaxed)
    }

    pub fn is_shared(&self) -> bool {
        self.shared.load(Relaxed)
    }

    /// Start and end in GPU ticks.
    pub(crate) fn timestamps(&self) -> [u64; 2] {
        [self.start_ticks.load(Relaxed), self.end_ticks.load(Relaxed)]
    }

    pub fn has_timed_copy(&self) -> bool {
        self.timed_copy.load(Relaxed)
    }

    /// Its value, if that satisfies the condition.
    #[inline]
    pub(crate) fn satisfying(&self, condition: Condition) -> Option<i64> {
        let value = self.value();
        condition.holds(value).then_some(value)
    }

    /// How often a waiter must look at it. `None` if it has an interrupt, and so always wakes its waiters.
    pub(crate) fn poll_period(&self) -> Option<Duration> {
        (self.mailbox.load(Relaxed) == 0).then_some(POLL)
    }

    pub(crate) fn stamp_copy(&self, start: u64) {
        self.timed_copy.store(true, Relaxed);
        self.stamp(start, clock::gpu_ticks());
    }

    pub(crate) fn become_doorbell(&self, queue: &Queue) {
        self.kind.store(AMD_SIGNAL_KIND_DOORBELL.into(), Relaxed);
        self.amd_queue.store(queue.handle(), Relaxed);
        self.queue.store(std::ptr::from_ref(queue).cast_mut(), Release);
    }
}

impl Device {
    /// Sets a signal, or rings a doorbell.
    #[inline]
    pub fn store_signal(&self, signal: &Signal, value: i64) {
        // SAFETY: a doorbell lies in its queue's memory, so the queue is alive while the signal is.
        match unsafe { signal.queue.load(Relaxed).as_ref() } {
            Some(queue) => self.ring_doorbell(queue, value as u64),
            None => {
                match self.strict() {
                    Some(strict) => strict.store_signal(signal, value),
                    None => signal.set(value),
                }
                self.announce(signal);
            }
        }
    }

    /// Sets a signal and wakes nobody.
    #[inline]
    pub fn store_signal_silently(&self, signal: &Signal, value: i64) {
        match self.strict() {
            Some(strict) => strict.store_signal(signal, value),
            None => signal.value.store(value, Release),
        }
    }

    #[inline]
    pub fn load_signal(&self, signal: &Signal) -> i64 {
        let value = signal.value();
        if let Some(strict) = self.strict() {
            strict.signal_seen(signal);
        }
        value
    }

    /// Applies a sequentially consistent read-modify-write, and passes on its result.
    #[inline]
    pub fn update_signal(&self, signal: &Signal, update: impl FnOnce(&AtomicI64) -> i64) -> i64 {
        let old = match self.strict() {
            Some(strict) => strict.update_signal(signal, || update(&signal.value)),
            None => update(&signal.value),
        };
        self.announce(signal);
        old
    }

    /// Tells everyone who waits on a signal that it has changed.
    #[inline]
    pub(crate) fn announce(&self, signal: &Signal) {
        if self.wake(signal) {
            self.resume_stalled_queues();
        }
    }

    /// Wakes the threads that wait on a signal, and says whether it also holds up a queue of the null device.
    #[inline]
    pub(crate) fn wake(&self, signal: &Signal) -> bool {
        signal.wakeup.notify();
        if signal.group_waiters.load(SeqCst) != 0 {
            self.signals.wakeup.notify();
        }
        signal.stalled_queues.load(SeqCst) != 0
    }

    /// A host thread's wait. Returns the last value seen, which after a timeout need not satisfy the condition.
    #[inline]
    pub fn wait_signal(&self, signal: &Signal, condition: Condition, timeout_ticks: u64) -> i64 {
        let wait = |timeout| {
            let policy = WaitPolicy { spin: self.spin, poll: signal.poll_period(), timeout };
            let mut spins = 0;
            signal.wakeup.wait(policy, || {
                self.help_with_completions(&mut spins);
                signal.satisfying(condition)
            })
        };
        let found = self.host_wait(&[(signal, condition)], timeout_ticks, wait);
        found.unwrap_or_else(|| self.load_signal(signal))
    }

    /// Waits for the first of several conditions, and returns its index and the value. `None` is a timeout.
    pub fn wait_any_signal(
        &self,
        awaited: &[(&Signal, Condition)],
        timeout_ticks: u64,
    ) -> Option<(usize, i64)> {
        let poll = awaited.iter().find_map(|(signal, _)| signal.poll_period());
        self.host_wait(awaited, timeout_ticks, |timeout| {
            self.wait_for_first(awaited, WaitPolicy { spin: self.spin, poll, timeout })
        })
    }

    #[inline]
    fn host_wait<T>(
        &self,
        awaited: &[(&Signal, Condition)],
        timeout_ticks: u64,
        wait: impl Fn(Option<Duration>) -> Option<T>,
    ) -> Option<T> {
        let timeout = (timeout_ticks != u64::MAX).then(|| self.duration_of(timeout_ticks));
        match self.strict() {
            Some(strict) => strict.wait(awaited, timeout, |slice| wait(Some(slice))),
            None => wait(timeout),
        }
    }

    /// Waits until one of several signals satisfies its condition, and returns its index and its value.
    fn wait_for_first(&self, awaited: &[(&Signal, Condition)], policy: WaitPolicy) -> Option<(usize, i64)> {
        for (signal, _) in awaited.iter() {
            signal.group_waiters.fetch_add(1, SeqCst);
        }
        let mut spins = 0;
        let found = self.signals.wakeup.wait(policy, || {
            self.help_with_completions(&mut spins);
            let mut each = awaited.iter().enumerate();
            each.find_map(|(index, (signal, condition))| Some((index, signal.satisfying(*condition)?)))
        });
        for (signal, _) in awaited.iter() {
            signal.group_waiters.fetch_sub(1, SeqCst);
        }
        found
    }

    /// Holds up a queue or a copy engine until one of the conditions holds. False if it was cancelled first.
    ///
    /// Hardware polls, so it also sees changes that nobody announces.
    pub(crate) fn await_dependency(&self, any_of: &[(&Signal, Condition)], cancelled: &AtomicBool) -> bool {
        let period = any_of.iter().find_map(|(signal, _)| signal.poll_period()).unwrap_or(SLOW_POLL);
        let mut policy = WaitPolicy { spin: self.spin, poll: None, timeout: Some(period) };
        while !cancelled.load(Relaxed) {
            let met = match any_of {
                [(signal, condition)] => {
                    signal.wakeup.wait(policy, || signal.satisfying(*condition)).is_some()
                }
                _ => self.wait_for_first(any_of, policy).is_some(),
            };
            if met {
                return true;
            }
            policy.spin = Duration::ZERO;
        }
        false
    }
}
