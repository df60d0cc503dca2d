//! The `ds_` instructions: LDS, and the lane permutations that use its crossbar.

use softgpu_isa::{M0, Opcode, Shared};

use super::memory::{Place, Transfer, access, word_count};
use super::registers::width_of;
use super::{Lifted, Lifter, NOT_FOR_COMPUTE};
use crate::build::Val;
use crate::*;

impl<'b> Lifter<'b> {
    pub(super) fn shared(&mut self, opcode: &Opcode, fields: &Shared) -> Lifted {
        let (stem, offset) = (opcode.stem.as_str(), u64::from(fields.offset));
        let address = self.vgpr_word(fields.address, 0);
        let result = match stem {
            // This sets a counter that only the other wave-sync instructions read, and they are refused.
            "nop" | "gws_init" => return Ok(()),
            _ if fields.gds => return Err("there is no global data share"),
            "add_gs_reg_rtn" | "sub_gs_reg_rtn" | "ordered_count" | "bvh_stack_rtn" => {
                return Err(NOT_FOR_COMPUTE);
            }
            "bpermute" => {
                self.fetch_active(self.whole_vgpr(fields.data[0]), self.in_group(32, (address + offset) >> 2))
            }
            "permute" => {
                self.scatter(self.vgpr_word(fields.data[0], 0), self.in_group(32, (address + offset) >> 2))
            }
            "swizzle" => self.fetch_active(self.whole_vgpr(fields.address), self.swizzled_lane(offset)),
            "append" | "consume" => self.count_lanes(stem == "consume", offset),
            _ => return self.shared_transfer(opcode, fields, address),
        };
        self.set_vgpr(fields.destination, result);
        Ok(())
    }

    /// A load, a store or an atomic, at one address or two.
    fn shared_transfer(&mut self, opcode: &Opcode, fields: &Shared, address: Val<'b>) -> Lifted {
        let (stem, kind, lanes) = (opcode.stem.as_str(), opcode.named[1], self.exec());
        let place = |address| {
            [Place { access: access(Space::Shared, address, lanes, false), words: 0..word_count(kind) }]
        };
        let (name, returns) = stem.strip_suffix("_rtn").map_or((stem, false), |name| (name, true));
        let first = Transfer {
            data: fields.data[0],
            second: Some(fields.data[1]),
            destination: fields.destination,
            returns,
        };
        let Some((name, spacing)) = name.split_once("_2addr") else {
            let address =
                if name.ends_with("addtid") { self.base_in_m0() + (self.lane() << 2) } else { address };
            return self.transfer(name, kind, &place(address + u64::from(fields.offset)), &first);
        };
        let unit = u64::from(kind.bits() / 8) * if spacing.is_empty() { 1 } else { 64 };
        let places = fields.offset.to_le_bytes().map(|count| place(address + u64::from(count) * unit));
        let destination = first.destination.wrapping_add(word_count(kind) as u8);
        if name == "storexchg" {
            // Both operands are read first, since the first result may take the second's register.
            let data = fields.data.map(|register| self.vgpr(register, width_of(kind)));
            let old = [0, 1].map(|at| self.update(Atomic::Swap, &places[at], lanes, data[at], data[at]));
            self.set_vgpr(first.destination, old[0]);
            self.set_vgpr(destination, old[1]);
            return Ok(());
        }
        self.transfer(name, kind, &places[0], &first)?;
        self.transfer(name, kind, &places[1], &Transfer { data: fields.data[1], destination, ..first })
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
        let (lane, mask, second) = (self.lane(), pattern & 31, pattern >> 5 & 31);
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
        let (count, first) = (active.unary(Unary::CountOnes).low(), active.unary(Unary::TrailingZeros).low());
        let data = if down { count.like(0) - count } else { count }.id;
        let address = self.base_in_m0() + offset;
        let access = access(Space::Shared, address, self.lane().equals(first), false);
        let old = self.ir.add(Op::Atomic { op: Atomic::Add, access, data, extra: data });
        old.shuffle(first & (u64::from(self.wave_size.lanes()) - 1))
    }
}
