//! Checking an NDRange, and enqueueing or recording its launch.

use std::sync::Arc;

use rocclr::{Geometry, KernelRef, Launch, Stream};

use super::arguments::Packed;
use super::{Arguments, Kernel, Parameter};
use crate::command_buffer::Slot;
use crate::device::group_limit;
use crate::event::Outcome;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter, Wanted};

/// The size that the kernel was compiled for, if only one will do.
#[inline]
pub(super) fn required_group(kernel: &code_object::Kernel) -> Option<[u32; 3]> {
    kernel.reqd_workgroup_size.filter(|size| *size != [0; 3])
}

/// The largest group, first axis first, that divides the grid.
#[inline]
fn choose_group(grid: [u32; 3], mut limit: u32) -> [u32; 3] {
    grid.map(|size| {
        let chosen = (2..=limit.min(size)).rev().find(|&divisor| size.is_multiple_of(divisor)).unwrap_or(1);
        limit /= chosen;
        chosen
    })
}

/// Pads up to three sizes with `unused`.
#[inline]
fn axes(sizes: &[usize], unused: usize) -> [usize; 3] {
    [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(unused))
}

/// The sizes of a launch, as the program gave them.
struct Range<'a> {
    dimensions: usize,
    offset: Option<&'a [usize]>,
    global: Option<&'a [usize]>,
    local: Option<&'a [usize]>,
}

impl<'a> Range<'a> {
    /// # Safety
    /// The call's contract must give each list that is not null a size for each dimension.
    #[inline]
    unsafe fn new(dimensions: cl_uint, lists: [&'a In<usize>; 3]) -> Self {
        let dimensions = dimensions as usize;
        // More are refused later.
        let count = if dimensions <= 3 { dimensions } else { 0 };
        // SAFETY: the caller's contract.
        let [offset, global, local] = lists.map(|sizes| unsafe { sizes.optional_list(count) });
        Self { dimensions, offset, global, local }
    }
}

#[inline(always)]
fn geometry(code: &rocclr::Kernel, range: Range) -> Result<Geometry> {
    let dimensions = range.dimensions;
    ensure((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
    let global = range.global.map_or([0; 3], |sizes| axes(sizes, 1));
    let offset = axes(range.offset.unwrap_or_default(), 0);
    // A dispatch packet counts work-items in 32 bits.
    ensure(global.iter().all(|&size| size <= u32::MAX as usize), CL_INVALID_GLOBAL_WORK_SIZE)?;
    for (start, size) in offset.into_iter().zip(global) {
        ensure(start.checked_add(size).is_some(), CL_INVALID_GLOBAL_OFFSET)?;
    }

    let kernel = &code.metadata;
    let grid = global.map(|size| size as u32);
    let required = required_group(kernel);
    let limit = kernel.max_flat_workgroup_size;
    let group = match range.local {
        Some(sizes) => {
            let longest = code.device().info.max_group_size as usize;
            ensure(sizes.iter().all(|&size| size <= longest), CL_INVALID_WORK_ITEM_SIZE)?;
            axes(sizes, 1).map(|size| size as u32)
        }
        None => required.unwrap_or_else(|| choose_group(grid, limit.min(group_limit() as u32))),
    };
    let geometry = Geometry {
        dimensions: dimensions as u8,
        grid,
        group,
        offset: offset.map(|start| start as u64),
        dynamic_lds: 0,
    };
    // Older code objects do not say, but OpenCL C 1.x always assumes whole groups.
    let is_uniform =
        kernel.uniform_work_group_size || kernel.language_version.is_some_and(|[major, _]| major < 2);
    let [x, y, z] = group.map(u64::from);
    let suits = (1..=u64::from(limit)).contains(&(x * y).saturating_mul(z))
        && required.is_none_or(|required| required == group)
        && (!is_uniform || geometry.remainder() == [0; 3]);
    ensure(suits || grid.contains(&0), CL_INVALID_WORK_GROUP_SIZE).map(|()| geometry)
}

/// Where and how a kernel is to run.
#[derive(Clone, Copy)]
struct Dispatch {
    geometry: Geometry,
    /// The device's place in the context.
    position: usize,
    unordered: bool,
}

impl Kernel {
    #[inline]
    fn code_at(&self, position: usize) -> Result<&Arc<rocclr::Kernel>> {
        Ok(self.code[position].as_ref().ok_or(CL_INVALID_PROGRAM_EXECUTABLE)?)
    }

    /// Returns the bytes of local memory that the arguments add to the kernel's own.
    #[inline(always)]
    fn check_arguments(&self, code: &rocclr::Kernel) -> Result<u32> {
        let arguments = self.arguments.get();
        ensure(arguments.are_set(), CL_INVALID_KERNEL_ARGS)?;
        let fixed = code.metadata.group_segment_fixed_size;
        let needed = arguments.local_bytes(&self.parameters, fixed);
        let available = code.device().info.lds_bytes;
        if needed > available as usize {
            let cause =
                format_args!("{} needs {needed} bytes of local memory, of {available}", code.metadata.name);
            return Err(ClError::because(CL_OUT_OF_RESOURCES, cause));
        }
        Ok(needed as u32 - fixed)
    }

    #[inline(always)]
    fn launch(
        &self,
        stream: Stream,
        wanted: Wanted,
        dispatch: &Dispatch,
        arguments: &Arguments,
    ) -> Result<Option<Outcome>> {
        let code = self.code_at(dispatch.position)?;
        let mut bytes = Packed::new();
        arguments.pack(
            &mut bytes,
            &self.parameters,
            code.metadata.group_segment_fixed_size,
            stream,
            dispatch.position,
        )?;
        // SAFETY: the bytes are laid out by the kernel's metadata.
        let packed = unsafe { rocclr::Arguments::packed(bytes.as_ptr()) };
        let launch = Launch::new(KernelRef::Loaded(code), dispatch.geometry, packed);
        wanted.launch(stream, &Launch { unordered: dispatch.unordered, ..launch })
    }
}

#[inline]
fn enqueue(
    kind: cl_command_type,
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    range: Range,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let kernel = kernel.get()?;
    ensure(kernel.program.context == queue.context, CL_INVALID_CONTEXT)?;
    let code = kernel.code_at(queue.position)?;
    let mut geometry = geometry(code, range)?;
    let ticket = queue.admit(kind, &order)?;

    let arguments = kernel.arguments.get();
    geometry.dynamic_lds = kernel.check_arguments(code)?;
    if geometry.grid.contains(&0) {
        return ticket.submit(Submitter::GoesOn, |_| Ok(()));
    }
    let unordered = queue.is_out_of_order() && !order.has_waits();
    let dispatch = Dispatch { geometry, position: queue.position, unordered };
    if ticket.is_ready() {
        return ticket.submit_now(
            #[inline(always)]
            |stream, wanted| kernel.launch(stream, wanted, &dispatch, arguments),
        );
    }
    let kernel = kernel.share();
    let objects = arguments.keep_objects()?;
    let copy = arguments.clone();
    ticket.submit_work(Submitter::GoesOn, move |stream, wanted| {
        kernel.launch(stream, wanted, &dispatch, &copy).inspect(|_| drop(objects))
    })
}

pub fn clEnqueueNDRangeKernel(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    order: Order,
) -> Result<()> {
    // SAFETY: OpenCL's contract gives each list a size for each dimension.
    let range = unsafe { Range::new(dimensions, [&offset, &global, &local]) };
    enqueue(CL_COMMAND_NDRANGE_KERNEL, queue, kernel, range, order)
}

pub fn clCommandNDRangeKernelKHR(
    slot: Slot,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
) -> Result<()> {
    // SAFETY: OpenCL's contract gives each list a size for each dimension.
    let range = unsafe { Range::new(dimensions, [&offset, &global, &local]) };
    let queue = slot.queue();
    let kernel = kernel.get()?.share();
    ensure(kernel.program.context == queue.context, CL_INVALID_CONTEXT)?;
    let code = kernel.code_at(queue.position)?;
    let geometry = Geometry { dynamic_lds: kernel.check_arguments(code)?, ..geometry(code, range)? };
    let dispatch = Dispatch { geometry, position: queue.position, unordered: false };
    let arguments = kernel.arguments.get().clone();
    let objects = arguments.keep_objects()?;
    // An image moves between the devices that use it, so where it is can be known only at each launch.
    let images_move = queue.context.devices.len() > 1 && kernel.parameters.iter().any(Parameter::is_image);
    let launch = move |stream| {
        let _kept = &objects;
        if !geometry.grid.contains(&0) {
            kernel.launch(stream, Wanted::Nothing, &dispatch, &arguments)?;
        }
        Ok(())
    };
    if images_move { slot.repeat(Submitter::GoesOn, launch) } else { slot.encode(launch) }
}

pub fn clEnqueueTask(queue: Handle<Queue>, kernel: Handle<Kernel>, order: Order) -> Result<()> {
    let range = Range { dimensions: 1, offset: None, global: Some(&[1]), local: Some(&[1]) };
    enqueue(CL_COMMAND_TASK, queue, kernel, range, order)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_chosen_group_divides_the_grid_and_cannot_grow(grid in [1..3000u32, 1..40u32, 1..9u32], limit in 1..300u32) {
            let group = super::choose_group(grid, limit);
            let size: u32 = group.iter().product();
            prop_assert!(size <= limit);
            for axis in 0..3 {
                prop_assert_eq!(grid[axis] % group[axis], 0);
                prop_assert!((group[axis] + 1..=limit / (size / group[axis])).all(|larger| grid[axis] % larger != 0));
            }
        }
    }
}
