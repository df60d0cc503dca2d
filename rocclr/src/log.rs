//! Messages on stderr, governed by `AMD_LOG_LEVEL`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use crate::settings::settings;
use crate::sync::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Silent,
    /// The default: only failures whose error code cannot tell the user what to mend.
    Notice,
    Error,
    Info,
}

/// A program that fails in a loop must not flood its terminal.
const MAX_NOTICES: usize = 64;

pub fn enabled(level: Level) -> bool {
    settings().log_level >= level
}

/// Unless more logging was asked for, each notice is printed once.
pub fn write(level: Level, message: impl Display) {
    static NOTICES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if !enabled(level) {
        return;
    }
    let line = format!("clr-rs: {message}\n");
    if !enabled(Level::Error) {
        let mut notices = NOTICES.lock();
        if notices.len() == MAX_NOTICES || !notices.insert(line.clone()) {
            return;
        }
    }
    // A closed stderr is no reason to fail the call.
    let _ = std::io::stderr().write_all(line.as_bytes());
}
