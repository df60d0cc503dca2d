//! The memory of allocation nodes.
//!
//! A node's addresses are reserved when it is added, and get pages at its first launch. The pages stay after a free
//! node, so that a replay costs nothing, until somebody asks for idle memory back. Whether the memory is allocated is
//! tracked in the order of submission.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use platform_pal::hsa::{Access, Agent, Physical, Reservation, VirtualMapping};

use super::release::release_after;
use super::{Graph, NodeIndex, Nodes, Operation};
use crate::device::Key;
use crate::memory::AddressMap;
use crate::memory::{Allocation, Backing, MemoryKind, PoolUsage};
use crate::queue::Timeline;
use crate::sync::{LeafMutex, Mutex, rank};
use crate::{Device, Error, ErrorKind, Point, Result, Runtime};

/// How many of its ancestors a new allocation node looks at for memory that has been freed.
const SEARCH_LIMIT: usize = 1024;

/// A range of addresses. Several allocation nodes of one graph may take turns with it.
pub struct GraphMemory {
    pub device: &'static Device,
    pub address: usize,
    size: usize,
    /// The serial of the graph that allocates it.
    home: u64,
    /// Its latest allocation node has no free node in any graph.
    lacks_free_node: AtomicBool,
    state: Mutex<State, { rank::GRAPH_MEMORY }>,
}

#[derive(Default)]
struct State {
    pages: Option<Pages>,
    reservation: Option<Reservation>,
    /// Allocated memory outlives its graph.
    allocated: Option<Arc<GraphMemory>>,
    /// Launches that are being submitted, and have yet to set `last_use`.
    launches: u32,
    last_use: Option<(Timeline, Point)>,
    agents: Vec<Agent>,
}

struct Pages {
    mapping: VirtualMapping,
    _physical: Physical,
    device: &'static Device,
    size: usize,
}

/// The backing of the entry that the address map has for as long as the range exists.
struct Listing(Weak<GraphMemory>);

/// A device's graph memory.
#[derive(Default)]
struct Ledger {
    ranges: LeafMutex<BTreeMap<usize, Weak<GraphMemory>>>,
    usage: LeafMutex<PoolUsage>,
}

static LEDGER: Key<Ledger> = Key::new();

impl Backing for Listing {
    fn share(&self, agents: &[Agent]) -> Result<bool> {
        let Some(memory) = self.0.upgrade() else { return Ok(false) };
        let mut state = memory.state.lock();
        state.pages.iter().try_for_each(|pages| pages.open_to(agents))?;
        state.agents = agents.to_vec();
        Ok(true)
    }
}

impl Pages {
    fn open_to(&self, agents: &[Agent]) -> Result<()> {
        Ok(agents.iter().try_for_each(|&agent| self.mapping.grant(agent, Access::ReadWrite))?)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.device.graph_usage(|usage| usage.reserved.current -= self.size);
    }
}

impl Device {
    pub fn graph_usage<T>(&self, action: impl FnOnce(&mut PoolUsage) -> T) -> T {
        action(&mut self.state(&LEDGER).usage.lock())
    }

    fn graph_ranges(&self) -> Vec<Arc<GraphMemory>> {
        self.state(&LEDGER).ranges.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Frees whatever launches have left allocated. Their graphs keep the addresses, and can be launched again.
    pub(crate) fn free_graph_memory(&self) -> Result<()> {
        self.graph_ranges().iter().for_each(|range| _ = range.free(None));
        self.trim_graph_memory()
    }

    /// Takes the pages from all graph memory that is neither allocated nor in use by a launch.
    pub fn trim_graph_memory(&self) -> Result<()> {
        for range in self.graph_ranges() {
            let last_use = range.state.lock().last_use;
            if let Some((_, point)) = last_use {
                point.is_reached()?;
            }
            let mut state = range.state.lock();
            let finished = state.last_use.is_none_or(|(_, point)| point.is_known_reached());
            if finished && state.allocated.is_none() && state.launches == 0 {
                state.pages = None;
            }
        }
        Ok(())
    }
}

impl Allocation {
    pub fn graph_memory(&self) -> Option<Arc<GraphMemory>> {
        self.backing::<Listing>()?.0.upgrade()
    }
}

impl GraphMemory {
    /// Memory for an allocation node of `graph` that will come after the nodes of `after`. `size` is not 0.
    pub fn claim(
        graph: &Graph,
        after: &[NodeIndex],
        device: &'static Device,
        size: usize,
    ) -> Result<Arc<Self>> {
        let size = size.checked_next_multiple_of(device.mapping_granule()?);
        let size =
            size.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "no address range is that large"))?;
        let suits = |memory: &Self| {
            let fits = memory.device == device && (size..=size.saturating_mul(2)).contains(&memory.size);
            fits && memory.home == graph.serial && !memory.lacks_free_node.load(Ordering::Relaxed)
        };
        let mut nodes = graph.lock();
        if let Some(memory) = last_freed(&nodes, after, suits) {
            memory.lacks_free_node.store(true, Ordering::Relaxed);
            nodes.reuses_memory = true;
            return Ok(memory);
        }
        drop(nodes);
        Self::reserve(graph, device, size)
    }

    fn reserve(graph: &Graph, device: &'static Device, size: usize) -> Result<Arc<Self>> {
        let reservation = Reservation::new(device.agent().hsa(), size, 0, 0).map_err(|error| {
            Error::new(ErrorKind::OutOfMemory, format_args!("cannot reserve {size} bytes: {error}"))
        })?;
        let address = reservation.range().start;
        let state =
            State { reservation: Some(reservation), agents: vec![device.agent()], ..State::default() };
        let (lacks_free_node, state) = (AtomicBool::new(true), Mutex::new(state));
        let memory = Arc::new(Self { device, address, size, home: graph.serial, lacks_free_node, state });
        device.state(&LEDGER).ranges.lock().insert(address, Arc::downgrade(&memory));
        Allocation::new(MemoryKind::Device, device, address, size, Listing(Arc::downgrade(&memory)))
            .publish()?;
        Ok(memory)
    }

    /// Goes before a free node is added.
    pub fn expect_free_node(&self) -> Result<()> {
        match self.lacks_free_node.swap(false, Ordering::Relaxed) {
            true => Ok(()),
            false => Err(Error::invalid(format_args!("a graph already frees {:#x}", self.address))),
        }
    }

    /// Frees the memory outside any graph: once `stream` gets here or, with none, at once.
    pub(crate) fn free(&self, stream: Option<Timeline>) -> Result<()> {
        let last_use = stream.map(|stream| self.order(stream).and_then(|()| Ok((stream, stream.point()?))));
        let last_use = last_use.transpose()?;
        let mut state = self.state.lock();
        let _allocated = self.take_allocation(&mut state).ok_or_else(|| self.not_allocated())?;
        state.last_use = last_use.or(state.last_use);
        Ok(())
    }

    fn take_allocation(&self, state: &mut State) -> Option<Arc<Self>> {
        state.allocated.take().inspect(|_| self.device.graph_usage(|usage| usage.used.current -= self.size))
    }

    fn not_allocated(&self) -> Error {
        Error::invalid(format_args!("the graph memory at {:#x} is not allocated", self.address))
    }

    /// Makes `stream` wait for whatever last allocated or freed the memory.
    fn order(&self, stream: Timeline) -> Result<()> {
        let last_use = self.state.lock().last_use.filter(|(last, _)| *last != stream);
        last_use.map_or(Ok(()), |(_, point)| stream.wait_for(point))
    }

    pub(super) fn provide_pages(&self) -> Result<()> {
        let Self { device, address, size, .. } = *self;
        if self.state.lock().pages.is_some() {
            return Ok(());
        }
        // Unlocked, since this may trim.
        let physical = device.physical_memory(size)?;
        let mut state = self.state.lock();
        if state.pages.is_none() {
            let pages = Pages { mapping: physical.map(address, size)?, _physical: physical, device, size };
            device.graph_usage(|usage| usage.reserved.add(size));
            pages.open_to(&state.agents)?;
            state.pages = Some(pages);
        }
        Ok(())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let Some(runtime) = Runtime::running() else { return };
        AddressMap::of(runtime)
            .find(self.address)
            .inspect(|listed| _ = AddressMap::of(runtime).remove(listed));
        self.device.state(&LEDGER).ranges.lock().remove(&self.address);
        let State { pages, reservation, last_use, .. } = std::mem::take(&mut *self.state.lock());
        release_after(last_use.map(|(_, point)| point), (pages, reservation));
    }
}

/// Memory that `suits`, and whose latest free node is among the nearest ancestors of a node that follows `after`.
fn last_freed(
    nodes: &Nodes,
    after: &[NodeIndex],
    suits: impl Fn(&GraphMemory) -> bool,
) -> Option<Arc<GraphMemory>> {
    if nodes.last_frees.is_empty() {
        return None;
    }
    let (mut seen, mut pending) = (HashSet::new(), VecDeque::from_iter(after.iter().copied()));
    while let Some(index) = pending.pop_front().filter(|_| seen.len() < SEARCH_LIMIT) {
        let Some(node) = nodes.get(index).ok().filter(|_| seen.insert(index)) else { continue };
        if let Operation::Free(memory) = &node.work.operation
            && nodes.last_frees.get(&memory.address) == Some(&index)
            && suits(memory)
        {
            return Some(memory.clone());
        }
        pending.extend(node.dependencies().iter().take(SEARCH_LIMIT));
    }
    None
}

/// The allocation and free nodes of one launch, in order. While it lives, their memory is not trimmed.
pub(super) struct Turnover {
    steps: Vec<(Arc<GraphMemory>, bool)>,
    pub end: Option<(Timeline, Point)>,
}

impl Turnover {
    /// Allocates and frees, or changes nothing. With `frees_first`, what an earlier launch left allocated is no
    /// obstacle.
    pub fn begin<'a>(
        operations: impl Iterator<Item = &'a Operation>,
        frees_first: bool,
        stream: Timeline,
    ) -> Result<Self> {
        let mut turnover = Self { steps: Vec::new(), end: None };
        let mut allocated = BTreeMap::new();
        for (memory, allocates) in operations.filter_map(Operation::memory) {
            let before = allocated.insert(memory.address, allocates);
            let mut state = memory.state.lock();
            match (allocates, before.unwrap_or(state.allocated.is_some())) {
                (false, false) => return Err(memory.not_allocated()),
                (true, true) if !frees_first => {
                    let address = memory.address;
                    return Err(Error::invalid(format_args!(
                        "an earlier launch left {address:#x} allocated"
                    )));
                }
                _ => state.launches += 1,
            }
            turnover.steps.push((memory.clone(), allocates));
        }
        turnover
            .steps
            .iter()
            .try_for_each(|(memory, _)| memory.provide_pages().and_then(|()| memory.order(stream)))?;
        for (memory, allocates) in &turnover.steps {
            let mut state = memory.state.lock();
            memory.take_allocation(&mut state);
            if *allocates {
                state.allocated = Some(memory.clone());
                memory.device.graph_usage(|usage| usage.used.add(memory.size));
            }
        }
        Ok(turnover)
    }
}

impl Drop for Turnover {
    fn drop(&mut self) {
        for (memory, _) in &self.steps {
            let mut state = memory.state.lock();
            (state.launches, state.last_use) = (state.launches - 1, self.end.or(state.last_use));
        }
    }
}
