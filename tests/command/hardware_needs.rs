//! Choices that make no difference on the software GPU, and that hardware needs. The packet log holds us to them.

use std::collections::BTreeSet;
use std::fs;

use crate::{Expect, clr, compile};

const TARGETS: &[&str] = &["--offload-arch=gfx942", "--offload-arch=gfx1201"];

/// The packet log of one case of the fixture, in strict mode.
fn log(case: &str, target: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let program = compile("tests/command/fixtures/hardware_needs.hip", TARGETS);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = clr(&["run", "--device", "cpu", "--strict", "--gpus", "2", "--target", target, "--"]);
    command.arg(program).arg(case).envs(variables.iter().copied());
    command.env("SOFTGPU_PACKET_LOG", log.path()).succeeds();
    fs::read_to_string(log).unwrap().lines().map(str::to_owned).collect()
}

/// The values of a field, in the lines that have `marker`.
fn values<'a>(log: &'a [String], marker: &str, field: &str) -> Vec<&'a str> {
    let fields = log.iter().filter(|line| line.contains(marker)).flat_map(|line| line.split(' '));
    fields.filter_map(|pair| pair.strip_prefix(field)?.strip_prefix('=')).collect()
}

#[test]
fn only_gfx12_acquires_at_system_scope_for_every_dispatch() {
    for (target, scope) in [("gfx1201", "system"), ("gfx1100", "agent"), ("gfx942", "agent")] {
        let log = log("launches", target, &[]);
        for kernel in ["kernel=in_stream", "kernel=in_graph"] {
            assert_eq!(values(&log, kernel, "acquire")[1..], [scope; 2], "{target}, {kernel}");
        }
    }
}

#[test]
fn arguments_and_the_sync_record_are_in_memory_that_the_gpu_caches() {
    let forced = |value| vec![("HIP_FORCE_DEV_KERNARG", value)];
    for (target, variables, of_stream, of_graph) in [
        ("gfx1100", vec![], "host-coarse", "vram-coarse"),
        ("gfx1100", forced("1"), "vram-coarse", "vram-coarse"),
        ("gfx1100", vec![("SOFTGPU_PROFILE", "small-bar")], "host-coarse", "host-coarse"),
        ("gfx942", vec![], "vram-coarse", "vram-coarse"),
        ("gfx942", forced("0"), "host-coarse", "host-coarse"),
    ] {
        let log = log("launches", target, &variables);
        assert_eq!(
            values(&log, "kernel=in_stream", "pool_of_kernargs"),
            [of_stream; 3],
            "{target} {variables:?}"
        );
        assert_eq!(
            values(&log, "kernel=in_graph", "pool_of_kernargs"),
            [of_graph; 3],
            "{target} {variables:?}"
        );
        assert_eq!(values(&log, "kernel=sync_grid", "pool_of_sync_record"), ["vram-coarse"]);
    }
}

#[test]
fn long_branches_of_a_graph_get_a_queue_each() {
    let log = log("branches", "gfx942", &[]);
    assert_eq!(BTreeSet::from_iter(values(&log, "kernel=count_up", "queue")).len(), 3);
}

#[test]
fn a_thread_that_spins_asks_for_no_interrupt() {
    assert_eq!(values(&log("usual_wait", "gfx1100", &[]), "barrier-and", "interrupts"), ["1"]);
    assert_eq!(values(&log("spinning_wait", "gfx1100", &[]), "barrier-and", "interrupts"), ["0"]);
}

#[test]
fn timing_a_kernel_can_leave_the_caches_alone_and_add_no_packet() {
    assert_eq!(values(&log("event_without_fence", "gfx1100", &[]), "barrier-and", "release")[0], "none");
    let log = log("timed_launch", "gfx1100", &[]);
    assert!(log[0].contains("kernel=in_stream"), "{log:#?}");
    assert_eq!(values(&log, "kernel=in_stream", "signal"), ["1"]);
}

#[test]
fn each_copy_takes_the_route_that_is_fastest_on_hardware() {
    // The sizes of the engines' copies, and the kernels.
    for (case, sizes, kernels) in [
        ("pageable_upload", &["3145728,1,1"][..], &[][..]),
        ("pageable_to_pinned", &[], &[]),
        // The first finds out whether the engine takes rect copies.
        ("upload_of_rows", &["4,2,1", "1024,100,1"], &[]),
        ("copy_to_peer", &[], &["copy_16"]),
        ("misaligned_copy", &[], &["copy_unaligned"]),
    ] {
        let log = log(case, "gfx1100", &[]);
        assert_eq!(values(&log, "copy ", "size"), sizes, "{case}");
        assert_eq!(values(&log, "dispatch", "kernel"), kernels, "{case}");
    }
}
