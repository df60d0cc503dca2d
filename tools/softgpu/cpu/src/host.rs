//! What the CPU offers, and the state that kernels need it in.

use std::arch::asm;

/// The vector instructions that the executors use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    /// Only the interpreter runs on these.
    Sse2,
    Avx2,
    Avx512,
}

macro_rules! has {
    ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
}

impl Vectors {
    pub fn best() -> Self {
        if !has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
            Self::Sse2
        } else if !has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl") {
            Self::Avx2
        } else {
            Self::Avx512
        }
    }

    /// A processor's name and further features, as LLVM spells them.
    pub(crate) fn llvm_target(self) -> (&'static str, &'static str) {
        match self {
            Self::Avx512 if has!("avx512vbmi", "avx512vbmi2", "avx512vnni", "avx512vpopcntdq") => {
                ("x86-64-v4", "+avx512vbmi,+avx512vbmi2,+avx512vnni,+avx512vpopcntdq")
            }
            Self::Avx512 => ("x86-64-v4", ""),
            _ => ("x86-64-v3", ""),
        }
    }
}

/// Rounds to nearest and keeps denormals while it lives. Threads inherit other settings from programs built
/// with `-ffast-math`.
pub struct IeeeFloats(u32);

impl IeeeFloats {
    const CONTROL: u32 = 0x1f80;

    pub fn enter() -> Self {
        let mut before = 0;
        // SAFETY: this sets the state that Rust code assumes.
        unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut before, in(reg) &Self::CONTROL) };
        Self(before)
    }
}

impl Drop for IeeeFloats {
    fn drop(&mut self) {
        // SAFETY: this puts back what the thread had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &self.0) };
    }
}
