//! The semaphores that NVIDIA's Vulkan driver exports, as sync objects. Only the CUDA driver can use them, and only in
//! the order of a stream.
//!
//! Unlike Mesa, that driver needs a binary signal to be *submitted* before the wait for it is. A runtime empties a sync
//! object when it submits a signal, so that is when CUDA's is submitted, behind a gate that the real signal opens.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::files::{Fence, invalid};
use crate::sync_object::{SyncObject, lock};

const BINARY: c_int = 1;
const TIMELINE: c_int = 9;
const NON_BLOCKING: c_uint = 1;

/// `CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC`.
#[repr(C, align(8))]
struct Source {
    kind: c_int,
    padding: u32,
    descriptor: c_int,
    unused: [u32; 21],
}

/// `CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS` and `_WAIT_PARAMS`.
#[repr(C)]
struct Parameters {
    value: u64,
    unused: [u64; 17],
}

fn function(name: &CStr) -> io::Result<*mut c_void> {
    // SAFETY: both are C strings, and NVIDIA's library has no initialiser with preconditions.
    let function = unsafe {
        let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY).as_mut();
        library.and_then(|library| libc::dlsym(library, name.as_ptr()).as_mut())
    };
    function.map(std::ptr::from_mut).ok_or(io::Error::from_raw_os_error(libc::ENODEV))
}

/// Calls the CUDA driver. Each argument comes with the type that `cuda.h` gives it, a handle being a `usize`.
macro_rules! cuda {
    ($name:tt($($argument:expr => $type:ty),*)) => {{
        let function = std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_int>(function($name)?);
        match function($($argument),*) {
            0 => Ok(()),
            status => {
                eprintln!("softgpu: {} failed with {status} on a semaphore of NVIDIA's", $name.to_string_lossy());
                Err(io::Error::from_raw_os_error(libc::EIO))
            }
        }
    }};
}

/// A context's streams share a few channels, and what waits holds up its whole channel. So work that never waits has a
/// context to itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Context {
    MayWait,
    NeverWaits,
}

impl Context {
    /// Runs `calls` with the context current, and leaves the thread's own as it was.
    fn enter<T>(self, calls: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        static CONTEXTS: [OnceLock<usize>; 2] = [const { OnceLock::new() }; 2];
        let known = &CONTEXTS[self as usize];
        let mut context = 0;
        // SAFETY: the types are the driver's, and the context is never destroyed. Creating one pushes it.
        unsafe {
            if let Some(&context) = known.get() {
                cuda!(c"cuCtxPushCurrent_v2"(context => usize))?;
            } else {
                cuda!(c"cuInit"(0 => c_uint))?;
                cuda!(c"cuCtxCreate_v2"(&mut context => *mut usize, 0 => c_uint, 0 => c_int))?;
                _ = known.set(context);
            }
            let outcome = calls();
            cuda!(c"cuCtxPopCurrent_v2"(&mut context => *mut usize))?;
            outcome
        }
    }
}

/// The operations that have been enqueued and have not ended.
static PENDING: AtomicU32 = AtomicU32::new(0);
/// CUDA blocks the next call once a stream has about 60 signals. Its caller then holds locks that the signal which would
/// make room needs.
const MOST_PENDING: u32 = 48;

fn is_full() -> bool {
    PENDING.load(Ordering::SeqCst) >= MOST_PENDING
}

/// Words of pinned memory that no semaphore has. Freeing one would wait for all of its context's work.
static IDLE_GATES: Mutex<Vec<&AtomicU32>> = Mutex::new(Vec::new());

/// A word that the card can wait for, at 0.
fn new_gate() -> io::Result<&'static AtomicU32> {
    let idle = lock(&IDLE_GATES).pop();
    let gate = match idle {
        Some(gate) => gate,
        // SAFETY: the types are the driver's, and the memory is never freed.
        None => Context::MayWait.enter(|| unsafe {
            let mut word = std::ptr::null_mut();
            cuda!(c"cuMemAllocHost_v2"(&mut word => *mut *mut u32, 4 => usize))?;
            Ok(AtomicU32::from_ptr(word))
        })?,
    };
    gate.store(0, Ordering::SeqCst);
    Ok(gate)
}

#[derive(Clone, Copy)]
enum Operation {
    Wait,
    Signal,
    /// Once the word has reached the number.
    SignalAfter(&'static AtomicU32, u32),
}

pub struct Semaphore {
    file: File,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The driver must be told whether it is a timeline, which only its first use shows.
    imports: BTreeMap<Context, usize>,
    /// The waits for a timeline that are under way, by their points.
    waits: BTreeMap<u64, Fence>,
    /// The greatest point that a wait has seen reached.
    reached: u64,
    /// For a binary semaphore's waits, and its signals that are behind the gate.
    stream: Option<usize>,
    /// The fence has just been exported, so the next reset ends a wait and announces no signal.
    was_taken: bool,
    /// Counts the binary signals that the runtime has really given. CUDA's nth signal waits for this to reach n.
    gate: Option<&'static AtomicU32>,
    /// How many signals have been submitted to CUDA behind the gate.
    announced: u32,
    /// Fires when the last signal that was given has reached the semaphore.
    last_signal: Option<Fence>,
}

impl Semaphore {
    pub fn over(file: File) -> Arc<dyn SyncObject> {
        Arc::new(Self { file, state: Mutex::default() })
    }

    /// The driver's semaphore in `context`, which must be current. It is imported at its first use there.
    fn imported(&self, state: &mut State, context: Context, point: u64) -> io::Result<usize> {
        if let Some(&known) = state.imports.get(&context) {
            return Ok(known);
        }
        let file = self.file.try_clone()?;
        let kind = if point == 0 { BINARY } else { TIMELINE };
        let source = Source { kind, padding: 0, descriptor: file.as_raw_fd(), unused: [0; _] };
        let mut semaphore = 0;
        // SAFETY: the types are the driver's.
        unsafe {
            cuda!(c"cuImportExternalSemaphore"(&mut semaphore => *mut usize, &source => *const Source))
        }?;
        // The driver has taken it.
        _ = file.into_raw_fd();
        state.imports.insert(context, semaphore);
        Ok(semaphore)
    }

    /// Returns a fence that fires afterwards.
    fn submit(&self, state: &mut State, operation: Operation, point: u64) -> io::Result<Fence> {
        let context =
            if matches!(operation, Operation::Signal) { Context::NeverWaits } else { Context::MayWait };
        if context == Context::MayWait && is_full() {
            return Err(io::Error::from_raw_os_error(libc::ENOSPC));
        }
        context.enter(|| {
            let semaphore = self.imported(state, context, point)?;
            // Any of several binary waits could take a signal, so those must be in order. A timeline's must not be.
            let is_in_order = point == 0 && context == Context::MayWait;
            let stream = match state.stream {
                Some(stream) if is_in_order => stream,
                _ => new_stream()?,
            };
            // SAFETY: both are live and of this context, and a destroyed stream still does its work.
            unsafe {
                let fence = enqueue(stream, semaphore, operation, point);
                if is_in_order {
                    state.stream = Some(stream);
                } else {
                    cuda!(c"cuStreamDestroy_v2"(stream => usize))?;
                }
                fence
            }
        })
    }
}

/// In the current context.
fn new_stream() -> io::Result<usize> {
    let mut stream = 0;
    // SAFETY: the types are the driver's.
    unsafe { cuda!(c"cuStreamCreate"(&mut stream => *mut usize, NON_BLOCKING => c_uint)) }?;
    Ok(stream)
}

/// # Safety
/// Both handles are live, and of the current context.
unsafe fn enqueue(stream: usize, semaphore: usize, operation: Operation, value: u64) -> io::Result<Fence> {
    const AT_LEAST: c_uint = 0;
    extern "C" fn fire(fence: Box<Fence>) {
        PENDING.fetch_sub(1, Ordering::SeqCst);
        _ = fence.fire();
    }
    let fence = Fence::pending()?;
    let copy = Box::new(Fence(fence.0.try_clone()?));
    let parameters = Parameters { value, unused: [0; _] };
    let name = match operation {
        Operation::Wait => c"cuWaitExternalSemaphoresAsync",
        Operation::Signal | Operation::SignalAfter(..) => c"cuSignalExternalSemaphoresAsync",
    };
    // SAFETY: the types are the driver's, and each list has one entry.
    unsafe {
        if let Operation::SignalAfter(gate, number) = operation {
            cuda!(c"cuStreamWaitValue32_v2"(stream => usize, gate => &AtomicU32, number => u32, AT_LEAST => c_uint))?;
        }
        cuda!(name(&semaphore => *const usize, &parameters => *const Parameters, 1 => c_uint, stream => usize))?;
        PENDING.fetch_add(1, Ordering::SeqCst);
        cuda!(c"cuLaunchHostFunc"(stream => usize, fire => extern "C" fn(Box<Fence>), copy => Box<Fence>))
            .inspect_err(|_| _ = PENDING.fetch_sub(1, Ordering::SeqCst))?;
    }
    Ok(fence)
}

impl SyncObject for Semaphore {
    fn file(&self) -> &File {
        &self.file
    }

    /// Unlike the kernel's, this uses the signal up. Its caller is about to do so anyway.
    fn fence(&self) -> io::Result<Option<Fence>> {
        let mut state = lock(&self.state);
        let fence = self.submit(&mut state, Operation::Wait, 0)?;
        state.was_taken = true;
        Ok(Some(fence))
    }

    fn set_fence(&self, fence: Option<Fence>) -> io::Result<()> {
        let mut state = lock(&self.state);
        if fence.is_some() {
            return Err(invalid());
        }
        if std::mem::take(&mut state.was_taken) {
            return Ok(());
        }
        let gate = match state.gate {
            Some(gate) => gate,
            None => new_gate()?,
        };
        state.gate = Some(gate);
        let number = state.announced.wrapping_add(1);
        state.last_signal = Some(self.submit(&mut state, Operation::SignalAfter(gate, number), 0)?);
        state.announced = number;
        Ok(())
    }

    fn signal(&self, point: u64) -> io::Result<()> {
        let mut state = lock(&self.state);
        match state.gate {
            Some(gate) if gate.load(Ordering::SeqCst) != state.announced => {
                _ = gate.fetch_add(1, Ordering::SeqCst)
            }
            _ => state.last_signal = Some(self.submit(&mut state, Operation::Signal, point)?),
        }
        Ok(())
    }

    fn has_reached(&self, point: u64) -> io::Result<bool> {
        // A binary one cannot be looked at without using its signal up.
        if point == 0 {
            return Err(invalid());
        }
        let state = &mut *lock(&self.state);
        for (point, _) in state.waits.extract_if(.., |_, fence| fence.has_fired()) {
            state.reached = state.reached.max(point);
        }
        if point > state.reached && !state.waits.contains_key(&point) && !is_full() {
            let fence = self.submit(state, Operation::Wait, point)?;
            state.waits.insert(point, fence);
        }
        Ok(point <= state.reached)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        /// A signal takes microseconds, unless its channel is held up.
        const TIMEOUT_MS: c_int = 1000;
        let state = lock(&self.state);
        if let Some(gate) = state.gate {
            gate.store(state.announced, Ordering::SeqCst);
        }
        // The driver's semaphore must outlive the work that names it.
        if state.last_signal.as_ref().is_some_and(|signal| !signal.fires_within(TIMEOUT_MS)) {
            return;
        }
        lock(&IDLE_GATES).extend(state.gate);
        if let Some(stream) = state.stream {
            // SAFETY: the types are the driver's, and the stream is ours.
            _ = Context::MayWait.enter(|| unsafe { cuda!(c"cuStreamDestroy_v2"(stream => usize)) });
        }
        for (context, &semaphore) in &state.imports {
            // SAFETY: the types are the driver's, and the semaphore is ours.
            _ = context.enter(|| unsafe { cuda!(c"cuDestroyExternalSemaphore"(semaphore => usize)) });
        }
    }
}
