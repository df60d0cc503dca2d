//! The one thread that runs every signal handler and queue error callback, as in ROCr.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::{Condition, Patience, Signal};
use crate::{Device, Result, Rule, lock, os};

#[derive(Default)]
pub struct Handlers {
    inbox: Mutex<Inbox>,
    has_mail: AtomicBool,
}

#[derive(Default)]
struct Inbox {
    handlers: Vec<Handler>,
    started: bool,
}

struct Handler {
    /// `None` runs at once.
    trigger: Option<(&'static Signal, Condition)>,
    /// Takes the signal's value, and returns whether to stay registered.
    run: Box<dyn FnMut(i64) -> bool + Send>,
}

impl Handler {
    fn due(&self) -> Option<i64> {
        self.trigger.map_or(Some(0), |(signal, condition)| signal.satisfying(condition))
    }
}

impl Device {
    /// Calls `run` with the signal's value when the condition holds, and again for as long as it returns true.
    pub fn add_handler(
        &'static self,
        signal: &'static Signal,
        condition: Condition,
        run: impl FnMut(i64) -> bool + Send + 'static,
    ) -> Result<()> {
        let can_wake = signal.interrupts() || signal.is_shared();
        self.demand(
            can_wake,
            hsa_sys::HSA_STATUS_ERROR_INVALID_SIGNAL,
            Rule::Handler,
            "a handler is put on a polled signal",
        )?;
        self.strict().inspect(|strict| strict.handler_added(signal, condition));
        signal.watchers.fetch_add(1, SeqCst);
        self.post(Handler { trigger: Some((signal, condition)), run: Box::new(run) })
    }

    pub fn run_on_handler_thread(&'static self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut job = Some(job);
        let run = move |_| job.take().map(|job| job()).is_none();
        self.post(Handler { trigger: None, run: Box::new(run) })
    }

    fn post(&'static self, handler: Handler) -> Result<()> {
        let mut inbox = lock(&self.handlers.inbox);
        if !inbox.started {
            os::spawn("events", || self.serve_handlers())?;
            inbox.started = true;
        }
        inbox.handlers.push(handler);
        drop(inbox);
        self.handlers.has_mail.store(true, SeqCst);
        self.signals.bell.ring();
        Ok(())
    }

    fn serve_handlers(&self) {
        let mut handlers = Vec::<Handler>::new();
        loop {
            let poll = handlers.iter().find_map(|handler| handler.trigger?.0.poll());
            // Looking through a long list over and over would only slow down whoever is working it off.
            let spin = if handlers.len() < 64 { self.spin } else { Default::default() };
            self.signals.bell.wait(Patience { spin, poll, timeout: None }, || {
                let has_work =
                    self.handlers.has_mail.load(SeqCst) || handlers.iter().any(|it| it.due().is_some());
                has_work.then_some(())
            });
            if self.handlers.has_mail.swap(false, SeqCst) {
                handlers.append(&mut lock(&self.handlers.inbox).handlers);
            }
            handlers.retain_mut(|handler| handler.due().is_none_or(|value| self.run_handler(handler, value)));
        }
    }

    fn run_handler(&self, handler: &mut Handler, value: i64) -> bool {
        let stays = match self.strict() {
            Some(strict) => strict.run_handler(handler.trigger, || (handler.run)(value)),
            None => (handler.run)(value),
        };
        if !stays && let Some((signal, _)) = handler.trigger {
            signal.watchers.fetch_sub(1, SeqCst);
        }
        stays
    }
}
