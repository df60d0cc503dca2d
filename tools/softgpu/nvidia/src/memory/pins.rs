//! Pins that may overlap, over driver registrations that may not.

use std::collections::BTreeMap;
use std::ops::Range;

struct Registration {
    end: u64,
    /// The pins that touch it.
    users: Vec<Range<u64>>,
}

/// The registered ranges of host memory, by start.
#[derive(Default)]
pub struct Pins(BTreeMap<u64, Registration>);

impl Pins {
    /// Cuts `range` wherever a registration begins or ends, and returns each piece with its registration, if any.
    pub fn pieces(&self, range: Range<u64>) -> Vec<(Range<u64>, Option<u64>)> {
        let mut pieces = Vec::new();
        let mut at = range.start;
        while at < range.end {
            let holder = self.holder(at);
            let limit = match holder {
                Some(start) => self.0[&start].end,
                None => self.0.range(at..).next().map_or(u64::MAX, |(&start, _)| start),
            };
            pieces.push((at..limit.min(range.end), holder));
            at = limit;
        }
        pieces
    }

    /// The start of the registration that holds `address`.
    pub fn holder(&self, address: u64) -> Option<u64> {
        self.0.range(..=address).next_back().filter(|(_, held)| address < held.end).map(|(&start, _)| start)
    }

    /// The parts of `range` that are not registered.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.pieces(range)
            .into_iter()
            .filter_map(|(piece, holder)| holder.is_none().then_some(piece))
            .collect()
    }

    /// Adds a pin whose gaps have just been registered.
    pub fn add(&mut self, pin: Range<u64>) {
        for (piece, holder) in self.pieces(pin.clone()) {
            let new = Registration { end: piece.end, users: Vec::new() };
            self.0.entry(holder.unwrap_or(piece.start)).or_insert(new).users.push(pin.clone());
        }
    }

    /// Removes a pin, and returns the registrations that nothing uses any more.
    pub fn remove(&mut self, pin: Range<u64>) -> Vec<Range<u64>> {
        let mut unused = Vec::new();
        for start in self.pieces(pin.clone()).into_iter().filter_map(|(_, holder)| holder) {
            let users = &mut self.0.get_mut(&start).expect("a holder is registered").users;
            if let Some(index) = users.iter().position(|user| *user == pin) {
                users.swap_remove(index);
            }
            if users.is_empty() {
                unused.push(start..self.0[&start].end);
                self.0.remove(&start);
            }
        }
        unused
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_pins_register_each_page_once_and_keep_it_until_the_last_goes() {
        let mut pins = Pins::default();
        let mut registered = Vec::new();
        for pin in [4..6, 2..9, 4..6] {
            registered.extend(pins.gaps(pin.clone()));
            pins.add(pin);
        }
        assert_eq!(registered, [4..6, 2..4, 6..9]);
        assert_eq!(pins.pieces(0..5), [(0..2, None), (2..4, Some(2)), (4..5, Some(4))]);
        assert_eq!(pins.remove(2..9), [2..4, 6..9]);
        assert_eq!(pins.remove(4..6), []);
        assert_eq!((pins.holder(5), pins.holder(6)), (Some(4), None));
        assert_eq!((pins.remove(4..6).pop(), pins.holder(5)), (Some(4..6), None));
    }
}
