//! `cargo xtask bench`: every figure is a ratio to a peer, taken in turns within one run.

mod amd_clr;
mod calls;
mod comparison;
mod device;
mod graphs;
mod host;
mod kernels;
mod plot;
mod pools;
mod process;
mod rtc;
mod table;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::process::proc_field;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about = "Measures clr-rs side by side with its peers")]
struct Cli {
    /// `host` and `kernels`, unless one is named
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    /// How often each program runs. The median counts.
    #[arg(long, global = true, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Run nothing: compile the programs into this bundle
    #[arg(long, hide = true)]
    prebuild: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Benchmark {
    /// The host's cost of HIP calls on the null device, against AMD's CLR
    Host {
        /// All, unless some are named
        cases: Vec<String>,
    },
    /// Every family of HIP, hipRTC and OpenCL call, beside few live objects and many, against AMD's CLR
    Calls {
        /// All, unless some are named
        families: Vec<String>,
    },
    /// The cost of a launch beside 1,000 idle streams, and beside 10,000 loaded kernels
    Scaling,
    /// The host's cost of OpenCL launches on the null device, against AMD's ICD
    Opencl {
        /// All, unless some are named
        cases: Vec<String>,
    },
    /// Kernels on the CPU against PoCL, or kernels, launches and copies on an NVIDIA GPU against nvcc
    Kernels {
        #[arg(long, value_enum, default_value = "cpu")]
        device: kernels::Device,
    },
    /// How long streams, graphs, copies and waits take on an NVIDIA GPU, against AMD's CLR and CUDA
    Device {
        /// All, unless some are named
        cases: Vec<String>,
    },
    /// The same kernels compiled for each family of chips, against gfx1100, and a product of 8-bit floats on gfx950
    Targets {
        #[arg(long, value_enum, default_value = "cpu")]
        device: kernels::Device,
    },
    /// Kernels of other shapes on the CPU, against PoCL
    Shapes,
    /// Kernels shaped like those of libraries on the CPU, against OpenBLAS
    Library,
    /// Graphs' memory over 200,000 rounds, and their host cost at 10,000 and 100,000 nodes
    Graphs,
    /// The memory that pools reserve on typical traces, and the host's cost of their calls, against AMD's CLR
    Pools,
    /// hipRTC's compile time, first and repeated, against AMD's hipRTC
    Rtc,
    /// Measure nothing: redraw docs/performance.svg from the tables of docs/performance.md
    Plot,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    if let Some(bundle) = &cli.prebuild {
        std::fs::copy(std::env::current_exe()?, bundle.join("bench"))?;
        amd_clr::pack(&clr_tests::compile(device::SOURCE, &[])?, bundle)?;
        for (source, targets) in kernels::FOR_TARGETS {
            clr_tests::prebuild(targets, Path::new(source), &[], bundle)?;
        }
        let against_nvcc = kernels::AGAINST_NVCC.map(|(_, source, _)| source);
        for source in against_nvcc.into_iter().chain([host::SOURCE, device::SOURCE]) {
            clr_tests::prebuild(&[], Path::new(source), &[], bundle)?;
        }
        return Ok(());
    }
    println!("{}", describe_processor()?);
    match cli.benchmark {
        Some(Benchmark::Host { cases }) => host::measure(host::SOURCE, cases, cli.rounds),
        Some(Benchmark::Calls { families }) => calls::measure(&families, cli.rounds),
        Some(Benchmark::Opencl { cases }) => host::measure(host::OPENCL_SOURCE, cases, cli.rounds),
        Some(Benchmark::Kernels { device }) => kernels::measure(kernels::KERNELS, device, cli.rounds),
        Some(Benchmark::Device { cases }) => device::measure(&cases, cli.rounds),
        Some(Benchmark::Scaling) => host::measure(host::SCALING_SOURCE, Vec::new(), cli.rounds),
        Some(Benchmark::Shapes) => kernels::measure(kernels::SHAPES, kernels::Device::Cpu, cli.rounds),
        Some(Benchmark::Library) => kernels::measure_library(cli.rounds),
        Some(Benchmark::Targets { device }) => kernels::measure_targets(device, cli.rounds),
        Some(Benchmark::Graphs) => graphs::measure(),
        Some(Benchmark::Pools) => pools::measure(cli.rounds),
        Some(Benchmark::Rtc) => rtc::measure(cli.rounds),
        Some(Benchmark::Plot) => plot::draw(),
        None => {
            // The kernels are measured even if a host case has failed.
            let host = host::measure(host::SOURCE, Vec::new(), cli.rounds);
            let kernels = kernels::measure(kernels::KERNELS, kernels::Device::Cpu, cli.rounds);
            host.and(kernels)
        }
    }
}

fn describe_processor() -> Result<String> {
    let model = proc_field("/proc/cpuinfo", "model name")?;
    let load = std::fs::read_to_string("/proc/loadavg")?;
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{model}, {cores} cores, load average {}", load.split(' ').next().unwrap_or_default()))
}
