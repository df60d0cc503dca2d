//! Stream capture: commands become nodes instead of running.
//!
//! A capture begins on one stream, and spreads to each that waits for one of its points. Every such member has a
//! *frontier*: the nodes that its next node will depend on. Whatever cannot be captured invalidates the capture, which
//! then refuses all work until it is ended. Ending always leaves every stream as it was before.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use smallvec::smallvec;

use super::{Edges, Graph, KernelLaunch, NodeIndex, Operation, Work};
use crate::device::Device;
use crate::error::{CaptureFault, Error, Result};
use crate::stream::{Command, Recorder, Stream, StreamKind};
use crate::sync::{LeafMutex, Mutex, MutexGuard, rank};

/// Whose captures forbid a thread the calls that might wait for a stream, such as allocating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// Its own, and the global ones of other threads.
    Global,
    ThreadLocal,
    Relaxed,
}

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    origin: Stream,
    mode: CaptureMode,
    thread: libc::pthread_t,
    invalid: AtomicBool,
    /// `None` once it has ended.
    members: LeafMutex<Option<Members>>,
}

#[derive(Default)]
struct Members {
    /// Each with the default stream that it keeps from being used.
    streams: Vec<(Stream, Option<Stream>)>,
    /// The last nodes of the streams that were destroyed.
    orphans: Vec<NodeIndex>,
    /// Nodes that the program took out of a frontier, and so need not join.
    excused: Vec<NodeIndex>,
}

struct Member {
    capture: Arc<Capture>,
    frontier: Edges,
}

/// A stream's part in a capture. `None` for a default stream that a capture only keeps from being used.
#[derive(Default)]
struct StreamRecorder(Mutex<Option<Member>, { rank::CAPTURING_STREAM }>);

#[inline]
fn membership(stream: Stream) -> MutexGuard<'static, Option<Member>, { rank::CAPTURING_STREAM }> {
    stream.capture_hook().recorder::<StreamRecorder>().0.lock()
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

/// A capture forbids calls to every thread of the process, whichever device they are for.
static OPEN: LeafMutex<Vec<Arc<Capture>>> = Mutex::new(Vec::new());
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
    let mut outcome = Ok(());
    for capture in open.iter().filter(|capture| picked(capture)) {
        outcome = Err(capture.fail(fault));
    }
    outcome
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

/// Goes before the program waits for a whole device, which no mode allows while one of its streams captures.
#[inline]
pub fn check_device(device: &Device) -> Result<()> {
    forbid(CaptureFault::Unsupported, |capture| capture.has_member(|stream, _| stream.device() == device))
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

    /// Makes a stream a member, unless the capture has ended.
    fn admit(self: &Arc<Self>, stream: Stream, member: &mut Option<Member>, frontier: Edges) -> Result<()> {
        let default = match stream.options()?.kind {
            StreamKind::Default => return Err(self.fail(CaptureFault::Implicit)),
            StreamKind::Blocking => Some(Stream::default_of(stream.device())?),
            StreamKind::Independent => None,
        };
        if let Some(members) = &mut *self.members.lock() {
            members.streams.push((stream, default));
            for engaged in [stream].into_iter().chain(default) {
                engaged.capture_hook().engage::<StreamRecorder>();
            }
            *member = Some(Member { capture: self.clone(), frontier });
        }
        Ok(())
    }

    /// Frees every stream. False if some work has not been joined back to the origin.
    fn close(self: &Arc<Self>) -> Result<bool> {
        let members = self.members.lock().take();
        let Members { streams, mut orphans, mut excused } =
            members.ok_or_else(|| CaptureFault::IllegalState.error())?;
        for (stream, default) in streams {
            let list = if stream == self.origin { &mut excused } else { &mut orphans };
            list.extend(dismiss(stream, default));
        }
        OPEN.lock().retain(|open| !Arc::ptr_eq(open, self));
        OPEN_COUNT.fetch_sub(1, Ordering::Release);
        if orphans.is_empty() {
            return Ok(true);
        }
        let nodes = self.graph.lock();
        let joined = nodes.ancestry(excused);
        Ok(orphans.into_iter().all(|index| joined(index) || !nodes.contains(index)))
    }
}

/// Ends a stream's membership, and returns its frontier.
fn dismiss(stream: Stream, default: Option<Stream>) -> Edges {
    let mut member = membership(stream);
    for engaged in [stream].into_iter().chain(default) {
        engaged.capture_hook().disengage();
    }
    member.take().map(|member| member.frontier).unwrap_or_default()
}

impl Member {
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

/// Captures the stream's work into `graph`, after the nodes of `frontier`.
pub fn begin(stream: Stream, mode: CaptureMode, graph: Arc<Graph>, frontier: &[NodeIndex]) -> Result<()> {
    static IDS: AtomicU64 = AtomicU64::new(1);
    if stream.options()?.kind == StreamKind::Default {
        return Err(CaptureFault::Unsupported.error().about("the default stream cannot capture"));
    }
    let mut member = membership(stream);
    if member.is_some() {
        return Err(CaptureFault::IllegalState.error());
    }
    let capture = Arc::new(Capture {
        id: IDS.fetch_add(1, Ordering::Relaxed),
        graph,
        origin: stream,
        mode,
        thread: this_thread(),
        invalid: AtomicBool::new(false),
        members: Mutex::new(Some(Members::default())),
    });
    capture.admit(stream, &mut member, Edges::new())?;
    if let Some(member) = &mut *member {
        member.depend_on(frontier);
    }
    OPEN.lock().push(capture);
    OPEN_COUNT.fetch_add(1, Ordering::Release);
    Ok(())
}

/// The outer error leaves the capture open. With the graph comes whether it is any good.
pub fn end(stream: Stream) -> Result<(Arc<Graph>, Result<()>)> {
    let capture = capture_of(stream).ok_or_else(|| CaptureFault::IllegalState.error())?;
    if capture.origin != stream {
        return Err(CaptureFault::Unmatched.error());
    } else if capture.mode != CaptureMode::Relaxed && capture.thread != this_thread() {
        return Err(CaptureFault::WrongThread.error());
    }
    let joined = if capture.close()? { Ok(()) } else { Err(CaptureFault::Unjoined.error()) };
    Ok((capture.graph.clone(), capture.check().and(joined)))
}

fn capture_of(stream: Stream) -> Option<Arc<Capture>> {
    membership(stream).as_ref().map(|member| member.capture.clone())
}

/// `None` if the stream is not capturing. Asking this of a default stream that may not be used is an error, but
/// invalidates nothing.
pub fn info(stream: Stream) -> Result<Option<CaptureInfo>> {
    if !stream.is_capturing() {
        return Ok(None);
    }
    match &*membership(stream) {
        Some(Member { capture, frontier }) => Ok(Some(CaptureInfo {
            id: capture.id,
            graph: capture.graph.clone(),
            frontier: frontier.clone(),
            invalid: capture.check().is_err(),
        })),
        None if stream.is_capturing() => Err(CaptureFault::Implicit.error()),
        None => Ok(None),
    }
}

/// Adds to, or replaces, the nodes that the stream's next node will depend on.
pub fn update_frontier(stream: Stream, nodes: &[NodeIndex], replace: bool) -> Result<()> {
    as_member(stream, |member| {
        if replace && let Some(members) = &mut *member.capture.members.lock() {
            members.excused.extend(mem::take(&mut member.frontier));
        }
        member.depend_on(nodes);
        Ok(())
    })
}

/// The place after the work that a stream has captured so far.
#[inline]
pub fn point(stream: Stream) -> Result<CapturedPoint> {
    as_member(stream, |member| {
        Ok(CapturedPoint { capture: member.capture.id, nodes: member.frontier.clone() })
    })
}

/// Makes the stream's later work depend on `point`, and part of its capture. False if that has ended.
#[inline]
pub fn join(stream: Stream, point: &CapturedPoint) -> Result<bool> {
    let mut member = membership(stream);
    if let Some(member) = member.as_mut().filter(|member| member.capture.id == point.capture) {
        member.capture.check()?;
        member.depend_on(&point.nodes);
        return Ok(true);
    }
    let Some(capture) = point.open_capture() else { return Ok(false) };
    if let Some(member) = &*member {
        capture.fail(CaptureFault::Merge);
        return Err(member.capture.fail(CaptureFault::Merge));
    }
    capture.check()?;
    capture.admit(stream, &mut member, point.nodes.clone())?;
    Ok(true)
}

/// Adds a node to the graph that a stream is capturing. `make` is told the node's dependencies.
#[inline]
pub fn add_node(stream: Stream, make: impl FnOnce(&Graph, &[NodeIndex]) -> Result<Work>) -> Result<()> {
    as_member(stream, |Member { capture, frontier }| {
        let work = make(&capture.graph, frontier)?;
        let mut nodes = capture.graph.lock();
        // The program may have destroyed some.
        frontier.retain(|index| nodes.contains(*index));
        *frontier = smallvec![nodes.push(work, mem::take(frontier))];
        Ok(())
    })
}

#[inline]
fn as_member<T>(stream: Stream, action: impl FnOnce(&mut Member) -> Result<T>) -> Result<T> {
    if let Some(member) = &mut *membership(stream) {
        member.capture.check()?;
        return action(member);
    }
    Err(not_a_member(stream))
}

#[cold]
fn refuse(stream: Stream, fault: CaptureFault) -> Error {
    match capture_of(stream) {
        Some(capture) => capture.fail(fault),
        None => not_a_member(stream),
    }
}

#[cold]
fn not_a_member(stream: Stream) -> Error {
    let blocks = |capture: &Capture| capture.has_member(|_, default| default == Some(stream));
    forbid(CaptureFault::Implicit, blocks).err().unwrap_or_else(|| CaptureFault::IllegalState.error())
}

impl Recorder for StreamRecorder {
    fn record(&self, stream: Stream, command: Command) -> Result<()> {
        let operation = match command {
            Command::Launch(launch) => {
                let kernel = launch.kernel.resolve_on(stream.bare_timeline())?;
                Operation::Kernel(Arc::new(KernelLaunch::new(launch, kernel)?))
            }
            Command::Copy(copy) => copy.clone().into(),
            Command::Fill(fill) if fill.is_tiled() => return Err(refuse(stream, CaptureFault::Unsupported)),
            Command::Fill(fill) => fill.into(),
            Command::Task(task) => Operation::Task(task),
            // Work that has finished is no dependency.
            Command::Wait(point) if point.is_reached()? => return as_member(stream, |_| Ok(())),
            Command::Wait(_) => return Err(refuse(stream, CaptureFault::Isolation)),
            Command::Host(_) => return Err(refuse(stream, CaptureFault::Unsupported)),
        };
        add_node(stream, |_, _| Ok(operation.into()))
    }

    fn refuse(&self, stream: Stream) -> Error {
        refuse(stream, CaptureFault::Unsupported)
    }

    /// A capture does not outlive its origin.
    fn leave(&self, stream: Stream) {
        let Some(capture) = capture_of(stream) else { return };
        if capture.origin == stream {
            _ = capture.close();
            return;
        }
        let entry = match &mut *capture.members.lock() {
            Some(members) => members.streams.extract_if(.., |(member, _)| *member == stream).next(),
            None => None,
        };
        let Some((_, default)) = entry else { return };
        let frontier = dismiss(stream, default);
        if let Some(members) = &mut *capture.members.lock() {
            members.orphans.extend(frontier);
        }
    }
}
