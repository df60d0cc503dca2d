//! A graph and its children as one list, in which each node comes after all that it depends on.
//!
//! A child graph becomes its own node, then its contents, then an empty node that follows them all. The order
//! depends only on the edges and on the order of adding, so two graphs that were built alike pair up by position.

use std::ops::Range;

use super::{Graph, NodeIndex, Nodes, Operation, Retained, Work};
use crate::{Error, Result};

/// A node of some graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The graph's serial.
    pub graph: u64,
    pub index: NodeIndex,
}

pub struct Item {
    /// For a child, the graph is an empty one: the original may be edited or dropped.
    pub work: Work,
    pub origin: Origin,
    /// For a child, the number of items after it that are part of it.
    pub span: u32,
    edges: Range<u32>,
}

#[derive(Default)]
pub struct Flat {
    pub items: Vec<Item>,
    /// How many places back each dependency is. Sorted within an item.
    distances: Vec<u32>,
    pub retained: Vec<Retained>,
}

impl Flat {
    pub fn of(graph: &Graph) -> Result<Self> {
        let mut flat = Self::default();
        flat.append(graph, None)?;
        Ok(flat)
    }

    /// The items that `graph` would have as a child node with no dependencies.
    pub fn of_child(graph: &Graph, origin: Origin) -> Result<Self> {
        let mut flat = Self::default();
        flat.append_child(graph, origin, [])?;
        Ok(flat)
    }

    pub fn distances(&self, position: usize) -> &[u32] {
        let Range { start, end } = self.items[position].edges;
        &self.distances[start as usize..end as usize]
    }

    pub fn dependencies(&self, position: usize) -> impl Iterator<Item = usize> {
        self.distances(position).iter().map(move |&distance| position - distance as usize)
    }

    /// The roots come after `entry`.
    fn append(&mut self, graph: &Graph, entry: Option<u32>) -> Result<()> {
        let nodes = graph.lock();
        self.retained.extend(nodes.retained.iter().map(|(object, _)| object.clone()));
        let order = sorted(&nodes)?;
        let mut positions = vec![0; nodes.bound()];
        self.items.reserve(order.len());
        self.distances.reserve(order.len());
        for index in order {
            let node = nodes.get(index)?;
            let origin = Origin { graph: graph.serial, index };
            let after = node.dependencies().iter().map(|&from| positions[nodes.slot(from)]);
            let after = after.chain(entry.filter(|_| node.dependencies().is_empty()));
            positions[nodes.slot(index)] = match &node.work.operation {
                Operation::Child(child) => self.append_child(child, origin, after.collect::<Vec<_>>())?,
                _ => self.push(node.work.clone(), origin, after),
            };
        }
        Ok(())
    }

    fn append_child(
        &mut self,
        child: &Graph,
        origin: Origin,
        after: impl IntoIterator<Item = u32>,
    ) -> Result<u32> {
        let entry = self.push(Operation::Child(Graph::new()).into(), origin, after);
        self.append(child, Some(entry))?;
        let exit = self.push(Operation::Empty.into(), origin, entry..self.items.len() as u32);
        self.items[entry as usize].span = exit - entry;
        Ok(exit)
    }

    #[inline]
    fn push(&mut self, work: Work, origin: Origin, after: impl IntoIterator<Item = u32>) -> u32 {
        let position = self.items.len() as u32;
        let start = self.distances.len();
        self.distances.extend(after.into_iter().map(|from| position - from));
        if self.distances.len() > start + 1 {
            self.distances[start..].sort_unstable();
        }
        self.items.push(Item { work, origin, span: 0, edges: start as u32..self.distances.len() as u32 });
        position
    }
}

/// The nodes, breadth first from the roots.
fn sorted(nodes: &Nodes) -> Result<Vec<NodeIndex>> {
    // The dependents of the node in slot `n` will be `targets[ends[n - 1]..ends[n]]`.
    let mut ends = vec![0; nodes.bound()];
    nodes.edges().for_each(|(from, _)| ends[nodes.slot(from)] += 1);
    let edges = ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
    let mut targets = vec![0; edges];
    let mut awaited = vec![0; nodes.bound()];
    let mut order = Vec::with_capacity(nodes.bound());
    let mut count = 0;
    for (index, node) in nodes.iter() {
        for &from in node.dependencies() {
            targets[ends[nodes.slot(from)]] = index;
            ends[nodes.slot(from)] += 1;
        }
        awaited[nodes.slot(index)] = node.dependencies().len();
        order.extend(node.dependencies().is_empty().then_some(index));
        count += 1;
    }
    for next in 0..count {
        let from = nodes.slot(*order.get(next).ok_or_else(|| Error::invalid("the graph has a cycle"))?);
        for &to in &targets[from.checked_sub(1).map_or(0, |before| ends[before])..ends[from]] {
            awaited[nodes.slot(to)] -= 1;
            order.extend((awaited[nodes.slot(to)] == 0).then_some(to));
        }
    }
    Ok(order)
}
