//! Whether a lane has any use for a value.
//!
//! A lane that is about to leave a loop needs nothing that only the next iteration reads, such as the counter.

use softgpu_ir::formula::{Formula, Formulas};
use softgpu_ir::{BlockId, Function, Op, Value};

use super::masks::Masks;
use crate::graph::Graph;

/// How many operations a value is followed through before it counts as needed.
pub const LOOK_AHEAD: u32 = 4;

pub struct Demand<'a> {
    pub function: &'a Function,
    pub graph: &'a Graph,
    pub masks: &'a Masks,
    pub logic: &'a mut Formulas,
}

impl Demand<'_> {
    /// Whether a lane of which `given` holds may need `value`.
    pub fn needs(&mut self, value: Value, given: Formula, depth: u32) -> bool {
        self.graph.users(value).iter().any(|&block| self.needs_in(value, block, given, depth))
    }

    fn needs_in(&mut self, value: Value, block: BlockId, given: Formula, depth: u32) -> bool {
        let function = self.function;
        let masks = self.masks;
        let given = self.logic.and(given, masks.within(block));
        if given == Formula::FALSE {
            return false;
        }
        let terminator = &function[block].terminator;
        let is_passed_on = terminator.edges().filter(|edge| edge.arguments.contains(&value)).any(|edge| {
            let taken = masks.along(function, self.logic, block, edge);
            self.logic.and(given, taken) != Formula::FALSE
        });
        if is_passed_on || terminator.operand() == Some(value) || depth == 0 {
            return true;
        }
        function[block].body.iter().any(|&user| {
            let op = function[user].op;
            let mut uses = 0;
            op.for_each_operand(|operand| uses += u32::from(operand == value));
            let only_if = match op {
                _ if uses == 0 => return false,
                Op::Ballot(_) | Op::Any(_) | Op::Shuffle(..) | Op::Product(..) => return true,
                Op::Select(condition, a, _) if uses == 1 && a == value => masks.of(condition),
                Op::Select(condition, _, b) if uses == 1 && b == value => self.logic.not(masks.of(condition)),
                _ if op.is_pure() => Formula::TRUE,
                _ => return true,
            };
            let given = self.logic.and(given, only_if);
            self.needs(user, given, depth - 1)
        })
    }
}
