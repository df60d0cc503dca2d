//! Atomics and fences.

use softgpu_ir::Width::{B32, B64, Bool};
use softgpu_ir::{Access, Atomic, Binary, Fence, Op, Space, Value};

use super::arithmetic::{binary, select};
use super::function::Emitter;
use super::place::Direction;
use super::support::ask_host;
use super::text::{Guard, Register, Text, define, emit, parameter};
use crate::parameters::{ATOMICS, state};

#[derive(Clone, Copy)]
struct Update {
    op: Atomic,
    /// Such as `relaxed.cta.shared`.
    memory: &'static str,
    address: Register,
    data: Register,
    extra: Register,
    /// Receives the value that was in memory.
    old: Register,
}

impl Update {
    fn perform(self, text: &mut Text, guard: Guard) {
        let Self { op, memory, address, data, extra, old } = self;
        let n = old.width.bits();
        let (name, kind) = match op {
            Atomic::CompareSwap => {
                return emit!(text, "{guard}atom.{memory}.cas.b{n} {old}, [{address}], {extra}, {data}");
            }
            Atomic::Swap => ("exch", 'b'),
            Atomic::Add => ("add", 'u'),
            Atomic::And => ("and", 'b'),
            Atomic::Or => ("or", 'b'),
            Atomic::Xor => ("xor", 'b'),
            Atomic::UMin => ("min", 'u'),
            Atomic::UMax => ("max", 'u'),
            Atomic::SMin => ("min", 's'),
            Atomic::SMax => ("max", 's'),
            Atomic::FAdd => ("add", 'f'),
            Atomic::Increment if n == 32 => ("inc", 'u'),
            Atomic::Decrement if n == 32 => ("dec", 'u'),
            Atomic::Increment | Atomic::Decrement | Atomic::FMin | Atomic::FMax => {
                return text.out_of_line(guard, |text| self.emulate_with_cas(text));
            }
        };
        emit!(text, "{guard}atom.{memory}.{name}.{kind}{n} {old}, [{address}], {data}");
    }

    /// A compare-and-swap loop, for the atomics that the card lacks.
    fn emulate_with_cas(self, text: &mut Text) {
        let Self { op, memory, address, data, old, .. } = self;
        let width = old.width;
        let n = old.width.bits();
        let again = text.label();
        emit!(text, "ld.{memory}.b{n} {old}, [{address}]");
        text.place_label(again);
        let expected = define!(text, width, "mov.b{n}", "{old}");
        let new = match op {
            Atomic::FMin => binary(text, Binary::FMin, old, data),
            Atomic::FMax => binary(text, Binary::FMax, old, data),
            Atomic::Increment => {
                let wraps = define!(text, Bool, "setp.ge.u{n}", "{old}, {data}");
                let next = define!(text, width, "add.s{n}", "{old}, 1");
                define!(text, width, "selp.b{n}", "0, {next}, {wraps}")
            }
            _ => {
                // Below 0 lies the largest number, so one comparison covers both ways to wrap.
                let previous = define!(text, width, "sub.s{n}", "{old}, 1");
                let wraps = define!(text, Bool, "setp.ge.u{n}", "{previous}, {data}");
                select(text, wraps, data, previous)
            }
        };
        Self { op: Atomic::CompareSwap, data: new, extra: expected, ..self }.perform(text, Guard(None));
        let lost = define!(text, Bool, "setp.ne.b{n}", "{old}, {expected}");
        emit!(text, "@{lost} bra {again}");
    }

    /// Over PCIe the card's atomics are not atomic to the CPU, so the CPU does those on host memory.
    /// Returns the guard of the threads that must still do theirs, because their address is in device memory.
    fn offer_to_host(self, text: &mut Text, guard: Guard) -> Guard {
        let start = parameter!(text, B64, arena_start);
        let size = parameter!(text, B64, arena_size);
        let within = binary(text, Binary::Sub, self.address, start);
        let in_arena = define!(text, Bool, "setp.lt.u64", "{within}, {size}");
        let (remaining, outside) = text.split(guard, in_arena);
        let index = ATOMICS.iter().position(|&op| op == self.op).expect("every atomic is listed") as u32;
        let request = state::FIRST_ATOMIC + 2 * index + u32::from(self.old.width == B64);
        text.out_of_line(outside, |text| {
            let [served, mut result] = ask_host(text, request, self.address, self.data, self.extra);
            if self.old.width == B32 {
                result = define!(text, B32, "cvt.u32.u64", "{result}");
            }
            text.copy(self.old, result);
            let declined = define!(text, Bool, "not.pred", "{served}");
            self.perform(text, Guard(Some(declined)));
        });
        remaining
    }
}

impl Emitter<'_> {
    pub fn atomic(
        &mut self,
        value: Value,
        op: Atomic,
        access: Access,
        operands: [Value; 2],
        half: usize,
    ) -> Register {
        let [data, extra] = operands.map(|operand| self.get(operand, half));
        let place = self.place(value, access, data.width.bits() / 8, half);
        let is_global = access.space == Space::Global;
        let memory = if is_global { "relaxed.sys.global" } else { "relaxed.cta.shared" };
        let address = place.address(self.text);
        let old = self.text.register(data.width);
        self.text.copy(old, 0);
        let update = Update { op, memory, address, data, extra, old };
        let mut guard = place.guard;
        if is_global {
            self.order_global(Direction::Store);
        }
        if is_global && !self.target.native_host_atomics {
            self.needs.host = true;
            guard = update.offer_to_host(self.text, guard);
        }
        update.perform(self.text, guard);
        // These may take a detour or a loop, which parts the warp's threads.
        if is_global || old.width == B64 || matches!(op, Atomic::FAdd | Atomic::FMin | Atomic::FMax) {
            self.sync_warp();
        }
        old
    }

    /// Emits one fence for a run of them, at the run's last. `before` and `after` are the rest of the block.
    ///
    /// Machine code does not say whom a release is for, and a system fence takes a microsecond. A release
    /// that only a barrier or an acquire for the group follows is one for the group.
    pub fn fence(&mut self, fence: Fence, before: &[Value], after: &[Value]) {
        let function = self.function;
        let effect = |value: &Value| Some(function[*value].op).filter(|op| !op.is_pure());
        let next = after.iter().find_map(effect);
        if matches!(next, Some(Op::Fence(_))) {
            return;
        }
        let earlier = before.iter().rev().filter_map(effect);
        let run: Vec<Op> =
            earlier.clone().take_while(|op| matches!(op, Op::Fence(_))).chain([Op::Fence(fence)]).collect();
        let has = |fence| run.contains(&Op::Fence(fence));
        let meets_barrier =
            next == Some(Op::Barrier) || earlier.clone().nth(run.len() - 1) == Some(Op::Barrier);
        let is_for_group =
            !has(Fence::AcquireSystem) && (has(Fence::AcquireGroup) || next == Some(Op::Barrier));
        if is_for_group && meets_barrier {
            return;
        }
        self.sync_warp();
        emit!(self.text, "fence.acq_rel.{}", if is_for_group { "cta" } else { "sys" });
        self.sync_warp();
    }
}
