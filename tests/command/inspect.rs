use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{Expect, clr, compile};

const SOURCE: &str = "tests/command/fixtures/kernels.hip";
const REVERSE: &str = "void shapes::reverse<float, 8192>(float*)";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile(SOURCE, &["--offload-arch=gfx90a:xnack-"]));

fn inspect(file: &Path, flags: &[&str]) -> Command {
    let mut command = clr(&["inspect"]);
    command.arg(file).args(flags);
    command
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    let mut values: Vec<_> =
        rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect();
    values.sort();
    values
}

fn kernel<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["kernels"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn it_reports_the_targets_and_what_each_kernel_needs() {
    let report = inspect(&PROGRAM, &["--json", "--target", "gfx1100"]).prints_json();
    assert_eq!(column(&report["targets"], "target"), ["gfx1100", "gfx90a:xnack-"]);
    assert_eq!(column(&report["kernels"], "name"), ["f", "größe", REVERSE]);
    assert_eq!(kernel(&report, REVERSE)["lds_bytes"], 32768);
    assert!(kernel(&report, "f")["scratch_bytes"].as_u64().unwrap() >= 400);
    // Four groups of two waves fill the 128 KiB of LDS that four SIMDs share.
    assert_eq!(kernel(&report, REVERSE)["waves_per_simd"], 2);
    assert_eq!(kernel(&report, "größe")["waves_per_simd"], 16);

    let text = inspect(&PROGRAM, &["--target", "gfx90a", "--kernel", "reverse"]).succeeds();
    assert!(
        text.contains("Runs on the software GPU") && text.contains("Kernels for gfx90a:xnack-: 1"),
        "{text}"
    );
    assert!(text.contains(REVERSE), "{text}");
}

#[test]
fn occupancy_agrees_with_the_compilers_for_each_family() {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("pressure.hsaco");
    let families = [
        "gfx906",
        "gfx90a",
        "gfx942",
        "gfx1030",
        "gfx1100",
        "gfx1100 -mwavefrontsize64",
        "gfx1102",
        "gfx1201",
    ];
    for flags in families {
        let mut clang = Command::new("clang");
        clang.args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-O1",
            "-Rpass-analysis=kernel-resource-usage",
        ]);
        clang.args(format!("-mcpu={flags}").split(' ')).arg("-o").arg(&object);
        let output =
            clang.arg(clr_tests::root().join("tests/command/fixtures/pressure.cl")).output().unwrap();
        let remarks = String::from_utf8_lossy(&output.stderr);
        let after = |label| remarks.split(label).skip(1).map(|rest| rest.split_whitespace().next().unwrap());
        let expected: Vec<_> = after("Function Name:").zip(after("Occupancy [waves/SIMD]:")).collect();
        assert_eq!(expected.len(), 8, "{remarks}");

        let report = inspect(&object, &["--json"]).prints_json();
        for (name, waves) in expected {
            assert_eq!(kernel(&report, name)["waves_per_simd"].to_string(), waves, "{name} for {flags}");
        }
    }
}

#[test]
fn a_compressed_bundle_reads_like_a_plain_one() {
    let kernels =
        |file: &Path| inspect(file, &["--json", "--target", "gfx1100"]).prints_json()["kernels"].take();
    assert_eq!(kernels(&compile(SOURCE, &["--offload-compress"])), kernels(&PROGRAM));
}

#[test]
fn an_extracted_code_object_disassembles_and_is_judged_by_itself() {
    let directory = tempfile::tempdir().unwrap();
    let mut extract = inspect(&PROGRAM, &["--json", "--target", "gfx90a", "--extract"]);
    let report = extract.arg(directory.path().join("new directory")).prints_json();
    let [file] = &report["extracted"].as_array().unwrap()[..] else { panic!("{report}") };
    let file = Path::new(file.as_str().unwrap());
    assert!(Command::new("llvm-objdump").arg("-d").arg(file).succeeds().contains("s_endpgm"));

    let text = inspect(file, &[]).succeeds();
    assert!(text.contains("Runs on the software GPU (gfx90a:sramecc+:xnack-)."), "{text}");
    assert!(text.contains(REVERSE), "{text}");
}

#[test]
fn code_for_no_chip_of_the_software_gpus_is_told_what_to_compile_for() {
    let program = clr_tests::compile_for(&["gfx906"], Path::new(crate::EXAMPLE), &[]).unwrap();
    let text = inspect(&program, &[]).succeeds();
    assert!(text.contains("Does not run on the software GPU: compile with --offload-arch=gfx1100"), "{text}");
    assert!(text.contains("Kernels for gfx906: 1"), "{text}");
}

#[test]
fn odd_file_names_stay_text_in_json() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join(OsStr::from_bytes(b"a \"b\"\\\n\xff"));
    fs::copy(&*PROGRAM, &file).unwrap();
    let report = inspect(&file, &["--json"]).prints_json();
    assert!(report["file"].as_str().unwrap().ends_with("a \"b\"\\\n\u{fffd}"));
}

#[test]
fn bad_input_gets_one_line_that_names_the_file_and_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let program = fs::read(&*PROGRAM).unwrap();
    let bundle = program.windows(24).position(|window| window == b"__CLANG_OFFLOAD_BUNDLE__").unwrap();
    for (name, bytes, cause) in [
        ("nothing", &b""[..], "is empty"),
        ("script", b"#!/bin/sh\n", "not an ELF file"),
        ("short", b"x", "not an ELF file"),
        ("half-program", &program[..program.len() / 2], "truncated"),
        ("half-bundle", &program[bundle..bundle + 5000], "truncated"),
    ] {
        fs::write(directory.path().join(name), bytes).unwrap();
        inspect(&directory.path().join(name), &[]).fails_with(&[name, cause]);
    }
    inspect("/bin/true".as_ref(), &[]).fails_with(&["/bin/true", "no device code"]);
    inspect("absent".as_ref(), &[]).fails_with(&["absent", "No such file"]);
    inspect(directory.path(), &[]).fails_with(&["not a regular file"]);
    inspect(&PROGRAM, &["--target", "gfx906"]).fails_with(&["no code for gfx906", "gfx1100, gfx90a:xnack-"]);
    inspect(&PROGRAM, &["--extract", "/dev/null/objects"]).fails_with(&["cannot create /dev/null/objects"]);
}
