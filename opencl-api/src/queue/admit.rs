//! What every `clEnqueue*` does around its work: the wait list, profiling, the event and blocking.

use rocclr::{Command, Span, Stream};

use super::Queue;
use crate::event::{Event, Origin, Outcome, Timing};
use crate::prelude::*;

/// The last three parameters of a `clEnqueue*`.
#[derive(Clone, Copy)]
pub struct Order {
    pub count: cl_uint,
    pub waits: In<Handle<Event>>,
    pub event: Out<Handle<Event>>,
}

/// How a command's work treats the thread that submits it.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Prompt,
    /// It waits for the stream, as a copy to pageable memory does.
    Waits,
}

/// Puts a command on a stream, and times it if told to.
pub trait Work: FnOnce(Stream, bool) -> Result<Option<Span>> {}

impl<F: FnOnce(Stream, bool) -> Result<Option<Span>>> Work for F {}

/// A command whose wait list has been checked.
pub struct Ticket<'a> {
    pub(super) queue: &'a Object<Queue>,
    pub(super) kind: cl_command_type,
    pub(super) waits: &'a [Handle<Event>],
    pub(super) event: Out<Handle<Event>>,
    pub(super) queued: Option<u64>,
    pub(super) blocking: bool,
    is_ready: bool,
}

impl Object<Queue> {
    #[inline]
    pub fn admit<'a>(&'a self, kind: cl_command_type, order: &'a Order) -> Result<Ticket<'a>> {
        let waits = order.waits.list(order.count, CL_INVALID_EVENT_WAIT_LIST)?;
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
    pub fn submit(self, pace: Pace, work: impl FnOnce(Stream) -> Result<()> + Send + 'static) -> Result<()> {
        self.submit_timed(pace, |stream, timed| {
            let start = timed.then(|| stream.mark(true)).transpose()?;
            work(stream)?;
            start.map(|start| Ok(Span { start, end: stream.mark(true)? })).transpose()
        })
    }

    pub fn submit_timed(self, pace: Pace, work: impl Work + Send + 'static) -> Result<()> {
        if self.is_ready && (pace == Pace::Prompt || self.blocking) {
            self.submit_now(work)
        } else {
            self.hold(pace, Box::new(work))
        }
    }

    /// For a ticket that [`is_ready`](Self::is_ready).
    #[inline]
    pub fn submit_now(self, work: impl Work) -> Result<()> {
        let queue = self.queue;
        for event in self.waits {
            queue.follow(event.get()?)?;
        }
        let outcome = if self.event.is_null() {
            work(queue.stream, false).map(|_| None)
        } else {
            queue.record(self.queued.is_some(), work).map(Some)
        };
        let outcome = outcome.inspect_err(|error| queue.context.report(error))?;
        if self.blocking {
            queue.stream.synchronize()?;
        }
        if outcome.is_some() {
            self.event.set(Handle::new(Event::new(self.origin(), outcome))?);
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

    /// Submits `work`, and marks its end.
    #[inline]
    pub(super) fn record(&self, profiled: bool, work: impl Work) -> Result<Outcome> {
        let submitted = if profiled { self.device.now()? } else { 0 };
        let timing = work(self.stream, profiled)?.map(|span| Box::new(Timing { submitted, span }));
        Ok(Outcome::Submitted { end: self.stream.point()?, timing })
    }
}
