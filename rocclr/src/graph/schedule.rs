//! Splits a graph into chains. Each chain runs in order on a stream of its own, and only an edge between two chains
//! costs a signal.
//!
//! Putting a node on a chain makes it wait for all that is ahead of it there. That does no harm if all of that is
//! either short, or something that the node depends on anyway. So a node joins the first chain of which that is true,
//! and opens a new one otherwise. A graph of short kernels is thus one chain however wide it is, and whatever may take
//! long, or never end, holds up only what depends on it.
//!
//! What a node or a chain waits for is kept as a *clock*: for each chain, how far along it the last long node is.

use std::ops::Range;

use smallvec::SmallVec;

use crate::device::Device;

/// Past this many chains, nodes share one although they may then hold each other up. Rings are few, so more chains
/// would only take turns.
const MOST_CHAINS: usize = 16;
/// The same for the nodes that wait for the host, and those after them. They take no ring while they wait.
const MOST_CHAINS_WITH_TASKS: usize = 64;

/// How long a node may hold up its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Length {
    /// It does no work, and only orders the nodes around it.
    Nothing,
    /// It surely ends, and sooner than a signal would pass between two rings.
    Short,
    Long,
    /// It may wait for the program.
    Task,
}

/// What the scheduler needs to know of a graph whose nodes each come after all that they depend on.
pub trait Shape {
    fn len(&self) -> usize;
    fn dependencies(&self, node: usize) -> impl Iterator<Item = usize>;
    fn does_work(&self, node: usize) -> bool;
    /// Of a node that does work. It may be costly, and is not asked where it cannot matter.
    fn length(&self, node: usize) -> Length;
    /// `None` if any will do.
    fn device(&self, node: usize) -> Option<&'static Device>;
}

/// A node that does work, in the order of submitting.
#[derive(Clone, Debug)]
pub struct Turn {
    pub node: u32,
    pub chain: u32,
    /// What it was taken to be. A change to a longer node needs a new schedule.
    pub length: Length,
    /// It need not wait for the turn before it on its chain.
    pub may_overlap: bool,
    /// Another chain waits for it.
    pub is_awaited: bool,
    /// In [`Schedule::waits`].
    waits: Range<u32>,
}

#[derive(Default)]
pub struct Schedule {
    /// The device of each chain.
    pub chains: Vec<Option<&'static Device>>,
    pub turns: Vec<Turn>,
    /// Indices of turns.
    waits: Vec<u32>,
}

/// For each chain, 1 more than the index of one of its turns, or 0. Chains past the end have 0.
type Clock = SmallVec<[u32; MOST_CHAINS]>;

fn merge(into: &mut Clock, from: &[u32]) {
    if into.len() < from.len() {
        into.resize(from.len(), 0);
    }
    for (own, &other) in into.iter_mut().zip(from) {
        *own = other.max(*own);
    }
}

fn raise(clock: &mut Clock, chain: usize, value: u32) {
    if clock.len() <= chain {
        clock.resize(chain + 1, 0);
    }
    clock[chain] = clock[chain].max(value);
}

fn entry(clock: &[u32], chain: usize) -> u32 {
    clock.get(chain).copied().unwrap_or(0)
}

/// What must have completed for a node to begin, or for it to have ended.
#[derive(Default)]
struct Needs {
    /// The last turn of each chain.
    turns: Clock,
    /// The last long turn of each chain, direct or not.
    long: Clock,
    has_task: bool,
}

/// Where a finished node's [`Needs`] are. They are kept in one list, since most are a few words.
#[derive(Clone, Default)]
struct Stored {
    turns: StoredTurns,
    long: Range<u32>,
    has_task: bool,
}

#[derive(Clone)]
enum StoredTurns {
    Own(u32),
    Clock(Range<u32>),
}

impl Default for StoredTurns {
    fn default() -> Self {
        Self::Clock(0..0)
    }
}

#[derive(Default)]
struct Chain {
    /// The long turns that its end waits for, its own among them.
    long: Clock,
    /// The turns of other chains that it has waited for.
    awaited: Clock,
    /// 1 more than the index of its last turn, and of its last that did not overlap the one before.
    last: u32,
    last_ordered: u32,
    has_task: bool,
}

#[derive(Default)]
struct Scheduler {
    schedule: Schedule,
    chains: Vec<Chain>,
    nodes: Vec<Stored>,
    clocks: Vec<u32>,
}

impl Schedule {
    pub fn of(shape: &impl Shape) -> Self {
        if let Some(schedule) = Self::of_line(shape) {
            return schedule;
        }
        let mut scheduler = Scheduler { nodes: vec![Stored::default(); shape.len()], ..Scheduler::default() };
        scheduler.schedule.turns.reserve(shape.len());
        for node in by_level(shape) {
            scheduler.add(shape, node as usize);
        }
        scheduler.schedule
    }

    /// Most graphs are one line of nodes on one device, where there is nothing to decide.
    fn of_line(shape: &impl Shape) -> Option<Self> {
        let mut device = None;
        let mut turns = Vec::with_capacity(shape.len());
        for node in 0..shape.len() {
            let follows = node == 0 || shape.dependencies(node).any(|from| from == node - 1);
            let own = shape.device(node);
            if !follows || !is_compatible(device, own) {
                return None;
            }
            device = device.or(own);
            if shape.does_work(node) {
                let length = Length::Task;
                turns.push(Turn {
                    node: node as u32,
                    chain: 0,
                    length,
                    may_overlap: false,
                    is_awaited: false,
                    waits: 0..0,
                });
            }
        }
        Some(Self { chains: vec![device], turns, waits: Vec::new() })
    }

    /// The indices of the turns on other chains that `turn` must wait for.
    pub fn waits_of(&self, turn: &Turn) -> &[u32] {
        &self.waits[turn.waits.start as usize..turn.waits.end as usize]
    }
}

fn is_compatible(first: Option<&Device>, second: Option<&Device>) -> bool {
    first.is_none() || second.is_none() || first == second
}

/// The nodes by the length of the longest path to them, so that those which may overlap are neighbours.
fn by_level(shape: &impl Shape) -> Vec<u32> {
    let mut starts = Vec::with_capacity(shape.len());
    let mut ends = Vec::with_capacity(shape.len());
    for node in 0..shape.len() {
        let level: u32 = shape.dependencies(node).map(|from| ends[from]).max().unwrap_or(0);
        starts.push(level);
        ends.push(level + u32::from(shape.does_work(node)));
    }
    let mut order: Vec<u32> = (0..shape.len() as u32).collect();
    // Stable, so a node that does no work stays ahead of those on its level that depend on it.
    order.sort_by_key(|&node| starts[node as usize]);
    order
}

impl Scheduler {
    fn add(&mut self, shape: &impl Shape, node: usize) {
        let mut needs = self.gather(shape.dependencies(node));
        let turns = if shape.does_work(node) {
            let length = shape.length(node);
            needs.has_task |= length == Length::Task;
            let chain = self.choose_chain(&needs, shape.device(node));
            let turn = self.append(node, chain, length, &needs);
            if length > Length::Short {
                raise(&mut needs.long, chain, turn + 1);
            }
            merge(&mut self.chains[chain].long, &needs.long);
            StoredTurns::Own(turn)
        } else {
            StoredTurns::Clock(self.store(&needs.turns))
        };
        self.nodes[node] = Stored { turns, long: self.store(&needs.long), has_task: needs.has_task };
    }

    fn gather(&self, dependencies: impl Iterator<Item = usize>) -> Needs {
        let stored = |range: &Range<u32>| &self.clocks[range.start as usize..range.end as usize];
        let mut needs = Needs::default();
        for from in dependencies {
            let Stored { turns, long, has_task } = &self.nodes[from];
            match turns {
                StoredTurns::Own(turn) => {
                    raise(&mut needs.turns, self.schedule.turns[*turn as usize].chain as usize, turn + 1);
                }
                StoredTurns::Clock(range) => merge(&mut needs.turns, stored(range)),
            }
            merge(&mut needs.long, stored(long));
            needs.has_task |= has_task;
        }
        needs
    }

    fn store(&mut self, clock: &[u32]) -> Range<u32> {
        let start = self.clocks.len() as u32;
        self.clocks.extend_from_slice(clock);
        start..self.clocks.len() as u32
    }

    fn choose_chain(&mut self, needs: &Needs, device: Option<&'static Device>) -> usize {
        let usable =
            || (0..self.chains.len()).filter(|&chain| is_compatible(self.schedule.chains[chain], device));
        let is_harmless = |&index: &usize| {
            let chain = &self.chains[index];
            let ends_in_dependency = entry(&needs.turns, index) == chain.last;
            ends_in_dependency
                || chain.long.iter().enumerate().all(|(other, &turn)| turn <= entry(&needs.long, other))
        };
        // A chain that has one of the dependencies saves a signal.
        let has_dependency = |&chain: &usize| entry(&needs.turns, chain) != 0;
        let mut chosen =
            usable().filter(has_dependency).find(is_harmless).or_else(|| usable().find(is_harmless));
        let limit = if needs.has_task { MOST_CHAINS_WITH_TASKS } else { MOST_CHAINS };
        if chosen.is_none() && self.chains.len() >= limit {
            // Work that waits for no task goes behind none, while another chain can still be opened.
            let may_share = |&chain: &usize| {
                self.chains[chain].has_task == needs.has_task
                    || self.chains.len() >= MOST_CHAINS_WITH_TASKS + MOST_CHAINS
            };
            chosen = usable().filter(may_share).min_by_key(|&chain| self.chains[chain].last);
        }
        let chain = chosen.unwrap_or(self.chains.len());
        if chain == self.chains.len() {
            self.chains.push(Chain::default());
            self.schedule.chains.push(None);
        }
        self.schedule.chains[chain] = self.schedule.chains[chain].or(device);
        chain
    }

    /// Returns the index of the new turn.
    fn append(&mut self, node: usize, index: usize, length: Length, needs: &Needs) -> u32 {
        let Schedule { turns, waits, .. } = &mut self.schedule;
        let chain = &mut self.chains[index];
        let first_wait = waits.len() as u32;
        for (other, &needed) in needs.turns.iter().enumerate() {
            if other != index && needed > entry(&chain.awaited, other) {
                raise(&mut chain.awaited, other, needed);
                turns[needed as usize - 1].is_awaited = true;
                waits.push(needed - 1);
            }
        }
        let waits = first_wait..waits.len() as u32;
        let may_overlap = waits.is_empty() && entry(&needs.turns, index) < chain.last_ordered;
        turns.push(Turn {
            node: node as u32,
            chain: index as u32,
            length,
            may_overlap,
            is_awaited: false,
            waits,
        });
        chain.last = turns.len() as u32;
        if !may_overlap {
            chain.last_ordered = chain.last;
        }
        chain.has_task |= needs.has_task;
        chain.last - 1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Length::*;
    use super::*;

    #[derive(Debug)]
    struct Nodes(Vec<(Length, Vec<usize>)>);

    impl Shape for Nodes {
        fn len(&self) -> usize {
            self.0.len()
        }

        fn dependencies(&self, node: usize) -> impl Iterator<Item = usize> {
            self.0[node].1.iter().copied()
        }

        fn does_work(&self, node: usize) -> bool {
            self.0[node].0 != Nothing
        }

        fn length(&self, node: usize) -> Length {
            self.0[node].0
        }

        fn device(&self, _: usize) -> Option<&'static Device> {
            None
        }
    }

    impl Nodes {
        /// For each node, the working nodes that it depends on, directly or not.
        fn ancestors(&self) -> Vec<BTreeSet<usize>> {
            let mut all: Vec<BTreeSet<usize>> = Vec::new();
            for (_, dependencies) in &self.0 {
                let direct = dependencies.iter().copied().filter(|&from| self.does_work(from));
                all.push(dependencies.iter().flat_map(|&from| all[from].clone()).chain(direct).collect());
            }
            all
        }
    }

    /// For each turn, the nodes that are sure to have ended when it begins, and those that may hold it up.
    fn simulate(schedule: &Schedule) -> Vec<[BTreeSet<usize>; 2]> {
        let mut after_chain = vec![BTreeSet::new(); schedule.chains.len()];
        let mut sure = after_chain.clone();
        let mut after_turn: Vec<BTreeSet<usize>> = Vec::new();
        let mut found = Vec::new();
        for turn in &schedule.turns {
            let chain = turn.chain as usize;
            for &awaited in schedule.waits_of(turn) {
                assert!(schedule.turns[awaited as usize].is_awaited);
                after_chain[chain].extend(&after_turn[awaited as usize]);
            }
            if !turn.may_overlap {
                sure[chain] = after_chain[chain].clone();
            }
            found.push([sure[chain].clone(), after_chain[chain].clone()]);
            after_chain[chain].insert(turn.node as usize);
            after_turn.push(after_chain[chain].clone());
        }
        found
    }

    fn graphs(most_nodes: usize) -> impl Strategy<Value = Nodes> {
        let length = prop::sample::select(&[Nothing, Short, Short, Long, Long, Task][..]);
        let node = (length, prop::collection::vec(1..12usize, 0..4));
        prop::collection::vec(node, 0..most_nodes).prop_map(|nodes| {
            let link = |(index, (length, distances)): (usize, (Length, Vec<usize>))| {
                (length, distances.iter().filter_map(|&distance| index.checked_sub(distance)).collect())
            };
            Nodes(nodes.into_iter().enumerate().map(link).collect())
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_working_node_runs_once_and_after_all_that_it_depends_on(nodes in graphs(200)) {
            let schedule = Schedule::of(&nodes);
            let ancestors = nodes.ancestors();
            let mut scheduled: Vec<_> = schedule.turns.iter().map(|turn| turn.node as usize).collect();
            scheduled.sort_unstable();
            prop_assert!(scheduled.into_iter().eq((0..nodes.len()).filter(|&node| nodes.does_work(node))));
            for (turn, [sure, _]) in schedule.turns.iter().zip(simulate(&schedule)) {
                prop_assert!(ancestors[turn.node as usize].is_subset(&sure));
            }
        }

        #[test]
        fn within_the_limit_no_node_waits_for_long_work_that_it_does_not_depend_on(nodes in graphs(40)) {
            let schedule = Schedule::of(&nodes);
            prop_assume!(schedule.chains.len() < MOST_CHAINS);
            let ancestors = nodes.ancestors();
            for (turn, [_, ahead]) in schedule.turns.iter().zip(simulate(&schedule)) {
                let mut unrelated = ahead.difference(&ancestors[turn.node as usize]);
                prop_assert!(unrelated.all(|&node| nodes.length(node) == Short));
            }
        }
    }

    #[test]
    fn a_wide_graph_of_short_kernels_is_one_chain_that_overlaps_them() {
        let schedule = Schedule::of(&Nodes(vec![(Short, vec![]); 1000]));
        assert_eq!(schedule.chains.len(), 1);
        assert_eq!(schedule.turns.iter().filter(|turn| turn.may_overlap).count(), 999);
    }

    #[test]
    fn uneven_branches_get_a_chain_each_and_meet_once() {
        let nodes =
            vec![(Long, vec![]), (Long, vec![]), (Long, vec![0]), (Long, vec![1]), (Short, vec![2, 3])];
        let schedule = Schedule::of(&Nodes(nodes));
        assert_eq!(schedule.turns.iter().map(|turn| turn.chain).collect::<Vec<_>>(), [0, 1, 0, 1, 0]);
        assert_eq!(schedule.waits, [3]);
    }

    #[test]
    fn past_the_limit_kernels_still_stay_clear_of_tasks() {
        let mut nodes = vec![(Task, vec![]); 200];
        nodes.extend(vec![(Long, vec![]); 200]);
        let schedule = Schedule::of(&Nodes(nodes));
        assert!(schedule.chains.len() <= MOST_CHAINS + MOST_CHAINS_WITH_TASKS);
        for (turn, [_, ahead]) in schedule.turns.iter().zip(simulate(&schedule)) {
            assert!(turn.node < 200 || ahead.iter().all(|&node| node >= 200));
        }
    }
}
