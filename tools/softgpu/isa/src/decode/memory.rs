//! The encodings of memory instructions, whose fields lie where the family's layout says.

use super::{DecodeError, Decoded, Decoder};
use crate::layout::{self, Field, Flag, ScratchAddress};
use crate::opcode::Space;
use crate::*;

/// The value of a scalar address field that names no register, beside the null register's.
const NO_ADDRESS: u32 = 127;

impl Decoder<'_> {
    fn caching(&self, layout: layout::Caching) -> Caching {
        Caching {
            returns: self.holds(layout.returns),
            coherent: self.holds(layout.coherent),
            beyond_group: self.holds(layout.beyond_group),
        }
    }

    fn address_register(&self, field: Field) -> Vgpr {
        self.read(field) as Vgpr
    }

    fn data_register(&self, field: Field, accumulators: Flag) -> Vgpr {
        self.address_register(field) + if self.holds(accumulators) { FIRST_ACCUMULATOR } else { 0 }
    }

    /// A descriptor starts at a multiple of four.
    fn descriptor(&self, field: Field) -> u8 {
        (if field.1 == 5 { 4 * self.read(field) } else { self.read(field) & !3 }) as u8
    }

    fn split_number(&self, [low, high]: [Field; 2]) -> u32 {
        self.read(low) | self.read(high) << low.1
    }

    pub(super) fn scalar_memory(&self) -> Decoded {
        let layout = &self.family.layout.scalar_memory;
        let opcode = self.lookup(Space::Smem, self.read(layout.opcode))?;
        let [has_number, has_register] =
            layout.offset_flags.map_or([true; 2], |flags| flags.map(|it| self.holds(it)));
        let scalar_offset = match (has_register, has_number) {
            (true, _) => self.sgpr(self.field(57, 7))?,
            (false, true) => NULL,
            (false, false) => self.sgpr(self.field(32, 7))?,
        };
        let fields = ScalarMemory {
            data: self.sgpr(self.field(6, 7))?,
            base: self.sgpr(self.field(0, 6) * 2)?,
            scalar_offset,
            offset: if has_number { self.read_signed(layout.offset) } else { 0 },
            caching: self.caching(layout.caching),
        };
        Ok((opcode, Fields::ScalarMemory(fields)))
    }

    pub(super) fn shared(&self) -> Decoded {
        let layout = &self.family.layout.shared;
        let data = |start| self.data_register(Field(start, 8), layout.accumulators);
        let fields = Shared {
            destination: data(56),
            address: self.address_register(Field(32, 8)),
            data: [data(40), data(48)],
            offset: self.bits as u16,
            gds: self.holds(layout.gds),
        };
        Ok((self.lookup(Space::Ds, self.read(layout.opcode))?, Fields::Shared(fields)))
    }

    pub(super) fn flat(&self) -> Decoded {
        let layout = &self.family.layout.flat;
        let (segment, space) = match self.read(layout.segment) {
            0 => (Segment::Flat, Space::Flat),
            1 => (Segment::Scratch, Space::Scratch),
            2 => (Segment::Global, Space::Global),
            _ => return Err(DecodeError::Encoding { word: self.bits as u32 }),
        };
        let scalar_code = self.read(layout.scalar_address);
        let scalar_address = match scalar_code {
            _ if segment == Segment::Flat => NULL,
            NO_ADDRESS => NULL,
            code => self.sgpr(code)?,
        };
        let has_address = match layout.scratch_address {
            _ if segment != Segment::Scratch => true,
            ScratchAddress::If(flag) => self.holds(flag),
            ScratchAddress::WithoutScalar(code) => scalar_code == code.into(),
        };
        let offset = if segment == Segment::Flat && !layout.flat_offset_is_signed {
            self.field(layout.offset.0, layout.offset.1 - 1) as i32
        } else {
            self.read_signed(layout.offset)
        };
        let fields = Flat {
            segment,
            destination: self.data_register(layout.destination, layout.accumulators),
            address: has_address.then_some(self.address_register(layout.address)),
            scalar_address: (scalar_address != NULL).then_some(scalar_address),
            data: self.data_register(layout.data, layout.accumulators),
            offset,
            to_shared: self.holds(layout.to_shared),
            caching: self.caching(layout.caching),
        };
        Ok((self.lookup(space, self.read(layout.opcode))?, Fields::Flat(fields)))
    }

    pub(super) fn buffer(&mut self, space: Space, layout: &layout::Buffer) -> Decoded {
        let number = self.split_number(layout.opcode);
        let address = self.address_register(layout.address);
        let has_index = self.holds(layout.has_index);
        let fields = Buffer {
            data: self.data_register(layout.data, layout.accumulators),
            index: has_index.then_some(address),
            vector_offset: self.holds(layout.has_offset).then_some(address + Vgpr::from(has_index)),
            resource: self.descriptor(layout.resource),
            scalar_offset: self.operand(self.read(layout.scalar_offset))?,
            offset: self.read(layout.offset),
            format: (number >= layout.first_typed).then_some(self.read(layout.format) as u8),
            to_shared: self.holds(layout.to_shared),
            tfe: self.holds(layout.tfe),
            caching: self.caching(layout.caching),
        };
        Ok((self.lookup(space, number)?, Fields::Buffer(fields)))
    }

    pub(super) fn image(&mut self, space: Space, layout: &layout::Image) -> Decoded {
        let mut named: Vec<Vgpr> =
            layout.addresses.iter().map(|&field| self.address_register(field)).collect();
        for _ in 0..self.read(layout.address_words) {
            named.extend(self.next_word()?.to_le_bytes().map(Vgpr::from));
            self.words += 1;
        }
        let last = named.len() - 1;
        let fields = Image {
            data: self.data_register(layout.data, layout.accumulators),
            address: std::array::from_fn(|index| named[index.min(last)] + index.saturating_sub(last) as Vgpr),
            resource: self.descriptor(layout.resource),
            sampler: self.descriptor(layout.sampler),
            dimension: match layout.dimension {
                Field(_, 0) => Dimension::InDescriptor { layered: self.holds(layout.layered) },
                field => Dimension::Named(self.read(field) as u8),
            },
            channels: self.read(layout.channels) as u8,
            unnormalized: self.holds(layout.unnormalized),
            a16: self.holds(layout.a16),
            d16: self.holds(layout.d16),
            tfe: self.holds(layout.tfe),
            caching: self.caching(layout.caching),
        };
        Ok((self.lookup(space, self.split_number(layout.opcode))?, Fields::Image(fields)))
    }
}
