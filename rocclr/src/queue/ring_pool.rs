//! How the timelines of one device and priority share a few rings.
//!
//! A ring runs in order, so two timelines on one ring would wait for each other's kernels, for ever if one spins.
//! A ring is therefore lent to one timeline, which keeps it until another needs one and it has drained. A timeline
//! that finds none stands in line, with its work held on the host. A program with no more busy streams than rings
//! never comes here after each stream's first launch.
//!
//! All rings may be stuck, behind one kernel that spins and barriers that wait for it. Two reserve rings, which never
//! hold such barriers, then keep the other timelines going.

use std::collections::VecDeque;
use std::ptr;
use std::time::Duration;

use platform_pal::hsa::Priority;
use smallvec::SmallVec;

use super::ring::Ring;
use super::timeline::Slot;
use super::wake::Wakes;
use crate::device::Device;
use crate::error::Result;
use crate::settings::settings;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Instant, LeafMutex, Mutex, rank};

/// One for the kernel that spins, should it have got a reserve ring itself, and one for everything else.
const RESERVE_RINGS: usize = 2;
/// When no ring has drained for this long, those that have one must let the line go first with their next packet.
const YIELD_AFTER: Duration = Duration::from_millis(1);
/// When none has drained for this long, the reserve is used. More queues than the hardware has slots for are slow.
const RESERVE_AFTER: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct RingPool {
    lending: LeafMutex<Lending>,
    /// Whether `lending.line` has anyone in it.
    has_line: AtomicBool,
    /// There is more than one regular ring, and none is waiting at a gate.
    has_spare_ring: AtomicBool,
    hand_over: Mutex<HandOver, { rank::RING_HAND_OVER }>,
}

#[derive(Default)]
struct Lending {
    #[allow(clippy::vec_box, reason = "rings move from owner to owner")]
    free: Vec<Box<Ring>>,
    /// The timelines that have a ring, the longest-standing first.
    holders: Vec<&'static Slot>,
    line: VecDeque<&'static Slot>,
}

#[derive(Default)]
struct HandOver {
    open_timelines: usize,
    regular_rings: usize,
    reserve_rings: usize,
    /// Since when every search for a regular ring has failed.
    stuck_since: Option<Instant>,
    is_watched: bool,
}

impl RingPool {
    /// Admits a timeline. Rings are costly to make, so that is done here and not at a launch, and they are kept.
    pub fn add_timeline(&self, device: &'static Device, priority: Priority) -> Result<()> {
        let mut state = self.hand_over.lock();
        if state.regular_rings <= state.open_timelines && state.regular_rings < settings().rings {
            match new_ring(device, priority) {
                Ok(ring) => {
                    state.regular_rings += 1;
                    self.lending.lock().free.push(ring);
                    if state.regular_rings == 2 {
                        self.has_spare_ring.store(true, Ordering::Relaxed);
                    }
                }
                // Queues can run out before our own limit does.
                Err(error) if state.regular_rings == 0 => return Err(error),
                Err(_) => {}
            }
        }
        state.open_timelines += 1;
        Ok(())
    }

    /// Admits a timeline of another priority, for which no ring could be made. False if this pool has none either.
    pub fn add_guest(&self) -> bool {
        let mut state = self.hand_over.lock();
        state.open_timelines += usize::from(state.regular_rings != 0);
        state.regular_rings != 0
    }

    pub fn remove_timeline(&self) {
        self.hand_over.lock().open_timelines -= 1;
    }

    #[inline]
    pub fn has_line(&self) -> bool {
        self.has_line.load(Ordering::Relaxed)
    }

    /// Whether the caller may keep a ring waiting for the program, until it calls
    /// [`take_back_spare_ring`](Self::take_back_spare_ring).
    pub fn spare_a_ring(&self) -> bool {
        !self.has_line() && self.has_spare_ring.swap(false, Ordering::Relaxed)
    }

    pub fn take_back_spare_ring(&self) {
        self.has_spare_ring.store(true, Ordering::Relaxed);
    }

    /// A free ring, or else a place in line, after which the caller must see to a [`hand_over`](Self::hand_over).
    pub fn borrow(&self, slot: &'static Slot) -> Option<Box<Ring>> {
        let mut lending = self.lending.lock();
        if lending.line.is_empty()
            && let Some(ring) = lending.take_free(false)
        {
            lending.holders.push(slot);
            return Some(ring);
        }
        drop(lending);
        self.join_line(slot);
        None
    }

    /// A timeline that already has a ring goes on with it when its turn comes, unless it has been taken by then.
    pub fn join_line(&self, slot: &'static Slot) {
        let mut lending = self.lending.lock();
        lending.line.push_back(slot);
        self.has_line.store(true, Ordering::Relaxed);
    }

    /// Takes back a ring that has drained.
    pub fn give_back(&self, slot: &Slot, ring: Box<Ring>) {
        let mut lending = self.lending.lock();
        lending.holders.retain(|holder| !ptr::eq(*holder, slot));
        lending.free.push(ring);
    }

    /// Resumes the timelines in line for which there is a ring, and has the watcher try again for the rest.
    pub fn hand_over(&'static self, wakes: &mut Wakes) {
        let mut state = self.hand_over.lock();
        if let Some(left_waiting) = self.serve_line(&mut state, wakes)
            && !state.is_watched
        {
            state.is_watched = true;
            left_waiting.watcher.poll(Box::new(|wakes| {
                let mut state = self.hand_over.lock();
                state.is_watched = self.serve_line(&mut state, wakes).is_some();
                !state.is_watched
            }));
        }
    }

    /// Returns the first timeline that is left in line.
    fn serve_line(&self, state: &mut HandOver, wakes: &mut Wakes) -> Option<&'static Slot> {
        loop {
            let next = *self.lending.lock().line.front()?;
            let mut ring = None;
            if !next.device.is_lost() && !next.has_ring() {
                ring = self.find_ring(state, next);
                if ring.is_none() {
                    return Some(next);
                }
            }
            let mut lending = self.lending.lock();
            lending.line.pop_front();
            self.has_line.store(!lending.line.is_empty(), Ordering::Relaxed);
            if ring.is_some() {
                lending.holders.push(next);
            }
            drop(lending);
            next.resume(ring, wakes);
        }
    }

    fn find_ring(&self, state: &mut HandOver, next: &Slot) -> Option<Box<Ring>> {
        if let Some(ring) = self.take_drained(false) {
            state.stuck_since = None;
            return Some(ring);
        }
        let stuck_for = state.stuck_since.get_or_insert_with(Instant::now).elapsed();
        if stuck_for >= YIELD_AFTER {
            for holder in self.holders() {
                holder.with_backlog(|backlog| backlog.ask_to_yield());
            }
        }
        if stuck_for < RESERVE_AFTER {
            return None;
        }
        self.take_drained(true).or_else(|| Self::new_reserve(state, next))
    }

    fn new_reserve(state: &mut HandOver, next: &Slot) -> Option<Box<Ring>> {
        if state.reserve_rings == RESERVE_RINGS {
            return None;
        }
        let Ok(mut ring) = new_ring(next.device, next.with_backlog(|backlog| backlog.priority)) else {
            // Asking the driver at every look would be costly.
            state.stuck_since = None;
            return None;
        };
        ring.is_reserve = true;
        state.reserve_rings += 1;
        Some(ring)
    }

    /// A regular or a reserve ring that is free, or on which its holder has nothing left to run.
    fn take_drained(&self, reserve: bool) -> Option<Box<Ring>> {
        if let Some(ring) = self.lending.lock().take_free(reserve) {
            return Some(ring);
        }
        let holders = self.holders();
        // A probe costs the GPU a barrier, so those that are known to have drained come first.
        for may_probe in [false, true] {
            for holder in &holders {
                let ring = holder.with_backlog(|backlog| {
                    let ring = backlog.surrender_ring(self, reserve, may_probe)?;
                    self.lending.lock().holders.retain(|other| !ptr::eq(*other, *holder));
                    Some(ring)
                });
                if ring.is_some() {
                    return ring;
                }
            }
        }
        None
    }

    fn holders(&self) -> SmallVec<[&'static Slot; 8]> {
        SmallVec::from_slice(&self.lending.lock().holders)
    }
}

impl Lending {
    fn take_free(&mut self, reserve: bool) -> Option<Box<Ring>> {
        let position = self.free.iter().rposition(|ring| ring.is_reserve == reserve)?;
        Some(self.free.remove(position))
    }
}

fn new_ring(device: &'static Device, priority: Priority) -> Result<Box<Ring>> {
    Ring::new(device, priority, Ring::usual_size(device)?).map(Box::new)
}
