//! Copies and fills that are kept for later. They hold addresses and no memory, so freeing that gives it back at
//! once, and they serve whatever the program allocates at the same place.

use std::sync::Arc;

use super::{End, Fill, MemoryCopy};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{Access, AddressMap, Allocation, Extent, Place};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Residence {
    Pageable,
    Host,
    Device(&'static Device),
}

impl Residence {
    fn of(allocation: Option<&Allocation>) -> Self {
        match allocation {
            None => Self::Pageable,
            Some(allocation) if allocation.is_on_host() => Self::Host,
            Some(allocation) => Self::Device(allocation.device),
        }
    }

    pub fn device(self) -> Option<&'static Device> {
        if let Self::Device(device) = self { Some(device) } else { None }
    }
}

pub struct ParkedCopy {
    copy: MemoryCopy,
    /// Of the destination and the source.
    pub residences: [Residence; 2],
}

impl ParkedCopy {
    pub fn new(mut copy: MemoryCopy) -> Self {
        let residences = [copy.to.park(), copy.from.park()];
        Self { copy, residences }
    }

    /// The destination and the source, as the program knows them.
    pub fn places(&self) -> [Place; 2] {
        [self.copy.to.place, self.copy.from.place]
    }

    pub fn extent(&self) -> Extent {
        self.copy.extent
    }

    /// The owner of an end that is device memory.
    pub fn home(&self) -> Option<&'static Device> {
        self.residences[1].device().or(self.residences[0].device())
    }

    pub fn resume(&self) -> Result<MemoryCopy> {
        let MemoryCopy { to, from, extent, .. } = &self.copy;
        let to = to.resume(self.residences[0], *extent, Access::ReadWrite)?;
        Ok(MemoryCopy { to, from: from.resume(self.residences[1], *extent, Access::Read)?, ..self.copy })
    }
}

impl End {
    /// Lets go of an allocation that the address map can find again.
    fn park(&mut self) -> Residence {
        let residence = Residence::of(self.allocation.as_deref());
        let is_listed = |memory: &mut Arc<Allocation>| {
            AddressMap::of(memory.device.runtime()).find(self.place.address).is_some()
        };
        if self.tiled.is_none()
            && let Some(memory) = self.allocation.take_if(is_listed)
        {
            self.place = as_known(self.place, &memory);
        }
        residence
    }

    fn resume(&self, residence: Residence, extent: Extent, access: Access) -> Result<Self> {
        if self.allocation.is_some() {
            return Ok(self.clone());
        }
        let end = Self::resolve(self.place, extent, access)?;
        if end.allocation.is_none() && residence != Residence::Pageable {
            return Err(Error::invalid(format_args!(
                "the memory at {:#x} has been freed",
                self.place.address
            )));
        }
        Ok(end)
    }
}

fn as_known(place: Place, allocation: &Allocation) -> Place {
    Place { address: allocation.address + allocation.offset_of(place.address), ..place }
}

pub struct ParkedFill {
    pub place: Place,
    pub extent: Extent,
    pub residence: Residence,
    pattern: [u8; 16],
}

impl ParkedFill {
    pub fn new(fill: &Fill) -> Self {
        let place = as_known(fill.place, &fill.allocation);
        let residence = Residence::of(Some(&fill.allocation));
        Self { place, extent: fill.extent, residence, pattern: fill.pattern }
    }

    /// The shortest that gives the same bytes.
    pub fn pattern(&self) -> &[u8] {
        let repeats = |period: &usize| self.pattern[*period..] == self.pattern[..16 - period];
        &self.pattern[..[1, 2, 4, 8].into_iter().find(repeats).unwrap_or(16)]
    }

    pub fn resume(&self) -> Result<Fill> {
        Fill::new(self.place, self.extent, self.pattern())
    }
}
