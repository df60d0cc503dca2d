//! What users of release 0.1.0 (commit 280fe0c) have: the files that it stored, and the commands of its docs.
//!
//! That release wrote `fixtures/0.1.0` under `--device cpu`: the binaries with `stored_binary store`, and the trace with
//! `clr trace` of `traced.hip`. They must never be written again.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::{EXAMPLE, Expect, clr, compile, dist, fixture};

pub const STORED_BINARY: &str = "tests/command/fixtures/stored_binary.c";

#[test]
fn its_opencl_binaries_load_and_run() {
    let program = compile(STORED_BINARY, &[]);
    for (name, binary_type) in [("object", 1), ("library", 2), ("executable", 4)] {
        let mut run = clr(&["run", "--device", "cpu"]);
        run.arg(&program).arg(fixture(&format!("0.1.0/{name}.bin")));
        assert_eq!(run.succeeds(), format!("type {binary_type}\n"));
    }
    let report = clr(&["inspect", "--json"]).arg(fixture("0.1.0/executable.bin")).prints_json();
    assert_eq!(report["kernels"][0]["name"], "scale");
}

/// What a viewer or a script can find in a trace: each kind of event, with each of its fields and that field's type.
fn contents(trace: &Path) -> BTreeSet<String> {
    let trace: Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let mut found = BTreeSet::from([trace["otherData"].to_string(), trace["displayTimeUnit"].to_string()]);
    for event in trace["traceEvents"].as_array().unwrap() {
        let arguments = event["args"].as_object().into_iter().flatten();
        for (field, value) in event.as_object().unwrap().iter().chain(arguments) {
            let kind = std::mem::discriminant(value);
            found.insert(format!("{} {} {}: {field} is {kind:?}", event["ph"], event["cat"], event["name"]));
        }
    }
    found
}

/// clr only writes traces, so the promise is that one reader serves old ones and new ones.
#[test]
fn whatever_opens_its_trace_opens_todays() {
    let directory = tempfile::tempdir().unwrap();
    let program = compile("tests/command/fixtures/traced.hip", &[]);
    clr(&["trace", "--device", "cpu"]).arg(program).current_dir(&directory).succeeds();
    let stored = contents(&fixture("0.1.0/trace.json"));
    assert!(stored.iter().any(|line| line.contains(r#""kernel" "größe": dur"#)), "{stored:?}");
    assert_eq!(&stored - &contents(&directory.path().join("trace.json")), BTreeSet::new());
}

/// Each line succeeds. Those that need a card are left out.
const COMMANDS: &str = r#"
    clr run -- ./app --size 100 | grep elements.match
    clr run --device auto --runtime clr --executor auto -- ./app
    clr run --device cpu --gpus 2 --strict -- ./app
    clr run --device cpu --runtime amd -- ./app
    clr run --device null -- clinfo --list | grep gfx1100
    clr run --device kfd --gpus 2 --strict -- ./app
    for executor in interpreter jit; do clr run --executor $executor -- ./app; done
    for target in gfx1100 gfx90a gfx942 gfx1030 gfx1201; do clr run --device kfd --target $target -- rocminfo | grep $target; done
    for profile in small-bar,no-atomics no-sdma moved-locks plain-vram fine-vram no-images no-peers wave64 few-queues slow-clock reorder harsh; do clr run --profile $profile -- clinfo --list | grep gfx1100; done
    clr info --json > info
    for key in version default_device devices device gpus problem libraries library needed_for path filters; do grep "\"$key\":" info; done
    clr inspect app --target gfx1100 --kernel multiply | grep Waves/SIMD
    clr inspect app --extract objects --json > report && test -s objects/app.0.gfx1100.hsaco
    for key in file images targets devices kernels extracted; do grep "\"$key\":" report; done
    clr trace --device cpu --output other.json -- ./app && test -s other.json
    clr check --gpus 2 --ignore bounds,freed,uninitialised,lds-races,stream-races,leaks -- ./app
    for shell in bash zsh fish; do clr completions $shell | grep inspect; done
    clr install --prefix local && LD_LIBRARY_PATH=local/lib/clr-rs/lib:local/lib/clr-rs/lib/softgpu ./app && clr uninstall --prefix local
    SOFTGPU_STATS=stats SOFTGPU_PACKET_LOG=packets SOFTGPU_EXECUTOR=interpreter clr run --device cpu -- ./app && grep ^interpreter stats && grep ^dispatch packets
    AMD_LOG_LEVEL=3 clr run --device cpu -- ./app 2>&1 | grep hipMalloc
    SOFTGPU_GPUS=3 GPU_DEVICE_ORDINAL=2,0 clr run --device cpu -- clinfo --list | grep -c Device | grep -x 2
    for hide in HIP_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=1; do env $hide clr run --device cpu -- ./app 2>&1 | grep "no ROCm-capable device"; done
    SOFTGPU_FAIL=allocations=0 clr run --device cpu -- ./app 2>&1 | grep "out of memory"
    SOFTGPU_TARGET=gfx942 clr run --device kfd -- rocminfo | grep gfx942
    SOFTGPU_MEMORY_MB=64 clr run --device cpu -- clinfo --raw --prop CL_DEVICE_GLOBAL_MEM_SIZE | grep 67108864
"#;

#[test]
fn the_commands_of_its_docs_work() {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(compile(EXAMPLE, &[]), directory.path().join("app")).unwrap();
    for line in COMMANDS.lines() {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", &format!("PATH=$0:$PATH; {line}")])
            .arg(dist("bin"))
            .current_dir(&directory)
            .succeeds();
    }
}
