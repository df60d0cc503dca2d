//! Copies that a graph repeats.

use std::sync::Arc;

use super::blit::Blit;
use super::direct::{self, SMALL_BYTES};
use super::staging::STAGE_BYTES;
use super::{End, Extent, Mapped, MemoryCopy, Place, copy_on_host};
use crate::memory::{Allocation, Grain, MemoryKind};
use crate::{Command, Device, Result, Stream};

impl MemoryCopy {
    pub(crate) fn leaves(&self, device: &Device) -> bool {
        self.to.owner() != Some(device) || self.from.owner() != Some(device)
    }

    /// Hands `launch` the kernels that make the copy on `device`. False if another route is better, or needed.
    pub(crate) fn blits(
        &self,
        device: &'static Device,
        launch: impl FnMut(&Blit) -> Result<()>,
    ) -> Result<bool> {
        let (Some(to), Some(from)) = (self.to.mapped(), self.from.mapped()) else { return Ok(false) };
        let suits_engine = self.prefer_engine || self.leaves(device) && self.extent.width > SMALL_BYTES;
        if self.is_tiled()
            || self.extent.is_linear() && suits_engine
            || !direct::reaches_both(device, to, from)?
        {
            return Ok(false);
        }
        device.blitter()?.copy(to.place, from.place, self.extent, launch).map(|()| true)
    }
}

impl End {
    /// `None` for host memory.
    fn owner(&self) -> Option<&'static Device> {
        self.allocation.as_ref().filter(|_| self.is_on_device()).map(|allocation| allocation.device)
    }
}

/// Submits copies that touch pageable memory only when their turn comes, and never wait: an earlier node may have
/// yet to write it. Each copy must run after the one before, since they share a stage.
#[derive(Default)]
pub(crate) struct Relay(Option<Arc<Allocation>>);

impl Relay {
    pub fn submit(&mut self, copy: &MemoryCopy, stream: Stream) -> Result<()> {
        let (to, from) = (copy.to.mapped(), copy.from.mapped());
        if to.is_some() && from.is_some() {
            return stream.submit(Command::Copy(copy));
        } else if to.is_none() && from.is_none() {
            return on_host(stream, copy.to.place, copy.from.place, copy.extent);
        }
        let stage = self.stage(stream.device(), copy.extent.bytes().min(STAGE_BYTES))?;
        let relayed = copy.extent.pieces(stage.size).try_for_each(|(origin, piece)| {
            let staged =
                Mapped { place: Place::dense(stage.address, piece), allocation: &stage, tiled: None };
            // SAFETY: the piece fits the stage, which the stream keeps, and the copy checked its mapped end.
            let on_device = |to, from| unsafe { direct::copy(stream, to, from, piece, false) };
            match from {
                Some(from) => on_device(staged, from.at(origin))?,
                None => on_host(stream, staged.place, copy.from.place.at(origin), piece)?,
            }
            match to {
                Some(to) => on_device(to.at(origin), staged),
                None => on_host(stream, copy.to.place.at(origin), staged.place, piece),
            }
        });
        let kept = stream.keep(stage);
        relayed.and(kept)
    }

    fn stage(&mut self, device: &'static Device, bytes: usize) -> Result<Arc<Allocation>> {
        if let Some(stage) = self.0.as_ref().filter(|stage| stage.size >= bytes) {
            return Ok(stage.clone());
        }
        let block = device.host_block(bytes.next_power_of_two(), Grain::Fine)?;
        let stage = Allocation::new(MemoryKind::Pinned, device, block.address(), block.size(), block);
        Ok(self.0.insert(Arc::new(stage)).clone())
    }
}

fn on_host(stream: Stream, to: Place, from: Place, extent: Extent) -> Result<()> {
    // SAFETY: whoever made the copy vouched for its pageable ends, and the stream keeps the stage.
    let copy = move |before: Result<()>| before.map_or((), |()| unsafe { copy_on_host(to, from, extent) });
    stream.submit(Command::Host(Box::new(copy)))
}
