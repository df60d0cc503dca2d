//! Turns a function into the interpreter's steps.

use std::collections::{HashMap, HashSet};

use softgpu_ir::{Access, Binary, Compare, Edge, Function, Op, Terminator, Type, Unary, Value, Width};

use super::frame::Layout;
use super::lanes::{self, CHUNK, Form, Handler, Operands};
use super::{Address, Effect, Jump, Program, Step};
use crate::bounds::Bounds;
use crate::host::Vectors;
use crate::inspect::Descriptions;
use crate::overwrites;

/// The bytes of the largest value: 64 lanes of 64 bits.
const WIDEST: u32 = 512;

struct Assembler<'a> {
    function: &'a Function,
    lanes: Form,
    vectors: Vectors,
    layout: Layout,
    steps: Vec<Step>,
    effects: Vec<Effect>,
    constants: Vec<(u32, Vec<u8>)>,
    /// Constants that are needed in every lane.
    wide_constants: HashMap<Value, u32>,
    /// Slots that hold something only during one operation or one edge, and how many of them are taken.
    temporaries: Vec<u32>,
    taken: usize,
    zero: u32,
    overwrites: HashSet<Value>,
    descriptions: Descriptions,
    /// The offset of the latest instruction.
    instruction: u32,
}

pub fn assemble(function: &Function, bounds: Bounds, vectors: Vectors) -> Program {
    let mut layout = Layout::new(function);
    let zero = layout.reserve(8);
    let mut assembler = Assembler {
        function,
        lanes: Form::Lanes(vectors),
        vectors,
        layout,
        steps: Vec::new(),
        effects: Vec::new(),
        constants: vec![(zero, vec![0; 8])],
        wide_constants: HashMap::new(),
        temporaries: Vec::new(),
        taken: 0,
        zero,
        overwrites: overwrites::find(function, bounds),
        descriptions: Descriptions::new(function, bounds),
        instruction: 0,
    };
    let mut block_starts = Vec::new();
    for id in function.block_ids() {
        let start = assembler.steps.len();
        block_starts.push(start as u32);
        function[id].body.iter().for_each(|&value| assembler.node(value));
        assembler.terminator(&function[id].terminator, (assembler.steps.len() - start + 1) as u32);
    }
    let Assembler { steps, mut effects, constants, layout, .. } = assembler;
    for effect in &mut effects {
        if let Effect::Goto(jump) = effect {
            jump.target = block_starts[jump.target as usize];
        }
    }
    Program::new(steps, effects, constants, layout.size as usize)
}

impl Assembler<'_> {
    fn slot(&self, value: Value) -> u32 {
        self.layout.slot(self.function, value)
    }

    fn temporary(&mut self) -> u32 {
        if self.taken == self.temporaries.len() {
            self.temporaries.push(self.layout.reserve(WIDEST));
        }
        self.taken += 1;
        self.temporaries[self.taken - 1]
    }

    fn push(&mut self, handler: Handler, to: u32, from: [u32; 3]) {
        self.steps.push(Step { handler: Some(handler), operands: Operands { to, from } });
    }

    fn effect(&mut self, effect: Effect) {
        let operands = Operands { to: self.effects.len() as u32, ..Operands::default() };
        self.steps.push(Step { handler: None, operands });
        self.effects.push(effect);
    }

    /// For each chunk of the wave, its first lane.
    fn chunks(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.function.wave_size.lanes()).step_by(CHUNK)
    }

    fn constant_bytes(&self, value: Value) -> Option<[u8; 8]> {
        let bits = match (self.function[value].op, self.function[value].ty.width) {
            (Op::Constant(bits), Width::Bool) => bits.wrapping_neg(),
            (Op::Constant(bits), _) => bits,
            (Op::Undefined, _) => 0,
            _ => return None,
        };
        Some(bits.to_le_bytes())
    }

    /// A slot that holds the value in every lane.
    fn wide(&mut self, value: Value) -> u32 {
        let ty = self.function[value].ty;
        let lanes = self.function.wave_size.lanes();
        if ty.per_lane || ty.width == Width::Bool {
            return self.slot(value);
        }
        let Some(bytes) = self.constant_bytes(value) else {
            let temporary = self.temporary();
            self.assign(temporary, Type::lanes(ty.width), self.slot(value), ty);
            return temporary;
        };
        *self.wide_constants.entry(value).or_insert_with(|| {
            let bytes = bytes[..ty.width.bits() as usize / 8].repeat(lanes as usize);
            let slot = self.layout.reserve(bytes.len() as u32);
            self.constants.push((slot, bytes));
            slot
        })
    }

    fn assign(&mut self, to: u32, to_type: Type, from: u32, from_type: Type) {
        let width = to_type.width;
        if width == Width::Bool || !to_type.per_lane {
            return self.push(lanes::copy(Form::Uniform, width), to, [from; 3]);
        }
        for skip in self.chunks().map(|lane| lane * width.bits() / 8) {
            match from_type.per_lane {
                true => self.push(lanes::copy(self.lanes, width), to + skip, [from + skip; 3]),
                false => self.push(lanes::splat(self.lanes, width), to + skip, [from; 3]),
            }
        }
    }

    fn lanewise(&mut self, value: Value, operands: [Value; 3], handler: impl Fn(Form) -> Handler) {
        let function = self.function;
        let only_masks = operands.iter().all(|&operand| function[operand].ty.width == Width::Bool);
        if only_masks || !function[value].ty.per_lane {
            return self.push(
                handler(Form::Uniform),
                self.slot(value),
                operands.map(|operand| self.slot(operand)),
            );
        }
        let mut slots = [0; 3];
        for index in 0..3 {
            let earlier = operands[..index].iter().position(|&operand| operand == operands[index]);
            slots[index] = earlier.map_or_else(|| self.wide(operands[index]), |earlier| slots[earlier]);
        }
        for lane in self.chunks() {
            let skip = |value: Value| lane * function[value].ty.width.bits() / 8;
            let from = std::array::from_fn(|index| slots[index] + skip(operands[index]));
            self.push(handler(self.lanes), self.slot(value) + skip(value), from);
        }
    }

    fn address(&self, value: Value, access: &Access) -> Address {
        Address {
            space: access.space,
            base: self.slot(access.base),
            offset: access.offset.map(|offset| self.slot(offset)),
            constant: access.constant,
            mask: self.slot(access.mask),
            coherent: access.coherent,
            instruction: self.function[value].offset,
            site: value.0,
            description: self.descriptions.of(self.function, value).map(Box::new),
        }
    }

    fn node(&mut self, value: Value) {
        self.taken = 0;
        let function = self.function;
        let Type { width, per_lane } = function[value].ty;
        let to = self.slot(value);
        let instruction = function[value].offset;
        self.instruction = instruction;
        let mask_width = function.wave_size.width();
        let effect = match function[value].op {
            Op::Constant(_) | Op::Undefined => {
                return self.constants.extend(self.constant_bytes(value).map(|bytes| (to, bytes.to_vec())));
            }
            Op::Parameter | Op::Part(..) | Op::List(..) => return,
            Op::Product(product, list) => {
                let from = function.listed(list).into_iter().map(|operand| self.wide(operand)).collect();
                Effect::Product { product, vectors: self.vectors, from, to }
            }
            Op::Unary(op, a) => return self.unary(value, op, a),
            Op::Binary(op, a, b) => return self.binary(value, op, a, b),
            Op::Fma(a, b, c) => return self.lanewise(value, [a, b, c], |form| lanes::fma(form, width)),
            Op::Compare(op, a, b) => {
                return self
                    .lanewise(value, [a, b, a], |form| lanes::compare(form, op, function[a].ty.width));
            }
            Op::Select(mask, a, b) => {
                return self.lanewise(value, [mask, a, b], |form| lanes::select(form, width));
            }
            Op::Convert(op, a) => return self.lanewise(value, [a; 3], |form| lanes::convert(form, op)),
            Op::Pack(low, high) => return self.lanewise(value, [low, high, low], lanes::pack),
            Op::Ballot(a) | Op::LaneBit(a) => {
                return self.push(lanes::copy(Form::Uniform, mask_width), to, [self.slot(a); 3]);
            }
            Op::Any(mask) => {
                let handler = lanes::compare(Form::Uniform, Compare::Ne, mask_width);
                return self.push(handler, to, [self.slot(mask), self.zero, self.zero]);
            }
            Op::Shuffle(source, lane) => {
                let source = self.wide(source);
                let lane = self.slot(lane);
                let form = if per_lane { self.lanes } else { Form::Uniform };
                for skip in self.chunks().take(if per_lane { 2 } else { 1 }).map(|lane| lane * 4) {
                    self.push(lanes::shuffle(form, mask_width), to + skip, [source, lane + skip, source]);
                }
                return;
            }
            op @ (Op::Directed(..) | Op::Approximate(..)) => {
                let mut from = Vec::new();
                op.for_each_operand(|operand| {
                    from.push(if per_lane { self.wide(operand) } else { self.slot(operand) })
                });
                Effect::EachLane {
                    op,
                    ty: function[value].ty,
                    to,
                    from: [0, 1, 2].map(|index| from[index % from.len()]),
                }
            }
            Op::Input(input) => Effect::Input { input, to },
            Op::Load { access, bytes } => {
                Effect::Load { address: self.address(value, &access), bytes, per_lane, to }
            }
            Op::Store { access, bytes, data } => {
                if self.overwrites.contains(&value) {
                    self.effect(Effect::GiveWay);
                }
                let used = |part: usize| part < usize::from(bytes.div_ceil(4));
                let data = std::array::from_fn(|part| if used(part) { self.wide(data[part]) } else { 0 });
                Effect::Store { address: self.address(value, &access), bytes, data }
            }
            Op::Atomic { op, access, data, extra } => {
                let data = [self.wide(data), self.wide(extra)];
                Effect::Atomic { address: self.address(value, &access), op, width, data, to }
            }
            Op::Fence(kind) => Effect::Fence(kind),
            Op::Barrier => Effect::Barrier { instruction },
            Op::Probe { probe, lanes, value } => {
                Effect::Probe { probe, lanes: self.slot(lanes), value: self.wide(value), instruction }
            }
            Op::Sleep => Effect::Sleep { instruction },
            Op::Clock(clock) => Effect::Clock { clock, to },
            Op::Interrupt(message) => Effect::Interrupt { message: self.slot(message) },
            Op::ReadRegister(register) => Effect::ReadRegister { register, to },
            Op::WriteRegister(register, from) => {
                let vector = matches!(register, softgpu_ir::Register::Vector(_));
                Effect::WriteRegister {
                    register,
                    from: if vector { self.wide(from) } else { self.slot(from) },
                }
            }
        };
        self.effect(effect);
    }

    fn unary(&mut self, value: Value, op: Unary, a: Value) {
        let width = self.function[value].ty.width;
        self.lanewise(value, [a; 3], |form| lanes::unary(form, op, width));
    }

    fn binary(&mut self, value: Value, op: Binary, a: Value, b: Value) {
        let width = self.function[value].ty.width;
        self.lanewise(value, [a, b, a], |form| lanes::binary(form, op, width));
    }

    fn edge(&mut self, edge: &Edge, cost: u32) {
        self.taken = 0;
        let function = self.function;
        let parameters = &function[edge.target].parameters;
        let mut moves = Vec::new();
        for (&parameter, &argument) in parameters.iter().zip(&edge.arguments).filter(|(to, from)| to != from)
        {
            let mut from = self.slot(argument);
            let ty = function[argument].ty;
            // Parameters are assigned all at once, so one that is also an argument is saved first.
            if function[argument].op == Op::Parameter && parameters.contains(&argument) {
                let saved = self.temporary();
                self.assign(saved, ty, from, ty);
                from = saved;
            }
            moves.push((parameter, from, ty));
        }
        for (parameter, from, ty) in moves {
            self.assign(self.slot(parameter), function[parameter].ty, from, ty);
        }
        self.effect(Effect::Goto(Jump { target: edge.target.0, cost, instruction: self.instruction }));
    }

    fn terminator(&mut self, terminator: &Terminator, cost: u32) {
        match *terminator {
            Terminator::Goto(ref edge) => self.edge(edge, cost),
            Terminator::Branch { condition, ref taken, ref not_taken } => {
                let test = self.effects.len();
                let condition = self.slot(condition);
                self.effect(Effect::SkipUnless { condition, target: 0 });
                self.edge(taken, cost);
                self.effects[test] = Effect::SkipUnless { condition, target: self.steps.len() as u32 };
                self.edge(not_taken, cost);
            }
            Terminator::End => self.effect(Effect::End { cost }),
            Terminator::Jump { address, mode } => {
                self.effect(Effect::Leave { address: self.slot(address), mode, cost })
            }
            Terminator::Fault { fault, offset } => self.effect(Effect::Fault { fault, offset }),
        }
    }
}
