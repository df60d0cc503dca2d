//! The scalar forms of shaped values: one lane's value, and the test that the shape holds.
//!
//! Accesses ask for them, and they are written beside the value's own instructions. If nothing else needs the
//! vector, LLVM drops it.

use std::mem::{replace, take};

use softgpu_ir::{Op, Value};

use super::Translator;
use super::text::{I1, Term, Ty};
use crate::jit::shape::End;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Lane(usize),
    /// For the shapes of this level.
    Guard(usize),
    /// Not a scalar: the low or the high words of all lanes.
    Half(usize),
}

/// A parameter, or a form of one, whose arguments are written once all edges are known.
pub struct Phi {
    parameter: Value,
    form: Option<Form>,
    term: Term,
}

/// How many operations a slow path repeats, so that the fast one need not keep their results.
const REPEAT_DEPTH: u32 = 8;

impl Translator<'_> {
    /// A parameter has halves if all its arguments have. Those of a loop are not known yet.
    pub(super) fn parameter(&mut self, value: Value, ty: Ty) -> Vec<Term> {
        let function = self.function;
        let block = self.block;
        let index = function[block].parameters.iter().position(|&parameter| parameter == value);
        let edges = function.blocks.iter().flat_map(|from| from.terminator.edges());
        let halved = ty.bits() == 64
            && ty.lanes != 0
            && edges
                .filter(|edge| edge.target == block)
                .all(|edge| index.is_some_and(|index| self.terms[edge.arguments[index].index()].len() == 3));
        let mut terms = vec![self.phi(value, None, ty)];
        terms.extend(
            (0..2).filter(|_| halved).map(|half| self.phi(value, Some(Form::Half(half)), ty.as_int(32))),
        );
        terms
    }

    fn phi(&mut self, parameter: Value, form: Option<Form>, ty: Ty) -> Term {
        let term = self.text.fresh(ty);
        self.phis.push(Phi { parameter, form, term: term.clone() });
        term
    }

    pub(super) fn complete_phis(&mut self) {
        let mut homes = vec![(0, 0); self.function.nodes.len()];
        for (block, contents) in self.function.blocks.iter().enumerate() {
            contents
                .parameters
                .iter()
                .enumerate()
                .for_each(|(index, parameter)| homes[parameter.index()] = (block, index));
        }
        while let Some(Phi { parameter, form, term }) = self.phis.pop() {
            let (block, index) = homes[parameter.index()];
            let incoming = (0..self.arrivals[block].len()).map(|edge| {
                let (label, values, terms) = &self.arrivals[block][edge];
                let label = label.clone();
                let argument = values[index];
                let argument = match form {
                    None => terms[index].clone(),
                    Some(Form::Half(half)) => self.terms[argument.index()][1 + half].clone(),
                    Some(Form::Lane(lane)) => self.lane(argument, lane),
                    Some(Form::Guard(level)) => self.guard(argument, level).unwrap_or(I1.of(1)),
                };
                format!("[{}, %{label}]", argument.name)
            });
            let incoming = incoming.collect::<Vec<_>>().join(", ");
            self.code[parameter.index()] += &format!("{} = phi {} {incoming}\n", term.name, term.ty);
        }
    }

    fn form(&mut self, value: Value, form: Form, ty: Ty, write: impl FnOnce(&mut Self) -> Term) -> Term {
        if let Some(known) = self.scalars.get(&(value, form)) {
            return known.clone();
        }
        let current = take(&mut self.text.out);
        let term = if self.function[value].op == Op::Parameter {
            self.phi(value, Some(form), ty)
        } else {
            write(self)
        };
        self.code[value.index()] += &replace(&mut self.text.out, current);
        self.scalars.insert((value, form), term.clone());
        term
    }

    /// One lane of a shaped value.
    pub(super) fn lane(&mut self, value: Value, lane: usize) -> Term {
        let ty = self.ty(self.function[value].ty);
        if ty.lanes == 0 {
            return self.term(value);
        }
        if let Some(lanes) = self.known_lanes(value) {
            return ty.times(0).of(lanes[lane] as i64);
        }
        self.form(value, Form::Lane(lane), ty.times(0), |this| match this.function[value].op {
            Op::Select(_, a, b) if a == b => this.lane(a, lane),
            _ => this.compute(value, |this, operand| this.lane(operand, lane)),
        })
    }

    /// The condition under which a value has its shape, unless it always has.
    pub(super) fn guard(&mut self, value: Value, level: usize) -> Option<Term> {
        let shapes = self.shapes(level);
        shapes.get(value).filter(|shape| shape.guarded)?;
        Some(self.form(value, Form::Guard(level), I1, |this| {
            let op = this.function[value].op;
            let mut conditions = Vec::new();
            let mut operands = Vec::new();
            op.for_each_operand(|operand| operands.push(operand));
            conditions.extend(operands.iter().map(|&operand| this.guard(operand, level)));
            for &end in shapes.ends(value) {
                let deltas = shapes.get(operands[0]).expect("a guard needs a shape").deltas(shapes.segment);
                for (index, deltas) in deltas.chunks(shapes.segment).enumerate() {
                    let first = this.lane(operands[0], index * shapes.segment);
                    let first = this.text.resize(&first, 32);
                    conditions.push(Some(this.stays_unwrapped(&first, deltas, end == End::Signed)));
                }
            }
            this.text.all(conditions).unwrap_or(I1.of(1))
        }))
    }

    /// Whether a 32-bit value can have each delta added without passing the end of its range.
    pub(super) fn stays_unwrapped(&mut self, first: &Term, deltas: &[i64], signed: bool) -> Term {
        let (least, most) =
            deltas.iter().fold((0, 0), |(least, most), &delta| (delta.min(least), delta.max(most)));
        let lowest = self.text.binary_with("add", first, least + (i64::from(signed) << 31));
        self.text.compare_with("icmp ule", &lowest, i64::from(u32::MAX) - (most - least))
    }

    /// The value's lanes, computed anew from scalars as far as its shape at this level allows.
    pub(super) fn recompute(&mut self, value: Value, level: Option<usize>) -> Term {
        level.map_or(self.term(value), |level| self.recompute_within(value, level, REPEAT_DEPTH))
    }

    fn recompute_within(&mut self, value: Value, level: usize, depth: u32) -> Term {
        let shapes = self.shapes(level);
        let node = &self.function[value];
        match shapes.get(value).filter(|shape| node.ty.per_lane && shape.known().is_none()) {
            Some(shape) if !shape.guarded => {
                let firsts: Vec<_> = (0..self.lanes)
                    .step_by(shapes.segment)
                    .map(|lane| {
                        let first = self.lane(value, lane);
                        self.text.splat(&first, shapes.segment)
                    })
                    .collect();
                let firsts = self.text.concatenate(&firsts);
                self.text.binary("add", &firsts, &firsts.ty.each(shape.deltas(shapes.segment)))
            }
            Some(_) if depth > 0 && node.op != Op::Parameter => {
                let term =
                    self.compute(value, |this, operand| this.recompute_within(operand, level, depth - 1));
                self.text.splat(&term, self.lanes)
            }
            _ => self.term(value),
        }
    }
}
