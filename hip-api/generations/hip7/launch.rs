//! Launches, and their extensible forms.

use std::ffi::{c_int, c_uint};
use std::ptr::null_mut;

use hip_sys::*;

use crate::hip6::{Pointer, Status, answer, call};
use crate::{Out, Result, check, entry, library, list, require, set};

const MOST_THREADS_PER_BLOCK: u32 = 1024;

/// An impossible shape is a bad configuration, and no longer a bad value.
fn launch_status(status: Status, grid: dim3, block: dim3) -> Status {
    let threads = |shape: dim3| shape.x.saturating_mul(shape.y).saturating_mul(shape.z);
    let impossible = || threads(grid) == 0 || threads(block) > MOST_THREADS_PER_BLOCK;
    if status == hipErrorInvalidValue && impossible() { answer(hipErrorInvalidConfiguration) } else { status }
}

pub unsafe extern "C" fn hipLaunchKernel(
    kernel: Pointer,
    grid: dim3,
    block: dim3,
    arguments: Pointer,
    shared: usize,
    stream: Pointer,
) -> Status {
    // SAFETY: see the crate.
    unsafe { LaunchConfig { grid, block, shared, stream }.launch(kernel, arguments, false) }
}

pub unsafe extern "C" fn hipLaunchKernel_spt(
    kernel: Pointer,
    grid: dim3,
    block: dim3,
    arguments: Pointer,
    shared: usize,
    stream: Pointer,
) -> Status {
    /// The two handles below it name the default stream.
    const PER_THREAD: usize = 2;
    let stream = stream.map_addr(|handle| handle.max(PER_THREAD));
    // SAFETY: see the crate.
    unsafe { hipLaunchKernel(kernel, grid, block, arguments, shared, stream) }
}

pub unsafe extern "C" fn hipExtLaunchKernel(
    kernel: Pointer,
    grid: dim3,
    block: dim3,
    arguments: Pointer,
    shared: usize,
    stream: Pointer,
    start: Pointer,
    stop: Pointer,
    flags: c_int,
) -> Status {
    // SAFETY: see the crate.
    let status = unsafe {
        call!(hipExtLaunchKernel(kernel, grid, block, arguments, shared, stream, start, stop, flags))
    };
    launch_status(status, grid, block)
}

/// The start of `hipLaunchConfig_t`. `HIP_LAUNCH_CONFIG` differs only in its 32-bit size of shared memory.
#[repr(C)]
#[derive(Clone, Copy)]
struct LaunchConfig<Size> {
    grid: dim3,
    block: dim3,
    shared: Size,
    stream: Pointer,
}

#[repr(C)]
pub struct ExtensibleConfig<Size> {
    launch: LaunchConfig<Size>,
    attributes: *const LaunchAttribute,
    attribute_count: c_uint,
}

#[repr(C, align(8))]
struct LaunchAttribute {
    id: c_uint,
    padding: c_uint,
    value: [c_int; 16],
}

impl<Size> ExtensibleConfig<Size> {
    /// The other attributes of HIP 7.2 are hints.
    unsafe fn is_cooperative(&self) -> Result<bool> {
        /// An unused entry, the access policy, the synchronisation policy, the priority, and the two for memory domains.
        const HINTS: [c_uint; 6] = [0, 1, 3, 8, 9, 10];
        // SAFETY: see the crate.
        let attributes = unsafe { list(self.attributes, self.attribute_count as usize) }?;
        let (cooperative, others): (Vec<_>, Vec<_>) =
            attributes.iter().partition(|attribute| attribute.id == hipLaunchAttributeCooperative);
        require(others.iter().all(|attribute| HINTS.contains(&attribute.id)))?;
        Ok(cooperative.last().is_some_and(|attribute| attribute.value[0] != 0))
    }
}

impl LaunchConfig<usize> {
    /// `kernel` is a host stub, or a library's kernel.
    #[inline]
    unsafe fn launch(self, kernel: Pointer, arguments: Pointer, cooperative: bool) -> Status {
        let Self { grid, block, shared, stream } = self;
        let narrow = || shared.try_into().unwrap_or(c_uint::MAX);
        // SAFETY: see the crate.
        let status = unsafe {
            if library::owner_of(kernel).is_some() {
                LaunchConfig { grid, block, shared: narrow(), stream }.launch(
                    kernel,
                    arguments,
                    null_mut(),
                    cooperative,
                )
            } else if cooperative {
                call!(hipLaunchCooperativeKernel(kernel, grid, block, arguments, narrow(), stream))
            } else {
                call!(hipLaunchKernel(kernel, grid, block, arguments, shared, stream))
            }
        };
        launch_status(status, grid, block)
    }
}

impl LaunchConfig<c_uint> {
    unsafe fn launch(
        self,
        function: Pointer,
        arguments: Pointer,
        extra: Pointer,
        cooperative: bool,
    ) -> Status {
        let Self { grid: dim3 { x, y, z }, block, shared, stream } = self;
        // SAFETY: see the crate.
        unsafe {
            if cooperative {
                call!(hipModuleLaunchCooperativeKernel(
                    function, x, y, z, block.x, block.y, block.z, shared, stream, arguments
                ))
            } else {
                call!(hipModuleLaunchKernel(
                    function, x, y, z, block.x, block.y, block.z, shared, stream, arguments, extra
                ))
            }
        }
    }
}

pub unsafe extern "C" fn hipLaunchKernelExC(
    config: Option<&ExtensibleConfig<usize>>,
    kernel: Pointer,
    arguments: Pointer,
) -> Status {
    entry(|| {
        let config = config.ok_or(hipErrorInvalidConfiguration)?;
        // SAFETY: see the crate.
        check(unsafe { config.launch.launch(kernel, arguments, config.is_cooperative()?) })
    })
}

pub unsafe extern "C" fn hipDrvLaunchKernelEx(
    config: Option<&ExtensibleConfig<c_uint>>,
    function: Pointer,
    arguments: Pointer,
    extra: Pointer,
) -> Status {
    entry(|| {
        let config = config.ok_or(hipErrorInvalidValue)?;
        // SAFETY: see the crate.
        check(unsafe { config.launch.launch(function, arguments, extra, config.is_cooperative()?) })
    })
}

/// The most dynamic shared memory with which `blocks` blocks still fit on a multiprocessor; 0 if they never do.
pub unsafe extern "C" fn hipOccupancyAvailableDynamicSMemPerBlock(
    out: Out<usize>,
    kernel: Pointer,
    blocks: c_int,
    block_size: c_int,
) -> Status {
    entry(|| {
        require(out.is_some() && blocks > 0 && block_size > 0)?;
        let mut attributes = hipFuncAttributes::default();
        // SAFETY: the output is writable, and the kernel is only looked up.
        check(unsafe { call!(hipFuncGetAttributes(&raw mut attributes, kernel)) })?;
        let (mut fits, mut too_much) = (0, attributes.maxDynamicSharedSizeBytes as usize + 1);
        while too_much - fits > 1 {
            let (size, mut resident) = (fits.midpoint(too_much), 0 as c_int);
            // SAFETY: as above.
            check(unsafe {
                call!(hipOccupancyMaxActiveBlocksPerMultiprocessor(
                    &raw mut resident,
                    kernel,
                    block_size,
                    size
                ))
            })?;
            *(if resident >= blocks { &mut fits } else { &mut too_much }) = size;
        }
        set(out, fits)
    })
}
