//! Running other programs, with errors that name them.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub trait Run {
    /// Runs to completion, and fails unless the program succeeds.
    fn run(&mut self) -> Result<()>;
    /// Like `run`, and returns what the program printed.
    fn read(&mut self) -> Result<String>;
    /// Becomes the program, so that its exit status and signals are ours. Returns only on failure.
    fn replace_process(&mut self) -> Result<()>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdin(Stdio::inherit()).stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output().with_context(|| cannot_start(self))?;
        ensure!(output.status.success(), "{} failed ({})", self.get_program().display(), output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn replace_process(&mut self) -> Result<()> {
        Err(self.exec()).with_context(|| cannot_start(self))
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

/// Announces a step on stderr, which leaves stdout to the program that the user asked for.
pub fn step(text: impl std::fmt::Display) {
    eprintln!("==> {text}");
}
