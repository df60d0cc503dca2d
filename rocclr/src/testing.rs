//! What the unit tests share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::device::{Device, Runtime};
use crate::sync::LeafMutex;

/// The first GPU of a new runtime, which shares no ring and no thread with another test.
pub fn device() -> &'static Device {
    clr_tests::load_hsa().unwrap();
    Runtime::start().unwrap().devices()[0]
}

/// Returns once `condition` holds. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Holds work until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn open(&self) {
        self.0.store(true, Ordering::Release);
    }

    pub fn is_open(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// What has happened, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<LeafMutex<Vec<usize>>>);

impl Log {
    /// A host function that adds `entry`.
    pub fn writer(&self, entry: usize) -> Box<dyn FnOnce(crate::Result<()>) + Send> {
        let log = self.clone();
        Box::new(move |outcome| {
            outcome.unwrap();
            log.0.lock().push(entry);
        })
    }

    pub fn entries(&self) -> Vec<usize> {
        self.0.lock().clone()
    }
}
