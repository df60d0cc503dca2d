//! The vector ALU's encodings.

use super::{Decoded, Decoder, Result, VGPR, bits_of};
use crate::Generation::{Gfx9, Gfx11};
use crate::opcode::Space;
use crate::*;

/// The values of VOP2's opcode field that announce another encoding.
const VOPC: u32 = 0x3e;
const VOP1: u32 = 0x3f;

/// Values of the first source's field that announce a word of controls.
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;

/// The VOP3 opcode of VOP2's first instruction.
const PROMOTED_BINARY: u32 = 0x100;
/// On gfx9, the instructions that came with half selection start at this VOP3 opcode.
const FIRST_KEEPING_HALF: u32 = 0x1f0;
/// The VOP3P opcode of gfx950's prefix that gives a matrix instruction its scales.
const LOAD_SCALES: u32 = 0x2c;

fn accumulator(operand: Operand, wanted: bool) -> Operand {
    match operand {
        Operand::Vector(register) if wanted => Operand::Vector(FIRST_ACCUMULATOR + register),
        other => other,
    }
}

/// In gfx11's short encodings the top bit of a 16-bit operand's register number picks the half.
fn pick_halves(opcode: &Opcode, vector: &mut Vector) {
    let kinds = opcode.sources.into_iter().chain([opcode.result]);
    let operands = vector.sources.iter_mut().chain([&mut vector.destination]);
    for (index, (operand, kind)) in operands.zip(kinds).enumerate() {
        if let (Operand::Vector(register @ 128..), 16) = (operand, kind.bits()) {
            *register -= 128;
            vector.select |= 1 << index;
        }
    }
}

impl Decoder<'_> {
    fn vgpr(&self, start: u32) -> Operand {
        Operand::Vector(self.field(start, 8) as Vgpr)
    }

    /// Decodes the first source, which may announce a DPP word.
    fn first_source(&mut self, code: u32) -> Result<(Operand, Option<Dpp>)> {
        let is_gfx9 = self.family.generation == Gfx9;
        if code != DPP16 && (is_gfx9 || !matches!(code, DPP8 | DPP8_FETCH_INACTIVE)) {
            return Ok((self.operand(code)?, None));
        }
        let word = self.extra()?;
        let dpp = match code {
            DPP16 => Dpp::Row {
                control: bits_of(word, 8, 9) as u16,
                row_mask: bits_of(word, 28, 4) as u8,
                bank_mask: bits_of(word, 24, 4) as u8,
                bound_control: bits_of(word, 19, 1) != 0,
                fetch_inactive: !is_gfx9 && bits_of(word, 18, 1) != 0,
            },
            _ => Dpp::Eight { selectors: word >> 8, fetch_inactive: code == DPP8_FETCH_INACTIVE },
        };
        Ok((Operand::Vector(bits_of(word, 0, 8) as Vgpr), Some(dpp)))
    }

    /// Completes the operands of a VOP1, a VOP2, a VOPC or half a VOPD.
    fn short_operands(&mut self, opcode: &Opcode, mut vector: Vector) -> Result<Vector> {
        if opcode.sources[2] == Kind::Mask {
            vector.sources[2] = Operand::Scalar(VCC);
        }
        vector.sources = self.with_implied(opcode, vector.sources, vector.destination)?;
        if matches!(opcode.operation, Operation::Carry(_) | Operation::Compare(_)) {
            vector.mask_destination.get_or_insert(VCC);
        }
        Ok(vector)
    }

    fn with_dpp(&mut self, destination: Operand, first: u32, second: Operand) -> Result<Vector> {
        let (first, dpp) = self.first_source(first)?;
        let mut vector =
            Vector { destination, sources: [first, second, Operand::Absent], dpp, ..Vector::PLAIN };
        if let (Some(Dpp::Row { .. }), Some(word)) = (dpp, self.extra) {
            vector.negate = (bits_of(word, 20, 1) | bits_of(word, 22, 1) << 1) as u8;
            vector.absolute = (bits_of(word, 21, 1) | bits_of(word, 23, 1) << 1) as u8;
        }
        Ok(vector)
    }

    fn with_sdwa(&mut self, space: Space) -> Result<Vector> {
        let word = self.extra()?;
        let flag = |bit| bits_of(word, bit, 1) != 0;
        let part = |start, signed| match bits_of(word, start, 3) as u8 {
            byte @ 0..4 => Ok(Part { start: 8 * byte, bits: 8, signed }),
            half @ 4..6 => Ok(Part { start: 16 * (half - 4), bits: 16, signed }),
            6 => Ok(Part { start: 0, bits: 32, signed }),
            _ => Err(self.reserved(SDWA)),
        };
        let mut sdwa = Sdwa {
            sources: [part(16, flag(19))?, part(24, flag(27))?],
            destination: Part { start: 0, bits: 32, signed: false },
            preserves: false,
        };
        let mut vector = Vector { destination: self.vgpr(17), ..Vector::PLAIN };
        if space != Space::Vopc {
            if flag(11) && flag(12) {
                return Err(self.reserved(SDWA));
            }
            sdwa.destination = part(8, flag(11))?;
            sdwa.preserves = flag(12);
            vector.clamp = flag(13);
            vector.output_scale = bits_of(word, 14, 2) as u8;
        } else if flag(15) {
            vector.mask_destination = Some(self.sgpr(bits_of(word, 8, 7))?);
        }
        let bank = |is_scalar| if is_scalar { 0 } else { VGPR };
        vector.sources[0] = self.operand(bits_of(word, 0, 8) + bank(flag(23)))?;
        if space != Space::Vop1 {
            vector.sources[1] = self.operand(self.field(9, 8) + bank(flag(31)))?;
        }
        vector.negate = u8::from(flag(20)) | u8::from(flag(28)) << 1;
        vector.absolute = u8::from(flag(21)) | u8::from(flag(29)) << 1;
        Ok(Vector { sdwa: Some(sdwa), ..vector })
    }

    pub(super) fn short_vector(&mut self) -> Decoded {
        let (space, number) = match self.field(25, 6) {
            VOP1 => (Space::Vop1, self.field(9, 8)),
            VOPC => (Space::Vopc, self.field(17, 8)),
            number => (Space::Vop2, number),
        };
        let opcode = self.lookup(space, number)?;
        let generation = self.family.generation;
        let named = match self.field(0, 9) {
            _ if opcode.source_count() == 0 => Vector::PLAIN,
            SDWA if generation < Gfx11 => self.with_sdwa(space)?,
            first => self.with_dpp(self.vgpr(17), first, self.vgpr(9))?,
        };
        let mut vector = self.short_operands(opcode, named)?;
        vector.clears_half = generation == Gfx9;
        if generation >= Gfx11 {
            pick_halves(opcode, &mut vector);
        }
        Ok((opcode, Fields::Vector(self.placed(opcode, vector)?)))
    }

    /// Moves the operands that are not in ordinary vector registers to where they are.
    fn placed(&self, opcode: &Opcode, mut vector: Vector) -> Result<Vector> {
        let form = opcode.form;
        vector.destination = match vector.destination {
            _ if matches!(opcode.result, Kind::Void | Kind::Mask) => Operand::Absent,
            Operand::Vector(code) if form == Form::ScalarResult => Operand::Scalar(self.sgpr(code.into())?),
            other => accumulator(other, matches!(form, Form::ToAccumulator | Form::BetweenAccumulators)),
        };
        vector.sources[0] =
            accumulator(vector.sources[0], matches!(form, Form::FromAccumulator | Form::BetweenAccumulators));
        // On gfx9 the comparison goes to both.
        if form == Form::WritesExec && self.family.generation != Gfx9 {
            vector.mask_destination = Some(EXEC);
        }
        Ok(vector)
    }

    /// The fields that VOP3 and VOP3P share. Compilers fill unused source fields with anything.
    fn long_operands(&mut self, opcode: &Opcode) -> Result<Vector> {
        let mut vector = Vector {
            destination: self.vgpr(0),
            negate: self.small(61, 3),
            absolute: self.small(8, 3),
            clamp: self.flag(15),
            ..Vector::PLAIN
        };
        let named = if opcode.form == Form::Accumulates { 2 } else { opcode.source_count() };
        for index in 0..named {
            let code = self.field(32 + 9 * index as u32, 9);
            if index == 0 && self.family.generation >= Gfx11 {
                (vector.sources[0], vector.dpp) = self.first_source(code)?;
            } else if opcode.sources[index] == Kind::Mask && code >= VGPR {
                return Err(self.reserved(code));
            } else {
                vector.sources[index] = self.operand(code)?;
            }
        }
        vector.sources = self.with_implied(opcode, vector.sources, vector.destination)?;
        Ok(vector)
    }

    pub(super) fn long_vector(&mut self) -> Decoded {
        let number = self.field(16, 10);
        let unary = self.family.layout.promoted_unary;
        let opcode = match number {
            ..PROMOTED_BINARY => self.lookup(Space::Vopc, number)?,
            _ if number < PROMOTED_BINARY + 64 => self.lookup(Space::Vop2, number - PROMOTED_BINARY)?,
            _ if (unary..unary + 128).contains(&number) => self.lookup(Space::Vop1, number - unary)?,
            _ => self.lookup(Space::Vop3, number)?,
        };
        let mut vector = self.long_operands(opcode)?;
        vector.output_scale = self.small(59, 2);
        vector.select = self.small(11, 4);
        vector.clears_half = self.family.generation == Gfx9 && number < FIRST_KEEPING_HALF;
        match opcode.operation {
            Operation::Carry(_) => {
                vector.mask_destination = Some(self.sgpr(self.field(8, 7))?);
                vector.absolute = 0;
                vector.select = 0;
            }
            Operation::Compare(_) if opcode.form == Form::WritesExec && self.family.generation != Gfx9 => {}
            Operation::Compare(_) => vector.mask_destination = Some(self.sgpr(self.field(0, 8))?),
            Operation::Integer(IntegerOp::Table) => {
                vector.truth_table = vector.output_scale << 6 | vector.absolute << 3 | vector.negate;
                vector = Vector { negate: 0, absolute: 0, output_scale: 0, ..vector };
            }
            _ => {}
        }
        if opcode.form == Form::Accumulates {
            // The addend is in the same half as the result.
            vector.select = vector.select & !4 | (vector.select & 8) >> 1;
        }
        Ok((opcode, Fields::Vector(self.placed(opcode, vector)?)))
    }

    pub(super) fn packed(&mut self) -> Decoded {
        let number = self.field(16, 7);
        let is_gfx9 = self.family.generation == Gfx9;
        if is_gfx9 && number == LOAD_SCALES {
            return self.scaled_matrix();
        }
        let opcode = self.lookup(Space::Vop3p, number)?;
        if is_gfx9 && matches!(opcode.operation, Operation::Matrix(_)) {
            return Ok((opcode, Fields::Matrix(self.matrix(opcode)?)));
        }
        let vector = self.long_operands(opcode)?;
        if matches!(opcode.form, Form::FromAccumulator | Form::ToAccumulator) {
            let plain = Vector { destination: vector.destination, sources: vector.sources, ..Vector::PLAIN };
            return Ok((opcode, Fields::Vector(self.placed(opcode, plain)?)));
        }
        Ok((
            opcode,
            Fields::Packed(Vector { select: self.small(11, 3), select_high: self.select_high(), ..vector }),
        ))
    }

    fn select_high(&self) -> u8 {
        self.small(59, 2) | self.small(14, 1) << 2
    }

    fn matrix(&mut self, opcode: &Opcode) -> Result<Matrix> {
        let result_is_accumulator = self.flag(15);
        let is_sparse = matches!(opcode.operation, Operation::Matrix(Shape { sparse: true, .. }));
        let in_accumulators = [self.flag(59), self.flag(60), result_is_accumulator && !is_sparse];
        let mut sources = [Operand::Absent; 3];
        for (index, source) in sources.iter_mut().enumerate() {
            *source =
                accumulator(self.operand(self.field(32 + 9 * index as u32, 9))?, in_accumulators[index]);
        }
        Ok(Matrix {
            destination: self.field(0, 8) as Vgpr + FIRST_ACCUMULATOR * Vgpr::from(result_is_accumulator),
            sources,
            broadcast: self.small(8, 3),
            block: self.small(11, 4),
            pattern: self.small(61, 3),
            scales: None,
        })
    }

    fn scaled_matrix(&mut self) -> Decoded {
        let prefix = self.bits;
        let mut scales = [(Operand::Absent, 0); 2];
        for (index, scale) in (0..).zip(&mut scales) {
            let byte = self.small(11 + index, 1) | self.small(59 + index, 1) << 1;
            *scale = (self.operand(self.field(32 + 9 * index, 9))?, byte);
        }
        self.fetch()?;
        self.fetch()?;
        self.bits >>= 64;
        if self.field(23, 9) != bits_of(prefix as u32, 23, 9) {
            return Err(DecodeError::Encoding { word: prefix as u32 });
        }
        let opcode = self.lookup(Space::Scaled, self.field(16, 7))?;
        Ok((opcode, Fields::Matrix(Matrix { scales: Some(scales), ..self.matrix(opcode)? })))
    }

    pub(super) fn dual(&mut self) -> Decoded {
        let x = self.lookup(Space::Vopd, self.field(22, 4))?;
        let y = self.lookup(Space::Vopd, self.field(17, 5))?;
        let x_destination = self.field(56, 8) as Vgpr;
        // The destinations lie in banks of opposite parity.
        let y_destination = (self.field(49, 7) as Vgpr) << 1 | !x_destination & 1;
        let first = self.with_dpp(Operand::Vector(x_destination), self.field(0, 9), self.vgpr(9))?;
        let second = self.with_dpp(Operand::Vector(y_destination), self.field(32, 9), self.vgpr(41))?;
        Ok((x, Fields::Dual(self.short_operands(x, first)?, y, self.short_operands(y, second)?)))
    }
}
