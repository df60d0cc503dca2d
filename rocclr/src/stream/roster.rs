//! Which of a device's streams may have work, so that waiting for the device, and ordering the default stream
//! against the blocking ones, costs nothing for streams that are idle.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Point, State, Stream, StreamKind, VirtualGpu};
use crate::sync::Mutex;
use crate::{Device, Result};

#[derive(Default)]
pub struct Roster {
    listed: Mutex<Vec<&'static VirtualGpu>>,
    /// Each counts the times that a stream of its kind got work after its point was last taken.
    default_news: AtomicU64,
    blocking_news: AtomicU64,
}

/// A stream's side of the roster.
pub struct Standing {
    kind: StreamKind,
    listed: bool,
    /// The roster has been told of the stream's latest work.
    announced: bool,
    /// The news of the streams that this one must wait for, and how much of it has been acted on.
    watched: &'static AtomicU64,
    joined: u64,
}

impl Standing {
    pub fn new(device: &'static Device, kind: StreamKind) -> Self {
        static NO_NEWS: AtomicU64 = AtomicU64::new(0);
        let watched = match kind {
            StreamKind::Default => &device.streams.roster.blocking_news,
            StreamKind::Blocking => &device.streams.roster.default_news,
            StreamKind::Independent => &NO_NEWS,
        };
        Self { kind, listed: false, announced: false, watched, joined: 0 }
    }

    #[inline]
    pub fn must_join(&self) -> bool {
        self.watched.load(Ordering::Acquire) != self.joined
    }
}

impl State {
    /// Tells the roster that the stream is getting work.
    #[inline]
    pub(super) fn announce(&mut self) {
        if !self.standing.announced {
            self.announce_anew();
        }
    }

    #[cold]
    fn announce_anew(&mut self) {
        let (standing, gpu) = (&mut self.standing, self.encoder.gpu);
        let roster = &gpu.device.streams.roster;
        if !standing.listed {
            roster.listed.lock().push(gpu);
        }
        (standing.listed, standing.announced) = (true, true);
        match standing.kind {
            StreamKind::Default => _ = roster.default_news.fetch_add(1, Ordering::Release),
            StreamKind::Blocking => _ = roster.blocking_news.fetch_add(1, Ordering::Release),
            StreamKind::Independent => {}
        }
    }

    /// The point after the stream's work so far, or `None` if it is idle, which takes it off the roster.
    pub(super) fn settle(&mut self) -> Result<Option<Point>> {
        let point = self.encoder.point()?;
        self.encoder.advance();
        self.standing.announced = false;
        if !self.encoder.is_idle() {
            return Ok(Some(point));
        }
        if self.standing.listed {
            self.standing.listed = false;
            let mut listed = point.device().streams.roster.listed.lock();
            // From the back, where `points` starts.
            if let Some(position) = listed.iter().rposition(|&gpu| ptr::eq(gpu, point.gpu)) {
                listed.swap_remove(position);
            }
        }
        Ok(None)
    }
}

impl Roster {
    /// The unfinished work of the streams whose kind `wanted` picks.
    fn points(&self, wanted: impl Fn(StreamKind) -> bool) -> Result<Vec<Point>> {
        let listed = self.listed.lock().clone();
        let settle = |gpu: &&'static VirtualGpu| {
            gpu.locked(|state| if wanted(state.standing.kind) { state.settle() } else { Ok(None) })
        };
        listed.iter().rev().filter_map(|gpu| settle(gpu).transpose()).collect()
    }
}

impl Stream {
    /// Makes the default stream wait for the blocking streams, or a blocking stream for the default one.
    #[cold]
    pub(super) fn join(self) -> Result<()> {
        let (kind, news) =
            self.locked(|state| Ok((state.standing.kind, state.standing.watched.load(Ordering::Acquire))))?;
        let points = match (kind, self.device().streams.default.get()) {
            (StreamKind::Default, _) => {
                self.device().streams.roster.points(|kind| kind == StreamKind::Blocking)?
            }
            (StreamKind::Blocking, Some(default)) => default.gpu.locked(State::settle)?.into_iter().collect(),
            _ => Vec::new(),
        };
        for point in points {
            let fence = point.pending_fence()?;
            self.locked(|state| {
                state.announce();
                state.encoder.wait(point, fence)
            })?;
        }
        self.locked(|state| {
            state.standing.joined = state.standing.joined.max(news);
            // Work that had already finished was still written by someone else.
            state.encoder.acquire_next();
            Ok(())
        })
    }
}

impl Device {
    /// Waits for all work submitted so far.
    pub fn synchronize(&self) -> Result<()> {
        self.check()?;
        self.streams.roster.points(|_| true)?.into_iter().try_for_each(Point::wait)?;
        super::note_outside_writes();
        self.check()
    }
}
