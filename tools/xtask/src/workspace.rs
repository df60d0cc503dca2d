//! Where things are, and how cargo is called.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process::Run;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn root() -> PathBuf {
    // Cargo sets this at run time too, which keeps a checkout working after it has been moved.
    let manifest = env::var_os("CARGO_MANIFEST_DIR").map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    let is_root = |directory: &&Path| directory.join("tools/xtask").is_dir();
    manifest.ancestors().find(is_root).unwrap_or(&manifest).to_owned()
}

/// Cargo's target directory, wherever it is configured to be: this program is `TARGET/release/examples/xtask`.
pub fn target() -> Result<PathBuf> {
    let this = env::current_exe()?;
    Ok(this.ancestors().nth(3).context("xtask must be started as `cargo xtask`")?.to_owned())
}

pub fn cache() -> Result<PathBuf> {
    Ok(dirs::cache_dir().context("no cache directory: set HOME or XDG_CACHE_HOME")?.join("clr-rs"))
}

/// One of xtask's own files.
pub fn file(name: &str) -> PathBuf {
    root().join("tools/xtask/files").join(name)
}

/// The text of one, with the release in place of `@VERSION@`.
pub fn template(name: &str) -> Result<String> {
    let text =
        fs::read_to_string(file(name)).with_context(|| format!("cannot read {}", file(name).display()))?;
    Ok(text.replace("@VERSION@", VERSION))
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).args(arguments);
    // These describe xtask's package. Build scripts that watch them would rerun, and rebuild their users.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Leaves `directory` existing and empty.
pub fn recreate(directory: &Path) -> Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory).with_context(|| format!("cannot remove {}", directory.display()))?;
    }
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))
}

/// Builds the program of the package `clr-NAME`, and returns it.
pub fn build_tool(name: &str) -> Result<PathBuf> {
    cargo(&["build", "--release", "--package", &format!("clr-{name}"), "--example", name]).run()?;
    Ok(target()?.join("release/examples").join(name))
}
