//! Whole matrix products, which both executors leave to this code.

mod plan;
pub mod tiles;
mod unpack;

use std::arch::x86_64::__m256i;
use std::cell::Cell;

use softgpu_ir::{Element, Encoding, Product, Rows, Specials, Tiling, Width, eval};

use crate::host::Vectors;
pub use plan::{Plan, Unpacked};
use tiles::{COLUMNS, ROWS, Tiles};
pub use unpack::unpack;

const fn small(exponent_bits: u8, mantissa_bits: u8, specials: Specials) -> Element {
    Element::Small(Encoding { exponent_bits, mantissa_bits, specials })
}

/// Every type that the lifter gives a whole product.
const TYPES: [Element; 10] = [
    Element::Single,
    Element::Half,
    Element::BrainFloat,
    Element::Byte { signed: true },
    Element::Byte { signed: false },
    small(4, 3, Specials::OneNan),
    small(5, 2, Specials::Ieee),
    small(4, 3, Specials::NanForMinusZero),
    small(5, 2, Specials::NanForMinusZero),
    small(2, 1, Specials::None),
];

fn type_number(element: Element) -> u8 {
    TYPES.iter().position(|&known| known == element).expect("every type is listed") as u8
}

/// A product as a number that compiled code can hold. A change to this needs a new version of the JIT's cache.
pub fn encode(product: Product) -> u64 {
    let Tiling { size, depth, blocks, groups, lanes, rows } = product.tiling;
    let [first, second] = product.elements.map(type_number);
    u64::from_le_bytes([size, depth, blocks, groups, lanes, rows as u8, first, second])
}

pub fn decode(number: u64) -> Product {
    let [size, depth, blocks, groups, lanes, rows, first, second] = number.to_le_bytes();
    let rows = [Rows::Singly, Rows::InFours, Rows::InHalves][usize::from(rows)];
    let elements = [first, second].map(|index| TYPES[usize::from(index)]);
    Product { tiling: Tiling { size, depth, blocks, groups, lanes, rows }, elements }
}

/// Eight lanes of a word. An operand or a result is numbered by its word first, and then by its lanes.
pub type Piece = [u32; PIECE];

const PIECE: usize = 8;

/// The most pieces of a factor's elements.
pub const FACTOR_PIECES: usize = 256;

/// `operand` gives a word of the product's list, for all lanes. The words of the result follow each other.
pub fn multiply<'a>(
    vectors: Vectors,
    product: Product,
    operand: impl Fn(usize) -> &'a [u32],
    results: &mut [u32],
) {
    if vectors == Vectors::Sse2 {
        return by_definition(product, operand, results);
    }
    let per_word = usize::from(product.tiling.lanes) / PIECE;
    let piece = |piece: usize| operand(piece >> per_word.ilog2()).as_chunks().0[piece & (per_word - 1)];
    let results = results.as_chunks_mut().0;
    // SAFETY: the engine picks other vectors only where the CPU has AVX2, FMA and F16C.
    unsafe { multiply_with_avx2(product, piece, results) }
}

fn is_integer(product: Product) -> bool {
    matches!(product.elements[0], Element::Byte { .. })
}

/// The lanes that hold a step of a factor. On RDNA3 every run of lanes has a copy of both factors, and uses its own.
fn holders(tiling: Tiling) -> usize {
    usize::from(if tiling.rows == Rows::Singly { tiling.lanes } else { tiling.size })
}

fn by_definition<'a>(product: Product, operand: impl Fn(usize) -> &'a [u32], results: &mut [u32]) {
    let tiling = product.tiling;
    let lanes = usize::from(tiling.lanes);
    let element = |factor: usize, line: usize, k: usize| {
        let bits = product.elements[factor].bits();
        let (group, place) = tiling.factor_place(bits, k);
        let start = place * bits as usize;
        let word =
            operand(factor * product.factor_words(0) + start / 32)[group * usize::from(tiling.size) + line];
        product.elements[factor].value(word >> (start % 32))
    };
    let addends = product.operands() - tiling.results();
    for (place, result) in results[..tiling.results() * lanes].iter_mut().enumerate() {
        let index = place / lanes;
        let lane = place % lanes;
        let (_, row) = tiling.result_place(index, lane);
        let column = lane % holders(tiling);
        let copy = column - lane % usize::from(tiling.size);
        let steps = (0..tiling.depth.into()).map(|k| [element(0, copy + row, k), element(1, column, k)]);
        *result = steps.fold(operand(addends + index)[lane], |sum, [a, b]| match is_integer(product) {
            true => sum.wrapping_add_signed((a * b) as i32),
            false => eval::fma(Width::B32, a.to_bits().into(), b.to_bits().into(), sum.into()) as u32,
        });
    }
}

/// Too large for a wave's stack, and too large to clear for each product.
struct Workspace {
    /// Working these out takes as long as a product.
    plan: Plan,
    tiles: Tiles,
    factors: [[__m256i; FACTOR_PIECES]; 2],
}

impl Workspace {
    #[cold]
    fn new(product: Product) -> Box<Self> {
        let plan = Plan::new(product);
        let tiles = plan.tiles([0, FACTOR_PIECES].map(|start| Unpacked { start, width: plan.width(false) }));
        Box::new(Self { plan, tiles, factors: [[vector([0; PIECE]); _]; 2] })
    }
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn vector(piece: Piece) -> __m256i {
    // SAFETY: both are 32 bytes of integers.
    unsafe { std::mem::transmute(piece) }
}

#[inline(always)]
pub fn words(vector: __m256i) -> Piece {
    // SAFETY: as above.
    unsafe { std::mem::transmute(vector) }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply_with_avx2(product: Product, operand: impl Fn(usize) -> Piece + Copy, results: &mut [Piece]) {
    let mut workspace =
        WORKSPACE.take().filter(|it| it.plan.product == product).unwrap_or_else(|| Workspace::new(product));
    let Workspace { plan, tiles, factors } = &mut *workspace;
    let operand = move |piece| vector(operand(piece));
    for (side, factor) in factors.iter_mut().enumerate() {
        unpack(
            product.elements[side],
            plan.sources[side].iter().copied(),
            plan.width(false),
            operand,
            factor,
        );
    }
    let order = plan.order.as_chunks::<{ ROWS * COLUMNS }>().0;
    let addends = |tile: usize| order[tile].map(|piece| operand(plan.addends + piece));
    let give = |tile: usize, sums: tiles::Sums| {
        for (&piece, sum) in order[tile].iter().zip(sums) {
            results[piece] = words(sum);
        }
    };
    // SAFETY: the tiles read only the two factors, which `unpack` has found room for.
    unsafe { tiles.accumulate(factors.as_ptr().cast(), addends, give) };
    WORKSPACE.set(Some(workspace));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tiled_kernels_give_what_the_definition_does() {
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            // Most numbers are small, so that few sums overflow.
            (state >> 32) as u32 & if state >> 24 & 63 == 0 { u32::MAX } else { 0xbbbb_bbbb }
        };
        let layouts = [
            (16, 1, 32, Rows::Singly),
            (16, 1, 64, Rows::Singly),
            (16, 2, 32, Rows::InHalves),
            (32, 2, 64, Rows::InFours),
        ];
        for (size, groups, lanes, rows) in layouts {
            for element in TYPES {
                let depth = (groups * 4 * 32 / element.bits()) as u8;
                let tiling = Tiling { size, depth, blocks: 1, groups: groups as u8, lanes, rows };
                let product = decode(encode(Product { tiling, elements: [element; 2] }));
                let operands: Vec<Vec<u32>> =
                    (0..product.operands()).map(|_| (0..lanes).map(|_| random()).collect()).collect();
                let [expected, actual] = [Vectors::Sse2, Vectors::best()].map(|vectors| {
                    let mut results = vec![0; tiling.results() * usize::from(lanes)];
                    multiply(vectors, product, |word| &operands[word], &mut results);
                    results
                });
                assert_eq!(expected, actual, "{product:?}");
            }
        }
    }
}
