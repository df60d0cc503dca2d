//! How long users wait for a card: one program under clr-rs and AMD's CLR, both over the software GPU, and under CUDA.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clr_tests::Sandbox;

use crate::amd_clr;
use crate::process::{compile_with_nvcc, nvidia_card, output};
use crate::table::{self, Samples};

pub const SOURCE: &str = "tools/bench/device_time.hip";

/// A run takes a few seconds, unless it hangs.
const SECONDS: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Contender {
    Cuda,
    Amd,
    Ours,
}

const CONTENDERS: [Contender; 3] = [Contender::Cuda, Contender::Amd, Contender::Ours];

pub fn measure(cases: &[String], rounds: u32) -> Result<()> {
    let card = nvidia_card()?;
    let scratch = tempfile::tempdir()?;
    let native = compile_with_nvcc(SOURCE, scratch.path())?;
    let hip = clr_tests::compile(SOURCE, &[])?;
    let mut times = CONTENDERS.map(|_| Samples::default());
    for round in 1..=rounds {
        for (contender, times) in CONTENDERS.into_iter().zip(&mut times) {
            eprintln!("round {round} of {rounds}: {contender:?}");
            let printed = match contender {
                Contender::Cuda => output(Command::new(&native).args(cases)),
                _ => run_on_software_gpu(contender, &hip, cases),
            };
            let printed = printed.with_context(|| format!("{contender:?}"))?;
            for (case, time, _) in printed.lines().filter_map(table::parse_line) {
                times.add(case, time);
            }
        }
    }
    for case in cases {
        ensure!(times[0].median(case).is_some(), "no case is named {case}");
    }
    print_table(&card, &times)
}

fn run_on_software_gpu(contender: Contender, program: &Path, cases: &[String]) -> Result<String> {
    let is_ours = contender == Contender::Ours;
    let mut words: Vec<OsString> = match clr_tests::bundle() {
        Some(bundle) if !is_ours => amd_clr::launcher(&bundle)?,
        _ => Vec::new(),
    };
    words.push(program.into());
    let flags = ["--device", "nvidia", "--runtime", if is_ours { "clr" } else { "amd" }];
    let mut sandbox = Sandbox::new(&flags, &words[0], SECONDS)?;
    sandbox.command.args(&words[1..]).args(cases);
    let observed = sandbox.run()?;
    observed.expect_success()?;
    observed.expect_runtime(is_ours)?;
    observed.expect_hsa(true)?;
    // Some cases launch no kernel.
    ensure!(!cases.is_empty() || observed.dispatches.contains_key("nvidia"), "no kernel ran on the card");
    Ok(observed.stdout)
}

fn print_table(card: &str, times: &[Samples; 3]) -> Result<()> {
    let columns = ["Case", "CUDA, µs", "AMD's CLR, µs", "clr-rs, µs", "AMD / clr-rs", "CUDA / clr-rs"];
    table::header(&format!("Time on {card} (lower is better)"), &columns);
    let mut against_amd = Vec::new();
    let mut against_cuda = Vec::new();
    for case in times[0].names() {
        let [Some(cuda), Some(amd), Some(ours)] = times.each_ref().map(|times| times.median(case)) else {
            anyhow::bail!("{case} did not run everywhere");
        };
        against_amd.push(amd / ours);
        against_cuda.push(cuda / ours);
        let times = [cuda, amd, ours].map(|time| format!("{time:.1}"));
        let ratios = [amd / ours, cuda / ours].map(|ratio| format!("{ratio:.2}"));
        table::row(case, &[&times[..], &ratios[..]].concat());
    }
    ensure!(!against_amd.is_empty(), "no case was timed");
    let [amd, cuda] =
        [&against_amd, &against_cuda].map(|ratios| format!("{:.2}", table::geometric_mean(ratios)));
    table::row(&format!("Geometric mean of {}", against_amd.len()), &["", "", "", &amd, &cuda]);
    Ok(())
}
