//! The environment variables that the core reads, once.

use std::env;
use std::sync::LazyLock;

pub struct Settings {
    /// Hardware queues for each device and priority.
    pub rings: usize,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> =
        LazyLock::new(|| Settings { rings: number("GPU_MAX_HW_QUEUES").unwrap_or(4).max(1) });
    &SETTINGS
}

/// A variable's value, if it is a number.
pub fn number(name: &str) -> Option<usize> {
    env::var(name).ok()?.trim().parse().ok()
}

/// Whether a variable that is set is `true` or a number other than 0.
pub fn switch(name: &str) -> Option<bool> {
    let value = env::var_os(name)?;
    Some(value == "true" || number(name).is_some_and(|number| number != 0))
}
