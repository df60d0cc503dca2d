//! Stream capture: commands become nodes instead of running.
//!
//! A capture begins on one stream, and spreads to each that waits for one of its points. Every such stream has a
//! *lane*: the nodes that its next node will depend on. Whatever cannot be captured invalidates the capture, which
//! then refuses all work until it is ended. Ending always leaves every stream as it was before.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use smallvec::smallvec;

use super::{Edges, Graph, KernelLaunch, NodeIndex, Operation, Work};
use crate::stream::StreamKind;
use crate::sync::Mutex;
use crate::{Command, Device, Error, ErrorKind, Result, Stream};

/// Whose captures forbid a thread the calls that might wait for a stream, such as allocating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// Its own, and the global ones of other threads.
    Global,
    ThreadLocal,
    Relaxed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureFault {
    /// The stream is already capturing, or is not.
    IllegalState,
    Unsupported,
    Invalidated,
    /// A wait would have joined two captures.
    Merge,
    /// The capture did not begin on this stream.
    Unmatched,
    Unjoined,
    /// Captured work would have waited for work outside the capture.
    Isolation,
    /// The default stream would have waited for a capturing one.
    Implicit,
    CapturedPoint,
    WrongThread,
}

impl CaptureFault {
    #[cold]
    fn error(self) -> Error {
        let cause = match self {
            Self::IllegalState => "the stream is already capturing, or is not capturing",
            Self::Unsupported => "the call is not allowed while a stream is capturing",
            Self::Invalidated => "an earlier error has invalidated the capture",
            Self::Merge => "the event and the stream belong to different captures",
            Self::Unmatched => "the capture began on another stream",
            Self::Unjoined => "a forked stream has work that the capture's first stream did not wait for",
            Self::Isolation => "a capturing stream cannot wait for work outside its capture",
            Self::Implicit => "the default stream would wait for a blocking stream that is capturing",
            Self::CapturedPoint => "the event was last recorded in a capture",
            Self::WrongThread => "the capture must end on the thread that began it",
        };
        Error::new(ErrorKind::Capture(self), cause)
    }
}

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    origin: Stream,
    mode: CaptureMode,
    thread: libc::pthread_t,
    invalid: AtomicBool,
    /// `None` once it has ended.
    members: Mutex<Option<Members>>,
}

#[derive(Default)]
struct Members {
    /// Each with the default stream that it keeps from being used.
    streams: Vec<(Stream, Option<Stream>)>,
    /// The last nodes of the streams that were destroyed.
    orphans: Vec<NodeIndex>,
    /// Nodes that the program took out of a lane, and so need not join.
    excused: Vec<NodeIndex>,
}

struct Lane {
    capture: Arc<Capture>,
    frontier: Edges,
}

/// A stream's side of capture.
#[derive(Default)]
pub(crate) struct Diversion {
    /// 1 with a lane. For a default stream, the number of its device's blocking streams that have one.
    count: AtomicU32,
    lane: Mutex<Option<Lane>>,
}

/// A place in a capture, as an event holds it. It means nothing once the capture has ended.
#[derive(Clone)]
pub struct CapturedPoint {
    /// The capture's id.
    capture: u64,
    nodes: Edges,
}

pub struct CaptureInfo {
    /// Unique in the life of the process.
    pub id: u64,
    pub graph: Arc<Graph>,
    pub frontier: Edges,
    pub invalid: bool,
}

static OPEN: Mutex<Vec<Arc<Capture>>> = Mutex::new(Vec::new());
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: the call has no precondition.
    unsafe { libc::pthread_self() }
}

/// Invalidates the open captures that `picked` chooses, and fails if there is one.
#[inline]
fn forbid(fault: CaptureFault, picked: impl Fn(&Capture) -> bool) -> Result<()> {
    if OPEN_COUNT.load(Ordering::Acquire) == 0 {
        return Ok(());
    }
    let open = OPEN.lock().clone();
    open.iter()
        .filter(|capture| picked(capture))
        .map(|capture| capture.fail(fault))
        .last()
        .map_or(Ok(()), Err)
}

impl CaptureMode {
    /// Sets the calling thread's mode, and returns what it was.
    pub fn exchange(self) -> Self {
        THREAD_MODE.replace(self)
    }

    /// Goes before a call that might wait for a stream, and would not be replayed.
    #[inline]
    pub fn check_unsafe_call() -> Result<()> {
        forbid(CaptureFault::Unsupported, |capture| match (THREAD_MODE.get(), capture.mode) {
            (Self::Relaxed, _) | (_, Self::Relaxed) => false,
            (Self::Global, Self::Global) => true,
            _ => capture.thread == this_thread(),
        })
    }
}

impl Device {
    /// Goes before the program waits for the whole device, which no mode allows while one of its streams captures.
    #[inline]
    pub fn check_not_capturing(&self) -> Result<()> {
        forbid(CaptureFault::Unsupported, |capture| capture.has_member(|stream, _| stream.device() == self))
    }
}

impl Capture {
    #[cold]
    fn fail(&self, fault: CaptureFault) -> Error {
        self.invalid.store(true, Ordering::Relaxed);
        fault.error()
    }

    #[inline]
    fn check(&self) -> Result<()> {
        if self.invalid.load(Ordering::Relaxed) { Err(CaptureFault::Invalidated.error()) } else { Ok(()) }
    }

    fn has_member(&self, picked: impl Fn(Stream, Option<Stream>) -> bool) -> bool {
        let members = self.members.lock();
        members.iter().flat_map(|members| &members.streams).any(|&(stream, default)| picked(stream, default))
    }

    /// Gives a stream that has no lane one, unless the capture has ended.
    fn admit(self: &Arc<Self>, stream: Stream, lane: &mut Option<Lane>, frontier: Edges) -> Result<()> {
        let default = match stream.options()?.kind {
            StreamKind::Default => return Err(self.fail(CaptureFault::Implicit)),
            StreamKind::Blocking => Some(stream.device().default_stream()?),
            StreamKind::Independent => None,
        };
        if let Some(members) = &mut *self.members.lock() {
            members.streams.push((stream, default));
            for diverted in [stream].into_iter().chain(default) {
                diverted.diversion().count.fetch_add(1, Ordering::Release);
            }
            *lane = Some(Lane { capture: self.clone(), frontier });
        }
        Ok(())
    }

    /// Frees every stream. False if some work has not been joined back to the origin.
    fn close(self: &Arc<Self>) -> Result<bool> {
        let members = self.members.lock().take();
        let Members { streams, mut orphans, mut excused } =
            members.ok_or_else(|| CaptureFault::IllegalState.error())?;
        for (stream, default) in streams {
            if stream == self.origin { &mut excused } else { &mut orphans }.extend(dismiss(stream, default));
        }
        OPEN.lock().retain(|open| !Arc::ptr_eq(open, self));
        OPEN_COUNT.fetch_sub(1, Ordering::Release);
        if orphans.is_empty() {
            return Ok(true);
        }
        let nodes = self.graph.lock();
        let joined = nodes.ancestry(excused);
        Ok(orphans.into_iter().all(|index| joined[index as usize] || !nodes.contains(index)))
    }
}

/// Takes a stream's lane away, and returns its frontier.
fn dismiss(stream: Stream, default: Option<Stream>) -> Edges {
    let mut lane = stream.diversion().lane.lock();
    for diverted in [stream].into_iter().chain(default) {
        diverted.diversion().count.fetch_sub(1, Ordering::Release);
    }
    lane.take().map(|lane| lane.frontier).unwrap_or_default()
}

impl Lane {
    fn depend_on(&mut self, nodes: &[NodeIndex]) {
        for &node in nodes {
            if !self.frontier.contains(&node) {
                self.frontier.push(node);
            }
        }
    }
}

impl CapturedPoint {
    fn open_capture(&self) -> Option<Arc<Capture>> {
        let capture = OPEN.lock().iter().find(|open| open.id == self.capture).cloned();
        capture.filter(|capture| capture.members.lock().is_some())
    }

    /// Goes before the host looks at the point, which will never be reached.
    pub fn check_observable(&self) -> Result<()> {
        self.open_capture().map_or(Ok(()), |capture| Err(capture.fail(CaptureFault::CapturedPoint)))
    }
}

impl Stream {
    /// Whether the stream's work is captured or, for the default stream, refused because of a capture.
    #[inline]
    pub fn is_diverted(self) -> bool {
        self.diversion().count.load(Ordering::Acquire) != 0
    }

    /// Captures into `graph`, after the nodes of `frontier`.
    pub fn begin_capture(self, mode: CaptureMode, graph: Arc<Graph>, frontier: &[NodeIndex]) -> Result<()> {
        static IDS: AtomicU64 = AtomicU64::new(1);
        if self.options()?.kind == StreamKind::Default {
            return Err(CaptureFault::Unsupported.error().about("the default stream cannot capture"));
        }
        let mut lane = self.diversion().lane.lock();
        if lane.is_some() {
            return Err(CaptureFault::IllegalState.error());
        }
        let capture = Arc::new(Capture {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            graph,
            origin: self,
            mode,
            thread: this_thread(),
            invalid: AtomicBool::new(false),
            members: Mutex::new(Some(Members::default())),
        });
        capture.admit(self, &mut lane, Edges::new())?;
        lane.iter_mut().for_each(|lane| lane.depend_on(frontier));
        OPEN.lock().push(capture);
        OPEN_COUNT.fetch_add(1, Ordering::Release);
        Ok(())
    }

    /// The outer error leaves the capture open. With the graph comes whether it is any good.
    pub fn end_capture(self) -> Result<(Arc<Graph>, Result<()>)> {
        let capture = self.open_capture().ok_or_else(|| CaptureFault::IllegalState.error())?;
        if capture.origin != self {
            return Err(CaptureFault::Unmatched.error());
        } else if capture.mode != CaptureMode::Relaxed && capture.thread != this_thread() {
            return Err(CaptureFault::WrongThread.error());
        }
        let joined = if capture.close()? { Ok(()) } else { Err(CaptureFault::Unjoined.error()) };
        Ok((capture.graph.clone(), capture.check().and(joined)))
    }

    /// Goes before the stream is destroyed. A capture does not outlive its origin.
    pub(crate) fn leave_capture(self) {
        let Some(capture) = self.open_capture() else { return };
        if capture.origin == self {
            _ = capture.close();
            return;
        }
        let member = capture
            .members
            .lock()
            .as_mut()
            .and_then(|members| members.streams.extract_if(.., |(stream, _)| *stream == self).next());
        let frontier = member.map(|(stream, default)| dismiss(stream, default)).unwrap_or_default();
        capture.members.lock().iter_mut().for_each(|members| members.orphans.extend(&frontier));
    }

    fn open_capture(self) -> Option<Arc<Capture>> {
        self.diversion().lane.lock().as_ref().map(|lane| lane.capture.clone())
    }

    /// `None` if the stream is not capturing. Asking this of a default stream that may not be used is an error,
    /// but invalidates nothing.
    pub fn capture_info(self) -> Result<Option<CaptureInfo>> {
        if !self.is_diverted() {
            return Ok(None);
        }
        match &*self.diversion().lane.lock() {
            Some(Lane { capture, frontier }) => Ok(Some(CaptureInfo {
                id: capture.id,
                graph: capture.graph.clone(),
                frontier: frontier.clone(),
                invalid: capture.check().is_err(),
            })),
            None if self.is_diverted() => Err(CaptureFault::Implicit.error()),
            None => Ok(None),
        }
    }

    /// Adds to, or replaces, the nodes that the stream's next node will depend on.
    pub fn steer_capture(self, nodes: &[NodeIndex], replace: bool) -> Result<()> {
        self.in_lane(|lane| {
            if replace && let Some(members) = &mut *lane.capture.members.lock() {
                members.excused.extend(mem::take(&mut lane.frontier));
            }
            lane.depend_on(nodes);
            Ok(())
        })
    }

    /// The place after the work that a diverted stream has captured so far.
    #[inline]
    pub fn captured_point(self) -> Result<CapturedPoint> {
        self.in_lane(|lane| Ok(CapturedPoint { capture: lane.capture.id, nodes: lane.frontier.clone() }))
    }

    /// Makes the stream's later work depend on `point`, and part of its capture. False if that has ended.
    #[inline]
    pub fn join_capture(self, point: &CapturedPoint) -> Result<bool> {
        let mut lane = self.diversion().lane.lock();
        if let Some(lane) = lane.as_mut().filter(|lane| lane.capture.id == point.capture) {
            lane.capture.check()?;
            lane.depend_on(&point.nodes);
            return Ok(true);
        }
        let Some(capture) = point.open_capture() else { return Ok(false) };
        if let Some(lane) = &*lane {
            capture.fail(CaptureFault::Merge);
            return Err(lane.capture.fail(CaptureFault::Merge));
        }
        capture.check()?;
        capture.admit(self, &mut lane, point.nodes.clone()).map(|()| true)
    }

    /// Adds a node to the graph that a diverted stream is capturing. `make` is told the node's dependencies.
    #[inline]
    pub fn capture_work(self, make: impl FnOnce(&Graph, &[NodeIndex]) -> Result<Work>) -> Result<()> {
        self.in_lane(|Lane { capture, frontier }| {
            let (work, mut nodes) = (make(&capture.graph, frontier)?, capture.graph.lock());
            // The program may have destroyed some.
            frontier.retain(|index| nodes.contains(*index));
            *frontier = smallvec![nodes.push(work, mem::take(frontier))];
            Ok(())
        })
    }

    #[inline(never)]
    pub(crate) fn capture(self, command: Command) -> Result<()> {
        let operation = match command {
            Command::Launch(launch) => {
                Operation::Kernel(Arc::new(KernelLaunch::new(launch, self.resolve(launch.kernel)?)?))
            }
            Command::Copy(copy) => copy.clone().into(),
            Command::Fill(fill) if fill.is_tiled() => return Err(self.refuse(CaptureFault::Unsupported)),
            Command::Fill(fill) => fill.into(),
            Command::Task(task) => Operation::Task(task),
            // Work that has finished is no dependency.
            Command::Wait(point) if point.is_reached()? => return self.in_lane(|_| Ok(())),
            Command::Wait(_) => return Err(self.refuse(CaptureFault::Isolation)),
            Command::Host(_) => return Err(self.refuse(CaptureFault::Unsupported)),
        };
        self.capture_work(|_, _| Ok(operation.into()))
    }

    /// Goes before whatever needs the stream to run its work.
    #[inline]
    pub fn check_not_diverted(self) -> Result<()> {
        if self.is_diverted() { Err(self.refuse(CaptureFault::Unsupported)) } else { Ok(()) }
    }

    #[cold]
    fn refuse(self, fault: CaptureFault) -> Error {
        match self.open_capture() {
            Some(capture) => capture.fail(fault),
            None => self.without_lane(),
        }
    }

    #[cold]
    fn without_lane(self) -> Error {
        let blocks = |capture: &Capture| capture.has_member(|_, default| default == Some(self));
        forbid(CaptureFault::Implicit, blocks).err().unwrap_or_else(|| CaptureFault::IllegalState.error())
    }

    #[inline]
    fn in_lane<T>(self, action: impl FnOnce(&mut Lane) -> Result<T>) -> Result<T> {
        if let Some(lane) = &mut *self.diversion().lane.lock() {
            return lane.capture.check().and_then(|()| action(lane));
        }
        Err(self.without_lane())
    }
}
