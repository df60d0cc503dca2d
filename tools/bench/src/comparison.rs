//! Runs one program on the null device under clr-rs and under AMD's CLR, in turns.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clr_tests::{Observed, Sandbox};

use crate::process::SECONDS;
use crate::table::{self, Samples};

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Ours,
    Amd,
    /// Where its threads land moves AMD's figures twofold, so it gets the better of two placements.
    AmdOnOneCore,
}

pub struct Program {
    path: PathBuf,
    is_opencl: bool,
}

impl Program {
    pub fn compile(source: &str, flags: &[&str]) -> Result<Self> {
        Ok(Self { path: clr_tests::compile(source, flags)?, is_opencl: source.ends_with(".cpp") })
    }

    /// Checks that each contender loads its own runtime, and that these arguments get a packet to the device.
    pub fn check_runtimes(&self, arguments: &[&str]) -> Result<()> {
        for contender in [Contender::Ours, Contender::Amd] {
            let observed = run(self.sandbox(contender)?, arguments)?;
            observed.expect_runtime(contender == Contender::Ours)?;
            observed.expect_hsa(true)?;
            ensure!(observed.dispatches.contains_key("null"), "no packet reached the null device");
        }
        Ok(())
    }

    /// What it prints for `--list`.
    pub fn list(&self) -> Result<String> {
        Ok(run(self.sandbox(Contender::Ours)?, &["--list"])?.stdout)
    }

    /// What it prints. AMD's CLR sometimes crashes, and then gets further tries. We get none.
    fn time(&self, contender: Contender, arguments: &[&str]) -> Result<String> {
        const AMDS_FURTHER_TRIES: usize = 5;
        let attempt = || {
            let mut sandbox = self.sandbox(contender)?;
            // The loader's log has done its job, and would slow a cold start.
            sandbox.command.env_remove("LD_DEBUG");
            Ok(run(sandbox, arguments)?.stdout)
        };
        if contender == Contender::Ours {
            return attempt().context("clr-rs");
        }
        let mut outcome: Result<String> = attempt();
        for _ in 0..AMDS_FURTHER_TRIES {
            if outcome.is_err() {
                eprintln!("AMD's CLR failed with {}, and runs again", arguments.join(" "));
                outcome = attempt();
            }
        }
        outcome.context("AMD's CLR")
    }

    fn sandbox(&self, contender: Contender) -> Result<Sandbox> {
        let flags =
            ["--device", "null", "--runtime", if contender == Contender::Ours { "clr" } else { "amd" }];
        let is_pinned = contender == Contender::AmdOnOneCore;
        let mut sandbox =
            Sandbox::new(&flags, if is_pinned { "taskset".as_ref() } else { self.path.as_path() }, SECONDS)?;
        if is_pinned {
            let allowed = crate::process::proc_field("/proc/self/status", "Cpus_allowed_list")?;
            sandbox.command.arg("--cpu-list").args(allowed.split([',', '-']).next()).arg(&self.path);
        }
        if contender != Contender::Ours && self.is_opencl {
            sandbox.command.env("OCL_ICD_VENDORS", clr_tests::amd_opencl()?);
        }
        Ok(sandbox)
    }
}

fn run(mut sandbox: Sandbox, arguments: &[&str]) -> Result<Observed> {
    sandbox.command.args(arguments);
    let observed = sandbox.run()?;
    observed.expect_success()?;
    Ok(observed)
}

#[derive(Default)]
pub struct Comparison {
    /// In the order of `Contender`.
    samples: [Samples; 3],
    pub units: BTreeMap<String, String>,
}

impl Comparison {
    pub fn measure(program: &Program, arguments: &[&str], rounds: u32) -> Result<Self> {
        let mut comparison = Self::default();
        for _ in 0..rounds {
            for contender in [Contender::Ours, Contender::Amd, Contender::AmdOnOneCore] {
                let output = program.time(contender, arguments)?;
                for (name, value, unit) in output.lines().filter_map(table::parse_line) {
                    comparison.samples[contender as usize].add(name, value);
                    comparison.units.insert(name.to_owned(), unit.to_owned());
                }
            }
        }
        Ok(comparison)
    }

    /// The cases, without the further figures that some have under `name.suffix`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.samples[0].names().filter(|name| !name.contains('.'))
    }

    /// Ours, and AMD's better one.
    pub fn figures(&self, name: &str) -> Option<(f64, f64)> {
        let [ours, amd, pinned] = self.samples.each_ref().map(|samples| samples.median(name));
        Some((ours?, amd?.min(pinned?)))
    }
}
