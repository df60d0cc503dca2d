//! Runs one case, and checks what it ran on.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use clr_tests::Sandbox;
use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::configuration::Configuration;
use crate::program::{Case, Program};

const DEFAULT_SECONDS: u32 = 180;
/// How many times longer a case may take under valgrind.
const WRAPPER_SLOWDOWN: u32 = 10;

/// What the tests of one run share.
pub struct Session {
    /// Fresh, so that no kernel compiled by an earlier build can hide a fault.
    cache: TempDir,
    /// By configuration and executor.
    dispatches: Mutex<BTreeMap<(&'static str, &'static str), u64>>,
    failures: Mutex<Vec<(String, String)>>,
}

impl Session {
    pub fn new() -> Result<Self> {
        Ok(Self { cache: tempfile::tempdir()?, dispatches: Mutex::default(), failures: Mutex::default() })
    }

    pub fn trial(
        self: &Arc<Self>,
        configuration: &'static Configuration,
        program: &'static Program,
        case: &'static Case,
    ) -> Trial {
        let name = program.name() + &case.name.as_ref().map(|name| format!("::{name}")).unwrap_or_default();
        let session = self.clone();
        Trial::test(format!("{}/{name}", configuration.name), move || {
            let outcome = session.run(configuration, program, case).map_err(|error| format!("{error:#}"));
            session.failures.lock().unwrap().extend(outcome.clone().err().map(|message| (name, message)));
            Ok(outcome?)
        })
    }

    /// Each failed test's name and message.
    pub fn failures(&self) -> Vec<(String, String)> {
        self.failures.lock().unwrap().clone()
    }

    pub fn print_dispatches(&self) {
        for ((configuration, executor), count) in self.dispatches.lock().unwrap().iter() {
            println!("{configuration}: {count} kernels ran in the {executor} executor");
        }
    }

    fn run(&self, configuration: &Configuration, program: &Program, case: &Case) -> Result<()> {
        let options = &case.options;
        let mut flags = configuration.flags();
        let gpus = options.gpus.as_deref().or(configuration.uses_kernel_driver().then_some("2"));
        if let Some(gpus) = gpus.filter(|_| configuration.uses_software_gpu()) {
            flags.extend(["--gpus", gpus]);
        }
        let words: Vec<&Path> = configuration
            .wrapper()
            .iter()
            .map(Path::new)
            .chain([program.executable(configuration.target().is_some())?])
            .collect();
        let slowdown = if words.len() > 1 { WRAPPER_SLOWDOWN } else { 1 };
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
