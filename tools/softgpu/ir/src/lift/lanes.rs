//! Moves between lanes, and between registers that are chosen at run time.

use softgpu_isa::{
    Dpp, Generation, Indexing, IntegerOp, Kind, M0, MoveOp, Opcode, Operand, Operation, Vector, Vgpr,
};

use super::alu::{destination, has};
use super::{Lifted, Lifter, WRONG_ENCODING};
use crate::build::Val;
use crate::*;

impl<'b> Lifter<'b> {
    /// `value` from lane `source`, or zero if that lane is not active.
    pub(super) fn fetch_active(&self, value: Val<'b>, source: Val<'b>) -> Val<'b> {
        self.exec().select(value, 0).shuffle(source)
    }

    /// Lane 0 if there is none.
    pub(super) fn first_active_lane(&self) -> Val<'b> {
        self.exec().ballot().unary(Unary::TrailingZeros).low() & (u64::from(self.wave_size.lanes()) - 1)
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
        let lane = self.lane();
        let count = control & 15;
        let column = lane & 15;
        let always = self.ir.truth(true);
        let is_gfx9 = self.family.generation == Generation::Gfx9;
        let (source, in_row) = match control {
            0..=0xff => (self.selected_in_group(4, control), always),
            0x101..=0x10f => (self.in_group(16, lane + count), column.ult(16 - count)),
            0x111..=0x11f => (self.in_group(16, lane - count), !column.ult(count)),
            0x121..=0x12f => (self.in_group(16, lane - count), always),
            0x140 => (lane ^ 15, always),
            0x141 => (lane ^ 7, always),
            0x150..=0x15f => (self.in_group(16, lane.like(count)), always),
            0x160..=0x16f if !is_gfx9 => (lane ^ count, always),
            // The whole wave shifts or rotates by one lane.
            0x130 if is_gfx9 => ((lane + 1) & 63, lane.differs(63)),
            0x134 if is_gfx9 => ((lane + 1) & 63, always),
            0x138 if is_gfx9 => ((lane - 1) & 63, lane.differs(0)),
            0x13c if is_gfx9 => ((lane - 1) & 63, always),
            // The last lane of each row goes to the next row, or that of the lower half to the upper one.
            0x142 if is_gfx9 => (((lane & 48) - 1) & 63, !lane.ult(16)),
            0x143 if is_gfx9 => (lane.like(31), !lane.ult(32)),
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

    pub(super) fn register_move(&mut self, op: MoveOp, opcode: &Opcode, fields: &Vector) -> Lifted {
        let target = destination(fields);
        let word = |index: usize| self.operand(fields.sources[index], Kind::B32);
        let whole = || match fields.sources[0] {
            Operand::Vector(register) => self.whole_vgpr(register),
            _ => word(0),
        };
        let last_lane = u64::from(self.wave_size.lanes()) - 1;
        let exec = self.exec();
        match op {
            MoveOp::ReadFirstLane => {
                self.set_result(Kind::B32, fields, exec, whole().shuffle(self.first_active_lane()));
            }
            MoveOp::ReadLane => {
                self.set_result(Kind::B32, fields, exec, whole().shuffle(uniform(word(1))? & last_lane))
            }
            MoveOp::WriteLane => self.set_vgpr_in(self.lane().equals(word(1) & last_lane), target, word(0)),
            MoveOp::OtherHalf if self.wave_size == WaveSize::W32 => {}
            MoveOp::OtherHalf => self.set_vgpr(target, whole().shuffle(self.lane() ^ 32)),
            MoveOp::PermuteRow { across } => {
                let lane = self.lane();
                let selector = match fields.sources[2] {
                    Operand::Absent => word(1),
                    _ => lane.bit(3).select(word(2), word(1)) >> (lane << 2),
                };
                let source = self.in_group(16, selector) ^ if across { 16 } else { 0 };
                let valid = self.is_active(source) | self.ir.truth(has(fields.select, 0));
                let lanes = exec & (valid | self.ir.truth(has(fields.select, 1)));
                self.set_vgpr_in(lanes, target, valid.select(whole().shuffle(source), 0));
            }
            MoveOp::SwapRows(size) => {
                let source = source_register(fields)?;
                let is_odd = (self.lane() & u64::from(size)).differs(0);
                let partner = self.lane() ^ u64::from(size);
                let [from_source, from_target] =
                    [source, target].map(|it| self.whole_vgpr(it).shuffle(partner));
                self.set_vgpr_in(exec & is_odd, target, from_source);
                self.set_vgpr_in(exec & !is_odd, source, from_target);
            }
            MoveOp::Swap => self.swap(opcode.result, fields)?,
            MoveOp::SwapIndexed => {
                let source = source_register(fields)?;
                let (from, to) = self.register_indices(Indexing::Separate);
                let value = self.indexed(source, from);
                self.set_indexed(source, from, self.indexed(target, to));
                self.set_indexed(target, to, value);
            }
            MoveOp::Indexed(indexing) => self.indexed_move(fields, self.register_indices(indexing))?,
            MoveOp::Pair => return Err(WRONG_ENCODING),
        }
        Ok(())
    }

    fn swap(&mut self, kind: Kind, fields: &Vector) -> Lifted {
        let places =
            [(source_register(fields)?, has(fields.select, 0)), (destination(fields), has(fields.select, 3))];
        let values =
            places.map(|(register, high)| self.number(self.vgpr_word(register, 0), kind, high, false, false));
        for ((register, high), value) in places.into_iter().zip(values.into_iter().rev()) {
            self.set_vgpr(
                register,
                if kind == Kind::B16 { self.with_half(register, high, value) } else { value },
            );
        }
        Ok(())
    }

    /// A vector instruction after `s_set_gpr_idx_on`, which is gfx9's way to index registers.
    pub(super) fn move_under_indexing(&mut self, opcode: &Opcode, fields: &Vector) -> Lifted {
        if opcode.operation != Operation::Integer(IntegerOp::Move) || opcode.result != Kind::B32 {
            return Err("compilers index registers only in moves");
        }
        let index = self.sgpr(M0, Width::B32) & 0xff;
        let index_for = |operand: u32| {
            if self.mode.indexed_operands() >> operand & 1 != 0 { index } else { index.like(0) }
        };
        self.indexed_move(fields, (index_for(0), index_for(3)))
    }

    fn indexed_move(&mut self, fields: &Vector, (from, to): (Val<'b>, Val<'b>)) -> Lifted {
        let value = match fields.sources[0] {
            Operand::Vector(_) => self.indexed(source_register(fields)?, from),
            other => self.operand(other, Kind::B32),
        };
        self.set_indexed(destination(fields), to, value);
        Ok(())
    }

    /// The registers that an index can lead to from `first`, each with that index.
    fn reach(&self, first: Vgpr) -> impl Iterator<Item = (u64, Vgpr)> + use<> {
        (0..).zip(first..(self.vector_count as Vgpr).max(first + 1))
    }

    fn indexed(&self, first: Vgpr, index: Val<'b>) -> Val<'b> {
        let choose =
            |value: Val<'b>, (step, register)| value.unless(index.equals(step), self.vgpr_word(register, 0));
        self.reach(first).fold(self.vgpr_word(first, 0), choose)
    }

    fn set_indexed(&mut self, first: Vgpr, index: Val<'b>, value: Val<'b>) {
        for (step, register) in self.reach(first) {
            self.set_vgpr(register, index.equals(step).select(value, self.vgpr_word(register, 0)));
        }
    }
}

fn source_register(fields: &Vector) -> Lifted<Vgpr> {
    match fields.sources[0] {
        _ if fields.dpp.is_some() || fields.sdwa.is_some() => Err("it does not combine with DPP or SDWA"),
        Operand::Vector(register) => Ok(register),
        _ => Err("its source must be a vector register"),
    }
}

fn uniform(value: Val<'_>) -> Lifted<Val<'_>> {
    if value.ty().per_lane { Err("its lane number must be a scalar") } else { Ok(value) }
}
