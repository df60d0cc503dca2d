//! Changes to the environment, which `clr run` makes for one program and `clr env` prints for a shell.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

pub enum Change {
    Set(OsString),
    Remove,
    /// Entries for the front of a list, joined by colons.
    Prepend(OsString),
}

/// At most one change for each variable.
#[derive(Default)]
pub struct Environment(pub Vec<(&'static str, Change)>);

impl Environment {
    pub fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.0.push((variable, Change::Set(value.into())));
    }

    pub fn remove(&mut self, variable: &'static str) {
        self.0.push((variable, Change::Remove));
    }

    pub fn prepend(&mut self, variable: &'static str, entries: &[impl AsRef<OsStr>]) -> Result<()> {
        let joined = env::join_paths(entries).ok().with_context(|| {
            format!("{variable} cannot hold {}, as that path has a colon", entries[0].as_ref().display())
        })?;
        self.0.push((variable, Change::Prepend(joined)));
        Ok(())
    }

    /// The libraries' directories must be in `LD_LIBRARY_PATH`.
    pub fn preload(&mut self, libraries: &[PathBuf]) -> Result<()> {
        let entries: Vec<_> = libraries.iter().map(|library| preload_entry(library)).collect();
        self.prepend("LD_PRELOAD", &entries)?;
        // AddressSanitizer otherwise insists on being the first library.
        self.prepend("ASAN_OPTIONS", &["verify_asan_link_order=0"])
    }

    /// On top of what has been applied to `program` already.
    pub fn apply(&self, program: &mut Command) -> Result<()> {
        for (variable, change) in &self.0 {
            match change {
                Change::Set(value) => program.env(variable, value),
                Change::Remove => program.env_remove(variable),
                Change::Prepend(front) => {
                    let mut entries: Vec<_> = env::split_paths(front).collect();
                    let mut others = list_of(program, variable);
                    others.retain(|entry| !entries.contains(entry));
                    entries.extend(others);
                    program.env(variable, env::join_paths(entries)?)
                }
            };
        }
        Ok(())
    }
}

/// A set-uid program, such as sudo, skips a path in silence but complains of a bare name. So the name is only for a
/// path with a space, which the loader would split.
fn preload_entry(library: &Path) -> &OsStr {
    match library.file_name() {
        Some(name) if library.as_os_str().as_encoded_bytes().contains(&b' ') => name,
        _ => library.as_os_str(),
    }
}

/// The list that `program` would get.
fn list_of(program: &Command, variable: &str) -> Vec<PathBuf> {
    let list = match program.get_envs().find(|(name, _)| *name == variable) {
        Some((_, chosen)) => chosen.map(OsString::from),
        None => env::var_os(variable),
    };
    match list {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => Vec::new(),
    }
}
