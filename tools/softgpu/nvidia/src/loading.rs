//! Compiled kernels, and how they get into a context without a deadlock.
//!
//! The driver loads code only into an idle context, and holds up every launch while it waits for that. A running
//! kernel may be waiting for the very kernel that is to be loaded. So we wait ourselves, for a short while, and
//! otherwise run the new kernel in a spare context. The card switches between contexts every few milliseconds.

use std::ffi::{CStr, CString, c_int};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use crate::card::{Card, Stream};
use crate::driver::{Driver, DriverError, Handle, call};
use crate::ptx::ENTRY;

/// How long launches are held back for running kernels to end.
const IDLE_TIMEOUT: Duration = Duration::from_millis(500);
/// Once that wait has timed out, the same kernel is probably still running, so for a while loads wait only this long.
const SHORT_IDLE_TIMEOUT: Duration = Duration::from_millis(1);
const SHORT_TIMEOUT_PERIOD: Duration = Duration::from_secs(10);
const POLL_PERIOD: Duration = Duration::from_micros(50);

/// Compiled PTX that holds one kernel.
pub struct Code {
    loader: Arc<Loader>,
    library: Handle,
    /// The kernel in the primary context, once it is loaded there.
    function: OnceLock<Handle>,
    is_in_a_spare: AtomicBool,
}

pub struct Loader {
    card: Arc<Card>,
    /// Held throughout a load. It holds the time at which a load last timed out.
    loading: Mutex<Option<Instant>>,
    is_loading: AtomicBool,
    /// How many threads are launching a kernel in the primary context.
    launching: AtomicUsize,
    /// The streams that kernels run on in the primary context.
    streams: Mutex<Vec<Arc<Stream>>>,
    /// Idle spare contexts, each as its one stream.
    spares: Mutex<Vec<Stream>>,
    /// Libraries that nobody holds. Unloading needs an idle context too, so it is left to the next load.
    unused: Mutex<Vec<Handle>>,
}

/// While one exists, no load begins.
pub struct LaunchPermit<'a>(&'a Loader);

impl Drop for LaunchPermit<'_> {
    fn drop(&mut self) {
        self.0.launching.fetch_sub(1, SeqCst);
    }
}

impl Code {
    pub fn function(&self) -> Option<Handle> {
        self.function.get().copied()
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // Nothing tells when all spares are idle, so what is loaded there stays.
        if !self.is_in_a_spare.load(Relaxed) {
            self.loader.unused.lock().unwrap().push(self.library);
        }
    }
}

impl Loader {
    pub fn new(card: &Arc<Card>) -> Arc<Self> {
        Arc::new(Self {
            card: card.clone(),
            loading: Mutex::default(),
            is_loading: AtomicBool::new(false),
            launching: AtomicUsize::new(0),
            streams: Mutex::default(),
            spares: Mutex::default(),
            unused: Mutex::default(),
        })
    }

    /// Compiles, and loads nothing. The driver keeps what it compiles in its own cache on disk.
    pub fn compile(self: &Arc<Self>, ptx: &str) -> Result<Code, DriverError> {
        const ERROR_LOG_AND_SIZE: [c_int; 2] = [5, 6];
        let ptx = CString::new(ptx).expect("PTX holds no NUL");
        let mut library = Handle::NULL;
        let mut log = [0u8; 2048];
        let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
        let options = ERROR_LOG_AND_SIZE.as_ptr();
        // SAFETY: the text ends in NUL, the driver copies it, and the log is as long as the options say.
        let compiled = unsafe {
            call!(
                self.card.enter(),
                cuLibraryLoadData(
                    &mut library,
                    ptx.as_ptr(),
                    options,
                    values.as_mut_ptr(),
                    2,
                    ptr::null(),
                    ptr::null(),
                    0
                )
            )
        };
        if let Err(mut error) = compiled {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            error.meaning.extend(log.lines().flat_map(|line| ["; ", line]));
            return Err(error);
        }
        Ok(Code { loader: self.clone(), library, function: OnceLock::new(), is_in_a_spare: false.into() })
    }

    /// A stream for kernels in the primary context. Give it back with [`Self::forget_stream`].
    pub fn create_stream(&self) -> Result<Arc<Stream>, DriverError> {
        let stream = Arc::new(Stream::new(&self.card)?);
        self.streams.lock().unwrap().push(stream.clone());
        Ok(stream)
    }

    pub fn forget_stream(&self, stream: &Arc<Stream>) {
        self.streams.lock().unwrap().retain(|known| !Arc::ptr_eq(known, stream));
    }

    pub fn is_loading(&self) -> bool {
        self.is_loading.load(Relaxed)
    }

    /// Waits for a load that is under way.
    pub fn permit_launch(&self) -> LaunchPermit<'_> {
        loop {
            self.launching.fetch_add(1, SeqCst);
            let permit = LaunchPermit(self);
            if !self.is_loading.load(SeqCst) {
                return permit;
            }
            drop(permit);
            drop(self.loading.lock().unwrap());
        }
    }

    /// Loads the code into the primary context, unless that stays busy. Says whether it did.
    pub fn load(&self, code: &Code) -> Result<bool, DriverError> {
        let timed_out_at = &mut *self.loading.lock().unwrap();
        if code.function().is_some() {
            return Ok(true);
        }
        let has_timed_out_lately = timed_out_at.is_some_and(|at| at.elapsed() < SHORT_TIMEOUT_PERIOD);
        self.is_loading.store(true, SeqCst);
        let loaded = if self.await_idle(if has_timed_out_lately { SHORT_IDLE_TIMEOUT } else { IDLE_TIMEOUT })
        {
            *timed_out_at = None;
            self.unload_unused();
            self.function_in(self.card.enter(), code).map(|function| code.function.set(function).is_ok())
        } else {
            if !has_timed_out_lately {
                *timed_out_at = Some(Instant::now());
            }
            Ok(false)
        };
        self.is_loading.store(false, SeqCst);
        loaded
    }

    fn await_idle(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        // After a fault nothing runs, and the load will say so.
        let is_idle = |stream: &Arc<Stream>| stream.is_idle().unwrap_or(true);
        while self.launching.load(SeqCst) != 0 || !self.streams.lock().unwrap().iter().all(is_idle) {
            if start.elapsed() > timeout {
                return false;
            }
            thread::sleep(POLL_PERIOD);
        }
        true
    }

    fn unload_unused(&self) {
        let unused = mem::take(&mut *self.unused.lock().unwrap());
        for library in unused {
            // SAFETY: nobody can launch its kernel again, and no kernel is running.
            let _ = unsafe { (self.card.enter().cuLibraryUnload)(library) };
        }
    }

    /// An idle spare context with the code loaded, as its stream and the kernel there.
    pub fn take_spare(&self, code: &Code) -> Result<(Stream, Handle), DriverError> {
        let idle = self.spares.lock().unwrap().pop();
        let stream = match idle {
            Some(stream) => stream,
            None => Stream::in_new_context(&self.card)?,
        };
        code.is_in_a_spare.store(true, Relaxed);
        let function = self.function_in(stream.enter(), code)?;
        Ok((stream, function))
    }

    pub fn return_spare(&self, idle: Stream) {
        self.spares.lock().unwrap().push(idle);
    }

    /// Loads the kernel into the current context. It also raises the context's stack limit if need be, which the first
    /// launch would otherwise do, waiting for the context to fall idle.
    fn function_in(&self, driver: &Driver, code: &Code) -> Result<Handle, DriverError> {
        const LOCAL_BYTES: c_int = 3;
        const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
        const STACK_LIMIT: c_int = 0;
        let entry = CString::new(ENTRY).expect("the name holds no NUL");
        let mut module = Handle::NULL;
        let mut function = Handle::NULL;
        let mut needed_stack = 0;
        let mut stack = 0;
        // SAFETY: the library is alive, the name ends in NUL, and every pointer is to a local of the right type.
        unsafe {
            call!(driver, cuLibraryGetModule(&mut module, code.library))?;
            call!(driver, cuModuleGetFunction(&mut function, module, entry.as_ptr()))?;
            let shared_limit = self.card.shared_limit as c_int;
            call!(driver, cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, shared_limit))?;
            call!(driver, cuFuncGetAttribute(&mut needed_stack, LOCAL_BYTES, function))?;
            call!(driver, cuCtxGetLimit(&mut stack, STACK_LIMIT))?;
            if needed_stack as usize > stack {
                // If there is no room for it, the launch says so.
                let _ = (driver.cuCtxSetLimit)(STACK_LIMIT, needed_stack as usize);
            }
        }
        Ok(function)
    }
}
