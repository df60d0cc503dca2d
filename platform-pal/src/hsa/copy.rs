//! Copies: those of the copy engines, and the blocking ones that use a queue of HSA's own.

use hsa_sys::*;

use super::signal::dependencies;
use super::{Agent, Hsa, Result, Signal, call};

/// A copy for a copy engine: the source's if that is a GPU, else the destination's.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub to: usize,
    pub to_agent: Agent,
    pub from: usize,
    pub from_agent: Agent,
    /// The bytes in a row. Never 0: an empty copy would leave its signal untouched.
    pub size: usize,
    /// For a copy of more than one row.
    pub pitches: Option<Pitches>,
}

/// The shape of a rect copy between a GPU and the host. Addresses and pitches must be multiples of 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitches {
    pub rows: u32,
    pub slices: u32,
    /// From row to row, and from slice to slice.
    pub to: [usize; 2],
    pub from: [usize; 2],
    pub is_upload: bool,
}

impl Transfer {
    /// Starts once `after` is 0, and then takes `done` from 1 to 0. Until then the engine does nothing else.
    ///
    /// # Safety
    /// The engine's GPU must reach both ranges. They and the signals must live until the copy completes.
    pub unsafe fn start(&self, after: Option<&Signal>, done: &Signal) -> Result<()> {
        let (count, list) = dependencies(after);
        let Self { to, to_agent, from, from_agent, size, pitches } = *self;
        let hsa = to_agent.hsa;
        let Some(pitches) = pitches else {
            let to_agent = to_agent.raw;
            let from_agent = from_agent.raw;
            // SAFETY: the caller vouches for the ranges and the signals.
            return unsafe {
                call!(
                    hsa,
                    hsa_amd_memory_async_copy(
                        to as _, to_agent, from as _, from_agent, size, count, list, done.raw
                    )
                )
            };
        };
        let side =
            |base: usize, [pitch, slice]: [usize; 2]| hsa_pitched_ptr_t { base: base as _, pitch, slice };
        let to = side(to, pitches.to);
        let from = side(from, pitches.from);
        let origin = hsa_dim3_t::default();
        let range = hsa_dim3_t { x: size as u32, y: pitches.rows, z: pitches.slices };
        let (agent, direction) = match pitches.is_upload {
            true => (to_agent.raw, hsaHostToDevice),
            false => (from_agent.raw, hsaDeviceToHost),
        };
        // SAFETY: as above, and HSA reads the descriptions only during the call.
        unsafe {
            call!(
                hsa,
                hsa_amd_memory_async_copy_rect(
                    &to, &origin, &from, &origin, &range, agent, direction, count, list, done.raw
                )
            )
        }
    }
}

impl Hsa {
    /// Copies between any kinds of memory, and returns when that is done. It waits for no queue of ours.
    ///
    /// # Safety
    /// `from` must be readable and `to` writable for `size` bytes, by the CPU or by a GPU, and they must not overlap.
    pub unsafe fn copy_now(&self, to: usize, from: usize, size: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { call!(self, hsa_memory_copy(to as _, from as _, size)) }
    }

    /// As [`copy_now`](Self::copy_now), for zeros.
    ///
    /// # Safety
    /// The range must be whole words of pool memory that the caller owns.
    pub unsafe fn zero_now(&self, address: usize, size: usize) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { call!(self, hsa_amd_memory_fill(address as _, 0, size / size_of::<u32>())) }
    }
}
