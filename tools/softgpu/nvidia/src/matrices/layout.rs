//! Where a matrix's words lie among a wave's lanes and registers: on a Radeon, and for the card's tensor cores.
//!
//! In all of these layouts, each bit of a lane's number or of a register's is one bit of the word's place in
//! the matrix. A change of layout therefore only moves bits.

use softgpu_ir::Product;

/// A bit of a word's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bit {
    Row(u32),
    Column(u32),
    /// Counts words. Any order of the steps will do, as long as both factors have the same.
    Depth(u32),
    /// Lanes that differ only in such a bit hold the same words.
    Copy,
}

/// The bit of a lane's number that tells a thread's two lanes apart, in a wave of 64.
const HALF: usize = 5;

/// What each bit of a lane's number and of a word's number stands for, from the lowest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub lanes: Vec<Bit>,
    pub words: Vec<Bit>,
}

impl Layout {
    /// Whether one thread holds words that differ in this bit.
    pub fn is_within_thread(&self, bit: Bit) -> bool {
        self.lanes.get(HALF) == Some(&bit) || self.words.contains(&bit)
    }

    pub fn lane_position(&self, bit: Bit) -> Option<usize> {
        self.lanes.iter().position(|&known| known == bit)
    }

    pub fn word_position(&self, bit: Bit) -> Option<usize> {
        self.words.iter().position(|&known| known == bit)
    }

    /// The bits that are set in this word's number.
    pub fn word_bits(&self, word: usize) -> Vec<Bit> {
        let positions = (0..self.words.len()).filter(|position| word >> position & 1 == 1);
        positions.map(|position| self.words[position]).collect()
    }

    /// The number of the word, and the thread's half, in which exactly the bits `set` are set.
    pub fn register(&self, set: &[Bit]) -> (usize, usize) {
        let word = set.iter().filter_map(|&bit| self.word_position(bit)).map(|position| 1 << position).sum();
        let half = self.lanes.get(HALF).is_some_and(|bit| set.contains(bit));
        (word, half.into())
    }

    /// The same words, with `threads` as the bits of a thread's number in its warp.
    fn with_threads(&self, threads: [Bit; HALF]) -> Self {
        // The highest bit of a wave of 64 comes last, so that it stays where it is if it can.
        let all = self.words.iter().chain(&self.lanes).copied();
        let mut words: Vec<Bit> = all.filter(|bit| *bit != Bit::Copy && !threads.contains(bit)).collect();
        let mut lanes = threads.to_vec();
        if self.lanes.len() > HALF {
            lanes.extend(words.pop());
        }
        Self { lanes, words }
    }
}

/// The two layouts of one matrix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layouts {
    pub radeon: Layout,
    pub card: Layout,
}

/// What is known of the second factor's two copies, in all of a function's RDNA3 products.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FactorCopies {
    Equal,
    #[default]
    MayDiffer,
}

/// The card's instruction multiplies 16 rows by 8 columns. A Radeon's lane holds a column of the result where a
/// thread holds part of a row, so we have the card compute the transpose: the second factor is its first.
pub struct ProductLayouts {
    pub factors: [Layouts; 2],
    pub sums: Layouts,
    /// The bit that tells apart the two rows of which a thread gets a word from one instruction.
    pub paired_rows: Bit,
}

impl ProductLayouts {
    pub fn of(product: Product, copies: FactorCopies) -> Self {
        use Bit::{Column, Depth, Row};
        let sums = radeon_sums(product);
        let mut second = radeon_factor(product, Column);
        let mut rows = [Row(0), Row(1), Row(2)];
        if let (Some(lane), FactorCopies::MayDiffer) = (second.lane_position(Bit::Copy), copies) {
            // One instruction then takes the even rows, and another the odd ones.
            second.lanes[lane] = Row(0);
            rows = [Row(1), Row(2), Row(3)];
        }
        // Rows that a lane holds together stay together, which spares shuffles.
        rows.sort_by_key(|row| !sums.words.contains(row));
        let [paired_rows, second_row, third_row] = rows;
        let layouts = |radeon: Layout, threads| Layouts { card: radeon.with_threads(threads), radeon };
        Self {
            factors: [
                layouts(
                    radeon_factor(product, Row),
                    [Depth(0), Depth(1), paired_rows, second_row, third_row],
                ),
                layouts(second, [Depth(0), Depth(1), Column(0), Column(1), Column(2)]),
            ],
            sums: layouts(sums, [second_row, third_row, Column(0), Column(1), Column(2)]),
            paired_rows,
        }
    }
}

fn radeon_factor(product: Product, line: fn(u32) -> Bit) -> Layout {
    let tiling = product.tiling;
    let word_bits = product.factor_words(0).ilog2();
    let mut lanes: Vec<Bit> = (0..tiling.size.ilog2()).map(line).collect();
    lanes.extend((word_bits..word_bits + tiling.groups.ilog2()).map(Bit::Depth));
    lanes.resize(tiling.lanes.ilog2() as usize, Bit::Copy);
    Layout { lanes, words: (0..word_bits).map(Bit::Depth).collect() }
}

fn radeon_sums(product: Product) -> Layout {
    let tiling = product.tiling;
    let row = |word, lane| Bit::Row(tiling.result_place(word, lane).1.ilog2());
    let column_bits = tiling.size.ilog2();
    let mut lanes: Vec<Bit> = (0..column_bits).map(Bit::Column).collect();
    lanes.extend((column_bits..tiling.lanes.ilog2()).map(|position| row(0, 1 << position)));
    Layout { lanes, words: (0..tiling.results().ilog2()).map(|position| row(1 << position, 0)).collect() }
}
