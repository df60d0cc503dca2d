//! Turns the words of a matrix instruction's factor into the steps of an [`Unpacked`](super::Unpacked) one.

use std::arch::x86_64::*;

use softgpu_ir::Element;

use super::{PIECE, Piece, TYPES, type_number, vector, words};

/// Takes `width` pieces from each source.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn unpack(
    element: Element,
    sources: impl ExactSizeIterator<Item = usize> + Clone,
    width: usize,
    operand: impl Fn(usize) -> __m256i,
    unpacked: &mut [__m256i],
) {
    macro_rules! each_word {
        ($steps:expr, |$word:ident| $split:expr) => {{
            let split = |$word| $split;
            let pairs = unpacked[..sources.len() * $steps * width].as_chunks_mut::<2>().0;
            for pair in 0..width / 2 {
                for (index, source) in sources.clone().enumerate() {
                    let left = split(operand(source + 2 * pair));
                    let right = split(operand(source + 2 * pair + 1));
                    for step in 0..$steps {
                        pairs[(index * $steps + step) * (width / 2) + pair] = [left[step], right[step]];
                    }
                }
            }
        }};
    }
    // Each arm is the same code, which the compiler specialises for that type.
    macro_rules! by_value {
        ($($index:literal)*) => {
            match type_number(element) {
                $($index => {
                    const BITS: usize = TYPES[$index].bits() as usize;
                    each_word!(32 / BITS, |word| values::<{ 32 / BITS }>(TYPES[$index], words(word)))
                })*
                _ => unreachable!("each type has an arm"),
            }
        };
    }
    match element {
        Element::Half => each_word!(2, |word| halves(word)),
        Element::Byte { signed: true } => {
            each_word!(2, |word| [
                _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(word)),
                _mm256_srai_epi16::<8>(word)
            ])
        }
        Element::Byte { signed: false } => {
            each_word!(2, |word| [
                _mm256_and_si256(word, _mm256_set1_epi16(0xff)),
                _mm256_srli_epi16::<8>(word)
            ])
        }
        _ => by_value!(0 2 5 6 7 8 9),
    }
}

#[inline(always)]
fn values<const STEPS: usize>(element: Element, word: Piece) -> [__m256i; STEPS] {
    let mut steps = [vector([0; PIECE]); STEPS];
    for (step, numbers) in steps.iter_mut().enumerate() {
        let mut lanes = word;
        // A closure would not be inlined, and so would not know the type.
        for lane in &mut lanes {
            *lane = element.value(*lane >> (step * 32 / STEPS)).to_bits();
        }
        *numbers = vector(lanes);
    }
    steps
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn halves(word: __m256i) -> [__m256i; 2] {
    let lows_then_highs =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    let sorted = _mm256_permute4x64_epi64::<0xd8>(_mm256_shuffle_epi8(word, lows_then_highs));
    [
        _mm256_castps_si256(_mm256_cvtph_ps(_mm256_castsi256_si128(sorted))),
        _mm256_castps_si256(_mm256_cvtph_ps(_mm256_extracti128_si256::<1>(sorted))),
    ]
}
