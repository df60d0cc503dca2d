//! Hands words that a block stores in the LDS straight to its later loads.
//!
//! Only for a joined function, where no other wave can write in between. What one wave left for another in the LDS
//! then stays in registers.

use rustc_hash::FxHashMap;
use softgpu_ir::{Function, Op, Space, Value};

/// Where an access's active lanes lie: each one's number, and its address.
pub type Places = Vec<(usize, u32)>;

/// A word of the LDS: a value, and which of its lanes unless it is uniform.
type Content = (Value, Option<usize>);

pub struct Lds {
    /// The bytes that a group is certain to have. Stores beyond them may be dropped.
    size: u32,
    /// By address.
    words: FxHashMap<u32, Content>,
}

impl Lds {
    pub fn new(size: u32) -> Self {
        Self { size, words: FxHashMap::default() }
    }

    pub fn forget(&mut self) {
        self.words.clear();
    }

    fn are_whole_words(&self, places: &Places, bytes: u8) -> bool {
        let is_inside = |address: u32| u64::from(address) + u64::from(bytes) <= self.size.into();
        bytes.is_multiple_of(4) && places.iter().all(|&(_, address)| address % 4 == 0 && is_inside(address))
    }

    pub fn store(&mut self, function: &Function, places: Option<Places>, bytes: u8, data: [Value; 4]) {
        let Some(places) = places.filter(|places| self.are_whole_words(places, bytes)) else {
            return self.forget();
        };
        for (lane, address) in places {
            for (part, value) in (0..u32::from(bytes / 4)).zip(data) {
                self.words.insert(address + 4 * part, (value, function[value].ty.per_lane.then_some(lane)));
            }
        }
    }

    /// For each word of a load: the value that it is in all active lanes, if there is one.
    pub fn load(&self, places: &Places, bytes: u8) -> Vec<Option<Value>> {
        if !self.are_whole_words(places, bytes) {
            return Vec::new();
        }
        let word = |part: u32| {
            let content = |address: u32| self.words.get(&(address + 4 * part));
            let &(value, _) = content(places.first()?.1)?;
            let is_in_place = |&(lane, address): &(usize, u32)| {
                content(address).is_some_and(|&(other, from)| other == value && from.unwrap_or(lane) == lane)
            };
            places.iter().all(is_in_place).then_some(value)
        };
        (0..u32::from(bytes / 4)).map(word).collect()
    }
}

/// Drops all stores to the LDS if nothing is left that reads it.
pub fn drop_unread_stores(function: &mut Function) {
    let nodes = &function.nodes;
    let is_in_lds =
        |value: &Value| nodes[value.index()].op.access().is_some_and(|it| it.space == Space::Shared);
    let is_store = |value: Value| matches!(nodes[value.index()].op, Op::Store { .. });
    if function.body_values().filter(is_in_lds).all(is_store) {
        for block in &mut function.blocks {
            block.body.retain(|value| !is_in_lds(value));
        }
    }
}
