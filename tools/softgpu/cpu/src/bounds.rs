//! What the executors may assume about every dispatch of a function.

use softgpu_engine::Interest;

/// In a group.
pub const MAX_WAVES: usize = 32;

/// They spare compiled code bounds checks.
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

/// In a [joined](Bounds::is_joined) function, the bits of an offset above these are the wave's number.
pub const OFFSET_BITS: u32 = u32::BITS - MAX_WAVES.ilog2();
pub const LARGEST_JOINED_OFFSET: u32 = (1 << OFFSET_BITS) - 1;

/// An instruction's offset as a joined function has it.
pub fn in_wave(offset: u32, wave: u32) -> u32 {
    wave << OFFSET_BITS | offset
}
