//! Cache instructions and waits, as the fences that compilers spell with them.

use softgpu_isa::{CacheOp, ControlOp, Fields, Instruction, MemoryOp, Operation};

use super::flow::Flow;
use super::{Lifted, Lifter};
use crate::*;

/// The bits of gfx9's `s_waitcnt` that say how many vector accesses may still be under way.
const VECTOR_COUNT: u16 = 0xc00f;

/// What a block has done so far, on a chip where one wait serves both loads and releases.
///
/// A fence at each such wait would be slow, so there is one only where the wait leads to an atomic, or where it
/// leads to a store, no load needed it, and there may be something to release.
#[derive(Default)]
pub struct Waits {
    follows_write: bool,
    has_loaded: bool,
    releases_atomic: bool,
    releases_store: bool,
}

impl Waits {
    pub fn at_start_of_block(follows_write: bool) -> Self {
        Self { follows_write, ..Self::default() }
    }
}

/// Whether a later release could have to publish something because of this: the wave's own write, or another's that
/// it has synchronised with.
fn may_write(instruction: &Instruction) -> bool {
    match instruction.opcode.operation {
        Operation::Memory(op) => !matches!(op, MemoryOp::Load | MemoryOp::LoadHalf(_)),
        Operation::Control(op) => matches!(op, ControlOp::Barrier | ControlOp::GlobalBarrier),
        Operation::Image(_) | Operation::Cache(_) => true,
        _ => false,
    }
}

/// For each block, whether a write may come before it. Anything may come before code that is not a kernel's entry.
pub fn blocks_after_writes(flow: &Flow, is_kernel: bool) -> Vec<bool> {
    let mut follows_write = vec![!is_kernel; flow.regions.len()];
    let mut pending: Vec<BlockId> = Vec::new();
    for region in &flow.regions {
        if flow.steps[region.steps.clone()].iter().any(|step| may_write(&step.instruction)) {
            pending.extend(&region.successors);
        }
    }
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut follows_write[block.index()], true) {
            pending.extend(&flow.regions[block.index()].successors);
        }
    }
    follows_write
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
        self.waits = Waits::at_start_of_block(true);
        Ok(())
    }

    pub(super) fn wait_for_counters(&mut self, immediate: u16) {
        if self.family.releases_by_waiting && immediate & VECTOR_COUNT == 0 {
            self.waits.releases_store = self.waits.follows_write && !self.waits.has_loaded;
            self.waits.releases_atomic = true;
            self.waits.has_loaded = false;
        }
    }

    /// Adds the fence that an earlier wait stands for, if `instruction` shows that it was a release.
    pub(super) fn release_if_awaited(&mut self, instruction: &Instruction) {
        self.waits.follows_write |= may_write(instruction);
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
        self.waits.has_loaded |= instruction.opcode.result != softgpu_isa::Kind::Void;
        self.waits.releases_atomic = false;
        self.waits.releases_store = false;
    }
}
