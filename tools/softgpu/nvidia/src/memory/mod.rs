//! Device memory, pinned host memory and copies.
//!
//! Allocations come from one arena of reserved addresses, through the driver's virtual memory calls. Those
//! do not wait for running kernels as `cuMemFree` does, and a kernel can tell the arena by one comparison.

mod imports;
mod pins;
mod ranges;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, RwLock};

use softgpu_engine::{DeviceMemory, Error, Result};

use self::pins::Pins;
use self::ranges::FreeRanges;
use crate::card::{Card, Stream};
use crate::driver::{AccessGrant, AllocationProperties, DriverError, Location, RowCopy, Rows, call};

pub const PAGE: u64 = 4096;
/// How many times larger than the card's memory the arena is, so that holes in it do not matter.
const ARENA_SLACK: u64 = 4;
/// The driver's bound on the pitch of a two-dimensional copy.
const MAX_PITCH: u64 = i32::MAX as u64;

#[derive(Default)]
struct Heap {
    /// Unmapped granules of the arena.
    addresses: FreeRanges,
    /// Mapped granules that small allocations share, by address.
    shared: BTreeMap<u64, FreeRanges>,
}

pub struct Memory {
    card: Arc<Card>,
    granule: u64,
    pub arena: Range<u64>,
    heap: Mutex<Heap>,
    imports: imports::Imports,
    /// Never held across a call to the driver, since the mailbox reads it while kernels wait.
    pins: RwLock<Pins>,
    /// Comes before `pins`, and covers every change to the registrations.
    registering: Mutex<()>,
    /// Idle streams for copies, so that copies on different threads overlap.
    streams: Mutex<Vec<Stream>>,
}

impl Memory {
    pub fn new(card: &Arc<Card>) -> Result<Self> {
        let mut memory = Self {
            card: card.clone(),
            granule: 0,
            arena: 0..0,
            heap: Mutex::default(),
            imports: Default::default(),
            pins: RwLock::default(),
            registering: Mutex::default(),
            streams: Mutex::default(),
        };
        let properties = memory.allocation_properties();
        // SAFETY: both pointers are to live values of the right types.
        unsafe { call!(card.enter(), cuMemGetAllocationGranularity(&mut memory.granule, &properties, 0)) }?;
        let size = (memory.capacity().0 * ARENA_SLACK).next_multiple_of(memory.granule);
        let start = memory.reserve(size, memory.granule, 0)?;
        memory.arena = start..start + size;
        memory.heap.lock().unwrap().addresses.give(start, size);
        Ok(memory)
    }

    /// Runs `access` if `address` is pinned host memory, which stays pinned meanwhile.
    pub fn if_pinned<T>(&self, address: u64, access: impl FnOnce() -> T) -> Option<T> {
        let pins = self.pins.read().unwrap();
        pins.holder(address).map(|_| access())
    }

    fn allocation_properties(&self) -> AllocationProperties {
        AllocationProperties::resident_in(Location::device(self.card.device))
    }

    fn map_granules(&self, heap: &mut Heap, size: u64) -> Result<u64> {
        let size = size.checked_next_multiple_of(self.granule).ok_or(Error::OutOfMemory)?;
        let address = heap.addresses.take(size).ok_or(Error::OutOfMemory)?;
        if let Err(error) = self.map_new_memory(address, size) {
            heap.addresses.give(address, size);
            return Err(error);
        }
        Ok(address)
    }

    fn map_new_memory(&self, address: u64, size: u64) -> Result<()> {
        let physical = self.create_physical(size)?;
        let mapped = self.map(address, size, physical);
        // The mapping keeps the memory alive.
        self.release_physical(physical);
        mapped
    }

    fn unmap_granules(&self, heap: &mut Heap, address: u64, size: u64) {
        let size = size.next_multiple_of(self.granule);
        self.unmap(address, size);
        heap.addresses.give(address, size);
    }

    /// Lets `enqueue` put work on a stream of its own, and waits for it.
    fn transfer(&self, enqueue: impl FnOnce(&Stream) -> Result<(), DriverError>) -> Result<()> {
        let idle = self.streams.lock().unwrap().pop();
        let stream = match idle {
            Some(stream) => stream,
            None => Stream::new(&self.card)?,
        };
        let enqueued = enqueue(&stream);
        // After a failure too, since a part of the work may be on the stream.
        let outcome = enqueued.and(stream.synchronize());
        self.streams.lock().unwrap().push(stream);
        Ok(outcome?)
    }

    /// The offsets at which a copy must be cut, since the driver takes each side to be of one kind throughout.
    fn cuts(&self, sides: [Range<u64>; 2]) -> Vec<u64> {
        let mut cuts = vec![0];
        for side in sides {
            let pieces = self.pins.read().unwrap().pieces(side.clone());
            cuts.extend(pieces.iter().map(|(piece, _)| piece.end - side.start));
        }
        cuts.sort_unstable();
        cuts.dedup();
        cuts
    }

    /// Adds a copy of `rows` rows to a stream. Each side is an address and a pitch.
    ///
    /// # Safety
    /// A side in host memory must stay valid until the stream has got past the copy.
    pub unsafe fn start_copy(
        &self,
        stream: &Stream,
        destination: (u64, u64),
        source: (u64, u64),
        width: u64,
        rows: u64,
    ) -> Result<(), DriverError> {
        let driver = self.card.enter();
        let is_plain = |(address, pitch): (u64, u64)| {
            let span = address..address + pitch * rows.saturating_sub(1) + width;
            (width..=MAX_PITCH).contains(&pitch) && self.pins.read().unwrap().pieces(span).len() == 1
        };
        if rows > 1 && is_plain(destination) && is_plain(source) {
            let copy = RowCopy { source: Rows::at(source), destination: Rows::at(destination), width, rows };
            // SAFETY: the caller vouches for host ranges.
            return unsafe { call!(driver, cuMemcpy2DAsync_v2(&copy, stream.handle)) };
        }
        for row in 0..rows {
            let to = destination.0 + row * destination.1;
            let from = source.0 + row * source.1;
            for &[start, end] in self.cuts([to..to + width, from..from + width]).array_windows() {
                // SAFETY: as above.
                unsafe {
                    call!(driver, cuMemcpyAsync(to + start, from + start, end - start, stream.handle))
                }?;
            }
        }
        Ok(())
    }
}

impl DeviceMemory for Memory {
    fn capacity(&self) -> (u64, u64) {
        let mut free = 0;
        let mut total = 0;
        // SAFETY: both are writable. A context that a fault has ended has no memory to offer.
        let _ = unsafe { (self.card.enter().cuMemGetInfo_v2)(&mut free, &mut total) };
        (total, free)
    }

    fn allocate(&self, size: u64) -> Result<u64> {
        let heap = &mut *self.heap.lock().unwrap();
        if size >= self.granule {
            return self.map_granules(heap, size);
        }
        if let Some(address) = heap.shared.values_mut().rev().find_map(|free| free.take(size)) {
            return Ok(address);
        }
        let address = self.map_granules(heap, self.granule)?;
        heap.shared.entry(address).or_default().give(address + size, self.granule - size);
        Ok(address)
    }

    fn free(&self, address: u64, size: u64) {
        let heap = &mut *self.heap.lock().unwrap();
        let granule = address - address % self.granule;
        let Some(free) = heap.shared.get_mut(&granule) else {
            return self.unmap_granules(heap, address, size);
        };
        free.give(address, size);
        if free.length_at(granule) == self.granule {
            heap.shared.remove(&granule);
            self.unmap_granules(heap, granule, self.granule);
        }
    }

    fn import(&self, file: &std::fs::File, size: u64) -> Result<u64> {
        self.imports.add(&self.card, file, size)
    }

    fn release_import(&self, address: u64) {
        self.imports.remove(&self.card, address);
    }

    fn holds(&self, address: u64) -> bool {
        self.arena.contains(&address)
    }

    fn pin(&self, host: u64, size: u64) -> Result<u64> {
        let _registering = self.registering.lock().unwrap();
        let gaps = self.pins.read().unwrap().gaps(host..host + size);
        for (done, gap) in gaps.iter().enumerate() {
            if let Err(error) = self.card.register(gap.clone()) {
                for gap in &gaps[..done] {
                    self.card.unregister(gap.start);
                }
                return Err(error.into());
            }
        }
        self.pins.write().unwrap().add(host..host + size);
        Ok(host)
    }

    fn unpin(&self, host: u64, size: u64) {
        let _registering = self.registering.lock().unwrap();
        let unused = self.pins.write().unwrap().remove(host..host + size);
        for registration in unused {
            self.card.unregister(registration.start);
        }
    }

    unsafe fn copy(&self, destination: u64, source: u64, size: u64) -> Result<()> {
        // SAFETY: the caller vouches for host ranges.
        unsafe { self.copy_rows((destination, 0), (source, 0), size, 1) }
    }

    unsafe fn copy_rows(
        &self,
        destination: (u64, u64),
        source: (u64, u64),
        width: u64,
        rows: u64,
    ) -> Result<()> {
        // SAFETY: the caller vouches for host ranges, and `transfer` waits for the copy.
        self.transfer(|stream| unsafe { self.start_copy(stream, destination, source, width, rows) })
    }

    fn fill(&self, address: u64, value: u32, count: u64) -> Result<()> {
        // SAFETY: the driver checks device ranges.
        self.transfer(|stream| unsafe {
            call!(self.card.enter(), cuMemsetD32Async(address, value, count, stream.handle))
        })
    }

    fn granule(&self) -> u64 {
        self.granule
    }

    fn reserve(&self, size: u64, alignment: u64, hint: u64) -> Result<u64> {
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call!(self.card.enter(), cuMemAddressReserve(&mut address, size, alignment, hint, 0)) }?;
        Ok(address)
    }

    fn unreserve(&self, address: u64, size: u64) {
        // SAFETY: the driver refuses a range that it did not reserve.
        let _ = unsafe { (self.card.enter().cuMemAddressFree)(address, size) };
    }

    fn create_physical(&self, size: u64) -> Result<u64> {
        let mut handle = 0;
        // SAFETY: both pointers are to live values of the right types.
        unsafe {
            call!(self.card.enter(), cuMemCreate(&mut handle, size, &self.allocation_properties(), 0))
        }?;
        Ok(handle)
    }

    fn release_physical(&self, handle: u64) {
        // SAFETY: the device passes only handles from `create_physical`, each once.
        let _ = unsafe { (self.card.enter().cuMemRelease)(handle) };
    }

    fn map(&self, address: u64, size: u64, handle: u64) -> Result<()> {
        let driver = self.card.enter();
        let grant = AccessGrant::read_write(Location::device(self.card.device));
        // SAFETY: the range is reserved, so no host memory lies there, and there is one grant.
        unsafe {
            call!(driver, cuMemMap(address, size, 0, handle, 0))?;
            if let Err(error) = call!(driver, cuMemSetAccess(address, size, &grant, 1)) {
                self.unmap(address, size);
                return Err(error.into());
            }
        }
        Ok(())
    }

    fn unmap(&self, address: u64, size: u64) {
        // SAFETY: the driver refuses a range that it did not map.
        let _ = unsafe { (self.card.enter().cuMemUnmap)(address, size) };
    }
}

/// Device memory that the engine keeps for itself.
pub struct Allocation {
    memory: Arc<Memory>,
    pub address: u64,
    pub size: u64,
}

impl Allocation {
    pub fn zeroed(memory: &Arc<Memory>, size: u64) -> Result<Self> {
        let size = size.next_multiple_of(PAGE);
        let allocation = Self { memory: memory.clone(), address: memory.allocate(size)?, size };
        memory.fill(allocation.address, 0, size / 4)?;
        Ok(allocation)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.memory.free(self.address, self.size);
    }
}
