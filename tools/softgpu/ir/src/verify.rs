//! The typing rules, and a check of everything that executors may rely on.

use crate::{
    Access, Binary, BlockId, Dominators, Function, Op, Register, Space, Terminator, Type, Unary, Value, Width,
};

#[derive(Debug, thiserror::Error)]
#[error("malformed IR: {0}")]
pub struct Malformed(String);

impl Function {
    /// The type of an operation's result. Constants, undefined values and parameters can have any.
    pub fn result_type(&self, op: Op) -> Option<Type> {
        let lanewise = |width| {
            let mut per_lane = false;
            op.for_each_operand(|value| per_lane |= self[value].ty.per_lane);
            Type { width, per_lane }
        };
        Some(match op {
            Op::Constant(_) | Op::Undefined | Op::Parameter => return None,
            Op::Input(input) => input.ty(),
            Op::Unary(_, a)
            | Op::Binary(_, a, _)
            | Op::Fma(a, ..)
            | Op::Select(_, a, _)
            | Op::Directed(_, _, [a, ..])
            | Op::Approximate(_, a)
            | Op::Part(a, _) => lanewise(self[a].ty.width),
            Op::Compare(..) => lanewise(Width::Bool),
            Op::Convert(convert, _) => lanewise(convert.widths().1),
            Op::Pack(..) => lanewise(Width::B64),
            Op::Ballot(_) => Type::uniform(self.wave_size.width()),
            Op::LaneBit(_) => Type::MASK,
            Op::List(..) | Op::Product(..) => Type::lanes(Width::B32),
            Op::Shuffle(_, lane) => self[lane].ty,
            Op::Load { access, .. } => Type {
                width: Width::B32,
                per_lane: access.offset.is_some() || access.space == Space::Scratch,
            },
            Op::Atomic { data, .. } => Type::lanes(self[data].ty.width),
            Op::Clock(_) => Type::uniform(Width::B64),
            Op::ReadRegister(register) => {
                Type { width: Width::B32, per_lane: matches!(register, Register::Vector(_)) }
            }
            Op::Any(_)
            | Op::Store { .. }
            | Op::Fence(_)
            | Op::Barrier
            | Op::Sleep
            | Op::Interrupt(_)
            | Op::Probe { .. }
            | Op::WriteRegister(..) => Type::BOOL,
        })
    }

    fn access_fits(&self, access: &Access) -> bool {
        let width = access.space.address_width();
        self[access.base].ty == Type::uniform(width)
            && access.offset.is_none_or(|offset| self[offset].ty == Type::lanes(width))
            && self[access.mask].ty.width == Width::Bool
    }

    fn operands_fit(&self, value: Value) -> bool {
        let op = self[value].op;
        let ty = self[value].ty;
        let all = |values: &[Value], width| values.iter().all(|&value| self[value].ty.width == width);
        let numbers = |values: &[Value]| ty.width != Width::Bool && all(values, ty.width);
        let fits = match op {
            Op::Constant(bits) => !ty.per_lane && bits <= ty.width.ones(),
            Op::Undefined => !ty.per_lane,
            Op::Unary(Unary::Not, _) => true,
            Op::Binary(Binary::And | Binary::Or | Binary::Xor, _, b) => all(&[b], ty.width),
            Op::Unary(_, a) | Op::Binary(_, _, a) => numbers(&[a]),
            Op::Fma(a, b, c) | Op::Directed(_, _, [a, b, c]) => numbers(&[a, b, c]),
            Op::Compare(_, a, b) => all(&[a, b], Width::B32) || all(&[a, b], Width::B64),
            Op::Select(condition, _, b) => all(&[condition], Width::Bool) && all(&[b], ty.width),
            Op::Convert(convert, a) => all(&[a], convert.widths().0),
            Op::Pack(a, b) | Op::Shuffle(a, b) | Op::List(a, b) => all(&[a, b], Width::B32),
            Op::Product(product, list) => self.listed(list).len() == product.operands(),
            Op::Approximate(_, a) | Op::WriteRegister(Register::Vector(_), a) => all(&[a], Width::B32),
            Op::Ballot(mask) | Op::Any(mask) => all(&[mask], Width::Bool),
            Op::LaneBit(bits) => self[bits].ty == Type::uniform(self.wave_size.width()),
            Op::Load { bytes, .. } => bytes <= if ty.per_lane { 16 } else { 64 },
            Op::Part(whole, index) => match self[whole].op {
                Op::Load { bytes, .. } => index < bytes.div_ceil(4),
                Op::Product(product, _) => usize::from(index) < product.tiling.results(),
                _ => false,
            },
            Op::Store { bytes, data, .. } => bytes <= 16 && all(&data, Width::B32),
            Op::Atomic { access, extra, .. } => {
                matches!(access.space, Space::Global | Space::Shared) && numbers(&[extra])
            }
            Op::Interrupt(a) | Op::WriteRegister(_, a) => self[a].ty == Type::uniform(Width::B32),
            Op::Probe { lanes, value, .. } => all(&[lanes], Width::Bool) && all(&[value], Width::B32),
            Op::Input(_)
            | Op::Parameter
            | Op::Fence(_)
            | Op::Barrier
            | Op::Sleep
            | Op::Clock(_)
            | Op::ReadRegister(_) => true,
        };
        fits && op.access().is_none_or(|access| self.access_fits(access))
    }
}

pub fn verify(function: &Function) -> Result<(), Malformed> {
    let require = |holds: bool, what: &dyn std::fmt::Debug, rule: &str| {
        if holds { Ok(()) } else { Err(Malformed(format!("{what:?} {rule}"))) }
    };
    let mut reached = vec![false; function.blocks.len()];
    for block in function.block_ids() {
        require(block == BlockId::ENTRY || reached[block.index()], &block, "has no earlier predecessor")?;
        function[block].terminator.edges().for_each(|edge| reached[edge.target.index()] = true);
    }
    require(!reached[0], &BlockId::ENTRY, "has a predecessor")?;

    let dominators = Dominators::new(function);
    let mut homes = vec![None; function.nodes.len()];
    for id in function.block_ids() {
        let block = &function[id];
        let visible = |homes: &[Option<BlockId>], value: Value| {
            homes[value.index()].is_some_and(|home| dominators.dominates(home, id))
        };
        for &value in block.parameters.iter().chain(&block.body) {
            let node = &function[value];
            let mut defined = true;
            node.op.for_each_operand(|operand| defined &= visible(&homes, operand));
            require(defined, &(value, node), "uses a value that does not dominate it")?;
            require(
                function.result_type(node.op).is_none_or(|ty| ty == node.ty),
                &(value, node),
                "has the wrong type",
            )?;
            require(function.operands_fit(value), &(value, node), "has an operand of the wrong type")?;
            require(homes[value.index()].replace(id).is_none(), &value, "is defined twice")?;
        }
        if let Some(value) = block.terminator.operand() {
            let width =
                if matches!(block.terminator, Terminator::Jump { .. }) { Width::B64 } else { Width::Bool };
            require(
                visible(&homes, value) && function[value].ty == Type::uniform(width),
                &id,
                "ends on a bad value",
            )?;
        }
        for edge in block.terminator.edges() {
            let parameters = &function[edge.target].parameters;
            let fits = |(&argument, &parameter): (&Value, &Value)| {
                let from = function[argument].ty;
                let to = function[parameter].ty;
                visible(&homes, argument) && from.width == to.width && (to.per_lane || !from.per_lane)
            };
            let matching =
                edge.arguments.len() == parameters.len() && edge.arguments.iter().zip(parameters).all(fits);
            require(matching, &(id, edge), "passes bad arguments")?;
        }
    }
    Ok(())
}
