//! Gives every branch on a vote the one form `Any(mask)`.
//!
//! The lifter moves uniform terms out of a vote, as in `Any(mask) & u`. Here they go back in, since a
//! thread needs its own bit of the whole condition.

use softgpu_ir::{Binary, BlockId, Function, Node, Op, Terminator, Type, Unary, Value};

pub fn gather_votes(function: &mut Function) {
    for block in function.block_ids() {
        if let Terminator::Branch { condition, .. } = function[block].terminator
            && let Some((mask, if_any)) = as_mask(function, block, condition)
        {
            let any = append(function, block, Op::Any(mask), Type::BOOL);
            if let Terminator::Branch { condition, taken, not_taken } = &mut function[block].terminator {
                *condition = any;
                if !if_any {
                    std::mem::swap(taken, not_taken);
                }
            }
        }
    }
}

/// A mask, and whether `condition` holds when some lane of it is set or when none is.
fn as_mask(function: &mut Function, block: BlockId, condition: Value) -> Option<(Value, bool)> {
    match function[condition].op {
        Op::Any(mask) => Some((mask, true)),
        Op::Unary(Unary::Not, inner) => as_mask(function, block, inner).map(|(mask, if_any)| (mask, !if_any)),
        Op::Binary(op @ (Binary::And | Binary::Or), a, b) => {
            // Either side may be the vote. The later value is tried first.
            let mut sides = [(a.max(b), a.min(b)), (a.min(b), a.max(b))].into_iter();
            let ((mask, if_any), mut other) =
                sides.find_map(|(vote, other)| Some((as_mask(function, block, vote)?, other)))?;
            let mut op = op;
            // By De Morgan's laws, `!Any(mask) & other` is `!Any(mask | !other)`.
            if !if_any {
                op = if op == Binary::And { Binary::Or } else { Binary::And };
                other = append(function, block, Op::Unary(Unary::Not, other), Type::BOOL);
            }
            Some((append(function, block, Op::Binary(op, mask, other), Type::MASK), if_any))
        }
        _ => None,
    }
}

pub fn append(function: &mut Function, block: BlockId, op: Op, ty: Type) -> Value {
    let value = function.push(Node { op, ty, offset: 0 });
    function[block].body.push(value);
    value
}
