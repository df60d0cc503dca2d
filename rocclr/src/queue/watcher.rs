//! The one thread that watches for what held timelines wait for. A wait costs an entry in its list, never a thread.
//!
//! It sleeps for good while the list is empty, and on interrupts while the list has only fences. It never blocks on
//! anything else, and never runs the program's code. A thread that is itself waiting for held work lends a hand through
//! [`Watcher::look`], so that the work does not also wait for the watcher to wake up.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use platform_pal::ffi::guard;
use spinner::Spinner;

use super::fence::Fence;
use super::inbox::Inbox;
use super::wake::{self, Wake, Wakes};
use super::workers::{Job, Workers};
use crate::device::{Key, Runtime};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::{Lazy, LeafMutex, WaitMode, rank};

/// After something has happened, more is likely to.
const SPIN: Duration = Duration::from_micros(200);
/// Between looks at what raises no interrupt. With the kernel's timer slack, that is one look in about 100 µs.
const NAP: Duration = Duration::from_micros(40);
/// A fault fires no signal, so a sleeping thread must look up now and then.
pub const FAULT_CHECK: Duration = Duration::from_millis(100);

/// Is called again and again until it returns true. It may leave wakes, and must not wait.
pub type Poll = Box<dyn FnMut(&mut Wakes) -> bool + Send>;

pub struct Watcher {
    runtime: &'static Runtime,
    inbox: Inbox<Entry>,
    /// `None` while some thread is looking through it.
    list: LeafMutex<Option<List>>,
    workers: Workers,
}

enum Entry {
    Fence(Arc<Fence>, Wake),
    Poll(Poll),
}

#[derive(Default)]
struct List {
    /// By the fence's address, since thousands of timelines may wait for one.
    fences: HashMap<usize, Awaited>,
    polls: Vec<Poll>,
}

struct Awaited {
    fence: Arc<Fence>,
    wakes: Vec<Wake>,
    /// HSA will wake the watcher when it fires.
    is_announced: bool,
}

/// How the watcher can wait for what is in the list.
enum Rest {
    UntilNews,
    OnInterrupts,
    Nap,
}

impl Watcher {
    /// Starts with a runtime's first timeline, so that holding work cannot fail.
    pub fn of(runtime: &'static Runtime) -> Result<&'static Self> {
        static KEY: Key<Lazy<Arc<Watcher>, { rank::LEAF }>> = Key::new();
        runtime.state(&KEY).get_or_make(|| Self::start(runtime)).map(|watcher| &**watcher)
    }

    fn start(runtime: &'static Runtime) -> Result<Arc<Self>> {
        let watcher = Arc::new(Self {
            runtime,
            inbox: Inbox::new(),
            list: LeafMutex::new(Some(List::default())),
            workers: Workers::default(),
        });
        let running = watcher.clone();
        match thread::Builder::new().name("clr-watcher".into()).spawn(move || running.watch()) {
            Ok(_) => Ok(watcher),
            Err(error) => Err(Error::new(ErrorKind::OutOfMemory, error).about("cannot start a thread")),
        }
    }

    /// Runs `wake` when the fence has fired, or its device is lost.
    pub(super) fn await_fence(&self, fence: Arc<Fence>, wake: Wake) {
        self.add(Entry::Fence(fence, wake));
    }

    pub(super) fn poll(&self, poll: Poll) {
        self.add(Entry::Poll(poll));
    }

    /// Calls `is_done` again and again until it returns true. It must not wait.
    pub fn poll_until(&self, mut is_done: impl FnMut() -> bool + Send + 'static) {
        self.poll(Box::new(move |_| is_done()));
    }

    fn add(&self, entry: Entry) {
        self.inbox.push(Some(entry));
    }

    pub(super) fn run_on_worker(&'static self, job: Job) {
        if let Some(supervise) = self.workers.run(job) {
            self.poll_until(supervise);
        }
    }

    /// Makes sure that there is a worker, so that a host function will run even if no further thread can be started.
    pub(super) fn ensure_worker(&'static self) -> Result<()> {
        self.workers.ensure_one()
    }

    /// Looks once at all that is watched, and goes on with whatever can. False if nothing could.
    pub(super) fn look(&self) -> bool {
        // Taken out, so that no lock is held while polls take theirs.
        let Some(mut list) = self.list.lock().take() else { return false };
        let mut wakes = Wakes::new();
        // The other entries must be served even after a panic.
        guard(|| list.look(self.inbox.take_items(), &mut wakes));
        *self.list.lock() = Some(list);
        let has_wakes = !wakes.is_empty();
        wake::run(wakes);
        has_wakes
    }

    fn watch(self: Arc<Self>) {
        let mut spinner = Spinner::start(SPIN);
        let mut may_spin = true;
        loop {
            let has_news = self.inbox.take_news();
            let has_woken = self.look();
            if has_news || has_woken {
                spinner = Spinner::start(SPIN);
                may_spin = true;
            }
            let never_sleeps =
                self.runtime.devices().iter().any(|device| device.wait_mode() == WaitMode::Spin);
            match self.rest(never_sleeps || may_spin) {
                None if may_spin => may_spin = spinner.spin(),
                None => thread::yield_now(),
                Some(Rest::UntilNews) => self.inbox.sleep(None),
                Some(Rest::Nap) => self.inbox.sleep(Some(NAP)),
                Some(Rest::OnInterrupts) => self.inbox.sleep(Some(FAULT_CHECK)),
            }
        }
    }

    /// `None` if the watcher should look again at once.
    fn rest(self: &Arc<Self>, would_spin: bool) -> Option<Rest> {
        let mut list = self.list.lock().take()?;
        // The last look may have been another thread's, from before these arrived.
        list.add(self.inbox.take_items());
        let rest = if list.polls.is_empty() && list.fences.is_empty() {
            Some(Rest::UntilNews)
        } else if would_spin {
            None
        } else if list.polls.is_empty() && list.fences.values_mut().all(|awaited| self.announce(awaited)) {
            Some(Rest::OnInterrupts)
        } else {
            Some(Rest::Nap)
        };
        *self.list.lock() = Some(list);
        rest
    }

    /// Has HSA wake the watcher when the fence fires. False if it cannot.
    fn announce(self: &Arc<Self>, awaited: &mut Awaited) -> bool {
        if !awaited.is_announced && awaited.fence.interrupts() {
            let watcher = self.clone();
            let fence = awaited.fence.clone();
            let wake_watcher = move || {
                drop(fence);
                watcher.inbox.push(None);
            };
            // SAFETY: the function holds the fence, and one that is shared is never armed again.
            awaited.is_announced = unsafe { awaited.fence.signal().announce_below(1, wake_watcher) }.is_ok();
        }
        awaited.is_announced
    }
}

impl List {
    fn add(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            match entry {
                Entry::Fence(fence, wake) => {
                    let address = Arc::as_ptr(&fence) as usize;
                    let new = Awaited { fence, wakes: Vec::new(), is_announced: false };
                    self.fences.entry(address).or_insert(new).wakes.push(wake);
                }
                Entry::Poll(poll) => self.polls.push(poll),
            }
        }
    }

    fn look(&mut self, new: Vec<Entry>, wakes: &mut Wakes) {
        self.add(new);
        let is_over = |fence: &Fence| fence.has_fired() || fence.device().is_lost();
        for (_, awaited) in self.fences.extract_if(|_, awaited| is_over(&awaited.fence)) {
            wakes.extend(awaited.wakes);
        }
        self.polls.retain_mut(|poll| !poll(wakes));
    }
}
