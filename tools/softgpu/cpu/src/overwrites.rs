//! Finds the stores before which a wave must let the others of its group catch up.
//!
//! Libraries have all waves read a value and then one overwrite it, with no barrier between. That is a race, which
//! the readers win on hardware, where waves start and leave barriers together. Here the first wave would always win
//! it. So a wave gives way before a store that may hit what was read since the last barrier.

use std::collections::{BTreeSet, HashSet};

use softgpu_ir::{Access, Binary, Convert, Function, Input, Op, Space, Value};

use crate::bounds::Bounds;

/// How often a wave gives way between two barriers. Each time costs about as much as a barrier, and on hardware
/// too waves drift apart.
pub const GIVES_WAY: u32 = 4;

/// The pointers that a global address may derive from, hashed to one bit each.
type Origins = u64;

/// What may have been read since the waves last met.
#[derive(Clone, Copy, Default, PartialEq)]
struct Reads {
    lds: bool,
    /// At one address for the whole wave.
    broadcasts: Origins,
    by_lane: Origins,
}

pub fn find(function: &Function, bounds: Bounds) -> HashSet<Value> {
    let mut stores = HashSet::new();
    if bounds.most_waves(function.wave_size.lanes() as usize) == 1 {
        return stores;
    }
    let origins = origins(function);
    let origins_of = |access: Access| {
        let known = origins[access.base.index()] | access.offset.map_or(0, |offset| origins[offset.index()]);
        if known == 0 { Origins::MAX } else { known }
    };
    // A kernel with no barrier would lose much by it, since one loop runs all its waves. There only a broadcast counts,
    // and only against a store through the same pointer or to one address.
    let has = |wanted: fn(Op) -> bool| function.body_values().any(|value| wanted(function[value].op));
    let is_resumed = has(|op| matches!(op, Op::ReadRegister(_)));
    let has_barriers = is_resumed || has(|op| op == Op::Barrier);
    let may_hit = |reads: Reads, store: Access| match store.space {
        Space::Shared => reads.lds,
        Space::Global if has_barriers => reads.broadcasts != 0 || reads.by_lane & origins_of(store) != 0,
        Space::Global if store.offset.is_none() => reads.broadcasts != 0,
        Space::Global => reads.broadcasts & origins_of(store) != 0,
        Space::Kernarg | Space::Scratch => false,
    };

    let mut on_entry = vec![Reads::default(); function.blocks.len()];
    if is_resumed {
        // Nothing is known of the function that the wave comes from.
        on_entry[0] = Reads { lds: true, broadcasts: Origins::MAX, by_lane: 0 };
    }
    let mut pending: BTreeSet<_> = (0..function.blocks.len()).collect();
    while let Some(index) = pending.pop_first() {
        let block = &function.blocks[index];
        let mut reads = on_entry[index];
        for &value in &block.body {
            match function[value].op {
                Op::Barrier => reads = Reads::default(),
                Op::Load { access, .. } => match (access.space, access.offset) {
                    (Space::Shared, _) => reads.lds = true,
                    (Space::Global, None) if !is_from_the_runtime(function, access) => {
                        reads.broadcasts |= origins_of(access)
                    }
                    (Space::Global, Some(_)) => reads.by_lane |= origins_of(access),
                    _ => {}
                },
                Op::Store { access, .. } if may_hit(reads, access) => {
                    stores.insert(value);
                    reads = Reads::default();
                }
                _ => {}
            }
        }
        for target in block.terminator.edges().map(|edge| edge.target.index()) {
            let known = on_entry[target];
            on_entry[target] = Reads {
                lds: known.lds || reads.lds,
                broadcasts: known.broadcasts | reads.broadcasts,
                by_lane: known.by_lane | reads.by_lane,
            };
            if on_entry[target] != known {
                pending.insert(target);
            }
        }
    }
    stores
}

/// Kernels read their arguments, their packet and their queue, but never write them.
fn is_from_the_runtime(function: &Function, access: Access) -> bool {
    let is_input = |value: Value| {
        matches!(
            function[value].op,
            Op::Input(Input::KernargAddress | Input::PacketAddress | Input::QueueAddress)
        )
    };
    match function[access.base].op {
        Op::Binary(Binary::Add, a, b) => is_input(a) || is_input(b),
        _ => is_input(access.base),
    }
}

/// By value. A pointer comes from an argument, from memory or from the code's address, and has numbers added to it.
fn origins(function: &Function) -> Vec<Origins> {
    let arguments = function.arguments_by_parameter();
    let mut origins = vec![0; function.nodes.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in function.blocks.iter().flat_map(|block| block.parameters.iter().chain(&block.body)) {
            let of = |operand: Value| origins[operand.index()];
            let found: Origins = match function[value].op {
                Op::Part(load, word) => match function[load].op {
                    Op::Load { access, .. } if access.space == Space::Kernarg => {
                        let base = function.constant(access.base).unwrap_or(0) as i64;
                        1 << ((base + i64::from(access.constant) + 4 * i64::from(word)) / 8).rem_euclid(48)
                    }
                    _ => 1 << (48 + load.0 % 15),
                },
                Op::Input(Input::ImageBase) => 1 << 63,
                Op::Parameter => arguments[value.index()].iter().fold(0, |all, &argument| all | of(argument)),
                Op::Binary(Binary::Add, a, b) | Op::Select(_, a, b) => of(a) | of(b),
                // The low half of an address also has the indices in it.
                Op::Binary(Binary::Sub, a, _) | Op::Pack(_, a) | Op::Convert(Convert::High, a) => of(a),
                _ => 0,
            };
            changed |= std::mem::replace(&mut origins[value.index()], found) != found;
        }
    }
    origins
}
