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

struct Posting {
    work: &'static dyn Work,
    helpers: AtomicUsize,
}

#[derive(Default)]
struct Board {
    open: Vec<Arc<Posting>>,
    idle: usize,
    owners_waiting: usize,
}

#[derive(Default)]
struct Pool {
    board: Mutex<Board>,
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
    struct Close(Option<Arc<Posting>>);
    impl Drop for Close {
        fn drop(&mut self) {
            if let Some(posting) = &self.0 {
                POOL.close(posting);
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
    fn post(&'static self, work: &'static dyn Work, helpers: usize) -> Arc<Posting> {
        static START: Once = Once::new();
        // If a thread cannot start, the others do its share.
        START.call_once(|| {
            (1..cores()).for_each(|_| drop(signals::spawn_quiet("softgpu-cpu", || self.serve())))
        });
        let posting = Arc::new(Posting { work, helpers: AtomicUsize::new(0) });
        let mut board = self.board.lock().unwrap();
        board.open.push(posting.clone());
        self.open_count.store(board.open.len(), Ordering::Relaxed);
        let idle = board.idle;
        drop(board);
        match idle {
            0 => {}
            _ if helpers >= idle => self.posted.notify_all(),
            _ => (0..helpers).for_each(|_| self.posted.notify_one()),
        }
        posting
    }

    fn withdraw(&self, board: &mut Board, posting: &Arc<Posting>) {
        board.open.retain(|open| !Arc::ptr_eq(open, posting));
        self.open_count.store(board.open.len(), Ordering::Relaxed);
    }

    fn close(&self, posting: &Arc<Posting>) {
        self.withdraw(&mut self.board.lock().unwrap(), posting);
        let deserted = || posting.helpers.load(Ordering::Acquire) == 0;
        if !spin_until(deserted) {
            let mut board = self.board.lock().unwrap();
            board.owners_waiting += 1;
            self.left.wait_while(board, |_| !deserted()).unwrap().owners_waiting -= 1;
        }
    }

    fn serve(&self) {
        loop {
            let hopeful = spin_until(|| self.open_count.load(Ordering::Relaxed) != 0);
            let mut board = self.board.lock().unwrap();
            if !hopeful {
                board.idle += 1;
                board = self.posted.wait_while(board, |board| board.open.is_empty()).unwrap();
                board.idle -= 1;
            }
            let neediest = board.open.iter().min_by_key(|posting| posting.helpers.load(Ordering::Relaxed));
            let Some(posting) = neediest.cloned() else { continue };
            posting.helpers.fetch_add(1, Ordering::Relaxed);
            drop(board);

            posting.work.help();

            let mut board = self.board.lock().unwrap();
            self.withdraw(&mut board, &posting);
            posting.helpers.fetch_sub(1, Ordering::Release);
            if board.owners_waiting != 0 {
                self.left.notify_all();
            }
        }
    }
}
