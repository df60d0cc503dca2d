//! Which of a device's timelines may have unfinished work. Waiting for the device, and ordering the default stream
//! against the blocking ones, thus cost nothing for timelines that are idle.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use smallvec::SmallVec;

use super::Queues;
use super::point::Point;
use super::timeline::Slot;
use crate::device::Device;
use crate::error::Result;
use crate::sync::LeafMutex;

/// The groups that a stream can be ordered against. This layer only lists them apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimelineKind {
    /// The device's one stream that waits for the blocking streams, and that they wait for.
    Default,
    Blocking,
    #[default]
    Independent,
}

/// The timelines of one kind.
#[derive(Default)]
pub struct ActiveList {
    members: LeafMutex<Vec<&'static Slot>>,
    /// Changes only under the lock, and spares those who find the list empty from taking it.
    has_members: AtomicBool,
    submissions: AtomicU64,
}

/// A timeline's side of its list.
pub struct Membership {
    list: &'static ActiveList,
    is_listed: bool,
    /// The list's count of submissions includes the timeline's latest work.
    is_counted: bool,
}

impl ActiveList {
    #[inline]
    pub(super) fn members(&self) -> SmallVec<[&'static Slot; 8]> {
        SmallVec::from_slice(&self.members.lock())
    }
}

impl Membership {
    pub fn new(device: &'static Device, kind: TimelineKind) -> Self {
        Self { list: &Queues::of(device).active[kind as usize], is_listed: false, is_counted: false }
    }

    /// Goes before the timeline gets work.
    #[inline]
    pub(super) fn note_work(&mut self, slot: &'static Slot) {
        if !self.is_counted {
            self.note_first_work(slot);
        }
    }

    #[cold]
    fn note_first_work(&mut self, slot: &'static Slot) {
        if !self.is_listed {
            let mut members = self.list.members.lock();
            slot.place_in_list.store(members.len(), Ordering::Relaxed);
            members.push(slot);
            self.list.has_members.store(true, Ordering::Release);
        }
        self.is_listed = true;
        self.is_counted = true;
        self.list.submissions.fetch_add(1, Ordering::Release);
    }

    /// Goes after somebody has taken the point after the timeline's work so far.
    pub(super) fn note_point_taken(&mut self, slot: &Slot, is_idle: bool) {
        self.is_counted = false;
        if is_idle && self.is_listed {
            self.is_listed = false;
            let mut members = self.list.members.lock();
            let place = slot.place_in_list.load(Ordering::Relaxed);
            members.swap_remove(place);
            self.list.has_members.store(!members.is_empty(), Ordering::Release);
            if let Some(moved) = members.get(place) {
                moved.place_in_list.store(place, Ordering::Relaxed);
            }
        }
    }
}

/// A counter that changes when a timeline of this kind gets work that [`pending_points`] has not yet covered.
pub fn submissions(device: &'static Device, kind: TimelineKind) -> &'static AtomicU64 {
    &Queues::of(device).active[kind as usize].submissions
}

/// The points after the unfinished work of the device's timelines of these kinds.
#[inline]
pub fn pending_points(device: &Device, kinds: &[TimelineKind]) -> Result<Vec<Point>> {
    pending_points_where(device, kinds, |_| true)
}

/// The same, of only those whose [index](crate::handles::Id::index) is wanted.
#[inline]
pub fn pending_points_where(
    device: &Device,
    kinds: &[TimelineKind],
    is_wanted: impl Fn(u32) -> bool,
) -> Result<Vec<Point>> {
    let queues = Queues::of(device);
    let mut points = Vec::new();
    for &kind in kinds {
        let list = &queues.active[kind as usize];
        if !list.has_members.load(Ordering::Acquire) {
            continue;
        }
        for slot in list.members() {
            if is_wanted(slot.index) {
                points.extend(slot.pending_point()?);
            }
        }
    }
    Ok(points)
}

impl TimelineKind {
    pub const ALL: [Self; 3] = [Self::Default, Self::Blocking, Self::Independent];
}

/// Waits for all work that has been submitted to the device so far.
pub fn synchronize(device: &Device) -> Result<()> {
    device.check()?;
    for point in pending_points(device, &TimelineKind::ALL)? {
        point.wait()?;
    }
    device.runtime().note_outside_writes();
    device.check()
}
