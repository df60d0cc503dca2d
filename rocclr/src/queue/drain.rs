//! Waiting for a device at a time when it must not take for ever, such as the exit of the process.

use std::time::{Duration, Instant};

use super::active::{TimelineKind, pending_points};
use super::point::Point;
use super::wake;
use crate::device::{Device, Key};
use crate::error::Result;
use crate::sync::{Backoff, LeafMutex, WaitMode};

/// Work is taken to be stuck when no packet has started and no host function has returned for this long.
const PATIENCE: Duration = Duration::from_secs(2);

/// What was left over when we last gave up, and how far it had got. A process has many fat binaries to unload.
static STUCK: Key<LeafMutex<Option<(Point, u64)>>> = Key::new();

/// Waits for the device's work for as long as that is getting on. Returns the points that it has not reached.
pub fn drain_unless_stuck(device: &Device) -> Result<Vec<Point>> {
    let mut points = pending_points(device, &TimelineKind::ALL)?;
    let backoff = Backoff::start(WaitMode::Sleep);
    let mut last_count = None;
    let mut last_progress = Instant::now();
    loop {
        device.check()?;
        points.retain(|point| !point.is_reached().unwrap_or(true));
        let Some(&first) = points.first() else { return Ok(points) };
        let count = points.iter().map(|point| point.slot.with_backlog(|backlog| backlog.work_begun())).sum();
        if last_count.replace(count) != Some(count) {
            last_progress = Instant::now();
        }
        let mut stuck = device.state(&STUCK).lock();
        let is_stuck = last_progress.elapsed() >= PATIENCE
            || stuck.is_some_and(|(point, then)| {
                first.covers(point) && !point.is_known_reached() && then == count
            })
            || points.iter().all(|point| wake::is_in_host_function_of(point.slot));
        if is_stuck {
            *stuck = Some((first, count));
            return Ok(points);
        }
        drop(stuck);
        backoff.pause();
    }
}
