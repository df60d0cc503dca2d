//! Machine instructions in SSA form. Equal ones are made once, and none has a place in its block yet.

use std::ops::Deref;

use rustc_hash::FxHashMap;
use softgpu_ir::{Binary, Compare, FloatMode, Space, Unary, Width, eval};

use super::calls::Task;
use super::x86::{Form, Vex, op};
use crate::memory::MAX_LANES;
use crate::schedule::Pause;

/// The 32-bit lanes of a vector register. A wave is cut into *slices* of that many.
pub const SLICE: usize = 8;
pub const MAX_SLICES: usize = MAX_LANES / SLICE;

/// Holds what is the same for all the waves that one fiber runs in a row. It comes before the function's blocks.
pub const PROLOGUE: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

impl Id {
    const NONE: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A vector for each slice of the wave.
#[derive(Clone, Copy, PartialEq)]
pub struct Pieces {
    ids: [Id; MAX_SLICES],
    count: u8,
}

impl FromIterator<Id> for Pieces {
    fn from_iter<T: IntoIterator<Item = Id>>(ids: T) -> Self {
        let mut pieces = Self { ids: [Id::NONE; MAX_SLICES], count: 0 };
        for id in ids {
            pieces.ids[usize::from(pieces.count)] = id;
            pieces.count += 1;
        }
        pieces
    }
}

impl Deref for Pieces {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        &self.ids[..self.count.into()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// In a general register, with zeros above its width.
    Scalar,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    Integer(u64),
    /// One of [`Graph::constants`].
    Constant(u32),
    Wave,
    /// What the prologue has left at this place in the frame.
    Argument(i32),
    Parameter,
    Copy,

    Unary(Unary, Width),
    Binary(Binary, Width),
    /// Gives 0 or 1.
    Compare(Compare, Width),
    /// The second operand unless the first is 0, and else the third.
    Choose,
    /// Of the low word.
    Extend {
        signed: bool,
    },
    Load {
        bytes: u8,
        displacement: i32,
    },
    /// Of a word. Like every access, it takes the pointer first.
    Store {
        displacement: i32,
    },

    Vector(Vex, u8),
    VectorLoad(Vex, u8, i32),
    VectorStore(Vex, u8, i32),
    /// Stores a vector at this place from the frame.
    Keep(i32),
    /// From the pointer plus a word that is kept at `entry`, shifted left. An insertion goes into the upper half.
    IndexedLoad {
        op: Vex,
        entry: i32,
        scale: u8,
    },

    /// One of [`Graph::calls`].
    Call(u32),
    /// What its call has left in the frame.
    Result,
    /// Gives its second operand, a pointer, unless the first is less than `least`. Then the call gives another.
    Checked {
        call: u32,
        least: i32,
    },
    /// The same for a global address, which comes first. It holds if `bytes` from there on lie in the span that is at
    /// `span` from the second operand, and if a third, where there is one, is not 0.
    Guarded {
        call: u32,
        span: i32,
        bytes: i32,
    },
    /// Adds to a pointer what it has gained since the last time, shifted left by `reach`. It is kept in one of
    /// [`Graph::histories`].
    Extrapolate {
        history: u32,
        reach: u8,
    },
    /// At this displacement from the pointer, which may be wild.
    Prefetch(i32),
    Fence {
        full: bool,
    },
    Barrier,
}

/// A set of kinds of memory.
#[derive(Clone, Copy, PartialEq)]
pub struct Memory(u8);

impl Memory {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u8::MAX);
    /// The wave's own state and its register file.
    pub const WAVE: Self = Self(1 << 7);

    pub fn of(space: Space) -> Self {
        Self(1 << space as u8)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Free,
    /// It stays behind earlier effects, and before later ones that change this memory.
    Reads(Memory),
    /// Effects keep their order. One that is not `needed` goes if nothing uses it.
    Effect {
        changes: Memory,
        needed: bool,
    },
}

pub struct Node {
    pub instruction: Instruction,
    operands: [Id; 3],
    pub class: Class,
    pub order: Order,
    pub block: u32,
    /// The length of the longest chain in its block that ends here.
    pub depth: u32,
    /// The first of the neighbouring nodes that are best placed together, such as those that do the same for other
    /// slices. None of them depends on another.
    pub bundle: Id,
    /// The GPU instruction that a fault here belongs to.
    pub offset: Option<u32>,
}

impl Node {
    pub fn operands(&self) -> &[Id] {
        &self.operands[..self.operands.iter().position(|&id| id == Id::NONE).unwrap_or(3)]
    }

    /// Whether it is at hand in every block, with no code of its own.
    pub fn is_given(&self) -> bool {
        use Instruction::*;
        matches!(self.instruction, Integer(_) | Constant(_) | Wave | Argument(_))
    }
}

/// Work that is left to the engine.
pub struct Call {
    pub task: Task,
    pub inputs: Vec<Id>,
    pub results: Vec<Id>,
}

pub struct Edge {
    pub target: u32,
    /// Each parameter with its argument.
    pub moves: Vec<(Id, Id)>,
    /// Present if the edge closes a loop: the call that gives way, and why.
    pub pause: Option<(u32, Pause)>,
}

pub enum Exit {
    Goto(Edge),
    Branch {
        compare: Compare,
        width: Width,
        operands: [Id; 2],
        edges: [Edge; 2],
    },
    End,
    Jump {
        address: Id,
        mode: FloatMode,
    },
    /// The block's last call does not return.
    Never,
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Goto(edge) => std::slice::from_ref(edge),
            Self::Branch { edges, .. } => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Goto(edge) => std::slice::from_mut(edge),
            Self::Branch { edges, .. } => edges,
            _ => &mut [],
        }
    }

    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Branch { operands, .. } => operands,
            Self::Jump { address, .. } => std::slice::from_ref(address),
            _ => &[],
        }
    }
}

#[derive(Default)]
pub struct Graph {
    pub slices: usize,
    pub nodes: Vec<Node>,
    pub constants: Vec<[u32; SLICE]>,
    pub calls: Vec<Call>,
    /// By block.
    pub exits: Vec<Exit>,
    /// The bytes below the frame that accesses use when they cannot go straight to memory.
    pub staging: u32,
    /// How many pointers the frame remembers.
    pub histories: u32,
    /// Whether the end of a wave leads to the start of the next.
    pub repeats: bool,

    /// Where new nodes go, and the instruction of new accesses.
    pub block: u32,
    pub offset: Option<u32>,
    /// Changes with each effect on memory, so that loads on either side of one differ.
    epoch: u32,
    known: FxHashMap<(Instruction, [Id; 3], u32, u32), Id>,
    known_constants: FxHashMap<[u32; SLICE], Id>,
}

impl std::ops::Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

fn padded(operands: &[Id]) -> [Id; 3] {
    std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Id::NONE))
}

impl Graph {
    pub fn new(lanes: usize, repeats: bool) -> Self {
        Self { slices: lanes / SLICE, repeats, ..Self::default() }
    }

    /// A node's operands, and the inputs of its call.
    pub fn uses(&self, id: Id) -> impl Iterator<Item = Id> + Clone {
        let inputs = match self[id].instruction {
            Instruction::Call(call)
            | Instruction::Checked { call, .. }
            | Instruction::Guarded { call, .. } => &self.calls[call as usize].inputs[..],
            _ => &[],
        };
        self[id].operands().iter().chain(inputs).copied()
    }

    /// Adds a node to the current block, even if there is an equal one.
    pub fn push(&mut self, instruction: Instruction, class: Class, order: Order, operands: &[Id]) -> Id {
        let id = Id(self.nodes.len() as u32);
        let block = self.block;
        let local = operands.iter().map(|&operand| &self[operand]).filter(|node| node.block == block);
        let depth = local.map(|node| node.depth + 1).max().unwrap_or(0);
        let offset = self.offset.filter(|_| order != Order::Free);
        let operands = padded(operands);
        self.nodes.push(Node { instruction, operands, class, order, block, depth, bundle: id, offset });
        if matches!(order, Order::Effect { changes, .. } if changes != Memory::NONE) {
            self.epoch += 1;
        }
        id
    }

    pub fn effect(&mut self, instruction: Instruction, changes: Memory, operands: &[Id]) -> Id {
        self.push(instruction, Class::Scalar, Order::Effect { changes, needed: true }, operands)
    }

    /// As long as this stays the same, no other wave can have run and no memory has changed.
    pub fn moment(&self) -> (u32, u32) {
        (self.block, self.epoch)
    }

    /// Adds nodes to another block.
    pub fn within<T>(&mut self, block: u32, add: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.block, block);
        let added = add(self);
        self.block = current;
        added
    }

    fn intern(&mut self, instruction: Instruction, class: Class, order: Order, operands: &[Id]) -> Id {
        // A load goes where its pointer was tested, since that may lead to a copy which does not last.
        let is_movable =
            order == Order::Free || matches!(self[operands[0]].instruction, Instruction::Guarded { .. });
        let is_invariant = is_movable && operands.iter().all(|&id| self[id].block == PROLOGUE);
        let block = if is_invariant && (self.repeats || operands.is_empty()) { PROLOGUE } else { self.block };
        let key = (instruction, padded(operands), block, if order == Order::Free { 0 } else { self.epoch });
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let id = self.within(block, |graph| graph.push(instruction, class, order, operands));
        self.known.insert(key, id);
        id
    }

    pub fn scalar(&mut self, instruction: Instruction, operands: &[Id]) -> Id {
        self.intern(instruction, Class::Scalar, Order::Free, operands)
    }

    pub fn integer(&mut self, bits: u64) -> Id {
        self.scalar(Instruction::Integer(bits), &[])
    }

    pub fn known_integer(&self, id: Id) -> Option<u64> {
        if let Instruction::Integer(bits) = self[id].instruction { Some(bits) } else { None }
    }

    /// An addition, subtraction, multiplication, shift or bitwise operation on scalars.
    pub fn binary(&mut self, op: Binary, width: Width, a: Id, b: Id) -> Id {
        use Binary::*;
        match (op, self.known_integer(a), self.known_integer(b)) {
            (_, Some(a), Some(b)) => self.integer(eval::binary(op, width, a, b)),
            (Add | Mul | And | Or | Xor, Some(_), None) => self.binary(op, width, b, a),
            (Mul | And, _, Some(0)) => b,
            (_, _, Some(0)) => a,
            (And, _, Some(bits)) if bits == width.ones() => a,
            _ => self.scalar(Instruction::Binary(op, width), &[a, b]),
        }
    }

    pub fn binary_with(&mut self, op: Binary, width: Width, a: Id, bits: u64) -> Id {
        let b = self.integer(bits & width.ones());
        self.binary(op, width, a, b)
    }

    pub fn compare(&mut self, op: Compare, width: Width, a: Id, b: Id) -> Id {
        match self.known_integer(a).zip(self.known_integer(b)) {
            Some((a, b)) => self.integer(eval::compare(op, width, a, b).into()),
            None => self.scalar(Instruction::Compare(op, width), &[a, b]),
        }
    }

    pub fn compare_with(&mut self, op: Compare, width: Width, a: Id, bits: u64) -> Id {
        let b = self.integer(bits & width.ones());
        self.compare(op, width, a, b)
    }

    pub fn choose(&mut self, condition: Id, a: Id, b: Id) -> Id {
        match self.known_integer(condition) {
            Some(0) => b,
            None if a != b => self.scalar(Instruction::Choose, &[condition, a, b]),
            _ => a,
        }
    }

    pub fn extend(&mut self, a: Id, signed: bool) -> Id {
        match self.known_integer(a) {
            Some(bits) => self.integer(if signed { bits as i32 as u64 } else { (bits as u32).into() }),
            None => self.scalar(Instruction::Extend { signed }, &[a]),
        }
    }

    /// `Order::Free` is for memory that does not change while the code runs.
    pub fn load(&mut self, order: Order, pointer: Id, displacement: i32, bytes: u8) -> Id {
        self.intern(Instruction::Load { bytes, displacement }, Class::Scalar, order, &[pointer])
    }

    /// `operands` start with the pointer.
    pub fn load_vector(
        &mut self,
        order: Order,
        op: Vex,
        immediate: u8,
        operands: &[Id],
        displacement: i32,
    ) -> Id {
        self.intern(Instruction::VectorLoad(op, immediate, displacement), Class::Vector, order, operands)
    }

    pub fn constant(&mut self, words: [u32; SLICE]) -> Id {
        if let Some(&id) = self.known_constants.get(&words) {
            return id;
        }
        let id =
            self.intern(Instruction::Constant(self.constants.len() as u32), Class::Vector, Order::Free, &[]);
        self.constants.push(words);
        self.known_constants.insert(words, id);
        id
    }

    pub fn constant_bytes(&mut self, bytes: [u8; 4 * SLICE]) -> Id {
        self.constant(std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word])))
    }

    /// The word that fills a vector, if it is such a constant.
    pub fn known_word(&self, id: Id) -> Option<u32> {
        let Instruction::Constant(index) = self[id].instruction else { return None };
        let words = self.constants[index as usize];
        (words == [words[0]; SLICE]).then_some(words[0])
    }

    /// The operand that an instruction leaves as it is, if a constant makes it trivial.
    fn trivial(&self, op: Vex, operands: &[Id]) -> Option<Id> {
        let known = |index: usize| self.known_word(operands[index]);
        match op.form {
            Form::Blend if operands[0] == operands[1] => Some(operands[0]),
            Form::Blend => Some(operands[known(2)? as usize >> 31]),
            Form::Shift(_) => (known(0)? == 0).then_some(operands[0]),
            Form::Commutative => (0..2).find_map(|side| match (op, known(side)?) {
                (op::PADDD | op::PADDQ | op::POR | op::PXOR, 0) | (op::PAND, u32::MAX) => {
                    Some(operands[1 - side])
                }
                (op::PAND | op::PMULLD, 0) | (op::POR, u32::MAX) => Some(operands[side]),
                _ => None,
            }),
            _ => None,
        }
    }

    pub fn vector(&mut self, op: Vex, immediate: u8, operands: &[Id]) -> Id {
        let is_scalar = matches!(op.form, Form::ExtractScalar | Form::Signs);
        let class = if is_scalar { Class::Scalar } else { Class::Vector };
        self.trivial(op, operands)
            .unwrap_or_else(|| self.intern(Instruction::Vector(op, immediate), class, Order::Free, operands))
    }

    /// The same instruction in each slice.
    pub fn each_with<const N: usize>(&mut self, op: Vex, immediate: u8, operands: [Pieces; N]) -> Pieces {
        let first = self.nodes.len();
        let pieces =
            (0..self.slices).map(|slice| self.vector(op, immediate, &operands.map(|it| it[slice]))).collect();
        self.bundle_from(first);
        pieces
    }

    /// Makes a [bundle](Node::bundle) of the nodes from number `first` on.
    pub fn bundle_from(&mut self, first: usize) {
        self.nodes[first..].iter_mut().for_each(|node| node.bundle = Id(first as u32));
    }

    pub fn each<const N: usize>(&mut self, op: Vex, operands: [Pieces; N]) -> Pieces {
        self.each_with(op, 0, operands)
    }

    /// With a constant as the second operand.
    pub fn each_and(&mut self, op: Vex, a: Pieces, word: u32) -> Pieces {
        let b = self.words(word);
        self.each(op, [a, b])
    }

    pub fn everywhere(&self, id: Id) -> Pieces {
        std::iter::repeat_n(id, self.slices).collect()
    }

    pub fn words(&mut self, word: u32) -> Pieces {
        let id = self.constant([word; SLICE]);
        self.everywhere(id)
    }

    /// A constant for each lane of the wave.
    pub fn lanes(&mut self, word: impl Fn(usize) -> u32) -> Pieces {
        (0..self.slices)
            .map(|slice| self.constant(std::array::from_fn(|lane| word(slice * SLICE + lane))))
            .collect()
    }

    /// Describes a call for an instruction to make.
    pub fn add_call(&mut self, task: Task, mut inputs: Vec<Id>) -> u32 {
        // The engine finds inputs in the frame, where nothing that is given lies by itself.
        for input in &mut inputs {
            if self[*input].is_given() {
                *input = self.intern(Instruction::Copy, self[*input].class, Order::Free, &[*input]);
            }
        }
        self.calls.push(Call { task, inputs, results: Vec::new() });
        self.calls.len() as u32 - 1
    }

    /// Makes a call that gives `count` results.
    pub fn call(&mut self, task: Task, order: Order, inputs: Vec<Id>, class: Class, count: usize) -> Vec<Id> {
        let call = self.add_call(task, inputs);
        let id = self.push(Instruction::Call(call), Class::Scalar, order, &[]);
        let results: Vec<_> =
            (0..count).map(|_| self.push(Instruction::Result, class, Order::Free, &[id])).collect();
        self.calls[call as usize].results.clone_from(&results);
        results
    }
}
