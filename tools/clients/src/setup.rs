//! The steps that get a client ready to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Does `work` unless it has been completed before.
pub fn once(directory: &Path, name: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mark = directory.join(format!("{name}.done"));
    if !mark.exists() {
        eprintln!("==> Setting up {name} in {}", directory.display());
        work()?;
        fs::write(mark, "")?;
    }
    Ok(())
}

/// Returns what `command` printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A file of `tools/clients/programs`.
pub fn program(name: &str) -> PathBuf {
    clr_tests::root().join("tools/clients/programs").join(name)
}
