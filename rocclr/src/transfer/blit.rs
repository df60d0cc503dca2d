//! The runtime's own copy and fill kernels, from `kernels/blit.cl`.

use std::sync::Arc;

use super::{Extent, Fill, Place};
use crate::program::{Environment, prebuilt};
use crate::stream::Encoder;
use crate::{Arguments, Device, Geometry, Kernel, Result};

const UNITS: [usize; 3] = [16, 4, 1];
const GROUP_SIZE: usize = 256;
/// Groups along each axis. gfx12 counts the second and third in 16 bits.
const MAX_GROUPS: [usize; 3] = [1 << 22, 65535, 65535];
/// From this size on, wide units repay separate launches for a row's ragged ends.
const SPLIT_BYTES: usize = 4096;

/// The kernels' `Box`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Parameters {
    to: [usize; 3],
    from: [usize; 3],
    size: [usize; 3],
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
    #[inline]
    pub unsafe fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        // SAFETY: a device keeps its blitter for ever, and the kernels have no hidden arguments.
        unsafe {
            encoder.launch(self.kernel, &self.geometry, self.arguments(), &Environment::default(), false)
        }
    }
}

/// One kernel of each sort for each of [`UNITS`].
pub struct Blitter {
    copy: Vec<Arc<Kernel>>,
    fill: Vec<Arc<Kernel>>,
}

impl Device {
    #[inline]
    pub(crate) fn blitter(&'static self) -> Result<&'static Blitter> {
        self.blitter.get_or_make(|| Blitter::load(self))
    }
}

impl Blitter {
    fn load(device: &'static Device) -> Result<Self> {
        let module = prebuilt::load(device, &prebuilt::BLIT)?;
        let kernels =
            |sort| UNITS.iter().map(|unit| module.kernel(&format!("{sort}_{unit}"))).collect::<Result<_>>();
        Ok(Self { copy: kernels("copy")?, fill: kernels("fill")? })
    }

    /// Hands `launch` the launches that make up a copy.
    pub fn copy(
        &self,
        to: Place,
        from: Place,
        extent: Extent,
        mut launch: impl FnMut(&Blit) -> Result<()>,
    ) -> Result<()> {
        let alike = (to.address ^ from.address).is_multiple_of(UNITS[0]);
        split(to.address, extent, alike).try_for_each(|(start, part)| {
            launch(&plan(&self.copy, to.at([start, 0, 0]), from.at([start, 0, 0]), part, [0; 16]))
        })
    }

    /// Hands `launch` the launches that make up a fill.
    pub fn fill(&self, fill: &Fill, mut launch: impl FnMut(&Blit) -> Result<()>) -> Result<()> {
        split(fill.place.address, fill.extent, true).try_for_each(|(start, part)| {
            let mut pattern = fill.pattern;
            pattern.rotate_left(start % 16);
            launch(&plan(&self.fill, fill.place.at([start, 0, 0]), Place::linear(0), part, pattern))
        })
    }
}

/// Parts a long row into a head, a body that is aligned for the widest unit, and a tail. Each comes with its offset.
fn split(address: usize, extent: Extent, worthwhile: bool) -> impl Iterator<Item = (usize, Extent)> {
    let (width, unit) = (extent.width, UNITS[0]);
    let head = if worthwhile && extent.is_linear() && width >= SPLIT_BYTES {
        address.wrapping_neg() % unit
    } else {
        width
    };
    let tail = width - (width - head) % unit;
    let parts = [(0, head), (head, tail), (tail, width)].into_iter().filter(|(start, end)| start < end);
    parts.map(move |(start, end)| (start, Extent { width: end - start, ..extent }))
}

#[inline]
fn plan(kernels: &[Arc<Kernel>], to: Place, from: Place, extent: Extent, pattern: [u8; 16]) -> Blit<'_> {
    let steps = |place: Place| {
        let needed = |count, pitch| if count > 1 { pitch } else { 0 };
        [place.address, needed(extent.height, place.row_pitch), needed(extent.depth, place.slice_pitch)]
    };
    let (to, from) = (steps(to), steps(from));
    let bits = to.iter().chain(&from).fold(extent.width, |bits, step| bits | step);
    let choice = UNITS.iter().position(|unit| bits & (unit - 1) == 0).unwrap_or(UNITS.len() - 1);
    let size = [extent.width >> UNITS[choice].ilog2(), extent.height, extent.depth];

    // Narrow rows share a group.
    let across = size[0].min(GROUP_SIZE).next_power_of_two();
    let down = (GROUP_SIZE >> across.ilog2()).min(size[1]);
    let cover = |axis: usize, group: usize| match size[axis] <= group {
        true => group as u32,
        false => (size[axis].div_ceil(group).min(MAX_GROUPS[axis]) * group) as u32,
    };
    let (grid, group) = ([cover(0, across), cover(1, down), cover(2, 1)], [across as u32, down as u32, 1]);
    Blit {
        kernel: &kernels[choice],
        geometry: Geometry::new(grid, group),
        parameters: Parameters { to, from, size, pattern, group: [group[0], group[1]], grid, padding: 0 },
    }
}
