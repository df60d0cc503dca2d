//! What a kernel tells of itself.

use code_object::{Access, AddressSpace, ValueKind};

use super::Kernel;
use super::launch::required_group;
use crate::device::{Device, group_limit};
use crate::prelude::*;

impl Kernel {
    /// Null will do for the device if the program has only one.
    #[inline(always)]
    fn code_for(&self, device: Handle<Device>) -> Result<&rocclr::Kernel> {
        let context = &self.program.context;
        let position = match self.program.devices.as_slice() {
            [only] if device.is_null() => context.position_of(only)?,
            _ => context.position(&device)?,
        };
        Ok(self.code[position].as_ref().ok_or(CL_INVALID_DEVICE)?)
    }
}

#[inline(always)]
fn largest_group(kernel: &code_object::Kernel) -> usize {
    match required_group(kernel) {
        Some(group) => group.iter().map(|&size| size as usize).product(),
        None => group_limit().min(kernel.max_flat_workgroup_size as usize),
    }
}

fn attributes(kernel: &code_object::Kernel) -> String {
    let sized = |name, size: Option<[u32; 3]>| size.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let attributes = [
        sized("reqd_work_group_size", required_group(kernel)),
        sized("work_group_size_hint", kernel.workgroup_size_hint),
        kernel.vec_type_hint.as_ref().map(|name| format!("vec_type_hint({name})")),
    ];
    attributes.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub fn clGetKernelInfo(kernel: Handle<Kernel>, name: cl_kernel_info) -> Result<Info> {
    let kernel = kernel.get()?;
    Ok(match name {
        CL_KERNEL_FUNCTION_NAME => Info::text(&kernel.model.metadata.name),
        CL_KERNEL_NUM_ARGS => (kernel.parameters.len() as cl_uint).into(),
        CL_KERNEL_REFERENCE_COUNT => kernel.reference_count().into(),
        CL_KERNEL_CONTEXT => kernel.program.context.handle().into(),
        CL_KERNEL_PROGRAM => kernel.program.handle().into(),
        CL_KERNEL_ATTRIBUTES => Info::text(attributes(&kernel.model.metadata)),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

pub fn clGetKernelArgInfo(kernel: Handle<Kernel>, index: cl_uint, name: cl_kernel_arg_info) -> Result<Info> {
    let argument =
        kernel.get()?.model.metadata.explicit_args().nth(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
    let text = |text: &Option<String>| text.as_ref().map(Info::text).ok_or(CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    Ok(match name {
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => match (argument.value_kind, argument.address_space) {
            (ValueKind::Image | ValueKind::Pipe, _) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            (ValueKind::GlobalBuffer, Some(AddressSpace::Constant)) => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            (ValueKind::GlobalBuffer, _) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            (ValueKind::DynamicSharedPointer, _) => CL_KERNEL_ARG_ADDRESS_LOCAL,
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }
        .into(),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => match argument.access {
            Some(Access::ReadOnly) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            Some(Access::WriteOnly) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            Some(Access::ReadWrite) => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            None => CL_KERNEL_ARG_ACCESS_NONE,
        }
        .into(),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let qualifiers = [
                (argument.is_const, CL_KERNEL_ARG_TYPE_CONST),
                (argument.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
                (argument.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
                (argument.is_pipe, CL_KERNEL_ARG_TYPE_PIPE),
            ];
            qualifiers.into_iter().filter_map(|(has, bit)| has.then_some(u64::from(bit))).sum::<u64>().into()
        }
        CL_KERNEL_ARG_TYPE_NAME => text(&argument.type_name)?,
        CL_KERNEL_ARG_NAME => text(&argument.name)?,
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

#[inline(always)]
pub fn clGetKernelWorkGroupInfo(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_work_group_info,
) -> Result<Info> {
    let kernel = kernel.get()?;
    let code = &kernel.code_for(device)?.metadata;
    Ok(match name {
        CL_KERNEL_WORK_GROUP_SIZE => largest_group(code).into(),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            Info::list(required_group(code).unwrap_or_default().map(|size| size as usize))
        }
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => (code.wavefront_size as usize).into(),
        CL_KERNEL_LOCAL_MEM_SIZE => {
            kernel.arguments.get().local_bytes(&kernel.parameters, code.group_segment_fixed_size).into()
        }
        CL_KERNEL_PRIVATE_MEM_SIZE => u64::from(code.private_segment_fixed_size).into(),
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}

/// A sub-group is a wave.
pub fn clGetKernelSubGroupInfo(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: In<usize>,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> Result<()> {
    let code = &kernel.get()?.code_for(device)?.metadata;
    let wave = code.wavefront_size.max(1) as usize;
    let limit = largest_group(code);
    let axes = |bytes: usize| Some(bytes / size_of::<usize>()).filter(|_| matches!(bytes, 8 | 16 | 24));
    // The group's size, or the number of sub-groups.
    let given = || {
        // SAFETY: OpenCL's contract makes the size that of the input.
        let sizes = unsafe { input.list(axes(input_size).ok_or(CL_INVALID_VALUE)?) }?;
        Result::Ok(sizes.iter().copied().fold(1, usize::saturating_mul))
    };
    let info: Info = match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => given()?.min(wave).into(),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => given()?.div_ceil(wave).into(),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let count = given()?;
            let dimensions = axes(room).or(value.is_null().then_some(3)).ok_or(CL_INVALID_VALUE)?;
            let any_size = [count.saturating_mul(wave), 1, 1];
            let group = required_group(code).map_or(any_size, |group| group.map(|size| size as usize));
            let items: usize = group[..dimensions].iter().product();
            let suits = (1..=limit).contains(&items) && items.div_ceil(wave) == count;
            Info::list(if suits { group } else { [0; 3] }.into_iter().take(dimensions))
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => limit.div_ceil(wave).into(),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0usize.into(),
        _ => return Err(CL_INVALID_VALUE.into()),
    };
    // SAFETY: OpenCL's contract gives the value that much room.
    unsafe { info.deliver(room, value, size) }
}
