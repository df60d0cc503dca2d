//! How other threads hand the watcher something to watch, and wake it.
//!
//! Any thread may empty the inbox, since a waiting thread does the watcher's work too. So the watcher cannot tell from
//! an empty inbox that it knows all that is watched, and goes by a flag that it alone clears.

use std::mem;
use std::time::Duration;

use crate::sync::{Condvar, LeafMutex};

pub struct Inbox<T> {
    state: LeafMutex<State<T>>,
    news: Condvar,
}

struct State<T> {
    items: Vec<T>,
    has_news: bool,
    is_asleep: bool,
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        let state = State { items: Vec::new(), has_news: false, is_asleep: false };
        Self { state: LeafMutex::new(state), news: Condvar::default() }
    }

    /// Wakes the watcher, with something new to watch or to look again at what it has.
    pub fn push(&self, item: Option<T>) {
        let mut state = self.state.lock();
        state.items.extend(item);
        state.has_news = true;
        let is_asleep = mem::take(&mut state.is_asleep);
        drop(state);
        if is_asleep {
            self.news.notify_one();
        }
    }

    pub fn take_items(&self) -> Vec<T> {
        mem::take(&mut self.state.lock().items)
    }

    /// Whether anything has been pushed since the watcher last asked. It asks before it looks at what is watched.
    pub fn take_news(&self) -> bool {
        let mut state = self.state.lock();
        state.is_asleep = false;
        mem::take(&mut state.has_news)
    }

    /// Sleeps until there is news, or for `timeout` if there is one. May return early.
    pub fn sleep(&self, timeout: Option<Duration>) {
        let mut state = self.state.lock();
        if !state.has_news {
            state.is_asleep = true;
            self.news.wait(state, timeout);
        }
    }
}
