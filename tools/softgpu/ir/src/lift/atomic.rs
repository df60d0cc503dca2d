//! Atomics. Those that have no primitive run as a loop around a compare-and-swap.

use softgpu_isa::{Kind, Opcode};

use super::memory::{Place, Transfer, word_count};
use super::registers::width_of;
use super::{Lifted, Lifter};
use crate::build::Val;
use crate::*;

/// The pair that holds the lanes which are through such a loop, and zero outside it. These are trap
/// temporaries, which kernels cannot write.
pub const SETTLED_LANES: u8 = 122;

/// Whether the instruction branches to itself until every lane has succeeded.
pub fn is_retried(opcode: &Opcode) -> bool {
    needs_retries(opcode.stem.trim_start_matches("atomic_").trim_end_matches("_rtn"), opcode.named[1])
}

fn needs_retries(name: &str, kind: Kind) -> bool {
    matches!(name, "csub" | "rsub" | "mskor" | "wrap")
        || (matches!(name, "cmpswap" | "cmpstore") && kind.is_float())
}

fn primitive(name: &str, kind: Kind) -> Lifted<Atomic> {
    Ok(match (name, kind) {
        ("swap" | "storexchg", _) => Atomic::Swap,
        ("cmpswap" | "cmpstore", _) => Atomic::CompareSwap,
        ("add", Kind::Float(_)) => Atomic::FAdd,
        ("min", Kind::Float(_)) => Atomic::FMin,
        ("max", Kind::Float(_)) => Atomic::FMax,
        ("min", Kind::Signed(_)) | ("smin", _) => Atomic::SMin,
        ("max", Kind::Signed(_)) | ("smax", _) => Atomic::SMax,
        ("min" | "umin", _) => Atomic::UMin,
        ("max" | "umax", _) => Atomic::UMax,
        ("add" | "sub", _) => Atomic::Add,
        ("and", _) => Atomic::And,
        ("or", _) => Atomic::Or,
        ("xor", _) => Atomic::Xor,
        ("inc", _) => Atomic::Increment,
        ("dec", _) => Atomic::Decrement,
        _ => return Err(super::NOT_FOR_COMPUTE),
    })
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

    pub(super) fn atomic(
        &mut self,
        name: &str,
        kind: Kind,
        places: &[Place],
        registers: &Transfer,
    ) -> Lifted {
        let second = registers.second.unwrap_or(registers.data.wrapping_add(word_count(kind) as u8));
        let [data, second] = [registers.data, second].map(|register| self.vgpr(register, width_of(kind)));
        let (old, lanes) = if needs_retries(name, kind) {
            self.attempt(places, data.like(0), |old| match name {
                "csub" => old - old.umin(data),
                "rsub" => data - old,
                "mskor" => (old & !data) | second,
                "wrap" => old.ult(data).select(old + second, old - data),
                _ => old.feq(second).select(data, old),
            })
        } else {
            let op = primitive(name, kind)?;
            let data = if name == "sub" { data.like(0) - data } else { data };
            let extra = if op == Atomic::CompareSwap { second } else { data };
            (self.update(op, places, self.exec(), data, extra), self.exec())
        };
        if registers.returns {
            self.set_vgpr_in(lanes, registers.destination, old);
        }
        Ok(())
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
