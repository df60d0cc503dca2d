//! The core's own source files, compiled against loom's locks and atomics and a stand-in for HSA.
#![allow(dead_code, reason = "each model uses a part of the files")]

extern crate self as platform_pal;

#[path = "../../../src/stream/fence.rs"]
mod fence;
#[path = "../../../src/handles.rs"]
mod handles;
#[path = "../../../src/stream/timeline.rs"]
mod timeline;
#[path = "../../../src/stream/writer.rs"]
mod writer;

mod device;
mod hsa;
mod sync;

use device::{Device, Error, ErrorKind, Result};
use fence::Fence;
use handles::Table;
use hsa::{Packet, Queue};
use loom::cell::UnsafeCell;
use loom::thread::spawn;
use sync::Arc;
use timeline::{Retired, Timeline};
use writer::Writer;

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(body);
}

#[test]
fn writers_that_crowd_a_ring_overwrite_and_lose_nothing() {
    model(|| {
        let writer = Arc::new(Writer::new(Device::new(), Queue::default()));
        // SAFETY: these packets name nothing.
        let publish = |writer: &Writer, packet| _ = unsafe { writer.publish(&[Packet(packet)]) };
        let filled = Queue::SIZE - 1;
        (0..filled).for_each(|packet| publish(&writer, packet));
        let busy = writer.device.busy.lock();
        let first = writer.clone();
        let first = spawn(move || publish(&first, 100));
        let second = writer.clone();
        let second = spawn(move || publish(&second, 200));
        // Two slots are enough for both, of which one must reuse a slot.
        let mut seen = vec![writer.queue.process(), writer.queue.process()];
        drop(busy);
        first.join().unwrap();
        second.join().unwrap();
        seen.extend((0..filled).map(|_| writer.queue.process()));
        seen[filled as usize..].sort();
        assert_eq!(seen, (0..filled).chain([100, 200]).collect::<Vec<_>>());
    });
}

#[test]
fn a_signal_returns_to_the_pool_only_after_its_last_holder() {
    model(|| {
        let device = Device::new();
        let fence = Arc::new(Fence::new(device).unwrap());
        fence.signal().fire();
        let holders = [fence.clone(), fence].map(|fence| spawn(move || assert!(fence.has_fired(device))));
        let next = Fence::new(device).unwrap();
        holders.into_iter().for_each(|holder| holder.join().unwrap());
        assert!(!next.has_fired(device));
    });
}

#[test]
fn a_timeline_does_not_rearm_a_fence_that_another_stream_waits_for() {
    model(|| {
        let (device, mut timeline) = (Device::new(), Timeline::default());
        let fence = timeline.new_fence(device).unwrap();
        timeline.issue(fence.clone(), None);
        let signal = fence.signal().clone();
        let gpu = spawn(move || signal.fire());
        // It would never return from a fence that was armed again first.
        let waiter = spawn(move || fence.wait(device).unwrap());
        timeline.advance(device, drop);
        let next = timeline.new_fence(device).unwrap();
        gpu.join().unwrap();
        waiter.join().unwrap();
        assert!(!next.has_fired(device));
    });
}

#[test]
fn what_a_packet_names_is_released_once_and_after_its_fence() {
    struct Memory(UnsafeCell<u32>);
    // SAFETY: loom fails the test if two accesses are not ordered.
    unsafe impl Sync for Memory {}

    model(|| {
        let (device, mut timeline) = (Device::new(), Timeline::default());
        let work = [(); 2].map(|()| {
            let (memory, fence) =
                (std::sync::Arc::new(Memory(UnsafeCell::new(0))), timeline.new_fence(device).unwrap());
            timeline.retire(Retired::Object(Arc::from_std(std::sync::Arc::new(memory.clone()))));
            timeline.issue(fence.clone(), None);
            (memory, fence.signal().clone())
        });
        let gpu = spawn(move || {
            for (memory, signal) in work {
                memory.0.with(|_| ());
                signal.fire();
            }
        });
        let mut released = 0;
        while timeline.completed() < 2 {
            timeline.advance(device, |item| {
                let Retired::Object(object) = item else { panic!("only objects were retired") };
                object.downcast_ref::<std::sync::Arc<Memory>>().unwrap().0.with_mut(|_| released += 1);
            });
            assert_eq!(released, timeline.completed());
            loom::thread::yield_now();
        }
        gpu.join().unwrap();
    });
}

#[test]
fn a_handle_names_its_own_object_or_none_and_is_removed_once() {
    model(|| {
        let table = Arc::new(Table::new());
        let old = table.insert("old").unwrap();
        let (remover, replacer) = (table.clone(), table.clone());
        let remover = spawn(move || remover.remove(old));
        let replacer = spawn(move || (replacer.remove(old), replacer.insert("new").unwrap()));
        assert!(table.lock(old).is_none_or(|object| *object == "old"));
        let (removed, new) = replacer.join().unwrap();
        assert_eq!(removed.xor(remover.join().unwrap()), Some("old"));
        assert!(table.lock(old).is_none());
        assert_eq!(*table.lock(new).unwrap(), "new");
    });
}
