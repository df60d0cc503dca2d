//! The `ds_` instructions: LDS, and the lane permutations that use its crossbar.

use softgpu_isa::{CrossbarOp, Kind, M0, MemoryOp, Opcode, Shared, Vgpr};

use super::memory::{Place, Transfer, access, word_count};
use super::registers::width_of;
use super::{Lifted, Lifter};
use crate::build::Val;
use crate::*;

const NO_GDS: &str = "there is no global data share";

impl<'b> Lifter<'b> {
    pub(super) fn crossbar(&mut self, op: CrossbarOp, fields: &Shared) -> Lifted {
        if fields.gds {
            return Err(NO_GDS);
        }
        let offset = u64::from(fields.offset);
        let reach = if self.family.permutes_whole_wave { self.wave_size.lanes().into() } else { 32 };
        let named_lane = || self.in_group(reach, (self.vgpr_word(fields.address, 0) + offset) >> 2);
        let result = match op {
            CrossbarOp::Gather => self.fetch_active(self.whole_vgpr(fields.data[0]), named_lane()),
            CrossbarOp::GatherAny => self.whole_vgpr(fields.data[0]).shuffle(named_lane()),
            CrossbarOp::Scatter => self.scatter(self.vgpr_word(fields.data[0], 0), named_lane()),
            CrossbarOp::Swizzle => {
                self.fetch_active(self.whole_vgpr(fields.address), self.swizzled_lane(offset))
            }
            CrossbarOp::Append => self.count_lanes(false, offset),
            CrossbarOp::Consume => self.count_lanes(true, offset),
        };
        self.set_vgpr(fields.destination, result);
        Ok(())
    }

    /// A load, a store or an atomic, at one address or two.
    pub(super) fn shared(&mut self, op: MemoryOp, opcode: &Opcode, fields: &Shared) -> Lifted {
        if fields.gds {
            return Err(NO_GDS);
        }
        let kind = opcode.data();
        let lanes = self.exec();
        let address = match op {
            MemoryOp::LoadByLane | MemoryOp::StoreByLane => self.base_in_m0() + (self.lane() << 2),
            _ => self.vgpr_word(fields.address, 0),
        };
        let place = |offset: u64| {
            [Place {
                access: access(Space::Shared, address + offset, lanes, false),
                words: 0..word_count(kind),
            }]
        };
        let two_places = |unit: u8| {
            fields
                .offset
                .to_le_bytes()
                .map(|count| place(u64::from(count) * u64::from(unit) * u64::from(kind.bits() / 8)))
        };
        let first = Transfer {
            data: fields.data[0],
            second: Some(fields.data[1]),
            destination: fields.destination,
            returns: opcode.result != Kind::Void,
        };
        let second = Transfer {
            data: fields.data[1],
            destination: first.destination + word_count(kind) as Vgpr,
            ..first
        };
        match op {
            MemoryOp::LoadTwo(unit) | MemoryOp::StoreTwo(unit) => {
                let each = if first.returns { MemoryOp::Load } else { MemoryOp::Store };
                let places = two_places(unit);
                self.transfer(each, kind, &places[0], &first)?;
                self.transfer(each, kind, &places[1], &second)?;
            }
            MemoryOp::SwapTwo(unit) => {
                let places = two_places(unit);
                // Both operands are read first, since the first result may take the second's register.
                let data = fields.data.map(|register| self.vgpr(register, width_of(kind)));
                let old = [0, 1].map(|at| self.update(Atomic::Swap, &places[at], lanes, data[at], data[at]));
                self.set_vgpr(first.destination, old[0]);
                self.set_vgpr(second.destination, old[1]);
            }
            MemoryOp::LoadTransposed(bits) => {
                self.load_transposed_from_lds(kind, bits, &place(fields.offset.into()), fields.destination);
            }
            _ => self.transfer(op, kind, &place(fields.offset.into()), &first)?,
        }
        Ok(())
    }

    fn base_in_m0(&self) -> Val<'b> {
        self.sgpr(M0, Width::B32).bits(0, 16)
    }

    /// Each active lane sends `value` to lane `target`; the highest sender wins, and lanes with none get zero.
    fn scatter(&self, value: Val<'b>, target: Val<'b>) -> Val<'b> {
        let target = self.exec().select(target, u64::MAX);
        let senders = (0..u64::from(self.wave_size.lanes())).map(|sender| value.like(sender));
        senders.fold(value.like(0), |got, sender| {
            got.unless(target.shuffle(sender).equals(self.lane()), value.shuffle(sender))
        })
    }

    fn swizzled_lane(&self, pattern: u64) -> Val<'b> {
        let lane = self.lane();
        let mask = pattern & 31;
        let second = pattern >> 5 & 31;
        let index = match pattern {
            0xe000.. => {
                ((lane.unary(Unary::ReverseBits) >> 27) >> u64::from(mask.count_ones())) | (lane & mask)
            }
            0xc000.. => {
                (lane & mask) | (if pattern & 0x400 != 0 { lane - second } else { lane + second } & !mask)
            }
            0x8000.. => return self.selected_in_group(4, pattern & 0xff),
            _ => ((lane & mask) | second) ^ (pattern >> 10 & 31),
        };
        self.in_group(32, index)
    }

    /// Moves a counter by the number of active lanes, and gives them all its old value.
    fn count_lanes(&self, down: bool, offset: u64) -> Val<'b> {
        let active = self.exec().ballot();
        let count = active.unary(Unary::CountOnes).low();
        let first = active.unary(Unary::TrailingZeros).low();
        let data = if down { count.like(0) - count } else { count }.id;
        let address = self.base_in_m0() + offset;
        let access = access(Space::Shared, address, self.lane().equals(first), false);
        let old = self.ir.add(Op::Atomic { op: Atomic::Add, access, data, extra: data });
        old.shuffle(first & (u64::from(self.wave_size.lanes()) - 1))
    }
}
