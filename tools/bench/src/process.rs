//! Running the programs and tools that benchmarks need, and reading `/proc`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The time limit of each program.
pub const SECONDS: u32 = 600;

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

/// The value of the first `name: value` line.
pub fn proc_field(file: &str, name: &str) -> Result<String> {
    let text = std::fs::read_to_string(file)?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
    Ok(value.map_or("", |(_, value)| value.trim()).to_owned())
}
