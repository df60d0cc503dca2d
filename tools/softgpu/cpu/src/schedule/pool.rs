//! Threads that help with the dispatches of every queue, and sleep when there is none.
//!
//! A queue's own thread always works on its dispatch, so a dispatch progresses even when all helpers are held
//! by waves that wait for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, Once};
use std::time::Duration;

use spinner::Spinner;

use super::signals;

/// How long a thread looks for a change before it sleeps. Waking one takes about as long.
const SPIN: Duration = Duration::from_micros(60);

pub trait Work: Sync {
    /// Returns when nothing is left to start. Must not unwind.
    fn help(&self);
}

struct Invitation {
    work: &'static dyn Work,
    helpers: AtomicUsize,
}

#[derive(Default)]
struct State {
    open: Vec<Arc<Invitation>>,
    idle: usize,
    owners_waiting: usize,
}

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    open_count: AtomicUsize,
    posted: Condvar,
    left: Condvar,
}

static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// The cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Runs `owner`, which may call its argument to invite helpers to `work`, and waits until they have all left.
pub fn share(work: &dyn Work, owner: impl FnOnce(&mut dyn FnMut(usize))) {
    struct Close(Option<Arc<Invitation>>);
    impl Drop for Close {
        fn drop(&mut self) {
            if let Some(invitation) = &self.0 {
                POOL.close(invitation);
            }
        }
    }
    // SAFETY: `Close` keeps this frame alive until no helper can reach `work`, even if `owner` unwinds.
    let work = unsafe { std::mem::transmute::<&dyn Work, &'static dyn Work>(work) };
    let mut close = Close(None);
    owner(&mut |helpers| {
        close.0.get_or_insert_with(|| POOL.post(work, helpers));
    });
}

fn spin_until(done: impl Fn() -> bool) -> bool {
    Spinner::start(SPIN).until(|| done().then_some(())).is_some()
}

impl Pool {
    fn post(&'static self, work: &'static dyn Work, helpers: usize) -> Arc<Invitation> {
        static START: Once = Once::new();
        // If a thread cannot start, the others do its share.
        START.call_once(|| {
            (1..cores()).for_each(|_| drop(signals::spawn_quiet("softgpu-cpu", || self.serve())))
        });
        let invitation = Arc::new(Invitation { work, helpers: AtomicUsize::new(0) });
        let mut state = self.state.lock().unwrap();
        state.open.push(invitation.clone());
        self.open_count.store(state.open.len(), Ordering::Relaxed);
        let idle = state.idle;
        drop(state);
        match idle {
            0 => {}
            _ if helpers >= idle => self.posted.notify_all(),
            _ => (0..helpers).for_each(|_| self.posted.notify_one()),
        }
        invitation
    }

    fn withdraw(&self, state: &mut State, invitation: &Arc<Invitation>) {
        state.open.retain(|open| !Arc::ptr_eq(open, invitation));
        self.open_count.store(state.open.len(), Ordering::Relaxed);
    }

    fn close(&self, invitation: &Arc<Invitation>) {
        self.withdraw(&mut self.state.lock().unwrap(), invitation);
        let deserted = || invitation.helpers.load(Ordering::Acquire) == 0;
        if !spin_until(deserted) {
            let mut state = self.state.lock().unwrap();
            state.owners_waiting += 1;
            self.left.wait_while(state, |_| !deserted()).unwrap().owners_waiting -= 1;
        }
    }

    fn serve(&self) {
        loop {
            let hopeful = spin_until(|| self.open_count.load(Ordering::Relaxed) != 0);
            let mut state = self.state.lock().unwrap();
            if !hopeful {
                state.idle += 1;
                state = self.posted.wait_while(state, |state| state.open.is_empty()).unwrap();
                state.idle -= 1;
            }
            let neediest =
                state.open.iter().min_by_key(|invitation| invitation.helpers.load(Ordering::Relaxed));
            let Some(invitation) = neediest.cloned() else { continue };
            invitation.helpers.fetch_add(1, Ordering::Relaxed);
            drop(state);

            invitation.work.help();

            let mut state = self.state.lock().unwrap();
            self.withdraw(&mut state, &invitation);
            invitation.helpers.fetch_sub(1, Ordering::Release);
            if state.owners_waiting != 0 {
                self.left.notify_all();
            }
        }
    }
}
