//! Matrix instructions. The code unpacks their factors into the group's workspace, and multiplies them from there.

use std::mem::offset_of;

use softgpu_ir::{Element, Product, Value, Width};

use super::forms::Forms;
use super::{Lowering, PURE};
use crate::jit::direct::calls::Task;
use crate::jit::direct::graph::{Class, Graph, Id, Instruction, Memory, Order, SLICE};
use crate::jit::direct::x86::{Vex, op};
use crate::product::tiles::{Tiles, VECTOR_BYTES};
use crate::product::{FACTOR_PIECES, Plan, Unpacked};
use crate::schedule::Inputs;

/// The pieces of the workspace that factors take before they start over. More would leave the host's first cache.
const KEPT_PIECES: usize = 512;
/// The most matrix instructions that are done as one. Each describes all before it again.
const MOST_TERMS: usize = 8;

/// The factors that earlier products have left in the workspace. Neighbouring products often share one.
#[derive(Default)]
pub struct KeptFactors {
    moment: (u32, u32),
    /// Each one's type, its pieces word by word, and its place.
    factors: Vec<(Element, Vec<Id>, Unpacked)>,
    /// The pieces that they take.
    end: usize,
    /// The results that come from those factors alone.
    sums: Vec<Sums>,
}

/// The result of one or more matrix instructions, each of which added to that of the one before.
struct Sums {
    product: Product,
    results: Vec<Id>,
    /// Of the first instruction.
    addends: Vec<Id>,
    terms: Vec<Tiles>,
}

impl Graph {
    /// The steps that a piece holds, unless that takes more than a few instructions.
    fn steps(&mut self, element: Element, piece: Id) -> Option<Vec<Id>> {
        Some(match element {
            Element::Single => vec![piece],
            Element::Half => {
                let high = self.vector(op::PSRLD, 16, &[piece]);
                vec![self.widen_halves(piece), self.widen_halves(high)]
            }
            Element::BrainFloat => {
                let high = self.constant([0xffff_0000; SLICE]);
                vec![self.vector(op::PSLLD, 16, &[piece]), self.vector(op::PAND, 0, &[piece, high])]
            }
            Element::Byte { signed } => {
                self.even_and_odd_bytes(self.everywhere(piece), signed).map(|pieces| pieces[0]).into()
            }
            Element::Small(_) => return None,
        })
    }
}

impl Lowering<'_> {
    /// `store` writes a whole vector, or its first word.
    pub(super) fn put_in_workspace(&mut self, store: Vex, vector: Id, byte: usize) {
        let workspace = self.input_field(offset_of!(Inputs, workspace), 8);
        self.graph.effect(
            Instruction::VectorStore(store, 0, byte as i32),
            Memory::NONE,
            &[workspace, vector],
        );
    }

    /// Gives the sums in the order of `addends`. `order` has their numbers, tile by tile.
    pub(super) fn accumulate(&mut self, products: Vec<Tiles>, addends: &[Id], order: &[usize]) -> Vec<Id> {
        let inputs = order.iter().map(|&sum| addends[sum]).collect();
        let results = self.graph.call(Task::Accumulate(products), PURE, inputs, Class::Vector, order.len());
        let mut sums = addends.to_vec();
        for (&sum, result) in order.iter().zip(results) {
            sums[sum] = result;
        }
        sums
    }

    pub(super) fn product(&mut self, product: Product, list: Value) {
        let plan = Plan::new(product);
        let words = self.function.listed(list);
        let mut pieces = Vec::new();
        for &word in &words {
            pieces.extend_from_slice(&self.low(word));
        }
        let moment = self.graph.moment();
        if self.kept.moment != moment || self.kept.end >= KEPT_PIECES {
            self.kept = KeptFactors { moment, ..KeptFactors::default() };
        }
        let factors = [0, 1].map(|side| {
            let holders = |width| plan.sources[side].iter().map(move |&source| source..source + width);
            let one_copy = plan.width(true);
            let has_one_copy = |word: &[Id]| word.chunks(one_copy).all(|copy| *copy == word[..one_copy]);
            let width = plan.width(holders(plan.width(false)).all(|word| has_one_copy(&pieces[word])));
            let pieces = holders(width).flat_map(|word| &pieces[word]).copied().collect();
            self.unpack(product.elements[side], pieces, width, plan.depth)
        });

        // If this only carries on an earlier product, it does that too, and the earlier one is left dead. The sums
        // then stay in registers between the two.
        let addends = &pieces[plan.addends..];
        let has_own_addends =
            words[plan.addends / self.graph.slices..].iter().all(|word| self.uses[word.index()] == 1);
        let earlier =
            self.kept.sums.iter().position(|sums| sums.product == product && sums.results == addends);
        let mut sums = match earlier.filter(|_| has_own_addends) {
            Some(earlier) => self.kept.sums.swap_remove(earlier),
            None => Sums { product, results: Vec::new(), addends: addends.to_vec(), terms: Vec::new() },
        };
        sums.terms.push(plan.tiles(factors));
        sums.results = self.accumulate(sums.terms.clone(), &sums.addends, &plan.order);
        for word in sums.results.chunks(self.graph.slices) {
            self.lowered.push(Forms::words(Width::B32, word.iter().copied().collect()));
        }
        if sums.terms.len() < MOST_TERMS {
            self.kept.sums.push(sums);
        }
    }

    /// `pieces` has `width` for each word.
    fn unpack(&mut self, element: Element, pieces: Vec<Id>, width: usize, depth: usize) -> Unpacked {
        let mut kept = self.kept.factors.iter();
        if let Some(&(.., place)) = kept.find(|it| (it.0, &it.1, it.2.width) == (element, &pieces, width)) {
            return place;
        }
        assert!(depth * width <= FACTOR_PIECES);
        let place = Unpacked { start: self.kept.end, width };
        self.kept.end += depth * width;

        // Pieces that are made together, as by a transposition, are then unpacked together.
        let mut numbered: Vec<_> = pieces.iter().copied().zip(0..).collect();
        numbered.sort_unstable();
        for (piece, number) in numbered {
            let Some(steps) = self.graph.steps(element, piece) else {
                let order = Order::Effect { changes: Memory::NONE, needed: true };
                self.call(Task::Unpack(element, place), order, pieces.clone());
                break;
            };
            for (step, &vector) in (number / width * steps.len()..).zip(&steps) {
                let piece = place.start + step * width + number % width;
                self.put_in_workspace(op::STORE_256, vector, piece * VECTOR_BYTES);
            }
        }
        self.kept.factors.push((element, pieces, place));
        place
    }
}
