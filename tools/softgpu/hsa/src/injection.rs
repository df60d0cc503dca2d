//! Makes calls fail on request (`SOFTGPU_FAIL`), and counts live objects so that a test can see a leak.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hsa_sys::*;
use softgpu_device::{Result, report, require};

use crate::abi::Status;
use crate::runtime::{Runtime, entry, opened};

#[derive(Clone, Copy)]
pub enum Resource {
    Allocation,
    Lock,
    Signal,
    Queue,
    Code,
    Image,
    Mapping,
}

const NAMES: [&str; 7] = ["allocations", "locks", "signals", "queues", "code", "images", "mappings"];

pub struct Injection {
    /// Counted from 1, without the calls that release something. 0 for none.
    failing_call: u64,
    calls: AtomicU64,
    limits: [u64; NAMES.len()],
    live: [AtomicU64; NAMES.len()],
}

impl Injection {
    pub fn from_environment() -> Result<Self, String> {
        let mut injection =
            Self { failing_call: 0, calls: 0.into(), limits: [u64::MAX; _], live: Default::default() };
        let requests = std::env::var("SOFTGPU_FAIL").unwrap_or_default();
        for request in requests.split(',').map(str::trim).filter(|request| !request.is_empty()) {
            let bad = || {
                format!("SOFTGPU_FAIL has {request:?}, but takes NAME=NUMBER for call, {}", NAMES.join(", "))
            };
            let (name, number) = request.split_once('=').ok_or_else(bad)?;
            let setting = match NAMES.iter().position(|known| *known == name) {
                Some(resource) => &mut injection.limits[resource],
                None if name == "call" => &mut injection.failing_call,
                None => return Err(bad()),
            };
            *setting = number.parse().map_err(|_| bad())?;
        }
        Ok(injection)
    }

    #[inline]
    pub fn admit_call(&self) -> Result<()> {
        if self.failing_call == 0 || self.calls.fetch_add(1, Relaxed) + 1 != self.failing_call {
            return Ok(());
        }
        report(format_args!("failing call {}, as SOFTGPU_FAIL asks", self.failing_call));
        Err(HSA_STATUS_ERROR_OUT_OF_RESOURCES)
    }

    /// For an entry point that may succeed and release nothing. The others use [`releasing`].
    pub fn note_release(&self, resource: Resource) {
        let _ = self.live[resource as usize].fetch_update(Relaxed, Relaxed, |live| live.checked_sub(1));
    }

    pub fn statistics(&self) -> Vec<(String, u64)> {
        let failed = (1..=self.calls.load(Relaxed)).contains(&self.failing_call);
        let live =
            NAMES.iter().zip(&self.live).map(|(name, live)| (format!("live {name}"), live.load(Relaxed)));
        live.chain([("failed calls".into(), failed.into())]).collect()
    }
}

/// Runs an entry point that makes one `resource`.
pub fn acquiring(resource: Resource, body: impl FnOnce(&'static Runtime) -> Result<()>) -> Status {
    entry(|runtime| {
        let (live, limit) =
            (&runtime.injection.live[resource as usize], runtime.injection.limits[resource as usize]);
        let room = require(live.fetch_add(1, Relaxed) < limit, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
        room.and_then(|()| body(runtime)).inspect_err(|_| _ = live.fetch_sub(1, Relaxed))
    })
}

/// Runs an entry point that releases one `resource`. It is never made to fail, since nothing could be done about it.
pub fn releasing(resource: Resource, body: impl FnOnce(&'static Runtime) -> Result<()>) -> Status {
    opened(|runtime| body(runtime).map(|()| runtime.injection.note_release(resource)))
}
