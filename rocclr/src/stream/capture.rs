//! A stream's side of capture. What a captured command becomes is the graph layer's business.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Command, Stream};
use crate::error::{Error, Result};

/// Takes the commands of one stream while it captures.
pub(crate) trait Recorder: Any + Send + Sync {
    fn record(&self, stream: Stream, command: Command) -> Result<()>;

    /// The stream was asked for something that cannot be captured.
    fn refuse(&self, stream: Stream) -> Error;

    /// The stream is about to be destroyed.
    fn leave(&self, stream: Stream);
}

#[derive(Default)]
pub(crate) struct CaptureHook {
    /// 1 while the stream captures. For a default stream, the number of its device's blocking streams that do.
    count: AtomicU32,
    recorder: OnceLock<Box<dyn Recorder>>,
}

impl CaptureHook {
    /// The stream's recorder, which is of one type.
    #[inline]
    pub fn recorder<R: Recorder + Default>(&self) -> &R {
        let recorder: &dyn Any = &**self.recorder.get_or_init(|| Box::<R>::default());
        recorder.downcast_ref().expect("one layer records")
    }

    /// Sends the stream's commands to its recorder, until as many calls of [`disengage`](Self::disengage).
    pub fn engage<R: Recorder + Default>(&self) {
        self.recorder::<R>();
        self.count.fetch_add(1, Ordering::Release);
    }

    pub fn disengage(&self) {
        self.count.fetch_sub(1, Ordering::Release);
    }

    /// The recorder, while it is engaged.
    #[inline]
    pub(super) fn engaged(&self) -> Option<&dyn Recorder> {
        if self.count.load(Ordering::Acquire) == 0 {
            return None;
        }
        self.recorder.get().map(|recorder| &**recorder)
    }
}
