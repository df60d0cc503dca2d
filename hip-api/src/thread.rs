//! Each thread's state. It is all in `const` cells, which unlike anything with a destructor still work in `atexit`
//! handlers and static destructors.

use std::cell::Cell;

use hip_sys::{hipErrorNotReady, hipSuccess};

use crate::Status;

thread_local! {
    static LAST_STATUS: Cell<Status> = const { Cell::new(hipSuccess) };
    /// The last error, which later successes leave alone.
    static UNREAD_ERROR: Cell<Status> = const { Cell::new(hipSuccess) };
    static DEVICE: Cell<usize> = const { Cell::new(0) };
    static HAS_CHOSEN_DEVICE: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub fn record_status(status: Status) {
    LAST_STATUS.set(status);
    if status != hipSuccess && status != hipErrorNotReady {
        UNREAD_ERROR.set(status);
    }
}

pub fn unread_error() -> Status {
    UNREAD_ERROR.get()
}

/// Clears the unread error too.
pub fn take_last_status() -> Status {
    UNREAD_ERROR.set(hipSuccess);
    LAST_STATUS.replace(hipSuccess)
}

pub fn last_status() -> Status {
    LAST_STATUS.get()
}

#[inline]
pub fn current_device() -> usize {
    DEVICE.get()
}

/// `ordinal` is that of a visible device.
pub fn set_current_device(ordinal: usize) {
    DEVICE.set(ordinal);
    HAS_CHOSEN_DEVICE.set(true);
}

/// As [`set_current_device`], unless the thread has called that.
pub fn set_default_device(ordinal: usize) {
    if !HAS_CHOSEN_DEVICE.get() {
        DEVICE.set(ordinal);
    }
}
