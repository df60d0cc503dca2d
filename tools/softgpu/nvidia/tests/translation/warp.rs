//! A model of one warp that runs a [`ThreadCode`] function, with as little lockstep as the card may give.

use std::collections::BTreeMap;

use softgpu_ir::{Access, BlockId, Function, Input, Op, Space, Terminator, Value, eval};
use softgpu_nvidia::divergence::ThreadCode;

pub const LANES: usize = 32;

/// Words by address.
pub type Memory = BTreeMap<u64, u32>;

struct Warp<'a> {
    function: &'a Function,
    kernargs: &'a [u32],
    live_lanes: usize,
    memory: Memory,
    /// By value and thread. A load holds its address.
    values: Vec<[u64; LANES]>,
    loaded: BTreeMap<(Value, usize), Vec<u32>>,
}

/// Runs group 0. Outside converged blocks each thread runs alone, the last one first.
pub fn run(code: &ThreadCode, live_lanes: usize, kernargs: &[u32], memory: Memory) -> Memory {
    let function = &code.function;
    let values = vec![[0; LANES]; function.nodes.len()];
    let mut warp = Warp { function, kernargs, live_lanes, memory, values, loaded: BTreeMap::new() };
    let mut block = BlockId::ENTRY;
    loop {
        for &value in &function[block].body {
            for lane in 0..LANES {
                warp.execute(value, lane, true);
            }
        }
        let mut arrivals: Vec<Option<BlockId>> = Vec::new();
        for lane in (0..LANES).rev() {
            let mut next = warp.leave(block, lane);
            while let Some(alone) = next.filter(|next| !code.converged[next.index()]) {
                for &value in &function[alone].body {
                    warp.execute(value, lane, false);
                }
                next = warp.leave(alone, lane);
            }
            arrivals.push(next.filter(|&next| !just_ends(function, next)));
        }
        assert!(arrivals.iter().all(|&arrival| arrival == arrivals[0]), "the warp fell apart: {arrivals:?}");
        match arrivals[0] {
            Some(next) => block = next,
            None => return warp.memory,
        }
    }
}

fn just_ends(function: &Function, block: BlockId) -> bool {
    function[block].terminator == Terminator::End && function[block].body.is_empty()
}

impl Warp<'_> {
    fn leave(&mut self, block: BlockId, lane: usize) -> Option<BlockId> {
        let edge = match &self.function[block].terminator {
            Terminator::Goto(edge) => edge,
            Terminator::Branch { condition, taken, .. } if self.values[condition.index()][lane] != 0 => taken,
            Terminator::Branch { not_taken, .. } => not_taken,
            Terminator::End => return None,
            other => panic!("the model has no {other:?}"),
        };
        let arguments: Vec<u64> =
            edge.arguments.iter().map(|argument| self.values[argument.index()][lane]).collect();
        for (parameter, argument) in self.function[edge.target].parameters.iter().zip(arguments) {
            self.values[parameter.index()][lane] = argument;
        }
        Some(edge.target)
    }

    fn execute(&mut self, value: Value, lane: usize, converged: bool) {
        let function = self.function;
        let values = &self.values;
        let node = function[value];
        let own = |operand: Value| values[operand.index()][lane];
        let all = |operand: Value| {
            assert!(converged, "{:?} needs threads that are elsewhere", node.op);
            values[operand.index()]
        };
        let words = |access: Access, bytes: u8| {
            let start = own(access.base).wrapping_add(access.offset.map_or(0, own));
            let start = start.wrapping_add_signed(access.constant.into());
            (0..u64::from(bytes).div_ceil(4)).map(move |word| start.wrapping_add(4 * word))
        };
        self.values[value.index()][lane] = match node.op {
            Op::Constant(bits) => bits,
            Op::Undefined
            | Op::Input(Input::GroupId(_) | Input::WaveIndex | Input::LocalId(1..))
            | Op::Fence(_) => 0,
            Op::Input(Input::LaneId | Input::LocalId(0)) => lane as u64,
            Op::Input(Input::LiveLanes) => (lane < self.live_lanes).into(),
            Op::Unary(op, a) => eval::unary(op, node.ty.width, own(a)),
            Op::Binary(op, a, b) => eval::binary(op, node.ty.width, own(a), own(b)),
            Op::Compare(op, a, b) => eval::compare(op, function[a].ty.width, own(a), own(b)).into(),
            Op::Select(condition, a, b) => own(if own(condition) != 0 { a } else { b }),
            Op::Convert(op, a) => eval::convert(op, own(a)),
            Op::Pack(low, high) => own(low) | own(high) << 32,
            Op::Ballot(mask) => all(mask).iter().rev().fold(0, |bits, bit| bits << 1 | bit),
            Op::LaneBit(bits) => own(bits) >> lane & 1,
            Op::Any(mask) => all(mask).contains(&1).into(),
            Op::Shuffle(source, from) => all(source)[own(from) as usize],
            Op::Load { access, bytes } => {
                let read = |address: u64| match access.space {
                    Space::Kernarg => self.kernargs.get(address as usize / 4),
                    _ => self.memory.get(&address),
                };
                let loaded = words(access, bytes).map(|address| read(address).copied().unwrap_or(0));
                self.loaded.insert((value, lane), loaded.collect());
                0
            }
            Op::Part(load, index) => self.loaded[&(load, lane)][usize::from(index)].into(),
            Op::Store { access, bytes, data } => {
                let written = words(access, bytes).zip(data.map(|word| own(word) as u32));
                self.memory.extend(written.filter(|_| own(access.mask) != 0));
                0
            }
            other => panic!("the model has no {other:?}"),
        };
    }
}
