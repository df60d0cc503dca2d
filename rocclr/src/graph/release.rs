//! Dropping an object once a point is reached, whether or not the program ever looks at that stream again.

use std::collections::VecDeque;
use std::mem;

use crate::sync::Mutex;
use crate::{Point, workers};

/// One stream's objects. A worker serves it for as long as it is listed.
struct Queue {
    /// Any point of the stream.
    key: Point,
    objects: VecDeque<(Point, Box<dyn Send>)>,
}

static QUEUES: Mutex<Vec<Queue>> = Mutex::new(Vec::new());

/// Drops `object` now if `point` is absent or reached, and otherwise on a worker.
pub fn release_after(point: Option<Point>, object: impl Send + 'static) {
    if let Some(point) = point.filter(|point| point.is_reached().is_ok_and(|reached| !reached)) {
        release_on_worker(point, object);
    }
}

/// For a caller that holds a lock.
pub fn release_on_worker(point: Point, object: impl Send + 'static) {
    let (mut queues, entry) = (QUEUES.lock(), (point, Box::new(object) as Box<dyn Send>));
    match position(&queues, point) {
        Some(at) => queues[at].objects.push_back(entry),
        None if workers::run(move || serve(point)).is_ok() => {
            queues.push(Queue { key: point, objects: [entry].into() });
        }
        // Work may still be using it.
        None => mem::forget(entry),
    }
}

fn position(queues: &[Queue], point: Point) -> Option<usize> {
    queues.iter().position(|queue| queue.key.covers(point) || point.covers(queue.key))
}

fn serve(key: Point) {
    let next = || {
        let mut queues = QUEUES.lock();
        let at = position(&queues, key)?;
        queues[at].objects.pop_front().or_else(|| queues.swap_remove(at).objects.pop_front())
    };
    while let Some((point, object)) = next() {
        // A lost device touches nothing more.
        _ = point.wait();
        drop(object);
    }
}
