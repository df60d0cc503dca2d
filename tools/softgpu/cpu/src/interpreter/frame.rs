//! Gives each value a slot in a wave's frame. Values that are never live together share one, so that the
//! frames of a whole group stay in cache.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use softgpu_ir::{Function, Op, Value, Width};

pub const ALIGNMENT: usize = 64;

pub struct Layout {
    slots: Vec<u32>,
    pub size: u32,
}

/// The first and the last position at which a value must keep its slot.
type Interval = (u32, u32);

/// A part lives inside its load or its product.
fn owner(function: &Function, value: Value) -> Value {
    match function[value].op {
        Op::Part(load, _) => load,
        _ => value,
    }
}

/// The bytes of a value, or of each part of a load.
fn size(function: &Function, value: Value) -> u32 {
    let ty = function[value].ty;
    match ty.width {
        Width::Bool => 8,
        width if ty.per_lane => width.bits() / 8 * function.wave_size.lanes(),
        width => width.bits() / 8,
    }
}

fn intervals(function: &Function) -> Vec<Option<Interval>> {
    let mut intervals: Vec<Option<Interval>> = vec![None; function.nodes.len()];
    let mut touch = |value: Value, at: u32| {
        intervals[owner(function, value).index()].get_or_insert((at, at)).1 = at;
    };
    let mut position = 0;
    let mut starts = Vec::new();
    let mut loops = Vec::new();
    for block in &function.blocks {
        starts.push(position);
        for &value in block.parameters.iter().chain(&block.body) {
            match function[value].op {
                // A list has no slot, and its values are read only by its product.
                Op::List(..) => continue,
                Op::Product(_, list) => function.listed(list).into_iter().for_each(|it| touch(it, position)),
                op => op.for_each_operand(|operand| touch(operand, position)),
            }
            touch(value, position);
            position += 1;
        }
        block.terminator.operand().into_iter().for_each(|value| touch(value, position));
        for edge in block.terminator.edges() {
            let copied = edge.arguments.iter().chain(&function[edge.target].parameters);
            copied.for_each(|&value| touch(value, position));
            loops.extend(starts.get(edge.target.index()).map(|&start| (start, position)));
        }
        position += 1;
    }
    loops.sort_unstable();
    for (first, last) in intervals.iter_mut().flatten() {
        *last = crate::liveness::last_use_in_loops(&loops, *first, *last);
    }
    intervals
}

impl Layout {
    pub fn new(function: &Function) -> Self {
        let mut layout = Self { slots: vec![0; function.nodes.len()], size: 0 };
        let mut order: Vec<_> =
            (0..).zip(intervals(function)).filter_map(|(id, span)| Some((span?, Value(id)))).collect();
        order.sort_unstable();
        let mut free: HashMap<u32, Vec<u32>> = HashMap::new();
        let mut live: BinaryHeap<Reverse<(u32, u32, u32)>> = BinaryHeap::new();
        for ((first, last), value) in order {
            while let Some(&Reverse((_, size, slot))) = live.peek().filter(|oldest| oldest.0.0 < first) {
                free.entry(size).or_default().push(slot);
                live.pop();
            }
            let parts = match function[value].op {
                // Constants are written once for all waves that use the frame.
                Op::Constant(_) | Op::Undefined => {
                    layout.slots[value.index()] = layout.reserve(8);
                    continue;
                }
                Op::Load { bytes, .. } => u32::from(bytes.div_ceil(4)),
                Op::Product(product, _) => product.tiling.results() as u32,
                _ => 1,
            };
            let size = (parts * size(function, value)).next_multiple_of(8);
            let slot = free.get_mut(&size).and_then(Vec::pop).unwrap_or_else(|| layout.reserve(size));
            layout.slots[value.index()] = slot;
            live.push(Reverse((last, size, slot)));
        }
        layout
    }

    /// A slot that no value shares.
    pub fn reserve(&mut self, size: u32) -> u32 {
        let slot = self.size.next_multiple_of(if size >= ALIGNMENT as u32 { ALIGNMENT as u32 } else { 8 });
        self.size = slot + size;
        slot
    }

    pub fn slot(&self, function: &Function, value: Value) -> u32 {
        match function[value].op {
            Op::Part(load, index) => self.slots[load.index()] + u32::from(index) * size(function, load),
            _ => self.slots[value.index()],
        }
    }
}
