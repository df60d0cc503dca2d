//! Accesses whose lanes lie at known distances: a few plain vector loads or stores, and constant shuffles.

use std::ops::Range;

use softgpu_ir::Space;

use super::Translator;
use super::access::Transfer;
use super::text::{I1, I32, Paths, Term, Ty};
use crate::host::Vectors;
use crate::jit::heat::Heat;
use crate::mapping::PAGE;

/// The bytes between a window's lanes are read too. They cannot hold a whole page, so that never faults.
const LARGEST_WINDOW: i64 = 512;
/// Outside hot blocks, an access that needs more windows becomes a gather.
const FEW_WINDOWS: usize = 8;
/// Enough waves ahead to cover the latency of memory.
const PREFETCH_DISTANCE: i64 = 2048;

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

/// Neighbouring lanes, and the memory from the lowest to the highest of them, seen as a vector of grains.
struct Window {
    lanes: Range<usize>,
    /// Bytes from the first lane of the segment.
    start: i64,
    /// The bytes of a grain, and the grains of a lane.
    grain: usize,
    per_lane: usize,
    positions: Vec<usize>,
    length: usize,
}

impl Window {
    fn new(transfer: &Transfer, deltas: &[i64], lanes: Range<usize>, grain: usize) -> Option<Self> {
        let deltas = &deltas[lanes.clone()];
        let per_lane = transfer.bytes / grain;
        let start = *deltas.iter().min()?;
        let position = |delta: &i64| {
            let distance = delta.checked_sub(start).filter(|&distance| distance < LARGEST_WINDOW)? as usize;
            distance.is_multiple_of(grain).then_some(distance / grain)
        };
        let positions: Vec<_> = deltas.iter().map(position).collect::<Option<_>>()?;
        Some(Self { lanes, start, grain, per_lane, length: positions.iter().max()? + per_lane, positions })
    }

    fn ty(&self, length: usize) -> Ty {
        Ty::int(8 * self.grain as u32, length)
    }

    /// For each grain, the lane in the window that it belongs to, and its place there. Later lanes win.
    fn owners(&self) -> Vec<Option<(usize, usize)>> {
        let mut owners = vec![None; self.length];
        for (lane, position) in self.positions.iter().enumerate() {
            (0..self.per_lane).for_each(|place| owners[position + place] = Some((lane, place)));
        }
        owners
    }

    fn has_overlap(&self) -> bool {
        self.owners().iter().flatten().count() != self.lanes.len() * self.per_lane
    }
}

impl Translator<'_> {
    /// The 32-bit lanes of a machine register.
    pub(super) fn register_lanes(&self) -> usize {
        if self.unit.vectors == Vectors::Avx512 { 16 } else { 8 }
    }

    /// Masked loads and stores of bytes and half words need AVX-512.
    fn can_mask(&self, window: &Window) -> bool {
        window.grain == 4 || self.unit.vectors == Vectors::Avx512
    }

    /// The cheapest windows of equal numbers of lanes. Costs count instructions, roughly.
    fn plan(&self, transfer: &Transfer, placement: &Placement) -> Option<Vec<Window>> {
        let most_lanes = (self.lanes / placement.firsts.len()).min(self.register_lanes());
        let windows_of = |lanes: usize| {
            let windows: Vec<_> =
                [4, 2, 1].into_iter().filter(|&grain| grain <= transfer.bytes).find_map(|grain| {
                    let ranges = (0..self.lanes).step_by(lanes).map(|first| first..first + lanes);
                    ranges.map(|lanes| Window::new(transfer, &placement.deltas, lanes, grain)).collect()
                })?;
            let writable = |window: &Window| self.can_mask(window) || !window.owners().contains(&None);
            (transfer.is_load() || windows.iter().all(writable)).then_some(windows)
        };
        let cost = |windows: &Vec<Window>| {
            let bytes = windows.iter().map(|window| window.length.next_power_of_two() * window.grain);
            let registers = bytes.sum::<usize>().div_ceil(4 * self.register_lanes());
            let shuffle = if windows[0].grain == 4 { 1 } else { 2 };
            2 * windows.len() + registers * (1 + shuffle * transfer.parts())
        };
        let sizes = (0..=most_lanes.ilog2()).rev().map(|power| 1 << power);
        let best = sizes.filter_map(windows_of).min_by_key(cost);
        best.filter(|windows| self.heat == Heat::Hot || windows.len() <= FEW_WINDOWS)
    }

    pub(super) fn through_windows(&mut self, paths: &mut Paths, transfer: &Transfer, placement: &Placement) {
        // A window that is split over registers could tear a lane's 16 bytes.
        let indivisible = transfer.access.coherent && transfer.bytes > 8;
        let Some(windows) = self.plan(transfer, placement).filter(|_| !indivisible) else { return };
        let space = transfer.access.space;
        let segment = self.lanes / placement.firsts.len();
        let mut conditions = vec![placement.holds.clone()];
        let mut origins = Vec::new();
        for (first, deltas) in placement.firsts.iter().zip(placement.deltas.chunks(segment)) {
            let least = deltas.iter().fold(0, |least, &delta| delta.min(least));
            let span = deltas.iter().fold(0, |most, &delta| delta.max(most)).saturating_sub(least);
            let extent = span.saturating_add(transfer.bytes as i64);
            let address = self.address(&transfer.access, Some(first));
            let lowest = self.text.binary_with("add", &address, least);
            conditions.push(self.stays_inside(transfer, &lowest, extent));
            origins.push((self.place(space, &lowest), least, lowest, extent));
        }
        if let (Space::Global, [(origin, .., extent)]) = (space, &origins[..])
            && *extent == (self.lanes * transfer.bytes) as i64
        {
            self.prefetch_beyond(origin, *extent, transfer.is_load());
        }
        let place = |window: &Window| {
            let (origin, least, ..) = &origins[window.lanes.start / segment];
            self.text.offset(origin, window.start.wrapping_sub(*least))
        };
        let places: Vec<_> = windows.iter().map(place).collect();
        let valid = self.text.all(conditions);

        // Inactive lanes may read the LDS freely. Elsewhere, plain accesses are faster than masked ones.
        let mask = transfer.mask.as_ref().filter(|_| space != Space::Shared || !transfer.is_load());
        let maskable = |window: &Window| {
            self.can_mask(window) && !window.has_overlap() && (window.per_lane == 1 || !transfer.is_load())
        };
        let partial = mask.filter(|_| windows.len() <= FEW_WINDOWS && windows.iter().all(maskable));
        let plain = mask.map(|mask| match &origins[..] {
            [(.., lowest, extent)] if partial.is_none() && transfer.is_load() && *extent < PAGE as i64 => {
                self.all_readable(mask, lowest, *extent)
            }
            _ => self.text.every_lane(mask),
        });
        let condition = self.text.all([valid.clone(), plain]);
        let likely = placement.likely && partial.is_none();
        self.path(paths, condition, likely, |this| this.transfer_windows(transfer, &windows, &places, None));
        if partial.is_some() {
            self.path(paths, valid, placement.likely, |this| {
                this.transfer_windows(transfer, &windows, &places, partial)
            });
        }
        // What is left is rare: an index that wraps, or the first access to a span.
        if space == Space::Global && placement.likely && (mask.is_none() || partial.is_some()) {
            self.path(paths, None, false, |this| this.lane_by_lane(transfer));
        }
    }

    /// When a wave's lanes lie side by side, later waves mostly carry on from there.
    fn prefetch_beyond(&mut self, origin: &Term, extent: i64, is_load: bool) {
        for line in (0..extent).step_by(64) {
            let ahead = self.text.offset(origin, PREFETCH_DISTANCE + line);
            let for_writing = I32.of((!is_load).into());
            let into_all_levels = I32.of(3);
            let as_data = I32.of(1);
            self.text.call(None, "prefetch.p0", &[&ahead, &for_writing, &into_all_levels, &as_data]);
        }
    }

    /// Inactive lanes may also read a page that an active lane reads.
    fn all_readable(&mut self, mask: &Term, lowest: &Term, extent: i64) -> Term {
        let within_page = self.text.binary_with("and", lowest, PAGE as i64 - 1);
        let one_page = self.text.compare_with("icmp ule", &within_page, PAGE as i64 - extent);
        let any = self.text.any_lane(mask);
        let every = self.text.every_lane(mask);
        self.text.select(&one_page, &any, &every)
    }

    /// An access with one place for each lane.
    pub(super) fn each_lane(&mut self, transfer: &Transfer, places: &[Term]) -> Vec<Term> {
        let deltas = vec![0; self.lanes];
        let window = |lane| Window::new(transfer, &deltas, lane..lane + 1, transfer.bytes.min(4));
        self.transfer_windows(transfer, &(0..self.lanes).filter_map(window).collect::<Vec<_>>(), places, None)
    }

    fn transfer_windows(
        &mut self,
        transfer: &Transfer,
        windows: &[Window],
        places: &[Term],
        mask: Option<&Term>,
    ) -> Vec<Term> {
        let per_register = self.register_lanes() / windows[0].lanes.len();
        let registers = windows.chunks(per_register).zip(places.chunks(per_register));
        if !transfer.is_load() {
            let data: Vec<_> = transfer.data.iter().map(|&part| self.wide(part)).collect();
            registers
                .for_each(|(windows, places)| self.store_register(transfer, &data, windows, places, mask));
            return Vec::new();
        }
        let registers: Vec<_> =
            registers.map(|(windows, places)| self.load_register(transfer, windows, places, mask)).collect();
        let pieces = |part: usize| registers.iter().map(|parts| parts[part].clone()).collect::<Vec<_>>();
        (0..transfer.parts()).map(|part| self.text.concatenate(&pieces(part))).collect()
    }

    /// Which of `length` grains belong to the window's active lanes.
    fn grain_mask(&mut self, window: &Window, length: usize, mask: Option<&Term>) -> Term {
        let mut owners = window.owners();
        owners.resize(length, None);
        let Some(mask) = mask else { return I1.each(owners.iter().map(|owner| owner.is_some().into())) };
        let picks =
            owners.iter().map(|owner| Some(owner.map_or(self.lanes, |(lane, _)| window.lanes.start + lane)));
        self.text.shuffle_two(mask, &mask.ty.of(0), picks.collect::<Vec<_>>())
    }

    /// The window's grains, in a vector whose length is a power of two.
    fn load_window(&mut self, window: &Window, place: &Term, mask: Option<&Term>) -> Term {
        let padded = window.length.next_power_of_two();
        // LLVM takes an odd length apart into many small loads.
        if mask.is_some() || padded != window.length && window.lanes.len() > 1 && self.can_mask(window) {
            let mask = match mask {
                Some(_) => self.grain_mask(window, padded, mask),
                None => I1.each((0..padded).map(|grain| (grain < window.length).into())),
            };
            return self.text.load_masked(window.ty(padded), place, &mask);
        }
        let grains = self.text.load(window.ty(window.length), place, 0);
        self.text.pad(&grains, padded)
    }

    /// The parts of one machine register's lanes.
    fn load_register(
        &mut self,
        transfer: &Transfer,
        windows: &[Window],
        places: &[Term],
        mask: Option<&Term>,
    ) -> Vec<Term> {
        let ty = transfer.element().times(self.register_lanes());
        if let ([window], [place]) = (windows, places)
            && window.length == window.per_lane
        {
            let words = self.load_words(transfer, place);
            return words.iter().map(|word| self.text.splat(word, ty.lanes)).collect();
        }
        let stride = windows.iter().map(|window| window.length.next_power_of_two()).max().unwrap_or(1);
        let mut loaded = Vec::new();
        for (window, place) in windows.iter().zip(places) {
            let grains = self.load_window(window, place, mask);
            loaded.push(self.text.pad(&grains, stride));
        }
        let loaded = self.text.concatenate(&loaded);
        let per_part = windows[0].per_lane / transfer.parts();
        let part = |part: usize| {
            let starts = windows.iter().zip((part * per_part..).step_by(stride));
            let starts = starts
                .flat_map(|(window, start)| window.positions.iter().map(move |position| start + position));
            let picked = self.text.shuffle(&loaded, starts.flat_map(|start| start..start + per_part));
            let picked = self.text.cast("bitcast", &picked, ty);
            self.text.resize(&picked, 32)
        };
        (0..transfer.parts()).map(part).collect()
    }

    fn store_register(
        &mut self,
        transfer: &Transfer,
        data: &[Term],
        windows: &[Window],
        places: &[Term],
        mask: Option<&Term>,
    ) {
        let width = self.register_lanes();
        let first = windows[0].lanes.start;
        let per_lane = windows[0].per_lane;
        let parts: Vec<_> = data.iter().map(|part| self.text.shuffle(part, first..first + width)).collect();
        let parts = self.text.concatenate(&parts);
        // Each lane's parts side by side, as they lie in memory.
        let records = self
            .text
            .shuffle(&parts, (0..parts.ty.lanes).map(|word| word % data.len() * width + word / data.len()));
        let records = self.text.resize(&records, transfer.element().bits());
        let records = self.text.cast("bitcast", &records, windows[0].ty(width * per_lane));
        for (window, place) in windows.iter().zip(places) {
            let mut owners = window.owners();
            let plain = mask.is_none() && !owners.contains(&None);
            owners.resize(if plain { window.length } else { window.length.next_power_of_two() }, None);
            let picks = owners.iter().map(|owner| {
                owner.map(|(lane, place)| (window.lanes.start - first + lane) * per_lane + place)
            });
            let grains = self.text.shuffle_two(&records, &records.ty.named("poison"), picks);
            if plain {
                self.text.store(&grains, place, 0);
            } else {
                let mask = self.grain_mask(window, owners.len(), mask);
                self.text.store_masked(&grains, place, &mask);
            }
        }
    }
}
