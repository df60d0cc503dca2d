//! Waiting for a word of memory, and writing one, in stream order.
//!
//! The value that a stream waits for may be written by work that is submitted later, perhaps to the same ring. So the
//! wait is a host function: the stream is held on the host, and its ring stays free.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::Allocation;
use super::watch::{self, Event};
use crate::graph::Task;
use crate::transfer::End;
use crate::{Command, Device, Error, Extent, Fill, MemoryCopy, Place, Result, Stream};

/// How the masked word is compared with the value.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    AtLeast,
    Equal,
    /// Some bit is set in both.
    AnyInBoth,
    /// Some bit of the mask is set in neither.
    AnyInNeither,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Bits32 = 4,
    Bits64 = 8,
}

#[derive(Clone, Debug)]
pub enum ValueOperation {
    Wait(Watch),
    Write(Fill),
    /// Makes earlier writes visible to the whole system.
    Fence,
}

#[derive(Clone, Debug)]
pub struct Watch {
    memory: Arc<Allocation>,
    address: usize,
    width: Width,
    condition: Condition,
    value: u64,
    mask: u64,
}

impl ValueOperation {
    pub fn wait(address: usize, width: Width, condition: Condition, value: u64, mask: u64) -> Result<Self> {
        let (place, extent) = (aligned(address, width)?, Extent::linear(width as usize));
        let memory = End::resolve(place, extent)?
            .allocation
            .map_or_else(|| Allocation::pageable(place, extent), Ok)?;
        watch::tell(Event::Flag, address, width as usize);
        let mask = mask & u64::MAX >> (64 - 8 * width as u32);
        Ok(Self::Wait(Watch { memory, address, width, condition, value, mask }))
    }

    pub fn write(address: usize, width: Width, value: u64) -> Result<Self> {
        let bytes = &value.to_le_bytes()[..width as usize];
        watch::tell(Event::Flag, address, bytes.len());
        Fill::new(aligned(address, width)?, Extent::linear(bytes.len()), bytes).map(Self::Write)
    }

    fn submit(&self, stream: Stream) -> Result<()> {
        let fence = || stream.mark(false).map(drop);
        match self {
            Self::Wait(watch) => {
                let (watch, device) = (watch.clone(), stream.device());
                // It fails only on a lost device, which every later call reports.
                stream.submit(Command::Host(Box::new(move |_| _ = watch.wait(device))))
            }
            // Whoever sees the value must see the work before it, and must not need a later mark to see the value.
            Self::Write(fill) => {
                fence().and_then(|()| stream.submit(Command::Fill(fill))).and_then(|()| fence())
            }
            Self::Fence => fence(),
        }
    }
}

/// Operations that take place one after another.
#[derive(Clone, Debug)]
pub struct ValueBatch(pub Vec<ValueOperation>);

impl Task for ValueBatch {
    fn submit(&self, stream: Stream) -> Result<()> {
        self.0.iter().try_for_each(|operation| operation.submit(stream))
    }
}

fn aligned(address: usize, width: Width) -> Result<Place> {
    match address.is_multiple_of(width as usize) {
        true => Ok(Place::linear(address)),
        false => Err(Error::invalid(format_args!("{address:#x} is not aligned to {} bytes", width as usize))),
    }
}

impl Watch {
    fn wait(&self, device: &'static Device) -> Result<()> {
        let check = |word: u64| match self.condition {
            Condition::AtLeast => word & self.mask >= self.value,
            Condition::Equal => word & self.mask == self.value,
            Condition::AnyInBoth => word & self.mask & self.value != 0,
            Condition::AnyInNeither => !(word | self.value) & self.mask != 0,
        };
        device.poll_until(|| self.read().map_or(true, check))
    }

    fn read(&self) -> Result<u64> {
        let allocation = &self.memory;
        let address = allocation.address + allocation.offset_of(self.address);
        let mut word = 0u64;
        // SAFETY: the word is aligned, and we hold its allocation. The copy has finished with `word` when it returns.
        unsafe {
            match self.width {
                Width::Bits32 if allocation.is_on_host() => {
                    word = AtomicU32::from_ptr(address as _).load(Ordering::Acquire).into();
                }
                Width::Bits64 if allocation.is_on_host() => {
                    word = AtomicU64::from_ptr(address as _).load(Ordering::Acquire);
                }
                width => {
                    let to = Place::linear(&raw mut word as usize);
                    let copy = MemoryCopy::new(to, Place::linear(address), Extent::linear(width as usize))?;
                    // Not as a command, which a tracer would report at every look.
                    copy.submit(allocation.device.utility_stream()?)?;
                }
            }
        }
        Ok(word)
    }
}
