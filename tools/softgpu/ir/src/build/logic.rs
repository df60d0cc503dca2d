//! Boolean reasoning about masks, by binary decision diagrams.
//!
//! Compilers express nested control flow as and, or and xor on EXEC. Diagrams are canonical, so they
//! show that EXEC is back to an earlier value, or lies within the mask that a register was written under.

use rustc_hash::FxHashMap;

use crate::formula::{Decision, Formula, Formulas};
use crate::{Binary, Value};

/// [`Formulas`] with a bound on the work of each operation. Atoms are numbered as they are asked for.
#[derive(Default)]
pub struct Logic {
    formulas: Formulas,
    combined: FxHashMap<(Binary, Formula, Formula), Formula>,
    atoms: u32,
}

/// Diagrams can grow exponentially; a question that takes more steps than this goes unanswered.
const STEP_LIMIT: u32 = 96;

impl Logic {
    /// A formula about which nothing is known.
    pub fn atom(&mut self) -> Formula {
        self.atoms += 1;
        self.formulas.atom(Value(self.atoms))
    }

    /// `op` is `And`, `Or` or `Xor`.
    pub fn combine(&mut self, op: Binary, a: Formula, b: Formula) -> Option<Formula> {
        self.apply(op, a, b, &mut { STEP_LIMIT })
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
        let atom = self.formulas.latest_atom(&[a, b]);
        let mut case = |truth| {
            let [a, b] = [a, b].map(|operand| self.formulas.assuming(operand, atom, truth));
            self.apply(op, a, b, steps)
        };
        let clear = case(false)?;
        let set = case(true)?;
        let result = self.formulas.intern(Decision { atom, set, clear });
        self.combined.insert((op, a, b), result);
        Some(result)
    }
}
