//! The primitives.
//!
//! Float primitives are IEEE 754, keep denormals and round to nearest even. Where the result is a
//! NaN, [`eval`](crate::eval) gives the positive quiet NaN without payload, but **an executor may give
//! any NaN**: the lifter replaces it by that one wherever its bits could be seen. Executors must not
//! contract or reassociate.

use serde::{Deserialize, Serialize};

use crate::{Probe, Product, Type, Value, Width};

/// Flat addresses whose high halves equal these lie in LDS and in scratch. The lifter splits flat
/// accesses by them; a queue's aperture fields must agree.
pub const SHARED_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// The most work-items that a group has.
pub const MAX_GROUP_SIZE: u64 = 1024;

/// Unless it says otherwise, an operation works lane by lane, its operands have the width of its
/// result, and the result is per-lane exactly when an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// Uniform; bits above the width are zero.
    Constant(u64),
    /// A register that was never written. Uniform; executors use zero.
    Undefined,
    Input(Input),
    /// See [`Block::parameters`](crate::Block::parameters).
    Parameter,

    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// `a * b + c`, rounded once.
    Fma(Value, Value, Value),
    /// Compares two `B32` or two `B64`, giving a `Bool`.
    Compare(Compare, Value, Value),
    /// `if condition { a } else { b }`, of any width.
    Select(Value, Value, Value),
    Convert(Convert, Value),
    /// The `B64` made of a low and a high `B32`.
    Pack(Value, Value),
    /// Float arithmetic under another rounding mode. Rare: executors may call [`eval`](crate::eval)
    /// for each lane. Operands that the operation lacks repeat the first.
    Directed(Directed, Rounding, [Value; 3]),
    /// A binary32 function within about one unit in the last place, with denormal operands and results
    /// taken as zero. Only under [`Options::native_floats`](crate::Options::native_floats).
    Approximate(Approximate, Value),

    /// A mask as a uniform integer of the wave's width, with lane 0 in bit 0.
    Ballot(Value),
    /// The inverse of `Ballot`: a mask from a uniform integer of the wave's width.
    LaneBit(Value),
    /// Whether a mask is set in any lane: a uniform `Bool`.
    Any(Value),
    /// `(value, lane)`, both `B32`: each lane gets `value` as lane number `lane` holds it. `lane` is
    /// less than the wave's size. The result is uniform exactly when `lane` is.
    Shuffle(Value, Value),
    /// The operands of a `Product` so far (a `List`, or the first `B32`), and the next `B32`. It computes nothing.
    List(Value, Value),
    /// A matrix product of the `List` of its operands, in all lanes. Only `Part` uses it. See
    /// [`Products`](crate::Products).
    Product(Product, Value),

    /// Reads `bytes` (1, 2, or a multiple of 4: up to 16 per lane, up to 64 when uniform). Only `Part`
    /// uses it. It is per-lane if the address is, or if the space is `Scratch`; a uniform load happens
    /// once if any lane is active. What inactive lanes get is unspecified.
    Load {
        access: Access,
        bytes: u8,
    },
    /// The nth `B32` of a `Product`, or of a `Load` in the same block; 1 and 2 bytes are zero-extended.
    Part(Value, u8),
    /// Writes the first `bytes` (1, 2, 4, 8, 12 or 16) of the `B32` values; the unused ones repeat the
    /// first. Where active lanes overlap, any one of them wins.
    Store {
        access: Access,
        bytes: u8,
        data: [Value; 4],
    },
    /// Each active lane in turn updates an aligned `B32` or `B64` in `Global` or `Shared` atomically
    /// (relaxed, system scope), and gets the old value. Always per-lane. `extra` repeats `data` unless
    /// the operation names it.
    Atomic {
        op: Atomic,
        access: Access,
        data: Value,
        extra: Value,
    },
    Fence(Fence),
    /// Waits for every unfinished wave of the group, and makes their earlier writes visible.
    Barrier,
    /// The wave is waiting for someone else: let others run.
    Sleep,
    /// A uniform `B64` that never decreases.
    Clock(Clock),
    /// `s_sendmsg MSG_INTERRUPT` with M0 (uniform `B32`): wakes host threads that wait on a signal.
    Interrupt(Value),
    /// Tells a tool about the next instruction, with the active `lanes` and a `B32`. Only under
    /// [`Options::probes`](crate::Options::probes).
    Probe {
        probe: Probe,
        lanes: Value,
        value: Value,
    },

    /// Reads the wave's register file. Only in the entry block of a resumed function.
    ReadRegister(Register),
    /// Writes the register file, in all lanes. Only at the end of a block that jumps. A register that
    /// was never written may hold anything.
    WriteRegister(Register, Value),
}

/// A `B32` of the register file that carries a wave from one function to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Register {
    /// Uniform; below [`Register::SCALARS`].
    Scalar(u16),
    /// Per-lane; below [`Register::VECTORS`].
    Vector(u16),
}

impl Register {
    pub const SCALARS: usize = 129;
    pub const VECTORS: usize = 512;
}

/// What a wave is told when it starts. All but `ImageBase`, `QueueAddress`, `LaneId` and `WaveIndex`
/// occur only in kernel entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    /// The address of the first byte of the function's code object.
    ImageBase,
    KernargAddress,
    /// The address of the dispatch's AQL packet.
    PacketAddress,
    /// The address of the queue's `amd_queue_t`.
    QueueAddress,
    /// The packet's index in its queue.
    DispatchId,
    /// The packet's scratch bytes per lane.
    ScratchSize,
    /// By dimension, 0 to 2.
    GroupId(u8),
    /// The wave's number in its group. Work-items fill waves in order, x fastest.
    WaveIndex,
    /// How many waves this group has.
    WaveCount,
    /// The work-item's id in its group, by dimension; below [`MAX_GROUP_SIZE`] even in lanes that are not live.
    LocalId(u8),
    /// The lane's number in its wave.
    LaneId,
    /// The lanes that hold a work-item.
    LiveLanes,
}

impl Input {
    pub fn ty(self) -> Type {
        match self {
            Self::ImageBase
            | Self::KernargAddress
            | Self::PacketAddress
            | Self::QueueAddress
            | Self::DispatchId => Type::uniform(Width::B64),
            Self::ScratchSize | Self::GroupId(_) | Self::WaveIndex | Self::WaveCount => {
                Type::uniform(Width::B32)
            }
            Self::LocalId(_) | Self::LaneId => Type::lanes(Width::B32),
            Self::LiveLanes => Type::MASK,
        }
    }
}

/// Only `Not` takes a `Bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    Not,
    CountOnes,
    /// Of zero, the width.
    LeadingZeros,
    /// Of zero, the width.
    TrailingZeros,
    ReverseBits,
    /// Flips the sign bit and nothing else, even of a NaN.
    FNeg,
    /// Clears the sign bit and nothing else, even of a NaN.
    FAbs,
    FSqrt,
    FFloor,
    FCeil,
    FTrunc,
    FRoundEven,
}

/// Only `And`, `Or` and `Xor` take `Bool`s. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// Shift counts are taken modulo the width.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// IEEE 754-2019 `minimumNumber`: a NaN of either kind loses to a number, and -0 is below +0.
    FMin,
    FMax,
}

/// Float comparisons are false if either operand is a NaN, except `FUnordered`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    /// Less or greater.
    FNe,
    FLt,
    FLe,
    FUnordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convert {
    /// `B32` to `B64`.
    ZeroExtend,
    SignExtend,
    /// A half of a `B64`.
    Low,
    High,
    /// Reads the low 16 bits of a `B32` and ignores the rest.
    F16ToF32,
    /// Gives a `B32` whose high 16 bits are zero.
    F32ToF16,
    F32ToF64,
    F64ToF32,
    I32ToF32,
    U32ToF32,
    I32ToF64,
    U32ToF64,
    /// Conversions to integers round toward zero and saturate, and a NaN gives 0, like Rust's `as`.
    F32ToI32,
    F32ToU32,
    F64ToI32,
    F64ToU32,
}

impl Convert {
    /// The widths of the operand and of the result.
    #[inline]
    pub fn widths(self) -> (Width, Width) {
        use Convert::*;
        match self {
            ZeroExtend | SignExtend | F32ToF64 | I32ToF64 | U32ToF64 => (Width::B32, Width::B64),
            Low | High | F64ToF32 | F64ToI32 | F64ToU32 => (Width::B64, Width::B32),
            F16ToF32 | F32ToF16 | I32ToF32 | U32ToF32 | F32ToI32 | F32ToU32 => (Width::B32, Width::B32),
        }
    }
}

/// Conversions under other rounding modes are expanded by the lifter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Directed {
    Add,
    Mul,
    Fma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    Up,
    Down,
    TowardZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Approximate {
    Reciprocal,
    ReciprocalSqrt,
    Sqrt,
    Exp2,
    Log2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    /// The process's address space.
    Global,
    /// The dispatch's arguments, from their first byte. Only uniform loads at constant, 4-aligned
    /// addresses; the compiler may widen one past the last argument, where any value will do.
    Kernarg,
    /// The group's LDS. On hardware, reads past its end give zero and writes there are dropped.
    Shared,
    /// The lane's own private memory. How lanes are interleaved is the executor's choice.
    Scratch,
}

impl Space {
    #[inline]
    pub fn address_width(self) -> Width {
        if self == Self::Global { Width::B64 } else { Width::B32 }
    }
}

/// The address `base + offset + constant`, wrapping at the space's address width.
///
/// Loads and stores need not be aligned. A wave sees its own accesses in program order, **across
/// lanes too**. A lane's naturally aligned access of up to 8 bytes (16 if `coherent`) is never torn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub space: Space,
    /// Uniform.
    pub base: Value,
    /// Per-lane; absent if the address is uniform.
    pub offset: Option<Value>,
    pub constant: i32,
    /// The active lanes: a `Bool`, which is the constant `true` when all are. Inactive lanes' addresses
    /// may be wild. Often no lane is active.
    pub mask: Value,
    /// The access bypasses the caches (GLC), as atomic and volatile ones do: it must reach memory each
    /// time it runs.
    pub coherent: bool,
}

/// The value that replaces `old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atomic {
    Swap,
    /// `if old == extra { data } else { old }`
    CompareSwap,
    Add,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    /// `if old >= data { 0 } else { old + 1 }`
    Increment,
    /// `if old == 0 || old > data { data } else { old - 1 }`
    Decrement,
    FAdd,
    FMin,
    FMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fence {
    /// Earlier stores complete before later accesses start. Machine code does not say for which scope.
    Release,
    /// Later loads see what the group's other waves have released.
    AcquireGroup,
    /// Later loads see what other groups and the host have released.
    AcquireSystem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Clock {
    /// Shader cycles, at any steady rate.
    Cycles,
    /// The 100 MHz wall clock.
    RealTime,
}

impl Access {
    fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        visit(&mut self.base);
        self.offset.iter_mut().for_each(&mut visit);
        visit(&mut self.mask);
    }
}

impl Op {
    pub fn for_each_operand_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        use Op::*;
        match self {
            Constant(_) | Undefined | Input(_) | Parameter | Fence(_) | Barrier | Sleep | Clock(_)
            | ReadRegister(_) => {}
            Unary(_, a)
            | Convert(_, a)
            | Approximate(_, a)
            | Ballot(a)
            | LaneBit(a)
            | Any(a)
            | Part(a, _)
            | Product(_, a)
            | Interrupt(a)
            | WriteRegister(_, a) => visit(a),
            Binary(_, a, b)
            | Compare(_, a, b)
            | Pack(a, b)
            | Shuffle(a, b)
            | List(a, b)
            | Probe { lanes: a, value: b, .. } => [a, b].into_iter().for_each(visit),
            Fma(a, b, c) | Select(a, b, c) | Directed(_, _, [a, b, c]) => {
                [a, b, c].into_iter().for_each(visit)
            }
            Load { access, .. } => access.operands_mut(visit),
            Store { access, data, .. } => {
                access.operands_mut(&mut visit);
                data.iter_mut().for_each(visit);
            }
            Atomic { access, data, extra, .. } => {
                access.operands_mut(&mut visit);
                [data, extra].into_iter().for_each(visit);
            }
        }
    }

    pub fn for_each_operand(mut self, mut visit: impl FnMut(Value)) {
        self.for_each_operand_mut(|value| visit(*value));
    }

    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load { access, .. } | Self::Store { access, .. } | Self::Atomic { access, .. } => {
                Some(access)
            }
            _ => None,
        }
    }

    /// Whether the operation must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        use Op::*;
        match self {
            Load { access, .. } => access.coherent,
            Store { .. }
            | Atomic { .. }
            | Fence(_)
            | Barrier
            | Sleep
            | Interrupt(_)
            | Probe { .. }
            | WriteRegister(..) => true,
            _ => false,
        }
    }

    /// Whether the result depends on the operands alone.
    pub fn is_pure(&self) -> bool {
        !self.has_effect()
            && !matches!(self, Self::Load { .. } | Self::Clock(_) | Self::Parameter | Self::ReadRegister(_))
    }
}
