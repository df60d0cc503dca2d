//! Adds operations to a finished function, each as early as its operands allow.
//!
//! So whatever does not change in a loop lands outside it. NVIDIA's assembler never moves a shuffle there itself.

use std::collections::HashMap;

use softgpu_ir::Width::B32;
use softgpu_ir::{Binary, BlockId, Compare, Function, Input, Node, Op, Type, Value, Width};

/// A block, and a rank within it. Of two places that both lie before a use, the greater is the later.
pub type Position = (BlockId, usize);

/// Before everything else.
pub const ANYWHERE: Position = (BlockId::ENTRY, 0);
/// The rank of a block's own parameters. Added ones have 0, so that a replacement for the former can precede its uses.
const PARAMETERS: usize = 1;

pub struct Editor<'a> {
    pub function: &'a mut Function,
    positions: Vec<Position>,
    /// They join their blocks' bodies at the end.
    added: Vec<Value>,
    known: HashMap<(Op, Type, Position), Value>,
    /// [`Self::add`] puts nothing before this.
    pub floor: Position,
}

impl<'a> Editor<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        let mut positions = vec![ANYWHERE; function.nodes.len()];
        for (id, block) in function.block_ids().zip(&function.blocks) {
            for &parameter in &block.parameters {
                positions[parameter.index()] = (id, PARAMETERS);
            }
            for (index, &value) in block.body.iter().enumerate() {
                positions[value.index()] = (id, PARAMETERS + 1 + index);
            }
        }
        Self { function, positions, added: Vec::new(), known: HashMap::new(), floor: ANYWHERE }
    }

    pub fn position(&self, value: Value) -> Position {
        self.positions[value.index()]
    }

    /// The block's own operations from `first` to `last`.
    pub fn between(&self, first: Position, last: Position) -> &[Value] {
        &self.function[first.0].body[first.1 - PARAMETERS - 1..last.1 - PARAMETERS]
    }

    /// Every operation, old or new.
    pub fn operations(&self) -> Vec<Value> {
        self.function.body_values().chain(self.added.iter().copied()).collect()
    }

    pub fn add(&mut self, op: Op) -> Value {
        self.add_after(self.floor, op)
    }

    pub fn add_after(&mut self, floor: Position, op: Op) -> Value {
        if let Op::Select(_, a, b) = op
            && a == b
        {
            return a;
        }
        let ty = self.function.result_type(op).expect("leaves have their own constructors");
        self.insert(floor, op, ty)
    }

    fn insert(&mut self, floor: Position, op: Op, ty: Type) -> Value {
        let mut position = floor;
        op.for_each_operand(|operand| position = position.max(self.position(operand)));
        if let Some(&value) = self.known.get(&(op, ty, position)) {
            return value;
        }
        let value = self.function.push(Node { op, ty, offset: 0 });
        self.positions.push(position);
        self.added.push(value);
        self.known.insert((op, ty, position), value);
        value
    }

    /// The caller must give it an argument on every edge.
    pub fn parameter(&mut self, block: BlockId) -> Value {
        let value = self.function.push(Node { op: Op::Parameter, ty: Type::lanes(B32), offset: 0 });
        self.positions.push((block, 0));
        self.function[block].parameters.push(value);
        value
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.insert(ANYWHERE, Op::Constant(bits), Type::uniform(width))
    }

    fn with_constant(&mut self, op: Binary, value: Value, bits: usize) -> Value {
        if bits == 0 && op != Binary::And {
            return value;
        }
        let constant = self.constant(B32, bits as u64);
        self.add_after(ANYWHERE, Op::Binary(op, value, constant))
    }

    fn lane_bit(&mut self, position: usize) -> Value {
        let lane = self.insert(ANYWHERE, Op::Input(Input::LaneId), Input::LaneId.ty());
        self.with_constant(Binary::And, lane, 1 << position)
    }

    /// The lanes whose number has this bit set.
    pub fn lanes_with(&mut self, position: usize) -> Value {
        let bit = self.lane_bit(position);
        let zero = self.constant(B32, 0);
        self.add_after(ANYWHERE, Op::Compare(Compare::Ne, bit, zero))
    }

    /// A lane's number made from each lane's own. Each move takes a bit from one position to another, and then
    /// the bits `flipped` are inverted.
    pub fn other_lane(&mut self, moves: &[(usize, usize)], flipped: usize) -> Value {
        let mut lane = self.constant(B32, 0);
        for &(from, to) in moves {
            let bit = self.lane_bit(from);
            let shift = if to > from { Binary::Shl } else { Binary::LShr };
            let moved = self.with_constant(shift, bit, from.abs_diff(to));
            lane = self.add_after(ANYWHERE, Op::Binary(Binary::Or, lane, moved));
        }
        self.with_constant(Binary::Xor, lane, flipped)
    }

    pub fn finish(self) {
        for &value in &self.added {
            self.function[self.positions[value.index()].0].body.push(value);
        }
        // The sort is stable, and an operation is made after its operands.
        for block in &mut self.function.blocks {
            block.body.sort_by_key(|value| self.positions[value.index()]);
        }
    }
}
