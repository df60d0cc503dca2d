//! `clr trace`: records a program's calls, kernels and copies.

mod summary;
mod timeline;

use std::fs::Permissions;
use std::io::{self, BufReader, BufWriter, Write};
use std::iter;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rocclr::trace::{Record, SPOOL_VARIABLE, Site};
use tempfile::NamedTempFile;

use crate::inspect::demangle;
use crate::run::{Run, Runtime, report_failure_to_start};

#[derive(Args)]
pub struct Trace {
    /// The file to write, which ui.perfetto.dev opens
    #[arg(short, long, value_name = "FILE", default_value = "trace.json")]
    output: PathBuf,
    #[command(flatten)]
    run: Run,
}

impl Trace {
    pub fn perform(self) -> Result<ExitCode> {
        ensure!(self.run.platform.runtime == Runtime::Clr, "only clr-rs can be traced, not --runtime amd");
        let unwritable = || format!("cannot write {}", self.output.display());
        // Both are made first, so that a bad path costs no run. An older trace stays until the new one is whole.
        let (spool, draft) =
            (beside(&self.output).with_context(unwritable)?, beside(&self.output).with_context(unwritable)?);
        let mut program = self.run.command()?;
        let status = match program.env(SPOOL_VARIABLE, spool.path()).spawn() {
            Ok(child) => wait(child)?,
            Err(error) => return Ok(report_failure_to_start(&program, &error)),
        };

        let records = read(&spool);
        let mut out = BufWriter::new(draft.as_file());
        timeline::write(&mut out, &records).and_then(|()| out.flush()).with_context(unwritable)?;
        drop(out);
        draft.persist(&self.output).with_context(unwritable)?;
        summary::write(&mut io::stderr(), &records, &self.output)?;
        Ok(exit_code(status))
    }
}

/// The status that a shell would give.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn beside(file: &Path) -> io::Result<NamedTempFile> {
    if file.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let file = std::path::absolute(file)?;
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".clr-trace")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(file.with_file_name(""))
}

/// Outlives the signals that end the program, so that what it did until then is written.
pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward(signal: libc::c_int) {
        // SAFETY: `kill` may be called in a handler, and the id is that of our child.
        unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
    }
    let handle = |handler| {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            // SAFETY: the handler is `forward` or one of the C library's constants.
            unsafe { libc::signal(signal, handler) };
        }
    };
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    handle(forward as *const () as libc::sighandler_t);
    child.wait().inspect(|_| handle(libc::SIG_DFL))
}

/// In the order of their starts. A full disk can leave the last one cut short.
fn read(spool: &NamedTempFile) -> Vec<Record<'static>> {
    let mut reader = BufReader::new(spool.as_file());
    let mut records: Vec<Record> = iter::from_fn(|| rmp_serde::from_read(&mut reader).ok()).collect();
    records.sort_by_key(|record| record.times[0]);
    let mut demangled = std::collections::HashMap::new();
    for Record { name, .. } in records.iter_mut().filter(|record| matches!(record.site, Site::Kernel { .. }))
    {
        *name = demangled
            .entry(name.clone())
            .or_insert_with(|| demangle(name).map_or(name.clone(), Into::into))
            .clone();
    }
    records
}
