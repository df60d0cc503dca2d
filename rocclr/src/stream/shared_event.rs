//! Events that several processes record and wait for.
//!
//! They share a page that counts the recordings, and has a ring of words in which each recording writes its number
//! when its stream gets there. Both ends are on the host, so no ring ever waits for another process.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use platform_pal::pages::SharedPage;
use platform_pal::process::Process;

use super::{Command, Stream};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::log::{self, Level};
use crate::queue::Point;

const COOKIE: usize = 0;
const LATEST: usize = 1;
/// Three rings of this many words follow the first such run: see [`Column`].
const RING: usize = 256;

#[derive(Clone, Copy)]
enum Column {
    Completed = 1,
    RecorderId,
    RecorderNamespace,
}

/// What another process knows a [`SharedEvent`] by.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct EventTicket {
    page: i32,
    /// Tells the page from any other with its id. Never 0.
    cookie: u32,
    process: u32,
}

impl EventTicket {
    pub fn is_own(&self) -> bool {
        self.process == std::process::id()
    }
}

#[derive(Clone)]
pub struct SharedEvent(Arc<SharedPage>);

/// One recording of a [`SharedEvent`], by any process.
pub struct Recording {
    event: SharedEvent,
    number: u32,
}

impl SharedEvent {
    /// An event that starts as recorded at `point`, if there is one.
    pub fn new(point: Option<Point>) -> Result<Self> {
        let page = SharedPage::new()
            .map_err(|error| Error::new(ErrorKind::OutOfMemory, error).about("shared memory"))?;
        page.words()[COOKIE].store(RandomState::new().hash_one(page.id()) as u32 | 1, Ordering::Release);
        let event = Self(Arc::new(page));
        if let Some(point) = point.filter(|point| point.is_reached().is_ok_and(|reached| !reached)) {
            let recording = event.begin();
            point.notify(|| recording.complete());
        }
        Ok(event)
    }

    pub fn open(ticket: &EventTicket) -> Result<Self> {
        let page = (ticket.cookie != 0).then(|| SharedPage::attach(ticket.page).ok()).flatten();
        let page = page.filter(|page| page.words()[COOKIE].load(Ordering::Acquire) == ticket.cookie);
        page.map(|page| Self(Arc::new(page))).ok_or_else(|| Error::invalid("the handle names no live event"))
    }

    pub fn ticket(&self) -> EventTicket {
        let cookie = self.0.words()[COOKIE].load(Ordering::Relaxed);
        EventTicket { page: self.0.id(), cookie, process: std::process::id() }
    }

    pub fn record(&self, stream: Stream) -> Result<()> {
        let recording = self.begin();
        let number = recording.number;
        // Completed whatever happens, since other processes could wait for ever.
        let queued = stream.submit(Command::Host(Box::new(move |_| recording.complete())));
        queued.inspect_err(|_| Recording { event: self.clone(), number }.complete())
    }

    /// Before the first recording, one that is complete.
    pub fn latest(&self) -> Recording {
        Recording { event: self.clone(), number: self.0.words()[LATEST].load(Ordering::Acquire) }
    }

    fn begin(&self) -> Recording {
        let previous = self.0.words()[LATEST].fetch_add(1, Ordering::AcqRel);
        let recording = Recording { event: self.clone(), number: previous.wrapping_add(1) };
        let own = Process::own();
        recording.word(Column::RecorderId).store(own.id, Ordering::Relaxed);
        recording.word(Column::RecorderNamespace).store(own.namespace, Ordering::Release);
        recording
    }
}

impl Recording {
    /// Fails if the process that made the recording has ended first.
    pub fn is_reached(&self, device: &Device) -> Result<bool> {
        let is_complete = || self.is_covered_by(self.word(Column::Completed).load(Ordering::Acquire));
        let namespace = self.word(Column::RecorderNamespace).load(Ordering::Acquire);
        let recorder = Process { id: self.word(Column::RecorderId).load(Ordering::Relaxed), namespace };
        let abandoned = !is_complete() && recorder.has_ended();
        if is_complete() {
            device.runtime().note_outside_writes();
            return Ok(true);
        }
        let cause = format_args!("process {} ended before its work reached the event", recorder.id);
        if abandoned { Err(Error::new(ErrorKind::DeviceFault, cause)) } else { Ok(false) }
    }

    pub fn wait(&self, device: &Device) -> Result<()> {
        device.poll_until(|| self.is_reached(device).unwrap_or(true))?;
        self.is_reached(device).map(drop)
    }

    /// Holds later work on `stream` until the recording is reached or abandoned.
    pub fn hold(self, stream: Stream) -> Result<()> {
        let device = stream.device();
        if self.is_reached(device)? {
            return Ok(());
        }
        let is_over = move || {
            self.is_reached(device).inspect_err(|error| log::write(Level::Notice, error)).unwrap_or(true)
        };
        stream.timeline()?.encode(|encoder| encoder.until(is_over))
    }

    fn complete(self) {
        let advance = |seen| (!self.is_covered_by(seen)).then_some(self.number);
        // So that the word's next recorder is never taken for this one.
        self.word(Column::RecorderNamespace).store(0, Ordering::Relaxed);
        _ = self.word(Column::Completed).fetch_update(Ordering::AcqRel, Ordering::Acquire, advance);
    }

    fn is_covered_by(&self, completed: u32) -> bool {
        completed.wrapping_sub(self.number) as i32 >= 0
    }

    fn word(&self, column: Column) -> &AtomicU32 {
        &self.event.0.words()[column as usize * RING + self.number as usize % RING]
    }
}
