//! The part of a wait that a thread spends awake.
//!
//! A waiting thread yields between its looks, since the thread that it waits for may need its core. But when every core
//! is busy, Linux answers a yield by running another thread for a whole time slice, and a wait of microseconds takes
//! milliseconds. A thread that wakes from sleep gets a core much sooner. So a thread whose yields have been slow stops
//! yielding for a while, and goes to sleep early.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A yield that takes this long has given a time slice away.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// How long a thread spins while it does not yield. Going to sleep and waking up cost about as much.
const BRIEF_SPIN: Duration = Duration::from_micros(5);
/// Each try at yielding again may lose a slice, so this bounds the loss on a busy host to a few percent.
const LONGEST_BAN: Duration = Duration::from_millis(250);

thread_local! {
    static BAN: Cell<Option<Ban>> = const { Cell::new(None) };
}

/// Paces one wait.
#[derive(Clone, Copy)]
pub struct Spinner {
    start: Instant,
    limit: Duration,
}

impl Spinner {
    /// Spins for at most `limit`. `Duration::MAX` is for a thread that must never sleep.
    pub fn start(limit: Duration) -> Self {
        Self { start: Instant::now(), limit }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Lets a moment pass. False when the caller should sleep instead.
    pub fn spin(&self) -> bool {
        let now = Instant::now();
        let waited = now - self.start;
        if waited >= self.limit {
            return false;
        }
        let ban = BAN.get();
        if ban.is_some_and(|ban| now < ban.end) {
            std::hint::spin_loop();
            return waited < BRIEF_SPIN || self.limit == Duration::MAX;
        }
        std::thread::yield_now();
        BAN.set(Ban::after_yield(ban, now, now.elapsed()));
        true
    }

    /// Spins until `ready` gives a value. `None` when the caller should sleep instead.
    pub fn until<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        loop {
            if let Some(value) = ready() {
                return Some(value);
            }
            if !self.spin() {
                return None;
            }
        }
    }
}

/// A time in which a thread does not yield.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Ban {
    end: Instant,
    length: Duration,
}

impl Ban {
    /// One slow yield may be chance, and bans little. Slow yields that follow each other ban ever longer.
    fn after_yield(last: Option<Self>, start: Instant, taken: Duration) -> Option<Self> {
        if taken < SLOW_YIELD {
            return last;
        }
        let length = match last {
            Some(last) if start < last.end + last.length => taken.max(4 * last.length),
            _ => taken,
        };
        let length = length.min(LONGEST_BAN);
        Some(Self { end: start + taken + length, length })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(4);

    #[test]
    fn quick_yields_ban_nothing() {
        assert_eq!(Ban::after_yield(None, Instant::now(), SLOW_YIELD / 2), None);
    }

    #[test]
    fn a_busy_host_takes_a_few_percent_in_yields() {
        let start = Instant::now();
        let mut now = start;
        let mut ban = None;
        for _ in 0..20 {
            ban = Ban::after_yield(ban, now, SLICE);
            now = ban.unwrap().end;
        }
        assert!(20 * SLICE < (now - start) / 40);
    }

    #[test]
    fn slow_yields_far_apart_do_not_add_up() {
        let start = Instant::now();
        let first = Ban::after_yield(None, start, SLICE);
        let second = Ban::after_yield(first, start + 10 * SLICE, SLICE);
        assert_eq!(second.unwrap().length, SLICE);
    }

    #[test]
    fn a_banned_thread_sleeps_early_unless_it_never_may() {
        let hour = Duration::from_secs(3600);
        BAN.set(Some(Ban { end: Instant::now() + hour, length: hour }));
        let start = Instant::now() - BRIEF_SPIN;
        assert!(!Spinner { start, limit: hour }.spin());
        assert!(Spinner { start, limit: Duration::MAX }.spin());
    }
}
