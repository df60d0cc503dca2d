//! Which GPUs this machine offers, and why not.

use std::ffi::{c_int, c_uint};
use std::fs::{self, File};
use std::io::ErrorKind;

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

/// Succeeds if ROCm's kernel driver offers this user a GPU; otherwise says what to do.
pub fn amd_gpu() -> Result<()> {
    match File::options().read(true).write(true).open("/dev/kfd") {
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!(
                "/dev/kfd does not exist: load the amdgpu driver, or pass /dev/kfd and /dev/dri to the container"
            )
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            bail!(
                "no permission to open /dev/kfd: join the group that owns it (usually render) and log in again"
            )
        }
        Err(error) => bail!("cannot open /dev/kfd: {error}"),
    }
    // CPUs are nodes too, with a GPU id of 0.
    let mut nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes").into_iter().flatten().flatten();
    let found =
        nodes.any(|node| fs::read_to_string(node.path().join("gpu_id")).is_ok_and(|id| id.trim() != "0"));
    ensure!(found, "the amdgpu driver is loaded but lists no GPU for compute: see `dmesg`");
    Ok(())
}

/// Succeeds if the CUDA driver offers a GPU.
pub fn nvidia_gpu() -> Result<()> {
    let mut count: c_int = 0;
    // SAFETY: these are the CUDA driver API's signatures, and the library is never unloaded.
    let status = unsafe {
        let cuda =
            Library::new("libcuda.so.1").ok().context("NVIDIA's driver (libcuda.so.1) is not installed")?;
        let cuda = Box::leak(Box::new(cuda));
        match cuda.get::<unsafe extern "C" fn(c_uint) -> c_int>(b"cuInit")?(0) {
            0 => cuda.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(b"cuDeviceGetCount")?(&mut count),
            failure => failure,
        }
    };
    ensure!(count > 0, "NVIDIA's driver offers no GPU (CUDA error {status}): see `nvidia-smi`");
    Ok(())
}
