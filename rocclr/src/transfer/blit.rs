//! The runtime's own copy and fill kernels, from `kernels/blit.cl`.

use std::sync::Arc;

use super::Fill;
use crate::device::{Device, Key};
use crate::error::Result;
use crate::memory::{Extent, Place};
use crate::program::{Arguments, Environment, Geometry, Kernel, prebuilt, write_arguments};
use crate::queue::Encoder;
use crate::sync::{Lazy, rank};

/// The bytes that one work-item moves. The small ones keep a word whole, since somebody may be polling it.
const UNITS: [usize; 4] = [16, 8, 4, 1];
const WIDEST: usize = UNITS[0];
const GROUP_SIZE: usize = 256;
/// Groups along each axis. gfx12 counts the second and third in 16 bits.
const MAX_GROUPS: [usize; 3] = [1 << 22, 65535, 65535];
/// So many groups fill any bus. More would only take compute units from the program's kernels.
const GROUPS_ACROSS_BUS: usize = 128;
/// From this width on, a copy's rows are moved in the widest unit whatever their alignment.
const UNALIGNED_FROM: usize = 64;
/// From this size on, wide units repay separate launches for the ragged ends of a fill.
const SPLIT_FROM: usize = 4096;

/// The kernels' `Box`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Parameters {
    to: [usize; 3],
    from: [usize; 3],
    size: [usize; 3],
    row_bytes: usize,
    pattern: [u8; 16],
    group: [u32; 2],
    grid: [u32; 3],
    padding: u32,
}

/// One launch of a copy or a fill.
pub struct Blit<'a> {
    pub kernel: &'a Arc<Kernel>,
    pub geometry: Geometry,
    parameters: Parameters,
}

impl Blit<'_> {
    pub fn arguments(&self) -> Arguments<'_> {
        // SAFETY: each kernel takes one argument, of this layout.
        unsafe { Arguments::packed((&raw const self.parameters).cast()) }
    }

    /// # Safety
    /// The encoder's device must reach the memory, which must live until the launch completes.
    #[inline(always)]
    pub(super) unsafe fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        let (packet, _) =
            write_arguments(encoder, self.kernel, &self.geometry, self.arguments(), &Environment::default())?;
        // SAFETY: a device keeps its blitter for ever, and the kernels have no hidden arguments.
        unsafe { encoder.dispatch(packet, None, false) }
    }
}

pub struct Blitter {
    /// One kernel for each of [`UNITS`].
    copy: Vec<Arc<Kernel>>,
    fill: Vec<Arc<Kernel>>,
    copy_unaligned: Arc<Kernel>,
}

/// The two ends of a box: an address, a row pitch and a slice pitch each. A pitch that is not needed is 0.
struct Ends {
    to: [usize; 3],
    from: [usize; 3],
    extent: Extent,
}

impl Blitter {
    #[inline]
    pub fn of(device: &'static Device) -> Result<&'static Self> {
        static KEY: Key<Lazy<Blitter, { rank::OWN_KERNELS }>> = Key::new();
        device.state(&KEY).get_or_make(|| Self::load(device))
    }

    fn load(device: &'static Device) -> Result<Self> {
        let module = prebuilt::load(device, &prebuilt::BLIT)?;
        let kernels =
            |sort| UNITS.iter().map(|unit| module.kernel(&format!("{sort}_{unit}"))).collect::<Result<_>>();
        Ok(Self {
            copy: kernels("copy")?,
            fill: kernels("fill")?,
            copy_unaligned: module.kernel("copy_unaligned")?,
        })
    }

    #[inline(always)]
    pub fn copy(&self, to: Place, from: Place, extent: Extent, crosses_bus: bool) -> Blit<'_> {
        let ends = Ends::new(to, from, extent);
        let most_groups = if crosses_bus { GROUPS_ACROSS_BUS } else { usize::MAX };
        let choice = ends.widest_unit();
        if choice == 0 || extent.width < UNALIGNED_FROM {
            return ends.plan(
                &self.copy[choice],
                extent.width >> UNITS[choice].ilog2(),
                [0; 16],
                most_groups,
            );
        }
        let rows_start_alike = (ends.to[1] | ends.to[2]).is_multiple_of(WIDEST);
        let skew = if rows_start_alike { to.address % WIDEST } else { WIDEST - 1 };
        ends.plan(&self.copy_unaligned, (skew + extent.width).div_ceil(WIDEST), [0; 16], most_groups)
    }

    /// The launches that make up a fill.
    #[inline]
    pub fn fill(&self, fill: &Fill) -> impl Iterator<Item = Blit<'_>> {
        split(fill.place.address, fill.extent).map(move |(start, part)| {
            let pattern =
                u128::from_le_bytes(fill.pattern).rotate_right(8 * (start % 16) as u32).to_le_bytes();
            let ends = Ends::new(fill.place.at([start, 0, 0]), Place::linear(0), part);
            let choice = ends.widest_unit();
            ends.plan(&self.fill[choice], part.width >> UNITS[choice].ilog2(), pattern, usize::MAX)
        })
    }
}

/// Parts a long row into a head, a body that is aligned for the widest unit, and a tail. Each comes with its offset.
fn split(address: usize, extent: Extent) -> impl Iterator<Item = (usize, Extent)> {
    let width = extent.width;
    let is_worthwhile = extent.is_linear() && width >= SPLIT_FROM;
    let head = if is_worthwhile { address.wrapping_neg() % WIDEST } else { width };
    let tail = width - (width - head) % WIDEST;
    let parts = [(0, head), (head, tail), (tail, width)].into_iter().filter(|(start, end)| start < end);
    parts.map(move |(start, end)| (start, Extent { width: end - start, ..extent }))
}

impl Ends {
    #[inline(always)]
    fn new(to: Place, from: Place, extent: Extent) -> Self {
        Self { to: to.steps(extent), from: from.steps(extent), extent }
    }

    /// The index of the widest of [`UNITS`] that every row starts and ends on.
    #[inline]
    fn widest_unit(&self) -> usize {
        let bits = self.to.iter().chain(&self.from).fold(self.extent.width, |bits, step| bits | step);
        UNITS.iter().position(|unit| bits & (unit - 1) == 0).unwrap_or(UNITS.len() - 1)
    }

    /// The kernels cover a box that is larger than their grid in strides.
    #[inline(always)]
    fn plan(
        self,
        kernel: &Arc<Kernel>,
        units_in_row: usize,
        pattern: [u8; 16],
        most_groups: usize,
    ) -> Blit<'_> {
        let Self { to, from, extent } = self;
        let size = [units_in_row, extent.height, extent.depth];
        // Narrow rows share a group.
        let across = size[0].min(GROUP_SIZE).next_power_of_two();
        let down = (GROUP_SIZE >> across.ilog2()).min(size[1]);
        let group = [across, down, 1];
        let mut grid = group;
        let mut groups_left = most_groups;
        for axis in 0..3 {
            if size[axis] > group[axis] {
                let groups = size[axis].div_ceil(group[axis]).min(MAX_GROUPS[axis]).min(groups_left);
                grid[axis] *= groups;
                groups_left /= groups;
            }
        }
        let grid = grid.map(|items| items as u32);
        let group = group.map(|items| items as u32);
        let parameters = Parameters {
            to,
            from,
            size,
            row_bytes: extent.width,
            pattern,
            group: [group[0], group[1]],
            grid,
            padding: 0,
        };
        Blit { kernel, geometry: Geometry::new(grid, group), parameters }
    }
}
