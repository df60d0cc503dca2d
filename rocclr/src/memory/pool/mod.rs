//! Stream-ordered pools. A freed block waits in its pool with the position at which its stream freed it, and goes to
//! whichever stream is known to come after that position. So neither allocating nor freeing waits for the GPU.
//!
//! A pool is a range of addresses, with memory mapped beneath the parts that need it. Free neighbours join, and idle
//! memory can move from one place to another, so blocks of one size never keep the pool from serving a different one.

mod block;
mod place;
mod supply;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use block::LiveBlock;
use platform_pal::hsa::Access;
use rustc_hash::FxHashMap;
use supply::{Keep, Supply};

use super::peers;
use super::reclaim::{Cache, push_live};
use super::suballocator::{ALIGNMENT, Suballocator};
use super::watch::{self, Event};
use crate::device::{Device, Key};
use crate::error::{Error, ErrorKind, Result};
use crate::queue::{Position, Timeline};
use crate::sync::{Mutex, rank};

/// After so many requests in a row, a stream's frees are packed for its own use, and no longer for other streams'.
const SOLE_USER_STREAK: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct PoolSettings {
    /// A synchronisation releases idle memory while the pool has reserved more than this.
    pub release_threshold: usize,
    /// Reuses another stream's block if the allocating stream has waited for its freeing.
    pub follows_events: bool,
    /// Reuses another stream's block if its freeing has completed.
    pub opportunistic: bool,
    /// When memory runs out, makes the allocating stream wait for another's block.
    pub adds_waits: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Gauge {
    pub current: usize,
    pub high: usize,
}

impl Gauge {
    #[inline]
    pub(crate) fn add(&mut self, bytes: usize) {
        self.current += bytes;
        self.high = self.high.max(self.current);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PoolUsage {
    /// What the program has asked for and not freed.
    pub used: Gauge,
    /// What the pool has taken from the device.
    pub reserved: Gauge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    Device,
    /// Device memory that other processes can be shown.
    Exportable,
    Managed,
}

pub struct MemoryPool {
    device: &'static Device,
    kind: PoolKind,
    list: &'static PoolList,
    /// The most that it may reserve.
    capacity: usize,
    /// The least that it can take from the device.
    granule: usize,
    /// Otherwise all its memory is slabs.
    maps_chunks: bool,
    /// One bit for each device that the memory is open to. Changes only under the lock.
    users: AtomicU64,
    /// The timeline of the stream that allocated last.
    last_allocator: AtomicU32,
    state: Mutex<State, { rank::POOL }>,
}

type Blocks = Suballocator<Position, LiveBlock>;

struct State {
    settings: PoolSettings,
    used: Gauge,
    /// The most memory that has been live, or waiting for other streams, when the pool had to grow.
    peak_need: usize,
    blocks: Blocks,
    supply: Supply,
    timelines: Timelines,
    /// How many requests in a row have come from the stream that allocated last.
    streak: usize,
    /// One bit for each other device that the program has given access.
    granted: u64,
    is_closed: bool,
}

/// Numbers the timelines that have used a pool, from 0.
#[derive(Default)]
struct Timelines(FxHashMap<u32, usize>);

impl Timelines {
    #[inline]
    fn number_of(&mut self, id: u32) -> usize {
        let next = self.len();
        *self.0.entry(id).or_insert(next)
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}

/// A device's pools. One that is closed lives on through its ranges, until its last block is freed.
#[derive(Default)]
struct PoolList {
    pools: Mutex<Vec<Weak<MemoryPool>>, { rank::LEAF }>,
    /// Some pool may be able to release memory above its threshold.
    has_surplus: AtomicBool,
}

static POOLS: Key<PoolList> = Key::new();

impl MemoryPool {
    pub fn new(device: &'static Device, limit: usize, kind: PoolKind) -> Result<Arc<Self>> {
        let state = State {
            settings: PoolSettings {
                release_threshold: 0,
                follows_events: true,
                opportunistic: true,
                adds_waits: true,
            },
            used: Gauge::default(),
            peak_need: 0,
            blocks: Blocks::new(),
            supply: Supply::new(),
            timelines: Timelines::default(),
            streak: 0,
            granted: 0,
            is_closed: false,
        };
        let pool = Arc::new(Self {
            device,
            kind,
            list: device.state(&POOLS),
            capacity: limit.min(device.info.memory_bytes),
            granule: device.mapping_granule(),
            maps_chunks: device.can_map_memory() && kind == PoolKind::Device && !watch::is_on(),
            users: AtomicU64::new(device.bit()),
            last_allocator: AtomicU32::new(0),
            state: Mutex::new(state),
        });
        device.add_cache(Arc::<Self>::downgrade(&pool));
        let mut pools = pool.list.pools.lock();
        push_live(&mut pools, Arc::downgrade(&pool));
        drop(pools);
        Ok(pool)
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn kind(&self) -> PoolKind {
        self.kind
    }

    /// Reads or changes the settings and the high-water marks.
    pub fn adjust<T>(&self, action: impl FnOnce(&mut PoolSettings, &mut PoolUsage) -> T) -> T {
        let state = &mut *self.state.lock();
        let mut usage = PoolUsage { used: state.used, reserved: state.supply.reserved };
        let result = action(&mut state.settings, &mut usage);
        state.used.high = usage.used.high;
        state.supply.reserved.high = usage.reserved.high;
        self.note_surplus(state);
        result
    }

    /// The address of `size` bytes that work on `stream` may use from now on. `size` is not 0.
    #[inline]
    pub fn allocate(self: &Arc<Self>, size: usize, stream: Timeline) -> Result<usize> {
        self.device.check()?;
        let is_same_stream = self.last_allocator.load(Ordering::Relaxed) == stream.id().index;
        self.last_allocator.store(stream.id().index, Ordering::Relaxed);
        if watch::is_on() {
            let address = self.allocate_slowly(size, stream)?;
            let event = if self.kind == PoolKind::Managed { Event::HostMemory } else { Event::DeviceMemory };
            return watch::tell_in_order(stream, event, address, size).map(|()| address);
        }
        let mut state = self.state.lock();
        self.check_room(&state, size)?;
        state.streak = if is_same_stream { state.streak + 1 } else { 1 };
        let own = state.timelines.number_of(stream.id().index);
        if let Some(address) =
            state.blocks.take_quickly(size.next_multiple_of(ALIGNMENT), own, LiveBlock::new(size))
        {
            state.used.add(size);
            return Ok(address);
        }
        drop(state);
        self.allocate_slowly(size, stream)
    }

    #[inline]
    fn check_room(&self, state: &State, size: usize) -> Result<()> {
        if size > self.capacity - state.used.current { Err(self.exhausted(size)) } else { Ok(()) }
    }

    #[cold]
    fn exhausted(&self, size: usize) -> Error {
        let cause = format_args!("a pool of at most {} bytes has no room for {size} more", self.capacity);
        Error::new(ErrorKind::OutOfMemory, cause)
    }

    /// Frees the block that starts at `address`, once `stream` gets here.
    #[inline]
    pub fn free_in_order(&self, address: usize, stream: Timeline) -> Result<()> {
        if watch::is_on() {
            watch::tell_in_order(stream, Event::Freed, address, self.size_of_block(address)?)?;
        }
        // A mark costs the GPU a fence. It pays when another stream allocates, which can then tell that the block is idle.
        let is_wanted_elsewhere = self.last_allocator.load(Ordering::Relaxed) != stream.id().index;
        let position = if is_wanted_elsewhere { stream.point()?.into() } else { stream.position()? };
        let mut state = self.state.lock();
        let timeline = state.timelines.number_of(stream.id().index);
        let has_pool_to_itself = !is_wanted_elsewhere && state.streak >= SOLE_USER_STREAK;
        self.take_back(&mut state, address, Some((timeline, position)), has_pool_to_itself)
    }

    /// For a block that no work is using.
    pub(super) fn free_now(&self, address: usize) -> Result<()> {
        if watch::is_on() {
            watch::tell(Event::Freed, address, self.size_of_block(address)?);
        }
        self.take_back(&mut self.state.lock(), address, None, false)
    }

    fn size_of_block(&self, address: usize) -> Result<usize> {
        match self.state.lock().blocks.block_at(address) {
            Some((start, block)) if start == address => Ok(block.size),
            _ => Err(not_a_block(address)),
        }
    }

    #[inline]
    fn take_back(
        &self,
        state: &mut State,
        address: usize,
        after: Option<(usize, Position)>,
        absorbs: bool,
    ) -> Result<()> {
        let block = state.blocks.free(address, after, absorbs).ok_or_else(|| not_a_block(address))?;
        state.used.current -= block.size;
        self.note_surplus(state);
        Ok(())
    }

    #[inline]
    fn note_surplus(&self, state: &State) {
        if state.supply.reserved.current > state.settings.release_threshold {
            self.list.has_surplus.store(true, Ordering::Relaxed);
        }
    }

    /// Gives idle memory back to the device, as far as that leaves `keep` bytes reserved.
    pub fn trim(&self, keep: usize) -> Result<()> {
        self.state.lock().release(Keep::AtLeast(keep))
    }

    fn release_surplus(&self) -> Result<()> {
        let mut state = self.state.lock();
        let threshold = state.settings.release_threshold;
        if state.supply.reserved.current > threshold || state.is_closed {
            state.release(Keep::AtMost(threshold))?;
        }
        if (0..state.timelines.len()).any(|timeline| state.blocks.pending_bytes(timeline) != 0) {
            self.note_surplus(&state);
        }
        Ok(())
    }

    /// From now on the pool keeps nothing, and it goes when its last block does.
    pub fn close(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.settings.release_threshold = 0;
        drop(state);
        self.release_surplus()
    }

    pub fn access(&self, device: &Device) -> Access {
        let has_access = device == self.device || self.state.lock().granted & device.bit() != 0;
        if has_access { Access::ReadWrite } else { Access::None }
    }

    /// Opens the pool's memory, present and future, to another device.
    pub fn grant(&self, peer: &Device) -> Result<()> {
        if peer != self.device && !peer.can_reach(self.device) {
            let cause = format_args!("{peer:?} cannot reach {:?}", self.device);
            return Err(Error::new(ErrorKind::WrongDevice, cause));
        }
        self.open_to(peer.bit())?;
        self.state.lock().granted |= peer.bit();
        Ok(())
    }

    fn open_to(&self, devices: u64) -> Result<()> {
        let state = self.state.lock();
        let users = self.users.load(Ordering::Relaxed);
        if devices & !users != 0 {
            state.supply.open_to(self, users | devices)?;
            self.users.store(users | devices, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Called under the lock. A device that enables peer access opens only the ranges that are already listed.
    fn users_of_new_memory(&self) -> u64 {
        let peers = Device::bits(peers::of(self.device));
        self.users.fetch_or(peers, Ordering::Relaxed) | peers
    }
}

impl Cache for MemoryPool {
    fn release_idle(&self) -> Result<()> {
        self.trim(0)
    }

    fn unused(&self) -> (usize, Vec<Position>) {
        let state = self.state.lock();
        (state.supply.reserved.current - state.used.current, state.pending_positions())
    }
}

impl State {
    /// Makes the blocks idle whose freeing has completed. Unless `asks_hardware`, it goes by what the host has seen.
    fn retire(&mut self, asks_hardware: bool) -> Result<()> {
        let has_passed = |position: Position| {
            Ok::<_, Error>((asks_hardware || position.is_known_passed()) && position.is_passed()?)
        };
        (0..self.timelines.len()).try_for_each(|timeline| self.blocks.retire(timeline, has_passed))
    }

    /// The position of each timeline's latest pending free.
    fn pending_positions(&self) -> Vec<Position> {
        (0..self.timelines.len()).filter_map(|timeline| self.blocks.newest_pending(timeline)).collect()
    }

    fn release(&mut self, keep: Keep) -> Result<()> {
        self.retire(true)?;
        self.supply.release(&mut self.blocks, keep, 0..0);
        if self.is_closed && self.supply.reserved.current == 0 {
            // The ranges hold the pool, so they must go first.
            self.supply = Supply::new();
            self.blocks = Blocks::new();
        }
        Ok(())
    }
}

#[cold]
fn not_a_block(address: usize) -> Error {
    Error::invalid(format_args!("no live block of a pool starts at {address:#x}"))
}

impl Device {
    /// Trims each pool to its threshold. An API calls this wherever the program synchronises.
    #[inline]
    pub fn release_surplus_memory(&self) -> Result<()> {
        let has_surplus = &self.state(&POOLS).has_surplus;
        if has_surplus.load(Ordering::Relaxed) && has_surplus.swap(false, Ordering::Relaxed) {
            return self.memory_pools().iter().try_for_each(|pool| pool.release_surplus());
        }
        Ok(())
    }

    fn memory_pools(&self) -> Vec<Arc<MemoryPool>> {
        self.state(&POOLS).pools.lock().iter().filter_map(Weak::upgrade).collect()
    }
}
