//! A loaded kernel, and how a launch of it becomes arguments and a packet.

use std::ptr;
use std::sync::{Arc, OnceLock};

use code_object::ValueKind;
use platform_pal::hsa::Dispatch;

use super::services::new_hostcall_buffer;
use super::{Arguments, Code, Geometry};
use crate::device::{Device, DeviceInfo};
use crate::error::{Error, ErrorKind, Result};
use crate::queue::{Encoder, RingArguments};

pub struct Kernel {
    pub metadata: code_object::Kernel,
    pub(crate) code: Arc<Code>,
    pub(super) object: u64,
    /// The offset and size of each explicit argument.
    explicit: Box<[(u32, u32)]>,
    explicit_bytes: usize,
    /// It asks for something that a stream must provide.
    needs_environment: bool,
    /// Where the block of sizes starts, if the kernel lists it whole and in its standard layout.
    sizes_at: Option<usize>,
    /// The hidden arguments outside that block.
    hidden: Box<[(u32, u32, ValueKind)]>,
    /// Where the addresses of the queue and of the hostcall buffer go, if the kernel asks for either.
    ring_offsets: Option<[Option<u32>; 2]>,
    /// The largest group and the most dynamic LDS that need no closer look. No group, if the kernel has other limits.
    surely_fits: (u32, u32),
    may_loop: OnceLock<bool>,
}

/// The addresses that a kernel's hidden arguments may ask for, apart from its [`RingArguments`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Environment {
    pub heap: usize,
    pub printf: usize,
    pub grid_sync: usize,
}

/// The hidden arguments that every launch changes, as code objects v5 and v6 lay them out.
#[repr(C)]
struct Sizes {
    whole_groups: [u32; 3],
    group: [u16; 3],
    remainder: [u16; 3],
    reserved: [u64; 2],
    offset: [u64; 3],
    dimensions: u64,
}

#[rustfmt::skip]
const SIZES_LAYOUT: [(ValueKind, u32); 13] = {
    use ValueKind::*;
    [
        (HiddenBlockCountX, 0), (HiddenBlockCountY, 4), (HiddenBlockCountZ, 8),
        (HiddenGroupSizeX, 12), (HiddenGroupSizeY, 14), (HiddenGroupSizeZ, 16),
        (HiddenRemainderX, 18), (HiddenRemainderY, 20), (HiddenRemainderZ, 22),
        (HiddenGlobalOffsetX, 40), (HiddenGlobalOffsetY, 48), (HiddenGlobalOffsetZ, 56),
        (HiddenGridDims, 64),
    ]
};

impl Kernel {
    /// Less than this could share a cache line with the arguments of another launch.
    pub(crate) const MIN_ALIGNMENT: usize = 128;

    pub(super) fn new(metadata: code_object::Kernel, code: Arc<Code>, object: u64) -> Self {
        let hidden: Vec<_> =
            metadata.args.iter().filter(|argument| argument.value_kind.is_hidden()).collect();
        let start = hidden.first().map_or(0, |first| first.offset);
        let listed = hidden.iter().map(|argument| (argument.value_kind, argument.offset.wrapping_sub(start)));
        let standard = listed.take(SIZES_LAYOUT.len()).eq(SIZES_LAYOUT)
            && start as usize + size_of::<Sizes>() <= metadata.kernarg_segment_size as usize;
        let others = hidden[if standard { SIZES_LAYOUT.len() } else { 0 }..].iter();
        let device = &code.device.info;
        let spare_lds = device.lds_bytes.checked_sub(metadata.group_segment_fixed_size).filter(|_| {
            metadata.reqd_workgroup_size.is_none()
                && !metadata.uses_dynamic_stack
                && metadata.private_segment_fixed_size
                    <= DeviceInfo::max_scratch_bytes(metadata.wavefront_size)
        });
        let offset_of = |kind| {
            let argument =
                hidden.iter().find(|argument| argument.value_kind == kind && argument.size >= 8)?;
            Some(argument.offset)
        };
        let hostcall_offset = offset_of(ValueKind::HiddenHostcallBuffer).filter(|_| device.host_atomics);
        let ring_offsets = [offset_of(ValueKind::HiddenQueuePtr), hostcall_offset];
        let explicit_ends =
            metadata.explicit_args().map(|argument| (argument.offset + argument.size) as usize);
        Self {
            ring_offsets: (ring_offsets != [None; 2]).then_some(ring_offsets),
            surely_fits: spare_lds
                .map_or((0, 0), |lds| (device.max_group_size.min(metadata.max_flat_workgroup_size), lds)),
            explicit: metadata.explicit_args().map(|argument| (argument.offset, argument.size)).collect(),
            explicit_bytes: explicit_ends.max().unwrap_or(0),
            needs_environment: hidden.iter().any(|argument| is_provided_by_stream(argument.value_kind)),
            sizes_at: standard.then_some(start as usize),
            hidden: others
                .map(|argument| (argument.offset, argument.size.min(8), argument.value_kind))
                .collect(),
            may_loop: OnceLock::new(),
            metadata,
            code,
            object,
        }
    }

    pub fn device(&self) -> &'static Device {
        self.code.device
    }

    pub fn is_unloaded(&self) -> bool {
        self.code.is_unloaded()
    }

    /// The constant memory of its whole module.
    pub fn constant_bytes(&self) -> Result<u64> {
        self.code.constant_bytes()
    }

    /// Whether a launch surely ends within microseconds: the kernel has no loop, and all its waves run at once.
    pub(crate) fn is_short(&self, geometry: &Geometry) -> bool {
        let device = &self.device().info;
        let may_loop = || match (&device.chip.jumps, self.code.instructions(&self.metadata.name)) {
            (Some(jumps), Some(code)) => super::loops::may_loop(code, jumps),
            _ => true,
        };
        let items = geometry.grid.iter().fold(1, |items: u64, &size| items.saturating_mul(size.into()));
        let resident = device.processors * device.waves_per_processor * device.wave_size;
        items <= resident.into() && !*self.may_loop.get_or_init(may_loop)
    }

    /// Whether the kernel lists a hidden argument of this kind.
    pub fn asks_for(&self, kind: ValueKind) -> bool {
        self.hidden.iter().any(|hidden| hidden.2 == kind)
    }

    /// Whether the kernel asks for anything that a stream must provide.
    #[inline]
    pub(crate) fn needs_environment(&self) -> bool {
        self.needs_environment
    }

    /// For a launch whose arguments are at `kernargs`, in the encoder's present chunk.
    #[inline(always)]
    pub(super) fn ring_arguments(&self, kernargs: *mut u8, encoder: &Encoder) -> Option<RingArguments> {
        let place = |offset: Option<u32>| offset.map_or(0, |offset| kernargs as usize + offset as usize);
        let [queue_at, hostcall_at] = self.ring_offsets?.map(place);
        Some(RingArguments { queue_at, hostcall_at, sentinel: encoder.sentinel(), new_hostcall_buffer })
    }

    /// The offset and size of each explicit argument.
    #[inline]
    pub fn explicit_arguments(&self) -> &[(u32, u32)] {
        &self.explicit
    }

    /// Where the last explicit argument ends.
    #[inline]
    pub fn explicit_bytes(&self) -> usize {
        self.explicit_bytes
    }

    /// Puts each explicit argument at its offset from `to`.
    ///
    /// # Safety
    /// `to` must have room for [`explicit_bytes`](Self::explicit_bytes), and [`check`](Self::check) must have passed
    /// the arguments.
    #[inline(always)]
    pub(crate) unsafe fn pack(&self, arguments: Arguments, to: *mut u8) {
        for (index, &(offset, size)) in self.explicit.iter().enumerate() {
            // SAFETY: the caller's contract, and whoever made `arguments` vouched for their sources.
            unsafe { copy_small(arguments.source(index, offset), to.add(offset as usize), size as usize) };
        }
    }

    /// The size and alignment of the kernel's arguments.
    #[inline]
    pub fn kernarg_layout(&self) -> (usize, usize) {
        let alignment = self.metadata.kernarg_segment_align as usize;
        (self.metadata.kernarg_segment_size as usize, alignment.max(Self::MIN_ALIGNMENT))
    }

    /// Refuses what the hardware would not notice, or would answer by stopping the queue.
    #[inline(always)]
    pub fn check(&self, geometry: &Geometry, arguments: Arguments) -> Result<()> {
        let [x, y, z] = geometry.group;
        let (largest_group, most_lds) = self.surely_fits;
        let group_size = x.saturating_mul(y).saturating_mul(z);
        let has_whole_groups = |axis: usize| geometry.grid[axis] != 0 && geometry.divide(axis).1 == 0;
        let is_plain = (1..=largest_group).contains(&group_size)
            && geometry.dynamic_lds <= most_lds
            && !arguments.is_absent()
            && has_whole_groups(0)
            && has_whole_groups(1)
            && has_whole_groups(2);
        if is_plain { Ok(()) } else { self.check_closely(geometry, arguments) }
    }

    #[inline(never)]
    fn check_closely(&self, geometry: &Geometry, arguments: Arguments) -> Result<()> {
        let Geometry { grid, group, .. } = geometry;
        let kernel = &self.metadata;
        let device = &self.device().info;
        let group_size = u64::from(group[0]).saturating_mul(u64::from(group[1]) * u64::from(group[2]));
        let lds = u64::from(kernel.group_segment_fixed_size) + u64::from(geometry.dynamic_lds);
        let (kind, cause) = if grid.contains(&0) {
            (ErrorKind::InvalidValue, "the grid is empty")
        } else if group_size == 0 {
            (ErrorKind::EmptyGroup, "the group is empty")
        } else if lds > device.lds_bytes.into() {
            (ErrorKind::InvalidValue, "the device has less local memory")
        } else if group_size > device.max_group_size.into() {
            (ErrorKind::InvalidValue, "the device allows no group that large")
        } else if arguments.is_absent() && !self.explicit.is_empty() {
            (ErrorKind::InvalidValue, "no arguments were given")
        } else if group_size > kernel.max_flat_workgroup_size.into() {
            (ErrorKind::KernelBounds, "the kernel was compiled for smaller groups")
        } else if kernel.reqd_workgroup_size.is_some_and(|required| required != *group && required != [0; 3])
        {
            (ErrorKind::KernelBounds, "the kernel was compiled for another group size")
        } else if kernel.uniform_work_group_size && geometry.remainder() != [0; 3] {
            (ErrorKind::InvalidValue, "the kernel was compiled for whole groups")
        } else if self.scratch_bytes() != 0
            && self.scratch_bytes() > DeviceInfo::max_scratch_bytes(kernel.wavefront_size)
        {
            (ErrorKind::OutOfResources, "the kernel needs more scratch than a wave can have")
        } else {
            return Ok(());
        };
        Err(self.refusal(kind, geometry, cause))
    }

    #[cold]
    fn refusal(&self, kind: ErrorKind, geometry: &Geometry, cause: &str) -> Error {
        let Geometry { grid, group, dynamic_lds, .. } = geometry;
        let name = &self.metadata.name;
        let launch = format_args!(
            "{grid:?} work-items in groups of {group:?} with {dynamic_lds} bytes of dynamic LDS"
        );
        Error::new(kind, format_args!("cannot launch {name} over {launch}: {cause}"))
    }

    /// With a dynamic stack, the compiler's figure is only a floor.
    #[inline]
    fn scratch_bytes(&self) -> u32 {
        let fixed = self.metadata.private_segment_fixed_size;
        if self.metadata.uses_dynamic_stack { fixed.max(self.device().stack_bytes()) } else { fixed }
    }

    /// Writes the arguments of a launch that [`check`](Self::check) has passed, and describes its packet.
    ///
    /// # Safety
    /// `kernargs` must be writable memory of the kernel's [`kernarg_layout`](Self::kernarg_layout).
    #[inline(always)]
    pub unsafe fn encode(
        &self,
        geometry: &Geometry,
        arguments: Arguments,
        environment: &Environment,
        kernargs: *mut u8,
    ) -> Dispatch {
        let group = geometry.group.map(|size| size as u16);
        // SAFETY: the metadata keeps every argument inside the segment, and `new` checked the block of sizes.
        unsafe {
            kernargs.write_bytes(0, self.metadata.kernarg_segment_size as usize);
            self.pack(arguments, kernargs);
            if let Some(start) = self.sizes_at {
                let x = geometry.divide(0);
                let y = geometry.divide(1);
                let z = geometry.divide(2);
                kernargs.add(start).cast::<Sizes>().write_unaligned(Sizes {
                    whole_groups: [x.0, y.0, z.0],
                    group,
                    remainder: [x.1 as u16, y.1 as u16, z.1 as u16],
                    reserved: [0; 2],
                    offset: geometry.offset,
                    dimensions: geometry.dimensions.into(),
                });
            }
            for &(offset, size, kind) in &self.hidden {
                let value = hidden_value(kind, geometry, environment).to_le_bytes();
                copy_small(value.as_ptr(), kernargs.add(offset as usize), size as usize);
            }
        }
        Dispatch {
            kernel_object: self.object,
            kernargs: kernargs as usize,
            dimensions: geometry.dimensions,
            grid: geometry.grid,
            group,
            private_bytes: self.scratch_bytes(),
            group_bytes: self.metadata.group_segment_fixed_size + geometry.dynamic_lds,
        }
    }
}

fn is_provided_by_stream(kind: ValueKind) -> bool {
    use ValueKind::*;
    matches!(kind, HiddenQueuePtr | HiddenHostcallBuffer | HiddenHeapV1 | HiddenPrintfBuffer)
}

fn hidden_value(kind: ValueKind, geometry: &Geometry, environment: &Environment) -> u64 {
    use ValueKind::*;
    let axis = |first: ValueKind| kind as usize - first as usize;
    match kind {
        HiddenBlockCountX | HiddenBlockCountY | HiddenBlockCountZ => {
            geometry.whole_groups()[axis(HiddenBlockCountX)].into()
        }
        HiddenGroupSizeX | HiddenGroupSizeY | HiddenGroupSizeZ => {
            geometry.group[axis(HiddenGroupSizeX)].into()
        }
        HiddenRemainderX | HiddenRemainderY | HiddenRemainderZ => {
            geometry.remainder()[axis(HiddenRemainderX)].into()
        }
        HiddenGlobalOffsetX | HiddenGlobalOffsetY | HiddenGlobalOffsetZ => {
            geometry.offset[axis(HiddenGlobalOffsetX)]
        }
        HiddenGridDims => geometry.dimensions.into(),
        HiddenDynamicLdsSize => geometry.dynamic_lds.into(),
        HiddenHeapV1 => environment.heap as u64,
        HiddenPrintfBuffer => environment.printf as u64,
        HiddenMultigridSyncArg => environment.grid_sync as u64,
        // The ring fills in its own, and the rest serve device-side enqueue and gfx8.
        _ => 0,
    }
}

/// Spares the usual sizes a call to `memcpy`.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline]
unsafe fn copy_small(from: *const u8, to: *mut u8, size: usize) {
    // SAFETY: the caller's contract.
    unsafe {
        match size {
            8 => to.cast::<u64>().write_unaligned(from.cast::<u64>().read_unaligned()),
            4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
            _ => ptr::copy_nonoverlapping(from, to, size),
        }
    }
}
