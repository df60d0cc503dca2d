//! Adds nodes to a new function, and works out those whose operands are known.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use softgpu_ir::{
    Access, Binary, Block, BlockId, Compare, Convert, Function, Input, Node, Op, Space, Terminator, Type,
    Value, WaveSize, Width, eval,
};

use super::lds::{Lds, Places};

/// Nodes go to the end of the last block, but constants and inputs to the entry.
pub struct Values {
    pub function: Function,
    /// For new nodes.
    pub offset: u32,
    /// Words that are not known, but are not zero.
    pub nonzero: FxHashSet<Value>,
    /// Of the per-lane values that are known in every lane. Their nodes stay, since the IR has no such constants.
    lanes: FxHashMap<Value, Rc<[u64]>>,
    leaves: FxHashMap<(Op, Type), Value>,
    /// Present if no other wave uses the LDS.
    pub lds: Option<Lds>,
    /// By load from there: those of its words that are at hand.
    loaded: FxHashMap<Value, Vec<Option<Value>>>,
}

impl Values {
    pub fn new(wave_size: WaveSize) -> Self {
        let mut values = Self {
            function: Function { wave_size, nodes: Vec::new(), blocks: Vec::new() },
            offset: 0,
            nonzero: FxHashSet::default(),
            lanes: FxHashMap::default(),
            leaves: FxHashMap::default(),
            lds: None,
            loaded: FxHashMap::default(),
        };
        values.begin_block();
        values
    }

    pub fn current_block(&self) -> BlockId {
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    pub fn begin_block(&mut self) -> BlockId {
        let empty = Block { parameters: Vec::new(), body: Vec::new(), terminator: Terminator::End };
        self.function.blocks.push(empty);
        if let Some(lds) = &mut self.lds {
            lds.forget();
        }
        self.current_block()
    }

    pub fn parameter(&mut self, ty: Type) -> Value {
        let value = self.function.push(Node { op: Op::Parameter, ty, offset: self.offset });
        let block = self.current_block();
        self.function[block].parameters.push(value);
        value
    }

    fn leaf(&mut self, op: Op, ty: Type) -> Value {
        *self.leaves.entry((op, ty)).or_insert_with(|| {
            let value = self.function.push(Node { op, ty, offset: 0 });
            self.function[BlockId::ENTRY].body.push(value);
            value
        })
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.leaf(Op::Constant(bits & width.ones()), Type::uniform(width))
    }

    pub fn input(&mut self, input: Input) -> Value {
        let value = self.leaf(Op::Input(input), input.ty());
        if input == Input::LaneId {
            self.lanes.insert(value, (0..self.function.wave_size.lanes().into()).collect());
        }
        value
    }

    /// The result may be uniform where the operation would have been per-lane.
    pub fn add(&mut self, mut op: Op) -> Value {
        if let Op::Load { access, .. } | Op::Store { access, .. } | Op::Atomic { access, .. } = &mut op
            && let Some(offset) = access.offset.take_if(|offset| !self.function[*offset].ty.per_lane)
        {
            access.base = self.add(Op::Binary(Binary::Add, access.base, offset));
        }
        if let Op::Binary(Binary::FAdd | Binary::FMul | Binary::FMin | Binary::FMax, ..) = op {
            op.for_each_operand_mut(|operand| *operand = self.with_any_nan(*operand));
        }
        let ty = self.function.result_type(op).expect("leaves and parameters have their own constructors");
        let lanes = self.evaluate(op, ty);
        if let Some(lanes) = &lanes
            && lanes.iter().all(|&lane| lane == lanes[0])
        {
            return self.constant(ty.width, lanes[0]);
        }
        if let Some(simpler) = self.simplify(op, ty) {
            return simpler;
        }
        let value = self.function.push(Node { op, ty, offset: self.offset });
        let block = self.current_block();
        self.function[block].body.push(value);
        self.lanes.extend(lanes.map(|lanes| (value, lanes)));
        self.follow_lds(value);
        value
    }

    /// Skips the choice of one NaN for all, which arithmetic does not need. It was made for a store that has gone.
    fn with_any_nan(&self, value: Value) -> Value {
        let function = &self.function;
        let width = function[value].ty.width;
        let is_nan = |bits| eval::compare(Compare::FUnordered, width, bits, bits);
        match function[value].op {
            Op::Select(test, nan, number)
                if function[test].op == Op::Compare(Compare::FUnordered, number, number)
                    && function.constant(nan).is_some_and(is_nan) =>
            {
                number
            }
            _ => value,
        }
    }

    fn known_lane(&self, value: Value, lane: usize) -> Option<u64> {
        self.function.constant(value).or_else(|| Some(self.lanes.get(&value)?[lane]))
    }

    fn places(&self, access: Access) -> Option<Places> {
        let base = (self.function.constant(access.base)? as u32).wrapping_add_signed(access.constant);
        let mut places = Places::new();
        for lane in 0..self.function.wave_size.lanes() as usize {
            let offset = access.offset.map_or(Some(0), |offset| self.known_lane(offset, lane))?;
            if self.known_lane(access.mask, lane)? != 0 {
                places.push((lane, base.wrapping_add(offset as u32)));
            }
        }
        Some(places)
    }

    fn follow_lds(&mut self, value: Value) {
        let op = self.function[value].op;
        let Some(&access) = op.access().filter(|it| it.space == Space::Shared && self.lds.is_some()) else {
            return;
        };
        let places = self.places(access);
        let Some(lds) = &mut self.lds else { return };
        match (op, places) {
            (Op::Store { bytes, data, .. }, places) => lds.store(&self.function, places, bytes, data),
            (Op::Load { bytes, .. }, Some(places)) => _ = self.loaded.insert(value, lds.load(&places, bytes)),
            (Op::Load { .. }, None) => {}
            _ => lds.forget(),
        }
    }

    /// All lanes of the result, or one for them all if it is uniform.
    fn evaluate(&self, op: Op, ty: Type) -> Option<Rc<[u64]>> {
        let mut operands = Vec::new();
        op.for_each_operand(|operand| operands.push(operand));
        if operands.iter().any(|&operand| self.known_lane(operand, 0).is_none()) {
            return None;
        }
        let lane_of = |value: Value, lane: usize| self.known_lane(value, lane).expect("it is known");
        let all = 0..self.function.wave_size.lanes() as usize;
        let ballot = |mask| all.clone().rfold(0, |bits, lane| bits << 1 | lane_of(mask, lane));
        Some(match op {
            Op::Ballot(mask) => [ballot(mask)].into(),
            Op::Any(mask) => [(ballot(mask) != 0).into()].into(),
            Op::LaneBit(bits) => all.map(|lane| lane_of(bits, 0) >> lane & 1).collect(),
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Compare(..)
            | Op::Select(..)
            | Op::Convert(..)
            | Op::Pack(..) => {
                let width = self.function[operands[0]].ty.width;
                let result = |lane| eval::lanewise(op, width, |index| lane_of(operands[index], lane));
                (0..if ty.per_lane { all.end } else { 1 }).map(result).collect()
            }
            _ => return None,
        })
    }

    fn simplify(&mut self, op: Op, ty: Type) -> Option<Value> {
        let function = &self.function;
        match op {
            // Nothing is read or written, and the results are unspecified.
            Op::Load { access, .. } | Op::Store { access, .. } | Op::Atomic { access, .. }
                if function.constant(access.mask) == Some(0) =>
            {
                Some(self.constant(ty.width, 0))
            }
            Op::Part(dropped, _) if function.constant(dropped).is_some() => Some(dropped),
            // A uniform load is right in idle lanes too, so nothing per-lane may stand for it.
            Op::Part(load, part) => {
                let word = (*self.loaded.get(&load)?.get(usize::from(part))?)?;
                (ty.per_lane || !function[word].ty.per_lane).then_some(word)
            }
            Op::Select(_, a, b) if a == b => Some(a),
            Op::Select(condition, a, b) => Some(if function.constant(condition)? == 1 { a } else { b }),
            Op::Any(value) | Op::Shuffle(value, _) if !function[value].ty.per_lane => Some(value),
            Op::Binary(op, a, b) => self.simplify_binary(op, a, b, ty.width),
            Op::Convert(convert, whole) => match (convert, function[whole].op) {
                (Convert::Low, Op::Pack(half, _)) | (Convert::High, Op::Pack(_, half)) => Some(half),
                _ => None,
            },
            Op::Pack(low, high) => match (function[low].op, function[high].op) {
                (_, Op::Constant(0)) => Some(self.add(Op::Convert(Convert::ZeroExtend, low))),
                (Op::Convert(Convert::Low, a), Op::Convert(Convert::High, b)) if a == b => Some(a),
                _ => None,
            },
            Op::Compare(compare @ (Compare::Eq | Compare::Ne), a, b) if function.constant(b) == Some(0) => {
                let is_pointer = matches!(function[a].op, Op::Pack(_, high) if self.nonzero.contains(&high));
                is_pointer.then(|| self.constant(Width::Bool, (compare == Compare::Ne).into()))
            }
            _ => None,
        }
    }

    fn simplify_binary(&mut self, op: Binary, a: Value, b: Value, width: Width) -> Option<Value> {
        use Binary::*;
        if matches!(op, Add | Mul | And | Or | Xor | FAdd) && self.function.constant(a).is_some() {
            return self.function.constant(b).is_none().then(|| self.add(Op::Binary(op, b, a)));
        }
        match (op, self.function.constant(b)?) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul, 1) => Some(a),
            // Adding zero only turns -0 into 0.
            (FAdd, 0) if matches!(self.function[a].op, Op::Binary(FAdd, _, zero) if zero == b) => Some(a),
            (Mul | And, 0) => Some(b),
            (And, bits) if bits == width.ones() => Some(a),
            (Or, bits) if bits == width.ones() => Some(b),
            (Mul, bits) if bits.is_power_of_two() => {
                let count = self.constant(width, bits.ilog2().into());
                Some(self.add(Op::Binary(Shl, a, count)))
            }
            _ => None,
        }
    }
}
