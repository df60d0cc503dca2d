//! Which bytes of each load the code needs, found by following bits backwards from the effects.

use softgpu_engine::Needs;
use softgpu_ir::{Binary, Convert, Function, Op, Value};

const ALL: Needs = Needs { used: u64::MAX, computed: u64::MAX };

/// By value: bytes for a load, and bits for the rest.
pub fn needs(function: &Function) -> Vec<Needs> {
    let mut flow = Flow { function, needs: vec![Needs::default(); function.nodes.len()], changed: true };
    while std::mem::take(&mut flow.changed) {
        for block in function.blocks.iter().rev() {
            block.terminator.operand().into_iter().for_each(|operand| flow.add(operand, ALL));
            for edge in block.terminator.edges() {
                for (parameter, &argument) in function[edge.target].parameters.iter().zip(&edge.arguments) {
                    flow.add(argument, flow.needs[parameter.index()]);
                }
            }
            block.body.iter().rev().for_each(|&value| flow.visit(value));
        }
    }
    flow.needs
}

struct Flow<'a> {
    function: &'a Function,
    needs: Vec<Needs>,
    changed: bool,
}

fn moved(needs: Needs, bits: impl Fn(u64) -> u64) -> Needs {
    Needs { used: bits(needs.used), computed: bits(needs.computed) }
}

fn copied(used: u64) -> Needs {
    Needs { used, computed: 0 }
}

fn computed(used: u64) -> Needs {
    Needs { used, computed: used }
}

impl Flow<'_> {
    fn add(&mut self, value: Value, more: Needs) {
        let node = self.function[value];
        let all = if matches!(node.op, Op::Load { .. }) { u64::MAX } else { node.ty.width.ones() };
        let needs = &mut self.needs[value.index()];
        let grown =
            Needs { used: needs.used | more.used & all, computed: needs.computed | more.computed & all };
        self.changed |= std::mem::replace(needs, grown) != grown;
    }

    fn visit(&mut self, value: Value) {
        let node = self.function[value];
        let own = self.needs[value.index()];
        if own.used == 0 && !node.op.has_effect() {
            return;
        }
        let width = node.ty.width.bits();
        match node.op {
            Op::Part(load, index) => {
                let bytes = |bits: u64| {
                    (0..4).map(|byte| u64::from(bits >> (8 * byte) & 255 != 0) << byte).sum::<u64>()
                };
                self.add(load, moved(own, |bits| bytes(bits) << (4 * index)));
            }
            Op::Store { access, bytes, data } => {
                Op::Load { access, bytes }.for_each_operand(|operand| self.add(operand, ALL));
                let bits = (1 << (8 * bytes.min(4))) - 1;
                data.into_iter().for_each(|word| self.add(word, copied(bits)));
            }
            Op::WriteRegister(_, from) => self.add(from, copied(u64::MAX)),
            // The second choice is mostly what a register held before, in lanes that nobody will look at.
            Op::Select(condition, chosen, other) => {
                [(condition, ALL), (chosen, own), (other, copied(own.used))]
                    .into_iter()
                    .for_each(|(operand, needs)| self.add(operand, needs));
            }
            Op::Shuffle(source, lane) => {
                self.add(source, own);
                self.add(lane, ALL);
            }
            Op::Pack(low, high) => {
                self.add(low, own);
                self.add(high, moved(own, |bits| bits >> 32));
            }
            Op::Convert(Convert::Low | Convert::ZeroExtend, from) => self.add(from, own),
            Op::Convert(Convert::High, from) => self.add(from, moved(own, |bits| bits << 32)),
            Op::Convert(Convert::F16ToF32, from) => self.add(from, computed(0xffff)),
            Op::Binary(op, a, b) => match (op, self.function.constant(b)) {
                (Binary::And, Some(mask)) => self.add(a, moved(own, |bits| bits & mask)),
                (Binary::Shl, Some(count)) => self.add(a, moved(own, |bits| bits >> (count as u32 % width))),
                (Binary::LShr | Binary::AShr, Some(count)) => {
                    let count = count as u32 % width;
                    let copies_sign = |bits: u64| op == Binary::AShr && bits >> (width - 1 - count) != 0;
                    self.add(
                        a,
                        moved(own, |bits| bits << count | u64::from(copies_sign(bits)) << (width - 1)),
                    );
                }
                (Binary::Or, _) => [a, b].into_iter().for_each(|operand| self.add(operand, own)),
                (Binary::And | Binary::Xor, _) => {
                    [a, b].into_iter().for_each(|operand| self.add(operand, computed(own.used)));
                }
                // Carries only go upwards.
                (Binary::Add | Binary::Sub | Binary::Mul, _) => {
                    let lower = computed(u64::MAX >> own.used.leading_zeros());
                    [a, b].into_iter().for_each(|operand| self.add(operand, lower));
                }
                _ => [a, b].into_iter().for_each(|operand| self.add(operand, ALL)),
            },
            op => op.for_each_operand(|operand| self.add(operand, ALL)),
        }
    }
}
