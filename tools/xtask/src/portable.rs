//! A build that loads on old distributions, because it is linked against their glibc.
//!
//! conda-forge keeps that glibc for this purpose. The compiler and the linker are the same as in any other build, so
//! the libraries' symbol versions are too.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::process::{Run, step};
use crate::rocm::Rocm;
use crate::sysroot::PYPI_DIRECTORY;
use crate::toolchain::Toolchain;
use crate::{dist, workspace};

/// That of RHEL 8 and Debian 10.
pub const GLIBC: &str = "2.28";

/// Naming it keeps our flags away from build scripts, which run on this machine's glibc.
const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Builds the product in a target directory of its own, and returns its tree.
pub fn build() -> Result<PathBuf> {
    let prefix = old_system()?;
    let prefix =
        prefix.to_str().with_context(|| format!("cargo cannot use {}: not UTF-8", prefix.display()))?;
    step(format!("Building clr-rs for glibc {GLIBC}"));
    let sysroot = format!("{prefix}/x86_64-conda-linux-gnu/sysroot");
    // gcc searches this machine's libraries before a sysroot's, unless it is given the directories.
    let flags = [
        format!("--sysroot={sysroot}"),
        format!("-B{sysroot}/usr/lib64"),
        format!("-L{sysroot}/usr/lib64"),
        format!("-L{prefix}/lib"),
    ];
    let directory = workspace::target()?.join("portable");
    let mut cargo = dist::cargo_build();
    cargo.args(["--target", TARGET, "--target-dir"]).arg(&directory);
    // This also replaces the user's own flags, which may be for this machine's processor.
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.map(|flag| format!("-Clink-arg={flag}")).join("\x1f"))
        .run()?;
    let tree = directory.join("dist");
    workspace::recreate(&tree)?;
    dist::lay_out(&directory.join(TARGET).join("release"), &tree)?;
    Ok(tree)
}

/// A conda prefix with the old glibc, and with the libraries that the tests' programs need to run on it.
pub fn old_system() -> Result<PathBuf> {
    let cache = workspace::cache()?;
    let prefix = cache.join(format!("glibc-{GLIBC}"));
    // Written last, so that an interrupted attempt is made again.
    let mark = prefix.join("complete");
    if !mark.exists() {
        let rocm = Rocm::sysroot(Toolchain::Any, &["py-rattler==0.30.0"])?;
        step(format!(
            "Fetching glibc {GLIBC} from conda-forge into {} (about 300 MB, once)",
            prefix.display()
        ));
        let downloads = prefix.with_added_extension("downloads");
        workspace::recreate(&prefix)?;
        let mut python = rocm.command("python3")?;
        python.env("PYTHONPATH", PYPI_DIRECTORY).arg(workspace::file("conda_install.py"));
        python.args([&prefix, &downloads]).arg(format!("sysroot_linux-64=={GLIBC}"));
        python.args(["libgcc", "libstdcxx", "ocl-icd"]).run().context("cannot install from conda-forge")?;
        fs::remove_dir_all(downloads)?;
        fs::write(mark, "")?;
    }
    Ok(prefix)
}
