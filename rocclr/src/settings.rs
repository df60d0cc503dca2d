//! The environment variables that the core reads, once.

use std::env;
use std::sync::LazyLock;

use crate::log::Level;

pub struct Settings {
    pub log_level: Level,
    /// Hardware queues for each device and priority.
    pub rings: usize,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        log_level: match number("AMD_LOG_LEVEL") {
            None => Level::Notice,
            Some(0) => Level::Silent,
            Some(1 | 2) => Level::Error,
            Some(_) => Level::Info,
        },
        rings: number("GPU_MAX_HW_QUEUES").unwrap_or(4).max(1),
    });
    &SETTINGS
}

/// A variable's value, if it is a number.
pub fn number(name: &str) -> Option<usize> {
    env::var(name).ok()?.trim().parse().ok()
}
