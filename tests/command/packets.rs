//! The acceptance programs' dispatches, held to those of AMD's runtime in the software GPU's packet log.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clr_tests::Sandbox;

use crate::compile;

/// Each runtime places and orders packets in its own way, and arguments may hold addresses.
const OWN_FIELDS: &[&str] =
    &["queue=", "index=", "barrier=", "acquire=", "release=", "signal=", "arg", "pool_of_"];
const OWN_KERNELS: [&str; 6] =
    ["__amd_rocclr_", "copy_", "fill_", "move_texels", "prepare_grid_sync", "watch_words"];

/// Without their order and number, which in programs with threads depend on timing.
fn dispatches(runtime: &str, program: &Path) -> BTreeSet<String> {
    let log = tempfile::NamedTempFile::new().unwrap();
    let flags = ["--device", "cpu", "--executor", "interpreter", "--gpus", "2", "--runtime", runtime];
    let mut sandbox = Sandbox::new(&flags, program, 180).unwrap();
    sandbox.command.env("SOFTGPU_PACKET_LOG", log.path());
    sandbox.run().unwrap().expect_success().unwrap();
    let log = fs::read_to_string(log).unwrap();
    let is_programs = |line: &&str| !OWN_KERNELS.iter().any(|name| line.contains(&format!(" kernel={name}")));
    let comparable = |line: &str| {
        // Strict mode checks where more than this is needed.
        assert!(runtime == "amd" || !line.contains("=none"), "{line}");
        line.split(' ')
            .filter(|field| !OWN_FIELDS.iter().any(|own| field.starts_with(own)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    log.lines().filter(|line| line.starts_with("dispatch")).filter(is_programs).map(comparable).collect()
}

#[test]
fn dispatches_and_hidden_arguments_equal_amds() {
    let mut compared = 0;
    let mut differences = String::new();
    for entry in fs::read_dir(clr_tests::root().join("tests/acceptance")).unwrap() {
        let source = format!("tests/acceptance/{}", entry.unwrap().file_name().display());
        let text = fs::read_to_string(clr_tests::root().join(&source)).unwrap();
        if !source.ends_with(".hip") || !text.contains("__global__") || text.contains("test-skip: amd") {
            continue;
        }
        let program = compile(&source, &[]);
        let ours = dispatches("clr", &program);
        let amds = dispatches("amd", &program);
        compared += ours.len();
        for (who, line) in (&ours - &amds)
            .iter()
            .map(|line| ("ours", line))
            .chain((&amds - &ours).iter().map(|line| ("AMD's", line)))
        {
            differences += &format!("{source}, only {who}: {line}\n");
        }
    }
    assert!(compared > 25 && differences.is_empty(), "{compared} compared\n{differences}");
}
