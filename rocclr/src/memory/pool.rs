//! Stream-ordered pools. A freed block waits in its pool with the position at which its stream freed it, and goes to
//! whichever stream is known to come after that position. So neither allocating nor freeing waits for the GPU.
//!
//! A pool is locked before any stream.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use platform_pal::hsa::{Access, Agent, Block};
use platform_pal::pages::PAGE;

use super::watch::{self, Event};
use super::{AddressMap, Allocation, Backing, Grain, MemoryKind};
use crate::device::Key;
use crate::queue::{MarkKind, Position, Timeline};
use crate::sync::{Mutex, rank};
use crate::{Device, Error, ErrorKind, Result, Runtime};

/// From this size on, freeing encodes a mark, so that other streams can tell as early as possible that the block is
/// idle. A smaller block is not worth a fence, and waits for the stream's next mark.
const MARKED_BYTES: usize = 1 << 20;
/// How many busy blocks a request looks at before it takes new memory.
const SEARCH_LIMIT: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct PoolSettings {
    /// The idle bytes that survive a synchronisation.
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

pub struct MemoryPool {
    device: &'static Device,
    /// The most that it may reserve.
    limit: usize,
    state: Mutex<State, { rank::POOL }>,
}

struct State {
    settings: PoolSettings,
    usage: PoolUsage,
    /// By size and address.
    idle: BTreeMap<(usize, usize), Idle>,
    idle_bytes: usize,
    peers: Vec<(&'static Device, Access)>,
    closed: bool,
}

struct Idle {
    allocation: Arc<Allocation>,
    /// `None` if no work can be using it.
    freed_at: Option<Position>,
}

pub(super) struct Pooled {
    block: Block,
    pool: Arc<MemoryPool>,
    /// The bytes asked for; 0 while the block is idle. Changes only under the pool's lock.
    used: AtomicUsize,
}

impl Backing for Pooled {
    fn share(&self, agents: &[Agent]) -> Result<bool> {
        self.block.share(agents)
    }

    fn block(&self) -> Option<&Block> {
        Some(&self.block)
    }
}

/// A device's pools, including closed ones that still have memory.
#[derive(Default)]
struct PoolList {
    pools: Mutex<Vec<Arc<MemoryPool>>, { rank::POOL_LIST }>,
    /// Some pool may hold more than its threshold.
    surplus: AtomicBool,
}

static POOLS: Key<PoolList> = Key::new();

impl MemoryPool {
    pub fn new(device: &'static Device, limit: usize) -> Arc<Self> {
        let state = State {
            settings: PoolSettings {
                release_threshold: 0,
                follows_events: true,
                opportunistic: true,
                adds_waits: true,
            },
            usage: PoolUsage::default(),
            idle: BTreeMap::new(),
            idle_bytes: 0,
            peers: Vec::new(),
            closed: false,
        };
        let pool = Arc::new(Self { device, limit, state: Mutex::new(state) });
        device.state(&POOLS).pools.lock().push(pool.clone());
        pool
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// Reads or changes the settings and the counters.
    pub fn adjust<T>(&self, action: impl FnOnce(&mut PoolSettings, &mut PoolUsage) -> T) -> T {
        let state = &mut *self.state.lock();
        let result = action(&mut state.settings, &mut state.usage);
        self.note_surplus(state);
        result
    }

    /// The address of `size` bytes that work on `stream` may use from now on. `size` is not 0.
    pub fn allocate(self: &Arc<Self>, size: usize, stream: Timeline) -> Result<usize> {
        self.device.check()?;
        let mut state = self.state.lock();
        if let Some(key) = state.find_reusable(size, stream)? {
            let address = state.reuse(key, size);
            drop(state);
            return watch::tell_in_order(stream, Event::DeviceMemory, address, size).map(|()| address);
        }
        let room = self.limit.min(self.device.info.memory_bytes).saturating_sub(state.usage.used.current);
        drop(state);
        if size > room {
            return Err(self.exhausted(size));
        }
        match self.grow(size) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.allocate_when_full(size, stream),
            outcome => outcome,
        }
    }

    /// Takes new memory from the device.
    fn grow(self: &Arc<Self>, size: usize) -> Result<usize> {
        let block = self.device.device_block(size, Grain::Coarse)?;
        let (address, used) = (block.address(), AtomicUsize::new(size));
        let backing = Pooled { block, pool: self.clone(), used };
        let allocation = Allocation::new(MemoryKind::Device, self.device, address, size, backing);
        let mut state = self.state.lock();
        if state.usage.reserved.current + size > self.limit {
            return Err(self.exhausted(size));
        }
        state.peers.iter().try_for_each(|(peer, _)| allocation.share_with(peer).map(drop))?;
        allocation.publish()?;
        state.usage.reserved.add(size);
        state.usage.used.add(size);
        Ok(address)
    }

    #[cold]
    fn allocate_when_full(self: &Arc<Self>, size: usize, stream: Timeline) -> Result<usize> {
        let mut state = self.state.lock();
        let fitting = state.idle.range((size, 0)..).next().map(|(&key, idle)| (key, idle.freed_at));
        if let Some((key, freed_at)) = fitting.filter(|_| state.settings.adds_waits) {
            let address = state.reuse(key, size);
            drop(state);
            if let Some(position) = freed_at {
                stream.wait_for(position.point()?)?;
            }
            return watch::tell_in_order(stream, Event::DeviceMemory, address, size).map(|()| address);
        }
        let pending: Vec<_> = state.idle.values().filter_map(|idle| idle.freed_at).collect();
        drop(state);
        pending.into_iter().try_for_each(|position| position.point()?.wait())?;
        self.trim(0)?;
        self.grow(size)
    }

    fn exhausted(&self, size: usize) -> Error {
        Error::new(ErrorKind::OutOfMemory, format_args!("the pool has no room for {size} more bytes"))
    }

    fn take_back(
        &self,
        allocation: &Arc<Allocation>,
        used: &AtomicUsize,
        freed_at: Option<Position>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        match used.load(Ordering::Relaxed) {
            0 => return Err(Error::invalid(format_args!("{allocation:?} are already free"))),
            bytes => state.usage.used.current -= bytes,
        }
        used.store(0, Ordering::Relaxed);
        state.idle_bytes += allocation.size;
        state
            .idle
            .insert((allocation.size, allocation.address), Idle { allocation: allocation.clone(), freed_at });
        self.note_surplus(&state);
        Ok(())
    }

    fn note_surplus(&self, state: &State) {
        if state.idle_bytes > state.settings.release_threshold {
            self.device.state(&POOLS).surplus.store(true, Ordering::Relaxed);
        }
    }

    /// Gives finished blocks back to the device, largest first, until at most `keep` bytes are idle.
    pub fn trim(&self, keep: usize) -> Result<()> {
        let memory = AddressMap::of(Runtime::get()?);
        // Declared first, so that HSA frees them after the lock is released.
        let mut released = Vec::new();
        let mut state = self.state.lock();
        let mut idle_bytes = state.idle_bytes;
        for idle in state.idle.values().rev() {
            if idle_bytes <= keep {
                break;
            }
            if idle.freed_at.map_or(Ok(true), Position::is_passed)? {
                idle_bytes -= idle.allocation.size;
                released.push(idle.allocation.clone());
            }
        }
        for allocation in &released {
            state.idle.remove(&(allocation.size, allocation.address));
            state.usage.reserved.current -= allocation.size;
            memory.remove(allocation);
        }
        state.idle_bytes = idle_bytes;
        self.note_surplus(&state);
        Ok(())
    }

    fn release_surplus(&self) -> Result<()> {
        let threshold = self.state.lock().settings.release_threshold;
        self.trim(threshold)
    }

    /// From now on the pool keeps nothing, and it goes when its last block does.
    pub fn close(&self) -> Result<()> {
        let mut state = self.state.lock();
        (state.closed, state.settings.release_threshold) = (true, 0);
        drop(state);
        self.device.trim_pools(Self::release_surplus)
    }

    pub fn access(&self, device: &Device) -> Access {
        let peers = &self.state.lock().peers;
        let granted =
            peers.iter().find(|(peer, _)| *peer == device).map_or(Access::None, |(_, access)| *access);
        if device == self.device { Access::ReadWrite } else { granted }
    }

    /// Opens the pool's memory, present and future, to another device. HSA has no read-only form of this.
    pub fn grant(self: &Arc<Self>, peer: &'static Device, access: Access) -> Result<()> {
        if peer == self.device {
            return Ok(());
        }
        if !peer.can_reach(self.device) {
            return Err(Error::new(
                ErrorKind::WrongDevice,
                format_args!("{peer:?} cannot reach {:?}", self.device),
            ));
        }
        let mut state = self.state.lock();
        state.peers.retain(|(known, _)| *known != peer);
        state.peers.push((peer, access));
        let is_ours =
            |allocation: &&Arc<Allocation>| allocation.pool().is_some_and(|pool| Arc::ptr_eq(pool, self));
        let allocations = AddressMap::of(Runtime::get()?).owned_by(self.device);
        allocations.iter().filter(is_ours).try_for_each(|allocation| allocation.share_with(peer).map(drop))
    }
}

impl State {
    /// The smallest idle block that suits the request and that `stream` may use at once.
    fn find_reusable(&self, size: usize, stream: Timeline) -> Result<Option<(usize, usize)>> {
        // HSA would round a small request up to a page anyway.
        let largest = size.saturating_mul(2).max(PAGE);
        for (&key, idle) in self.idle.range((size, 0)..=(largest, usize::MAX)).take(SEARCH_LIMIT) {
            let Some(position) = idle.freed_at else { return Ok(Some(key)) };
            if stream.owns(position)
                || self.settings.follows_events && stream.has_awaited(position)
                || self.settings.opportunistic && position.is_passed()?
            {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn reuse(&mut self, key @ (block_size, address): (usize, usize), size: usize) -> usize {
        if let Some(pooled) =
            self.idle.remove(&key).as_ref().and_then(|idle| idle.allocation.backing::<Pooled>())
        {
            pooled.used.store(size, Ordering::Relaxed);
        }
        self.idle_bytes -= block_size;
        self.usage.used.add(size);
        address
    }
}

impl Pooled {
    /// For a block that no work is using.
    pub(super) fn free(&self, allocation: &Arc<Allocation>) -> Result<()> {
        allocation.tell_watcher(false);
        self.pool.take_back(allocation, &self.used, None)?;
        self.pool.device.release_surplus_memory()
    }
}

impl Allocation {
    pub fn pool(&self) -> Option<&Arc<MemoryPool>> {
        self.backing::<Pooled>().map(|pooled| &pooled.pool)
    }

    /// Frees the memory once `stream` gets here. Only memory from a pool spares the host the wait.
    pub fn free_in_order(self: Arc<Self>, stream: Timeline) -> Result<()> {
        if let Some(memory) = self.graph_memory() {
            return memory.free(Some(stream));
        }
        let Some(pooled) = self.backing::<Pooled>() else {
            return stream.synchronize().and_then(|()| self.free());
        };
        if pooled.used.load(Ordering::Relaxed) != 0 {
            watch::tell_in_order(stream, Event::Freed, self.address, self.size)?;
        }
        let position = if self.size < MARKED_BYTES {
            stream.position()?
        } else {
            stream.mark(MarkKind::Plain)?.point.into()
        };
        pooled.pool.take_back(&self, &pooled.used, Some(position))
    }
}

impl Device {
    /// Trims each pool to its threshold. An API calls this wherever the program synchronises.
    #[inline]
    pub fn release_surplus_memory(&self) -> Result<()> {
        let surplus = &self.state(&POOLS).surplus;
        if surplus.load(Ordering::Relaxed) && surplus.swap(false, Ordering::Relaxed) {
            return self.trim_pools(MemoryPool::release_surplus);
        }
        Ok(())
    }

    pub(super) fn trim_pools(&self, trim: impl Fn(&MemoryPool) -> Result<()>) -> Result<()> {
        let mut pools = self.state(&POOLS).pools.lock();
        pools.iter().try_for_each(|pool| trim(pool))?;
        pools.retain(|pool| {
            let state = pool.state.lock();
            !state.closed || state.usage.reserved.current != 0
        });
        Ok(())
    }
}
