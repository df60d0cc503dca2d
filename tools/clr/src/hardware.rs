//! Which GPUs this machine offers, and why not.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::{env, ptr};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hsa_sys::*;
use libloading::Library;
use serde::Serialize;
use softgpu_device::Chip;

#[derive(Serialize)]
pub struct Gpu {
    pub name: String,
    /// The target id of the code that it runs.
    pub target: String,
}

/// Succeeds if ROCr is installed and its kernel driver offers this user a GPU; otherwise says what to do.
/// Except on WSL2 it starts nothing, so it takes no time to speak of.
pub fn check_amd_driver() -> Result<()> {
    match File::options().read(true).write(true).open("/dev/kfd") {
        Ok(_) => {}
        // There the GPU is behind Windows' driver, and only ROCr can tell whose it is.
        Err(error) if error.kind() == ErrorKind::NotFound && Path::new("/dev/dxg").exists() => {
            let gpus = list_agents(&open_hsa()?).unwrap_or_default();
            ensure!(
                !gpus.is_empty(),
                "ROCr finds no GPU behind /dev/dxg: on WSL2 it must be 7.1 or later, with librocdxg"
            );
            return Ok(());
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!(
                "/dev/kfd does not exist: load the amdgpu driver, or give the container /dev/kfd and /dev/dri"
            )
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            bail!("no permission to open /dev/kfd: join its group (usually render) and log in again")
        }
        Err(error) => bail!("cannot open /dev/kfd: {error}"),
    }
    // CPUs are nodes too, with a GPU id of 0.
    let mut nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes").into_iter().flatten().flatten();
    let found =
        nodes.any(|node| fs::read_to_string(node.path().join("gpu_id")).is_ok_and(|id| id.trim() != "0"));
    ensure!(found, "the amdgpu driver is loaded but lists no GPU for compute: see `dmesg`");
    open_hsa().map(drop)
}

fn open_hsa() -> Result<Api> {
    platform_pal::hsa::open_library().ok().context(
        "ROCr is not installed: install libhsa-runtime64-1 (Debian) or hsa-rocr (AMD), or set ROCM_PATH",
    )
}

/// The GPUs that the installed HSA library lists.
pub fn amd_gpus() -> Result<Vec<Gpu>> {
    let listed = open_hsa().and_then(|hsa| list_agents(&hsa));
    if listed.as_ref().is_ok_and(|gpus| !gpus.is_empty()) {
        return listed;
    }
    check_amd_driver()?;
    listed?;
    Err(hidden_by("ROCR_VISIBLE_DEVICES")
        .unwrap_or_else(|| anyhow!("ROCr lists no GPU: check the permissions of /dev/dri/renderD*")))
}

fn hidden_by(variable: &str) -> Option<anyhow::Error> {
    Some(anyhow!("{variable}={} hides every GPU: unset it", env::var_os(variable)?.display()))
}

fn list_agents(hsa: &Api) -> Result<Vec<Gpu>> {
    unsafe extern "C" fn collect(agent: hsa_agent_t, agents: *mut c_void) -> hsa_status_t {
        // SAFETY: the pointer is the vector below, borrowed for the length of the iteration.
        unsafe { &mut *agents.cast::<Vec<hsa_agent_t>>() }.push(agent);
        HSA_STATUS_SUCCESS
    }
    let check = |status| match status {
        HSA_STATUS_SUCCESS => Ok(()),
        _ => Err(anyhow!("ROCr failed with status {status:#x}")),
    };
    let mut agents = Vec::<hsa_agent_t>::new();
    let mut gpus = Vec::new();
    // SAFETY: each output has the type that HSA defines for its attribute. A product name takes 64 bytes,
    // and an ISA's name far fewer than 256.
    unsafe {
        check((hsa.hsa_init)())?;
        check((hsa.hsa_iterate_agents)(Some(collect), ptr::from_mut(&mut agents).cast()))?;
        for agent in agents {
            let mut kind = HSA_DEVICE_TYPE_CPU;
            check((hsa.hsa_agent_get_info)(agent, HSA_AGENT_INFO_DEVICE, (&raw mut kind).cast()))?;
            if kind != HSA_DEVICE_TYPE_GPU {
                continue;
            }
            let mut name = [0u8; 256];
            let mut isa = hsa_isa_t { handle: 0 };
            let mut isa_name = [0u8; 256];
            check((hsa.hsa_agent_get_info)(
                agent,
                HSA_AMD_AGENT_INFO_PRODUCT_NAME,
                name.as_mut_ptr().cast(),
            ))?;
            check((hsa.hsa_agent_get_info)(agent, HSA_AGENT_INFO_ISA, (&raw mut isa).cast()))?;
            check((hsa.hsa_isa_get_info_alt)(isa, HSA_ISA_INFO_NAME, isa_name.as_mut_ptr().cast()))?;
            let target = text(&isa_name)?.parse::<code_object::Target>()?.to_string();
            gpus.push(Gpu { name: text(&name)?, target });
        }
        check((hsa.hsa_shut_down)())?;
    }
    Ok(gpus)
}

/// The GPUs that the CUDA driver lists.
pub fn nvidia_gpus() -> Result<Vec<Gpu>> {
    let mut gpus = Vec::new();
    // SAFETY: these are the CUDA driver API's signatures, and the library is never unloaded.
    unsafe {
        let cuda =
            Library::new("libcuda.so.1").ok().context("NVIDIA's driver (libcuda.so.1) is not installed")?;
        let cuda = Box::leak(Box::new(cuda));
        let status = cuda.get::<unsafe extern "C" fn(c_uint) -> c_int>(b"cuInit")?(0);
        let device_at = cuda.get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>(b"cuDeviceGet")?;
        let name_of =
            cuda.get::<unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int>(b"cuDeviceGetName")?;
        let mut device = 0;
        let mut name = [0u8; 256];
        while device_at(&mut device, gpus.len() as c_int) == 0
            && name_of(name.as_mut_ptr().cast(), 255, device) == 0
        {
            gpus.push(Gpu { name: text(&name)?, target: Chip::DEFAULT.processor.into() });
        }
        if gpus.is_empty() {
            return Err(hidden_by("CUDA_VISIBLE_DEVICES").unwrap_or_else(|| {
                anyhow!("NVIDIA's driver offers no GPU (CUDA error {status}): see `nvidia-smi`")
            }));
        }
    }
    Ok(gpus)
}

/// The processor, as the software GPU.
pub fn cpu() -> Result<Vec<Gpu>> {
    let described = fs::read_to_string("/proc/cpuinfo")?;
    let model = described.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let name = format!("{}, {} threads", model.unwrap_or("CPU"), std::thread::available_parallelism()?);
    Ok(vec![Gpu { name, target: Chip::DEFAULT.processor.into() }])
}

fn text(bytes: &[u8]) -> Result<String> {
    Ok(CStr::from_bytes_until_nul(bytes)?.to_string_lossy().into_owned())
}
