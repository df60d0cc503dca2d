//! A graph as its owner edits it. An edit that fails changes nothing. Cycles are allowed until instantiation.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::memory::Placement;
use super::{Operation, Origin, Retained, Work};
use crate::sync::{Mutex, MutexGuard, rank};
use crate::{Error, ErrorKind, Result};

/// Counts nodes in the order that they were added. A removed node's index is never used again.
pub type NodeIndex = u32;
pub type Edges = SmallVec<[NodeIndex; 4]>;

/// Copying, flattening and dropping a graph all recurse into its children.
const MAX_NESTING: usize = 256;
/// So few edges are quicker to search than to do anything cleverer with.
const FEW_EDGES: usize = 16;

pub struct Graph {
    /// Unique in the life of the process.
    pub serial: u64,
    /// The serial of the graph that this one was copied from, and its next index then. Their nodes have the same indices.
    copied_from: Option<(u64, NodeIndex)>,
    /// The number of graphs around it.
    pub depth: usize,
    nodes: Mutex<Nodes, { rank::GRAPH }>,
}

#[derive(Default)]
pub struct Nodes {
    /// In the order of adding. Empty slots are swept out once they are many, and half of all.
    slots: Vec<Option<Node>>,
    empty_slots: usize,
    /// The indices of the first slots, which the last sweep left. Those of the later slots count up to `next_index`.
    swept: Vec<NodeIndex>,
    next_index: NodeIndex,
    /// The edges by the slot of their source. Capture and instantiation never need them, so they are listed on first use.
    dependents: Option<Vec<Edges>>,
    /// Nodes with long lists of edges that still name removed nodes, and how many. Taking each out at once would make
    /// emptying a wide graph quadratic. [`Graph::lock`] hides them.
    untidy: FxHashMap<NodeIndex, usize>,
    /// The API's handle for the graph, or 0.
    pub name: usize,
    /// Objects that live as long as the graph, its copies, and their instances and launches; each with a count.
    pub retained: Vec<(Retained, u64)>,
    pub(super) placement: Placement,
}

pub struct Node {
    pub work: Work,
    /// The API's handle for the node, or 0.
    pub name: usize,
    after: Edges,
}

impl Node {
    pub fn dependencies(&self) -> &[NodeIndex] {
        &self.after
    }
}

impl Graph {
    pub fn new() -> Arc<Self> {
        Self::with(Nodes::default(), None, 0)
    }

    fn with(nodes: Nodes, copied_from: Option<(u64, NodeIndex)>, depth: usize) -> Arc<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { serial, copied_from, depth, nodes: Mutex::new(nodes) })
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, Nodes, { rank::GRAPH }> {
        let mut nodes = self.nodes.lock();
        if !nodes.untidy.is_empty() {
            nodes.tidy_all();
        }
        nodes
    }

    /// Lets `action` read or change what one node does.
    #[inline]
    pub fn with_work<T>(&self, index: NodeIndex, action: impl FnOnce(&mut Work) -> T) -> Result<T> {
        Ok(action(&mut self.nodes.lock().get_mut(index)?.work))
    }

    /// Removes a node and its edges. Allocation and free nodes must stay.
    pub fn remove(&self, index: NodeIndex) -> Result<Node> {
        self.nodes.lock().remove(index)
    }

    /// Whether the node of `original`'s index was copied from it.
    pub fn has_copy_of(&self, original: Origin) -> bool {
        self.copied_from.is_some_and(|(serial, bound)| serial == original.graph && original.index < bound)
    }

    pub fn copy(&self) -> Result<Arc<Self>> {
        self.copy_at(0)
    }

    /// A copy for a child node of `parent`.
    pub fn copy_into(&self, parent: &Self) -> Result<Arc<Self>> {
        self.copy_at(parent.depth + 1)
    }

    fn copy_at(&self, depth: usize) -> Result<Arc<Self>> {
        if depth > MAX_NESTING {
            return Err(Error::invalid(format_args!("graphs may nest {MAX_NESTING} deep")));
        }
        let copy_node = |node: &Node| {
            let mut work = node.work.clone();
            if let Operation::Child(child) = &mut work.operation {
                *child = child.copy_at(depth + 1)?;
            }
            Ok(Node { work, name: 0, after: node.after.clone() })
        };
        let nodes = self.lock();
        let slots = nodes.slots.iter().map(|slot| slot.as_ref().map(copy_node).transpose());
        let copy = Nodes {
            slots: slots.collect::<Result<_>>()?,
            empty_slots: nodes.empty_slots,
            swept: nodes.swept.clone(),
            next_index: nodes.next_index,
            retained: nodes.retained.clone(),
            ..Nodes::default()
        };
        Ok(Self::with(copy, Some((self.serial, nodes.next_index)), depth))
    }
}

impl Nodes {
    /// Sweeping allocates, which a small graph would otherwise do every few removals.
    const FEW_EMPTY_SLOTS: usize = 64;

    /// A number below [`Self::bound`] that is a live node's own until the next removal.
    #[inline]
    pub(super) fn slot(&self, index: NodeIndex) -> usize {
        let from_end = self.next_index.wrapping_sub(index) as usize;
        if (1..=self.slots.len() - self.swept.len()).contains(&from_end) {
            return self.slots.len() - from_end;
        }
        self.swept.binary_search(&index).unwrap_or(usize::MAX)
    }

    #[inline]
    pub fn contains(&self, index: NodeIndex) -> bool {
        self.slots.get(self.slot(index)).is_some_and(Option::is_some)
    }

    #[inline]
    pub fn get(&self, index: NodeIndex) -> Result<&Node> {
        self.slots.get(self.slot(index)).and_then(Option::as_ref).ok_or_else(no_such_node)
    }

    #[inline]
    pub fn get_mut(&mut self, index: NodeIndex) -> Result<&mut Node> {
        let slot = self.slot(index);
        self.slots.get_mut(slot).and_then(Option::as_mut).ok_or_else(no_such_node)
    }

    /// In the order that they were added.
    pub fn iter(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        let first_unswept = self.next_index - (self.slots.len() - self.swept.len()) as NodeIndex;
        let indices = self.swept.iter().copied().chain(first_unswept..self.next_index);
        indices.zip(&self.slots).filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.slots.iter_mut().flatten()
    }

    /// Each as its source and its target.
    pub fn edges(&self) -> impl Iterator<Item = (NodeIndex, NodeIndex)> {
        self.iter().flat_map(|(to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    /// There are no more nodes than this.
    pub fn bound(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn add(&mut self, work: Work, after: &[NodeIndex]) -> Result<NodeIndex> {
        if self.next_index == NodeIndex::MAX {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                "the graph has had all the nodes that it can number",
            ));
        }
        self.check_dependencies(after).map(|()| self.push(work, Edges::from_slice(after)))
    }

    #[inline]
    pub fn check_dependencies(&self, after: &[NodeIndex]) -> Result<()> {
        after.iter().try_for_each(|&from| self.get(from).map(drop))?;
        if after.is_sorted_by(|earlier, later| earlier < later) {
            return Ok(());
        }
        let mut sorted = Edges::from_slice(after);
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::invalid("a dependency is listed twice"));
        }
        Ok(())
    }

    /// `after` holds live nodes, each once.
    #[inline]
    pub(super) fn push(&mut self, work: Work, after: Edges) -> NodeIndex {
        let index = self.next_index;
        if let Some(dependents) = &mut self.dependents {
            dependents.push(Edges::new());
            after.iter().for_each(|&from| self.dependents_of(from).push(index));
        }
        if let Operation::Free(memory) = &work.operation {
            self.with_placement(|placement, nodes| placement.note_free_node(nodes, memory, index, &after));
        }
        self.slots.push(Some(Node { work, name: 0, after }));
        self.next_index += 1;
        index
    }

    /// Lets `action` change the placement while it reads the nodes.
    pub(super) fn with_placement<T>(&mut self, action: impl FnOnce(&mut Placement, &Self) -> T) -> T {
        let mut placement = mem::take(&mut self.placement);
        let result = action(&mut placement, self);
        self.placement = placement;
        result
    }

    fn remove(&mut self, index: NodeIndex) -> Result<Node> {
        if self.get(index)?.work.operation.memory().is_some() {
            return Err(Error::new(ErrorKind::NotSupported, "allocation and free nodes cannot be removed"));
        }
        self.prepare_to_lose_edges()?;
        let dependents = mem::take(self.dependents_of(index));
        let slot = self.slot(index);
        let node = self.slots[slot].take().ok_or_else(no_such_node)?;
        for &neighbour in dependents.iter().chain(&node.after) {
            self.note_lost_edge(neighbour, index);
        }
        self.empty_slots += 1;
        if self.empty_slots > (self.slots.len() / 2).max(Self::FEW_EMPTY_SLOTS) {
            self.sweep();
        }
        Ok(node)
    }

    fn note_lost_edge(&mut self, index: NodeIndex, removed: NodeIndex) {
        let slot = self.slot(index);
        let (Some(Some(node)), Some(dependents)) = (self.slots.get_mut(slot), &mut self.dependents) else {
            return;
        };
        let edges = node.after.len() + dependents[slot].len();
        if edges <= FEW_EDGES {
            node.after.retain(|other| *other != removed);
            dependents[slot].retain(|other| *other != removed);
            return;
        }
        let lost = self.untidy.entry(index).or_default();
        *lost += 1;
        if *lost > edges / 2 {
            self.untidy.remove(&index);
            self.tidy(index);
        }
    }

    #[cold]
    fn tidy_all(&mut self) {
        for index in mem::take(&mut self.untidy).into_keys() {
            self.tidy(index);
        }
    }

    /// Takes removed nodes out of a node's edges, unless it has been removed itself.
    fn tidy(&mut self, index: NodeIndex) {
        let slot = self.slot(index);
        let Some(Some(node)) = self.slots.get_mut(slot) else { return };
        let mut after = mem::take(&mut node.after);
        let mut dependents = mem::take(self.dependents_of(index));
        after.retain(|other| self.contains(*other));
        dependents.retain(|other| self.contains(*other));
        *self.dependents_of(index) = dependents;
        if let Some(node) = &mut self.slots[slot] {
            node.after = after;
        }
    }

    fn sweep(&mut self) {
        self.swept = self.iter().map(|(index, _)| index).collect();
        if let Some(dependents) = &mut self.dependents {
            let mut slots = self.slots.iter();
            dependents.retain(|_| slots.next().is_some_and(Option::is_some));
        }
        self.slots.retain(Option::is_some);
        self.empty_slots = 0;
    }

    #[inline]
    pub fn dependents(&mut self, index: NodeIndex) -> Result<&[NodeIndex]> {
        self.get(index)?;
        Ok(self.dependents_of(index))
    }

    pub fn link(&mut self, edges: &[(NodeIndex, NodeIndex)]) -> Result<()> {
        self.check_edges(edges, false)?;
        for &(from, to) in edges {
            self.dependents_of(from).push(to);
            self.get_mut(to)?.after.push(from);
        }
        Ok(())
    }

    pub fn unlink(&mut self, edges: &[(NodeIndex, NodeIndex)]) -> Result<()> {
        self.check_edges(edges, true)?;
        self.prepare_to_lose_edges()?;
        for &(from, to) in edges {
            self.dependents_of(from).retain(|other| *other != to);
            self.get_mut(to)?.after.retain(|other| *other != from);
        }
        Ok(())
    }

    /// Tells whether a node is one of `nodes` or comes before one.
    pub fn ancestry(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> impl Fn(NodeIndex) -> bool {
        let mut reached = vec![false; self.bound()];
        let mut pending = Vec::from_iter(nodes);
        while let Some(index) = pending.pop() {
            if let Some(Some(node)) = self.slots.get(self.slot(index))
                && !mem::replace(&mut reached[self.slot(index)], true)
            {
                pending.extend(&node.after);
            }
        }
        move |index| reached.get(self.slot(index)) == Some(&true)
    }

    fn prepare_to_lose_edges(&mut self) -> Result<()> {
        if self.placement.reuses_memory {
            return Err(Error::new(
                ErrorKind::NotSupported,
                "the graph's allocation nodes rely on its edges",
            ));
        }
        self.placement.order.forget_edges();
        Ok(())
    }

    fn check_edges(&mut self, edges: &[(NodeIndex, NodeIndex)], present: bool) -> Result<()> {
        let mut seen = FxHashSet::default();
        for &(from, to) in edges {
            if from == to {
                return Err(Error::invalid("a node cannot depend on itself"));
            } else if self.has_edge(from, to)? != present {
                return Err(Error::invalid(if present {
                    "there is no such edge"
                } else {
                    "the edge exists"
                }));
            } else if edges.len() > 1 && !seen.insert((from, to)) {
                return Err(Error::invalid("an edge is listed twice"));
            }
        }
        Ok(())
    }

    /// Searches the shorter side, so that building a wide fork or join is not quadratic.
    fn has_edge(&mut self, from: NodeIndex, to: NodeIndex) -> Result<bool> {
        self.get(from)?;
        let length = self.get(to)?.after.len();
        if length > FEW_EDGES && self.dependents_of(from).len() < length {
            return Ok(self.dependents_of(from).contains(&to));
        }
        Ok(self.get(to)?.after.contains(&from))
    }

    /// For a live node.
    #[inline]
    fn dependents_of(&mut self, index: NodeIndex) -> &mut Edges {
        if self.dependents.is_none() {
            self.list_dependents();
        }
        let slot = self.slot(index);
        &mut self.dependents.get_or_insert_default()[slot]
    }

    #[cold]
    fn list_dependents(&mut self) {
        let mut dependents = vec![Edges::new(); self.bound()];
        self.edges().for_each(|(from, to)| dependents[self.slot(from)].push(to));
        self.dependents = Some(dependents);
    }
}

#[cold]
fn no_such_node() -> Error {
    Error::invalid("the graph has no such node")
}
