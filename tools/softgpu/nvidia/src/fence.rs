//! Fences: an event for other streams to wait on, and a word of pinned memory for the host to poll.
//!
//! Asking the driver about an event takes the lock that launches need, so a thread that polled it would starve them.

use std::any::Any;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex};

use softgpu_engine::FenceState;

use crate::card::{Card, Stream};
use crate::driver::{DriverError, Handle, call};

const WORDS_PER_BLOCK: usize = 1024;

/// Alone in its cache line, so that the card's write disturbs no other fence's reader.
#[repr(align(64))]
struct Word(AtomicU32);

/// Whole pages, since that is what gets pinned.
#[repr(align(4096))]
struct Block([Word; WORDS_PER_BLOCK]);

#[derive(Clone, Copy)]
struct Slot {
    word: &'static Word,
    event: Handle,
}

/// The slots that no fence is using. They last as long as the process, since the card may write to one at any time.
pub struct Fences {
    card: Arc<Card>,
    free: Mutex<Vec<Slot>>,
    /// Pinned words that have no event yet.
    unused: Mutex<&'static [Word]>,
}

pub struct Fence {
    pool: Arc<Fences>,
    slot: Slot,
}

impl Fences {
    pub fn new(card: &Arc<Card>) -> Arc<Self> {
        Arc::new(Self { card: card.clone(), free: Mutex::default(), unused: Mutex::default() })
    }

    /// Puts a fence at the end of `stream`.
    pub fn record(self: &Arc<Self>, stream: &Stream) -> Result<Arc<dyn softgpu_engine::Fence>, DriverError> {
        let reused = self.free.lock().unwrap().pop();
        let slot = match reused {
            Some(slot) => slot,
            None => self.new_slot()?,
        };
        slot.word.0.store(0, Relaxed);
        let driver = self.card.enter();
        // The event comes first, so that a stream that waits for it is not held up by the write over the bus.
        // SAFETY: the event and the stream are alive, and the word is pinned for good.
        unsafe {
            call!(driver, cuEventRecord(slot.event, stream.handle))?;
            call!(driver, cuStreamWriteValue32_v2(stream.handle, slot.word.0.as_ptr() as u64, 1, 0))?;
        }
        Ok(Arc::new(Fence { pool: self.clone(), slot }))
    }

    /// Holds `stream`'s later work back until one of these fences is reached.
    pub fn wait(&self, stream: &Stream, fence: &dyn softgpu_engine::Fence) -> Result<(), DriverError> {
        let fence: &Fence = (fence as &dyn Any).downcast_ref().expect("a device has one engine");
        if fence.is_reached() {
            return Ok(());
        }
        // SAFETY: both are alive. The wait is for the event's present record, whatever becomes of the slot.
        unsafe { call!(self.card.enter(), cuStreamWaitEvent(stream.handle, fence.slot.event, 0)) }
    }

    fn new_slot(&self) -> Result<Slot, DriverError> {
        const DISABLE_TIMING: u32 = 2;
        let unused = &mut *self.unused.lock().unwrap();
        if unused.is_empty() {
            // SAFETY: zero is valid for atomic integers.
            let block = unsafe { Box::<Block>::new_zeroed().assume_init() };
            let address = &raw const *block as u64;
            self.card.register(address..address + size_of::<Block>() as u64)?;
            *unused = &Box::leak(block).0;
        }
        let mut event = Handle::NULL;
        // SAFETY: `event` is writable.
        unsafe { call!(self.card.enter(), cuEventCreate(&mut event, DISABLE_TIMING)) }?;
        Ok(Slot { word: unused.split_off_first().expect("a block has words"), event })
    }
}

impl Fence {
    fn is_reached(&self) -> bool {
        self.slot.word.0.load(Acquire) != 0
    }
}

impl softgpu_engine::Fence for Fence {
    fn state(&self) -> FenceState {
        if self.is_reached() {
            FenceState::Reached
        } else if self.pool.card.has_failed() {
            FenceState::Failed
        } else {
            FenceState::Pending
        }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // Otherwise the card has yet to write to it.
        if self.is_reached() {
            self.pool.free.lock().unwrap().push(self.slot);
        }
    }
}
