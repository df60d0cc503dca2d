//! Random accesses. Each wave writes only its own regions, and lanes that share an address write the same bytes.

use softgpu_ir::{Access, Atomic, Binary, BlockId, Compare, Convert, Fence, Input, Op, Space, Value, Width};

use crate::builder::Builder;

pub const INPUT: u32 = 16 << 10;
pub const SCRATCH: u32 = 64;
const WAVE_LDS: u32 = 2 << 10;
/// A wave's output: room for stores, then a word for each lane's checksum, then two for its atomics.
const STORES: u32 = 8 << 10;
const CELLS: u32 = STORES + 4 * 64;
pub const WAVE_OUTPUT: u32 = CELLS + 8 * 64;

/// Bytes that an access may reach.
#[derive(Clone, Copy)]
struct Region {
    space: Space,
    start: Value,
    size: u32,
}

impl Builder {
    pub fn lds_size(&self) -> u32 {
        self.waves * WAVE_LDS
    }

    fn own_lds(&mut self) -> Region {
        let wave = self.input_value(Input::WaveIndex);
        Region {
            space: Space::Shared,
            start: self.with_constant(Binary::Mul, wave, WAVE_LDS.into()),
            size: WAVE_LDS,
        }
    }

    fn own_scratch(&mut self) -> Region {
        Region { space: Space::Scratch, start: self.word(0), size: SCRATCH }
    }

    /// An access by all lanes, `stride` bytes apart.
    fn strided_access(&mut self, space: Space, base: Value, constant: u32, stride: u64) -> Access {
        let offset = (stride != 0).then(|| {
            let lane = self.input_value(Input::LaneId);
            let offset = self.with_constant(Binary::Mul, lane, stride);
            if space == Space::Global { self.node(Op::Convert(Convert::ZeroExtend, offset)) } else { offset }
        });
        Access {
            space,
            base,
            offset,
            constant: constant as i32,
            mask: self.constant(Width::Bool, 1),
            coherent: false,
        }
    }

    fn load(&mut self, access: Access, bytes: u8) -> Vec<Value> {
        let load = self.node(Op::Load { access, bytes });
        (0..bytes.div_ceil(4)).map(|part| self.node(Op::Part(load, part))).collect()
    }

    /// Reads the arguments and the first operands, and fills the wave's LDS and scratch.
    pub fn start(&mut self) {
        let zero = self.word(0);
        let access = self.strided_access(Space::Kernarg, zero, 0, 0);
        let pointers = self.load(access, 16);
        self.input = self.node(Op::Pack(pointers[0], pointers[1]));
        let [lane, wave, group] =
            [Input::LaneId, Input::WaveIndex, Input::GroupId(0)].map(|input| self.input_value(input));
        let first_wave = self.with_constant(Binary::Mul, group, self.waves.into());
        let number = self.binary(Binary::Add, first_wave, wave);
        let skipped = self.with_constant(Binary::Mul, number, WAVE_OUTPUT.into());
        let [output, skipped] =
            [Op::Pack(pointers[2], pointers[3]), Op::Convert(Convert::ZeroExtend, skipped)]
                .map(|op| self.node(op));
        self.output = self.binary(Binary::Add, output, skipped);
        let first_item = self.with_constant(Binary::Mul, wave, self.lanes().into());
        let item = self.binary(Binary::Add, first_item, lane);
        self.indices = vec![lane, wave, group, number, item];
        self.checksum = lane;

        let mut words = [zero; 4];
        for (row, stride) in [0, 16, 16].into_iter().enumerate() {
            let access = self.strided_access(Space::Global, self.input, 1024 * row as u32, stride);
            words.copy_from_slice(&self.load(access, 16));
            let pairs = [
                Op::Pack(words[0], words[1]),
                Op::Pack(words[2], words[3]),
                Op::Compare(Compare::ULt, words[0], words[2]),
            ];
            let pairs = pairs.map(|op| self.node(op));
            self.values.extend(words.into_iter().chain(pairs));
        }
        for (region, stride, step) in [(self.own_lds(), 16, 16 * self.lanes()), (self.own_scratch(), 0, 16)] {
            for start in (0..region.size).step_by(step as usize) {
                let access = self.strided_access(region.space, region.start, start, stride);
                words.rotate_left(1);
                self.node(Op::Store { access, bytes: 16, data: words });
            }
        }
    }

    /// Adds the wave's LDS and scratch to the checksum, and stores that.
    pub fn finish(&mut self) {
        for (region, stride, step) in [(self.own_lds(), 16, 16 * self.lanes()), (self.own_scratch(), 0, 16)] {
            for start in (0..region.size).step_by(step as usize) {
                let access = self.strided_access(region.space, region.start, start, stride);
                for word in self.load(access, 16).into_iter() {
                    self.keep(word);
                }
            }
        }
        let access = self.strided_access(Space::Global, self.output, STORES, 4);
        self.node(Op::Store { access, bytes: 4, data: [self.checksum; 4] });
        // Constants were added as they were needed.
        let mut entry = std::mem::take(&mut self.function[BlockId::ENTRY].body);
        entry.sort_by_key(|&value| !matches!(self.function[value].op, Op::Constant(_) | Op::Input(_)));
        self.function[BlockId::ENTRY].body = entry;
    }

    /// An access to element `index` of an array in the region. Lanes that would leave it are inactive, or
    /// get another index, which is also returned.
    fn element(&mut self, region: Region, mut index: Value, bytes: u8, checked: bool) -> (Access, Value) {
        let alignment = if self.features.unaligned {
            self.random.choose(&[1, 4, 4, 4])
        } else {
            u32::from(bytes).next_power_of_two()
        };
        let stride = u32::from(bytes).next_multiple_of(alignment) * self.random.choose(&[1, 1, 1, 2, 3, 9]);
        let constant = (self.random.below(3) as u32 * alignment).min(region.size - u32::from(bytes));
        let count = (region.size - constant - u32::from(bytes)) / stride + 1;
        let mut mask =
            if self.random.below(2) == 0 { self.pick(Width::Bool) } else { self.constant(Width::Bool, 1) };
        if let Some(exec) = self.exec {
            mask = self.binary(Binary::And, exec, mask);
        }
        if checked && self.random.below(2) == 0 {
            index = self.with_constant(Binary::And, index, (1 << count.ilog2()) - 1);
        } else if checked {
            let count = self.word(count);
            let inside = self.node(Op::Compare(Compare::ULt, index, count));
            mask = self.binary(Binary::And, mask, inside);
        }
        let mut base = region.start;
        let mut offset = index;
        if region.space == Space::Global {
            // Subscripts lie next to the ends of their range, so that inactive lanes wrap.
            let (extend, ends) =
                self.random.choose(&[(Convert::ZeroExtend, 0), (Convert::SignExtend, 1u32 << 31)]);
            let bias = self.random.choose(&[0, ends, ends.wrapping_sub(count)]);
            let biased = self.with_constant(Binary::Add, index, bias.into());
            offset = if extend == Convert::SignExtend && self.random.below(3) == 0 {
                let sign = self.with_constant(Binary::AShr, biased, 31);
                self.node(Op::Pack(biased, sign))
            } else {
                self.node(Op::Convert(extend, biased))
            };
            let bias = softgpu_ir::eval::convert(extend, bias.into());
            base = self.with_constant(Binary::Sub, base, bias.wrapping_mul(stride.into()));
        }
        offset = if stride.is_power_of_two() {
            self.with_constant(Binary::Shl, offset, stride.ilog2().into())
        } else {
            self.with_constant(Binary::Mul, offset, stride.into())
        };
        let per_lane = self.function[offset].ty.per_lane;
        if !per_lane {
            base = self.binary(Binary::Add, base, offset);
        }
        if region.space == Space::Global && per_lane && self.random.below(4) == 0 {
            // Machine code often holds a whole pointer in two registers.
            let pointer = self.binary(Binary::Add, base, offset);
            let [low, high] = [Convert::Low, Convert::High].map(|half| self.node(Op::Convert(half, pointer)));
            base = self.constant(Width::B64, 0);
            offset = self.node(Op::Pack(low, high));
        }
        let offset = per_lane.then_some(offset);
        let coherent = self.random.below(8) == 0;
        (Access { space: region.space, base, offset, constant: constant as i32, mask, coherent }, index)
    }

    /// What inactive lanes get is unspecified.
    fn keep_active(&mut self, access: &Access, value: Value) {
        let zero = self.constant(self.function[value].ty.width, 0);
        let value = self.node(Op::Select(access.mask, value, zero));
        self.keep(value);
    }

    fn read(&mut self, region: Region, index: Value, bytes: u8, checked: bool) {
        let (access, _) = self.element(region, index, bytes, checked);
        for word in self.load(access, bytes).into_iter() {
            self.keep_active(&access, word);
        }
    }

    fn write(&mut self, region: Region, index: Value, bytes: u8) {
        let (access, index) = self.element(region, index, bytes, true);
        let salt = self.random.next();
        let place = if region.space == Space::Scratch { self.checksum } else { index };
        let place = self.with_constant(Binary::Mul, place, 0x0101_0101 | salt);
        let mut data = [self.with_constant(Binary::LShr, place, 7); 4];
        for part in 1..usize::from(bytes / 4) {
            data[part] = self.with_constant(Binary::Xor, data[part - 1], salt >> part);
        }
        self.node(Op::Store { access, bytes, data });
    }

    fn atomic(&mut self) {
        use Atomic::*;
        let ops = [Swap, CompareSwap, Add, And, Or, Xor, UMin, UMax, SMin, SMax, Increment, Decrement];
        let op = self.random.choose(&ops);
        let width = self.random.choose(&[Width::B32, Width::B64]);
        let lds = self.own_lds().start;
        let (space, base, constant) =
            self.random.choose(&[(Space::Global, self.output, CELLS), (Space::Shared, lds, 0)]);
        // Lanes share an address only if their order cannot show.
        let shared =
            matches!(op, Add | And | Or | Xor | UMin | UMax | SMin | SMax) && self.random.below(2) == 0;
        let mut access = Access {
            mask: self.pick(Width::Bool),
            ..self.strided_access(space, base, constant, if shared { 0 } else { 8 })
        };
        if shared && space == Space::Shared && self.random.below(4) != 0 {
            let index = self.index();
            let offset = self.with_constant(Binary::And, index, 0xf8);
            access.offset = self.function[offset].ty.per_lane.then_some(offset);
        }
        let data = self.pick(width);
        let extra = if op == CompareSwap { self.constant(width, 0) } else { data };
        let old = self.node(Op::Atomic { op, access, data, extra });
        if !shared {
            self.keep_active(&access, old);
        }
    }

    /// Reads what other waves have written.
    fn exchange(&mut self, index: Value, bytes: u8) {
        let all = Region { space: Space::Shared, start: self.word(0), size: self.lds_size() };
        let barrier = [Op::Fence(Fence::Release), Op::Barrier, Op::Fence(Fence::AcquireGroup)];
        for op in barrier {
            self.node(op);
        }
        let beyond = self.features.beyond_lds && self.random.below(2) == 0;
        self.read(all, index, bytes, !beyond);
        for op in barrier {
            self.node(op);
        }
    }

    pub fn access(&mut self, all_waves_come_here: bool) {
        let index = self.index();
        let bytes = self.random.choose(&[1, 2, 4, 4, 4, 8, 12, 16]);
        let input = Region { space: Space::Global, start: self.input, size: INPUT };
        let own = [Region { start: self.output, size: STORES, ..input }, self.own_lds(), self.own_scratch()];
        let region = self.random.choose(&own);
        match self.random.below(12) {
            0..3 => self.read(input, index, bytes, true),
            3..5 => self.read(region, index, bytes, true),
            5 => self.atomic(),
            6 | 7 if all_waves_come_here => self.exchange(index, bytes),
            _ => self.write(region, index, bytes),
        }
    }
}
