//! Builds a function, simplifying each node as it is added and reusing any that is already at hand.

mod bits;
mod logic;
mod simplify;
mod val;

use rustc_hash::FxHashMap;

use crate::formula::Formula;
use crate::*;
use logic::Logic;
pub use val::{Arg, Builder, Val};

/// What the builder knows of a node.
#[derive(Clone, Copy)]
struct Facts {
    home: BlockId,
    /// The bits that may be set.
    possible: u64,
    /// For a `Bool`, once somebody has asked.
    formula: Option<Formula>,
}

pub struct Graph {
    pub function: Function,
    /// Integer operations on floats whose results are discarded where the float is a NaN.
    nan_blind: Vec<Value>,
    facts: Vec<Facts>,
    dominators: Dominators,
    /// Where new nodes go.
    pub block: BlockId,
    pub offset: u32,
    constants: FxHashMap<(Width, Op), Value>,
    computed: FxHashMap<Op, Value>,
    logic: Logic,
    by_formula: FxHashMap<Formula, Value>,
}

impl Graph {
    fn new(wave_size: WaveSize, blocks: usize, dominators: Dominators) -> Self {
        let empty = Block { parameters: Vec::new(), body: Vec::new(), terminator: Terminator::End };
        Self {
            function: Function { wave_size, nodes: Vec::new(), blocks: vec![empty; blocks] },
            nan_blind: Vec::new(),
            facts: Vec::new(),
            dominators,
            block: BlockId::ENTRY,
            offset: 0,
            constants: FxHashMap::default(),
            computed: FxHashMap::default(),
            logic: Logic::default(),
            by_formula: FxHashMap::default(),
        }
    }

    fn op(&self, value: Value) -> Op {
        self.function[value].op
    }

    fn width(&self, value: Value) -> Width {
        self.function[value].ty.width
    }

    fn possible(&self, value: Value) -> u64 {
        self.facts[value.index()].possible
    }

    fn is_available(&self, value: Value) -> bool {
        self.dominators.dominates(self.facts[value.index()].home, self.block)
    }

    fn push(&mut self, op: Op, ty: Type) -> Value {
        let home = if matches!(op, Op::Constant(_) | Op::Undefined | Op::Input(_)) {
            BlockId::ENTRY
        } else {
            self.block
        };
        self.facts.push(Facts { home, possible: self.possible_bits(op, ty.width), formula: None });
        let value = self.function.push(Node { op, ty, offset: self.offset });
        let block = &mut self.function[home];
        if op == Op::Parameter { &mut block.parameters } else { &mut block.body }.push(value);
        value
    }

    /// A constant or an undefined value.
    fn leaf(&mut self, width: Width, op: Op) -> Value {
        if let Some(&value) = self.constants.get(&(width, op)) {
            return value;
        }
        let value = self.push(op, Type::uniform(width));
        self.constants.insert((width, op), value);
        value
    }

    fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.leaf(width, Op::Constant(bits & width.ones()))
    }

    fn add(&mut self, op: Op) -> Value {
        let ty = self.function.result_type(op).expect("leaves and parameters have their own constructors");
        if !op.is_pure() {
            return self.push(op, ty);
        }
        if let Some(bits) = self.fold(op, ty.width) {
            return self.constant(ty.width, bits);
        }
        if let Some(&value) = self.computed.get(&op).filter(|&&value| self.is_available(value)) {
            return value;
        }
        let value = self.simplify(op, ty).unwrap_or_else(|| self.add_irreducible(op, ty));
        self.computed.insert(op, value);
        value
    }

    fn add_irreducible(&mut self, op: Op, ty: Type) -> Value {
        let formula = match op {
            _ if ty.width != Width::Bool => None,
            Op::Binary(op, a, b) => self.combine(op, a, b),
            Op::Unary(_, a) => {
                let a = self.formula(a);
                self.logic.combine(Binary::Xor, a, Formula::TRUE)
            }
            _ => None,
        };
        let Some(formula) = formula else {
            let pointless = !matches!(op, Op::Input(_)) && self.possible_bits(op, ty.width) == 0;
            return if pointless { self.constant(ty.width, 0) } else { self.push(op, ty) };
        };
        if let Formula::FALSE | Formula::TRUE = formula {
            return self.constant(Width::Bool, (formula == Formula::TRUE).into());
        }
        let usable =
            |&value: &Value| self.is_available(value) && (ty.per_lane || !self.function[value].ty.per_lane);
        self.by_formula.get(&formula).copied().filter(usable).unwrap_or_else(|| {
            let value = self.push(op, ty);
            self.name(value, formula)
        })
    }

    fn name(&mut self, value: Value, formula: Formula) -> Value {
        self.facts[value.index()].formula = Some(formula);
        self.by_formula.insert(formula, value);
        value
    }

    fn formula(&mut self, value: Value) -> Formula {
        match (self.facts[value.index()].formula, self.op(value)) {
            (Some(formula), _) => formula,
            (_, Op::Constant(0)) => Formula::FALSE,
            (_, Op::Constant(_)) => Formula::TRUE,
            _ => {
                let atom = self.logic.atom();
                self.name(value, atom);
                atom
            }
        }
    }

    fn combine(&mut self, op: Binary, a: Value, b: Value) -> Option<Formula> {
        let a = self.formula(a);
        let b = self.formula(b);
        self.logic.combine(op, a, b)
    }

    /// What `condition` is in every lane of `lanes`, if that is known.
    fn decided(&mut self, condition: Value, lanes: Value) -> Option<bool> {
        let both = self.combine(Binary::And, lanes, condition)?;
        if both == self.formula(lanes) { Some(true) } else { (both == Formula::FALSE).then_some(false) }
    }

    /// A value that equals `value` in `lanes`, without the selections that make no difference there.
    fn within(&mut self, mut value: Value, lanes: Value) -> Value {
        while let Op::Select(condition, a, b) = self.op(value) {
            match self.decided(condition, lanes) {
                Some(holds) => value = if holds { a } else { b },
                None => break,
            }
        }
        value
    }
}
