//! The interpreter: starts at once, needs nothing installed, and is the reference for the other executors.

mod assemble;
mod frame;
mod inspect;
mod lanes;

use std::sync::atomic::{AtomicU64, Ordering, fence};

use softgpu_ir::{
    Atomic, Clock, Fault, Fence, FloatMode, Input, Op, Probe, Product, Register, Space, Type, Width, eval,
};

pub use assemble::assemble;

use crate::host::Vectors;
use crate::inspect::Description;
use crate::memory::{Lanes, MAX_LANES};
use crate::overwrites::GIVES_WAY;
use crate::schedule::{Exit, Pause, Wave, read_clock};

/// Steps after which a wave lets the others of its group run.
const TIME_SLICE: u32 = 1 << 14;

/// A pure operation, or with no handler the effect whose index is `operands.to`.
struct Step {
    handler: Option<lanes::Handler>,
    operands: lanes::Operands,
}

/// Fields without a comment, here and in [`Effect`], are slots of the frame.
struct Address {
    space: Space,
    base: u32,
    offset: Option<u32>,
    /// Bytes to add.
    constant: i32,
    mask: u32,
    coherent: bool,
    /// The instruction's offset in the code object.
    instruction: u32,
    /// For the guard.
    site: u32,
    /// Present if an inspector is shown the access.
    description: Option<Box<Description>>,
}

/// The step to go to, and the steps of the block that is left.
struct Jump {
    target: u32,
    cost: u32,
    /// The offset of an instruction in that block.
    instruction: u32,
}

enum Effect {
    Input { input: Input, to: u32 },
    EachLane { op: Op, ty: Type, to: u32, from: [u32; 3] },
    Product { product: Product, vectors: Vectors, from: Box<[u32]>, to: u32 },
    Load { address: Address, bytes: u8, per_lane: bool, to: u32 },
    Store { address: Address, bytes: u8, data: [u32; 4] },
    Atomic { address: Address, op: Atomic, width: Width, data: [u32; 2], to: u32 },
    Fence(Fence),
    Barrier { instruction: u32 },
    GiveWay,
    Probe { probe: Probe, lanes: u32, value: u32, instruction: u32 },
    Sleep { instruction: u32 },
    Clock { clock: Clock, to: u32 },
    Interrupt { message: u32 },
    ReadRegister { register: Register, to: u32 },
    WriteRegister { register: Register, from: u32 },
    SkipUnless { condition: u32, target: u32 },
    Goto(Jump),
    End { cost: u32 },
    Leave { address: u32, mode: FloatMode, cost: u32 },
    Fault { fault: Fault, offset: u32 },
}

pub struct Program {
    id: u64,
    steps: Vec<Step>,
    effects: Vec<Effect>,
    constants: Vec<(u32, Vec<u8>)>,
    frame_size: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; frame::ALIGNMENT]);

/// Where a wave keeps its values.
#[derive(Default)]
pub struct Frame {
    lines: Vec<Line>,
    /// The program whose constants it holds.
    program: Option<u64>,
}

/// A frame in use. Every slot that its methods get comes from the program that it was prepared for.
#[derive(Clone, Copy)]
struct Slots(*mut u8);

impl Slots {
    #[inline(always)]
    fn at<T>(self, slot: u32) -> *mut T {
        self.0.wrapping_add(slot as usize).cast()
    }

    #[inline(always)]
    fn get<T: Copy>(self, slot: u32) -> T {
        // SAFETY: the slot is aligned, lies in the frame, and holds integers.
        unsafe { self.at::<T>(slot).read() }
    }

    #[inline(always)]
    fn set<T>(self, slot: u32, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.at::<T>(slot).write(value) }
    }

    #[inline(always)]
    fn lane(self, slot: u32, width: Width, lane: usize) -> u64 {
        match width {
            Width::B32 => self.get::<u32>(slot + 4 * lane as u32).into(),
            _ => self.get(slot + 8 * lane as u32),
        }
    }

    #[inline(always)]
    fn set_lane(self, slot: u32, width: Width, lane: usize, bits: u64) {
        match width {
            Width::B32 => self.set(slot + 4 * lane as u32, bits as u32),
            _ => self.set(slot + 8 * lane as u32, bits),
        }
    }

    #[inline(always)]
    fn uniform_address(self, address: &Address) -> u64 {
        let width = address.space.address_width();
        self.lane(address.base, width, 0).wrapping_add_signed(address.constant.into()) & width.ones()
    }

    fn lanes<'a>(
        self,
        address: &Address,
        count: usize,
        allowed: u64,
        addresses: &'a mut [u64; MAX_LANES],
    ) -> Lanes<'a> {
        let base = self.uniform_address(address);
        let addresses = &mut addresses[..count];
        let each = addresses.iter_mut().enumerate();
        match (address.offset, address.space) {
            (None, _) => addresses.fill(base),
            (Some(offset), Space::Global) => {
                each.for_each(|(lane, sum)| *sum = base.wrapping_add(self.lane(offset, Width::B64, lane)));
            }
            (Some(offset), _) => {
                each.for_each(|(lane, sum)| {
                    *sum = ((base + self.lane(offset, Width::B32, lane)) as u32).into()
                });
            }
        }
        Lanes {
            space: address.space,
            addresses,
            mask: self.get::<u64>(address.mask) & allowed & u64::MAX >> (64 - count),
        }
    }
}

impl Program {
    fn new(
        steps: Vec<Step>,
        effects: Vec<Effect>,
        constants: Vec<(u32, Vec<u8>)>,
        frame_size: usize,
    ) -> Self {
        static PROGRAMS: AtomicU64 = AtomicU64::new(0);
        Self { id: PROGRAMS.fetch_add(1, Ordering::Relaxed), steps, effects, constants, frame_size }
    }

    fn prepare(&self, frame: &mut Frame) -> Slots {
        let fresh = frame.program.replace(self.id) != Some(self.id);
        let lines = self.frame_size.div_ceil(frame::ALIGNMENT).max(frame.lines.len());
        frame.lines.resize(lines, Line([0; frame::ALIGNMENT]));
        let slots = Slots(frame.lines.as_mut_ptr().cast());
        for (slot, bytes) in self.constants.iter().take_while(|_| fresh) {
            // SAFETY: the slot was reserved for these bytes.
            unsafe { slots.at::<u8>(*slot).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        slots
    }

    /// Runs a wave to the function's end, and tells `spent` about the steps that it takes.
    pub fn run(&self, wave: &Wave, image_base: u64, spent: impl Fn(u32)) -> Exit {
        let slots = wave.with_frame(|frame| self.prepare(frame));
        let mut addresses = [0; MAX_LANES];
        let mut next = 0;
        let mut slice = 0;
        let mut pause = Pause::Busy;
        let mut gives_way = GIVES_WAY;
        loop {
            let step = &self.steps[next];
            next += 1;
            if let Some(handler) = step.handler {
                // SAFETY: the assembler picked the handler for these slots, and for this CPU.
                unsafe { handler(slots.0, &step.operands) };
                continue;
            }
            match self.effects[step.operands.to as usize] {
                Effect::SkipUnless { condition, target } => {
                    if slots.get::<u32>(condition) == 0 {
                        next = target as usize;
                    }
                }
                Effect::Goto(Jump { target, cost, instruction }) => {
                    next = target as usize;
                    slice += cost;
                    if slice > TIME_SLICE {
                        spent(std::mem::take(&mut slice));
                        wave.instruction.set(instruction);
                        wave.pause(std::mem::replace(&mut pause, Pause::Busy));
                    }
                }
                Effect::End { cost } => {
                    spent(slice + cost);
                    return Exit::End;
                }
                Effect::Leave { address, mode, cost } => {
                    spent(slice + cost);
                    return Exit::Jump { address: slots.get(address), mode };
                }
                Effect::Barrier { instruction } => {
                    gives_way = GIVES_WAY;
                    wave.instruction.set(instruction);
                    wave.barrier();
                }
                Effect::GiveWay => {
                    if gives_way > 0 {
                        gives_way -= 1;
                        wave.pause(Pause::Overwriting);
                    }
                }
                Effect::Fault { fault, offset } => wave.raise(fault, offset),
                Effect::Input { input: Input::ImageBase, to } => slots.set(to, image_base),
                ref effect @ (Effect::Load { ref address, .. }
                | Effect::Store { ref address, .. }
                | Effect::Atomic { ref address, .. }) => {
                    if address.space == Space::Global
                        && (address.coherent || matches!(effect, Effect::Atomic { .. }))
                    {
                        pause = Pause::Polling;
                    }
                    wave.instruction.set(address.instruction);
                    wave.site.set(address.site);
                    if let Some(description) = &address.description {
                        inspect::inspected_access(wave, slots, effect, address, description, &mut addresses);
                    } else {
                        access(wave, slots, effect, address, u64::MAX, &mut addresses);
                    }
                }
                ref effect => perform(wave, slots, effect),
            }
        }
    }
}

/// Leaves out the lanes that are not `allowed`.
#[inline(always)]
fn access(
    wave: &Wave,
    slots: Slots,
    effect: &Effect,
    address: &Address,
    allowed: u64,
    addresses: &mut [u64; MAX_LANES],
) {
    let count = wave.lanes();
    if (slots.get::<u64>(address.mask) & allowed) << (64 - count) == 0 {
        return;
    }
    // SAFETY: each slot has room for the value that the IR gives it.
    unsafe {
        match *effect {
            Effect::Load { bytes, per_lane: false, to, .. } => {
                wave.load_uniform(address.space, slots.uniform_address(address), bytes, slots.at(to));
            }
            Effect::Load { bytes, to, .. } => {
                wave.load(&slots.lanes(address, count, allowed, addresses), bytes, slots.at(to))
            }
            Effect::Store { bytes, data, .. } => {
                wave.store(
                    &slots.lanes(address, count, allowed, addresses),
                    bytes,
                    data.map(|slot| slots.at::<u32>(slot).cast_const()),
                );
            }
            Effect::Atomic { op, width, data, to, .. } => {
                let data = data.map(|slot| slots.at::<u8>(slot).cast_const());
                wave.atomic(&slots.lanes(address, count, allowed, addresses), op, width, data, slots.at(to));
            }
            _ => unreachable!("not an access"),
        }
    }
}

fn perform(wave: &Wave, slots: Slots, effect: &Effect) {
    match *effect {
        Effect::Input { input: Input::LiveLanes, to } => slots.set(to, wave.live_lanes()),
        Effect::Input { input: Input::LaneId, to } => {
            (0..wave.lanes()).for_each(|lane| slots.set_lane(to, Width::B32, lane, lane as u64));
        }
        Effect::Input { input: Input::LocalId(axis), to } => {
            for (lane, id) in wave.local_ids().enumerate() {
                slots.set_lane(to, Width::B32, lane, id[usize::from(axis)].into());
            }
        }
        Effect::Input { input, to } => slots.set_lane(to, input.ty().width, 0, wave.uniform_input(input)),
        Effect::EachLane { op, ty, to, from } => {
            for lane in 0..if ty.per_lane { wave.lanes() } else { 1 } {
                let operands = from.map(|slot| slots.lane(slot, ty.width, lane));
                let result = match op {
                    Op::Directed(op, rounding, _) => eval::directed(op, rounding, ty.width, operands),
                    Op::Approximate(op, _) => eval::approximate(op, operands[0]),
                    _ => unreachable!("{op:?} has a handler"),
                };
                slots.set_lane(to, ty.width, lane, result);
            }
        }
        Effect::Product { product, vectors, ref from, to } => {
            let lanes = wave.lanes();
            // SAFETY: each operand's slot holds a word for every lane.
            let word =
                |index: usize| unsafe { std::slice::from_raw_parts(slots.at::<u32>(from[index]), lanes) };
            // SAFETY: the result's slot holds a word for every lane and every part, and no operand shares it.
            let results =
                unsafe { std::slice::from_raw_parts_mut(slots.at(to), lanes * product.tiling.results()) };
            crate::product::multiply(vectors, product, word, results);
        }
        Effect::Fence(kind) => {
            // x86 keeps loads in order by itself.
            if kind == Fence::Release {
                fence(Ordering::SeqCst);
            }
            wave.show_fence(kind);
        }
        Effect::Probe { probe, lanes, value, instruction } => {
            wave.instruction.set(instruction);
            // SAFETY: the slot holds a word for every lane.
            let values = unsafe { std::slice::from_raw_parts(slots.at::<u32>(value), wave.lanes()) };
            wave.probe(probe, slots.get::<u64>(lanes) & u64::MAX >> (64 - wave.lanes()), values);
        }
        Effect::Sleep { instruction } => {
            wave.instruction.set(instruction);
            wave.pause(Pause::Sleeping);
        }
        Effect::Clock { clock, to } => slots.set(to, read_clock(clock)),
        Effect::Interrupt { message } => wave.interrupt(slots.get(message)),
        Effect::ReadRegister { register, to } => {
            let (place, words) = wave.register(register);
            // SAFETY: the slot has the register's type.
            unsafe { place.copy_to_nonoverlapping(slots.at(to), words) };
        }
        Effect::WriteRegister { register, from } => {
            let (place, words) = wave.register(register);
            // SAFETY: as above.
            unsafe { place.copy_from_nonoverlapping(slots.at(from), words) };
        }
        _ => unreachable!("the main loop handles control flow and memory"),
    }
}
