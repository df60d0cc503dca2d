//! One device's access to another's memory.

use platform_pal::hsa::Link;
use platform_pal::hsa::sys::HSA_AMD_LINK_INFO_TYPE_XGMI;
use rocclr::Device;
use rocclr::memory::peers;

use crate::prelude::*;

#[entry]
pub fn hipDeviceCanAccessPeer(hip: &Hip, out: Out<c_int>, ordinal: c_int, peer: c_int) -> Result<()> {
    out.required()?;
    out.set(hip.device(ordinal)?.can_reach(hip.device(peer)?).into())
}

fn reachable(hip: &Hip, peer: c_int) -> Result<&'static Device> {
    Ok(Some(hip.device(peer)?)
        .filter(|peer| hip.current_device().can_reach(peer))
        .ok_or(hipErrorInvalidDevice)?)
}

#[entry]
pub fn hipDeviceEnablePeerAccess(hip: &Hip, peer: c_int, flags: c_uint) -> Result<()> {
    ensure(flags == 0, hipErrorInvalidValue)?;
    ensure(
        peers::enable_access(hip.current_device(), reachable(hip, peer)?)?,
        hipErrorPeerAccessAlreadyEnabled,
    )
}

#[entry]
pub fn hipDeviceDisablePeerAccess(hip: &Hip, peer: c_int) -> Result<()> {
    ensure(peers::disable_access(hip.current_device(), reachable(hip, peer)?), hipErrorPeerAccessNotEnabled)
}

/// All zeros where there is no path.
fn link(from: &Device, to: &Device) -> Result<Link> {
    Ok(from.link_to(to)?.unwrap_or_default())
}

#[entry]
pub fn hipDeviceGetP2PAttribute(
    hip: &Hip,
    out: Out<c_int>,
    attribute: hipDeviceP2PAttr,
    from: c_int,
    to: c_int,
) -> Result<()> {
    out.required()?;
    ensure(from != to, hipErrorInvalidDevice)?;
    let from = hip.device(from)?;
    let to = hip.device(to)?;
    out.set(match attribute {
        hipDevP2PAttrPerformanceRank => link(from, to)?.kind as c_int,
        hipDevP2PAttrAccessSupported => from.can_reach(to).into(),
        hipDevP2PAttrNativeAtomicSupported => link(from, to)?.atomics.into(),
        // Tiling differs between processors.
        hipDevP2PAttrHipArrayAccessSupported => {
            (from.can_reach(to) && from.info.target == to.info.target).into()
        }
        _ => return Err(hipErrorInvalidValue.into()),
    })
}

#[entry]
pub fn hipExtGetLinkTypeAndHopCount(
    hip: &Hip,
    from: c_int,
    to: c_int,
    kind: Out<u32>,
    hops: Out<u32>,
) -> Result<()> {
    ensure(!kind.is_null() && !hops.is_null() && from != to && from >= 0 && to >= 0, hipErrorInvalidValue)?;
    let link = link(hip.device(from)?, hip.device(to)?)?;
    // ROCr lists every path as one hop, so the count comes from the distances that the driver gives a hop.
    let hop_distance = if link.kind == HSA_AMD_LINK_INFO_TYPE_XGMI { 13 } else { 20 };
    kind.set(link.kind).and(hops.set(link.numa_distance / hop_distance))
}

#[entry]
pub fn hipDeviceFlushGPUDirectRDMAWrites(hip: &Hip, target: c_uint, scope: c_uint) -> Result<()> {
    let is_known_scope =
        matches!(scope, hipFlushGPUDirectRDMAWritesToOwner | hipFlushGPUDirectRDMAWritesToAllDevices);
    ensure(target == hipFlushGPUDirectRDMAWritesTargetCurrentDevice && is_known_scope, hipErrorInvalidValue)?;
    Ok(hip.current_device().flush_remote_writes()?)
}
