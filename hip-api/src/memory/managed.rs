//! Managed memory: allocating it, advice, prefetching, and asking about ranges.

use std::sync::Arc;

use rocclr::Command;
use rocclr::memory::{Advice, Agent, Grain, MemoryKind, SvmRange};
use rocclr::stream::Prefetch;

use super::NO_DEVICE;
use crate::prelude::*;

/// What HIP calls `hipCpuDeviceId`.
pub(super) const CPU: c_int = -1;

#[entry]
pub fn hipMallocManaged(hip: &Hip, out: Out<Address>, size: usize, flags: c_uint) -> Result<()> {
    ensure(size != 0 && matches!(flags, hipMemAttachGlobal | hipMemAttachHost), hipErrorInvalidValue)?;
    out.set(0)?;
    out.set(hip.current_device().allocate_managed(size)?.address)
}

fn agent(hip: &Hip, location: c_int) -> Result<Agent> {
    Ok(if location == CPU { hip.current_device().host_agent() } else { hip.device(location)?.agent() })
}

fn location(hip: &Hip, agent: Option<Agent>) -> c_int {
    let ordinal = |agent| hip.devices.iter().position(|state| state.device.agent() == agent);
    match agent {
        Some(agent) if hip.runtime.devices().iter().all(|device| device.agent() != agent) => CPU,
        _ => agent.and_then(ordinal).map_or(NO_DEVICE, |ordinal| ordinal as c_int),
    }
}

/// A range within one allocation or outside all, and the kind of that allocation.
pub(super) fn range(hip: &Hip, address: Address, size: usize) -> Result<(SvmRange, Option<MemoryKind>)> {
    ensure(address != 0 && size != 0 && address.checked_add(size).is_some(), hipErrorInvalidValue)?;
    let allocation = hip.identify(address);
    ensure(allocation.as_ref().is_none_or(|found| found.may_reach(address, size - 1)), hipErrorInvalidValue)?;
    Ok((SvmRange { hsa: hip.runtime.hsa, address, size }, allocation.map(|found| found.kind)))
}

/// A hint: memory that cannot migrate stays where it is.
#[entry]
pub fn hipMemPrefetchAsync(
    hip: &Hip,
    address: Address,
    size: usize,
    to: c_int,
    stream: StreamHandle,
) -> Result<()> {
    prefetch(hip, address, size, to, stream)
}

pub(super) fn prefetch(
    hip: &Hip,
    address: Address,
    size: usize,
    to: c_int,
    stream: StreamHandle,
) -> Result<()> {
    let (range, kind) = range(hip, address, size)?;
    let named = hip.stream(stream)?;
    let agent = agent(hip, to)?;
    let migrates = kind.map_or(hip.runtime.hsa.has_pageable_access(), |kind| kind == MemoryKind::Managed);
    ensure(kind.is_some() || migrates || to == CPU, hipErrorNotSupported)?;
    let stream =
        if stream.is_default() && to != CPU { rocclr::Stream::default_of(hip.device(to)?)? } else { named };
    if migrates && hip.runtime.hsa.has_svm() {
        stream.submit(Command::Task(Arc::new(Prefetch { range, to: agent })))?;
    }
    Ok(())
}

#[entry]
pub fn hipMemAdvise(
    hip: &Hip,
    address: Address,
    size: usize,
    advice: hipMemoryAdvise,
    location: c_int,
) -> Result<()> {
    advise(hip, address, size, advice, location)
}

pub(super) fn advise(
    hip: &Hip,
    address: Address,
    size: usize,
    advice: hipMemoryAdvise,
    location: c_int,
) -> Result<()> {
    let advice = match advice {
        hipMemAdviseSetReadMostly => Advice::ReadMostly(true),
        hipMemAdviseUnsetReadMostly => Advice::ReadMostly(false),
        _ => advice_about(advice, agent(hip, location)?)?,
    };
    let (range, _) = range(hip, address, size)?;
    if hip.runtime.hsa.has_svm() {
        range.advise(advice).map_err(rocclr::Error::invalid)?;
    }
    Ok(())
}

fn advice_about(advice: hipMemoryAdvise, agent: Agent) -> Result<Advice> {
    Ok(match advice {
        hipMemAdviseSetPreferredLocation => Advice::Prefer(Some(agent)),
        hipMemAdviseUnsetPreferredLocation => Advice::Prefer(None),
        hipMemAdviseSetAccessedBy => Advice::AccessibleInPlace(agent),
        hipMemAdviseUnsetAccessedBy => Advice::Accessible(agent),
        hipMemAdviseSetCoarseGrain => Advice::Coarse(true),
        hipMemAdviseUnsetCoarseGrain => Advice::Coarse(false),
        _ => return Err(hipErrorInvalidValue.into()),
    })
}

fn coherency(hip: &Hip, range: SvmRange) -> rocclr::Result<hipMemRangeCoherencyMode> {
    let grain = match hip.identify(range.address) {
        Some(found) if found.kind != MemoryKind::Managed || !range.hsa.has_svm() => {
            Some(found.actual_grain()?)
        }
        _ => range.grain()?,
    };
    Ok(match grain {
        Some(Grain::Coarse) => hipMemRangeCoherencyModeCoarseGrain,
        Some(_) => hipMemRangeCoherencyModeFineGrain,
        None => hipMemRangeCoherencyModeIndeterminate,
    })
}

fn accessors(hip: &Hip, range: SvmRange) -> rocclr::Result<Vec<c_int>> {
    let agents =
        hip.devices.iter().map(|state| state.device.agent()).chain([hip.current_device().host_agent()]);
    let in_place =
        |agent| range.is_accessible_in_place(agent).map(|yes| yes.then(|| location(hip, Some(agent))));
    Ok(agents.filter_map(|agent| in_place(agent).transpose()).collect::<std::result::Result<_, _>>()?)
}

/// An attribute as the words of an answer of `bytes`.
fn answer(hip: &Hip, range: SvmRange, attribute: hipMemRangeAttribute, bytes: usize) -> Result<Vec<c_int>> {
    const WORD: usize = size_of::<c_int>();
    let is_list = attribute == hipMemRangeAttributeAccessedBy;
    ensure(bytes == WORD || is_list && bytes != 0 && bytes.is_multiple_of(WORD), hipErrorInvalidValue)?;
    let query = || -> rocclr::Result<_> {
        Ok(match attribute {
            hipMemRangeAttributeReadMostly => vec![range.is_read_mostly()?.into()],
            hipMemRangeAttributePreferredLocation => vec![location(hip, range.preferred()?)],
            hipMemRangeAttributeLastPrefetchLocation => vec![location(hip, range.last_prefetch()?)],
            hipMemRangeAttributeCoherencyMode => vec![coherency(hip, range)? as c_int],
            hipMemRangeAttributeAccessedBy => accessors(hip, range)?,
            _ => {
                return Err(rocclr::Error::invalid(format_args!(
                    "{attribute} is not an attribute of a range"
                )));
            }
        })
    };
    let mut words = query().map_err(rocclr::Error::invalid)?;
    words.resize(bytes / WORD, NO_DEVICE);
    Ok(words)
}

#[entry]
pub fn hipMemRangeGetAttribute(
    hip: &Hip,
    out: Out<c_int>,
    bytes: usize,
    attribute: hipMemRangeAttribute,
    address: Address,
    size: usize,
) -> Result<()> {
    out.required()?;
    let words = answer(hip, range(hip, address, size)?.0, attribute, bytes)?;
    // SAFETY: there is room for `bytes`.
    unsafe { out.set_all(&words) }
}

#[entry]
pub fn hipMemRangeGetAttributes(
    hip: &Hip,
    outs: In<Out<c_int>>,
    bytes: In<usize>,
    attributes: In<hipMemRangeAttribute>,
    count: usize,
    address: Address,
    size: usize,
) -> Result<()> {
    // SAFETY: `count` is the length of each list.
    let (outs, bytes, attributes) =
        unsafe { (outs.list(count)?, bytes.list(count)?, attributes.list(count)?) };
    let (range, kind) = range(hip, address, size)?;
    ensure(
        count != 0 && matches!(kind, Some(MemoryKind::Managed | MemoryKind::Pinned)),
        hipErrorInvalidValue,
    )?;
    outs.iter().try_for_each(Out::required)?;
    let answers =
        attributes.iter().zip(bytes).map(|(&attribute, &bytes)| answer(hip, range, attribute, bytes));
    let answers = answers.collect::<Result<Vec<_>>>()?;
    // SAFETY: each has room for its count of bytes.
    outs.iter().zip(answers).try_for_each(|(out, words)| unsafe { out.set_all(&words) })
}

/// Every stream and the host may use managed memory at any time, so there is only the request to check.
#[entry]
pub fn hipStreamAttachMemAsync(
    hip: &Hip,
    stream: StreamHandle,
    address: Address,
    size: usize,
    flags: c_uint,
) -> Result<()> {
    ensure(address != 0, hipErrorInvalidValue)?;
    hip.stream(stream)?;
    let single = flags == hipMemAttachSingle && stream != StreamHandle::NULL;
    let whole = match hip.identify(address) {
        Some(allocation) => size == 0 || size == allocation.size || !allocation.is_on_host(),
        None => size != 0 && hip.runtime.hsa.has_pageable_access(),
    };
    ensure(whole && (single || matches!(flags, hipMemAttachGlobal | hipMemAttachHost)), hipErrorInvalidValue)
}
