//! Linear copies.

use rocclr::memory::Allocation;
use rocclr::{Command, Extent, MemoryCopy, Place, Stream};

use super::Completion::{self, Awaited, Queued};
use crate::prelude::*;
use crate::registry;
use crate::stream::per_thread_twins;

pub(crate) fn check_kind(kind: hipMemcpyKind) -> Result<()> {
    ensure(kind <= hipMemcpyDefault || kind == hipMemcpyDeviceToDeviceNoCU, hipErrorInvalidMemcpyDirection)
}

/// Checks a copy; `None` if there is nothing to do. The pointers decide the direction, whatever `kind` says.
///
/// # Safety
/// An end outside HIP's allocations must be valid host memory whenever the copy runs, as HIP asks of programs.
#[inline(always)]
pub(crate) unsafe fn checked_copy(
    hip: &Hip,
    to: Place,
    from: Place,
    extent: Extent,
    kind: hipMemcpyKind,
) -> Result<Option<MemoryCopy>> {
    if extent.is_empty() {
        return Ok(None);
    }
    ensure(to.address != 0 && from.address != 0, hipErrorInvalidValue)?;
    check_kind(kind)?;
    // SAFETY: the caller's contract.
    let mut copy = unsafe { MemoryCopy::new(to, from, extent) }?;
    // Two unknown pointers, one of them said to be the device's, most likely mean freed memory.
    let all_pageable = copy.to().allocation.is_none() && copy.from().allocation.is_none();
    let may_be_pageable =
        matches!(kind, hipMemcpyHostToHost | hipMemcpyDefault) || hip.runtime.hsa.has_pageable_access();
    ensure(!all_pageable || may_be_pageable, hipErrorInvalidValue)?;
    copy.prefer_engine = kind == hipMemcpyDeviceToDeviceNoCU;
    Ok((to != from).then_some(copy))
}

#[inline]
pub(crate) fn submit_copy(stream: Stream, copy: &MemoryCopy, completion: Completion) -> Result<()> {
    completion.check_capturable(stream)?;
    let ends = [copy.to(), copy.from()];
    if completion == Awaited {
        // AMD's runtime makes the copy on the device that owns the memory, and programs rely on that order.
        let memories = ends.iter().filter_map(|end| end.allocation.as_deref());
        for memory in memories.filter(|memory| !memory.is_on_host() && memory.device != stream.device()) {
            stream.submit(Command::Wait(rocclr::Stream::default_of(memory.device)?.point()?))?;
        }
    }
    stream.submit(Command::Copy(copy))?;
    let is_local = |memory: &Allocation| {
        !memory.is_on_host() && memory.device == stream.device() && !memory.is_synchronous()
    };
    // As in CUDA, the host never waits for a copy within a device, and always for one within the host.
    // AMD's runtime waits for arrays too.
    let waits = match completion {
        _ if stream.is_capturing() => false,
        _ if Hip::get()?.copies_block => true,
        Queued => !ends.iter().any(|end| end.is_on_device()),
        Awaited => copy.is_tiled() || !ends.iter().all(|end| end.allocation.as_deref().is_some_and(is_local)),
    };
    if waits {
        stream.synchronize()?;
    }
    Ok(())
}

/// # Safety
/// As for [`checked_copy`](crate::memory::checked_copy).
unsafe fn copy(
    hip: &Hip,
    to: Address,
    from: Address,
    size: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
    completion: Completion,
) -> Result<()> {
    let stream = hip.stream(stream)?;
    // SAFETY: the caller's contract.
    let copy =
        unsafe { checked_copy(hip, Place::linear(to), Place::linear(from), Extent::linear(size), kind) }?;
    copy.as_ref().map_or(Ok(()), |copy| submit_copy(stream, copy, completion))
}

#[entry]
pub fn hipMemcpy(hip: &Hip, to: Address, from: Address, size: usize, kind: hipMemcpyKind) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, kind, StreamHandle::NULL, Awaited) }
}

#[entry]
pub fn hipMemcpy_spt(hip: &Hip, to: Address, from: Address, size: usize, kind: hipMemcpyKind) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, kind, StreamHandle::PER_THREAD, Awaited) }
}

#[entry]
pub fn hipMemcpyWithStream(
    hip: &Hip,
    to: Address,
    from: Address,
    size: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    // AMD's runtime captures it.
    let completion = if hip.stream(stream)?.is_capturing() { Queued } else { Awaited };
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, kind, stream, completion) }
}

#[entry]
pub fn hipMemcpyAsync(
    hip: &Hip,
    to: Address,
    from: Address,
    size: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, kind, stream, Queued) }
}

/// Is ordered against the default streams of all three devices, and so need not hold up the host.
#[entry]
pub fn hipMemcpyPeer(
    hip: &Hip,
    to: Address,
    to_device: c_int,
    from: Address,
    from_device: c_int,
    size: usize,
) -> Result<()> {
    let peers = [
        rocclr::Stream::default_of(hip.device(to_device)?)?,
        rocclr::Stream::default_of(hip.device(from_device)?)?,
    ];
    let to = Place::linear(to);
    let from = Place::linear(from);
    // SAFETY: HIP's contract for the program's pointers.
    let Some(copy) = unsafe { checked_copy(hip, to, from, Extent::linear(size), hipMemcpyDeviceToDevice) }?
    else {
        return Ok(());
    };
    let stream = hip.stream(StreamHandle::NULL)?;
    let mut others = peers.into_iter().filter(|&peer| peer != stream);
    others.clone().try_for_each(|peer| stream.submit(Command::Wait(peer.point()?)))?;
    submit_copy(
        stream,
        &copy,
        if copy.to().is_on_device() && copy.from().is_on_device() { Queued } else { Awaited },
    )?;
    Ok(others.try_for_each(|peer| peer.submit(Command::Wait(stream.point()?)))?)
}

#[entry]
pub fn hipMemcpyPeerAsync(
    hip: &Hip,
    to: Address,
    to_device: c_int,
    from: Address,
    from_device: c_int,
    size: usize,
    stream: StreamHandle,
) -> Result<()> {
    hip.device(to_device).and(hip.device(from_device))?;
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, hipMemcpyDeviceToDevice, stream, Queued) }
}

macro_rules! directed_copies {
    ($($awaited:ident, $queued:ident: $kind:ident;)*) => {$(
        #[entry]
        pub fn $awaited(hip: &Hip, to: Address, from: Address, size: usize) -> Result<()> {
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { copy(hip, to, from, size, $kind, StreamHandle::NULL, Awaited) }
        }

        #[entry]
        pub fn $queued(hip: &Hip, to: Address, from: Address, size: usize, stream: StreamHandle) -> Result<()> {
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { copy(hip, to, from, size, $kind, stream, Queued) }
        }
    )*};
}

directed_copies! {
    hipMemcpyHtoD, hipMemcpyHtoDAsync: hipMemcpyHostToDevice;
    hipMemcpyDtoH, hipMemcpyDtoHAsync: hipMemcpyDeviceToHost;
    hipMemcpyDtoD, hipMemcpyDtoDAsync: hipMemcpyDeviceToDevice;
}

/// The address of `size` bytes at `offset` in a device variable. `host_kind` is the direction to or from the host.
pub(crate) fn symbol_range(
    hip: &Hip,
    symbol: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
    host_kind: hipMemcpyKind,
) -> Result<Address> {
    let on_device = matches!(kind, hipMemcpyDeviceToDevice | hipMemcpyDeviceToDeviceNoCU | hipMemcpyDefault);
    ensure(kind == host_kind || on_device, hipErrorInvalidMemcpyDirection)?;
    let variable = registry::variable(symbol, hip.current_device())?;
    ensure(offset.checked_add(size).is_some_and(|end| end <= variable.size), hipErrorInvalidValue)?;
    Ok(variable.address + offset)
}

#[entry]
pub fn hipMemcpyToSymbolAsync(
    hip: &Hip,
    symbol: Address,
    from: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    let to = symbol_range(hip, symbol, size, offset, kind, hipMemcpyHostToDevice)?;
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, kind, stream, Queued) }
}

#[entry]
pub fn hipMemcpyFromSymbolAsync(
    hip: &Hip,
    to: Address,
    symbol: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
    stream: StreamHandle,
) -> Result<()> {
    let from = symbol_range(hip, symbol, size, offset, kind, hipMemcpyDeviceToHost)?;
    // SAFETY: HIP's contract for the program's pointers.
    unsafe { copy(hip, to, from, size, kind, stream, Queued) }
}

macro_rules! awaited_symbol_copies {
    ($($to_symbol:ident, $from_symbol:ident: $stream:expr;)*) => {$(
        #[entry]
        pub fn $to_symbol(hip: &Hip, symbol: Address, from: Address, size: usize, offset: usize, kind: hipMemcpyKind) -> Result<()> {
            let to = symbol_range(hip, symbol, size, offset, kind, hipMemcpyHostToDevice)?;
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { copy(hip, to, from, size, kind, $stream, Awaited) }
        }

        #[entry]
        pub fn $from_symbol(hip: &Hip, to: Address, symbol: Address, size: usize, offset: usize, kind: hipMemcpyKind) -> Result<()> {
            let from = symbol_range(hip, symbol, size, offset, kind, hipMemcpyDeviceToHost)?;
            // SAFETY: HIP's contract for the program's pointers.
            unsafe { copy(hip, to, from, size, kind, $stream, Awaited) }
        }
    )*};
}

awaited_symbol_copies! {
    hipMemcpyToSymbol, hipMemcpyFromSymbol: StreamHandle::NULL;
    hipMemcpyToSymbol_spt, hipMemcpyFromSymbol_spt: StreamHandle::PER_THREAD;
}

per_thread_twins! {
    hipMemcpyAsync_spt = hipMemcpyAsync(to: Address, from: Address, size: usize, kind: hipMemcpyKind; stream;);
    hipMemcpyToSymbolAsync_spt = hipMemcpyToSymbolAsync(symbol: Address, from: Address, size: usize, offset: usize, kind: hipMemcpyKind; stream;);
    hipMemcpyFromSymbolAsync_spt = hipMemcpyFromSymbolAsync(to: Address, symbol: Address, size: usize, offset: usize, kind: hipMemcpyKind; stream;);
}
