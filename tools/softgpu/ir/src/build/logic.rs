//! Boolean reasoning about masks, by binary decision diagrams.
//!
//! Compilers express nested control flow as and, or and xor on EXEC. Diagrams are canonical, so they
//! show that EXEC is back to an earlier value, or lies within the mask that a register was written under.

use rustc_hash::FxHashMap;

use crate::Binary;

/// A Boolean function of atoms. Equal functions are equal formulas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Formula(u32);

impl Formula {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    /// Later atoms lie nearer the root, so adding a condition to a mask takes one step.
    atom: u32,
    unset: Formula,
    set: Formula,
}

pub struct Logic {
    decisions: Vec<Decision>,
    unique: FxHashMap<Decision, Formula>,
    combined: FxHashMap<(Binary, Formula, Formula), Formula>,
    atoms: u32,
}

/// Diagrams can grow exponentially; a question that takes more steps than this goes unanswered.
const STEP_LIMIT: u32 = 96;

impl Logic {
    pub fn new() -> Self {
        let leaf = |value| Decision { atom: 0, unset: value, set: value };
        let decisions = vec![leaf(Formula::FALSE), leaf(Formula::TRUE)];
        Self { decisions, unique: FxHashMap::default(), combined: FxHashMap::default(), atoms: 0 }
    }

    /// A formula about which nothing is known.
    pub fn atom(&mut self) -> Formula {
        self.atoms += 1;
        self.decide(Decision { atom: self.atoms, unset: Formula::FALSE, set: Formula::TRUE })
    }

    /// `op` is `And`, `Or` or `Xor`.
    pub fn combine(&mut self, op: Binary, a: Formula, b: Formula) -> Option<Formula> {
        self.apply(op, a, b, &mut { STEP_LIMIT })
    }

    fn decide(&mut self, decision: Decision) -> Formula {
        if decision.unset == decision.set {
            return decision.set;
        }
        *self.unique.entry(decision).or_insert_with(|| {
            self.decisions.push(decision);
            Formula(self.decisions.len() as u32 - 1)
        })
    }

    fn apply(&mut self, op: Binary, a: Formula, b: Formula, steps: &mut u32) -> Option<Formula> {
        let (a, b) = (a.min(b), a.max(b));
        match (op, a) {
            (Binary::Xor, _) if a == b => return Some(Formula::FALSE),
            (Binary::And, Formula::FALSE) | (Binary::Or, Formula::TRUE) => return Some(a),
            (Binary::And, Formula::TRUE) | (_, Formula::FALSE) => return Some(b),
            _ if a == b => return Some(a),
            _ => {}
        }
        if let Some(&known) = self.combined.get(&(op, a, b)) {
            return Some(known);
        }
        *steps = steps.checked_sub(1)?;
        let (x, y) = (self.decisions[a.0 as usize], self.decisions[b.0 as usize]);
        let atom = x.atom.max(y.atom);
        let cases =
            |whole, root: Decision| if root.atom == atom { (root.unset, root.set) } else { (whole, whole) };
        let (x, y) = (cases(a, x), cases(b, y));
        let decision =
            Decision { atom, unset: self.apply(op, x.0, y.0, steps)?, set: self.apply(op, x.1, y.1, steps)? };
        let result = self.decide(decision);
        self.combined.insert((op, a, b), result);
        Some(result)
    }
}
