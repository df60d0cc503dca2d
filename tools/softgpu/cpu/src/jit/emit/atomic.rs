//! Atomics. Those on LDS need no lock, since a group stays on one thread.

use softgpu_ir::{Atomic, Binary, Space, Width};

use super::access::Transfer;
use super::text::{I32, Paths, Term, Ty};
use super::{Translator, pointer};
use crate::jit::heat::Heat;
use crate::jit::runtime::Call;

impl Translator<'_> {
    pub(super) fn atomic(&mut self, transfer: &Transfer, op: Atomic, width: Width) -> Vec<Term> {
        let space = transfer.access.space;
        let ty = Ty::int(width.bits(), self.lanes);
        let mut paths = Paths::default();
        let plain = match op {
            Atomic::Add => Some(Binary::Add),
            Atomic::Or => Some(Binary::Or),
            Atomic::UMin => Some(Binary::UMin),
            Atomic::UMax => Some(Binary::UMax),
            _ => None,
        };
        if let (Some(op), Some(offset), Space::Shared, Heat::Hot) =
            (plain, transfer.access.offset, space, self.heat)
        {
            let inside = self.active_lanes_fit(transfer);
            self.path(&mut paths, inside, true, |this| {
                let places = this.places(transfer, offset, transfer.bytes as i64);
                let mut olds = ty.named("poison");
                for (lane, place) in (0..).zip(&places) {
                    let data = this.text.extract(&this.term(transfer.data[0]), &I32.of(lane));
                    let old = this.text.load(data.ty, place, 0);
                    let new = this.text.arithmetic(op, &old, &data);
                    this.text.store(&new, place, 0);
                    olds = this.text.assign(ty, format_args!("insertelement {olds}, {old}, i32 {lane}"));
                }
                vec![olds]
            });
        }
        self.path(&mut paths, None, false, |this| {
            this.put_in_rows(&transfer.data, 1);
            this.serve_access(transfer, Call::Atomic(space, op, width));
            vec![this.text.load(ty, &pointer("exchange"), Self::row(0))]
        });
        self.text.merge(paths)
    }
}
