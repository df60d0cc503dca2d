//! `clr env`: prints the variables that `clr run` would set, for a shell or a module file.

mod syntax;
mod undo;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::environment::Change;
use crate::layout::Layout;
use crate::platform::Platform;
use syntax::Format;
use undo::{Done, RECORD_VARIABLE, Record};

/// These lead to clr and to its files for builds, and choose neither a runtime nor a device.
const SEARCH_PATHS: [&str; 3] = ["PATH", "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH"];

/// Tells a restarted `clr env` which variables its shell has yet to set back.
const UNDONE_VARIABLE: &str = "CLR_ENV_UNDONE";

#[derive(clap::Args)]
pub struct Env {
    /// What will read the output
    #[arg(long, value_enum, default_value = "sh")]
    format: Format,
    /// Print what undoes the `clr env` that this shell has evaluated
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    platform: Platform,
}

/// In a shell that `clr env` has changed, replaces this process by one that lacks those changes. The loader has
/// acted on them already, so that the software GPU, for one, would pass for an AMD card.
pub fn restart_without_changes(is_env: bool) -> Result<()> {
    let Some(mut record) = undo::inherited()? else { return Ok(()) };
    let mut clr = Command::new(env::current_exe()?);
    clr.args(env::args_os().skip(1)).env_remove(RECORD_VARIABLE);
    if is_env {
        let variables: Vec<_> = record.keys().map(String::as_str).chain([RECORD_VARIABLE]).collect();
        clr.env(UNDONE_VARIABLE, variables.join(" "));
    } else {
        record.retain(|variable, _| !SEARCH_PATHS.contains(&variable.as_str()));
    }
    for (variable, done) in record {
        match done.undone(undo::current(&variable)?) {
            Some(value) => clr.env(variable, value),
            None => clr.env_remove(variable),
        };
    }
    Err(clr.exec()).context("cannot start clr again")
}

impl Env {
    pub fn perform(self, out: &mut impl Write) -> Result<()> {
        let lines = if self.format == Format::Module { self.module_file()? } else { self.script()? };
        for line in lines {
            writeln!(out, "{line}")?;
        }
        Ok(())
    }

    /// Undoes an earlier `clr env`, and then does this one.
    fn script(&self) -> Result<Vec<String>> {
        let mut values = BTreeMap::new();
        for variable in env::var(UNDONE_VARIABLE).unwrap_or_default().split_whitespace() {
            values.insert(variable.to_owned(), undo::current(variable)?);
        }
        if !self.undo {
            let record = self.record()?;
            for (variable, done) in &record {
                let value = match (done, undo::current(variable)?) {
                    (Done::Replaced { new, .. }, _) => new.clone(),
                    (Done::Prepended(front), Some(rest)) if !rest.is_empty() => {
                        Some(format!("{front}:{rest}"))
                    }
                    (Done::Prepended(front), _) => Some(front.clone()),
                };
                values.insert(variable.clone(), value);
            }
            values.insert(RECORD_VARIABLE.into(), Some(serde_json::to_string(&record)?));
        }
        values.iter().map(|(variable, value)| self.format.assignment(variable, value.as_deref())).collect()
    }

    /// It is for other users and other machines, so it holds nothing of this shell's.
    fn module_file(&self) -> Result<Vec<String>> {
        ensure!(!self.undo, "`module unload` undoes a module file");
        ensure!(
            !self.platform.looks_for_a_device(),
            "a module file is loaded on other machines too: name its --device"
        );
        let mut lines = vec![
            "#%Module".to_owned(),
            format!("module-whatis \"clr-rs {}: HIP, hipRTC and OpenCL\"", env!("CARGO_PKG_VERSION")),
            "conflict clr-rs".to_owned(),
        ];
        let mut record = self.record()?;
        for (variable, done) in &mut record {
            lines.push(match done {
                Done::Replaced { old, new } => {
                    *old = None;
                    self.format.assignment(variable, new.as_deref())?
                }
                Done::Prepended(front) => format!("prepend-path {variable} {}", self.format.quote(front)),
            });
        }
        lines.push(self.format.assignment(RECORD_VARIABLE, Some(&serde_json::to_string(&record)?))?);
        Ok(lines)
    }

    fn record(&self) -> Result<Record> {
        let layout = Layout::find()?;
        let mut environment = self.platform.environment(None)?;
        let directories = [layout.root.join("bin"), layout.root.clone(), layout.pkg_config()];
        for (variable, directory) in SEARCH_PATHS.into_iter().zip(directories) {
            // The program is not in the tree if pip or cargo has installed it.
            if directory.exists() {
                environment.prepend(variable, &[directory])?;
            }
        }
        let mut record = Record::new();
        for (variable, change) in environment.0 {
            let done = match change {
                Change::Set(value) => {
                    Done::Replaced { old: undo::current(variable)?, new: Some(text(&value)?) }
                }
                Change::Remove => Done::Replaced { old: undo::current(variable)?, new: None },
                Change::Prepend(front) => Done::Prepended(text(&front)?),
            };
            record.insert(variable.into(), done);
        }
        Ok(record)
    }
}

fn text(value: &OsStr) -> Result<String> {
    Ok(value.to_str().with_context(|| format!("{} is not UTF-8", value.display()))?.to_owned())
}
