//! The speed of kernels.h on the software GPU, against a compiler that sees the source.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clr_tests::Sandbox;

use crate::process::{SECONDS, compile_with_nvcc, nvidia_card, output};
use crate::table::{self, Samples};

const HIP_SOURCE: &str = "tools/bench/kernels.hip";
const LIBRARY_SOURCE: &str = "tools/bench/library.hip";
const OPENCL_SOURCE: &str = "tools/bench/kernels_cl.cpp";

/// What runs on an NVIDIA GPU: a title, a source that nvcc takes too, and the program's arguments.
pub const AGAINST_NVCC: [(&str, &str, &[&str]); 4] = [
    ("kernels.h at scale 4", HIP_SOURCE, &["4"]),
    ("shapes.h at scale 4", "tools/bench/shapes.hip", &["4"]),
    ("library.h at scale 4", LIBRARY_SOURCE, &["4"]),
    ("Launches and copies", "tools/bench/transfers.hip", &[]),
];

/// Compilers differ in fused multiply-adds and in the last bits of `exp`, `log` and `rsqrt`, and tensor cores round
/// their sums toward zero.
const CHECKSUM_TOLERANCE: f64 = 3e-5;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Device {
    Cpu,
    Nvidia,
}

/// A program that prints a time and a checksum for each kernel.
struct Contender<'a> {
    name: &'static str,
    program: &'a Path,
    arguments: Vec<&'a OsStr>,
    /// For `clr run`. A peer that has none runs by itself.
    flags: Vec<&'static str>,
}

fn on(device: Option<&'static str>) -> Vec<&'static str> {
    device.map_or(Vec::new(), |device| vec!["--device", device])
}

/// Which kernels run.
pub struct Set {
    header: &'static str,
    flags: &'static [&'static str],
}

pub const KERNELS: Set = Set { header: "kernels.h", flags: &[] };
pub const SHAPES: Set = Set { header: "shapes.h", flags: &["-DSHAPES"] };

pub fn measure(set: Set, device: Device, rounds: u32) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let hip = clr_tests::compile(HIP_SOURCE, set.flags)?;
    let contender =
        |name, program, arguments, device| Contender { name, program, arguments, flags: on(device) };
    match device {
        Device::Cpu => {
            let opencl = clr_tests::compile(OPENCL_SOURCE, set.flags)?;
            let kernels = clr_tests::root().join("tools/bench").join(set.header);
            let mut contenders = vec![
                contender("PoCL", &opencl, vec!["Portable Computing".as_ref(), kernels.as_ref()], None),
                contender("HIP", &hip, vec![], Some("cpu")),
            ];
            if clr_tests::dist()?.join("lib/libamdocl64.so").exists() {
                // Under `clr run` ours is the only platform.
                contenders.push(contender(
                    "OpenCL",
                    &opencl,
                    vec!["".as_ref(), kernels.as_ref()],
                    Some("cpu"),
                ));
            }
            compare(&format!("{} on the CPU", set.header), &contenders, rounds, scratch.path())
        }
        Device::Nvidia => {
            let card = nvidia_card()?;
            AGAINST_NVCC.into_iter().try_for_each(|(title, source, arguments)| {
                let native = compile_with_nvcc(source, scratch.path())?;
                let ours = clr_tests::compile(source, &[])?;
                let contenders = [("nvcc", &native, None), ("HIP", &ours, Some("nvidia"))].map(
                    |(name, program, device)| Contender {
                        name,
                        program,
                        arguments: arguments.iter().map(OsStr::new).collect(),
                        flags: on(device),
                    },
                );
                compare(&format!("{title} on {card}"), &contenders, rounds, scratch.path())
            })
        }
    }
}

/// OpenBLAS has only the two products.
pub fn measure_library(rounds: u32) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let peer = clr_tests::compile("tools/bench/sgemm.cpp", &[])?;
    let ours = clr_tests::compile(LIBRARY_SOURCE, &[])?;
    let contenders = [("OpenBLAS", &peer, None), ("HIP", &ours, Some("cpu"))]
        .map(|(name, program, device)| Contender { name, program, arguments: Vec::new(), flags: on(device) });
    compare("library.h on the CPU", &contenders, rounds, scratch.path())
}

/// Programs with code for other chips, and those chips. The first is the peer of the rest.
pub const FOR_TARGETS: [(&str, &[&str]); 2] = [
    (HIP_SOURCE, &["gfx1100", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1151", "gfx1201"]),
    ("tools/bench/fp8_product.hip", &["gfx950"]),
];

pub fn measure_targets(device: Device, rounds: u32) -> Result<()> {
    let (device, scale) = match device {
        Device::Cpu => ("cpu", "1"),
        Device::Nvidia => ("nvidia", "4"),
    };
    let scratch = tempfile::tempdir()?;
    for (title, (source, targets)) in ["kernels.h", "A 1024³ product of FP8"].into_iter().zip(FOR_TARGETS) {
        let program = &clr_tests::compile_for(targets, Path::new(source), &[])?;
        let contender = |&name: &&'static str| Contender {
            name,
            program,
            arguments: vec![scale.as_ref()],
            flags: vec!["--device", device, "--target", name],
        };
        let contenders: Vec<_> = targets.iter().map(contender).collect();
        compare(&format!("{title} on {device}"), &contenders, rounds, scratch.path())?;
    }
    Ok(())
}

/// The first contender is the peer.
fn compare(title: &str, contenders: &[Contender], rounds: u32, cache: &Path) -> Result<()> {
    let mut times: Vec<_> = contenders.iter().map(|_| Samples::default()).collect();
    let mut first_times: Vec<_> = contenders.iter().map(|_| Samples::default()).collect();
    let mut checksums = BTreeMap::new();
    // Round 0 starts with an empty cache of compiled kernels, and is shown apart.
    for round in 0..=rounds {
        for (contender, times) in
            contenders.iter().zip(if round == 0 { &mut first_times } else { &mut times })
        {
            eprintln!("round {round} of {rounds}: {}", contender.name);
            let printed = contender.run(cache).context(contender.name)?;
            for (kernel, time, checksum) in printed.lines().filter_map(table::parse_line) {
                let checksum: f64 = checksum.parse()?;
                let expected = *checksums.entry(kernel.to_owned()).or_insert(checksum);
                ensure!(
                    (checksum - expected).abs() <= CHECKSUM_TOLERANCE * expected.abs(),
                    "{kernel}: {} gave the checksum {checksum:e}, {} gave {expected:e}",
                    contender.name,
                    contenders[0].name
                );
                times.add(kernel, time);
            }
        }
    }
    ensure!(!checksums.is_empty(), "no kernel was timed");
    print_table(title, contenders, &first_times, &times)
}

fn print_table(
    title: &str,
    contenders: &[Contender],
    first_times: &[Samples],
    times: &[Samples],
) -> Result<()> {
    let peer = contenders[0].name;
    let mut columns = vec!["Kernel".to_owned(), format!("{peer}, ms")];
    for Contender { name, .. } in &contenders[1..] {
        columns.extend([format!("{name}, first run"), format!("{name}, ms"), format!("{peer} / {name}")]);
    }
    let columns: Vec<_> = columns.iter().map(String::as_str).collect();
    table::header(&format!("{title} (all checksums agree)"), &columns);
    let cell = |figure: Option<f64>, decimals: usize| {
        figure.map_or(String::new(), |figure| format!("{figure:.decimals$}"))
    };
    let mut ratios = vec![Vec::new(); contenders.len() - 1];
    for kernel in times[times.len() - 1].names() {
        let peer_time = times[0].median(kernel);
        let mut cells = vec![cell(peer_time, 3)];
        for (index, ratios) in (1..).zip(&mut ratios) {
            let time =
                times[index].median(kernel).with_context(|| format!("{kernel} did not run everywhere"))?;
            let ratio = peer_time.map(|peer_time| peer_time / time);
            ratios.extend(ratio);
            cells.extend([cell(first_times[index].median(kernel), 3), cell(Some(time), 3), cell(ratio, 2)]);
        }
        table::row(kernel, &cells);
    }
    let mut means = vec![String::new()];
    for ratios in &ratios {
        means.extend([String::new(), String::new(), cell(Some(table::geometric_mean(ratios)), 2)]);
    }
    table::row("Geometric mean", &means);
    Ok(())
}

impl Contender<'_> {
    fn run(&self, cache: &Path) -> Result<String> {
        if self.flags.is_empty() {
            return output(Command::new(self.program).args(&self.arguments).env("XDG_CACHE_HOME", cache));
        }
        let mut sandbox = Sandbox::new(&self.flags, self.program, SECONDS)?;
        sandbox.command.args(&self.arguments).env("XDG_CACHE_HOME", cache);
        let observed = sandbox.run()?;
        observed.expect_success()?;
        observed.expect_runtime(true)?;
        observed.expect_hsa(true)?;
        ensure!(!observed.dispatches.is_empty(), "no kernel ran on the software GPU");
        Ok(observed.stdout)
    }
}
