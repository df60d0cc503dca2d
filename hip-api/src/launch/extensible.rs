//! The launches that take a list of attributes.

use rocclr::Launch;

use super::module::function_launch;
use super::{ArgumentList, blame_shape, geometry, stub_launch};
use crate::module::FunctionHandle;
use crate::prelude::*;

/// Checks the attributes, of which only this one changes a launch.
///
/// # Safety
/// The list must be null or have `count` elements.
unsafe fn is_cooperative(attributes: *const hipLaunchAttribute, count: c_uint) -> Result<bool> {
    if count == 0 {
        return Ok(false);
    }
    ensure(!attributes.is_null(), hipErrorInvalidValue)?;
    let mut cooperative = false;
    for index in 0..count as usize {
        // SAFETY: the caller's contract. Only the members that the id names are read, as the rest may be uninitialised.
        unsafe {
            let attribute = attributes.add(index);
            let value = &raw const (*attribute).__bindgen_anon_1.val;
            match (*attribute).id {
                hipLaunchAttributeCooperative => cooperative = (*value).cooperative != 0,
                // No device that we know groups blocks into clusters.
                hipLaunchAttributeClusterDimension => {
                    ensure(
                        value.cast::<[c_uint; 3]>().read().iter().all(|&size| size <= 1),
                        hipErrorInvalidClusterSize,
                    )?;
                }
                hipLaunchAttributeIgnore
                | hipLaunchAttributeAccessPolicyWindow
                | hipLaunchAttributeSynchronizationPolicy
                | hipLaunchAttributeClusterSchedulingPolicyPreference
                | hipLaunchAttributePriority
                | hipLaunchAttributeMemSyncDomainMap
                | hipLaunchAttributeMemSyncDomain
                | hipLaunchAttributeExtDynDataPrefetch => {}
                _ => return Err(hipErrorInvalidValue.into()),
            }
        }
    }
    Ok(cooperative)
}

#[entry]
pub fn hipLaunchKernelExC(
    hip: &Hip,
    config: In<hipLaunchConfig_t>,
    stub: Address,
    list: ArgumentList,
) -> Result<()> {
    let config = config.optional().ok_or(hipErrorInvalidConfiguration)?;
    // SAFETY: HIP's contract for the list.
    let cooperative = unsafe { is_cooperative(config.attrs, config.numAttrs) }?;
    let stream = hip.launch_stream(StreamHandle(config.stream as usize))?;
    let launch = stub_launch(stub, config.gridDim, config.blockDim, &list, config.dynamicSmemBytes)?;
    let launch = Launch { cooperative, ..launch };
    hip.launch(stream, &launch).map_err(|error| blame_shape(error, &launch.geometry))
}

#[entry]
pub fn hipDrvLaunchKernelEx(
    hip: &Hip,
    config: In<HIP_LAUNCH_CONFIG>,
    function: FunctionHandle,
    list: ArgumentList,
    extra: In<Address>,
) -> Result<()> {
    let config = config.get()?;
    // SAFETY: HIP's contract for the list.
    let cooperative = unsafe { is_cooperative(config.attrs, config.numAttrs) }?;
    let stream = hip.launch_stream(StreamHandle(config.hStream as usize))?;
    let blocks = dim3 { x: config.gridDimX, y: config.gridDimY, z: config.gridDimZ };
    let block = dim3 { x: config.blockDimX, y: config.blockDimY, z: config.blockDimZ };
    let geometry = geometry(blocks, block, config.sharedMemBytes as usize)?;
    hip.launch(stream, &Launch { cooperative, ..function_launch(function, geometry, &list, extra.as_ptr())? })
}
