//! Shared virtual memory: the attributes of the process's own pages, in the driver's terms.

use hsa_sys::*;
use libc::{EFAULT, EINVAL, EPERM};
use softgpu_device::topology::gpu_id;
use softgpu_device::{Agent, PAGE, SvmAttributes};

use crate::abi::{Call, Svm, SvmAttribute};
use crate::driver::Driver;
use crate::{Result, require};

const SET: u32 = 0;
const GET: u32 = 1;

const PREFERRED_LOCATION: u32 = 0;
const PREFETCH_LOCATION: u32 = 1;
const ACCESS: u32 = 2;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

/// The device's names for the attributes from `ACCESS` to `NO_ACCESS`.
const ACCESSES: [hsa_amd_svm_attribute_t; 3] = [
    HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE,
    HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE,
    HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS,
];

const NOWHERE: u32 = u32::MAX;

const HOST_ACCESS: u32 = 0x01;
const COHERENT: u32 = 0x02;
const HIVE_LOCAL: u32 = 0x04;
const READ_ONLY: u32 = 0x08;
const READ_MOSTLY: u32 = 0x20;

fn flags_of(range: &SvmAttributes) -> u32 {
    let flags = [
        (!range.coarse, COHERENT),
        (range.hive_local, HIVE_LOCAL),
        (range.read_only, READ_ONLY),
        (range.read_mostly, READ_MOSTLY),
    ];
    flags.iter().filter(|flag| flag.0).fold(HOST_ACCESS, |all, flag| all | flag.1)
}

fn set_flags(range: &mut SvmAttributes, flags: u32) {
    range.coarse = flags & COHERENT == 0;
    [range.hive_local, range.read_only, range.read_mostly] =
        [HIVE_LOCAL, READ_ONLY, READ_MOSTLY].map(|bit| flags & bit != 0);
}

impl Driver {
    pub fn serve_svm(&self, request: &Svm, call: &Call) -> Result<()> {
        let Svm { address, size, operation, count } = *request;
        require(self.device.supports_svm(), EPERM)?;
        require(address != 0 && size != 0 && (address | size).is_multiple_of(PAGE), EINVAL)?;
        require(size_of::<Svm>() + count as usize * size_of::<SvmAttribute>() <= call.size(), EINVAL)?;
        let list = call.after::<Svm, SvmAttribute>();
        let attributes = list.read(count)?;
        match operation {
            SET => {
                let apply_all = |range: &mut _| attributes.iter().try_for_each(|&it| self.apply(it, range));
                // A trial, so that a bad attribute changes nothing.
                apply_all(&mut SvmAttributes::default())?;
                self.device.visit_svm(address, size, |range| _ = apply_all(range)).map_err(|_| EFAULT)
            }
            GET => {
                let mut ranges = Vec::new();
                self.device.visit_svm(address, size, |range| ranges.push(*range)).map_err(|_| EFAULT)?;
                list.write(
                    &attributes.iter().map(|&it| self.answer(it, &ranges)).collect::<Result<Vec<_>>>()?,
                )
            }
            _ => Err(EINVAL),
        }
    }

    fn apply(&self, SvmAttribute { kind, value }: SvmAttribute, range: &mut SvmAttributes) -> Result<()> {
        let location = || if value == 0 { Ok(Agent::Cpu) } else { self.gpu(value).map(Agent::Gpu) };
        match kind {
            PREFERRED_LOCATION => range.preferred = (value != NOWHERE).then(location).transpose()?,
            PREFETCH_LOCATION => range.prefetched = Some(location()?),
            ACCESS..=NO_ACCESS => range.access[self.gpu(value)?] = ACCESSES[(kind - ACCESS) as usize],
            SET_FLAGS => set_flags(range, flags_of(range) | value),
            CLEAR_FLAGS => set_flags(range, flags_of(range) & !value),
            GRANULARITY => range.granularity = value.min(63) as u8,
            _ => return Err(EINVAL),
        }
        Ok(())
    }

    /// What holds for all parts of a range.
    fn answer(&self, attribute: SvmAttribute, ranges: &[SvmAttributes]) -> Result<SvmAttribute> {
        let location = |read| {
            let agent: Option<Agent> = SvmAttributes::common(ranges, read).flatten();
            agent.map_or(NOWHERE, |agent| agent.gpu().map_or(0, gpu_id))
        };
        let value = match attribute.kind {
            PREFERRED_LOCATION => location((|range| range.preferred) as fn(&SvmAttributes) -> _),
            PREFETCH_LOCATION => location(|range| range.prefetched),
            ACCESS..=NO_ACCESS => {
                let gpu = self.gpu(attribute.value)?;
                let access = SvmAttributes::common(ranges, |range| range.access[gpu]);
                let kind = (ACCESS..).zip(ACCESSES).find(|(_, known)| Some(*known) == access);
                return Ok(SvmAttribute { kind: kind.map_or(NO_ACCESS, |found| found.0), ..attribute });
            }
            SET_FLAGS => ranges.iter().fold(u32::MAX, |all, range| all & flags_of(range)),
            CLEAR_FLAGS => !ranges.iter().fold(0, |any, range| any | flags_of(range)),
            GRANULARITY => ranges.iter().map(|range| range.granularity.into()).min().unwrap_or(0),
            _ => return Err(EINVAL),
        };
        Ok(SvmAttribute { value, ..attribute })
    }
}
