//! How the device's threads wait for each other: spin for a while, then sleep on a futex.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use spinner::Spinner;

use crate::os;

/// Wakes threads that wait for something to change. It needs no mutex, unlike a condition variable, so it can lie in
/// a signal that processes share, and notifying costs one load while nobody sleeps.
///
/// The change must be a sequentially consistent write, or be made under a lock, before the notification.
#[derive(Default)]
#[repr(C)]
pub struct Wakeup {
    generation: AtomicU32,
    has_sleepers: AtomicBool,
}

/// How to wait.
#[derive(Clone, Copy, Default)]
pub struct WaitPolicy {
    /// How long to spin before the first sleep.
    pub spin: Duration,
    /// The longest sleep, where a change may come without a notification.
    pub poll: Option<Duration>,
    pub timeout: Option<Duration>,
}

impl Wakeup {
    #[inline]
    pub fn notify(&self) {
        if self.has_sleepers.load(SeqCst) && self.has_sleepers.swap(false, SeqCst) {
            self.generation.fetch_add(1, SeqCst);
            os::futex_wake_all(&self.generation);
        }
    }

    /// Waits until `ready` gives a value. `None` is a timeout.
    #[inline]
    pub fn wait<T>(&self, policy: WaitPolicy, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        ready().or_else(|| self.wait_slowly(policy, ready))
    }

    fn wait_slowly<T>(&self, policy: WaitPolicy, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        let spinner = Spinner::start(policy.spin.min(policy.timeout.unwrap_or(Duration::MAX)));
        if !policy.spin.is_zero()
            && let Some(value) = spin(&spinner, &mut ready)
        {
            return Some(value);
        }
        loop {
            let waited = spinner.elapsed();
            if policy.timeout.is_some_and(|timeout| waited >= timeout) {
                return ready();
            }
            let generation = self.generation.load(SeqCst);
            self.has_sleepers.store(true, SeqCst);
            if let Some(value) = ready() {
                return Some(value);
            }
            let left = policy.timeout.map(|timeout| timeout - waited);
            os::futex_wait(&self.generation, generation, left.into_iter().chain(policy.poll).min());
        }
    }
}

/// Looks several times between two yields, since a look costs far less than a yield.
pub(crate) fn spin<T>(spinner: &Spinner, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    spinner.until(|| {
        for _ in 0..32 {
            if let Some(value) = ready() {
                return Some(value);
            }
            std::hint::spin_loop();
        }
        None
    })
}
