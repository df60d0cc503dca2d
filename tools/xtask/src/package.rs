//! The forms in which clr-rs is handed out, made in `target/package`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, step};
use crate::workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn directory() -> Result<PathBuf> {
    Ok(workspace::target()?.join("package"))
}

/// Makes the tarball and the .deb, and returns them.
pub fn build(dist: &Path) -> Result<[PathBuf; 2]> {
    step("Packaging");
    let directory = directory()?;
    workspace::recreate(&directory)?;
    Ok([tarball(dist, &directory)?, deb(dist, &directory)?])
}

fn tarball(dist: &Path, directory: &Path) -> Result<PathBuf> {
    let file = directory.join(format!("clr-rs-{VERSION}-x86_64-linux.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--file"]).arg(&file);
    // The S leaves the targets of links as they are.
    tar.arg(format!(r"--transform=s,^\.,clr-rs-{VERSION},S"));
    tar.arg("-C").arg(dist).arg(".").arg("-C").arg(workspace::root()).arg("./LICENSE").run()?;
    Ok(file)
}

fn deb(dist: &Path, directory: &Path) -> Result<PathBuf> {
    let tree = directory.join("deb");
    Command::new(dist.join("bin/clr")).args(["install", "--prefix"]).arg(tree.join("usr")).read()?;
    for name in ["DEBIAN", "usr/share/doc/clr-rs"] {
        fs::create_dir_all(tree.join(name))?;
    }
    fs::copy(workspace::root().join("LICENSE"), tree.join("usr/share/doc/clr-rs/copyright"))?;
    let glibc = Command::new("getconf").arg("GNU_LIBC_VERSION").read()?;
    let control = format!(
        "Package: clr-rs
Version: {VERSION}
Architecture: amd64
Maintainer: The clr-rs project
Section: devel
Priority: optional
Depends: libc6 (>= {}), libgcc-s1
Recommends: libllvm21 | libllvm20 | libllvm19 | libllvm18 | libllvm17 | libllvm16 | libllvm15
Suggests: libhsa-runtime64-1, libamd-comgr3 | libamd-comgr2
Description: HIP, hipRTC and OpenCL runtime for AMD GPUs, with a software GPU
 The libraries are installed beside AMD's, and used only under `clr run`.
",
        glibc.trim().trim_start_matches("glibc ")
    );
    fs::write(tree.join("DEBIAN/control"), control)?;
    // Whatever the umask was.
    Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(&tree).run()?;
    let file = directory.join(format!("clr-rs_{VERSION}_amd64.deb"));
    Command::new("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "-z6", "--build"])
        .arg(&tree)
        .arg(&file)
        .read()?;
    fs::remove_dir_all(tree)?;
    Ok(file)
}

/// Installs the checkout's last commit as a user would from its URL, for the tests to examine.
pub fn install_from_git() -> Result<()> {
    step("Installing the last commit with `cargo install --git`");
    let url = format!("file://{}", workspace::root().display());
    workspace::cargo(&["install", "--git", &url, "--root"]).arg(directory()?.join("cargo")).run()
}
