//! Finds the per-lane values that are the same in all lanes.
//!
//! AMD's compiler takes a wave's number in its group for per-lane, and so handles a loop over it with EXEC. The
//! lifter sees through that in straight code, but not round a loop.

use softgpu_ir::{Binary, Compare, Function, Op, Value};

use crate::graph::{is_item_number, is_lane_wise};

pub fn mark_uniform_values(function: &mut Function) {
    let mut varying = Vec::new();
    for value in all_values(function) {
        if follows_operands(function, value) || tells_waves_apart(function, function[value].op) {
            function[value].ty.per_lane = false;
        } else if function[value].ty.per_lane {
            varying.push(value);
        }
    }
    spread_per_lane(function, varying);
    for value in function.body_values().collect::<Vec<Value>>() {
        if let Op::Any(mask) = function[value].op
            && !function[mask].ty.per_lane
        {
            // A vote on a uniform mask is the mask, and the IR has no operation that merely copies.
            function[value].op = Op::Binary(Binary::And, mask, mask);
        }
    }
}

/// Makes per-lane whatever is computed from these values, which are so already.
pub fn spread_per_lane(function: &mut Function, mut varying: Vec<Value>) {
    let arguments = function.arguments_by_parameter();
    let mut dependants = vec![Vec::new(); function.nodes.len()];
    for value in all_values(function).into_iter().filter(|&value| follows_operands(function, value)) {
        function[value].op.for_each_operand(|operand| dependants[operand.index()].push(value));
        for argument in &arguments[value.index()] {
            dependants[argument.index()].push(value);
        }
    }
    while let Some(value) = varying.pop() {
        for &dependant in &dependants[value.index()] {
            if !function[dependant].ty.per_lane {
                function[dependant].ty.per_lane = true;
                varying.push(dependant);
            }
        }
    }
}

fn all_values(function: &Function) -> Vec<Value> {
    function.blocks.iter().flat_map(|block| block.parameters.iter().chain(&block.body)).copied().collect()
}

/// Whether the value is per-lane exactly when something that it comes from is.
fn follows_operands(function: &Function, value: Value) -> bool {
    let op = function[value].op;
    op == Op::Parameter || (is_lane_wise(op) && !tells_waves_apart(function, op))
}

/// Whether `op` compares the work-item's number with a limit that lies between two waves.
fn tells_waves_apart(function: &Function, op: Op) -> bool {
    let (lesser, greater, is_strict) = match op {
        Op::Compare(Compare::ULt | Compare::SLt, a, b) => (a, b, true),
        Op::Compare(Compare::ULe | Compare::SLe, a, b) => (a, b, false),
        _ => return false,
    };
    let first_beyond = match (function.constant(lesser), function.constant(greater)) {
        (_, Some(limit)) if is_item_number(function, lesser) => limit + u64::from(!is_strict),
        (Some(limit), _) if is_item_number(function, greater) => limit + u64::from(is_strict),
        _ => return false,
    };
    first_beyond.is_multiple_of(function.wave_size.lanes().into())
}
