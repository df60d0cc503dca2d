//! `clr check`: runs a program on the CPU with every access checked, and prints what the software GPU finds.

mod report;
mod results;
mod source;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use report::{KINDS, Report};
use rocclr::memory::WATCHER_VARIABLE;
use softgpu_device::Chip;
use softgpu_device::check::{Kind, RECORDS_FILE, SPARE_HOST_VARIABLE, SPOOL_VARIABLE};

use crate::child::{exit_code, report_failure_to_start, shell_status, wait};
use crate::draft::Draft;
use crate::platform::{Device, Executor, Platform, Runtime};

/// Streams that shared a hardware queue would be ordered by accident. The software GPU has 128.
const QUEUES: &str = "40";
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct Check {
    /// Kinds of finding to leave out
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = PossibleValuesParser::new(KINDS.map(|row| row.name)))]
    ignore: Vec<String>,
    /// Also write the results to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write the results to this file, as JUnit XML with a case for each command
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Pass although no kernel ran
    #[arg(long)]
    allow_no_kernels: bool,
    /// How the CPU runs kernels
    #[arg(long, value_enum)]
    executor: Option<Executor>,
    /// How many software GPUs there are
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    gpus: Option<u8>,
    /// The chip that the software GPU poses as [default: gfx1100, or else one that the program has code for]
    #[arg(long, value_name = "GFX", value_parser = Chip::named)]
    target: Option<&'static Chip>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Check {
    pub fn perform(self) -> Result<ExitCode> {
        // Made first, so that a bad path costs no run.
        let json = self.json.as_deref().map(Draft::of).transpose()?;
        let junit = self.junit.as_deref().map(Draft::of).transpose()?;
        let spool = tempfile::Builder::new()
            .prefix("clr-check")
            .tempdir()
            .context("cannot make a temporary directory")?;
        let directory = std::path::absolute(spool.path())?;
        let mut records = File::create_new(directory.join(RECORDS_FILE))?;
        let platform = Platform {
            device: Device::Cpu,
            runtime: Runtime::Clr,
            gpus: self.gpus,
            executor: self.executor,
            strict: false,
            profile: None,
            target: self.target,
        };
        let mut program = Command::new(&self.command[0]);
        platform.apply(program.args(&self.command[1..]))?;
        program
            .env(SPOOL_VARIABLE, &directory)
            .env(WATCHER_VARIABLE, hsa_sys::LIBRARY)
            .env("GPU_MAX_HW_QUEUES", QUEUES);
        let ignored = KINDS.iter().filter(|row| self.ignore.iter().any(|name| name == row.name));
        let ignored: Vec<_> = ignored.map(|row| row.kind).collect();
        if ignored.contains(&Kind::HostRace) {
            program.env(SPARE_HOST_VARIABLE, "1");
        }
        let child = match program.spawn() {
            Ok(child) => child,
            Err(error) => return Ok(report_failure_to_start(&program, &error)),
        };

        let mut report = Report::new(ignored, child.id());
        let (sender, ending) = mpsc::channel();
        thread::spawn(move || sender.send(wait(child)));
        let mut unread = Vec::new();
        let status = loop {
            let ended = ending.recv_timeout(LOOK_EVERY);
            read_new(&mut records, &mut unread, &mut report)?;
            if !matches!(ended, Err(RecvTimeoutError::Timeout)) {
                break ended??;
            }
        };
        let command = self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let results = report.finish(command, shell_status(status), self.allow_no_kernels)?;
        if let Some(draft) = json {
            draft.write(|out| Ok(serde_json::to_writer_pretty(out, &results)?))?;
        }
        if let Some(draft) = junit {
            draft.write(|out| results.write_junit(out))?;
        }
        Ok(if results.passed || !status.success() { exit_code(status) } else { ExitCode::FAILURE })
    }
}

/// `unread` keeps the start of a record that is still being written.
fn read_new(records: &mut File, unread: &mut Vec<u8>, report: &mut Report) -> io::Result<()> {
    records.read_to_end(unread)?;
    let mut rest = &unread[..];
    let mut left = rest.len();
    while let Ok((process, record)) = rmp_serde::from_read(&mut rest) {
        left = rest.len();
        report.add(process, record)?;
    }
    unread.drain(..unread.len() - left);
    Ok(())
}
