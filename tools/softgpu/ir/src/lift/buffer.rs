//! Memory reached through a buffer descriptor, which bounds every access.

use softgpu_isa::{Buffer, Kind, Opcode, ScalarMemory};

use super::format::Format;
use super::memory::{Place, Transfer, access};
use super::{Lifted, Lifter, NO_PARTIAL_RESIDENCY};
use crate::build::Val;
use crate::*;

/// Red, green, blue and alpha come from the first to the fourth channel.
const IDENTITY_SELECTORS: u64 = 0o7654;

struct Descriptor<'b> {
    base: Val<'b>,
    stride: Val<'b>,
    /// 0 for none; otherwise elements of `2 << swizzle` bytes are interleaved.
    swizzle: Val<'b>,
    records: Val<'b>,
    /// The channel selectors, the format and the addressing controls.
    controls: Val<'b>,
}

/// One lane-by-lane position in a buffer.
struct Position<'b> {
    descriptor: Descriptor<'b>,
    index: Val<'b>,
    offset: Val<'b>,
    /// Added to the address, but not checked against the bounds.
    unchecked: Val<'b>,
}

impl<'b> Position<'b> {
    fn is_swizzled(&self) -> Val<'b> {
        self.descriptor.swizzle.differs(0) & self.descriptor.stride.differs(0)
    }

    fn address(&self, skip: u64) -> Val<'b> {
        let Descriptor { base, stride, swizzle, controls, .. } = self.descriptor;
        let (index, offset) = (self.index, self.offset + skip);
        let (element, group) = (swizzle + 1, controls.bits(21, 2) + 3);
        let below = |value: Val<'b>, bits| value & ((value.like(1) << bits) - 1);
        let interleaved = (((index >> group) * stride + ((offset >> element) << element)) << group)
            + (below(index, group) << element)
            + below(offset, element);
        base + self.unchecked.extend(false)
            + self.is_swizzled().select(interleaved, index * stride + offset).extend(false)
    }

    /// Whether the first `bytes` at the position lie inside the buffer.
    fn holds(&self, bytes: u64) -> Val<'b> {
        let Descriptor { stride, records, controls, .. } = self.descriptor;
        let fits = |limit: Val<'b>| !limit.ult(bytes) & self.offset.ule(limit - bytes);
        let (listed, rule) = (self.index.ult(records), controls.bits(28, 2));
        let raw = self.is_swizzled().select(listed & fits(stride), fits(records));
        rule.bit(1).select(rule.bit(0).select(raw, records.differs(0)), listed & (rule.bit(0) | fits(stride)))
    }

    /// One access where all of the value is inside, and one for each word where only some are.
    fn places(&self, lanes: Val<'b>, bytes: u64, coherent: bool) -> Vec<Place> {
        let count = bytes.div_ceil(4) as usize;
        let whole = if count > 1 { self.holds(bytes) & !self.is_swizzled() } else { self.holds(bytes) };
        let place = |words: std::ops::Range<usize>, wanted| Place {
            access: access(Space::Global, self.address(4 * words.start as u64), lanes & wanted, coherent),
            words,
        };
        let parts = (0..count)
            .filter(|_| count > 1)
            .map(|word| place(word..word + 1, !whole & self.holds(4 * word as u64 + 4)));
        parts.chain([place(0..count, whole)]).collect()
    }
}

impl<'b> Lifter<'b> {
    fn buffer_descriptor(&self, first: u8) -> Descriptor<'b> {
        let [low, high, records, controls] = [0, 1, 2, 3].map(|step| self.sgpr(first + step, Width::B32));
        Descriptor {
            base: low.pack(high & 0xffff),
            stride: high.bits(16, 14),
            swizzle: high >> 30,
            records,
            controls,
        }
    }

    pub(super) fn scalar_buffer_places(
        &self,
        fields: &ScalarMemory,
        offset: Val<'b>,
        count: usize,
    ) -> Vec<Place> {
        let Descriptor { base, stride, records, .. } = self.buffer_descriptor(fields.base);
        let size = records.extend(false) * stride.umax(1).extend(false);
        let place = |word: usize| {
            let offset = offset.extend(false) + 4 * word as u64;
            Place {
                access: access(Space::Global, base + offset, offset.ult(size), fields.glc),
                words: word..word + 1,
            }
        };
        (0..count).map(place).collect()
    }

    pub(super) fn buffer(&mut self, opcode: &Opcode, fields: &Buffer) -> Lifted {
        let stem = opcode.stem.as_str();
        if let "gl0_inv" | "gl1_inv" = stem {
            self.ir.add(Op::Fence(if stem == "gl0_inv" {
                Fence::AcquireGroup
            } else {
                Fence::AcquireSystem
            }));
            return Ok(());
        }
        if fields.tfe {
            return Err(NO_PARTIAL_RESIDENCY);
        }
        let descriptor = self.buffer_descriptor(fields.resource);
        let optional =
            |register: Option<u8>| register.map_or(self.ir.word(0), |register| self.vgpr_word(register, 0));
        let position = Position {
            index: optional(fields.index) + descriptor.controls.bit(23).select(self.lane(), 0),
            offset: optional(fields.vector_offset) + u64::from(fields.offset),
            unchecked: self.operand(fields.scalar_offset, Kind::B32),
            descriptor,
        };
        if let Some((verb, channels)) = stem.split_once("_format_") {
            self.formatted(verb, channels.len(), fields, &position);
            return Ok(());
        }
        let kind = opcode.named[1];
        let places = position.places(self.exec(), u64::from(kind.bits() / 8), fields.glc);
        self.transfer(stem, kind, &places, &Transfer::in_place(fields.data, fields.glc))
    }

    /// A load or a store that converts the first `channels` of a texel.
    fn formatted(&mut self, verb: &str, channels: usize, fields: &Buffer, position: &Position<'b>) {
        let controls = position.descriptor.controls;
        let format = match fields.format {
            Some(code) => {
                Format::new(self.ir.word(u64::from(code)), self.ir.word(IDENTITY_SELECTORS), self.options)
            }
            None => Format::new(controls.bits(12, 6), controls, self.options),
        };
        let (address, lanes) = (position.address(0), self.exec() & position.holds(1));
        let first_half = verb.contains("d16").then_some(verb.ends_with("_hi").into());
        if verb.starts_with("load") {
            let colours = self.read_texel(&format, address, lanes);
            self.set_colours(&format, fields.data, first_half, &colours[..channels]);
        } else {
            let colours = self.colours(&format, fields.data, first_half, (1 << channels) - 1);
            self.write_texel(&format, address, lanes, colours);
        }
    }
}
