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
use std::time::{Duration, Instant};

use super::ahead::Turn;
use super::{Halt, Processor, guarded};
use crate::completions::NAP;
use crate::signal::Patience;
use crate::{Device, Result, lock, os};

/// How long the thread stays awake after the last packet or fence. A launch that finds it asleep takes ten times as
/// long, since the core has lost its caches too. OpenMP's runtimes keep their threads awake for like reasons.
const LINGER: Duration = Duration::from_millis(100);
/// With fewer cores, the program needs them all.
const CORES_TO_LINGER: usize = 4;

#[derive(Default)]
pub struct Feeder {
    started: OnceLock<Result<()>>,
    arrivals: Mutex<Vec<Station>>,
    has_arrivals: AtomicBool,
}

/// A processor, and the way to its own thread.
struct Station {
    processor: Box<Processor>,
    own_thread: Sender<HandOver>,
}

/// A processor that may have to block, or that the feeder has found must halt.
type HandOver = (Station, Option<Halt>);

/// Starts the queue's own thread, which ends when the queue has halted.
pub fn start(processor: Processor) -> Result<JoinHandle<()>> {
    let device = processor.device;
    device.start_feeder()?;
    let (own_thread, hand_overs) = mpsc::channel();
    let thread = os::spawn("queue", move || serve_hand_overs(device, &hand_overs))?;
    device.give_to_feeder(Station { processor: Box::new(processor), own_thread });
    Ok(thread)
}

fn serve_hand_overs(device: &Device, hand_overs: &Receiver<HandOver>) {
    let mut spin = Duration::ZERO;
    while let Some((mut station, halt)) = receive(hand_overs, spin) {
        let processor = &mut *station.processor;
        let first = processor.index;
        if let Some(halt) = halt.or_else(|| guarded(|| processor.take_blocking_turn()).err()) {
            let halt = processor.catch_up_before(halt);
            return processor.halt(halt);
        }
        // One packet that needs this thread is likely to be followed by another.
        spin = if processor.index == first { Duration::ZERO } else { device.spin };
        device.give_to_feeder(station);
    }
}

fn receive(hand_overs: &Receiver<HandOver>, spin: Duration) -> Option<HandOver> {
    let start = Instant::now();
    while start.elapsed() < spin {
        if let Ok(hand_over) = hand_overs.try_recv() {
            return Some(hand_over);
        }
        thread::yield_now();
    }
    hand_overs.recv().ok()
}

/// What the feeder's thread keeps.
struct Rounds {
    device: &'static Device,
    stations: Vec<Station>,
    /// See [`Device::completion_counts`].
    seen: [u64; 2],
    /// Whether the last round left something that can change without a bell.
    must_poll: bool,
}

impl Device {
    pub(crate) fn start_feeder(&'static self) -> Result<()> {
        *self.queues.feeder.started.get_or_init(|| os::spawn("feeder", || self.feed()).map(drop))
    }

    fn give_to_feeder(&self, station: Station) {
        lock(&self.queues.feeder.arrivals).push(station);
        self.queues.feeder.has_arrivals.store(true, SeqCst);
        self.completions.bell.ring();
    }

    fn feed(&'static self) {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let linger = if cores >= CORES_TO_LINGER { LINGER } else { self.spin };
        let bell = &self.completions.bell;
        let mut rounds = Rounds { device: self, stations: Vec::new(), seen: [0; 2], must_poll: false };
        loop {
            let awake = Patience { spin: linger, poll: None, timeout: Some(linger) };
            let mut has_moved = bell.wait(awake, || rounds.go_round(false).then_some(())).is_some();
            while !has_moved {
                let polled = rounds.must_poll;
                let asleep = Patience { spin: Duration::ZERO, poll: polled.then_some(NAP), timeout: None };
                bell.wait(asleep, || {
                    has_moved = rounds.go_round(true);
                    (has_moved || rounds.must_poll != polled).then_some(())
                });
            }
        }
    }
}

impl Rounds {
    /// Gives each queue a turn, and says whether anything has moved.
    fn go_round(&mut self, is_dozing: bool) -> bool {
        let feeder = &self.device.queues.feeder;
        if feeder.has_arrivals.load(SeqCst) && feeder.has_arrivals.swap(false, SeqCst) {
            self.stations.append(&mut lock(&feeder.arrivals));
        }
        self.device.poll_completions();
        let mut has_moved = false;
        self.must_poll = false;
        let mut index = 0;
        while let Some(station) = self.stations.get_mut(index) {
            match guarded(|| station.processor.take_turn(is_dozing)) {
                Ok(Turn::Idle) => {}
                Ok(Turn::Waiting) => self.must_poll = true,
                Ok(Turn::Moved) => has_moved = true,
                outcome @ (Ok(Turn::MayBlock) | Err(_)) => {
                    let station = self.stations.remove(index);
                    // That thread lives until it has halted the processor.
                    let _ = station.own_thread.clone().send((station, outcome.err()));
                    continue;
                }
            }
            index += 1;
        }
        let counts @ [posted, passed] = self.device.completion_counts();
        self.must_poll |= posted != passed;
        has_moved | (std::mem::replace(&mut self.seen, counts) != counts)
    }
}
