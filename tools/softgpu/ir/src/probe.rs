//! Probes: what the lifter tells tools about machine code, beyond what the code computes.

use serde::{Deserialize, Serialize};

/// Which probes the lifter adds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Probes {
    #[default]
    None,
    /// Only [`Probe::Trap`], which costs nothing until a kernel fails. The others include it.
    Traps,
    /// All that a checker needs.
    Checks,
    /// [`Probe::Instructions`].
    Counts,
}

/// Each comes with the active lanes, before the instruction that it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Probe {
    Trap,
    Barrier,
    /// A `ds_bpermute`. The value is the lane that each lane names, before it wraps around.
    Permute {
        /// The code goes on to add the result to the value that it came from, as a sum over the wave does.
        is_summed: bool,
    },
    /// The instruction reads a register before waiting for the load, at this offset, that fills it.
    EarlyUse {
        load: u32,
    },
    /// So many instructions run with these lanes, of which so many work lane by lane.
    Instructions {
        all: u16,
        vector: u16,
    },
}

impl Probe {
    /// For compiled code to hold. The low byte is the kind, and the high word the rest.
    pub fn to_bits(self) -> u64 {
        let (kind, detail) = match self {
            Self::Trap => (0, 0),
            Self::Barrier => (1, 0),
            Self::Permute { is_summed } => (2, is_summed.into()),
            Self::EarlyUse { load } => (3, load),
            Self::Instructions { all, vector } => (4, u32::from(all) << 16 | u32::from(vector)),
        };
        u64::from(detail) << 32 | kind
    }

    pub fn from_bits(bits: u64) -> Self {
        let detail = (bits >> 32) as u32;
        match bits as u8 {
            0 => Self::Trap,
            1 => Self::Barrier,
            2 => Self::Permute { is_summed: detail != 0 },
            3 => Self::EarlyUse { load: detail },
            _ => Self::Instructions { all: (detail >> 16) as u16, vector: detail as u16 },
        }
    }
}
