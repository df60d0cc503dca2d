//! What a stream adds to its timeline.

use std::sync::atomic::{AtomicU32, Ordering};

use platform_pal::hsa::Grain;

use super::*;
use crate::error::ErrorKind;
use crate::memory::{Extent, Place};
use crate::testing::{Gate, Log, device, eventually};
use crate::transfer::{Fill, MemoryCopy};

fn stream(device: &'static Device, kind: StreamKind) -> Stream {
    Stream::new(device, StreamOptions { kind, ..StreamOptions::default() }).unwrap()
}

fn hold(stream: Stream) -> Gate {
    let gate = Gate::default();
    let awaited = gate.clone();
    stream.submit(Command::Host(Box::new(move |_| eventually(|| awaited.is_open())))).unwrap();
    gate
}

fn submit_value(stream: Stream, operation: Result<ValueOperation>) {
    stream.submit(Command::Task(Arc::new(ValueBatch(vec![operation.unwrap()])))).unwrap();
}

#[test]
fn the_default_stream_and_blocking_streams_take_turns() {
    let device = device();
    let default = Stream::default_of(device).unwrap();
    let [first, second] = [(); 2].map(|()| stream(device, StreamKind::Blocking));
    let log = Log::default();
    let gate = hold(first);
    for (entry, stream) in [first, default, second, default].into_iter().enumerate() {
        stream.submit(Command::Host(log.writer(entry))).unwrap();
    }
    gate.open();
    default.synchronize().unwrap();
    assert_eq!(log.entries(), [0, 1, 2, 3]);
}

#[test]
fn no_other_pair_of_streams_is_ordered() {
    use StreamKind::{Blocking, Default, Independent};
    for kinds in
        [[Default, Independent], [Independent, Default], [Blocking, Blocking], [Blocking, Independent]]
    {
        let device = device();
        let [held, free] = kinds.map(|kind| stream(device, kind));
        let log = Log::default();
        let gate = hold(held);
        held.submit(Command::Host(log.writer(1))).unwrap();
        free.submit(Command::Host(log.writer(0))).unwrap();
        free.synchronize().unwrap();
        gate.open();
        held.synchronize().unwrap();
        assert_eq!(log.entries(), [0, 1], "{kinds:?}");
    }
}

#[test]
fn a_destroyed_stream_is_refused_and_takes_its_branches_with_it() {
    let device = device();
    let options = StreamOptions { priority: Priority::High, ..StreamOptions::default() };
    let stream = Stream::new(device, options).unwrap();
    let branch = stream.branch(device, 1).unwrap();
    assert_eq!(stream.branch(device, 1).unwrap(), branch);
    assert_eq!(branch.options().unwrap().priority, Priority::High);
    assert_eq!(Stream::all(device).len(), 3);
    stream.destroy().unwrap();
    assert_eq!(Stream::all(device), []);
    assert_eq!(stream.synchronize().unwrap_err().kind(), ErrorKind::BadHandle);
    assert_eq!(stream.destroy().unwrap_err().kind(), ErrorKind::BadHandle);
}

#[test]
fn a_wait_for_a_word_ends_with_the_write_that_meets_it() {
    let device = device();
    let words = [device.allocate_pinned(4, Grain::Fine, 0), device.allocate(4, Grain::Coarse, 0)];
    for word in words.map(Result::unwrap) {
        let [waiter, writer] = [(); 2].map(|()| stream(device, StreamKind::Independent));
        let write = |value| {
            submit_value(writer, ValueOperation::write(word.address, Width::Bits32, value));
            writer.synchronize().unwrap();
        };
        write(0);
        submit_value(waiter, ValueOperation::wait(word.address, Width::Bits32, Condition::AtLeast, 2, 0xff));
        let end = waiter.point().unwrap();
        write(0x101);
        assert!(!end.is_reached().unwrap());
        write(3);
        eventually(|| end.is_reached().unwrap());
    }
}

#[test]
fn a_kernel_a_copy_engine_and_a_host_function_keep_their_order() {
    // Too large for a kernel to download.
    const SIZE: usize = 1 << 20;
    let device = device();
    let stream = stream(device, StreamKind::Independent);
    let on_device = device.allocate(SIZE, Grain::Coarse, 0).unwrap();
    let on_host = device.allocate_pinned(SIZE, Grain::Fine, 0).unwrap();
    let last_word = on_host.address + SIZE - 4;
    let from = Place::linear(on_device.address);
    let sum = Arc::new(AtomicU32::new(0));
    let gate = hold(stream);
    for value in 1..=10_u32 {
        let fill = Fill::new(from, Extent::linear(SIZE), &value.to_le_bytes()).unwrap();
        // SAFETY: both ends are allocations of the runtime.
        let copy =
            unsafe { MemoryCopy::new(Place::linear(on_host.address), from, Extent::linear(SIZE)) }.unwrap();
        let sum = sum.clone();
        // SAFETY: the word is in pinned memory, which nothing writes while the host function runs.
        let add = move |_| _ = sum.fetch_add(unsafe { *(last_word as *const u32) }, Ordering::Relaxed);
        stream.submit(Command::Fill(&fill)).unwrap();
        stream.submit(Command::Copy(&copy)).unwrap();
        stream.submit(Command::Host(Box::new(add))).unwrap();
    }
    gate.open();
    stream.synchronize().unwrap();
    assert_eq!(sum.load(Ordering::Relaxed), 55);
}
