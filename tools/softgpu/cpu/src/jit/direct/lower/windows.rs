//! Loads and stores of a slice whose lanes lie at known distances from one pointer.

use super::shuffles::lanes_where;
use crate::jit::direct::graph::{Graph, Id, Instruction, Memory, Order, SLICE};
use crate::jit::direct::x86::{Vex, op};

const HALF: usize = SLICE / 2;
/// The bytes of half a vector. A load may read so many from any lane's address.
pub const WINDOW: i32 = 16;
/// For `PSHUFB`.
const ZERO_BYTE: u8 = 0x80;

#[derive(Clone, Copy)]
pub struct Slice {
    pub pointer: Id,
    /// Each lane's bytes from the pointer.
    pub places: [i32; SLICE],
    pub bytes: usize,
    pub memory: Memory,
}

impl Slice {
    pub fn is_dense(&self) -> bool {
        self.are_neighbours(0..SLICE)
    }

    fn are_neighbours(&self, lanes: std::ops::Range<usize>) -> bool {
        self.places[lanes].windows(2).all(|pair| pair[1] - pair[0] == self.bytes as i32)
    }

    fn parts(&self) -> usize {
        self.bytes.div_ceil(4)
    }

    /// The starts of the fewest windows that hold all lanes of one half.
    fn windows(&self, half: usize) -> Vec<i32> {
        let mut starts = self.places[half * HALF..][..HALF].to_vec();
        starts.sort_unstable();
        starts.dedup_by(|place, start| *place + self.bytes as i32 <= *start + WINDOW);
        starts
    }
}

impl Graph {
    fn read(&mut self, slice: &Slice, op: Vex, place: i32) -> Id {
        self.load_vector(Order::Reads(slice.memory), op, 0, &[slice.pointer], place)
    }

    /// One window in each half of a vector.
    fn read_windows(&mut self, slice: &Slice, [low, high]: [i32; 2]) -> Id {
        match high - low {
            0 => self.read(slice, op::BROADCASTI128, low),
            WINDOW => self.read(slice, op::MOVDQU, low),
            _ => {
                let first = self.read(slice, op::MOVDQU_128, low);
                self.load_vector(Order::Reads(slice.memory), op::INSERTI128, 1, &[slice.pointer, first], high)
            }
        }
    }

    /// Clears what lies above a byte or a half word.
    pub fn trimmed(&mut self, words: Id, bytes: usize) -> Id {
        let kept = self.constant([u32::MAX >> (32 - 8 * bytes.min(4)); SLICE]);
        self.vector(op::PAND, 0, &[words, kept])
    }

    /// Transposes each half of four vectors.
    pub fn transpose(&mut self, rows: [Id; 4]) -> [Id; 4] {
        let [low, high] = [op::UNPCKLPS, op::UNPCKHPS]
            .map(|op| [&rows[..2], &rows[2..]].map(|pair| self.vector(op, 0, pair)));
        // Made one by one, the columns would keep all the steps to them alive.
        let first = self.nodes.len();
        let columns = [(low, 0x44), (low, 0xee), (high, 0x44), (high, 0xee)]
            .map(|(pairs, picks)| self.vector(op::SHUFPS, picks, &pairs));
        self.bundle_from(first);
        columns
    }

    /// A vector for each word of the lanes.
    pub fn load_slice(&mut self, slice: &Slice) -> Vec<Id> {
        let mut distinct = slice.places.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        if distinct.len() <= 2 {
            return (0..slice.parts()).map(|part| self.broadcast(slice, &distinct, part)).collect();
        }
        if slice.is_dense() && slice.bytes <= 4 {
            let op = [op::PMOVZXBD, op::PMOVZXWD, op::MOVDQU][slice.bytes / 2];
            return vec![self.read(slice, op, slice.places[0])];
        }
        let windows = [0, 1].map(|half| slice.windows(half));
        let count = windows[0].len().max(windows[1].len());
        if count > 2 {
            let rows = std::array::from_fn(|lane| {
                self.read_windows(slice, [0, HALF].map(|half| slice.places[half + lane]))
            });
            let parts = self.transpose(rows);
            return parts[..slice.parts()].iter().map(|&part| self.trimmed(part, slice.bytes)).collect();
        }
        let rows: Vec<_> = (0..count)
            .map(|row| self.read_windows(slice, [0, 1].map(|half| windows[half][row % windows[half].len()])))
            .collect();
        // Each lane's row, and its bytes from the start of its window.
        let sources: [(usize, usize); SLICE] = std::array::from_fn(|lane| {
            let starts = &windows[lane / HALF];
            let row = starts.partition_point(|&start| start <= slice.places[lane]) - 1;
            (row, (slice.places[lane] - starts[row]) as usize)
        });
        let first = self.nodes.len();
        let parts: Vec<_> = (0..slice.parts())
            .map(|part| self.pick_part(&rows, sources.map(|(row, byte)| (row, byte + 4 * part)), slice.bytes))
            .collect();
        // If each part is one instruction, making them together frees the rows at once.
        if parts.iter().map(|part| part.index()).eq(first..self.nodes.len()) {
            self.bundle_from(first);
        }
        parts
    }

    fn broadcast(&mut self, slice: &Slice, places: &[i32], part: usize) -> Id {
        let op = [op::PBROADCASTB, op::PBROADCASTW, op::PBROADCASTD][slice.bytes.min(4) / 2];
        let mut words = self.read(slice, op, places[0] + 4 * part as i32);
        for &place in &places[1..] {
            let other = self.read(slice, op, place + 4 * part as i32);
            words =
                self.vector(op::PBLENDD, lanes_where(|lane| slice.places[lane] == place), &[words, other]);
        }
        self.trimmed(words, slice.bytes)
    }

    fn pick_part(&mut self, rows: &[Id], sources: [(usize, usize); SLICE], bytes: usize) -> Id {
        let is_regular = |lane: usize| {
            let (row, byte) = sources[lane];
            row == lane % HALF / 2 && byte % 4 == 0 && byte == sources[lane % HALF].1
        };
        if bytes >= 4 && (0..SLICE).all(is_regular) {
            let picks = sources[..HALF].iter().rfold(0, |picks, &(_, byte)| (picks << 2) | (byte as u8 / 4));
            return self.vector(op::SHUFPS, picks, rows);
        }
        let mut words = self.constant([0; SLICE]);
        for (index, &row) in rows.iter().enumerate() {
            let picks = self.constant_bytes(std::array::from_fn(|byte| match sources[byte / 4] {
                (row, first) if row == index && byte % 4 < bytes => (first + byte % 4) as u8,
                _ => ZERO_BYTE,
            }));
            let picked = self.vector(op::PSHUFB, 0, &[row, picks]);
            words = self.vector(op::POR, 0, &[words, picked]);
        }
        words
    }

    fn write(&mut self, slice: &Slice, op: Vex, element: usize, data: Id, place: i32) {
        self.effect(Instruction::VectorStore(op, element as u8, place), slice.memory, &[slice.pointer, data]);
    }

    /// Writes element number `element` of a vector of elements of `bytes` each.
    fn write_element(&mut self, slice: &Slice, bytes: usize, mut data: Id, element: usize, place: i32) {
        let per_half = WINDOW as usize / bytes;
        if bytes == WINDOW as usize {
            return self.write(slice, [op::STORE_128, op::EXTRACTI128][element], element, data, place);
        }
        if element >= per_half {
            data = self.vector(op::EXTRACTI128, 1, &[data]);
        }
        let op = match (bytes, element % per_half) {
            (1, _) => op::PEXTRB,
            (2, _) => op::PEXTRW,
            (4, 0) => op::MOVD,
            (4, _) => op::PEXTRD,
            (_, 0) => op::MOVD.wide(true),
            _ => op::PEXTRQ,
        };
        self.write(slice, op, element % per_half, data, place);
    }

    /// Rewrites the other lanes too, so it is only for memory that no other thread uses. The slice must be dense words.
    pub fn blend_into_slice(&mut self, slice: &Slice, data: Id, mask: Id) -> Id {
        let old = self.read(slice, op::MOVDQU, slice.places[0]);
        self.vector(op::BLENDVPS, 0, &[old, data, mask])
    }

    /// `data` has a vector for each word of the lanes, and `active` a bit for each lane.
    pub fn store_slice(&mut self, slice: &Slice, data: &[Id], active: u8) {
        let Slice { places, bytes, .. } = *slice;
        if active == u8::MAX && bytes == 4 && slice.is_dense() {
            return self.write(slice, op::STORE_256, 0, data[0], places[0]);
        }
        // The lanes' words side by side. Each of these vectors holds as many lanes of each half.
        let records = match *data {
            [words] => vec![words],
            [_, _] => [op::UNPCKLPS, op::UNPCKHPS].map(|op| self.vector(op, 0, data)).to_vec(),
            _ => self.transpose([data[0], data[1], data[2], data[data.len() - 1]]).to_vec(),
        };
        let per_half = HALF / records.len();
        for first in (0..SLICE).step_by(per_half) {
            let lanes = first..first + per_half;
            let mut record = records[first % HALF / per_half];
            let half = first / HALF;
            if bytes != 12
                && lanes.clone().all(|lane| active >> lane & 1 != 0)
                && slice.are_neighbours(lanes.clone())
            {
                if bytes < 4 {
                    let picks = self.constant_bytes(std::array::from_fn(|byte| {
                        (byte / bytes % HALF * 4 + byte % bytes) as u8
                    }));
                    record = self.vector(op::PSHUFB, 0, &[record, picks]);
                }
                let size = bytes * per_half;
                self.write_element(slice, size, record, half * WINDOW as usize / size, places[first]);
                continue;
            }
            let is_active = |lane: &usize| active >> lane & 1 != 0;
            for lane in lanes.filter(is_active) {
                if (lane + 1..SLICE).filter(is_active).any(|later| places[later] == places[lane]) {
                    continue;
                }
                let start = half * WINDOW as usize + lane % per_half * WINDOW as usize / per_half;
                self.write_element(slice, bytes.min(8), record, start / bytes.min(8), places[lane]);
                if bytes == 12 {
                    self.write_element(slice, 4, record, start / 4 + 2, places[lane] + 8);
                }
            }
        }
    }
}
