//! `clr info`: what this machine can run programs on, and with which libraries.

use std::env;
use std::ffi::{CStr, OsStr, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use libloading::Library;
use serde::Serialize;

use crate::hardware::{self, Gpu};
use crate::layout::Layout;

/// Each makes a runtime use only some GPUs.
const FILTERS: [&str; 4] =
    ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

#[derive(clap::Args)]
pub struct Info {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    /// What `clr run` takes unless told otherwise.
    default_device: &'static str,
    devices: Vec<Device>,
    libraries: Vec<Found>,
    /// The variables that are set and hide GPUs, as `NAME=VALUE`.
    filters: Vec<String>,
}

#[derive(Serialize)]
struct Device {
    device: &'static str,
    gpus: Vec<Gpu>,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Found {
    library: &'static str,
    needed_for: &'static str,
    path: Option<String>,
    problem: Option<String>,
}

impl Info {
    pub fn perform(self, out: &mut impl Write) -> Result<()> {
        let report = Report::gather();
        if self.json { crate::json::write(out, &report) } else { report.write(out) }
    }
}

impl Report {
    fn gather() -> Self {
        let devices =
            [("amd", hardware::amd_gpus()), ("nvidia", hardware::nvidia_gpus()), ("cpu", hardware::cpu())]
                .map(|(device, gpus)| Device {
                    device,
                    problem: problem(&gpus),
                    gpus: gpus.unwrap_or_default(),
                });
        let comgr = locate(&comgr_sys::LIBRARIES, "amd_comgr_get_version");
        let libraries = [
            ("clr-rs", "everything", Layout::find().map(|layout| layout.runtime())),
            (
                "HSA",
                "AMD GPUs",
                locate(&[hsa_sys::LIBRARY], "hsa_init").context("install libhsa-runtime64-1"),
            ),
            ("comgr", "hipRTC and OpenCL C", comgr.context("install libamd-comgr3 or libamd-comgr2")),
            ("LLVM", "faster small kernels on the CPU", softgpu_cpu::llvm_path().map_err(anyhow::Error::msg)),
        ]
        .map(|(library, needed_for, path)| Found {
            library,
            needed_for,
            problem: problem(&path),
            path: path.ok().map(|path| path.canonicalize().unwrap_or(path).display().to_string()),
        });
        Self {
            version: env!("CARGO_PKG_VERSION"),
            default_device: devices.iter().find(|row| row.problem.is_none()).map_or("cpu", |row| row.device),
            devices: devices.into(),
            libraries: libraries.into(),
            filters: FILTERS
                .iter()
                .filter_map(|name| Some(format!("{name}={}", env::var_os(name)?.display())))
                .collect(),
        }
    }

    fn write(&self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "clr-rs {}\n\nDevices (* is the default of `clr run --device`)", self.version)?;
        for Device { device, gpus, problem } in &self.devices {
            let mark = if *device == self.default_device { '*' } else { ' ' };
            let posing = if *device == "amd" { "" } else { "as a software " };
            let gpus = gpus.iter().map(|gpu| format!("{} ({posing}{})", gpu.name, gpu.target));
            for line in gpus.chain(problem.iter().map(|problem| format!("none: {problem}"))) {
                writeln!(out, "{mark} {device:7} {line}")?;
            }
        }
        for filter in &self.filters {
            writeln!(out, "  Programs see only the GPUs that {filter} lists.")?;
        }
        writeln!(out, "\nLibraries")?;
        for Found { library, needed_for, path, problem } in &self.libraries {
            let missing =
                || format!("not found, and needed for {needed_for}: {}", problem.as_deref().unwrap_or(""));
            writeln!(out, "  {library:7} {}", path.clone().unwrap_or_else(missing))?;
        }
        Ok(())
    }
}

fn problem<T>(result: &Result<T>) -> Option<String> {
    result.as_ref().err().map(|error| format!("{error:#}"))
}

/// The file that the loader takes for the first of `sonames` that it finds.
fn locate(sonames: &[&str], symbol: &str) -> Option<PathBuf> {
    // SAFETY: these libraries' initialisers ask nothing of us. They stay loaded, which keeps the name that
    // dladdr returns valid, and the symbol is never called.
    unsafe {
        let library = Box::leak(Box::new(sonames.iter().find_map(|name| Library::new(name).ok())?));
        let address = *library.get::<*const c_void>(symbol.as_bytes()).ok()?;
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut found) != 0)
            .then(|| Path::new(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes())).to_owned())
    }
}
