//! Where the elements of a matrix instruction lie, before and after they are unpacked.

use softgpu_ir::Product;

use super::tiles::{COLUMNS, ROWS, Rows, Tiles, VECTOR_BYTES};
use super::{PIECE, holders, is_integer};

/// A factor in a workspace. For each step along the depth it has all rows or columns: binary32s, or for bytes a
/// pair of 16-bit integers.
#[derive(Clone, Copy)]
pub struct Unpacked {
    /// Its first piece, and the pieces of a step.
    pub start: usize,
    pub width: usize,
}

pub struct Plan {
    pub product: Product,
    /// For each factor and each of its words along the depth: the piece that holds its first rows or columns.
    pub sources: [Vec<usize>; 2],
    /// The first piece of the addend.
    pub addends: usize,
    /// The pieces of the result, tile by tile.
    pub order: Vec<usize>,
    /// The steps of an unpacked factor.
    pub depth: usize,
    /// By tile: its first row, and its first piece of columns.
    corners: Vec<[usize; 2]>,
    /// From one row of a tile to the next.
    row_step: usize,
}

impl Plan {
    pub fn new(product: Product) -> Self {
        let tiling = product.tiling;
        let per_word = usize::from(tiling.lanes) / PIECE;
        let sources = [0, 1].map(|factor| {
            let bits = product.elements[factor].bits();
            let source = |k| {
                let (group, place) = tiling.factor_place(bits, k);
                let word = factor * product.factor_words(0) + place * bits as usize / 32;
                word * per_word + group * usize::from(tiling.size) / PIECE
            };
            (0..tiling.depth.into()).step_by(32 / bits as usize).map(source).collect()
        });
        let mut corners = Vec::new();
        let mut order = Vec::new();
        for word in (0..tiling.results()).step_by(ROWS) {
            for lane in (0..tiling.lanes.into()).step_by(COLUMNS * PIECE) {
                let column = lane % holders(tiling);
                let copy = column - lane % usize::from(tiling.size);
                corners.push([copy + tiling.result_place(word, lane).1, column / PIECE]);
                for word in word..word + ROWS {
                    order.extend((0..COLUMNS).map(|column| word * per_word + lane / PIECE + column));
                }
            }
        }
        Self {
            product,
            sources,
            addends: (product.operands() - tiling.results()) * per_word,
            order,
            depth: usize::from(tiling.depth) / if is_integer(product) { 2 } else { 1 },
            corners,
            // In every whole product, four neighbouring words hold rows at equal distances.
            row_step: tiling.result_place(1, 0).1 - tiling.result_place(0, 0).1,
        }
    }

    /// The pieces of a step of a factor, which `is_single` if all runs of lanes have the same copy of it.
    pub fn width(&self, is_single: bool) -> usize {
        (if is_single { self.product.tiling.size.into() } else { holders(self.product.tiling) }) / PIECE
    }

    /// They read nothing but the two factors.
    pub fn tiles(&self, [rows, columns]: [Unpacked; 2]) -> Tiles {
        let start = |&[row, column]: &[usize; 2]| {
            let row = row % (rows.width * PIECE);
            let column = column % columns.width;
            assert!(
                row + (ROWS - 1) * self.row_step < rows.width * PIECE && column + COLUMNS <= columns.width
            );
            [rows.start * VECTOR_BYTES + row * size_of::<u32>(), (columns.start + column) * VECTOR_BYTES]
        };
        Tiles {
            rows: if is_integer(self.product) { Rows::OnePair } else { Rows::OneSingleWithOneNan },
            depth: self.depth,
            row_distance: self.row_step * size_of::<u32>(),
            step_distances: [rows, columns].map(|factor| factor.width * VECTOR_BYTES),
            starts: self.corners.iter().map(start).collect(),
        }
    }
}
