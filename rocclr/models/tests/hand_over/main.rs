//! The hand-over of held work and of rings, through the core's own timelines.
//!
//! The GPU and the watcher are no threads here. They do one round of their work when a thread of the model asks, and
//! at the end as many as get anything done. So a wake-up that was lost shows as work that never ran.
#![allow(dead_code, unused_imports, reason = "the models use a part of the files")]

extern crate self as platform_pal;

#[path = "../models/error.rs"]
mod error;
#[path = "../../../src/handles.rs"]
mod handles;
#[path = "../models/sync.rs"]
mod locks;

mod device;
mod hsa;
mod queue;
mod sync;

use std::time::Duration;

use device::{Device, settings};
use hsa::{Packet, Signal};
use loom::thread::spawn;
use queue::{Point, Timeline, TimelineOptions};

/// Runs `body` on a device with one regular ring, on which each wait for a ring seems to have lasted `stuck_for`.
fn model(stuck_for: Duration, body: impl Fn(&'static Device) + Send + Sync + 'static) {
    sync::ELAPSED.set(stuck_for);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.max_branches = 10_000;
    builder.check(move || body(Device::new()));
}

fn open(device: &'static Device) -> Timeline {
    Timeline::open(device, &TimelineOptions::default()).unwrap()
}

fn launch(timeline: Timeline, packet: Packet) -> Point {
    // SAFETY: these packets name nothing that is ever freed.
    timeline.encode(|encoder| unsafe { encoder.dispatch(packet, None, false) }).unwrap();
    timeline.point().unwrap()
}

fn round(device: &'static Device) -> bool {
    device.gpu.run() | device.watcher.look()
}

/// The kernels that have run once nothing more can happen.
fn settle(device: &'static Device) -> Vec<u32> {
    while round(device) {}
    device.gpu.kernels_run()
}

#[test]
fn work_that_is_submitted_while_a_timeline_resumes_runs_once_and_in_order() {
    model(Duration::ZERO, |device| {
        let timeline = open(device);
        timeline.host_function(Box::new(drop)).unwrap();
        launch(timeline, Packet::kernel(1));
        let resumer = spawn(move || round(device));
        let end = launch(timeline, Packet::kernel(2));
        resumer.join().unwrap();
        assert_eq!(settle(device), [1, 2]);
        assert!(end.is_reached().unwrap());
    });
}

#[test]
fn a_timeline_that_follows_one_while_it_resumes_is_resumed_too() {
    model(Duration::ZERO, |device| {
        let leader = open(device);
        let follower = open(device);
        leader.host_function(Box::new(drop)).unwrap();
        let awaited = launch(leader, Packet::kernel(1));
        let resumer = spawn(move || round(device));
        follower.wait_for(awaited).unwrap();
        let end = launch(follower, Packet::kernel(2));
        resumer.join().unwrap();
        assert_eq!(settle(device), [1, 2]);
        assert!(end.is_reached().unwrap());
    });
}

#[test]
fn a_ring_changes_hands_while_its_holder_submits() {
    // Before and after holders are asked to yield.
    for stuck_for in [Duration::ZERO, Duration::from_millis(2)] {
        model(stuck_for, |device| {
            let holder = open(device);
            let other = open(device);
            launch(holder, Packet::kernel(1));
            let rival = spawn(move || {
                let end = launch(other, Packet::kernel(2));
                round(device);
                end
            });
            let ends = [launch(holder, Packet::kernel(3)), rival.join().unwrap()];
            assert!(matches!(settle(device)[..], [1, 2, 3] | [1, 3, 2]));
            assert!(ends.iter().all(|end| end.is_reached().unwrap()));
        });
    }
}

#[test]
fn work_gets_past_a_kernel_that_spins_and_a_timeline_that_waits_for_that() {
    model(Duration::from_secs(1), |device| {
        let [spinning, follower, free] = [(); 3].map(|()| open(device));
        let flag = Signal::polled(&hsa::Hsa, 1).unwrap();
        let awaited = launch(spinning, Packet::kernel(1).ending_with(&flag));
        let following = spawn(move || {
            follower.wait_for(awaited).unwrap();
            launch(follower, Packet::kernel(2));
        });
        launch(free, Packet::kernel(3));
        following.join().unwrap();
        assert_eq!(settle(device), [3]);
        flag.store(0);
        assert_eq!(settle(device), [3, 1, 2]);
    });
}
