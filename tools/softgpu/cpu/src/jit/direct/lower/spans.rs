//! Compares global addresses with what the [guard](crate::guard) remembers.

use std::mem::offset_of;

use softgpu_ir::{Binary, Width};

use super::Lowering;
use crate::guard::Span;
use crate::jit::direct::calls::{Action, Transfer};
use crate::jit::direct::graph::{Class, Id, Instruction, Memory, Order, PROLOGUE};
use crate::jit::direct::x86::op;
use crate::schedule::Inputs;

impl Lowering<'_> {
    /// The start and the end of the span that a site last reached. One that has since been replaced is as good.
    pub(super) fn span(&mut self, transfer: Transfer) -> [Id; 2] {
        let spans = self.input_field(offset_of!(Inputs, spans), 8);
        // One load takes both, or a call that replaces the span could come between them.
        const { assert!(offset_of!(Span, start) == 0 && offset_of!(Span, end) == 8) };
        let both =
            self.graph.load_vector(Order::Reads(Memory::NONE), op::MOVDQU_128, 0, &[spans], transfer.span());
        [0, 1].map(|field| self.graph.vector(op::PEXTRQ, field, &[both]))
    }

    /// Gives `address` if `condition` is 1 and `bytes` from there on lie in the site's span, or else what `call` does.
    pub(super) fn guarded(
        &mut self,
        transfer: Transfer,
        call: u32,
        order: Order,
        address: Id,
        bytes: i32,
        condition: Id,
    ) -> Id {
        let mut operands = vec![address, self.input_field(offset_of!(Inputs, spans), 8)];
        if self.graph.known_integer(condition) != Some(1) {
            operands.push(condition);
        }
        // A load that all of a fiber's waves start with is made once. They might as well have run side by side, and so
        // none can count on seeing what another stores.
        let graph = &mut self.graph;
        let mut needs = operands.iter().chain(&graph.calls[call as usize].inputs);
        let is_shared = graph.repeats
            && self.is_at_start
            && transfer.action == Action::Load
            && needs.all(|&id| graph[id].block == PROLOGUE);
        let guarded = Instruction::Guarded { call, span: transfer.span(), bytes };
        let block = if is_shared { PROLOGUE } else { graph.block };
        graph.within(block, |graph| graph.push(guarded, Class::Scalar, order, &operands))
    }

    /// The bytes from a global address to the end of its site's span. Negative if it lies below.
    pub(super) fn room_in_span(&mut self, transfer: Transfer, address: Id) -> Id {
        let [start, end] = self.span(transfer);
        let graph = &mut self.graph;
        let room = graph.binary(Binary::Sub, Width::B64, end, address);
        let above = graph.binary(Binary::Sub, Width::B64, address, start);
        let below = graph.binary_with(Binary::AShr, Width::B64, above, 63);
        graph.binary(Binary::Or, Width::B64, room, below)
    }

    /// Makes `room` negative unless `condition` is 1.
    pub(super) fn room_if(&mut self, room: Id, condition: Id) -> Id {
        let fails = self.graph.within(self.graph[condition].block, |graph| {
            graph.binary_with(Binary::Add, Width::B64, condition, u64::MAX)
        });
        self.graph.binary(Binary::Or, Width::B64, room, fails)
    }
}
