//! Lifts the blocks in order, carrying the registers from each to the next.
//!
//! A loop's header comes before the code that shows what the loop changes. So a function with loops is
//! first surveyed, and then lifted under a plan for each loop until no back edge contradicts its plan.

use rustc_hash::FxHashMap;
use softgpu_isa::{Condition, ControlOp, Fields, Operation, VCC};

use super::Lifter;
use super::fences::{self, Waits};
use super::flow::{Flow, Next, Region, Step};
use super::join::{self, ExecPlan, Loop, LoopPlan, Shape};
use super::probes;
use super::registers::{FIRST_VECTOR, RegisterSet, State, register_count};
use super::start::{self, Start};
use crate::build::{Builder, Val};
use crate::*;

/// After this many broken plans, nothing is assumed of any loop.
const HOPEFUL_ROUNDS: u32 = 3;

struct Rounds<'a> {
    flow: &'a Flow,
    start: &'a Start,
    options: Options,
    probes: probes::Plan,
    /// For each block, whether a write to memory may come before it.
    follows_write: Vec<bool>,
    plans: FxHashMap<BlockId, LoopPlan>,
    /// For each block, what it writes, and the register of lanes that it takes out of EXEC.
    effects: Vec<(RegisterSet, Option<u8>)>,
    surveying: bool,
    /// Off if a loop can be entered in the middle, where a dropped edge could hide its header.
    folds_branches: bool,
    plans_held: bool,
}

/// Gives what [`Builder::finish`] does.
pub fn build(flow: &Flow, start: &Start, options: Options) -> Result<(Function, Vec<Value>), LiftError> {
    let blocks = (0..flow.regions.len() as u32).map(BlockId);
    let headers: Vec<_> = blocks.filter(|&block| latches(flow, block).next().is_some()).collect();
    let blank = LoopPlan {
        changed: RegisterSet::default(),
        shapes: vec![Shape::Word; register_count(start.family)],
        exec: ExecPlan::Unchanged,
    };
    let mut rounds = Rounds {
        flow,
        start,
        options,
        probes: probes::Plan::new(start.family, flow, options.probes),
        follows_write: fences::blocks_after_writes(flow, start.is_kernel()),
        plans: headers.iter().map(|&header| (header, blank.clone())).collect(),
        effects: vec![Default::default(); flow.regions.len()],
        surveying: !headers.is_empty(),
        folds_branches: headers.is_empty(),
        plans_held: true,
    };
    if rounds.surveying {
        rounds.run()?;
        rounds.plan(&headers);
    }
    let mut round = 0;
    loop {
        rounds.plans_held = true;
        let built = rounds.run()?;
        if rounds.plans_held {
            return Ok(built);
        }
        round += 1;
        if round == HOPEFUL_ROUNDS {
            rounds.plans.values_mut().for_each(|plan| plan.exec = ExecPlan::Arbitrary);
        }
    }
}

fn latches(flow: &Flow, header: BlockId) -> impl Iterator<Item = BlockId> {
    flow.regions[header.index()].predecessors.iter().copied().filter(move |&from| from >= header)
}

impl Rounds<'_> {
    fn plan(&mut self, headers: &[BlockId]) {
        let flow = self.flow;
        self.surveying = false;
        self.folds_branches = true;
        let mut visited_for = vec![None; flow.regions.len()];
        // Inner loops go first, and so claim the blocks that drain them.
        for &header in headers.iter().rev() {
            let plan = self.plans.get_mut(&header).expect("every header has a plan");
            if latches(flow, header).any(|latch| !flow.dominators.dominates(header, latch)) {
                (0..plan.shapes.len()).for_each(|index| plan.changed.insert(index));
                plan.exec = ExecPlan::Arbitrary;
                self.folds_branches = false;
                continue;
            }
            let mut pending: Vec<_> = latches(flow, header).collect();
            while let Some(block) = pending.pop() {
                if visited_for[block.index()].replace(header) == Some(header) {
                    continue;
                }
                let (written, finished) = &mut self.effects[block.index()];
                plan.changed.extend(written);
                plan.exec = finished.take().map_or(plan.exec, ExecPlan::Draining);
                if block != header {
                    pending.extend(&flow.regions[block.index()].predecessors);
                }
            }
        }
    }

    fn run(&mut self) -> Result<(Function, Vec<Value>), LiftError> {
        let flow = self.flow;
        let wave_size = self.start.wave_size;
        let ir = Builder::new(wave_size, flow.regions.len(), flow.dominators.clone());
        let mut lifter = Lifter {
            ir: &ir,
            family: self.start.family,
            options: self.options,
            wave_size,
            vector_count: self.start.vector_count,
            state: self.start.state(&ir, self.options),
            mode: self.start.mode,
            written: RegisterSet::default(),
            finished_lanes: None,
            retry: ir.truth(false),
            waits: Default::default(),
            carries: Default::default(),
            divisions: Default::default(),
        };
        let mut arrivals: Vec<Vec<(BlockId, State)>> = vec![Vec::new(); flow.regions.len()];
        arrivals[0].push((BlockId::ENTRY, lifter.state.clone()));
        let mut loops = FxHashMap::default();

        for (block, region) in (0..).map(BlockId).zip(&flow.regions) {
            let arrived = std::mem::take(&mut arrivals[block.index()]);
            if arrived.is_empty() {
                continue;
            }
            lifter.state = join::merge(&ir, block, arrived);
            match self.plans.get(&block) {
                Some(_) if self.surveying => forget_constants(&ir, &mut lifter.state),
                Some(plan) => drop(loops.insert(block, Loop::enter(&ir, block, &mut lifter.state, plan))),
                None => {}
            }
            lifter.waits = Waits::at_start_of_block(self.follows_write[block.index()]);
            let terminator = self.region(&mut lifter, region)?;
            let effects = (std::mem::take(&mut lifter.written), lifter.finished_lanes.take());
            if self.surveying {
                self.effects[block.index()] = effects;
            }
            let targets: Vec<_> = terminator.edges().map(|edge| edge.target).collect();
            ir.graph().function[block].terminator = terminator;
            for target in targets {
                if target > block {
                    arrivals[target.index()].push((block, lifter.state.clone()));
                } else {
                    self.back_edge(&lifter, target, loops.get(&target));
                }
            }
        }
        Ok(ir.finish())
    }

    fn back_edge<'b>(&mut self, lifter: &Lifter<'b>, header: BlockId, lifted: Option<&Loop<'b>>) {
        let plan = self.plans.get_mut(&header).expect("every header has a plan");
        let Some(lifted) = lifted else {
            // What the loop wrote decides, and not the address that a register happened to hold before it.
            let mut written = lifter.state.clone();
            let exec = lifter.exec();
            written.words[FIRST_VECTOR..].iter_mut().for_each(|word| *word = word.within(exec));
            for (index, shape) in plan.shapes.iter_mut().enumerate() {
                *shape = join::shape_at(&written, index, lifter.wave_size).max(*shape);
            }
            return;
        };
        if let Some(weaker) = lifted.repeat(lifter.ir, &lifter.state) {
            plan.exec = weaker;
            self.plans_held = false;
        }
    }

    fn region(&self, lifter: &mut Lifter, region: &Region) -> Result<Terminator, LiftError> {
        let steps = &self.flow.steps[region.steps.clone()];
        for (index, Step { site, instruction, next }) in region.steps.clone().zip(steps) {
            lifter.ir.graph().offset = site.offset as u32;
            lifter.mode = site.mode;
            lifter.probe(&self.probes, index, instruction);
            let lifted = lifter.instruction(instruction, site.offset + u64::from(instruction.size));
            let lifted = lifted.and_then(|()| match next {
                Next::Goto(after) if !self.surveying => lifter.check_mode(instruction, after.mode),
                _ => Ok(()),
            });
            lifted.map_err(|reason| LiftError::Unsupported {
                offset: site.offset,
                instruction: instruction.to_string(),
                reason,
            })?;
        }

        let edge = |index: usize| Edge { target: region.successors[index], arguments: Vec::new() };
        let branch = |condition: Val| match condition.known().filter(|_| self.folds_branches) {
            Some(holds) => Terminator::Goto(edge(usize::from(holds == 0))),
            None => match condition.op() {
                Op::Unary(Unary::Not, opposite) => {
                    Terminator::Branch { condition: opposite, taken: edge(1), not_taken: edge(0) }
                }
                _ => Terminator::Branch { condition: condition.id, taken: edge(0), not_taken: edge(1) },
            },
        };
        let jump = |step: &Step| {
            start::save(lifter.ir, &lifter.state);
            Terminator::Jump { address: lifter.state.target.id, mode: step.site.mode }
        };
        Ok(match steps.last() {
            None if region.successors.is_empty() => {
                jump(&self.flow.steps[self.flow.regions[region.predecessors[0].index()].steps.end - 1])
            }
            None => Terminator::Goto(edge(0)),
            Some(step) => match step.next {
                Next::Goto(_) => Terminator::Goto(edge(0)),
                Next::Branch { .. } => branch(condition(lifter, step)),
                Next::Guessed(site) => match lifter.state.target.equals(lifter.code_address(site.offset)) {
                    right if right.known() == Some(1) => Terminator::Goto(edge(0)),
                    right => branch(right),
                },
                Next::Jump => jump(step),
                Next::Stop => stop(step),
            },
        })
    }
}

/// The survey sees only a loop's first turn, where counters are constants that would fold its masks away.
fn forget_constants<'b>(ir: &'b Builder, state: &mut State<'b>) {
    for (index, word) in state.words.iter_mut().enumerate().filter(|(_, word)| word.known().is_some()) {
        *word = ir.parameter(Type { per_lane: index >= FIRST_VECTOR, ..word.ty() });
    }
}

fn condition<'b>(lifter: &Lifter<'b>, step: &Step) -> Val<'b> {
    let Operation::Control(ControlOp::Branch(condition)) = step.instruction.opcode.operation else {
        return lifter.retry;
    };
    match condition {
        Condition::SccClear => !lifter.scc(),
        Condition::SccSet => lifter.scc(),
        Condition::VccEmpty => !lifter.mask(VCC).any(),
        Condition::VccNotEmpty => lifter.mask(VCC).any(),
        Condition::ExecEmpty => !lifter.exec().any(),
        Condition::ExecNotEmpty => lifter.exec().any(),
    }
}

fn stop(step: &Step) -> Terminator {
    let fault = match (step.instruction.opcode.operation, step.instruction.fields) {
        (Operation::Control(ControlOp::End), _) => return Terminator::End,
        (Operation::Control(ControlOp::Trap), Fields::Control(id)) => Fault::Trap(id as u8),
        (Operation::Control(ControlOp::SetHalt | ControlOp::Halt), _) => Fault::Halt,
        _ => Fault::IllegalInstruction,
    };
    Terminator::Fault { fault, offset: step.site.offset as u32 }
}
