//! Accesses to global memory and LDS whose lanes may lie anywhere.

use softgpu_ir::{Space, Value};

use super::access::Transfer;
use super::text::{I32, PTR, Paths, Term};
use super::{Translator, pointer};
use crate::host::Vectors;
use crate::jit::index::NarrowIndex;
use crate::schedule::LDS_MARGIN;

impl Translator<'_> {
    pub(super) fn narrow_index(&self, offset: Value) -> Option<NarrowIndex> {
        NarrowIndex::of(self.function, offset)
    }

    /// One plain load or store for each lane. That is much code, but up to three times as fast as a gather.
    pub(super) fn unrolled(&mut self, paths: &mut Paths, transfer: &Transfer, offset: Value) {
        if paths.complete {
            return;
        }
        let inside = self.lanes_reach(transfer, offset).or_else(|| self.active_lanes_fit(transfer));
        self.path(paths, inside, true, |this| {
            let places = this.places(transfer, offset, 1);
            this.each_lane(transfer, &places)
        });
        if transfer.access.space == Space::Global {
            self.path(paths, None, false, |this| this.lane_by_lane(transfer));
        }
    }

    /// Whether all active lanes stay inside the LDS, unless that is certain or no LDS is involved.
    pub(super) fn active_lanes_fit(&mut self, transfer: &Transfer) -> Option<Term> {
        self.needs_lds_check(transfer).then(|| {
            let addresses = self.addresses(transfer);
            let inside = self.inside_lds(&addresses, transfer.bytes);
            let active = self.active(transfer);
            let harmless = self.text.compare("icmp uge", &inside, &active);
            self.text.every_lane(&harmless)
        })
    }

    /// A pointer for each lane. Those of inactive lanes lead to memory that is there to be spoilt.
    pub(super) fn places(&mut self, transfer: &Transfer, offset: Value, alignment: i64) -> Vec<Term> {
        let space = transfer.access.space;
        let exchange = pointer("exchange");
        let (base, mut indices, scale, signed) =
            match self.narrow_index(offset).filter(|_| transfer.mask.is_none()) {
                Some(NarrowIndex { index, signed, scale }) => {
                    let base = self.address(&transfer.access, None);
                    (Some(self.place(space, &base)), self.recompute(index, transfer.level), scale, signed)
                }
                None if space == Space::Global => (None, self.addresses(transfer), 0, true),
                None => (Some(pointer("lds")), self.addresses(transfer), 0, true),
            };
        if let Some(mask) = &transfer.mask {
            let spare = match space {
                Space::Global => {
                    let row = self.text.offset(&exchange, Self::row(0));
                    self.text.cast("ptrtoint", &row, indices.ty.times(0))
                }
                _ => I32.of(-(LDS_MARGIN as i64)),
            };
            let spare = self.text.splat(&spare, self.lanes);
            indices = self.text.select(mask, &indices, &spare);
        }
        let indices = self.text.binary_with("and", &indices, -alignment);
        // Lanes are cheaper to load than to extract, and LLVM would extract them if the store were not volatile.
        self.text.line(format_args!("store volatile {indices}, {exchange}, align 64"));
        let place = |lane: i64| {
            let index =
                self.text.load(indices.ty.times(0), &exchange, lane * i64::from(indices.ty.bits() / 8));
            let Some(base) = &base else { return self.text.cast("inttoptr", &index, PTR) };
            let index = if signed { index } else { self.text.resize(&index, 64) };
            self.text.indexed(base, &index, scale)
        };
        (0..self.lanes as i64).map(place).collect()
    }

    /// Which lanes have `bytes` of LDS at their address.
    fn inside_lds(&mut self, addresses: &Term, bytes: usize) -> Term {
        let limit = self.text.intrinsic("usub.sat", &[&I32.named("%lds_size"), &I32.of(bytes as i64 - 1)]);
        let limit = self.text.splat(&limit, self.lanes);
        self.text.compare("icmp ult", addresses, &limit)
    }

    pub(super) fn gather_or_scatter(&mut self, paths: &mut Paths, transfer: &Transfer, offset: Value) {
        let can_scatter = transfer.bytes >= 4 && self.unit.vectors == Vectors::Avx512;
        if paths.complete
            || !(transfer.is_load() || can_scatter)
            || transfer.access.coherent && transfer.bytes > 8
        {
            return;
        }
        let reach = self.lanes_reach(transfer, offset);
        self.path(paths, reach, true, |this| match transfer.access.space {
            Space::Global if transfer.bytes < 4 => vec![this.gather_within_words(transfer)],
            Space::Global => this.spread_global(transfer, offset),
            _ => this.spread_lds(transfer),
        });
    }

    /// Moves `count` parts from `part` on. Two move as one element, so that they cannot be torn.
    pub(super) fn spread(
        &mut self,
        transfer: &Transfer,
        part: usize,
        count: usize,
        places: &Term,
        mask: &Term,
    ) -> Vec<Term> {
        let lanes = self.lanes;
        let words = I32.times(count * self.lanes);
        let ty = I32.times(lanes).as_int(32 * count as u32);
        if transfer.is_load() {
            let loaded = self.text.load_masked(ty, places, mask);
            let loaded = self.text.cast("bitcast", &loaded, words);
            return (0..count)
                .map(|part| self.text.shuffle(&loaded, (part..words.lanes).step_by(count)))
                .collect();
        }
        let parts: Vec<_> = transfer.data[part..part + count].iter().map(|&part| self.wide(part)).collect();
        let parts = self.text.concatenate(&parts);
        let interleaved =
            self.text.shuffle(&parts, (0..words.lanes).map(|word| word % count * lanes + word / count));
        let elements = self.text.cast("bitcast", &interleaved, ty);
        self.text.store_masked(&elements, places, mask);
        Vec::new()
    }

    /// The pointers of a gather or a scatter. The base is hidden from LLVM, since version 21 moves a constant
    /// one into the indices and back for ever.
    fn global_places(&mut self, base: &Term, indices: &Term, scale: u32) -> Term {
        let base = self.text.assign(PTR, format_args!("call ptr asm \"\", \"=r,0\"({base})"));
        self.text.indexed(&base, indices, scale)
    }

    fn spread_global(&mut self, transfer: &Transfer, offset: Value) -> Vec<Term> {
        let mask = self.active(transfer);
        let base = self.address(&transfer.access, None);
        let mut base = self.place(Space::Global, &base);
        let narrow = self.narrow_index(offset);
        let (index, scale) = narrow.map_or((offset, 0), |narrow| (narrow.index, narrow.scale));
        let mut index = self.recompute(index, transfer.level);
        if narrow.is_some_and(|narrow| !narrow.signed) {
            // The machine's indices are signed.
            base = self.text.offset(&base, 1 << (31 + scale));
            index = self.text.binary_with("xor", &index, i32::MIN.into());
        }
        let mut parts = Vec::new();
        for part in (0..transfer.parts()).step_by(2) {
            let base = self.text.offset(&base, 4 * part as i64);
            let places = self.global_places(&base, &index, scale);
            parts.extend(self.spread(transfer, part, (transfer.parts() - part).min(2), &places, &mask));
        }
        parts
    }

    /// There is no gather of bytes. This reads a word around each, from no other page than its own.
    fn gather_within_words(&mut self, transfer: &Transfer) -> Term {
        let mask = self.active(transfer);
        let addresses = self.addresses(transfer);
        let low = self.text.resize(&addresses, 32);
        let most = self.text.constant(low.ty, 4 - transfer.bytes as i64);
        let low = self.text.binary_with("and", &low, 3);
        let skipped = self.text.intrinsic("umin", &[&low, &most]);
        let back = self.text.resize(&skipped, 64);
        let starts = self.text.binary("sub", &addresses, &back);
        let places = self.global_places(&PTR.named("null"), &starts, 0);
        let words = self.text.load_masked(low.ty, &places, &mask);
        let shift = self.text.binary_with("shl", &skipped, 3);
        let shifted = self.text.binary("lshr", &words, &shift);
        self.text.binary_with("and", &shifted, (1 << (8 * transfer.bytes)) - 1)
    }

    fn spread_lds(&mut self, transfer: &Transfer) -> Vec<Term> {
        let active = self.active(transfer);
        let addresses = self.addresses(transfer);
        let mut parts = Vec::new();
        for part in 0..transfer.parts() {
            let inside = self
                .needs_lds_check(transfer)
                .then(|| self.inside_lds(&addresses, 4 * part + transfer.bytes.min(4)));
            let mask = inside.map_or(active.clone(), |inside| self.text.binary("and", &active, &inside));
            let base = self.text.offset(&pointer("lds"), 4 * part as i64);
            let places = self.text.indexed(&base, &addresses, 0);
            parts.extend(self.spread(transfer, part, 1, &places, &mask));
        }
        match transfer.bytes {
            // The word may reach into the margin behind the LDS.
            1 | 2 => vec![self.text.binary_with("and", &parts[0], (1 << (8 * transfer.bytes)) - 1)],
            _ => parts,
        }
    }
}
