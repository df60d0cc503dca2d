//! Turning the log on and off while the program runs, and the hook that debuggers break on.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use platform_pal::library;
use rocclr::log::{self, Level};

use crate::prelude::*;
use crate::{hipGetErrorName, hipGetErrorString, tracer};

/// The value of `AMD_LOG_LEVEL` that `hipExtEnableLogging` stands for.
static LEVEL_WHEN_ENABLED: AtomicUsize = AtomicUsize::new(3);

/// The size and the mask are for AMD's kinds of message.
#[entry(without_runtime)]
pub fn hipExtSetLoggingParams(level: usize, _size: usize, _mask: usize) -> Result<()> {
    LEVEL_WHEN_ENABLED.store(level, Ordering::Relaxed);
    Ok(())
}

#[entry(without_runtime)]
pub fn hipExtEnableLogging() -> Result<()> {
    log::set_level(Level::numbered(LEVEL_WHEN_ENABLED.load(Ordering::Relaxed)));
    tracer::look_for_watchers();
    Ok(())
}

#[entry(without_runtime)]
pub fn hipExtDisableLogging() -> Result<()> {
    log::set_level(Level::Silent);
    Ok(())
}

#[repr(C)]
pub struct Failure {
    version: u32,
    code: Status,
    name: *const c_char,
    text: *const c_char,
}

/// Does nothing. It is called for each call that fails, so that a debugger can stop there.
pub extern "C" fn __hipOnError(_: *const Failure) {}

/// Goes through the dynamic loader, since a debugger knows the exported symbol and a program may define its own.
pub(crate) fn announce_failure(code: Status) {
    static HOOK: OnceLock<Option<usize>> = OnceLock::new();
    // Looked up outside the cell, since a thread that holds the loader's lock may fail a call too.
    let hook = HOOK.get().copied().unwrap_or_else(|| library::global_function(c"__hipOnError"));
    _ = HOOK.set(hook);
    if let Some(hook) = hook {
        // SAFETY: this is the hook's prototype.
        let hook = unsafe { std::mem::transmute::<usize, extern "C" fn(*const Failure)>(hook) };
        hook(&Failure { version: 1, code, name: hipGetErrorName(code), text: hipGetErrorString(code) });
    }
}
