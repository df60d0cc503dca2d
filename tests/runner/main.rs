//! Runs every black-box program under `clr run`, in each chosen configuration.

mod configuration;
mod hardware;
mod program;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use anyhow::{Result, ensure};
use clap::Parser;
use clr_tests::Sandbox;
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

use crate::configuration::Configuration;
use crate::hardware::Hardware;
use crate::program::{Case, Program};

const DEFAULT_SECONDS: u32 = 180;

#[derive(Parser)]
struct Cli {
    /// Configurations to run in, by name, or quick or full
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

/// What the tests of one run share.
struct Session {
    /// Fresh, so that no kernel compiled by an earlier build can hide a fault.
    cache: TempDir,
    dispatches: Mutex<BTreeMap<(&'static str, &'static str), u64>>,
    failures: Mutex<Vec<(String, String)>>,
}

fn main() -> Result<ExitCode> {
    let cli = Cli::parse();
    let configurations = configuration::select(&cli.on)?;
    let is_real = configurations.iter().any(|configuration| !configuration.uses_software_gpu());
    let hardware = (is_real && !cli.harness.list).then(Hardware::find).transpose()?;
    if let Some(hardware) = &hardware {
        clr_tests::also_compile_for(hardware.processors());
    }
    let programs: &'static [Program] = Program::discover()?.leak();
    if let Some(bundle) = &cli.prebuild {
        fs::copy(std::env::current_exe()?, bundle.join("programs"))?;
        compile_all(programs.iter().collect());
        programs
            .iter()
            .try_for_each(|program| clr_tests::prebuild(&program.source, &program.flags(), bundle))?;
        return Ok(ExitCode::SUCCESS);
    }

    let session = Arc::new(Session {
        cache: tempfile::tempdir()?,
        dispatches: Mutex::default(),
        failures: Mutex::default(),
    });
    let (mut trials, mut needed) = (Vec::new(), BTreeMap::new());
    let mut left_out = BTreeMap::<String, Vec<String>>::new();
    for configuration in configurations {
        let taken = programs.iter().filter(|program| configuration.takes(&program.name(), &cli.on));
        for (program, case) in taken.flat_map(|program| program.cases.iter().map(move |case| (program, case)))
        {
            let name =
                program.name() + &case.name.as_ref().map(|name| format!("::{name}")).unwrap_or_default();
            let reason = reason_to_leave_out(configuration, program, case);
            let reason = reason
                .or_else(|| lack(hardware.as_ref().filter(|_| !configuration.uses_software_gpu())?, case));
            let session = session.clone();
            let trial = Trial::test(format!("{}/{name}", configuration.name), move || {
                let outcome = session.run(configuration, program, case).map_err(|error| format!("{error:#}"));
                session.failures.lock().unwrap().extend(outcome.clone().err().map(|message| (name, message)));
                Ok(outcome?)
            });
            let trial = trial.with_ignored_flag(reason.is_some());
            if !cli.harness.is_filtered_out(&trial) {
                match reason.filter(|_| cli.harness.is_ignored(&trial)) {
                    Some(reason) => left_out.entry(reason).or_default().push(trial.name().to_owned()),
                    None => drop(needed.insert(&program.source, program)),
                }
            }
            trials.push(trial);
        }
    }
    if cli.harness.list {
        return Ok(libtest_mimic::run(&cli.harness, trials).exit_code());
    }

    compile_all(needed.into_values().collect());
    let conclusion = libtest_mimic::run(&cli.harness, trials);
    for ((configuration, executor), count) in session.dispatches.lock().unwrap().iter() {
        println!("{configuration}: {count} kernels ran in the {executor} executor");
    }
    for (reason, names) in left_out {
        println!(
            "{} NOT RUN, because {reason}",
            if let [name] = &names[..] { name.clone() } else { names.len().to_string() }
        );
    }
    if let Some(hardware) = hardware {
        let report = hardware.report(&conclusion, &session.failures.lock().unwrap())?;
        let file = clr_tests::dist()?.with_file_name("hardware-report.txt");
        fs::write(&file, &report)?;
        println!("\n{report}\nThis report is in {}. Please send it to the clr-rs project.", file.display());
    }
    Ok(conclusion.exit_code())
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
    if let Some((_, reason)) = case.options.skips.iter().find(|(word, _)| configuration.answers_to(word)) {
        return Some(reason.clone());
    }
    if clr_tests::bundle().is_some() && (case.options.needs_comgr || program.is_opencl()) {
        return Some("a bundle has no comgr".to_owned());
    }
    (!configuration.uses_our_runtime() && program.is_opencl())
        .then(|| "AMD's OpenCL library cannot be installed beside PoCL".to_owned())
}

/// Compiles on every core. A failure is kept, and reported by the program's tests.
fn compile_all(programs: Vec<&Program>) {
    eprintln!("compiling {} programs, unless they are cached", programs.len());
    let queue = Mutex::new(programs);
    let next = || queue.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|program| drop(program.executable())));
        }
    });
}

impl Session {
    fn run(&self, configuration: &Configuration, program: &Program, case: &Case) -> Result<()> {
        let options = &case.options;
        let mut flags = configuration.flags();
        let gpus = options.gpus.as_deref().or(configuration.uses_kernel_driver().then_some("2"));
        if let Some(gpus) = gpus.filter(|_| configuration.uses_software_gpu()) {
            flags.extend(["--gpus", gpus]);
        }
        let words: Vec<&Path> =
            configuration.wrapper().iter().map(Path::new).chain([program.executable()?]).collect();
        let slowdown = if words.len() > 1 { 10 } else { 1 };
        let mut sandbox =
            Sandbox::new(&flags, words[0], slowdown * options.seconds.unwrap_or(DEFAULT_SECONDS))?;
        sandbox
            .command
            .args(&words[1..])
            .args(&case.name)
            .env("XDG_CACHE_HOME", self.cache.path())
            .envs(options.variables.clone());
        let ours = configuration.uses_our_runtime();
        let needs_comgr = options.needs_comgr || program.is_opencl() || !ours;
        if ours {
            sandbox.hide_amd_libraries(needs_comgr)?;
        }

        let observed = sandbox.run()?;
        observed.expect_success()?;
        observed.expect_runtime(ours)?;
        observed.expect_hsa(configuration.uses_software_gpu() && !configuration.uses_kernel_driver())?;
        ensure!(needs_comgr || !observed.loaded_comgr(), "comgr was loaded, without `// test-needs: comgr`");
        // The wording is clr-rs's own.
        for message in options.messages.iter().filter(|_| ours) {
            ensure!(
                observed.stderr.contains(message),
                "expected \"{message}\" on stderr, saw:\n{}",
                observed.stderr
            );
        }

        let may_run_none = options.runs_no_kernel || !configuration.uses_software_gpu();
        ensure!(may_run_none || !observed.dispatches.is_empty(), "it passed, but no kernel ran");
        for (executor, count) in observed.dispatches {
            ensure!(
                configuration.executors.contains(&executor),
                "{count} kernels ran in the {executor} executor"
            );
            *self.dispatches.lock().unwrap().entry((configuration.name, executor)).or_default() += count;
        }
        Ok(())
    }
}
