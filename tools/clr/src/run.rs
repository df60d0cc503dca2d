//! `clr run`: starts an unmodified program on a chosen runtime and device.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Args;

use crate::child::report_failure_to_start;
use crate::platform::Platform;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub platform: Platform,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub fn command(&self) -> Result<Command> {
        let mut program = Command::new(&self.command[0]);
        self.platform.apply(program.args(&self.command[1..]))?;
        Ok(program)
    }

    /// Becomes the program, so its exit status and signals need no forwarding.
    pub fn perform(self) -> Result<ExitCode> {
        let mut program = self.command()?;
        let error = program.exec();
        Ok(report_failure_to_start(&program, &error))
    }
}
