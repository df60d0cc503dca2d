//! The instructions of one load or store, at any alignment.
//!
//! The card faults on an access that is not aligned to its size. Unless the alignment is proved, the usual
//! case stays one instruction, and a thread whose address is unaligned takes a detour in smaller pieces.

use softgpu_ir::Width::{B32, B64, Bool};

use super::text::{Guard, Register, Text, define, emit};
use crate::bounds::MAX_ALIGNMENT;

/// Where the threads under a guard read or write.
#[derive(Clone, Copy)]
pub struct Place {
    /// Such as `volatile.shared`.
    pub space: &'static str,
    pub base: Register,
    pub constant: i32,
    pub guard: Guard,
    /// What the address is known to be a multiple of.
    pub alignment: u32,
    /// Threads whose access may run off the end of LDS, and how many bytes are left there.
    pub straddlers: Option<(Guard, Register)>,
}

impl Place {
    fn at(&self, offset: u32) -> String {
        format!("[{}+{}]", self.base, self.constant.wrapping_add_unsigned(offset))
    }

    pub fn address(&self, text: &mut Text) -> Register {
        let n = self.base.width.bits();
        define!(text, self.base.width, "add.s{n}", "{}, {}", self.base, self.constant)
    }

    /// Whether `bytes` here lie within the first `size` of the space.
    pub fn is_inside(&self, text: &mut Text, bytes: u32, size: Register) -> Register {
        let address = self.address(text);
        let last_start = define!(text, B32, "sub.s32", "{size}, {}", bytes - 1);
        let limit = define!(text, B32, "max.s32", "{last_start}, 0");
        define!(text, Bool, "setp.lt.u32", "{address}, {limit}")
    }

    fn low_bits(&self, text: &mut Text, alignment: u32) -> Register {
        let mut address = self.address(text);
        if address.width == B64 {
            address = define!(text, B32, "cvt.u32.u64", "{address}");
        }
        define!(text, B32, "and.b32", "{address}, {}", alignment - 1)
    }

    /// Runs `aligned` for the threads whose address is a multiple of `alignment`, and `otherwise` for the rest.
    fn by_alignment(
        self,
        text: &mut Text,
        alignment: u32,
        aligned: impl FnOnce(&mut Text, Self),
        otherwise: impl FnOnce(&mut Text, Self),
    ) {
        if self.alignment >= alignment {
            return aligned(text, self);
        }
        let low_bits = self.low_bits(text, alignment);
        let is_aligned = define!(text, Bool, "setp.eq.b32", "{low_bits}, 0");
        let (usual, rare) = text.split(self.guard, is_aligned);
        aligned(text, Self { guard: usual, alignment, ..self });
        text.out_of_line(rare, |text| otherwise(text, Self { guard: Guard(None), ..self }));
    }

    /// Moves `words` in the widest pieces that the alignment allows.
    fn transfer(&self, text: &mut Text, direction: Direction, bytes: u32, words: &[Register]) {
        let guard = self.guard;
        let space = self.space;
        let mut done = 0;
        while done < bytes {
            let piece = 1 << (bytes - done).min(self.alignment).ilog2();
            let words = &words[done as usize / 4..];
            let (ty, registers) = match (piece, words) {
                (16, [a, b, c, d, ..]) => ("v4.b32".to_owned(), format!("{{{a}, {b}, {c}, {d}}}")),
                (8, [a, b, ..]) => ("v2.b32".to_owned(), format!("{{{a}, {b}}}")),
                _ if done % 4 == 0 => (format!("u{}", 8 * piece), words[0].to_string()),
                _ => {
                    let rest = define!(text, B32, "shr.u32", "{}, {}", words[0], done % 4 * 8);
                    (format!("u{}", 8 * piece), rest.to_string())
                }
            };
            match direction {
                Direction::Load => emit!(text, "{guard}ld.{space}.{ty} {registers}, {}", self.at(done)),
                Direction::Store => emit!(text, "{guard}st.{space}.{ty} {}, {registers}", self.at(done)),
            }
            done += piece;
        }
    }

    /// Reads the aligned words that hold the bytes, and shifts them into place.
    fn load_unaligned(&self, text: &mut Text, bytes: u32, words: &[Register]) {
        let address = self.address(text);
        let skew = self.low_bits(text, 4);
        let ty = address.bits();
        let base = define!(text, address.width, "and.{ty}", "{address}, -4");
        let sources: Vec<Register> = (0..=words.len()).map(|_| define!(text, B32, "mov.b32", "0")).collect();
        let last = sources[words.len()];
        let whole = 4 * words.len() as u32;
        let aligned = Self { base, constant: 0, alignment: 4, ..*self };
        aligned.transfer(text, Direction::Load, whole, &sources);
        let reaches_last = define!(text, Bool, "setp.gt.u32", "{skew}, {}", whole - bytes);
        let reaches_last = text.narrow(self.guard, reaches_last);
        emit!(text, "{reaches_last}ld.{}.b32 {last}, {}", self.space, aligned.at(whole));
        let shift = define!(text, B32, "shl.b32", "{skew}, 3");
        for (word, [low, high]) in words.iter().zip(sources.array_windows()) {
            emit!(text, "shf.r.wrap.b32 {word}, {low}, {high}, {shift}");
        }
        if bytes == 2 {
            emit!(text, "and.b32 {0}, {0}, 0xffff", words[0]);
        }
    }

    pub fn access(self, text: &mut Text, direction: Direction, bytes: u32, words: &[Register]) {
        let natural = 1 << bytes.min(MAX_ALIGNMENT).ilog2();
        let direct = |text: &mut Text, place: Self| place.transfer(text, direction, bytes, words);
        let unaligned = |text: &mut Text, place: Self| match direction {
            Direction::Load => place.load_unaligned(text, bytes, words),
            Direction::Store => direct(text, place),
        };
        // A detour would have to wait for its load, where this lets many be under way. Quantised weights are often
        // aligned to two bytes only.
        if direction == Direction::Load && bytes == 4 && self.alignment < 4 {
            return self.load_unaligned(text, bytes, words);
        }
        self.by_alignment(text, natural, direct, |text, place| match natural {
            ..=4 => unaligned(text, place),
            _ => place.by_alignment(text, 4, direct, unaligned),
        });
        let Some((straddlers, room)) = self.straddlers else { return };
        // Each word counts by itself.
        text.out_of_line(straddlers, |text| {
            for (offset, &word) in (0..bytes - 4).step_by(4).zip(words) {
                let guard = Guard(Some(define!(text, Bool, "setp.ge.u32", "{room}, {}", offset + 4)));
                let constant = self.constant.wrapping_add_unsigned(offset);
                let alignment = self.alignment.min(4);
                Self { guard, constant, alignment, straddlers: None, ..self }.access(
                    text,
                    direction,
                    4,
                    &[word],
                );
            }
        });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}
