//! What one launch does with one arena.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Error, Result};

/// An allocation node or a free node.
#[derive(Clone, Copy, PartialEq)]
pub struct Step {
    pub address: usize,
    pub size: usize,
    pub allocates: bool,
}

pub struct Layout {
    /// In an order in which they could run.
    pub steps: Vec<Step>,
    /// The addresses that it frees, and that an earlier launch must have allocated.
    pub frees_earlier: Vec<usize>,
    /// The sizes of what it leaves allocated, by address.
    pub lasting: BTreeMap<usize, usize>,
    /// The most bytes that it has allocated at once.
    pub peak: usize,
}

impl Layout {
    pub fn new(steps: Vec<Step>) -> Result<Self> {
        let mut layout =
            Self { steps: Vec::new(), frees_earlier: Vec::new(), lasting: BTreeMap::new(), peak: 0 };
        let mut bytes = 0;
        for &Step { address, size, allocates } in &steps {
            if allocates {
                if layout.lasting.insert(address, size).is_some() {
                    return Err(still_allocated(address));
                }
                bytes += size;
                layout.peak = layout.peak.max(bytes);
            } else if let Some(size) = layout.lasting.remove(&address) {
                bytes -= size;
            } else {
                layout.frees_earlier.push(address);
            }
        }
        Ok(Self { steps, ..layout })
    }

    pub fn allocates(&self) -> bool {
        self.peak != 0
    }

    /// The whole granules under what it leaves allocated.
    pub fn lasting_granules(&self, granule: usize) -> Vec<Range<usize>> {
        granules(self.lasting.iter().map(|(&address, &size)| address..address + size), granule)
    }

    /// The whole granules under all that it allocates.
    pub fn all_granules(&self, granule: usize) -> Vec<Range<usize>> {
        let allocations = self.steps.iter().filter(|step| step.allocates);
        granules(allocations.map(|step| step.address..step.address + step.size), granule)
    }
}

/// Rising, and as few as can be.
fn granules(blocks: impl Iterator<Item = Range<usize>>, granule: usize) -> Vec<Range<usize>> {
    let rounded = |block: Range<usize>| block.start / granule * granule..block.end.next_multiple_of(granule);
    let mut ranges: Vec<_> = blocks.map(rounded).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

pub fn still_allocated(address: usize) -> Error {
    Error::invalid(format_args!("an earlier launch left {address:#x} allocated"))
}

pub fn not_allocated(address: usize) -> Error {
    Error::invalid(format_args!("the graph memory at {address:#x} is not allocated"))
}
