//! Puts the operands of matrix products into the layouts of the card's tensor cores.
//!
//! To change a layout takes longer than the product itself. So sums stay in the card's layout from one product to
//! the next, round loops and through lane-wise arithmetic, and change back only where something else reads them.
//! Factors are loaded in the card's layout where that can be arranged, and shuffled into it otherwise.
//!
//! After this pass every [`Op::Product`] takes and gives words in the card's layouts.

mod copies;
mod editor;
pub mod layout;
mod rearrange;
mod reload;

use std::collections::HashMap;

use softgpu_ir::Width::{B32, B64, Bool};
use softgpu_ir::{BlockId, Compare, Function, Node, Op, Product, Type, Value};

use self::copies::Differences;
use self::editor::Editor;
use self::layout::{FactorCopies, Layouts, ProductLayouts};
use self::rearrange::rearrange;
use self::reload::reload;
use crate::graph::{Graph, is_lane_wise, operands_if_alike, remove_dead_code};

/// How many lane-wise operations in a row the card's layout is kept through.
const DEPTH: u32 = 8;

/// The values that hold a matrix in a Radeon's layout.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Matrix {
    words: Vec<Value>,
    layouts: Layouts,
    /// Otherwise it is a factor.
    is_sums: bool,
}

impl Matrix {
    fn with_words(&self, words: Vec<Value>) -> Self {
        Self { words, ..self.clone() }
    }
}

/// Runs the pass. Returns what it has found of the factors' copies, since the layouts depend on that.
pub fn use_card_layouts(function: &mut Function) -> FactorCopies {
    let mut products = Vec::new();
    let mut parts = HashMap::new();
    for value in function.body_values() {
        match function[value].op {
            Op::Product(product, list) => products.push((value, product, function.listed(list))),
            Op::Part(whole, index) => _ = parts.insert((whole, index), value),
            _ => {}
        }
    }
    let differences = Differences::new(function);
    let has_equal_copies = |(_, product, operands): &(Value, Product, Vec<Value>)| {
        let words = product.factor_words(0);
        differences.are_equal(&operands[words..2 * words])
    };
    let copies =
        if products.iter().all(has_equal_copies) { FactorCopies::Equal } else { FactorCopies::MayDiffer };
    let graph = Graph::new(function);
    let mut pass = Pass {
        editor: Editor::new(function),
        graph: &graph,
        copies,
        converted: HashMap::new(),
        replaced: Vec::new(),
        parameters: Vec::new(),
    };
    for (value, product, mut operands) in products {
        let rows = &mut operands[..product.factor_words(0)];
        if product.tiling.is_repeated() && !differences.are_equal(rows) {
            // Only one copy of each row is used: the upper one of an odd row.
            let holder = pass.editor.other_lane(&[(0, 0), (1, 1), (2, 2), (3, 3), (0, 4)], 0);
            for word in rows.iter_mut() {
                *word = pass.editor.add(Op::Shuffle(*word, holder));
            }
        }
        let results = (0..product.tiling.results() as u8).map(|index| match parts.get(&(value, index)) {
            Some(&part) => part,
            None => pass.editor.add(Op::Part(value, index)),
        });
        let results = results.collect();
        pass.convert_product(value, product, &operands, results);
    }
    pass.follow_edges();
    pass.restore_for_other_uses();
    pass.editor.finish();
    remove_dead_code(function);
    copies
}

struct Pass<'a> {
    editor: Editor<'a>,
    /// Of the function as it was.
    graph: &'a Graph,
    copies: FactorCopies,
    /// Each matrix's words in the card's layout.
    converted: HashMap<Matrix, Vec<Value>>,
    /// The sums that are computed in the card's layout, and not derived from the other.
    replaced: Vec<Matrix>,
    /// Block parameters that have got counterparts in the card's layout, in that order.
    parameters: Vec<Matrix>,
}

impl Pass<'_> {
    fn convert_product(&mut self, value: Value, product: Product, operands: &[Value], results: Vec<Value>) {
        let ProductLayouts { factors, sums, .. } = ProductLayouts::of(product, self.copies);
        let mut converted = Vec::new();
        let mut runs = operands.chunks(product.factor_words(0));
        for (layouts, words) in factors.into_iter().zip(&mut runs) {
            converted.extend(self.convert(Matrix { words: words.to_vec(), layouts, is_sums: false }));
        }
        let addend = Matrix { words: runs.flatten().copied().collect(), layouts: sums, is_sums: true };
        let results = addend.with_words(results);
        converted.extend(self.convert(addend));

        let position = self.editor.position(value);
        let list =
            converted.into_iter().reduce(|list, word| self.editor.add_after(position, Op::List(list, word)));
        let whole = self.editor.add(Op::Product(product, list.expect("a product has operands")));
        let parts = (0..results.words.len() as u8).map(|index| self.editor.add(Op::Part(whole, index)));
        self.converted.insert(results.clone(), parts.collect());
        self.replaced.push(results);
    }

    /// The matrix's words in the card's layout.
    fn convert(&mut self, matrix: Matrix) -> Vec<Value> {
        if let Some(words) = self.converted.get(&matrix) {
            return words.clone();
        }
        let Layouts { radeon, card } = &matrix.layouts;
        let first = matrix.words[0];
        let words = if is_repeated(&matrix.words) && !self.editor.function[first].ty.per_lane {
            vec![first; 1 << card.words.len()]
        } else if self.editor.function[first].ty.width == Bool {
            self.convert_masks(&matrix)
        } else if let Some(block) = self.parameters_of(&matrix.words) {
            self.parameters.push(matrix.clone());
            if matrix.is_sums {
                self.replaced.push(matrix.clone());
            }
            (0..1 << card.words.len()).map(|_| self.editor.parameter(block)).collect()
        } else if matrix.is_sums && self.derives_from_card_layout(&matrix, DEPTH) {
            self.convert_lane_wise(&matrix)
        } else if !matrix.is_sums
            && let Some(words) = reload(&mut self.editor, &matrix.words, &matrix.layouts)
        {
            words
        } else {
            rearrange(&mut self.editor, &matrix.words, radeon, card)
        };
        self.converted.insert(matrix, words.clone());
        words
    }

    fn convert_masks(&mut self, masks: &Matrix) -> Vec<Value> {
        let [zero, one] = [0, 1].map(|bits| self.editor.constant(B32, bits));
        let words: Vec<Value> =
            masks.words.iter().map(|&mask| self.editor.add(Op::Select(mask, one, zero))).collect();
        let words = rearrange(&mut self.editor, &words, &masks.layouts.radeon, &masks.layouts.card);
        words.into_iter().map(|word| self.editor.add(Op::Compare(Compare::Ne, word, zero))).collect()
    }

    fn convert_lane_wise(&mut self, sums: &Matrix) -> Vec<Value> {
        let operands = operands_if_alike(self.editor.function, &sums.words)
            .expect("`derives_from_card_layout` has found them alike");
        let operands: Vec<Vec<Value>> =
            operands.into_iter().map(|words| self.convert(sums.with_words(words))).collect();
        let Node { op, ty, .. } = self.editor.function[sums.words[0]];
        let mut words = Vec::new();
        for index in 0..sums.words.len() {
            let mut op = op;
            let mut operands = operands.iter();
            op.for_each_operand_mut(|operand| *operand = operands.next().expect("each has words")[index]);
            words.push(self.editor.add(op));
        }
        if ty.width == B32 {
            self.replaced.push(sums.clone());
        }
        words
    }

    /// The block whose parameters these words are, if they are all different parameters of one block.
    fn parameters_of(&self, words: &[Value]) -> Option<BlockId> {
        let function = &*self.editor.function;
        let block = self.editor.position(words[0]).0;
        let is_own = |(index, &word): (usize, &Value)| {
            let node = function[word];
            let is_parameter = node.op == Op::Parameter && node.ty == Type::lanes(B32);
            is_parameter && self.editor.position(word).0 == block && !words[..index].contains(&word)
        };
        words.iter().enumerate().all(is_own).then_some(block)
    }

    /// Whether the sums come from others in the card's layout, by operations that need few shuffles or none.
    fn derives_from_card_layout(&self, sums: &Matrix, depth: u32) -> bool {
        let function = &*self.editor.function;
        if self.replaced.contains(sums) || self.parameters_of(&sums.words).is_some() {
            return true;
        }
        if depth == 0 {
            return false;
        }
        let Some(operands) = operands_if_alike(function, &sums.words) else { return false };
        let mut in_card_layout = 0;
        let mut to_shuffle = 0;
        for words in operands {
            let ty = function[words[0]].ty;
            let is_cheap = is_repeated(&words);
            if is_cheap && !ty.per_lane {
                continue;
            }
            if ty.width != Bool
                && !is_cheap
                && self.derives_from_card_layout(&sums.with_words(words), depth - 1)
            {
                in_card_layout += 1;
            } else if ty.width == B64 {
                return false;
            } else if !is_cheap {
                to_shuffle += 1;
            }
        }
        in_card_layout > 0 && to_shuffle <= 1
    }

    /// Gives the new parameters their arguments, and keeps sums in the card's layout wherever an edge takes them.
    fn follow_edges(&mut self) {
        let mut next_parameters = 0;
        let mut next_sums = 0;
        loop {
            if let Some(parameters) = self.parameters.get(next_parameters).cloned() {
                self.pass_arguments(&parameters);
                next_parameters += 1;
            } else if let Some(sums) = self.replaced.get(next_sums).cloned() {
                for receivers in self.receivers_of(&sums.words) {
                    self.convert(sums.with_words(receivers));
                }
                next_sums += 1;
            } else {
                return;
            }
        }
    }

    fn pass_arguments(&mut self, parameters: &Matrix) {
        let target = self.editor.position(parameters.words[0]).0;
        for &source in self.graph.predecessors(target) {
            let function = &*self.editor.function;
            let edges = function[source].terminator.edges().filter(|edge| edge.target == target);
            let assignments: HashMap<Value, Value> =
                edges.flat_map(|edge| function.assignments(edge)).collect();
            let arguments = parameters.words.iter().map(|word| assignments[word]).collect();
            let converted = self.convert(parameters.with_words(arguments));
            let edges = self.editor.function[source].terminator.edges_mut();
            for edge in edges.filter(|edge| edge.target == target) {
                edge.arguments.extend(&converted);
            }
        }
    }

    /// For each edge that passes on all of these words, the parameters that get them.
    fn receivers_of(&self, words: &[Value]) -> Vec<Vec<Value>> {
        let function = &*self.editor.function;
        let edges = function.blocks.iter().flat_map(|block| block.terminator.edges());
        let receivers = edges.filter_map(|edge| {
            let receiver = |word: &Value| {
                let position = edge.arguments.iter().position(|argument| argument == word)?;
                Some(function[edge.target].parameters[position])
            };
            words.iter().map(receiver).collect::<Option<Vec<Value>>>()
        });
        receivers.filter(|receivers| self.parameters_of(receivers).is_some()).collect()
    }

    /// Whatever still reads replaced sums gets them from the card's layout.
    fn restore_for_other_uses(&mut self) {
        let mut homes = HashMap::new();
        for (matrix, sums) in self.replaced.iter().enumerate() {
            for (index, &word) in sums.words.iter().enumerate() {
                if self.editor.function[word].ty.per_lane {
                    homes.entry(word).or_insert((matrix, index));
                }
            }
        }
        let depths = self.graph.loop_depths();
        let mut restored = HashMap::new();
        let mut serve = |pass: &mut Self, word: &mut Value, user: BlockId, is_in_body: bool| {
            let Some(&(matrix, index)) = homes.get(word) else { return };
            let sums = &pass.replaced[matrix];
            let home =
                sums.words.iter().map(|&word| pass.editor.position(word).0).max().expect("there are words");
            // Such an operation may come before the last of the sums, so it keeps to the original ones.
            let is_arithmetic = is_lane_wise(pass.editor.function[*word].op);
            if !pass.graph.dominators.dominates(home, user) || (is_arithmetic && is_in_body && user == home) {
                return;
            }
            // The earliest block that is in the fewest loops, so that a later branch may still be taken by each
            // thread alone.
            let above = std::iter::successors(Some(user), |&block| {
                (block != home).then(|| pass.graph.dominators.parent(block))
            });
            let block = above.min_by_key(|&block| (depths[block.index()], block)).expect("the user is one");
            let words = restored.entry((matrix, block)).or_insert_with(|| {
                pass.editor.floor = (block, 0);
                let Layouts { radeon, card } = &sums.layouts;
                rearrange(&mut pass.editor, &pass.converted[sums], card, radeon)
            });
            *word = words[index];
        };
        for user in self.editor.operations() {
            let block = self.editor.position(user).0;
            let mut op = self.editor.function[user].op;
            op.for_each_operand_mut(|operand| serve(self, operand, block, true));
            self.editor.function[user].op = op;
        }
        for block in self.editor.function.block_ids() {
            let mut terminator = self.editor.function[block].terminator.clone();
            for argument in terminator.edges_mut().flat_map(|edge| &mut edge.arguments) {
                serve(self, argument, block, false);
            }
            self.editor.function[block].terminator = terminator;
        }
    }
}

fn is_repeated(words: &[Value]) -> bool {
    words.iter().all(|&word| word == words[0])
}
