//! The host's cost of HIP and OpenCL calls: the same program and null device under clr-rs and under AMD's CLR.

use anyhow::{Result, ensure};

use crate::comparison::{Comparison, Program};
use crate::table;

pub const SOURCE: &str = "tools/bench/host_overhead.hip";
pub const SCALING_SOURCE: &str = "tools/bench/host_scaling.hip";
pub const OPENCL_SOURCE: &str = "tools/bench/host_overhead_cl.cpp";

pub fn measure(source: &str, mut cases: Vec<String>, rounds: u32) -> Result<()> {
    let program = Program::compile(source, &[])?;
    program.check_runtimes(&["--first-kernel"])?;
    let listed = program.list()?;
    if let Some(unknown) = cases.iter().find(|case| !listed.lines().any(|known| known == *case)) {
        anyhow::bail!("no case is named {unknown}; there are:\n{listed}");
    }
    if cases.is_empty() {
        cases = listed.lines().map(str::to_owned).collect();
    }

    let columns = ["Case", "Unit", "clr-rs", "AMD's CLR", "AMD / clr-rs", "In CPU time"];
    table::header("Host cost on the null device (lower is better)", &columns);
    let mut wall_ratios = Vec::new();
    let mut cpu_ratios = Vec::new();
    let mut failures = Vec::new();
    for case in &cases {
        match Comparison::measure(&program, &[case], rounds) {
            Ok(comparison) => print(&comparison, &mut wall_ratios, &mut cpu_ratios),
            Err(error) => {
                let text = format!("{error:#}");
                let unsupported = text.contains("hipErrorNotSupported") || text.contains("undefined symbol");
                table::row(case, &["", if unsupported { "not supported" } else { "FAILED" }, "", "", ""]);
                if !unsupported {
                    failures.push(format!("{case}: {text}"));
                }
            }
        }
    }
    if !cpu_ratios.is_empty() {
        let [wall, cpu] =
            [&wall_ratios, &cpu_ratios].map(|ratios| format!("{:.1}", table::geometric_mean(ratios)));
        table::row(&format!("Geometric mean of {}", cpu_ratios.len()), &["", "", "", &wall, &cpu]);
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Adds to the ratios for each timed operation, which is one that has a CPU time.
fn print(comparison: &Comparison, wall_ratios: &mut Vec<f64>, cpu_ratios: &mut Vec<f64>) {
    for name in comparison.names() {
        let Some((ours, amd)) = comparison.figures(name) else { continue };
        let wall = (ours > 0.0).then(|| amd / ours);
        let cpu = comparison.figures(&format!("{name}.cpu")).map(|(ours, amd)| amd / ours);
        if let (Some(wall), Some(cpu)) = (wall, cpu) {
            wall_ratios.push(wall);
            cpu_ratios.push(cpu);
        }
        let mut cells = vec![comparison.units[name].clone()];
        for figure in [Some(ours), Some(amd), wall, cpu] {
            cells.push(figure.map_or(String::new(), |figure| format!("{figure:.1}")));
        }
        table::row(name, &cells);
    }
}
