//! Reserved address ranges, and physical memory that the program maps into them. Each mapping is one allocation.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use platform_pal::hsa::{Access, Physical, Reservation, VirtualMapping};

use super::{AddressMap, Allocation, Backing, MemoryKind};
use crate::sync::{LeafMutex, Mutex, rank};
use crate::{Device, Error, ErrorKind, Result, Runtime};

/// By start. Its lock also orders mapping and unmapping.
static RESERVATIONS: Mutex<BTreeMap<usize, Reservation>, { rank::RESERVATIONS }> =
    Mutex::new(BTreeMap::new());

pub struct PhysicalMemory {
    device: &'static Device,
    size: usize,
    memory: Physical,
}

struct Mapped {
    /// What the API knows the physical memory by.
    tag: usize,
    state: LeafMutex<MappedState>,
}

struct MappedState {
    /// Taken on unmapping, which must not wait for whoever else holds the allocation.
    mapping: Option<VirtualMapping>,
    /// One bit for each device.
    readers: u64,
    writers: u64,
}

impl Backing for Mapped {}

/// A run of mappings as one copy sees it.
struct View;

impl Backing for View {}

impl PhysicalMemory {
    pub fn new(device: &'static Device, size: usize, is_uncached: bool) -> Result<Self> {
        device.check_can_map()?;
        if size == 0 || !size.is_multiple_of(device.mapping_granule()) {
            return Err(Error::invalid(format_args!("{size} bytes are not a multiple of the granularity")));
        }
        let memory = device.reclaiming(size, || match is_uncached {
            true => device.uncached_physical_memory_if_room(size),
            false => device.physical_memory_if_room(size),
        })?;
        Ok(Self { device, size, memory })
    }

    pub fn import(device: &'static Device, mut file: &File) -> Result<Self> {
        let memory = Physical::import(device.agent().hsa(), file.as_fd()).map_err(Error::invalid)?;
        // A dma-buf tells its size only this way.
        let size = file.seek(SeekFrom::End(0)).map_err(Error::invalid)? as usize;
        Ok(Self { device, size, memory })
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn export(&self) -> Result<OwnedFd> {
        self.memory.export().map_err(Error::invalid)
    }

    /// Maps the first `size` bytes, with no access for anyone. They stay while they are mapped.
    pub fn map(&self, address: usize, size: usize, tag: usize) -> Result<()> {
        let runtime = Runtime::get()?;
        let reservations = RESERVATIONS.lock();
        let room = reservations
            .range(..=address)
            .next_back()
            .map(|(_, found)| found.range().end.saturating_sub(address));
        let aligned = (address | size).is_multiple_of(self.device.mapping_granule());
        if size == 0 || size > self.size || !aligned || room < Some(size) {
            return Err(Error::invalid(format_args!(
                "the {size} bytes at {address:#x} are not whole granules of a reservation, within {} bytes",
                self.size
            )));
        }
        AddressMap::of(runtime).check_vacant(address, size).map_err(Error::invalid)?;
        let state = MappedState { mapping: Some(self.memory.map(address, size)?), readers: 0, writers: 0 };
        let backing = Mapped { tag, state: Mutex::new(state) };
        Allocation::new(MemoryKind::Mapped, self.device, address, size, backing).publish().map(drop)
    }
}

impl Device {
    pub fn check_can_map(&self) -> Result<()> {
        match self.runtime().hsa.has_virtual_memory() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::NotSupported, "the driver has no virtual memory calls")),
        }
    }

    /// The unit of reservations, physical memory and mappings.
    pub fn mapping_granule(&self) -> usize {
        self.pools.granule
    }
}

impl Runtime {
    pub fn reserve_addresses(&self, size: usize, alignment: usize, hint: usize) -> Result<usize> {
        let reservation = Reservation::new(self.hsa, size, alignment, hint).map_err(|error| {
            Error::new(ErrorKind::OutOfMemory, format_args!("cannot reserve {size} bytes: {error}"))
        })?;
        let address = reservation.range().start;
        RESERVATIONS.lock().insert(address, reservation);
        Ok(address)
    }

    /// Takes one whole reservation, with nothing mapped in it.
    pub fn free_addresses(&self, address: usize, size: usize) -> Result<()> {
        let mut reservations = RESERVATIONS.lock();
        if reservations.get(&address).is_none_or(|found| found.range().len() != size) {
            return Err(Error::invalid(format_args!(
                "the {size} bytes at {address:#x} are not a reservation"
            )));
        }
        AddressMap::of(self).check_vacant(address, size).map_err(Error::invalid)?;
        reservations.remove(&address);
        Ok(())
    }

    /// Waits for the devices, unmaps a run of whole mappings, and returns their tags.
    pub fn unmap(&self, address: usize, size: usize) -> Result<Vec<usize>> {
        let mappings = self.whole_mappings(address, size)?;
        mappings[0].wait_for_users()?;
        let _reservations = RESERVATIONS.lock();
        let removed = mappings.iter().filter(|mapping| AddressMap::of(self).remove(mapping));
        let unmap = |mapped: &Mapped| {
            *mapped.state.lock() = MappedState { mapping: None, readers: 0, writers: 0 };
            mapped.tag
        };
        Ok(removed.filter_map(|mapping| mapping.backing().map(unmap)).collect())
    }

    /// Sets what each of some devices may do with a run of whole mappings.
    pub fn set_access(&self, address: usize, size: usize, grants: &[(&Device, Access)]) -> Result<()> {
        let mappings = self.whole_mappings(address, size)?;
        let pairs = || mappings.iter().flat_map(|mapping| grants.iter().map(move |grant| (mapping, *grant)));
        for (mapping, (device, access)) in pairs() {
            if access != Access::None && device != mapping.device && !device.can_reach(mapping.device) {
                return Err(Error::invalid(format_args!("{device:?} cannot reach {:?}", mapping.device)));
            }
        }
        for (mapping, (device, access)) in pairs() {
            let Some(mut state) = mapping.backing::<Mapped>().map(|mapped| mapped.state.lock()) else {
                continue;
            };
            state.mapping.iter().try_for_each(|mapping| mapping.grant(device.agent(), access))?;
            let with =
                |mask: u64, least| mask & !device.bit() | if access >= least { device.bit() } else { 0 };
            (state.readers, state.writers) =
                (with(state.readers, Access::Read), with(state.writers, Access::ReadWrite));
        }
        Runtime::get()?.note_outside_writes();
        Ok(())
    }

    /// The adjacent mappings that hold a range that is not empty.
    fn mappings_over(&self, address: usize, size: usize) -> Result<Vec<Arc<Allocation>>> {
        let mut mappings = Vec::new();
        let mut next = address;
        while mappings.is_empty() || next - address < size {
            let mapping = AddressMap::of(self).find(next).filter(|found| found.kind == MemoryKind::Mapped);
            let mapping =
                mapping.ok_or_else(|| Error::invalid(format_args!("nothing is mapped at {next:#x}")))?;
            next = mapping.address + mapping.size;
            mappings.push(mapping);
        }
        Ok(mappings)
    }

    fn whole_mappings(&self, address: usize, size: usize) -> Result<Vec<Arc<Allocation>>> {
        let mappings = self.mappings_over(address, size)?;
        if mappings[0].address != address
            || mappings.iter().map(|mapping| mapping.size).sum::<usize>() != size
        {
            return Err(Error::invalid(format_args!(
                "the {size} bytes at {address:#x} cut through a mapping"
            )));
        }
        Ok(mappings)
    }

    /// An unlisted allocation that stands for a mapped range in one copy. It belongs to a device that has `access` to
    /// all of the range, and is shared with the others that do.
    pub(crate) fn view(&self, address: usize, size: usize, access: Access) -> Result<Arc<Allocation>> {
        let mappings = self.mappings_over(address, size)?;
        let allowed =
            mappings.iter().fold(u64::MAX, |allowed, mapping| allowed & mapping.devices_with(access));
        let mut candidates = [mappings[0].device].into_iter().chain(self.devices().iter().copied());
        let device = candidates.find(|device| allowed & device.bit() != 0).ok_or_else(|| {
            Error::invalid(format_args!("no GPU has {access:?} access to the {size} bytes at {address:#x}"))
        })?;
        let view = Allocation::new(MemoryKind::Mapped, device, address, size, View);
        Ok(Arc::new(Allocation { mapped_to: Mutex::new(allowed), ..view }))
    }
}

impl Allocation {
    /// For a mapping, the tag that it was made with.
    pub fn mapping_tag(&self) -> Option<usize> {
        self.backing::<Mapped>().map(|mapped| mapped.tag)
    }

    /// What a mapping lets `device` do.
    pub fn mapping_access(&self, device: &Device) -> Access {
        let has = |access: &Access| self.devices_with(*access) & device.bit() != 0;
        [Access::ReadWrite, Access::Read].into_iter().find(has).unwrap_or_default()
    }

    pub(super) fn run_reaches(&self, address: usize, distance: usize) -> bool {
        Runtime::running()
            .is_some_and(|runtime| runtime.mappings_over(address, distance.saturating_add(1)).is_ok())
    }

    fn devices_with(&self, access: Access) -> u64 {
        let state = self.backing::<Mapped>().map(|mapped| mapped.state.lock());
        state.map_or(0, |state| if access == Access::ReadWrite { state.writers } else { state.readers })
    }
}
