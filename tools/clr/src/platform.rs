//! The runtime and the device that a program gets, and the variables that give them to it.

use std::env;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use softgpu_device::{Chip, Profile};

use crate::environment::Environment;
use crate::layout::Layout;
use crate::{amd_opencl, hardware, target};

const TARGET_VARIABLE: &str = "SOFTGPU_TARGET";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Device {
    /// An AMD GPU if there is one, then an NVIDIA GPU, then the CPU
    Auto,
    /// An AMD GPU, through the installed ROCr
    Amd,
    /// The software GPU, executing on an NVIDIA GPU
    Nvidia,
    /// The software GPU, executing on the CPU
    Cpu,
    /// A device that completes work at once and runs no kernel, for measuring host cost
    Null,
    /// The software GPU on the CPU, under the installed ROCr and an emulated kernel driver
    Kfd,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Runtime {
    /// clr-rs
    Clr,
    /// The installed AMD libraries, for comparison
    Amd,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Executor {
    /// Interpret at first, and compile the kernels that run long
    Auto,
    /// Never compile
    Interpreter,
    /// Compile every kernel before it runs, and fail if that is impossible
    Jit,
}

/// What a program runs on.
#[derive(Args)]
pub struct Platform {
    /// Where kernels run
    #[arg(long, value_enum, default_value = "auto")]
    pub device: Device,
    /// Whose HIP and OpenCL libraries the program gets
    #[arg(long, value_enum, default_value = "clr")]
    pub runtime: Runtime,
    /// How many software GPUs there are
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    pub gpus: Option<u8>,
    /// How the CPU runs kernels
    #[arg(long, value_enum)]
    pub executor: Option<Executor>,
    /// Make the software GPU report what would fail only on hardware
    #[arg(long)]
    pub strict: bool,
    /// The kind of machine that the software GPU poses as
    #[arg(long, value_name = "NAME", value_parser = known_profiles)]
    pub profile: Option<String>,
    /// The chip that the software GPU poses as [default: gfx1100, or else one that the program has code for]
    #[arg(long, value_name = "GFX", value_parser = Chip::named)]
    pub target: Option<&'static Chip>,
}

impl Platform {
    /// Sets the environment that puts `program` and its children on this platform.
    pub fn apply(&self, program: &mut Command) -> Result<()> {
        if self.device == Device::Amd && self.software_gpu_flag().is_none() {
            hardware::check_amd_driver().context("no AMD GPU")?;
        }
        self.environment(Some(program))?.apply(program)
    }

    /// The changes that put `program`, or any program, on this platform.
    pub fn environment(&self, program: Option<&Command>) -> Result<Environment> {
        let layout = Layout::find()?;
        let chip = self.choose_chip(program)?;
        let device = self.choose_device(chip)?;
        let mut environment = Environment::default();
        let mut directories = Vec::new();
        if self.runtime == Runtime::Clr {
            directories.push(layout.runtime());
            // Triton and tinygrad look for HIP by themselves.
            let hip = layout.runtime().join("libamdhip64.so");
            environment.set("TRITON_LIBHIP_PATH", &hip);
            // tinygrad wants a file where hipcc and CMake want a directory, so only it gets this.
            if asks_tinygrad_for_hip(program) {
                environment.set("HIP_PATH", &hip);
            }
            environment.set("OCL_ICD_VENDORS", layout.opencl_vendors());
        } else {
            amd_opencl::select(&mut environment)?;
        }
        if device != Device::Amd {
            // These stand in for the kernel's side of a GPU.
            let mut preloads = Vec::new();
            if device == Device::Kfd {
                directories.push(layout.kernel_driver());
                preloads.push(layout.kernel_driver().join("libsoftgpu-kfd.so"));
            } else {
                directories.push(layout.software_gpu());
            }
            directories.push(layout.sysfs());
            preloads.push(layout.sysfs().join("libsoftgpu-sysfs.so"));
            preloads.push(layout.sysfs().join("libsoftgpu-graphics.so"));
            environment.preload(&preloads)?;
            self.set_up_software_gpu(&mut environment, device, chip)?;
        }
        if !directories.is_empty() {
            environment.prepend("LD_LIBRARY_PATH", &directories)?;
            environment.set("CLR_LIBRARY_PATH", env::join_paths(directories)?);
        }
        environment.prepend("LD_AUDIT", &[layout.auditor()])?;
        Ok(environment)
    }

    fn set_up_software_gpu(&self, environment: &mut Environment, device: Device, chip: &Chip) -> Result<()> {
        environment.set("SOFTGPU_SYSFS_WRITER", env::current_exe()?);
        environment.set("SOFTGPU_DEVICE", name_of(device));
        for (_, variable, value) in self.software_gpu_settings() {
            environment.set(variable, value);
        }
        if self.target.is_none() {
            environment.set(TARGET_VARIABLE, chip.processor);
            let default = Chip::DEFAULT.processor;
            if inherited_target().is_none() && chip.processor != default {
                eprintln!(
                    "clr: the software GPU is a {}, since the program has no code for {default}",
                    chip.processor
                );
            }
        }
        if device == Device::Nvidia {
            // Otherwise the driver loads a kernel as it compiles it, and waits for the running ones to do so.
            environment.set("CUDA_MODULE_LOADING", "LAZY");
        }
        Ok(())
    }

    /// Whether the choice of device depends on the machine at hand.
    pub fn looks_for_a_device(&self) -> bool {
        self.device == Device::Auto && self.software_gpu_flag().is_none()
    }

    fn software_gpu_flag(&self) -> Option<&'static str> {
        self.software_gpu_settings().next().map(|(flag, ..)| flag)
    }

    /// The flags given for the software GPU, each with its variable and value.
    fn software_gpu_settings(&self) -> impl Iterator<Item = (&'static str, &'static str, String)> {
        [
            ("--gpus", "SOFTGPU_GPUS", self.gpus.map(|count| count.to_string())),
            ("--executor", "SOFTGPU_EXECUTOR", self.executor.map(name_of)),
            ("--strict", "SOFTGPU_STRICT", self.strict.then(|| "1".to_owned())),
            ("--profile", "SOFTGPU_PROFILE", self.profile.clone()),
            ("--target", TARGET_VARIABLE, self.target.map(|chip| chip.processor.to_owned())),
        ]
        .into_iter()
        .filter_map(|(flag, variable, value)| Some((flag, variable, value?)))
    }

    fn choose_chip(&self, program: Option<&Command>) -> Result<&'static Chip> {
        match (self.target, inherited_target()) {
            (Some(chip), _) => Ok(chip),
            _ if self.device == Device::Amd => Ok(Chip::DEFAULT),
            (None, Some(name)) => {
                Chip::named(name.trim()).map_err(|cause| anyhow!("{TARGET_VARIABLE}: {cause}"))
            }
            (None, None) => {
                Ok(program.map_or(Chip::DEFAULT, |program| target::chip_for_program(program.get_program())))
            }
        }
    }

    pub fn runs_on_the_cpu(&self) -> bool {
        matches!(self.device, Device::Cpu | Device::Kfd)
    }

    fn choose_device(&self, chip: &Chip) -> Result<Device> {
        let processor = chip.processor;
        let software_flag = self.software_gpu_flag();
        match self.device {
            Device::Auto => {
                let (device, description) = match software_flag {
                    Some(flag) => {
                        (Device::Cpu, format!("the CPU, as a software {processor} (because of {flag})"))
                    }
                    None if hardware::check_amd_driver().is_ok() => (Device::Amd, "the AMD GPU".into()),
                    None if hardware::nvidia_gpus().is_ok() => {
                        (Device::Nvidia, format!("the NVIDIA GPU, as a software {processor}"))
                    }
                    None => {
                        (Device::Cpu, format!("the CPU, as a software {processor} (`clr info` says why)"))
                    }
                };
                eprintln!("clr: running on {description}");
                return Ok(device);
            }
            Device::Amd => {
                if let Some(flag) = software_flag {
                    bail!("{flag} applies to the software GPU, not to --device amd");
                }
            }
            // Starting the driver takes long, and the software GPU is about to do so and report on it.
            Device::Nvidia => ensure!(self.executor.is_none(), "--executor applies to --device cpu"),
            Device::Cpu | Device::Null | Device::Kfd => {}
        }
        Ok(self.device)
    }
}

fn known_profiles(names: &str) -> Result<String, String> {
    names.parse::<Profile>().map(|_| names.to_owned())
}

fn inherited_target() -> Option<String> {
    env::var(TARGET_VARIABLE).ok().filter(|name| !name.is_empty())
}

/// tinygrad takes HIP only if `DEV` says so, which `env` or a shell on the command line may do too.
fn asks_tinygrad_for_hip(program: Option<&Command>) -> bool {
    let mut words = program.into_iter().flat_map(Command::get_args);
    env::var("DEV").is_ok_and(|device| device.contains("HIP"))
        || words.any(|word| word.to_string_lossy().contains("DEV=HIP"))
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
