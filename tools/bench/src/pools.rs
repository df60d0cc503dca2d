//! Stream-ordered pools against AMD's: the memory that they reserve, and the host's cost of their calls.

use std::path::Path;

use anyhow::{Context, Result};
use clr_tests::Sandbox;

use crate::process::SECONDS;
use crate::{host, table};

const SOURCE: &str = "tools/bench/pools.hip";

pub fn measure(rounds: u32) -> Result<()> {
    let program = clr_tests::compile(SOURCE, &[])?;
    let columns = ["Trace", "Live peak", "clr-rs", "AMD's CLR", "Times live"];
    table::header("The most memory that a pool has reserved, in MiB", &columns);
    for trace in run(&program, "clr", "--traces")?.lines() {
        let ours = run(&program, "clr", trace)?;
        let live = figure(&ours, "live")?;
        let reserved = figure(&ours, "reserved")?;
        let amd = figure(&run(&program, "amd", trace)?, "reserved")?;
        let cells = [
            format!("{live:.1}"),
            format!("{reserved:.1}"),
            format!("{amd:.1}"),
            format!("{:.2}", reserved / live),
        ];
        table::row(trace, &cells);
    }
    host::measure(SOURCE, Vec::new(), rounds)
}

fn run(program: &Path, runtime: &str, argument: &str) -> Result<String> {
    let mut sandbox = Sandbox::new(&["--device", "cpu", "--runtime", runtime], program, SECONDS)?;
    sandbox.command.arg(argument);
    let observed = sandbox.run()?;
    observed.expect_success()?;
    observed.expect_runtime(runtime == "clr")?;
    Ok(observed.stdout)
}

fn figure(output: &str, wanted: &str) -> Result<f64> {
    let found = output.lines().filter_map(table::parse_line).find(|(name, ..)| *name == wanted);
    found.map(|(_, value, _)| value).with_context(|| format!("the trace printed no {wanted} figure"))
}
