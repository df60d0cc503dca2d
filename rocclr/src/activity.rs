//! Tells tracers when kernels, copies and fills ran on the device. With no observer it costs a launch one load.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::stream::Span;
use crate::sync::RwLock;
use crate::{Command, Kernel, Result, Stream};

pub enum Work {
    Kernel(Arc<Kernel>),
    Copy { bytes: usize, to_device: bool, from_device: bool },
    Fill { bytes: usize },
}

pub struct Activity<'a> {
    pub work: &'a Work,
    pub stream: Stream,
    /// What [`Observer::claim`] returned.
    pub correlation: u64,
    /// When it began and ended, in nanoseconds of the HSA clock.
    pub times: [u64; 2],
}

pub trait Observer: Sync {
    /// Called on the submitting thread. Asks for a report, and gives the number that ties it to the call.
    fn claim(&self, work: &Work) -> Option<u64>;

    /// Called by a thread that sees the work complete, at the latest by one that waits for it.
    fn report(&self, activity: &Activity);
}

static OBSERVERS: RwLock<Vec<&'static dyn Observer>> = RwLock::new(Vec::new());
static OBSERVED: AtomicBool = AtomicBool::new(false);

pub fn add_observer(observer: &'static dyn Observer) {
    OBSERVERS.write().push(observer);
    OBSERVED.store(true, Ordering::Relaxed);
}

/// While this holds, work must go through [`Stream::submit`] to be seen.
#[inline]
pub fn is_observed() -> bool {
    OBSERVED.load(Ordering::Relaxed)
}

/// The reports that are owed for one command.
pub(crate) struct Claims {
    work: Work,
    by: Vec<(&'static dyn Observer, u64)>,
}

impl Claims {
    /// `None` if nobody wants one.
    pub fn gather(stream: Stream, command: &Command) -> Result<Option<Self>> {
        let work = match command {
            _ if !is_observed() => return Ok(None),
            Command::Launch(launch) => Work::Kernel(stream.resolve(launch.kernel)?),
            Command::Copy(copy) => Work::Copy {
                bytes: copy.bytes(),
                to_device: copy.to().is_on_device(),
                from_device: copy.from().is_on_device(),
            },
            Command::Fill(fill) => Work::Fill { bytes: fill.bytes() },
            _ => return Ok(None),
        };
        let observers = OBSERVERS.read().clone();
        let by: Vec<_> =
            observers.into_iter().filter_map(|observer| Some((observer, observer.claim(&work)?))).collect();
        Ok((!by.is_empty()).then_some(Self { work, by }))
    }

    pub fn settle_after(self, stream: Stream, span: Span) -> Result<()> {
        let due = Arc::new(Due { claims: self, stream, span });
        stream.keep(due)
    }
}

/// Reports when its stream lets go of it.
struct Due {
    claims: Claims,
    stream: Stream,
    span: Span,
}

impl Drop for Due {
    fn drop(&mut self) {
        let Self { claims: Claims { work, by }, stream, span } = &*self;
        let Some((start, end)) = span.start.known_time().zip(span.end.known_time()) else { return };
        for &(observer, correlation) in by {
            observer.report(&Activity { work, stream: *stream, correlation, times: [start, end] });
        }
    }
}
