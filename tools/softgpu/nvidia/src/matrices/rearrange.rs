//! Changes a matrix's layout, with one shuffle for each word of the result.

use softgpu_ir::{Op, Value};

use super::editor::Editor;
use super::layout::{Bit, Layout};

/// A bit that leaves the word's number for the lane's, and one that goes the other way.
struct Exchange {
    /// The first one's position in the word's number, which the second takes.
    word: usize,
    /// The second one's position in the old lane's number.
    old_lane: usize,
    /// The first one's position in the new lane's number.
    new_lane: usize,
}

/// In one shuffle each lane sends one word, so lanes must differ in which. A lane with the leaving bit set sends
/// its words in the opposite order, and the receivers put them back in order likewise.
pub fn rearrange(editor: &mut Editor, words: &[Value], from: &Layout, to: &Layout) -> Vec<Value> {
    let (mut words, mut from) = without_copies(editor, words, from, to);
    let leaving = (0..from.lanes.len()).filter(|&position| to.words.contains(&from.lanes[position]));
    let arriving =
        from.words.iter().enumerate().filter_map(|(word, &bit)| Some((word, to.lane_position(bit)?)));
    let exchanges: Vec<Exchange> = arriving
        .zip(leaving)
        .map(|((word, new_lane), old_lane)| Exchange { word, old_lane, new_lane })
        .collect();

    let staying = from.lanes.iter().enumerate().filter_map(|(old, &bit)| Some((to.lane_position(bit)?, old)));
    let mut moves: Vec<(usize, usize)> = staying.collect();
    for exchange in &exchanges {
        words = swap_where(editor, &words, exchange.word, exchange.old_lane);
        moves.push((exchange.new_lane, exchange.old_lane));
    }
    for (index, word) in words.iter_mut().enumerate() {
        let flipped =
            exchanges.iter().map(|exchange| (index >> exchange.word & 1) << exchange.old_lane).sum();
        let lane = editor.other_lane(&moves, flipped);
        *word = editor.add(Op::Shuffle(*word, lane));
    }
    for exchange in &exchanges {
        words = swap_where(editor, &words, exchange.word, exchange.new_lane);
        from.words[exchange.word] = from.lanes[exchange.old_lane];
    }
    (0..words.len()).map(|index| words[from.register(&to.word_bits(index)).0]).collect()
}

/// Swaps the words whose numbers differ in the bit `word`, in the lanes whose numbers have the bit `lane`.
fn swap_where(editor: &mut Editor, words: &[Value], word: usize, lane: usize) -> Vec<Value> {
    let swaps = editor.lanes_with(lane);
    (0..words.len())
        .map(|index| editor.add(Op::Select(swaps, words[index ^ 1 << word], words[index])))
        .collect()
}

/// Where lanes hold the same words, each keeps a different share of them.
fn without_copies(editor: &mut Editor, words: &[Value], from: &Layout, to: &Layout) -> (Vec<Value>, Layout) {
    let mut words = words.to_vec();
    let mut layout = from.clone();
    while let Some(lane) = layout.lane_position(Bit::Copy) {
        let word = layout.words.iter().position(|bit| to.lanes.contains(bit)).expect("no word is lost");
        layout.lanes[lane] = layout.words.remove(word);
        let is_second = editor.lanes_with(lane);
        let firsts = (0..words.len()).filter(|index| index >> word & 1 == 0);
        words = firsts
            .map(|index| editor.add(Op::Select(is_second, words[index | 1 << word], words[index])))
            .collect();
    }
    (words, layout)
}

#[cfg(test)]
mod tests {
    use softgpu_ir::{Binary, Block, Element, Function, Product, Rows, Terminator, Tiling, WaveSize, Width};

    use super::*;
    use crate::lanes::lane_tables;
    use crate::matrices::layout::{FactorCopies, Layouts, ProductLayouts};

    /// What a bit adds to the number that stands for a place in a matrix.
    fn weight(bit: Bit) -> u64 {
        match bit {
            Bit::Row(position) => 1 << position,
            Bit::Column(position) => 1 << (8 + position),
            Bit::Depth(position) => 1 << (16 + position),
            Bit::Copy => 0,
        }
    }

    /// Each word holds the number of its own place.
    fn numbered(editor: &mut Editor, layout: &Layout) -> Vec<Value> {
        let zero = editor.constant(Width::B32, 0);
        let mut of_lane = zero;
        for (position, &bit) in layout.lanes.iter().enumerate() {
            let op = Op::Select(editor.lanes_with(position), editor.constant(Width::B32, weight(bit)), zero);
            let term = editor.add(op);
            of_lane = editor.add(Op::Binary(Binary::Or, of_lane, term));
        }
        let word = |index| {
            let of_word = editor.constant(Width::B32, layout.word_bits(index).into_iter().map(weight).sum());
            editor.add(Op::Binary(Binary::Or, of_lane, of_word))
        };
        (0..1 << layout.words.len()).map(word).collect()
    }

    fn check(from: &Layout, to: &Layout) {
        let wave_size = if from.lanes.len() == 5 { WaveSize::W32 } else { WaveSize::W64 };
        let block = Block { parameters: Vec::new(), body: Vec::new(), terminator: Terminator::End };
        let mut function = Function { wave_size, nodes: Vec::new(), blocks: vec![block] };
        let mut editor = Editor::new(&mut function);
        let [given, wanted] = [from, to].map(|layout| numbered(&mut editor, layout));
        let made = rearrange(&mut editor, &given, from, to);
        editor.finish();
        let tables = lane_tables(&function);
        let [made, wanted] =
            [made, wanted].map(|words| words.iter().map(|word| &tables[word]).collect::<Vec<_>>());
        assert_eq!(made, wanted, "from {from:?} to {to:?}");
    }

    #[test]
    fn every_word_arrives_where_its_new_layout_has_it() {
        let families = [
            (16, 1, 32, Rows::Singly),
            (16, 2, 32, Rows::InHalves),
            (16, 4, 64, Rows::InHalves),
            (16, 4, 64, Rows::InFours),
            (32, 2, 64, Rows::InFours),
        ];
        for (size, groups, lanes, rows) in families {
            for depth in [8, 16, 32, 128] {
                for copies in [FactorCopies::Equal, FactorCopies::MayDiffer] {
                    let tiling = Tiling { size, depth, blocks: 1, groups, lanes, rows };
                    let layouts =
                        ProductLayouts::of(Product { tiling, elements: [Element::Half; 2] }, copies);
                    for Layouts { radeon, card } in layouts.factors.iter().chain([&layouts.sums]) {
                        check(radeon, card);
                    }
                    check(&layouts.sums.card, &layouts.sums.radeon);
                }
            }
        }
    }
}
