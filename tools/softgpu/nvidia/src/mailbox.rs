//! The host's side of the mailbox: a thread that does atomics on host memory and delivers interrupts.
//!
//! The card cannot wake a thread, so it polls, but only while a kernel that may ask is under way.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use softgpu_engine::{DeviceMemory, Error, Result};
use softgpu_ir::{Atomic, Width, eval};

use crate::memory::{Allocation, Memory};
use crate::parameters::{ATOMICS, Mailbox, SLOTS, Slot, Stop, state};

/// Requests come in bursts, so the thread stays awake this long after one.
const SPIN_AFTER_REQUEST: Duration = Duration::from_micros(500);
const POLL_PERIOD: Duration = Duration::from_micros(100);

pub type InterruptHandler = Arc<dyn Fn(u32) + Send + Sync>;

/// Whole pages, since that is what gets pinned.
#[repr(C, align(4096))]
struct Pages(Mailbox);

/// What the server's thread works on.
struct ServerState {
    pages: Box<Pages>,
    memory: Arc<Memory>,
    /// By the queue's address.
    handlers: Mutex<HashMap<u64, InterruptHandler>>,
    listeners: AtomicUsize,
    closed: AtomicBool,
}

pub struct MailboxServer {
    server: Arc<ServerState>,
    thread: Option<JoinHandle<()>>,
    pub slot_locks: Allocation,
}

/// What a kernel wrote before it stopped itself.
pub struct Report {
    pub stop: Stop,
    pub kernel_number: u32,
    pub offset: u32,
    pub detail: u32,
}

/// While one exists, the server polls the mailbox.
pub struct Listening(Arc<ServerState>);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.listeners.fetch_sub(1, Relaxed);
    }
}

impl MailboxServer {
    pub fn new(memory: &Arc<Memory>) -> Result<Self> {
        let slot_locks = Allocation::zeroed(memory, 4 * SLOTS as u64)?;
        // SAFETY: the mailbox is atomic integers throughout, for which zero is valid.
        let pages = unsafe { Box::<Pages>::new_zeroed().assume_init() };
        memory.pin(&raw const *pages as u64, size_of::<Pages>() as u64)?;
        let server = Arc::new(ServerState {
            pages,
            memory: memory.clone(),
            handlers: Mutex::default(),
            listeners: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
        });
        let for_thread = server.clone();
        let thread = thread::Builder::new().name("softgpu-mailbox".into()).spawn(move || for_thread.serve());
        let thread = thread.map_err(|cause| Error::Failed(format!("cannot start a thread: {cause}")))?;
        Ok(Self { server, thread: Some(thread), slot_locks })
    }

    pub fn address(&self) -> u64 {
        &raw const self.server.pages.0 as u64
    }

    pub fn set_handler(&self, queue: u64, handler: Option<InterruptHandler>) {
        let mut handlers = self.server.handlers.lock().unwrap();
        match handler {
            Some(handler) => handlers.insert(queue, handler),
            None => handlers.remove(&queue),
        };
    }

    pub fn listen(&self) -> Listening {
        self.server.listeners.fetch_add(1, Relaxed);
        self.wake();
        Listening(self.server.clone())
    }

    pub fn report(&self) -> Option<Report> {
        let [code, kernel_number, offset, detail] =
            self.server.pages.0.report.each_ref().map(|word| word.load(Acquire));
        Some(Report { stop: Stop::from_code(code)?, kernel_number, offset, detail })
    }

    fn wake(&self) {
        if let Some(handle) = &self.thread {
            handle.thread().unpark();
        }
    }
}

impl Drop for MailboxServer {
    fn drop(&mut self) {
        self.server.closed.store(true, Relaxed);
        self.wake();
        if let Some(thread) = self.thread.take() {
            // A panic there has been reported already.
            let _ = thread.join();
        }
    }
}

impl Drop for ServerState {
    fn drop(&mut self) {
        self.memory.unpin(&raw const *self.pages as u64, size_of::<Pages>() as u64);
    }
}

impl ServerState {
    fn serve(&self) {
        let mut latest_request: Option<Instant> = None;
        while !self.closed.load(Relaxed) {
            let mut had_request = false;
            for slot in &self.pages.0.slots {
                had_request |= self.answer(slot);
            }
            if had_request {
                latest_request = Some(Instant::now());
            } else if self.listeners.load(Relaxed) == 0 {
                thread::park();
            } else if latest_request.is_none_or(|latest| latest.elapsed() > SPIN_AFTER_REQUEST) {
                thread::sleep(POLL_PERIOD);
            }
        }
    }

    /// Whether the slot held a request.
    fn answer(&self, slot: &Slot) -> bool {
        let request = slot.state.load(Acquire);
        if request < state::INTERRUPT {
            return false;
        }
        let [address, data, extra] = [&slot.address, &slot.data, &slot.extra].map(|word| word.load(Relaxed));
        let result = match request.checked_sub(state::FIRST_ATOMIC) {
            None => self.interrupt(address, data as u32),
            Some(code) => self.atomic(code, address, data, extra),
        };
        slot.data.store(result.unwrap_or(0), Relaxed);
        slot.state.store(if result.is_some() { state::SERVED } else { state::DECLINED }, Release);
        true
    }

    /// `None` if the queue is gone.
    fn interrupt(&self, queue: u64, message: u32) -> Option<u64> {
        let handler = self.handlers.lock().unwrap().get(&queue)?.clone();
        handler(message);
        Some(0)
    }

    /// Returns what the memory held. `None` declines the request, and the kernel then does the atomic itself.
    fn atomic(&self, code: u32, address: u64, data: u64, extra: u64) -> Option<u64> {
        let op = *ATOMICS.get(code as usize / 2)?;
        let width = if code.is_multiple_of(2) { Width::B32 } else { Width::B64 };
        if !address.is_multiple_of(u64::from(width.bits() / 8)) {
            return None;
        }
        // SAFETY: the address is aligned, and lies in host memory that is pinned for kernels to write.
        self.memory.if_pinned(address, || unsafe { update(op, width, address, data, extra) })
    }
}

/// # Safety
/// `address` must be aligned and writable.
unsafe fn update(op: Atomic, width: Width, address: u64, data: u64, extra: u64) -> u64 {
    let new = |old| eval::atomic(op, width, old, data, extra);
    // SAFETY: the caller vouches for the address.
    unsafe {
        match width {
            Width::B64 => AtomicU64::from_ptr(address as *mut u64).update(SeqCst, SeqCst, new),
            _ => AtomicU32::from_ptr(address as *mut u32)
                .update(SeqCst, SeqCst, |old| new(old.into()) as u32)
                .into(),
        }
    }
}
