//! Loads, stores and atomics: what all their encodings share, and the scalar, flat, global and scratch ones.

use std::ops::Range;

use softgpu_isa::{Flat, Kind, Opcode, ScalarMemory, Segment};

use super::{Lifted, Lifter, NOT_FOR_COMPUTE};
use crate::build::Val;
use crate::*;

/// Where some of an instruction's words lie, for some of its lanes.
#[derive(Clone)]
pub struct Place {
    pub access: Access,
    pub words: Range<usize>,
}

/// The registers of a memory instruction.
pub struct Transfer {
    pub data: u8,
    /// An atomic's second operand, if it does not follow `data`.
    pub second: Option<u8>,
    /// Where a load's or an atomic's result goes.
    pub destination: u8,
    pub returns: bool,
}

impl Transfer {
    /// Buffer and image instructions put their result where their data was.
    pub fn in_place(data: u8, returns: bool) -> Self {
        Self { data, second: None, destination: data, returns }
    }
}

pub fn word_count(kind: Kind) -> usize {
    kind.bits().div_ceil(32) as usize
}

/// The terms of an address.
struct Sum<'b> {
    uniform: Val<'b>,
    per_lane: Option<Val<'b>>,
    constant: u64,
}

impl<'b> Sum<'b> {
    fn gather(&mut self, term: Val<'b>, depth: u32) {
        match term.op() {
            Op::Constant(bits) => self.constant = self.constant.wrapping_add(bits),
            Op::Binary(Binary::Add, a, b)
                if depth > 0 && (term.ty().per_lane || term.ir.val(b).known().is_some()) =>
            {
                [a, b].into_iter().for_each(|part| self.gather(term.ir.val(part), depth - 1));
            }
            _ if term.ty().per_lane => self.per_lane = Some(self.per_lane.map_or(term, |sum| sum + term)),
            _ => self.uniform = self.uniform + term,
        }
    }
}

pub fn access<'b>(space: Space, address: Val<'b>, lanes: Val<'b>, coherent: bool) -> Access {
    let mut sum = Sum { uniform: address.like(0), per_lane: None, constant: 0 };
    sum.gather(address, 3);
    let (base, constant) = match i32::try_from(eval::signed(address.width(), sum.constant)) {
        Ok(constant) => (sum.uniform, constant),
        Err(_) => (sum.uniform + sum.constant, 0),
    };
    Access {
        space,
        base: base.id,
        offset: sum.per_lane.map(|offset| offset.id),
        constant,
        mask: lanes.id,
        coherent,
    }
}

impl<'b> Lifter<'b> {
    pub(super) fn is_idle(&self, access: &Access) -> bool {
        self.ir.val(access.mask).known() == Some(0)
    }

    /// Words that no place supplies are zero.
    pub(super) fn load(&self, places: &[Place], bytes: usize) -> Vec<Val<'b>> {
        let mut words = vec![self.ir.word(0); bytes.div_ceil(4)];
        for Place { access, words: range } in places.iter().filter(|place| !self.is_idle(&place.access)) {
            let load = self.ir.add(Op::Load { access: *access, bytes: bytes.min(4 * range.len()) as u8 });
            for (part, word) in (0..).zip(&mut words[range.clone()]) {
                *word = self.ir.val(access.mask).select(self.ir.add(Op::Part(load.id, part)), *word);
            }
        }
        words
    }

    pub(super) fn store(&self, places: &[Place], bytes: usize, words: &[Val<'b>]) {
        for place in places.iter().filter(|place| !self.is_idle(&place.access)) {
            let words = &words[place.words.clone()];
            let data = [0, 1, 2, 3].map(|index| words.get(index).unwrap_or(&words[0]).id);
            self.ir.add(Op::Store { access: place.access, bytes: bytes.min(4 * words.len()) as u8, data });
        }
    }

    /// A load, a store or an atomic of type `kind`, as `stem` names it.
    pub(super) fn transfer(
        &mut self,
        stem: &str,
        kind: Kind,
        places: &[Place],
        registers: &Transfer,
    ) -> Lifted {
        let (bytes, high) = (kind.bits() as usize / 8, stem.ends_with("d16_hi"));
        if stem.starts_with("load") {
            let mut words: Vec<_> =
                self.load(places, bytes).into_iter().map(|word| word.within(self.exec())).collect();
            if kind.is_signed() {
                words[0] = words[0].field(0, kind.bits(), true);
            }
            if stem.contains("d16") {
                words[0] = self.with_half(registers.destination, high, words[0]);
            }
            self.set_vgprs(registers.destination, words);
        } else if stem.starts_with("store") && !stem.starts_with("storexchg") {
            let word = |step| self.vgpr_word(registers.data, step) >> if high { 16 } else { 0 };
            self.store(places, bytes, &(0..word_count(kind)).map(word).collect::<Vec<_>>());
        } else {
            self.atomic(stem.trim_start_matches("atomic_"), kind, places, registers)?;
        }
        Ok(())
    }

    pub(super) fn flat(&mut self, opcode: &Opcode, fields: &Flat) -> Lifted {
        let (exec, kind, offset) = (self.exec(), opcode.named[1], i64::from(fields.offset) as u64);
        let place = |space, address: Val<'b>, lanes| Place {
            access: access(space, address + offset, lanes, fields.glc),
            words: 0..word_count(kind),
        };
        let vector = |width| match fields.address {
            _ if opcode.stem.ends_with("addtid") => (self.lane() << 2).widen(width),
            Some(register) => self.vgpr(register, width),
            None => self.ir.constant(width, 0),
        };
        let places = match (fields.segment, fields.scalar_address) {
            (Segment::Global, None) => vec![place(Space::Global, vector(Width::B64), exec)],
            (Segment::Global, Some(base)) => vec![place(
                Space::Global,
                self.sgpr(base, Width::B64) + vector(Width::B32).extend(false),
                exec,
            )],
            (Segment::Scratch, None) => vec![place(Space::Scratch, vector(Width::B32), exec)],
            (Segment::Scratch, Some(base)) => {
                vec![place(Space::Scratch, self.sgpr(base, Width::B32) + vector(Width::B32), exec)]
            }
            (Segment::Flat, _) => {
                let address = vector(Width::B64);
                let [shared, private] =
                    [SHARED_APERTURE, PRIVATE_APERTURE].map(|aperture| address.high().equals(aperture >> 32));
                vec![
                    place(Space::Global, address, exec & !shared & !private),
                    place(Space::Shared, address.low(), exec & shared),
                    place(Space::Scratch, address.low(), exec & private),
                ]
            }
        };
        let registers = Transfer {
            data: fields.data,
            second: None,
            destination: fields.destination,
            returns: fields.glc,
        };
        self.transfer(&opcode.stem, kind, &places, &registers)
    }

    pub(super) fn scalar_memory(&mut self, opcode: &Opcode, fields: &ScalarMemory) -> Lifted {
        let count = word_count(opcode.result);
        let offset = self.sgpr(fields.scalar_offset, Width::B32).extend(false);
        let places = match opcode.stem.as_str() {
            "load" => {
                // The address's two low bits are ignored.
                let constant = i64::from(fields.offset) as u64;
                let address =
                    ((self.sgpr(fields.base, Width::B64) + offset + (constant & 3)) & !3) + (constant & !3);
                let mut access = access(Space::Global, address, self.ir.truth(true), fields.glc);
                if self.ir.val(access.base).op() == Op::Input(Input::KernargAddress) && access.constant >= 0 {
                    access =
                        Access { space: Space::Kernarg, base: self.ir.word(0).id, coherent: false, ..access };
                }
                vec![Place { access, words: 0..count }]
            }
            "buffer_load" => {
                self.scalar_buffer_places(fields, (offset.low() + fields.offset as u64) & !3, count)
            }
            "gl1_inv" | "dcache_inv" => {
                self.ir.add(Op::Fence(Fence::AcquireSystem));
                return Ok(());
            }
            _ => return Err(NOT_FOR_COMPUTE),
        };
        for (register, word) in (fields.data..).zip(self.load(&places, 4 * count)) {
            self.set_sgpr(register, word);
        }
        Ok(())
    }
}
