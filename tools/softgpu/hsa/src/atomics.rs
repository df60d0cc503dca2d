//! Operations on signals and queue indices. `build.rs` exports each under all of its memory orders.
//!
//! They have no status, so like ROCr's they trust their handles.

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};

use hsa_sys::*;
use softgpu_device::{Condition, Signal};

use crate::runtime::any_runtime;

/// A handle is the address of its signal, and is passed as one.
type Handle = &'static Signal;

#[inline]
fn update(signal: Handle, change: impl FnOnce(&AtomicI64) -> i64) -> i64 {
    any_runtime().update_signal(signal, change)
}

pub extern "C" fn hsa_signal_load(signal: Handle) -> i64 {
    any_runtime().load_signal(signal)
}

pub extern "C" fn hsa_signal_store(signal: Handle, value: i64) {
    any_runtime().store_signal(signal, value);
}

pub extern "C" fn hsa_signal_silent_store(signal: Handle, value: i64) {
    any_runtime().store_signal_silently(signal, value);
}

pub extern "C" fn hsa_signal_exchange(signal: Handle, value: i64) -> i64 {
    update(signal, |cell| cell.swap(value, SeqCst))
}

pub extern "C" fn hsa_signal_cas(signal: Handle, expected: i64, value: i64) -> i64 {
    update(signal, |cell| cell.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|seen| seen))
}

pub extern "C" fn hsa_signal_add(signal: Handle, value: i64) {
    update(signal, |cell| cell.fetch_add(value, SeqCst));
}

pub extern "C" fn hsa_signal_subtract(signal: Handle, value: i64) {
    update(signal, |cell| cell.fetch_sub(value, SeqCst));
}

pub extern "C" fn hsa_signal_and(signal: Handle, value: i64) {
    update(signal, |cell| cell.fetch_and(value, SeqCst));
}

pub extern "C" fn hsa_signal_or(signal: Handle, value: i64) {
    update(signal, |cell| cell.fetch_or(value, SeqCst));
}

pub extern "C" fn hsa_signal_xor(signal: Handle, value: i64) {
    update(signal, |cell| cell.fetch_xor(value, SeqCst));
}

/// An active wait sleeps too, since the kernels may need the core.
pub extern "C" fn hsa_signal_wait(
    signal: Handle,
    comparison: hsa_signal_condition_t,
    value: i64,
    timeout: u64,
    _state: hsa_wait_state_t,
) -> i64 {
    any_runtime().wait_signal(signal, Condition::new(comparison, value), timeout)
}

/// A queue's handle is the address of its `amd_queue_t`.
#[repr(transparent)]
pub struct QueueHandle(u64);

impl QueueHandle {
    #[inline]
    fn index(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the caller passes a live queue, and the offset is that of one of its indices.
        unsafe { AtomicU64::from_ptr((self.0 + offset as u64) as _) }
    }

    #[inline]
    fn write_index(&self) -> &AtomicU64 {
        self.index(offset_of!(amd_queue_t, write_dispatch_id))
    }

    #[inline]
    fn read_index(&self) -> &AtomicU64 {
        self.index(offset_of!(amd_queue_t, read_dispatch_id))
    }
}

pub extern "C" fn hsa_queue_load_read_index(queue: QueueHandle) -> u64 {
    queue.read_index().load(Acquire)
}

pub extern "C" fn hsa_queue_store_read_index(queue: QueueHandle, index: u64) {
    queue.read_index().store(index, Release);
}

pub extern "C" fn hsa_queue_load_write_index(queue: QueueHandle) -> u64 {
    queue.write_index().load(Acquire)
}

pub extern "C" fn hsa_queue_store_write_index(queue: QueueHandle, index: u64) {
    queue.write_index().store(index, Release);
}

pub extern "C" fn hsa_queue_add_write_index(queue: QueueHandle, count: u64) -> u64 {
    queue.write_index().fetch_add(count, SeqCst)
}

pub extern "C" fn hsa_queue_cas_write_index(queue: QueueHandle, expected: u64, index: u64) -> u64 {
    queue.write_index().compare_exchange(expected, index, SeqCst, SeqCst).unwrap_or_else(|seen| seen)
}
