//! Splitting a device's compute units into the parts that green contexts are made of.
//!
//! Resources count compute units, and a stream's mask counts multiprocessors, which on RDNA are pairs of them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use rocclr::Device;
use rocclr::sync::Mutex;

use super::mask_of;
use crate::handle::{Handle, object};
use crate::prelude::*;

/// A run of compute units. The private words of a `hipDevResource` say which, so nothing is kept for one.
#[derive(Clone)]
struct Units {
    ordinal: c_int,
    range: Range<u32>,
    /// The units that must be scheduled together.
    alignment: u32,
}

/// Tells the private words of a resource that can be split from any others.
const SEAL: u32 = u32::from_le_bytes(*b"unit");

impl Units {
    fn of_device(hip: &Hip, ordinal: c_int) -> Result<Self> {
        let info = &hip.device(ordinal)?.info;
        let alignment = info.units_per_processor;
        Ok(Self { ordinal, range: 0..info.processors * alignment, alignment })
    }

    fn of_resource(hip: &Hip, resource: &hipDevResource) -> Result<Self> {
        ensure(resource.type_ == hipDevResourceTypeSm, hipErrorInvalidResourceType)?;
        let [seal, ordinal, first, ..] = resource._internal_padding;
        ensure(seal == SEAL, hipErrorInvalidResourceConfiguration)?;
        let whole = Self::of_device(hip, ordinal as c_int)?;
        let range = first..first.saturating_add(resource.sm.smCount);
        ensure(!range.is_empty() && range.end <= whole.range.end, hipErrorInvalidResourceConfiguration)?;
        Ok(Self { range, ..whole })
    }

    fn resource(&self) -> hipDevResource {
        if self.range.is_empty() {
            return hipDevResource { type_: hipDevResourceTypeInvalid, ..Default::default() };
        }
        let mut resource = counted(self.count(), self.alignment);
        resource._internal_padding[..3].copy_from_slice(&[SEAL, self.ordinal as u32, self.range.start]);
        resource
    }

    fn count(&self) -> u32 {
        self.range.len() as u32
    }

    /// Removes the first `count`, which it must have.
    fn take(&mut self, count: u32) -> Self {
        let start = self.range.start;
        self.range.start += count;
        Self { range: start..self.range.start, ..*self }
    }
}

fn counted(count: u32, alignment: u32) -> hipDevResource {
    let sm = hipDevSmResource {
        smCount: count,
        minSmPartitionSize: alignment,
        smCoscheduledAlignment: alignment,
        flags: 0,
    };
    hipDevResource { type_: hipDevResourceTypeSm, sm, ..Default::default() }
}

/// The resource that stands for the multiprocessors in a mask. Only one without gaps can be split again.
pub(super) fn resource_of_mask(hip: &Hip, device: &Device, mask: &[u32]) -> Result<hipDevResource> {
    let whole = Units::of_device(hip, hip.ordinal(device))?;
    let is_set = |&processor: &u32| mask[processor as usize / 32] >> (processor % 32) & 1 != 0;
    let processors: Vec<_> = (0..32 * mask.len() as u32).filter(is_set).collect();
    let count = processors.len() as u32;
    Ok(match (processors.first(), processors.last()) {
        (Some(&first), Some(&last)) if last - first + 1 == count => {
            Units { range: first * whole.alignment..(last + 1) * whole.alignment, ..whole }.resource()
        }
        _ => counted(count * whole.alignment, whole.alignment),
    })
}

pub(super) fn check_type(resource_type: hipDevResourceType) -> Result<()> {
    ensure(resource_type == hipDevResourceTypeSm, hipErrorInvalidResourceType)
}

#[entry]
pub fn hipDeviceGetDevResource(
    hip: &Hip,
    ordinal: c_int,
    out: Out<hipDevResource>,
    resource_type: hipDevResourceType,
) -> Result<()> {
    out.required()?;
    check_type(resource_type)?;
    out.set(Units::of_device(hip, ordinal)?.resource())
}

#[entry]
pub fn hipStreamGetDevResource(
    hip: &Hip,
    stream: StreamHandle,
    out: Out<hipDevResource>,
    resource_type: hipDevResourceType,
) -> Result<()> {
    out.required()?;
    check_type(resource_type)?;
    let stream = hip.stream_or(stream, hipErrorInvalidHandle)?;
    out.set(resource_of_mask(hip, stream.device(), &mask_of(stream)?)?)
}

/// Makes equal groups of at least `least` units. With no `out`, it only counts how many there could be.
#[entry]
pub fn hipDevSmResourceSplitByCount(
    hip: &Hip,
    out: Out<hipDevResource>,
    count: InOut<c_uint>,
    input: In<hipDevResource>,
    remainder: Out<hipDevResource>,
    flags: c_uint,
    least: c_uint,
) -> Result<()> {
    count.required()?;
    let mut rest = Units::of_resource(hip, input.get()?)?;
    ensure(flags & hipDevSmResourceSplitIgnoreSmCoscheduling == 0, hipErrorNotSupported)?;
    let size = least.max(1).checked_next_multiple_of(rest.alignment).ok_or(hipErrorInvalidValue)?;
    let possible = rest.count() / size;
    if out.is_null() {
        return count.set(possible);
    }
    let groups: Vec<_> = (0..possible.min(count.given()?)).map(|_| rest.take(size).resource()).collect();
    remainder.set_if_wanted(rest.resource());
    count.set(groups.len() as c_uint)?;
    // SAFETY: the list has room for the count that was given.
    unsafe { out.set_all(&groups) }
}

/// Makes groups of the given sizes. A size of 0 takes what is left, and the parameters are updated with it.
#[entry]
pub fn hipDevSmResourceSplit(
    hip: &Hip,
    out: Out<hipDevResource>,
    count: c_uint,
    input: In<hipDevResource>,
    remainder: Out<hipDevResource>,
    flags: c_uint,
    parameters: In<hipDevSmResourceGroupParams>,
) -> Result<()> {
    ensure(flags == 0 && parameters.optional().is_some(), hipErrorInvalidValue)?;
    let mut rest = Units::of_resource(hip, input.get()?)?;
    // SAFETY: `count` is the list's length.
    let mut wanted = unsafe { parameters.list(count as usize) }?.to_vec();
    let groups = wanted.iter_mut().map(|group| take_group(&mut rest, group)).collect::<Result<Vec<_>>>()?;
    remainder.set_if_wanted(rest.resource());
    // SAFETY: both lists are writable, and have `count` elements.
    unsafe {
        parameters.writable().set_all(&wanted)?;
        if out.is_null() { Ok(()) } else { out.set_all(&groups) }
    }
}

fn take_group(rest: &mut Units, group: &mut hipDevSmResourceGroupParams) -> Result<hipDevResource> {
    if group.coscheduledSmCount == 0 {
        group.coscheduledSmCount = rest.alignment;
    }
    if group.preferredCoscheduledSmCount == 0 {
        group.preferredCoscheduledSmCount = group.coscheduledSmCount;
    }
    let backfills = group.flags & hipDevSmResourceGroupBackfill != 0;
    let step = if backfills { rest.alignment } else { group.coscheduledSmCount };
    if group.smCount == 0 {
        group.smCount = rest.count() / step * step;
    }
    let fits = (group.coscheduledSmCount..=rest.count()).contains(&group.smCount);
    let is_whole = group.smCount.is_multiple_of(step) && group.smCount.is_multiple_of(rest.alignment);
    ensure(fits && is_whole, hipErrorInvalidResourceConfiguration)?;
    let mut resource = rest.take(group.smCount).resource();
    resource.sm.smCoscheduledAlignment = group.coscheduledSmCount;
    resource.sm.flags = group.flags;
    Ok(resource)
}

/// The multiprocessors for a green context.
pub struct Description {
    pub(super) ordinal: c_int,
    pub(super) mask: Vec<u32>,
}

object!(Description, ResourceDescription, hipErrorInvalidValue);
pub type DescriptionHandle = Handle<Description>;

/// HIP has no call that destroys a description, so equal ones share a handle.
#[entry]
pub fn hipDevResourceGenerateDesc(
    hip: &Hip,
    out: Out<DescriptionHandle>,
    resources: In<hipDevResource>,
    count: c_uint,
) -> Result<()> {
    static KNOWN: Mutex<BTreeMap<(c_int, Vec<u32>), DescriptionHandle>> = Mutex::new(BTreeMap::new());
    ensure(!out.is_null() && count != 0, hipErrorInvalidValue)?;
    // SAFETY: `count` is the list's length.
    let resources = unsafe { resources.list(count as usize) }?;
    let ordinal = Units::of_resource(hip, &resources[0])?.ordinal;
    let mut mask = vec![0; hip.device(ordinal)?.info.processors.div_ceil(32) as usize];
    for resource in resources {
        let Units { ordinal: its_ordinal, range, alignment } = Units::of_resource(hip, resource)?;
        ensure(its_ordinal == ordinal, hipErrorInvalidResourceConfiguration)?;
        for processor in range.start / alignment..range.end.div_ceil(alignment) {
            let word = &mut mask[processor as usize / 32];
            let bit = 1 << (processor % 32);
            // Parts of different splits may overlap.
            ensure(*word & bit == 0, hipErrorInvalidResourceConfiguration)?;
            *word |= bit;
        }
    }
    match KNOWN.lock().entry((ordinal, mask.clone())) {
        Entry::Occupied(known) => out.set(*known.get()),
        Entry::Vacant(place) => out.set(*place.insert(Handle::new(Description { ordinal, mask })?)),
    }
}
