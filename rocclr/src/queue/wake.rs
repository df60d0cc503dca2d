//! What is left to do when a timeline's lock has been released, or when something that was awaited has happened.

use std::any::Any;
use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::backlog::Backlog;
use super::fence::Fence;
use super::ring_pool::RingPool;
use super::step::HostFunction;
use super::timeline::Slot;
use super::watcher::Watcher;
use super::workers::Job;

pub enum Wake {
    /// A held timeline may go on.
    Resume(&'static Slot),
    /// What a timeline's gate stands for has happened.
    OpenGate(&'static Slot, Arc<Fence>),
    /// A timeline has joined this pool's line.
    HandOver(&'static RingPool),
    /// A timeline is held until there is room on its ring.
    AwaitRoom(&'static Slot),
    /// A timeline has got to host functions, and is held until they have returned.
    HostFunctions(&'static Slot, Vec<HostFunction>),
    /// This fence is now published, and the job is to run when it fires.
    AwaitFence(&'static Watcher, Arc<Fence>, Job),
    Job(&'static Watcher, Job),
}

pub type Wakes = SmallVec<[Wake; 2]>;

#[derive(Default)]
pub struct AfterUnlock {
    pub wakes: Wakes,
    /// Objects whose work has completed. Dropping one may take any lock, or call a tracer.
    pub released: Vec<Arc<dyn Any + Send + Sync>>,
    pub must_wait_for_backlog: bool,
}

thread_local! {
    /// The timeline whose host function this thread is running.
    static HOST_FUNCTION_OF: Cell<Option<&'static Slot>> = const { Cell::new(None) };
}

pub fn is_in_host_function_of(slot: &Slot) -> bool {
    HOST_FUNCTION_OF.get().is_some_and(|running| ptr::eq(running, slot))
}

/// Runs the wakes and all that they lead to. It loops where it could recurse, since a chain of timelines that wait
/// for each other can be as long as the program likes. It never blocks.
pub fn run(mut wakes: Wakes) {
    let mut next = Wakes::new();
    while !wakes.is_empty() {
        for wake in wakes.drain(..) {
            match wake {
                Wake::Resume(slot) => slot.resume(None, &mut next),
                Wake::OpenGate(slot, gate) => {
                    gate.signal().store(0);
                    next.extend(slot.with_backlog(Backlog::forget_gate));
                }
                Wake::HandOver(pool) => pool.hand_over(&mut next),
                Wake::AwaitRoom(slot) => {
                    let has_room = move || slot.with_backlog(Backlog::scarce_room).is_none();
                    slot.wake_when(has_room, Wake::Resume(slot));
                }
                Wake::HostFunctions(slot, functions) => {
                    slot.watcher.run_on_worker(Box::new(move || run_host_functions(slot, functions)));
                }
                Wake::AwaitFence(watcher, fence, job) => watcher.await_fence(fence, Wake::Job(watcher, job)),
                Wake::Job(watcher, job) => watcher.run_on_worker(job),
            }
        }
        std::mem::swap(&mut wakes, &mut next);
    }
}

/// Runs host functions, and on the same thread those that have come straight after them meanwhile.
fn run_host_functions(slot: &'static Slot, mut functions: Vec<HostFunction>) {
    while !functions.is_empty() {
        HOST_FUNCTION_OF.set(Some(slot));
        for function in functions.drain(..) {
            function(slot.device.check());
            slot.host_functions_run.fetch_add(1, Ordering::Relaxed);
        }
        HOST_FUNCTION_OF.set(None);
        let mut wakes = Wakes::new();
        slot.resume(None, &mut wakes);
        let own = wakes.iter().position(|wake| matches!(wake, Wake::HostFunctions(..)));
        if let Some(Wake::HostFunctions(_, next)) = own.map(|position| wakes.remove(position)) {
            functions = next;
        }
        run(wakes);
    }
}
