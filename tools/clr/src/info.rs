//! `clr info`: what this machine can run programs on, and with which libraries.

use std::env;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use platform_pal::comgr::Comgr;
use platform_pal::{hsa, library};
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
        // They are loaded as the runtime loads them, so that what it could not use is not reported as found.
        let hsa = hsa::open_library().ok().and_then(|_| library::locate_loaded(&[hsa::sys::LIBRARY]));
        let comgr = Comgr::get().ok().and(Comgr::path()).map(Path::to_owned);
        let libraries = [
            ("clr-rs", "everything", Layout::find().map(|layout| layout.runtime())),
            ("HSA", "AMD GPUs", hsa.context("install libhsa-runtime64-1")),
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
