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
use crate::{Arguments, Device, Geometry, Kernel, Result, Stream};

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
}

/// What ahead-of-time encoding makes of a node.
struct Dispatches {
    device: &'static Device,
    crosses_bus: bool,
}

/// Hands `each` the launches that make up an operation. `None` if it has to be submitted instead.
#[inline]
fn dispatches(
    operation: &Operation,
    mut each: impl FnMut(&Arc<Kernel>, &Geometry, Arguments),
) -> Result<Option<Dispatches>> {
    let Some(device) = operation.device() else { return Ok(None) };
    let mut each_blit = |blit: &crate::transfer::Blit| {
        each(blit.kernel, &blit.geometry, blit.arguments());
        Ok(())
    };
    let crosses_bus = match operation {
        Operation::Kernel(launch) if launch.suits_any_ring() => {
            each(&launch.kernel, &launch.geometry, launch.arguments());
            false
        }
        Operation::Fill(fill) if !fill.is_tiled() => {
            device.blitter()?.fill(fill, each_blit).map(|()| false)?
        }
        Operation::Copy(copy) if copy.blits(device, &mut each_blit)? => copy.leaves(device),
        _ => return Ok(None),
    };
    Ok(Some(Dispatches { device, crosses_bus }))
}

impl KernelLaunch {
    /// Whether its packet and arguments are the same whichever stream gets it, and whenever.
    #[inline]
    fn suits_any_ring(&self) -> bool {
        !self.kernel.needs_environment() && !self.kernel.metadata.uses_dynamic_stack
    }
}

/// `None` if the store is full.
#[inline]
fn packet(
    cursor: &mut Option<Cursor>,
    kernel: &Arc<Kernel>,
    geometry: &Geometry,
    arguments: Arguments,
) -> Option<Packet> {
    let kernargs = cursor.as_mut()?.allocate(kernel)?;
    // SAFETY: the space has the kernel's layout, and the launch was checked when its node was made.
    let dispatch = unsafe { kernel.encode(geometry, arguments, &Environment::default(), kernargs) };
    Some(Packet::dispatch(&dispatch).fenced(Scope::Agent, Scope::Agent))
}

impl Program {
    /// With `spare`, leaves room to change every node once more.
    pub fn encode(items: &[Item], turns: impl Iterator<Item = Turn> + Clone, spare: bool) -> Result<Self> {
        let (mut bytes, mut count, mut home) = (0, 0, None);
        for turn in turns.clone() {
            let measure = |kernel: &Arc<Kernel>, _: &Geometry, _: Arguments| {
                (bytes, count) = (bytes + Cursor::bytes_for(kernel), count + 1);
            };
            let found = dispatches(&items[turn.position as usize].work.operation, measure)?;
            home = home.or(found.map(|found| found.device));
        }
        let mut program = Self {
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
        let found = dispatches(&items[position].work.operation, |kernel, geometry, arguments| {
            let packet =
                packet(cursor, kernel, geometry, arguments).expect("the store was sized for every node");
            packets.push(packet.unordered());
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
        let found = dispatches(new, |kernel, geometry, arguments| {
            fresh.push(packet(cursor, kernel, geometry, arguments))
        })?;
        let Range { start, end } = self.owned[position];
        let packets = &mut self.packets[start as usize..end as usize];
        if fresh.len() != packets.len() || fresh.contains(&None) || old.device() != new.device() {
            return Ok(false);
        }
        for (packet, fresh) in packets.iter_mut().zip(fresh.into_iter().flatten()) {
            *packet = if packet.is_ordered() { fresh } else { fresh.unordered() };
        }
        self.crosses_bus |= found.is_some_and(|found| found.crosses_bus);
        Ok(true)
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
