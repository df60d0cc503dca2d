//! Events, on which the host's threads sleep until an interrupt or another thread sets one.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use libc::{EINVAL, EIO, ENOSPC};
use softgpu_device::topology::gpu_id;
use softgpu_device::{PageFault, lock};

use crate::abi::{CreateEvent, EventData, WaitEvents};
use crate::driver::Driver;
use crate::{Result, require};

/// Signal events have a mailbox each, and their numbers start at 1. Other events have higher ones.
const MAILBOXES: u32 = 4096;
const FIRST_OTHER_EVENT: u32 = 1 << 30;
const EMPTY_MAILBOX: u64 = u64::MAX;

/// The kinds of event.
const SIGNAL: u32 = 0;
const DEBUG: u32 = 5;
const MEMORY: u32 = 8;

/// The causes of a memory event, which has 32 bits for each.
const NOT_PRESENT: u64 = 1;
const READ_ONLY: u64 = 1 << 32;

const COMPLETE: u32 = 0;
const TIMED_OUT: u32 = 1;

#[derive(Default)]
pub struct Events {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    events: BTreeMap<u32, Event>,
    /// Empty until the process has supplied their page.
    mailboxes: &'static [AtomicU64],
    /// Tells an event from an earlier one with its number.
    created: u64,
}

struct Event {
    serial: u64,
    kind: u32,
    auto_reset: bool,
    is_set: bool,
    /// One more than the times that it has been set.
    age: u64,
    waiters: u32,
    fault: [u64; 4],
}

/// One event's part in a wait.
struct Wait {
    serial: u64,
    age_at_start: u64,
    was_over_at_start: bool,
}

impl Driver {
    pub fn create_event(&self, request: &mut CreateEvent) -> Result<()> {
        let page = (request.page != 0).then(|| self.map_anywhere(request.page)).transpose()?;
        let state = &mut *lock(&self.events.state);
        if let Some(page) = page {
            require(state.mailboxes.is_empty() && page.end - page.start >= u64::from(MAILBOXES) * 8, EINVAL)?;
            // SAFETY: the mapping is aligned, large enough and never removed.
            state.mailboxes = unsafe { std::slice::from_raw_parts(page.start as _, MAILBOXES as usize) };
            state.mailboxes.iter().for_each(|mailbox| mailbox.store(EMPTY_MAILBOX, SeqCst));
        }
        let has_mailbox = matches!(request.kind, SIGNAL | DEBUG);
        let mut numbers =
            if has_mailbox { 1..state.mailboxes.len() as u32 } else { FIRST_OTHER_EVENT..u32::MAX };
        let mut taken = state.events.range(numbers.start..).map(|(&id, _)| id);
        let id = numbers.find(|&id| taken.next() != Some(id)).ok_or(ENOSPC)?;
        state.created += 1;
        let (serial, kind, auto_reset) = (state.created, request.kind, request.auto_reset != 0);
        state
            .events
            .insert(id, Event { serial, kind, auto_reset, is_set: false, age: 1, waiters: 0, fault: [0; 4] });
        // The page's offset for `mmap` matters only in being non-zero, as the process has it mapped already.
        let page = if has_mailbox { 2 << 62 } else { 0 };
        *request = CreateEvent { page, trigger_data: id, id, slot: id, ..*request };
        Ok(())
    }
}

impl Events {
    fn raise(&self, event: &mut Event) {
        event.is_set = !event.auto_reset || event.waiters == 0;
        event.age += 1;
        if event.waiters > 0 {
            self.changed.notify_all();
        }
    }

    fn change_signal(&self, id: u32, change: impl FnOnce(&mut Event)) -> Result<()> {
        lock(&self.state).events.get_mut(&id).filter(|_| id < MAILBOXES).map(change).ok_or(EINVAL)
    }

    pub fn set(&self, id: u32) -> Result<()> {
        self.change_signal(id, |event| self.raise(event))
    }

    pub fn reset(&self, id: u32) -> Result<()> {
        self.change_signal(id, |event| event.is_set = false)
    }

    pub fn destroy(&self, id: u32) -> Result<()> {
        if lock(&self.state).events.remove(&id).ok_or(EINVAL)?.waiters > 0 {
            self.changed.notify_all();
        }
        Ok(())
    }

    /// An interrupt carries too few bits to name the event, so the mailboxes tell which were meant.
    pub fn serve_interrupt(&self, low_bits: u8) {
        let State { events, mailboxes, .. } = &mut *lock(&self.state);
        for (id, mailbox) in mailboxes.iter().enumerate().skip(low_bits.into()).step_by(256) {
            if mailbox.swap(EMPTY_MAILBOX, SeqCst) != EMPTY_MAILBOX
                && let Some(event) = events.get_mut(&(id as u32))
            {
                self.raise(event);
            }
        }
    }

    /// Says whether the process has an event for it.
    pub fn post_fault(&self, fault: PageFault) -> bool {
        let cause = if fault.read_only { READ_ONLY } else { NOT_PRESENT };
        let state = &mut *lock(&self.state);
        let listeners = state.events.values_mut().filter(|event| event.kind == MEMORY);
        listeners.fold(false, |_, event| {
            event.fault = [cause, 0, fault.address, gpu_id(fault.gpu).into()];
            self.raise(event);
            true
        })
    }

    pub fn wait(&self, request: &mut WaitEvents) -> Result<()> {
        let mut list = request.events.read(request.count)?;
        let mut state = lock(&self.state);
        require(list.iter().all(|data| state.events.contains_key(&data.id)), EINVAL)?;
        let waits: Vec<_> =
            list.iter().filter_map(|data| Some(state.events.get_mut(&data.id)?.join(data))).collect();

        // `None` once one of the events has been destroyed.
        let is_over = |state: &State| {
            let mut count = 0;
            for (data, wait) in list.iter().zip(&waits) {
                let event = state.events.get(&data.id).filter(|event| event.serial == wait.serial)?;
                count += usize::from(wait.is_over(event));
            }
            Some(count == list.len() || count > 0 && request.wait_for_all == 0)
        };
        let goes_on = |state: &mut State| is_over(state) == Some(false);
        let mut state = match request.timeout_ms {
            u32::MAX => self.changed.wait_while(state, goes_on).unwrap_or_else(PoisonError::into_inner),
            timeout => {
                let waited =
                    self.changed.wait_timeout_while(state, Duration::from_millis(timeout.into()), goes_on);
                waited.unwrap_or_else(PoisonError::into_inner).0
            }
        };

        let outcome = is_over(&state);
        for (data, wait) in list.iter_mut().zip(&waits) {
            let Some(event) = state.events.get_mut(&data.id).filter(|it| it.serial == wait.serial) else {
                continue;
            };
            event.waiters -= 1;
            match event.kind {
                _ if outcome != Some(true) || !wait.is_over(event) => {}
                MEMORY => data.detail = event.fault,
                SIGNAL if data.detail[0] != 0 => data.detail[0] = event.age,
                _ => {}
            }
        }
        request.result = if outcome.ok_or(EIO)? { COMPLETE } else { TIMED_OUT };
        request.events.write(&list)
    }
}

impl Event {
    /// A waiter that names the age which it last saw misses no setting since.
    fn join(&mut self, data: &EventData) -> Wait {
        let has_aged = self.kind == SIGNAL && ![0, self.age].contains(&data.detail[0]);
        let wait =
            Wait { serial: self.serial, age_at_start: self.age, was_over_at_start: self.is_set || has_aged };
        self.is_set &= !self.auto_reset;
        self.waiters += 1;
        wait
    }
}

impl Wait {
    fn is_over(&self, event: &Event) -> bool {
        self.was_over_at_start || event.age != self.age_at_start
    }
}
