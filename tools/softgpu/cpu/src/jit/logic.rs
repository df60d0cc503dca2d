//! Boolean functions as reduced, ordered decision diagrams. Variables with higher numbers are tested first.

use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Formula(u32);

pub const NEVER: Formula = Formula(0);
pub const ALWAYS: Formula = Formula(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Test {
    /// Zero in the two constants.
    variable: u32,
    yes: Formula,
    no: Formula,
}

pub struct Logic {
    tests: Vec<Test>,
    known: HashMap<Test, Formula>,
    choices: HashMap<[Formula; 3], Formula>,
}

impl Logic {
    pub fn new() -> Self {
        let tests = [NEVER, ALWAYS].map(|constant| Test { variable: 0, yes: constant, no: constant }).into();
        Self { tests, known: HashMap::new(), choices: HashMap::new() }
    }

    /// A measure of the work done so far.
    pub fn effort(&self) -> usize {
        self.choices.len()
    }

    fn top(&self, formula: Formula) -> Test {
        self.tests[formula.0 as usize]
    }

    fn test(&mut self, test: Test) -> Formula {
        if test.yes == test.no {
            return test.yes;
        }
        *self.known.entry(test).or_insert_with(|| {
            self.tests.push(test);
            Formula(self.tests.len() as u32 - 1)
        })
    }

    /// Variables are numbered from 1.
    pub fn variable(&mut self, variable: u32) -> Formula {
        self.test(Test { variable, yes: ALWAYS, no: NEVER })
    }

    pub fn choose(&mut self, condition: Formula, yes: Formula, no: Formula) -> Formula {
        match (condition, yes, no) {
            (ALWAYS, ..) => return yes,
            (NEVER, ..) => return no,
            (_, ALWAYS, NEVER) => return condition,
            _ if yes == no => return yes,
            _ => {}
        }
        let operands = [condition, yes, no];
        if let Some(&known) = self.choices.get(&operands) {
            return known;
        }
        let variable = operands.iter().fold(0, |highest, &operand| highest.max(self.top(operand).variable));
        let [yes, no] = [true, false].map(|set| {
            let [condition, yes, no] = operands.map(|operand| match self.top(operand) {
                test if test.variable != variable => operand,
                test if set => test.yes,
                test => test.no,
            });
            self.choose(condition, yes, no)
        });
        let result = self.test(Test { variable, yes, no });
        self.choices.insert(operands, result);
        result
    }

    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a, b, NEVER)
    }

    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        if a == b { a } else { self.choose(a, ALWAYS, b) }
    }

    pub fn not(&mut self, a: Formula) -> Formula {
        self.choose(a, NEVER, ALWAYS)
    }

    /// Whether the formula has more than `limit` tests.
    pub fn exceeds(&self, formula: Formula, limit: usize) -> bool {
        let (mut seen, mut next) = (vec![NEVER, ALWAYS], vec![formula]);
        while let Some(formula) = next.pop().filter(|_| seen.len() <= limit) {
            if !seen.contains(&formula) {
                seen.push(formula);
                next.extend([self.top(formula).yes, self.top(formula).no]);
            }
        }
        seen.len() > limit
    }

    /// Replaces each variable from `first` on by a formula, or with `None` by whichever value makes the whole true.
    pub fn replace(&mut self, formula: Formula, first: u32, by: &impl Fn(u32) -> Option<Formula>) -> Formula {
        self.replace_once(formula, first, by, &mut HashMap::new())
    }

    fn replace_once(
        &mut self,
        formula: Formula,
        first: u32,
        by: &impl Fn(u32) -> Option<Formula>,
        done: &mut HashMap<Formula, Formula>,
    ) -> Formula {
        let test = self.top(formula);
        if test.variable < first {
            return formula;
        }
        if let Some(&known) = done.get(&formula) {
            return known;
        }
        let [yes, no] = [test.yes, test.no].map(|branch| self.replace_once(branch, first, by, done));
        let result = match by(test.variable) {
            Some(condition) => self.choose(condition, yes, no),
            None => self.or(yes, no),
        };
        done.insert(formula, result);
        result
    }
}
