//! Runs every black-box program under `clr run`, in each chosen configuration.

mod configuration;
mod hardware;
mod program;
mod session;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use anyhow::Result;
use clap::Parser;
use libtest_mimic::{Arguments, Trial};

use crate::configuration::Configuration;
use crate::hardware::Hardware;
use crate::program::{Case, Program};
use crate::session::Session;

#[derive(Parser)]
struct Cli {
    /// Configurations to run in, by name, or quick or full. NAME@GFX is one on another chip
    #[arg(long, value_delimiter = ',', default_value = default_configurations(), value_name = "NAMES")]
    on: Vec<String>,
    /// Run nothing: compile the programs into this bundle
    #[arg(long, hide = true)]
    prebuild: Option<PathBuf>,
    #[command(flatten)]
    harness: Arguments,
}

/// `cargo test` would hand a flag to every test program, so xtask sets a variable.
fn default_configurations() -> &'static str {
    std::env::var("CLR_TEST_ON").map_or("quick", |names| names.leak())
}

fn main() -> Result<ExitCode> {
    let cli = Cli::parse();
    let configurations = configuration::select(&cli.on)?;
    let is_real = configurations.iter().any(|configuration| !configuration.uses_software_gpu());
    let hardware = (is_real && !cli.harness.list).then(Hardware::find).transpose()?;
    if let Some(hardware) = &hardware {
        clr_tests::also_compile_for(hardware.processors());
    }
    let mut programs = Program::discover()?;
    // Code for other chips goes into a bundle only on request.
    if cli.prebuild.is_none() || cli.on.iter().any(|name| name.contains('@')) {
        programs.iter_mut().for_each(|program| program.choose_targets(&configurations));
    }
    let programs: &'static [Program] = programs.leak();
    if let Some(bundle) = &cli.prebuild {
        return prebuild(programs, bundle).map(|()| ExitCode::SUCCESS);
    }

    let session = Arc::new(Session::new()?);
    let Plan { trials, needed, left_out } =
        Plan::new(&cli, &configurations, programs, hardware.as_ref(), &session);
    if cli.harness.list {
        return Ok(libtest_mimic::run(&cli.harness, trials).exit_code());
    }

    compile_all(needed.into_values().collect());
    let conclusion = libtest_mimic::run(&cli.harness, trials);
    session.print_dispatches();
    for (reason, names) in left_out {
        let which = if let [name] = &names[..] { name.clone() } else { names.len().to_string() };
        println!("{which} NOT RUN, because {reason}");
    }
    if let Some(hardware) = hardware {
        let report = hardware.report(&conclusion, &session.failures())?;
        let file = clr_tests::dist()?.with_file_name("hardware-report.txt");
        fs::write(&file, &report)?;
        println!("\n{report}\nThis report is in {}. Please send it to the clr-rs project.", file.display());
    }
    Ok(conclusion.exit_code())
}

fn prebuild(programs: &'static [Program], bundle: &Path) -> Result<()> {
    fs::copy(std::env::current_exe()?, bundle.join("programs"))?;
    let mut builds: Vec<Build> = programs.iter().map(|program| (program, false)).collect();
    builds.extend(programs.iter().filter(|it| !it.other_targets.is_empty()).map(|program| (program, true)));
    compile_all(builds.clone());
    for (program, for_other_targets) in builds {
        let targets = if for_other_targets { &program.other_targets[..] } else { &[] };
        clr_tests::prebuild(targets, &program.source, &program.flags(), bundle)?;
    }
    Ok(())
}

/// A program, and whether it is wanted for other chips than the default one.
type Build = (&'static Program, bool);

#[derive(Default)]
struct Plan {
    trials: Vec<Trial>,
    /// The programs of the trials that will run, by source and targets.
    needed: BTreeMap<(&'static Path, bool), Build>,
    /// The names of the trials that were asked for and will not run, by reason.
    left_out: BTreeMap<String, Vec<String>>,
}

impl Plan {
    fn new(
        cli: &Cli,
        configurations: &[&'static Configuration],
        programs: &'static [Program],
        hardware: Option<&Hardware>,
        session: &Arc<Session>,
    ) -> Self {
        let mut plan = Self::default();
        for &configuration in configurations {
            let hardware = hardware.filter(|_| !configuration.uses_software_gpu());
            for program in programs.iter().filter(|program| configuration.takes(&program.name(), &cli.on)) {
                for case in &program.cases {
                    let reason =
                        reason_to_leave_out(configuration, program, case).or_else(|| lack(hardware?, case));
                    let trial =
                        session.trial(configuration, program, case).with_ignored_flag(reason.is_some());
                    plan.add(&cli.harness, trial, (program, configuration.target().is_some()), reason);
                }
            }
        }
        plan
    }

    fn add(&mut self, harness: &Arguments, trial: Trial, build: Build, reason: Option<String>) {
        if !harness.is_filtered_out(&trial) {
            match reason.filter(|_| harness.is_ignored(&trial)) {
                Some(reason) => self.left_out.entry(reason).or_default().push(trial.name().to_owned()),
                None => _ = self.needed.insert((&build.0.source, build.1), build),
            }
        }
        self.trials.push(trial);
    }
}

/// What a case needs that real GPUs do not offer.
fn lack(hardware: &Hardware, case: &Case) -> Option<String> {
    if case.options.variables.iter().any(|(name, _)| name.starts_with("SOFTGPU_")) {
        return Some("they configure the software GPU".to_owned());
    }
    let gpus: usize = case.options.gpus.as_ref()?.parse().ok()?;
    (gpus > hardware.processors().len()).then(|| format!("they need {gpus} GPUs"))
}

fn reason_to_leave_out(configuration: &Configuration, program: &Program, case: &Case) -> Option<String> {
    if let Some(reason) = case.reason_to_skip(configuration) {
        return Some(reason.clone());
    }
    if clr_tests::bundle().is_some() && (case.options.needs_comgr || program.is_opencl()) {
        return Some("a bundle has no comgr".to_owned());
    }
    (!configuration.uses_our_runtime() && program.is_opencl())
        .then(|| "AMD's OpenCL library cannot be installed beside PoCL".to_owned())
}

/// Compiles on every core. A failure is kept, and reported by the program's tests.
fn compile_all(programs: Vec<Build>) {
    eprintln!("compiling {} programs, unless they are cached", programs.len());
    let queue = Mutex::new(programs);
    let next = || queue.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                std::iter::from_fn(next).for_each(|(program, others)| drop(program.executable(others)))
            });
        }
    });
}
