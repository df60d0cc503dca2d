//! Makes the bits of computed NaNs the same on every executor.
//!
//! Testing each result would halve the speed of float code. A NaN that only feeds more arithmetic
//! cannot be told from another, so the test goes where bits are stored or used as an integer.

use crate::*;

fn reads_floats(op: Op) -> bool {
    use {Binary::*, Compare::*, Convert::*, Unary::*};
    match op {
        Op::Unary(op, _) => matches!(op, FSqrt | FFloor | FCeil | FTrunc | FRoundEven),
        Op::Binary(op, ..) => matches!(op, FAdd | FSub | FMul | FDiv | FMin | FMax),
        Op::Compare(op, ..) => matches!(op, FEq | FNe | FLt | FLe | FUnordered),
        Op::Convert(op, _) => {
            matches!(op, F32ToF16 | F32ToF64 | F64ToF32 | F32ToI32 | F32ToU32 | F64ToI32 | F64ToU32)
        }
        Op::Fma(..) | Op::Directed(..) => true,
        _ => false,
    }
}

fn may_make_nan(op: Op) -> bool {
    match op {
        Op::Convert(op, _) => matches!(op, Convert::F16ToF32 | Convert::F32ToF64 | Convert::F64ToF32),
        Op::Compare(..) => false,
        _ => reads_floats(op),
    }
}

fn makes_half(op: Op) -> bool {
    matches!(op, Op::Convert(Convert::F32ToF16, _))
}

/// Whether the operation hands on an operand's payload, which matters only if its own does.
fn forwards(op: Op) -> bool {
    matches!(op, Op::Parameter | Op::Select(..) | Op::Shuffle(..) | Op::Unary(Unary::FNeg | Unary::FAbs, _))
}

struct Flow<'a> {
    function: &'a Function,
    incoming: Vec<Vec<Value>>,
}

impl Flow<'_> {
    /// The values that a parameter, a selection or a shuffle chooses among.
    fn choices(&self, value: Value) -> impl Iterator<Item = Value> {
        let arms = match self.function[value].op {
            Op::Select(_, a, b) => Some([a, b]),
            Op::Shuffle(source, _) => Some([source; 2]),
            _ => None,
        };
        arms.into_iter().flatten().chain(self.incoming[value.index()].iter().copied())
    }

    fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.function.nodes.len() as u32).map(Value)
    }

    /// Marks the seeds and every choice among marked values.
    fn spread(&self, seed: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut marked: Vec<bool> = self.function.nodes.iter().map(seed).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for value in self.values() {
                if !marked[value.index()] && self.choices(value).any(|choice| marked[choice.index()]) {
                    marked[value.index()] = true;
                    changed = true;
                }
            }
        }
        marked
    }

    /// The values whose every NaN is a computed one. One test after a loop serves its whole sum.
    fn loose(&self) -> Vec<bool> {
        let computed = self.spread(|node| may_make_nan(node.op));
        let exact = self.spread(|node| match node.op {
            Op::Constant(bits) => eval::compare(Compare::FUnordered, node.ty.width, bits, bits),
            Op::Parameter | Op::Select(..) | Op::Shuffle(..) | Op::Undefined => false,
            op => !may_make_nan(op),
        });
        let loose = |value: Value| computed[value.index()] && !exact[value.index()];
        self.values().map(|value| loose(value) || makes_half(self.function[value].op)).collect()
    }

    /// The operations that must be given exact bits.
    fn strict(&self, loose: &[bool], blind: &[Value]) -> Vec<bool> {
        let op = |value: Value| self.function[value].op;
        let mut strict = vec![false; loose.len()];
        let mut exempt = strict.clone();
        blind.iter().for_each(|value| exempt[value.index()] = true);
        let mut pending: Vec<_> = self
            .values()
            .filter(|&value| !exempt[value.index()] && !reads_floats(op(value)) && !forwards(op(value)))
            .collect();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut strict[value.index()], true) {
                let mut reach = |operand: Value| {
                    pending.extend((forwards(op(operand)) && !loose[operand.index()]).then_some(operand))
                };
                op(value).for_each_operand(&mut reach);
                self.incoming[value.index()].iter().copied().for_each(reach);
            }
        }
        strict
    }
}

/// Appends the nodes that make `value` canonical to `body`, and returns the last.
fn canonical(function: &mut Function, body: &mut Vec<Value>, constants: [Value; 3], value: Value) -> Value {
    let Node { op, ty, offset } = function[value];
    let [nan_16, nan_32, nan_64] = constants;
    let (tested, nan) = match op {
        Op::Convert(Convert::F32ToF16, single) => (single, nan_16),
        _ => (value, if ty.width == Width::B32 { nan_32 } else { nan_64 }),
    };
    let flag = Type { width: Width::Bool, ..ty };
    let test = function.push(Node { op: Op::Compare(Compare::FUnordered, tested, tested), ty: flag, offset });
    let exact = function.push(Node { op: Op::Select(test, nan, value), ty, offset });
    body.extend([test, exact]);
    exact
}

/// Leaves dead nodes behind.
pub fn canonicalize_nans(function: &mut Function, blind: &[Value]) {
    let flow = Flow { function, incoming: function.arguments_by_parameter() };
    let loose = flow.loose();
    let strict = flow.strict(&loose, blind);
    let mut exact: Vec<Value> = flow.values().collect();

    let constants = [(eval::NAN_16, Width::B32), (eval::NAN_32, Width::B32), (eval::NAN_64, Width::B64)].map(
        |(bits, width)| function.push(Node { op: Op::Constant(bits), ty: Type::uniform(width), offset: 0 }),
    );
    for id in function.block_ids() {
        let mut body = if id == BlockId::ENTRY { constants.to_vec() } else { Vec::new() };
        for value in [function[id].parameters.clone(), std::mem::take(&mut function[id].body)].concat() {
            if strict[value.index()] {
                function[value].op.for_each_operand_mut(|operand| *operand = exact[operand.index()]);
            }
            if function[value].op != Op::Parameter {
                body.push(value);
            }
            if loose[value.index()] {
                exact[value.index()] = canonical(function, &mut body, constants, value);
            }
        }
        let mut terminator = function[id].terminator.clone();
        for edge in terminator.edges_mut() {
            for (argument, parameter) in edge.arguments.iter_mut().zip(&function[edge.target].parameters) {
                if strict[parameter.index()] {
                    *argument = exact[argument.index()];
                }
            }
        }
        function[id].body = body;
        function[id].terminator = terminator;
    }
}
