//! Finds the multiply-adds of a register-blocked matrix product, and does them tile by tile.
//!
//! A GPU's compiler unrolls such a product into thousands of instructions. As straight code they would be fetched
//! from beyond the host's instruction cache, at a third of the rate at which it can multiply.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use softgpu_ir::{BlockId, Function, Op, Value, Width};

use super::Lowering;
use super::forms::Forms;
use super::matrices::KeptFactors;
use crate::jit::direct::graph::{Graph, Id, Instruction};
use crate::jit::direct::x86::{Vex, op};
use crate::product::tiles::{COLUMNS, ROWS, Rows, Tiles, VECTOR_BYTES};
use crate::schedule::WORKSPACE_BYTES;

/// Less than this is as fast in straight code.
const LEAST_DEPTH: usize = 4;
const LEAST_CHAINS: usize = 16;

/// Chains of equally many multiply-adds in one block. Each but the last of a chain only feeds the next.
pub struct Chains {
    chains: Vec<Vec<Value>>,
    /// After this value all their operands are there, and none of their results has been used.
    pub due_after: Value,
}

impl Chains {
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.chains.iter().flatten().copied()
    }
}

fn operands(function: &Function, value: Value) -> [Value; 3] {
    let Op::Fma(a, b, addend) = function[value].op else { unreachable!("a chain has only multiply-adds") };
    [a, b, addend]
}

pub fn find_chains(function: &Function, block: BlockId, uses: &[u32]) -> Vec<Chains> {
    let body = &function[block].body;
    let mut by_last = BTreeMap::<Value, Vec<Value>>::new();
    for &value in body.iter().filter(|&&value| function[value].ty.per_lane) {
        if let Op::Fma(.., addend) = function[value].op {
            let earlier = if uses[addend.index()] == 1 { by_last.remove(&addend) } else { None };
            let mut chain = earlier.unwrap_or_default();
            chain.push(value);
            by_last.insert(value, chain);
        }
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (last, chain) in by_last {
        alike.entry((chain.len(), function[last].ty.width)).or_default().push(chain);
    }
    let worthwhile =
        alike.into_values().filter(|chains| chains.len() >= LEAST_CHAINS && chains[0].len() >= LEAST_DEPTH);
    worthwhile
        .filter_map(|chains| Some(Chains { due_after: due_after(function, body, &chains)?, chains }))
        .collect()
}

fn due_after(function: &Function, body: &[Value], chains: &[Vec<Value>]) -> Option<Value> {
    let members: FxHashSet<_> = chains.iter().flatten().copied().collect();
    let mut inputs: FxHashSet<_> = chains.iter().map(|chain| operands(function, chain[0])[2]).collect();
    for &member in &members {
        inputs.extend(&operands(function, member)[..2]);
    }
    // A multiply-add may belong to other chains, and then comes later than its place.
    if inputs.iter().any(|&input| matches!(function[input].op, Op::Fma(..)) && body.contains(&input)) {
        return None;
    }
    let first = body.iter().position(|value| members.contains(value))?;
    let due = body.iter().rposition(|value| inputs.contains(value)).map_or(first, |last| last.max(first));
    let mut is_used_early = false;
    for &value in body[..=due].iter().filter(|value| !members.contains(value)) {
        function[value].op.for_each_operand(|operand| is_used_early |= members.contains(&operand));
    }
    (!is_used_early).then_some(body[due])
}

/// One vector of a chain's result.
struct Sum {
    addend: Id,
    /// For each step.
    factors: Vec<[Id; 2]>,
}

/// A row of one matrix, or a column of the other.
#[derive(Default)]
struct Line {
    /// For each step.
    factors: Vec<Id>,
    /// The lines that it is multiplied by, each with the number of their sum.
    crossings: BTreeMap<usize, usize>,
}

/// `None` unless each sum is the product of two lines. A line is known by the sums that share its factors.
fn find_lines(sums: &[Sum]) -> Option<Vec<Line>> {
    let mut lines = Vec::<Line>::new();
    let mut by_sharers = FxHashMap::<Vec<usize>, usize>::default();
    for step in 0..sums[0].factors.len() {
        let mut sharers = BTreeMap::<Id, Vec<usize>>::new();
        for (index, sum) in sums.iter().enumerate() {
            for factor in sum.factors[step] {
                sharers.entry(factor).or_default().push(index);
            }
        }
        for (factor, sharers) in sharers {
            let line = *by_sharers.entry(sharers).or_insert_with(|| {
                lines.push(Line::default());
                lines.len() - 1
            });
            if lines[line].factors.len() != step {
                return None;
            }
            lines[line].factors.push(factor);
        }
    }
    let by_first: FxHashMap<_, _> =
        lines.iter().enumerate().map(|(index, line)| (line.factors[0], index)).collect();
    for (index, sum) in sums.iter().enumerate() {
        let [a, b] = sum.factors[0].map(|factor| by_first[&factor]);
        for (line, other) in [(a, b), (b, a)] {
            if lines[line].crossings.insert(other, index).is_some() {
                return None;
            }
        }
    }
    Some(lines)
}

/// The lines that are its rows, and those that are its columns. Each row crosses each column.
type Rectangle = [Vec<usize>; 2];

/// `None` unless the sums fill rectangles.
fn find_rectangles(lines: &[Line]) -> Option<Vec<Rectangle>> {
    let crossing = |line: usize| lines[line].crossings.keys().copied().collect::<Vec<_>>();
    let mut is_done = vec![false; lines.len()];
    let mut rectangles = Vec::new();
    while let Some(first) = is_done.iter().position(|&is_done| !is_done) {
        let columns = crossing(first);
        let rows = crossing(columns[0]);
        if rows.iter().any(|&row| crossing(row) != columns)
            || columns.iter().any(|&column| crossing(column) != rows)
        {
            return None;
        }
        rows.iter().chain(&columns).for_each(|&line| is_done[line] = true);
        rectangles.push([rows, columns]);
    }
    Some(rectangles)
}

/// Turns each rectangle so that whole tiles fill it and its rows are fit, if that can be done.
fn orient(rectangles: &[Rectangle], is_fit: impl Fn(usize) -> bool) -> Option<Vec<Rectangle>> {
    let suits = |[rows, columns]: &Rectangle| {
        rows.len().is_multiple_of(ROWS)
            && columns.len().is_multiple_of(COLUMNS)
            && rows.iter().all(|&row| is_fit(row))
    };
    let orient =
        |[a, b]: &Rectangle| [[a.clone(), b.clone()], [b.clone(), a.clone()]].into_iter().find(suits);
    rectangles.iter().map(orient).collect()
}

fn is_one_word(graph: &Graph, id: Id) -> bool {
    matches!(
        graph[id].instruction,
        Instruction::Vector(op::PBROADCASTD, _) | Instruction::VectorLoad(op::PBROADCASTD, ..)
    )
}

/// How the sums are to be computed.
struct Plan {
    tiles: Tiles,
    /// Each factor, its place in the workspace, and the instruction that puts it there.
    stores: Vec<(Id, usize, Vex)>,
    /// The bytes of the workspace that they take.
    end: usize,
    /// The numbers of the sums, tile by tile.
    order: Vec<usize>,
}

impl Plan {
    fn new(graph: &Graph, sums: &[Sum], width: Width) -> Option<Self> {
        let lines = find_lines(sums)?;
        let rectangles = find_rectangles(&lines)?;
        let has_words =
            |line: usize| width == Width::B32 && lines[line].factors.iter().all(|&id| is_one_word(graph, id));
        let (rows, row_distance, rectangles) = match (orient(&rectangles, has_words), width) {
            (Some(rectangles), _) => (Rows::OneSingle, size_of::<f32>(), rectangles),
            (None, Width::B64) => (Rows::Doubles, VECTOR_BYTES, orient(&rectangles, |_| true)?),
            (None, _) => (Rows::Singles, VECTOR_BYTES, orient(&rectangles, |_| true)?),
        };
        let step_distances = [ROWS * row_distance, COLUMNS * VECTOR_BYTES];
        let tiles =
            Tiles { rows, depth: sums[0].factors.len(), row_distance, step_distances, starts: Vec::new() };
        let mut plan = Self { tiles, stores: Vec::new(), end: 0, order: Vec::new() };
        for rectangle in &rectangles {
            plan.add_rectangle(&lines, rectangle);
        }
        (plan.end <= WORKSPACE_BYTES).then_some(plan)
    }

    fn add_rectangle(&mut self, lines: &[Line], [rows, columns]: &Rectangle) {
        let row_bytes = self.tiles.row_distance;
        let rows: Vec<_> =
            rows.chunks(ROWS).map(|rows| (self.add_panel(lines, rows, row_bytes), rows)).collect();
        for columns in columns.chunks(COLUMNS) {
            let columns_start = self.add_panel(lines, columns, VECTOR_BYTES);
            for &(rows_start, rows) in &rows {
                self.tiles.starts.push([rows_start, columns_start]);
                for &row in rows {
                    self.order.extend(columns.iter().map(|column| lines[row].crossings[column]));
                }
            }
        }
    }

    /// Lays some lines out step by step, with so many bytes for each factor, and says where they start.
    fn add_panel(&mut self, lines: &[Line], panel: &[usize], bytes: usize) -> usize {
        let store = if bytes == VECTOR_BYTES { op::STORE_256 } else { op::MOVD };
        self.end = self.end.next_multiple_of(VECTOR_BYTES);
        let start = self.end;
        for step in 0..self.tiles.depth {
            for &line in panel {
                self.stores.push((lines[line].factors[step], self.end, store));
                self.end += bytes;
            }
        }
        start
    }
}

impl Lowering<'_> {
    fn float_vectors(&mut self, value: Value) -> Vec<Id> {
        let forms = self.forms(value);
        match forms.width {
            Width::B64 => {
                self.graph.doubles(&forms).iter().flat_map(|pieces| pieces.iter().copied()).collect()
            }
            _ => self.graph.low(&forms).to_vec(),
        }
    }

    pub(super) fn chains(&mut self, chains: &Chains) {
        let function = self.function;
        let width = function[chains.chains[0][0]].ty.width;
        let mut sums = Vec::new();
        for chain in &chains.chains {
            let first = sums.len();
            let addends = self.float_vectors(operands(function, chain[0])[2]);
            sums.extend(addends.into_iter().map(|addend| Sum { addend, factors: Vec::new() }));
            for &step in chain {
                let [a, b] = [0, 1].map(|side| self.float_vectors(operands(function, step)[side]));
                for (piece, sum) in sums[first..].iter_mut().enumerate() {
                    sum.factors.push([a[piece], b[piece]]);
                }
            }
        }
        let Some(mut plan) = Plan::new(&self.graph, &sums, width) else {
            return chains.values().for_each(|value| self.node(value));
        };

        // Vectors that are made together, as by a transposition, are then stored together.
        plan.stores.sort_unstable_by_key(|&(factor, place, _)| (factor, place));
        self.kept = KeptFactors::default();
        for (factor, place, store) in plan.stores {
            self.put_in_workspace(store, factor, place);
        }
        let addends: Vec<_> = sums.iter().map(|sum| sum.addend).collect();
        let results = self.accumulate(vec![plan.tiles], &addends, &plan.order);

        let slices = self.graph.slices;
        for (chain, results) in chains.chains.iter().zip(results.chunks(sums.len() / chains.chains.len())) {
            let pieces = |first: usize| results[first..][..slices].iter().copied().collect();
            self.places[chain[chain.len() - 1].index()] = self.lowered.len() as u32;
            self.lowered.push(match width {
                Width::B64 => Forms::doubles([pieces(0), pieces(slices)]),
                _ => Forms::words(width, pieces(0)),
            });
        }
    }
}
