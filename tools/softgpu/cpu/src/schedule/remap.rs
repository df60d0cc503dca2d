//! Lets the device move memory to other pages while kernels run. It closes the old pages to writes first, and a
//! thread that faults on them waits in the signal handler until the new ones are in place.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Counts the starts and ends of moves, so it is odd during one.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static RETRIED_IN: Cell<u64> = const { Cell::new(0) };
}

/// Runs `remap`, and makes every access that faults meanwhile run again after it. `remap` must not fault, or wait
/// for a thread that touches the memory.
pub fn while_remapping<T>(remap: impl FnOnce() -> T) -> T {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    super::signals::install();
    EPOCH.fetch_add(1, SeqCst);
    let outcome = remap();
    EPOCH.fetch_add(1, SeqCst);
    outcome
}

/// Whether a move may have caused this thread's fault. A signal can arrive after its move has ended, so each thread
/// tries once more after each move; a wild access then simply faults again.
pub(super) fn should_retry() -> bool {
    let mut epoch = EPOCH.load(SeqCst);
    while epoch % 2 == 1 {
        std::thread::sleep(Duration::from_micros(200));
        epoch = EPOCH.load(SeqCst);
    }
    RETRIED_IN.replace(epoch) != epoch
}
