//! Which devices may use all of another's memory.

use std::sync::atomic::{AtomicU64, Ordering};

use super::AddressMap;
use crate::device::{Device, Key};
use crate::error::Result;

/// One bit for each device that has enabled access to the owner's memory.
static PEERS: Key<AtomicU64> = Key::new();

/// Lets `user`'s kernels use all of `owner`'s memory, present and future. False if they already could.
pub fn enable_access(user: &Device, owner: &Device) -> Result<bool> {
    if owner.state(&PEERS).fetch_or(user.bit(), Ordering::SeqCst) & user.bit() != 0 {
        return Ok(false);
    }
    for allocation in AddressMap::of(owner.runtime()).owned_by(owner) {
        allocation.share_with(user)?;
    }
    Ok(true)
}

/// Stops sharing `owner`'s future allocations. False if access was not enabled.
pub fn disable_access(user: &Device, owner: &Device) -> bool {
    owner.state(&PEERS).fetch_and(!user.bit(), Ordering::SeqCst) & user.bit() != 0
}

/// The devices that have enabled access to `owner`'s memory.
pub fn of(owner: &Device) -> impl Iterator<Item = &'static Device> + use<> {
    let peers = owner.state(&PEERS).load(Ordering::SeqCst);
    owner.runtime().devices().iter().copied().filter(move |device| peers & device.bit() != 0)
}
