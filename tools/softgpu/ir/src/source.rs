//! What the lifter is given, and how it fails.

use serde::{Deserialize, Serialize};

use crate::{Probes, WaveSize};

/// A code object as it lies in memory.
#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    pub bytes: &'a [u8],
    /// What it was compiled for, such as `gfx942` or `gfx11-generic`.
    pub processor: &'a str,
}

/// Where a function starts. Offsets count from the first byte of the loaded code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// A new wave of the kernel whose 64-byte descriptor lies at this offset.
    Kernel { descriptor: u64 },
    /// A wave that left another function through [`Terminator::Jump`](crate::Terminator::Jump).
    Resume { offset: u64, wave_size: WaveSize, mode: FloatMode },
}

/// The float fields of the MODE register: rounding (bits 0-3), denormals (4-7), DX10 clamp (8),
/// IEEE (9) and half overflow (23), and gfx9's register indexing. Executors only pass it on; the lifter applies it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FloatMode(pub u32);

/// What the lifter may assume, and what the executor prefers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// The size of **every** work-group of the dispatch; `None` if unknown, or if the grid ends in
    /// partial groups. Local ids then become arithmetic on `WaveIndex` and `LaneId`, and when the
    /// group is a whole number of waves EXEC starts as the constant `true`.
    pub group_size: Option<[u16; 3]>,
    /// Give up bit-for-bit agreement with [`eval`](crate::eval) where hardware differs among itself:
    /// emit [`Op::Approximate`](crate::Op::Approximate), and let the executor's NaN payloads show.
    pub native_floats: bool,
    /// The executor lifts a function when a wave first jumps to it. A large call tree is then not inlined at all.
    pub lazily: bool,
    pub probes: Probes,
    pub products: Products,
}

/// Which matrix instructions stay an [`Op::Product`](crate::Op::Product). The rest become shuffles and multiply-adds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Products {
    #[default]
    None,
    All,
    /// Those whose factors are 16-bit floats or bytes, at least four words deep. Smaller floats are widened to halves.
    /// The executor may add in any order, and round otherwise.
    ForTensorCores,
}

/// Why code could not be lifted. The caller adds the kernel's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LiftError {
    #[error("the software GPU does not run code for {processor}")]
    Processor { processor: String },
    #[error("offset {offset:#x} is outside the code object")]
    OutsideImage { offset: u64 },
    #[error("illegal instruction at offset {offset:#x}: {instruction}")]
    Illegal { offset: u64, instruction: String },
    #[error("unsupported instruction at offset {offset:#x}: {instruction} ({reason})")]
    Unsupported { offset: u64, instruction: String, reason: &'static str },
}

impl LiftError {
    /// The offset, and the rest of what a fault report should say.
    pub fn into_parts(self) -> (u64, String) {
        match self {
            Self::Processor { .. } => (0, self.to_string()),
            Self::OutsideImage { offset } => (offset, "outside the code object".into()),
            Self::Illegal { offset, instruction } => (offset, instruction),
            Self::Unsupported { offset, instruction, reason } => {
                (offset, format!("{instruction} ({reason})"))
            }
        }
    }
}
