//! The sub-allocator against a model that keeps the state of every unit of its addresses.

use std::convert::Infallible;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const UNITS: usize = 96;
const TIMELINES: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    /// The timeline has waited for the next one up to some way behind its end.
    Take {
        timeline: usize,
        units: usize,
        lag: u64,
        units_ahead: usize,
    },
    Free {
        timeline: Option<usize>,
        choice: usize,
        absorbs: bool,
    },
    Mark {
        timeline: usize,
    },
    Retire {
        timeline: usize,
        lag: u64,
    },
    Unmap {
        units: usize,
    },
    LookUp {
        unit: usize,
    },
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (0..TIMELINES, prop_oneof![1..4usize, 1..30usize], 0..4u64, 0..3usize)
            .prop_map(|(timeline, units, lag, units_ahead)| Step::Take { timeline, units, lag, units_ahead }),
        5 => (proptest::option::weighted(0.9, 0..TIMELINES), 0..UNITS, any::<bool>())
            .prop_map(|(timeline, choice, absorbs)| Step::Free { timeline, choice, absorbs }),
        3 => (0..TIMELINES).prop_map(|timeline| Step::Mark { timeline }),
        2 => (0..TIMELINES, 0..3u64).prop_map(|(timeline, lag)| Step::Retire { timeline, lag }),
        1 => (1..8usize).prop_map(|units| Step::Unmap { units }),
        1 => (0..UNITS).prop_map(|unit| Step::LookUp { unit }),
    ]
}

/// The latest position that some work follows on each timeline.
struct Clock([u64; TIMELINES]);

impl Reach<u64> for Clock {
    fn timelines(&self) -> impl Iterator<Item = usize> {
        0..TIMELINES
    }

    fn follows(&self, timeline: usize, position: u64) -> bool {
        position <= self.0[timeline]
    }
}

struct Model {
    tested: Suballocator<u64, usize>,
    units: [State<u64>; UNITS],
    blocks: Vec<Range<usize>>,
    ends: [u64; TIMELINES],
}

fn units_of(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / ALIGNMENT..bytes.end / ALIGNMENT
}

/// How many of the units beside a block of `size` are absorbed with it.
fn leftover<'a>(mut units: impl Iterator<Item = &'a State<u64>>, own: usize, size: usize) -> usize {
    let Some(nearest) = units.next() else { return 0 };
    let length = 1 + units.take_while(|unit| *unit == nearest).count();
    let is_free =
        matches!(*nearest, State::Pending { timeline, .. } if timeline == own) || *nearest == State::Idle;
    if is_free && length < size { length } else { 0 }
}

impl Model {
    fn take(&mut self, timeline: usize, units: usize, lag: u64, units_ahead: usize) {
        let mut clock = Clock([0; TIMELINES]);
        let awaited = (timeline + 1) % TIMELINES;
        clock.0[timeline] = u64::MAX;
        clock.0[awaited] = self.ends[awaited].saturating_sub(lag);
        let is_ready = |unit: &State<u64>| match *unit {
            State::Pending { timeline, position } => clock.follows(timeline, position),
            other => other == State::Idle,
        };
        let size = units * ALIGNMENT;

        let mut start = self.tested.take_quickly(size, timeline, units);
        if start.is_none() {
            let Some(plan) = self.tested.plan(size, &clock) else {
                let is_usable = |unit: &State<u64>| is_ready(unit) || *unit == State::Unmapped;
                return assert!(!self.units.windows(units).any(|run| run.iter().all(is_usable)), "it fits");
            };
            for gap in &plan.gaps {
                assert!(self.units[units_of(gap)].iter().all(|unit| *unit == State::Unmapped));
            }
            let needs_no_memory = self.units.windows(units).any(|run| run.iter().all(is_ready));
            assert_eq!(plan.gaps.is_empty(), needs_no_memory);
            let ahead = plan.block.end..plan.block.end + plan.room_after.min(units_ahead * ALIGNMENT);
            assert!(self.units[units_of(&ahead)].iter().all(|unit| *unit == State::Unmapped));
            for mapped in plan.gaps.iter().chain([&ahead]) {
                self.units[units_of(mapped)].fill(State::Idle);
            }
            start = Some(self.tested.take(&plan, ahead.len(), units));
        }
        let block = start.map(|start| start..start + size).unwrap();
        assert!(self.units[units_of(&block)].iter().all(is_ready), "{block:?} is live, busy or unmapped");
        self.units[units_of(&block)].fill(State::Live);
        self.blocks.push(block);
    }

    fn apply(&mut self, step: Step) {
        match step {
            Step::Take { timeline, units, lag, units_ahead } => self.take(timeline, units, lag, units_ahead),
            Step::Free { .. } if self.blocks.is_empty() => assert_eq!(self.tested.free(0, None, false), None),
            Step::Free { timeline, choice, absorbs } => {
                let block = self.blocks.swap_remove(choice % self.blocks.len());
                let after = timeline.map(|timeline| (timeline, self.ends[timeline]));
                assert_eq!(self.tested.free(block.start, after, absorbs), Some(units_of(&block).len()));
                let state =
                    after.map_or(State::Idle, |(timeline, position)| State::Pending { timeline, position });
                let mut freed = units_of(&block);
                if let Some(own) = timeline.filter(|_| absorbs) {
                    let before = leftover(self.units[..freed.start].iter().rev(), own, freed.len());
                    let after = leftover(self.units[freed.end..].iter(), own, freed.len());
                    freed = freed.start - before..freed.end + after;
                }
                self.units[freed].fill(state);
            }
            Step::Mark { timeline } => self.ends[timeline] += 1,
            Step::Retire { timeline: retired, lag } => {
                let passed = self.ends[retired].saturating_sub(lag);
                self.tested.retire(retired, |position| Ok::<_, Infallible>(position <= passed)).unwrap();
                for unit in &mut self.units {
                    if matches!(*unit, State::Pending { timeline, position } if timeline == retired && position <= passed)
                    {
                        *unit = State::Idle;
                    }
                }
            }
            Step::Unmap { units } => {
                self.tested.unmap_idle(|idle| {
                    if units_of(&idle).len() < units + 2 {
                        return Release::Later;
                    }
                    let part = idle.start + ALIGNMENT..idle.start + (units + 1) * ALIGNMENT;
                    assert!(self.units[units_of(&idle)].iter().all(|unit| *unit == State::Idle));
                    self.units[units_of(&part)].fill(State::Unmapped);
                    Release::Unmapped(part)
                });
                assert!(
                    !self.units.windows(units + 2).any(|run| run.iter().all(|unit| *unit == State::Idle))
                );
            }
            Step::LookUp { unit } => {
                let address = unit * ALIGNMENT + unit % 2;
                let expected = self.blocks.iter().find(|block| block.contains(&address));
                assert_eq!(
                    self.tested.block_at(address).map(|(start, _)| start),
                    expected.map(|it| it.start)
                );
            }
        }
        let idle = self.units.iter().filter(|unit| **unit == State::Idle).count();
        assert_eq!(self.tested.idle_bytes(), idle * ALIGNMENT);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn blocks_never_overlap_or_come_early_and_what_fits_is_served(steps in prop::collection::vec(step(), 1..300)) {
        let mut model =
            Model { tested: Suballocator::new(), units: [State::Unmapped; UNITS], blocks: Vec::new(), ends: [1; _] };
        model.tested.add_range(0..UNITS * ALIGNMENT, false);
        for step in steps {
            model.apply(step);
        }
    }
}

#[test]
fn a_block_never_spans_two_ranges_that_touch() {
    let mut tested = Suballocator::<u64, ()>::new();
    tested.add_range(0..ALIGNMENT, true);
    tested.add_range(ALIGNMENT..2 * ALIGNMENT, true);
    assert!(tested.plan(2 * ALIGNMENT, &Clock([0; _])).is_none());
}
