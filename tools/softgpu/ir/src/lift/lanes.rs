//! Moves between lanes, and between registers that are chosen at run time.

use softgpu_isa::{Dpp, Kind, Opcode, Operand, Vector};

use super::alu::{destination, has};
use super::{Lifted, Lifter};
use crate::build::Val;
use crate::*;

impl<'b> Lifter<'b> {
    /// `value` from lane `source`, or zero if that lane is not active.
    pub(super) fn fetch_active(&self, value: Val<'b>, source: Val<'b>) -> Val<'b> {
        self.exec().select(value, 0).shuffle(source)
    }

    fn is_active(&self, source: Val<'b>) -> Val<'b> {
        self.exec().to_word().shuffle(source).differs(0)
    }

    /// Lane `index` of the caller's aligned group of `size`.
    pub(super) fn in_group(&self, size: u64, index: Val<'b>) -> Val<'b> {
        (self.lane() & !(size - 1)) | (index & (size - 1))
    }

    /// Each lane of a group of `size` takes its own field of `selectors`.
    pub(super) fn selected_in_group(&self, size: u64, selectors: u64) -> Val<'b> {
        self.in_group(size, self.ir.word(selectors) >> ((self.lane() & (size - 1)) * u64::from(size.ilog2())))
    }

    /// The moved source, and the lanes that get a result.
    pub(super) fn dpp(&self, dpp: Dpp, value: Val<'b>) -> Lifted<(Val<'b>, Val<'b>)> {
        let fetch = |source, inactive| {
            if inactive { value.shuffle(source) } else { self.fetch_active(value, source) }
        };
        let (control, row_mask, bank_mask, bound_control, fetch_inactive) = match dpp {
            Dpp::Eight { selectors, fetch_inactive } => {
                return Ok((fetch(self.selected_in_group(8, selectors.into()), fetch_inactive), self.exec()));
            }
            Dpp::Row { control, row_mask, bank_mask, bound_control, fetch_inactive } => {
                (u64::from(control), row_mask, bank_mask, bound_control, fetch_inactive)
            }
        };
        let (lane, count) = (self.lane(), control & 15);
        let (column, always) = (lane & 15, self.ir.truth(true));
        let (source, in_row) = match control {
            0..=0xff => (self.selected_in_group(4, control), always),
            0x101..=0x10f => (self.in_group(16, lane + count), column.ult(16 - count)),
            0x111..=0x11f => (self.in_group(16, lane - count), !column.ult(count)),
            0x121..=0x12f => (self.in_group(16, lane - count), always),
            0x140 => (lane ^ 15, always),
            0x141 => (lane ^ 7, always),
            0x150..=0x15f => (self.in_group(16, lane.like(count)), always),
            0x160..=0x16f => (lane ^ count, always),
            _ => return Err("the DPP control is reserved"),
        };
        let enables = |mask: u8, index: Val<'b>| {
            if mask == 15 { always } else { (lane.like(u64::from(mask)) >> index).bit(0) }
        };
        let lanes = self.exec() & enables(row_mask, lane >> 4) & enables(bank_mask, lane.bits(2, 2));
        if bound_control {
            return Ok((in_row.select(fetch(source, fetch_inactive), 0), lanes));
        }
        Ok((
            value.shuffle(source),
            lanes & in_row & if fetch_inactive { always } else { self.is_active(source) },
        ))
    }

    /// How many bits of one half of a mask belong to lower lanes.
    pub(super) fn count_below(&self, upper: bool, bits: Val<'b>) -> Val<'b> {
        let lane = self.lane();
        let lower_lanes = if upper { lane.umax(32) & 31 } else { lane.umin(32) };
        match (upper, self.wave_size, bits.known()) {
            (true, WaveSize::W32, _) => lane.like(0),
            (_, _, Some(0xffff_ffff)) => lower_lanes,
            _ => (bits & lower_lanes.ult(32).select((lane.like(1) << lower_lanes) - 1, u64::MAX))
                .unary(Unary::CountOnes),
        }
    }

    /// Handles the instructions that are not lane-by-lane arithmetic, and says whether this was one.
    pub(super) fn register_move(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted<bool> {
        let (stem, target) = (opcode.stem.as_str(), destination(fields));
        let word = |index: usize| self.operand(fields.sources[index], Kind::B32);
        let whole = || match fields.sources[0] {
            Operand::Vector(register) => self.whole_vgpr(register),
            _ => word(0),
        };
        let last_lane = u64::from(self.wave_size.lanes()) - 1;
        match stem {
            "nop" | "pipeflush" | "illegal" => {}
            "readfirstlane" => {
                let first = self.exec().ballot().unary(Unary::TrailingZeros).low() & last_lane;
                self.set_sgpr(target, whole().shuffle(first));
            }
            "readlane" => self.set_sgpr(target, whole().shuffle(uniform(word(1))? & last_lane)),
            "writelane" => self.set_vgpr_in(self.lane().equals(word(1) & last_lane), target, word(0)),
            "permlane64" if self.wave_size == WaveSize::W32 => {}
            "permlane64" => self.set_vgpr(target, whole().shuffle(self.lane() ^ 32)),
            "permlane16" | "permlanex16" => {
                let lane = self.lane();
                let selector = lane.bit(3).select(word(2), word(1)) >> (lane << 2);
                let source = self.in_group(16, selector) ^ if stem == "permlanex16" { 16 } else { 0 };
                let valid = self.is_active(source) | self.ir.truth(has(fields.select, 0));
                let lanes = self.exec() & (valid | self.ir.truth(has(fields.select, 1)));
                self.set_vgpr_in(lanes, target, valid.select(whole().shuffle(source), 0));
            }
            "swap" | "swaprel" | "movrels" | "movreld" | "movrelsd" | "movrelsd_2" => {
                self.exchange(opcode, fields)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn exchange(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted {
        let (stem, target) = (opcode.stem.as_str(), destination(fields));
        let Operand::Vector(source) = fields.sources[0] else {
            if stem != "movreld" {
                return Err("its source must be a vector register");
            }
            self.set_indexed(
                target,
                self.register_indices(stem).1,
                self.operand(fields.sources[0], Kind::B32),
            );
            return Ok(());
        };
        if fields.dpp.is_some() {
            return Err("DPP does not combine with register indexing");
        }
        if stem == "swap" {
            let places = [(source, has(fields.select, 0)), (target, has(fields.select, 3))];
            let values = places.map(|(register, high)| {
                self.number(self.vgpr_word(register, 0), opcode.result, high, false, false)
            });
            for ((register, high), value) in places.into_iter().zip(values.into_iter().rev()) {
                self.set_vgpr(
                    register,
                    if opcode.result == Kind::B16 { self.with_half(register, high, value) } else { value },
                );
            }
            return Ok(());
        }
        let (from, to) = self.register_indices(stem);
        let value = self.indexed(source, from);
        if stem == "swaprel" {
            self.set_indexed(source, from, self.indexed(target, to));
        }
        self.set_indexed(target, to, value);
        Ok(())
    }

    fn reach(&self, first: u8) -> impl Iterator<Item = (u64, u8)> + use<> {
        (0..).zip(first..=(self.vector_count - 1) as u8)
    }

    fn indexed(&self, first: u8, index: Val<'b>) -> Val<'b> {
        let choose =
            |value: Val<'b>, (step, register)| value.unless(index.equals(step), self.vgpr_word(register, 0));
        self.reach(first).fold(self.vgpr_word(first, 0), choose)
    }

    fn set_indexed(&mut self, first: u8, index: Val<'b>, value: Val<'b>) {
        for (step, register) in self.reach(first) {
            self.set_vgpr(register, index.equals(step).select(value, self.vgpr_word(register, 0)));
        }
    }
}

fn uniform(value: Val<'_>) -> Lifted<Val<'_>> {
    if value.ty().per_lane { Err("its lane number must be a scalar") } else { Ok(value) }
}
