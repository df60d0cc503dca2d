//! Polls the rings, as hardware may, and notices what never happens.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::{Rule, State, Strict, Work};
use crate::{GPU_HZ, clock};

/// How long something may be overdue. It is counted in rounds, so time in a debugger does not count.
pub const PATIENCE: Duration = Duration::from_secs(4);
const ROUND: Duration = Duration::from_millis(40);
const PATIENT_ROUNDS: u32 = (PATIENCE.as_millis() / ROUND.as_millis()) as u32;
/// How often in a round the rings are read, while packets are coming.
const LOOKS: u32 = 40;
/// Where a hostcall buffer has the top of its stack of requests.
const READY_STACK: u64 = 32;

#[derive(Default)]
pub struct Watchdog {
    /// In GPU ticks.
    pub last_doorbell: u64,
    /// For how long the current handler has run.
    pub handler_rounds: Option<u32>,
    hostcalls: Vec<Hostcall>,
}

/// The hostcall buffer of a running kernel.
struct Hostcall {
    work: Arc<Work>,
    buffer: u64,
    /// For how many rounds its stack of requests has had the same top, and that top.
    unanswered: (u32, u64),
}

impl Watchdog {
    pub fn watch_hostcall(&mut self, work: &Arc<Work>, buffer: Option<u64>) {
        self.hostcalls.retain(|hostcall| !Arc::ptr_eq(&hostcall.work, work));
        self.hostcalls.extend(buffer.map(|buffer| Hostcall {
            work: work.clone(),
            buffer,
            unanswered: (0, 0),
        }));
    }
}

/// Counts the rounds for which the same thing has been overdue, and says when they reach the limit.
fn lasts(count: &mut (u32, u64), overdue: Option<u64>) -> bool {
    *count = overdue.map_or((0, 0), |what| (if what == count.1 { count.0 + 1 } else { 1 }, what));
    count.0 == PATIENT_ROUNDS
}

impl Strict<'_> {
    pub(super) fn keep_watch(self) {
        loop {
            let is_busy = clock::gpu_ticks() < self.state().watchdog.last_doorbell + GPU_HZ / 10;
            let looks = if is_busy { LOOKS } else { 1 };
            for _ in 0..looks {
                std::thread::sleep(ROUND / looks);
                let state = &mut *self.state();
                let queues: Vec<_> = state.rings.keys().copied().collect();
                queues.into_iter().for_each(|id| self.scan(state, id));
            }
            self.count_round(&mut self.state());
        }
    }

    fn count_round(self, state: &mut State) {
        for watch in state.rings.values_mut().filter(|watch| !watch.queue.stopped.load(SeqCst)) {
            let ring = &watch.queue.ring;
            let (index, rung) = (ring.read_index().load(SeqCst), watch.queue.rung.load(SeqCst));
            let is_unfilled = index == watch.next && index < ring.write_index().load(SeqCst);
            let is_unrung = index < watch.next && rung <= index;
            if lasts(&mut watch.stuck, (is_unfilled || is_unrung).then_some(index)) {
                let problem = if is_unfilled { "was reserved and never filled" } else { "got no doorbell" };
                self.violation(Rule::Ring, format_args!("{} {problem}", watch.label(index)));
            }
        }
        for Hostcall { work, buffer, unanswered } in &mut state.watchdog.hostcalls {
            let top =
                work.kernel_gpu.and_then(|gpu| self.read_words(gpu, *buffer + READY_STACK)).map(|[top]| top);
            let is_ignored = lasts(unanswered, top.filter(|&top| top != 0));
            self.expect(
                !is_ignored,
                Rule::Hostcall,
                format_args!("nobody answers the hostcall of {}", work.label),
            );
        }
        if let Some(rounds) = &mut state.watchdog.handler_rounds {
            *rounds += 1;
            self.expect(
                *rounds != PATIENT_ROUNDS,
                Rule::Handler,
                format_args!("a handler has been running for {PATIENCE:?}"),
            );
        }
    }
}
