//! The code around the instructions: the entry, edges, barriers, and the ways out.

use std::mem::offset_of;

use super::{Encoded, Encoder};
use crate::jit::direct::calls::serve;
use crate::jit::direct::frame;
use crate::jit::direct::graph::{Class, Edge, Exit, Id, PROLOGUE};
use crate::jit::direct::registers::{GENERAL, VECTORS, in_frame};
use crate::jit::direct::x86::{
    Arithmetic, Condition, Operand, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, Register,
};
use crate::jit::runtime::{JUMPS, TIME_SLICE, cost_of_turn};
use crate::overwrites::GIVES_WAY;
use crate::schedule::{Context, Inputs, Wave};

const CALLEE_SAVED: [Register; 6] = [RBX, RBP, 12, 13, 14, 15];

fn field(owner: Register, offset: usize) -> Operand {
    Operand::Memory(owner, offset as i32)
}

impl Encoder<'_> {
    pub(super) fn exit(&mut self, block: u32, exit: &Exit) {
        self.registers.begin_instruction(exit.operands().iter().copied());
        let mut condition = None;
        match *exit {
            Exit::Branch { compare, width, operands: [a, b], .. } => {
                condition = Some(self.compare(compare, width, a, b));
            }
            Exit::Jump { address, mode } => {
                self.registers.copy(RAX, address);
                self.registers.code.integer(RDX, JUMPS | u64::from(mode.0));
                self.registers.code.jump(self.leave);
            }
            Exit::End => self.registers.code.jump(self.end_wave),
            Exit::Goto(_) | Exit::Never => {}
        }
        self.registers.end_instruction(exit.operands().iter().copied());
        match (exit.edges(), condition) {
            ([taken, other], Some(condition)) => self.branch(block, condition, taken, other),
            ([edge], _) => self.edge(edge, Some(block + 1)),
            _ => {}
        }
    }

    /// The moves that are left once slots are shared.
    fn moves(&self, edge: &Edge) -> Vec<(i32, Id)> {
        let home = |id: Id| self.registers.homes[id.index()];
        let moves = edge.moves.iter().filter(|&&(parameter, argument)| home(parameter) != home(argument));
        moves
            .map(|&(parameter, argument)| (home(parameter).expect("a parameter has a home"), argument))
            .collect()
    }

    fn branch(&mut self, block: u32, condition: Condition, taken: &Edge, other: &Edge) {
        let is_bare = |edge: &Edge| edge.pause.is_none() && self.moves(edge).is_empty();
        let rank = |edge: &Edge| (edge.target != block + 1, is_bare(edge));
        // A loop's edge goes last if the other is bare, so that a turn takes one jump.
        let is_better = if taken.pause.is_some() { is_bare(other) } else { rank(other) > rank(taken) };
        let (condition, first, last) =
            if is_better { (condition.opposite(), other, taken) } else { (condition, taken, other) };
        if is_bare(first) {
            self.registers.code.jump_if(condition, self.blocks[first.target as usize]);
        } else {
            let skip = self.registers.code.label();
            self.registers.code.jump_if(condition.opposite(), skip);
            self.edge(first, None);
            self.registers.code.bind(skip);
        }
        self.edge(last, Some(block + 1));
    }

    /// `next` is the block whose code follows, if any does.
    fn edge(&mut self, edge: &Edge, next: Option<u32>) {
        self.assign(self.moves(edge));
        let target = self.blocks[edge.target as usize];
        if let Some((call, why)) = edge.pause {
            let code = &mut self.registers.code;
            code.arithmetic_with(Arithmetic::Sub, false, in_frame(frame::TIME_SLICE), cost_of_turn(why));
            code.jump_if(Condition::LESS.opposite(), target);
            code.store_word(in_frame(frame::TIME_SLICE), TIME_SLICE as u32);
            self.call_site(call, self.call_engine);
        }
        if next != Some(edge.target) {
            self.registers.code.jump(target);
        }
    }

    /// Makes all moves as if at once. No register holds anything here.
    fn assign(&mut self, mut moves: Vec<(i32, Id)>) {
        let registers = &mut self.registers;
        let mut readers = rustc_hash::FxHashMap::<i32, u32>::default();
        for slot in moves.iter().filter_map(|&(_, argument)| registers.slot(argument)) {
            *readers.entry(slot).or_default() += 1;
        }
        // The slot whose old value register 1 holds, to break a cycle.
        let mut rescued = None;
        while let Some(&(blocked, argument)) = moves.first() {
            let before = moves.len();
            moves.retain(|&(to, argument)| {
                if readers.get(&to).is_some_and(|&count| count > 0) && rescued != Some(to) {
                    return true;
                }
                let from = registers.slot(argument);
                let is_rescued = from.is_some() && from == rescued;
                if !is_rescued {
                    registers.copy(0, argument);
                }
                registers.write(self.graph[argument].class, to, is_rescued.into());
                if let Some(count) = from.and_then(|slot| readers.get_mut(&slot)) {
                    *count -= 1;
                }
                false
            });
            if moves.len() == before {
                registers.read(self.graph[argument].class, 1, in_frame(blocked));
                rescued = Some(blocked);
            }
        }
    }

    /// The same switch as `fiber::switch`.
    pub(super) fn barrier(&mut self) {
        self.registers.evict_all();
        let code = &mut self.registers.code;
        let resumed = code.label();
        code.load(RDI, field(RBX, offset_of!(Wave, successor)));
        code.address(RAX, Operand::Constant(resumed));
        code.store(field(RBX, offset_of!(Context, instruction)), RAX);
        for (register, offset) in
            [(RSP, offset_of!(Context, stack_pointer)), (RBP, offset_of!(Context, frame_pointer))]
        {
            code.store(field(RBX, offset), register);
            code.load(register, field(RDI, offset));
        }
        code.jump_through(field(RDI, offset_of!(Context, instruction)));
        code.bind(resumed);
        code.load(RBX, in_frame(frame::WAVE));
        code.store_word(in_frame(frame::GIVES_WAY), GIVES_WAY);
    }

    /// Goes on to the next wave if they are independent, as `Wave::advance` does, or else returns.
    fn end_wave(&mut self) {
        let code = &mut self.registers.code;
        code.bind(self.end_wave);
        let counters = [
            (offset_of!(Wave, index), offset_of!(Inputs, wave_count)),
            (offset_of!(Wave, groups_done), offset_of!(Inputs, groups)),
        ];
        code.load(RCX, in_frame(frame::INPUTS));
        for (counter, limit) in counters.into_iter().filter(|_| self.graph.repeats) {
            code.plain(&[0x8b], false, RAX, field(RBX, counter), &[]);
            code.arithmetic_with(Arithmetic::Add, false, Operand::Register(RAX), 1);
            code.plain(&[0x89], false, RAX, field(RBX, counter), &[]);
            code.arithmetic(Arithmetic::Compare, false, RAX, field(RCX, limit));
            code.jump_if(Condition::BELOW, self.blocks[PROLOGUE as usize + 1]);
            code.store_word(field(RBX, counter), 0);
        }
        code.integer(RDX, 0);
        code.bind(self.leave);
        code.load(RSP, in_frame(frame::CALLERS_STACK));
        CALLEE_SAVED.into_iter().rev().for_each(|register| code.pop(register));
        code.clear_upper_halves();
        code.ret();
    }

    fn engine_calls(&mut self) {
        let registers = &mut self.registers;
        let all = || {
            let general = GENERAL.into_iter().map(|register| (Class::Scalar, register));
            general.chain(VECTORS.into_iter().map(|register| (Class::Vector, register)))
        };
        registers.code.bind(self.save_and_call_engine);
        all().for_each(|(class, register)| registers.write(class, frame::saved(class, register), register));
        // This keeps the stack aligned.
        registers.code.push(RAX);
        registers.code.call(self.call_engine);
        registers.code.pop(RAX);
        all().for_each(|(class, register)| {
            registers.read(class, register, in_frame(frame::saved(class, register)))
        });
        registers.code.ret();

        let code = &mut registers.code;
        code.bind(self.call_engine);
        for (argument, from) in [(RDI, RBX), (RSI, RBP), (RDX, RAX)] {
            code.load(argument, Operand::Register(from));
        }
        code.clear_upper_halves();
        code.integer(RAX, serve as *const () as u64);
        code.jump_through(Operand::Register(RAX));
    }

    /// Comes last, when the frame's size is known.
    fn entry(&mut self) {
        // The engine may read a whole vector at any slot.
        let size = self.registers.slots.size + 32;
        let code = &mut self.registers.code;
        CALLEE_SAVED.into_iter().for_each(|register| code.push(register));
        code.address(RBP, Operand::Memory(RSP, -size));
        code.arithmetic_with(Arithmetic::And, true, Operand::Register(RBP), -64);
        code.load(RAX, Operand::Register(RSP));
        code.address(RSP, in_frame(-(self.graph.staging.next_multiple_of(64) as i32)));
        for (slot, from) in
            [(frame::CALLERS_STACK, RAX), (frame::WAVE, RDI), (frame::INPUTS, RSI), (frame::IMAGE_BASE, RDX)]
        {
            code.store(in_frame(slot), from);
        }
        code.store_word(in_frame(frame::TIME_SLICE), TIME_SLICE as u32);
        code.store_word(in_frame(frame::GIVES_WAY), GIVES_WAY);
        code.load(RBX, Operand::Register(RDI));
        code.jump(self.blocks[PROLOGUE as usize]);
    }

    pub(super) fn finish(mut self) -> Encoded {
        self.end_wave();
        let entry = self.registers.code.position();
        self.entry();
        self.engine_calls();
        for detour in std::mem::take(&mut self.detours) {
            self.registers.code.bind(detour.start);
            self.call_site(detour.call, self.save_and_call_engine);
            self.registers.code.jump(detour.back);
        }
        let registers = self.registers;
        let mut code = registers.code;
        for (routine, label) in self.routines {
            code.align(64);
            code.bind(label);
            routine.write(&mut code);
        }
        code.align(64);
        for (&label, words) in registers.constants.iter().zip(&self.graph.constants) {
            code.bind(label);
            code.raw(words.map(u32::to_le_bytes).as_flattened());
        }
        let stack_bytes = registers.slots.size as usize + self.graph.staging as usize;
        Encoded { bytes: code.finish(), entry, stack_bytes }
    }
}
