//! An instantiated graph: its own copy of the work, which can be changed between launches.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::flat::{Flat, Origin};
use super::program::{Program, Step, Turn};
use super::{Edges, Graph, Operation, Shared, Work};
use crate::stream::StreamOptions;
use crate::transfer::Relay;
use crate::{Command, Device, Error, Point, Result, Stream, workers};

pub struct Instance {
    flat: Flat,
    turns: Vec<Turn>,
    disabled: Vec<bool>,
    /// `None` after a change that could not be patched in.
    program: Option<Program>,
    /// Listed when a node is first looked up.
    positions: HashMap<Origin, usize>,
    retained: Option<Arc<Vec<Shared>>>,
    relay: Relay,
    /// For the nodes that are not on the launching stream's device.
    side_streams: Vec<Stream>,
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
            program: Some(Program::encode(&flat.items, turns.iter().copied(), false)?),
            disabled: vec![false; flat.items.len()],
            flat,
            turns,
            positions: HashMap::new(),
            retained: (!retained.is_empty()).then(|| Arc::new(retained)),
            relay: Relay::default(),
            side_streams: Vec::new(),
            last: None,
        })
    }

    /// The work of every node, and of the nodes of its children.
    pub fn works(&self) -> impl Iterator<Item = &Work> {
        self.flat.items.iter().map(|item| &item.work)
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
            self.retained = (!retained.is_empty()).then(|| Arc::new(retained));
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
        if mismatch.is_none() && !retained.is_empty() {
            let old = self.retained.iter().flat_map(|old| old.iter());
            let kept: Vec<_> =
                old.filter(|old| !retained.iter().any(|new| Arc::ptr_eq(old, new))).cloned().collect();
            retained.extend(kept);
            self.retained = Some(Arc::new(retained));
        }
        Ok(mismatch)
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

    /// Encodes whatever the next launch would have to.
    pub fn prepare(&mut self) -> Result<()> {
        if self.program.is_none() {
            let enabled = self.turns.iter().copied().filter(|turn| !self.disabled[turn.position as usize]);
            self.program = Some(Program::encode(&self.flat.items, enabled, true)?);
        }
        Ok(())
    }

    /// Runs after the stream's earlier work and the instance's earlier launches. A stream that is capturing gets
    /// a child node instead.
    pub fn launch(&mut self, stream: Stream) -> Result<()> {
        if stream.is_diverted() {
            return stream
                .capture_work(|parent| Ok(Operation::Child(self.to_graph().copy_into(parent)?).into()));
        }
        self.prepare()?;
        if let Some((_, end)) = self.last.filter(|(last, _)| *last != stream) {
            stream.submit(Command::Wait(end))?;
        }
        let mut current = stream;
        // Even a launch that failed half-way has packets in flight.
        let replayed = self.replay(stream, &mut current);
        let end = hop(current, stream).and_then(|stream| {
            stream.encode(|encoder| {
                self.program.iter().flat_map(Program::store).for_each(|store| encoder.keep(store.clone()));
                self.retained.iter().for_each(|objects| encoder.keep(objects.clone()));
                encoder.point()
            })
        });
        match end {
            Ok(end) => self.last = Some((stream, end)),
            // Nothing will tell when the packets have completed.
            Err(_) => mem::forget(self.program.as_ref().and_then(Program::store).cloned()),
        }
        replayed.and(end.map(drop))
    }

    fn replay(&mut self, stream: Stream, current: &mut Stream) -> Result<()> {
        let Self { flat, program: Some(program), relay, side_streams, .. } = self else { return Ok(()) };
        for step in &program.steps {
            let device = match step {
                Step::Packets { device, .. } => Some(*device),
                Step::Submit { position, .. } => flat.items[*position].work.operation.device(),
            };
            let moves = device.filter(|&device| device != current.device());
            if let Some(device) = moves {
                let next =
                    if device == stream.device() { stream } else { side_stream(side_streams, device)? };
                *current = hop(*current, next)?;
            }
            match *step {
                // SAFETY: `launch` has the stream keep the store.
                Step::Packets { ref range, .. } => unsafe { program.publish(range.clone(), *current) }?,
                Step::Submit { position, overlaps } => match &flat.items[position].work.operation {
                    Operation::Kernel(launch) => launch.submit(*current, overlaps && moves.is_none())?,
                    Operation::Copy(copy) => relay.submit(copy, *current)?,
                    Operation::Fill(fill) => fill.submit(*current)?,
                    Operation::Task(task) => task.submit(*current)?,
                    Operation::Empty | Operation::Child(_) => {}
                },
            }
        }
        Ok(())
    }

    /// The instance as it now is.
    fn to_graph(&self) -> Arc<Graph> {
        let graph = Graph::new();
        let mut nodes = graph.lock();
        for (position, item) in self.flat.items.iter().enumerate() {
            let work = if self.disabled[position] { Operation::Empty.into() } else { item.work.clone() };
            nodes.push(work, self.flat.dependencies(position).map(|from| from as u32).collect::<Edges>());
        }
        nodes.retained.extend(self.retained.iter().map(|objects| (objects.clone() as Shared, 1)));
        drop(nodes);
        graph
    }
}

impl Drop for Instance {
    /// A stream lets go of what it keeps only when somebody looks at it, and the program may never do so again.
    fn drop(&mut self) {
        let unfinished =
            |end: &Point| self.retained.is_some() && end.is_reached().is_ok_and(|reached| !reached);
        let (end, streams) =
            (self.last.map(|(_, end)| end).filter(unfinished), mem::take(&mut self.side_streams));
        if end.is_some() || !streams.is_empty() {
            _ = workers::run(move || {
                _ = end.map(Point::wait);
                streams.into_iter().for_each(|stream| _ = stream.destroy());
            });
        }
    }
}

/// Gives each item that does work the first level after all that it depends on.
fn schedule(flat: &Flat) -> Vec<Turn> {
    let (mut ends, mut turns) = (Vec::with_capacity(flat.items.len()), Vec::with_capacity(flat.items.len()));
    for (position, item) in flat.items.iter().enumerate() {
        let level = flat.dependencies(position).map(|from| ends[from]).max().unwrap_or(0);
        // An empty operation with a note is a copy of nothing, which an update may give something to do.
        let idle =
            matches!(item.work, Work { operation: Operation::Empty | Operation::Child(_), note: None });
        ends.push(level + u32::from(!idle));
        turns.extend((!idle).then_some(Turn { position: position as u32, level }));
    }
    turns.sort_by_key(|turn| turn.level);
    turns
}

/// Makes `to` wait for the work of `from`.
fn hop(from: Stream, to: Stream) -> Result<Stream> {
    if from != to {
        to.submit(Command::Wait(from.mark(false)?.point))?;
    }
    Ok(to)
}

fn side_stream(streams: &mut Vec<Stream>, device: &'static Device) -> Result<Stream> {
    // Resetting a device destroys its streams.
    streams.retain(|stream| stream.is_live());
    match streams.iter().find(|stream| stream.device() == device) {
        Some(&stream) => Ok(stream),
        None => Stream::new(device, StreamOptions::default()).inspect(|&stream| streams.push(stream)),
    }
}
