//! An instantiated graph: its own copy of the work, which can be changed between launches.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::flat::{Flat, Origin};
use super::memory::Turnover;
use super::program::{Program, Step, Target, Turn};
use super::release::{release_after, release_on_worker};
use super::{Edges, Graph, Operation, Shared, Work};
use crate::stream::StreamOptions;
use crate::transfer::{Relay, Residence};
use crate::{Command, Device, Error, Point, Result, Stream};

pub struct Instance {
    flat: Flat,
    turns: Vec<Turn>,
    disabled: Vec<bool>,
    /// `None` after a change that could not be patched in.
    program: Option<Program>,
    /// Listed when a node is first looked up.
    positions: HashMap<Origin, usize>,
    /// The positions of the allocation and free nodes.
    memory_nodes: Vec<usize>,
    /// A launch first frees what the last one left allocated.
    pub frees_on_launch: bool,
    retained: Vec<Shared>,
    relay: Relay,
    /// For the nodes that are not on the launching stream's device.
    side_streams: SideStreams,
    /// The end of the last launch, which the next one waits for.
    last: Option<(Stream, Point)>,
}

/// Why a graph cannot update an instance.
pub enum Mismatch<T> {
    /// Names the first node whose dependencies differ, unless the number of nodes does.
    Topology(Option<Origin>),
    /// The API's own objection to the change of a node.
    Refused(Origin, T),
}

impl Instance {
    pub fn new(graph: &Graph) -> Result<Self> {
        let mut flat = Flat::of(graph)?;
        let (turns, retained) = (schedule(&flat), mem::take(&mut flat.retained));
        Ok(Self {
            program: Some(Program::encode(&flat.items, turns.iter().copied(), Target::new(None), false)?),
            disabled: vec![false; flat.items.len()],
            memory_nodes: (0..flat.items.len())
                .filter(|&at| flat.items[at].work.operation.memory().is_some())
                .collect(),
            frees_on_launch: false,
            flat,
            turns,
            positions: HashMap::new(),
            retained,
            relay: Relay::default(),
            side_streams: SideStreams::default(),
            last: None,
        })
    }

    pub fn has_memory_nodes(&self) -> bool {
        !self.memory_nodes.is_empty()
    }

    pub fn work(&mut self, node: Origin) -> Result<&Work> {
        self.position(node).map(|position| &self.flat.items[position].work)
    }

    /// Changes a node from the next launch on. It must remain of the same sort, and is not a child.
    pub fn set(&mut self, node: Origin, work: Work) -> Result<()> {
        self.position(node).map(|position| self.replace(position, work))
    }

    pub fn is_enabled(&mut self, node: Origin) -> Result<bool> {
        self.position(node).map(|position| !self.disabled[position])
    }

    /// A disabled node does nothing, and still orders the nodes around it.
    pub fn set_enabled(&mut self, node: Origin, enabled: bool) -> Result<()> {
        let position = self.position(node)?;
        if mem::replace(&mut self.disabled[position], !enabled) == enabled {
            self.program = None;
        }
        Ok(())
    }

    /// Takes the work of every node from a graph of the same shape, or changes nothing. `check` sees each node's
    /// old and new work, and must refuse a change of sort.
    pub fn update<T>(
        &mut self,
        graph: &Graph,
        check: impl Fn(&Work, &Work) -> Option<T>,
    ) -> Result<Option<Mismatch<T>>> {
        let mut new = Flat::of(graph)?;
        if new.items.len() != self.flat.items.len() {
            return Ok(Some(Mismatch::Topology(None)));
        }
        let retained = mem::take(&mut new.retained);
        let mismatch = self.adopt(new, 0, 0, check);
        if mismatch.is_none() {
            let old = mem::replace(&mut self.retained, retained);
            self.release(old);
        }
        Ok(mismatch)
    }

    /// As [`update`](Self::update), for the contents of one child node.
    pub fn update_child<T>(
        &mut self,
        node: Origin,
        graph: &Graph,
        check: impl Fn(&Work, &Work) -> Option<T>,
    ) -> Result<Option<Mismatch<T>>> {
        let (position, mut new) = (self.position(node)?, Flat::of_child(graph, node)?);
        if new.items[0].span != self.flat.items[position].span {
            return Ok(Some(Mismatch::Topology(None)));
        }
        let mut retained = mem::take(&mut new.retained);
        let mismatch = self.adopt(new, position, 1, check);
        if mismatch.is_none() {
            retained.retain(|new| !self.retained.iter().any(|old| Arc::ptr_eq(old, new)));
            self.retained.extend(retained);
        }
        Ok(mismatch)
    }

    /// Drops objects after the launches so far. That may run the program's code, and our caller holds a lock.
    fn release(&self, objects: Vec<Shared>) {
        match self.last {
            _ if objects.is_empty() => {}
            Some((_, end)) => release_on_worker(end, objects),
            None => _ = crate::workers::run(move || drop(objects)),
        }
    }

    /// Pairs the items of `new`, from `first` on, with ours that are `offset` further.
    fn adopt<T>(
        &mut self,
        new: Flat,
        offset: usize,
        first: usize,
        check: impl Fn(&Work, &Work) -> Option<T>,
    ) -> Option<Mismatch<T>> {
        for (position, item) in new.items.iter().enumerate().skip(first) {
            let old = &self.flat.items[offset + position];
            if let Some(objection) = check(&old.work, &item.work) {
                return Some(Mismatch::Refused(item.origin, objection));
            } else if old.span != item.span
                || self.flat.distances(offset + position) != new.distances(position)
            {
                return Some(Mismatch::Topology(Some(item.origin)));
            }
        }
        for (position, item) in new.items.into_iter().enumerate().skip(first) {
            self.replace(offset + position, item.work);
        }
        None
    }

    fn replace(&mut self, position: usize, work: Work) {
        let old = mem::replace(&mut self.flat.items[position].work, work).operation;
        let new = &self.flat.items[position].work.operation;
        let unchanged =
            matches!((&old, new), (Operation::Kernel(old), Operation::Kernel(new)) if old.is_same(new));
        if !unchanged && !self.disabled[position] {
            // Whatever makes a patch fail is reported by the launch that encodes anew.
            self.program.take_if(|program| !program.patch(position, &old, new).unwrap_or(false));
        }
    }

    fn position(&mut self, node: Origin) -> Result<usize> {
        if self.positions.is_empty() {
            // In reverse, so that a child's first item wins over its last.
            self.positions
                .extend(self.flat.items.iter().enumerate().rev().map(|(at, item)| (item.origin, at)));
        }
        self.positions
            .get(&node)
            .copied()
            .ok_or_else(|| Error::invalid("the node is not part of the instance"))
    }

    /// Does whatever the next launch on `stream` would have to before it could start.
    pub fn upload(&mut self, stream: Stream) -> Result<()> {
        let memory = self.memory_operations().filter_map(Operation::memory);
        memory.filter(|(_, allocates)| *allocates).try_for_each(|(memory, _)| memory.provide_pages())?;
        self.prepare(stream)
    }

    fn memory_operations(&self) -> impl Iterator<Item = &Operation> {
        self.memory_nodes.iter().map(|&position| &self.flat.items[position].work.operation)
    }

    fn prepare(&mut self, stream: Stream) -> Result<()> {
        let target = Target::new(Some(stream));
        if !self.program.as_ref().is_some_and(|program| program.suits(target)) {
            let enabled = self.turns.iter().copied().filter(|turn| !self.disabled[turn.position as usize]);
            self.program = Some(Program::encode(&self.flat.items, enabled, target, true)?);
        }
        Ok(())
    }

    /// Runs after the stream's earlier work and the instance's earlier launches. A stream that is capturing gets
    /// a child node instead. Returns the point at which the last copy to pageable memory, if any, has arrived.
    pub fn launch(&mut self, stream: Stream) -> Result<Option<Point>> {
        if stream.is_diverted() {
            let child =
                |parent: &Graph, _: &_| Ok(Operation::Child(self.to_graph().copy_into(parent)?).into());
            return stream.capture_work(child).map(|()| None);
        }
        self.prepare(stream)?;
        let mut turnover = Turnover::begin(self.memory_operations(), self.frees_on_launch, stream)?;
        if let Some((_, end)) = self.last.filter(|(last, _)| *last != stream) {
            stream.submit(Command::Wait(end))?;
        }
        let mut current = stream;
        // Even a launch that failed half-way has packets in flight.
        let replayed = self.replay(stream, &mut current);
        let end = hop(current, stream).and_then(|stream| {
            stream.encode(|encoder| {
                self.program.iter().flat_map(Program::store).for_each(|store| encoder.keep(store.clone()));
                encoder.point()
            })
        });
        match end {
            Ok(end) => (self.last, turnover.end) = (Some((stream, end)), Some((stream, end))),
            // Nothing will tell when the packets have completed.
            Err(_) => mem::forget(self.program.as_ref().and_then(Program::store).cloned()),
        }
        replayed.and_then(|arrival| end.map(|_| arrival))
    }

    fn replay(&mut self, stream: Stream, current: &mut Stream) -> Result<Option<Point>> {
        let Self { flat, program: Some(program), relay, side_streams, .. } = self else { return Ok(None) };
        let mut arrival = None;
        for step in &program.steps {
            let device = match step {
                Step::Packets { device, .. } => Some(*device),
                Step::Submit { position, .. } => flat.items[*position].work.operation.device(),
            };
            let moves = device.filter(|&device| device != current.device());
            if let Some(device) = moves {
                let next = if device == stream.device() { stream } else { side_streams.on(device)? };
                *current = hop(*current, next)?;
            }
            match *step {
                // SAFETY: `launch` has the stream keep the store.
                Step::Packets { ref range, .. } => unsafe { program.publish(range.clone(), *current) }?,
                Step::Submit { position, overlaps } => match &flat.items[position].work.operation {
                    Operation::Kernel(launch) => launch.submit(*current, overlaps && moves.is_none())?,
                    Operation::Copy(copy) => {
                        relay.submit(&copy.resume()?, *current)?;
                        if copy.residences[0] == Residence::Pageable {
                            arrival = Some(current.point()?);
                        }
                    }
                    Operation::Fill(fill) => current.submit(Command::Fill(&fill.resume()?))?,
                    Operation::Task(task) => task.submit(*current)?,
                    Operation::Empty | Operation::Child(_) | Operation::Allocate(_) | Operation::Free(_) => {}
                },
            }
        }
        Ok(arrival)
    }

    /// The instance as it now is.
    fn to_graph(&self) -> Arc<Graph> {
        let graph = Graph::new();
        let mut nodes = graph.lock();
        for (position, item) in self.flat.items.iter().enumerate() {
            let work = if self.disabled[position] { Operation::Empty.into() } else { item.work.clone() };
            nodes.push(work, self.flat.dependencies(position).map(|from| from as u32).collect::<Edges>());
        }
        nodes.retained.extend(self.retained.iter().map(|objects| (objects.clone(), 1)));
        drop(nodes);
        graph
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if !self.retained.is_empty() || !self.side_streams.0.is_empty() {
            let kept = (mem::take(&mut self.retained), mem::take(&mut self.side_streams));
            release_after(self.last.map(|(_, end)| end), kept);
        }
    }
}

/// Gives each item that does work the first level after all that it depends on.
fn schedule(flat: &Flat) -> Vec<Turn> {
    let (mut ends, mut turns) = (Vec::with_capacity(flat.items.len()), Vec::with_capacity(flat.items.len()));
    for (position, item) in flat.items.iter().enumerate() {
        let level = flat.dependencies(position).map(|from| ends[from]).max().unwrap_or(0);
        // An empty operation with a note is a copy of nothing, which an update may give something to do.
        let idle = match &item.work.operation {
            Operation::Empty => item.work.note.is_none(),
            Operation::Child(_) | Operation::Allocate(_) | Operation::Free(_) => true,
            _ => false,
        };
        ends.push(level + u32::from(!idle));
        turns.extend((!idle).then_some(Turn { position: position as u32, level }));
    }
    turns.sort_by_key(|turn| turn.level);
    turns
}

/// Makes `to` wait for the work of `from`.
fn hop(from: Stream, to: Stream) -> Result<Stream> {
    if from != to {
        to.submit(Command::Wait(from.fork()?))?;
    }
    Ok(to)
}

#[derive(Default)]
struct SideStreams(Vec<Stream>);

impl SideStreams {
    fn on(&mut self, device: &'static Device) -> Result<Stream> {
        // Resetting a device destroys its streams.
        self.0.retain(|stream| stream.is_live());
        match self.0.iter().find(|stream| stream.device() == device) {
            Some(&stream) => Ok(stream),
            None => Stream::new(device, StreamOptions::default()).inspect(|&stream| self.0.push(stream)),
        }
    }
}

impl Drop for SideStreams {
    fn drop(&mut self) {
        self.0.iter().for_each(|stream| _ = stream.destroy());
    }
}
