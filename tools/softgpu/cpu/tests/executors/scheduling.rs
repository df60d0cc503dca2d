//! Every work-item runs once, and waves that wait for each other make progress.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use softgpu_cpu::standalone::Launch;

use crate::{KERNELS, in_each_executor, launch};

fn wait_for(flag: &AtomicU32) {
    while flag.load(SeqCst) == 0 {
        thread::yield_now();
    }
}

#[test]
fn each_item_of_a_ragged_grid_runs_once() {
    in_each_executor(|_, module| {
        for grid in [[32, 30, 4], [29, 7, 3], [5, 2, 1]] {
            let mut counts = vec![0u32; 32 * 32 * 4];
            let shape = Launch { grid, group: [8, 3, 2], ..Launch::default() };
            launch(module, "count_items", &shape.pointer(counts.as_mut_ptr())).unwrap();
            for (item, count) in (0..).zip(counts) {
                let inside = item % 32 < grid[0] && item / 32 % 32 < grid[1] && item / 1024 < grid[2];
                assert_eq!(count, inside.into(), "item {item} of {grid:?}");
            }
        }
    });
}

#[test]
fn barriers_wait_for_sleeping_waves_and_not_for_finished_ones() {
    let mut expected: Vec<u32> = (0..256).collect();
    for round in 0..7 {
        (32 * (round + 1)..256)
            .for_each(|item| expected[item] += expected.get(item + 32).copied().unwrap_or(1));
    }
    in_each_executor(|_, module| {
        let mut out = vec![0u32; 256 * 20];
        launch(module, "leave_early", &Launch::new(20, 256).pointer(out.as_mut_ptr())).unwrap();
        assert_eq!(out, expected.repeat(20));
    });
}

#[test]
fn a_wave_may_spin_on_a_later_wave_of_its_group() {
    in_each_executor(|_, module| {
        let mut order = [0u32; 5];
        launch(module, "take_turns", &Launch::new(1, 128).pointer(order.as_mut_ptr())).unwrap();
        assert_eq!(order, [3, 2, 1, 0, 4]);
    });
}

#[test]
fn every_wave_reads_a_broadcast_before_its_word_is_reused() {
    in_each_executor(|_, module| {
        let mut tickets = 1u32;
        let mut sums = [0u32; 128];
        let sharing = Launch::new(1, 128).pointer(&raw mut tickets).pointer(sums.as_mut_ptr());
        launch(module, "share_tickets", &sharing).unwrap();
        assert_eq!(sums, [1 + 2 + 3 + 4 + 5; 128]);
    });
}

#[test]
fn groups_that_wait_for_each_other_all_start() {
    in_each_executor(|_, module| {
        let meetings = [
            ("meet", true, 200u32, 1u32),
            ("meet", false, 24, 1),
            ("meet", false, 12, 0),
            ("meet_spinning", true, 12, 0),
        ];
        for (kernel, cooperative, groups, sleep) in meetings {
            let mut arrived = 0u32;
            let mut seen = vec![0u32; groups as usize];
            let meeting = Launch { cooperative, ..Launch::new(groups, 64) }.pointer(&raw mut arrived);
            let meeting = meeting.pointer(seen.as_mut_ptr()).argument(&groups.to_le_bytes());
            launch(module, kernel, &meeting.argument(&sleep.to_le_bytes())).unwrap();
            assert_eq!(seen, vec![groups; groups as usize]);
        }
    });
}

#[test]
fn kernels_on_many_queues_wait_for_the_host_together() {
    in_each_executor(|_, module| {
        let started = [const { AtomicU32::new(0) }; 5];
        let released = AtomicU32::new(0);
        thread::scope(|scope| {
            for flag in &started {
                let waiting = || Launch::new(6, 1).pointer(flag.as_ptr()).pointer(released.as_ptr());
                scope.spawn(move || launch(module, "answer", &waiting()).unwrap());
                wait_for(flag);
            }
            released.store(1, SeqCst);
        });
        assert_eq!(started.map(AtomicU32::into_inner), [6; 5]);
    });
}

#[test]
fn cancelling_ends_an_endless_kernel() {
    in_each_executor(|_, module| {
        let started = AtomicU32::new(0);
        let endless = Launch::new(1000, 1).pointer(started.as_ptr());
        let cancelled = endless.cancelled.clone();
        thread::scope(|scope| {
            scope.spawn(|| {
                wait_for(&started);
                cancelled.store(true, SeqCst);
            });
            assert_eq!(launch(module, "forever", &endless), Ok(()));
        });
    });
}

#[test]
fn a_recursive_function_runs_from_another_code_object() {
    in_each_executor(|gpu, module| {
        let other = gpu.load(&KERNELS).unwrap();
        let mut out = [0u32; 48];
        let call = Launch { dynamic_scratch: 1024, ..Launch::new(1, 48) }.pointer(out.as_mut_ptr());
        launch(module, "call", &call.argument(&other.address("fibonacci").unwrap().to_le_bytes())).unwrap();
        assert_eq!(out[..], [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89].repeat(4));
    });
}

#[test]
fn a_flat_address_reaches_lds_scratch_or_global_memory() {
    in_each_executor(|_, module| {
        let mut out = [0u32; 128];
        launch(module, "through_flat", &Launch::new(1, 63).pointer(out.as_mut_ptr())).unwrap();
        assert_eq!(out[..63], [700, 70, 7].repeat(21));
    });
}
