//! Finding the memory that a program's pointer names.

use std::sync::Arc;

use super::{Access, AddressMap, Allocation, Extent, MemoryKind, Place};
use crate::device::Runtime;
use crate::error::{Error, Result};

/// Checks a box that is not empty against the allocation that holds it, and gives its place as the GPUs see it.
/// There is no allocation for pageable memory.
#[inline(always)]
pub fn resolve(place: Place, extent: Extent, access: Access) -> Result<(Place, Option<Arc<Allocation>>)> {
    let runtime = Runtime::get()?;
    let address = place.address;
    let span = place.span(extent).filter(|_| address != 0);
    let span = span.ok_or_else(|| Error::invalid(format_args!("{extent:?} does not fit {place:x?}")))?;
    let Some(allocation) = AddressMap::of(runtime).find(address) else { return Ok((place, None)) };
    if allocation.kind == MemoryKind::Mapped {
        return Ok((place, Some(runtime.view(address, span, access)?)));
    }
    let offset = allocation.offset_of(address);
    if span > allocation.size - offset {
        return Err(Error::invalid(format_args!(
            "{span} bytes at {address:#x} pass the end of {allocation:?}"
        )));
    }
    Ok((Place { address: allocation.device_address + offset, ..place }, Some(allocation)))
}
