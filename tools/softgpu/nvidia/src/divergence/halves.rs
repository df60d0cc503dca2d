//! Splits per-lane 64-bit selects and block parameters into their halves.
//!
//! The lifter joins neighbouring registers whether or not they hold one number, and one half is often
//! garbage that no lane needs. Once they are apart, such a half is dead code, and the other can be seen to be unchanged.

use std::collections::HashMap;

use softgpu_ir::{Binary, BlockId, Convert, Dominators, Function, Node, Op, Type, Value, Width, eval};

const PAIR: Type = Type::lanes(Width::B64);

pub fn split_pairs(function: &mut Function) {
    let dominators = Dominators::new(function);
    let names = (0..function.nodes.len() as u32).map(Value).collect();
    let receivers: Vec<Vec<bool>> = (function.blocks.iter())
        .map(|block| block.parameters.iter().map(|&parameter| function[parameter].ty == PAIR).collect())
        .collect();
    let mut splitter = Splitter { function, dominators, names, known: HashMap::new(), block: BlockId::ENTRY };
    for block in splitter.function.block_ids() {
        splitter.block = block;
        splitter.rebuild(&receivers);
    }
}

struct Splitter<'a> {
    function: &'a mut Function,
    dominators: Dominators,
    /// What each original value is called now.
    names: Vec<Value>,
    /// Where each pure operation has been computed.
    known: HashMap<(Op, Width), Vec<(BlockId, Value)>>,
    block: BlockId,
}

impl Splitter<'_> {
    /// Rewrites the current block. `receivers` says, for each block, which of its parameters are split.
    fn rebuild(&mut self, receivers: &[Vec<bool>]) {
        let block = &mut self.function[self.block];
        let parameters = std::mem::take(&mut block.parameters);
        let body = std::mem::take(&mut block.body);
        for parameter in parameters {
            if self.function[parameter].ty != PAIR {
                self.function[self.block].parameters.push(parameter);
                continue;
            }
            let low = self.node(Op::Parameter, Type::lanes(Width::B32));
            let high = self.node(Op::Parameter, Type::lanes(Width::B32));
            self.function[self.block].parameters.extend([low, high]);
            self.names[parameter.index()] = self.pure(Op::Pack(low, high), Width::B64);
        }
        for value in body {
            let Node { mut op, ty, .. } = self.function[value];
            op.for_each_operand_mut(|operand| *operand = self.names[operand.index()]);
            self.function[value].op = op;
            self.names[value.index()] = match op {
                Op::Convert(half @ (Convert::Low | Convert::High), whole) => self.half(half, whole),
                Op::Select(condition, a, b) if ty == PAIR => {
                    let [low, high] = [Convert::Low, Convert::High].map(|half| {
                        let op = Op::Select(condition, self.half(half, a), self.half(half, b));
                        self.pure(op, Width::B32)
                    });
                    self.pure(Op::Pack(low, high), Width::B64)
                }
                _ => self.find(op, ty.width).unwrap_or_else(|| self.keep(value)),
            };
        }
        let mut terminator = self.function[self.block].terminator.clone();
        for edge in terminator.edges_mut() {
            let arguments = std::mem::take(&mut edge.arguments);
            for (argument, &is_split) in arguments.into_iter().zip(&receivers[edge.target.index()]) {
                let argument = self.names[argument.index()];
                if is_split {
                    edge.arguments.push(self.half(Convert::Low, argument));
                    edge.arguments.push(self.half(Convert::High, argument));
                } else {
                    edge.arguments.push(argument);
                }
            }
        }
        if let Some(value) = terminator.operand_mut() {
            *value = self.names[value.index()];
        }
        self.function[self.block].terminator = terminator;
    }

    fn half(&mut self, half: Convert, whole: Value) -> Value {
        let op = match (half, self.function[whole].op) {
            (
                Convert::Low,
                Op::Pack(word, _) | Op::Convert(Convert::ZeroExtend | Convert::SignExtend, word),
            )
            | (Convert::High, Op::Pack(_, word)) => return word,
            (_, Op::Undefined) => Op::Undefined,
            (_, Op::Constant(bits)) => Op::Constant(eval::convert(half, bits)),
            (_, Op::Convert(Convert::ZeroExtend, _)) => Op::Constant(0),
            // The lifter computes the low half of such arithmetic anew in 32 bits. Both must get one name.
            (Convert::Low, Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul), a, b)) => {
                let narrow = Op::Binary(op, self.half(half, a), self.half(half, b));
                let low = self
                    .find(narrow, Width::B32)
                    .unwrap_or_else(|| self.pure(Op::Convert(half, whole), Width::B32));
                self.known.entry((narrow, Width::B32)).or_default().push((self.block, low));
                return low;
            }
            _ => Op::Convert(half, whole),
        };
        self.pure(op, Width::B32)
    }

    fn find(&self, op: Op, width: Width) -> Option<Value> {
        let mut places = self.known.get(&(op, width))?.iter();
        places.find(|&&(block, _)| self.dominators.dominates(block, self.block)).map(|&(_, value)| value)
    }

    /// The value of a pure operation: an earlier one if that dominates this block, or else a new one.
    fn pure(&mut self, op: Op, width: Width) -> Value {
        self.find(op, width).unwrap_or_else(|| {
            let mut per_lane = false;
            op.for_each_operand(|operand| per_lane |= self.function[operand].ty.per_lane);
            let value = self.node(op, Type { width, per_lane });
            self.keep(value)
        })
    }

    fn node(&mut self, op: Op, ty: Type) -> Value {
        self.function.push(Node { op, ty, offset: 0 })
    }

    fn keep(&mut self, value: Value) -> Value {
        let Node { op, ty, .. } = self.function[value];
        // A vote in each block can be dropped on its own.
        if op.is_pure() && !matches!(op, Op::Any(_)) {
            self.known.entry((op, ty.width)).or_default().push((self.block, value));
        }
        self.function[self.block].body.push(value);
        value
    }
}
