//! What every `clEnqueue*` does around its work: the wait list, profiling, the event and blocking.

use rocclr::{Command, Launch, Span, Stream};

use super::Queue;
use crate::event::{Event, Origin, Outcome, Timing};
use crate::prelude::*;

/// The last three parameters of a `clEnqueue*`.
#[derive(Clone, Copy)]
pub struct Order {
    count: cl_uint,
    waits: In<Handle<Event>>,
    pub event: Out<Outgoing<Event>>,
}

impl Order {
    /// # Safety
    /// The call's contract must make `count` the length of `waits`.
    #[inline]
    pub unsafe fn new(count: cl_uint, waits: In<Handle<Event>>, event: Out<Outgoing<Event>>) -> Self {
        Self { count, waits, event }
    }

    pub fn without_waits(event: Out<Outgoing<Event>>) -> Self {
        Self { count: 0, waits: In::NULL, event }
    }

    #[inline]
    pub fn has_waits(&self) -> bool {
        self.count != 0
    }

    /// `code` is for a count and a pointer that disagree.
    #[inline]
    pub fn waits(&self, code: cl_int) -> Result<&[Handle<Event>]> {
        // SAFETY: the contract of `new`.
        unsafe { abi::list(&self.waits, self.count, code) }
    }
}

/// What the thread that submits a command's work does meanwhile.
#[derive(Clone, Copy, PartialEq)]
pub enum Submitter {
    GoesOn,
    /// It waits for the stream, as a copy to pageable memory does.
    Waits,
}

/// What a command's event needs to know of it.
#[derive(Clone, Copy)]
pub enum Wanted {
    Nothing,
    End,
    Times { submitted: u64 },
}

/// Puts a command on a stream, and gives its outcome unless nothing is wanted.
pub trait Work: FnOnce(Stream, Wanted) -> Result<Option<Outcome>> {}

impl<F: FnOnce(Stream, Wanted) -> Result<Option<Outcome>>> Work for F {}

impl Wanted {
    #[inline(always)]
    pub fn launch(self, stream: Stream, launch: &Launch) -> Result<Option<Outcome>> {
        match self {
            Self::Nothing => Ok(stream.launch(launch).map(|()| None)?),
            Self::End => Ok(Some(Outcome::Submitted { end: stream.launch_marked(launch)?, timing: None })),
            Self::Times { submitted } => {
                timed(stream, submitted, stream.submit_timed(Command::Launch(launch))?)
            }
        }
    }

    /// For work of any number of commands.
    fn enclose(self, stream: Stream, work: impl FnOnce(Stream) -> Result<()>) -> Result<Option<Outcome>> {
        match self {
            Self::Nothing => work(stream).map(|()| None),
            Self::End => work(stream)
                .and_then(|()| Ok(Some(Outcome::Submitted { end: stream.point()?, timing: None }))),
            Self::Times { submitted } => {
                let start = stream.mark(rocclr::MarkKind::Timed)?;
                work(stream)?;
                timed(stream, submitted, Span { start, end: stream.mark(rocclr::MarkKind::Timed)? })
            }
        }
    }
}

fn timed(stream: Stream, submitted: u64, span: Span) -> Result<Option<Outcome>> {
    Ok(Some(Outcome::Submitted { end: stream.point()?, timing: Some(Box::new(Timing { submitted, span })) }))
}

/// A command whose wait list has been checked.
pub struct Ticket<'a> {
    pub(super) queue: &'a Object<Queue>,
    pub(super) kind: cl_command_type,
    pub(super) waits: &'a [Handle<Event>],
    pub(super) event: Out<Outgoing<Event>>,
    pub(super) queued: Option<u64>,
    pub(super) blocking: bool,
    is_ready: bool,
}

impl Object<Queue> {
    #[inline(always)]
    pub fn admit<'a>(&'a self, kind: cl_command_type, order: &'a Order) -> Result<Ticket<'a>> {
        let waits = order.waits(CL_INVALID_EVENT_WAIT_LIST)?;
        let mut is_ready = self.held.is_empty();
        for event in waits {
            let event = event.get_or(CL_INVALID_EVENT_WAIT_LIST)?;
            ensure(*event.context() == self.context, CL_INVALID_CONTEXT)?;
            is_ready &= event.outcome().is_some() && !event.has_failed();
        }
        let is_profiled = !order.event.is_null() && self.has(CL_QUEUE_PROFILING_ENABLE);
        let queued = if is_profiled { Some(self.device.now()?) } else { None };
        Ok(Ticket { queue: self, kind, waits, event: order.event, queued, blocking: false, is_ready })
    }
}

impl Ticket<'_> {
    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != CL_FALSE, ..self }
    }

    /// Whether the command can go to the stream now.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// Submits `work` now or later. It must own a reference to whatever it uses.
    pub fn submit(
        self,
        submitter: Submitter,
        work: impl FnOnce(Stream) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.submit_work(submitter, |stream, wanted| wanted.enclose(stream, work))
    }

    pub fn submit_work(self, submitter: Submitter, work: impl Work + Send + 'static) -> Result<()> {
        if self.is_ready && (submitter == Submitter::GoesOn || self.blocking) {
            self.submit_now(work)
        } else {
            self.hold(submitter, Box::new(work))
        }
    }

    /// For a ticket that [`is_ready`](Self::is_ready).
    #[inline(always)]
    pub fn submit_now(self, work: impl Work) -> Result<()> {
        let queue = self.queue;
        for event in self.waits {
            queue.follow(event.get()?)?;
        }
        let wanted =
            if self.event.is_null() { Wanted::Nothing } else { queue.wanted(self.queued.is_some())? };
        // `inspect_err` is not inlined here, and would move the outcome through memory on every launch.
        let outcome = match work(queue.stream, wanted) {
            Ok(outcome) => outcome,
            Err(error) => {
                queue.context.report(&error);
                return Err(error);
            }
        };
        if self.blocking {
            queue.stream.synchronize()?;
        }
        if outcome.is_some() {
            self.event.set_if_wanted(Outgoing::new(Event::new(self.origin(), outcome))?);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn origin(&self) -> Origin {
        Origin::Command { queue: self.queue.share(), kind: self.kind, queued: self.queued }
    }
}

impl Queue {
    /// Makes later work wait for a settled event.
    pub(super) fn follow(&self, event: &Event) -> Result<()> {
        Ok(match event.point() {
            // Only a kernel with no wait list is ever unordered.
            Some(_) if event.queue().is_some_and(|queue| queue.stream == self.stream) => Ok(()),
            Some(point) => self.stream.submit(Command::Wait(point)),
            None => self.stream.note_host_writes(),
        }?)
    }

    /// For a command with an event, which is about to be submitted.
    #[inline]
    pub(super) fn wanted(&self, profiled: bool) -> Result<Wanted> {
        Ok(if profiled { Wanted::Times { submitted: self.device.now()? } } else { Wanted::End })
    }
}
