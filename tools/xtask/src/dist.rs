//! Lays the built files out as a relocatable tree, such as `target/dist`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Run, step};
use crate::workspace::{self, template};

/// A package, the file that cargo builds from it, and where that goes.
const ARTIFACTS: &[(&str, &str, &str)] = &[
    ("clr", "clr", "bin/clr"),
    ("clr-audit", "libclr_audit.so", "lib/libclr-audit.so"),
    ("clr-roctx", "libclr_roctx.so", "lib/libclr-roctx.so"),
    ("softgpu-graphics", "libsoftgpu_graphics.so", "lib/sysfs/libsoftgpu-graphics.so"),
    ("softgpu-hsa", "libhsa_runtime64.so", "lib/softgpu/libhsa-runtime64.so.1"),
    ("softgpu-kfd", "libsoftgpu_kfd.so", "lib/kfd/libsoftgpu-kfd.so"),
    ("softgpu-sysfs", "libsoftgpu_sysfs.so", "lib/sysfs/libsoftgpu-sysfs.so"),
    ("amdhip64-5", "libamdhip64_5.so", "lib/libamdhip64.so.5"),
    ("amdhip64-6", "libamdhip64_6.so", "lib/libamdhip64.so.6"),
    ("amdhip64-7", "libamdhip64_7.so", "lib/libamdhip64.so.7"),
    ("opencl-api", "libamdocl64.so", "lib/libamdocl64.so"),
    ("hiprtc-so5", "libhiprtc5.so", "lib/libhiprtc.so.5"),
    ("hiprtc-so6", "libhiprtc6.so", "lib/libhiprtc.so.6"),
    ("hiprtc-so7", "libhiprtc7.so", "lib/libhiprtc.so.7"),
];

/// The names with no version, each with the library beside it that it stands for.
pub const LINKS: &[(&str, &str)] = &[
    ("lib/libamdhip64.so", "libamdhip64.so.7"),
    ("lib/libhiprtc.so", "libhiprtc.so.7"),
    ("lib/softgpu/libhsa-runtime64.so", "libhsa-runtime64.so.1"),
];

pub fn directory() -> Result<PathBuf> {
    Ok(workspace::target()?.join("dist"))
}

/// Builds the product and returns its directory.
pub fn build() -> Result<PathBuf> {
    step("Building clr-rs");
    cargo_build().run()?;
    assemble()
}

/// The command that builds every file of the tree.
pub fn cargo_build() -> Command {
    let mut cargo = workspace::cargo(&["build", "--release"]);
    cargo.args(ARTIFACTS.iter().flat_map(|(package, ..)| ["--package", package]));
    cargo
}

/// Makes `target/dist` from what cargo has already built.
pub fn assemble() -> Result<PathBuf> {
    let dist = directory()?;
    lay_out(&workspace::target()?.join("release"), &dist)?;
    Ok(dist)
}

/// `built` is the directory of cargo's outputs.
pub fn lay_out(built: &Path, dist: &Path) -> Result<()> {
    for (_, name, path) in ARTIFACTS {
        let source = built.join(name);
        let file = dist.join(path);
        replace(&file, |new| fs::copy(&source, new).map(drop))
            .with_context(|| format!("cannot copy {} to {}", source.display(), file.display()))?;
    }
    for (link, library) in LINKS {
        replace(&dist.join(link), |new| symlink(library, new))?;
    }

    let write = |path: &str, text: String| replace(&dist.join(path), |new| fs::write(new, text));
    // A bare name, which the loader looks up, keeps the directory relocatable.
    write("etc/OpenCL/vendors/clr-rs.icd", "libamdocl64.so\n".into())?;
    write("include/clr-rs.h", template("clr-rs.h")?)?;
    for name in ["clr-rs-config.cmake", "clr-rs-config-version.cmake"] {
        write(&format!("cmake/{name}"), template(name)?)?;
    }
    for hip in ["5", "6", "7"] {
        write(
            &format!("lib/pkgconfig/clr-rs-hip{hip}.pc"),
            template("clr-rs-hip.pc")?.replace("@HIP@", hip),
        )?;
    }
    Ok(())
}

/// Swaps a new file in. Writing over the old one would crash the programs that have it mapped.
fn replace(path: &Path, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file needs a directory")?)?;
    let new = path.with_file_name(format!(".new-{}", std::process::id()));
    create(&new)?;
    Ok(fs::rename(new, path)?)
}
