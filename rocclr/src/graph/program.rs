//! An instance's work, encoded: runs of ready packets, and between them whatever must be submitted at each launch.
//!
//! Nodes run level by level. Only the first packet of a level has the barrier bit, so a level's kernels overlap on
//! one ring, and no edge costs a signal.

use std::ops::Range;
use std::sync::Arc;

use platform_pal::hsa::{Packet, Scope};
use smallvec::SmallVec;

use super::flat::Item;
use super::store::{Cursor, Store};
use super::{KernelLaunch, Operation};
use crate::program::Environment;
use crate::transfer::Blit;
use crate::{Arguments, Device, Geometry, Kernel, Result, Stream, activity};

/// An item that does work, in the order of running.
#[derive(Clone, Copy)]
pub struct Turn {
    pub position: u32,
    pub level: u32,
}

pub enum Step {
    Packets {
        device: &'static Device,
        range: Range<usize>,
    },
    /// `overlaps` if it need not wait for the step before it.
    Submit {
        position: usize,
        overlaps: bool,
    },
}

pub struct Program {
    pub steps: Vec<Step>,
    packets: Vec<Packet>,
    /// The packets of each item.
    owned: Vec<Range<u32>>,
    cursor: Option<Cursor>,
    /// Some packet reads or writes memory that is not its GPU's own.
    crosses_bus: bool,
    target: Target,
    /// Some kernel wants a stream's services, and so is encoded for one stream alone.
    follows_stream: bool,
}

/// What a program is encoded for.
#[derive(Clone, Copy)]
pub struct Target {
    /// `None` until the first launch.
    stream: Option<Stream>,
    /// Tracers see only what is submitted.
    observed: bool,
}

/// What ahead-of-time encoding makes of a node.
struct Dispatches {
    device: &'static Device,
    crosses_bus: bool,
}

/// One launch that is ready to be encoded.
struct Dispatch<'a> {
    kernel: &'a Arc<Kernel>,
    geometry: &'a Geometry,
    arguments: Arguments<'a>,
    environment: Environment,
}

impl Target {
    #[inline]
    pub fn new(stream: Option<Stream>) -> Self {
        Self { stream, observed: activity::is_observed() }
    }

    /// Hands `each` the launches that make up an operation. `None` if it has to be submitted instead.
    #[inline]
    fn dispatches(self, operation: &Operation, mut each: impl FnMut(Dispatch)) -> Result<Option<Dispatches>> {
        let Some(device) = operation.device().filter(|_| !self.observed) else { return Ok(None) };
        let mut each_blit = |blit: &Blit| {
            let (kernel, geometry) = (blit.kernel, &blit.geometry);
            each(Dispatch {
                kernel,
                geometry,
                arguments: blit.arguments(),
                environment: Environment::default(),
            });
            Ok(())
        };
        let crosses_bus = match operation {
            Operation::Kernel(launch) => {
                let Some(environment) = self.environment(launch)? else { return Ok(None) };
                let (kernel, geometry) = (&launch.kernel, &launch.geometry);
                each(Dispatch { kernel, geometry, arguments: launch.arguments(), environment });
                false
            }
            Operation::Fill(fill) => {
                let fill = fill.resume()?;
                if !fill.allocation().share_with(device)? {
                    return Ok(None);
                }
                device.blitter()?.fill(&fill, each_blit).map(|()| false)?
            }
            Operation::Copy(copy) => match copy.resume()? {
                copy if copy.blits(device, &mut each_blit)? => copy.leaves(device),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Dispatches { device, crosses_bus }))
    }

    /// `None` if the launch needs more than a fixed packet: another queue, a stack of the size that the device has
    /// at the time, or its output printed afterwards.
    #[inline]
    fn environment(self, launch: &KernelLaunch) -> Result<Option<Environment>> {
        let kernel = &launch.kernel;
        if launch.cooperative {
            return kernel.check_cooperative(&launch.geometry, launch.arguments()).map(|_| None);
        } else if kernel.metadata.uses_dynamic_stack {
            return Ok(None);
        } else if !kernel.needs_environment() {
            return Ok(Some(Environment::default()));
        }
        let stream = self.stream.filter(|stream| stream.device() == kernel.device());
        let environment = stream.map(|stream| stream.environment_of(kernel)).transpose()?;
        Ok(environment.filter(|environment| environment.printf == 0))
    }
}

#[inline]
fn follows_stream(operation: &Operation) -> bool {
    matches!(operation, Operation::Kernel(launch) if launch.kernel.needs_environment())
}

impl Dispatch<'_> {
    /// `None` if the store is full.
    #[inline]
    fn encode(self, cursor: &mut Option<Cursor>) -> Option<Packet> {
        let kernargs = cursor.as_mut()?.allocate(self.kernel)?;
        // SAFETY: the space has the kernel's layout, and the launch was checked when its node was made.
        let dispatch =
            unsafe { self.kernel.encode(self.geometry, self.arguments, &self.environment, kernargs) };
        Some(Packet::dispatch(&dispatch).fenced(Scope::Agent, Scope::Agent))
    }
}

impl Program {
    /// With `spare`, leaves room to change every node once more.
    pub fn encode(
        items: &[Item],
        turns: impl Iterator<Item = Turn> + Clone,
        target: Target,
        spare: bool,
    ) -> Result<Self> {
        let (mut bytes, mut count, mut home, mut follows) = (0, 0, None, false);
        for turn in turns.clone() {
            let operation = &items[turn.position as usize].work.operation;
            let measure =
                |dispatch: Dispatch| (bytes, count) = (bytes + Cursor::bytes_for(dispatch.kernel), count + 1);
            home = home.or(target.dispatches(operation, measure)?.map(|found| found.device));
            follows |= follows_stream(operation);
        }
        let mut program = Self {
            target,
            follows_stream: follows,
            steps: Vec::new(),
            packets: Vec::with_capacity(count),
            owned: vec![0..0; items.len()],
            cursor: home.map(|device| Cursor::new(device, bytes << u32::from(spare))).transpose()?,
            crosses_bus: false,
        };
        let (mut level, mut opened, mut submitted) = (0, false, Vec::new());
        for turn in turns {
            if turn.level != level {
                program.close_level(items, &mut submitted, opened);
                (level, opened) = (turn.level, false);
            }
            match program.append(items, turn.position as usize, opened)? {
                true => opened = true,
                false => submitted.push(turn.position as usize),
            }
        }
        program.close_level(items, &mut submitted, opened);
        Ok(program)
    }

    /// False if the item cannot be encoded ahead of time. `overlaps` if its level already has packets.
    #[inline]
    fn append(&mut self, items: &[Item], position: usize, overlaps: bool) -> Result<bool> {
        let (start, packets, cursor) = (self.packets.len(), &mut self.packets, &mut self.cursor);
        let found = self.target.dispatches(&items[position].work.operation, |dispatch| {
            packets.push(dispatch.encode(cursor).expect("the store was sized for every node").unordered());
        })?;
        let Some(Dispatches { device, crosses_bus }) = found else { return Ok(false) };
        let end = self.packets.len();
        self.owned[position] = start as u32..end as u32;
        self.crosses_bus |= crosses_bus;
        let continues = match self.steps.last_mut() {
            Some(Step::Packets { device: last, range }) if *last == device => {
                range.end = end;
                true
            }
            _ => {
                self.steps.push(Step::Packets { device, range: start..end });
                false
            }
        };
        if !(continues && overlaps) {
            self.packets[start] = self.packets[start].ordered();
        }
        Ok(true)
    }

    /// Puts the level's other items after its packets, which therefore never wait for them.
    #[inline]
    fn close_level(&mut self, items: &[Item], submitted: &mut Vec<usize>, mut overlaps: bool) {
        for position in submitted.drain(..) {
            self.steps.push(Step::Submit { position, overlaps });
            overlaps = matches!(items[position].work.operation, Operation::Kernel(_));
        }
    }

    /// Replaces the packets of the item that did `old`. False if the program has to be encoded anew.
    pub fn patch(&mut self, position: usize, old: &Operation, new: &Operation) -> Result<bool> {
        let (mut fresh, cursor) = (SmallVec::<[_; 3]>::new(), &mut self.cursor);
        let found = self.target.dispatches(new, |dispatch| fresh.push(dispatch.encode(cursor)))?;
        let Range { start, end } = self.owned[position];
        let packets = &mut self.packets[start as usize..end as usize];
        if fresh.len() != packets.len() || fresh.contains(&None) || old.device() != new.device() {
            return Ok(false);
        }
        for (packet, fresh) in packets.iter_mut().zip(fresh.into_iter().flatten()) {
            *packet = if packet.is_ordered() { fresh } else { fresh.unordered() };
        }
        self.crosses_bus |= found.is_some_and(|found| found.crosses_bus);
        self.follows_stream |= follows_stream(new);
        Ok(true)
    }

    #[inline]
    pub fn suits(&self, target: Target) -> bool {
        self.target.observed == target.observed
            && (!self.follows_stream || self.target.stream == target.stream)
    }

    pub fn store(&self) -> Option<&Arc<Store>> {
        self.cursor.as_ref().map(|cursor| &cursor.store)
    }

    /// Copies a run of packets into the stream's ring.
    ///
    /// # Safety
    /// The [`store`](Self::store) must live until they complete.
    pub unsafe fn publish(&self, range: Range<usize>, stream: Stream) -> Result<()> {
        let mut rest = &self.packets[range];
        let mut first = true;
        while !rest.is_empty() {
            stream.encode(|encoder| {
                // The host may have written its memory since the last launch.
                if first && self.crosses_bus {
                    encoder.acquire_next();
                }
                let (mut batch, after) = rest.split_at(rest.len().min(encoder.batch()? - 1));
                (rest, first) = (after, false);
                // SAFETY: the store keeps the arguments and the kernels, and freeing memory waits for its users.
                unsafe {
                    if encoder.begin_packets()? == Scope::System {
                        // A packet can acquire for those behind it only if they wait for it.
                        let alone = batch.get(1).or(rest.first()).is_none_or(|next| next.is_ordered());
                        let leader = if alone { batch.split_off_first().copied() } else { None };
                        let leader = leader.unwrap_or_else(|| Packet::barrier(&[]));
                        encoder.publish(&[leader.ordered().fenced(Scope::System, Scope::Agent)])?;
                    }
                    if batch.is_empty() { Ok(()) } else { encoder.publish(batch) }
                }
            })?;
        }
        Ok(())
    }
}
