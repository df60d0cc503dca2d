//! Finding an allocation from any address inside it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::foreign::foreign_memory;
use super::watch::Withdrawn;
use super::{Allocation, MemoryPool};
use crate::device::{Key, Runtime};
use crate::sync::{RwLock, rank};
use crate::{Device, Error, ErrorKind, Result};

/// Every live allocation by its address, and by its device address too where that differs. HSA's own query is no
/// substitute: it may not know locked memory.
#[derive(Default)]
pub struct AddressMap(RwLock<Contents, { rank::ADDRESS_MAP }>);

#[derive(Default)]
struct Contents {
    ranges: Ranges,
    shortcuts: Shortcuts,
}

/// Keyed by start. The end stands beside each allocation so that a miss does not touch it.
type Ranges = BTreeMap<usize, (usize, Arc<Allocation>)>;

/// A direct-mapped table from pages to small allocations, since a program that has many would miss the CPU's caches
/// at every level of the tree. Look-ups fill it. Each entry is null, or points into an `Arc` that the tree holds.
#[derive(Default)]
struct Shortcuts(Box<[AtomicPtr<Allocation>]>);

impl Shortcuts {
    const PAGE_BITS: u32 = 12;
    /// A smaller tree is as fast.
    const FROM_RANGES: usize = 128;
    /// Bounds the entries that a removal must clear.
    const LARGEST_BYTES: usize = 256 << 10;

    #[inline]
    fn entry(&self, address: usize) -> Option<&AtomicPtr<Allocation>> {
        self.0.get(address >> Self::PAGE_BITS & self.0.len().wrapping_sub(1))
    }

    fn suits(allocation: &Allocation) -> bool {
        allocation.size <= Self::LARGEST_BYTES && allocation.address == allocation.device_address
    }

    fn make_room(&mut self, ranges: usize) {
        if ranges >= Self::FROM_RANGES && self.0.len() < 2 * ranges {
            self.0 = (0..(4 * ranges).next_power_of_two()).map(|_| AtomicPtr::default()).collect();
        }
    }

    fn forget(&mut self, allocation: &Allocation) {
        if !self.0.is_empty() && Self::suits(allocation) {
            let first = allocation.address >> Self::PAGE_BITS << Self::PAGE_BITS;
            let pages = (first..allocation.address + allocation.size).step_by(1 << Self::PAGE_BITS);
            pages
                .filter_map(|page| self.entry(page))
                .for_each(|entry| entry.store(ptr::null_mut(), Ordering::Relaxed));
        }
    }
}

impl Contents {
    /// The pointer is from [`Arc::as_ptr`], and the tree holds that `Arc`.
    #[inline(always)]
    fn find(&self, address: usize) -> Option<*const Allocation> {
        let entry = self.shortcuts.entry(address);
        let known = entry.map_or(ptr::null(), |entry| entry.load(Ordering::Relaxed).cast_const());
        // SAFETY: an allocation's entries are cleared, under the exclusive lock, when it leaves the tree.
        if unsafe { known.as_ref() }.is_some_and(|known| address.wrapping_sub(known.address) < known.size) {
            return Some(known);
        }
        let found = overlap(&self.ranges, address, 1)?;
        if let Some(entry) = entry.filter(|_| Shortcuts::suits(found)) {
            entry.store(Arc::as_ptr(found).cast_mut(), Ordering::Relaxed);
        }
        Some(Arc::as_ptr(found))
    }
}

impl AddressMap {
    #[inline(always)]
    pub fn of(runtime: &Runtime) -> &Self {
        static KEY: Key<AddressMap> = Key::new();
        runtime.state(&KEY)
    }

    /// The allocation that holds `address`.
    #[inline]
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        self.find_listed(address)?.narrowed_to(address)
    }

    /// As [`find`](Self::find), but for a block of a pool or a graph it gives the whole range.
    #[inline]
    pub(super) fn find_listed(&self, address: usize) -> Option<Arc<Allocation>> {
        let contents = self.0.read();
        // SAFETY: the tree holds an `Arc` of it while we hold the lock.
        contents.find(address).map(|found| unsafe {
            Arc::increment_strong_count(found);
            Arc::from_raw(found)
        })
    }

    /// As [`identify`](super::identify), but most memory is shown to `read` under the map's lock, with no reference taken.
    #[inline]
    pub fn inspect<T>(
        &self,
        runtime: &Runtime,
        address: usize,
        read: impl Fn(&Allocation) -> T,
    ) -> Option<T> {
        let contents = self.0.read();
        let Some(found) = contents.find(address) else {
            drop(contents);
            return foreign_memory(runtime, address).as_deref().map(read);
        };
        // SAFETY: the tree holds an `Arc` of it while we hold the lock.
        let range = unsafe {
            if !(*found).is_carved {
                return Some(read(&*found));
            }
            Arc::increment_strong_count(found);
            Arc::from_raw(found)
        };
        drop(contents);
        range.backing.part_at(address).as_deref().map(read)
    }

    /// The pool whose addresses hold this one.
    #[inline]
    pub fn pool_at(&self, address: usize) -> Option<Arc<MemoryPool>> {
        let contents = self.0.read();
        // SAFETY: the tree holds it while we hold the lock.
        unsafe { &*contents.find(address)? }.pool().cloned()
    }

    pub fn owned_by(&self, device: &Device) -> Vec<Arc<Allocation>> {
        let ranges = &self.0.read().ranges;
        let owned =
            ranges.iter().filter(|(start, (_, found))| found.device == device && found.address == **start);
        owned.map(|(_, (_, allocation))| allocation.clone()).collect()
    }

    pub(crate) fn check_vacant(&self, address: usize, size: usize) -> Result<()> {
        check_vacant(&self.0.read().ranges, address, size)
    }

    pub(super) fn insert(&self, allocation: &Arc<Allocation>) -> Result<()> {
        let mut contents = self.0.write();
        let Contents { ranges, shortcuts } = &mut *contents;
        check_vacant(ranges, allocation.address, allocation.size)?;
        for start in starts(allocation) {
            // An alias may find a stale one in its place.
            if let Some((_, displaced)) = ranges.insert(start, (start + allocation.size, allocation.clone()))
            {
                shortcuts.forget(&displaced);
            }
        }
        shortcuts.make_room(ranges.len());
        drop(contents);
        allocation.tell_watcher(true);
        Ok(())
    }

    /// False if it was not there. The memory lives on while anything holds the allocation.
    pub fn remove(&self, allocation: &Arc<Allocation>) -> bool {
        let present = self.unlist(allocation);
        if present {
            allocation.tell_watcher(false);
        }
        present
    }

    /// Removes memory that queued work may still use. It counts as freed once the result is dropped.
    pub fn withdraw(&self, allocation: Arc<Allocation>) -> Withdrawn {
        self.unlist(&allocation);
        Withdrawn::new(allocation)
    }

    fn unlist(&self, allocation: &Arc<Allocation>) -> bool {
        let mut contents = self.0.write();
        let Contents { ranges, shortcuts } = &mut *contents;
        let mut present = false;
        for start in starts(allocation) {
            if let Entry::Occupied(entry) = ranges.entry(start)
                && Arc::ptr_eq(&entry.get().1, allocation)
            {
                entry.remove();
                present = true;
            }
        }
        shortcuts.forget(allocation);
        present
    }
}

fn starts(allocation: &Allocation) -> impl Iterator<Item = usize> {
    let alias = (allocation.device_address != allocation.address).then_some(allocation.device_address);
    [allocation.address].into_iter().chain(alias)
}

#[inline]
fn overlap(ranges: &Ranges, address: usize, size: usize) -> Option<&Arc<Allocation>> {
    let (_, (end, allocation)) = ranges.range(..address.saturating_add(size)).next_back()?;
    (*end > address).then_some(allocation)
}

fn check_vacant(ranges: &Ranges, address: usize, size: usize) -> Result<()> {
    if address.checked_add(size).is_none() {
        return Err(Error::invalid(format_args!(
            "{size} bytes at {address:#x} pass the end of the address space"
        )));
    }
    match overlap(ranges, address, size) {
        None => Ok(()),
        Some(other) => {
            Err(Error::new(ErrorKind::AlreadyRegistered, format_args!("the range overlaps {other:?}")))
        }
    }
}
