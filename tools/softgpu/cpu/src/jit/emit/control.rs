//! Branches, exits, and the points at which a wave gives way to others.

use std::mem::offset_of;

use softgpu_ir::{BlockId, Edge, Terminator};

use super::text::{I32, I64, PTR, Paths};
use super::{Translator, pointer};
use crate::host::Vectors;
use crate::jit::runtime::{Call, JUMPS, TIME_SLICE, cost_of_turn};
use crate::schedule::{Inputs, Pause, Wave};

impl<'a> Translator<'a> {
    pub(super) fn start_time_slice(&mut self) {
        self.text.line(format_args!("%slice = alloca i32"));
        self.text.store(&I32.of(TIME_SLICE), &pointer("slice"), 0);
    }

    /// The same switch as `fiber::switch`. Inline, it costs no call, and LLVM saves only what is live.
    pub(super) fn barrier(&mut self) {
        let successor = self.text.load(PTR, &pointer("wave"), offset_of!(Wave, successor) as i64);
        let switch = "leaq 1f(%rip), %rax; movq %rsp, (%rsi); movq %rax, 8(%rsi); movq %rbp, 16(%rsi); \
                      movq (%rdi), %rsp; movq 16(%rdi), %rbp; jmpq *8(%rdi); 1:";
        let (vectors, masks) = if self.unit.vectors == Vectors::Avx512 { (32, 8) } else { (16, 0) };
        let clobbers: String = ["rax", "rbx", "rcx", "rdx", "memory", "dirflag", "fpsr", "flags"]
            .map(String::from)
            .into_iter()
            .chain((8..16).map(|number| format!("r{number}")))
            .chain((0..vectors).map(|number| format!("xmm{number}")))
            .chain((0..masks).map(|number| format!("k{number}")))
            .map(|register| format!(",~{{{register}}}"))
            .collect();
        let result = self.text.fresh(PTR).name;
        self.text.line(format_args!(
            "{result} = call {{ptr, ptr}} asm sideeffect \"{switch}\", \"={{rsi}},={{rdi}},0,1{clobbers}\"(ptr %wave, {successor})"
        ));
    }

    /// Goes on to the next wave if they are independent, as `Wave::advance` does, or else returns.
    pub(super) fn epilogue(&mut self) {
        self.text.begin("end");
        let counters = [
            (offset_of!(Wave, index), offset_of!(Inputs, wave_count)),
            (offset_of!(Wave, groups_done), offset_of!(Inputs, groups)),
        ];
        for (counter, limit) in counters.into_iter().filter(|_| self.unit.independent) {
            let count = self.text.load(I32, &pointer("wave"), counter as i64);
            let next = self.text.binary_with("add", &count, 1);
            let limit = self.text.load(I32, &pointer("inputs"), limit as i64);
            let more = self.text.compare("icmp ult", &next, &limit);
            let otherwise = self.text.open_path(Some(&more), false);
            self.text.store(&next, &pointer("wave"), counter as i64);
            self.text.line(format_args!("br label %b0"));
            self.text.begin(&otherwise.expect("there is a condition"));
            self.text.store(&I32.of(0), &pointer("wave"), counter as i64);
        }
        self.text.line(format_args!("ret {{i64, i64}} zeroinitializer"));
    }

    fn spend_time_slice(&mut self, why: Pause) {
        let cost = cost_of_turn(why).into();
        let left = self.text.load(I32, &pointer("slice"), 0);
        let left = self.text.binary_with("sub", &left, cost);
        let mut paths = Paths::default();
        let some_left = self.text.compare_with("icmp sge", &left, 0);
        self.path(&mut paths, Some(some_left), true, |_| vec![left]);
        self.path(&mut paths, None, false, |this| {
            if let Some(&last) = this.function[this.block].body.last() {
                this.note_instruction(this.function[last].offset);
            }
            this.serve(Call::Pause(why), &I64.of(0));
            vec![I32.of(TIME_SLICE)]
        });
        let left = self.text.merge(paths);
        self.text.store(&left[0], &pointer("slice"), 0);
    }

    fn edge(&mut self, from: BlockId, edge: &'a Edge) {
        if let Some(body) =
            self.polling.get(edge.target.index()..=from.index()).filter(|body| !body.is_empty())
        {
            self.spend_time_slice(if body.contains(&true) { Pause::Polling } else { Pause::Busy });
        }
        let function = self.function;
        let arguments = function[edge.target].parameters.iter().zip(&edge.arguments);
        let terms = arguments
            .map(
                |(&parameter, &argument)| {
                    if function[parameter].ty.per_lane { self.wide(argument) } else { self.term(argument) }
                },
            )
            .collect();
        self.arrivals[edge.target.index()].push((self.text.block.clone(), &edge.arguments, terms));
        self.text.line(format_args!("br label %b{}", edge.target.0));
    }

    pub(super) fn terminator(&mut self, id: BlockId) {
        match self.function[id].terminator {
            Terminator::Goto(ref edge) => self.edge(id, edge),
            Terminator::Branch { condition, ref taken, ref not_taken } => {
                let otherwise = self.text.open_path(Some(&self.term(condition)), false);
                self.edge(id, taken);
                self.text.begin(&otherwise.expect("there is a condition"));
                self.edge(id, not_taken);
            }
            Terminator::End => self.text.line(format_args!("br label %end")),
            Terminator::Jump { address, mode } => {
                let address = self.term(address);
                let mode = JUMPS | u64::from(mode.0);
                let pair = self.text.assign(
                    I64,
                    format_args!("insertvalue {{i64, i64}} {{i64 0, i64 {mode}}}, {address}, 0"),
                );
                self.text.line(format_args!("ret {{i64, i64}} {}", pair.name));
            }
            Terminator::Fault { fault, offset } => {
                self.serve(Call::Raise(fault), &I64.of(offset.into()));
                self.text.line(format_args!("unreachable"));
            }
        }
    }
}
