//! A graph as its owner edits it. An edit that fails changes nothing. Cycles are allowed until instantiation.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use super::{Operation, Origin, Retained, Work};
use crate::sync::{Mutex, MutexGuard, rank};
use crate::{Error, ErrorKind, Result};

/// Counts nodes in the order that they were added. A removed node's index is never used again.
pub type NodeIndex = u32;
pub type Edges = SmallVec<[NodeIndex; 4]>;

/// Copying, flattening and dropping a graph all recurse into its children.
const MAX_NESTING: usize = 256;

pub struct Graph {
    /// Unique in the life of the process.
    pub serial: u64,
    /// The serial of the graph that this one was copied from, and its bound then. Their nodes have the same indices.
    copied_from: Option<(u64, usize)>,
    /// The number of graphs around it.
    pub depth: usize,
    nodes: Mutex<Nodes, { rank::GRAPH }>,
}

#[derive(Default)]
pub struct Nodes {
    slots: Vec<Option<Node>>,
    /// The edges by their source. Capture and instantiation never need them, so they are listed on first use.
    dependents: Option<Vec<Edges>>,
    /// The API's handle for the graph, or 0.
    pub name: usize,
    /// Objects that live as long as the graph, its copies, and their instances and launches; each with a count.
    pub retained: Vec<(Retained, u64)>,
    /// The latest free node of each address.
    pub(super) last_frees: BTreeMap<usize, NodeIndex>,
    /// Two allocation nodes have the same address, which is sound only while the edges between them stay.
    pub(super) reuses_memory: bool,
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

    fn with(nodes: Nodes, copied_from: Option<(u64, usize)>, depth: usize) -> Arc<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { serial, copied_from, depth, nodes: Mutex::new(nodes) })
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, Nodes, { rank::GRAPH }> {
        self.nodes.lock()
    }

    /// Whether the node of `original`'s index was copied from it.
    pub fn has_copy_of(&self, original: Origin) -> bool {
        self.copied_from
            .is_some_and(|(serial, bound)| serial == original.graph && (original.index as usize) < bound)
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
            retained: nodes.retained.clone(),
            ..Nodes::default()
        };
        Ok(Self::with(copy, Some((self.serial, nodes.bound())), depth))
    }
}

impl Nodes {
    #[inline]
    pub fn contains(&self, index: NodeIndex) -> bool {
        self.slots.get(index as usize).is_some_and(Option::is_some)
    }

    pub fn get(&self, index: NodeIndex) -> Result<&Node> {
        self.slots.get(index as usize).and_then(Option::as_ref).ok_or_else(no_such_node)
    }

    pub fn get_mut(&mut self, index: NodeIndex) -> Result<&mut Node> {
        self.slots.get_mut(index as usize).and_then(Option::as_mut).ok_or_else(no_such_node)
    }

    /// In the order that they were added.
    pub fn iter(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        (0..).zip(&self.slots).filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.slots.iter_mut().flatten()
    }

    /// Each as its source and its target.
    pub fn edges(&self) -> impl Iterator<Item = (NodeIndex, NodeIndex)> {
        self.iter().flat_map(|(to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    /// Every index is below this.
    pub fn bound(&self) -> usize {
        self.slots.len()
    }

    pub fn add(&mut self, work: Work, after: &[NodeIndex]) -> Result<NodeIndex> {
        self.check_dependencies(after).map(|()| self.push(work, Edges::from_slice(after)))
    }

    pub fn check_dependencies(&self, after: &[NodeIndex]) -> Result<()> {
        after.iter().try_for_each(|&from| self.get(from).map(drop))?;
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
        let index = self.slots.len() as NodeIndex;
        if let Some(dependents) = &mut self.dependents {
            after.iter().for_each(|&from| dependents[from as usize].push(index));
            dependents.push(Edges::new());
        }
        if let Operation::Free(memory) = &work.operation {
            self.last_frees.insert(memory.address, index);
        }
        self.slots.push(Some(Node { work, name: 0, after }));
        index
    }

    /// Removes a node and its edges.
    pub fn remove(&mut self, index: NodeIndex) -> Result<Node> {
        self.get(index)?;
        self.check_may_lose_edges()?;
        for to in mem::take(&mut self.all_dependents()[index as usize]) {
            self.get_mut(to)?.after.retain(|from| *from != index);
        }
        let node = self.slots[index as usize].take().ok_or_else(no_such_node)?;
        node.after.iter().for_each(|&from| self.all_dependents()[from as usize].retain(|to| *to != index));
        Ok(node)
    }

    pub fn dependents(&mut self, index: NodeIndex) -> Result<&[NodeIndex]> {
        self.get(index)?;
        Ok(&self.all_dependents()[index as usize])
    }

    pub fn link(&mut self, edges: &[(NodeIndex, NodeIndex)]) -> Result<()> {
        self.check_edges(edges, false)?;
        for &(from, to) in edges {
            self.all_dependents()[from as usize].push(to);
            self.get_mut(to)?.after.push(from);
        }
        Ok(())
    }

    pub fn unlink(&mut self, edges: &[(NodeIndex, NodeIndex)]) -> Result<()> {
        self.check_edges(edges, true)?;
        self.check_may_lose_edges()?;
        for &(from, to) in edges {
            self.all_dependents()[from as usize].retain(|other| *other != to);
            self.get_mut(to)?.after.retain(|other| *other != from);
        }
        Ok(())
    }

    /// For each index, whether it is one of `nodes` or comes before one.
    pub fn ancestry(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.bound()], Vec::from_iter(nodes));
        while let Some(index) = pending.pop() {
            if let Some(Some(node)) = self.slots.get(index as usize)
                && !mem::replace(&mut reached[index as usize], true)
            {
                pending.extend(&node.after);
            }
        }
        reached
    }

    fn check_may_lose_edges(&self) -> Result<()> {
        match self.reuses_memory {
            true => {
                Err(Error::new(ErrorKind::NotSupported, "the graph's allocation nodes rely on its edges"))
            }
            false => Ok(()),
        }
    }

    fn check_edges(&mut self, edges: &[(NodeIndex, NodeIndex)], present: bool) -> Result<()> {
        let mut seen = HashSet::new();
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
        if self.dependents(from)?.len() < self.get(to)?.after.len() {
            Ok(self.dependents(from)?.contains(&to))
        } else {
            Ok(self.get(to)?.after.contains(&from))
        }
    }

    fn all_dependents(&mut self) -> &mut Vec<Edges> {
        let listed = self.dependents.take().unwrap_or_else(|| {
            let mut dependents = vec![Edges::new(); self.bound()];
            self.edges().for_each(|(from, to)| dependents[from as usize].push(to));
            dependents
        });
        self.dependents.insert(listed)
    }
}

#[cold]
fn no_such_node() -> Error {
    Error::invalid("the graph has no such node")
}
