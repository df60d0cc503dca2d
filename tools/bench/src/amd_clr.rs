//! AMD's CLR in a bundle, so that it can be the peer on a machine with an NVIDIA card and no ROCm.
//!
//! It compiles its copy kernels at every start, so it brings comgr, LLVM and clang's OpenCL headers. Those may need
//! a newer C library than that machine has, so it brings its own, with the loader that belongs to it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process::output;

const DIRECTORY: &str = "amd";
const LOADER: &str = "ld-linux-x86-64.so.2";
/// NVIDIA's driver asks for these, and they must come from the same C library as the rest.
const PARTS_OF_LIBC: [&str; 3] = ["libdl.so.2", "libpthread.so.0", "librt.so.1"];
const HEADERS: [&str; 2] = ["opencl-c.h", "opencl-c-base.h"];

/// Copies the installed runtime that `program` is linked with, and all that it needs.
pub fn pack(program: &Path, bundle: &Path) -> Result<()> {
    let mut files = needed_by(program)?;
    let directory_of = |name: &str| {
        let file = files.iter().find(|file| has_prefix(file, name));
        file.and_then(|file| file.parent())
            .map(Path::to_owned)
            .with_context(|| format!("{name} is not installed"))
    };
    let rocm = directory_of("libamdhip64.so")?;
    let libc = directory_of("libc.so")?;
    for version in ["2", "3"] {
        let comgr = rocm.join(format!("libamd_comgr.so.{version}"));
        if comgr.exists() {
            files.extend(needed_by(&comgr)?);
            files.push(comgr);
        }
    }
    files.extend(PARTS_OF_LIBC.map(|name| libc.join(name)));
    let resources = output(Command::new("hipcc").args(["--offload-arch=gfx1100", "-print-resource-dir"]))?;
    files.extend(HEADERS.map(|name| Path::new(resources.trim()).join("include").join(name)));

    let directory = bundle.join(DIRECTORY);
    fs::create_dir_all(&directory)?;
    // The software GPU takes ROCr's place.
    for file in files.iter().filter(|file| !has_prefix(file, "libhsa-runtime64")) {
        let copy = directory.join(file.file_name().unwrap_or_default());
        fs::copy(file, copy).with_context(|| format!("cannot copy {}", file.display()))?;
    }
    Ok(())
}

fn has_prefix(file: &Path, prefix: &str) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
}

fn needed_by(file: &Path) -> Result<Vec<PathBuf>> {
    let listed = output(Command::new("ldd").arg(file))?;
    Ok(listed.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect())
}

/// What `clr run --runtime amd` must start so that the program that follows gets the bundle's copy.
pub fn launcher(bundle: &Path) -> Result<Vec<OsString>> {
    let directory = bundle.join(DIRECTORY);
    let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let own = [clr_tests::dist()?.join("lib/softgpu"), directory.clone()];
    let libraries = env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?;
    let mut headers = OsString::from("CPATH=");
    headers.push(&directory);
    Ok(vec!["env".into(), headers, directory.join(LOADER).into(), "--library-path".into(), libraries])
}
