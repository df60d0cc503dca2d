//! Drops the selects that only preserve lanes which nothing will look at.
//!
//! A register that is written in a divergent loop keeps its old value in the lanes that have left. For a counter
//! or a pointer those lanes are dead, but the select would hide its shape. This pass finds, for each value, a
//! formula over the masks that holds in every lane where the value matters.

use softgpu_ir::formula::{Formula, Formulas};
use softgpu_ir::{Binary, BlockId, Function, Op, Value, Width};

const NEVER: Formula = Formula::FALSE;
const ALWAYS: Formula = Formula::TRUE;
/// Past this the function is left as it is.
const MOST_EFFORT: usize = 1 << 20;

struct Demand {
    logic: Formulas,
    /// Each value's place in the program, which is also its atom if it is a mask.
    positions: Vec<u32>,
    /// What each mask is.
    meanings: Vec<Formula>,
    /// In terms of the masks that are defined no later than the value.
    demands: Vec<Formula>,
    changed: bool,
}

pub fn drop_dead_selects(function: &Function) -> Function {
    let mut demand = Demand::new(function);
    let mut function = function.clone();
    while std::mem::take(&mut demand.changed) {
        for id in function.block_ids().rev() {
            demand.visit(&mut function, id, false);
            if demand.logic.effort() > MOST_EFFORT {
                return function;
            }
        }
    }
    function.block_ids().for_each(|id| demand.visit(&mut function, id, true));
    function
}

impl Demand {
    fn new(function: &Function) -> Self {
        let logic = Formulas::new();
        let nodes = function.nodes.len();
        let mut this = Self {
            logic,
            positions: vec![0; nodes],
            meanings: vec![NEVER; nodes],
            demands: vec![NEVER; nodes],
            changed: true,
        };
        let values = function.blocks.iter().flat_map(|block| block.parameters.iter().chain(&block.body));
        for (position, &value) in (1..).zip(values) {
            this.positions[value.index()] = position;
            if function[value].ty.width == Width::Bool {
                let meaning = this.logic.of_operation(function[value].op, |mask| this.meanings[mask.index()]);
                this.meanings[value.index()] = meaning.unwrap_or_else(|| this.logic.atom(Value(position)));
            }
        }
        this
    }

    /// The part of `lanes` in which a mask has the given value.
    fn part(&mut self, lanes: Formula, mask: Value, set: bool) -> Formula {
        let (yes, no) = if set { (lanes, NEVER) } else { (NEVER, lanes) };
        self.logic.select(self.meanings[mask.index()], yes, no)
    }

    /// The arm of a select that all of `lanes` take.
    fn arm(&mut self, op: Op, lanes: Formula) -> Option<Value> {
        let Op::Select(mask, a, b) = op else { return None };
        [(a, false), (b, true)]
            .into_iter()
            .find(|&(_, other)| self.part(lanes, mask, other) == NEVER)
            .map(|(arm, _)| arm)
    }

    /// Notes that `lanes` of an operand matter, or when rewriting looks through its selects.
    fn need(&mut self, function: &Function, operand: &mut Value, lanes: Formula, rewrite: bool) {
        if !function[*operand].ty.per_lane {
            return;
        }
        if rewrite {
            while let Some(arm) =
                self.arm(function[*operand].op, lanes).filter(|&arm| function[arm].ty.per_lane)
            {
                *operand = arm;
            }
            return;
        }
        let old = self.demands[operand.index()];
        let later = self.positions[operand.index()] + 1;
        if old != ALWAYS {
            let lanes = self.logic.replace_from(lanes, Value(later), &|_| None);
            let new = self.logic.or(old, lanes);
            if new != old {
                self.demands[operand.index()] = self.logic.if_small(new).unwrap_or(ALWAYS);
                self.changed |= function[*operand].op == Op::Parameter;
            }
        }
    }

    fn visit(&mut self, function: &mut Function, id: BlockId, rewrite: bool) {
        let mut terminator = function[id].terminator.clone();
        for edge in terminator.edges_mut() {
            let parameters = &function[edge.target].parameters;
            let arguments = edge.arguments.clone();
            let Some(first) = parameters.first().map(|first| self.positions[first.index()]) else { continue };
            let masks: Vec<_> = arguments.iter().map(|argument| self.meanings[argument.index()]).collect();
            for (parameter, argument) in parameters.iter().zip(&mut edge.arguments) {
                let on_this_edge = |atom: Value| Some(masks[(atom.0 - first) as usize]);
                let lanes =
                    self.logic.replace_from(self.demands[parameter.index()], Value(first), &on_this_edge);
                self.need(function, argument, lanes, rewrite);
            }
        }
        function[id].terminator = terminator;
        for index in (0..function[id].body.len()).rev() {
            let value = function[id].body[index];
            function[value].op = self.visit_node(function, value, rewrite);
        }
    }

    fn visit_node(&mut self, function: &Function, value: Value, rewrite: bool) -> Op {
        let mut op = function[value].op;
        let ty = function[value].ty;
        let lanes = if ty.per_lane { self.demands[value.index()] } else { ALWAYS };
        // The lanes that matter of one operand, and of all others.
        let (special, others) = match op {
            Op::Select(mask, a, b) => {
                // A uniform arm cannot take the select's place, since types must stay as they are.
                if let Some(arm) = self.arm(op, lanes).filter(|&arm| rewrite && !function[arm].ty.per_lane) {
                    return Op::Select(mask, arm, arm);
                }
                let mut operands =
                    [(mask, lanes), (a, self.part(lanes, mask, true)), (b, self.part(lanes, mask, false))];
                operands
                    .iter_mut()
                    .for_each(|(operand, lanes)| self.need(function, operand, *lanes, rewrite));
                return Op::Select(operands[0].0, operands[1].0, operands[2].0);
            }
            // The earlier mask, usually EXEC, decides where the later one matters.
            Op::Binary(logic @ (Binary::And | Binary::Or), a, b) if ty.width == Width::Bool => {
                let earlier = std::cmp::min_by_key(a, b, |mask| self.positions[mask.index()]);
                (Some((earlier, lanes)), self.part(lanes, earlier, logic == Binary::And))
            }
            Op::Load { access, .. } | Op::Store { access, .. } | Op::Atomic { access, .. } => {
                (Some((access.mask, ALWAYS)), self.meanings[access.mask.index()])
            }
            Op::Shuffle(..) | Op::List(..) | Op::WriteRegister(..) => (None, ALWAYS),
            _ => (None, lanes),
        };
        op.for_each_operand_mut(|operand| {
            let lanes = special.filter(|(value, _)| value == operand).map_or(others, |(_, lanes)| lanes);
            self.need(function, operand, lanes, rewrite);
        });
        op
    }
}
