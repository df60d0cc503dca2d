use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::{EXAMPLE, EXAMPLE_RESULT, Expect, clr, compile, dist};

#[test]
fn every_device_has_gpus_or_a_reason_and_every_library_is_found() {
    let report = clr(&["info", "--json"]).prints_json();
    let text = clr(&["info"]).succeeds();
    let devices = report["devices"].as_array().unwrap();
    assert_eq!(devices.iter().map(|row| &row["device"]).collect::<Vec<_>>(), ["amd", "nvidia", "cpu"]);
    for row in devices {
        assert_ne!(row["gpus"][0].is_null(), row["problem"].is_null(), "{row}");
        assert!(text.contains(row["problem"].as_str().or(row["gpus"][0]["name"].as_str()).unwrap()));
    }
    if !Path::new("/dev/kfd").exists() {
        assert!(text.contains("/dev/kfd does not exist: load the amdgpu driver"), "{text}");
    }
    let libraries = report["libraries"].as_array().unwrap();
    for (row, file) in libraries.iter().zip(["dist/lib", "libhsa-runtime64.so", "libamd_comgr.so", "libLLVM"])
    {
        assert!(row["path"].as_str().is_some_and(|path| path.contains(file) && text.contains(path)), "{row}");
    }
}

#[test]
fn it_lists_the_gpus_of_the_hsa_library_that_the_loader_finds() {
    let mut info = clr(&["info", "--json"]);
    info.env("LD_LIBRARY_PATH", dist("lib/softgpu")).env("SOFTGPU_GPUS", "2").env("HIP_VISIBLE_DEVICES", "1");
    let report = info.prints_json();
    let gpus = report["devices"][0]["gpus"].as_array().unwrap();
    assert_eq!(gpus.iter().map(|gpu| &gpu["target"]).collect::<Vec<_>>(), ["gfx1100", "gfx1100"]);
    assert!(report["filters"].as_array().unwrap().contains(&"HIP_VISIBLE_DEVICES=1".into()));
}

/// As on a cluster, where ROCm is in a directory that the loader does not know. The software GPU stands in for its ROCr.
#[test]
fn rocm_path_leads_clr_and_the_runtime_to_rocr_and_comgr() {
    let directory = tempfile::tempdir().unwrap();
    let rocm = directory.path().canonicalize().unwrap();
    let report = clr(&["info", "--json"]).prints_json();
    let [hsa, comgr] = [1, 2].map(|row| Path::new(report["libraries"][row]["path"].as_str().unwrap()));
    fs::create_dir(rocm.join("lib")).unwrap();
    fs::copy(dist("lib/softgpu/libhsa-runtime64.so.1"), rocm.join("lib/libhsa-runtime64.so.1")).unwrap();
    File::create(rocm.join("lib/libamd_comgr.so.3")).unwrap();
    let moved = |program: &Path| {
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/", "--ro-bind", "/dev/null"]).arg(hsa);
        command.arg("--ro-bind").arg(comgr).arg(rocm.join("lib/libamd_comgr.so.3"));
        command.args(["--ro-bind", "/dev/null"]).arg(comgr);
        command.arg(program).env("LD_LIBRARY_PATH", dist("lib")).env("ROCM_PATH", &rocm);
        command
    };
    let report = moved(&dist("bin/clr")).args(["info", "--json"]).prints_json();
    assert_eq!(report["devices"][0]["gpus"][0]["target"], "gfx1100", "{report}");
    for row in [1, 2] {
        assert!(Path::new(report["libraries"][row]["path"].as_str().unwrap()).starts_with(&rocm), "{report}");
    }
    assert!(moved(&compile(EXAMPLE, &[])).succeeds().contains(EXAMPLE_RESULT));
}

/// WSL2 has `/dev/dxg` and no `/dev/kfd`. The software GPU stands in for a ROCr that finds a GPU there.
#[test]
fn on_wsl2_rocr_says_whether_there_is_an_amd_gpu() {
    let run = || {
        let mut command = Command::new("bwrap");
        command.args(["--bind", "/", "/", "--dev", "/dev", "--dir", "/dev/dxg"]).arg(dist("bin/clr"));
        command.args(["run", "--device", "amd", "true"]).env("LD_LIBRARY_PATH", dist("lib/softgpu"));
        command
    };
    run().succeeds();
    run().env("ROCR_VISIBLE_DEVICES", "").fails_with(&["no GPU behind /dev/dxg", "librocdxg"]);
}
