//! The one thread that takes the packets of all queues to an engine with streams, and polls its fences.
//!
//! A call to a card's driver costs twice as much when threads take turns at it, and waking a thread costs more than
//! a launch. So one thread does all that cannot block. For anything that may, such as compiling a kernel or waiting
//! for the host, it hands the queue's processor to that queue's own thread, which hands it back afterwards.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use spinner::Spinner;

use super::ahead::Turn;
use super::{Halt, Processor, guarded};
use crate::completions::FENCE_POLL_PERIOD;
use crate::wakeup::{self, WaitPolicy};
use crate::{Device, Result, lock, os};

/// How long the thread stays awake after the last packet or fence. A launch that finds it asleep takes ten times as
/// long, since the core has lost its caches too. OpenMP's runtimes keep their threads awake for like reasons.
const LINGER: Duration = Duration::from_millis(100);
/// With fewer cores, the program needs them all.
const CORES_TO_LINGER: usize = 4;

#[derive(Default)]
pub struct Feeder {
    started: OnceLock<Result<()>>,
    arrivals: Mutex<Vec<FedQueue>>,
    has_arrivals: AtomicBool,
}

/// A queue's processor, and the channel to that queue's own thread.
struct FedQueue {
    processor: Box<Processor>,
    own_thread: Sender<HandOver>,
}

/// A processor that may have to block, or that the feeder has found must halt.
type HandOver = (FedQueue, Option<Halt>);

/// Starts the queue's own thread, which ends when the queue has halted.
pub fn start(processor: Processor) -> Result<JoinHandle<()>> {
    let device = processor.device;
    device.start_feeder()?;
    let (own_thread, hand_overs) = mpsc::channel();
    let thread = os::spawn("queue", move || serve_hand_overs(device, &hand_overs))?;
    device.give_to_feeder(FedQueue { processor: Box::new(processor), own_thread });
    Ok(thread)
}

fn serve_hand_overs(device: &Device, hand_overs: &Receiver<HandOver>) {
    let mut spin = Duration::ZERO;
    while let Some((mut fed, halt)) = receive(hand_overs, spin) {
        let processor = &mut *fed.processor;
        let first = processor.index;
        let outcome = match halt {
            Some(halt) => Err(halt),
            None => guarded(|| processor.take_blocking_turn()),
        };
        if let Err(halt) = outcome {
            let halt = processor.catch_up_before(halt);
            return processor.halt(halt);
        }
        // One packet that needs this thread is likely to be followed by another.
        spin = if processor.index == first { Duration::ZERO } else { device.spin };
        device.give_to_feeder(fed);
    }
}

fn receive(hand_overs: &Receiver<HandOver>, spin: Duration) -> Option<HandOver> {
    Spinner::start(spin).until(|| hand_overs.try_recv().ok()).or_else(|| hand_overs.recv().ok())
}

/// The state of the feeder's thread.
struct FeederLoop {
    device: &'static Device,
    queues: Vec<FedQueue>,
    /// See [`Device::completion_counts`].
    seen: [u64; 2],
    /// Whether the last round left a fence or a barrier waiting, which change without waking the feeder.
    must_poll: bool,
}

impl Device {
    pub(crate) fn start_feeder(&'static self) -> Result<()> {
        *self.queues.feeder.started.get_or_init(|| os::spawn("feeder", || self.feed()).map(drop))
    }

    fn give_to_feeder(&self, fed: FedQueue) {
        lock(&self.queues.feeder.arrivals).push(fed);
        self.queues.feeder.has_arrivals.store(true, SeqCst);
        self.completions.wakeup.notify();
    }

    fn feed(&'static self) {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let linger = if cores >= CORES_TO_LINGER { LINGER } else { self.spin };
        let wakeup = &self.completions.wakeup;
        let mut state = FeederLoop { device: self, queues: Vec::new(), seen: [0; 2], must_poll: false };
        loop {
            let spinner = Spinner::start(linger);
            let mut has_moved = wakeup::spin(&spinner, || state.run_round(false).then_some(())).is_some();
            while !has_moved {
                let polled = state.must_poll;
                let asleep = WaitPolicy {
                    spin: Duration::ZERO,
                    poll: polled.then_some(FENCE_POLL_PERIOD),
                    timeout: None,
                };
                wakeup.wait(asleep, || {
                    has_moved = state.run_round(true);
                    (has_moved || state.must_poll != polled).then_some(())
                });
            }
        }
    }
}

impl FeederLoop {
    /// Gives each queue a turn, and says whether anything has moved.
    fn run_round(&mut self, has_stopped_spinning: bool) -> bool {
        let feeder = &self.device.queues.feeder;
        if feeder.has_arrivals.load(SeqCst) && feeder.has_arrivals.swap(false, SeqCst) {
            self.queues.append(&mut lock(&feeder.arrivals));
        }
        self.device.poll_completions();
        let mut has_moved = false;
        self.must_poll = false;
        let mut index = 0;
        while let Some(fed) = self.queues.get_mut(index) {
            match guarded(|| fed.processor.take_turn(has_stopped_spinning)) {
                Ok(Turn::Idle) => {}
                Ok(Turn::Waiting) => self.must_poll = true,
                Ok(Turn::Moved) => has_moved = true,
                outcome @ (Ok(Turn::MayBlock) | Err(_)) => {
                    let fed = self.queues.remove(index);
                    // That thread lives until it has halted the processor.
                    let _ = fed.own_thread.clone().send((fed, outcome.err()));
                    continue;
                }
            }
            index += 1;
        }
        let counts @ [posted, passed] = self.device.completion_counts();
        self.must_poll |= posted != passed;
        has_moved |= counts != self.seen;
        self.seen = counts;
        has_moved
    }
}
