//! Has each thread load the words of a factor that it needs, in place of those that a Radeon's lane would.

use softgpu_ir::{Access, Binary, Convert, Op, Space, Value, Width};

use super::editor::Editor;
use super::layout::Layouts;
use crate::graph::{is_lane_wise, operands_if_alike};

/// How many operations may lie between a load and the factor, or be computed anew for an address.
const DEPTH: u32 = 6;

/// The factor in the card's layout, if its words are all made in the same way from loads.
pub fn reload(editor: &mut Editor, words: &[Value], layouts: &Layouts) -> Option<Vec<Value>> {
    let Layouts { radeon, card } = layouts;
    let moves =
        radeon.lanes.iter().enumerate().filter_map(|(old, &bit)| Some((card.lane_position(bit)?, old)));
    let moves: Vec<(usize, usize)> = moves.collect();
    // These bits of a thread's number choose among a Radeon lane's words.
    let choosing: Vec<(usize, usize)> = radeon
        .words
        .iter()
        .enumerate()
        .filter_map(|(word, &bit)| Some((word, card.lane_position(bit)?)))
        .collect();
    let selectors: Vec<Value> = choosing.iter().map(|&(_, lane)| editor.lanes_with(lane)).collect();

    let mut reloaded = Vec::new();
    for index in 0..1 << card.words.len() {
        let bits = card.word_bits(index);
        let flipped = bits.iter().filter_map(|&bit| radeon.lane_position(bit)).map(|lane| 1 << lane).sum();
        let mut choices = vec![radeon.register(&bits).0];
        for &(word, _) in &choosing {
            choices = [0, 1 << word]
                .iter()
                .flat_map(|bit| choices.iter().map(move |choice| choice | bit))
                .collect();
        }
        let choices: Vec<Value> = choices.into_iter().map(|word| words[word]).collect();
        let lane = editor.other_lane(&moves, flipped);
        reloaded.push(Reader { editor, lane, selectors: &selectors }.chosen(&choices, DEPTH)?);
    }
    Some(reloaded)
}

/// Makes one word of the card's layout.
struct Reader<'a, 'f> {
    editor: &'a mut Editor<'f>,
    /// The lane that has it on a Radeon.
    lane: Value,
    /// The bits of its index among the choices.
    selectors: &'a [Value],
}

impl Reader<'_, '_> {
    /// What that lane would have in the chosen one of these values.
    fn chosen(&mut self, choices: &[Value], depth: u32) -> Option<Value> {
        let function = &*self.editor.function;
        if choices.iter().all(|&choice| choice == choices[0]) {
            return (!function[choices[0]].ty.per_lane).then_some(choices[0]);
        }
        if matches!(function[choices[0]].op, Op::Part(..)) {
            return self.load(choices);
        }
        let mut op = function[choices[0]].op;
        if let Op::Shuffle(_, lane) = op {
            let source = |&choice: &Value| match function[choice].op {
                Op::Shuffle(source, from) if from == lane && function[lane].ty.per_lane => Some(source),
                _ => None,
            };
            let sources: Vec<Value> = choices.iter().map(source).collect::<Option<_>>()?;
            let lane = self.in_source_lane(lane, DEPTH);
            return Reader { editor: self.editor, lane, ..*self }.chosen(&sources, depth.checked_sub(1)?);
        }
        let operands = operands_if_alike(function, choices)?;
        let depth = depth.checked_sub(1)?;
        let operands: Vec<Value> =
            operands.iter().map(|choices| self.chosen(choices, depth)).collect::<Option<_>>()?;
        let mut operands = operands.into_iter();
        op.for_each_operand_mut(|operand| *operand = operands.next().expect("each operand has a value"));
        Some(self.editor.add(op))
    }

    fn load(&mut self, parts: &[Value]) -> Option<Value> {
        let function = &*self.editor.function;
        let mut words = Vec::new();
        let mut positions = Vec::new();
        for &part in parts {
            let Op::Part(load, index) = function[part].op else { return None };
            let Op::Load { access, bytes } = function[load].op else { return None };
            let constant = access.constant.checked_add(4 * i32::from(index))?;
            words.push((Access { constant, ..access }, bytes.min(4)));
            positions.push(self.editor.position(load));
        }
        let (access, bytes) = words[0];
        let is_like_the_first = |&(other, other_bytes): &(Access, u8)| {
            // To choose among global addresses costs more than to rearrange what they hold.
            let offset = if access.space == Space::Shared { access.offset } else { other.offset };
            (Access { constant: access.constant, offset, ..other }, other_bytes) == (access, bytes)
        };
        let is_plain =
            access.space != Space::Scratch && !access.coherent && !function[access.mask].ty.per_lane;
        let first = *positions.iter().min()?;
        let last = *positions.iter().max()?;
        if !is_plain || !words.iter().all(is_like_the_first) || first.0 != last.0 {
            return None;
        }
        let may_change_them =
            |op: Op| op.has_effect() && op.access().is_none_or(|other| other.space == access.space);
        if self.editor.between(first, last).iter().any(|&value| may_change_them(function[value].op)) {
            return None;
        }

        let width = access.space.address_width();
        let constant = words.iter().map(|(access, _)| access.constant).min()?;
        let mut offsets = Vec::new();
        let mut distances = Vec::new();
        for (access, _) in words {
            offsets.push(self.in_source_lane(access.offset?, DEPTH));
            distances.push(self.editor.constant(width, access.constant.abs_diff(constant).into()));
        }
        let [offset, distance] = [offsets, distances].map(|choices| self.select(choices));
        let offset = self.editor.add(Op::Binary(Binary::Add, offset, distance));
        let access = Access { offset: Some(offset), constant, ..access };
        let load = self.editor.add_after(last, Op::Load { access, bytes });
        Some(self.editor.add(Op::Part(load, 0)))
    }

    fn select(&mut self, mut choices: Vec<Value>) -> Value {
        for &selector in self.selectors {
            let pairs = choices.as_chunks().0.iter();
            choices = pairs.map(|&[clear, set]| self.editor.add(Op::Select(selector, set, clear))).collect();
        }
        choices[0]
    }

    /// `value` as that lane has it. What differs among lanes often stays the same in a loop while the rest moves
    /// on, so only that is shuffled.
    fn in_source_lane(&mut self, value: Value, depth: u32) -> Value {
        let function = &*self.editor.function;
        let mut op = function[value].op;
        let mut varying = Vec::new();
        op.for_each_operand(|operand| varying.extend(function[operand].ty.per_lane.then_some(operand)));
        if let [inner] = varying[..]
            && is_lane_wise(op)
            && function[inner].ty.width != Width::Bool
            && depth > 0
        {
            let moved = self.in_source_lane(inner, depth - 1);
            op.for_each_operand_mut(|operand| *operand = if *operand == inner { moved } else { *operand });
            return self.editor.add(op);
        }
        if function[value].ty.width == Width::B32 {
            return self.editor.add(Op::Shuffle(value, self.lane));
        }
        let [low, high] = [Convert::Low, Convert::High].map(|half| {
            let word = self.editor.add(Op::Convert(half, value));
            self.editor.add(Op::Shuffle(word, self.lane))
        });
        self.editor.add(Op::Pack(low, high))
    }
}
