//! The order in which locks are taken.
//!
//! Every lock has a rank, and a thread takes a lock only if its rank is above those of all that the thread holds.
//! Debug builds and the unit tests check that at each lock, and also that no thread waits for the GPU while it
//! holds a lock of [`NEVER_WAITS`] or above.

pub type Rank = u8;

/// An API's own objects, such as an event or a graph instance. They nest in an order of the API's choosing.
pub const API: Rank = 0;
/// One stream's side of a capture.
pub const CAPTURING_STREAM: Rank = 10;
/// A graph's nodes. A graph is locked before its children.
pub const GRAPH: Rank = 20;
/// Keeps launches over several devices in one order on all of them.
pub const MULTI_GRID: Rank = 25;
/// Held while a fat binary loads, which runs its constructors.
pub const FAT_BINARY: Rank = 30;
/// Held while the runtime loads its own kernels or makes a device's heap.
pub const OWN_KERNELS: Rank = 35;
/// Held while a device's default stream, a stream's branches or a timeline of the runtime's own is made.
pub const OWN_STREAMS: Rank = 40;
/// The kernels and variables that have been looked up in a module.
pub const MODULE: Rank = 45;
/// The reserved address ranges, and the imports.
pub const RESERVATIONS: Rank = 60;
/// The devices that an allocation is mapped to.
pub const PEER_MAPPING: Rank = 65;
/// One stream-ordered pool.
pub const POOL: Rank = 68;
/// A device's graph memory.
pub const GRAPH_MEMORY: Rank = 70;

/// The watcher takes the locks from here on, so a thread that waited under one could stall every stream.
pub const NEVER_WAITS: Rank = 100;
/// Held while rings are made for a pool, or handed from one timeline to another.
pub const RING_HAND_OVER: Rank = 100;
/// Held while room is kept for the queues that HSA makes late.
pub const DRIVER_QUEUES: Rank = 110;
/// One timeline's encoder. No thread holds two.
pub const TIMELINE: Rank = 120;
/// A ring that several timelines write to.
pub const SHARED_RING: Rank = 130;
/// A device's hostcall buffers.
pub const HOSTCALL: Rank = 140;
/// The address map. Its readers may take an allocation's leaf locks.
pub const ADDRESS_MAP: Rank = 150;
/// A list or a counter, under which nothing else is locked.
pub const LEAF: Rank = 200;
/// A message may be written from anywhere.
pub const LOG: Rank = 250;

/// Locks of these ranks may be taken inside one another.
#[cfg(any(debug_assertions, test))]
const NESTING: [Rank; 2] = [API, GRAPH];

/// Proof that the thread may hold a lock of this rank. It is empty in release builds.
pub struct Held<const RANK: Rank>(());

#[cfg(not(any(debug_assertions, test)))]
impl<const RANK: Rank> Held<RANK> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(())
    }
}

/// Goes before a thread waits for the GPU or for another thread's work.
#[inline(always)]
#[track_caller]
pub fn assert_may_wait() {
    #[cfg(any(debug_assertions, test))]
    if let Some(held) = checks::highest_held() {
        assert!(held < NEVER_WAITS, "a thread waits while it holds a lock of rank {held}");
    }
}

#[cfg(any(debug_assertions, test))]
mod checks {
    use std::cell::RefCell;

    use super::{Held, NESTING, Rank};

    thread_local! {
        /// How many locks of each rank the thread holds. It has no destructor, so it works while a thread exits.
        static COUNTS: RefCell<[u16; 256]> = const { RefCell::new([0; 256]) };
    }

    pub fn highest_held() -> Option<Rank> {
        COUNTS.with_borrow(|counts| counts.iter().rposition(|&count| count != 0).map(|rank| rank as Rank))
    }

    impl<const RANK: Rank> Held<RANK> {
        #[track_caller]
        pub(in crate::sync) fn new() -> Self {
            if let Some(held) = highest_held() {
                let is_in_order = held < RANK || held == RANK && NESTING.contains(&RANK);
                assert!(is_in_order, "a lock of rank {RANK} is taken under one of rank {held}");
            }
            COUNTS.with_borrow_mut(|counts| counts[usize::from(RANK)] += 1);
            Self(())
        }
    }

    impl<const RANK: Rank> Drop for Held<RANK> {
        fn drop(&mut self) {
            COUNTS.with_borrow_mut(|counts| counts[usize::from(RANK)] -= 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::Mutex;

    #[test]
    fn locks_may_be_taken_in_rising_order_and_released_in_any() {
        let outer = Mutex::<u8, POOL>::new(1);
        let inner = Mutex::<u8, LEAF>::new(2);
        let first = outer.lock();
        let second = inner.lock();
        assert_eq!(checks::highest_held(), Some(LEAF));
        drop(first);
        drop(second);
        assert_eq!(checks::highest_held(), None);
    }

    #[test]
    #[should_panic = "a lock of rank 120 is taken under one of rank 120"]
    fn no_thread_holds_two_timelines() {
        let timelines = [Mutex::<(), TIMELINE>::new(()), Mutex::new(())];
        let _first = timelines[0].lock();
        let _second = timelines[1].lock();
    }

    #[test]
    #[should_panic = "a thread waits while it holds a lock of rank 120"]
    fn no_thread_waits_under_a_timelines_lock() {
        let timeline = Mutex::<(), TIMELINE>::new(());
        let _held = timeline.lock();
        assert_may_wait();
    }
}
