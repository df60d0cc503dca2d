//! The `clr` command.

mod hardware;
mod layout;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Runs unmodified HIP and OpenCL programs on clr-rs.
#[derive(Parser)]
#[command(name = "clr", version)]
enum Clr {
    /// Run a program on an AMD GPU, an NVIDIA GPU or the CPU
    Run(run::Run),
}

fn main() -> ExitCode {
    let result = match Clr::parse() {
        Clr::Run(run) => run.perform(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("clr: {error:#}");
        ExitCode::FAILURE
    })
}
