//! Memory that other processes or APIs also have.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};

use platform_pal::hsa::{Agent, Block, BlockToken, ImageMetadata, Import};

use super::carved::Slab;
use super::{AddressMap, Allocation, Backing, MemoryKind};
use crate::sync::{LeafMutex, Mutex, rank};
use crate::{Device, Error, ErrorKind, Result, Runtime};

/// Names another process's allocation. Up to `process`, the layout is that of AMD's runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct MemoryTicket {
    token: BlockToken,
    size: usize,
    /// Where AMD's runtime notes the address that was asked about, and then ignores it.
    offset: usize,
    process: u32,
    /// [`PART`] if the ticket is for the block at `offset`. AMD's runtime may leave anything here.
    kind: u32,
    /// Tells the allocation from a later one that HSA gives the same token.
    serial: u64,
}

const PART: u32 = u32::from_le_bytes(*b"part");

impl MemoryTicket {
    fn of(block: &Block, serial: u64) -> Result<Self> {
        let token = block.export().map_err(Error::invalid)?;
        Ok(Self {
            token,
            size: block.size(),
            offset: 0,
            process: platform_pal::process::own_id(),
            kind: 0,
            serial,
        })
    }

    /// For the block at `address`. All blocks of a slab share its mapping in the importer.
    pub(super) fn of_part(slab: &Slab, address: usize) -> Result<Self> {
        let block = slab.block().ok_or_else(|| Error::invalid("managed memory cannot be exported"))?;
        let whole = Self::of(block, slab.serial())?;
        Ok(Self { offset: address - block.address(), kind: PART, ..whole })
    }

    pub fn is_blank(&self) -> bool {
        self.size == 0
    }

    pub fn is_own(&self) -> bool {
        self.process == platform_pal::process::own_id()
    }
}

/// What is attached, by its ticket.
static ATTACHED: Mutex<Vec<(MemoryTicket, Weak<Allocation>)>, { rank::RESERVATIONS }> =
    Mutex::new(Vec::new());

pub(super) struct Imported {
    _memory: Import,
    /// How many times it must yet be freed.
    opens: LeafMutex<usize>,
}

impl Backing for Imported {
    /// It is mapped to every peer from the start.
    fn share(&self, _: &[Agent]) -> Result<bool> {
        Ok(true)
    }
}

impl Imported {
    /// Undoes one opening, and says whether others remain.
    pub(super) fn close(&self) -> bool {
        let mut opens = self.opens.lock();
        *opens = opens.saturating_sub(1);
        *opens != 0
    }
}

impl Allocation {
    pub fn export(&self) -> Result<MemoryTicket> {
        if let Some(pool) = self.pool() {
            return pool.export(self);
        }
        let block = self.backing.block().filter(|_| self.kind != MemoryKind::Managed);
        let block = block
            .ok_or_else(|| Error::invalid(format_args!("{self:?} are of a kind that cannot be shared")))?;
        MemoryTicket::of(block, self.serial)
    }

    /// Makes imported memory outlast one more [`free`](Self::free). False if it is too late.
    pub fn reopen(&self) -> bool {
        let opens = self.backing::<Imported>().map(|imported| imported.opens.lock());
        opens.filter(|opens| **opens != 0).map(|mut opens| *opens += 1).is_some()
    }
}

impl Runtime {
    /// A dma-buf whose first byte is the one at `address`.
    pub fn export_dma_buf(&self, address: usize, size: usize) -> Result<OwnedFd> {
        let (file, offset) = self.hsa.export_dma_buf(address, size).map_err(Error::invalid)?;
        // The driver exports whole buffers, and our caller has no way to pass an offset on.
        if offset != 0 {
            return Err(Error::new(
                ErrorKind::NotSupported,
                format_args!(
                    "{address:#x} lies {offset} bytes into a buffer of the driver's, so no dma-buf starts there. \
                     With HSA_DISABLE_FRAGMENT_ALLOCATOR=1, each allocation starts a buffer"
                ),
            ));
        }
        Ok(file)
    }
}

impl Device {
    /// The start of the allocation that a ticket names. Tickets of one allocation share one mapping, which each must free.
    pub fn attach(&'static self, ticket: &MemoryTicket) -> Result<usize> {
        let offset = if ticket.kind == PART { ticket.offset } else { 0 };
        if offset >= ticket.size {
            return Err(Error::invalid("the handle names no memory"));
        }
        let base = MemoryTicket { offset: 0, ..*ticket };
        let mut attached = ATTACHED.lock();
        attached.retain(|(_, allocation)| allocation.strong_count() != 0);
        let mut known =
            attached.iter().filter(|(known, _)| *known == base).filter_map(|(_, found)| found.upgrade());
        // Resetting a device takes an allocation off the map, however often it was opened.
        let memory = AddressMap::of(Runtime::get()?);
        let is_listed = |allocation: &Arc<Allocation>| memory.find(allocation.address).is_some();
        if let Some(allocation) = known.find(|allocation| is_listed(allocation) && allocation.reopen()) {
            return Ok(allocation.address + offset);
        }
        let memory = Import::attach(self.agent().hsa(), ticket.token, ticket.size, &self.with_peers()?);
        let allocation = self.adopt(memory.map_err(Error::invalid)?)?;
        attached.push((base, Arc::downgrade(&allocation)));
        Ok(allocation.address + offset)
    }

    fn adopt(&'static self, memory: Import) -> Result<Arc<Allocation>> {
        let address = memory.address();
        let size = memory.size();
        let backing = Imported { _memory: memory, opens: Mutex::new(1) };
        Runtime::get()?.note_outside_writes();
        Allocation::new(MemoryKind::Imported, self, address, size, backing).publish()
    }

    fn with_peers(&self) -> Result<Vec<Agent>> {
        let runtime = self.runtime();
        let devices =
            runtime.devices().iter().copied().filter(|device| *device == self || device.can_reach(self));
        Ok(runtime.agents_among(Device::bits(devices) & runtime.shown_devices()))
    }
}

/// A dma-buf of another API, mapped. It holds one [opening](Allocation::reopen) of the allocation, and must be kept
/// until the work that relies on that has completed.
pub struct ExternalMemory {
    allocation: Arc<Allocation>,
    metadata: Option<ImageMetadata>,
}

impl ExternalMemory {
    /// The file must have at least `size` bytes.
    pub fn import(device: &'static Device, file: &File, size: usize) -> Result<Arc<Self>> {
        let (memory, metadata) =
            Import::map_file(device.agent().hsa(), file.as_fd(), size, &device.with_peers()?).map_err(
                |error| Error::invalid(error).about("the descriptor is not memory that the GPU can map"),
            )?;
        if memory.size() < size {
            return Err(Error::invalid(format_args!("the file has {} bytes, and not {size}", memory.size())));
        }
        Ok(Arc::new(Self { allocation: device.adopt(memory)?, metadata }))
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    pub(crate) fn image_metadata(&self) -> Option<&ImageMetadata> {
        self.metadata.as_ref()
    }

    /// Waits for all work that may be using the memory.
    pub fn wait_for_users(&self) -> Result<()> {
        self.allocation.wait_for_users()
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        let is_still_open = self.allocation.backing::<Imported>().is_some_and(Imported::close);
        if !is_still_open && let Some(runtime) = Runtime::running() {
            AddressMap::of(runtime).remove(&self.allocation);
        }
    }
}
