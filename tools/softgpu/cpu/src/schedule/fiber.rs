//! Stacks for waves, and the switch between them.

use std::arch::asm;
use std::io;

use crate::mapping::{Mapping, PAGE};

/// Holds the frame of a compiled kernel that spills every register, and the lifter's when a wave jumps.
const STACK_SIZE: usize = 1 << 20;

/// Where a suspended fiber goes on. Compiled code switches by itself, so it knows this layout.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Context {
    pub stack_pointer: usize,
    pub instruction: usize,
    pub frame_pointer: usize,
}

pub struct Stack(Mapping);

impl Stack {
    pub fn new() -> io::Result<Self> {
        let mapping = Mapping::new(STACK_SIZE)?;
        mapping.protect(0..PAGE, libc::PROT_NONE)?;
        Ok(Self(mapping))
    }

    pub fn holds(&self, address: usize) -> bool {
        address.wrapping_sub(self.0.start() as usize) < STACK_SIZE
    }

    /// A context that calls `entry` with its own address. Stacks of different `colour` use different cache sets.
    pub fn start(&self, colour: usize, entry: unsafe extern "C" fn(*mut Context) -> !) -> Context {
        let top = self.0.start() as usize + STACK_SIZE - 64 - colour % 32 * 576;
        // As after a call: the zero that lies there ends backtraces.
        Context { stack_pointer: top - 8, instruction: entry as *const () as usize, frame_pointer: 0 }
    }
}

/// Suspends the caller into `from` and resumes `to`, which may be the same.
///
/// # Safety
/// `to` must hold a context of this thread that has not been resumed since it was saved, on a live stack.
#[inline(always)]
pub unsafe fn switch(from: *mut Context, to: *mut Context) {
    // SAFETY: every register is declared clobbered, saved in the context, or pushed.
    unsafe {
        asm!(
            "push rbx",
            "lea rax, [rip + 2f]",
            "mov [rsi], rsp",
            "mov [rsi + 8], rax",
            "mov [rsi + 16], rbp",
            "mov rsp, [rdi]",
            "mov rbp, [rdi + 16]",
            "jmp [rdi + 8]",
            "2: pop rbx",
            inout("rsi") from => _,
            inout("rdi") to => _,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
    }
}
