//! Loads and stores.
//!
//! The card faults on an access that is not aligned to its size. Unless the alignment is proved, the usual
//! case stays one instruction, and a thread whose address is unaligned takes a detour in smaller pieces.

use std::mem::offset_of;

use softgpu_engine::DispatchPacket;
use softgpu_ir::Width::{B32, B64, Bool};
use softgpu_ir::{Access, Binary, Function, Input, Op, Space, Value};

use super::arithmetic::binary;
use super::function::Emitter;
use super::support::stop;
use super::text::{Guard, Register, Text, define, emit, parameter};
use crate::bounds::{MAX_ALIGNMENT, kernarg_offset};
use crate::parameters::{INLINE_KERNARG_BYTES, Parameters, Stop};

/// Where the threads under a guard read or write.
#[derive(Clone, Copy)]
pub struct Place {
    /// Such as `volatile.shared`.
    space: &'static str,
    pub base: Register,
    pub constant: i32,
    pub guard: Guard,
    /// What the address is known to be a multiple of.
    alignment: u32,
    /// Threads whose access may run off the end of LDS, and how many bytes are left there.
    straddlers: Option<(Guard, Register)>,
}

impl Place {
    fn at(&self, offset: u32) -> String {
        format!("[{}+{}]", self.base, self.constant.wrapping_add_unsigned(offset))
    }

    pub fn address(&self, text: &mut Text) -> Register {
        let n = self.base.width.bits();
        define!(text, self.base.width, "add.s{n}", "{}, {}", self.base, self.constant)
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
        text.rarely(rare, |text| otherwise(text, Self { guard: Guard(None), ..self }));
    }

    /// Moves `words` in the widest pieces that the alignment allows.
    fn transfer(&self, text: &mut Text, direction: Direction, bytes: u32, words: &[Register]) {
        let (guard, space, mut done) = (self.guard, self.space, 0);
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
        let (address, skew) = (self.address(text), self.low_bits(text, 4));
        let ty = address.bits();
        let base = define!(text, address.width, "and.{ty}", "{address}, -4");
        let sources: Vec<Register> = (0..=words.len()).map(|_| define!(text, B32, "mov.b32", "0")).collect();
        let (last, whole) = (sources[words.len()], 4 * words.len() as u32);
        let aligned = Self { base, constant: 0, alignment: 4, ..*self };
        aligned.transfer(text, Direction::Load, whole, &sources);
        let reaches_last = define!(text, Bool, "setp.gt.u32", "{skew}, {}", whole - bytes);
        emit!(text, "@{reaches_last} ld.{}.b32 {last}, {}", self.space, aligned.at(whole));
        let shift = define!(text, B32, "shl.b32", "{skew}, 3");
        for (word, [low, high]) in words.iter().zip(sources.array_windows()) {
            emit!(text, "shf.r.wrap.b32 {word}, {low}, {high}, {shift}");
        }
        if bytes == 2 {
            emit!(text, "and.b32 {0}, {0}, 0xffff", words[0]);
        }
    }

    fn access(self, text: &mut Text, direction: Direction, bytes: u32, words: &[Register]) {
        let natural = 1 << bytes.min(MAX_ALIGNMENT).ilog2();
        let direct = |text: &mut Text, place: Self| place.transfer(text, direction, bytes, words);
        let unaligned = |text: &mut Text, place: Self| match direction {
            Direction::Load => place.load_unaligned(text, bytes, words),
            Direction::Store => direct(text, place),
        };
        self.by_alignment(text, natural, direct, |text, place| match natural {
            ..=4 => unaligned(text, place),
            _ => place.by_alignment(text, 4, direct, unaligned),
        });
        let Some((straddlers, room)) = self.straddlers else { return };
        // Each word counts by itself.
        text.rarely(straddlers, |text| {
            for (offset, &word) in (0..bytes - 4).step_by(4).zip(words) {
                let guard = Guard(Some(define!(text, Bool, "setp.ge.u32", "{room}, {}", offset + 4)));
                let (constant, alignment) =
                    (self.constant.wrapping_add_unsigned(offset), self.alignment.min(4));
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

/// Where in the parameter block a part of a load lies, if it does.
pub fn parameter_offset(function: &Function, part: Value) -> Option<usize> {
    if let Some(offset) = kernarg_offset(function, part) {
        return Some(offset_of!(Parameters, kernargs) + offset as usize);
    }
    let Op::Part(load, index) = function[part].op else { return None };
    packet_offset(function, load)
        .map(|offset| offset_of!(Parameters, packet) + offset + 4 * usize::from(index))
}

/// Where in the dispatch packet a load reads, if it does so at a fixed, aligned place.
pub fn packet_offset(function: &Function, load: Value) -> Option<usize> {
    let Op::Load { access: Access { base, offset: None, constant, .. }, bytes } = function[load].op else {
        return None;
    };
    let (offset, bytes) = (usize::try_from(constant).ok()?, usize::from(bytes));
    let is_within = offset + bytes <= size_of::<DispatchPacket>() && offset % bytes.min(4) == 0;
    (function[base].op == Op::Input(Input::PacketAddress) && is_within).then_some(offset)
}

impl Emitter<'_> {
    pub fn part(&mut self, part: Value, load: Value, index: u8, half: usize) -> Register {
        let (Some(offset), Op::Load { bytes, .. }) =
            (parameter_offset(self.function, part), self.function[load].op)
        else {
            return self.loads[&(load, half)][usize::from(index)];
        };
        let (n, kernargs) = (8 * bytes.min(4), offset_of!(Parameters, kernargs));
        if offset + 4 <= kernargs + INLINE_KERNARG_BYTES {
            self.needs.kernarg_bytes = self.needs.kernarg_bytes.max((offset + 4).saturating_sub(kernargs));
            return define!(self.text, B32, "ld.param.u{n}", "[parameters+{offset}]");
        }
        self.needs.spill = true;
        let spill = parameter!(self.text, B64, spill);
        define!(self.text, B32, "ld.global.u{n}", "[{spill}+{}]", offset - offset_of!(Parameters, packet))
    }

    pub fn load(&mut self, load: Value, access: Access, bytes: u32, half: usize) {
        if access.space == Space::Kernarg || packet_offset(self.function, load).is_some() {
            return;
        }
        let words: Vec<Register> = (0..bytes.div_ceil(4)).map(|_| self.text.register(B32)).collect();
        let place = self.place(load, access, bytes, half);
        // Without a definition on every path, a register would be live from the kernel's start.
        if place.guard.0.is_some() || place.alignment < bytes.min(MAX_ALIGNMENT) {
            words.iter().for_each(|&word| self.text.copy(word, 0));
        }
        self.access(place, access.space, Direction::Load, bytes, &words);
        self.loads.insert((load, half), words);
    }

    pub fn store(&mut self, store: Value, access: Access, bytes: u32, data: [Value; 4], half: usize) {
        let (place, words) = (self.place(store, access, bytes, half), data.map(|word| self.get(word, half)));
        self.access(place, access.space, Direction::Store, bytes, &words);
    }

    fn access(&mut self, place: Place, space: Space, direction: Direction, bytes: u32, words: &[Register]) {
        if space == Space::Global {
            self.order_global(direction);
        }
        place.access(self.text, direction, bytes, words);
        if space == Space::Shared && place.alignment < bytes.min(MAX_ALIGNMENT) {
            self.rejoin();
        }
    }

    /// A wave sees its accesses in order even across lanes, but the assembler keeps only each thread's own.
    /// (LDS accesses are volatile for the same reason.)
    pub fn order_global(&mut self, direction: Direction) {
        let [after_load, after_store] = self.unordered;
        if after_store || (after_load && direction == Direction::Store) {
            self.rejoin();
        }
        self.unordered[direction as usize] = true;
    }

    pub fn place(&mut self, value: Value, access: Access, bytes: u32, half: usize) -> Place {
        let mut base = self.get(access.base, half);
        if let Some(offset) = access.offset {
            let offset = self.get(offset, half);
            base = binary(self.text, Binary::Add, base, offset);
        }
        let is_uniform_load =
            matches!(self.function[value].op, Op::Load { .. }) && !self.function[value].ty.per_lane;
        let guard = Guard(match self.function.constant(access.mask) {
            Some(1) => None,
            None if is_uniform_load => Some(self.any(access.mask)),
            _ => Some(self.get(access.mask, half)),
        });
        let space = match (access.space, access.coherent) {
            (Space::Shared, _) => "volatile.shared",
            (Space::Scratch, _) => "local",
            (_, true) => "volatile.global",
            (_, false) => "global",
        };
        let bound = self.bounds.of_address(&access, &self.conditions);
        let mut place = Place {
            space,
            base,
            constant: access.constant,
            guard,
            alignment: bound.alignment(),
            straddlers: None,
        };
        let fits = |size: u32| bound.max.saturating_add(bytes.into()) <= size.into();
        self.needs.scratch |= access.space == Space::Scratch;
        let origin = match access.space {
            Space::Global | Space::Kernarg => return place,
            Space::Shared if fits(self.assumptions.lds_bytes) => "%lds",
            Space::Shared => {
                let size = match self.assumptions.lds_is_exact {
                    true => define!(self.text, B32, "mov.u32", "{}", self.assumptions.lds_bytes),
                    false => parameter!(self.text, B32, lds_bytes),
                };
                if matches!(self.function[value].op, Op::Atomic { .. }) && self.graph.users(value).is_empty()
                {
                    // A guarded atomic becomes a branch, which loads cannot be moved across.
                    self.needs.lds_padding = MAX_ALIGNMENT;
                    let address = place.address(self.text);
                    let address = binary(self.text, Binary::UMin, address, size);
                    return Place {
                        base: define!(self.text, B32, "add.s32", "{address}, %lds"),
                        constant: 0,
                        ..place
                    };
                }
                let is_inside = is_inside(self.text, &place, bytes, size);
                let outside;
                (place.guard, outside) = self.text.split(guard, is_inside);
                if bytes > place.alignment.max(4) {
                    let address = place.address(self.text);
                    let starts_inside = define!(self.text, Bool, "setp.lt.u32", "{address}, {size}");
                    let room = binary(self.text, Binary::Sub, size, address);
                    place.straddlers = Some((self.text.narrow(outside, starts_inside), room));
                }
                "%lds"
            }
            Space::Scratch if fits(self.assumptions.scratch_bytes) => "%scratch",
            Space::Scratch => {
                let size = define!(self.text, B32, "mov.u32", "{}", self.assumptions.scratch_bytes);
                let is_inside = is_inside(self.text, &place, bytes, size);
                let ((_, overruns), offset) =
                    (self.text.split(guard, is_inside), self.function[value].offset);
                self.text.rarely(overruns, |text| {
                    let address = place.address(text);
                    stop(text, Stop::ScratchOverrun, offset, address);
                });
                "%scratch"
            }
        };
        if access.space == Space::Scratch && half == 1 {
            base = define!(self.text, B32, "add.s32", "{base}, {}", self.assumptions.scratch_stride());
        }
        Place { base: define!(self.text, B32, "add.s32", "{base}, {origin}"), ..place }
    }
}

fn is_inside(text: &mut Text, place: &Place, bytes: u32, size: Register) -> Register {
    let address = place.address(text);
    let last_start = define!(text, B32, "sub.s32", "{size}, {}", bytes - 1);
    let limit = define!(text, B32, "max.s32", "{last_start}, 0");
    define!(text, Bool, "setp.lt.u32", "{address}, {limit}")
}
