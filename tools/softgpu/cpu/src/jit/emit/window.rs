//! Accesses whose lanes lie at known distances: a few plain vector loads or stores, and constant shuffles.

use std::ops::Range;

use softgpu_ir::Space;

use super::Translator;
use super::access::Transfer;
use super::text::{I1, Paths, Term};
use crate::host::Vectors;

/// The bytes between a window's lanes are read too. They cannot hold a whole page, so that never faults.
const LARGEST_WINDOW: i64 = 512;

/// Where the lanes lie.
pub struct Placement {
    /// The offset of the first lane of each segment.
    pub firsts: Vec<Term>,
    /// Each lane's bytes from the first of its segment.
    pub deltas: Vec<i64>,
    /// When this is so, unless it always is.
    pub holds: Option<Term>,
    pub likely: bool,
}

/// Neighbouring lanes, and the memory from the lowest to the highest of them.
struct Window {
    lanes: Range<usize>,
    /// Bytes from the first lane of the segment.
    start: i64,
    /// In elements, as is the length.
    positions: Vec<usize>,
    length: usize,
}

impl Window {
    fn new(transfer: &Transfer, deltas: &[i64], lanes: Range<usize>) -> Option<Self> {
        let (deltas, size) = (&deltas[lanes.clone()], transfer.bytes.min(4) as i64);
        let start = *deltas.iter().min()?;
        let position = |delta: &i64| {
            let distance = delta
                .checked_sub(start)
                .filter(|&distance| distance < LARGEST_WINDOW && distance % size == 0);
            Some((distance? / size) as usize)
        };
        let positions: Vec<_> = deltas.iter().map(position).collect::<Option<_>>()?;
        Some(Self { lanes, start, length: positions.iter().max()? + transfer.parts(), positions })
    }

    fn is_one_address(&self) -> bool {
        self.positions.iter().all(|&position| position == 0)
    }

    /// For each element, the lane in the window and the part that it holds. Later lanes win.
    fn owners(&self, parts: usize) -> Vec<Option<(usize, usize)>> {
        let mut owners = vec![None; self.length];
        for (lane, position) in self.positions.iter().enumerate() {
            (0..parts).for_each(|part| owners[position + part] = Some((lane, part)));
        }
        owners
    }

    fn has_overlap(&self, parts: usize) -> bool {
        self.owners(parts).iter().flatten().count() != self.lanes.len() * parts
    }

    fn has_gaps(&self, parts: usize) -> bool {
        self.owners(parts).contains(&None)
    }
}

impl Translator<'_> {
    /// The 32-bit lanes of a machine register.
    fn register_lanes(&self) -> usize {
        if self.unit.vectors == Vectors::Avx512 { 16 } else { 8 }
    }

    /// Masked loads and stores of bytes and half words need AVX-512.
    fn can_mask(&self, transfer: &Transfer) -> bool {
        transfer.bytes >= 4 || self.unit.vectors == Vectors::Avx512
    }

    /// The cheapest windows of equal numbers of lanes, if they beat a gather. Costs count instructions.
    fn plan(&self, transfer: &Transfer, placement: &Placement) -> Option<Vec<Window>> {
        let most_lanes = (self.lanes / placement.firsts.len()).min(self.register_lanes());
        let windows_of = |lanes: usize| {
            let ranges = (0..self.lanes).step_by(lanes).map(|first| first..first + lanes);
            let windows: Vec<_> =
                ranges.map(|lanes| Window::new(transfer, &placement.deltas, lanes)).collect::<Option<_>>()?;
            let writable = |window: &Window| self.can_mask(transfer) || !window.has_gaps(transfer.parts());
            (transfer.is_load() || windows.iter().all(writable)).then_some(windows)
        };
        let cost = |windows: &Vec<Window>| {
            let bytes =
                windows.iter().map(|window| window.length.next_power_of_two() * transfer.bytes.min(4));
            let registers = bytes.sum::<usize>().div_ceil(4 * self.register_lanes());
            2 * windows.len() + registers * (1 + transfer.parts())
        };
        // A gather of words is about as fast as a load for each lane, and far less code.
        let limit = if transfer.is_load() && transfer.bytes == 4 { self.lanes * 3 / 2 } else { usize::MAX };
        let sizes = (0..=most_lanes.ilog2()).rev().map(|power| 1 << power);
        sizes.filter_map(windows_of).min_by_key(cost).filter(|windows| cost(windows) <= limit)
    }

    pub(super) fn through_windows(&mut self, paths: &mut Paths, transfer: &Transfer, placement: &Placement) {
        // A window that is split over registers could tear a lane's 16 bytes.
        let indivisible = transfer.access.coherent && transfer.bytes > 8;
        let Some(windows) = self.plan(transfer, placement).filter(|_| !indivisible) else { return };
        let (space, segment) = (transfer.access.space, self.lanes / placement.firsts.len());
        let (mut conditions, mut origins) = (vec![placement.holds.clone()], Vec::new());
        for (first, deltas) in placement.firsts.iter().zip(placement.deltas.chunks(segment)) {
            let least = deltas.iter().fold(0, |least, &delta| delta.min(least));
            let extent = deltas.iter().fold(0, |most, &delta| delta.max(most)).wrapping_sub(least);
            let address = self.address(&transfer.access, Some(first));
            let lowest = self.text.binary_with("add", &address, least);
            if self.needs_lds_check(transfer) {
                conditions.push(Some(self.fits(&lowest, extent + transfer.bytes as i64, "lds_size")));
            }
            origins.push((self.place(space, &lowest), least));
        }
        let places: Vec<_> = windows
            .iter()
            .map(|window| {
                let (origin, least) = &origins[window.lanes.start / segment];
                self.text.offset(origin, window.start.wrapping_sub(*least))
            })
            .collect();
        let valid = self.text.all(conditions);

        // Inactive lanes may read the LDS freely. Elsewhere, plain accesses are faster than masked ones.
        let mask = transfer.mask.as_ref().filter(|_| space != Space::Shared || !transfer.is_load());
        let full = mask.map(|mask| self.text.every_lane(mask));
        let maskable = |window: &Window| {
            !window.has_overlap(transfer.parts()) && (transfer.parts() == 1 || !transfer.is_load())
        };
        let partial =
            mask.filter(|_| self.can_mask(transfer) && windows.len() <= 8 && windows.iter().all(maskable));
        let condition = self.text.all([valid.clone(), full]);
        let likely = placement.likely && partial.is_none();
        self.path(paths, condition, likely, |this| this.transfer_windows(transfer, &windows, &places, None));
        if partial.is_some() {
            self.path(paths, valid, placement.likely, |this| {
                this.transfer_windows(transfer, &windows, &places, partial)
            });
        }
    }

    fn transfer_windows(
        &mut self,
        transfer: &Transfer,
        windows: &[Window],
        places: &[Term],
        mask: Option<&Term>,
    ) -> Vec<Term> {
        if !transfer.is_load() {
            let data: Vec<_> = transfer.data.iter().map(|&part| self.wide(part)).collect();
            windows
                .iter()
                .zip(places)
                .for_each(|(window, place)| self.store_window(transfer, &data, window, place, mask));
            return Vec::new();
        }
        let per_register = self.register_lanes() / windows[0].lanes.len();
        let registers: Vec<_> = (windows.chunks(per_register).zip(places.chunks(per_register)))
            .map(|(windows, places)| self.load_register(transfer, windows, places, mask))
            .collect();
        let pieces = |part: usize| registers.iter().map(|parts| parts[part].clone()).collect::<Vec<_>>();
        (0..transfer.parts()).map(|part| self.text.concatenate(&pieces(part))).collect()
    }

    /// Which of a window's elements belong to active lanes.
    fn element_mask(&mut self, transfer: &Transfer, window: &Window, mask: Option<&Term>) -> Term {
        let owners = window.owners(transfer.parts());
        let Some(mask) = mask else { return I1.each(owners.iter().map(|owner| owner.is_some().into())) };
        let picks =
            owners.iter().map(|owner| Some(owner.map_or(self.lanes, |(lane, _)| window.lanes.start + lane)));
        self.text.shuffle_two(mask, &mask.ty.of(0), picks.collect::<Vec<_>>())
    }

    /// The parts of one machine register's lanes.
    fn load_register(
        &mut self,
        transfer: &Transfer,
        windows: &[Window],
        places: &[Term],
        mask: Option<&Term>,
    ) -> Vec<Term> {
        if let ([window], [place]) = (windows, places)
            && window.is_one_address()
        {
            let words = self.load_words(transfer, place);
            return words.iter().map(|word| self.text.splat(word, window.lanes.len())).collect();
        }
        let stride = windows.iter().map(|window| window.length.next_power_of_two()).max().unwrap_or(1);
        let mut loaded = Vec::new();
        for (window, place) in windows.iter().zip(places) {
            let ty = transfer.element().times(window.length);
            let elements = match mask {
                Some(_) => {
                    let mask = self.element_mask(transfer, window, mask);
                    self.text.load_masked(ty, place, &mask)
                }
                None => self.text.load(ty, place, 0),
            };
            loaded.push(self.text.pad(&elements, stride));
        }
        let loaded = self.text.concatenate(&loaded);
        let part = |part: usize| {
            let picks = windows.iter().zip((part..).step_by(stride));
            let picks = picks
                .flat_map(|(window, start)| window.positions.iter().map(move |position| start + position));
            let picked = self.text.shuffle(&loaded, picks);
            self.text.resize(&picked, 32)
        };
        (0..transfer.parts()).map(part).collect()
    }

    fn store_window(
        &mut self,
        transfer: &Transfer,
        data: &[Term],
        window: &Window,
        place: &Term,
        mask: Option<&Term>,
    ) {
        // Lanes are cut out a register at a time, which neighbouring windows then share.
        let width = self.register_lanes();
        let (register, skipped) = (window.lanes.start / width * width, window.lanes.start % width);
        let parts: Vec<_> =
            data.iter().map(|part| self.text.shuffle(part, register..register + width)).collect();
        let parts = self.text.concatenate(&parts);
        let parts = self.text.resize(&parts, transfer.element().bits());
        let owners = window.owners(transfer.parts());
        let picks = owners.iter().map(|owner| owner.map(|(lane, part)| part * width + skipped + lane));
        let elements = self.text.shuffle_two(&parts, &parts.ty.named("poison"), picks);
        if mask.is_none() && !owners.contains(&None) {
            return self.text.store(&elements, place, 0);
        }
        let mask = self.element_mask(transfer, window, mask);
        self.text.store_masked(&elements, place, &mask);
    }
}
