//! The host's cost of HIP and OpenCL calls: the same program and null device under clr-rs and under AMD's CLR.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clr_tests::{Observed, Sandbox};

use crate::table::{self, Samples};

pub const SOURCE: &str = "tools/bench/host_overhead.hip";
pub const SCALING_SOURCE: &str = "tools/bench/host_scaling.hip";
pub const OPENCL_SOURCE: &str = "tools/bench/host_overhead_cl.cpp";

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Ours,
    Amd,
    /// Where its threads land moves AMD's figures twofold, so it gets the better of two placements.
    AmdOnOneCore,
}

pub fn measure(source: &str, mut cases: Vec<String>, rounds: u32) -> Result<()> {
    let program = clr_tests::compile(source, &[])?;
    for contender in [Contender::Ours, Contender::Amd] {
        let observed = run(sandbox(contender, &program)?, "--first-kernel")?;
        observed.expect_runtime(contender == Contender::Ours)?;
        observed.expect_hsa(true)?;
        ensure!(observed.dispatches.contains_key("null"), "no packet reached the null device");
    }
    let listed = run(sandbox(Contender::Ours, &program)?, "--list")?.stdout;
    if let Some(unknown) = cases.iter().find(|case| !listed.lines().any(|known| known == *case)) {
        anyhow::bail!("no case is named {unknown}; there are:\n{listed}");
    }
    if cases.is_empty() {
        cases = listed.lines().map(str::to_owned).collect();
    }

    let columns = ["Case", "Unit", "clr-rs", "AMD's CLR", "AMD / clr-rs", "In CPU time"];
    table::header("Host cost on the null device (lower is better)", &columns);
    let (mut wall_ratios, mut cpu_ratios, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for case in &cases {
        match Comparison::measure(&program, case, rounds) {
            Ok(comparison) => comparison.print(&mut wall_ratios, &mut cpu_ratios),
            Err(error) => {
                let text = format!("{error:#}");
                let unsupported = text.contains("hipErrorNotSupported") || text.contains("undefined symbol");
                table::row(case, &["", if unsupported { "not supported" } else { "FAILED" }, "", "", ""]);
                failures.extend((!unsupported).then(|| format!("{case}: {text}")));
            }
        }
    }
    if !cpu_ratios.is_empty() {
        let [wall, cpu] =
            [&wall_ratios, &cpu_ratios].map(|ratios| format!("{:.1}", table::geometric_mean(ratios)));
        table::row(&format!("Geometric mean of {}", cpu_ratios.len()), &["", "", "", &wall, &cpu]);
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[derive(Default)]
struct Comparison {
    /// In the order of `Contender`.
    samples: [Samples; 3],
    units: BTreeMap<String, String>,
}

impl Comparison {
    fn measure(program: &Path, case: &str, rounds: u32) -> Result<Self> {
        let mut comparison = Self::default();
        for _ in 0..rounds {
            for contender in [Contender::Ours, Contender::Amd, Contender::AmdOnOneCore] {
                let mut sandbox = sandbox(contender, program)?;
                // The loader's log has done its job, and would slow a cold start.
                sandbox.command.env_remove("LD_DEBUG");
                let who = if contender == Contender::Ours { "clr-rs" } else { "AMD's CLR" };
                for (name, value, unit) in
                    run(sandbox, case).context(who)?.stdout.lines().filter_map(table::parse_line)
                {
                    comparison.samples[contender as usize].add(name, value);
                    comparison.units.insert(name.to_owned(), unit.to_owned());
                }
            }
        }
        Ok(comparison)
    }

    /// Ours, and AMD's better one.
    fn figures(&self, name: &str) -> Option<(f64, f64)> {
        let [ours, amd, pinned] = self.samples.each_ref().map(|samples| samples.median(name));
        Some((ours?, amd?.min(pinned?)))
    }

    /// Adds to the ratios for each timed operation, which is one that has a CPU time.
    fn print(&self, wall_ratios: &mut Vec<f64>, cpu_ratios: &mut Vec<f64>) {
        for name in self.samples[0].names().filter(|name| !name.ends_with(".cpu")) {
            let Some((ours, amd)) = self.figures(name) else { continue };
            let wall = (ours > 0.0).then(|| amd / ours);
            let cpu = self.figures(&format!("{name}.cpu")).map(|(ours, amd)| amd / ours);
            if let (Some(wall), Some(cpu)) = (wall, cpu) {
                wall_ratios.push(wall);
                cpu_ratios.push(cpu);
            }
            let figures =
                [Some(ours), Some(amd), wall, cpu].map(|figure| figure.map(|figure| format!("{figure:.1}")));
            let cells: Vec<_> = [Some(self.units[name].clone())].into_iter().chain(figures).collect();
            table::row(name, &cells.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>());
        }
    }
}

fn sandbox(contender: Contender, program: &Path) -> Result<Sandbox> {
    let flags = ["--device", "null", "--runtime", if contender == Contender::Ours { "clr" } else { "amd" }];
    let is_pinned = contender == Contender::AmdOnOneCore;
    let mut sandbox =
        Sandbox::new(&flags, if is_pinned { "taskset".as_ref() } else { program }, crate::SECONDS)?;
    if is_pinned {
        let allowed = crate::proc_field("/proc/self/status", "Cpus_allowed_list")?;
        sandbox.command.arg("--cpu-list").args(allowed.split([',', '-']).next()).arg(program);
    }
    if contender != Contender::Ours && program.file_stem() == Path::new(OPENCL_SOURCE).file_stem() {
        sandbox.command.env("OCL_ICD_VENDORS", clr_tests::amd_opencl()?);
    }
    Ok(sandbox)
}

fn run(mut sandbox: Sandbox, argument: &str) -> Result<Observed> {
    sandbox.command.arg(argument);
    let observed = sandbox.run()?;
    observed.expect_success()?;
    Ok(observed)
}
