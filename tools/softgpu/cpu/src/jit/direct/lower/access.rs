//! Loads, stores and atomics.
//!
//! Where the lanes lie at known distances, the code uses one pointer for each segment of the wave. If a test finds
//! that this would be wrong, the engine makes the access, and points the code at a copy of the lanes or at memory
//! that is there to be spoilt. Other loads are mostly gathers, and all the rest are calls.

use std::mem::offset_of;

use softgpu_ir::{Access, Binary, Compare, Op, Space, Value, Width};

use super::forms::Forms;
use super::shaped::{operands_of, sources};
use super::windows::{Slice, WINDOW};
use super::{Lowering, YIELDS};
use crate::bounds::LARGEST_JOINED_OFFSET;
use crate::inspect::Description;
use crate::jit::direct::calls::{Action, Layout, Staged, Task, Transfer};
use crate::jit::direct::graph::{Class, Id, Instruction, Memory, Order, Pieces, SLICE};
use crate::jit::direct::x86::op;
use crate::jit::shape::{SEGMENTS, Shapes};
use crate::schedule::{Inputs, Wave};

/// The most bytes from a segment's lowest lane to its highest, and that a block may need for copies of lanes.
const LARGEST_EXTENT: i64 = 32 << 10;
const LARGEST_STAGING: u32 = 256 << 10;

/// An access whose lanes lie at known distances.
struct Placed<'a> {
    access: Access,
    bytes: u8,
    action: Action,
    data: Vec<Pieces>,
    level: usize,
    segment: usize,
    /// Each lane's bytes from the first of its segment.
    deltas: Vec<i64>,
    /// If that holds only when a test passes: the shapes, and the values that the offset is computed from.
    guarded: Option<(&'a Shapes, Vec<Value>)>,
}

/// What a segment's accesses go through.
struct Pointer {
    id: Id,
    /// What it is unless its test fails.
    untested: Id,
    /// The bytes from there to the segment's first lane.
    displacement: i64,
}

/// What must hold, beside a condition, for a pointer to be used.
enum Test {
    None,
    /// There is so much room at it, and that is at least the number.
    Room(Id, i32),
    /// So many bytes from it on lie in its site's span.
    InSpan(i32),
}

fn bounds(deltas: &[i64]) -> (i64, i64) {
    deltas.iter().fold((0, 0), |(least, most), &delta| (delta.min(least), delta.max(most)))
}

impl<'a> Lowering<'a> {
    /// Gives the words of a load, or the result of an atomic.
    pub(super) fn access(&mut self, value: Value) -> Vec<Forms> {
        let node = self.function[value];
        let (access, bytes, action, data) = match node.op {
            Op::Load { access, bytes } => (access, bytes, Action::Load, Vec::new()),
            Op::Store { access, bytes, data } => {
                (access, bytes, Action::Store, data[..bytes.div_ceil(4).into()].to_vec())
            }
            Op::Atomic { access, op, data, extra } => {
                (access, node.ty.width.bits() as u8 / 8, Action::Atomic(op), vec![data, extra])
            }
            op => unreachable!("{op:?} is no access"),
        };
        let mut words = Vec::new();
        for value in data {
            let forms = self.forms(value);
            words.extend_from_slice(&self.graph.halves(&forms)[..forms.width.bits() as usize / 32]);
        }
        let lanes = self.graph.slices * SLICE;
        let mut placed = Placed {
            access,
            bytes,
            action,
            data: words,
            level: 0,
            segment: lanes,
            deltas: vec![0; lanes],
            guarded: None,
        };

        self.graph.offset = (access.space == Space::Global).then_some(node.offset);
        let is_plain = !access.coherent || access.space != Space::Global || bytes <= 4;
        let description = self.descriptions.of(self.function, value);
        let results = match (action, access.space, access.offset) {
            _ if description.is_some() => self.call_for_lanes(&placed, description),
            (Action::Load, space, None) if space != Space::Scratch => self.load_uniform(&placed),
            (Action::Atomic(_), ..) => self.call_for_lanes(&placed, None),
            (_, Space::Scratch, None) if bytes >= 4 => self.scratch_rows(&placed),
            (_, Space::Global | Space::Shared, _) if is_plain && self.find_places(&mut placed) => {
                self.in_slices(&placed)
            }
            (Action::Load, Space::Global | Space::Shared, Some(offset))
                if is_plain && self.staging < LARGEST_STAGING =>
            {
                let transfer = self.transfer(&placed);
                self.gather(access, transfer, offset)
            }
            (Action::Store, Space::Global, Some(offset))
                if bytes == 4 && !self.loaded[offset.index()] && self.staging < LARGEST_STAGING =>
            {
                let transfer = self.transfer(&placed);
                self.scatter(access, transfer, offset, placed.data[0]);
                Vec::new()
            }
            _ => self.call_for_lanes(&placed, None),
        };
        self.graph.offset = None;
        if access.coherent && action == Action::Load {
            // It must reach memory at this point, each time.
            self.graph.effect(Instruction::Fence { full: false }, Memory::of(access.space), &[]);
        }
        results
    }

    fn find_places(&self, placed: &mut Placed<'a>) -> bool {
        let Some(offset) = placed.access.offset else { return self.known_mask(placed.access.mask).is_some() };
        for level in 0..=SEGMENTS.len() {
            let shapes = self.shapes.at(level);
            let Some(shape) = shapes.get(offset) else { continue };
            let deltas = shape.deltas(shapes.segment);
            let is_near = deltas.iter().all(|delta| delta.unsigned_abs() < LARGEST_EXTENT as u64);
            let Some(sources) = sources(self.function, shapes, offset).filter(|_| is_near) else { continue };
            let can_copy = placed.action == Action::Store
                || self.overlaps_are_certain(shapes, &sources, &deltas, placed.bytes);
            if can_copy && self.staging < LARGEST_STAGING {
                placed.level = level;
                placed.segment = shapes.segment;
                placed.deltas = deltas;
                placed.guarded = shape.guarded.then_some((shapes, sources));
                return true;
            }
        }
        false
    }

    /// Whether lanes that share bytes by their shape do so even if it does not hold. A copy could not part them.
    fn overlaps_are_certain(&self, shapes: &Shapes, sources: &[Value], deltas: &[i64], bytes: u8) -> bool {
        let tested = sources.iter().filter(|&&value| !shapes.ends(value).is_empty());
        tested.filter_map(|&value| shapes.get(operands_of(self.function[value].op)[0])).all(|shape| {
            (0..deltas.len()).all(|lane| {
                let overlaps = |&other: &usize| (deltas[lane] - deltas[other]).abs() < bytes.into();
                let mut others = (lane - lane % shapes.segment..lane).filter(overlaps);
                others.all(|other| shape.pattern[lane] == shape.pattern[other])
            })
        })
    }

    fn known_mask(&self, mask: Value) -> Option<u64> {
        Some(self.known_lanes(mask)?.iter().rfold(0, |bits, lane| bits << 1 | lane))
    }

    /// Accesses through one address share what the [guard](crate::guard) remembers.
    fn transfer(&mut self, placed: &Placed) -> Transfer {
        let Access { space, base, offset, .. } = placed.access;
        let next = self.sites.len() as u32;
        let site = match space {
            // The copies of an instruction in all waves do too, or each would have to learn for itself.
            Space::Global if self.unit.bounds.is_joined => {
                let next = self.joined_sites.len() as u32;
                let copies =
                    *self.joined_sites.entry(self.instruction & LARGEST_JOINED_OFFSET).or_insert(next);
                *self.sites.entry((base, offset)).or_insert(copies)
            }
            Space::Global => *self.sites.entry((base, offset)).or_insert(next),
            _ => 0,
        };
        Transfer { space, bytes: placed.bytes, action: placed.action, instruction: self.instruction, site }
    }

    fn call_for_lanes(&mut self, placed: &Placed, description: Option<Description>) -> Vec<Forms> {
        let Placed { access, bytes, action, .. } = *placed;
        let width = access.space.address_width();
        let base = self.forms(access.base).uniform();
        let base = self.graph.binary_with(Binary::Add, width, base, access.constant as u64);
        let mut inputs = vec![base, self.mask_bits(access.mask)];
        let transfer = self.transfer(placed);
        self.graph.offset = None;
        let is_uniform = action == Action::Load && access.offset.is_none() && access.space != Space::Scratch;
        if let Some(description) = description.filter(|_| is_uniform) {
            let task = Task::ShownUniform { transfer, description };
            let words = self.graph.call(task, YIELDS, inputs, Class::Scalar, bytes.div_ceil(4).into());
            return words.into_iter().map(|word| Forms::scalar(Width::B32, word)).collect();
        }
        let mut offset_words = 0;
        if let Some(offset) = access.offset.map(|offset| self.forms(offset)) {
            let halves = self.graph.halves(&offset);
            let has_high =
                width == Width::B64 && halves[1].iter().any(|&id| self.graph.known_word(id) != Some(0));
            offset_words = 1 + u8::from(has_high);
            inputs.extend(halves[..offset_words.into()].iter().flat_map(|half| half.iter()));
        }
        inputs.extend(placed.data.iter().flat_map(|word| word.iter()));

        let changes = if action == Action::Load { Memory::NONE } else { Memory::of(access.space) };
        let order = Order::Effect {
            changes,
            needed: action != Action::Load || access.coherent || description.is_some(),
        };
        let words = if action == Action::Store { 0 } else { bytes.div_ceil(4).into() };
        let task = Task::Lanes { transfer, offset_words, description };
        let words = self.call_for_words(task, order, inputs, words);
        match (action, &words[..]) {
            (Action::Atomic(_), &[low, high]) => vec![Forms::halves([low, high])],
            _ => words.into_iter().map(|word| Forms::words(Width::B32, word)).collect(),
        }
    }

    /// Reserves bytes below the frame until the block ends or meets a barrier, and says where they start.
    pub(super) fn stage(&mut self, bytes: usize) -> i32 {
        self.staging += bytes.next_multiple_of(32) as u32;
        self.graph.staging = self.graph.staging.max(self.staging);
        -(self.staging as i32)
    }

    /// The pointer for the segment that starts at lane `first`. `condition` must hold as well for it to lead to memory.
    fn pointer(&mut self, placed: &Placed, first: usize, layout: Layout, mut condition: Id) -> Pointer {
        let access = placed.access;
        let width = access.space.address_width();
        let deltas = &placed.deltas[first..][..placed.segment];
        let (least, most) = bounds(deltas);
        let extent = most - least + i64::from(placed.bytes);
        // Accesses that differ in their constants share a pointer and most of a test. It lies at or below all lanes.
        let lowest = i64::from(access.constant) + least;
        let lowest = if (0..1 << 24).contains(&lowest) { lowest } else { 0 };
        let displacement = lowest - least;

        let base = self.forms(access.base).uniform();
        let offset = access.offset.map(|offset| self.lane(offset, first));
        let address = offset.map_or(base, |offset| self.graph.binary(Binary::Add, width, base, offset));
        let address = self.graph.binary_with(
            Binary::Add,
            width,
            address,
            (i64::from(access.constant) - displacement) as u64,
        );
        let transfer = self.transfer(placed);
        let is_inside = |size| self.shapes.at(placed.level).keep_within(access, placed.bytes, size);
        let (pointer, room) = match access.space {
            Space::Global => (address, None),
            Space::Shared => {
                let size = (!is_inside(self.unit.bounds.lds))
                    .then(|| self.input_field(offset_of!(Inputs, lds_size), 4));
                let lds = self.input_field(offset_of!(Inputs, lds), 8);
                let room = size.map(|size| self.graph.binary(Binary::Sub, Width::B64, size, address));
                (self.graph.binary(Binary::Add, Width::B64, lds, address), room)
            }
            _ => unreachable!("scratch has rows"),
        };
        let mut inputs = vec![address];
        let mut exact = None;
        if let Some((shapes, sources)) = &placed.guarded {
            let holds = self.guard(shapes, sources, first);
            condition = self.graph.binary(Binary::And, Width::Bool, condition, holds);
            inputs.extend([holds, base]);
            exact = Some((self.expression(shapes, sources, first, &mut inputs), access.constant));
        }
        // The LDS has a margin for what a window reads beyond its last lane.
        let reads_on = layout == Layout::Lanes && placed.action == Action::Load;
        let needed =
            lowest + extent + if reads_on && access.space == Space::Global { WINDOW.into() } else { 0 };
        let places = deltas.iter().map(|delta| (displacement + delta) as i32).collect();
        let reach = (access.space == Space::Global && placed.action == Action::Load).then_some(needed as u32);
        let staged = Staged {
            transfer,
            layout,
            first,
            places,
            exact,
            has_mask: false,
            pointer: -(lowest as i32),
            reach,
        };
        let test = match room {
            _ if access.space == Space::Global => Test::InSpan(needed as i32),
            Some(room) => Test::Room(room, needed as i32),
            None => Test::None,
        };
        let id = self.checked(placed, staged, inputs, pointer, test, condition, extent);
        Pointer { id, untested: pointer, displacement }
    }

    #[expect(clippy::too_many_arguments)]
    fn checked(
        &mut self,
        placed: &Placed,
        mut staged: Staged,
        mut inputs: Vec<Id>,
        pointer: Id,
        test: Test,
        condition: Id,
        extent: i64,
    ) -> Id {
        if matches!(test, Test::None) && self.graph.known_integer(condition) == Some(1) {
            return pointer;
        }
        staged.pointer += self.stage(extent as usize + WINDOW as usize);

        let slices = staged.first / SLICE..(staged.first + placed.segment) / SLICE;
        // The slices that are known to be inactive need not be computed.
        let active = self.known_mask(placed.access.mask).unwrap_or(u64::MAX).to_le_bytes();
        let unread = self.graph.words(0)[0];
        for word in &placed.data {
            inputs.extend(slices.clone().map(|slice| if active[slice] == 0 { unread } else { word[slice] }));
        }
        staged.has_mask = self.function.constant(placed.access.mask) != Some(1);
        if staged.has_mask {
            inputs.push(self.mask_bits(placed.access.mask));
        }
        let memory = Memory::of(placed.access.space);
        let order = match placed.action {
            Action::Load => Order::Reads(memory),
            _ => Order::Effect { changes: memory, needed: true },
        };
        let transfer = staged.transfer;
        let call = self.graph.add_call(Task::Staged(staged.into()), inputs);
        let (room, least) = match test {
            Test::InSpan(bytes) => return self.guarded(transfer, call, order, pointer, bytes, condition),
            Test::Room(room, least) => (self.room_if(room, condition), least),
            Test::None => (condition, 1),
        };
        self.graph.push(Instruction::Checked { call, least }, Class::Scalar, order, &[room, pointer])
    }

    fn load_uniform(&mut self, placed: &Placed) -> Vec<Forms> {
        let Placed { access, bytes, .. } = *placed;
        let (pointer, order) = if access.space == Space::Kernarg {
            let base = self.function.constant(access.base).expect("an argument's place is constant") as u32;
            let displacement = base.wrapping_add_signed(access.constant).into();
            let id = self.input_field(offset_of!(Inputs, kernargs), 8);
            (Pointer { id, untested: id, displacement }, Order::Free)
        } else {
            let always = self.graph.integer(1);
            (self.pointer(placed, 0, Layout::Uniform, always), Order::Reads(Memory::of(access.space)))
        };
        let graph = &mut self.graph;
        let start = pointer.displacement as i32;
        // A coherent load is read in one piece, and once.
        let op = if bytes == 16 { op::MOVDQU_128 } else { op::PBROADCASTQ };
        let whole = (access.coherent && matches!(bytes, 8 | 16))
            .then(|| graph.load_vector(order, op, 0, &[pointer.id], start));
        let part = |part: u8| {
            let place = start + 4 * i32::from(part);
            let scalar = match whole {
                Some(whole) => graph.vector(op::PEXTRD, part, &[whole]),
                None => graph.load(order, pointer.id, place, bytes.min(4)),
            };
            let everywhere = (bytes >= 4 && !access.coherent).then(|| {
                let word = graph.load_vector(order, op::PBROADCASTD, 0, &[pointer.id], place);
                [graph.everywhere(word); 2]
            });
            Forms { words: everywhere, ..Forms::scalar(Width::B32, scalar) }
        };
        (0..bytes.div_ceil(4)).map(part).collect()
    }

    fn in_slices(&mut self, placed: &Placed) -> Vec<Forms> {
        let Placed { access, bytes, action, segment, .. } = *placed;
        let known_mask = self.known_mask(access.mask);
        let is_dense = placed
            .deltas
            .as_chunks::<SLICE>()
            .0
            .iter()
            .all(|it| it.windows(2).all(|pair| pair[1] - pair[0] == 4));
        let blends = known_mask.is_none() && access.space == Space::Shared && bytes == 4 && is_dense;
        let mut slices = Vec::new();
        for first in (0..placed.deltas.len()).step_by(segment) {
            let mut condition = self.graph.integer(1);
            if action == Action::Store && known_mask.is_none() && !blends {
                let width = self.graph.mask_width();
                let all = u64::MAX >> (64 - segment) << first;
                let bits = self.mask_bits(access.mask);
                let own = self.graph.binary_with(Binary::And, width, bits, all);
                condition = self.graph.compare_with(Compare::Eq, width, own, all);
            }
            let pointer = self.pointer(placed, first, Layout::Lanes, condition);
            if action == Action::Load && access.space == Space::Global {
                let active =
                    (first..first + segment).filter(|lane| known_mask.unwrap_or(u64::MAX) >> lane & 1 != 0);
                self.prefetch(
                    pointer.untested,
                    active.map(|lane| pointer.displacement + placed.deltas[lane]),
                );
            }
            for deltas in placed.deltas[first..][..segment].as_chunks::<SLICE>().0 {
                let places = deltas.map(|delta| (pointer.displacement + delta) as i32);
                slices.push(Slice {
                    pointer: pointer.id,
                    places,
                    bytes: bytes.into(),
                    memory: Memory::of(access.space),
                });
            }
        }
        if action == Action::Load {
            let loaded: Vec<_> = slices.iter().map(|slice| self.graph.load_slice(slice)).collect();
            let part =
                |part: usize| Forms::words(Width::B32, loaded.iter().map(|words| words[part]).collect());
            return (0..loaded[0].len()).map(part).collect();
        }
        let mask = self.forms(access.mask);
        for (index, slice) in slices.iter().enumerate() {
            let mut data: Vec<_> = placed.data.iter().map(|word| word[index]).collect();
            if blends {
                let mask = self.graph.low(&mask)[index];
                data[0] = self.graph.blend_into_slice(slice, data[0], mask);
            }
            self.graph.store_slice(
                slice,
                &data,
                known_mask.map_or(u8::MAX, |bits| (bits >> (index * SLICE)) as u8),
            );
        }
        Vec::new()
    }

    /// The lanes' words are interleaved, so one address in all lanes is a row of vectors.
    fn scratch_rows(&mut self, placed: &Placed) -> Vec<Forms> {
        let Placed { access, bytes, action, segment: lanes, .. } = *placed;
        let base = self.forms(access.base).uniform();
        let address = self.graph.binary_with(Binary::Add, Width::B32, base, access.constant as u64);
        let is_inside = self.shapes.at(0).keep_within(access, bytes, self.unit.bounds.scratch);
        let size = self.input_field(offset_of!(Inputs, scratch_size), 4);
        let scratch = self.wave_field(Order::Free, offset_of!(Wave, scratch), 8);
        let graph = &mut self.graph;
        let room = graph.binary(Binary::Sub, Width::B64, size, address);
        let test = if is_inside { Test::None } else { Test::Room(room, bytes.into()) };
        let low = graph.binary_with(Binary::And, Width::B32, address, 3);
        let is_aligned = graph.compare_with(Compare::Eq, Width::B32, low, 0);
        let row = graph.binary_with(Binary::Shl, Width::B64, address, lanes.ilog2().into());
        let row = graph.binary(Binary::Add, Width::B64, scratch, row);
        let places = vec![0; lanes];
        let staged = Staged {
            transfer: self.transfer(placed),
            layout: Layout::Rows,
            first: 0,
            places,
            exact: None,
            has_mask: false,
            pointer: 0,
            reach: None,
        };
        let extent = i64::from(bytes) * lanes as i64;
        let pointer = self.checked(placed, staged, vec![address], row, test, is_aligned, extent);

        let mask = self.forms(access.mask);
        let mask = self.graph.low(&mask);
        let mut loaded = Vec::new();
        for part in 0..usize::from(bytes / 4) {
            let row = self.row(Memory::of(Space::Scratch), pointer, 4 * part * lanes);
            if action == Action::Load {
                loaded.push(Forms::words(Width::B32, self.load_row(&row)));
                continue;
            }
            let pieces = row.iter().enumerate();
            let words = pieces.map(|(index, slice)| {
                self.graph.blend_into_slice(slice, placed.data[part][index], mask[index])
            });
            let words = words.collect();
            self.store_row(&row, words);
        }
        loaded
    }
}
