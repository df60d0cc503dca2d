//! Runs a program under `clr run` and collects evidence of what it ran on.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

const EXECUTORS: [&str; 4] = ["interpreter", "jit", "nvidia", "null"];
const RUNTIME_LIBRARIES: [&str; 3] = ["libamdhip64.so", "libhiprtc.so", "libamdocl64.so"];
const HSA_LIBRARY: &str = "libhsa-runtime64.so";
const COMGR_LIBRARY: &str = "libamd_comgr.so";

/// The status with which timeout(1) reports that the time ran out.
const TIMED_OUT: i32 = 124;

/// One run of `clr run`, in a directory of its own and under a time limit.
pub struct Sandbox {
    /// Takes the program's further arguments and variables.
    pub command: Command,
    directory: TempDir,
}

impl Sandbox {
    /// `flags` are those of `clr run`, unless they start with another of clr's commands.
    pub fn new(flags: &[&str], program: impl AsRef<OsStr>, seconds: u32) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let mut command = Command::new("timeout");
        command.arg("--kill-after=5").arg(seconds.to_string()).arg(crate::clr()?.get_program());
        if flags.first().is_none_or(|flag| flag.starts_with('-')) {
            command.arg("run");
        }
        command.args(flags).arg("--").arg(program);
        command.current_dir(&directory).stdin(Stdio::null());
        command.env("SOFTGPU_STATS", directory.path().join("stats"));
        command.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", directory.path().join("loader"));
        // timeout(1) has a process group of its own, which Ctrl-C misses; it passes this signal on to it.
        // SAFETY: prctl is a plain system call, so it may run between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
                Ok(())
            });
        }
        Ok(Self { command, directory })
    }

    /// Puts empty files in the loader's way to the installed runtime, and to comgr unless it is `needed`.
    pub fn hide_amd_libraries(&mut self, comgr_is_needed: bool) -> Result<()> {
        let decoys = self.directory.path().join("decoys");
        fs::create_dir(&decoys)?;
        for library in RUNTIME_LIBRARIES.into_iter().chain((!comgr_is_needed).then_some(COMGR_LIBRARY)) {
            for suffix in ["", ".2", ".3", ".5", ".6", ".7"] {
                File::create(decoys.join(format!("{library}{suffix}")))?;
            }
        }
        let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = std::env::split_paths(&inherited).filter(|path| path.is_absolute());
        self.command.env("LD_LIBRARY_PATH", std::env::join_paths([decoys].into_iter().chain(inherited))?);
        Ok(())
    }

    pub fn run(self) -> Result<Observed> {
        self.run_watched(|_| {})
    }

    /// Calls `watch` now and then with the file that receives stdout.
    pub fn run_watched(mut self, mut watch: impl FnMut(&Path) + Send) -> Result<Observed> {
        let file = |name| self.directory.path().join(name);
        // Files, since a pipe would stay open for as long as any stray child lives.
        self.command.stdout(File::create(file("stdout"))?).stderr(File::create(file("stderr"))?);
        let (running, ended) = mpsc::channel::<()>();
        let stdout = file("stdout");
        let status = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    watch(&stdout);
                }
            });
            let _running = running;
            self.command.status()
        })?;
        Ok(Observed {
            status,
            stdout: text_of(&file("stdout")),
            stderr: text_of(&file("stderr")),
            dispatches: count_dispatches(&text_of(&file("stats")))?,
            libraries: loaded_libraries(self.directory.path())?,
        })
    }
}

/// Empty if the program did not write the file.
fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn count_dispatches(stats: &str) -> Result<BTreeMap<&'static str, u64>> {
    let mut dispatches = BTreeMap::new();
    for (name, count) in stats.lines().filter_map(|line| line.split_once('\t')) {
        if let Some(executor) = EXECUTORS.into_iter().find(|executor| *executor == name) {
            *dispatches.entry(executor).or_default() += count.parse::<u64>()?;
        }
    }
    dispatches.retain(|_, count| *count > 0);
    Ok(dispatches)
}

/// From the logs in `directory`, of which the loader writes one for each process.
fn loaded_libraries(directory: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut libraries = BTreeSet::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.file_stem().is_some_and(|stem| stem == "loader") {
            let log = text_of(&path);
            libraries
                .extend(log.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1.into())));
        }
    }
    Ok(libraries)
}

pub struct Observed {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// The executors of the software GPU that ran kernels, and how many.
    pub dispatches: BTreeMap<&'static str, u64>,
    /// Every library that the program or its children loaded.
    pub libraries: BTreeSet<PathBuf>,
}

impl Observed {
    pub fn describe_status(&self) -> String {
        if self.status.code() == Some(TIMED_OUT) {
            "ran out of time".to_owned()
        } else {
            self.status.to_string()
        }
    }

    pub fn expect_success(&self) -> Result<()> {
        let tail: Vec<_> = self.stdout.lines().rev().take(20).collect();
        let tail: Vec<_> = tail.into_iter().rev().collect();
        ensure!(
            self.status.success(),
            "{}\n{}\n{}",
            self.describe_status(),
            tail.join("\n"),
            self.stderr.trim_end()
        );
        Ok(())
    }

    /// Fails unless every HIP, hipRTC and OpenCL library loaded was clr-rs's (`ours`), or none was.
    pub fn expect_runtime(&self, ours: bool) -> Result<()> {
        self.expect_origin(&RUNTIME_LIBRARIES, ours)
    }

    /// Fails unless the HSA library, if one was loaded, was the software GPU (`ours`), or was not.
    pub fn expect_hsa(&self, ours: bool) -> Result<()> {
        self.expect_origin(&[HSA_LIBRARY], ours)
    }

    pub fn loaded_comgr(&self) -> bool {
        self.named(&[COMGR_LIBRARY]).next().is_some()
    }

    fn expect_origin(&self, stems: &[&str], ours: bool) -> Result<()> {
        let dist = crate::dist()?.canonicalize()?;
        match self.named(stems).find(|library| library.starts_with(&dist) != ours) {
            Some(library) => bail!("the wrong library was loaded: {}", library.display()),
            None => Ok(()),
        }
    }

    fn named(&self, stems: &[&str]) -> impl Iterator<Item = &Path> {
        self.libraries.iter().map(PathBuf::as_path).filter(move |library| {
            let name = library.file_name().unwrap_or_default().to_string_lossy();
            stems.iter().any(|stem| name.starts_with(stem))
        })
    }
}
