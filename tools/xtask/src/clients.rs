//! Installs real clients into the sysroot, and runs their test suites there.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::rocm::Rocm;
use crate::toolchain::Toolchain;
use crate::{dist, workspace};

pub fn run(arguments: &[OsString]) -> Result<()> {
    let driver = workspace::build_tool("clients")?;
    let list = driver.with_extension("packages");
    fs::write(&list, "")?;
    Command::new(&driver).arg("--packages").arg(&list).args(arguments).run()?;
    let packages = fs::read_to_string(list)?;
    // The driver has printed its help instead.
    if packages.is_empty() {
        return Ok(());
    }
    let dist = dist::build()?;
    let mut outcome = Ok(());
    for (toolchain, packages) in [Toolchain::Any, Toolchain::Rocm7].into_iter().zip(packages.lines()) {
        if packages.is_empty() {
            continue;
        }
        // The clients are Debian's builds, so an installed ROCm will not do.
        let sysroot = Rocm::sysroot(toolchain, &packages.split(' ').collect::<Vec<_>>())?;
        let mut command = sysroot.command(&driver)?;
        command.env("CLR_DIST", &dist).args((toolchain == Toolchain::Rocm7).then_some("--in-rocm-7"));
        outcome = outcome.and(command.args(arguments).run());
    }
    outcome
}
