//! Streams: in-order queues of work, encoded on the calling thread.
//!
//! A [`Stream`] is a generation of a [`VirtualGpu`]. Virtual GPUs are reused but never freed, so streams and points
//! are plain values, and the launch path counts no references.

mod arena;
mod backlog;
mod cooperative;
mod encoder;
mod fence;
mod launch;
mod point;
mod position;
mod ring;
mod roster;
mod shared_event;
mod timeline;
mod upload_queue;
mod writer;

use std::any::Any;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, mem, ptr};

use cooperative::CooperativeQueue;
pub use encoder::Encoder;
pub(crate) use encoder::note_outside_writes;
use encoder::stale;
pub use fence::Fence;
use fence::SignalPool;
use launch::KernelCache;
use platform_pal::hsa::Block;
pub use platform_pal::hsa::Priority;
pub use point::{Mark, Point, Span};
pub use position::Position;
use ring::{Lease, Rings};
use roster::{Roster, Standing};
pub use shared_event::{EventTicket, Recording, SharedEvent};

use crate::activity::{self, Claims};
use crate::graph::Diversion;
use crate::handles::{Id, Slots};
use crate::services::PrintfBuffer;
use crate::sync::{Lazy, Mutex, MutexGuard, Shelf};
use crate::{Command, Device, Launch, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StreamKind {
    /// The device's one stream that waits for the blocking streams, and that they wait for.
    Default,
    Blocking,
    #[default]
    Independent,
}

#[derive(Clone, Debug, Default)]
pub struct StreamOptions {
    pub kind: StreamKind,
    pub priority: Priority,
    /// The processors to run on, one bit each. Empty means all.
    pub unit_mask: Vec<u32>,
    /// The program made it, and [`Device::reset`] destroys it.
    pub of_program: bool,
}

#[derive(Clone, Copy)]
pub struct Stream {
    gpu: &'static VirtualGpu,
    generation: u32,
}

#[repr(align(128))]
struct VirtualGpu {
    index: u32,
    device: &'static Device,
    /// Changes only under the lock.
    generation: AtomicU32,
    /// The last fence that was seen to fire, and the last that the hardware has been given.
    completed: AtomicU64,
    published: AtomicU64,
    /// Held streams, each with the fence whose publication it waits for.
    followers: Mutex<Vec<(u64, &'static VirtualGpu)>>,
    diversion: Diversion,
    /// Set at once; the state points back to its virtual GPU.
    state: OnceLock<Mutex<State>>,
}

struct State {
    encoder: Encoder,
    kernels: KernelCache,
    printf: Option<Arc<PrintfBuffer>>,
    standing: Standing,
    options: StreamOptions,
}

/// What a device's streams have in common.
pub(crate) struct Shared {
    rings: Rings,
    roster: Roster,
    chunks: Shelf<Block>,
    all: Mutex<Vec<&'static VirtualGpu>>,
    idle: Shelf<&'static VirtualGpu>,
    default: Lazy<Stream>,
    utility: Lazy<Stream>,
    cooperative: Lazy<CooperativeQueue>,
}

static GPUS: Slots<OnceLock<&'static VirtualGpu>> = Slots::new();

impl Shared {
    pub fn new() -> Self {
        Self {
            rings: Rings::default(),
            roster: Roster::default(),
            chunks: Shelf::new(128),
            all: Mutex::default(),
            idle: Shelf::new(usize::MAX),
            default: Lazy::new(),
            utility: Lazy::new(),
            cooperative: Lazy::new(),
        }
    }
}

impl Device {
    #[inline]
    pub fn default_stream(&'static self) -> Result<Stream> {
        let make =
            || Stream::new(self, StreamOptions { kind: StreamKind::Default, ..StreamOptions::default() });
        self.streams.default.get_or_make(make).copied()
    }

    /// A stream for the runtime's own work, ordered against no other.
    pub fn utility_stream(&'static self) -> Result<Stream> {
        self.streams.utility.get_or_make(|| Stream::new(self, StreamOptions::default())).copied()
    }

    /// All devices share it, since the limit on interrupts is the process's.
    fn signal_pool(&self) -> &'static SignalPool {
        static POOL: SignalPool = SignalPool::new();
        &POOL
    }

    /// Whether any stream has been made.
    pub fn is_in_use(&self) -> bool {
        !self.streams.all.lock().is_empty()
    }

    pub(crate) fn streams_of_program(&self) -> Vec<Stream> {
        let gpus = self.streams.all.lock().clone();
        let live = |gpu: &'static VirtualGpu| {
            let state = gpu.state().lock();
            state
                .options
                .of_program
                .then(|| Stream { gpu, generation: gpu.generation.load(Ordering::Relaxed) })
        };
        gpus.into_iter().filter_map(live).collect()
    }
}

impl VirtualGpu {
    fn new(device: &'static Device) -> Result<&'static Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let index = COUNT.fetch_add(1, Ordering::Relaxed);
        let slot = GPUS.get_or_grow(index)?;
        let gpu: &'static Self = Box::leak(Box::new(Self {
            index,
            device,
            generation: AtomicU32::new(0),
            completed: AtomicU64::new(0),
            published: AtomicU64::new(0),
            followers: Mutex::default(),
            diversion: Diversion::default(),
            state: OnceLock::new(),
        }));
        gpu.state.get_or_init(|| {
            let standing = Standing::new(device, StreamKind::Independent);
            Mutex::new(State {
                encoder: Encoder::new(gpu),
                kernels: KernelCache::default(),
                printf: None,
                standing,
                options: StreamOptions::default(),
            })
        });
        device.streams.all.lock().push(gpu);
        Ok(slot.get_or_init(|| gpu))
    }

    #[inline]
    fn state(&self) -> &Mutex<State> {
        self.state.wait()
    }

    /// Runs `action` under the lock, and then whatever must not be done under it.
    #[inline(always)]
    fn locked<T>(&'static self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state().lock();
        let result = action(&mut state);
        if state.encoder.chores.is_some() {
            self.do_chores(state)?;
        }
        result
    }

    #[cold]
    fn do_chores(&'static self, mut state: MutexGuard<State>) -> Result<()> {
        let chores = state.encoder.chores.take().unwrap_or_default();
        drop(state);
        if chores.start_draining {
            self.start_draining();
        }
        drop(chores.released);
        if let Some((ring, index)) = chores.crowded {
            ring.wait_for_room(index)?;
        }
        if chores.backlog_full { self.wait_for_backlog() } else { Ok(()) }
    }
}

impl Stream {
    pub fn new(device: &'static Device, options: StreamOptions) -> Result<Self> {
        let lease = match options.unit_mask.as_slice() {
            [] => device.streams.rings.lease(device, options.priority)?,
            mask => Lease::masked(device, options.priority, mask)?,
        };
        Self::on(lease, device, options)
    }

    fn on(lease: Lease, device: &'static Device, options: StreamOptions) -> Result<Self> {
        let gpu = device.streams.idle.take().map_or_else(|| VirtualGpu::new(device), Ok)?;
        let mut state = gpu.state().lock();
        state.encoder.lease = Some(lease);
        state.encoder.acquire_next();
        state.standing = Standing::new(device, options.kind);
        state.options = options;
        // Destroying also advanced it, so no id is valid while a virtual GPU is idle.
        Ok(Self { gpu, generation: gpu.next_generation() })
    }

    /// Waits for the stream's work, and then makes its id stale.
    pub fn destroy(self) -> Result<()> {
        self.leave_capture();
        self.locked(|state| {
            state.options.of_program = false;
            Ok(self.gpu.next_generation())
        })?;
        self.device().check()?;
        while let Some(point) = self.gpu.locked(State::settle)? {
            point.wait()?;
        }
        // The worker that published the last packet may not yet have seen that it was the last.
        self.device().poll_until(|| !self.gpu.state().lock().encoder.held)?;
        let unused = self.gpu.locked(|state| {
            Ok((state.encoder.lease.take(), mem::take(&mut state.kernels), state.printf.take()))
        })?;
        drop(unused);
        self.device().streams.idle.put(self.gpu);
        Ok(())
    }

    #[inline]
    pub fn id(self) -> Id {
        Id { index: self.gpu.index, generation: self.generation }
    }

    /// `None` unless the stream is live.
    #[inline]
    pub fn from_id(id: Id) -> Option<Self> {
        let stream = Self { gpu: GPUS.get(id.index)?.get()?, generation: id.generation };
        stream.is_live().then_some(stream)
    }

    #[inline]
    pub fn is_live(self) -> bool {
        self.gpu.generation.load(Ordering::Relaxed) == self.generation
    }

    #[inline]
    pub fn device(self) -> &'static Device {
        self.gpu.device
    }

    #[inline]
    pub(crate) fn diversion(self) -> &'static Diversion {
        &self.gpu.diversion
    }

    pub fn options(self) -> Result<StreamOptions> {
        self.locked(|state| Ok(state.options.clone()))
    }

    /// Queues a command. It returns at once, unless the stream is far behind or pageable memory is being copied.
    #[inline(always)]
    pub fn submit(self, command: Command) -> Result<()> {
        if self.is_diverted() {
            return self.capture(command);
        }
        if activity::is_observed() {
            return self.submit_observed(command);
        }
        self.perform(command)
    }

    #[cold]
    fn submit_observed(self, command: Command) -> Result<()> {
        match Claims::gather(self, &command)? {
            Some(claims) => claims.settle_after(self, self.perform_timed(command)?),
            None => self.perform(command),
        }
    }

    /// As [`submit`](Self::submit) and then [`point`](Self::point), in one packet where that can be.
    #[inline]
    pub fn submit_marked(self, command: Command) -> Result<Point> {
        match command {
            Command::Launch(launch @ Launch { cooperative: false, unordered: false, .. })
                if !self.is_diverted() && !activity::is_observed() =>
            {
                if let (end, false) = self.marked_launch(launch, &None)? {
                    return Ok(end);
                }
            }
            _ => self.submit(command)?,
        }
        self.point()
    }

    /// As [`submit`](Self::submit), with the times at which the device begins and ends the command. Not for a capture.
    pub fn submit_timed(self, command: Command) -> Result<Span> {
        self.check_not_diverted()?;
        let claims = Claims::gather(self, &command)?;
        let span = self.perform_timed(command)?;
        claims.map_or(Ok(()), |claims| claims.settle_after(self, span.clone())).map(|()| span)
    }

    fn perform_timed(self, command: Command) -> Result<Span> {
        if let Command::Launch(launch) = command
            && !launch.cooperative
        {
            return self.timed_launch(launch);
        }
        let start = self.mark(true)?;
        self.perform(command)?;
        Ok(Span { start, end: self.mark(true)? })
    }

    #[inline(always)]
    fn perform(self, command: Command) -> Result<()> {
        match command {
            Command::Launch(launch) if launch.cooperative => self.launch_cooperatively(launch),
            Command::Launch(launch) => self.launch(launch),
            Command::Copy(copy) => copy.submit(self),
            Command::Fill(fill) => fill.submit(self),
            Command::Wait(point) => self.wait_for(point),
            Command::Host(function) => self.encode(|encoder| encoder.host_function(function)),
            Command::Task(task) => task.submit(self),
        }
    }

    fn wait_for(self, point: Point) -> Result<()> {
        // Looked up first, since no thread may hold two streams.
        let fence = if ptr::eq(point.gpu, self.gpu) { None } else { point.pending_fence()? };
        self.encode(|encoder| encoder.wait(point, fence))
    }

    /// Marks the end of the work so far. A timed mark always costs a packet.
    pub fn mark(self, timed: bool) -> Result<Mark> {
        let timestamp = timed.then(Arc::default);
        let point =
            self.encode(|encoder| if timed { encoder.mark(timestamp.clone()) } else { encoder.point() })?;
        Ok(Mark { point, timestamp, at_start: false })
    }

    /// The point from which another stream carries on for this one. Once that work has begun, the wait for it must
    /// not fail, so its signals are set aside now.
    pub(crate) fn fork(self) -> Result<Point> {
        self.encode(|encoder| {
            let point = encoder.point()?;
            encoder.reserve_fences().map(|()| point)
        })
    }

    /// The point after the work so far, which for the default stream includes that of the blocking streams.
    pub fn point(self) -> Result<Point> {
        self.device().check()?;
        self.check_not_diverted()?;
        if self.device().streams.default.get() == Some(&self) {
            return self.encode(Encoder::point);
        }
        self.locked(|state| state.encoder.point())
    }

    /// Makes the stream's next kernel see what the host has written to memory that the GPU caches.
    pub fn note_host_writes(self) -> Result<()> {
        self.locked(|state| {
            state.encoder.acquire_next();
            Ok(())
        })
    }

    /// Keeps `object` until the work so far has completed.
    pub fn keep(self, object: Arc<dyn Any + Send + Sync>) -> Result<()> {
        self.encode(|encoder| {
            encoder.keep(object);
            Ok(())
        })
    }

    pub fn synchronize(self) -> Result<()> {
        self.point()?.wait()
    }

    /// Encodes one command, after whatever the stream implicitly waits for.
    #[inline]
    pub fn encode<T>(self, command: impl FnOnce(&mut Encoder) -> Result<T>) -> Result<T> {
        self.check_not_diverted()?;
        self.submitting(|state| command(&mut state.encoder))
    }

    #[inline(always)]
    fn submitting<T>(self, command: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.device().check()?;
        let (mut command, mut joined) = (Some(command), false);
        loop {
            let outcome = self.locked(|state| {
                let Some(command) = command.take_if(|_| joined || !state.standing.must_join()) else {
                    return Ok(None);
                };
                state.announce();
                let value = command(state)?;
                state.encoder.finish().map(|()| Some(value))
            })?;
            match outcome {
                Some(value) => return Ok(value),
                None => self.join()?,
            }
            joined = true;
        }
    }

    #[inline(always)]
    fn locked<T>(self, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.gpu.locked(|state| if self.is_live() { action(state) } else { Err(stale()) })
    }
}

impl VirtualGpu {
    fn next_generation(&self) -> u32 {
        let generation = Id::generation_after(self.generation.load(Ordering::Relaxed));
        self.generation.store(generation, Ordering::Relaxed);
        generation
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "stream {}", self.gpu.index)
    }
}
