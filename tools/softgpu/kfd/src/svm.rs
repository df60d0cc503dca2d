//! Shared virtual memory: the attributes of the process's own pages, in the driver's terms.

use hsa_sys::*;
use libc::{EFAULT, EINVAL, EPERM};
use softgpu_device::topology::gpu_id;
use softgpu_device::{Agent, Device, PAGE, SvmAttributes};

use crate::abi::Call;
use crate::gpus::gpu_with_id;
use crate::sys::*;
use crate::{Result, require};

/// The device's names for the attributes that give or deny access, in their order.
const ACCESSES: [hsa_amd_svm_attribute_t; 3] = [
    HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE,
    HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE,
    HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS,
];

fn flags_of(range: &SvmAttributes) -> u32 {
    let flag = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
    KFD_IOCTL_SVM_FLAG_HOST_ACCESS
        | flag(!range.coarse, KFD_IOCTL_SVM_FLAG_COHERENT)
        | flag(range.hive_local, KFD_IOCTL_SVM_FLAG_HIVE_LOCAL)
        | flag(range.read_only, KFD_IOCTL_SVM_FLAG_GPU_RO)
        | flag(range.read_mostly, KFD_IOCTL_SVM_FLAG_GPU_READ_MOSTLY)
}

fn set_flags(range: &mut SvmAttributes, flags: u32) {
    range.coarse = flags & KFD_IOCTL_SVM_FLAG_COHERENT == 0;
    range.hive_local = flags & KFD_IOCTL_SVM_FLAG_HIVE_LOCAL != 0;
    range.read_only = flags & KFD_IOCTL_SVM_FLAG_GPU_RO != 0;
    range.read_mostly = flags & KFD_IOCTL_SVM_FLAG_GPU_READ_MOSTLY != 0;
}

pub fn serve(device: &Device, request: &kfd_ioctl_svm_args, call: &Call) -> Result<()> {
    let kfd_ioctl_svm_args { start_addr: address, size, op, nattr, .. } = *request;
    require(device.supports_svm(), EPERM)?;
    require(address != 0 && size != 0 && (address | size).is_multiple_of(PAGE), EINVAL)?;
    let list = call.after::<kfd_ioctl_svm_args, kfd_ioctl_svm_attribute>(nattr)?;
    let attributes = list.read();
    match op {
        KFD_IOCTL_SVM_OP_SET_ATTR => {
            let apply_all =
                |range: &mut _| attributes.iter().try_for_each(|&attribute| apply(device, attribute, range));
            // A trial, so that a bad attribute changes nothing.
            apply_all(&mut SvmAttributes::default())?;
            device.visit_svm(address, size, |range| _ = apply_all(range)).map_err(|_| EFAULT)
        }
        KFD_IOCTL_SVM_OP_GET_ATTR => {
            let mut ranges = Vec::new();
            device.visit_svm(address, size, |range| ranges.push(*range)).map_err(|_| EFAULT)?;
            let answers = attributes.iter().map(|&attribute| answer(device, attribute, &ranges));
            list.write(answers.collect::<Result<Vec<_>>>()?);
            Ok(())
        }
        _ => Err(EINVAL),
    }
}

fn apply(device: &Device, attribute: kfd_ioctl_svm_attribute, range: &mut SvmAttributes) -> Result<()> {
    let kfd_ioctl_svm_attribute { type_: kind, value } = attribute;
    let location = || {
        if value == KFD_IOCTL_SVM_LOCATION_SYSMEM {
            Ok(Agent::Cpu)
        } else {
            gpu_with_id(device, value).map(Agent::Gpu)
        }
    };
    match kind {
        KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => {
            range.preferred = (value != KFD_IOCTL_SVM_LOCATION_UNDEFINED).then(location).transpose()?
        }
        KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => range.prefetched = Some(location()?),
        KFD_IOCTL_SVM_ATTR_ACCESS..=KFD_IOCTL_SVM_ATTR_NO_ACCESS => {
            range.access[gpu_with_id(device, value)?] = ACCESSES[(kind - KFD_IOCTL_SVM_ATTR_ACCESS) as usize]
        }
        KFD_IOCTL_SVM_ATTR_SET_FLAGS => set_flags(range, flags_of(range) | value),
        KFD_IOCTL_SVM_ATTR_CLR_FLAGS => set_flags(range, flags_of(range) & !value),
        KFD_IOCTL_SVM_ATTR_GRANULARITY => range.granularity = value.min(63) as u8,
        _ => return Err(EINVAL),
    }
    Ok(())
}

/// What holds for all parts of a range.
fn answer(
    device: &Device,
    attribute: kfd_ioctl_svm_attribute,
    ranges: &[SvmAttributes],
) -> Result<kfd_ioctl_svm_attribute> {
    let location = |read| {
        let agent: Option<Agent> = SvmAttributes::common(ranges, read).flatten();
        agent.map_or(KFD_IOCTL_SVM_LOCATION_UNDEFINED, |agent| {
            agent.gpu().map_or(KFD_IOCTL_SVM_LOCATION_SYSMEM, gpu_id)
        })
    };
    let value = match attribute.type_ {
        KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => location((|range| range.preferred) as fn(&SvmAttributes) -> _),
        KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => location(|range| range.prefetched),
        KFD_IOCTL_SVM_ATTR_ACCESS..=KFD_IOCTL_SVM_ATTR_NO_ACCESS => {
            let gpu = gpu_with_id(device, attribute.value)?;
            let access = SvmAttributes::common(ranges, |range| range.access[gpu]);
            let kind = (KFD_IOCTL_SVM_ATTR_ACCESS..).zip(ACCESSES).find(|(_, known)| Some(*known) == access);
            return Ok(kfd_ioctl_svm_attribute {
                type_: kind.map_or(KFD_IOCTL_SVM_ATTR_NO_ACCESS, |(kind, _)| kind),
                ..attribute
            });
        }
        KFD_IOCTL_SVM_ATTR_SET_FLAGS => ranges.iter().fold(u32::MAX, |all, range| all & flags_of(range)),
        KFD_IOCTL_SVM_ATTR_CLR_FLAGS => !ranges.iter().fold(0, |any, range| any | flags_of(range)),
        KFD_IOCTL_SVM_ATTR_GRANULARITY => {
            ranges.iter().map(|range| range.granularity.into()).min().unwrap_or(0)
        }
        _ => return Err(EINVAL),
    };
    Ok(kfd_ioctl_svm_attribute { value, ..attribute })
}
