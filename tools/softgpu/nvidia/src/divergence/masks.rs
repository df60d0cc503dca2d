//! What one lane knows about its own bit of each mask.

use softgpu_ir::formula::{Formula, Formulas};
use softgpu_ir::{BlockId, Edge, Function, Op, Terminator, Value, Width};

use crate::graph::Graph;

pub struct Masks {
    /// Each `Bool`, over the comparisons and parameters that it is made of.
    formulas: Vec<Formula>,
    /// What holds whenever the lane is in each block.
    facts: Vec<Formula>,
}

impl Masks {
    /// Guesses that each loop keeps its masks as they came in, and tries again without the wrong guesses.
    pub fn new(function: &Function, graph: &Graph, logic: &mut Formulas) -> Self {
        let mut masks = Self {
            formulas: vec![Formula::FALSE; function.nodes.len()],
            facts: vec![Formula::TRUE; function.blocks.len()],
        };
        let mut varying = vec![false; function.nodes.len()];
        loop {
            let mut settled = true;
            for block in function.block_ids() {
                masks.enter(function, graph, logic, block, &varying);
                for &value in
                    function[block].body.iter().filter(|&&value| function[value].ty.width == Width::Bool)
                {
                    let formula = logic.of_operation(function[value].op, |operand| masks.of(operand));
                    masks.formulas[value.index()] = formula.unwrap_or_else(|| logic.atom(value));
                }
                for edge in function[block].terminator.edges().filter(|edge| edge.target <= block) {
                    let given = masks.along(function, logic, block, edge);
                    for (parameter, argument) in function.assignments(edge) {
                        if !varying[parameter.index()]
                            && !logic.agree(given, masks.of(parameter), masks.of(argument))
                        {
                            varying[parameter.index()] = true;
                            settled = false;
                        }
                    }
                }
            }
            if settled {
                return masks;
            }
        }
    }

    pub fn of(&self, value: Value) -> Formula {
        self.formulas[value.index()]
    }

    pub fn within(&self, block: BlockId) -> Formula {
        self.facts[block.index()]
    }

    /// What holds when the lane leaves `block` by `edge`.
    pub fn along(&self, function: &Function, logic: &mut Formulas, block: BlockId, edge: &Edge) -> Formula {
        let Terminator::Branch { condition, taken, .. } = &function[block].terminator else {
            return self.within(block);
        };
        let is_taken = edge.target == taken.target;
        let mut learnt = if is_taken { self.of(*condition) } else { logic.not(self.of(*condition)) };
        if let Op::Any(mask) = function[*condition].op
            && !is_taken
        {
            learnt = logic.select(self.of(mask), Formula::FALSE, learnt);
        }
        let all = logic.and(self.within(block), learnt);
        logic.if_small(all).unwrap_or(learnt)
    }

    /// Works out a block's facts and the formulas of its parameters, from the edges that are not a loop's way back.
    fn enter(
        &mut self,
        function: &Function,
        graph: &Graph,
        logic: &mut Formulas,
        block: BlockId,
        varying: &[bool],
    ) {
        let sources =
            graph.predecessors(block).iter().filter(|&&source| !graph.dominators.dominates(block, source));
        let mut entries: Vec<(Formula, &Edge)> = Vec::new();
        // In a loop with several entries, some sources have no facts yet.
        if sources.clone().all(|&source| source < block) {
            for &source in sources {
                for edge in function[source].terminator.edges().filter(|edge| edge.target == block) {
                    entries.push((self.along(function, logic, source, edge), edge));
                }
            }
        }
        self.facts[block.index()] = match entries[..] {
            [(only, _)] => only,
            _ => self.within(graph.dominators.parent(block)),
        };
        for (index, &parameter) in function[block].parameters.iter().enumerate() {
            if function[parameter].ty.width != Width::Bool {
                continue;
            }
            let arguments = entries.iter().map(|&(given, edge)| (given, self.of(edge.arguments[index])));
            let common = arguments.clone().map(|(_, guess)| guess).find(|&guess| {
                !varying[parameter.index()]
                    && arguments.clone().all(|(given, argument)| logic.agree(given, argument, guess))
            });
            self.formulas[parameter.index()] = common.unwrap_or_else(|| logic.atom(parameter));
        }
    }
}
