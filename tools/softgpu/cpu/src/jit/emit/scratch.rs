//! Scratch accesses. The lanes' words are interleaved, so one address in all lanes is one vector.

use super::access::Transfer;
use super::text::{I32, Paths, Term};
use super::{Translator, pointer};
use crate::host::Vectors;

impl Translator<'_> {
    pub(super) fn scratch(&mut self, transfer: &Transfer) -> Vec<Term> {
        let mut paths = Paths::default();
        let misalignment = transfer.bytes.min(4) as i64 - 1;
        let can_spread = transfer.is_load() || self.unit.vectors == Vectors::Avx512;
        if transfer.access.offset.is_none() {
            let address = self.address(&transfer.access, None);
            let constant = self
                .function
                .constant(transfer.access.base)
                .map(|base| base as i64 + i64::from(transfer.access.constant));
            let aligned = constant.is_none_or(|address| address & misalignment != 0).then(|| {
                let low = self.text.binary_with("and", &address, misalignment);
                self.text.compare_with("icmp eq", &low, 0)
            });
            let unsure = !self.stays_within(transfer, self.unit.bounds.scratch);
            let inside = unsure.then(|| self.fits(&address, transfer.bytes as i64, "scratch_size"));
            let condition = self.text.all([aligned, inside]);
            self.path(&mut paths, condition, true, |this| this.scratch_rows(transfer, &address));
        } else if transfer.bytes >= 4 && can_spread {
            let addresses = self.addresses(transfer);
            let mask = self.active(transfer);
            // Rotating an unaligned address makes it large.
            let two = self.text.constant(addresses.ty, 2);
            let words = self.text.intrinsic("fshr", &[&addresses, &addresses, &two]);
            let limit = self.text.binary_with("lshr", &I32.named("%scratch_size"), 2);
            let limit = self.text.intrinsic("usub.sat", &[&limit, &I32.of(transfer.parts() as i64 - 1)]);
            let limit = self.text.splat(&limit, self.lanes);
            let strays = self.text.compare("icmp uge", &words, &limit);
            let strays = self.text.binary("and", &strays, &mask);
            let strays = self.text.mask_bits(&strays);
            let regular = self.text.compare_with("icmp eq", &strays, 0);
            self.path(&mut paths, Some(regular), true, |this| this.scratch_words(transfer, &words, &mask));
        }
        self.path(&mut paths, None, false, |this| this.lane_by_lane(transfer));
        self.text.merge(paths)
    }

    fn scratch_words(&mut self, transfer: &Transfer, words: &Term, mask: &Term) -> Vec<Term> {
        let rows = self.text.binary_with("mul", words, self.lanes as i64);
        let index = self.text.binary("or", &rows, &I32.each(0..self.lanes as i64));
        let part = |part: usize| {
            let base = self.text.offset(&pointer("scratch"), (4 * part * self.lanes) as i64);
            let places = self.text.indexed(&base, &index, 2);
            self.spread(transfer, part, 1, &places, mask)
        };
        (0..transfer.parts()).flat_map(part).collect()
    }

    fn scratch_rows(&mut self, transfer: &Transfer, address: &Term) -> Vec<Term> {
        let lanes = self.lanes;
        let ty = I32.times(self.lanes);
        let word = self.text.binary_with("and", address, !3);
        let word = self.text.resize(&word, 64);
        let row = self.text.binary_with("mul", &word, lanes as i64);
        let row = self.text.indexed(&pointer("scratch"), &row, 0);
        // A byte or a half word is a field of its word.
        let field = (transfer.bytes < 4).then(|| {
            let byte = self.text.binary_with("and", address, 3);
            let shift = self.text.binary_with("shl", &byte, 3);
            let bits = self.text.binary("shl", &I32.of((1 << (8 * transfer.bytes)) - 1), &shift);
            (self.text.splat(&shift, lanes), self.text.splat(&bits, lanes))
        });
        let mut loaded = Vec::new();
        for part in 0..transfer.parts() {
            let place = (4 * part * lanes) as i64;
            let old = self.text.load(ty, &row, place);
            let Some(&data) = transfer.data.get(part) else {
                loaded.push(field.as_ref().map_or(old.clone(), |(shift, bits)| {
                    let kept = self.text.binary("and", &old, bits);
                    self.text.binary("lshr", &kept, shift)
                }));
                continue;
            };
            let mut new = self.wide(data);
            if let Some((shift, bits)) = &field {
                let shifted = self.text.binary("shl", &new, shift);
                let changes = self.text.binary("xor", &shifted, &old);
                let changes = self.text.binary("and", &changes, bits);
                new = self.text.binary("xor", &old, &changes);
            }
            let new = transfer.mask.as_ref().map_or(new.clone(), |mask| self.text.select(mask, &new, &old));
            self.text.store(&new, &row, place);
        }
        loaded
    }
}
