//! What the render node needs of a sync object, whether it is the node's own or a semaphore of NVIDIA's.

use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::files::Fence;

/// What is behind a handle. Point 0 stands for the fence of an object that has no timeline.
pub trait SyncObject: Send + Sync {
    /// The file by which it is exported.
    fn file(&self) -> &File;
    /// `None` if it has none.
    fn fence(&self) -> io::Result<Option<Fence>>;
    /// `None` resets it.
    fn set_fence(&self, fence: Option<Fence>) -> io::Result<()>;
    fn signal(&self, point: u64) -> io::Result<()>;
    fn has_reached(&self, point: u64) -> io::Result<bool>;
}

/// A panic fails the request in which it happens, and must not fail the later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
