//! AQL packets, encoded.

use hsa_sys::*;

use super::Signal;

/// How far a packet's fence reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    None = 0,
    Agent = 1,
    System = 2,
}

#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub kernel_object: u64,
    pub kernargs: usize,
    pub dimensions: u8,
    /// In work-items.
    pub grid: [u32; 3],
    pub group: [u16; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
}

/// A packet's 64 bytes. A new one waits for all before it on its queue, and has no fence and no signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet(pub(super) [u64; 8]);

const BARRIER_BIT: u64 = 1 << HSA_PACKET_HEADER_BARRIER;
const ACQUIRE: u32 = HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE;
const RELEASE: u32 = HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

impl Packet {
    /// The most signals that one barrier can wait for.
    pub const DEPENDENCIES: usize = 5;

    #[inline]
    pub fn dispatch(dispatch: &Dispatch) -> Self {
        let header = u64::from(HSA_PACKET_TYPE_KERNEL_DISPATCH) | BARRIER_BIT;
        let group = dispatch.group.map(u64::from);
        let grid = dispatch.grid.map(u64::from);
        Self([
            header | u64::from(dispatch.dimensions) << 16 | group[0] << 32 | group[1] << 48,
            group[2] | grid[0] << 32,
            grid[1] | grid[2] << 32,
            u64::from(dispatch.private_bytes) | u64::from(dispatch.group_bytes) << 32,
            dispatch.kernel_object,
            dispatch.kernargs as u64,
            0,
            0,
        ])
    }

    /// Holds the queue until each of up to [`Self::DEPENDENCIES`] signals is 0.
    #[inline]
    pub fn barrier(after: &[&Signal]) -> Self {
        let mut words = [0; 8];
        words[0] = u64::from(HSA_PACKET_TYPE_BARRIER_AND) | BARRIER_BIT;
        for (word, signal) in words[1..=Self::DEPENDENCIES][..after.len()].iter_mut().zip(after) {
            *word = signal.raw.handle;
        }
        Self(words)
    }

    #[inline]
    pub fn fenced(mut self, acquire: Scope, release: Scope) -> Self {
        self.0[0] &= !(3 << ACQUIRE | 3 << RELEASE);
        self.0[0] |= (acquire as u64) << ACQUIRE | (release as u64) << RELEASE;
        self
    }

    /// Widens the packet's acquire, and leaves its release.
    #[inline]
    pub fn acquiring_system(mut self) -> Self {
        self.0[0] &= !(3 << ACQUIRE);
        self.0[0] |= (Scope::System as u64) << ACQUIRE;
        self
    }

    /// Lets the packet start before earlier ones have finished.
    #[inline]
    pub fn unordered(mut self) -> Self {
        self.0[0] &= !BARRIER_BIT;
        self
    }

    #[inline]
    pub fn ordered(mut self) -> Self {
        self.0[0] |= BARRIER_BIT;
        self
    }

    #[inline]
    pub fn is_ordered(&self) -> bool {
        self.0[0] & BARRIER_BIT != 0
    }

    /// Subtracts one from `signal` on completion.
    #[inline]
    pub fn signalling(mut self, signal: &Signal) -> Self {
        self.0[7] = signal.raw.handle;
        self
    }
}
