//! Picks the ways to make an access, from the fastest that may apply to one that always does.

use std::mem::offset_of;

use softgpu_ir::{Access, Op, Space, Value, Width};

use super::text::{I1, I32, I64, PTR, Paths, Term, Ty};
use super::window::Placement;
use super::{SEGMENTS, Translator, pointer};
use crate::jit::heat::Heat;
use crate::jit::runtime::Call;
use crate::schedule::Wave;

/// A load, a store or an atomic.
pub struct Transfer {
    pub access: Access,
    pub bytes: usize,
    /// Absent if all lanes are active.
    pub mask: Option<Term>,
    /// Empty for a load.
    pub data: Vec<Value>,
    /// The level at which the address has a shape.
    pub level: Option<usize>,
    pub instruction: u32,
    /// Its number for the guard.
    pub site: u32,
}

impl Transfer {
    pub fn is_load(&self) -> bool {
        self.data.is_empty()
    }

    pub fn parts(&self) -> usize {
        self.bytes.div_ceil(4)
    }

    /// What each part is in memory.
    pub fn element(&self) -> Ty {
        Ty::int(8 * self.bytes.min(4) as u32, 0)
    }
}

impl Translator<'_> {
    pub(super) fn access(&mut self, value: Value) -> Vec<Term> {
        let node = self.function[value];
        let (access, bytes, data) = match node.op {
            Op::Load { access, bytes } => (access, bytes, Vec::new()),
            Op::Store { access, bytes, data } => (access, bytes, data[..bytes.div_ceil(4).into()].to_vec()),
            Op::Atomic { access, data, extra, .. } => {
                (access, node.ty.width.bits() as u8 / 8, vec![data, extra])
            }
            op => unreachable!("{op:?} is no access"),
        };
        let shaped = |offset| (0..=SEGMENTS.len()).find(|&level| self.shapes(level).get(offset).is_some());
        let level = access.offset.filter(|_| self.heat != Heat::Cold).and_then(shaped);
        let mask = (self.function.constant(access.mask) != Some(1)).then(|| self.wide(access.mask));
        let site = self.number_site(access.space);
        let mut transfer =
            Transfer { access, bytes: bytes.into(), mask, data, level, instruction: node.offset, site };
        if access.space == Space::Global {
            self.note_instruction(node.offset);
        }
        let allowed = self.show_access(value, &mut transfer);
        let results = match (node.op, access.space, access.offset) {
            (Op::Atomic { op, .. }, ..) => self.atomic(&transfer, op, node.ty.width),
            (_, Space::Scratch, _) => self.scratch(&transfer),
            (_, _, None) => self.uniform(&transfer),
            (_, _, Some(offset)) => self.per_lane(&transfer, offset),
        };
        self.zero_refused(results, allowed)
    }

    /// Lets a fault name its instruction. Being volatile, the store also keeps LLVM from moving global accesses.
    pub(super) fn note_instruction(&mut self, instruction: u32) {
        let place = self.text.offset(&pointer("wave"), offset_of!(Wave, instruction) as i64);
        self.text.line(format_args!("store volatile {}, {place}", I32.of(instruction.into())));
    }

    pub(super) fn active(&mut self, transfer: &Transfer) -> Term {
        transfer.mask.clone().unwrap_or_else(|| self.text.constant(Ty::int(1, self.lanes), 1))
    }

    /// The uniform part of the address, plus `offset`, which may be a vector.
    pub(super) fn address(&mut self, access: &Access, offset: Option<&Term>) -> Term {
        let base = self.text.binary_with("add", &self.term(access.base), access.constant.into());
        let Some(offset) = offset else { return base };
        let base = self.text.splat(&base, offset.ty.lanes);
        self.text.binary("add", &base, offset)
    }

    /// Every lane's address.
    pub(super) fn addresses(&mut self, transfer: &Transfer) -> Term {
        let offset = transfer.access.offset.map(|offset| self.recompute(offset, transfer.level));
        let address = self.address(&transfer.access, offset.as_ref());
        self.text.splat(&address, self.lanes)
    }

    /// Where a scalar address leads.
    pub(super) fn place(&mut self, space: Space, address: &Term) -> Term {
        let address = self.text.resize(address, 64);
        match space {
            Space::Global => self.text.cast("inttoptr", &address, PTR),
            Space::Kernarg => self.text.indexed(&pointer("kernargs"), &address, 0),
            _ => self.text.indexed(&pointer("lds"), &address, 0),
        }
    }

    /// Whether every lane is known to stay inside the first `size` bytes of its space.
    pub(super) fn stays_within(&self, transfer: &Transfer, size: u32) -> bool {
        self.shapes(transfer.level.unwrap_or(0)).keep_within(transfer.access, transfer.bytes as u8, size)
    }

    /// Whether `bytes` from a 32-bit address on end within the size that the prologue loaded under this name.
    pub(super) fn fits(&mut self, address: &Term, bytes: i64, size: &str) -> Term {
        let [address, size] =
            [address, &I32.named(format!("%{size}"))].map(|term| self.text.resize(term, 64));
        let end = self.text.binary_with("add", &address, bytes);
        self.text.compare("icmp ule", &end, &size)
    }

    pub(super) fn needs_lds_check(&self, transfer: &Transfer) -> bool {
        transfer.access.space == Space::Shared && !self.stays_within(transfer, self.unit.bounds.lds)
    }

    /// Whether `bytes` from a scalar address on lie in the LDS or in the GPU's reach, unless that is certain.
    pub(super) fn stays_inside(&mut self, transfer: &Transfer, address: &Term, bytes: i64) -> Option<Term> {
        match transfer.access.space {
            Space::Global => Some(self.reaches(transfer, address, bytes)),
            _ => self.needs_lds_check(transfer).then(|| self.fits(address, bytes, "lds_size")),
        }
    }

    pub(super) fn put_in_rows(&mut self, values: &[Value], first_row: usize) {
        for (row, &value) in (first_row..).zip(values) {
            let value = self.wide(value);
            self.text.store(&value, &pointer("exchange"), Self::row(row));
        }
    }

    pub(super) fn serve_access(&mut self, transfer: &Transfer, call: Call) -> Term {
        let addresses = self.addresses(transfer);
        let mask = self.active(transfer);
        let addresses = self.text.resize(&addresses, 64);
        let mask = self.text.mask_bits(&mask);
        self.text.store(&addresses, &pointer("exchange"), 0);
        self.note_site(transfer);
        self.serve(call, &mask)
    }

    /// Leaves the access to the interpreter's routines.
    pub(super) fn lane_by_lane(&mut self, transfer: &Transfer) -> Vec<Term> {
        let space = transfer.access.space;
        let bytes = transfer.bytes as u8;
        self.note_instruction(transfer.instruction);
        self.put_in_rows(&transfer.data, 0);
        self.serve_access(
            transfer,
            if transfer.is_load() { Call::Load(space, bytes) } else { Call::Store(space, bytes) },
        );
        self.served_parts(transfer, self.lanes)
    }

    fn served_parts(&mut self, transfer: &Transfer, lanes: usize) -> Vec<Term> {
        let loaded = if transfer.is_load() { transfer.parts() } else { 0 };
        let place = |part: usize| Self::row(0) + (4 * part * lanes.max(1)) as i64;
        (0..loaded).map(|part| self.text.load(I32.times(lanes), &pointer("exchange"), place(part))).collect()
    }

    /// The parts of one lane's load. A coherent one is read in one piece.
    pub(super) fn load_words(&mut self, transfer: &Transfer, place: &Term) -> Vec<Term> {
        let whole = (transfer.access.coherent && transfer.parts() > 1).then(|| {
            let ty = I32.times(transfer.parts());
            self.text.assign(ty, format_args!("load volatile {ty}, {place}, align 1"))
        });
        let part = |part: usize| {
            let word = match &whole {
                Some(whole) => self.text.extract(whole, &I32.of(part as i64)),
                None => self.text.load(transfer.element(), place, 4 * part as i64),
            };
            self.text.resize(&word, 32)
        };
        (0..transfer.parts()).map(part).collect()
    }

    /// All lanes have one address.
    fn uniform(&mut self, transfer: &Transfer) -> Vec<Term> {
        let space = transfer.access.space;
        let mut paths = Paths::default();
        let address = self.address(&transfer.access, None);
        let place = self.place(space, &address);
        let mut inside = self.stays_inside(transfer, &address, transfer.bytes as i64);
        let any = transfer.mask.as_ref().map(|mask| self.text.any_lane(mask));
        if transfer.is_load() {
            // With no lane active the address may be wild, and any readable memory will do.
            let place = match any.filter(|_| space == Space::Global) {
                Some(any) => {
                    inside = inside.map(|inside| self.text.select(&any, &inside, &I1.of(1)));
                    self.text.select(&any, &place, &pointer("wave"))
                }
                None => place,
            };
            self.path(&mut paths, inside, true, |this| this.load_words(transfer, &place));
            self.path(&mut paths, None, false, |this| {
                this.note_site(transfer);
                this.serve(Call::LoadUniform(space, transfer.bytes as u8), &address);
                this.served_parts(transfer, 0)
            });
            return self.text.merge(paths);
        }
        if let Some(any) = any {
            let none = self.text.binary_with("xor", &any, 1);
            self.path(&mut paths, Some(none), false, |_| Vec::new());
        }
        self.path(&mut paths, inside, true, |this| this.store_last_lane(transfer, &place));
        self.path(&mut paths, None, false, |this| this.lane_by_lane(transfer));
        self.text.merge(paths)
    }

    fn store_last_lane(&mut self, transfer: &Transfer, place: &Term) -> Vec<Term> {
        let mask = self.active(transfer);
        let bits = self.text.mask_bits(&mask);
        let above = self.text.intrinsic("ctlz", &[&bits, &Ty::int(1, 0).of(1)]);
        let last = self.text.binary_with("xor", &above, self.lanes as i64 - 1);
        let mut words = transfer.element().times(transfer.parts()).named("poison");
        for (part, &data) in transfer.data.iter().enumerate() {
            let word = self.text.extract(&self.term(data), &last);
            let word = self.text.resize(&word, words.ty.bits());
            words = self.text.assign(words.ty, format_args!("insertelement {words}, {word}, i32 {part}"));
        }
        self.text.store(&words, place, 0);
        Vec::new()
    }

    fn per_lane(&mut self, transfer: &Transfer, offset: Value) -> Vec<Term> {
        if self.heat == Heat::Cold {
            return self.lane_by_lane(transfer);
        }
        let mut paths = Paths::default();
        match transfer.level {
            Some(level) => {
                let shapes = self.shapes(level);
                let deltas = shapes.get(offset).expect("the level has a shape").deltas(shapes.segment);
                let firsts =
                    (0..self.lanes).step_by(shapes.segment).map(|lane| self.lane(offset, lane)).collect();
                let placement = Placement { firsts, deltas, holds: self.guard(offset, level), likely: true };
                self.through_windows(&mut paths, transfer, &placement);
            }
            // Indices that come from division, clamping or memory are often consecutive or equal all the same.
            None => {
                let strides = [transfer.bytes as i64, 0];
                for &stride in &strides[..if transfer.is_load() && self.heat == Heat::Hot { 2 } else { 1 }] {
                    if let Some(placement) = self.test_stride(transfer, offset, stride) {
                        self.through_windows(&mut paths, transfer, &placement);
                    }
                }
            }
        }
        if self.heat == Heat::Hot && (transfer.level.is_none() || paths.is_empty()) {
            self.unrolled(&mut paths, transfer, offset);
        }
        self.gather_or_scatter(&mut paths, transfer, offset);
        self.path(&mut paths, None, false, |this| this.lane_by_lane(transfer));
        self.text.merge(paths)
    }

    /// The placement that the lanes have if, at run time, they turn out to be `stride` bytes apart.
    fn test_stride(&mut self, transfer: &Transfer, offset: Value, stride: i64) -> Option<Placement> {
        // An offset that exists as an index or as halves is compared in that form.
        let narrow = self.narrow_index(offset);
        let halves = (self.function[offset].ty.width == Width::B64).then(|| self.halves_of(offset)).flatten();
        let (index, high, scale) = match (narrow, halves) {
            (Some(narrow), _) => (self.term(narrow.index), None, narrow.scale),
            (None, Some([low, high])) => (low, Some(high), 0),
            (None, None) => (self.term(offset), None, 0),
        };
        if stride % (1 << scale) != 0 {
            return None;
        }
        let steps: Vec<_> = (0..self.lanes as i64).map(|lane| lane * (stride >> scale)).collect();
        let (mut first, follows) = self.follows(transfer, &index, &steps);
        let mut conditions = vec![Some(follows)];
        if narrow.is_some() || high.is_some() {
            let signed = narrow.is_some_and(|narrow| narrow.signed);
            conditions.push((stride != 0).then(|| self.stays_unwrapped(&first, &steps, signed)));
            let wide = self.text.cast(if signed { "sext" } else { "zext" }, &first, I64);
            first = self.text.binary_with("shl", &wide, scale.into());
        }
        if let Some(high) = high {
            let (high, equal) = self.follows(transfer, &high, &vec![0; self.lanes]);
            let high = self.text.resize(&high, 64);
            let high = self.text.binary_with("shl", &high, 32);
            first = self.text.binary("or", &first, &high);
            conditions.push(Some(equal));
        }
        let deltas = steps.iter().map(|step| step << scale).collect();
        Some(Placement { firsts: vec![first], deltas, holds: self.text.all(conditions), likely: false })
    }

    /// A vector's first lane, and whether all active lanes exceed it by their steps.
    fn follows(&mut self, transfer: &Transfer, lanes: &Term, steps: &[i64]) -> (Term, Term) {
        let first = self.text.extract(lanes, &I32.of(0));
        let expected = self.text.splat(&first, self.lanes);
        let expected = self.text.binary("add", &expected, &lanes.ty.each(steps.iter().copied()));
        let strays = self.text.compare("icmp ne", lanes, &expected);
        let active = self.active(transfer);
        let strays = self.text.binary("and", &strays, &active);
        let strays = self.text.mask_bits(&strays);
        (first, self.text.compare_with("icmp eq", &strays, 0))
    }
}
