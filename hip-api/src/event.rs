//! Events: marks that can be recorded again.

use rocclr::graph::CapturedPoint;
use rocclr::stream::{Recording, SharedEvent};
use rocclr::sync::WaitMode;
use rocclr::{Command, Device, Mark, MarkKind, Stream};

use crate::graph::{EventRecord, EventWait};
use crate::handle::{Handle, object};
use crate::prelude::*;
use crate::stream::per_thread_twins;

pub struct Event {
    pub(crate) device: &'static Device,
    pub(crate) flags: c_uint,
    /// An event that was never recorded counts as complete.
    pub(crate) recorded: Option<Mark>,
    /// Stands in for `recorded` until its capture ends.
    pub(crate) captured: Option<CapturedPoint>,
    /// Stands in for `recorded` once other processes may know the event.
    pub(crate) shared: Option<SharedEvent>,
}

impl Event {
    pub(crate) fn new(device: &'static Device, flags: c_uint) -> Self {
        Self { device, flags, recorded: None, captured: None, shared: None }
    }

    #[inline]
    fn latest(&self) -> Latest {
        match (&self.shared, &self.recorded) {
            (Some(shared), _) => Latest::Shared(shared.latest(), self.device),
            (None, Some(mark)) => Latest::Local(mark.point, self.flags & hipEventBlockingSync != 0),
            (None, None) => Latest::Nothing,
        }
    }
}

/// An event's last recording.
enum Latest {
    Nothing,
    /// With whether a thread that waits for it is to sleep.
    Local(rocclr::Point, bool),
    Shared(Recording, &'static Device),
}

impl Latest {
    /// Makes `stream` wait for it.
    #[inline]
    fn hold(self, stream: Stream) -> Result<()> {
        match self {
            Self::Nothing => Ok(()),
            Self::Local(point, _) => Ok(stream.submit(Command::Wait(point))?),
            Self::Shared(recording, _) => Ok(recording.hold(stream)?),
        }
    }
}

object!(Event, Event, hipErrorInvalidHandle);
pub type EventHandle = Handle<Event>;

impl EventHandle {
    pub(crate) fn record(self, stream: Stream) -> Result<()> {
        if stream.is_capturing() {
            self.lock()?.captured = Some(rocclr::graph::capture::point(stream)?);
            return Ok(());
        }
        let event = self.lock()?;
        ensure(event.device == stream.device(), hipErrorInvalidHandle)?;
        let kind = mark_kind(event.flags);
        let shared = event.shared.clone();
        // Marking may wait for room.
        drop(event);
        if let Some(shared) = shared {
            shared.record(stream)?;
        }
        self.set_recorded(stream.mark(kind)?)
    }

    /// Whether the event can take its time from a kernel's own packet on `stream`.
    pub(crate) fn suits_packet_of(self, stream: Stream) -> Result<bool> {
        let event = self.lock()?;
        Ok(event.device == stream.device() && event.shared.is_none())
    }

    #[inline(always)]
    pub(crate) fn set_recorded(self, mark: Mark) -> Result<()> {
        let Event { recorded, captured, .. } = &mut *self.lock()?;
        *captured = None;
        // Of racing recordings on one stream, the last in the stream wins.
        let is_later = |other: &Mark| other.point.covers(mark.point) && !mark.point.covers(other.point);
        if !recorded.as_ref().is_some_and(is_later) {
            *recorded = Some(mark);
        }
        Ok(())
    }

    /// As [`record`](Self::record), but a capture gets a node that records the event at each launch.
    pub(crate) fn record_externally(self, stream: Stream) -> Result<()> {
        if !stream.is_capturing() {
            return self.record(stream);
        }
        Ok(stream.submit(Command::Task(EventRecord::new(self)?))?)
    }

    /// Makes `stream` wait for the last recording outside a capture.
    pub(crate) fn hold(self, stream: Stream) -> Result<()> {
        let latest = self.lock()?.latest();
        latest.hold(stream)
    }

    /// For the host to look at.
    fn observed(self) -> Result<Latest> {
        let event = self.lock()?;
        if let Some(point) = &event.captured {
            point.check_observable()?;
        }
        Ok(event.latest())
    }
}

fn mark_kind(flags: c_uint) -> MarkKind {
    if flags & hipEventDisableTiming != 0 {
        MarkKind::Plain
    } else if flags & hipEventDisableSystemFence != 0 {
        MarkKind::TimedWithoutRelease
    } else {
        MarkKind::Timed
    }
}

fn create(hip: &Hip, out: Out<EventHandle>, flags: c_uint) -> Result<()> {
    const RELEASES: c_uint = hipEventReleaseToDevice | hipEventReleaseToSystem | hipEventDisableSystemFence;
    const KNOWN: c_uint = RELEASES | hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess;
    out.required()?;
    ensure(flags & !KNOWN == 0 && (flags & RELEASES).count_ones() <= 1, hipErrorInvalidValue)?;
    ensure(flags & hipEventInterprocess == 0 || flags & hipEventDisableTiming != 0, hipErrorInvalidValue)?;
    out.set(Handle::new(Event::new(hip.current_device(), flags))?)
}

#[entry]
pub fn hipEventCreate(hip: &Hip, out: Out<EventHandle>) -> Result<()> {
    create(hip, out, hipEventDefault)
}

#[entry]
pub fn hipEventCreateWithFlags(hip: &Hip, out: Out<EventHandle>, flags: c_uint) -> Result<()> {
    create(hip, out, flags)
}

#[entry]
pub fn hipEventDestroy(event: EventHandle) -> Result<()> {
    let code = if event.is_null() { hipErrorInvalidHandle } else { hipErrorContextIsDestroyed };
    event.remove().map(drop).recode(hipErrorInvalidHandle, code)
}

#[entry]
pub fn hipEventRecord(hip: &Hip, event: EventHandle, stream: StreamHandle) -> Result<()> {
    event.record(hip.stream(stream)?)
}

#[entry]
pub fn hipEventRecordWithFlags(
    hip: &Hip,
    event: EventHandle,
    stream: StreamHandle,
    flags: c_uint,
) -> Result<()> {
    match flags {
        hipEventRecordDefault => event.record(hip.stream(stream)?),
        hipEventRecordExternal => event.record_externally(hip.stream(stream)?),
        _ => Err(hipErrorInvalidValue.into()),
    }
}

#[entry]
pub fn hipEventQuery(event: EventHandle) -> Result<()> {
    let reached = match event.observed()? {
        Latest::Nothing => true,
        Latest::Local(point, _) => point.is_reached()?,
        Latest::Shared(recording, device) => recording.is_reached(device)?,
    };
    ensure(reached, hipErrorNotReady)
}

#[entry]
pub fn hipEventSynchronize(event: EventHandle) -> Result<()> {
    match event.observed()? {
        Latest::Nothing => Ok(()),
        Latest::Local(point, blocks) => {
            point.wait_in(if blocks { WaitMode::Sleep } else { point.device().wait_mode() })?;
            Ok(point.device().release_surplus_memory()?)
        }
        Latest::Shared(recording, device) => Ok(recording.wait(device)?),
    }
}

#[entry]
pub fn hipEventElapsedTime(milliseconds: Out<f32>, start: EventHandle, stop: EventHandle) -> Result<()> {
    milliseconds.required()?;
    let timed_mark = |event: EventHandle| -> Result<Mark> {
        let event = event.lock()?;
        Ok(event
            .recorded
            .clone()
            .filter(|_| event.flags & hipEventDisableTiming == 0)
            .ok_or(hipErrorInvalidHandle)?)
    };
    let start = timed_mark(start)?;
    let stop = timed_mark(stop)?;
    ensure(start.point.device() == stop.point.device(), hipErrorInvalidHandle)?;
    let (start, stop) = start.time()?.zip(stop.time()?).ok_or(hipErrorNotReady)?;
    milliseconds.set((stop.wrapping_sub(start) as i64 as f64 / 1e6) as f32)
}

/// Makes later work on `stream` wait for the work that `event` last recorded.
#[entry]
pub fn hipStreamWaitEvent(hip: &Hip, stream: StreamHandle, event: EventHandle, flags: c_uint) -> Result<()> {
    ensure(matches!(flags, hipEventWaitDefault | hipEventWaitExternal), hipErrorInvalidValue)?;
    let stream = hip.stream_or(stream, hipErrorInvalidHandle)?;
    if flags == hipEventWaitExternal && stream.is_capturing() {
        return Ok(stream.submit(Command::Task(EventWait::new(event)?))?);
    }
    let event = event.lock()?;
    if let Some(point) = &event.captured
        && rocclr::graph::capture::join(stream, point)?
    {
        return Ok(());
    }
    let latest = event.latest();
    drop(event);
    latest.hold(stream)
}

per_thread_twins! {
    hipEventRecord_spt = hipEventRecord(event: EventHandle; stream;);
    hipStreamWaitEvent_spt = hipStreamWaitEvent(; stream; event: EventHandle, flags: c_uint);
}
