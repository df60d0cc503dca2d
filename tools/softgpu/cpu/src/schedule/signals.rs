//! Turns a kernel's wild access into a return to the scheduler, and passes on every other fault.
//!
//! The program may install its own handler at any time, and that handler may chain to ours. So each handler
//! that we displace gets a separate entry point of ours, which knows whom it displaced: chains never loop.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use super::fiber::Context;

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
const HANDLERS: [Handler; 8] =
    [handle::<0>, handle::<1>, handle::<2>, handle::<3>, handle::<4>, handle::<5>, handle::<6>, handle::<7>];
static DISPLACED: [[OnceLock<libc::sigaction>; HANDLERS.len()]; SIGNALS.len()] =
    [const { [const { OnceLock::new() }; HANDLERS.len()] }; SIGNALS.len()];

#[derive(Clone, Copy, Debug)]
pub struct WildAccess {
    pub address: u64,
    pub write: bool,
    /// Tells which wave it was.
    pub stack_pointer: usize,
}

/// Where a thread goes when a wave that it runs faults.
#[derive(Default)]
pub struct Landing {
    pub context: Context,
    pub caught: Option<WildAccess>,
}

thread_local! {
    static LANDING: Cell<*mut Landing> = const { Cell::new(ptr::null_mut()) };
    static UNBLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Directs this thread's faults to `landing`, or with null to the program's handler.
///
/// # Safety
/// Until the next call, `landing` must stay valid, and hold a resumable context whenever an access may fault.
pub unsafe fn catch_into(landing: *mut Landing) {
    if !UNBLOCKED.replace(true) {
        // A fault on a thread that blocks the signal kills the process.
        // SAFETY: the set is initialised before use.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            for signal in SIGNALS {
                libc::sigaddset(&mut set, signal);
            }
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        }
    }
    LANDING.set(landing);
}

/// `SEGV_PKUERR`: the page has a protection key that the thread lacks.
const KEY_FORBIDS: c_int = 4;

/// Takes the address, whether it is written, and the instruction. Returns whether the access may now run again.
type KeyFaultHandler = Box<dyn Fn(u64, bool, u64) -> bool + Send + Sync>;
static ON_KEY_FAULT: OnceLock<KeyFaultHandler> = OnceLock::new();

/// Has `handler` see the faults that protection keys cause, on any thread, before the program does. The first
/// handler stays, and each call puts it in front again.
pub fn on_key_fault(handler: impl Fn(u64, bool, u64) -> bool + Send + Sync + 'static) {
    ON_KEY_FAULT.get_or_init(|| Box::new(handler));
    install();
}

fn is_write(registers: &[libc::greg_t]) -> bool {
    registers[libc::REG_ERR as usize] & 2 != 0
}

/// Puts our handlers in front of whatever the program has installed. One system call if they still are.
pub fn install() {
    for (index, signal) in SIGNALS.into_iter().enumerate() {
        // SAFETY: zero is a valid `sigaction`, and a null action only queries.
        let current = unsafe {
            let mut current: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut current);
            current
        };
        if HANDLERS.iter().any(|&handler| handler as usize == current.sa_sigaction) {
            return;
        }
        let holds_current = |slot: &OnceLock<libc::sigaction>| {
            let displaced = slot.get_or_init(|| current);
            (displaced.sa_sigaction, displaced.sa_flags) == (current.sa_sigaction, current.sa_flags)
        };
        if let Some(slot) = DISPLACED[index].iter().position(holds_current) {
            let ours = libc::sigaction {
                sa_sigaction: HANDLERS[slot] as usize,
                sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK | current.sa_flags & libc::SA_NODEFER,
                ..current
            };
            // SAFETY: the handler has the signature that `SA_SIGINFO` asks for.
            unsafe { libc::sigaction(signal, &ours, ptr::null_mut()) };
        }
    }
}

unsafe extern "C" fn handle<const SLOT: usize>(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel, or a handler that chains, passes valid records. `catch_into` vouches for the landing.
    unsafe {
        let from_an_access = (*info).si_code > 0;
        if from_an_access && super::remap::should_retry() {
            return;
        }
        if (*info).si_code == KEY_FORBIDS
            && let Some(excuse) = ON_KEY_FAULT.get()
        {
            let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
            if excuse((*info).si_addr() as u64, is_write(registers), registers[libc::REG_RIP as usize] as u64)
            {
                return;
            }
        }
        if let Some(landing) = LANDING.get().as_mut().filter(|_| from_an_access) {
            let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
            landing.caught = Some(WildAccess {
                address: (*info).si_addr() as u64,
                write: is_write(registers),
                stack_pointer: registers[libc::REG_RSP as usize] as usize,
            });
            registers[libc::REG_RSP as usize] = landing.context.stack_pointer as i64;
            registers[libc::REG_RBP as usize] = landing.context.frame_pointer as i64;
            registers[libc::REG_RIP as usize] = landing.context.instruction as i64;
            return;
        }
        let Some(displaced) = DISPLACED[usize::from(signal != SIGNALS[0])][SLOT].get() else { return };
        if matches!(displaced.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
            // A faulting instruction runs again, and now meets the program's own disposition.
            libc::sigaction(signal, displaced, ptr::null_mut());
            if !from_an_access {
                libc::raise(signal);
            }
            return;
        }
        if displaced.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        // A handler without `SA_SIGINFO` ignores the two further arguments.
        mem::transmute::<usize, Handler>(displaced.sa_sigaction)(signal, info, context);
    }
}

/// Starts a thread that takes none of the signals that are sent to the process.
pub fn spawn_quiet(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    // SAFETY: both sets are initialised before use, and the caller's mask is put back.
    unsafe {
        let mut all = mem::zeroed();
        let mut before = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        // LLVM recurses deeply.
        let spawned = std::thread::Builder::new().name(name.into()).stack_size(16 << 20).spawn(|| {
            let _floats = crate::host::IeeeFloats::enter();
            body();
        });
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned.map(drop)
    }
}
