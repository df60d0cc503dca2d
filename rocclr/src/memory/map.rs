use std::collections::BTreeMap;
use std::sync::Arc;

use super::Allocation;
use crate::sync::RwLock;
use crate::{Device, Error, ErrorKind, Result};

/// Every live allocation by its address, and by its device address too where that differs. HSA's own query is no
/// substitute: it may not know locked memory.
#[derive(Default)]
pub struct AddressMap(RwLock<Ranges>);

/// Keyed by start. The end stands beside each allocation so that a miss does not touch it.
type Ranges = BTreeMap<usize, (usize, Arc<Allocation>)>;

impl AddressMap {
    /// The allocation that holds `address`.
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        overlap(&self.0.read(), address, 1).cloned()
    }

    pub fn owned_by(&self, device: &Device) -> Vec<Arc<Allocation>> {
        let ranges = self.0.read();
        let owned =
            ranges.iter().filter(|(start, (_, found))| found.device == device && found.address == **start);
        owned.map(|(_, (_, allocation))| allocation.clone()).collect()
    }

    pub(super) fn check_vacant(&self, address: usize, size: usize) -> Result<()> {
        check_vacant(&self.0.read(), address, size)
    }

    pub(super) fn insert(&self, allocation: &Arc<Allocation>) -> Result<()> {
        let mut ranges = self.0.write();
        check_vacant(&ranges, allocation.address, allocation.size)?;
        for start in starts(allocation) {
            ranges.insert(start, (start + allocation.size, allocation.clone()));
        }
        Ok(())
    }

    /// False if it was not there. The memory lives on while anything holds the allocation.
    pub fn remove(&self, allocation: &Arc<Allocation>) -> bool {
        let mut ranges = self.0.write();
        let present =
            ranges.get(&allocation.address).is_some_and(|(_, found)| Arc::ptr_eq(found, allocation));
        if present {
            starts(allocation).for_each(|start| _ = ranges.remove(&start));
        }
        present
    }
}

fn starts(allocation: &Allocation) -> impl Iterator<Item = usize> {
    let alias = (allocation.device_address != allocation.address).then_some(allocation.device_address);
    [allocation.address].into_iter().chain(alias)
}

fn overlap(ranges: &Ranges, address: usize, size: usize) -> Option<&Arc<Allocation>> {
    let (_, (end, allocation)) = ranges.range(..address.saturating_add(size)).next_back()?;
    (*end > address).then_some(allocation)
}

fn check_vacant(ranges: &Ranges, address: usize, size: usize) -> Result<()> {
    if address.checked_add(size).is_none() {
        return Err(Error::invalid(format_args!(
            "{size} bytes at {address:#x} pass the end of the address space"
        )));
    }
    match overlap(ranges, address, size) {
        None => Ok(()),
        Some(other) => {
            Err(Error::new(ErrorKind::AlreadyRegistered, format_args!("the range overlaps {other:?}")))
        }
    }
}
