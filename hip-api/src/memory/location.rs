//! The calls that take a `hipMemLocation` where older ones take a device's ordinal.

use rocclr::memory::MemoryKind;

use super::batch::check_starts;
use super::managed::{CPU, advise, prefetch, range};
use super::pool::{DevicePools, PoolHandle};
use crate::prelude::*;

/// A device's ordinal, or the host's, whichever NUMA node is named.
fn ordinal(hip: &Hip, location: hipMemLocation) -> Result<c_int> {
    match location.type_ {
        hipMemLocationTypeDevice => hip.device(location.id).map(|_| location.id),
        hipMemLocationTypeHost | hipMemLocationTypeHostNuma | hipMemLocationTypeHostNumaCurrent => Ok(CPU),
        _ => Err(hipErrorInvalidValue.into()),
    }
}

#[entry]
pub fn hipMemAdvise_v2(
    hip: &Hip,
    address: Address,
    size: usize,
    advice: hipMemoryAdvise,
    location: hipMemLocation,
) -> Result<()> {
    advise(hip, address, size, advice, ordinal(hip, location)?)
}

#[entry]
pub fn hipMemPrefetchAsync_v2(
    hip: &Hip,
    address: Address,
    size: usize,
    location: hipMemLocation,
    flags: c_uint,
    stream: StreamHandle,
) -> Result<()> {
    ensure(flags == 0, hipErrorInvalidValue)?;
    prefetch(hip, address, size, ordinal(hip, location)?, stream)
}

/// The ranges of a batch, all of which must be able to migrate.
fn checked_ranges(
    hip: &Hip,
    addresses: In<Address>,
    sizes: In<usize>,
    count: usize,
    flags: u64,
) -> Result<Vec<(Address, usize)>> {
    ensure(count != 0 && flags == 0, hipErrorInvalidValue)?;
    // SAFETY: `count` is the length of both lists.
    let ranges: Vec<_> =
        unsafe { addresses.list(count)?.iter().copied().zip(sizes.list(count)?.iter().copied()) }.collect();
    for &(address, size) in &ranges {
        let migrates = match range(hip, address, size)? {
            (_, Some(kind)) => kind == MemoryKind::Managed,
            (_, None) => hip.runtime.hsa.has_pageable_access(),
        };
        ensure(migrates, hipErrorInvalidValue)?;
    }
    Ok(ranges)
}

// To discard a range is to say that its contents need not be kept. It is a hint, and we keep them.

macro_rules! discards {
    ($($name:ident)*) => {$(
        #[entry]
        pub fn $name(hip: &Hip, addresses: In<Address>, sizes: In<usize>, count: usize, flags: u64, stream: StreamHandle) -> Result<()> {
            hip.stream(stream)?;
            checked_ranges(hip, addresses, sizes, count, flags).map(drop)
        }
    )*};
}

discards!(hipMemDiscardBatchAsync hipDrvMemDiscardBatchAsync);

macro_rules! prefetches {
    ($($name:ident)*) => {$(
        /// Each location applies from the range that `starts` gives for it.
        #[entry]
        pub fn $name(
            hip: &Hip, addresses: In<Address>, sizes: In<usize>, count: usize, locations: In<hipMemLocation>,
            starts: In<usize>, location_count: usize, flags: u64, stream: StreamHandle,
        ) -> Result<()> {
            let ranges = checked_ranges(hip, addresses, sizes, count, flags)?;
            // SAFETY: `location_count` is the length of both lists.
            let locations = unsafe { locations.list(location_count)? };
            // SAFETY: as above.
            let starts = unsafe { starts.list(location_count)? };
            prefetch_each(hip, &ranges, locations, starts, stream)
        }
    )*};
}

prefetches!(hipMemPrefetchBatchAsync hipMemDiscardAndPrefetchBatchAsync hipDrvMemDiscardAndPrefetchBatchAsync);

fn prefetch_each(
    hip: &Hip,
    ranges: &[(Address, usize)],
    locations: &[hipMemLocation],
    starts: &[usize],
    stream: StreamHandle,
) -> Result<()> {
    ensure(!locations.is_empty(), hipErrorInvalidValue)?;
    check_starts(starts, ranges.len())?;
    let ordinals = locations.iter().map(|&location| ordinal(hip, location)).collect::<Result<Vec<_>>>()?;
    for (index, &(address, size)) in ranges.iter().enumerate() {
        let applies = starts.partition_point(|&start| start <= index) - 1;
        prefetch(hip, address, size, ordinals[applies], stream)?;
    }
    Ok(())
}

/// The pools that a location and a type of memory name. As in AMD's runtime, the host has none.
fn pools_of(
    hip: &Hip,
    location: In<hipMemLocation>,
    allocation_type: hipMemAllocationType,
) -> Result<&DevicePools> {
    let state = hip.state(hip.ordinal(hip.located(location.read()?)?))?;
    match allocation_type {
        hipMemAllocationTypePinned => Ok(&state.pools),
        hipMemAllocationTypeManaged => Ok(&state.managed_pools),
        _ => Err(hipErrorInvalidValue.into()),
    }
}

#[entry]
pub fn hipMemGetDefaultMemPool(
    hip: &Hip,
    out: Out<PoolHandle>,
    location: In<hipMemLocation>,
    allocation_type: hipMemAllocationType,
) -> Result<()> {
    out.set(pools_of(hip, location, allocation_type)?.default()?)
}

#[entry]
pub fn hipMemGetMemPool(
    hip: &Hip,
    out: Out<PoolHandle>,
    location: In<hipMemLocation>,
    allocation_type: hipMemAllocationType,
) -> Result<()> {
    out.set(pools_of(hip, location, allocation_type)?.current()?)
}

#[entry]
pub fn hipMemSetMemPool(
    hip: &Hip,
    location: In<hipMemLocation>,
    allocation_type: hipMemAllocationType,
    pool: PoolHandle,
) -> Result<()> {
    pools_of(hip, location, allocation_type)?.choose(pool).recode(hipErrorInvalidDevice, hipErrorInvalidValue)
}
