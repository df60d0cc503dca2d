//! What HSA knows about an address, whoever allocated it.

use std::ops::Range;
use std::{ptr, slice};

use hsa_sys::*;

use super::{Agent, Grain, Hsa, call};

#[derive(Debug)]
pub struct PointerInfo {
    /// Of a mapping, HSA knows only the reservation around it.
    pub range: Range<usize>,
    /// Unknown for a mapping.
    pub owner: Option<Agent>,
    /// Memory from the extended-scope pool is only reported as fine.
    pub grain: Grain,
    /// The agents that the address is open to.
    pub accessors: Vec<Agent>,
}

impl Hsa {
    /// `None` for the program's own pages, locked or not: any thread may lock those for the length of a copy.
    pub fn pointer_info(&'static self, address: usize) -> Option<PointerInfo> {
        let size = size_of::<hsa_amd_pointer_info_t>() as u32;
        let mut info = hsa_amd_pointer_info_t { size, ..Default::default() };
        let mut count = 0;
        let mut list = ptr::null_mut();
        // SAFETY: the address is not followed, the outputs are writable, and `info` states its size.
        unsafe {
            call!(
                self,
                hsa_amd_pointer_info(address as _, &mut info, Some(libc::malloc), &mut count, &mut list)
            )
        }
        .ok()?;
        let mut accessors = Vec::new();
        if !list.is_null() {
            // SAFETY: the list came from `malloc`, has `count` agents, and is ours.
            unsafe {
                accessors.extend(
                    slice::from_raw_parts(list, count as usize).iter().map(|&raw| Agent { hsa: self, raw }),
                );
                libc::free(list.cast());
            }
        }
        let start = info.agentBaseAddress as usize;
        let range = start..start + info.sizeInBytes;
        match info.type_ {
            HSA_EXT_POINTER_TYPE_UNKNOWN | HSA_EXT_POINTER_TYPE_LOCKED => None,
            _ if !range.contains(&address) => None,
            HSA_EXT_POINTER_TYPE_HSA | HSA_EXT_POINTER_TYPE_GRAPHICS | HSA_EXT_POINTER_TYPE_IPC => {
                let owner =
                    (info.agentOwner.handle != 0).then_some(Agent { hsa: self, raw: info.agentOwner });
                Some(PointerInfo { range, owner, grain: grain_of(info.global_flags), accessors })
            }
            _ => Some(PointerInfo {
                range,
                owner: None,
                grain: Grain::Coarse,
                accessors: self.mapping_accessors(address),
            }),
        }
    }

    fn mapping_accessors(&'static self, address: usize) -> Vec<Agent> {
        let has_access = |agent: &Agent| {
            let mut permission = HSA_ACCESS_PERMISSION_NONE;
            // SAFETY: the address is not followed, and `permission` is writable.
            let answer =
                unsafe { call!(self, hsa_amd_vmem_get_access(address as _, &mut permission, agent.raw)) };
            answer.is_ok() && permission != HSA_ACCESS_PERMISSION_NONE
        };
        self.agents().into_iter().flatten().filter(has_access).collect()
    }
}

/// Here ROCr uses the flag of the kernarg pool for any memory that was allocated as uncached.
fn grain_of(flags: u32) -> Grain {
    if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0 {
        Grain::Uncached
    } else if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0 {
        Grain::Coarse
    } else {
        Grain::Fine
    }
}
