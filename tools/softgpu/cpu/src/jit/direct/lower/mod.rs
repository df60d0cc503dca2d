//! Makes a graph of machine instructions from a function. Much is made that turns out dead, since that is simpler
//! than to foresee which form of a value will be needed.

mod access;
mod control;
mod floats;
mod forms;
mod gather;
mod halves;
mod integers;
mod matrices;
mod outer_products;
mod prefetch;
mod pure;
mod rows;
mod scatter;
mod shaped;
mod shuffles;
mod spans;
mod windows;

use std::collections::HashSet;
use std::mem::offset_of;

use rustc_hash::FxHashMap;
use softgpu_ir::{
    Binary, ByteDot, Compare, Fence, Function, Input, Op, Probe, Register, Space, Type, Value, Width,
};

use super::calls::Task;
use super::frame;
use super::graph::{Class, Graph, Id, Instruction, Memory, Order, Pieces, SLICE};
use crate::inspect::Descriptions;
use crate::jit::runtime::{input_offset, needs_full_fences};
use crate::jit::shape::{Levels, Shape};
use crate::schedule::{Pause, Wave};
use crate::unit::Unit;
use control::Form;
pub use floats::UNORDERED;
use forms::Forms;
use matrices::KeptFactors;

/// For a call that touches no memory, and that nothing but its results makes necessary.
const PURE: Order = Order::Effect { changes: Memory::NONE, needed: false };
/// For a call during which other waves may run.
const YIELDS: Order = Order::Effect { changes: Memory::ALL, needed: true };

struct Lowering<'a> {
    unit: &'a Unit,
    function: &'a Function,
    shapes: &'a Levels<'a>,
    graph: Graph,
    /// By value: where it is in `lowered`. The parts of a load or a product follow each other there.
    places: Vec<u32>,
    lowered: Vec<Forms>,
    /// By value: its block in the graph, and if it is a parameter its place among the block's.
    homes: Vec<(u32, usize)>,
    /// Single lanes of values that have a shape.
    lanes: FxHashMap<(Value, usize), Id>,
    parameters: FxHashMap<Id, (Value, Form)>,
    /// The [guard](crate::guard)'s number for each base and offset.
    sites: FxHashMap<(Value, Option<Value>), u32>,
    /// The same for each instruction of a joined function.
    joined_sites: FxHashMap<u32, u32>,
    /// The bytes below the frame that may be in use.
    staging: u32,
    /// The offset of the instruction being lowered.
    instruction: u32,
    overwrites: HashSet<Value>,
    descriptions: Descriptions,
    needs_full_fences: bool,
    kept: KeptFactors,
    /// See [`scatter::find_loaded`].
    loaded: Vec<bool>,
    /// That of the current block. See [`prefetch::find_reaches`].
    reach: Option<u8>,
    /// By block and address: where that is guessed to go, and the lines from there that have been asked for.
    prefetched: FxHashMap<(u32, Id), (Id, Vec<i64>)>,
    /// By value: how many operands and arguments name it.
    uses: Vec<u32>,
    /// Whether the wave is certain to get to the current instruction, and has yet to write or wait for anything that
    /// another group can see.
    is_at_start: bool,
}

/// The graph, and by node whether it is live.
pub fn lower(unit: &Unit, function: &Function) -> (Graph, Vec<bool>) {
    let mut this = Lowering {
        unit,
        function,
        shapes: &Levels::new(function, unit.bounds),
        graph: Graph::new(function.wave_size.lanes() as usize, unit.independent),
        places: vec![u32::MAX; function.nodes.len()],
        lowered: Vec::new(),
        homes: vec![(0, 0); function.nodes.len()],
        lanes: FxHashMap::default(),
        parameters: FxHashMap::default(),
        sites: FxHashMap::default(),
        joined_sites: FxHashMap::default(),
        staging: 0,
        instruction: 0,
        overwrites: crate::overwrites::find(function, unit.bounds),
        descriptions: Descriptions::new(function, unit.bounds),
        needs_full_fences: needs_full_fences(function),
        kept: KeptFactors::default(),
        loaded: scatter::find_loaded(function),
        reach: None,
        prefetched: FxHashMap::default(),
        uses: function.use_counts(),
        is_at_start: true,
    };
    this.blocks();
    let live = this.find_live();
    (this.graph, live)
}

impl<'a> Lowering<'a> {
    fn forms(&self, value: Value) -> Forms {
        self.lowered[self.places[value.index()] as usize]
    }

    fn low(&mut self, value: Value) -> Pieces {
        self.graph.low(&self.forms(value))
    }

    fn mask_bits(&mut self, mask: Value) -> Id {
        self.graph.bits(&self.forms(mask))
    }

    fn known_lanes(&self, value: Value) -> Option<&'a [u64]> {
        self.shapes.at(0).get(value).and_then(Shape::known)
    }

    /// The shape of a per-lane number whose lanes are certain to lie at known distances from its first.
    fn certain_shape(&self, value: Value) -> Option<&'a Shape> {
        let ty = self.function[value].ty;
        self.shapes.at(0).get(value).filter(|shape| !shape.guarded && ty.per_lane && ty.width != Width::Bool)
    }

    fn input_field(&mut self, offset: usize, bytes: u8) -> Id {
        let inputs = self.graph.scalar(Instruction::Argument(frame::INPUTS), &[]);
        self.graph.load(Order::Free, inputs, offset as i32, bytes)
    }

    fn wave_field(&mut self, order: Order, offset: usize, bytes: u8) -> Id {
        let wave = self.graph.scalar(Instruction::Wave, &[]);
        self.graph.load(order, wave, offset as i32, bytes)
    }

    fn call_for_words(&mut self, task: Task, order: Order, inputs: Vec<Id>, words: usize) -> Vec<Pieces> {
        let slices = self.graph.slices;
        let results = self.graph.call(task, order, inputs, Class::Vector, words * slices);
        results.chunks(slices).map(|word| word.iter().copied().collect()).collect()
    }

    fn call_for_scalar(&mut self, task: Task, order: Order) -> Id {
        self.graph.call(task, order, Vec::new(), Class::Scalar, 1)[0]
    }

    fn call(&mut self, task: Task, order: Order, inputs: Vec<Id>) {
        self.graph.call(task, order, inputs, Class::Scalar, 0);
    }

    fn node(&mut self, value: Value) {
        let op = self.function[value].op;
        self.instruction = self.function[value].offset;
        self.places[value.index()] = self.lowered.len() as u32;
        let is_private = op.access().is_some_and(|access| access.space != Space::Global);
        if op.has_effect() && !is_private || matches!(op, Op::Clock(_)) {
            self.is_at_start = false;
        }
        match op {
            Op::Part(whole, index) => {
                self.places[value.index()] = self.places[whole.index()] + u32::from(index)
            }
            Op::List(..) => {}
            Op::Product(product, list) => self.product(product, list),
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } => {
                if self.overwrites.contains(&value) {
                    self.call(Task::GiveWay { instruction: self.instruction }, YIELDS, Vec::new());
                }
                let results = self.access(value);
                self.lowered.extend(results);
            }
            _ if op.has_effect() => self.effect(op),
            _ => {
                let forms = self.result(value);
                self.lowered.push(forms);
            }
        }
    }

    fn effect(&mut self, op: Op) {
        let instruction = self.instruction;
        match op {
            Op::Fence(fence) => {
                if self.unit.bounds.inspection.is_some() {
                    self.call(Task::ShowFence(fence), YIELDS, Vec::new());
                }
                let full = fence == Fence::Release && self.needs_full_fences;
                self.graph.effect(Instruction::Fence { full }, Memory::ALL, &[]);
            }
            Op::Barrier => {
                self.graph.offset = Some(instruction);
                self.graph.effect(Instruction::Barrier, Memory::ALL, &[]);
                self.graph.offset = None;
                self.staging = 0;
            }
            Op::Sleep => self.call(Task::Pause { why: Pause::Sleeping, instruction }, YIELDS, Vec::new()),
            Op::Interrupt(message) => self.call(Task::Interrupt, YIELDS, vec![self.forms(message).uniform()]),
            Op::Probe { probe, lanes, value } => {
                let mut inputs = vec![self.mask_bits(lanes)];
                if matches!(probe, Probe::Permute { .. }) {
                    inputs.extend_from_slice(&self.low(value));
                }
                self.call(Task::Probe { probe, instruction }, YIELDS, inputs);
            }
            Op::WriteRegister(register, from) => {
                let (file, start) = self.register_place(register);
                if let Register::Vector(_) = register {
                    let words = self.low(from);
                    self.store_row(&self.row(Memory::WAVE, file, start), words);
                } else {
                    let store = Instruction::Store { displacement: start as i32 };
                    self.graph.effect(store, Memory::WAVE, &[file, self.forms(from).uniform()]);
                }
            }
            _ => unreachable!("{op:?} is an access or has no effect"),
        }
    }

    fn register_place(&mut self, register: Register) -> (Id, usize) {
        (self.wave_field(Order::Free, offset_of!(Wave, registers), 8), 4 * Wave::register_offset(register))
    }

    fn result(&mut self, value: Value) -> Forms {
        let op = self.function[value].op;
        let Type { width, per_lane } = self.function[value].ty;
        if let Some(lanes) = self.known_lanes(value) {
            return match per_lane {
                true => self.graph.known_lanes(width, lanes),
                false => Forms::scalar(width, self.graph.integer(lanes[0])),
            };
        }
        if let Some(shape) = self.certain_shape(value) {
            return self.lanes_from_first(value, shape);
        }
        match op {
            Op::Parameter => self.parameter_forms(value),
            Op::Select(_, a, b) if a == b => self.forms(a),
            // Compilers quieten NaNs this way, and any NaN will do.
            Op::Binary(Binary::FMin | Binary::FMax, a, b) if a == b => self.forms(a),
            Op::Input(input) => self.input(input),
            Op::Ballot(mask) => Forms::scalar(width, self.mask_bits(mask)),
            Op::LaneBit(bits) => Forms { bits: self.forms(bits).scalar, ..Forms::none(width) },
            Op::Any(mask) => {
                let bits = self.mask_bits(mask);
                Forms::scalar(width, self.graph.compare_with(Compare::Ne, self.graph.mask_width(), bits, 0))
            }
            Op::Shuffle(source, lane) => self.shuffle(source, lane),
            Op::Clock(clock) => {
                let order = Order::Effect { changes: Memory::ALL, needed: false };
                Forms::scalar(width, self.call_for_scalar(Task::Clock(clock), order))
            }
            Op::ReadRegister(register) => {
                let (file, start) = self.register_place(register);
                match per_lane {
                    true => Forms::words(width, self.load_row(&self.row(Memory::WAVE, file, start))),
                    false => Forms::scalar(
                        width,
                        self.graph.load(Order::Reads(Memory::WAVE), file, start as i32, 4),
                    ),
                }
            }
            Op::Directed(op, rounding, operands) => {
                let halves = operands.map(|operand| self.graph.halves(&self.forms(operand)));
                let inputs = halves.iter().flatten().flat_map(|half| half.iter().copied()).collect();
                let words = self.call_for_words(Task::Directed(op, rounding, width), PURE, inputs, 2);
                let result = Forms { words: Some([words[0], words[1]]), ..Forms::none(width) };
                if per_lane { result } else { self.graph.with_scalar(result) }
            }
            _ => self.dot_product(value).unwrap_or_else(|| {
                let mut operands = Vec::new();
                op.for_each_operand(|operand| operands.push(self.forms(operand)));
                self.graph.lanewise(op, &operands)
            }),
        }
    }

    fn input(&mut self, input: Input) -> Forms {
        let width = input.ty().width;
        let changing = Order::Reads(Memory::WAVE);
        let scalar = match (input, input_offset(input)) {
            (Input::GroupId(0), Some(offset)) => {
                let first = self.input_field(offset, 4);
                let done = self.wave_field(changing, offset_of!(Wave, groups_done), 4);
                self.graph.binary(Binary::Add, width, done, first)
            }
            (_, Some(offset)) => self.input_field(offset, width.bits() as u8 / 8),
            (Input::WaveIndex, _) => self.wave_field(changing, offset_of!(Wave, index), 4),
            (Input::ImageBase, _) => self.graph.scalar(Instruction::Argument(frame::IMAGE_BASE), &[]),
            (Input::LocalId(axis), _) => {
                return Forms::words(width, self.call_for_words(Task::LocalId(axis), PURE, Vec::new(), 1)[0]);
            }
            (Input::LiveLanes, _) => {
                return Forms {
                    bits: Some(self.call_for_scalar(Task::LiveLanes, PURE)),
                    ..Forms::none(width)
                };
            }
            _ => unreachable!("the lanes of {input:?} are known"),
        };
        Forms::scalar(width, scalar)
    }

    fn shuffle(&mut self, source: Value, lane: Value) -> Forms {
        let lanes = self.graph.slices * SLICE;
        let is_uniform = !self.function[lane].ty.per_lane;
        if !self.function[source].ty.per_lane {
            return self.forms(source);
        }
        // In divergent code the idle lanes keep other picks.
        if let Op::Select(condition, a, b) = self.function[lane].op
            && !is_uniform
            && [a, b].iter().all(|&picks| self.known_lanes(picks).is_some())
        {
            let [a, b] = [a, b].map(|picks| self.shuffle(source, picks));
            return self.graph.select(&self.forms(condition), &a, &b);
        }
        let words = self.low(source);
        let shuffled = match self.known_lanes(lane) {
            Some(picks) if is_uniform && self.certain_shape(source).is_some() => {
                return Forms::scalar(Width::B32, self.lane(source, picks[0] as usize % lanes));
            }
            Some(picks) => self.graph.shuffle_known(words, |lane| picks[lane] as usize % lanes),
            // The code for this grows with the square of the lanes.
            None if is_uniform || lanes == 32 => {
                let picks = self.low(lane);
                self.graph.shuffle(&words, picks)
            }
            None => {
                let inputs = [&words[..], &self.low(lane)].concat();
                self.call_for_words(Task::Shuffle, PURE, inputs, 1)[0]
            }
        };
        let result = Forms::words(Width::B32, shuffled);
        if is_uniform { self.graph.with_scalar(result) } else { result }
    }

    fn dot_product(&mut self, value: Value) -> Option<Forms> {
        let is_word = self.function[value].ty == Type::lanes(Width::B32);
        let dot = ByteDot::of(self.function, value).filter(|_| is_word)?;
        let factors = dot.factors.map(|(word, signed)| (self.low(word), signed));
        let product = Forms::words(Width::B32, self.graph.dot_product(factors));
        Some(
            dot.addend.map_or(product, |addend| {
                self.graph.integer_binary(Binary::Add, &product, &self.forms(addend))
            }),
        )
    }
}
