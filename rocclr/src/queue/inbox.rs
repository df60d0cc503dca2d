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
    sleep: Option<Sleep>,
}

enum Sleep {
    OnCondvar,
    /// In a call that only the doorbell can end.
    Elsewhere,
}

impl<T> Inbox<T> {
    pub fn new() -> Self {
        let state = State { items: Vec::new(), has_news: false, sleep: None };
        Self { state: LeafMutex::new(state), news: Condvar::default() }
    }

    pub fn push(&self, item: T, ring_doorbell: impl FnOnce()) {
        let mut state = self.state.lock();
        state.items.push(item);
        state.has_news = true;
        let sleep = state.sleep.take();
        drop(state);
        match sleep {
            Some(Sleep::OnCondvar) => self.news.notify_one(),
            Some(Sleep::Elsewhere) => ring_doorbell(),
            None => {}
        }
    }

    pub fn take_items(&self) -> Vec<T> {
        mem::take(&mut self.state.lock().items)
    }

    /// Whether anything has been pushed since the watcher last asked. It asks before it looks at what is watched.
    pub fn take_news(&self) -> bool {
        let mut state = self.state.lock();
        state.sleep = None;
        mem::take(&mut state.has_news)
    }

    /// Sleeps until there is news, or for `timeout` if there is one. May return early.
    pub fn sleep(&self, timeout: Option<Duration>) {
        let mut state = self.state.lock();
        if !state.has_news {
            state.sleep = Some(Sleep::OnCondvar);
            self.news.wait(state, timeout);
        }
    }

    /// Runs `sleep` unless there is news. It must return when the doorbell has rung, before or during the call.
    pub fn sleep_elsewhere(&self, sleep: impl FnOnce()) {
        let mut state = self.state.lock();
        if !state.has_news {
            state.sleep = Some(Sleep::Elsewhere);
            drop(state);
            sleep();
        }
    }
}
