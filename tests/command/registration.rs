//! `clr install --opencl`, in a sandbox whose `/etc/OpenCL` is a directory of the test's.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Expect, OPENCL_PROGRAM, compile, dist};

struct System(TempDir);

impl System {
    fn new() -> Self {
        let system = Self(tempfile::Builder::new().prefix("clr é ").tempdir().unwrap());
        fs::create_dir_all(system.path("OpenCL/vendors")).unwrap();
        system
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// `mount` is bubblewrap's flag for `/etc/OpenCL`.
    fn command(&self, mount: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/", mount]).arg(self.path("OpenCL")).arg("/etc/OpenCL");
        command.arg(program).current_dir(&self.0).env_remove("OCL_ICD_VENDORS");
        command
    }

    fn clr(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("--bind", dist("bin/clr"));
        command.args(arguments);
        command
    }

    fn entries(&self) -> String {
        Command::new("ls").arg("-A").arg(self.path("OpenCL/vendors")).succeeds()
    }
}

#[test]
fn programs_find_the_driver_beside_amds_until_it_is_uninstalled() {
    let system = System::new();
    // AMD's entry gives a bare name, which is that of our file too. Loaders read entries in any order.
    let amds = PathBuf::from(fs::read_to_string(clr_tests::amd_opencl().unwrap()).unwrap().trim());
    fs::write(system.path("OpenCL/vendors/amdocl64.icd"), "libamdocl64.so\n").unwrap();
    let libraries = std::env::join_paths([dist("lib/softgpu"), amds.with_file_name("")]).unwrap();
    let versions = |preload: &str| {
        let mut clinfo = system.command("--bind", "env");
        clinfo.args([&format!("LD_PRELOAD={preload}"), "clinfo", "--raw", "--prop", "CL_DRIVER_VERSION"]);
        let printed = clinfo.env("LD_LIBRARY_PATH", &libraries).succeeds();
        let mut is_ours: Vec<_> = printed.lines().map(|line| line.contains("clr-rs")).collect();
        is_ours.sort();
        is_ours
    };

    system.clr(&["install", "--prefix", "prefix", "--opencl"]).succeeds();
    assert_eq!(versions(""), [false, true]);
    assert_eq!(versions("prefix/lib/clr-rs/lib/libamdocl64.so"), [false, true], "when ours is loaded first");
    let mut program = system.command("--bind", compile(OPENCL_PROGRAM, &[]));
    program.env("OCL_ICD_VENDORS", "clr-rs.icd").env("LD_LIBRARY_PATH", dist("lib/softgpu")).succeeds();

    system.clr(&["uninstall", "--prefix", "prefix"]).succeeds();
    assert_eq!(system.entries(), "amdocl64.icd\n");
    assert_eq!(versions(""), [false]);
}

#[test]
fn an_installation_can_be_registered_later_and_outlives_another() {
    let system = System::new();
    for prefix in ["one", "other"] {
        system.clr(&["install", "--prefix", prefix]).succeeds();
    }
    system.command("--bind", "one/bin/clr").args(["install", "--opencl"]).succeeds();
    system.clr(&["uninstall", "--prefix", "other"]).succeeds();
    let entry = system.path("OpenCL/vendors/clr-rs.icd");
    assert!(fs::read_to_string(&entry).unwrap().ends_with("/one/lib/clr-rs/lib/libamdocl64.so\n"));
    assert_eq!(fs::metadata(entry).unwrap().permissions().mode() & 0o777, 0o644);

    // Without root, nothing is removed.
    let mut unprivileged = system.command("--ro-bind", "one/bin/clr");
    unprivileged.args(["uninstall", "--prefix", "one"]).fails_with(&["clr-rs.icd, which needs root"]);
    system.command("--bind", "one/bin/clr").args(["uninstall", "--opencl"]).succeeds();
    assert_eq!(system.entries(), "");
    system.clr(&["uninstall", "--opencl"]).fails_with(&["not registered"]);
}

#[test]
fn a_driver_that_others_could_replace_is_not_registered() {
    let system = System::new();
    system.clr(&["install", "--prefix", "open"]).succeeds();
    fs::set_permissions(system.path("open"), Permissions::from_mode(0o777)).unwrap();
    system
        .command("--bind", "open/bin/clr")
        .args(["install", "--opencl"])
        .fails_with(&["another user can change"]);
    assert_eq!(system.entries(), "");
}
