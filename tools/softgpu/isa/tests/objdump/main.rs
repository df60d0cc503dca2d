//! The decoder against LLVM's disassembler, on random encodings.

mod comparison;

use comparison::{Encoding, compare};
use softgpu_isa::{DecodeError, decode};

/// The fixed bits of each encoding's first word, and how many they are.
const FAMILIES: [(u32, u32); 17] = [
    (0, 1),
    (0x7c00_0000, 7),
    (0x7e00_0000, 7),
    (0x8000_0000, 2),
    (0xb000_0000, 4),
    (0xbe80_0000, 9),
    (0xbf00_0000, 9),
    (0xbf80_0000, 9),
    (0xc800_0000, 6),
    (0xcc00_0000, 8),
    (0xd400_0000, 6),
    (0xd800_0000, 6),
    (0xdc00_0000, 6),
    (0xe000_0000, 6),
    (0xe800_0000, 6),
    (0xf000_0000, 6),
    (0xf400_0000, 6),
];

fn random_encoding(random: &mut fastrand::Rng) -> Encoding {
    let (fixed, count) = FAMILIES[random.usize(..FAMILIES.len())];
    // Most opcodes want their unused fields zero.
    let mut word = || random.u32(..) & if random.bool() { u32::MAX } else { random.u32(..) & random.u32(..) };
    // LLVM prints a literal that has an inline spelling as that constant.
    let words = [fixed | word() >> count, word() | 0x100, word() | 0x100];
    words.map(u32::to_le_bytes).as_flattened().try_into().unwrap()
}

#[test]
fn what_both_decode_they_decode_alike() {
    let mut random = fastrand::Rng::with_seed(1);
    let encodings =
        std::iter::repeat_with(|| random_encoding(&mut random)).filter(|encoding| decode(encoding).is_ok());
    let outcome = compare(&encodings.take(60_000).collect::<Vec<_>>());
    assert!(outcome.disagreements.is_empty(), "{}", outcome.disagreements.join("\n"));
    assert!(outcome.agreed > 20_000, "{} agreed, {} rejected", outcome.agreed, outcome.rejected);
}

#[test]
fn a_cut_instruction_is_an_error() {
    let with_literal = [0xff, 0x02, 0x00, 0x7e, 1, 2, 3, 4];
    assert_eq!(decode(&with_literal).unwrap().to_string(), "v_mov_b32 v0, 0x4030201");
    for length in 0..with_literal.len() {
        assert_eq!(decode(&with_literal[..length]), Err(DecodeError::Truncated));
    }
}
