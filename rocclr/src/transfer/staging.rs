//! Pageable memory, which no GPU can reach, passes through pinned stages. The CPU fills or empties one while an engine
//! works on another.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::direct::{self, SMALL_BYTES};
use super::region::stream_on_host;
use super::{Extent, Mapped, Place, copy_on_host};
use crate::memory::{Allocation, Grain, MemoryKind};
use crate::sync::Shelf;
use crate::{Device, Point, Result, Stream};

pub const STAGE_BYTES: usize = 2 << 20;
/// The stages that one copy keeps busy.
const PIPELINE: usize = 3;
/// With more stages than this in use, an upload waits for its own.
const MAX_IN_USE: usize = 32;

static IDLE: Shelf<Allocation> = Shelf::new(8);
static IN_USE: AtomicUsize = AtomicUsize::new(0);

pub fn release_idle_stages() {
    while IDLE.take().is_some() {}
}

pub struct Stage(ManuallyDrop<Allocation>);

impl Stage {
    pub fn take(device: &'static Device) -> Result<Arc<Self>> {
        let memory = match IDLE.take() {
            Some(memory) => memory,
            None => {
                let block = device.host_block(STAGE_BYTES, Grain::Fine)?;
                Allocation::new(MemoryKind::Pinned, device, block.address(), STAGE_BYTES, block)
            }
        };
        IN_USE.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Self(ManuallyDrop::new(memory))))
    }

    pub(super) fn holding(&self, extent: Extent) -> Mapped<'_> {
        Mapped { place: Place::dense(self.0.address, extent), allocation: &self.0, tiled: None }
    }

    /// Has the stream keep the stage until its work so far has completed, and returns that point.
    pub fn release_after(self: &Arc<Self>, stream: Stream) -> Result<Point> {
        stream.encode(|encoder| {
            encoder.keep(self.clone());
            encoder.point()
        })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        IDLE.put(unsafe { ManuallyDrop::take(&mut self.0) });
        IN_USE.fetch_sub(1, Ordering::Relaxed);
    }
}

/// For emptying stages. The C library sees only a piece at a time, and so cannot tell that the whole will not fit the
/// CPU's caches.
fn host_copier(whole: Extent) -> unsafe fn(Place, Place, Extent) {
    const CACHED_BYTES: usize = 16 << 20;
    if whole.bytes() > CACHED_BYTES { stream_on_host } else { copy_on_host }
}

/// # Safety
/// `from` must be readable and `to` must live until the copy completes, both over the whole box.
pub(super) unsafe fn upload(stream: Stream, to: Mapped, from: Place, extent: Extent) -> Result<()> {
    let device = stream.device();
    if extent.bytes() <= SMALL_BYTES && to.tiled.is_none() && to.allocation.share_with(device)? {
        let blitter = device.blitter()?;
        return stream.encode(|encoder| {
            // Offset like the destination, so that the kernel can move whole words.
            let skew = to.place.address % 16;
            let stage = Place::dense(encoder.scratch(skew + extent.bytes(), 128)? as usize + skew, extent);
            // SAFETY: the scratch space holds the box, and outlives the launches.
            unsafe {
                copy_on_host(stage, from, extent);
                blitter.copy(to.place, stage, extent, |blit| blit.encode(encoder))
            }
        });
    }
    let mut pending = VecDeque::<Point>::new();
    for (origin, piece) in extent.pieces(STAGE_BYTES) {
        if pending.len() == PIPELINE {
            pending.pop_front().map_or(Ok(()), Point::wait)?;
        }
        let stage = Stage::take(device)?;
        // SAFETY: the piece fits the stage, which the stream keeps.
        let copied = unsafe {
            copy_on_host(stage.holding(piece).place, from.at(origin), piece);
            direct::copy(stream, to.at(origin), stage.holding(piece), piece, false)
        };
        pending.push_back(stage.release_after(stream)?);
        copied?;
    }
    match pending.pop_back() {
        Some(last) if IN_USE.load(Ordering::Relaxed) > MAX_IN_USE => last.wait(),
        _ => Ok(()),
    }
}

/// Returns when the data has arrived.
///
/// # Safety
/// `to` must be writable and `from` must be live, both over the whole box.
pub(super) unsafe fn download(stream: Stream, to: Place, from: Mapped, extent: Extent) -> Result<()> {
    let (mut pieces, mut pending) = (extent.pieces(STAGE_BYTES), VecDeque::new());
    loop {
        for (origin, piece) in pieces.by_ref().take(PIPELINE - pending.len()) {
            let stage = Stage::take(stream.device())?;
            // SAFETY: the piece fits the stage, which the stream keeps.
            let copied = unsafe { direct::copy(stream, stage.holding(piece), from.at(origin), piece, false) };
            pending.push_back((stage.release_after(stream)?, stage, origin, piece));
            copied?;
        }
        let Some((arrival, stage, origin, piece)) = pending.pop_front() else { return Ok(()) };
        arrival.wait()?;
        // SAFETY: the piece lies in the box.
        unsafe { host_copier(extent)(to.at(origin), stage.holding(piece).place, piece) };
    }
}
