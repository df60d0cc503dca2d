//! Finds the LDS stores before which a wave must let the others of its group catch up.
//!
//! Libraries broadcast a word through the LDS and reuse its place with no second barrier. That is a race, which
//! the readers win on hardware, where waves leave a barrier together. Here the first wave would always win it.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use softgpu_ir::{Access, Function, Op, Space, Value};

fn fixed_lds_bytes(function: &Function, access: Access, bytes: u8) -> Option<Range<u32>> {
    let base = function.constant(access.base).filter(|_| access.space == Space::Shared)?;
    let start = (base as u32).wrapping_add_signed(access.constant);
    access.offset.is_none().then(|| start..start.saturating_add(bytes.into()))
}

/// The stores to a fixed address that may have been read since the last barrier.
pub fn of_broadcasts(function: &Function) -> HashSet<Value> {
    let mut read_on_entry = vec![BTreeSet::new(); function.blocks.len()];
    let mut pending: BTreeSet<_> = (0..function.blocks.len()).collect();
    let mut stores = HashSet::new();
    while let Some(index) = pending.pop_first() {
        let (block, mut read) = (&function.blocks[index], read_on_entry[index].clone());
        for &value in &block.body {
            match function[value].op {
                Op::Barrier => read.clear(),
                Op::Load { access, bytes } => {
                    read.extend(fixed_lds_bytes(function, access, bytes).into_iter().flatten());
                }
                Op::Store { access, bytes, .. } => {
                    let written = fixed_lds_bytes(function, access, bytes);
                    stores.extend(written.and_then(|bytes| read.range(bytes).next()).map(|_| value));
                }
                _ => {}
            }
        }
        for target in block.terminator.edges().map(|edge| edge.target.index()) {
            if !read.is_subset(&read_on_entry[target]) {
                read_on_entry[target].extend(&read);
                pending.insert(target);
            }
        }
    }
    stores
}
