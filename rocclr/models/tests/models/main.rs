//! The core's own source files, compiled against loom's locks and atomics and a stand-in for HSA.
#![allow(dead_code, reason = "each model uses a part of the files")]

extern crate self as platform_pal;

#[path = "../../../src/queue/fence.rs"]
mod fence;
#[path = "../../../src/handles.rs"]
mod handles;
#[path = "../../../src/queue/inbox.rs"]
mod inbox;
#[path = "../../../src/queue/progress.rs"]
mod progress;

mod device;
mod error;
mod hsa;
mod sync;

use device::Device;
use fence::Fence;
use handles::Table;
use inbox::Inbox;
use loom::cell::UnsafeCell;
use loom::thread::{spawn, yield_now};
use progress::{Progress, Retired};
use sync::Arc;

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(body);
}

#[test]
fn a_signal_returns_to_the_pool_only_after_its_last_holder() {
    model(|| {
        let device = Device::new();
        let fence = Arc::new(Fence::new(device, true).unwrap());
        fence.signal().fire();
        let holders = [fence.clone(), fence].map(|fence| spawn(move || assert!(fence.has_fired())));
        let next = Fence::new(device, true).unwrap();
        holders.into_iter().for_each(|holder| holder.join().unwrap());
        assert!(!next.has_fired());
    });
}

#[test]
fn a_timeline_does_not_rearm_a_fence_that_another_stream_waits_for() {
    model(|| {
        let mut progress = Progress::new(Device::new());
        let fence = progress.new_fence().unwrap();
        progress.issue(fence.clone(), None);
        let signal = fence.signal().clone();
        let gpu = spawn(move || signal.fire());
        // It would never return from a fence that was armed again first.
        let waiter = spawn(move || {
            while !fence.has_fired() {
                yield_now()
            }
        });
        progress.advance(drop);
        let next = progress.new_fence().unwrap();
        gpu.join().unwrap();
        waiter.join().unwrap();
        assert!(!next.has_fired());
    });
}

#[test]
fn what_a_packet_names_is_released_once_and_after_its_fence() {
    struct Memory(UnsafeCell<u32>);
    // SAFETY: loom fails the test if two accesses are not ordered.
    unsafe impl Sync for Memory {}

    model(|| {
        let mut progress = Progress::new(Device::new());
        let work = [(); 2].map(|()| {
            let memory = std::sync::Arc::new(Memory(UnsafeCell::new(0)));
            let fence = progress.new_fence().unwrap();
            progress.retire(Retired::Object(Arc::from_std(std::sync::Arc::new(memory.clone()))));
            progress.issue(fence.clone(), None);
            (memory, fence.signal().clone())
        });
        let gpu = spawn(move || {
            for (memory, signal) in work {
                memory.0.with(|_| ());
                signal.fire();
            }
        });
        let mut released = 0;
        while progress.completed() < 2 {
            progress.advance(|item| {
                let Retired::Object(object) = item else { panic!("only objects were retired") };
                object.downcast_ref::<std::sync::Arc<Memory>>().unwrap().0.with_mut(|_| released += 1);
            });
            assert_eq!(released, progress.completed());
            yield_now();
        }
        gpu.join().unwrap();
    });
}

#[test]
fn a_handle_names_its_own_object_or_none_and_is_removed_once() {
    model(|| {
        let table = Arc::new(Table::new());
        let old = table.insert("old").unwrap();
        let remover = table.clone();
        let replacer = table.clone();
        let remover = spawn(move || remover.remove(old));
        let replacer = spawn(move || (replacer.remove(old), replacer.insert("new").unwrap()));
        assert!(table.lock(old).is_none_or(|object| *object == "old"));
        let (removed, new) = replacer.join().unwrap();
        assert_eq!(removed.xor(remover.join().unwrap()), Some("old"));
        assert!(table.lock(old).is_none());
        assert_eq!(*table.lock(new).unwrap(), "new");
    });
}

#[test]
fn the_watcher_hears_of_an_entry_even_if_another_thread_takes_it_from_the_inbox() {
    model(|| {
        let inbox = Arc::new(Inbox::new());
        let submitter = inbox.clone();
        let helper = inbox.clone();
        let submitter = spawn(move || submitter.push(Some(())));
        let helper = spawn(move || helper.take_items());
        // loom fails the test if this sleeps for good.
        while !inbox.take_news() {
            inbox.sleep(None);
        }
        submitter.join().unwrap();
        assert_eq!(helper.join().unwrap().len() + inbox.take_items().len(), 1);
    });
}
