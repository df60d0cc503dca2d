//! One thread's share of a dispatch.

use std::cell::{Cell, RefCell, RefMut, UnsafeCell};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use softgpu_engine::{Access, Fault, FaultKind, GroupInspector, Probe};
use softgpu_ir::FloatMode;

use super::fiber::Context;
use super::group::Group;
use super::interrupt::Watch;
use super::job::Job;
use super::signals::{self, Landing, WildAccess};
use super::wave::Pause;
use crate::guard::Guard;
use crate::jit::Trial;
use crate::unit::Unit;

/// Interpreted steps are handed to a unit in batches, since all threads write its counter.
const STEP_BATCH: u64 = 1 << 14;
/// Turns that all groups must spend waiting before one more starts. Most wait for a group on another core.
const PATIENCE: usize = 8;
/// Groups that have only slept for this long wait for the host, and give the core away between turns.
const DROWSY: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);

thread_local! {
    static SPARE: Cell<Option<Box<Group>>> = const { Cell::new(None) };
}

pub struct Worker<'a> {
    pub job: &'a Job<'a>,
    landing: UnsafeCell<Landing>,
    probe: Option<RefCell<Box<dyn Probe + 'a>>>,
    pub guard: Guard<'a>,
    /// One for each [`Group`], if the dispatch is inspected.
    inspectors: RefCell<Vec<Box<dyn GroupInspector + 'a>>>,
    /// The functions that waves have jumped to, kept alive as long as the worker.
    units: RefCell<HashMap<(u64, FloatMode), Arc<Unit>>>,
    /// A unit of the job or of `units`, and steps that it has not been told of.
    interpreted: Cell<Option<(*const Unit, u64)>>,
    pub ran_compiled: Cell<bool>,
    pub trial: Trial<'a>,
}

/// Groups that this thread has claimed and not started.
#[derive(Default)]
struct Claim {
    numbers: Range<u64>,
    next_id: [u32; 3],
}

impl Claim {
    /// A group's id, and how many groups along x to run with it.
    fn take(
        &mut self,
        job: &Job,
        trial: &Trial,
        between_claims: &mut dyn FnMut(),
    ) -> Option<([u32; 3], u32)> {
        if self.numbers.is_empty() {
            between_claims();
            let claimed = job.claim();
            trial.next_batch(claimed.as_ref().map_or(0, |numbers| numbers.end - numbers.start));
            self.numbers = claimed?;
            let first = self.numbers.start;
            let [width, height, _] = job.group_count.map(u64::from);
            self.next_id =
                [(first % width) as u32, (first / width % height) as u32, (first / width / height) as u32];
        }
        let id = self.next_id;
        let groups = job.neighbours(id).min((self.numbers.end - self.numbers.start) as u32);
        self.numbers.start += u64::from(groups);
        self.next_id[0] += groups - 1;
        for (next, count) in self.next_id.iter_mut().zip(job.group_count) {
            *next += 1;
            if *next < count {
                break;
            }
            *next = 0;
        }
        Some((id, groups))
    }
}

impl<'a> Worker<'a> {
    /// Runs groups until none is left to start and those started here have ended. Calls `tick` now and then.
    pub fn work(job: &'a Job<'a>, tick: &mut dyn FnMut()) {
        let worker = Self {
            job,
            landing: UnsafeCell::default(),
            probe: job.dispatch.observer.map(|observer| RefCell::new(observer.probe())),
            guard: Guard::new(job.dispatch.addresses),
            inspectors: RefCell::default(),
            units: RefCell::default(),
            interpreted: Cell::new(None),
            ran_compiled: Cell::new(false),
            trial: Trial::new(&job.whole.promotion),
        };
        // SAFETY: the landing holds the scheduler's context whenever a wave runs, and is withdrawn below.
        unsafe { signals::catch_into(worker.landing.get()) };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| worker.run_groups(tick)));
        // SAFETY: null is always allowed.
        unsafe { signals::catch_into(ptr::null_mut()) };
        match outcome {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                job.fail(Fault::new(
                    FaultKind::OutOfResources,
                    format!("no memory for a group's waves: {error}"),
                ));
            }
            Err(_) => job.fail(Fault::new(FaultKind::Engine, "the scheduler panicked")),
        }
        job.note_executors(worker.interpreted.get().is_some(), worker.ran_compiled.get());
        worker.report_interpreted();
    }

    fn fresh_group(&self) -> std::io::Result<Box<Group>> {
        let group = SPARE.take().unwrap_or_default();
        // SAFETY: the group is boxed, and joins again before it runs for another worker.
        unsafe { group.join(self) }.map(|()| group)
    }

    fn run_groups(&self, tick: &mut dyn FnMut()) -> std::io::Result<()> {
        let job = self.job;
        let mut claim = Claim::default();
        let mut idle = Vec::new();
        let mut paused = VecDeque::<Box<Group>>::new();
        // Turns in a row that groups have spent waiting, and since when they have only slept.
        let mut waiting_turns = 0;
        let mut asleep_since = None;
        let mut watch = Watch::new(job);
        while !job.should_stop() {
            if claim.numbers.is_empty() || !paused.is_empty() {
                watch.look(paused.iter().flat_map(|group| group.places()));
            }
            let stuck = waiting_turns > if job.dispatch.cooperative { 0 } else { PATIENCE * paused.len() };
            let admit = paused.is_empty() || stuck && (!claim.numbers.is_empty() || job.admit_another());
            let group = match admit.then(|| claim.take(job, &self.trial, tick)).flatten() {
                Some((id, groups)) => {
                    let group = idle.pop().map_or_else(|| self.fresh_group(), Ok)?;
                    group.start(id, groups);
                    waiting_turns = 0;
                    asleep_since = None;
                    group
                }
                None => match paused.pop_front() {
                    Some(group) => group,
                    None => break,
                },
            };
            let Some(why) = group.advance() else {
                if !paused.is_empty() {
                    job.release_resident();
                }
                idle.push(group);
                waiting_turns = 0;
                asleep_since = None;
                continue;
            };
            paused.push_back(group);
            tick();
            waiting_turns += usize::from(why != Pause::Busy);
            if why != Pause::Sleeping {
                asleep_since = None;
            } else if waiting_turns % (PATIENCE * paused.len()) == 0 {
                match asleep_since.get_or_insert_with(Instant::now).elapsed() > DROWSY {
                    true => std::thread::sleep(NAP),
                    false => std::thread::yield_now(),
                }
            }
        }
        if let Some(group) = idle.pop() {
            SPARE.set(Some(group));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn scheduler(&self) -> *mut Context {
        // SAFETY: this only computes a field's address.
        unsafe { &raw mut (*self.landing.get()).context }
    }

    #[inline(always)]
    pub(super) fn take_wild_access(&self) -> Option<WildAccess> {
        // SAFETY: the handler writes it only while a wave runs, and the scheduler is running.
        unsafe { (*self.landing.get()).caught.take() }
    }

    pub(super) fn observe(&self, address: u64, size: u64, access: Access) -> Option<*mut u8> {
        self.probe.as_ref()?.borrow_mut().access(address, size, access)
    }

    /// Returns its number.
    pub(super) fn add_inspector(&self) -> Option<usize> {
        let inspector = self.job.dispatch.inspector?;
        let mut inspectors = self.inspectors.borrow_mut();
        inspectors.push(inspector.groups());
        Some(inspectors.len() - 1)
    }

    #[inline(always)]
    pub(super) fn inspector(&self, number: usize) -> RefMut<'_, dyn GroupInspector + 'a> {
        RefMut::map(self.inspectors.borrow_mut(), |inspectors| &mut *inspectors[number])
    }

    pub(super) fn unit_at(&self, address: u64, mode: FloatMode) -> Result<&Unit, Fault> {
        let mut units = self.units.borrow_mut();
        let unit = match units.entry((address, mode)) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(place) => {
                place.insert(self.job.unit_at(address, mode)?)
            }
        };
        // SAFETY: `units` never lets go of a unit.
        Ok(unsafe { &*Arc::as_ptr(unit) })
    }

    pub(super) fn count_interpreted(&self, unit: &Unit, steps: u32) {
        let earlier = match self.interpreted.get() {
            Some((counted, steps)) if ptr::eq(counted, unit) && steps < STEP_BATCH => steps,
            _ => {
                self.report_interpreted();
                0
            }
        };
        self.interpreted.set(Some((unit, earlier + u64::from(steps))));
    }

    fn report_interpreted(&self) {
        if let Some((unit, steps)) = self.interpreted.take() {
            // SAFETY: see the field.
            unsafe { &*unit }.warm(steps);
        }
    }
}
