//! Shows each access to the dispatch's inspector, and makes only the part that it allows.

use softgpu_engine::{Needs, Operation, Segment, WaveAccess};
use softgpu_ir::{Atomic, Space, Width};

use super::{Address, Effect, Slots, access};
use crate::memory::{MAX_LANES, ones};
use crate::schedule::Wave;

#[inline(never)]
pub(super) fn inspected_access(wave: &Wave, slots: Slots, effect: &Effect, address: &Address, needs: Needs) {
    let (count, mut addresses) = (wave.lanes(), [0; MAX_LANES]);
    let active = slots.lanes(address, count, u64::MAX, &mut addresses).mask;
    let inputs = wave.inputs();
    let segment = match address.space {
        _ if active == 0 => return,
        Space::Kernarg => return access(wave, slots, effect, address, active, &mut addresses),
        Space::Global => Segment::Global,
        Space::Shared => {
            // SAFETY: the group's LDS has this size, and none of its other waves is running.
            Segment::Lds(unsafe { std::slice::from_raw_parts(inputs.lds, inputs.lds_size as usize) })
        }
        Space::Scratch => Segment::Scratch { size: inputs.scratch_size },
    };
    let written = |lane: usize| {
        let mut value = [[0; 4]; 4];
        if let Effect::Store { bytes, data, .. } = *effect {
            let words = value.iter_mut().zip(data).take(bytes.div_ceil(4).into());
            words.for_each(|(word, slot)| *word = (slots.lane(slot, Width::B32, lane) as u32).to_le_bytes());
        }
        std::array::from_fn(|byte| value[byte / 4][byte % 4])
    };
    let (operation, bytes, lanes) = match *effect {
        Effect::Load { bytes, per_lane, .. } => {
            let lanes = if per_lane { active } else { active & active.wrapping_neg() };
            (Operation::Load { needs, coherent: address.coherent }, bytes, lanes)
        }
        Effect::Store { bytes, .. } => (Operation::Store(&written), bytes, active),
        Effect::Atomic { op, width, .. } => {
            let (returns, bytes) = (needs.used != 0, (width.bits() / 8) as u8);
            // Hardware ignores an address's low bits.
            addresses.iter_mut().for_each(|address| *address &= !(u64::from(bytes) - 1));
            let (overwrites, compares) = (op == Atomic::Swap, op == Atomic::CompareSwap);
            (Operation::Atomic { returns, overwrites, compares }, bytes, active)
        }
        _ => unreachable!("not an access"),
    };
    let shown = WaveAccess {
        segment,
        operation,
        bytes,
        addresses: &addresses[..count],
        lanes,
        wave: wave.index.get(),
        instruction: wave.instruction_address(),
    };
    let mut allowed = lanes;
    wave.inspect(|inspector| allowed &= inspector.access(&shown));
    access(wave, slots, effect, address, allowed, &mut addresses);

    for lane in ones(lanes & !allowed) {
        match *effect {
            Effect::Load { per_lane, to, .. } => {
                let (lane, stride) = if per_lane { (lane, count as u32) } else { (0, 1) };
                for part in 0..u32::from(bytes.div_ceil(4)) {
                    slots.set_lane(to + 4 * part * stride, Width::B32, lane, 0);
                }
            }
            Effect::Atomic { width, to, .. } => slots.set_lane(to, width, lane, 0),
            _ => {}
        }
    }
}
