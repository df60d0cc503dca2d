//! The clients from PyPI. Only tinygrad publishes its tests, so the others are compared with NumPy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::setup::{self, once, run};
use crate::suite::Suite;
use crate::tally::Format;

fn pytest(name: &str, passes: u32, file: PathBuf, modules: PathBuf) -> Suite {
    Suite::new(name, Format::Pytest, passes, &["python3", "-m", "pytest", "-v", "-p", "no:cacheprovider"])
        .with_argument(file)
        .with_variable("PYTHONPATH", modules)
}

/// Installs `requirement`, and makes a suite of our program `name`.
fn wheel(directory: &Path, requirement: &str, name: &str, passes: u32) -> Result<Suite> {
    let modules = directory.join("modules");
    once(directory, requirement, || {
        let install = ["install", "--no-deps", "--no-compile", "--upgrade", requirement, "--target"];
        run(Command::new("pip").args(install).arg(&modules)).map(drop)
    })?;
    // A copy, since Python leaves its byte code beside the source.
    let file = directory.join(name);
    fs::copy(setup::program(name), &file)?;
    Ok(pytest("numpy", passes, file, modules))
}

pub fn tinygrad(directory: &Path) -> Result<Vec<Suite>> {
    // For AMD's runtime: `clr run` replaces it with ours.
    Ok(vec![
        tinygrad_on("HIP", 19, directory)?
            .with_variable("HIP_PATH", "/usr/lib/x86_64-linux-gnu/libamdhip64.so"),
    ])
}

pub fn tinygrad_on(backend: &str, passes: u32, directory: &Path) -> Result<Suite> {
    const VERSION: &str = "0.14.0";
    let source = directory.join(format!("tinygrad-{VERSION}"));
    // Only the source archive has the tests.
    once(directory, VERSION, || {
        let download = ["download", "--no-deps", "--no-binary=:all:", "--no-build-isolation"];
        run(Command::new("pip").args(download).arg(format!("tinygrad=={VERSION}")).current_dir(directory))?;
        run(Command::new("tar").arg("-xf").arg(format!("tinygrad-{VERSION}.tar.gz")).current_dir(directory))
            .map(drop)
    })?;
    Ok(pytest("test_tiny", passes, source.join("test/test_tiny.py"), source).with_variable("DEV", backend))
}

pub fn triton(directory: &Path) -> Result<Vec<Suite>> {
    let suite = wheel(directory, "triton==3.9.0", "test_triton.py", 4)?
        // For AMD's runtime: `clr run` replaces it with ours.
        .with_variable("TRITON_LIBHIP_PATH", "/usr/lib/x86_64-linux-gnu/libamdhip64.so")
        .with_variable("TRITON_HOME", directory);
    Ok(vec![suite])
}

pub fn cupy(directory: &Path) -> Result<Vec<Suite>> {
    // CuPy links the profiler's two switches, which Debian does not package.
    let stub = ["-shared", "-fPIC", "-Wl,-soname,libroctracer64.so.4", "-o", "libroctracer64.so.4"];
    run(Command::new("cc").args(stub).arg(setup::program("roctracer_stub.c")).current_dir(directory))?;
    let suite = wheel(directory, "cupy-rocm-7-0==14.2.0", "test_cupy.py", 8)?
        .with_variable("LD_LIBRARY_PATH", directory)
        .with_variable("ROCM_HOME", "/usr")
        // Its cache on disk could stand in for hipRTC.
        .with_variable("CUPY_CACHE_IN_MEMORY", "1");
    Ok(vec![suite])
}
