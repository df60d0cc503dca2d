//! Loads and stores of a word for each lane, where those lie side by side.

use super::Lowering;
use super::windows::Slice;
use crate::jit::direct::graph::{Id, Memory, Pieces, SLICE};

impl Lowering<'_> {
    /// The slices of a word for each lane, side by side.
    pub(super) fn row(&self, memory: Memory, pointer: Id, start: usize) -> Vec<Slice> {
        let places = |slice: usize| std::array::from_fn(|lane| (start + 4 * (slice * SLICE + lane)) as i32);
        (0..self.graph.slices)
            .map(|slice| Slice { pointer, places: places(slice), bytes: 4, memory })
            .collect()
    }

    pub(super) fn load_row(&mut self, row: &[Slice]) -> Pieces {
        row.iter().map(|slice| self.graph.load_slice(slice)[0]).collect()
    }

    pub(super) fn store_row(&mut self, row: &[Slice], words: Pieces) {
        for (slice, &piece) in row.iter().zip(words.iter()) {
            self.graph.store_slice(slice, &[piece], u8::MAX);
        }
    }
}
