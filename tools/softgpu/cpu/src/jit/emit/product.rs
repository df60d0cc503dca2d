//! Whole matrix products. Compiled code hands their operands to the engine, since spelling one out would take
//! thousands of instructions.

use softgpu_ir::{Op, Product, Value};

use super::text::{I32, I64, Term};
use super::{Translator, pointer};
use crate::jit::runtime::{Call, Matrices};
use crate::product::encode;

impl Translator<'_> {
    /// Makes room on the stack, if the function has a product.
    pub(super) fn reserve_matrices(&mut self) {
        if self.function.nodes.iter().any(|node| matches!(node.op, Op::Product(..))) {
            self.text.line(format_args!("%matrices = alloca [{} x i8], align 64", size_of::<Matrices>()));
        }
    }

    pub(super) fn product(&mut self, product: Product, list: Value) -> Vec<Term> {
        let matrices = pointer("matrices");
        let word_bytes = 4 * self.lanes;
        for (index, operand) in self.function.listed(list).into_iter().enumerate() {
            let word = self.wide(operand);
            self.text.store(&word, &matrices, (index * word_bytes) as i64);
        }
        self.text.store(&matrices, &pointer("exchange"), 0);
        self.serve(Call::Product, &I64.of(encode(product) as i64));
        let results = std::mem::offset_of!(Matrices, results);
        let result =
            |index| self.text.load(I32.times(self.lanes), &matrices, (results + index * word_bytes) as i64);
        (0..product.tiling.results()).map(result).collect()
    }
}
