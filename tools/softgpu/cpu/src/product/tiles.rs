//! The inner loop of matrix products: a tile of sums stays in the host's registers along the whole depth.
//! The direct compiler writes its own code for the same tiles.

use std::arch::x86_64::*;

use softgpu_ir::eval;

/// A tile has so many rows of so many vectors.
pub const ROWS: usize = 4;
pub const COLUMNS: usize = 2;
pub const VECTOR_BYTES: usize = size_of::<__m256i>();

/// A tile's sums, row by row.
pub type Sums = [__m256i; ROWS * COLUMNS];

/// What a step of a row is. That of a column is always a vector.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// A vector of binary32s, or of binary64s.
    Singles,
    Doubles,
    /// One binary32 for all lanes.
    OneSingle,
    /// The same, and a NaN in the result is [`eval::NAN_32`].
    OneSingleWithOneNan,
    /// One pair of 16-bit integers for all lanes.
    OnePair,
}

/// Where the factors of some tiles lie, in bytes from the start of a workspace.
#[derive(Clone)]
pub struct Tiles {
    pub rows: Rows,
    pub depth: usize,
    /// From one row of a tile to the next. Its columns are neighbours.
    pub row_distance: usize,
    /// From one step to the next: of the rows, and of the columns.
    pub step_distances: [usize; 2],
    /// By tile: its first row, and its first column.
    pub starts: Vec<[usize; 2]>,
}

impl Tiles {
    /// For a matrix instruction. `addends` and `give` take the number of a tile. Each tile is given before the next is taken.
    ///
    /// # Safety
    /// All tiles' factors must lie in `workspace`.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn accumulate(
        &self,
        workspace: *const u8,
        addends: impl Fn(usize) -> Sums,
        mut give: impl FnMut(usize, Sums),
    ) {
        // SAFETY: the caller vouches for the places that these closures are given.
        let vector = |place: *const u8| unsafe { place.cast::<__m256i>().read_unaligned() };
        // SAFETY: as above.
        let word = |place: *const u8| _mm256_set1_epi32(unsafe { place.cast::<i32>().read_unaligned() });
        let singles = |a, b, sum| {
            _mm256_castps_si256(_mm256_fmadd_ps(
                _mm256_castsi256_ps(a),
                _mm256_castsi256_ps(b),
                _mm256_castsi256_ps(sum),
            ))
        };
        let pairs = |a, b, sum| _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));

        // A function would not always be inlined, and its sums would then pass through memory.
        macro_rules! each_tile {
            ($multiply_add:ident $(, $finish:ident)?) => {
                for (tile, &[rows, columns]) in self.starts.iter().enumerate() {
                    let mut rows = workspace.wrapping_add(rows);
                    let mut columns = workspace.wrapping_add(columns);
                    let mut sums = addends(tile);
                    for _ in 0..self.depth {
                        for (index, sum) in sums.iter_mut().enumerate() {
                            let row = word(rows.wrapping_add(index / COLUMNS * self.row_distance));
                            let column = vector(columns.wrapping_add(index % COLUMNS * VECTOR_BYTES));
                            *sum = $multiply_add(row, column, *sum);
                        }
                        rows = rows.wrapping_add(self.step_distances[0]);
                        columns = columns.wrapping_add(self.step_distances[1]);
                    }
                    $($finish(&mut sums);)?
                    give(tile, sums);
                }
            };
        }
        match self.rows {
            Rows::OneSingleWithOneNan => each_tile!(singles, replace_nans),
            Rows::OnePair => each_tile!(pairs),
            _ => unreachable!("no matrix instruction has such rows"),
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn replace_nans(sums: &mut Sums) {
    let is_either_nan = |a, b| _mm256_cmp_ps::<_CMP_UNORD_Q>(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b));
    let mut nans = _mm256_setzero_ps();
    for &[a, b] in sums.as_chunks().0 {
        nans = _mm256_or_ps(nans, is_either_nan(a, b));
    }
    if _mm256_movemask_ps(nans) != 0 {
        std::hint::cold_path();
        for sum in sums {
            let is_nan = _mm256_castps_si256(is_either_nan(*sum, *sum));
            *sum = _mm256_blendv_epi8(*sum, _mm256_set1_epi32(eval::NAN_32 as i32), is_nan);
        }
    }
}
