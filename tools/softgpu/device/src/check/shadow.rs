//! For each word of an allocation, who wrote it last, who read it last, and which bytes were ever written.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::os::{Mapping, READ_WRITE};

/// One access, in 64 bits: its site, its work-item, its bytes of the word, and the bytes that are initialised.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell(u64);

/// Sites and work-items beyond this number are stored as this number, which means "unknown".
pub const UNKNOWN: u32 = (1 << 28) - 1;

impl Cell {
    pub fn new(site: u32, item: u64, bytes: u8) -> Self {
        Self(u64::from(site.min(UNKNOWN)) << 36 | item.min(UNKNOWN.into()) << 8 | u64::from(bytes) << 4)
    }

    pub fn site(self) -> u32 {
        (self.0 >> 36) as u32
    }

    pub fn item(self) -> u32 {
        (self.0 >> 8) as u32 & UNKNOWN
    }

    pub fn bytes(self) -> u8 {
        self.0 as u8 >> 4
    }

    pub fn initialised(self) -> u8 {
        self.0 as u8 & 15
    }

    /// This access as the successor of `earlier`. One instruction may fill a word byte by byte.
    fn after(self, earlier: Self) -> Self {
        let same = if earlier.site() == self.site() { earlier.bytes() } else { 0 };
        Self(self.0 | u64::from(same << 4 | earlier.initialised() & !self.bytes()))
    }
}

/// Its pages are committed as they are touched.
pub struct Shadow {
    first_word: u64,
    words: u64,
    cells: Mapping,
}

impl Shadow {
    pub fn new(range: Range<u64>) -> Option<Self> {
        let (first_word, words) = (range.start / 4, range.end.div_ceil(4) - range.start / 4);
        let cells = Mapping::new((2 * 8 * words).next_multiple_of(crate::PAGE), 0, READ_WRITE, 0).ok()?;
        Some(Self { first_word, words, cells })
    }

    /// The last write and the last read.
    fn cells(&self, address: u64) -> [&AtomicU64; 2] {
        // SAFETY: the mapping holds two cells for each word, and is reached only through these atomics.
        let all = unsafe {
            std::slice::from_raw_parts(self.cells.address as *const AtomicU64, 2 * self.words as usize)
        };
        let (writes, reads) = all.split_at(self.words as usize);
        [writes, reads].map(|cells| &cells[(address / 4 - self.first_word) as usize])
    }

    /// Returns the last write.
    #[inline]
    pub fn read(&self, address: u64, access: Cell) -> Cell {
        let [write, read] = self.cells(address);
        let earlier = Cell(read.load(Relaxed));
        // Many groups may read one word, and should not fight over its cell.
        if earlier.site() != access.site() || access.bytes() & !earlier.bytes() != 0 {
            read.store(access.after(earlier).0, Relaxed);
        }
        Cell(write.load(Relaxed))
    }

    /// Returns the last write and the last read. The `undefined` bytes are copies of uninitialised ones.
    #[inline]
    pub fn write(&self, address: u64, access: Cell, undefined: u8) -> [Cell; 2] {
        let [write, read] = self.cells(address);
        let access = Cell(access.0 | u64::from(access.bytes() & !undefined));
        [write.update(Relaxed, Relaxed, |earlier| access.after(Cell(earlier)).0), read.load(Relaxed)]
            .map(Cell)
    }
}

/// The words that hold some of the bytes which `wanted` picks from those at `address`, each with its share of them.
#[inline]
pub fn words(address: u64, wanted: u64) -> impl Iterator<Item = (u64, u8)> {
    let (mut word, mut left) = (address & !3, u128::from(wanted) << (address & 3));
    std::iter::from_fn(move || {
        let skipped = (left != 0).then(|| left.trailing_zeros() & !3)?;
        let found = (word + u64::from(skipped), (left >> skipped) as u8 & 15);
        (word, left) = (found.0 + 4, left >> skipped >> 4);
        Some(found)
    })
}

/// One word's share of the bytes which `wanted` picks from those at `address`.
#[inline]
pub fn share_of(address: u64, word: u64, wanted: u64) -> u8 {
    (u128::from(wanted) << 3 >> (word + 3 - address)) as u8 & 15
}

/// The inverse of [`words`], for one word.
#[inline]
pub fn relative(address: u64, word: u64, bytes: u8) -> u64 {
    (u128::from(bytes) << (word + 3 - address) >> 3) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_split_into_words_and_join_again() {
        for address in 100..104 {
            for wanted in (0..2000u64).map(|seed| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (seed % 64)) {
                let parts: Vec<_> = words(address, wanted).collect();
                assert!(parts.iter().all(|&(word, bytes)| word % 4 == 0 && bytes != 0));
                assert!(parts.iter().all(|&(word, bytes)| share_of(address, word, wanted) == bytes));
                assert_eq!(
                    parts.iter().map(|&(word, bytes)| relative(address, word, bytes)).sum::<u64>(),
                    wanted
                );
            }
        }
    }

    #[test]
    fn bytes_are_initialised_one_by_one_and_undone_by_undefined_copies() {
        let shadow = Shadow::new(6..14).unwrap();
        let initialised = || shadow.read(12, Cell::new(9, 0, 1)).initialised();
        shadow.write(12, Cell::new(1, 0, 0b01), 0);
        assert_eq!(initialised(), 0b01);
        let [write, read] = shadow.write(12, Cell::new(2, 7, 0b10), 0);
        assert_eq!((write.site(), read.site(), initialised()), (1, 9, 0b11));
        let [write, _] = shadow.write(12, Cell::new(3, 0, 0b11), 0b01);
        assert_eq!((write.item(), write.bytes(), initialised()), (7, 0b10, 0b10));
    }
}
