//! The `clr` command, as a user meets it.

mod builds;
mod check;
mod env;
mod exports;
mod faults;
mod hardware_needs;
mod info;
mod inspect;
mod install;
mod kernel_driver;
mod kpack;
mod old_glibc;
mod packets;
mod prebuilt;
mod registration;
mod released;
mod rocm7;
mod run;
mod spirv;
mod sysfs;
mod trace;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

const EXAMPLE: &str = "tools/examples/matrix_multiply.hip";
/// Launches `mirror` once, and checks what it wrote.
const OPENCL_PROGRAM: &str = "tests/acceptance/cl_local_memory.c";
const EXAMPLE_RESULT: &str = "65536 of 65536 elements match";

fn clr(arguments: &[&str]) -> Command {
    let mut command = clr_tests::clr().unwrap();
    command.args(arguments);
    command
}

/// `clr run` with these flags, on a shell script.
fn shell(flags: &[&str], script: &str) -> Command {
    let mut command = clr(&["run"]);
    command.args(flags).args(["--", "sh", "-c", script]);
    command
}

fn fixture(name: &str) -> PathBuf {
    clr_tests::root().join("tests/command/fixtures").join(name)
}

/// A path that xtask gives the tests.
fn from_xtask(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("`cargo xtask test --full` sets {variable}")).into()
}

/// The tarball, the .deb or the wheel that xtask has made for this run.
fn package(ending: &str) -> PathBuf {
    let mut files =
        std::fs::read_dir(from_xtask("CLR_TEST_PACKAGES")).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.to_string_lossy().ends_with(ending)).unwrap()
}

fn compile(source: &str, flags: &[&str]) -> PathBuf {
    clr_tests::compile(source, flags).unwrap()
}

fn dist(path: impl AsRef<OsStr>) -> PathBuf {
    clr_tests::dist().unwrap().canonicalize().unwrap().join(path.as_ref())
}

trait Expect {
    /// Returns stdout.
    fn succeeds(&mut self) -> String;
    fn prints_json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }
    /// The only output is one line on stderr that holds each of `causes`. Returns the exit status.
    fn fails_with(&mut self, causes: &[&str]) -> i32;
}

impl Expect for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{self:?}: {}\n{stdout}\n{stderr}", output.status);
        stdout.into_owned()
    }

    #[track_caller]
    fn fails_with(&mut self, causes: &[&str]) -> i32 {
        let output = self.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty(), "{self:?}: {output:?}");
        assert!(stderr.lines().count() == 1 && causes.iter().all(|cause| stderr.contains(cause)), "{stderr}");
        output.status.code().expect("an exit, not a signal")
    }
}

#[test]
fn help_has_examples_and_version_names_the_release() {
    assert_eq!(clr(&["--version"]).succeeds(), format!("clr {}\n", env!("CARGO_PKG_VERSION")));
    for command in ["run", "env", "check", "inspect", "trace", "install"] {
        assert!(clr(&["--help"]).succeeds().contains(&format!("\n  clr {command} ")));
        assert!(clr(&[command, "--help"]).succeeds().contains(&format!("\n  clr {command} ")));
    }
}

#[test]
fn bash_completes_a_device() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(clr run --device n); COMP_CWORD=3
        _clr clr n --device; echo "${COMPREPLY[@]}""#;
    assert_eq!(Command::new("bash").args(["-c", script]).arg(dist("bin/clr")).succeeds(), "nvidia null\n");
}

/// The values of `SOFTGPU_EXECUTOR` that run a kernel in one way alone.
const EXECUTORS: [&str; 3] = ["interpreter", "jit", "llvm"];

/// `text` holds each of `parts`. `@name` stands for the line of `source` that ends with such a comment.
#[track_caller]
fn assert_mentions(text: &str, source: &str, parts: &[&str]) {
    let lines = std::fs::read_to_string(clr_tests::root().join(source)).unwrap();
    let file = source.rsplit('/').next().unwrap();
    for part in parts {
        let line = lines.lines().position(|line| line.ends_with(&format!("// {part}")));
        let wanted = line.map_or(part.to_string(), |index| format!("{file}:{} in", index + 1));
        assert!(text.contains(&wanted), "{wanted:?} is not in:\n{text}");
    }
}
