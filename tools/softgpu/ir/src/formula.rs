//! Boolean formulas as reduced ordered decision diagrams, so that equal formulas are equal handles.
//! The builder and the executors reason about masks with them.

use rustc_hash::FxHashMap;

use crate::{Binary, Op, Unary, Value};

/// Formulas above this many nodes are given up on, which bounds the cost of each operation.
const MAX_NODES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Formula(u32);

impl Formula {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub fn constant(truth: bool) -> Self {
        Self(truth.into())
    }
}

/// `if atom { set } else { clear }`. Later values lie nearer the root, so extending a formula is cheap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Decision {
    pub atom: Option<Value>,
    pub set: Formula,
    pub clear: Formula,
}

pub struct Formulas {
    decisions: Vec<Decision>,
    unique: FxHashMap<Decision, Formula>,
    selections: FxHashMap<[Formula; 3], Formula>,
}

impl Default for Formulas {
    fn default() -> Self {
        Self::new()
    }
}

impl Formulas {
    pub fn new() -> Self {
        let leaves =
            [Formula::FALSE, Formula::TRUE].map(|leaf| Decision { atom: None, set: leaf, clear: leaf });
        Self { decisions: leaves.to_vec(), unique: FxHashMap::default(), selections: FxHashMap::default() }
    }

    /// A measure of the work done so far.
    pub fn effort(&self) -> usize {
        self.selections.len()
    }

    pub fn atom(&mut self, value: Value) -> Formula {
        self.intern(Decision { atom: Some(value), set: Formula::TRUE, clear: Formula::FALSE })
    }

    pub fn select(&mut self, condition: Formula, set: Formula, clear: Formula) -> Formula {
        match (condition, set, clear) {
            (Formula::TRUE, ..) => return set,
            (Formula::FALSE, ..) => return clear,
            (_, Formula::TRUE, Formula::FALSE) => return condition,
            _ if set == clear => return set,
            _ => {}
        }
        let operands = [condition, set, clear];
        if let Some(&known) = self.selections.get(&operands) {
            return known;
        }
        let atom = self.latest_atom(&operands);
        let [set, clear] = [true, false].map(|truth| {
            let [condition, set, clear] = operands.map(|operand| self.assuming(operand, atom, truth));
            self.select(condition, set, clear)
        });
        let result = self.intern(Decision { atom, set, clear });
        self.selections.insert(operands, result);
        result
    }

    pub fn not(&mut self, a: Formula) -> Formula {
        self.select(a, Formula::FALSE, Formula::TRUE)
    }

    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.select(a, b, Formula::FALSE)
    }

    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        self.select(a, Formula::TRUE, b)
    }

    pub fn xor(&mut self, a: Formula, b: Formula) -> Formula {
        let inverse = self.not(b);
        self.select(a, inverse, b)
    }

    /// The formula of a logical operation on `Bool`s, if it is small. `of` gives those of the operands.
    pub fn of_operation(&mut self, op: Op, of: impl Fn(Value) -> Formula) -> Option<Formula> {
        let formula = match op {
            Op::Constant(bits) => Formula::constant(bits != 0),
            Op::Undefined => Formula::FALSE,
            Op::Unary(Unary::Not, a) => self.not(of(a)),
            Op::Binary(Binary::And, a, b) => self.and(of(a), of(b)),
            Op::Binary(Binary::Or, a, b) => self.or(of(a), of(b)),
            Op::Binary(Binary::Xor, a, b) => self.xor(of(a), of(b)),
            Op::Select(condition, a, b) => self.select(of(condition), of(a), of(b)),
            _ => return None,
        };
        self.if_small(formula)
    }

    /// Whether `a` equals `b` wherever `given` holds.
    pub fn agree(&mut self, given: Formula, a: Formula, b: Formula) -> bool {
        self.and(given, a) == self.and(given, b)
    }

    /// The formula's truth, if `given` settles it.
    pub fn decide(&mut self, given: Formula, formula: Formula) -> Option<bool> {
        [true, false].into_iter().find(|&truth| self.agree(given, formula, Formula::constant(truth)))
    }

    /// True wherever some choice of the atoms that are `free` makes `formula` true.
    pub fn exists(&mut self, formula: Formula, free: &impl Fn(Value) -> bool) -> Formula {
        let mut results = FxHashMap::from_iter([Formula::FALSE, Formula::TRUE].map(|leaf| (leaf, leaf)));
        let mut nodes = self.nodes(formula, usize::MAX);
        nodes.sort();
        for node in nodes {
            let Decision { atom, set, clear } = self.root(node);
            let set = results[&set];
            let clear = results[&clear];
            let is_free = atom.is_some_and(free);
            results.insert(
                node,
                if is_free { self.or(set, clear) } else { self.intern(Decision { atom, set, clear }) },
            );
        }
        results[&formula]
    }

    /// Replaces each atom from `first` on by a formula, or with `None` by whichever truth makes the whole true.
    pub fn replace_from(
        &mut self,
        formula: Formula,
        first: Value,
        by: &impl Fn(Value) -> Option<Formula>,
    ) -> Formula {
        self.replace_once(formula, first, by, &mut FxHashMap::default())
    }

    fn replace_once(
        &mut self,
        formula: Formula,
        first: Value,
        by: &impl Fn(Value) -> Option<Formula>,
        done: &mut FxHashMap<Formula, Formula>,
    ) -> Formula {
        let root = self.root(formula);
        let Some(atom) = root.atom.filter(|&atom| atom >= first) else { return formula };
        if let Some(&known) = done.get(&formula) {
            return known;
        }
        let [set, clear] = [root.set, root.clear].map(|branch| self.replace_once(branch, first, by, done));
        let result = match by(atom) {
            Some(condition) => self.select(condition, set, clear),
            None => self.or(set, clear),
        };
        done.insert(formula, result);
        result
    }

    pub fn if_small(&self, formula: Formula) -> Option<Formula> {
        (self.nodes(formula, MAX_NODES + 1).len() <= MAX_NODES).then_some(formula)
    }

    /// The inner nodes under `formula`, or at least `enough` of them.
    fn nodes(&self, formula: Formula, enough: usize) -> Vec<Formula> {
        let mut found = Vec::new();
        let mut pending = vec![formula];
        while let Some(node) = pending.pop().filter(|_| found.len() < enough) {
            let root = self.root(node);
            if root.atom.is_some() && !found.contains(&node) {
                found.push(node);
                pending.extend([root.set, root.clear]);
            }
        }
        found
    }

    fn root(&self, formula: Formula) -> Decision {
        self.decisions[formula.0 as usize]
    }

    pub(crate) fn latest_atom(&self, formulas: &[Formula]) -> Option<Value> {
        formulas.iter().map(|&formula| self.root(formula).atom).max().flatten()
    }

    /// What is left of `formula` when `atom` has this truth. The formula must have no later atom.
    pub(crate) fn assuming(&self, formula: Formula, atom: Option<Value>, truth: bool) -> Formula {
        match self.root(formula) {
            root if root.atom != atom => formula,
            root if truth => root.set,
            root => root.clear,
        }
    }

    pub(crate) fn intern(&mut self, decision: Decision) -> Formula {
        if decision.set == decision.clear {
            return decision.set;
        }
        *self.unique.entry(decision).or_insert_with(|| {
            self.decisions.push(decision);
            Formula(self.decisions.len() as u32 - 1)
        })
    }
}
