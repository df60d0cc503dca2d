//! Events. One is *unsettled* while its command is held on the host, or while a user event has no status. After
//! that it is a fixed point of a stream, or a final status.

use std::mem;
use std::sync::{Arc, OnceLock};

use rocclr::sync::Mutex;
use rocclr::{Point, Span};
use smallvec::SmallVec;

use crate::context::Context;
use crate::prelude::*;
use crate::queue::{HeldCommand, Queue, submit_all};

pub struct Event {
    origin: Origin,
    /// Most events are settled from the start, and need not pay for setting `later`.
    first: Option<Outcome>,
    later: OnceLock<Outcome>,
    /// Those who wait for the outcome.
    waiters: Mutex<Vec<Waiter>>,
}

pub enum Origin {
    User(Shared<Context>),
    /// `queued` is there if the queue was profiling.
    Command {
        queue: Shared<Queue>,
        kind: cl_command_type,
        queued: Option<u64>,
    },
}

pub enum Outcome {
    Submitted {
        end: Point,
        timing: Option<Box<Timing>>,
    },
    /// `CL_COMPLETE`, or an error.
    Ended(cl_int),
}

/// Of a profiled command.
pub struct Timing {
    pub submitted: u64,
    pub span: Span,
}

pub enum Waiter {
    /// It is submitted when the last of its events lets go.
    Command(Arc<HeldCommand>),
    Callback(Callback),
}

type Notify = extern "C" fn(Outgoing<Event>, cl_int, UserData);

pub struct Callback {
    event: Shared<Event>,
    stage: cl_int,
    notify: Notify,
    data: UserData,
}

impl Kind for Event {
    const INVALID: cl_int = CL_INVALID_EVENT;

    #[inline]
    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Event> = Pool::new();
        &POOL
    }
}

impl Event {
    #[inline]
    pub fn new(origin: Origin, outcome: Option<Outcome>) -> Self {
        Self { origin, first: outcome, later: OnceLock::new(), waiters: Mutex::default() }
    }

    #[inline]
    pub fn context(&self) -> &Shared<Context> {
        match &self.origin {
            Origin::User(context) => context,
            Origin::Command { queue, .. } => &queue.context,
        }
    }

    #[inline]
    pub fn queue(&self) -> Option<&Shared<Queue>> {
        match &self.origin {
            Origin::User(_) => None,
            Origin::Command { queue, .. } => Some(queue),
        }
    }

    #[inline]
    pub fn outcome(&self) -> Option<&Outcome> {
        self.first.as_ref().or_else(|| self.later.get())
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::Ended(status)) if *status < 0)
    }

    /// `None` if the event is unsettled, or was never submitted.
    #[inline]
    pub fn point(&self) -> Option<Point> {
        match self.outcome()? {
            Outcome::Submitted { end, .. } => Some(*end),
            Outcome::Ended(_) => None,
        }
    }

    /// Whether waiting would succeed at once.
    #[inline(always)]
    fn is_known_complete(&self) -> bool {
        self.point().is_some_and(|point| point.is_known_reached() && point.is_reached().is_ok())
    }

    #[inline(always)]
    fn status(&self) -> cl_int {
        match (self.outcome(), &self.origin) {
            (None, Origin::User(_)) => CL_SUBMITTED,
            (None, Origin::Command { .. }) => CL_QUEUED,
            (Some(Outcome::Ended(status)), _) => *status,
            (Some(Outcome::Submitted { end, .. }), _) => match end.is_reached() {
                Ok(true) => CL_COMPLETE,
                Ok(false) => CL_SUBMITTED,
                Err(error) => ClError::from(error).code,
            },
        }
    }

    pub fn wait_until_settled(&self) -> &Outcome {
        self.first.as_ref().unwrap_or_else(|| self.later.wait())
    }

    pub fn wait(&self) -> Result<()> {
        match self.wait_until_settled() {
            Outcome::Submitted { end, .. } => Ok(end.wait()?),
            Outcome::Ended(status) => ensure(*status >= 0, *status),
        }
    }

    /// Hands the waiter back if the event is already settled.
    pub fn add_waiter(&self, waiter: Waiter) -> Option<Waiter> {
        let mut waiters = self.waiters.lock();
        if self.outcome().is_some() {
            return Some(waiter);
        }
        waiters.push(waiter);
        None
    }

    /// Gives the event its outcome, and returns the commands that waited for nothing else.
    #[inline]
    pub fn settle(&self, outcome: Outcome) -> Result<Vec<HeldCommand>> {
        self.later.set(outcome).map_err(|_| CL_INVALID_OPERATION)?;
        let waiters = mem::take(&mut *self.waiters.lock());
        let mut ready = Vec::new();
        for waiter in waiters {
            ready.extend(waiter.wake());
        }
        Ok(ready)
    }
}

impl Waiter {
    fn wake(self) -> Option<HeldCommand> {
        match self {
            Self::Command(command) => return Arc::into_inner(command),
            // A command settles on whichever thread submits it, which has more to submit.
            Self::Callback(callback) => match callback.event.queue().cloned() {
                Some(queue) => {
                    let end = callback.event.point().filter(|_| callback.stage != CL_SUBMITTED);
                    queue.callbacks.push(queue.device.gpu, Vec::from_iter(end), || callback.run_when_due());
                }
                None => callback.run_when_due(),
            },
        }
        None
    }
}

impl Callback {
    /// The hardware does not say when a command starts, so `CL_RUNNING` is reported once it has ended.
    fn run_when_due(self) {
        if self.stage != CL_SUBMITTED {
            _ = self.event.wait();
        }
        let status = self.event.status();
        (self.notify)(self.event.handle(), if status < 0 { status } else { self.stage }, self.data);
    }
}

pub fn clCreateUserEvent(context: Handle<Context>) -> Result<Outgoing<Event>> {
    Outgoing::new(Event::new(Origin::User(context.get()?.share()), None))
}

pub fn clSetUserEventStatus(event: Handle<Event>, status: cl_int) -> Result<()> {
    // A thread that this wakes may release the event.
    let event = event.get()?.share();
    ensure(event.queue().is_none(), CL_INVALID_EVENT)?;
    ensure(status <= CL_COMPLETE, CL_INVALID_VALUE)?;
    let ready = event.settle(Outcome::Ended(status))?;
    if !ready.is_empty() {
        submit_all(ready);
    }
    Ok(())
}

pub fn clWaitForEvents(count: cl_uint, events: In<Handle<Event>>) -> Result<()> {
    // SAFETY: OpenCL's contract makes the count that of the list.
    let events = unsafe { abi::items(&events, count) }?;
    let context = events[0].get()?.context();
    let mut is_one_context = true;
    // Shared, since callbacks may release them during the wait.
    let mut unfinished = SmallVec::<[_; 4]>::new();
    for event in events {
        let event = event.get()?;
        is_one_context &= event.context() == context;
        if !event.is_known_complete() {
            unfinished.push(event.share());
        }
    }
    ensure(is_one_context, CL_INVALID_CONTEXT)?;
    let failure = unfinished.iter().filter_map(|event| event.wait().err()).reduce(|first, _| first);
    failure
        .map_or(Ok(()), |error| Err(ClError { code: CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, ..error }))
}

pub fn clSetEventCallback(
    event: Handle<Event>,
    stage: cl_int,
    notify: Option<Notify>,
    data: UserData,
) -> Result<()> {
    let event = event.get()?.share();
    ensure(matches!(stage, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE), CL_INVALID_VALUE)?;
    let callback = Callback { event: event.clone(), stage, notify: notify.ok_or(CL_INVALID_VALUE)?, data };
    if event.status() <= stage {
        callback.run_when_due();
    } else if let Some(waiter) = event.add_waiter(Waiter::Callback(callback)) {
        waiter.wake();
    }
    Ok(())
}

#[inline(always)]
pub fn clGetEventInfo(event: Handle<Event>, name: cl_event_info) -> Result<Info> {
    let event = event.get()?;
    Ok(match name {
        CL_EVENT_COMMAND_QUEUE => event.queue().map_or(Outgoing::NULL, |queue| queue.handle()).into(),
        CL_EVENT_CONTEXT => event.context().handle().into(),
        CL_EVENT_COMMAND_TYPE => match event.origin {
            Origin::User(_) => CL_COMMAND_USER.into(),
            Origin::Command { kind, .. } => kind.into(),
        },
        CL_EVENT_COMMAND_EXECUTION_STATUS => event.status().into(),
        CL_EVENT_REFERENCE_COUNT => event.reference_count().into(),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

pub fn clGetEventProfilingInfo(event: Handle<Event>, name: cl_profiling_info) -> Result<Info> {
    let event = event.get()?;
    let (
        Origin::Command { queued: Some(queued), .. },
        Some(Outcome::Submitted { end, timing: Some(timing) }),
    ) = (&event.origin, event.outcome())
    else {
        return Err(CL_PROFILING_INFO_NOT_AVAILABLE.into());
    };
    ensure(end.is_reached()?, CL_PROFILING_INFO_NOT_AVAILABLE)?;
    let [started, ended] =
        [timing.span.start.time()?, timing.span.end.time()?].map(Option::unwrap_or_default);
    let times = [*queued, timing.submitted, started, ended, ended];
    let stages =
        times.get(..=name.wrapping_sub(CL_PROFILING_COMMAND_QUEUED) as usize).ok_or(CL_INVALID_VALUE)?;
    // HSA recalibrates the device's clock against the host's, so a later stage can seem earlier.
    Ok(stages.iter().copied().fold(0, u64::max).into())
}
