//! Launching kernels.

mod configuration;

pub use configuration::*;
use rocclr::{Arguments, Command, Geometry, KernelRef, Launch, Stream};

use crate::prelude::*;
use crate::registry;
use crate::stream::per_thread_twins;

/// A pointer to the value of each argument.
pub type ArgumentList = In<*const u8>;

/// The kernel that a host stub stands for.
#[inline]
pub(crate) fn registered(stub: Address) -> KernelRef<'static> {
    KernelRef::Keyed { key: stub, resolve: registry::kernel }
}

/// The geometry of a grid that is counted in blocks.
#[inline]
pub(crate) fn geometry(blocks: dim3, block: dim3, shared_bytes: usize) -> Result<Geometry> {
    let items = |blocks: u32, block: u32| blocks.checked_mul(block).ok_or(hipErrorInvalidConfiguration);
    let grid = [items(blocks.x, block.x)?, items(blocks.y, block.y)?, items(blocks.z, block.z)?];
    let dynamic_lds = shared_bytes.try_into().unwrap_or(u32::MAX);
    Ok(Geometry { dynamic_lds, ..Geometry::new(grid, [block.x, block.y, block.z]) })
}

impl Hip {
    /// Launches say this of a bad stream.
    #[inline]
    pub(crate) fn launch_stream(&self, stream: StreamHandle) -> Result<Stream> {
        self.stream(stream).recode(hipErrorContextIsDestroyed, hipErrorInvalidValue)
    }

    #[inline]
    pub(crate) fn launch(&self, stream: Stream, launch: &Launch) -> Result<()> {
        stream.submit(Command::Launch(launch)).recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
        if self.launches_block && !stream.is_diverted() {
            stream.synchronize()?;
        }
        Ok(())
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
    // SAFETY: HIP's contract for the list.
    let arguments = unsafe { Arguments::listed(arguments.as_ptr()) };
    hip.launch(stream, &Launch::new(registered(stub), geometry(blocks, block, shared_bytes)?, arguments))
}

per_thread_twins! {
    hipLaunchKernel_spt = hipLaunchKernel(stub: Address, blocks: dim3, block: dim3, arguments: ArgumentList, shared_bytes: usize; stream;);
}
