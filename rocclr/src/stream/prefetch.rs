//! Migrating managed pages, in stream order.

use platform_pal::hsa::{Agent, SvmRange};

use super::{Stream, Task};
use crate::error::Result;
use crate::queue::{Engine, Fence};

#[derive(Clone, Copy)]
pub struct Prefetch {
    pub range: SvmRange,
    pub to: Agent,
}

impl Task for Prefetch {
    fn submit(&self, stream: Stream) -> Result<()> {
        let Self { range, to } = *self;
        let start = move |after: Option<&Fence>, done: &Fence| {
            // SAFETY: the timeline keeps both signals.
            Ok(unsafe { range.prefetch(to, after.map(Fence::signal), done.signal()) }?)
        };
        stream.timeline()?.encode(|encoder| encoder.external(Engine::Migration, start))?;
        Ok(())
    }
}
