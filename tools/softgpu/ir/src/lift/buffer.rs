//! Memory reached through a buffer descriptor, which bounds every access.

use softgpu_isa::{Buffer, Generation, Half, Kind, MemoryOp, ScalarMemory, Vgpr};

use super::format::Format;
use super::memory::{Place, Transfer, access};
use super::{Lifted, Lifter, NO_PARTIAL_RESIDENCY};
use crate::build::Val;
use crate::*;

/// Red, green, blue and alpha come from the first to the fourth channel.
const IDENTITY_SELECTORS: u64 = 0o7654;

/// The descriptor that kernels get for scratch where hardware does not set it up. Each lane's words are interleaved
/// with the other lanes'. It has no address, since executors place scratch themselves.
pub fn scratch_descriptor(wave_size: WaveSize) -> [u64; 4] {
    let index_stride = if wave_size == WaveSize::W64 { 3 } else { 2 };
    [0, 1 << 31, 0xffff_ffff, 1 << ADDS_LANE | index_stride << 21]
}

/// The bit of a descriptor's last word that adds the lane's number to the index.
const ADDS_LANE: u32 = 23;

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
    /// Added to the address. Only the offset's bounds count it, which Tensile's kernels rely on.
    scalar_offset: Val<'b>,
    /// Which bounds apply: 0 the index's and the stride's, 1 the index's, 2 none, 3 the offset's.
    rule: Val<'b>,
}

impl<'b> Position<'b> {
    fn is_swizzled(&self) -> Val<'b> {
        self.descriptor.swizzle.differs(0) & self.descriptor.stride.differs(0)
    }

    fn address(&self, skip: u64) -> Val<'b> {
        let Descriptor { base, stride, swizzle, controls, .. } = self.descriptor;
        let index = self.index;
        let offset = self.offset + skip;
        let element = swizzle + 1;
        let group = controls.bits(21, 2) + 3;
        let below = |value: Val<'b>, bits| value & ((value.like(1) << bits) - 1);
        let interleaved = (((index >> group) * stride + ((offset >> element) << element)) << group)
            + (below(index, group) << element)
            + below(offset, element);
        base + self.scalar_offset.extend(false)
            + self.is_swizzled().select(interleaved, index * stride + offset).extend(false)
    }

    /// Whether the first `bytes` at the position lie inside the buffer.
    fn holds(&self, bytes: u64) -> Val<'b> {
        let Descriptor { stride, records, .. } = self.descriptor;
        let fits = |limit: Val<'b>| !limit.ult(bytes) & self.offset.ule(limit - bytes);
        let listed = self.index.ult(records);
        let rule = self.rule;
        let rest = records.umax(self.scalar_offset) - self.scalar_offset;
        let raw = self.is_swizzled().select(listed & fits(stride), fits(rest));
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
            swizzle: high >> if self.family.generation < Generation::Gfx11 { 31 } else { 30 },
            records,
            controls,
        }
    }

    /// `count` words, with a check of the bounds for each `piece` of them.
    pub(super) fn scalar_buffer_places(
        &self,
        fields: &ScalarMemory,
        offset: Val<'b>,
        count: usize,
        piece: usize,
    ) -> Vec<Place> {
        let Descriptor { base, stride, records, .. } = self.buffer_descriptor(fields.base);
        let size = records.extend(false) * stride.umax(1).extend(false);
        let place = |word: usize| {
            let offset = offset.extend(false) + 4 * word as u64;
            Place {
                access: access(Space::Global, base + offset, offset.ult(size), fields.caching.coherent),
                words: word..word + piece,
            }
        };
        (0..count).step_by(piece).map(place).collect()
    }

    fn position(&self, fields: &Buffer) -> Position<'b> {
        let descriptor = self.buffer_descriptor(fields.resource);
        let optional =
            |register: Option<Vgpr>| register.map_or(self.ir.word(0), |register| self.vgpr_word(register, 0));
        let adds_lane = descriptor.controls.bit(ADDS_LANE);
        // gfx9 has no field for the rule.
        let rule = if self.family.generation == Generation::Gfx9 {
            let is_indexed =
                (adds_lane | self.ir.truth(fields.index.is_some())) & descriptor.stride.differs(0);
            is_indexed.select(self.ir.word(1), 3)
        } else {
            descriptor.controls.bits(28, 2)
        };
        Position {
            index: optional(fields.index) + adds_lane.select(self.lane(), 0),
            offset: optional(fields.vector_offset) + u64::from(fields.offset),
            scalar_offset: self.operand(fields.scalar_offset, Kind::B32),
            rule,
            descriptor,
        }
    }

    pub(super) fn buffer(&mut self, op: MemoryOp, kind: Kind, fields: &Buffer) -> Lifted {
        if fields.tfe {
            return Err(NO_PARTIAL_RESIDENCY);
        }
        let position = self.position(fields);
        if let MemoryOp::LoadFormatted(channels, half) | MemoryOp::StoreFormatted(channels, half) = op {
            if fields.to_shared {
                return Err("only plain loads can go to LDS");
            }
            let format = self.buffer_format(fields, position.descriptor.controls);
            let lanes = self.exec() & position.holds(1);
            let first_half = half.map(|half| u8::from(half == Half::High));
            if matches!(op, MemoryOp::LoadFormatted(..)) {
                let colours = self.read_texel(&format, position.address(0), lanes);
                self.set_colours(&format, fields.data, first_half, &colours[..channels.into()]);
            } else {
                let colours = self.colours(&format, fields.data, first_half, (1 << channels) - 1);
                self.write_texel(&format, position.address(0), lanes, colours);
            }
            return Ok(());
        }

        let bytes = u64::from(kind.bits() / 8);
        let is_scratch = self.is_scratch(&position.descriptor);
        let mut places = position.places(self.exec() & !is_scratch, bytes, fields.caching.coherent);
        if is_scratch.known() != Some(0) {
            // The base and the scalar offset count the bytes of all lanes.
            let lanes = u64::from(self.wave_size.lanes().ilog2());
            let start = (position.descriptor.base.low() + position.scalar_offset) >> lanes;
            let access = access(Space::Scratch, start + position.offset, self.exec() & is_scratch, false);
            places.push(Place { access, words: 0..bytes.div_ceil(4) as usize });
        }
        if fields.to_shared {
            return self.load_to_shared(op, kind, &places, fields.offset.into());
        }
        self.transfer(op, kind, &places, &Transfer::in_place(fields.data, fields.caching.returns))
    }

    /// Whether this is the [`scratch_descriptor`]. No memory lies as low as its base.
    fn is_scratch(&self, descriptor: &Descriptor<'b>) -> Val<'b> {
        if self.family.architected_scratch {
            return self.ir.truth(false);
        }
        descriptor.controls.bit(ADDS_LANE) & descriptor.swizzle.differs(0) & descriptor.base.high().equals(0)
    }

    fn buffer_format(&self, fields: &Buffer, controls: Val<'b>) -> Format<'b> {
        let named = fields.format.map(|code| self.ir.word(u64::from(code)));
        let code = match (self.family.generation, named) {
            (Generation::Gfx9, Some(code)) => (code.bits(0, 4) << 4) | (code >> 4),
            (Generation::Gfx9, None) => (controls.bits(15, 4) << 4) | controls.bits(12, 3),
            (_, Some(code)) => code,
            (Generation::Gfx10, None) => controls.bits(12, 7),
            (_, None) => controls.bits(12, 6),
        };
        self.format(code, if named.is_some() { self.ir.word(IDENTITY_SELECTORS) } else { controls })
    }
}
