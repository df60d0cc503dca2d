use std::fs;

use crate::{Expect, clr, compile};

const PLANTED: &str = "tests/command/fixtures/planted.hip";

/// What `clr check` printed, and its exit status.
fn check(flags: &[&str], case: &str) -> (String, i32) {
    let output =
        clr(&["check"]).args(flags).arg("--").arg(compile(PLANTED, &["-g"])).arg(case).output().unwrap();
    (String::from_utf8(output.stderr).unwrap(), output.status.code().unwrap())
}

/// The case has one finding, whose report holds each of `parts`. `@name` stands for the line that is marked so.
#[track_caller]
fn finds(case: &str, parts: &[&str]) {
    let source = fs::read_to_string(clr_tests::root().join(PLANTED)).unwrap();
    let (report, status) = check(&[], case);
    assert!(status == 1 && report.contains("clr: 1 finding ("), "{case} ended with {status}:\n{report}");
    for part in parts {
        let line = source.lines().position(|line| line.ends_with(&format!("// {part}")));
        let wanted = line.map_or(part.to_string(), |index| format!("planted.hip:{} in", index + 1));
        assert!(report.contains(&wanted), "{case} lacks {wanted:?}:\n{report}");
    }
}

#[test]
fn global_memory_is_bounded_to_the_byte() {
    finds(
        "write_past_the_end",
        &[
            "out of bounds: a write of 4 bytes at offset 400 of 400 bytes",
            "by thread (20, 0, 0) of block (2, 0, 0) in fill(int*, int)",
            "@fill",
            "in device memory at 0x",
            "@allocate",
        ],
    );
    finds(
        "read_one_byte_too_far",
        &["a read of 1 byte at offset 10 of 10 bytes", "thread (9, 0, 0)", "@copy_bytes"],
    );
    finds(
        "read_before_the_start",
        &["at offset -1 of 10 bytes", "pinned", "thread (0, 0, 0)", "@copy_bytes"],
    );
    finds("overrun_a_reused_block", &["at offset 360 of 360 bytes", "thread (90, 0, 0)", "@fill"]);
    finds("write_past_a_variable", &["at offset 32 of 32 bytes", "in the variable table", "@table"]);
    finds("write_to_pageable_memory", &["not memory that a GPU can reach", "@fill"]);
}

#[test]
fn lds_and_scratch_are_bounded() {
    finds(
        "read_past_the_lds",
        &["out of bounds: a read of 4 bytes at offset 256 of 256 bytes of LDS", "@lds_read"],
    );
    finds("write_past_the_scratch", &["out of bounds: a write of 4 bytes", "bytes of scratch", "@scratch"]);
}

#[test]
fn freed_memory_says_where_it_was_freed() {
    finds(
        "use_after_free",
        &["use after free: a write of 4 bytes at offset 0 of 16 bytes", "@fill", "@free"],
    );
    finds("use_after_a_queued_free", &["use after free: a write", "@fill", "@queued_free"]);
}

#[test]
fn uninitialised_memory_is_followed_through_copies() {
    finds(
        "compute_with_half_a_pair",
        &["uninitialised memory: a read of 8 bytes at offset 24", "thread (3, 0, 0)", "@sum_pairs"],
    );
    finds(
        "read_what_an_engine_copied",
        &["uninitialised memory: a read of 8 bytes at offset 24", "@sum_pairs"],
    );
    finds("count_from_nothing", &["uninitialised memory: an atomic update", "@count"]);
    finds("read_unwritten_lds", &["uninitialised memory: a read of 4 bytes at offset 252", "@lds_read"]);
}

#[test]
fn lds_races_name_both_accesses() {
    finds("miss_a_barrier", &["LDS race", "no barrier between", "@lds_write", "@lds_read"]);
    finds("race_within_a_wave", &["LDS race: a write", "thread (1, 0, 0)", "@lose_updates"]);
}

#[test]
fn streams_race_whichever_of_them_wins() {
    finds("race_between_kernels", &["race between streams", "at offset 0 of 8 bytes", "@fill", "@sum_pairs"]);
    finds("race_with_a_copy", &["race between streams", "a copy or a fill", "@fill"]);
}

#[test]
fn leaks_are_summed_by_place_and_can_be_ignored() {
    finds("leak", &["leak: 300 bytes of device memory in 3 allocations", "@leak"]);
    assert_eq!(check(&["--ignore", "leaks,bounds"], "leak"), ("clr: no findings\n".into(), 0));
}

#[test]
fn correct_code_has_no_findings() {
    assert_eq!(check(&[], "correct_code"), ("clr: no findings\n".into(), 0));
}

#[test]
fn an_opencl_buffer_may_be_released_under_its_kernel() {
    let program = crate::compile("tests/command/fixtures/released_early.c", &[]);
    let output = clr(&["check", "--"]).arg(program).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "clr: no findings\n");
}

#[test]
fn the_program_keeps_its_failure() {
    assert_eq!(clr(&["check", "--", "sh", "-c", "exit 7"]).fails_with(&["no kernel ran"]), 7);
    assert_eq!(clr(&["check", "--", "/no/such prógram"]).fails_with(&["cannot run /no/such prógram"]), 127);
}
