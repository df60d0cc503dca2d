//! Launching a function of a module.

use rocclr::{Arguments, Geometry, Launch};

use super::{ArgumentList, Timing, geometry};
use crate::device::MAX_GRID;
use crate::event::EventHandle;
use crate::module::{FunctionHandle, kernel_named};
use crate::prelude::*;

/// The arguments of a call that takes either a list of them, or in `extra` a buffer among tagged options.
///
/// # Safety
/// Each list must be null or as HIP documents it.
#[inline]
pub(crate) unsafe fn listed_or_packed<'a>(
    list: *const *const u8,
    extra: *const Address,
) -> Result<Arguments<'a>> {
    const BUFFER: Address = 1;
    const BUFFER_SIZE: Address = 2;
    const END: Address = 3;
    // SAFETY: the caller's contract: a value follows each tag but the last.
    unsafe {
        if extra.is_null() {
            return Ok(Arguments::listed(list));
        }
        ensure(list.is_null(), hipErrorInvalidValue)?;
        let mut option = extra;
        let mut buffer = None;
        loop {
            match *option {
                BUFFER => buffer = Some(*option.add(1)),
                // The kernel's metadata gives the size.
                BUFFER_SIZE => {}
                END => return Ok(Arguments::packed(buffer.ok_or(hipErrorInvalidValue)? as *const u8)),
                _ => return Err(hipErrorInvalidValue.into()),
            }
            option = option.add(2);
        }
    }
}

#[inline]
pub(super) fn function_launch<'a>(
    function: FunctionHandle,
    geometry: Geometry,
    list: &'a ArgumentList,
    extra: *const Address,
) -> Result<Launch<'a>> {
    ensure(!function.is_null(), hipErrorInvalidHandle)?;
    // SAFETY: HIP's contract for the two lists.
    let arguments = unsafe { listed_or_packed(list.as_ptr(), extra) }?;
    Ok(Launch::new(kernel_named(function.bits()), geometry, arguments))
}

#[entry]
pub fn hipModuleLaunchKernel(
    hip: &Hip,
    function: FunctionHandle,
    blocks_x: c_uint,
    blocks_y: c_uint,
    blocks_z: c_uint,
    x: c_uint,
    y: c_uint,
    z: c_uint,
    shared_bytes: c_uint,
    stream: StreamHandle,
    list: ArgumentList,
    extra: In<Address>,
) -> Result<()> {
    let stream = hip.launch_stream(stream)?;
    let [most_x, most_y, most_z] = MAX_GRID;
    ensure(blocks_x <= most_x && blocks_y <= most_y && blocks_z <= most_z, hipErrorInvalidValue)?;
    let geometry =
        geometry(dim3 { x: blocks_x, y: blocks_y, z: blocks_z }, dim3 { x, y, z }, shared_bytes as usize)?;
    hip.launch(stream, &function_launch(function, geometry, &list, extra.as_ptr())?)
}

/// The grid is counted in work-items.
#[entry]
pub fn hipExtModuleLaunchKernel(
    hip: &Hip,
    function: FunctionHandle,
    items_x: c_uint,
    items_y: c_uint,
    items_z: c_uint,
    x: c_uint,
    y: c_uint,
    z: c_uint,
    shared_bytes: usize,
    stream: StreamHandle,
    list: ArgumentList,
    extra: In<Address>,
    start: EventHandle,
    stop: EventHandle,
    flags: c_uint,
) -> Result<()> {
    let stream = hip.launch_stream(stream)?;
    let size = [x, y, z].map(u128::from).iter().product::<u128>();
    ensure(size <= stream.device().info.max_group_size.into(), hipErrorInvalidValue)?;
    // A block shrinks to a grid that is smaller.
    let geometry =
        Geometry::new([items_x, items_y, items_z], [x.min(items_x), y.min(items_y), z.min(items_z)]);
    let geometry = Geometry { dynamic_lds: shared_bytes.try_into().unwrap_or(u32::MAX), ..geometry };
    let launch = function_launch(function, geometry, &list, extra.as_ptr())?;
    hip.launch_extended(stream, launch, Timing { start, stop }, flags)
}

pub extern "C" fn hipHccModuleLaunchKernel(
    function: FunctionHandle,
    items_x: c_uint,
    items_y: c_uint,
    items_z: c_uint,
    x: c_uint,
    y: c_uint,
    z: c_uint,
    shared_bytes: usize,
    stream: StreamHandle,
    list: ArgumentList,
    extra: In<Address>,
    start: EventHandle,
    stop: EventHandle,
) -> Status {
    hipExtModuleLaunchKernel(
        function,
        items_x,
        items_y,
        items_z,
        x,
        y,
        z,
        shared_bytes,
        stream,
        list,
        extra,
        start,
        stop,
        0,
    )
}
