//! `clr run --device kfd`.

use std::fs;
use std::process::Command;

use crate::{Expect, clr, compile, dist};

/// The cards must find theirs by feature, by name and by family.
const CODE_OBJECTS: &[&str] = &[
    "--offload-arch=gfx90a:xnack+",
    "--offload-arch=gfx90a:xnack-",
    "--offload-arch=gfx942",
    "--offload-arch=gfx1030",
    "--offload-arch=gfx12-generic",
];

fn on_driver(flags: &[&str]) -> Command {
    let mut command = clr(&["run", "--device", "kfd"]);
    command.args(flags).arg("--");
    command
}

#[test]
fn rocr_lists_the_gpus_that_were_asked_for() {
    let mut info = on_driver(&["--gpus", "3", "--target", "gfx942"]);
    let info = info.arg(dist("bin/clr")).args(["info", "--json"]).prints_json();
    let gpus = info["devices"][0]["gpus"].as_array().unwrap();
    assert_eq!(gpus.iter().map(|gpu| &gpu["target"]).collect::<Vec<_>>(), ["gfx942:sramecc+:xnack-"; 3]);
}

#[test]
fn other_programs_see_the_topology_and_all_else_as_it_is() {
    let script =
        "cat /sys/class/kfd/kfd/topology/nodes/0/gpu_id; ls / | grep -x proc; ! cat /dev/dri/renderD129 2>&1";
    let output = on_driver(&[]).env("LC_ALL", "C").args(["sh", "-c", script]).succeeds();
    assert_eq!(output, "0\nproc\ncat: /dev/dri/renderD129: No such file or directory\n");
}

#[test]
fn both_of_the_c_librarys_mapping_calls_reach_the_driver() {
    let program = compile("tests/command/fixtures/map_unknown_buffer.c", &[]);
    assert_eq!(on_driver(&[]).arg(program).succeeds(), "opened 1, mapped 0 0\n");
}

#[test]
fn streams_leave_rocr_its_queues_for_uploads_and_cooperative_launches() {
    let program = compile("tests/command/fixtures/use_every_queue.hip", &[]);
    assert_eq!(on_driver(&["--profile", "few-queues,no-sdma"]).arg(program).succeeds(), "8\n");
}

/// What a runtime says on a card, and then the packets of the program's own kernels.
fn transcript(runtime: &str, target: &str, xnack: &str) -> Vec<String> {
    let program = compile("tests/command/fixtures/describe_device.hip", CODE_OBJECTS);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = on_driver(&["--runtime", runtime, "--target", target]);
    command.args(["env", "SOFTGPU_DEVICE=null"]);
    let said = command.arg(program).env("HSA_XNACK", xnack).env("SOFTGPU_PACKET_LOG", log.path()).succeeds();
    let log = fs::read_to_string(log.path()).unwrap();
    let is_compared = |field: &&str| {
        !["queue=", "index=", "signal=", "pool_of_"].iter().any(|name| field.starts_with(name))
    };
    let packets = log.lines().filter(|line| line.contains(" kernel=test_")).skip(7);
    let mut packets: Vec<_> =
        packets.map(|line| line.split(' ').filter(is_compared).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(packets.len(), 8, "{log}");
    // The cooperative launch is alone on its queue, where clr-rs has the wider scope at both ends.
    packets[7] = packets[7].replace("=system", "=agent");
    said.lines().map(str::to_owned).chain(packets).collect()
}

#[test]
#[ignore = "needs CLR_ROCM=7"]
fn posing_as_other_cards_both_runtimes_agree() {
    let mut differences = String::new();
    for (target, xnack) in
        [("gfx90a", "0"), ("gfx90a", "1"), ("gfx942", "0"), ("gfx1030", "0"), ("gfx1201", "0")]
    {
        let [ours, theirs] = ["clr", "amd"].map(|runtime| transcript(runtime, target, xnack));
        assert!(ours[0].starts_with(target) && ours.len() == theirs.len());
        for (ours, theirs) in ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs) {
            differences += &format!("{target}, XNACK {xnack}\n  clr-rs: {ours}\n  AMD:    {theirs}\n");
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}
