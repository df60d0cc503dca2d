//! Those who wait for a timeline to publish a fence. Until then nothing on the hardware may wait for it, and there
//! is no point in watching it.

use std::collections::BTreeMap;

use crate::sync::LeafMutex;
use crate::sync::atomic::{AtomicU64, Ordering};

pub struct Followers<T> {
    /// The number of the last fence that has been published.
    published: AtomicU64,
    /// By the number that they wait for.
    waiting: LeafMutex<BTreeMap<u64, Vec<T>>>,
}

impl<T> Followers<T> {
    pub fn new() -> Self {
        Self { published: AtomicU64::new(0), waiting: LeafMutex::default() }
    }

    #[inline]
    pub fn is_published(&self, number: u64) -> bool {
        self.published.load(Ordering::Acquire) >= number
    }

    /// Has [`publish`](Self::publish) return a follower when it gets to `number`. False if it already has.
    #[inline]
    pub fn add(&self, number: u64, follower: impl FnOnce() -> T) -> bool {
        if self.is_published(number) {
            return false;
        }
        let mut waiting = self.waiting.lock();
        if self.is_published(number) {
            return false;
        }
        waiting.entry(number).or_default().push(follower());
        true
    }

    /// Returns those who waited for this number or an earlier one.
    pub fn publish(&self, number: u64) -> Vec<T> {
        let mut waiting = self.waiting.lock();
        self.published.store(number, Ordering::Release);
        let mut released = Vec::new();
        while let Some(first) = waiting.first_entry()
            && *first.key() <= number
        {
            released.append(&mut first.remove());
        }
        released
    }

    /// As [`publish`](Self::publish), for a number that no other thread can know yet.
    #[inline]
    pub fn publish_unseen(&self, number: u64) {
        self.published.store(number, Ordering::Release);
    }
}
