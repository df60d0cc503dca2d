//! Blocks, their parameters and their exits, and which nodes are live.

use rustc_hash::FxHashSet;
use softgpu_ir::{BlockId, Compare, Terminator, Value, Width};

use super::forms::Forms;
use super::outer_products::{Chains, find_chains};
use super::prefetch::find_reaches;
use super::{Lowering, YIELDS};
use crate::jit::direct::calls::Task;
use crate::jit::direct::graph::{Class, Edge, Exit, Id, Instruction, Order, PROLOGUE, Pieces};
use crate::schedule::Pause;

/// Which part of which of its [`Forms`] a parameter of the graph carries.
#[derive(Clone, Copy)]
pub enum Form {
    Scalar,
    Bits,
    Lane(usize),
    Word { half: usize, slice: usize },
    Double { which: usize, slice: usize },
}

fn block_of(id: BlockId) -> u32 {
    PROLOGUE + 1 + id.0
}

impl Lowering<'_> {
    pub(super) fn blocks(&mut self) {
        let function = self.function;
        let polling = crate::waiting::polling_blocks(function);
        let reaches = find_reaches(function, self.unit.bounds.is_joined, &self.loaded);
        let start = Edge { target: block_of(BlockId::ENTRY), moves: Vec::new(), pause: None };
        self.graph.exits.push(Exit::Goto(start));
        for id in function.block_ids() {
            self.graph.block = block_of(id);
            self.staging = 0;
            self.reach = reaches[id.index()];
            let all_chains = find_chains(function, id, &self.uses);
            let chained: FxHashSet<_> = all_chains.iter().flat_map(Chains::values).collect();
            for (index, &value) in function[id].parameters.iter().chain(&function[id].body).enumerate() {
                self.homes[value.index()] = (block_of(id), index);
                if !chained.contains(&value) {
                    self.node(value);
                }
                for chains in all_chains.iter().filter(|chains| chains.due_after == value) {
                    self.chains(chains);
                }
            }
            self.is_at_start = false;
            let exit = self.exit(id, &polling);
            self.graph.exits.push(exit);
        }
    }

    fn edge(&mut self, from: BlockId, to: BlockId, polling: &[bool]) -> Edge {
        let pause = (to <= from).then(|| {
            let why =
                if polling[to.index()..=from.index()].contains(&true) { Pause::Polling } else { Pause::Busy };
            (self.graph.add_call(Task::Pause { why, instruction: self.instruction }, Vec::new()), why)
        });
        Edge { target: block_of(to), moves: Vec::new(), pause }
    }

    fn exit(&mut self, id: BlockId, polling: &[bool]) -> Exit {
        match self.function[id].terminator {
            Terminator::Goto(ref edge) => Exit::Goto(self.edge(id, edge.target, polling)),
            Terminator::Branch { condition, ref taken, ref not_taken } => {
                let edges = [taken, not_taken].map(|edge| self.edge(id, edge.target, polling));
                let condition = self.forms(condition).uniform();
                let node = &self.graph[condition];
                match (node.instruction, node.operands()) {
                    (Instruction::Compare(compare, width), &[a, b]) if node.block == self.graph.block => {
                        Exit::Branch { compare, width, operands: [a, b], edges }
                    }
                    _ => {
                        let operands = [condition, self.graph.integer(0)];
                        Exit::Branch { compare: Compare::Ne, width: Width::B32, operands, edges }
                    }
                }
            }
            Terminator::End => Exit::End,
            Terminator::Jump { address, mode } => Exit::Jump { address: self.forms(address).uniform(), mode },
            Terminator::Fault { fault, offset } => {
                self.call(Task::Raise { fault, instruction: offset }, YIELDS, Vec::new());
                Exit::Never
            }
        }
    }

    pub(super) fn parameter(&mut self, value: Value, form: Form, class: Class) -> Id {
        let block = self.homes[value.index()].0;
        let id =
            self.graph.within(block, |graph| graph.push(Instruction::Parameter, class, Order::Free, &[]));
        self.parameters.insert(id, (value, form));
        id
    }

    fn parameter_pieces(&mut self, value: Value, form: impl Fn(usize) -> Form) -> Pieces {
        (0..self.graph.slices).map(|slice| self.parameter(value, form(slice), Class::Vector)).collect()
    }

    pub(super) fn parameter_forms(&mut self, value: Value) -> Forms {
        let ty = self.function[value].ty;
        if !ty.per_lane {
            return Forms::scalar(ty.width, self.parameter(value, Form::Scalar, Class::Scalar));
        }
        let low = self.parameter_pieces(value, |slice| Form::Word { half: 0, slice });
        let mut forms = Forms::words(ty.width, low);
        match ty.width {
            Width::Bool => forms.bits = Some(self.parameter(value, Form::Bits, Class::Scalar)),
            Width::B32 => {}
            Width::B64 => {
                forms.words =
                    Some([low, self.parameter_pieces(value, |slice| Form::Word { half: 1, slice })]);
                forms.doubles = Some(
                    [0, 1].map(|which| self.parameter_pieces(value, |slice| Form::Double { which, slice })),
                );
            }
        }
        forms
    }

    fn argument(&mut self, value: Value, form: Form) -> Id {
        let forms = self.forms(value);
        match form {
            Form::Scalar => forms.uniform(),
            Form::Bits => self.graph.bits(&forms),
            Form::Lane(lane) => self.lane(value, lane),
            Form::Word { half, slice } => self.graph.halves(&forms)[half][slice],
            Form::Double { which, slice } => self.graph.doubles(&forms)[which][slice],
        }
    }

    /// Also gives each live parameter its arguments, which may need forms that nothing else did.
    pub(super) fn find_live(&mut self) -> Vec<bool> {
        let mut arrivals = vec![Vec::new(); self.graph.exits.len()];
        for from in self.function.block_ids() {
            for (side, edge) in self.function[from].terminator.edges().enumerate() {
                arrivals[block_of(edge.target) as usize].push((block_of(from), side, edge));
            }
        }
        let is_needed = |&id: &Id| matches!(self.graph[id].order, Order::Effect { needed: true, .. });
        let mut pending: Vec<_> = (0..self.graph.nodes.len() as u32).map(Id).filter(is_needed).collect();
        pending.extend(self.graph.exits.iter().flat_map(Exit::operands));
        let mut live = Vec::new();
        while let Some(id) = pending.pop() {
            live.resize(self.graph.nodes.len(), false);
            if std::mem::replace(&mut live[id.index()], true) {
                continue;
            }
            pending.extend(self.graph.uses(id));
            if self.graph[id].instruction != Instruction::Parameter {
                continue;
            }
            let (parameter, form) = self.parameters[&id];
            let (block, index) = self.homes[parameter.index()];
            for &(from, side, edge) in &arrivals[block as usize] {
                let argument = self.argument(edge.arguments[index], form);
                self.graph.exits[from as usize].edges_mut()[side].moves.push((id, argument));
                pending.push(argument);
            }
        }
        live.resize(self.graph.nodes.len(), false);
        live
    }
}
