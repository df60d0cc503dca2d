//! Makes one function of all the waves of a group, which then needs neither fibers nor barriers.
//!
//! Each wave gets its own copy of the kernel, in which its index is known, so a wave with nothing to do has no code.
//! The copies are cut where a wave would let others run, and the parts are strung together in the scheduler's order.

use std::collections::VecDeque;

use softgpu_ir::{Block, BlockId, Edge, Fence, Function, Input, Op, Space, Terminator, Value};

use super::fold::{OneWave, fold, fold_lds};
use crate::bounds::{Bounds, LARGEST_JOINED_OFFSET};
use crate::overwrites::{self, GIVES_WAY};

/// In nodes. More would not stay in the host's instruction cache, where one copy for all waves does.
const LARGEST: usize = 3000;

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Barrier,
    /// Before an [overwrite](crate::overwrites).
    GiveWay,
    End,
}

/// Blocks that a wave runs without a stop. It enters at the first, and leaves by [`Terminator::End`].
struct Part {
    blocks: Vec<BlockId>,
    stop: Stop,
    /// It has an overwrite in a branch or a loop, where it cannot be cut.
    hides_overwrite: bool,
}

impl Part {
    fn new() -> Self {
        Self { blocks: Vec::new(), stop: Stop::End, hides_overwrite: false }
    }
}

/// All waves' nodes and blocks, which are in no order yet.
struct Joiner {
    function: Function,
    /// By wave: those that are not in `order` yet.
    parts: Vec<VecDeque<Part>>,
    /// The blocks from which a wave cannot reach its end.
    dead_ends: Vec<BlockId>,
    order: Vec<Part>,
}

/// `None` if the waves cannot be joined, or are too long. A wave of the result must not wait for another in a loop.
pub fn join(kernel: &Function, bounds: Bounds) -> Option<Function> {
    let needs_its_own_wave = |value: Value| match kernel[value].op {
        Op::Sleep | Op::Input(Input::LocalId(_)) | Op::WriteRegister(..) => true,
        op => op.access().is_some_and(|access| access.space == Space::Scratch),
    };
    let has_far_fault = |block: &Block| match block.terminator {
        Terminator::Fault { offset, .. } => offset > LARGEST_JOINED_OFFSET,
        _ => false,
    };
    if kernel
        .body_values()
        .any(|value| needs_its_own_wave(value) || kernel[value].offset > LARGEST_JOINED_OFFSET)
        || kernel
            .blocks
            .iter()
            .any(|block| has_far_fault(block) || matches!(block.terminator, Terminator::Jump { .. }))
    {
        return None;
    }

    let items = bounds.group_size?.map(u32::from).iter().product::<u32>();
    let overwrites = &overwrites::find(kernel, bounds);
    let mut joiner = Joiner {
        function: Function { wave_size: kernel.wave_size, nodes: Vec::new(), blocks: Vec::new() },
        parts: Vec::new(),
        dead_ends: Vec::new(),
        order: Vec::new(),
    };
    for index in 0..items.div_ceil(kernel.wave_size.lanes()) {
        joiner.add_wave(fold(kernel, &[], Some(OneWave { index, items, overwrites }))?)?;
        if joiner.function.nodes.len() > LARGEST {
            return None;
        }
    }
    while joiner.parts.iter().any(|parts| !parts.is_empty()) {
        joiner.run_to_barrier()?;
    }
    // This gathers the constants in the entry again, and merges the parts' blocks.
    let joined = fold(&joiner.finish(), &[], None)?;
    fold_lds(&joined, bounds.lds)
}

/// By block: whether a wave can get from there to its end.
fn reach_end(wave: &Function) -> Vec<bool> {
    let mut reaches: Vec<_> = wave.blocks.iter().map(|block| block.terminator == Terminator::End).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for id in wave.block_ids().rev() {
            if !reaches[id.index()] && wave[id].terminator.edges().any(|edge| reaches[edge.target.index()]) {
                reaches[id.index()] = true;
                changed = true;
            }
        }
    }
    reaches
}

/// By block: whether a wave that ends has run it exactly once.
fn run_once(wave: &Function, reaches_end: &[bool]) -> Vec<bool> {
    let mut once = reaches_end.to_vec();
    for (from, block) in wave.blocks.iter().enumerate().filter(|&(from, _)| reaches_end[from]) {
        if block.terminator == Terminator::End {
            once[from + 1..].fill(false);
        }
        for to in block.terminator.edges().map(|edge| edge.target.index()).filter(|&to| reaches_end[to]) {
            let skipped_or_repeated = if to > from { from + 1..to } else { to..from + 1 };
            once[skipped_or_repeated].fill(false);
        }
    }
    once
}

impl Joiner {
    /// Renumbers the wave's values and blocks to follow those that are here, and returns its first block.
    fn append(&mut self, mut wave: Function) -> u32 {
        let first_value = self.function.nodes.len() as u32;
        let first_block = self.function.blocks.len() as u32;
        let renumber = |value: &mut Value| value.0 += first_value;
        for node in &mut wave.nodes {
            node.op.for_each_operand_mut(renumber);
        }
        for block in &mut wave.blocks {
            block.parameters.iter_mut().chain(&mut block.body).for_each(renumber);
            block.terminator.operand_mut().into_iter().for_each(renumber);
            for edge in block.terminator.edges_mut() {
                edge.target.0 += first_block;
                edge.arguments.iter_mut().for_each(renumber);
            }
        }
        self.function.nodes.append(&mut wave.nodes);
        self.function.blocks.append(&mut wave.blocks);
        first_block
    }

    /// Fails if a barrier lies in a branch or a loop.
    fn add_wave(&mut self, wave: Function) -> Option<()> {
        let reaches_end = reach_end(&wave);
        let once = run_once(&wave, &reaches_end);
        if !reaches_end[0] {
            return None;
        }
        let first = self.append(wave);
        let function = &mut self.function;
        let mut parts = VecDeque::new();
        let mut part = Part::new();
        let mut gives_way = GIVES_WAY;
        for (index, &is_run_once) in once.iter().enumerate() {
            let mut block = BlockId(first + index as u32);
            if reaches_end[index] { &mut part.blocks } else { &mut self.dead_ends }.push(block);
            for value in std::mem::take(&mut function[block].body) {
                match function[value].op {
                    Op::Barrier if !is_run_once => return None,
                    Op::Barrier => {
                        part.stop = Stop::Barrier;
                        gives_way = GIVES_WAY;
                    }
                    Op::Sleep if gives_way == 0 => {}
                    Op::Sleep if !is_run_once => part.hides_overwrite = true,
                    Op::Sleep => {
                        part.stop = Stop::GiveWay;
                        gives_way -= 1;
                    }
                    // One thread runs the group, in the order of the code.
                    Op::Fence(Fence::AcquireGroup) => {}
                    _ => function[block].body.push(value),
                }
                if part.stop != Stop::End {
                    let terminator = std::mem::replace(&mut function[block].terminator, Terminator::End);
                    block = BlockId(function.blocks.len() as u32);
                    function.blocks.push(Block { parameters: Vec::new(), body: Vec::new(), terminator });
                    parts
                        .push_back(std::mem::replace(&mut part, Part { blocks: vec![block], ..Part::new() }));
                }
            }
        }
        parts.push_back(part);
        self.parts.push(parts);
        Some(())
    }

    /// Whether a wave has a load before its next barrier.
    fn has_yet_to_read(&self, wave: usize) -> bool {
        let is_load = |&value: &Value| matches!(self.function[value].op, Op::Load { access, .. } if access.space != Space::Kernarg);
        for part in &self.parts[wave] {
            if part.blocks.iter().flat_map(|&block| &self.function[block].body).any(is_load) {
                return true;
            }
            if part.stop == Stop::Barrier {
                break;
            }
        }
        false
    }

    /// Orders the parts that lead to the next barrier. Fails if a wave would overwrite what another has yet to read.
    fn run_to_barrier(&mut self) -> Option<()> {
        let mut turns: VecDeque<_> = (0..self.parts.len()).collect();
        while let Some(wave) = turns.pop_front() {
            let Some(part) = self.parts[wave].pop_front() else { continue };
            if part.hides_overwrite && turns.iter().any(|&other| self.has_yet_to_read(other)) {
                return None;
            }
            if part.stop == Stop::GiveWay {
                turns.push_back(wave);
            }
            self.order.push(part);
        }
        Some(())
    }

    fn finish(mut self) -> Function {
        for [part, next] in self.order.array_windows() {
            for &block in &part.blocks {
                if self.function[block].terminator == Terminator::End {
                    let onward = Edge { target: next.blocks[0], arguments: Vec::new() };
                    self.function[block].terminator = Terminator::Goto(onward);
                }
            }
        }
        let order: Vec<_> =
            self.order.into_iter().flat_map(|part| part.blocks).chain(self.dead_ends).collect();
        let mut places = vec![BlockId::ENTRY; order.len()];
        for (place, block) in (0..).zip(&order) {
            places[block.index()] = BlockId(place);
        }
        let mut blocks: Vec<_> = order.iter().map(|&block| self.function[block].clone()).collect();
        for edge in blocks.iter_mut().flat_map(|block| block.terminator.edges_mut()) {
            edge.target = places[edge.target.index()];
        }
        Function { blocks, ..self.function }
    }
}
