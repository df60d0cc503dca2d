//! The `clr` command.

mod amd_opencl;
mod check;
mod child;
mod completions;
mod draft;
mod environment;
mod hardware;
mod info;
mod inspect;
mod install;
mod json;
mod layout;
mod platform;
mod registration;
mod run;
mod shell;
mod sysfs;
mod target;
mod trace;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

/// Runs unmodified HIP and OpenCL programs on clr-rs, and explains them.
#[derive(Parser)]
#[command(
    name = "clr",
    version,
    after_help = "\
Examples:
  clr info                           See what this machine can run on
  clr run -- ./app                   Run on an AMD GPU, else an NVIDIA GPU, else the CPU
  clr env                            Print the variables that do the same for a whole shell
  clr check -- ./app                 Find its memory errors and races
  clr inspect ./app                  List its targets and kernels
  clr trace -- ./app                 See where its time goes
  clr install --prefix ~/.local      Install, without touching AMD's files"
)]
enum Clr {
    /// Run a program on an AMD GPU, an NVIDIA GPU or the CPU
    #[command(after_help = "\
Examples:
  clr run -- ./app --size 100
  clr run --device cpu --gpus 2 --strict -- ctest     GPU tests on a machine with no GPU
  clr run --device cpu --runtime amd -- ./app         Is it the runtime? Try AMD's on the same device")]
    Run(run::Run),
    /// Print the variables that put a shell's programs on clr-rs, with no `clr run` before them
    #[command(after_help = "\
Examples:
  eval \"$(clr env)\"
  eval \"$(clr env --undo)\"
  clr env --format fish | source
  clr env --format module --device amd > modulefiles/clr-rs")]
    Env(shell::Env),
    /// Show the devices and libraries found, and what to do about those that are not
    Info(info::Info),
    /// List the targets and kernels in a program, library or code object
    #[command(after_help = "\
Examples:
  clr inspect ./app
  clr inspect librocblas.so --target gfx90a --kernel gemv
  clr inspect ./app --extract objects")]
    Inspect(inspect::Inspect),
    /// Record a program's calls, kernels and copies, for Perfetto
    #[command(after_help = "\
Examples:
  clr trace -- ./app
  clr trace --counters -- ./app        Instructions, bytes and active lanes, on the CPU
  clr trace --output decode.json -- llama-cli -m model.gguf")]
    Trace(trace::Trace),
    /// Find memory errors, races and leaks in a program, by running it on the CPU
    #[command(after_help = "\
Examples:
  clr check -- ./app                    Build it with -g to see source lines
  clr check --ignore leaks --junit check.xml -- ctest")]
    Check(check::Check),
    /// Install clr and its libraries, beside AMD's and never over them
    #[command(after_help = "\
Examples:
  clr install --prefix ~/.local
  sudo clr install --prefix /usr/local --opencl")]
    Install(install::Places),
    /// Undo `clr install`
    Uninstall(install::Places),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(clr completions bash)")]
    Completions { shell: Shell },
    /// Write the software GPU's part of /sys into a directory, and print its path
    #[command(hide = true)]
    Sysfs,
}

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet. Like any filter, clr should end quietly when its reader has gone.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    perform(Clr::parse()).unwrap_or_else(|error| {
        eprintln!("clr: {error:#}");
        ExitCode::FAILURE
    })
}

fn perform(command: Clr) -> Result<ExitCode> {
    // `clr sysfs` works for a program, and must see the software GPU that the program sees.
    if !matches!(command, Clr::Sysfs) {
        shell::restart_without_changes(matches!(command, Clr::Env(_)))?;
    }
    let out = &mut BufWriter::new(io::stdout());
    match command {
        Clr::Run(run) => return run.perform(),
        Clr::Trace(trace) => return trace.perform(),
        Clr::Check(check) => return check.perform(),
        Clr::Env(env) => env.perform(out)?,
        Clr::Info(info) => info.perform(out)?,
        Clr::Inspect(inspect) => inspect.perform(out)?,
        Clr::Install(places) => places.install(&Clr::command(), out)?,
        Clr::Uninstall(places) => places.uninstall(out)?,
        Clr::Sysfs => sysfs::perform(out)?,
        Clr::Completions { shell } => out.write_all(&completions::script(shell, &Clr::command()))?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
