//! Shows what a wave does to the dispatch's inspector, for both executors.

mod fixed;
mod needs;
mod quiet;

use std::collections::HashSet;

use softgpu_engine::{Event, Interest, Needs, Operation, Segment, Update, WaveAccess, WaveEvent};
use softgpu_ir::{Atomic, Fence, Function, Op, Probe, Probes, Space, Value};

use self::fixed::FixedParts;
use crate::bounds::Bounds;
use crate::schedule::Wave;

pub fn probes_for(inspection: Option<Interest>) -> Probes {
    match inspection {
        None => Probes::Traps,
        Some(Interest::Checks) => Probes::Checks,
        Some(Interest::Counts) => Probes::Counts,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Load,
    UniformLoad,
    Store,
    Atomic(Update),
}

const KINDS: [Kind; 7] = [
    Kind::Load,
    Kind::UniformLoad,
    Kind::Store,
    Kind::Atomic(Update::Swap),
    Kind::Atomic(Update::Compare),
    Kind::Atomic(Update::Extreme),
    Kind::Atomic(Update::Other),
];
const SPACES: [Space; 3] = [Space::Global, Space::Shared, Space::Scratch];

/// What is known of an access before it runs. Compiled code holds it as bits.
#[derive(Clone, Copy)]
pub struct Description {
    needs: Needs,
    /// [`NOT_FIXED`] if there is none.
    fixed_part: u32,
    /// Places in [`KINDS`] and [`SPACES`].
    kind: u8,
    space: u8,
    bytes: u8,
    coherent: bool,
    /// It is a load that the inspector [may not need](softgpu_engine::GroupInspector::needs_quiet_loads).
    pub is_quiet: bool,
}

const NOT_FIXED: u32 = 1 << 31;

impl Description {
    pub fn to_bits(self) -> [u64; 3] {
        let flags = u8::from(self.is_quiet) << 1 | u8::from(self.coherent);
        let small = u32::from_le_bytes([self.kind, self.space, self.bytes, flags]);
        [self.needs.used, self.needs.computed, u64::from(self.fixed_part) << 32 | u64::from(small)]
    }

    #[inline(always)]
    pub fn from_bits([used, computed, rest]: [u64; 3]) -> Self {
        let [kind, space, bytes, flags] = (rest as u32).to_le_bytes();
        let fixed_part = (rest >> 32) as u32;
        Self {
            needs: Needs { used, computed },
            fixed_part,
            kind,
            space,
            bytes,
            coherent: flags & 1 != 0,
            is_quiet: flags & 2 != 0,
        }
    }
}

/// Describes the accesses of a function, if it is inspected.
pub struct Descriptions(Option<Analyses>);

struct Analyses {
    needs: Vec<Needs>,
    quiet: HashSet<Value>,
    fixed_parts: FixedParts,
}

impl Descriptions {
    pub fn new(function: &Function, bounds: Bounds) -> Self {
        Self(bounds.inspection.map(|_| Analyses {
            needs: needs::needs(function),
            quiet: quiet::loads(function),
            fixed_parts: FixedParts::new(function),
        }))
    }

    /// `None` if the access is not to be shown.
    pub fn of(&self, function: &Function, value: Value) -> Option<Description> {
        let Analyses { needs, quiet, fixed_parts } = self.0.as_ref()?;
        let node = function[value];
        let (access, kind, bytes) = match node.op {
            Op::Load { access, bytes } if node.ty.per_lane => (access, Kind::Load, bytes),
            Op::Load { access, bytes } => (access, Kind::UniformLoad, bytes),
            Op::Store { access, bytes, .. } => (access, Kind::Store, bytes),
            Op::Atomic { access, op, .. } => {
                (access, Kind::Atomic(update(op)), node.ty.width.bits() as u8 / 8)
            }
            _ => return None,
        };
        let fixed_part = (access.space == Space::Shared).then(|| fixed_parts.of_access(function, access));
        Some(Description {
            needs: needs[value.index()],
            fixed_part: fixed_part.flatten().unwrap_or(NOT_FIXED),
            is_quiet: quiet.contains(&value),
            kind: KINDS.iter().position(|known| *known == kind)? as u8,
            space: SPACES.iter().position(|known| *known == access.space)? as u8,
            bytes,
            coherent: access.coherent,
        })
    }
}

fn update(op: Atomic) -> Update {
    match op {
        Atomic::Swap => Update::Swap,
        Atomic::CompareSwap => Update::Compare,
        Atomic::UMin | Atomic::UMax | Atomic::SMin | Atomic::SMax | Atomic::FMin | Atomic::FMax => {
            Update::Extreme
        }
        _ => Update::Other,
    }
}

impl Wave {
    /// Returns those of the `active` lanes that may make the access. Only a store's `data` is read.
    #[inline]
    pub fn show_access(&self, what: &Description, addresses: &[u64], active: u64, data: [&[u32]; 4]) -> u64 {
        let inputs = self.inputs();
        // LDS addresses have 32 bits, so a difference is negative only where one of them is too high.
        let room = || u64::from(inputs.lds_size).wrapping_sub(what.bytes.into());
        let all_fit =
            || addresses.iter().fold(0, |all, address| all | room().wrapping_sub(*address)) >> 63 == 0;
        if active == 0 || what.is_quiet && inputs.skips_quiet_loads.get() && all_fit() {
            return active;
        }
        let Some(mut inspector) = self.inspector() else { return active };
        let segment = match SPACES[usize::from(what.space)] {
            Space::Shared => {
                // SAFETY: the group's LDS has this size, and none of its other waves is running.
                Segment::Lds(unsafe { std::slice::from_raw_parts(inputs.lds, inputs.lds_size as usize) })
            }
            Space::Scratch => Segment::Scratch { size: inputs.scratch_size },
            _ => Segment::Global,
        };
        let kind = KINDS[usize::from(what.kind)];
        let operation = match kind {
            Kind::Load | Kind::UniformLoad => Operation::Load(what.needs),
            Kind::Store => Operation::Store(data),
            Kind::Atomic(update) => Operation::Atomic { returns: what.needs.used != 0, update },
        };
        let allowed = inspector.access(&WaveAccess {
            segment,
            operation,
            bytes: what.bytes,
            addresses,
            lanes: active,
            is_uniform: kind == Kind::UniformLoad,
            coherent: what.coherent,
            fixed_part: (what.fixed_part != NOT_FIXED).then_some(what.fixed_part),
            wave: self.index.get(),
            instruction: self.instruction_address(),
        });
        allowed & active
    }

    fn show(&self, event: Event, lanes: u64) {
        if let Some(mut inspector) = self.inspector() {
            let wave_size = self.inputs().lanes;
            let instruction = self.instruction_address();
            inspector.event(&WaveEvent { event, lanes, wave_size, wave: self.index.get(), instruction });
            if matches!(event, Event::Barrier) {
                self.inputs().skips_quiet_loads.set(!inspector.needs_quiet_loads());
            }
        }
    }

    pub fn show_fence(&self, fence: Fence) {
        match fence {
            Fence::Release => self.show(Event::Release, 0),
            Fence::AcquireSystem => self.show(Event::Acquire, 0),
            Fence::AcquireGroup => {}
        }
    }

    pub fn probe(&self, probe: Probe, lanes: u64, values: &[u32]) {
        let event = match probe {
            Probe::Trap => return self.trapping.set(lanes),
            Probe::Barrier => Event::Barrier,
            Probe::Permute { is_summed } => Event::Permute { sources: values, is_summed },
            Probe::EarlyUse { load } => Event::EarlyUse { load: self.image_base.get() + u64::from(load) },
            Probe::Instructions { all, vector } => {
                Event::Instructions { all: all.into(), vector: vector.into() }
            }
        };
        self.show(event, lanes);
    }
}
