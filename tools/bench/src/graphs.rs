//! Graphs at scale: memory on a device that falls behind, and the host's cost on one that never does.

use anyhow::Result;
use clr_tests::Sandbox;

use crate::process::SECONDS;
use crate::table;

pub fn measure() -> Result<()> {
    let program = clr_tests::compile("tools/bench/graphs.hip", &[])?;
    for (mode, device, title) in [
        ("memory", "cpu", "Resident memory after so many rounds with no synchronisation"),
        ("scaling", "null", "Host cost of large graphs on the null device"),
    ] {
        let mut sandbox = Sandbox::new(&["--device", device], &program, SECONDS)?;
        sandbox.command.arg(mode);
        let observed = sandbox.run()?;
        observed.expect_success()?;
        observed.expect_runtime(true)?;
        table::header(title, &["Case", "Unit", "clr-rs"]);
        for (name, value, unit) in observed.stdout.lines().filter_map(table::parse_line) {
            table::row(name, &[unit, &format!("{value:.1}")]);
        }
    }
    Ok(())
}
