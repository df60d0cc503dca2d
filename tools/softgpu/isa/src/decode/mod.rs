//! From bytes to instructions.

mod memory;
mod scalar;
mod vector;

use crate::layout::{Encoding, Field, Flag, Prefix};
use crate::opcode::Space;
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("{word:#010x} is not a compute instruction")]
    Encoding { word: u32 },
    #[error("{word:#010x} has the unknown opcode {number}")]
    Opcode { word: u32, number: u32 },
    #[error("{word:#010x} has the reserved operand {code}")]
    Operand { word: u32, code: u32 },
}

type Result<T> = std::result::Result<T, DecodeError>;
type Decoded = Result<(&'static Opcode, Fields)>;

/// Values of a source field.
const LITERAL: u32 = 255;
const VGPR: u32 = 256;

/// Decodes the instruction at the start of `code`.
pub fn decode(family: &Family, code: &[u8]) -> Result<Instruction> {
    let mut decoder = Decoder { family, code, bits: 0, words: 0, extra: None };
    decoder.fetch()?;
    let (opcode, fields) = decoder.instruction()?;
    Ok(Instruction { opcode, size: 4 * (decoder.words + u32::from(decoder.extra.is_some())), fields })
}

struct Decoder<'a> {
    family: &'a Family,
    code: &'a [u8],
    /// The words of the encoding proper.
    bits: u128,
    words: u32,
    /// The word after them: a literal, or DPP or SDWA controls.
    extra: Option<u32>,
}

fn bits_of(word: u32, start: u32, count: u32) -> u32 {
    word >> start & ((1 << count) - 1)
}

impl Decoder<'_> {
    fn next_word(&self) -> Result<u32> {
        let rest = self.code.get(4 * self.words as usize..).and_then(<[u8]>::first_chunk);
        rest.map(|&bytes| u32::from_le_bytes(bytes)).ok_or(DecodeError::Truncated)
    }

    fn fetch(&mut self) -> Result<()> {
        self.bits |= u128::from(self.next_word()?) << (32 * self.words);
        self.words += 1;
        Ok(())
    }

    fn extra(&mut self) -> Result<u32> {
        Ok(*self.extra.insert(self.next_word()?))
    }

    fn field(&self, start: u32, count: u32) -> u32 {
        bits_of((self.bits >> start) as u32, 0, count)
    }

    fn small(&self, start: u32, count: u32) -> u8 {
        self.field(start, count) as u8
    }

    fn flag(&self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    fn read(&self, Field(start, count): Field) -> u32 {
        self.field(start, count)
    }

    fn read_signed(&self, Field(start, count): Field) -> i32 {
        (self.field(start, count) << (32 - count)) as i32 >> (32 - count)
    }

    fn holds(&self, flag: Flag) -> bool {
        self.bits & flag != 0
    }

    fn lookup(&self, space: Space, number: u32) -> Result<&'static Opcode> {
        self.family.opcode(space, number).ok_or(DecodeError::Opcode { word: self.bits as u32, number })
    }

    fn reserved(&self, code: u32) -> DecodeError {
        DecodeError::Operand { word: self.bits as u32, code }
    }

    /// The scalar register that a field names.
    fn sgpr(&self, code: u32) -> Result<u8> {
        let layout = self.family.layout;
        match code as u8 {
            128.. => Err(self.reserved(code)),
            register if register == layout.m0 => Ok(M0),
            register if Some(register) == layout.null => Ok(NULL),
            NULL | M0 => Err(self.reserved(code)),
            register => Ok(register),
        }
    }

    fn operand(&mut self, code: u32) -> Result<Operand> {
        // The last is 1/(2π).
        const FLOATS: [f64; 9] =
            [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];
        let tests_masks = self.family.generation < Generation::Gfx11;
        Ok(match code {
            0..128 => Operand::Scalar(self.sgpr(code)?),
            128..=192 => Operand::Integer((code - 128) as i8),
            193..=208 => Operand::Integer(-((code - 192) as i8)),
            235 => Operand::SharedBase,
            236 => Operand::SharedLimit,
            237 => Operand::PrivateBase,
            238 => Operand::PrivateLimit,
            240..=248 => Operand::Float(FLOATS[code as usize - 240]),
            251 if tests_masks => Operand::VccIsEmpty,
            252 if tests_masks => Operand::ExecIsEmpty,
            253 => Operand::Scc,
            LITERAL => Operand::Literal(self.extra()?),
            VGPR.. => Operand::Vector((code - VGPR) as Vgpr),
            _ => return Err(self.reserved(code)),
        })
    }

    /// Puts the sources that an instruction's form implies among those that its fields name.
    fn with_implied(
        &mut self,
        opcode: &Opcode,
        named: [Operand; 3],
        destination: Operand,
    ) -> Result<[Operand; 3]> {
        let mut sources = named;
        match opcode.form {
            Form::Accumulates => sources[2] = destination,
            Form::Literal(index) => {
                sources[index.into()..].rotate_right(1);
                sources[usize::from(index)] = Operand::Literal(self.extra()?);
            }
            _ => {}
        }
        sources[opcode.source_count()..].fill(Operand::Absent);
        Ok(sources)
    }

    fn instruction(&mut self) -> Decoded {
        let word = self.bits as u32;
        match word >> 30 {
            0 | 1 => return self.short_vector(),
            2 => return self.scalar(),
            _ => {}
        }
        let layout = self.family.layout;
        let prefix = layout.prefixes.iter().find(|Prefix(bits, count, ..)| word >> (32 - count) == *bits);
        let &Prefix(_, _, encoding, words) = prefix.ok_or(DecodeError::Encoding { word })?;
        while self.words < words {
            self.fetch()?;
        }
        let decoded = match encoding {
            Encoding::Vop3 => self.long_vector(),
            Encoding::Vop3p => self.packed(),
            Encoding::Vopd => self.dual(),
            Encoding::Smem => self.scalar_memory(),
            Encoding::Ds => self.shared(),
            Encoding::Flat => self.flat(),
            Encoding::Buffer => self.buffer(Space::Buffer, &layout.buffer),
            Encoding::TypedBuffer => self.buffer(Space::TypedBuffer, &layout.typed_buffer),
            Encoding::Image => self.image(Space::Image, &layout.image),
            Encoding::Sample => self.image(Space::Sample, &layout.sample),
        }?;
        let is_alu = matches!(encoding, Encoding::Vop3 | Encoding::Vop3p | Encoding::Vopd);
        let takes_literal = is_alu && self.family.generation > Generation::Gfx9;
        if self.extra.is_some() && !takes_literal { Err(self.reserved(LITERAL)) } else { Ok(decoded) }
    }
}
