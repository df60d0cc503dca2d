//! The global wave sync barrier, through which gfx90a and gfx1030 synchronise a cooperative grid.
//!
//! Its state is a reserved word of the queue's `amd_queue_t`: the waves that have arrived in the low half, and the
//! barriers that have been passed in the high one. Runtimes use only one of the hardware's 64 resources.

use softgpu_isa::Shared;

use super::Lifter;
use super::atomic::SETTLED_LANES;
use super::memory::{Place, access};
use crate::build::Val;
use crate::*;

/// The last word of `amd_queue_t::reserved2`.
const STATE_OFFSET: u64 = 124;

impl<'b> Lifter<'b> {
    /// Does an atomic on the state if `wanted`, and gives the old value.
    fn update_global_sync(&self, op: Atomic, wanted: Val<'b>, data: Val<'b>) -> Val<'b> {
        let address = self.ir.input(Input::QueueAddress) + STATE_OFFSET;
        let lanes = self.lane().equals(0) & wanted;
        let place = Place { access: access(Space::Global, address, lanes, true), words: 0..1 };
        self.update(op, &[place], lanes, data, data).shuffle(self.ir.word(0))
    }

    pub(super) fn reset_global_barrier(&self) {
        self.update_global_sync(Atomic::Swap, self.ir.truth(true), self.ir.word(0));
    }

    /// One turn of the wait. The instruction branches to itself until the barrier has been passed.
    pub(super) fn global_barrier(&mut self, fields: &Shared) {
        let others = self.whole_vgpr(fields.address).shuffle(self.first_active_lane());
        // One more than the barrier's number while the wave waits, and otherwise zero.
        let awaited = self.sgpr(SETTLED_LANES, Width::B32);
        let arrives = awaited.equals(0);
        let state = self.update_global_sync(Atomic::Add, self.ir.truth(true), arrives.to_word());
        let is_last = arrives & (state & 0xffff).equals(others);
        self.update_global_sync(Atomic::Add, is_last, others.like(0xffff) - others);

        let current = (state >> 16) + 1;
        self.retry = !is_last & (arrives | current.equals(awaited));
        self.set_sgpr(SETTLED_LANES, self.retry.select(current, 0));
        self.ir.add(Op::Sleep);
    }
}
