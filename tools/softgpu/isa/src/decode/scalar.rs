//! The scalar ALU's encodings.

use super::{Decoded, Decoder};
use crate::layout::Field;
use crate::opcode::Space;
use crate::*;

/// The values of SOP2's opcode field that announce another encoding.
const FIRST_SOPK: u32 = 0x60;
const SOP1: u32 = 0x7d;
const SOPC: u32 = 0x7e;
const SOPP: u32 = 0x7f;

const REGISTER: Field = Field(16, 7);
const IMMEDIATE: Field = Field(0, 16);

impl Decoder<'_> {
    pub(super) fn scalar(&mut self) -> Decoded {
        let (space, number) = match self.field(23, 7) {
            SOPP => (Space::Sopp, self.read(REGISTER)),
            SOPC => (Space::Sopc, self.read(REGISTER)),
            SOP1 => (Space::Sop1, self.field(8, 8)),
            number @ FIRST_SOPK.. => (Space::Sopk, number - FIRST_SOPK),
            number => (Space::Sop2, number),
        };
        let opcode = self.lookup(space, number)?;
        if space == Space::Sopp || matches!(opcode.operation, Operation::Control(_)) {
            // Nothing needs the source of such an instruction, but a literal counts toward its size.
            if space == Space::Sop1 && opcode.source_count() == 1 {
                self.operand(self.field(0, 8))?;
            }
            return Ok((opcode, Fields::Control(self.bits as u16)));
        }

        let writes = opcode.result != Kind::Void && space != Space::Sopc;
        let destination = if writes { Some(self.sgpr(self.read(REGISTER))?) } else { None };
        let mut named = [Operand::Absent; 3];
        let count = opcode.source_count().min(2);
        for (index, source) in named.iter_mut().enumerate().take(count) {
            let is_last = index + 1 == count;
            let code = self.field(8 * index as u32, 8);
            *source = match space {
                Space::Sopk if is_last && opcode.sources[index].is_signed() => {
                    Operand::Literal(self.read_signed(IMMEDIATE) as u32)
                }
                Space::Sopk if is_last => Operand::Literal(self.read(IMMEDIATE)),
                Space::Sopk if opcode.form == Form::Literal(0) => Operand::Literal(self.extra()?),
                Space::Sopk => Operand::Scalar(self.sgpr(self.read(REGISTER))?),
                _ if is_last && opcode.form == Form::Immediate => Operand::Literal(code),
                _ => self.operand(code)?,
            };
        }
        let sources = match space {
            Space::Sopk => named,
            _ => self.with_implied(opcode, named, destination.map_or(Operand::Absent, Operand::Scalar))?,
        };
        Ok((opcode, Fields::Scalar(Scalar { destination, sources })))
    }
}
