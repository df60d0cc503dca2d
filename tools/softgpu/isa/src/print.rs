//! Instructions as text for error messages: LLVM's mnemonic and operand order, naming only the first
//! register of each operand and leaving modifiers out.

use std::fmt::{Display, Formatter, Result};

use crate::*;

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match *self {
            Self::Scalar(VCC) => f.write_str("vcc_lo"),
            Self::Scalar(107) => f.write_str("vcc_hi"),
            Self::Scalar(NULL) => f.write_str("null"),
            Self::Scalar(M0) => f.write_str("m0"),
            Self::Scalar(EXEC) => f.write_str("exec_lo"),
            Self::Scalar(127) => f.write_str("exec_hi"),
            Self::Scalar(register @ FIRST_TEMPORARY..) => write!(f, "ttmp{}", register - FIRST_TEMPORARY),
            Self::Scalar(register) => write!(f, "s{register}"),
            Self::Vector(register @ FIRST_ACCUMULATOR..) => write!(f, "a{}", register - FIRST_ACCUMULATOR),
            Self::Vector(register) => write!(f, "v{register}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{:?}", value as f32),
            Self::Literal(bits) => write!(f, "{bits:#x}"),
            Self::SharedBase => f.write_str("src_shared_base"),
            Self::SharedLimit => f.write_str("src_shared_limit"),
            Self::PrivateBase => f.write_str("src_private_base"),
            Self::PrivateLimit => f.write_str("src_private_limit"),
            Self::Scc => f.write_str("src_scc"),
            Self::VccIsEmpty => f.write_str("src_vccz"),
            Self::ExecIsEmpty => f.write_str("src_execz"),
            Self::Absent => f.write_str("off"),
        }
    }
}

impl Vector {
    fn operands(&self) -> Vec<Operand> {
        let mask = self.mask_destination.map_or(Operand::Absent, Operand::Scalar);
        [self.destination, mask].into_iter().chain(self.sources).collect()
    }
}

impl Instruction {
    /// Every operand field, including those that this opcode ignores.
    fn operands(&self) -> Vec<Operand> {
        use Operand::{Absent, Literal, Scalar as S, Vector as V};
        match self.fields {
            Fields::Scalar(x) => [x.destination.map_or(Absent, S)].into_iter().chain(x.sources).collect(),
            Fields::Control(immediate) => vec![Literal(immediate.into())],
            Fields::ScalarMemory(x) => {
                vec![S(x.data), S(x.base), S(x.scalar_offset), Literal(x.offset as u32)]
            }
            Fields::Vector(x) | Fields::Packed(x) | Fields::Dual(x, ..) => x.operands(),
            Fields::Matrix(x) => {
                let scales = x.scales.into_iter().flatten().map(|(scale, _)| scale);
                [V(x.destination)].into_iter().chain(x.sources).chain(scales).collect()
            }
            Fields::Shared(x) => vec![V(x.destination), V(x.address), V(x.data[0]), V(x.data[1])],
            Fields::Flat(x) => vec![
                V(x.destination),
                x.address.map_or(Absent, V),
                V(x.data),
                x.scalar_address.map_or(Absent, S),
            ],
            Fields::Buffer(x) => {
                vec![V(x.data), x.index.or(x.vector_offset).map_or(Absent, V), S(x.resource), x.scalar_offset]
            }
            Fields::Image(x) => vec![V(x.data), V(x.address[0]), S(x.resource), S(x.sampler)],
        }
    }
}

fn text(opcode: &Opcode, operands: &[Operand]) -> String {
    let present = operands.iter().filter(|&&operand| operand != Operand::Absent);
    format!("{} {}", opcode.name, present.map(Operand::to_string).collect::<Vec<_>>().join(", "))
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&text(self.opcode, &self.operands()))?;
        match self.fields {
            Fields::Dual(_, opcode, second) => write!(f, " :: {}", text(opcode, &second.operands())),
            _ => Ok(()),
        }
    }
}
