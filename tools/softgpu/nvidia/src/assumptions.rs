//! What compiled code assumes about a dispatch, so that it need not test it at run time.

use std::collections::{BTreeMap, BTreeSet};

use softgpu_engine::Dispatch;

use crate::bounds::MAX_ALIGNMENT;

/// After this many compilations of a kernel, pointers are assumed to be aligned to words at most. After twice as many,
/// to nothing.
const COMPILATIONS_PER_ALIGNMENT: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    /// What the kernarg words at these offsets are multiples of.
    pub alignments: BTreeMap<u32, u32>,
    /// The group has at least this much LDS.
    pub lds_bytes: u32,
    /// Whether it has exactly `lds_bytes`.
    pub lds_is_exact: bool,
    /// A lane needs at most this much scratch.
    pub scratch_bytes: u32,
}

impl Assumptions {
    /// All that is true of this dispatch, whose kernarg words at `pointers` go into addresses.
    pub fn of(dispatch: &Dispatch, pointers: &BTreeSet<u32>) -> Self {
        Self {
            alignments: pointers
                .iter()
                .map(|&offset| (offset, alignment(dispatch.kernargs, offset)))
                .collect(),
            lds_bytes: lds_bytes(dispatch),
            lds_is_exact: true,
            scratch_bytes: dispatch.packet.private_segment_size.next_multiple_of(MAX_ALIGNMENT),
        }
    }

    /// The local memory that a thread sets aside for each of its lanes.
    pub fn scratch_stride(&self) -> u32 {
        self.scratch_bytes.max(1).next_multiple_of(MAX_ALIGNMENT)
    }

    pub fn hold_for(&self, dispatch: &Dispatch) -> bool {
        let lds = lds_bytes(dispatch);
        let has_lds = if self.lds_is_exact { lds == self.lds_bytes } else { lds >= self.lds_bytes };
        has_lds
            && self.scratch_bytes >= dispatch.packet.private_segment_size
            && self
                .alignments
                .iter()
                .all(|(&offset, &assumed)| assumed <= alignment(dispatch.kernargs, offset))
    }

    /// Weakens these so that they also cover what `earlier` did, and by more than that takes, so that a kernel whose
    /// launches vary is compiled only a few times.
    pub fn weaken(&mut self, earlier: &Self, compilations: usize) {
        let most = match compilations / COMPILATIONS_PER_ALIGNMENT {
            0 => MAX_ALIGNMENT,
            1 => 4,
            _ => 1,
        };
        for (assumed, &before) in self.alignments.values_mut().zip(earlier.alignments.values()) {
            *assumed = most.min(before).min(*assumed);
        }
        self.lds_is_exact = earlier.lds_is_exact && self.lds_bytes == earlier.lds_bytes;
        self.lds_bytes = if self.lds_bytes < earlier.lds_bytes { 0 } else { earlier.lds_bytes };
        self.scratch_bytes = match self.scratch_bytes {
            more if more > earlier.scratch_bytes => more.next_power_of_two(),
            _ => earlier.scratch_bytes,
        };
    }
}

/// Rounded up, since the compiler may widen an aligned load past the last variable.
pub fn lds_bytes(dispatch: &Dispatch) -> u32 {
    dispatch.packet.group_segment_size.next_multiple_of(MAX_ALIGNMENT)
}

fn alignment(kernargs: &[u8], offset: u32) -> u32 {
    kernargs
        .get(offset as usize)
        .map_or(1, |&lowest| 1 << (u32::from(lowest) | MAX_ALIGNMENT).trailing_zeros())
}
