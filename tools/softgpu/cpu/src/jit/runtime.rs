//! The boundary between compiled code and the engine: how it is entered, and what it may call.

use softgpu_ir::{
    Atomic, Clock, Directed, Fault, Fence, FloatMode, Function, Input, Op, Probe, Product, Rounding, Space,
    Width, eval,
};

use super::direct::Site;
use super::loader::Loaded;
use crate::host::Vectors;
use crate::inspect::Description;
use crate::memory::{Lanes, MAX_LANES};
use crate::product;
use crate::schedule::{Exit, Inputs, Pause, Wave, read_clock};

pub const ENTRY: &str = "wave";
/// Set in [`Departure::mode`] when the wave jumps.
pub const JUMPS: u64 = 1 << 32;

/// A wave pauses after this many turns of ordinary loops, or after fewer of a loop that polls memory.
pub const TIME_SLICE: i64 = 1 << 16;
const POLLING_TURNS: i64 = 32;

pub fn cost_of_turn(why: Pause) -> i32 {
    if why == Pause::Polling { (TIME_SLICE / POLLING_TURNS) as i32 } else { 1 }
}

/// Whether a release must order earlier stores before later loads, which x86 does not do by itself.
pub fn needs_full_fences(function: &Function) -> bool {
    function.body_values().any(|value| match function[value].op {
        Op::Load { access, .. } => access.coherent && access.space == Space::Global,
        op => matches!(op, Op::WriteRegister(..) | Op::ReadRegister(_)),
    })
}

#[repr(C)]
struct Departure {
    address: u64,
    mode: u64,
}

type Service = unsafe extern "C" fn(&Wave, u32, u64, &mut Exchange) -> u64;
type Entry = unsafe extern "C" fn(&Wave, &Inputs, u64, Service) -> Departure;

pub struct Code {
    entry: Entry,
    _memory: Loaded,
    /// The direct compiler's code points at these.
    _sites: Vec<Site>,
}

impl Code {
    pub fn load(object: &[u8]) -> Result<Self, String> {
        Ok(Self::new(Loaded::new(object, ENTRY).map_err(|error| error.to_string())?, Vec::new()))
    }

    pub fn direct(bytes: &[u8], entry: usize, sites: Vec<Site>) -> Result<Self, String> {
        Ok(Self::new(Loaded::of_image(bytes, entry).map_err(|error| error.to_string())?, sites))
    }

    fn new(memory: Loaded, sites: Vec<Site>) -> Self {
        // SAFETY: both compilers give the entry this signature.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(memory.entry()) };
        Self { entry, _memory: memory, _sites: sites }
    }

    #[inline(always)]
    pub fn run(&self, wave: &Wave, image_base: u64) -> Exit {
        // SAFETY: the code was compiled for this CPU, and for the layout of these structures.
        let Departure { address, mode } = unsafe { (self.entry)(wave, wave.inputs(), image_base, serve) };
        if mode & JUMPS == 0 { Exit::End } else { Exit::Jump { address, mode: FloatMode(mode as u32) } }
    }
}

/// Lies on compiled code's stack, and carries lanes to and from a [`Call`].
#[repr(C, align(64))]
pub struct Exchange {
    pub addresses: [u64; MAX_LANES],
    /// A load's words follow each other without gaps. Anything else takes one row each, and the result the first.
    pub rows: [[u64; MAX_LANES]; 4],
    /// The bits of a [`Description`], or first those of a [`Probe`].
    pub subject: [u64; 3],
}

/// Lies on compiled code's stack too. Words follow each other without gaps.
#[repr(C, align(64))]
pub struct Matrices {
    operands: [u32; Product::MAX_OPERANDS * MAX_LANES],
    pub results: [u32; Product::MAX_RESULTS * MAX_LANES],
}

/// What compiled code leaves to the engine. Each call also takes one integer, which for an access is its mask.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    /// The integer is the address.
    LoadUniform(Space, u8),
    Load(Space, u8),
    Store(Space, u8),
    Atomic(Space, Atomic, Width),
    /// The integer is the number of lanes.
    Directed(Directed, Rounding, Width),
    /// The integer describes it, and the first address is that of its [`Matrices`].
    Product,
    LocalId(u8),
    LiveLanes,
    Pause(Pause),
    Clock(Clock),
    Interrupt,
    /// The integer is the instruction's offset.
    Raise(Fault),
    /// Shows an access to the inspector, and returns the lanes that may make it.
    ShowAccess,
    ShowFence(Fence),
    /// The integer is its lanes, and the first row its value.
    Probe,
}

const SPACES: [Space; 3] = [Space::Global, Space::Shared, Space::Scratch];
const WIDTHS: [Width; 2] = [Width::B32, Width::B64];
const PAUSES: [Pause; 4] = [Pause::Busy, Pause::Polling, Pause::Sleeping, Pause::Overwriting];
const FENCES: [Fence; 3] = [Fence::Release, Fence::AcquireGroup, Fence::AcquireSystem];
const DIRECTED: [Directed; 3] = [Directed::Add, Directed::Mul, Directed::Fma];
const ROUNDINGS: [Rounding; 3] = [Rounding::Up, Rounding::Down, Rounding::TowardZero];
const ATOMICS: [Atomic; 15] = {
    use Atomic::*;
    [Swap, CompareSwap, Add, And, Or, Xor, UMin, UMax, SMin, SMax, Increment, Decrement, FAdd, FMin, FMax]
};

impl Call {
    /// Cached code holds these numbers, so a change to them needs a new version of the cache.
    pub fn encode(self) -> u32 {
        fn index<T: PartialEq>(all: &[T], one: T) -> u8 {
            all.iter().position(|each| *each == one).expect("every variant is listed") as u8
        }
        u32::from_le_bytes(match self {
            Self::LoadUniform(space, bytes) => [0, index(&SPACES, space), bytes, 0],
            Self::Load(space, bytes) => [1, index(&SPACES, space), bytes, 0],
            Self::Store(space, bytes) => [2, index(&SPACES, space), bytes, 0],
            Self::Atomic(space, op, width) => {
                [3, index(&SPACES, space), index(&ATOMICS, op), index(&WIDTHS, width)]
            }
            Self::Directed(op, rounding, width) => {
                [4, index(&DIRECTED, op), index(&ROUNDINGS, rounding), index(&WIDTHS, width)]
            }
            Self::LocalId(axis) => [5, axis, 0, 0],
            Self::LiveLanes => [6, 0, 0, 0],
            Self::Pause(why) => [7, index(&PAUSES, why), 0, 0],
            Self::Clock(clock) => [8, (clock == Clock::Cycles).into(), 0, 0],
            Self::Interrupt => [9, 0, 0, 0],
            Self::Raise(Fault::Trap(id)) => [10, id, 0, 0],
            Self::Raise(Fault::Halt) => [11, 0, 0, 0],
            Self::Raise(Fault::IllegalInstruction) => [12, 0, 0, 0],
            Self::Product => [13, 0, 0, 0],
            Self::ShowAccess => [32, 0, 0, 0],
            Self::ShowFence(fence) => [33, index(&FENCES, fence), 0, 0],
            Self::Probe => [34, 0, 0, 0],
        })
    }

    #[inline(always)]
    fn decode(code: u32) -> Self {
        let byte = |index: usize| usize::from(code.to_le_bytes()[index]);
        let kind = byte(0);
        let a = byte(1);
        let b = byte(2);
        let c = byte(3);
        match kind {
            0 => Self::LoadUniform(SPACES[a], b as u8),
            1 => Self::Load(SPACES[a], b as u8),
            2 => Self::Store(SPACES[a], b as u8),
            3 => Self::Atomic(SPACES[a], ATOMICS[b], WIDTHS[c]),
            4 => Self::Directed(DIRECTED[a], ROUNDINGS[b], WIDTHS[c]),
            5 => Self::LocalId(a as u8),
            6 => Self::LiveLanes,
            7 => Self::Pause(PAUSES[a]),
            8 => Self::Clock(if a == 1 { Clock::Cycles } else { Clock::RealTime }),
            9 => Self::Interrupt,
            10 => Self::Raise(Fault::Trap(a as u8)),
            11 => Self::Raise(Fault::Halt),
            13 => Self::Product,
            32 => Self::ShowAccess,
            33 => Self::ShowFence(FENCES[a]),
            34 => Self::Probe,
            _ => Self::Raise(Fault::IllegalInstruction),
        }
    }
}

unsafe extern "C" fn serve(wave: &Wave, call: u32, integer: u64, exchange: &mut Exchange) -> u64 {
    let lanes = |space| Lanes { space, addresses: &exchange.addresses[..wave.lanes()], mask: integer };
    let first = exchange.rows.as_mut_ptr();
    let row = |row| first.wrapping_add(row).cast::<u32>();
    // SAFETY: a row holds a wave's lanes of any width, and the rows together the largest load. For a product,
    // compiled code has put the address of its own `Matrices` in the exchange.
    unsafe {
        match Call::decode(call) {
            Call::LoadUniform(space, bytes) => wave.load_uniform(space, integer, bytes, first.cast()),
            Call::Load(space, bytes) => wave.load(&lanes(space), bytes, first.cast()),
            Call::Store(space, bytes) => wave.store(&lanes(space), bytes, [row(0), row(1), row(2), row(3)]),
            Call::Atomic(space, op, width) => {
                wave.atomic(&lanes(space), op, width, [row(1).cast(), row(2).cast()], first.cast())
            }
            Call::Directed(op, rounding, width) => {
                for lane in 0..integer as usize {
                    let operands = [0, 1, 2].map(|row| exchange.rows[row][lane]);
                    exchange.rows[0][lane] = eval::directed(op, rounding, width, operands);
                }
            }
            Call::Product => {
                let Matrices { operands, results } = &mut *(exchange.addresses[0] as *mut Matrices);
                let lanes = wave.lanes();
                let word = |index: usize| &operands[index * lanes..][..lanes];
                // Code is compiled only where there is AVX2.
                product::multiply(Vectors::Avx2, product::decode(integer), word, results);
            }
            Call::LocalId(axis) => {
                wave.local_ids()
                    .zip(0..)
                    .for_each(|(id, lane)| first.cast::<u32>().add(lane).write(id[usize::from(axis)]));
            }
            Call::LiveLanes => return wave.live_lanes(),
            Call::Pause(why) => wave.pause(why),
            Call::Clock(clock) => return read_clock(clock),
            Call::ShowAccess => {
                let description = Description::from_bits(exchange.subject);
                let data = [0, 1, 2, 3].map(|index| std::slice::from_raw_parts(row(index), wave.lanes()));
                return wave.show_access(&description, &exchange.addresses[..wave.lanes()], integer, data);
            }
            Call::ShowFence(fence) => wave.show_fence(fence),
            Call::Probe => {
                let values = std::slice::from_raw_parts(row(0), wave.lanes());
                wave.probe(Probe::from_bits(exchange.subject[0]), integer, values)
            }
            Call::Interrupt => wave.interrupt(integer as u32),
            Call::Raise(fault) => wave.raise(fault, integer as u32),
        }
    }
    0
}

/// Where a uniform input lies in [`Inputs`].
pub fn input_offset(input: Input) -> Option<usize> {
    use std::mem::offset_of;
    Some(match input {
        Input::KernargAddress => offset_of!(Inputs, kernarg_address),
        Input::PacketAddress => offset_of!(Inputs, packet_address),
        Input::QueueAddress => offset_of!(Inputs, queue_address),
        Input::DispatchId => offset_of!(Inputs, dispatch_id),
        Input::ScratchSize => offset_of!(Inputs, scratch_size),
        Input::GroupId(axis) => offset_of!(Inputs, group_id) + 4 * usize::from(axis),
        Input::WaveCount => offset_of!(Inputs, wave_count),
        _ => return None,
    })
}
