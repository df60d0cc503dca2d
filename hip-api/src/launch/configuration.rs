//! The `<<<...>>>` of a launch, which the compiler pushes before it evaluates the arguments and pops in the stub.

use std::cell::Cell;
use std::hint;

use crate::prelude::*;

/// Launches can nest in the arguments of launches, to this depth.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Configuration {
    pub blocks: dim3,
    pub block: dim3,
    pub shared_bytes: usize,
    pub stream: StreamHandle,
}

struct Stack {
    depth: Cell<usize>,
    entries: [Cell<Configuration>; MAX_DEPTH],
}

impl Stack {
    #[inline(always)]
    fn with_entry<T>(&self, depth: usize, action: impl FnOnce(&Cell<Configuration>) -> T) -> Option<T> {
        // Launches seldom nest, and a fixed address need not wait for the depth to be loaded.
        if depth == 0 {
            return Some(action(&self.entries[0]));
        }
        hint::cold_path();
        self.entries.get(depth).map(action)
    }
}

thread_local! {
    static STACK: Stack = const {
        const NOTHING: dim3 = dim3 { x: 0, y: 0, z: 0 };
        const UNUSED: Configuration = Configuration { blocks: NOTHING, block: NOTHING, shared_bytes: 0, stream: StreamHandle::NULL };
        Stack { depth: Cell::new(0), entries: [const { Cell::new(UNUSED) }; MAX_DEPTH] }
    };
}

#[inline]
pub(super) fn push(configuration: Configuration) -> Result<()> {
    STACK.with(|stack| {
        let depth = stack.depth.get();
        stack.with_entry(depth, |entry| entry.set(configuration)).ok_or(hipErrorInvalidConfiguration)?;
        stack.depth.set(depth + 1);
        Ok(())
    })
}

#[inline]
pub(super) fn pop() -> Result<Configuration> {
    STACK.with(|stack| {
        let depth = stack.depth.get().wrapping_sub(1);
        let top = stack.with_entry(depth, Cell::get).ok_or(hipErrorMissingConfiguration)?;
        stack.depth.set(depth);
        Ok(top)
    })
}

/// The launch that follows starts the runtime and records its own status, so these two do so only when they fail.
#[inline]
fn quietly(name: &'static str, outcome: Result<()>) -> Status {
    outcome.map_or_else(|error| crate::entry::without_runtime(name, || Err(error)), |()| hipSuccess)
}

pub extern "C" fn __hipPushCallConfiguration(
    blocks: dim3,
    block: dim3,
    shared_bytes: usize,
    stream: StreamHandle,
) -> Status {
    quietly("__hipPushCallConfiguration", push(Configuration { blocks, block, shared_bytes, stream }))
}

pub extern "C" fn __hipPopCallConfiguration(
    blocks: Out<dim3>,
    block: Out<dim3>,
    shared_bytes: Out<usize>,
    stream: Out<StreamHandle>,
) -> Status {
    let popped = pop().map(|configuration| {
        blocks.set_if_wanted(configuration.blocks);
        block.set_if_wanted(configuration.block);
        shared_bytes.set_if_wanted(configuration.shared_bytes);
        stream.set_if_wanted(configuration.stream);
    });
    quietly("__hipPopCallConfiguration", popped)
}
