//! Timelines by themselves. Barrier packets stand in for kernels, and one that waits for a signal for one that spins.

use std::sync::Arc;

use platform_pal::hsa::{Packet, Signal};

use super::ring::Ring;
use super::*;
use crate::error::{Error, ErrorKind};
use crate::settings::settings;
use crate::testing::{Gate, Log, device, eventually};

fn open(device: &'static Device) -> Timeline {
    Timeline::open(device, &TimelineOptions::default()).unwrap()
}

fn publish(timeline: Timeline, packet: Packet) {
    // SAFETY: a barrier names only signals, and these tests never free one.
    timeline.encode(|encoder| unsafe { encoder.dispatch(packet, None, false) }).unwrap();
}

/// Occupies the timeline's ring until 0 is stored in the signal.
fn spin_on_ring(timeline: Timeline) -> &'static Signal {
    let signal = Box::leak(Box::new(Signal::polled(timeline.device().runtime().hsa, 1).unwrap()));
    publish(timeline, Packet::barrier(&[signal]));
    signal
}

fn hold_on_host(timeline: Timeline, gate: &Gate) {
    let gate = gate.clone();
    timeline.encode(|encoder| encoder.until(move || gate.is_open())).unwrap();
}

fn run_one_packet(timeline: Timeline) {
    publish(timeline, Packet::barrier(&[]));
    let point = timeline.point().unwrap();
    eventually(|| point.is_reached().unwrap());
}

#[test]
fn a_point_costs_a_fence_only_after_new_work() {
    let timeline = open(device());
    let first = timeline.point().unwrap();
    assert!(first.is_known_reached());
    publish(timeline, Packet::barrier(&[]));
    let second = timeline.point().unwrap();
    assert_eq!(second.number, first.number + 1);
    assert_eq!(timeline.point().unwrap().number, second.number);
    second.wait().unwrap();
    assert!(timeline.is_idle());
}

#[test]
fn a_closed_timeline_is_refused_and_its_points_stay_valid() {
    let device = device();
    let closed = open(device);
    publish(closed, Packet::barrier(&[]));
    let point = closed.point().unwrap();
    closed.close().unwrap();
    let successor = open(device);
    assert_eq!(successor.id().index, closed.id().index);
    assert!(successor.is_open() && !closed.is_open());
    assert_eq!(closed.point().unwrap_err().kind(), ErrorKind::BadHandle);
    assert!(point.is_reached().unwrap());
}

#[test]
fn an_object_is_kept_until_the_work_before_it_has_completed() {
    let timeline = open(device());
    let signal = spin_on_ring(timeline);
    let object = Arc::new(());
    timeline.keep(object.clone()).unwrap();
    assert!(!timeline.point().unwrap().is_reached().unwrap());
    assert_eq!(Arc::strong_count(&object), 2);
    signal.store(0);
    timeline.synchronize().unwrap();
    assert_eq!(Arc::strong_count(&object), 1);
}

#[test]
fn a_long_chain_of_held_timelines_resumes_in_order() {
    const LENGTH: usize = 2000;
    let device = device();
    let gate = Gate::default();
    let log = Log::default();
    let mut last = open(device);
    hold_on_host(last, &gate);
    for index in 0..LENGTH {
        let next = open(device);
        next.wait_for(last.point().unwrap()).unwrap();
        next.host_function(log.writer(index)).unwrap();
        last = next;
    }
    run_one_packet(open(device));
    assert_eq!(log.entries(), []);
    gate.open();
    last.synchronize().unwrap();
    assert_eq!(log.entries(), Vec::from_iter(0..LENGTH));
}

#[test]
fn one_timeline_waits_at_a_gate_and_the_others_take_no_ring() {
    let device = device();
    let [gated, held, follower] = [(); 3].map(|()| open(device));
    let gate = Gate::default();
    let mut ends = Vec::new();
    for timeline in [gated, held] {
        hold_on_host(timeline, &gate);
        publish(timeline, Packet::barrier(&[]));
        ends.push(timeline.point().unwrap());
    }
    follower.wait_for(ends[0]).unwrap();
    publish(follower, Packet::barrier(&[]));
    ends.push(follower.point().unwrap());
    assert_eq!(Vec::from_iter(ends.iter().map(|end| end.slot.has_ring())), [true, false, false]);
    // More than the ring and the usual backlog hold.
    for _ in 0..2 * Ring::usual_size(device).unwrap() {
        publish(gated, Packet::barrier(&[]));
    }
    assert!(ends.iter().all(|end| !end.is_reached().unwrap()));
    gate.open();
    synchronize(device).unwrap();
    assert!(ends.iter().all(|end| end.is_reached().unwrap()));
}

#[test]
fn a_timeline_goes_on_while_every_regular_ring_is_stuck() {
    let device = device();
    let stuck = open(device);
    let signal = spin_on_ring(stuck);
    let awaited = stuck.point().unwrap();
    let mut ends = Vec::new();
    for _ in 0..2 * settings().rings {
        let follower = open(device);
        follower.wait_for(awaited).unwrap();
        publish(follower, Packet::barrier(&[]));
        ends.push(follower.point().unwrap());
    }
    run_one_packet(open(device));
    assert!(ends.iter().all(|end| !end.is_reached().unwrap()));
    signal.store(0);
    eventually(|| ends.iter().all(|end| end.is_reached().unwrap()));
}

#[test]
fn the_thread_that_fills_a_stuck_ring_gets_control_back() {
    let device = device();
    let timeline = open(device);
    let signal = spin_on_ring(timeline);
    for _ in 0..Ring::usual_size(device).unwrap() + 100 {
        publish(timeline, Packet::barrier(&[]));
    }
    signal.store(0);
    run_one_packet(timeline);
}

#[test]
fn an_engine_gets_work_only_when_its_dependencies_have_fired() {
    let device = device();
    let waiting = open(device);
    let signal = spin_on_ring(waiting);
    let log = Log::default();
    let start_copy = |timeline: Timeline, entry| {
        let write = log.writer(entry);
        let start = |_: Option<&Fence>, done: &Fence| {
            write(Ok(()));
            done.signal().store(0);
            Ok(())
        };
        timeline.encode(|encoder| encoder.external(Engine::Copy { to: None, from: Some(0) }, start)).unwrap()
    };
    let late = start_copy(waiting, 1);
    start_copy(open(device), 0).wait().unwrap();
    assert_eq!(log.entries(), [0]);
    signal.store(0);
    late.wait().unwrap();
    assert_eq!(log.entries(), [0, 1]);
}

#[test]
fn work_that_an_engine_refuses_leaves_the_timeline_usable() {
    let timeline = open(device());
    let refuse = |_: Option<&Fence>, _: &Fence| Err(Error::invalid("refused"));
    assert!(timeline.encode(|encoder| encoder.external(Engine::Migration, refuse)).is_err());
    run_one_packet(timeline);
}

#[test]
fn a_host_function_that_blocks_holds_up_no_other() {
    let device = device();
    let gate = Gate::default();
    let blocked = open(device);
    let awaited = gate.clone();
    blocked.host_function(Box::new(move |_| eventually(|| awaited.is_open()))).unwrap();
    let opener = gate.clone();
    open(device).host_function(Box::new(move |_| opener.open())).unwrap();
    blocked.synchronize().unwrap();
    assert!(gate.is_open());
}

#[test]
fn losing_the_device_ends_waits_and_reaches_held_host_functions() {
    let device = device();
    let timeline = open(device);
    hold_on_host(timeline, &Gate::default());
    let has_heard = Gate::default();
    let listener = has_heard.clone();
    let listen = move |outcome: Result<()>| {
        if outcome.is_err() {
            listener.open();
        }
    };
    timeline.host_function(Box::new(listen)).unwrap();
    let point = timeline.point().unwrap();
    device.lose(Error::new(ErrorKind::DeviceFault, "the test says so"));
    assert_eq!(point.wait().unwrap_err().kind(), ErrorKind::DeviceFault);
    eventually(|| has_heard.is_open());
}

#[test]
fn waiting_for_the_device_covers_a_timeline_that_was_closed_without_waiting() {
    let device = device();
    let gate = Gate::default();
    let log = Log::default();
    let timeline = open(device);
    hold_on_host(timeline, &gate);
    timeline.host_function(log.writer(0)).unwrap();
    timeline.close_later().unwrap();
    assert_eq!(pending_points(device, &TimelineKind::ALL).unwrap().len(), 1);
    gate.open();
    synchronize(device).unwrap();
    assert_eq!(log.entries(), [0]);
    assert!(pending_points(device, &TimelineKind::ALL).unwrap().is_empty());
}
