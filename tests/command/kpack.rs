//! Programs whose device code has been moved into kpack archives.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use code_object::Image;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, clr, compile};

const KEY: &str = "bin/example#0";

/// The example as `bin/example`, with a reference in place of its fat binary.
struct Split {
    root: TempDir,
    /// Its code object for gfx1100.
    code: Vec<u8>,
}

impl Split {
    fn new() -> Self {
        let root = tempfile::Builder::new().prefix("kpack ü ").tempdir().unwrap();
        let original = compile(EXAMPLE, &[]);
        let mut program = fs::read(&original).unwrap();
        let offset_of = |name| {
            let section = code_object::host_section(&program, name).unwrap().unwrap();
            section.as_ptr().addr() - program.as_ptr().addr()
        };
        let [wrapper, image] = [".hipFatBinSegment", ".hip_fatbin"].map(offset_of);
        let code = Image::parse(&program[image..])
            .unwrap()
            .select(&"gfx1100".parse().unwrap())
            .unwrap()
            .code
            .into_owned();

        let paths = ["../absent.kpack", "../.kpack/example_@GFXARCH@.kpack"];
        let reference =
            rmp_serde::to_vec(&json!({"kernel_name": "bin/example", "kpack_search_paths": paths})).unwrap();
        program[wrapper..][..4].copy_from_slice(b"HIPK");
        program[image..][..reference.len()].copy_from_slice(&reference);
        let split = Self { root, code };
        for directory in ["bin", ".kpack"] {
            fs::create_dir(split.root.path().join(directory)).unwrap();
        }
        let patched = split.root.path().join("patched");
        fs::write(&patched, program).unwrap();
        let mut rename = Command::new("objcopy");
        rename
            .args(["--rename-section", ".hip_fatbin=.rocm_kpack_ref"])
            .arg(patched)
            .arg(split.program())
            .succeeds();
        Command::new("chmod").arg("+x").arg(split.program()).succeeds();
        split
    }

    fn program(&self) -> PathBuf {
        self.root.path().join("bin/example")
    }

    fn archive(&self, target: &str) -> PathBuf {
        self.root.path().join(format!(".kpack/example_{target}.kpack"))
    }

    /// Writes an archive whose second code object is the example's, under `key` and labelled `target`.
    fn pack(&self, key: &str, target: &str, compress: bool) {
        const START: usize = 64;
        let item = |ordinal| json!({target: {"type": "hsaco", "ordinal": ordinal, "original_size": self.code.len()}});
        let mut table = json!({"format_version": 1, "toc": {"lib/other.so#0": item(0), key: item(1)}});
        let mut blob = Vec::new();
        if compress {
            let frame = compress_to_vec(self.code.as_slice(), CompressionLevel::Fastest);
            blob.extend([2u32, 0, frame.len() as u32].map(u32::to_le_bytes).as_flattened());
            blob.extend(frame);
            table["compression_scheme"] = "zstd-per-kernel".into();
            table["zstd_offset"] = START.into();
            table["zstd_size"] = blob.len().into();
        } else {
            blob.extend(&self.code);
            table["compression_scheme"] = "none".into();
            table["blobs"] = json!([{"offset": START, "size": 0}, {"offset": START, "size": blob.len()}]);
        }
        let mut file = [b"KPAK\x01\0\0\0".as_slice(), &(START + blob.len()).to_le_bytes()].concat();
        file.resize(START, 0);
        fs::write(self.archive(target), [file, blob, rmp_serde::to_vec(&table).unwrap()].concat()).unwrap();
    }

    fn run(&self) -> Command {
        let mut command = clr(&["run", "--device", "cpu"]);
        command.arg(self.program());
        command
    }

    fn complaint(&self) -> String {
        let output = self.run().output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }
}

#[test]
fn a_split_program_runs_from_either_kind_of_archive_and_from_the_generic_one() {
    let split = Split::new();
    for compress in [false, true] {
        split.pack(KEY, "gfx1100", compress);
        assert!(split.run().succeeds().contains(EXAMPLE_RESULT));
    }
    // A miss goes on to the next archive.
    split.pack("bin/another#0", "gfx1100", true);
    split.pack(KEY, "gfx11-generic", true);
    assert!(split.run().succeeds().contains(EXAMPLE_RESULT));

    let moved = split.root.path().join("elsewhere");
    fs::rename(split.archive("gfx11-generic"), &moved).unwrap();
    for variable in ["ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"] {
        assert!(split.run().env(variable, &moved).succeeds().contains(EXAMPLE_RESULT));
    }
}

#[test]
fn a_missing_wrong_or_damaged_archive_is_named_with_the_library() {
    let split = Split::new();
    let expect = |causes: &[&str]| {
        let complaint = split.complaint();
        let always = ["/bin/example: ", "absent.kpack: No such file", "example_gfx1100.kpack: "];
        assert!(always.iter().chain(causes).all(|cause| complaint.contains(cause)), "{complaint}");
    };
    expect(&["hipErrorNoBinaryForGpu", "nor for any other target"]);
    split.pack(KEY, "gfx942", true);
    expect(&["hipErrorNoBinaryForGpu", "there is code for gfx942"]);
    split.pack(KEY, "gfx1100", true);
    let whole = fs::read(split.archive("gfx1100")).unwrap();
    fs::write(split.archive("gfx1100"), &whole[..whole.len() - 9]).unwrap();
    expect(&["hipErrorInvalidImage", "damaged kpack archive"]);
}

#[test]
fn inspect_reads_an_archive_and_follows_a_reference() {
    let split = Split::new();
    clr(&["inspect"]).arg(split.program()).fails_with(&["kpack archives", "example_@GFXARCH@"]);
    split.pack(KEY, "gfx1100", false);
    split.pack(KEY, "gfx11-generic", false);
    let report: Value = clr(&["inspect", "--json"]).arg(split.program()).prints_json();
    assert_eq!(report["images"], 1);
    assert_eq!(report["targets"].as_array().unwrap().len(), 2);
    assert_eq!(report["kernels"].as_array().unwrap().len(), 1);
    assert_eq!(clr(&["inspect", "--json"]).arg(split.archive("gfx1100")).prints_json()["images"], 2);
}
