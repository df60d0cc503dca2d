//! A lifted function, with its interpreter steps and, once it is hot, its compiled code.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use softgpu_ir::{Entry, Function, Op, Space};

use crate::bounds::Bounds;
use crate::host::Vectors;
use crate::interpreter::{self, Program};
use crate::jit::{Code, Promotion, Tier, Variants};
use crate::schedule::{Exit, Wave};
use crate::waiting;

pub struct Unit {
    pub function: Function,
    entry: Entry,
    pub bounds: Bounds,
    pub vectors: Vectors,
    /// The bytes of arguments that the function reads.
    pub kernarg_extent: usize,
    /// See [`waiting::polls`].
    pub polls: bool,
    /// See [`waiting::has_independent_waves`].
    pub independent: bool,
    /// Nanoseconds that a group took in the latest dispatch.
    pub group_time: AtomicU64,
    pub promotion: Promotion,
    pub variants: Variants,
    program: OnceLock<Program>,
}

impl Unit {
    pub fn new(
        function: Function,
        entry: Entry,
        bounds: Bounds,
        vectors: Vectors,
        promotion: Promotion,
    ) -> Self {
        let kernarg_ends = function.nodes.iter().filter_map(|node| match node.op {
            Op::Load { access, bytes } if access.space == Space::Kernarg => {
                let start = (function.constant(access.base)? as u32).wrapping_add_signed(access.constant);
                Some(start as usize + usize::from(bytes))
            }
            _ => None,
        });
        Self {
            kernarg_extent: kernarg_ends.max().unwrap_or(0),
            polls: waiting::polls(&function),
            independent: matches!(entry, Entry::Kernel { .. })
                && waiting::has_independent_waves(&function, bounds),
            variants: Variants::new(&function),
            function,
            entry,
            bounds,
            vectors,
            // Until a dispatch has shown otherwise, groups count as long.
            group_time: AtomicU64::new(u64::MAX),
            promotion,
            program: OnceLock::new(),
        }
    }

    /// Where the image lies, for a wave that has jumped here through `address`.
    pub fn image_base(&self, address: u64) -> u64 {
        match self.entry {
            Entry::Resume { offset, .. } | Entry::Kernel { descriptor: offset } => address - offset,
        }
    }

    #[inline(always)]
    pub fn compiled(&self, tier: Tier) -> Option<&Code> {
        self.promotion.code(tier)
    }

    #[inline(never)]
    pub fn interpret(&self, wave: &Wave, image_base: u64, spent: impl Fn(u32)) -> Exit {
        let program =
            self.program.get_or_init(|| interpreter::assemble(&self.function, self.bounds, self.vectors));
        program.run(wave, image_base, spent)
    }

    /// Notes interpreted steps, which may make the function worth compiling.
    pub fn warm(&self, steps: u64) {
        self.promotion.warm(self, steps);
    }
}
