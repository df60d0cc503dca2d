//! The tools that benchmarks call.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// What a command that must succeed prints.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {name}"))?;
    ensure!(
        output.status.success(),
        "{name}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn compile_with_nvcc(source: &str, directory: &Path) -> Result<PathBuf> {
    let program = directory.join("native");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-O3", "-arch=native", "-x", "cu", "-Itools/bench", source, "-lcuda", "-o"]).arg(&program);
    output(nvcc.current_dir(clr_tests::root()))?;
    Ok(program)
}

/// The name of the first NVIDIA card.
pub fn nvidia_card() -> Result<String> {
    let cards = output(Command::new("nvidia-smi").args(["--query-gpu=name", "--format=csv,noheader"]))?;
    Ok(cards.lines().next().unwrap_or_default().to_owned())
}
