//! Cache instructions and waits, as the fences that compilers spell with them.

use softgpu_isa::{CacheOp, Fields, Instruction, MemoryOp, Operation};

use super::{Lifted, Lifter};
use crate::*;

/// The bits of gfx9's `s_waitcnt` that say how many vector accesses may still be under way.
const VECTOR_COUNT: u16 = 0xc00f;

/// What a block has done so far, on a chip where one wait serves both loads and releases.
///
/// A fence at each such wait would be slow, so there is one only where the wait leads to an atomic, or where it
/// leads to a store and no load needed it.
#[derive(Default)]
pub struct Waits {
    has_loaded: bool,
    releases_atomic: bool,
    releases_store: bool,
}

impl Lifter<'_> {
    pub(super) fn cache(&mut self, op: CacheOp, fields: &Fields) -> Lifted {
        let beyond_group = match fields {
            Fields::Flat(flat) => flat.caching.beyond_group,
            Fields::Buffer(buffer) => buffer.caching.beyond_group,
            _ => true,
        };
        let fences: &[Fence] = match op {
            CacheOp::WriteBack => &[Fence::Release],
            CacheOp::InvalidateGroup => &[Fence::AcquireGroup],
            CacheOp::Invalidate if !beyond_group => &[Fence::AcquireGroup],
            CacheOp::Invalidate | CacheOp::InvalidateSystem => &[Fence::AcquireSystem],
            CacheOp::WriteBackAndInvalidate => &[Fence::Release, Fence::AcquireSystem],
        };
        for &fence in fences {
            self.ir.add(Op::Fence(fence));
        }
        self.waits = Waits::default();
        Ok(())
    }

    pub(super) fn wait_for_counters(&mut self, immediate: u16) {
        if self.family.releases_by_waiting && immediate & VECTOR_COUNT == 0 {
            let releases_store = !self.waits.has_loaded;
            self.waits = Waits { has_loaded: false, releases_atomic: true, releases_store };
        }
    }

    /// Adds the fence that an earlier wait stands for, if `instruction` shows that it was a release.
    pub(super) fn release_if_awaited(&mut self, instruction: &Instruction) {
        let (Operation::Memory(op), Fields::Flat(_) | Fields::Buffer(_)) =
            (instruction.opcode.operation, instruction.fields)
        else {
            return;
        };
        let is_flat = matches!(instruction.fields, Fields::Flat(_));
        let releases = match op {
            MemoryOp::Atomic(_) => self.waits.releases_atomic,
            MemoryOp::Store => self.waits.releases_store && is_flat,
            _ => false,
        };
        if releases {
            self.ir.add(Op::Fence(Fence::Release));
        }
        let loads = instruction.opcode.result != softgpu_isa::Kind::Void;
        self.waits = Waits { has_loaded: self.waits.has_loaded || loads, ..Waits::default() };
    }
}
