//! Catches the CPU touching memory that it must not, by protecting the pages and handling `SIGSEGV`.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::history::{Footprint, Record};
use super::ranges::Ranges;
use super::{Rule, State, Strict, Work};
use crate::memory::pages_of;
use crate::{Origin, Region};

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The watcher, and the action that its handler displaced.
static INSTALLED: OnceLock<(Strict<'static>, libc::sigaction)> = OnceLock::new();

#[derive(Default)]
pub struct Guards {
    /// Regions with writes that are still in some GPU's caches.
    unflushed: Vec<Arc<Region>>,
    /// The printf buffers of pending kernels.
    printf: Vec<PrintfGuard>,
}

struct PrintfGuard {
    work: Arc<Work>,
    region: Arc<Region>,
    buffer: Range<u64>,
}

pub fn install(strict: Strict<'static>) {
    // SAFETY: zeros are a valid action, and the handler stays loaded for good.
    unsafe {
        let mut displaced: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut displaced);
        let ours = libc::sigaction {
            sa_sigaction: on_fault as Handler as usize,
            sa_flags: libc::SA_SIGINFO,
            ..std::mem::zeroed()
        };
        if INSTALLED.set((strict, displaced)).is_ok() {
            libc::sigaction(libc::SIGSEGV, &ours, std::ptr::null_mut());
        }
    }
}

/// The fault comes from the application's code, which holds none of the device's locks, so this may take them.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((strict, displaced)) = INSTALLED.get() else { return };
    // SAFETY: the kernel passes valid arguments, and the displaced action is one that it gave us.
    unsafe {
        const FORBIDDEN_ACCESS: c_int = 2;
        if (*info).si_code == FORBIDDEN_ACCESS && strict.cpu_touched((*info).si_addr() as u64) {
            return;
        }
        if matches!(displaced.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
            libc::sigaction(signal, displaced, std::ptr::null_mut());
            libc::raise(signal);
        } else {
            std::mem::transmute::<usize, Handler>(displaced.sa_sigaction)(signal, info, context);
        }
    }
}

impl Strict<'_> {
    /// Reports the rule that a fault shows the CPU to have broken, and returns whether the page is now open.
    fn cpu_touched(self, address: u64) -> bool {
        let state = &mut *self.state();
        let Some(region) = self.device.region_at(address) else {
            if let Some(name) = state.released.holding(address) {
                self.violation(
                    Rule::Lifetime,
                    format_args!("{address:#x} is touched in {name}, which has been released"),
                );
            }
            return false;
        };
        if !self.device.cpu_may_touch(region.pool) {
            self.violation(
                Rule::Access,
                format_args!("the CPU touches {address:#x} in {region}, and the BAR is small"),
            );
        } else if region.origin == Origin::Mapped {
            return false;
        }
        if let Some(PrintfGuard { work, .. }) =
            state.guards.printf.iter().find(|guard| guard.buffer.contains(&address))
        {
            self.violation(
                Rule::Printf,
                format_args!("the CPU touches {address:#x} while {} can write it", work.label),
            );
        }
        for record in &state.histories.of(&region).records {
            let Record { work, footprint, .. } = record;
            if footprint.is_coarse()
                && record.is_unflushed(&state.fences)
                && footprint.writes.overlaps(address..address + 1)
            {
                self.violation(
                    Rule::SystemRelease,
                    format_args!("the CPU touches {address:#x}, which {} wrote, with none since", work.label),
                );
            }
        }
        // Something else shares the page, or the guard has just been lifted.
        region.set_cpu_access(address..address + 1, true)
    }

    fn can_guard(self, region: &Region) -> bool {
        region.origin != Origin::Mapped && self.device.cpu_may_touch(region.pool) && !region.is_released()
    }

    /// Closes what a kernel has written until a system release.
    pub(super) fn guard_writes(self, state: &mut State, footprint: &Footprint) {
        let region = &footprint.region;
        if footprint.is_coarse() && !footprint.writes.is_empty() && self.can_guard(region) {
            let pages: Ranges = footprint.writes.iter().map(pages_of).collect();
            // Each closed run of pages is a mapping, and a process may have only so many.
            for pages in pages.iter().take(64) {
                region.set_cpu_access(pages, false);
            }
            if !state.guards.unflushed.iter().any(|known| Arc::ptr_eq(known, region)) {
                state.guards.unflushed.push(region.clone());
            }
        }
    }

    pub(super) fn lift_flushed_guards(self, state: &mut State) {
        state.guards.unflushed.retain(|region| {
            if region.is_released() {
                return false;
            }
            let records = &state.histories.of(region).records;
            let stays = records
                .iter()
                .any(|record| record.is_unflushed(&state.fences) && !record.footprint.writes.is_empty());
            if !stays {
                region.set_cpu_access(region.range(), true);
            }
            stays
        });
    }

    pub(super) fn guard_printf(self, state: &mut State, work: &Arc<Work>, buffer: Range<u64>) {
        if let Some(region) = self.device.region_at(buffer.start).filter(|region| self.can_guard(region)) {
            let buffer = buffer.start..buffer.end.min(region.range().end);
            region.set_cpu_access(buffer.clone(), false);
            state.guards.printf.push(PrintfGuard { work: work.clone(), region, buffer });
        }
    }

    /// Lifts the printf guards of the work that `is_over` picks.
    pub(super) fn lift_printf_guards(self, state: &mut State, is_over: impl Fn(&Work) -> bool) {
        let lifted: Vec<_> = state.guards.printf.extract_if(.., |guard| is_over(&guard.work)).collect();
        for PrintfGuard { region, buffer, .. } in lifted {
            let is_still_used = state.guards.printf.iter().any(|other| other.buffer == buffer);
            if !region.is_released() && !is_still_used {
                region.set_cpu_access(buffer, true);
            }
        }
    }
}
