//! Stores whose lanes have no known shape, but are probably consecutive: as after a division, or where branches meet.

use softgpu_ir::{Access, Binary, Compare, Function, Op, Value, Width};

use super::Lowering;
use crate::jit::direct::calls::{Task, Transfer};
use crate::jit::direct::graph::{Id, Memory, Order, Pieces, SLICE};
use crate::jit::direct::x86::op;

/// By value: whether its lanes depend on data, other than through a loop. Those are seldom consecutive.
pub fn find_loaded(function: &Function) -> Vec<bool> {
    let mut loaded = vec![false; function.nodes.len()];
    for block in &function.blocks {
        for &value in block.body.iter().filter(|&&value| function[value].ty.per_lane) {
            let op = function[value].op;
            let mut is_loaded = op.access().is_some() || matches!(op, Op::ReadRegister(_));
            op.for_each_operand(|operand| is_loaded |= loaded[operand.index()]);
            loaded[value.index()] = is_loaded;
        }
        for (parameter, argument) in block.terminator.edges().flat_map(|edge| function.assignments(edge)) {
            loaded[parameter.index()] |= loaded[argument.index()];
        }
    }
    loaded
}

impl Lowering<'_> {
    /// The first lane's offset, and whether each of the others is four bytes after the one before.
    fn first_of_consecutive(&mut self, offset: [Pieces; 2]) -> (Id, Id) {
        let graph = &mut self.graph;
        let firsts = offset.map(|half| graph.vector(op::PBROADCASTD, 0, &[half[0]]));
        let steps = graph.lanes(|lane| 4 * lane as u32);
        let starts = graph.each(op::PSUBD, [offset[0], steps]);
        let mut all = graph.words(u32::MAX)[0];
        for (pieces, first) in [(starts, firsts[0]), (offset[1], firsts[1])] {
            for &equal in graph.each(op::PCMPEQD, [pieces, graph.everywhere(first)]).iter() {
                all = graph.vector(op::PAND, 0, &[all, equal]);
            }
        }
        let bits = graph.vector(op::PMOVMSKB, 0, &[all]);
        let is_regular = graph.compare_with(Compare::Eq, Width::B32, bits, u64::MAX);
        let [low, high] = offset.map(|half| graph.vector(op::MOVD, 0, &[half[0]]));
        let highest = u64::from(u32::MAX) - (4 * graph.slices * SLICE) as u64;
        let does_not_wrap = graph.compare_with(Compare::ULe, Width::B32, low, highest);
        (graph.pack_scalars(low, high), graph.binary(Binary::And, Width::Bool, is_regular, does_not_wrap))
    }

    /// Stores a word for each lane in global memory: as one row if a test allows, and else through the engine.
    pub(super) fn scatter(&mut self, access: Access, transfer: Transfer, offset: Value, data: Pieces) {
        let offset = self.graph.halves(&self.forms(offset));
        let (first, is_consecutive) = self.first_of_consecutive(offset);
        let mask = self.mask_bits(access.mask);
        let base = self.forms(access.base).uniform();
        let graph = &mut self.graph;
        let base = graph.binary_with(Binary::Add, Width::B64, base, access.constant as u64);
        let address = graph.binary(Binary::Add, Width::B64, base, first);
        let is_full = graph.compare_with(Compare::Eq, graph.mask_width(), mask, u64::MAX);
        let condition = graph.binary(Binary::And, Width::Bool, is_consecutive, is_full);

        let bytes = 4 * graph.slices * SLICE;
        let spare = self.stage(bytes);
        let inputs = [&[base, mask], &offset[0][..], &offset[1], &data].concat();
        let call = self.graph.add_call(Task::Scatter { transfer, spare }, inputs);
        let memory = Memory::of(access.space);
        let order = Order::Effect { changes: memory, needed: true };
        let pointer = self.guarded(transfer, call, order, address, bytes as i32, condition);
        self.store_row(&self.row(memory, pointer, 0), data);
    }
}
