//! CPUs and GPUs, and what they report about themselves.

use std::ffi::CStr;
use std::marker::PhantomData;

use hsa_sys::*;

use super::{Hsa, Result, call, collect, read};

#[derive(Clone, Copy, Debug)]
pub struct Agent {
    pub(super) hsa: &'static Hsa,
    pub(super) raw: hsa_agent_t,
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

/// An agent attribute together with its type, since HSA writes the full width whatever the buffer.
pub struct Attribute<T>(hsa_agent_info_t, PhantomData<T>);

pub mod attribute {
    use super::*;

    macro_rules! attributes {
        ($($name:ident: $type:ty = $id:ident;)*) => {
            $(pub const $name: Attribute<$type> = Attribute($id, PhantomData);)*
        };
    }

    attributes! {
        ASIC_REVISION: u32 = HSA_AMD_AGENT_INFO_ASIC_REVISION;
        AVAILABLE_MEMORY: u64 = HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
        CACHE_LINE_SIZE: u32 = HSA_AMD_AGENT_INFO_CACHELINE_SIZE;
        CACHE_SIZES: [u32; 4] = HSA_AGENT_INFO_CACHE_SIZE;
        CHIP_ID: u32 = HSA_AMD_AGENT_INFO_CHIP_ID;
        CLOCK_MHZ: u32 = HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY;
        COMPUTE_UNITS: u32 = HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT;
        COOPERATIVE_COMPUTE_UNITS: u32 = HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT;
        COOPERATIVE_QUEUES: u8 = HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES;
        DEVICE_TYPE: u32 = HSA_AGENT_INFO_DEVICE;
        DRIVER_NODE: u32 = HSA_AMD_AGENT_INFO_DRIVER_NODE_ID;
        HDP_FLUSH_REGISTERS: [usize; 2] = HSA_AMD_AGENT_INFO_HDP_FLUSH;
        IMAGE_1D: usize = HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS;
        IMAGE_1D_ARRAY: usize = HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS;
        IMAGE_1D_BUFFER: usize = HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS;
        IMAGE_2D: [u32; 4] = HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS;
        IMAGE_2D_ARRAY: [u32; 4] = HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS;
        IMAGE_3D: [u32; 6] = HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS;
        IMAGE_LAYERS: usize = HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS;
        IMAGE_WRITABLE_HANDLES: usize = HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES;
        MAX_GROUP_SIZE: u32 = HSA_AGENT_INFO_WORKGROUP_MAX_SIZE;
        MAX_QUEUES: u32 = HSA_AGENT_INFO_QUEUES_MAX;
        MAX_QUEUE_SIZE: u32 = HSA_AGENT_INFO_QUEUE_MAX_SIZE;
        MEMORY_BUS_WIDTH: u32 = HSA_AMD_AGENT_INFO_MEMORY_WIDTH;
        MEMORY_CLOCK_MHZ: u32 = HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY;
        MEMORY_PROPERTIES: [u8; 8] = HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES;
        PCI_DOMAIN: u32 = HSA_AMD_AGENT_INFO_DOMAIN;
        PCI_LOCATION: u32 = HSA_AMD_AGENT_INFO_BDFID;
        PROFILE: u32 = HSA_AGENT_INFO_PROFILE;
        SCRATCH_LIMIT: u64 = HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT;
        SCRATCH_LIMIT_MAX: u64 = HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX;
        SIMDS_PER_UNIT: u32 = HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU;
        SVM_DIRECT_HOST_ACCESS: u8 = HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS;
        WALL_CLOCK_HZ: u64 = HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY;
        WAVE_SIZE: u32 = HSA_AGENT_INFO_WAVEFRONT_SIZE;
        WAVES_PER_UNIT: u32 = HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU;
        XCCS: u32 = HSA_AMD_AGENT_INFO_NUM_XCC;
    }
}

impl Hsa {
    pub fn agents(&'static self) -> Result<Vec<Agent>> {
        // SAFETY: `collect` passes a callback and its matching data.
        let raw = collect(|each, data| unsafe { call!(self, hsa_iterate_agents(each, data)) })?;
        Ok(raw.into_iter().map(|raw| Agent { hsa: self, raw }).collect())
    }
}

impl Agent {
    pub fn hsa(self) -> &'static Hsa {
        self.hsa
    }

    pub fn get<T: Default>(self, attribute: Attribute<T>) -> Result<T> {
        // SAFETY: an `Attribute<T>` exists only for attributes no wider than `T`, and any bits are a valid `T`.
        read(|value| unsafe { call!(self.hsa, hsa_agent_get_info(self.raw, attribute.0, value)) })
    }

    /// Sets how much scratch a queue keeps between dispatches. Only a GPU that can take scratch back accepts this.
    pub fn set_scratch_limit(self, bytes: usize) -> Result<()> {
        // SAFETY: the call takes no pointer.
        unsafe { call!(self.hsa, hsa_amd_agent_set_async_scratch_limit(self.raw, bytes)) }
    }

    pub fn is_gpu(self) -> Result<bool> {
        self.get(attribute::DEVICE_TYPE).map(|kind| kind == HSA_DEVICE_TYPE_GPU)
    }

    pub fn is_cpu(self) -> Result<bool> {
        self.get(attribute::DEVICE_TYPE).map(|kind| kind == HSA_DEVICE_TYPE_CPU)
    }

    pub fn product_name(self) -> Result<String> {
        self.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)
    }

    /// `GPU-` and 16 hexadecimal digits, or `GPU-XX` for a chip without one.
    pub fn uuid(self) -> Result<String> {
        self.text(HSA_AMD_AGENT_INFO_UUID)
    }

    /// The exact instruction set, such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`; empty for a CPU.
    pub fn isa_name(self) -> Result<String> {
        let hsa = self.hsa;
        // SAFETY: `collect` passes a callback and its matching data.
        let isas = collect(|each, data| unsafe { call!(hsa, hsa_agent_iterate_isas(self.raw, each, data)) })?;
        let Some(&isa) = isas.first() else { return Ok(String::new()) };
        // SAFETY: the length is a u32.
        let length: u32 =
            read(|value| unsafe { call!(hsa, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, value)) })?;
        let mut name = vec![0u8; length as usize + 1];
        // SAFETY: the buffer holds the name whether or not the length counted the NUL.
        unsafe { call!(hsa, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())) }?;
        Ok(until_nul(&name))
    }

    fn text(self, attribute: hsa_agent_info_t) -> Result<String> {
        let mut text = [0u8; 65];
        // SAFETY: HSA's names are at most 64 bytes.
        unsafe { call!(self.hsa, hsa_agent_get_info(self.raw, attribute, text.as_mut_ptr().cast())) }?;
        Ok(until_nul(&text))
    }
}

fn until_nul(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn handles(agents: &[Agent]) -> Vec<hsa_agent_t> {
    agents.iter().map(|agent| agent.raw).collect()
}
