//! Finding the memory that a program's pointer names.

use std::sync::Arc;

use super::foreign::foreign_memory;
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
    let found = match AddressMap::of(runtime).find_listed(address) {
        Some(listed) if listed.is_carved => Some(block_for(&listed, address, span)?),
        Some(listed) => Some(listed),
        None => foreign_memory(runtime, address),
    };
    let Some(allocation) = found else { return Ok((place, None)) };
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

/// The block of a carved range that a copy means. The range's other addresses are not pageable memory.
fn block_for(range: &Allocation, address: usize, span: usize) -> Result<Arc<Allocation>> {
    let block = range.backing.part_at(address);
    let block = block
        .ok_or_else(|| Error::invalid(format_args!("{address:#x} is free memory of a pool or graph")))?;
    if span > block.size - block.offset_of(address) {
        return Ok(range.backing.all_around(address).unwrap_or(block));
    }
    Ok(block)
}
