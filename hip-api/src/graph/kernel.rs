//! Kernel nodes.

use std::ptr;
use std::sync::Arc;

use rocclr::Launch;
use rocclr::graph::{KernelLaunch, Operation, Work};

use super::handles::{GraphHandle, NodeHandle};
use super::node::{node_calls, wrong_type};
use crate::launch::{geometry, listed_or_packed};
use crate::module::kernel_named;
use crate::prelude::*;

/// A kernel node's note, once any is set.
#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub window: hipAccessPolicyWindow,
    pub cooperative: c_int,
    pub priority: c_int,
}

// SAFETY: the window's address is never followed.
unsafe impl Send for Attributes {}
// SAFETY: as above.
unsafe impl Sync for Attributes {}

/// The arguments that `hipGraphKernelNodeGetParams` shows. Programs write through the list, and go on using it after
/// they have set it, so it stays in place for as long as the kernel does.
pub(super) struct ArgumentLoan {
    launch: Arc<KernelLaunch>,
    /// Wide, for the arguments' alignment.
    values: Box<[u128]>,
    list: Box<[Address]>,
}

impl ArgumentLoan {
    fn lend(loan: &mut Option<Box<Self>>, launch: &Arc<KernelLaunch>) -> *mut *mut c_void {
        let values = launch.values();
        let arguments = launch.kernel.explicit_arguments();
        if loan.as_ref().is_some_and(|loan| !Arc::ptr_eq(&loan.launch.kernel, &launch.kernel)) {
            *loan = None;
        }
        let loan = loan.get_or_insert_with(|| {
            let values = vec![0; values.len().div_ceil(16)].into();
            let list = vec![0; arguments.len()].into();
            Box::new(Self { launch: launch.clone(), values, list })
        });
        let start = loan.values.as_mut_ptr().cast::<u8>();
        // SAFETY: the space was sized for this kernel's arguments.
        unsafe { ptr::copy_nonoverlapping(values.as_ptr(), start, values.len()) };
        for (entry, (offset, _)) in loan.list.iter_mut().zip(arguments) {
            *entry = start as Address + *offset as usize;
        }
        if arguments.is_empty() { ptr::null_mut() } else { loan.list.as_mut_ptr().cast() }
    }
}

#[inline(always)]
pub(super) fn kernel_work(hip: &Hip, parameters: In<hipKernelNodeParams>) -> Result<Work> {
    let &hipKernelNodeParams { blockDim, extra, func, gridDim, kernelParams, sharedMemBytes } =
        parameters.get()?;
    ensure(!func.is_null(), hipErrorInvalidValue)?;
    // SAFETY: HIP's contract for the lists.
    let arguments = unsafe { listed_or_packed(kernelParams.cast(), extra.cast()) }?;
    let name = kernel_named(func as Address);
    let kernel =
        name.resolve(hip.current_device()).recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
    let launch = Launch::new(name, geometry(gridDim, blockDim, sharedMemBytes as usize)?, arguments);
    Ok(Operation::Kernel(Arc::new(KernelLaunch::new(&launch, kernel)?)).into())
}

node_calls! {
    hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams
        = kernel_work(parameters: In<hipKernelNodeParams>)
}

pub(super) fn blocks_and_block(launch: &KernelLaunch) -> [[u32; 3]; 2] {
    let geometry = &launch.geometry;
    [[0, 1, 2].map(|axis| geometry.divide(axis).0 + u32::from(geometry.divide(axis).1 != 0)), geometry.group]
}

#[entry]
pub fn hipGraphKernelNodeGetParams(node: NodeHandle, out: Out<hipKernelNodeParams>) -> Result<()> {
    out.required()?;
    node.with_work(|work, loan| {
        let Operation::Kernel(launch) = &work.operation else { return Err(wrong_type()) };
        let [gridDim, blockDim] = blocks_and_block(launch).map(|[x, y, z]| dim3 { x, y, z });
        out.set(hipKernelNodeParams {
            blockDim,
            extra: ptr::null_mut(),
            func: launch.key as *mut c_void,
            gridDim,
            kernelParams: ArgumentLoan::lend(loan, launch),
            sharedMemBytes: launch.geometry.dynamic_lds,
        })
    })
}

pub(super) fn attributes(work: &Work) -> Result<Attributes> {
    let Operation::Kernel(launch) = &work.operation else { return Err(wrong_type()) };
    Ok(work
        .note()
        .copied()
        .unwrap_or(Attributes { cooperative: launch.cooperative.into(), ..Attributes::default() }))
}

/// Only the cooperative attribute has an effect. The others are hints that the hardware has no use for.
pub(super) fn with_attributes(mut work: Work, attributes: Attributes) -> Work {
    if let Operation::Kernel(launch) = &mut work.operation
        && launch.cooperative != (attributes.cooperative != 0)
    {
        Arc::make_mut(launch).cooperative ^= true;
    }
    Work { note: Some(Arc::new(attributes)), ..work }
}

fn change_attributes(node: NodeHandle, change: impl FnOnce(&mut Attributes) -> Result<()>) -> Result<()> {
    node.change(|work| {
        let mut attributes = attributes(work)?;
        change(&mut attributes).map(|()| with_attributes(work.clone(), attributes))
    })
}

/// AMD GPUs have no persisting cache, so only an empty window is valid.
fn checked_window(window: hipAccessPolicyWindow) -> Result<hipAccessPolicyWindow> {
    let sound = (0.0..=1.0).contains(&window.hitRatio) && window.missProp != hipAccessPropertyPersisting;
    ensure(sound && window.num_bytes == 0, hipErrorInvalidValue).map(|()| window)
}

#[entry]
pub fn hipGraphKernelNodeSetAttribute(
    node: NodeHandle,
    attribute: hipLaunchAttributeID,
    value: In<hipLaunchAttributeValue>,
) -> Result<()> {
    // Only the member is read, since HIP 6's union is smaller.
    change_attributes(node, |attributes| {
        // SAFETY: the attribute says which member is set.
        unsafe {
            match attribute {
                hipLaunchAttributeAccessPolicyWindow => {
                    attributes.window = checked_window(value.cast().read()?)?
                }
                hipLaunchAttributeCooperative => attributes.cooperative = value.cast().read()?,
                hipLaunchAttributePriority => {
                    attributes.priority = value.cast().read()?;
                    ensure((-1..=1).contains(&attributes.priority), hipErrorInvalidValue)?;
                }
                _ => return Err(hipErrorInvalidValue.into()),
            }
        }
        Ok(())
    })
}

#[entry]
pub fn hipGraphKernelNodeGetAttribute(
    node: NodeHandle,
    attribute: hipLaunchAttributeID,
    out: Out<hipLaunchAttributeValue>,
) -> Result<()> {
    let Attributes { window, cooperative, priority } = attributes(&node.work()?)?;
    // SAFETY: the union has a member of each type.
    unsafe {
        match attribute {
            hipLaunchAttributeAccessPolicyWindow => out.cast().set(window),
            hipLaunchAttributeCooperative => out.cast().set(cooperative),
            hipLaunchAttributePriority => out.cast().set(priority),
            _ => Err(hipErrorInvalidValue.into()),
        }
    }
}

#[entry]
pub fn hipGraphKernelNodeCopyAttributes(from: NodeHandle, to: NodeHandle) -> Result<()> {
    let copied = attributes(&from.work()?)?;
    change_attributes(to, |attributes| {
        *attributes = copied;
        Ok(())
    })
}
