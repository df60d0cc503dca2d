//! Dropping an object once a point is reached, whether or not the program ever looks at that stream again.

use crate::device::Key;
use crate::queue::{Point, Serial};
use crate::sync::LeafMutex;

/// For each timeline that has objects waiting: any of its points, and their queue.
static QUEUES: Key<LeafMutex<Vec<(Point, Serial)>>> = Key::new();

/// Drops `object` now if `point` is absent or reached, and otherwise on a worker.
pub fn release_after(point: Option<Point>, object: impl Send + 'static) {
    if let Some(point) = point.filter(|point| point.is_reached().is_ok_and(|reached| !reached)) {
        release_on_worker(point, object);
    }
}

/// For a caller that holds a lock.
pub fn release_on_worker(point: Point, object: impl Send + 'static) {
    queue_of(point).push(point.device(), vec![point], move || drop(object));
}

fn queue_of(point: Point) -> Serial {
    let mut queues = point.device().state(&QUEUES).lock();
    if let Some((_, queue)) = queues.iter().find(|(key, _)| key.covers(point) || point.covers(*key)) {
        return queue.clone();
    }
    queues.push_mut((point, Serial::default())).1.clone()
}
