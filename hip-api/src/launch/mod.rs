//! Launching kernels.

mod configuration;
mod cooperative;
mod extensible;
mod legacy;
mod module;

pub use configuration::*;
pub use cooperative::*;
pub use extensible::*;
pub use legacy::*;
pub use module::*;
use rocclr::{Arguments, Command, Geometry, Launch, Stream};

use crate::event::EventHandle;
use crate::module::kernel_named;
use crate::prelude::*;
use crate::stream::per_thread_twins;

/// A pointer to the value of each argument.
pub type ArgumentList = In<*const u8>;

/// The geometry of a grid that is counted in blocks.
#[inline(always)]
pub(crate) fn geometry(blocks: dim3, block: dim3, shared_bytes: usize) -> Result<Geometry> {
    let items = |blocks: u32, block: u32| blocks.checked_mul(block).ok_or(hipErrorInvalidConfiguration);
    let grid = [items(blocks.x, block.x)?, items(blocks.y, block.y)?, items(blocks.z, block.z)?];
    let dynamic_lds = shared_bytes.try_into().unwrap_or(u32::MAX);
    Ok(Geometry { dynamic_lds, ..Geometry::new(grid, [block.x, block.y, block.z]) })
}

/// Whether no device could run this shape, whatever the kernel.
#[inline(always)]
pub(crate) fn is_impossible(blocks: dim3, block: dim3) -> bool {
    const MOST_THREADS: u64 = 1024;
    let threads = (u64::from(block.x) * u64::from(block.y)).saturating_mul(block.z.into());
    blocks.x == 0 || blocks.y == 0 || blocks.z == 0 || threads > MOST_THREADS
}

/// The launches of the runtime API call an impossible shape a bad configuration.
#[cold]
fn blame_shape(error: HipError, geometry: &Geometry) -> HipError {
    let shape = |[x, y, z]: [u32; 3]| dim3 { x, y, z };
    if error.code == hipErrorInvalidValue && is_impossible(shape(geometry.grid), shape(geometry.group)) {
        return HipError { code: hipErrorInvalidConfiguration, ..error };
    }
    error
}

#[inline(always)]
fn stub_launch(
    stub: Address,
    blocks: dim3,
    block: dim3,
    list: &ArgumentList,
    shared_bytes: usize,
) -> Result<Launch<'_>> {
    // SAFETY: HIP's contract for the list.
    let arguments = unsafe { Arguments::listed(list.as_ptr()) };
    Ok(Launch::new(kernel_named(stub), geometry(blocks, block, shared_bytes)?, arguments))
}

/// The events that an extended launch records before and after its kernel. Either may be null.
struct Timing {
    start: EventHandle,
    stop: EventHandle,
}

impl Hip {
    /// Launches say this of a bad stream.
    #[inline(always)]
    pub(crate) fn launch_stream(&self, stream: StreamHandle) -> Result<Stream> {
        self.stream_or(stream, hipErrorInvalidValue)
    }

    #[inline(always)]
    pub(crate) fn launch(&self, stream: Stream, launch: &Launch) -> Result<()> {
        stream.launch(launch).recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
        if self.launches_block && !stream.is_capturing() {
            stream.synchronize()?;
        }
        Ok(())
    }

    #[inline]
    fn launch_extended(&self, stream: Stream, launch: Launch, timing: Timing, flags: c_uint) -> Result<()> {
        let [start, stop] =
            [timing.start, timing.stop].map(|event| Some(event).filter(|event| !event.is_null()));
        let mut times_packet = stop.is_some() && !stream.is_capturing() && !self.launches_block;
        for event in start.iter().chain(&stop) {
            times_packet &=
                event.suits_packet_of(stream).recode(hipErrorInvalidHandle, hipErrorInvalidValue)?;
        }
        if times_packet {
            // The events get the kernel's own times, with no barrier in between: autotuners rely on that.
            let span = stream.submit_timed(Command::Launch(&launch));
            let span = span.recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
            start.map_or(Ok(()), |start| start.set_recorded(span.start))?;
            return stop.map_or(Ok(()), |stop| stop.set_recorded(span.end));
        }
        start.map_or(Ok(()), |start| start.record_externally(stream))?;
        self.launch(stream, &Launch { unordered: flags & hipExtAnyOrderLaunch != 0, ..launch })?;
        stop.map_or(Ok(()), |stop| stop.record_externally(stream))
    }
}

#[entry]
pub fn hipLaunchKernel(
    hip: &Hip,
    stub: Address,
    blocks: dim3,
    block: dim3,
    arguments: ArgumentList,
    shared_bytes: usize,
    stream: StreamHandle,
) -> Result<()> {
    let stream = hip.launch_stream(stream)?;
    let launch = stub_launch(stub, blocks, block, &arguments, shared_bytes)?;
    hip.launch(stream, &launch).map_err(|error| blame_shape(error, &launch.geometry))
}

#[entry]
pub fn hipExtLaunchKernel(
    hip: &Hip,
    stub: Address,
    blocks: dim3,
    block: dim3,
    arguments: ArgumentList,
    shared_bytes: usize,
    stream: StreamHandle,
    start: EventHandle,
    stop: EventHandle,
    flags: c_uint,
) -> Result<()> {
    let stream = hip.launch_stream(stream)?;
    let launch = stub_launch(stub, blocks, block, &arguments, shared_bytes)?;
    let geometry = launch.geometry;
    hip.launch_extended(stream, launch, Timing { start, stop }, flags)
        .map_err(|error| blame_shape(error, &geometry))
}

per_thread_twins! {
    hipLaunchKernel_spt = hipLaunchKernel(stub: Address, blocks: dim3, block: dim3, arguments: ArgumentList, shared_bytes: usize; stream;);
}
