//! Catches the host touching pinned or managed memory that queued work uses.
//!
//! From the moment that work is published until the host has seen it complete, the pages that it names carry a
//! protection key which only the device's threads have. The program's first touch of each page then faults, is checked
//! like a kernel's access, and opens the page.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use softgpu_engine::Access;

use super::Checker;
use super::allocations::MemoryKind;
use super::global::GlobalChecker;
use super::lane_access::LaneAccess;
use super::run::{Atomicity, Run, RunKind};
use crate::memory::pages_of;
use crate::protection_key::{self, DEFAULT_KEY};
use crate::strict::{Clock, Work};
use crate::{Device, lock, os};

/// After so many touches that are no race, the host is taken to be working on its own part of the memory.
const MOST_TOUCHES: u32 = 256;

/// The device, for the signal handler.
static DEVICE: OnceLock<&'static Device> = OnceLock::new();

/// The closed pages of each allocation, by its address.
#[derive(Default)]
pub struct ClosedPages(Mutex<BTreeMap<u64, ClosedRange>>);

struct ClosedRange {
    pages: Range<u64>,
    /// The work that may be using them.
    users: Clock,
    gpu: usize,
    /// How many pages the host has opened since they were all closed.
    touches: u32,
}

impl Device {
    /// To be called before the device has any thread. Says whether the machine has protection keys.
    pub(super) fn watch_host(&'static self) -> bool {
        DEVICE.get_or_init(|| self);
        protection_key::allocate()
    }

    /// Returns whether the page was closed, and is now open.
    fn host_touched(&self, address: u64, write: bool, instruction: u64) -> bool {
        let Some((checker, strict)) = self.checker.as_ref().zip(self.strict()) else { return false };
        let page = pages_of(address..address + 1);
        let gpu = {
            let mut closed = lock(&checker.closed.0);
            let mut ranges = closed.range_mut(..page.end).rev().map(|(_, range)| range);
            let Some(range) = ranges.find(|range| range.pages.contains(&address)) else {
                // Another thread has just opened it, unless the key is one of the program's own.
                return lock(&checker.allocations)
                    .holding(address)
                    .is_some_and(|allocation| allocation.memory == MemoryKind::Host);
            };
            range.touches += 1;
            let opened = if range.touches < MOST_TOUCHES { &page } else { &range.pages };
            if !protection_key::set_on(opened, DEFAULT_KEY) {
                return false;
            }
            range.gpu
        };
        let (work, follows) = strict.record_host_access();
        let run = Run::new(work, gpu, RunKind::Host(stack_from(instruction).into()), follows);
        let site = match (is_atomic(instruction), write) {
            (true, _) => checker.only_site(&run, Access::Atomic, Atomicity::Coherent),
            (_, true) => checker.only_site(&run, Access::Write, Atomicity::Plain),
            _ => checker.only_site(&run, Access::Read, Atomicity::Plain),
        };
        GlobalChecker::new(self, checker, run).check(LaneAccess::of(&site, address, 1));
        true
    }
}

/// Whether an x86 instruction has the `lock` prefix, or is an `xchg`, which implies it.
fn is_atomic(instruction: u64) -> bool {
    let mut bytes = [0; 3];
    os::read_own_memory(instruction, &mut bytes)
        && matches!(
            bytes.into_iter().find(|byte| !matches!(byte, 0x66 | 0x40..=0x4f)),
            Some(0xf0 | 0x86 | 0x87)
        )
}

/// As return addresses, the first of which stands for the instruction that has faulted.
fn stack_from(instruction: u64) -> Vec<u64> {
    let mut stack = [0u64; 32];
    // SAFETY: there is room for this many.
    let depth = unsafe { libc::backtrace(stack.as_mut_ptr().cast(), stack.len() as _) };
    let callers = stack[..depth as usize].iter().skip_while(|&&address| address != instruction).skip(1);
    [instruction + 1].into_iter().chain(callers.copied()).collect()
}

impl Checker {
    /// A kernel has been published, and may use any allocation that its arguments point into.
    pub fn kernel_published(&self, work: &Work, gpu: usize, kernargs: &[u8]) {
        for pointer in kernargs.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)) {
            self.close(work, gpu, pointer, None);
        }
    }

    /// Closes `size` bytes from `address` on, or else the whole allocation, if it is pinned or managed memory.
    pub fn close(&self, work: &Work, gpu: usize, address: u64, size: Option<u64>) {
        let Some(key) = protection_key::get() else { return };
        let Some(&device) = DEVICE.get() else { return };
        let Some(allocation) = lock(&self.allocations)
            .holding(address)
            .filter(|allocation| allocation.memory == MemoryKind::Host)
        else {
            return;
        };
        let pages = pages_of(match size {
            Some(size) => address..allocation.range.end.min(address.saturating_add(size)),
            None => allocation.range.clone(),
        });
        // The fault comes from the program's or the runtime's code, which holds none of the device's locks.
        softgpu_cpu::on_key_fault(move |address, write, instruction| {
            device.host_touched(address, write, instruction)
        });
        let mut closed = lock(&self.closed.0);
        let new = || ClosedRange { pages: pages.clone(), users: Clock::default(), gpu, touches: 1 };
        let range = closed.entry(allocation.range.start).or_insert_with(new);
        let hull = range.pages.start.min(pages.start)..range.pages.end.max(pages.end);
        if range.touches != 0 || hull != range.pages {
            protection_key::set_on(&hull, key);
        }
        range.users.add(work);
        range.pages = hull;
        range.touches = 0;
    }

    /// The host knows that the work in `seen` is complete.
    pub fn host_has_seen(&self, seen: &Clock) {
        for (_, range) in lock(&self.closed.0).extract_if(.., |_, range| seen.includes(&range.users)) {
            protection_key::set_on(&range.pages, DEFAULT_KEY);
        }
    }

    pub(super) fn open(&self, allocation: u64) {
        if let Some(range) = lock(&self.closed.0).remove(&allocation) {
            protection_key::set_on(&range.pages, DEFAULT_KEY);
        }
    }
}
