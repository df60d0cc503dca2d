//! Writes the machine code of a scheduled graph.

mod control;
mod tiles;

use std::mem::offset_of;

use softgpu_ir::{Binary, Compare, Unary, Width};

use super::calls::{Site, Task};
use super::frame;
use super::graph::{Class, Graph, Id, Instruction};
use super::registers::{Registers, in_frame};
use super::x86::{Arithmetic, Condition, Form, Label, Operand, RAX, RBX, Register, Vex, op};
use crate::guard::Span;
use crate::schedule::Wave;

/// A call that is rarely made, and so lies outside its block.
#[derive(Clone, Copy)]
struct Detour {
    start: Label,
    call: u32,
    back: Label,
}

struct Encoder<'a> {
    graph: &'a Graph,
    registers: Registers<'a>,
    /// By call. The code holds their addresses.
    sites: &'a mut [Site],
    detours: Vec<Detour>,
    blocks: Vec<Label>,
    /// Routines that the code shares. The two that call the engine take the site in RAX.
    call_engine: Label,
    save_and_call_engine: Label,
    end_wave: Label,
    leave: Label,
    /// Those for matrix products that are in use.
    routines: Vec<(tiles::Routine, Label)>,
    /// The instruction that the wave is known to name.
    noted: Option<u32>,
}

pub struct Encoded {
    pub bytes: Vec<u8>,
    /// The entry's distance from the first byte.
    pub entry: usize,
    pub stack_bytes: usize,
}

pub fn encode(graph: &Graph, blocks: &[Vec<Id>], sites: &mut [Site]) -> Encoded {
    let mut registers = Registers::new(graph, blocks);
    let mut label = || registers.code.label();
    let mut this = Encoder {
        graph,
        sites,
        detours: Vec::new(),
        blocks: blocks.iter().map(|_| label()).collect(),
        call_engine: label(),
        save_and_call_engine: label(),
        end_wave: label(),
        leave: label(),
        routines: Vec::new(),
        noted: None,
        registers,
    };
    for (block, (nodes, exit)) in blocks.iter().zip(&graph.exits).enumerate() {
        this.registers.code.bind(this.blocks[block]);
        this.registers.begin_block(nodes, exit.operands());
        this.noted = None;
        for &id in nodes {
            this.registers.begin_instruction(graph.uses(id));
            if let Some(register) = this.instruction(id) {
                this.registers.define(id, register);
            }
            this.registers.end_instruction(graph.uses(id));
        }
        this.exit(block as u32, exit);
    }
    this.finish()
}

impl Encoder<'_> {
    /// Gives the register of the result, if that is in one.
    fn instruction(&mut self, id: Id) -> Option<Register> {
        let node = &self.graph[id];
        if let Some(offset) = node.offset.filter(|_| node.offset != self.noted) {
            let place = Operand::Memory(RBX, offset_of!(Wave, instruction) as i32);
            self.registers.code.store_word(place, offset);
            self.noted = node.offset;
        }
        let registers = &mut self.registers;
        Some(match (node.instruction, node.operands()) {
            (Instruction::Copy, &[a]) => registers.overwritable(a),
            (Instruction::Unary(op, width), &[a]) => {
                let opcode = match op {
                    Unary::CountOnes => 0xb8,
                    Unary::TrailingZeros => 0xbc,
                    Unary::LeadingZeros => 0xbd,
                    _ => unreachable!("{op:?} is made of other instructions"),
                };
                self.unary(id, a, &[0xf3], &[0x0f, opcode], width == Width::B64)
            }
            (Instruction::Extend { signed }, &[a]) => {
                self.unary(id, a, &[], &[if signed { 0x63 } else { 0x8b }], signed)
            }
            (Instruction::Binary(op, width), &[a, b]) => self.binary(id, op, width, a, b),
            (Instruction::Compare(op, width), &[a, b]) => {
                let condition = self.compare(op, width, a, b);
                let to = self.registers.destination(id);
                let code = &mut self.registers.code;
                code.plain(&[0x0f, 0x90 | condition.0], false, 0, Operand::Register(RAX), &[]);
                code.plain(&[0x0f, 0xb6], false, to, Operand::Register(RAX), &[]);
                to
            }
            (Instruction::Choose, &[condition, a, b]) => {
                let condition = registers.operand(condition);
                let a = registers.operand(a);
                let to = registers.overwritable(b);
                registers.code.arithmetic_with(Arithmetic::Compare, false, condition, 0);
                registers.code.plain(&[0x0f, 0x40 | Condition::NOT_EQUAL.0], true, to, a, &[]);
                to
            }
            (Instruction::Load { bytes, displacement }, &[pointer]) => {
                let place = Operand::Memory(registers.register(pointer), displacement);
                let to = registers.destination(id);
                let opcode: &[u8] = match bytes {
                    1 => &[0x0f, 0xb6],
                    2 => &[0x0f, 0xb7],
                    _ => &[0x8b],
                };
                registers.code.plain(opcode, bytes == 8, to, place, &[]);
                to
            }
            (Instruction::Store { displacement }, &[pointer, word]) => {
                let place = Operand::Memory(registers.register(pointer), displacement);
                let word = registers.register(word);
                registers.code.plain(&[0x89], false, word, place, &[]);
                return None;
            }
            (Instruction::Vector(op, immediate), operands) => self.vector(id, op, immediate, operands),
            (Instruction::VectorLoad(op, immediate, displacement), &[pointer, ref other @ ..]) => {
                let place = Operand::Memory(registers.register(pointer), displacement);
                let other = other.first().map_or(0, |&other| registers.register(other));
                let to = registers.destination(id);
                registers.code.vex(op, to, other, place, immediate);
                to
            }
            (Instruction::VectorStore(op, immediate, displacement), &[pointer, data]) => {
                let place = Operand::Memory(registers.register(pointer), displacement);
                let data = registers.register(data);
                registers.code.vex(op, data, 0, place, immediate);
                return None;
            }
            (Instruction::Keep(place), &[vector]) => {
                let vector = registers.register(vector);
                registers.write(Class::Vector, place, vector);
                return None;
            }
            (Instruction::IndexedLoad { op, entry, scale }, &[pointer, ref other @ ..]) => {
                let place = Operand::Indexed(registers.register(pointer), scale);
                let other = other.first().map_or(0, |&other| registers.register(other));
                let to = registers.destination(id);
                registers.code.plain(&[0x8b], false, RAX, in_frame(entry), &[]);
                registers.code.vex(op, to, other, place, 1);
                to
            }
            (Instruction::Checked { call, least }, &[room, pointer]) => {
                self.checked(call, least, room, pointer)
            }
            (Instruction::Guarded { call, span, bytes }, operands) => {
                self.guarded(call, span, bytes, operands)
            }
            (Instruction::Extrapolate { history, reach }, &[pointer]) => {
                let history = in_frame(frame::history(history));
                let pointer = registers.register(pointer);
                let to = registers.destination(id);
                let code = &mut registers.code;
                code.load(RAX, Operand::Register(pointer));
                code.arithmetic(Arithmetic::Sub, true, RAX, history);
                code.store(history, pointer);
                code.address(to, Operand::Indexed(pointer, reach));
                to
            }
            (Instruction::Prefetch(displacement), &[pointer]) => {
                let place = Operand::Memory(registers.register(pointer), displacement);
                registers.code.prefetch(place);
                return None;
            }
            (Instruction::Call(call), _) => {
                self.call(call);
                return None;
            }
            (Instruction::Fence { full }, _) => {
                if full {
                    registers.code.full_fence();
                }
                return None;
            }
            (Instruction::Barrier, _) => {
                self.barrier();
                return None;
            }
            (instruction, _) => unreachable!("{instruction:?} has no code"),
        })
    }

    fn unary(&mut self, id: Id, a: Id, prefix: &[u8], opcode: &[u8], wide: bool) -> Register {
        let a = self.registers.operand(a);
        let to = self.registers.destination(id);
        self.registers.code.raw(prefix);
        self.registers.code.plain(opcode, wide, to, a, &[]);
        to
    }

    /// The operand as an immediate, if it is a constant that fits one.
    fn immediate(&self, id: Id, width: Width) -> Option<i32> {
        let bits = self.graph.known_integer(id)?;
        if width == Width::B64 { (bits as i64).try_into().ok() } else { Some(bits as i32) }
    }

    fn binary(&mut self, id: Id, op: Binary, width: Width, a: Id, b: Id) -> Register {
        let wide = width == Width::B64;
        let immediate = self.immediate(b, width);
        let arithmetic = match op {
            Binary::Add => Some(Arithmetic::Add),
            Binary::Sub => Some(Arithmetic::Sub),
            Binary::And => Some(Arithmetic::And),
            Binary::Or => Some(Arithmetic::Or),
            Binary::Xor => Some(Arithmetic::Xor),
            Binary::Mul => None,
            _ => return self.shift(id, op, width, a, b),
        };
        let registers = &mut self.registers;
        match (arithmetic, immediate) {
            (Some(Arithmetic::Add), Some(number)) => {
                let sum = Operand::Memory(registers.register(a), number);
                let to = registers.destination(id);
                registers.code.plain(&[0x8d], wide, to, sum, &[]);
                to
            }
            (Some(arithmetic), Some(number)) => {
                let to = registers.overwritable(a);
                registers.code.arithmetic_with(arithmetic, wide, Operand::Register(to), number);
                to
            }
            (None, Some(number)) => {
                let a = registers.operand(a);
                let to = registers.destination(id);
                registers.code.plain(&[0x69], wide, to, a, &number.to_le_bytes());
                to
            }
            (_, None) => {
                let (a, b) =
                    if op != Binary::Sub && registers.dies_in_a_register(b) { (b, a) } else { (a, b) };
                let b = registers.operand(b);
                let to = registers.overwritable(a);
                match arithmetic {
                    Some(arithmetic) => registers.code.arithmetic(arithmetic, wide, to, b),
                    None => registers.code.plain(&[0x0f, 0xaf], wide, to, b, &[]),
                }
                to
            }
        }
    }

    fn shift(&mut self, id: Id, op: Binary, width: Width, a: Id, count: Id) -> Register {
        let (extension, variable) = match op {
            Binary::Shl => (4, op::SHLX),
            Binary::LShr => (5, op::SHRX),
            Binary::AShr => (7, op::SARX),
            _ => unreachable!("{op:?} is made of other instructions"),
        };
        let wide = width == Width::B64;
        let registers = &mut self.registers;
        if let Some(count) = self.graph.known_integer(count) {
            let to = registers.overwritable(a);
            registers.code.plain(&[0xc1], wide, extension, Operand::Register(to), &[count as u8]);
            return to;
        }
        let count = registers.register(count);
        let a = registers.operand(a);
        let to = registers.destination(id);
        registers.code.vex(variable.wide(wide), to, count, a, 0);
        to
    }

    /// Sets the flags.
    fn compare(&mut self, op: Compare, width: Width, a: Id, b: Id) -> Condition {
        let wide = width == Width::B64;
        if let Some(number) = self.immediate(b, width) {
            let a = self.registers.operand(a);
            self.registers.code.arithmetic_with(Arithmetic::Compare, wide, a, number);
        } else {
            let a = self.registers.register(a);
            let b = self.registers.operand(b);
            self.registers.code.arithmetic(Arithmetic::Compare, wide, a, b);
        }
        match op {
            Compare::Eq => Condition::EQUAL,
            Compare::Ne => Condition::NOT_EQUAL,
            Compare::ULt => Condition::BELOW,
            Compare::ULe => Condition::BELOW_OR_EQUAL,
            Compare::SLt => Condition::LESS,
            Compare::SLe => Condition::LESS_OR_EQUAL,
            _ => unreachable!("floats are compared in vectors"),
        }
    }

    /// Puts the operand second that is better left in memory.
    fn commute(&self, a: Id, b: Id) -> (Id, Id) {
        let rank = |id| {
            (self.registers.held_in(id).is_some(), self.registers.next_use(id) < self.registers.next_use(a))
        };
        if rank(b) > rank(a) { (b, a) } else { (a, b) }
    }

    fn vector(&mut self, id: Id, op: Vex, mut immediate: u8, operands: &[Id]) -> Register {
        let (first, last) = match (op.form, operands) {
            (Form::Fused, &[a, b, c]) => return self.fused(op, a, b, c),
            (Form::Shift(_) | Form::Extract | Form::ExtractScalar | Form::Signs, &[a]) => {
                return self.on_a_register(id, op, immediate, a);
            }
            (Form::Commutative, &[a, b]) => {
                let (a, b) = self.commute(a, b);
                (Some(a), b)
            }
            (Form::Blend, &[a, b, mask]) => {
                immediate = self.registers.register(mask) << 4;
                (Some(a), b)
            }
            (_, &[a, b]) => (Some(a), b),
            _ => (None, operands[0]),
        };
        let first = first.map_or(0, |first| self.registers.register(first));
        let last = self.registers.operand(last);
        let to = self.registers.destination(id);
        self.registers.code.vex(op, to, first, last, immediate);
        to
    }

    fn on_a_register(&mut self, id: Id, op: Vex, immediate: u8, a: Id) -> Register {
        let a = self.registers.register(a);
        let to = self.registers.destination(id);
        let code = &mut self.registers.code;
        match op.form {
            Form::Shift(extension) => code.vex(op, extension, to, Operand::Register(a), immediate),
            Form::Signs => code.vex(op, to, 0, Operand::Register(a), immediate),
            _ => code.vex(op, a, 0, Operand::Register(to), immediate),
        }
        to
    }

    fn fused(&mut self, op: Vex, a: Id, b: Id, addend: Id) -> Register {
        let dies = |id| self.registers.dies_in_a_register(id);
        let (op, overwritten, (first, last)) = if dies(addend) || !(dies(a) || dies(b)) {
            (op.onto_addend(), addend, self.commute(a, b))
        } else if dies(a) {
            (op, a, (b, addend))
        } else {
            (op, b, (a, addend))
        };
        let first = self.registers.register(first);
        let last = self.registers.operand(last);
        let to = self.registers.overwritable(overwritten);
        self.registers.code.vex(op, to, first, last, 0);
        to
    }

    fn call(&mut self, call: u32) {
        let described = &self.graph.calls[call as usize];
        let registers = &mut self.registers;
        registers.evict_all();
        let site = &mut self.sites[call as usize];
        site.inputs =
            described.inputs.iter().map(|&id| registers.slot(id).expect("it was evicted")).collect();
        site.results = described.results.iter().map(|&id| registers.result_slot(id)).collect();
        // Tasks write as they go, so a result must not land on an input that is still to be read.
        let mut copies = Vec::new();
        for (index, (&id, slot)) in described.inputs.iter().zip(&mut site.inputs).rev().enumerate() {
            let mut results = site.results.iter().rev().enumerate();
            if registers.homes[id.index()].is_some()
                && results.any(|(other, result)| result == slot && other != index)
            {
                let class = self.graph[id].class;
                *slot = registers.slots.take(class);
                registers.copy(0, id);
                registers.write(class, *slot, 0);
                copies.push((class, *slot));
            }
        }
        copies.into_iter().for_each(|(class, slot)| registers.slots.give_back(class, slot));
        match &described.task {
            Task::Accumulate(products) => self.accumulate(call, products),
            _ => self.call_site(call, self.call_engine),
        }
        self.noted = None;
    }

    fn call_site(&mut self, call: u32, routine: Label) {
        self.registers.code.integer(RAX, &raw const self.sites[call as usize] as u64);
        self.registers.code.call(routine);
    }

    /// Puts a pointer in a register, and prepares the call that would replace it. The places of the other operands
    /// must be settled first.
    fn detour(&mut self, call: u32, pointer: Id) -> (Register, Detour) {
        let graph = self.graph;
        let inputs = &graph.calls[call as usize].inputs;
        let registers = &mut self.registers;
        let to = if inputs.contains(&pointer) {
            registers.copied(pointer)
        } else {
            registers.overwritable(pointer)
        };
        let site = &mut self.sites[call as usize];
        let place = |&id: &Id| {
            registers.held_in(id).map(|held| frame::saved(graph[id].class, held)).or(registers.slot(id))
        };
        site.inputs = inputs.iter().map(|id| place(id).expect("a value is somewhere")).collect();
        site.results = [frame::saved(Class::Scalar, to)].into();
        let detour = Detour { start: registers.code.label(), call, back: registers.code.label() };
        self.detours.push(detour);
        (to, detour)
    }

    fn checked(&mut self, call: u32, least: i32, room: Id, pointer: Id) -> Register {
        self.registers.pin_only(&[room, pointer]);
        let room = self.registers.operand(room);
        let (to, detour) = self.detour(call, pointer);
        let code = &mut self.registers.code;
        code.arithmetic_with(Arithmetic::Compare, true, room, least);
        code.jump_if(Condition::LESS, detour.start);
        code.bind(detour.back);
        to
    }

    fn guarded(&mut self, call: u32, span: i32, bytes: i32, operands: &[Id]) -> Register {
        self.registers.pin_only(operands);
        let spans = self.registers.register(operands[1]);
        let condition = operands.get(2).map(|&condition| self.registers.operand(condition));
        let (address, detour) = self.detour(call, operands[0]);
        let [start, end] = [offset_of!(Span, start), offset_of!(Span, end)]
            .map(|field| Operand::Memory(spans, span + field as i32));
        let code = &mut self.registers.code;
        if let Some(condition) = condition {
            code.arithmetic_with(Arithmetic::Compare, false, condition, 0);
            code.jump_if(Condition::EQUAL, detour.start);
        }
        // Spans stay clear of the sign bit, so an address that passes this cannot wrap in the next.
        code.arithmetic(Arithmetic::Compare, true, address, start);
        code.jump_if(Condition::LESS, detour.start);
        code.address(RAX, Operand::Memory(address, bytes));
        code.arithmetic(Arithmetic::Compare, true, RAX, end);
        code.jump_if(Condition::BELOW_OR_EQUAL.opposite(), detour.start);
        code.bind(detour.back);
        address
    }
}
