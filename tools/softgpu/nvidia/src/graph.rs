//! A function's control flow and the uses of its values, with the small analyses that several passes share.

use std::collections::HashSet;

use softgpu_ir::{Binary, BlockId, Dominators, Function, Input, Op, Terminator, Value};

pub struct Graph {
    pub dominators: Dominators,
    predecessors: Vec<Vec<BlockId>>,
    homes: Vec<BlockId>,
    users: Vec<Vec<BlockId>>,
}

impl Graph {
    pub fn new(function: &Function) -> Self {
        let mut graph = Self {
            dominators: Dominators::new(function),
            predecessors: vec![Vec::new(); function.blocks.len()],
            homes: vec![BlockId::ENTRY; function.nodes.len()],
            users: vec![Vec::new(); function.nodes.len()],
        };
        for (id, block) in function.block_ids().zip(&function.blocks) {
            let mut note_use = |value: Value| {
                let users = &mut graph.users[value.index()];
                if users.last() != Some(&id) {
                    users.push(id);
                }
            };
            for &value in block.parameters.iter().chain(&block.body) {
                graph.homes[value.index()] = id;
                function[value].op.for_each_operand(&mut note_use);
            }
            if let Some(operand) = block.terminator.operand() {
                note_use(operand);
            }
            for edge in block.terminator.edges() {
                graph.predecessors[edge.target.index()].push(id);
                for &argument in &edge.arguments {
                    note_use(argument);
                }
            }
        }
        graph
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    /// The nearest branch conditions that a lane must have met, with their truth, to be in `block`.
    pub fn conditions(&self, function: &Function, block: BlockId) -> Vec<(Value, bool)> {
        const NEAREST: usize = 32;
        let above = std::iter::successors(Some(block), |&below| Some(self.dominators.parent(below)));
        let condition = |entered: BlockId| match self.predecessors(entered) {
            &[source] => match &function[source].terminator {
                Terminator::Branch { condition, taken, .. } => Some((*condition, taken.target == entered)),
                _ => None,
            },
            _ => None,
        };
        above.take(NEAREST).filter_map(condition).collect()
    }

    /// By block: how many loops it is in.
    pub fn loop_depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.predecessors.len()];
        for header in (0..depths.len() as u32).map(BlockId) {
            let mut members = HashSet::new();
            let mut pending = self.predecessors(header).to_vec();
            while let Some(block) = pending.pop() {
                if block >= header && members.insert(block) {
                    depths[block.index()] += 1;
                    pending.extend(self.predecessors(block));
                }
            }
        }
        depths
    }

    /// The block that defines a value.
    pub fn defining_block(&self, value: Value) -> BlockId {
        self.homes[value.index()]
    }

    /// The blocks that use a value.
    pub fn users(&self, value: Value) -> &[BlockId] {
        &self.users[value.index()]
    }
}

/// Whether each lane's result depends on nothing but its own operands, and not on which lane it is.
pub fn is_lane_wise(op: Op) -> bool {
    use Op::*;
    let is_float_only = matches!(op, Fma(..) | Directed(..) | Approximate(..));
    is_float_only || matches!(op, Unary(..) | Binary(..) | Compare(..) | Select(..) | Convert(..) | Pack(..))
}

/// If the same lane-wise operation makes all of these values, returns a list for each of its operands, with that operand
/// of every value.
pub fn operands_if_alike(function: &Function, values: &[Value]) -> Option<Vec<Vec<Value>>> {
    // The operation with each operand replaced by its width, so that two can be compared.
    let shape = |value: Value| {
        let mut op = function[value].op;
        op.for_each_operand_mut(|operand| *operand = Value(function[*operand].ty.width.bits()));
        op
    };
    if !is_lane_wise(shape(values[0])) || values.iter().any(|&value| shape(value) != shape(values[0])) {
        return None;
    }
    let mut operands: Vec<Vec<Value>> = Vec::new();
    function[values[0]].op.for_each_operand(|_| operands.push(Vec::new()));
    for &value in values {
        let mut lists = operands.iter_mut();
        function[value].op.for_each_operand(|operand| lists.next().expect("they are alike").push(operand));
    }
    Some(operands)
}

/// Whether this is how the lifter spells the work-item's number in its group.
pub fn is_item_number(function: &Function, value: Value) -> bool {
    let Op::Binary(Binary::Add, first, lane) = function[value].op else { return false };
    let Op::Binary(Binary::Shl, wave, count) = function[first].op else { return false };
    [wave, lane].map(|input| function[input].op) == [Input::WaveIndex, Input::LaneId].map(Op::Input)
        && function.constant(count) == Some(function.wave_size.lanes().ilog2().into())
}

/// Takes out of the blocks whatever no effect or branch depends on. Values keep their numbers.
pub fn remove_dead_code(function: &mut Function) {
    let live = function.live_values();
    let parameters: Vec<Vec<Value>> = function.blocks.iter().map(|block| block.parameters.clone()).collect();
    for block in &mut function.blocks {
        block.parameters.retain(|value| live[value.index()]);
        block.body.retain(|value| live[value.index()]);
        for edge in block.terminator.edges_mut() {
            let mut receivers = parameters[edge.target.index()].iter();
            edge.arguments.retain(|_| receivers.next().is_some_and(|parameter| live[parameter.index()]));
        }
    }
}
