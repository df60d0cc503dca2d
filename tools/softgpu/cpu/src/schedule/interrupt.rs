//! Says where a stuck kernel's waves are when the user interrupts the program.
//!
//! The handlers exist only while some dispatch has been running for long. A signal is held back until each thread of
//! such a dispatch has noted its waves, and is then sent again, to meet whatever the program had arranged.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{mem, ptr};

use softgpu_engine::WavePlace;

use super::job::Job;

const SIGNALS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];
const LONG: Duration = Duration::from_millis(250);

/// The signal that is being held back, or 0, or [`NOBODY`].
static HELD: AtomicI32 = AtomicI32::new(NOBODY);
/// No thread is watching, so no signal may be held.
const NOBODY: i32 = -1;
/// The process whose threads are watching. A forked child has none of them.
static OWNER: AtomicI32 = AtomicI32::new(0);
/// The program's own actions. Each is leaked, since a handler may be reading it at any time.
static DISPLACED: [AtomicPtr<libc::sigaction>; SIGNALS.len()] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];
/// How many threads are watching.
static WATCHING: Mutex<usize> = Mutex::new(0);

/// How many threads of a job are watching, and the waves that the others have noted.
#[derive(Default)]
pub struct StuckWaves(Mutex<(usize, Vec<WavePlace>)>);

/// One thread's part.
pub struct Watch<'a> {
    job: &'a Job<'a>,
    is_watching: bool,
}

impl<'a> Watch<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, is_watching: false }
    }

    /// To be called now and then, with the waves that this thread has started and not finished.
    pub fn look(&mut self, waves: impl Iterator<Item = WavePlace>) {
        match (self.is_watching, HELD.load(SeqCst)) {
            (false, ..=0) if self.job.dispatch.addresses.is_some() && self.job.start.elapsed() > LONG => {
                self.join()
            }
            (true, 1..) => self.leave(waves),
            _ => {}
        }
    }

    fn join(&mut self) {
        let mut watching = WATCHING.lock().unwrap_or_else(PoisonError::into_inner);
        if *watching == 0 {
            HELD.store(0, SeqCst);
            install();
        }
        *watching += 1;
        self.job.stuck_waves.0.lock().unwrap_or_else(PoisonError::into_inner).0 += 1;
        self.is_watching = true;
    }

    fn leave(&mut self, waves: impl Iterator<Item = WavePlace>) {
        self.is_watching = false;
        let mut watching = WATCHING.lock().unwrap_or_else(PoisonError::into_inner);
        let (threads, seen) = &mut *self.job.stuck_waves.0.lock().unwrap_or_else(PoisonError::into_inner);
        seen.extend(waves);
        *threads -= 1;
        if let (0, 1.., Some(addresses)) = (*threads, HELD.load(SeqCst), self.job.dispatch.addresses) {
            addresses.report_waves(&mem::take(seen));
        }
        *watching -= 1;
        if *watching == 0 {
            uninstall();
            if let signal @ 1.. = HELD.swap(NOBODY, SeqCst) {
                // SAFETY: these calls take no pointer.
                unsafe { libc::kill(libc::getpid(), signal) };
            }
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if self.is_watching {
            self.leave(std::iter::empty());
        }
    }
}

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and a null new one only queries.
    unsafe {
        let mut current = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current
    }
}

fn install() {
    OWNER.store(std::process::id() as i32, SeqCst);
    for (signal, displaced) in SIGNALS.into_iter().zip(&DISPLACED) {
        let current = current_action(signal);
        if [libc::SIG_IGN, hold as *const () as usize].contains(&current.sa_sigaction) {
            continue;
        }
        // SAFETY: the pointer is null or leads to a leaked action.
        let known = unsafe { displaced.load(SeqCst).as_ref() };
        if known.is_none_or(|known| {
            (known.sa_sigaction, known.sa_flags) != (current.sa_sigaction, current.sa_flags)
        }) {
            displaced.store(Box::leak(Box::new(current)), SeqCst);
        }
        let ours = libc::sigaction {
            sa_sigaction: hold as *const () as usize,
            sa_flags: libc::SA_RESTART | libc::SA_ONSTACK,
            ..current
        };
        // SAFETY: the handler has the signature that its flags ask for.
        unsafe { libc::sigaction(signal, &ours, ptr::null_mut()) };
    }
}

/// Leaves alone a handler that the program has installed meanwhile. A signal handler may call this.
fn uninstall() {
    for (signal, displaced) in SIGNALS.into_iter().zip(&DISPLACED) {
        if current_action(signal).sa_sigaction == hold as *const () as usize {
            // SAFETY: `install` stored the action before it put in this handler.
            unsafe { libc::sigaction(signal, displaced.load(SeqCst), ptr::null_mut()) };
        }
    }
}

extern "C" fn hold(signal: c_int) {
    let current = current_action(signal).sa_sigaction;
    if current == hold as *const () as usize {
        let is_owner = OWNER.load(SeqCst) == std::process::id() as i32;
        if is_owner && HELD.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
            return;
        }
        // A second signal is not kept waiting.
        uninstall();
    } else {
        let mut displaced = SIGNALS.into_iter().zip(&DISPLACED).filter(|(known, _)| *known == signal);
        let is_restored = displaced.any(|(_, action)| {
            // SAFETY: the pointer is null or leads to a leaked action.
            unsafe { action.load(SeqCst).as_ref() }.is_some_and(|it| it.sa_sigaction == current)
        });
        // Otherwise a later handler of the program's has chained to this one, and has had the signal.
        if !is_restored {
            return;
        }
    }
    // SAFETY: a handler may make this call, which takes no pointer.
    unsafe { libc::raise(signal) };
}
