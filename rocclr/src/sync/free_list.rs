//! Objects that are kept for use again.

use super::LeafMutex;

/// Idle objects that are costly to make. It keeps at most `LIMIT`, and drops the rest.
pub struct FreeList<T, const LIMIT: usize = { usize::MAX }>(LeafMutex<Vec<T>>);

impl<T, const LIMIT: usize> FreeList<T, LIMIT> {
    pub fn take(&self) -> Option<T> {
        self.0.lock().pop()
    }

    pub fn put(&self, item: T) {
        self.put_within(LIMIT, item);
    }

    /// For a list whose limit is not a constant.
    pub fn put_within(&self, limit: usize, item: T) {
        let mut items = self.0.lock();
        if items.len() < limit {
            items.push(item);
        }
    }
}

impl<T, const LIMIT: usize> Default for FreeList<T, LIMIT> {
    fn default() -> Self {
        Self(LeafMutex::default())
    }
}
