//! The halo exchange example under Open MPI.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::setup::run;
use crate::suite::Suite;
use crate::tally::Format;

/// The ranks talk through shared memory alone, and may outnumber the cores.
const MPIRUN: &str =
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm -n";

pub fn suites(directory: &Path) -> Result<Vec<Suite>> {
    let program = directory.join("halo_exchange");
    let flags = run(Command::new("mpicc").arg("--showme:compile"))?
        + &run(Command::new("mpicc").arg("--showme:link"))?;
    let mut hipcc = Command::new("hipcc");
    hipcc.args(["--offload-arch=gfx1100", "-O2", "-o"]).arg(&program);
    run(hipcc
        .arg(clr_tests::root().join("tools/examples/halo_exchange.cpp"))
        .args(flags.split_whitespace()))?;

    let mpirun: Vec<_> = MPIRUN.split(' ').collect();
    let alone = run(clr_tests::clr()?.args(["run", "--device", "cpu"]).args(&mpirun).arg("1").arg(&program))?;
    let result = alone.lines().find(|line| line.contains("checksum")).context("one rank gave no checksum")?;
    let suite = Suite::new("two_ranks", Format::Text(result.to_owned()), 1, &mpirun);
    Ok(vec![suite.with_argument("2").with_argument(program).with_variable("SOFTGPU_GPUS", "2")])
}
