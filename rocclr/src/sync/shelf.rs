use super::Mutex;

/// Idle objects that are costly to make, up to a limit.
pub struct Shelf<T> {
    items: Mutex<Vec<T>>,
    limit: usize,
}

impl<T> Shelf<T> {
    pub const fn new(limit: usize) -> Self {
        Self { items: Mutex::new(Vec::new()), limit }
    }

    pub fn take(&self) -> Option<T> {
        self.items.lock().pop()
    }

    pub fn put(&self, item: T) {
        let mut items = self.items.lock();
        if items.len() < self.limit {
            items.push(item);
        }
    }
}
