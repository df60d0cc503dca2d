//! Unrolls short counted loops of arithmetic.
//!
//! A branch costs a Radeon little, so AMD's compiler leaves many such loops rolled. On the card it costs as much as
//! three dependent instructions, and the assembler unrolls four times at most.

use softgpu_ir::Width::{B32, Bool};
use softgpu_ir::{Binary, BlockId, Compare, Edge, Op, Terminator, Unary, Value};

use super::arithmetic::binary;
use super::function::Emitter;
use super::text::{Label, define, emit};

/// The most operations in the unrolled loop, and the fewest iterations that gain on the assembler's own unrolling.
const MAX_OPERATIONS: usize = 96;
const MIN_ITERATIONS: usize = 8;

/// A block that repeats itself until `counter + step` equals `limit`.
struct CountedLoop<'a> {
    repeat: &'a Edge,
    counter: Value,
    step: i32,
    limit: Value,
}

impl<'a> Emitter<'a> {
    /// If `block` is such a loop, writes a longer one that runs for as long as the end is far. `start` is the
    /// block's label, and the block's own code, which does the remaining iterations, must follow. Returns the label for that.
    pub fn unroll(&mut self, block: BlockId, start: Label) -> Option<Label> {
        let body = &self.function[block].body;
        let iterations = MAX_OPERATIONS / body.len().max(1);
        if iterations < MIN_ITERATIONS {
            return None;
        }
        let CountedLoop { repeat, counter, step, limit } = self.counted_loop(block)?;
        let reach = step.unsigned_abs().checked_mul(iterations as u32)?;
        let [counter, limit] = [counter, limit].map(|value| self.get(value, self.own_half()));
        let [from, to] = if step > 0 { [counter, limit] } else { [limit, counter] };
        // The loop ends in iteration n if the distance is n steps. A distance of 0 wraps around, as the counter would.
        let distance = binary(self.text, Binary::Sub, to, from);
        let short_of_it = define!(self.text, B32, "sub.s32", "{distance}, 1");
        let is_near = define!(self.text, Bool, "setp.lt.u32", "{short_of_it}, {reach}");
        let remainder = self.text.label();
        emit!(self.text, "@{is_near} bra {remainder}");
        for _ in 0..iterations {
            for position in 0..body.len() {
                self.instruction(body, position);
            }
            self.pass_arguments(repeat);
        }
        emit!(self.text, "bra {start}");
        self.text.place_label(remainder);
        Some(remainder)
    }

    fn counted_loop(&self, id: BlockId) -> Option<CountedLoop<'a>> {
        let function = self.function;
        let block = &function[id];
        let Terminator::Branch { condition, taken, not_taken } = &block.terminator else { return None };
        let mut repeats_if = taken.target == id;
        let repeat = if repeats_if { taken } else { not_taken };
        let is_arithmetic = block.body.iter().all(|&value| function[value].op.is_pure());
        if repeat.target != id || taken.target == not_taken.target || !is_arithmetic {
            return None;
        }
        let mut condition = *condition;
        while let Op::Unary(Unary::Not, inner) = function[condition].op {
            condition = inner;
            repeats_if = !repeats_if;
        }
        let Op::Compare(relation, a, b) = function[condition].op else { return None };
        if relation != if repeats_if { Compare::Ne } else { Compare::Eq } || function[a].ty.width != B32 {
            return None;
        }
        let [next, limit] = if self.graph.defining_block(b) == id { [b, a] } else { [a, b] };
        let Op::Binary(Binary::Add, counter, step) = function[next].op else { return None };
        let step = function.constant(step)? as i32;
        let is_counter = function.assignments(repeat).any(|assignment| assignment == (counter, next));
        (is_counter && step != 0 && self.graph.defining_block(limit) != id).then_some(CountedLoop {
            repeat,
            counter,
            step,
            limit,
        })
    }
}
