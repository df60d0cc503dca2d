//! An instance's work, encoded: for each chain, runs of ready packets, and between them the waits, the marks and
//! whatever must be submitted anew at each launch.

use std::ops::Range;
use std::sync::Arc;

use platform_pal::hsa::{Packet, Scope};
use smallvec::SmallVec;

use super::flat::Flat;
use super::schedule::{Length, Schedule, Shape};
use super::store::{Cursor, Store};
use super::{KernelLaunch, Operation};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Arguments, Environment, Geometry, Kernel, cooperative};
use crate::queue::Timeline;
use crate::stream::activity;
use crate::transfer::{Blit, Blitter, Residence};

/// Within a GPU, a copy or a fill of this size takes a few microseconds.
const SHORT_ON_DEVICE: usize = 1 << 20;
/// The packets that one command publishes, so that a thread which is far ahead of the GPU is soon made to wait.
const PACKETS_AT_ONCE: usize = 2048;

/// Something that a launch does on one chain's stream.
pub struct Step {
    pub chain: usize,
    pub action: Action,
}

pub enum Action {
    /// Publishes some of the chain's packets.
    Packets(Range<usize>),
    /// Submits the item at this position.
    Submit(usize),
    /// Takes the chain's point. They are numbered in order from 1, since the start of the launch is the first.
    Mark,
    Wait {
        point: usize,
    },
}

pub struct Program {
    pub steps: Vec<Step>,
    pub chains: Vec<Chain>,
    /// By position.
    items: Vec<Encoded>,
    /// One for each device that has packets.
    cursors: SmallVec<[Cursor; 1]>,
    /// Arguments have been written since the last launch.
    has_new_arguments: bool,
    /// Some packet reads or writes memory that is not its GPU's own.
    crosses_bus: bool,
    /// Tracers see only what is submitted, so nothing is encoded ahead of time for them.
    is_observed: bool,
}

pub struct Chain {
    /// `None` if any will do.
    pub device: Option<&'static Device>,
    packets: Vec<Packet>,
}

/// What has become of one item.
#[derive(Clone)]
struct Encoded {
    chain: u32,
    packets: Range<u32>,
    length: Length,
}

/// One launch that is ready to be encoded.
struct Dispatch<'a> {
    kernel: &'a Arc<Kernel>,
    geometry: &'a Geometry,
    arguments: Arguments<'a>,
}

/// An instance's items, of which some are disabled.
pub struct Enabled<'a> {
    pub flat: &'a Flat,
    pub disabled: &'a [bool],
}

impl Enabled<'_> {
    fn operation(&self, position: usize) -> &Operation {
        &self.flat.items[position].work.operation
    }
}

impl Shape for Enabled<'_> {
    fn len(&self) -> usize {
        self.flat.items.len()
    }

    #[inline]
    fn dependencies(&self, node: usize) -> impl Iterator<Item = usize> {
        self.flat.dependencies(node)
    }

    #[inline]
    fn does_work(&self, node: usize) -> bool {
        !self.disabled[node] && does_work(self.operation(node))
    }

    fn length(&self, node: usize) -> Length {
        length(self.operation(node))
    }

    #[inline]
    fn device(&self, node: usize) -> Option<&'static Device> {
        self.operation(node).device()
    }
}

#[inline]
fn does_work(operation: &Operation) -> bool {
    matches!(operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_) | Operation::Task(_))
}

fn length(operation: &Operation) -> Length {
    let is_short = match operation {
        Operation::Kernel(launch) => is_fixed(launch) && launch.kernel.is_short(&launch.geometry),
        Operation::Copy(copy) => match copy.residences {
            [Residence::Device(to), Residence::Device(from)] if to == from => {
                copy.extent().bytes() <= SHORT_ON_DEVICE
            }
            [Residence::Pageable, _] | [_, Residence::Pageable] => false,
            _ => copy.home().is_some_and(|device| copy.extent().bytes() <= device.policy.kernel_copy_to_host),
        },
        Operation::Fill(fill) => fill.residence.device().is_some() && fill.extent.bytes() <= SHORT_ON_DEVICE,
        Operation::Task(_) => return Length::Task,
        Operation::Empty | Operation::Child(_) | Operation::Allocate(_) | Operation::Free(_) => {
            return Length::Nothing;
        }
    };
    if is_short { Length::Short } else { Length::Long }
}

/// Whether a launch is the same packet every time. Others need the cooperative queue, a stack of the size that the
/// device has at the time, or the services of a stream or a ring.
#[inline]
fn is_fixed(launch: &KernelLaunch) -> bool {
    !launch.cooperative && !launch.kernel.metadata.uses_dynamic_stack && !launch.kernel.needs_environment()
}

/// Hands `each` the launches that make up an operation, and says whether they cross the bus. `None` if it has to be
/// submitted instead.
#[inline]
fn dispatches(operation: &Operation, mut each: impl FnMut(Dispatch)) -> Result<Option<bool>> {
    let Some(device) = operation.device() else { return Ok(None) };
    let mut each_blit = |blit: &Blit| {
        each(Dispatch { kernel: blit.kernel, geometry: &blit.geometry, arguments: blit.arguments() })
    };
    match operation {
        Operation::Kernel(launch) if is_fixed(launch) => {
            each(Dispatch {
                kernel: &launch.kernel,
                geometry: &launch.geometry,
                arguments: launch.arguments(),
            });
            Ok(Some(false))
        }
        Operation::Kernel(launch) if launch.cooperative => {
            cooperative::check(&launch.kernel, &launch.geometry, launch.arguments())?;
            Ok(None)
        }
        Operation::Fill(fill) => {
            let fill = fill.resume()?;
            if !fill.allocation().share_with(device)? {
                return Ok(None);
            }
            Blitter::of(device)?.fill(&fill).for_each(|blit| each_blit(&blit));
            Ok(Some(false))
        }
        Operation::Copy(copy) => {
            let copy = copy.resume()?;
            Ok(copy.as_blit(device, each_blit)?.then(|| copy.leaves(device)))
        }
        _ => Ok(None),
    }
}

impl Dispatch<'_> {
    /// A packet that may overlap the one before it. `None` if the store is full.
    #[inline]
    fn encode(self, cursors: &mut [Cursor]) -> Option<Packet> {
        let device = self.kernel.device();
        let kernargs = cursors.iter_mut().find(|cursor| cursor.device() == device)?.allocate(self.kernel)?;
        // SAFETY: the space has the kernel's layout, and the launch was checked when its node was made.
        let dispatch =
            unsafe { self.kernel.encode(self.geometry, self.arguments, &Environment::default(), kernargs) };
        Some(Packet::dispatch(&dispatch).fenced(device.info.chip.dispatch_acquire, Scope::Agent).unordered())
    }
}

impl Program {
    /// With `spare`, leaves room to change every node once more.
    pub fn encode(items: &Enabled, spare: bool) -> Result<Self> {
        let schedule = Schedule::of(items);
        let mut program = Self {
            steps: Vec::new(),
            chains: schedule.chains.iter().map(|&device| Chain { device, packets: Vec::new() }).collect(),
            items: vec![Encoded { chain: 0, packets: 0..0, length: Length::Nothing }; items.len()],
            cursors: SmallVec::new(),
            has_new_arguments: true,
            crosses_bus: false,
            is_observed: activity::is_observed(),
        };
        if !program.is_observed {
            program.make_room(items, &schedule, spare)?;
        }
        // For each chain, the step that its next packets may join. `None` before its first step.
        let mut open_runs: Vec<Option<Option<usize>>> = vec![None; schedule.chains.len()];
        // For each turn that another chain waits for, the number of its point.
        let mut points = vec![0; if schedule.chains.len() > 1 { schedule.turns.len() } else { 0 }];
        let mut point_count = 1;
        for (index, turn) in schedule.turns.iter().enumerate() {
            let chain = turn.chain as usize;
            let waits = schedule.waits_of(turn);
            // Whatever a chain waits for has itself come after the start of the launch.
            if open_runs[chain].is_none() && waits.is_empty() {
                program.steps.push(Step { chain, action: Action::Wait { point: 0 } });
            }
            for &awaited in waits {
                program.steps.push(Step { chain, action: Action::Wait { point: points[awaited as usize] } });
            }
            let run = open_runs[chain].flatten().filter(|_| waits.is_empty());
            let position = turn.node as usize;
            let mut run =
                program.append(position, items.operation(position), chain, run, turn.may_overlap)?;
            program.items[position].length = turn.length;
            if turn.is_awaited {
                program.steps.push(Step { chain, action: Action::Mark });
                points[index] = point_count;
                point_count += 1;
                run = None;
            }
            open_runs[chain] = Some(run);
        }
        Ok(program)
    }

    /// Makes the stores, and room for the packets.
    fn make_room(&mut self, items: &Enabled, schedule: &Schedule, spare: bool) -> Result<()> {
        let mut bytes = SmallVec::<[usize; 4]>::from_elem(0, self.chains.len());
        let mut counts = bytes.clone();
        for turn in &schedule.turns {
            let chain = turn.chain as usize;
            dispatches(items.operation(turn.node as usize), |dispatch| {
                bytes[chain] += Cursor::bytes_for(dispatch.kernel);
                counts[chain] += 1;
            })?;
        }
        for (index, &count) in counts.iter().enumerate().filter(|(_, count)| **count != 0) {
            self.chains[index].packets.reserve_exact(count);
            let Some(device) = self.chains[index].device else { continue };
            if self.cursors.iter().all(|cursor| cursor.device() != device) {
                let on_device =
                    self.chains.iter().zip(&bytes).filter(|(chain, _)| chain.device == Some(device));
                let total: usize = on_device.map(|(_, bytes)| bytes).sum();
                self.cursors.push(Cursor::new(device, total << u32::from(spare))?);
            }
        }
        Ok(())
    }

    /// Adds an item to a chain, in the step `run` if there is one. Returns the step that further packets may join.
    #[inline]
    fn append(
        &mut self,
        position: usize,
        operation: &Operation,
        chain: usize,
        run: Option<usize>,
        may_overlap: bool,
    ) -> Result<Option<usize>> {
        let packets = &mut self.chains[chain].packets;
        let start = packets.len();
        let mut crosses_bus = None;
        if !self.is_observed {
            crosses_bus = dispatches(operation, |dispatch| {
                packets.push(dispatch.encode(&mut self.cursors).expect("the store was sized for every node"));
            })?;
        }
        let end = packets.len();
        self.items[position].chain = chain as u32;
        self.items[position].packets = start as u32..end as u32;
        let Some(crosses_bus) = crosses_bus else {
            self.steps.push(Step { chain, action: Action::Submit(position) });
            return Ok(None);
        };
        self.crosses_bus |= crosses_bus;
        if run.is_none() || !may_overlap {
            packets[start] = packets[start].ordered();
        }
        match run.map(|run| &mut self.steps[run].action) {
            Some(Action::Packets(range)) => range.end = end,
            _ => self.steps.push(Step { chain, action: Action::Packets(start..end) }),
        }
        Ok(run.or(Some(self.steps.len() - 1)))
    }

    /// Replaces the packets of the item that did `old`. False if the program has to be encoded anew.
    pub fn patch(&mut self, position: usize, old: &Operation, new: &Operation) -> Result<bool> {
        let Encoded { chain, packets: Range { start, end }, length: scheduled } = self.items[position];
        let fits_schedule = scheduled == Length::Task || length(new) <= scheduled;
        if !fits_schedule || old.device() != new.device() {
            return Ok(false);
        }
        let mut fresh = SmallVec::<[_; 3]>::new();
        if !self.is_observed {
            let crosses_bus = dispatches(new, |dispatch| fresh.push(dispatch.encode(&mut self.cursors)))?;
            self.crosses_bus |= crosses_bus == Some(true);
            self.has_new_arguments = true;
        }
        if fresh.len() != (end - start) as usize || fresh.contains(&None) {
            return Ok(false);
        }
        for (index, fresh) in (start as usize..).zip(fresh.into_iter().flatten()) {
            let packet = &mut self.chains[chain as usize].packets[index];
            *packet = if packet.is_ordered() { fresh.ordered() } else { fresh };
        }
        Ok(true)
    }

    /// Whether it was encoded for as many tracers as there now are: none, or some.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.is_observed == activity::is_observed()
    }

    pub fn stores(&self) -> impl Iterator<Item = &Arc<Store>> {
        self.cursors.iter().map(|cursor| &cursor.store)
    }

    /// Goes before each launch. True if the launching stream must acquire at system scope, as its branches always do.
    #[inline]
    pub fn begin_launch(&mut self) -> bool {
        // The GPU may have cached what an earlier instance kept at the same addresses.
        let has_new_arguments = std::mem::take(&mut self.has_new_arguments);
        if has_new_arguments {
            self.cursors.iter_mut().for_each(Cursor::flush);
        }
        has_new_arguments
    }

    /// Copies a run of a chain's packets into a timeline's ring.
    ///
    /// # Safety
    /// The [`stores`](Self::stores) must live until they complete.
    pub unsafe fn publish(&self, chain: usize, range: Range<usize>, timeline: Timeline) -> Result<()> {
        let run = &self.chains[chain].packets[range];
        for (index, mut batch) in run.chunks(PACKETS_AT_ONCE).enumerate() {
            let next = run.get(index * PACKETS_AT_ONCE + 1);
            timeline.encode(|encoder| {
                // The host may have written its memory since the last launch.
                if index == 0 && self.crosses_bus {
                    encoder.acquire_next();
                }
                // SAFETY: the store keeps the arguments and the kernels, and freeing memory waits for its users.
                unsafe {
                    if encoder.begin_packets()? {
                        // A packet can acquire for those behind it only if they wait for it.
                        let mut leader = Packet::barrier(&[]).fenced(Scope::System, Scope::Agent);
                        if next.is_none_or(Packet::is_ordered) {
                            leader = batch[0].ordered().acquiring_system();
                            batch = &batch[1..];
                        }
                        encoder.publish(&[leader])?;
                    }
                    if batch.is_empty() { Ok(()) } else { encoder.publish(batch) }
                }
            })?;
        }
        Ok(())
    }
}
