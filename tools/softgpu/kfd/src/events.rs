//! Events, on which the host's threads sleep until an interrupt or another thread sets one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use libc::{EINVAL, EIO, ENOSPC};
use softgpu_device::topology::gpu_id;
use softgpu_device::{PageFault, lock};

use crate::abi::UserArray;
use crate::sys::*;
use crate::{Result, require};

/// Signal events have a mailbox each, and their numbers start at 1. Other events have higher ones.
const MAILBOXES: u32 = KFD_SIGNAL_EVENT_LIMIT;
const FIRST_OTHER_EVENT: u32 = 1 << 30;
const EMPTY_MAILBOX: u64 = u64::MAX;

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
    fault: kfd_hsa_memory_exception_data,
}

/// One event's part in a wait.
struct Wait {
    serial: u64,
    age_at_start: u64,
    was_over_at_start: bool,
}

impl Events {
    /// # Safety
    /// `page` is aligned, and stays mapped for good. It becomes the mailboxes.
    pub unsafe fn create(
        &self,
        request: &mut kfd_ioctl_create_event_args,
        page: Option<Range<u64>>,
    ) -> Result<()> {
        let state = &mut *lock(&self.state);
        if let Some(page) = page {
            require(state.mailboxes.is_empty() && page.end - page.start >= u64::from(MAILBOXES) * 8, EINVAL)?;
            // SAFETY: it is large enough, and the rest is the caller's promise.
            state.mailboxes = unsafe { std::slice::from_raw_parts(page.start as _, MAILBOXES as usize) };
            state.mailboxes.iter().for_each(|mailbox| mailbox.store(EMPTY_MAILBOX, SeqCst));
        }
        let has_mailbox = matches!(request.event_type, KFD_IOC_EVENT_SIGNAL | KFD_IOC_EVENT_DEBUG_EVENT);
        let mut numbers =
            if has_mailbox { 1..state.mailboxes.len() as u32 } else { FIRST_OTHER_EVENT..u32::MAX };
        let mut taken = state.events.range(numbers.start..).map(|(&id, _)| id);
        let id = numbers.find(|&id| taken.next() != Some(id)).ok_or(ENOSPC)?;
        state.created += 1;
        let event = Event {
            serial: state.created,
            kind: request.event_type,
            auto_reset: request.auto_reset != 0,
            is_set: false,
            age: 1,
            waiters: 0,
            fault: Default::default(),
        };
        state.events.insert(id, event);
        // The page's offset for `mmap` matters only in being non-zero, as the process has it mapped already.
        request.event_page_offset = if has_mailbox { 2 << 62 } else { 0 };
        request.event_trigger_data = id;
        request.event_id = id;
        request.event_slot_index = id;
        Ok(())
    }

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
        let failure = kfd_memory_exception_failure {
            NotPresent: (!fault.read_only).into(),
            ReadOnly: fault.read_only.into(),
            ..Default::default()
        };
        let mut is_heard = false;
        for event in lock(&self.state).events.values_mut().filter(|event| event.kind == KFD_IOC_EVENT_MEMORY)
        {
            event.fault = kfd_hsa_memory_exception_data {
                failure,
                va: fault.address,
                gpu_id: gpu_id(fault.gpu),
                ErrorType: 0,
            };
            self.raise(event);
            is_heard = true;
        }
        is_heard
    }

    pub fn wait(&self, request: &mut kfd_ioctl_wait_events_args) -> Result<()> {
        // SAFETY: both are the request's.
        let array = unsafe { UserArray::<kfd_event_data>::new(request.events_ptr, request.num_events) }?;
        let mut list = array.read();
        let mut state = lock(&self.state);
        require(list.iter().all(|data| state.events.contains_key(&data.event_id)), EINVAL)?;
        let waits: Vec<_> =
            list.iter().filter_map(|data| Some(state.events.get_mut(&data.event_id)?.join(data))).collect();

        // `None` once one of the events has been destroyed.
        let is_over = |state: &State| {
            let mut count = 0;
            for (data, wait) in list.iter().zip(&waits) {
                let event = state.events.get(&data.event_id).filter(|event| event.serial == wait.serial)?;
                count += usize::from(wait.is_over(event));
            }
            Some(count == list.len() || count > 0 && request.wait_for_all == 0)
        };
        let goes_on = |state: &mut State| is_over(state) == Some(false);
        let mut state = match request.timeout {
            u32::MAX => self.changed.wait_while(state, goes_on).unwrap_or_else(PoisonError::into_inner),
            timeout => {
                let waited =
                    self.changed.wait_timeout_while(state, Duration::from_millis(timeout.into()), goes_on);
                waited.unwrap_or_else(PoisonError::into_inner).0
            }
        };

        let outcome = is_over(&state);
        for (data, wait) in list.iter_mut().zip(&waits) {
            let Some(event) =
                state.events.get_mut(&data.event_id).filter(|event| event.serial == wait.serial)
            else {
                continue;
            };
            event.waiters -= 1;
            match event.kind {
                _ if outcome != Some(true) || !wait.is_over(event) => {}
                KFD_IOC_EVENT_MEMORY => data.__bindgen_anon_1.memory_exception_data = event.fault,
                KFD_IOC_EVENT_SIGNAL if age_seen(data) != 0 => {
                    data.__bindgen_anon_1.signal_event_data.last_event_age = event.age
                }
                _ => {}
            }
        }
        request.wait_result =
            if outcome.ok_or(EIO)? { KFD_IOC_WAIT_RESULT_COMPLETE } else { KFD_IOC_WAIT_RESULT_TIMEOUT };
        array.write(list);
        Ok(())
    }
}

/// The age at which a waiter last saw a signal event, or 0 if it keeps no count.
fn age_seen(data: &kfd_event_data) -> u64 {
    // SAFETY: every member of the union starts with eight bytes of integers.
    unsafe { data.__bindgen_anon_1.signal_event_data.last_event_age }
}

impl Event {
    /// A waiter that names the age which it last saw misses no setting since.
    fn join(&mut self, data: &kfd_event_data) -> Wait {
        let has_aged = self.kind == KFD_IOC_EVENT_SIGNAL && ![0, self.age].contains(&age_seen(data));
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
