//! Who made an access: a kernel or a copy, one of its instructions, and one of its work-items.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use softgpu_engine::Access;

use super::shadow::UNKNOWN;
use super::{Checker, Note};
use crate::strict::{Clock, Work};
use crate::{Device, lock};

/// One kernel launch or one copy.
pub struct Run {
    pub work: Arc<Work>,
    pub gpu: usize,
    /// `None` for a copy or a fill, whether an engine or one of the runtime's kernels does it.
    pub kernel: Option<Launch>,
    /// The work that it is known to follow.
    pub follows: Mutex<Clock>,
    /// It has polled host memory, and so may know of anything that the host does.
    pub listens: AtomicBool,
}

pub struct Launch {
    pub name: String,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}

/// One instruction of a run.
#[derive(Clone)]
pub struct Site {
    pub run: Arc<Run>,
    /// 0 for an engine.
    pub instruction: u64,
    pub access: Access,
    /// It is how threads signal to each other, and so is meant to race.
    pub synchronises: bool,
}

fn coordinates(number: u64, [width, height, _]: [u32; 3]) -> [u64; 3] {
    let [width, height] = [width, height].map(u64::from);
    [number % width, number / width % height, number / width / height]
}

pub fn number_of(coordinates: [u32; 3], [width, height, _]: [u32; 3]) -> u64 {
    let [x, y, z] = coordinates.map(u64::from);
    (z * u64::from(height) + y) * u64::from(width) + x
}

impl Launch {
    /// The number of a work-item in the grid, from its number in a group that may be a partial one.
    pub fn item(&self, group: [u32; 3], size: [u32; 3], number: u32) -> u64 {
        let within = match size == self.group_size {
            true => number.into(),
            false => number_of(coordinates(number.into(), size).map(|it| it as u32), self.group_size),
        };
        number_of(group, self.groups) * self.items_in_group() + within
    }

    fn items_in_group(&self) -> u64 {
        self.group_size.map(u64::from).iter().product()
    }

    fn thread(&self, item: u64) -> String {
        if item == u64::from(UNKNOWN) {
            return "a thread".into();
        }
        let [x, y, z] = coordinates(item % self.items_in_group(), self.group_size);
        let [i, j, k] = coordinates(item / self.items_in_group(), self.groups);
        format!("thread ({x}, {y}, {z}) of block ({i}, {j}, {k})")
    }
}

impl Run {
    pub fn new(work: Arc<Work>, gpu: usize, kernel: Option<Launch>, follows: Clock) -> Arc<Self> {
        Arc::new(Self { work, gpu, kernel, follows: Mutex::new(follows), listens: AtomicBool::new(false) })
    }

    pub fn is_after(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.listens.load(Relaxed) || lock(&self.follows).covers(&other.work)
    }

    /// What whoever has heard from this run knows to be done.
    pub fn news(&self) -> Clock {
        let mut clock = lock(&self.follows).clone();
        clock.add(&self.work);
        clock
    }

    /// Names the maker of an access, after `lead`.
    pub fn note(&self, device: &Device, checker: &Checker, lead: &str, instruction: u64, item: u64) -> Note {
        let Some(launch) = &self.kernel else {
            return Note { text: format!("{lead} a copy or a fill"), ..Note::default() };
        };
        Note {
            text: format!("{lead} {} in", launch.thread(item)),
            symbol: Some(launch.name.clone()),
            frames: checker.spool.device_frame(device, instruction).into_iter().collect(),
        }
    }
}

impl Checker {
    pub(super) fn number_site(&self, site: Site) -> u32 {
        let mut sites = self.sites.write().unwrap_or_else(|poisoned| poisoned.into_inner());
        if sites.len() + 1 == UNKNOWN as usize {
            return UNKNOWN;
        }
        sites.push(site);
        sites.len() as u32
    }

    pub(super) fn site(&self, number: u32) -> Option<Site> {
        self.sites.read().ok()?.get((number as usize).checked_sub(1)?).cloned()
    }
}

/// An access in words, such as "a write of 4 bytes".
pub fn describe(access: Access, bytes: u32) -> String {
    format!("{} of {bytes} byte{}", noun(access), if bytes == 1 { "" } else { "s" })
}

pub fn noun(access: Access) -> &'static str {
    match access {
        Access::Read => "a read",
        Access::Write => "a write",
        Access::Atomic => "an atomic update",
    }
}
