//! Proves that a lane may skip what its wave runs only for other lanes.
//!
//! At a branch on `Any(mask)`, a lane whose bit is clear is idle. The proof follows it symbolically along
//! the busy edge until the wave comes to the other edge's target. If it wrote no memory on the way, and
//! arrives with the values that it would have had by going there directly, it may go there directly.

use std::collections::{BTreeSet, HashMap};

use softgpu_ir::formula::{Formula, Formulas};
use softgpu_ir::{Binary, BlockId, Edge, Function, Op, Terminator, Value, Width};

use super::demand::{Demand, LOOK_AHEAD};
use super::masks::Masks;
use crate::graph::Graph;

/// Bounds the time that the proofs of one function take.
const MAX_REGION_BLOCKS: usize = 400;

/// A branch that each lane may take by its own bit of `mask`.
pub struct Skip {
    pub block: BlockId,
    mask: Value,
    busy: Edge,
    pub idle: Edge,
    /// The blocks that idle lanes then miss.
    pub region: BTreeSet<BlockId>,
}

impl Skip {
    /// The branch that ends `block`, if its region has a shape that can be followed and holds no block
    /// that `needs_wave`.
    pub fn find(function: &Function, block: BlockId, needs_wave: &[bool]) -> Option<Self> {
        let Terminator::Branch { condition, taken: busy, not_taken: idle } = &function[block].terminator
        else {
            return None;
        };
        let Op::Any(mask) = function[*condition].op else { return None };
        let join = &function[idle.target];
        let join_just_ends = join.terminator == Terminator::End
            && join.body.iter().all(|&value| !function[value].op.has_effect());

        let mut region = BTreeSet::new();
        let mut pending = vec![busy.target];
        while let Some(member) = pending.pop() {
            if member == idle.target || !region.insert(member) {
                continue;
            }
            let terminator = &function[member].terminator;
            let ends_early = *terminator == Terminator::End && !join_just_ends;
            if needs_wave[member.index()] || ends_early || region.len() > MAX_REGION_BLOCKS {
                return None;
            }
            pending.extend(terminator.edges().map(|edge| edge.target));
        }
        // The way back to the branch must lead through one header, so that it defines everything anew.
        let header = *region.first()?;
        let leads_back = |edge: &Edge| edge.target <= block && edge.target != idle.target;
        let mut later_edges =
            region.range(BlockId(block.0 + 1)..).flat_map(|&member| function[member].terminator.edges());
        let has_one_header = later_edges.all(|edge| !leads_back(edge) || edge.target == header)
            && (!leads_back(busy) || busy.target == header);
        has_one_header.then(|| Self { block, mask, busy: busy.clone(), idle: idle.clone(), region })
    }

    /// The proof that this module is about.
    pub fn is_sound(&self, function: &Function, graph: &Graph, masks: &Masks, logic: &mut Formulas) -> bool {
        let given = logic.select(masks.of(self.mask), Formula::FALSE, masks.within(self.block));
        let mut lane = IdleLane { skip: self, function, graph, masks, logic, given, values: HashMap::new() };
        lane.follow();
        self.region.iter().all(|&member| lane.is_unaffected_by(member))
    }
}

/// A value of the idle lane, in terms of the values that it had at the branch.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Symbol {
    Same(Value),
    /// A `Bool`, in conjunction with [`IdleLane::given`] so that equal ones compare equal.
    Truth(Formula),
    Unknown,
}

impl Symbol {
    const FALSE: Self = Self::Truth(Formula::FALSE);

    fn meet(self, other: Self) -> Self {
        if self == other { self } else { Self::Unknown }
    }
}

struct IdleLane<'a> {
    skip: &'a Skip,
    function: &'a Function,
    graph: &'a Graph,
    masks: &'a Masks,
    logic: &'a mut Formulas,
    /// What holds at the branch.
    given: Formula,
    /// Whatever the region's values may come to be.
    values: HashMap<Value, Symbol>,
}

impl IdleLane<'_> {
    /// Finds what each value of the region may be in the idle lane, repeating until nothing changes.
    fn follow(&mut self) {
        let skip = self.skip;
        let function = self.function;
        for (parameter, argument) in function.assignments(&skip.busy) {
            let symbol = self.at_branch(argument);
            self.values.insert(parameter, symbol);
        }
        let mut reached = BTreeSet::from([skip.busy.target]);
        let mut changed = true;
        while changed {
            changed = false;
            for &member in &skip.region {
                if !reached.contains(&member) {
                    continue;
                }
                for &value in &function[member].body {
                    let symbol = self.evaluate(value, member);
                    changed |= self.widen(value, symbol);
                }
                for edge in function[member].terminator.edges().filter(|edge| edge.target != skip.idle.target)
                {
                    changed |= reached.insert(edge.target);
                    for (parameter, argument) in function.assignments(edge) {
                        let symbol = self.read(argument, member);
                        changed |= self.widen(parameter, symbol);
                    }
                }
            }
        }
    }

    /// Whether the idle lane may miss this block of the region.
    fn is_unaffected_by(&mut self, member: BlockId) -> bool {
        let skip = self.skip;
        let function = self.function;
        let graph = self.graph;
        let block = &function[member];
        let writes_nothing = block.body.iter().all(|&value| match function[value].op {
            Op::Store { access, .. } | Op::Atomic { access, .. } => {
                self.read(access.mask, member) == Symbol::FALSE
            }
            _ => true,
        });
        let keeps_what_is_used_later = block.parameters.iter().chain(&block.body).all(|&value| {
            graph.users(value).iter().all(|user| skip.region.contains(user))
                || self.at_branch(value) == self.values[&value]
        });
        let mut joins = block.terminator.edges().filter(|edge| edge.target == skip.idle.target);
        let arrives_alike = joins.all(|edge| {
            let arguments = edge.arguments.iter().zip(&skip.idle.arguments);
            function[edge.target].parameters.iter().zip(arguments).all(
                |(&parameter, (&long_way, &short_way))| {
                    function[short_way].op == Op::Undefined
                        || self.read(long_way, member) == self.at_branch(short_way)
                        || !self.needs_after_skipping(parameter)
                },
            )
        });
        writes_nothing && keeps_what_is_used_later && arrives_alike
    }

    /// Whether the lane, having gone the short way, may read this parameter of the block where the ways meet.
    fn needs_after_skipping(&mut self, value: Value) -> bool {
        let Self { skip, function, graph, masks, .. } = *self;
        // Round a loop, what is known at the branch would be about the iteration before.
        if skip.idle.target <= skip.block {
            return true;
        }
        let mut given = self.given;
        for (parameter, argument) in function.assignments(&skip.idle) {
            if function[parameter].ty.width == Width::Bool && parameter != value {
                let differs = self.logic.xor(masks.of(parameter), masks.of(argument));
                let narrower = self.logic.select(differs, Formula::FALSE, given);
                given = self.logic.if_small(narrower).unwrap_or(given);
            }
        }
        Demand { function, graph, masks, logic: self.logic }.needs(value, given, LOOK_AHEAD)
    }

    /// Notes that `value` may also be `symbol`, and says whether that is news.
    fn widen(&mut self, value: Value, symbol: Symbol) -> bool {
        let widened = self.values.get(&value).map_or(symbol, |known| known.meet(symbol));
        self.values.insert(value, widened) != Some(widened)
    }

    /// What the value is in the idle lane as it reaches the branch.
    fn at_branch(&mut self, mut value: Value) -> Symbol {
        if self.function[value].ty.width == Width::Bool {
            return Symbol::Truth(self.logic.and(self.given, self.masks.of(value)));
        }
        while let Op::Select(condition, a, b) = self.function[value].op
            && let Some(truth) = self.logic.decide(self.given, self.masks.of(condition))
        {
            value = if truth { a } else { b };
        }
        Symbol::Same(value)
    }

    /// What `user` sees. A block behind the branch may run before the loop has come round to the definition.
    fn read(&mut self, value: Value, user: BlockId) -> Symbol {
        match self.values.get(&value).copied() {
            Some(anew) if self.graph.defining_block(value) <= self.skip.block && user > self.skip.block => {
                anew.meet(self.at_branch(value))
            }
            Some(anew) => anew,
            None => self.at_branch(value),
        }
    }

    fn evaluate(&mut self, value: Value, block: BlockId) -> Symbol {
        let op = self.function[value].op;
        let always = Symbol::Truth(self.given);
        let mut operands = Vec::new();
        op.for_each_operand(|operand| operands.push((operand, self.read(operand, block))));
        let symbols: Vec<Symbol> = operands.iter().map(|&(_, symbol)| symbol).collect();
        match (op, &symbols[..]) {
            (Op::Select(..), &[Symbol::FALSE, _, b]) => return b,
            (Op::Select(..), &[condition, a, b]) if condition == always || a == b => return a,
            (Op::Binary(Binary::And, ..), _) if symbols.contains(&Symbol::FALSE) => return Symbol::FALSE,
            (Op::Binary(Binary::Or, ..), _) if symbols.contains(&always) => return always,
            _ => {}
        }
        let truth = |wanted| match operands.iter().find(|&&(operand, _)| operand == wanted) {
            Some(&(_, Symbol::Truth(formula))) => Some(formula),
            _ => None,
        };
        if operands.iter().all(|&(operand, _)| truth(operand).is_some())
            && let Some(formula) =
                self.logic.of_operation(op, |operand| truth(operand).unwrap_or(Formula::FALSE))
        {
            return Symbol::Truth(self.logic.and(self.given, formula));
        }
        let is_repeated = op.is_pure()
            && !matches!(op, Op::Any(_))
            && self.graph.dominators.dominates(block, self.skip.block)
            && operands.iter().all(|&(operand, symbol)| symbol == self.at_branch(operand));
        if is_repeated { self.at_branch(value) } else { Symbol::Unknown }
    }
}
