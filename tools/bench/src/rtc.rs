//! hipRTC's compile time against AMD's libhiprtc: with empty caches, then the same compile in a new process.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clr_tests::Sandbox;

use crate::process::SECONDS;
use crate::table::{self, Samples};

pub fn measure(rounds: u32) -> Result<()> {
    let program = clr_tests::compile("tools/bench/compile_time.hip", &[])?;
    let rocm = Command::new("hipconfig").arg("--path").output()?.stdout;
    let include = format!("-I{}/include", String::from_utf8(rocm)?.trim());
    table::header("hipRTC compile time, in ms", &["Source", "clr-rs", "AMD's hipRTC", "AMD / clr-rs"]);
    for source in ["small", "disk_headers"] {
        let mut samples = [Samples::default(), Samples::default()];
        let mut checksums = BTreeSet::new();
        for _ in 0..rounds {
            for (runtime, samples) in ["clr", "amd"].into_iter().zip(&mut samples) {
                // comgr keeps a cache of its own here too.
                let caches = tempfile::tempdir()?;
                for run in ["first", "again"] {
                    let mut sandbox =
                        Sandbox::new(&["--device", "null", "--runtime", runtime], &program, SECONDS)?;
                    sandbox.command.args([source, &include]).env("XDG_CACHE_HOME", caches.path());
                    let observed = sandbox.run()?;
                    observed.expect_success()?;
                    observed.expect_runtime(runtime == "clr")?;
                    let (_, time, checksum) = table::parse_line(&observed.stdout).context("no figure")?;
                    samples.add(run, time);
                    checksums.insert(checksum.to_owned());
                }
            }
        }
        ensure!(checksums.len() == 1, "the code objects of {source} differ");
        for run in samples[0].names() {
            let [ours, amd] = samples.each_ref().map(|samples| samples.median(run).unwrap_or(f64::NAN));
            table::row(
                &format!("{source}, {run}"),
                &[ours, amd, amd / ours].map(|figure| format!("{figure:.2}")),
            );
        }
    }
    Ok(())
}
