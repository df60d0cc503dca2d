//! How long a waiting thread stays awake.

use std::thread;
use std::time::Duration;

use spinner::Spinner;

use super::rank;

/// What a program prefers while it waits for the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WaitMode {
    /// Spins until the 10 to 100 µs that waking up costs would no longer be noticed, and then sleeps.
    #[default]
    Balanced,
    /// Never sleeps.
    Spin,
    /// Spins for about the length of a small kernel, and then sleeps.
    Sleep,
}

/// Paces one wait.
pub struct Backoff(Spinner);

impl Backoff {
    const LONGEST_SLEEP: Duration = Duration::from_millis(5);

    #[track_caller]
    pub fn start(mode: WaitMode) -> Self {
        rank::assert_may_wait();
        let spin_for = match mode {
            WaitMode::Balanced => Duration::from_millis(3),
            WaitMode::Spin => Duration::MAX,
            WaitMode::Sleep => Duration::from_micros(50),
        };
        Self(Spinner::start(spin_for))
    }

    /// Lets a moment pass. False when the caller should sleep instead.
    pub fn spin(&self) -> bool {
        self.0.spin()
    }

    /// For a condition that nothing announces. Oversleeps by at most an eighth of the wait.
    pub fn pause(&self) {
        if !self.spin() {
            thread::sleep((self.0.elapsed() / 8).min(Self::LONGEST_SLEEP));
        }
    }
}
