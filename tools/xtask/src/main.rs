//! `cargo xtask`: sets up, builds, tests and benchmarks clr-rs.

mod dist;
mod process;
mod rocm;
mod sysroot;
mod workspace;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::process::Run;
use crate::rocm::Rocm;

/// Sets up, builds, tests and benchmarks clr-rs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the libraries and the clr command into target/dist. Needs only Rust.
    Dist,
    /// Run a command where hipcc and ROCm's libraries are.
    Rocm {
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn perform(task: Task) -> Result<()> {
    match task {
        Task::Dist => dist::build().map(|dist| println!("{}", dist.display())),
        Task::Rocm { command } => Rocm::get()?.command(&command[0])?.args(&command[1..]).replace_process(),
    }
}
