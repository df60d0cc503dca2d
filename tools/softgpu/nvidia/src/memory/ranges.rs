//! First-fit bookkeeping of free address ranges.

use std::collections::BTreeMap;

/// Free ranges by start. Neighbours are merged.
#[derive(Default)]
pub struct FreeRanges(BTreeMap<u64, u64>);

impl FreeRanges {
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let (&start, &end) = self.0.iter().find(|&(start, end)| end - start >= size)?;
        self.0.remove(&start);
        if start + size < end {
            self.0.insert(start + size, end);
        }
        Some(start)
    }

    pub fn give(&mut self, start: u64, size: u64) {
        let end = self.0.remove(&(start + size)).unwrap_or(start + size);
        let before = self.0.range(..start).next_back().filter(|&(_, &end)| end == start);
        self.0.insert(before.map_or(start, |(&start, _)| start), end);
    }

    /// The length of the free range that begins at `start`, or 0.
    pub fn length_at(&self, start: u64) -> u64 {
        self.0.get(&start).map_or(0, |end| end - start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_given_back_in_any_order_merge_again() {
        for order in [[0, 1, 2], [2, 1, 0], [0, 2, 1], [1, 0, 2]] {
            let mut free = FreeRanges::default();
            free.give(100, 30);
            let taken = [10; 3].map(|size| free.take(size).unwrap());
            assert_eq!((taken, free.take(1)), ([100, 110, 120], None));
            for &index in &order {
                free.give(taken[index], 10);
            }
            assert_eq!(free.length_at(100), 30);
        }
    }
}
