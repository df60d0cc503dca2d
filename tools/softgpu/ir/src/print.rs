//! The IR as text, for debugging and for tests.

use std::fmt::{Display, Formatter, Result};

use crate::{Access, Edge, Function, Op, Terminator, Type, Value};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{}", if self.per_lane { 'v' } else { 's' }, self.width.bits())
    }
}

impl Function {
    fn operand(&self, value: Value) -> String {
        self.constant(value).map_or_else(|| value.to_string(), |bits| format!("{bits:#x}"))
    }

    fn operands(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ")
    }

    fn edge(&self, edge: &Edge) -> String {
        format!("b{}({})", edge.target.0, self.operands(&edge.arguments))
    }

    fn place(&self, access: &Access) -> String {
        let Access { space, base, offset, constant, mask, coherent } = *access;
        let offset = offset.map_or_else(String::new, |offset| format!(" + {offset}"));
        let coherent = if coherent { " coherent" } else { "" };
        format!("{space:?}[{}{offset} + {constant}] if {}{coherent}", self.operand(base), self.operand(mask))
    }

    fn operation(&self, op: Op) -> String {
        let mut operands = Vec::new();
        op.for_each_operand(|value| operands.push(value));
        let name = match op {
            Op::Load { access, bytes } => return format!("Load{bytes} {}", self.place(&access)),
            Op::Store { access, bytes, data } => {
                let data = self.operands(&data[..usize::from(bytes.div_ceil(4))]);
                return format!("Store{bytes} {}, {data}", self.place(&access));
            }
            Op::Atomic { op, access, data, extra } => {
                return format!("Atomic{op:?} {}, {}", self.place(&access), self.operands(&[data, extra]));
            }
            Op::Unary(op, _) => format!("{op:?}"),
            Op::Binary(op, ..) => format!("{op:?}"),
            Op::Compare(op, ..) => format!("{op:?}"),
            Op::Convert(op, _) => format!("{op:?}"),
            Op::Approximate(op, _) => format!("Approximate{op:?}"),
            Op::Directed(op, rounding, _) => format!("{op:?}{rounding:?}"),
            Op::Product(product, _) => format!("{product:?}"),
            Op::Part(_, index) => format!("Part{index}"),
            Op::WriteRegister(register, _) => format!("WriteRegister({register:?})"),
            _ if operands.is_empty() => return format!("{op:?}"),
            _ => format!("{op:?}").chars().take_while(|&c| c != '(').collect(),
        };
        format!("{name} {}", self.operands(&operands))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (index, block) in self.blocks.iter().enumerate() {
            let parameters: Vec<_> =
                block.parameters.iter().map(|&p| format!("{p}: {}", self[p].ty)).collect();
            writeln!(f, "b{index}({}):", parameters.join(", "))?;
            for &value in block.body.iter().filter(|&&value| self.constant(value).is_none()) {
                writeln!(f, "  {value}: {} = {}", self[value].ty, self.operation(self[value].op))?;
            }
            match &block.terminator {
                Terminator::Goto(edge) => writeln!(f, "  goto {}", self.edge(edge))?,
                Terminator::Branch { condition, taken, not_taken } => {
                    writeln!(f, "  if {condition} {} else {}", self.edge(taken), self.edge(not_taken))?;
                }
                Terminator::End => writeln!(f, "  end")?,
                Terminator::Jump { address, mode } => writeln!(f, "  jump {address} mode {:#x}", mode.0)?,
                Terminator::Fault { fault, offset } => writeln!(f, "  fault {fault:?} at {offset:#x}")?,
            }
        }
        Ok(())
    }
}
