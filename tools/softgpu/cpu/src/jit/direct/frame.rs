//! The frame: where values lie between blocks, across calls, and when registers run out.
//!
//! No value stays in a register from one block to the next. A parameter shares its slot with its arguments wherever
//! their lives allow, so most edges move nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Class, Exit, Graph, Id, Instruction, PROLOGUE};

/// The fixed start of a frame, in bytes from its base.
pub const CALLERS_STACK: i32 = 0;
pub const WAVE: i32 = 8;
pub const INPUTS: i32 = 16;
pub const IMAGE_BASE: i32 = 24;
pub const TIME_SLICE: i32 = 32;
/// How often the wave may still [give way](crate::overwrites) before the next barrier.
pub const GIVES_WAY: i32 = 36;
/// Takes the results that nothing uses.
pub const DISCARDED: i32 = 64;
/// Holds all registers during a call that is rarely made.
const SAVED: i32 = 128;
const HISTORIES: i32 = SAVED + 16 * (8 + 32);

/// The slots follow the last of these.
pub fn history(index: u32) -> i32 {
    HISTORIES + 8 * index as i32
}

pub fn size_of_slot(class: Class) -> i32 {
    if class == Class::Vector { 32 } else { 8 }
}

pub fn saved(class: Class, register: u8) -> i32 {
    let start = if class == Class::Vector { SAVED + 16 * 8 } else { SAVED };
    start + i32::from(register) * size_of_slot(class)
}

/// Hands out slots, and takes them back.
pub struct Slots {
    pub size: i32,
    free: [Vec<i32>; 2],
}

impl Slots {
    pub fn take(&mut self, class: Class) -> i32 {
        self.free[class as usize].pop().unwrap_or_else(|| {
            let slot = (self.size as u32).next_multiple_of(size_of_slot(class) as u32) as i32;
            self.size = slot + size_of_slot(class);
            slot
        })
    }

    pub fn give_back(&mut self, class: Class, slot: i32) {
        self.free[class as usize].push(slot);
    }
}

/// The positions of a value's definition and of its last use.
type Life = (u32, u32);

/// Of the values that an edge or another block uses, and of parameters.
fn lives(graph: &Graph, blocks: &[Vec<Id>]) -> Vec<Option<Life>> {
    let mut spans = vec![(0, 0); graph.nodes.len()];
    let mut crosses = vec![false; graph.nodes.len()];
    let mut starts = Vec::new();
    let mut loops = Vec::new();
    let mut position = 0;
    for ((block, nodes), exit) in (0..).zip(blocks).zip(&graph.exits) {
        starts.push(position);
        for &id in nodes {
            position += 1;
            for operand in graph.uses(id) {
                spans[operand.index()].1 = position;
                crosses[operand.index()] |= graph[operand].block != block;
            }
            spans[id.index()] = (position, position);
            if let Instruction::Call(call) = graph[id].instruction {
                graph.calls[call as usize]
                    .results
                    .iter()
                    .for_each(|it| spans[it.index()] = (position, position));
            }
        }
        position += 1;
        for &operand in exit.operands() {
            spans[operand.index()].1 = position;
            crosses[operand.index()] |= graph[operand].block != block;
        }
        for edge in exit.edges() {
            for &(parameter, argument) in &edge.moves {
                spans[argument.index()].1 = position;
                crosses[argument.index()] = true;
                crosses[parameter.index()] = true;
            }
            loops.extend(starts.get(edge.target as usize).map(|&head| (head, position)));
        }
        position += 1;
    }
    if graph.repeats && graph.exits.iter().any(|exit| matches!(exit, Exit::End)) {
        loops.push((starts[PROLOGUE as usize + 1], position));
    }
    loops.sort_unstable();

    let life = |(index, node): (usize, &super::graph::Node)| {
        if !crosses[index] || node.is_given() {
            return None;
        }
        let is_parameter = node.instruction == Instruction::Parameter;
        let first = if is_parameter { starts[node.block as usize] } else { spans[index].0 };
        Some((first, crate::liveness::last_use_in_loops(&loops, first, spans[index].1)))
    };
    graph.nodes.iter().enumerate().map(life).collect()
}

/// Values that share a slot.
struct Sharing {
    leaders: Vec<Id>,
    /// By leader: the lives of all its values, in order.
    lives: Vec<Vec<Life>>,
}

impl Sharing {
    fn leader(&mut self, mut id: Id) -> Id {
        while self.leaders[id.index()] != id {
            self.leaders[id.index()] = self.leaders[self.leaders[id.index()].index()];
            id = self.leaders[id.index()];
        }
        id
    }

    fn join_if_apart(&mut self, a: Id, b: Id) {
        let mut pair = [a, b].map(|id| self.leader(id));
        pair.sort_by_key(|leader| self.lives[leader.index()].len());
        let [small, large] = pair.map(Id::index);
        let is_apart = |&(first, last): &Life| {
            let others = &self.lives[large];
            let next = others.partition_point(|other| other.1 <= first);
            others.get(next).is_none_or(|other| last <= other.0)
        };
        if small == large || self.lives[small].is_empty() || !self.lives[small].iter().all(is_apart) {
            return;
        }
        for life in std::mem::take(&mut self.lives[small]) {
            let place = self.lives[large].partition_point(|other| *other < life);
            self.lives[large].insert(place, life);
        }
        self.leaders[small] = pair[1];
    }
}

/// By node: the slot of each value that crosses an edge. The slots that are left serve single blocks.
pub fn homes(graph: &Graph, blocks: &[Vec<Id>]) -> (Vec<Option<i32>>, Slots) {
    let ids = || (0..graph.nodes.len() as u32).map(Id);
    let lives = lives(graph, blocks);
    let mut sharing =
        Sharing { leaders: ids().collect(), lives: lives.iter().map(|it| Vec::from_iter(*it)).collect() };
    // Loops go first, since their moves would run most often.
    for closes_loop in [true, false] {
        let edges =
            graph.exits.iter().flat_map(Exit::edges).filter(|edge| edge.pause.is_some() == closes_loop);
        for &(parameter, argument) in edges.flat_map(|edge| &edge.moves) {
            sharing.join_if_apart(parameter, argument);
        }
    }

    let whole_life = |id: Id| {
        let lives = &sharing.lives[id.index()];
        Some((lives.first()?.0, lives.last()?.1, id))
    };
    let mut order: Vec<_> = ids().filter_map(whole_life).collect();
    order.sort_unstable();
    let mut slots = Slots { size: history(graph.histories), free: Default::default() };
    let mut homes = vec![None; graph.nodes.len()];
    let mut living = BinaryHeap::new();
    for (first, last, leader) in order {
        while let Some(&Reverse((end, slot, dead))) = living.peek()
            && end < first
        {
            slots.give_back(graph[dead].class, slot);
            living.pop();
        }
        let slot = slots.take(graph[leader].class);
        homes[leader.index()] = Some(slot);
        living.push(Reverse((last, slot, leader)));
    }
    let homes = ids().map(|id| homes[sharing.leader(id).index()]).collect();
    (homes, Slots { size: slots.size, free: Default::default() })
}
