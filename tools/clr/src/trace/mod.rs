//! `clr trace`: records a program's calls, kernels, copies and rocTX ranges.

mod spans;
mod summary;
mod timeline;

use std::io::{self, BufReader};
use std::iter;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use rocclr::trace::SPOOL_VARIABLE;
use serde::de::DeserializeOwned;
use softgpu_device::counts::COUNTS_VARIABLE;

use crate::child::{exit_code, report_failure_to_start, wait};
use crate::draft::Draft;
use crate::environment::Environment;
use crate::layout::Layout;
use crate::platform::{Device, Runtime};
use crate::run::Run;

#[derive(Args)]
pub struct Trace {
    /// The file to write, which ui.perfetto.dev opens
    #[arg(short, long, value_name = "FILE", default_value = "trace.json")]
    output: PathBuf,
    /// Count each kernel's instructions, bytes and active lanes, on the CPU. Kernels then take longer
    #[arg(long)]
    counters: bool,
    #[command(flatten)]
    run: Run,
}

impl Trace {
    pub fn perform(mut self) -> Result<ExitCode> {
        let platform = &mut self.run.platform;
        ensure!(platform.runtime == Runtime::Clr, "only clr-rs can be traced, not --runtime amd");
        if self.counters && platform.device == Device::Auto {
            platform.device = Device::Cpu;
        }
        ensure!(!self.counters || platform.runs_on_the_cpu(), "--counters applies to --device cpu");
        // These are made first, so that a bad path costs no run.
        let spool = Draft::of(&self.output)?;
        let counts = Draft::of(&self.output)?;
        let draft = Draft::of(&self.output)?;
        let mut program = self.run.command()?;
        let mut tracing = Environment::default();
        tracing.set(SPOOL_VARIABLE, spool.file.path());
        if self.counters {
            tracing.set(COUNTS_VARIABLE, counts.file.path());
        }
        tracing.preload(&[Layout::find()?.runtime().join("libclr-roctx.so")])?;
        tracing.apply(&mut program)?;
        let status = match program.spawn() {
            Ok(child) => wait(child)?,
            Err(error) => return Ok(report_failure_to_start(&program, &error)),
        };

        let spans = spans::join(read(&spool), read(&counts), platform_pal::clock::since_boot());
        draft.write(|out| timeline::write(out, &spans))?;
        summary::write(&mut io::stderr(), &spans, &self.output)?;
        Ok(exit_code(status))
    }
}

/// A full disk can leave the last record cut short.
fn read<T: DeserializeOwned>(spool: &Draft) -> Vec<T> {
    let mut reader = BufReader::new(spool.file.as_file());
    iter::from_fn(|| rmp_serde::from_read(&mut reader).ok()).collect()
}
