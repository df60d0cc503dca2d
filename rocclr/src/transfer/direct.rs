//! Copies between memory that the GPUs can reach.

use platform_pal::hsa::Transfer;

use super::staging::{STAGE_BYTES, Stage};
use super::{Extent, Mapped, texels};
use crate::{Device, Result, Stream};

/// Up to this size a kernel crosses the bus sooner than an engine starts, and needs no signal.
pub const SMALL_BYTES: usize = 16 << 10;

/// # Safety
/// Both ends must hold the box, and live until the copy completes.
pub unsafe fn copy(
    stream: Stream,
    to: Mapped,
    from: Mapped,
    extent: Extent,
    prefer_engine: bool,
) -> Result<()> {
    if let Some((image, _)) = to.tiled.or(from.tiled) {
        // SAFETY: the caller's contract.
        return unsafe { texels::copy(stream, image, to, from, extent) };
    }
    let device = stream.device();
    let is_local = |end: Mapped| !end.allocation.is_on_host() && end.allocation.device == device;
    let all_on_host = to.allocation.is_on_host() && from.allocation.is_on_host();
    let crosses_bus = !(is_local(to) && is_local(from));
    let suits_engine =
        extent.is_linear() && !all_on_host && (prefer_engine || crosses_bus && extent.width > SMALL_BYTES);
    // SAFETY: the caller's contract, and each route checks that its GPU reaches both ends.
    unsafe {
        if !suits_engine && reaches_both(device, to, from)? {
            let blitter = device.blitter()?;
            return stream.encode(|encoder| {
                // The host may have written its memory since the last launch.
                if crosses_bus {
                    encoder.acquire_next();
                }
                blitter.copy(to.place, from.place, extent, |blit| blit.encode(encoder))
            });
        }
        extent.rows().try_for_each(|row| by_engine(stream, to.at(row), from.at(row), extent.width))
    }
}

pub(super) fn reaches_both(device: &Device, to: Mapped, from: Mapped) -> Result<bool> {
    Ok(to.allocation.share_with(device)? && from.allocation.share_with(device)?)
}

/// # Safety
/// As for [`copy`]. At least one end must be device memory.
unsafe fn by_engine(stream: Stream, to: Mapped, from: Mapped, size: usize) -> Result<()> {
    let owner = if from.allocation.is_on_host() { to.allocation.device } else { from.allocation.device };
    if reaches_both(owner, to, from)? {
        to.allocation.note_use_by(stream.device());
        from.allocation.note_use_by(stream.device());
        let (to_agent, from_agent) = (to.allocation.agent(), from.allocation.agent());
        let transfer =
            Transfer { to: to.place.address, to_agent, from: from.place.address, from_agent, size };
        // SAFETY: the owner's engine does the work and reaches both ends; the caller vouches for the rest.
        return stream.encode(|encoder| unsafe { encoder.transfer(transfer) }).map(drop);
    }
    // SAFETY: the caller's contract.
    unsafe { relay(stream, to, from, Extent::linear(size)) }
}

/// Passes through host memory, where no GPU can handle both ends.
///
/// # Safety
/// As for [`copy`].
pub(super) unsafe fn relay(stream: Stream, to: Mapped, from: Mapped, extent: Extent) -> Result<()> {
    // The stream's order lets one stage serve every piece.
    let stage = Stage::take(stream.device())?;
    let relayed = extent.pieces(STAGE_BYTES).try_for_each(|(origin, piece)| {
        // SAFETY: the piece fits the stage, which the stream keeps.
        unsafe {
            copy(stream, stage.holding(piece), from.at(origin), piece, true)?;
            copy(stream, to.at(origin), stage.holding(piece), piece, true)
        }
    });
    let released = stage.release_after(stream);
    relayed.and(released.map(drop))
}
