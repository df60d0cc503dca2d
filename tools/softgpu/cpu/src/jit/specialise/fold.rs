//! Copies a function, given some of its inputs. Branches that those decide go, and short loops are unrolled.

use std::collections::{BTreeMap, HashSet};

use softgpu_ir::{Binary, BlockId, Edge, Function, Input, Op, Space, Terminator, Unary, Value, Width};

use super::lds::{self, Lds};
use super::loops::Loops;
use super::values::Values;
use crate::bounds::in_wave;

/// A loop is unrolled only if it ends within so many turns, and all but the last make so many nodes.
const MOST_TURNS: usize = 16;
const MOST_UNROLLED: usize = 600;
/// A failed attempt to unroll is wasted, for each loop around it again. Attempts stop at this many nodes.
const MOST_EFFORT: usize = 100_000;

/// What is known of a word of a kernel's arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Word {
    Unknown,
    Known(u32),
    /// The upper half of a pointer that is not null.
    NotZero,
}

/// One wave of a group.
#[derive(Clone, Copy)]
pub struct OneWave<'a> {
    pub index: u32,
    /// The group's.
    pub items: u32,
    /// An [`Op::Sleep`] is put before each of these stores.
    pub overwrites: &'a HashSet<Value>,
}

/// An edge of the copy whose target is yet to be made.
#[derive(Clone)]
struct Arrival {
    from: BlockId,
    /// Its place among that block's edges.
    side: usize,
    arguments: Vec<Value>,
}

struct Folder<'a> {
    source: &'a Function,
    loops: &'a Loops,
    arguments: &'a [Word],
    wave: Option<OneWave<'a>>,
    values: Values,
    /// By value of the source: its latest copy.
    copies: Vec<Value>,
    /// By block of the source.
    arrivals: BTreeMap<BlockId, Vec<Arrival>>,
    /// The comparisons of the source that are taken to be uniform, and the edges for when one is not.
    assumed_uniform: &'a [Value],
    restarts: Vec<Arrival>,
}

/// The blocks of each loop of the copy follow each other. `None` if a loop can be entered in the middle.
pub fn fold(source: &Function, arguments: &[Word], wave: Option<OneWave>) -> Option<Function> {
    let loops = Loops::of(source)?;
    Some(Folder { arguments, wave, ..Folder::new(source, &loops) }.finish())
}

/// For a function that has the LDS to itself, and at least `size` bytes of it.
pub fn fold_lds(source: &Function, size: u32) -> Option<Function> {
    let loops = Loops::of(source)?;
    let mut folder = Folder::new(source, &loops);
    folder.values.lds = Some(Lds::new(size));
    let mut function = folder.finish();
    lds::drop_unread_stores(&mut function);
    Some(function.compacted())
}

/// Makes one copy in which some comparisons are uniform, and a second in which a wave starts again if one is not.
/// They must come before any loop and any effect.
pub fn fold_twice(source: &Function, assumed_uniform: &[Value]) -> Option<Function> {
    let loops = Loops::of(source)?;
    Some(Folder { assumed_uniform, ..Folder::new(source, &loops) }.finish())
}

impl<'a> Folder<'a> {
    fn new(source: &'a Function, loops: &'a Loops) -> Self {
        Self {
            source,
            loops,
            arguments: &[],
            wave: None,
            values: Values::new(source.wave_size),
            copies: vec![Value(u32::MAX); source.nodes.len()],
            arrivals: BTreeMap::new(),
            assumed_uniform: &[],
            restarts: Vec::new(),
        }
    }

    fn finish(mut self) -> Function {
        self.leave_for(&[&Edge { target: BlockId::ENTRY, arguments: Vec::new() }], None);
        self.members(None);
        if !self.restarts.is_empty() {
            self.assumed_uniform = &[];
            self.arrivals.insert(BlockId::ENTRY, std::mem::take(&mut self.restarts));
            self.members(None);
        }
        self.values.function.compacted()
    }

    /// Gives a mask as one `Bool` for all lanes. A wave whose lanes differ leaves for the second copy.
    fn assume_uniform(&mut self, mask: Value) -> Value {
        let values = &mut self.values;
        let opposite = values.add(Op::Unary(Unary::Not, mask));
        let [holds, fails] = [mask, opposite].map(|mask| values.add(Op::Any(mask)));
        let condition = values.add(Op::Binary(Binary::And, holds, fails));
        let from = values.current_block();
        let onward = Edge { target: values.begin_block(), arguments: Vec::new() };
        values.function[from].terminator =
            Terminator::Branch { condition, taken: onward.clone(), not_taken: onward };
        self.restarts.push(Arrival { from, side: 0, arguments: Vec::new() });
        holds
    }

    fn members(&mut self, header: Option<BlockId>) {
        for &block in self.loops.members(header) {
            if !self.arrivals.contains_key(&block) {
                continue;
            }
            if !self.loops.is_header(block) {
                self.enter(block, false);
                self.body(block);
            } else if !self.try_unrolling(block) {
                self.keep_loop(block);
            }
        }
    }

    /// Succeeds if each turn is certain either to be the last or not to be. No value then needs a new parameter.
    fn try_unrolling(&mut self, header: BlockId) -> bool {
        let exits = |arrivals: &BTreeMap<BlockId, Vec<Arrival>>| -> usize {
            arrivals.iter().filter(|(block, _)| **block != header).map(|(_, edges)| edges.len()).sum()
        };
        let arrivals = self.arrivals.clone();
        let blocks = self.values.function.blocks.len();
        let limit = MOST_EFFORT.min(self.values.function.nodes.len() + MOST_UNROLLED);
        for _ in 0..MOST_TURNS {
            if self.values.function.nodes.len() > limit || exits(&self.arrivals) != exits(&arrivals) {
                break;
            }
            self.enter(header, false);
            self.body(header);
            self.members(Some(header));
            if !self.arrivals.contains_key(&header) {
                return true;
            }
        }
        self.values.function.blocks.truncate(blocks);
        self.arrivals = arrivals;
        false
    }

    fn keep_loop(&mut self, header: BlockId) {
        let copy = self.enter(header, true);
        self.body(header);
        self.members(Some(header));
        for latch in self.arrivals.remove(&header).unwrap_or_default() {
            self.connect(&latch, Edge { target: copy, arguments: latch.arguments.clone() });
        }
    }

    fn connect(&mut self, arrival: &Arrival, edge: Edge) {
        let mut edges = self.values.function[arrival.from].terminator.edges_mut();
        *edges.nth(arrival.side).expect("the arrival names an edge") = edge;
    }

    /// Begins a block's copy. Unless more edges are to come, a parameter goes if all give it the same argument.
    fn enter(&mut self, block: BlockId, expects_more: bool) -> BlockId {
        let arrivals = self.arrivals.remove(&block).expect("the block is reached");
        let copy = self.values.begin_block();
        let mut kept = Vec::new();
        for (index, &parameter) in self.source[block].parameters.iter().enumerate() {
            let first = arrivals[0].arguments[index];
            self.copies[parameter.index()] = first;
            if expects_more || arrivals.iter().any(|arrival| arrival.arguments[index] != first) {
                let is_per_lane =
                    |arrival: &Arrival| self.values.function[arrival.arguments[index]].ty.per_lane;
                let mut ty = self.source[parameter].ty;
                ty.per_lane &= expects_more || arrivals.iter().any(is_per_lane);
                self.copies[parameter.index()] = self.values.parameter(ty);
                kept.push(index);
            }
        }
        for arrival in &arrivals {
            let arguments = kept.iter().map(|&index| arrival.arguments[index]).collect();
            self.connect(arrival, Edge { target: copy, arguments });
        }
        copy
    }

    fn offset(&self, offset: u32) -> u32 {
        self.wave.map_or(offset, |wave| in_wave(offset, wave.index))
    }

    fn body(&mut self, block: BlockId) {
        let block = &self.source[block];
        for &value in &block.body {
            self.values.offset = self.offset(self.source[value].offset);
            let mut copy = self.node(value);
            if self.assumed_uniform.contains(&value) && self.values.function[copy].ty.per_lane {
                copy = self.assume_uniform(copy);
            }
            self.copies[value.index()] = copy;
        }
        let ending = match block.terminator {
            Terminator::Goto(ref edge) => return self.leave_for(&[edge], None),
            Terminator::Branch { condition, ref taken, ref not_taken } => {
                let condition = self.copies[condition.index()];
                return match self.values.function.constant(condition) {
                    Some(0) => self.leave_for(&[not_taken], None),
                    Some(_) => self.leave_for(&[taken], None),
                    None => self.leave_for(&[taken, not_taken], Some(condition)),
                };
            }
            Terminator::End => Terminator::End,
            Terminator::Jump { address, mode } => {
                Terminator::Jump { address: self.copies[address.index()], mode }
            }
            Terminator::Fault { fault, offset } => Terminator::Fault { fault, offset: self.offset(offset) },
        };
        let copy = self.values.current_block();
        self.values.function[copy].terminator = ending;
    }

    /// Ends the current block with the copies of these edges, of which there are two if there is a condition.
    fn leave_for(&mut self, edges: &[&Edge], condition: Option<Value>) {
        let from = self.values.current_block();
        let open = || Edge { target: from, arguments: Vec::new() };
        self.values.function[from].terminator = match condition {
            Some(condition) => Terminator::Branch { condition, taken: open(), not_taken: open() },
            None => Terminator::Goto(open()),
        };
        for (side, edge) in edges.iter().enumerate() {
            let arguments = edge.arguments.iter().map(|argument| self.copies[argument.index()]).collect();
            self.arrivals.entry(edge.target).or_default().push(Arrival { from, side, arguments });
        }
    }

    fn node(&mut self, value: Value) -> Value {
        let width = self.source[value].ty.width;
        let mut op = self.source[value].op;
        op.for_each_operand_mut(|operand| *operand = self.copies[operand.index()]);
        match op {
            Op::Constant(bits) => return self.values.constant(width, bits),
            Op::Undefined => return self.values.constant(width, 0),
            Op::Input(input) => return self.input(input),
            Op::Store { access, .. }
                if self.wave.is_some_and(|wave| wave.overwrites.contains(&value))
                    && self.values.function.constant(access.mask) != Some(0) =>
            {
                self.values.add(Op::Sleep);
            }
            _ => {}
        }
        let copy = self.values.add(op);
        match argument_word(self.source, value).and_then(|word| self.arguments.get(word)) {
            Some(&Word::Known(bits)) => return self.values.constant(width, bits.into()),
            Some(Word::NotZero) => _ = self.values.nonzero.insert(copy),
            Some(Word::Unknown) | None => {}
        }
        copy
    }

    fn input(&mut self, input: Input) -> Value {
        let Some(OneWave { index, items, .. }) = self.wave else { return self.values.input(input) };
        let size = self.source.wave_size;
        match input {
            Input::WaveIndex => self.values.constant(Width::B32, index.into()),
            Input::WaveCount => self.values.constant(Width::B32, items.div_ceil(size.lanes()).into()),
            Input::LiveLanes => {
                let bits = !u64::MAX.unbounded_shl(items - index * size.lanes());
                let bits = self.values.constant(size.width(), bits);
                self.values.add(Op::LaneBit(bits))
            }
            _ => self.values.input(input),
        }
    }
}

/// Which word of the kernel's arguments a value is, if it is one.
pub fn argument_word(function: &Function, value: Value) -> Option<usize> {
    let Op::Part(load, part) = function[value].op else { return None };
    let access = function[load].op.access().filter(|access| access.space == Space::Kernarg)?;
    let start = (function.constant(access.base)? as u32).wrapping_add_signed(access.constant);
    Some(start as usize / 4 + usize::from(part))
}
