//! One test for many accesses to LDS.
//!
//! An address that moves with a loop's counter cannot be proved to lie within the LDS, and to test an access costs
//! three times what it does itself. So a block with many is written twice. It tests each run of neighbouring
//! addresses as it begins, and only if one reaches beyond the LDS does it go through the copy that tests them all.

use std::collections::{BTreeMap, HashSet};

use softgpu_ir::Width::{B32, Bool};
use softgpu_ir::{Binary, BlockId, Op, Space, Value};

use super::arithmetic::binary;
use super::function::Emitter;
use super::text::{Register, define, emit};

/// The second copy pays if there are this many accesses, and one in every few operations is one.
const MIN_ACCESSES: usize = 4;
const MAX_OPERATIONS_PER_ACCESS: usize = 32;

/// Accesses whose addresses differ by constants.
struct Run {
    accesses: Vec<Value>,
    /// From the first byte that they touch to just past the last.
    start: i64,
    end: i64,
}

/// By the two terms of the address that are not constant.
type Runs = BTreeMap<(Value, Option<Value>), Run>;

impl Emitter<'_> {
    /// Writes a block's operations: once, or twice as this module describes.
    pub fn body(&mut self, id: BlockId) {
        let body = &self.function[id].body;
        let Some((runs, early)) = self.runs_worth_testing(id) else {
            for position in 0..body.len() {
                self.instruction(body, position);
            }
            return;
        };
        let (first, rest): (Vec<usize>, Vec<usize>) =
            (0..body.len()).partition(|&position| early.contains(&body[position]));
        for position in first {
            self.instruction(body, position);
        }
        let careful = self.text.label();
        let end = self.text.label();
        let is_beyond = self.reaches_beyond_lds(&runs);
        emit!(self.text, "@{is_beyond} bra {careful}");

        let unordered = self.unordered;
        self.within_lds = runs.into_values().flat_map(|run| run.accesses).collect();
        for &position in &rest {
            self.instruction(body, position);
        }
        self.within_lds.clear();
        let kept: Vec<_> = rest.iter().map(|&position| self.registers[body[position].index()]).collect();
        emit!(self.text, "bra {end}");

        self.text.place_label(careful);
        self.unordered = unordered;
        for &position in &rest {
            self.instruction(body, position);
        }
        for (&position, kept) in rest.iter().zip(kept) {
            let value = body[position];
            let Some(registers) = kept else { continue };
            for half in self.halves_of(value) {
                self.text.copy(registers[half], self.get(value, half));
            }
            self.registers[value.index()] = kept;
        }
        self.text.place_label(end);
    }

    /// The block's runs, and those of its operations that compute their addresses.
    fn runs_worth_testing(&self, id: BlockId) -> Option<(Runs, HashSet<Value>)> {
        let function = self.function;
        let body = &function[id].body;
        if self.loop_depths[id.index()] == 0 {
            return None;
        }
        // What cannot be computed as the block begins.
        let mut late = HashSet::new();
        let mut runs = Runs::new();
        for &value in body {
            let op = function[value].op;
            let mut is_late = !op.is_pure();
            op.for_each_operand(|operand| is_late |= late.contains(&operand));
            if is_late {
                late.insert(value);
            }
            let (Op::Load { access, bytes } | Op::Store { access, bytes, .. }) = op else { continue };
            let is_early =
                [Some(access.base), access.offset].iter().flatten().all(|term| !late.contains(term));
            let is_unproved =
                access.space == Space::Shared && !self.is_within_lds(value, &access, bytes.into());
            if is_early && is_unproved && function.constant(access.mask) == Some(1) {
                let start = i64::from(access.constant);
                let empty = Run { accesses: Vec::new(), start, end: start };
                let run = runs.entry((access.base, access.offset)).or_insert(empty);
                run.accesses.push(value);
                run.start = run.start.min(start);
                run.end = run.end.max(start + i64::from(bytes));
            }
        }
        runs.retain(|_, run| {
            run.accesses.len() > 1 && run.end - run.start <= self.assumptions.lds_bytes.into()
        });
        let accesses: usize = runs.values().map(|run| run.accesses.len()).sum();
        if accesses < MIN_ACCESSES || body.len() > accesses * MAX_OPERATIONS_PER_ACCESS {
            return None;
        }
        let mut early = HashSet::new();
        let mut pending: Vec<Value> =
            runs.keys().flat_map(|&(base, offset)| [Some(base), offset]).flatten().collect();
        while let Some(value) = pending.pop() {
            if self.graph.defining_block(value) == id && early.insert(value) {
                function[value].op.for_each_operand(|operand| pending.push(operand));
            }
        }
        Some((runs, early))
    }

    /// A predicate that is set if any run reaches beyond the LDS. In a converged block it is a vote, so that the whole
    /// warp takes the same copy.
    fn reaches_beyond_lds(&mut self, runs: &Runs) -> Register {
        let size = self.lds_size();
        let mut any = define!(self.text, Bool, "mov.pred", "0");
        for (&(base, offset), run) in runs {
            let last_start = define!(self.text, B32, "sub.s32", "{size}, {}", run.end - run.start);
            for half in self.current_halves() {
                let mut start = define!(self.text, B32, "add.s32", "{}, {}", self.get(base, half), run.start);
                if let Some(offset) = offset {
                    let offset = self.get(offset, half);
                    start = binary(self.text, Binary::Add, start, offset);
                }
                let is_beyond = define!(self.text, Bool, "setp.gt.u32", "{start}, {last_start}");
                any = binary(self.text, Binary::Or, any, is_beyond);
            }
        }
        if self.is_converged { define!(self.text, Bool, "vote.sync.any.pred", "{any}, -1") } else { any }
    }
}
