//! Formatting, lints and tests.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::package::Packages;
use crate::process::{Run, step};
use crate::rocm::Rocm;
use crate::sysroot::{GRAPHICS_PACKAGES, TEST_PACKAGES};
use crate::toolchain::{TOOLCHAIN_VARIABLE, Toolchain};
use crate::{dist, package, portable, workspace};

/// The package of the black-box tests. Those that depend on it need the built libraries too.
const BLACK_BOX: &str = "clr-tests";

const EVERY_TEST: [&str; 2] = ["--workspace", "--no-fail-fast"];
/// The tests that need another build of everything.
const FULL_ONLY: [&str; 2] = ["installed_from_git", "old_glibc::"];
/// The black-box programs that ROCm 7 builds without `--full`.
const ROCM_7_SAMPLE: &str = "acceptance/graph_";

#[derive(clap::Args)]
pub struct Test {
    /// Run only this package's tests, without formatting and lints
    #[arg(short, long)]
    package: Option<String>,
    /// Add the slow tests: every configuration of the CPU, the packages as released, and `cargo install --git`
    #[arg(long)]
    full: bool,
    /// For `cargo test`, such as a filter
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

impl Test {
    pub fn perform(self) -> Result<()> {
        let tools = [TEST_PACKAGES, GRAPHICS_PACKAGES, package::TOOLS].concat();
        let rocm = Rocm::with_tools(Toolchain::from_environment()?, &tools)?;
        let Some(package) = &self.package else {
            lint(&rocm)?;
            return self.everything(&rocm);
        };
        let tree = ["tree", "--depth=1", "--prefix=none", "--package", package];
        if workspace::cargo(&tree).read()?.lines().any(|line| line.starts_with(BLACK_BOX)) {
            dist::build()?;
        }
        self.run_tests(&rocm, &["--package", package])
    }

    fn run_tests(&self, rocm: &Rocm, selection: &[&str]) -> Result<()> {
        let mut cargo = cargo_test(rocm)?;
        cargo.args(selection).args(&self.arguments);
        if self.package.as_ref().is_none_or(|package| package == BLACK_BOX) {
            let packages = if self.full { Packages::for_release()? } else { Packages::for_this_machine()? };
            packages.pack(rocm)?;
            cargo.env("CLR_TEST_PACKAGES", packages.directory);
            if self.full {
                cargo.env("CLR_TEST_ON", "full");
                cargo.env("CLR_TEST_OLD_SYSTEM", portable::old_system()?);
                cargo.env("CLR_TEST_FROM_GIT", package::install_from_git()?);
            } else {
                let separator = (!self.arguments.contains(&"--".into())).then_some("--");
                cargo.args(separator).args(FULL_ONLY.iter().flat_map(|name| ["--skip", name]));
            }
        }
        step("Tests");
        cargo.run()
    }

    fn everything(&self, rocm: &Rocm) -> Result<()> {
        // One build for the libraries and the tests: apart, their dependencies' features would differ, and
        // most crates would be compiled twice.
        step("Building clr-rs and its tests");
        workspace::cargo(&["build", "--release", "--workspace", "--lib", "--bins", "--tests"]).run()?;
        dist::assemble()?;
        self.run_tests(rocm, &EVERY_TEST)?;
        if self.arguments.is_empty() { self.on_rocm_7() } else { Ok(()) }
    }

    /// Runs test programs that are built already, so it selects the same packages as they were built with.
    fn on_rocm_7(&self) -> Result<()> {
        let rocm = Rocm::with_tools(Toolchain::Rocm7, if self.full { GRAPHICS_PACKAGES } else { &[] })?;
        let run = |target: &str, arguments: &[&str]| {
            let mut cargo = cargo_test(&rocm)?;
            cargo
                .env(TOOLCHAIN_VARIABLE, "7")
                .args(EVERY_TEST)
                .args(["--test", target, "--"])
                .args(arguments)
                .run()
        };
        step("Tests with ROCm 7");
        run("command", &["--include-ignored", "rocm7::", "exports::"])?;
        if !self.full {
            return run("programs", &["--on", "interpreter,kfd,amd", ROCM_7_SAMPLE]);
        }
        run("command", &["--include-ignored", "posing_as_other_cards", "packets::"])?;
        run("programs", &["--on", "auto,kfd,amd"])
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
    let toolchain = Toolchain::from_environment()?;
    let mut tools = Vec::from_iter(wants_valgrind.then_some(("valgrind", "valgrind")));
    // The other sysroot always has them.
    if toolchain == Toolchain::Rocm7 {
        tools.extend(GRAPHICS_PACKAGES);
    }
    let mut cargo = cargo_test(&Rocm::with_tools(toolchain, &tools)?)?;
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
