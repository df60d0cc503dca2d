//! Appends nodes as they are, with no folding, so that executors meet every form of operand.

use softgpu_ir::{
    Binary, Block, BlockId, Function, Input, Node, Op, Terminator, Type, Value, WaveSize, Width,
};

use crate::Features;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    pub fn choose<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len() as u64) as usize]
    }
}

pub struct Builder {
    pub function: Function,
    pub random: Random,
    pub features: Features,
    pub waves: u32,
    /// What later statements may use as operands.
    pub values: Vec<Value>,
    /// What they may use as subscripts: small numbers that are mostly regular across lanes.
    pub indices: Vec<Value>,
    /// A digest of all results so far.
    pub checksum: Value,
    /// The pointer to the input.
    pub input: Value,
    /// The lanes that are still in the innermost loop, if it is divergent.
    pub exec: Option<Value>,
    /// This wave's part of the output.
    pub output: Value,
}

impl Builder {
    pub fn new(random: Random, features: Features, wave_size: WaveSize, waves: u32) -> Self {
        let function = Function { wave_size, nodes: Vec::new(), blocks: Vec::new() };
        // `start` gives these their values.
        let unset = Value(0);
        let mut builder = Self {
            function,
            random,
            features,
            waves,
            values: Vec::new(),
            indices: Vec::new(),
            checksum: unset,
            input: unset,
            exec: None,
            output: unset,
        };
        builder.begin_block();
        builder
    }

    pub fn lanes(&self) -> u32 {
        self.function.wave_size.lanes()
    }

    pub fn current(&self) -> BlockId {
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    pub fn begin_block(&mut self) -> BlockId {
        self.function.blocks.push(Block {
            parameters: Vec::new(),
            body: Vec::new(),
            terminator: Terminator::End,
        });
        self.current()
    }

    fn add(&mut self, op: Op, ty: Type) -> Value {
        let value = Value(self.function.nodes.len() as u32);
        self.function.nodes.push(Node { op, ty, offset: 4 * value.0 });
        let block = self.current();
        match op {
            Op::Parameter => self.function[block].parameters.push(value),
            Op::Constant(_) | Op::Input(_) => self.function[BlockId::ENTRY].body.push(value),
            _ => self.function[block].body.push(value),
        }
        value
    }

    pub fn node(&mut self, op: Op) -> Value {
        self.add(op, self.function.result_type(op).expect("the operation has a type of its own"))
    }

    pub fn parameter(&mut self, ty: Type) -> Value {
        self.add(Op::Parameter, ty)
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.add(Op::Constant(bits & width.ones()), Type::uniform(width))
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Width::B32, bits.into())
    }

    /// The one node that reads `input`.
    pub fn input_value(&mut self, input: Input) -> Value {
        match self.function.nodes.iter().position(|node| node.op == Op::Input(input)) {
            Some(index) => Value(index as u32),
            None => self.node(Op::Input(input)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.node(Op::Binary(op, a, b))
    }

    pub fn with_constant(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(self.function[a].ty.width, bits);
        self.binary(op, a, b)
    }
}
