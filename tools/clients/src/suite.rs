//! One run of one client's program, and what must come of it.

use std::ffi::OsString;

use crate::tally::Format;

pub struct Suite {
    pub name: String,
    pub command: Vec<OsString>,
    pub variables: Vec<(&'static str, OsString)>,
    pub format: Format,
    pub passes: u32,
    pub runs_kernels: bool,
}

impl Suite {
    pub fn new(name: &str, format: Format, passes: u32, command: &[&str]) -> Self {
        let command = command.iter().map(OsString::from).collect();
        Self { name: name.to_owned(), command, variables: Vec::new(), format, passes, runs_kernels: true }
    }

    pub fn with_argument(mut self, argument: impl Into<OsString>) -> Self {
        self.command.push(argument.into());
        self
    }

    pub fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }
}
