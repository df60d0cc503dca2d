//! From bytes to instructions.

use crate::opcode::{self, Table};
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
/// A scalar instruction's opcode, destination and sources.
type ScalarParts = (&'static Opcode, Option<u8>, [Operand; 2]);

/// The values of SOP2's and VOP2's opcode fields that announce another encoding.
const FIRST_SOPK: u32 = 0x60;
const SOP1: u32 = 0x7d;
const SOPC: u32 = 0x7e;
const SOPP: u32 = 0x7f;
const VOPC: u32 = 0x3e;
const VOP1: u32 = 0x3f;

/// Values of a source field.
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const DPP16: u32 = 250;
const LITERAL: u32 = 255;
const VGPR: u32 = 256;

const PLAIN: Vector = Vector {
    destination: Operand::Absent,
    mask_destination: None,
    sources: [Operand::Absent; 3],
    negate: 0,
    absolute: 0,
    select: 0,
    select_high: 0,
    clamp: false,
    output_scale: 0,
    dpp: None,
};

/// Decodes the instruction at the start of `code`.
pub fn decode(code: &[u8]) -> Result<Instruction> {
    let mut decoder = Decoder { code, bits: 0, words: 0, extra: None };
    decoder.fetch()?;
    let (opcode, fields) = decoder.instruction()?;
    Ok(Instruction { opcode, size: 4 * (decoder.words + u32::from(decoder.extra.is_some())), fields })
}

struct Decoder<'a> {
    code: &'a [u8],
    /// The one or two words of the encoding proper.
    bits: u64,
    words: u32,
    /// The word after them: a literal, DPP controls or more addresses.
    extra: Option<u32>,
}

fn bits_of(word: u32, start: u32, count: u32) -> u32 {
    word >> start & ((1 << count) - 1)
}

fn has_carry(opcode: &Opcode) -> bool {
    opcode.stem.contains("_co")
        || opcode.stem == "div_scale"
        || (opcode.stem == "mad" && opcode.result.bits() == 64)
}

fn takes_mask(opcode: &Opcode) -> bool {
    opcode.stem == "cndmask" || opcode.stem.ends_with("_ci")
}

fn accumulates(opcode: &Opcode) -> bool {
    matches!(opcode.stem.as_str(), "fmac" | "fmac_dx9_zero" | "pk_fmac" | "dot2acc")
}

impl Decoder<'_> {
    fn next_word(&self) -> Result<u32> {
        let rest = self.code.get(4 * self.words as usize..).and_then(<[u8]>::first_chunk);
        rest.map(|&bytes| u32::from_le_bytes(bytes)).ok_or(DecodeError::Truncated)
    }

    fn fetch(&mut self) -> Result<()> {
        self.bits |= u64::from(self.next_word()?) << (32 * self.words);
        self.words += 1;
        Ok(())
    }

    fn extra(&mut self) -> Result<u32> {
        Ok(*self.extra.insert(self.next_word()?))
    }

    fn field(&self, start: u32, count: u32) -> u32 {
        bits_of((self.bits >> start) as u32, 0, count)
    }

    fn signed(&self, start: u32, count: u32) -> i32 {
        (self.field(start, count) << (32 - count)) as i32 >> (32 - count)
    }

    fn small(&self, start: u32, count: u32) -> u8 {
        self.field(start, count) as u8
    }

    fn flag(&self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    fn lookup(&self, table: &'static Table, number: u32) -> Result<&'static Opcode> {
        table.get(number).ok_or(DecodeError::Opcode { word: self.bits as u32, number })
    }

    fn operand(&mut self, code: u32) -> Result<Operand> {
        // The last is 1/(2π).
        const FLOATS: [f64; 9] =
            [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];
        Ok(match code {
            0..128 => Operand::Scalar(code as u8),
            128..=192 => Operand::Integer((code - 128) as i8),
            193..=208 => Operand::Integer(-((code - 192) as i8)),
            235 => Operand::SharedBase,
            236 => Operand::SharedLimit,
            237 => Operand::PrivateBase,
            238 => Operand::PrivateLimit,
            240..=248 => Operand::Float(FLOATS[code as usize - 240]),
            253 => Operand::Scc,
            LITERAL => Operand::Literal(self.extra()?),
            VGPR.. => Operand::Vector(code as u8),
            _ => return Err(DecodeError::Operand { word: self.bits as u32, code }),
        })
    }

    fn instruction(&mut self) -> Decoded {
        let word = self.bits as u32;
        match word >> 30 {
            0 | 1 => return self.short_vector(),
            2 => return self.scalar(),
            _ => self.fetch()?,
        }
        match word >> 26 {
            0b110010 => self.dual(),
            0b110011 if word >> 24 == 0xcc => self.packed(),
            0b110101 => self.long_vector(),
            0b110110 => self.shared(),
            0b110111 => self.flat(),
            0b111000 => self.buffer(self.lookup(&opcode::MUBUF, self.field(18, 8))?, None),
            0b111010 => self.buffer(self.lookup(&opcode::MTBUF, self.field(15, 4))?, Some(self.small(19, 7))),
            0b111100 => self.image(),
            0b111101 => self.scalar_memory(),
            _ => Err(DecodeError::Encoding { word }),
        }
    }

    fn scalar(&mut self) -> Decoded {
        let (register, first, second) = (self.small(16, 7), self.field(0, 8), self.field(8, 8));
        let (opcode, destination, sources) = match self.field(23, 7) {
            SOPP => {
                return Ok((self.lookup(&opcode::SOPP, register.into())?, Fields::Control(self.bits as u16)));
            }
            SOPC => (
                self.lookup(&opcode::SOPC, register.into())?,
                None,
                [self.operand(first)?, self.operand(second)?],
            ),
            SOP1 => self.scalar_unary(register, first, second)?,
            number @ FIRST_SOPK.. => self.scalar_immediate(register, number - FIRST_SOPK)?,
            number => (
                self.lookup(&opcode::SOP2, number)?,
                Some(register),
                [self.operand(first)?, self.operand(second)?],
            ),
        };
        Ok((opcode, Fields::Scalar(Scalar { destination, sources })))
    }

    fn scalar_unary(&mut self, register: u8, source: u32, number: u32) -> Result<ScalarParts> {
        let opcode = self.lookup(&opcode::SOP1, number)?;
        let source = match opcode.stem.as_str() {
            "getpc" => Operand::Absent,
            "sendmsg_rtn" => Operand::Literal(source),
            _ => self.operand(source)?,
        };
        let writes = !matches!(opcode.stem.as_str(), "setpc" | "rfe");
        Ok((opcode, writes.then_some(register), [source, Operand::Absent]))
    }

    fn scalar_immediate(&mut self, register: u8, number: u32) -> Result<ScalarParts> {
        let opcode = self.lookup(&opcode::SOPK, number)?;
        let stem = opcode.stem.as_str();
        let signed = opcode.result.is_signed() || stem == "call";
        let immediate = if signed { self.signed(0, 16) as u32 } else { self.field(0, 16) };
        let source =
            if stem == "setreg_imm32" { Operand::Literal(self.extra()?) } else { Operand::Scalar(register) };
        let writes = matches!(stem, "movk" | "cmovk" | "addk" | "mulk" | "getreg" | "call");
        Ok((opcode, writes.then_some(register), [source, Operand::Literal(immediate)]))
    }

    fn scalar_memory(&self) -> Decoded {
        let fields = ScalarMemory {
            data: self.small(6, 7),
            base: self.small(0, 6) * 2,
            scalar_offset: self.small(57, 7),
            offset: self.signed(32, 21),
            glc: self.flag(14),
        };
        Ok((self.lookup(&opcode::SMEM, self.field(18, 8))?, Fields::ScalarMemory(fields)))
    }

    /// Decodes the first source, which may announce a DPP word.
    fn first_source(&mut self, code: u32) -> Result<(Operand, Option<Dpp>)> {
        if !matches!(code, DPP8 | DPP8_FETCH_INACTIVE | DPP16) {
            return Ok((self.operand(code)?, None));
        }
        let word = self.extra()?;
        let dpp = match code {
            DPP16 => Dpp::Row {
                control: bits_of(word, 8, 9) as u16,
                row_mask: bits_of(word, 28, 4) as u8,
                bank_mask: bits_of(word, 24, 4) as u8,
                bound_control: bits_of(word, 19, 1) != 0,
                fetch_inactive: bits_of(word, 18, 1) != 0,
            },
            _ => Dpp::Eight { selectors: word >> 8, fetch_inactive: code == DPP8_FETCH_INACTIVE },
        };
        Ok((Operand::Vector(word as u8), Some(dpp)))
    }

    /// The operands of a VOP1, a VOP2 or half a VOPD.
    fn short_operands(
        &mut self,
        opcode: &Opcode,
        destination: u8,
        first: u32,
        second: Operand,
    ) -> Result<Vector> {
        let (first, dpp) = self.first_source(first)?;
        let sources = match opcode.stem.as_str() {
            "fmamk" => [first, Operand::Literal(self.extra()?), second],
            "fmaak" => [first, second, Operand::Literal(self.extra()?)],
            "mov" => [first, Operand::Absent, Operand::Absent],
            _ if accumulates(opcode) => [first, second, Operand::Vector(destination)],
            _ if takes_mask(opcode) => [first, second, Operand::Scalar(VCC)],
            _ => [first, second, Operand::Absent],
        };
        let mask_destination = has_carry(opcode).then_some(VCC);
        Ok(Vector { destination: Operand::Vector(destination), mask_destination, sources, dpp, ..PLAIN })
    }

    fn short_vector(&mut self) -> Decoded {
        let (number, second) = (self.field(25, 6), Operand::Vector(self.small(9, 8)));
        let (opcode, second) = match number {
            VOP1 => (self.lookup(&opcode::VOP1, self.field(9, 8))?, Operand::Absent),
            VOPC => (self.lookup(&opcode::VOPC, self.field(17, 8))?, second),
            _ => (self.lookup(&opcode::VOP2, number)?, second),
        };
        let mut vector = self.short_operands(opcode, self.small(17, 8), self.field(0, 9), second)?;
        if number == VOPC {
            compare_into(opcode, VCC, &mut vector);
        }
        if let (Some(Dpp::Row { .. }), Some(word)) = (vector.dpp, self.extra) {
            vector.negate = (bits_of(word, 20, 1) | bits_of(word, 22, 1) << 1) as u8;
            vector.absolute = (bits_of(word, 21, 1) | bits_of(word, 23, 1) << 1) as u8;
        }
        // In the short encodings the top bit of a 16-bit operand's register number picks the half.
        let kinds = opcode.sources.into_iter().chain([opcode.result]);
        for (index, (operand, kind)) in
            vector.sources.iter_mut().chain([&mut vector.destination]).zip(kinds).enumerate()
        {
            if let (Operand::Vector(register @ 128..), 16) = (operand, kind.bits()) {
                *register -= 128;
                vector.select |= 1 << index;
            }
        }
        Ok(finish_vector(opcode, vector))
    }

    /// The fields that VOP3 and VOP3P share. Compilers fill unused source fields with anything.
    fn long_operands(&mut self, count: u32) -> Result<Vector> {
        let (first, dpp) = self.first_source(self.field(32, 9))?;
        let mut sources = [first, Operand::Absent, Operand::Absent];
        for index in 1..count {
            sources[index as usize] = self.operand(self.field(32 + 9 * index, 9))?;
        }
        let destination = Operand::Vector(self.small(0, 8));
        let (negate, absolute, clamp) = (self.small(61, 3), self.small(8, 3), self.flag(15));
        Ok(Vector { destination, sources, negate, absolute, clamp, dpp, ..PLAIN })
    }

    fn long_vector(&mut self) -> Decoded {
        let number = self.field(16, 10);
        let (opcode, count) = match number {
            0..256 => (self.lookup(&opcode::VOPC, number)?, 2),
            256..384 => (self.lookup(&opcode::VOP2, number - 256)?, 2),
            384..512 => (self.lookup(&opcode::VOP1, number - 384)?, 1),
            _ => (self.lookup(&opcode::VOP3, number)?, if number < 768 { 3 } else { 2 }),
        };
        let mut vector = self.long_operands(if takes_mask(opcode) { 3 } else { count })?;
        if let (true, Operand::Vector(_)) = (takes_mask(opcode), vector.sources[2]) {
            return Err(DecodeError::Operand { word: self.bits as u32, code: self.field(50, 9) });
        }
        vector.output_scale = self.small(59, 2);
        if has_carry(opcode) {
            (vector.mask_destination, vector.absolute) = (Some(self.small(8, 7)), 0);
        } else {
            vector.select = self.small(11, 4);
        }
        if accumulates(opcode) {
            vector.sources[2] = vector.destination;
            // The addend is in the same half as the result.
            vector.select = vector.select & !4 | (vector.select & 8) >> 1;
        }
        if number < 256 {
            compare_into(opcode, self.small(0, 7), &mut vector);
        }
        Ok(finish_vector(opcode, vector))
    }

    fn packed(&mut self) -> Decoded {
        let opcode = self.lookup(&opcode::VOP3P, self.field(16, 7))?;
        let binary = opcode.stem.starts_with("pk_") && !matches!(opcode.stem.as_str(), "pk_mad" | "pk_fma");
        let (select, select_high) = (self.small(11, 3), self.small(59, 2) | self.small(14, 1) << 2);
        Ok((
            opcode,
            Fields::Packed(Vector { select, select_high, ..self.long_operands(if binary { 2 } else { 3 })? }),
        ))
    }

    fn dual(&mut self) -> Decoded {
        let x = self.lookup(&opcode::VOPD, self.field(22, 4))?;
        let y = self.lookup(&opcode::VOPD, self.field(17, 5))?;
        let x_destination = self.small(56, 8);
        // The destinations lie in banks of opposite parity.
        let y_destination = self.small(49, 7) << 1 | !x_destination & 1;
        let first =
            self.short_operands(x, x_destination, self.field(0, 9), Operand::Vector(self.small(9, 8)))?;
        let second =
            self.short_operands(y, y_destination, self.field(32, 9), Operand::Vector(self.small(41, 8)))?;
        Ok((x, Fields::Dual(first, y, second)))
    }

    fn shared(&self) -> Decoded {
        let [address, first, second, destination] = ((self.bits >> 32) as u32).to_le_bytes();
        let fields = Shared {
            destination,
            address,
            data: [first, second],
            offset: self.bits as u16,
            gds: self.flag(17),
        };
        Ok((self.lookup(&opcode::DS, self.field(18, 8))?, Fields::Shared(fields)))
    }

    fn flat(&self) -> Decoded {
        let (segment, table) = match self.field(16, 2) {
            0 => (Segment::Flat, &opcode::FLAT),
            1 => (Segment::Scratch, &opcode::SCRATCH),
            2 => (Segment::Global, &opcode::GLOBAL),
            _ => return Err(DecodeError::Encoding { word: self.bits as u32 }),
        };
        let fields = Flat {
            segment,
            destination: self.small(56, 8),
            address: (segment != Segment::Scratch || self.flag(55)).then_some(self.small(32, 8)),
            scalar_address: Some(self.small(48, 7))
                .filter(|&register| segment != Segment::Flat && !matches!(register, NULL | 127)),
            data: self.small(40, 8),
            offset: if segment == Segment::Flat { self.field(0, 12) as i32 } else { self.signed(0, 13) },
            glc: self.flag(14),
        };
        Ok((self.lookup(table, self.field(18, 7))?, Fields::Flat(fields)))
    }

    fn buffer(&mut self, opcode: &'static Opcode, format: Option<u8>) -> Decoded {
        let (address, indexed) = (self.small(32, 8), self.flag(55));
        let fields = Buffer {
            data: self.small(40, 8),
            index: indexed.then_some(address),
            vector_offset: self.flag(54).then_some(address.wrapping_add(indexed.into())),
            resource: self.small(48, 5) * 4,
            scalar_offset: self.operand(self.field(56, 8))?,
            offset: self.field(0, 12) as u16,
            format,
            glc: self.flag(14),
            tfe: self.flag(53),
        };
        Ok((opcode, Fields::Buffer(fields)))
    }

    fn image(&mut self) -> Decoded {
        let mut address = [0, 1, 2, 3, 4].map(|index| self.small(32, 8).wrapping_add(index));
        if self.flag(0) {
            address[1..].copy_from_slice(&self.extra()?.to_le_bytes());
        }
        let fields = Image {
            data: self.small(40, 8),
            address,
            resource: self.small(48, 5) * 4,
            sampler: self.small(58, 5) * 4,
            dimension: self.small(2, 3),
            channels: self.small(8, 4),
            unnormalized: self.flag(7),
            a16: self.flag(16),
            d16: self.flag(17),
            glc: self.flag(14),
            tfe: self.flag(53) || self.flag(54),
        };
        Ok((self.lookup(&opcode::MIMG, self.field(18, 8))?, Fields::Image(fields)))
    }
}

fn compare_into(opcode: &Opcode, register: u8, vector: &mut Vector) {
    vector.destination = Operand::Absent;
    vector.mask_destination = Some(if opcode.stem.starts_with("cmpx") { EXEC } else { register });
}

fn finish_vector(opcode: &'static Opcode, mut vector: Vector) -> (&'static Opcode, Fields) {
    if let ("readlane" | "readfirstlane", Operand::Vector(register)) =
        (opcode.stem.as_str(), vector.destination)
    {
        vector.destination = Operand::Scalar(register & 127);
    }
    (opcode, Fields::Vector(vector))
}
