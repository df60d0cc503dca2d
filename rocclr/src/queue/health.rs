//! Finds the devices that have stopped unannounced, so that no wait for them lasts for ever. That can only be so
//! once some device is lost, and until then this costs a load.

use std::time::{Duration, Instant};

use platform_pal::hsa::Priority;

use super::Queues;
use super::ring::{FEWEST_PACKETS, Ring};
use super::watcher::FAULT_CHECK;
use crate::device::Device;
use crate::error::{Error, ErrorKind};
use crate::sync::LeafMutex;

/// A barrier on an idle ring takes microseconds, unless the driver has stopped the queues or is moving memory.
const PROBE_LIMIT: Duration = Duration::from_secs(3);

/// `None` while some thread is checking.
pub struct Health(LeafMutex<Option<Checks>>);

struct Checks {
    last_check: Instant,
    /// A ring that has nothing but probes, and when the last was published.
    probed: Option<(Ring, Instant)>,
}

impl Default for Health {
    fn default() -> Self {
        Self(LeafMutex::new(Some(Checks { last_check: Instant::now(), probed: None })))
    }
}

/// Goes wherever a thread finds that the device's work has not completed.
#[inline]
pub fn check(device: &'static Device) {
    if device.runtime().has_lost_device() {
        check_closely(device);
    }
}

#[cold]
fn check_closely(device: &'static Device) {
    let queues = Queues::of(device);
    let is_due = |checks: &mut Checks| !device.is_lost() && checks.last_check.elapsed() >= FAULT_CHECK;
    let Some(mut checks) = queues.health.0.lock().take_if(is_due) else { return };
    check_barriers(device, queues);
    if device.runtime().has_seen_page_fault() {
        checks.probe(device);
    }
    checks.last_check = Instant::now();
    *queues.health.0.lock() = Some(checks);
}

/// A barrier that waits for a lost device's fence never ends.
fn check_barriers(device: &'static Device, queues: &Queues) {
    for slot in queues.active.iter().flat_map(|list| list.members()) {
        let lost = slot.with_backlog(|backlog| {
            let mut awaited = backlog.progress.awaited_fences();
            awaited.find(|fence| fence.device().is_lost() && !fence.has_fired()).map(|fence| fence.device())
        });
        if let Some(lost) = lost {
            lose_dependent(device, lost);
        }
    }
}

pub fn lose_dependent(device: &Device, lost: &Device) {
    let cause = format_args!("it waits for work that {lost:?} will never finish");
    device.lose(Error::new(ErrorKind::DeviceFault, cause));
}

impl Checks {
    /// ROCr reports only the first page fault of a process. But after any, the kernel driver stops all of the
    /// process's queues on that GPU, so a barrier that does not complete tells of it.
    fn probe(&mut self, device: &'static Device) {
        if self.probed.is_none() {
            let ring = Ring::new(device, Priority::High, FEWEST_PACKETS);
            self.probed = ring.ok().map(|ring| (ring, Instant::now()));
        }
        let Some((ring, published)) = &mut self.probed else { return };
        if ring.probe() {
            *published = Instant::now();
        } else if published.elapsed() >= PROBE_LIMIT && !ring.probe_has_passed() {
            let cause =
                "its queues no longer run, as after a memory fault, of which HSA reports only the first";
            device.lose(Error::new(ErrorKind::MemoryFault, cause));
        }
    }
}
