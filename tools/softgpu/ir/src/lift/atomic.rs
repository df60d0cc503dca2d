//! Atomics. Those that have no primitive run as a loop around a compare-and-swap.

use softgpu_isa::{AtomicOp, ControlOp, Extreme, ImageOp, Kind, MemoryOp, Opcode, Operation, Vgpr};

use super::Lifter;
use super::float::{to_brain_float, to_half};
use super::memory::{Place, Transfer, word_count};
use super::registers::width_of;
use crate::build::Val;
use crate::*;

/// The pair that holds the lanes which are through such a loop, and zero outside it. These are trap
/// temporaries, which kernels cannot write.
pub const SETTLED_LANES: u8 = 122;

/// Whether the instruction branches to itself until every lane has succeeded.
pub fn is_retried(opcode: &Opcode) -> bool {
    match opcode.operation {
        Operation::Memory(MemoryOp::Atomic(op)) | Operation::Image(ImageOp::Atomic(op)) => {
            primitive(op, opcode.data()).is_none()
        }
        other => other == Operation::Control(ControlOp::GlobalBarrier),
    }
}

fn primitive(op: AtomicOp, kind: Kind) -> Option<Atomic> {
    use AtomicOp::*;
    Some(match (op, kind) {
        (Swap, _) => Atomic::Swap,
        (CompareSwap | CompareSwapReversed, Kind::Float(_)) => return None,
        (CompareSwap | CompareSwapReversed, _) => Atomic::CompareSwap,
        (Add, Kind::Float(_)) => Atomic::FAdd,
        (Add | Subtract, _) => Atomic::Add,
        (Pick(Extreme::Min), Kind::Float(_)) => Atomic::FMin,
        (Pick(Extreme::Max), Kind::Float(_)) => Atomic::FMax,
        (Pick(Extreme::Min), Kind::Signed(_)) => Atomic::SMin,
        (Pick(Extreme::Max), Kind::Signed(_)) => Atomic::SMax,
        (Pick(Extreme::Min), _) => Atomic::UMin,
        (Pick(Extreme::Max), _) => Atomic::UMax,
        (And, _) => Atomic::And,
        (Or, _) => Atomic::Or,
        (Xor, _) => Atomic::Xor,
        (Increment, _) => Atomic::Increment,
        (Decrement, _) => Atomic::Decrement,
        (AddPair(_) | SubtractReversed | SubtractClamped | SubtractIfEnough | MaskOr | Wrap, _) => {
            return None;
        }
    })
}

fn pair_sum<'b>(kind: Kind, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    let [low, high] = [0, 16].map(|start| {
        let [a, b] = [a, b].map(|word| word.bits(start, 16));
        match kind {
            Kind::BrainFloat => to_brain_float((a << 16).fadd(b << 16)),
            _ => to_half(a.convert(Convert::F16ToF32).fadd(b.convert(Convert::F16ToF32)), None),
        }
    });
    low | (high << 16)
}

impl<'b> Lifter<'b> {
    /// Gives the old value. Hardware has no atomics on scratch, and none on part of a value.
    pub(super) fn update(
        &self,
        op: Atomic,
        places: &[Place],
        lanes: Val<'b>,
        data: Val<'b>,
        extra: Val<'b>,
    ) -> Val<'b> {
        let mut old = data.like(0);
        for Place { access, words } in places {
            let mask = self.ir.val(access.mask) & lanes;
            let access = Access { mask: mask.id, ..*access };
            if access.space != Space::Scratch
                && words.len() as u32 * 32 == data.width().bits()
                && !self.is_idle(&access)
            {
                old =
                    mask.select(self.ir.add(Op::Atomic { op, access, data: data.id, extra: extra.id }), old);
            }
        }
        old.within(lanes)
    }

    /// Gives the old value, and the lanes that have got it.
    pub(super) fn atomic_on(
        &mut self,
        op: AtomicOp,
        kind: Kind,
        places: &[Place],
        lanes: Val<'b>,
        operands: [Val<'b>; 2],
    ) -> (Val<'b>, Val<'b>) {
        let [data, second] =
            if op == AtomicOp::CompareSwapReversed { [operands[1], operands[0]] } else { operands };
        let Some(primitive) = primitive(op, kind) else {
            return self.attempt(places, data.like(0), |old| match op {
                AtomicOp::AddPair(kind) => pair_sum(kind, old, data),
                AtomicOp::SubtractClamped => old - old.umin(data),
                AtomicOp::SubtractIfEnough => old.ult(data).select(old, old - data),
                AtomicOp::SubtractReversed => data - old,
                AtomicOp::MaskOr => (old & !data) | second,
                AtomicOp::Wrap => old.ult(data).select(old + second, old - data),
                // Only the float comparisons are left.
                _ => old.feq(second).select(data, old),
            });
        };
        let data = if op == AtomicOp::Subtract { data.like(0) - data } else { data };
        let extra = if primitive == Atomic::CompareSwap { second } else { data };
        (self.update(primitive, places, lanes, data, extra), lanes)
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, kind: Kind, places: &[Place], registers: &Transfer) {
        let second = registers.second.unwrap_or(registers.data + word_count(kind) as Vgpr);
        let operands = [registers.data, second].map(|register| self.vgpr(register, width_of(kind)));
        let (old, lanes) = self.atomic_on(op, kind, places, self.exec(), operands);
        if registers.returns {
            self.set_vgpr_in(lanes, registers.destination, old);
        }
    }

    /// One turn of the loop. Gives the old value, and the lanes that have now replaced it.
    fn attempt(
        &mut self,
        places: &[Place],
        zero: Val<'b>,
        replace: impl Fn(Val<'b>) -> Val<'b>,
    ) -> (Val<'b>, Val<'b>) {
        let settled = self.mask(SETTLED_LANES);
        let waiting = self.exec() & !settled;
        let old = self.update(Atomic::Or, places, waiting, zero, zero);
        let won = waiting & self.update(Atomic::CompareSwap, places, waiting, replace(old), old).equals(old);
        let again = (waiting & !won).any();
        self.retry = again;
        self.set_sgpr(SETTLED_LANES, (again & (settled | won)).ballot());
        (old, won)
    }
}
