//! Seeded random kernels, in the IR, on which all executors must agree bit for bit.
//!
//! A case has no race and no unspecified result. It takes two pointers, to [`Case::input`] and to
//! [`Case::output_size`] zeroed bytes, and leaves every result in the second.

#![forbid(unsafe_code)]

mod arithmetic;
mod builder;
mod memory;

use softgpu_ir::{Binary, Compare, Edge, Function, Op, Terminator, Type, Value, WaveSize, Width};

use builder::{Builder, Random};

/// What only some executors promise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub wave64: bool,
    /// Accesses that are not aligned to their size.
    pub unaligned: bool,
    /// Loads beyond the LDS, which give zero.
    pub beyond_lds: bool,
}

impl Features {
    pub const ALL: Self = Self { wave64: true, unaligned: true, beyond_lds: true };
}

pub struct Case {
    pub function: Function,
    pub groups: u32,
    /// A whole number of waves.
    pub group_size: u16,
    pub lds: u32,
    pub scratch: u32,
    pub input: Vec<u8>,
    pub output_size: usize,
}

const GROUPS: u32 = 2;
const STATEMENTS: usize = 24;

impl Case {
    pub fn new(seed: u64, features: Features) -> Self {
        let mut random = Random(seed);
        let wave_size = if features.wave64 && random.below(4) == 0 { WaveSize::W64 } else { WaveSize::W32 };
        let waves = 1 + random.below(4) as u32;
        let input = (0..memory::INPUT / 8)
            .flat_map(|_| arithmetic::awkward_pair(&mut random).to_le_bytes())
            .collect();
        let mut builder = Builder::new(random, features, wave_size, waves);
        builder.start();
        for _ in 0..STATEMENTS {
            builder.statement(0);
        }
        builder.finish();
        Self {
            groups: GROUPS,
            group_size: (waves * wave_size.lanes()) as u16,
            lds: builder.lds_size(),
            scratch: memory::SCRATCH,
            input,
            output_size: (GROUPS * waves * memory::WAVE_OUTPUT) as usize,
            function: builder.function,
        }
    }
}

impl Builder {
    fn statement(&mut self, depth: u32) {
        match self.random.below(if depth < 2 { 18 } else { 14 }) {
            0..6 => {
                for _ in 0..3 {
                    self.arithmetic();
                }
            }
            6..14 => self.access(depth == 0),
            14 => self.branch(depth),
            _ => self.counted_loop(depth),
        }
    }

    /// Runs a few statements, and returns what leaves them: an index, a word, a mask and the checksum.
    fn region(&mut self, depth: u32, index: Value) -> Vec<Value> {
        let outer_values = self.values.len();
        let outer_indices = self.indices.len();
        for _ in 0..1 + self.random.below(3) {
            self.statement(depth + 1);
        }
        let step = if self.random.below(4) == 0 { self.index() } else { self.small_uniform() };
        let mut stepped = self.binary(Binary::Add, index, step);
        let mut mask = self.pick(Width::Bool);
        // As under EXEC, lanes that have left may keep their index, and may stay out.
        if let Some(exec) = self.exec
            && self.random.below(4) != 0
        {
            stepped = self.node(Op::Select(exec, stepped, index));
            mask = if self.random.below(4) == 0 { mask } else { self.binary(Binary::And, exec, mask) };
        }
        let results = vec![stepped, self.pick(Width::B32), mask, self.checksum];
        self.values.truncate(outer_values);
        self.indices.truncate(outer_indices);
        results
    }

    /// Starts a block whose parameters take the results of a region.
    fn receive(&mut self) -> Vec<Value> {
        self.begin_block();
        let parameters =
            [Width::B32, Width::B32, Width::Bool, Width::B32].map(|width| self.parameter(Type::lanes(width)));
        self.indices.push(parameters[0]);
        self.values.extend(&parameters[1..3]);
        self.checksum = parameters[3];
        parameters.into()
    }

    fn branch(&mut self, depth: u32) {
        let mask = self.pick(Width::Bool);
        let index = self.index();
        let condition = self.node(Op::Any(mask));
        let skipping = vec![index, self.pick(Width::B32), mask, self.checksum];
        let head = self.current();
        let body = self.begin_block();
        let results = self.region(depth, index);
        let end = self.current();
        self.receive();
        let join = |arguments| Edge { target: self.current(), arguments };
        let not_taken = join(skipping);
        let onward = join(results);
        let taken = Edge { target: body, arguments: Vec::new() };
        self.function[head].terminator = Terminator::Branch { condition, taken, not_taken };
        self.function[end].terminator = Terminator::Goto(onward);
    }

    fn counted_loop(&mut self, depth: u32) {
        let first =
            vec![self.index(), self.pick(Width::B32), self.pick(Width::Bool), self.checksum, self.word(0)];
        let before = self.current();
        let parameters = self.receive();
        let head = self.current();
        let counter = self.parameter(Type::uniform(Width::B32));
        self.function[before].terminator = Terminator::Goto(Edge { target: head, arguments: first });
        self.indices.extend([counter, parameters[0], parameters[0], parameters[0]]);
        let outer = std::mem::replace(&mut self.exec, (self.random.below(3) != 0).then_some(parameters[2]));
        let mut arguments = self.region(depth, parameters[0]);
        self.exec = outer;
        // Parameters that feed each other must be assigned all at once.
        if self.random.below(3) == 0 {
            arguments[1] = parameters[0];
        }
        let next = self.with_constant(Binary::Add, counter, 1);
        let count = self.word(3);
        arguments.push(next);
        let condition = self.node(Op::Compare(Compare::ULt, next, count));
        let end = self.current();
        let after = self.begin_block();
        let taken = Edge { target: head, arguments };
        let not_taken = Edge { target: after, arguments: Vec::new() };
        self.function[end].terminator = Terminator::Branch { condition, taken, not_taken };
    }
}
