//! Boxes of bytes: rows, grouped into slices, at some pitch.

use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::ptr;

/// The size of a box: bytes in a row, rows in a slice, and slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

/// Where a box starts, and how far apart its rows and slices are. A pitch that is not needed is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Extent {
    #[inline]
    pub fn linear(width: usize) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }

    #[inline]
    pub fn is_linear(self) -> bool {
        self.height == 1 && self.depth == 1
    }

    /// For a box whose [`Place::span`] exists.
    #[inline]
    pub fn bytes(self) -> usize {
        self.width * self.height * self.depth
    }

    /// The same bytes as one row, if they follow one another in every one of `places`.
    #[inline(always)]
    pub(crate) fn merged(self, places: &[Place]) -> Self {
        if self.is_linear() {
            return self;
        }
        let dense = |place: &Place| place.span(self) == Some(self.bytes());
        if places.iter().all(dense) { Self::linear(self.bytes()) } else { self }
    }

    /// Cuts a box that is not empty into boxes of at most `limit` bytes, each with its origin.
    pub fn pieces(self, limit: usize) -> impl Iterator<Item = ([usize; 3], Self)> {
        let width = self.width.min(limit);
        let height = self.height.min(limit / width);
        let depth = self.depth.min(limit / width / height);
        self.tiles(Self { width, height, depth })
    }

    pub(crate) fn tiles(self, tile: Self) -> impl Iterator<Item = ([usize; 3], Self)> {
        let steps = |size: usize, step: usize| {
            (0..size).step_by(step).map(move |start| (start, step.min(size - start)))
        };
        steps(self.depth, tile.depth).flat_map(move |(z, depth)| {
            steps(self.height, tile.height).flat_map(move |(y, height)| {
                steps(self.width, tile.width)
                    .map(move |(x, width)| ([x, y, z], Self { width, height, depth }))
            })
        })
    }

    /// The origin of each row of a box that is not empty.
    pub fn rows(self) -> impl Iterator<Item = [usize; 3]> {
        self.tiles(Self::linear(self.width)).map(|(origin, _)| origin)
    }
}

impl Place {
    #[inline]
    pub fn linear(address: usize) -> Self {
        Self { address, row_pitch: 0, slice_pitch: 0 }
    }

    /// A box with no gaps.
    pub fn dense(address: usize, extent: Extent) -> Self {
        Self { address, row_pitch: extent.width, slice_pitch: extent.width * extent.height }
    }

    /// The place of a box that starts at `origin` within this one. [`span`](Self::span) catches an overflow.
    #[inline]
    pub fn at(self, [x, y, z]: [usize; 3]) -> Self {
        let offset = x
            .saturating_add(y.saturating_mul(self.row_pitch))
            .saturating_add(z.saturating_mul(self.slice_pitch));
        Self { address: self.address.saturating_add(offset), ..self }
    }

    /// The address and the two pitches, with 0 for a pitch that the box does not need.
    #[inline]
    pub(crate) fn steps(self, extent: Extent) -> [usize; 3] {
        let needed = |count, pitch| if count > 1 { pitch } else { 0 };
        [self.address, needed(extent.height, self.row_pitch), needed(extent.depth, self.slice_pitch)]
    }

    /// The bytes from the first of a box that is not empty to its last. `None` if rows or slices overlap, or if the
    /// box passes the end of the address space.
    #[inline(always)]
    pub fn span(self, extent: Extent) -> Option<usize> {
        let repeat = |span: usize, count: usize, pitch: usize| match count {
            1 => Some(span),
            _ if pitch < span => None,
            _ => pitch.checked_mul(count - 1)?.checked_add(span),
        };
        let span =
            repeat(repeat(extent.width, extent.height, self.row_pitch)?, extent.depth, self.slice_pitch)?;
        self.address.checked_add(span).map(|_| span)
    }
}

/// Copies a box with the CPU.
///
/// # Safety
/// `from` must be readable and `to` writable, over the whole box.
pub unsafe fn copy_on_host(to: Place, from: Place, extent: Extent) {
    for z in 0..extent.depth {
        for y in 0..extent.height {
            let to = to.at([0, y, z]).address;
            let from = from.at([0, y, z]).address;
            // SAFETY: the row lies in the box.
            unsafe { ptr::copy(from as *const u8, to as *mut u8, extent.width) };
        }
    }
}

/// As [`copy_on_host`], with stores that bypass the caches and so need not read the destination first.
///
/// # Safety
/// The same, and the boxes must not overlap.
pub(crate) unsafe fn stream_on_host(to: Place, from: Place, extent: Extent) {
    const LINE: usize = 64;
    for row in extent.rows() {
        let to = to.at(row).address as *mut u8;
        let from = from.at(row).address as *const u8;
        let head = to.align_offset(LINE).min(extent.width);
        let tail = extent.width - (extent.width - head) % LINE;
        // SAFETY: each part lies in the row, and the streamed part is aligned. The fence orders it before later stores.
        unsafe {
            ptr::copy_nonoverlapping(from, to, head);
            for offset in (head..tail).step_by(size_of::<__m128i>()) {
                _mm_stream_si128(to.add(offset).cast(), _mm_loadu_si128(from.add(offset).cast()));
            }
            _mm_sfence();
            ptr::copy_nonoverlapping(from.add(tail), to.add(tail), extent.width - tail);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pieces_cover_each_byte_once(width in 1..20usize, height in 1..9usize, depth in 1..5usize, limit in 1..400usize) {
            let extent = Extent { width, height, depth };
            let place = Place::dense(0, extent);
            let mut visits = vec![0; extent.bytes()];
            for (origin, piece) in extent.pieces(limit) {
                prop_assert!(piece.bytes() <= limit);
                for row in piece.rows() {
                    visits[place.at(origin).at(row).address..][..piece.width].iter_mut().for_each(|count| *count += 1);
                }
            }
            prop_assert!(visits.iter().all(|&count| count == 1));
        }

        #[test]
        fn streaming_copies_the_box_and_nothing_else(width in 1..300usize, to in 0..64usize, from in 0..64usize) {
            let extent = Extent { width, height: 2, depth: 1 };
            let source = (0..800).map(|byte| byte as u8 | 1).collect::<Vec<_>>();
            let place = |start: *const u8, offset| Place { row_pitch: 333, ..Place::linear(start as usize + offset) };
            let copied = [copy_on_host, stream_on_host].map(|copy| {
                let mut target = vec![0; 800];
                // SAFETY: both vectors hold the box.
                unsafe { copy(place(target.as_mut_ptr(), to), place(source.as_ptr(), from), extent) };
                target
            });
            prop_assert_eq!(&copied[0], &copied[1]);
        }
    }

    #[test]
    fn a_span_ends_with_the_last_row() {
        let place = Place { address: 64, row_pitch: 16, slice_pitch: 100 };
        let extent = Extent { width: 10, height: 3, depth: 2 };
        assert_eq!(place.span(extent), Some(142));
        assert_eq!(Place { row_pitch: 9, ..place }.span(extent), None);
        assert_eq!(Place { slice_pitch: usize::MAX, ..place }.span(extent), None);
        assert_eq!(place.at([0, usize::MAX, 0]).span(extent), None);
    }
}
