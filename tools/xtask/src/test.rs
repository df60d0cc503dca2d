//! Formatting, lints and tests.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Run, step};
use crate::rocm::Rocm;
use crate::{dist, workspace};

/// The package of the black-box tests. Those that depend on it need the built libraries too.
pub const BLACK_BOX: &str = "clr-tests";

#[derive(clap::Args)]
pub struct Test {
    /// Run only this package's tests, without formatting and lints
    #[arg(short, long)]
    package: Option<String>,
    /// For `cargo test`, such as a filter
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

impl Test {
    pub fn perform(self) -> Result<()> {
        Rocm::get()?;
        let Some(package) = &self.package else {
            return self.everything();
        };
        let tree = ["tree", "--depth=1", "--prefix=none", "--package", package];
        if workspace::cargo(&tree).read()?.lines().any(|line| line.starts_with(BLACK_BOX)) {
            dist::build()?;
        }
        cargo_test()?.args(["--package", package]).args(&self.arguments).run()
    }

    fn everything(&self) -> Result<()> {
        step("Formatting");
        workspace::cargo(&["fmt", "--all", "--check"]).run()?;
        step("Lints");
        workspace::cargo(&["clippy", "--release", "--workspace", "--all-targets", "--", "-Dwarnings"])
            .run()?;
        // One build for the libraries and the tests: apart, their dependencies' features would differ, and
        // most crates would be compiled twice.
        step("Building clr-rs and its tests");
        workspace::cargo(&["build", "--release", "--workspace", "--lib", "--bins", "--tests"]).run()?;
        dist::assemble()?;
        step("Tests");
        cargo_test()?.args(["--workspace", "--no-fail-fast"]).args(&self.arguments).run()
    }
}

/// Runs the black-box programs alone.
pub fn programs(arguments: &[OsString]) -> Result<()> {
    Rocm::get()?;
    dist::build()?;
    cargo_test()?.args(["--package", BLACK_BOX, "--test", "programs", "--"]).args(arguments).run()
}

/// `cargo test`, with each test binary started through `xtask rocm`.
fn cargo_test() -> Result<Command> {
    let runner =
        format!("target.'cfg(unix)'.runner = [{}, 'rocm', '--']", toml_string(&env::current_exe()?)?);
    let mut command = workspace::cargo(&["test", "--release", "--config", &runner]);
    command.env("CLR_DIST", dist::directory()?);
    Ok(command)
}

fn toml_string(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("cargo cannot use {}: not UTF-8", path.display()))?;
    Ok(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}
