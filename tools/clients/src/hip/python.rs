//! The clients from PyPI. Only tinygrad publishes its tests, so the others are compared with NumPy or with their own CPU code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::stand_in;
use crate::setup::{self, once, run};
use crate::suite::Suite;
use crate::tally::Format;

fn pytest(name: &str, passes: u32, file: PathBuf, modules: PathBuf) -> Suite {
    Suite::new(name, Format::Pytest, passes, &["python3", "-m", "pytest", "-v", "-p", "no:cacheprovider"])
        .with_argument(file)
        .with_variable("PYTHONPATH", modules)
}

/// Installs `requirements`, and makes a suite of our program `name`.
fn wheel(directory: &Path, requirements: &str, name: &str, passes: u32) -> Result<Suite> {
    let modules = directory.join("modules");
    once(directory, &requirements.replace(' ', "+"), || {
        let install = ["install", "--no-deps", "--no-compile", "--upgrade", "--target"];
        run(Command::new("pip").args(install).arg(&modules).args(requirements.split(' '))).map(drop)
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

pub fn openmm(directory: &Path) -> Result<Vec<Suite>> {
    let suite = wheel(directory, "openmm==8.6.1 openmm-hip-7==8.6.1", "test_openmm.py", 3)?;
    // Its cache of kernels could stand in for hipRTC.
    Ok(vec![Suite { name: "reference".into(), ..suite }.with_variable("OPENMM_CACHE_DIR", "/nonexistent")])
}

/// What JAX's plug-in links from AMD's own builds of ROCm, with the prefixes of what it imports from each.
const JAX_STAND_INS: [(&str, &[&str]); 5] = [
    ("librocprofiler-sdk.so.1", &["rocprofiler_"]),
    ("libamd_smi.so.26", &["amdsmi_"]),
    ("librocm_sysdeps_drm.so.2", &["drm"]),
    ("librocm_sysdeps_drm_amdgpu.so.1", &["amdgpu_"]),
    ("librocm_sysdeps_numa.so.1", &["numa_", "mbind"]),
];

pub fn jax(directory: &Path) -> Result<Vec<Suite>> {
    let requirements = "jax==0.12.0 jaxlib==0.12.0 jax-rocm7-plugin==0.12.0 jax-rocm7-pjrt==0.12.0 \
                        ml_dtypes==0.7.0 opt_einsum==3.4.0 numpy==2.6.0 scipy==1.18.1";
    let suite = wheel(directory, requirements, "test_jax.py", 5)?;
    let plugin = directory.join("modules/jax_plugins/xla_rocm7/xla_rocm_plugin.so");
    for (soname, prefixes) in JAX_STAND_INS {
        stand_in::build(directory, soname, &plugin, prefixes)?;
    }
    Ok(vec![Suite { name: "cpu".into(), ..suite }.with_variable("LD_LIBRARY_PATH", directory)])
}
