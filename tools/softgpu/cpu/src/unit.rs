//! A lifted function, with its interpreter steps and, once it is hot, its compiled code.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use softgpu_engine::Interest;
use softgpu_ir::{Entry, Function, Op, Space, Terminator, Value};

use crate::host::Vectors;
use crate::interpreter::{self, Program};
use crate::jit::{Code, Promotion, Tier, Variants};
use crate::schedule::{Exit, MAX_WAVES, Wave};

/// What holds in every dispatch of a function. It spares compiled code bounds checks.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    /// The least sizes.
    pub lds: u32,
    pub scratch: u32,
    pub group_size: Option<[u16; 3]>,
    /// Set if an inspector is shown what the function does.
    pub inspection: Option<Interest>,
    /// The function does the work of all the waves of a group, as one wave.
    pub is_joined: bool,
}

impl Bounds {
    pub fn most_waves(&self, lanes: usize) -> u32 {
        let items = |size: [u16; 3]| size.map(u64::from).iter().product::<u64>();
        self.group_size.map_or(u64::MAX, |size| items(size).div_ceil(lanes as u64)).min(MAX_WAVES as u64)
            as u32
    }
}

pub struct Unit {
    pub function: Function,
    entry: Entry,
    pub bounds: Bounds,
    pub vectors: Vectors,
    /// The bytes of arguments that the function reads.
    pub kernarg_extent: usize,
    /// Whether it has a loop that may wait for another group.
    pub polls: bool,
    /// Whether no wave can wait for another of its group, so that they may run one after the other.
    pub independent: bool,
    /// Nanoseconds that a group took in the latest dispatch.
    pub group_time: AtomicU64,
    pub promotion: Promotion,
    pub variants: Variants,
    program: OnceLock<Program>,
}

/// For each block, whether it sleeps, or reads global memory in a way that sees other groups' writes.
pub fn polling_blocks(function: &Function) -> Vec<bool> {
    let uses = function.use_counts();
    let polls = |value: &Value| match function[*value].op {
        Op::Load { access, .. } => access.coherent && access.space == Space::Global,
        Op::Atomic { access, .. } => uses[value.index()] > 0 && access.space == Space::Global,
        op => op == Op::Sleep,
    };
    function.blocks.iter().map(|block| block.body.iter().any(polls)).collect()
}

/// `marked` is by block.
fn is_any_in_a_loop(function: &Function, marked: &[bool]) -> bool {
    function.block_ids().any(|id| {
        let body = |head: usize| marked.get(head..=id.index()).unwrap_or_default();
        function[id].terminator.edges().any(|edge| body(edge.target.index()).contains(&true))
    })
}

/// See [`Unit::independent`].
pub fn has_independent_waves(kernel: &Function, bounds: Bounds) -> bool {
    let is_in_lds =
        |&value: &Value| kernel[value].op.access().is_some_and(|access| access.space == Space::Shared);
    let use_lds: Vec<_> = kernel.blocks.iter().map(|block| block.body.iter().any(is_in_lds)).collect();
    !kernel.body_values().any(|value| matches!(kernel[value].op, Op::Barrier | Op::Sleep))
        && !kernel.blocks.iter().any(|block| matches!(block.terminator, Terminator::Jump { .. }))
        && !is_any_in_a_loop(kernel, &polling_blocks(kernel))
        && !is_any_in_a_loop(kernel, &use_lds)
        && crate::overwrites::find(kernel, bounds).is_empty()
}

/// What is live at the head of a loop stays so to the loop's end. `loops` are the positions of those, in order.
pub fn last_use_in_loops(loops: &[(u32, u32)], definition: u32, mut last: u32) -> u32 {
    for &(head, end) in &loops[loops.partition_point(|&(head, _)| head <= definition)..] {
        if head > last {
            break;
        }
        last = end.max(last);
    }
    last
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
            polls: is_any_in_a_loop(&function, &polling_blocks(&function)),
            independent: matches!(entry, Entry::Kernel { .. }) && has_independent_waves(&function, bounds),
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
