//! Threads for work that may block, such as users' callbacks. A job never waits for another: if every thread is
//! busy a new one starts, and a thread that stays idle ends.

use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

use crate::{Error, ErrorKind, Result};

type Job = Box<dyn FnOnce() + Send>;

const IDLE_LIFE: Duration = Duration::from_secs(2);
/// What users' code expects of a thread.
const STACK_BYTES: usize = 8 << 20;

/// With no capacity, a send succeeds only if a worker is waiting.
static JOBS: LazyLock<(Sender<Job>, Receiver<Job>)> = LazyLock::new(|| bounded(0));

pub fn run(job: impl FnOnce() + Send + 'static) -> Result<()> {
    let Err(refused) = JOBS.0.try_send(Box::new(job)) else { return Ok(()) };
    let worker = move || {
        refused.into_inner()();
        while let Ok(job) = JOBS.1.recv_timeout(IDLE_LIFE) {
            job();
        }
    };
    match thread::Builder::new().name("clr-worker".into()).stack_size(STACK_BYTES).spawn(worker) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::new(ErrorKind::OutOfMemory, error).about("cannot start a thread")),
    }
}
