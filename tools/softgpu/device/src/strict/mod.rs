//! Strict mode: a watcher that reports what would work here but fail on hardware.
//!
//! The device tells it of each event. It keeps one lock, under which it may take the memory map's and the
//! loader's, so nobody calls it while holding those.

mod caches;
mod copies;
mod guard;
mod history;
mod kernels;
mod lifetimes;
mod modules;
mod observer;
mod order;
mod packets;
mod ranges;
mod rule;
mod signals;
mod watchdog;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

pub use order::{Clock, Work};
pub use rule::Rule;
pub use signals::Stamp;

use crate::{Device, MAX_GPUS, Result, Strictness, lock};

/// The byte that new memory is full of. As a pointer it is wild, and as a float it is huge.
pub const POISON: u8 = 0xdb;

#[derive(Default)]
pub struct Watcher {
    state: Mutex<State>,
    random: Random,
}

#[derive(Default)]
struct State {
    order: order::Order,
    rings: HashMap<u64, packets::RingWatch>,
    signals: signals::Signals,
    histories: history::Histories,
    fences: [caches::Fences; MAX_GPUS],
    /// Counts events that touch memory, to compare them with fences.
    now: u64,
    modules: modules::Modules,
    released: lifetimes::Released,
    guards: guard::Guards,
    watchdog: watchdog::Watchdog,
}

/// The watcher with its device.
#[derive(Clone, Copy)]
pub struct Strict<'a> {
    device: &'a Device,
    watcher: &'a Watcher,
}

impl Device {
    #[inline]
    pub(crate) fn strict(&self) -> Option<Strict<'_>> {
        self.watcher.as_ref().map(|watcher| Strict { device: self, watcher })
    }

    pub(crate) fn start_watching(&'static self) -> Result<()> {
        let Some(strict) = self.strict().filter(|_| self.is_shadowed()) else { return Ok(()) };
        guard::install(strict);
        crate::os::spawn("strict", move || strict.keep_watch()).map(drop)
    }

    /// Reports a violation unless `condition` holds or strict mode is off.
    #[inline]
    pub fn expect(&self, condition: bool, rule: Rule, what: impl Display) {
        if !condition && self.strictness != Strictness::Off {
            self.strictness.violation(rule, what);
        }
    }

    /// Refuses a request that a correct runtime never makes, and in strict mode reports it too.
    pub fn demand(
        &self,
        condition: bool,
        status: hsa_sys::hsa_status_t,
        rule: Rule,
        what: impl Display,
    ) -> Result<()> {
        self.expect(condition, rule, what);
        crate::require(condition, status)
    }
}

impl<'a> Strict<'a> {
    fn state(self) -> MutexGuard<'a, State> {
        lock(&self.watcher.state)
    }

    fn violation(self, rule: Rule, what: impl Display) {
        self.device.expect(false, rule, what);
    }

    fn expect(self, condition: bool, rule: Rule, what: impl Display) {
        self.device.expect(condition, rule, what);
    }

    /// Now and then holds up an engine, so that code that counts on its speed goes wrong.
    pub fn dawdle(self) {
        let random = &self.watcher.random;
        if self.device.is_shadowed() && random.below(16) == 0 {
            std::thread::sleep(Duration::from_micros(random.below(200)));
        }
    }
}

/// SplitMix64, from a fixed seed.
#[derive(Default)]
pub(crate) struct Random(AtomicU64);

impl Random {
    pub(crate) fn below(&self, bound: u64) -> u64 {
        let mut bits = self.0.fetch_add(0x9e37_79b9_7f4a_7c15, Ordering::Relaxed).wrapping_add(1);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits ^ bits >> 31) % bound
    }
}
