//! Jobs that may block, run one after another on a worker thread that is held only while there are any.

use std::collections::VecDeque;
use std::sync::Arc;

use rocclr::sync::Mutex;
use rocclr::workers;

type Job = Box<dyn FnOnce() + Send>;

/// `None` while no thread is working through it.
#[derive(Clone, Default)]
pub struct Serial(Arc<Mutex<Option<VecDeque<Job>>>>);

impl Serial {
    pub fn push(&self, job: impl FnOnce() + Send + 'static) {
        let mut jobs = self.0.lock();
        let was_idle = jobs.is_none();
        jobs.get_or_insert_default().push_back(Box::new(job));
        drop(jobs);
        let serial = self.clone();
        if was_idle && workers::run(move || serial.work()).is_err() {
            // Others wait for these jobs, so they are better run here than never.
            self.work();
        }
    }

    pub fn is_idle(&self) -> bool {
        self.0.lock().is_none()
    }

    fn work(&self) {
        while let Some(job) = self.next() {
            job();
        }
    }

    fn next(&self) -> Option<Job> {
        let mut jobs = self.0.lock();
        let job = jobs.as_mut()?.pop_front();
        if job.is_none() {
            *jobs = None;
        }
        job
    }
}
