//! How an engine shows a checker every access of a kernel, lane by lane, before it happens.

/// Judges one dispatch.
pub trait Inspector: Sync {
    /// A group of this size has begun. It has ended when the result is dropped.
    fn group(&self, id: [u32; 3], size: [u32; 3]) -> Box<dyn GroupInspector + '_>;
}

pub trait GroupInspector {
    /// Returns the lanes that may go ahead. The others write nothing, and read zeros.
    fn access(&mut self, access: &WaveAccess) -> u64;

    /// A wave has arrived at a barrier.
    fn barrier(&mut self, wave: u32);

    /// A wave has waited for its earlier stores.
    fn fence(&mut self);
}

/// One memory instruction of one wave.
pub struct WaveAccess<'a> {
    pub segment: Segment<'a>,
    pub operation: Operation<'a>,
    /// For each lane; at most 64.
    pub bytes: u8,
    /// One for each lane of a wave.
    pub addresses: &'a [u64],
    /// The active lanes. Only the first of them stands for a load that the whole wave shares.
    pub lanes: u64,
    pub wave: u32,
    /// The instruction's address.
    pub instruction: u64,
}

#[derive(Clone, Copy)]
pub enum Segment<'a> {
    Global,
    /// With what it holds before the access.
    Lds(&'a [u8]),
    Scratch {
        size: u32,
    },
}

#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Load {
        needs: Needs,
        /// It bypasses the caches, as atomic and volatile loads do.
        coherent: bool,
    },
    /// With the bytes that a lane writes.
    Store(&'a dyn Fn(usize) -> [u8; 16]),
    Atomic {
        /// The code goes on to use the old value.
        returns: bool,
        /// The new value does not depend on the old.
        overwrites: bool,
        /// A compare-and-swap, which may stand for any update of any part of the word.
        compares: bool,
    },
}

/// What the code does with the bytes of a load, one bit each. Compilers widen loads, and copy padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub used: u64,
    /// Those that it computes with, and does not just pass on.
    pub computed: u64,
}
