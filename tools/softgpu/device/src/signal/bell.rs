use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use crate::os;

/// Wakes threads that wait for something to change. Ringing costs one load while nobody sleeps.
///
/// The change must be a sequentially consistent write, or be made under a lock, before the ring.
#[derive(Default)]
#[repr(C)]
pub struct Bell {
    rings: AtomicU32,
    has_sleepers: AtomicBool,
}

/// How to wait.
#[derive(Clone, Copy, Default)]
pub struct Patience {
    /// How long to stay awake at first.
    pub spin: Duration,
    /// How often to look, where a change may come without a ring.
    pub poll: Option<Duration>,
    pub timeout: Option<Duration>,
}

impl Bell {
    #[inline]
    pub fn ring(&self) {
        if self.has_sleepers.load(SeqCst) && self.has_sleepers.swap(false, SeqCst) {
            self.rings.fetch_add(1, SeqCst);
            os::futex_wake_all(&self.rings);
        }
    }

    /// Waits until `ready` gives a value. `None` is a timeout.
    #[inline]
    pub fn wait<T>(&self, patience: Patience, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        ready().or_else(|| self.wait_slowly(patience, ready))
    }

    fn wait_slowly<T>(&self, patience: Patience, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        let start = Instant::now();
        loop {
            let waited = start.elapsed();
            if patience.timeout.is_some_and(|timeout| waited >= timeout) {
                return ready();
            }
            if waited < patience.spin {
                for _ in 0..32 {
                    if let Some(value) = ready() {
                        return Some(value);
                    }
                    std::hint::spin_loop();
                }
                // The thread we wait for may need this very core.
                std::thread::yield_now();
                continue;
            }
            let rings = self.rings.load(SeqCst);
            self.has_sleepers.store(true, SeqCst);
            if let Some(value) = ready() {
                return Some(value);
            }
            let left = patience.timeout.map(|timeout| timeout - waited);
            os::futex_wait(&self.rings, rings, left.into_iter().chain(patience.poll).min());
        }
    }
}
