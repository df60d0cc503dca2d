//! What the host and a translated kernel agree on: the parameter block and the mailbox.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, AtomicU64};

use softgpu_engine::DispatchPacket;
use softgpu_ir::{Atomic, Fault};

/// Kernargs beyond this do not fit in the 4 KiB of parameters, and are read from a copy in device memory.
pub const INLINE_KERNARG_BYTES: usize = 3840;

/// The one parameter of every kernel. No address is compiled in, so the driver's cache of compiled
/// code serves later processes too. A kernel declares only as much of `kernargs` as it reads.
#[repr(C, align(16))]
pub struct Parameters {
    pub image: u64,
    pub queue: u64,
    pub dispatch_id: u64,
    /// Device memory: a word that is set when the queue is destroyed.
    pub cancelled: u64,
    /// Device memory: copies of `packet` and `kernargs`, for a kernel that takes their addresses.
    pub device_kernargs: u64,
    pub mailbox: u64,
    /// Device memory: a lock word for each slot of the mailbox.
    pub slot_locks: u64,
    pub arena_start: u64,
    pub arena_size: u64,
    /// Added to the block's index, when a grid is too large for one launch.
    pub first_group: [u32; 3],
    /// Names the kernel in a fault report.
    pub kernel_number: u32,
    pub lds_bytes: u32,
    /// Aligns the packet.
    pub unused: u32,
    pub packet: DispatchPacket,
    pub kernargs: [u8; INLINE_KERNARG_BYTES],
}

impl Parameters {
    /// As much as a kernel declares that reads this many bytes of `kernargs`.
    pub fn prefix(&self, kernarg_bytes: usize) -> &[u8] {
        let length = offset_of!(Self, kernargs) + self.kernargs[..kernarg_bytes].len();
        // SAFETY: up to the end of `kernargs`, the fields are integers with no padding between them.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), length) }
    }
}

// The copy in device memory has the kernargs right behind the packet, and must have the same offsets.
const _: () =
    assert!(offset_of!(Parameters, kernargs) == offset_of!(Parameters, packet) + size_of::<DispatchPacket>());

pub const SLOTS: usize = 512;

/// Pinned host memory through which kernels ask things of the host.
#[repr(C)]
pub struct Mailbox {
    pub slots: [Slot; SLOTS],
    /// A [`Stop`], the kernel's number, the instruction's offset and a scratch address. One store writes all.
    pub report: [AtomicU32; 4],
}

/// A thread that holds the slot's lock fills it in, sets `state` to a request, and waits for an answer.
#[repr(C, align(64))]
pub struct Slot {
    pub address: AtomicU64,
    /// The operand, and then the result.
    pub data: AtomicU64,
    pub extra: AtomicU64,
    pub state: AtomicU32,
}

/// Values of [`Slot::state`].
pub mod state {
    pub const SERVED: u32 = 1;
    /// The address is not host memory.
    pub const DECLINED: u32 = 2;
    /// `address` names the queue, and `data` is M0.
    pub const INTERRUPT: u32 = 3;
    /// Plus twice the operation's index in [`ATOMICS`](super::ATOMICS), plus 1 for 64 bits.
    pub const FIRST_ATOMIC: u32 = 4;
}

pub const ATOMICS: [Atomic; 15] = {
    use Atomic::*;
    [Swap, CompareSwap, Add, And, Or, Xor, UMin, UMax, SMin, SMax, Increment, Decrement, FAdd, FMin, FMax]
};

/// Why a kernel stopped itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Fault(Fault),
    ScratchOverrun,
    UntranslatedTarget,
}

impl Stop {
    const WITHOUT_ID: [Self; 4] = [
        Self::Fault(Fault::Halt),
        Self::Fault(Fault::IllegalInstruction),
        Self::ScratchOverrun,
        Self::UntranslatedTarget,
    ];

    fn all() -> impl Iterator<Item = Self> {
        Self::WITHOUT_ID.into_iter().chain((0..=u8::MAX).map(|id| Self::Fault(Fault::Trap(id))))
    }

    /// Its number in [`Mailbox::report`], where 0 means that nothing has stopped.
    pub fn code(self) -> u32 {
        Self::all().take_while(|&stop| stop != self).count() as u32 + 1
    }

    pub fn from_code(code: u32) -> Option<Self> {
        Self::all().nth(code.checked_sub(1)? as usize)
    }
}
