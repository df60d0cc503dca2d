//! Block parameters: how registers cross the places where paths meet.

use softgpu_isa::{EXEC, NULL};

use super::registers::{FIRST_VECTOR, RegisterSet, SCC, State};
use crate::build::{Builder, Val};
use crate::*;

/// How one parameter carries one register or two. Later ones win where paths disagree.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Shape {
    Word,
    Pair,
    Mask,
}

#[derive(Clone, Copy)]
pub struct Slot {
    index: usize,
    shape: Shape,
}

fn is_ballot(value: Val) -> bool {
    matches!(value.op(), Op::Ballot(_))
}

/// The shape that suits what `state` holds at `index`.
pub fn shape_at(state: &State, index: usize, wave_size: WaveSize) -> Shape {
    let scalar = index < SCC;
    let word = state.words[index];
    if index == usize::from(EXEC) || (scalar && is_ballot(word)) {
        return Shape::Mask;
    }
    let may_pair = if scalar {
        index.is_multiple_of(2) && index < NULL.into()
    } else {
        (FIRST_VECTOR..state.words.len() - 1).contains(&index)
    };
    if !may_pair || !state.words[index + 1].is_upper_half() {
        return Shape::Word;
    }
    match state.get(index, Width::B64) {
        pair if scalar && wave_size == WaveSize::W64 && is_ballot(pair) => Shape::Mask,
        pair if matches!(pair.op(), Op::Pack(..)) => Shape::Word,
        _ => Shape::Pair,
    }
}

impl Slot {
    fn width(self, wave_size: WaveSize) -> Width {
        match self.shape {
            Shape::Word => Width::B32,
            Shape::Pair => Width::B64,
            Shape::Mask => wave_size.width(),
        }
    }

    fn read<'b>(self, state: &State<'b>, wave_size: WaveSize) -> Val<'b> {
        let value = state.get(self.index, self.width(wave_size));
        if self.shape == Shape::Mask { value.lane_bit() } else { value }
    }

    fn write<'b>(self, state: &mut State<'b>, value: Val<'b>) {
        state.set(self.index, if self.shape == Shape::Mask { value.ballot() } else { value });
    }
}

/// Slots that cover every register for which `changes` holds.
fn slots(
    registers: usize,
    wave_size: WaveSize,
    changes: impl Fn(usize) -> bool,
    mut shape: impl FnMut(usize) -> Shape,
) -> Vec<Slot> {
    let mut slots = Vec::new();
    let mut index = 0;
    while index < registers {
        let upper_changes = index + 1 < registers && changes(index + 1);
        let mut words = 1;
        if changes(index) || upper_changes {
            let slot = Slot { index, shape: shape(index) };
            words = slot.width(wave_size).bits() as usize / 32;
            if changes(index) || words == 2 {
                slots.push(slot);
            }
        }
        index += words;
    }
    slots
}

/// Appends an argument to the edge between two blocks.
fn pass(ir: &Builder, from: BlockId, to: BlockId, argument: Val) {
    let mut graph = ir.graph();
    let mut edges = graph.function[from].terminator.edges_mut();
    edges.find(|edge| edge.target == to).expect("the source block has ended").arguments.push(argument.id);
}

/// Joins states that arrive from earlier blocks, and leaves the builder in `block`.
pub fn merge<'b>(ir: &'b Builder, block: BlockId, mut arrivals: Vec<(BlockId, State<'b>)>) -> State<'b> {
    let wave_size = ir.graph().function.wave_size;
    let differs = |index: usize| {
        arrivals[1..].iter().any(|(_, state)| state.words[index] != arrivals[0].1.words[index])
    };
    let shape = |index| {
        let shapes =
            arrivals.iter().map(|(from, state)| ir.within(*from, || shape_at(state, index, wave_size)));
        shapes.max().unwrap_or(Shape::Word)
    };
    let slots = if arrivals.len() > 1 {
        slots(arrivals[0].1.words.len(), wave_size, differs, shape)
    } else {
        Vec::new()
    };

    ir.graph().block = block;
    let mut parameters = Vec::new();
    for slot in slots {
        let mut ty = Type::BOOL;
        for (from, state) in &arrivals {
            let argument = ir.within(*from, || slot.read(state, wave_size));
            ty = Type { per_lane: ty.per_lane || argument.ty().per_lane, ..argument.ty() };
            pass(ir, *from, block, argument);
        }
        parameters.push((slot, ir.parameter(ty)));
    }
    let mut state = arrivals.swap_remove(0).1;
    parameters.into_iter().for_each(|(slot, parameter)| slot.write(&mut state, parameter));
    state
}

/// What a loop is assumed to do to EXEC, from the most useful assumption to none.
#[derive(Clone, Copy, PartialEq)]
pub enum ExecPlan {
    Unchanged,
    /// Lanes that leave gather in this register, and EXEC is the rest. Adding them back after the loop
    /// then gives the EXEC from before it.
    Draining(u8),
    Shrinking,
    Arbitrary,
}

#[derive(Clone)]
pub struct LoopPlan {
    pub changed: RegisterSet,
    pub shapes: Vec<Shape>,
    pub exec: ExecPlan,
}

/// A loop whose header has been lifted under a plan that each back edge has to confirm.
pub struct Loop<'b> {
    header: BlockId,
    slots: Vec<Slot>,
    exec: ExecPlan,
    /// EXEC before the loop.
    entered: Val<'b>,
}

const EXEC_SLOT: Slot = Slot { index: EXEC as usize, shape: Shape::Mask };

/// The register must start empty, and have a parameter to itself.
fn can_drain(state: &State, plan: &LoopPlan, index: usize, wave_size: WaveSize) -> bool {
    let is_own_slot =
        index.is_multiple_of(2) || (wave_size == WaveSize::W32 && plan.shapes[index - 1] != Shape::Pair);
    is_own_slot && plan.changed.contains(index) && state.get(index, wave_size.width()).known() == Some(0)
}

impl<'b> Loop<'b> {
    /// Gives the header its parameters and puts them in `state`, which came from the block before.
    pub fn enter(ir: &'b Builder, header: BlockId, state: &mut State<'b>, plan: &LoopPlan) -> Self {
        let wave_size = ir.graph().function.wave_size;
        let before = BlockId(header.0 - 1);
        ir.graph().block = before;
        let entered = EXEC_SLOT.read(state, wave_size);
        let exec = match plan.exec {
            ExecPlan::Draining(register) if !can_drain(state, plan, register.into(), wave_size) => {
                ExecPlan::Shrinking
            }
            other => other,
        };
        let is_finished = |index: usize| exec == ExecPlan::Draining(index as u8) && index < SCC;
        let shape = |index| if is_finished(index) { Shape::Mask } else { plan.shapes[index] };
        let mut slots = slots(state.words.len(), wave_size, |index| plan.changed.contains(index), shape);
        slots.retain(|slot| slot.index != EXEC_SLOT.index);
        slots.extend(matches!(exec, ExecPlan::Shrinking | ExecPlan::Arbitrary).then_some(EXEC_SLOT));
        let arguments: Vec<_> = slots.iter().map(|slot| slot.read(state, wave_size)).collect();

        ir.graph().block = header;
        for (slot, argument) in slots.iter().zip(arguments) {
            pass(ir, before, header, argument);
            let per_lane = slot.shape == Shape::Mask || slot.index >= FIRST_VECTOR;
            let parameter = ir.parameter(Type { per_lane, ..argument.ty() });
            let bounded =
                is_finished(slot.index) || (slot.index == EXEC_SLOT.index && exec == ExecPlan::Shrinking);
            slot.write(state, if bounded { entered & parameter } else { parameter });
            if is_finished(slot.index) {
                EXEC_SLOT.write(state, entered & !parameter);
            }
        }
        Self { header, slots, exec, entered }
    }

    /// Adds a back edge from the current block. If it breaks the plan, gives a weaker one.
    pub fn repeat(&self, ir: &'b Builder, state: &State<'b>) -> Option<ExecPlan> {
        let (wave_size, latch) = {
            let graph = ir.graph();
            (graph.function.wave_size, graph.block)
        };
        self.slots.iter().for_each(|slot| pass(ir, latch, self.header, slot.read(state, wave_size)));

        let exec = EXEC_SLOT.read(state, wave_size);
        let exec_is = |expected: Val<'b>| exec.implies(expected) && expected.implies(exec);
        let holds = match self.exec {
            ExecPlan::Unchanged => exec_is(self.entered),
            ExecPlan::Draining(register) => {
                let finished = Slot { index: register.into(), shape: Shape::Mask }.read(state, wave_size);
                finished.implies(self.entered) && exec_is(self.entered & !finished)
            }
            ExecPlan::Shrinking => exec.implies(self.entered),
            ExecPlan::Arbitrary => true,
        };
        (!holds)
            .then(|| if self.exec == ExecPlan::Shrinking { ExecPlan::Arbitrary } else { ExecPlan::Shrinking })
    }
}
