//! Launches whose blocks wait for one another, and launches on several devices at once.

use std::ptr;

use rocclr::{Arguments, Launch, Stream};

use super::module::function_launch;
use super::{ArgumentList, geometry, stub_launch};
use crate::module::{FunctionHandle, kernel_named};
use crate::prelude::*;
use crate::stream::per_thread_twins;

#[entry]
pub fn hipLaunchCooperativeKernel(
    hip: &Hip,
    stub: Address,
    blocks: dim3,
    block: dim3,
    list: ArgumentList,
    shared_bytes: c_uint,
    stream: StreamHandle,
) -> Result<()> {
    let stream = hip.stream(stream)?;
    let launch = stub_launch(stub, blocks, block, &list, shared_bytes as usize)?;
    let device = &stream.device().info;
    let size = launch.geometry.group.map(u128::from).iter().product::<u128>();
    ensure(size <= device.max_group_size.into(), hipErrorInvalidConfiguration)?;
    ensure(shared_bytes <= device.lds_bytes, hipErrorCooperativeLaunchTooLarge)?;
    hip.launch(stream, &Launch { cooperative: true, ..launch })
}

per_thread_twins! {
    hipLaunchCooperativeKernel_spt = hipLaunchCooperativeKernel(stub: Address, blocks: dim3, block: dim3, list: ArgumentList, shared_bytes: c_uint; stream;);
}

#[entry]
pub fn hipModuleLaunchCooperativeKernel(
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
) -> Result<()> {
    let stream = hip.launch_stream(stream)?;
    let geometry =
        geometry(dim3 { x: blocks_x, y: blocks_y, z: blocks_z }, dim3 { x, y, z }, shared_bytes as usize)?;
    hip.launch(
        stream,
        &Launch { cooperative: true, ..function_launch(function, geometry, &list, ptr::null())? },
    )
}

/// One device's part of a launch.
trait Part: Copy {
    fn parameters(self) -> Result<hipLaunchParams>;
}

impl Part for hipLaunchParams {
    fn parameters(self) -> Result<Self> {
        Ok(self)
    }
}

impl Part for hipFunctionLaunchParams {
    fn parameters(self) -> Result<hipLaunchParams> {
        ensure(!self.function.is_null(), hipErrorInvalidHandle)?;
        Ok(hipLaunchParams {
            func: self.function.cast(),
            gridDim: dim3 { x: self.gridDimX, y: self.gridDimY, z: self.gridDimZ },
            blockDim: dim3 { x: self.blockDimX, y: self.blockDimY, z: self.blockDimZ },
            args: self.kernelParams,
            sharedMem: self.sharedMemBytes as usize,
            stream: self.hStream,
        })
    }
}

/// Checks the parts and has `start` launch them. Unless `flags` say otherwise, it waits for every stream both before
/// and after.
fn on_each_device(
    hip: &Hip,
    parts: In<impl Part>,
    count: c_uint,
    flags: c_uint,
    start: impl FnOnce(&[(Stream, Launch)]) -> Result<()>,
) -> Result<()> {
    let known = hipCooperativeLaunchMultiDeviceNoPreSync | hipCooperativeLaunchMultiDeviceNoPostSync;
    ensure((1..=hip.devices.len()).contains(&(count as usize)) && flags & !known == 0, hipErrorInvalidValue)?;
    let mut launches = Vec::<(Stream, Launch)>::new();
    // SAFETY: `count` is the list's length.
    for part in unsafe { parts.list(count as usize) }? {
        let hipLaunchParams { func, gridDim, blockDim, args, sharedMem, stream } = part.parameters()?;
        ensure(blockDim.x != 0 && blockDim.y != 0 && blockDim.z != 0, hipErrorInvalidConfiguration)?;
        ensure(!stream.is_null(), hipErrorInvalidHandle)?;
        let stream = hip.launch_stream(StreamHandle(stream as usize))?;
        ensure(launches.iter().all(|(other, _)| other.device() != stream.device()), hipErrorInvalidDevice)?;
        // SAFETY: HIP's contract for the list.
        let arguments = unsafe { Arguments::listed(args.cast()) };
        launches.push((
            stream,
            Launch::new(kernel_named(func as usize), geometry(gridDim, blockDim, sharedMem)?, arguments),
        ));
    }
    let synchronize_unless = |flag| {
        if flags & flag != 0 {
            return Ok(());
        }
        launches.iter().try_for_each(|(stream, _)| stream.synchronize())
    };
    synchronize_unless(hipCooperativeLaunchMultiDeviceNoPreSync)?;
    start(&launches).recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
    Ok(synchronize_unless(hipCooperativeLaunchMultiDeviceNoPostSync)?)
}

#[entry]
pub fn hipLaunchCooperativeKernelMultiDevice(
    hip: &Hip,
    parts: In<hipLaunchParams>,
    count: c_uint,
    flags: c_uint,
) -> Result<()> {
    on_each_device(hip, parts, count, flags, |launches| Ok(Stream::launch_together(launches)?))
}

#[entry]
pub fn hipModuleLaunchCooperativeKernelMultiDevice(
    hip: &Hip,
    parts: In<hipFunctionLaunchParams>,
    count: c_uint,
    flags: c_uint,
) -> Result<()> {
    on_each_device(hip, parts, count, flags, |launches| Ok(Stream::launch_together(launches)?))
}

#[entry]
pub fn hipExtLaunchMultiKernelMultiDevice(
    hip: &Hip,
    parts: In<hipLaunchParams>,
    count: c_uint,
    flags: c_uint,
) -> Result<()> {
    on_each_device(hip, parts, count, flags, |launches| {
        launches.iter().try_for_each(|(stream, launch)| hip.launch(*stream, launch))
    })
}
