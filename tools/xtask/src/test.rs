//! Formatting, lints and tests.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Run, step};
use crate::rocm::{Rocm, Toolchain};
use crate::sysroot::TEST_PACKAGES;
use crate::{dist, package, workspace};

/// The package of the black-box tests. Those that depend on it need the built libraries too.
pub const BLACK_BOX: &str = "clr-tests";

#[derive(clap::Args)]
pub struct Test {
    /// Run only this package's tests, without formatting and lints
    #[arg(short, long)]
    package: Option<String>,
    /// Add the slow tests: every configuration of the CPU, and `cargo install --git`
    #[arg(long)]
    full: bool,
    /// For `cargo test`, such as a filter
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

impl Test {
    pub fn perform(self) -> Result<()> {
        let rocm = Rocm::with_tools(Toolchain::from_environment()?, TEST_PACKAGES)?;
        let cargo = cargo_test(&rocm)?;
        let Some(package) = &self.package else {
            lint(&rocm)?;
            return self.everything(cargo);
        };
        let tree = ["tree", "--depth=1", "--prefix=none", "--package", package];
        if workspace::cargo(&tree).read()?.lines().any(|line| line.starts_with(BLACK_BOX)) {
            dist::build()?;
        }
        self.run_tests(cargo, &["--package", package])
    }

    fn run_tests(&self, mut cargo: Command, selection: &[&str]) -> Result<()> {
        let black_box = self.package.as_ref().is_none_or(|package| package == BLACK_BOX);
        cargo.args(selection).args(&self.arguments);
        if black_box {
            package::build(&dist::directory()?)?;
            if self.full {
                package::install_from_git()?;
                cargo.env("CLR_TEST_ON", "full");
            } else {
                // One needs a second build of everything, and the other compiles for many targets.
                let separator = (!self.arguments.contains(&"--".into())).then_some("--");
                cargo.args(separator).args([
                    "--skip",
                    "installed_from_git",
                    "--skip",
                    "posing_as_other_cards",
                ]);
            }
        }
        step("Tests");
        cargo.run()
    }

    fn everything(&self, cargo: Command) -> Result<()> {
        // One build for the libraries and the tests: apart, their dependencies' features would differ, and
        // most crates would be compiled twice.
        step("Building clr-rs and its tests");
        workspace::cargo(&["build", "--release", "--workspace", "--lib", "--bins", "--tests"]).run()?;
        dist::assemble()?;
        self.run_tests(cargo, &["--workspace", "--no-fail-fast"])
    }
}

fn lint(rocm: &Rocm) -> Result<()> {
    let ruff =
        |action: &[&str]| rocm.command("ruff")?.args(action).arg("--no-cache").arg(workspace::root()).run();
    step("Formatting");
    workspace::cargo(&["fmt", "--all", "--check"]).run()?;
    ruff(&["format", "--check"])?;
    step("Lints");
    ruff(&["check"])?;
    let everything = ["--workspace", "--all-targets", "--all-features"];
    workspace::cargo(&["clippy", "--release"]).args(everything).args(["--", "-Dwarnings"]).run()
}

/// Runs the black-box programs alone.
pub fn programs(arguments: &[OsString]) -> Result<()> {
    let wants_valgrind = arguments.iter().any(|argument| argument.to_string_lossy().contains("valgrind"));
    let tools: &[_] = if wants_valgrind { &[("valgrind", "valgrind")] } else { &[] };
    let mut cargo = cargo_test(&Rocm::with_tools(Toolchain::from_environment()?, tools)?)?;
    dist::build()?;
    cargo.args(["--package", BLACK_BOX, "--test", "programs", "--"]).args(arguments).run()
}

/// `cargo test`, with each test binary started through `xtask rocm`.
fn cargo_test(rocm: &Rocm) -> Result<Command> {
    let runner =
        format!("target.'cfg(unix)'.runner = [{}, 'rocm', '--']", toml_string(&env::current_exe()?)?);
    let mut command = workspace::cargo(&["test", "--release", "--config", &runner]);
    command.env("CLR_DIST", dist::directory()?);
    if let Rocm::Sysroot(sysroot) = rocm {
        command.env("CLR_SYSROOT", sysroot.directory());
    }
    Ok(command)
}

fn toml_string(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("cargo cannot use {}: not UTF-8", path.display()))?;
    Ok(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}
