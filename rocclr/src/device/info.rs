//! What a GPU is like.

use code_object::Target;
use platform_pal::hsa::{Agent, attribute, if_known, sys};

use super::{Chip, Pools, Processors};
use crate::error::{Error, ErrorKind, Result};
use crate::settings;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub target: Target,
    pub chip: &'static Chip,
    /// Otherwise `chip` is the row for chips that are newer than the table.
    pub is_known_chip: bool,
    /// Major, minor and stepping: `[9, 0, 10]` for gfx90a.
    pub version: [u32; 3],
    pub product_name: String,
    /// `GPU-` and 16 hexadecimal digits.
    pub uuid: String,
    pub chip_id: u32,
    pub asic_revision: u32,
    pub pci: PciAddress,
    /// Compute units, or from gfx10 on their pairs, the work-group processors.
    pub processors: u32,
    pub processor_map: Processors,
    /// The processors that a cooperative launch may fill.
    pub cooperative_processors: u32,
    pub units_per_processor: u32,
    pub simds_per_processor: u32,
    /// The dies that the processors are spread over.
    pub xccs: u32,
    /// The NUMA node of the nearest CPU.
    pub host_node: u32,
    pub waves_per_processor: u32,
    pub wave_size: u32,
    pub max_group_size: u32,
    pub clock_mhz: u32,
    pub wall_clock_hz: u64,
    pub memory_bytes: usize,
    pub memory_clock_mhz: u32,
    pub memory_bus_width: u32,
    pub lds_bytes: u32,
    /// L1 and L2.
    pub cache_bytes: [u32; 2],
    pub cache_line_bytes: u32,
    /// The CPU can map all of the GPU's memory.
    pub large_bar: bool,
    /// Kernels can use atomics on host memory.
    pub host_atomics: bool,
    pub host_link_is_xgmi: bool,
    pub cooperative: bool,
    /// An APU.
    pub integrated: bool,
    /// The GPU walks the CPU's page tables.
    pub full_profile: bool,
    pub direct_host_access: bool,
    pub hdp_flush_registers: [usize; 2],
    pub images: Option<ImageLimits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// In texels.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageLimits {
    pub width_1d: u32,
    pub width_1d_array: u32,
    pub width_1d_buffer: u32,
    pub size_2d: [u32; 2],
    pub size_2d_array: [u32; 2],
    pub size_3d: [u32; 3],
    pub layers: u32,
}

impl DeviceInfo {
    pub(super) fn query(agent: Agent, pools: &Pools) -> Result<Self> {
        let target: Target = agent.isa_name()?.parse()?;
        let version = version(&target.processor)
            .ok_or_else(|| Error::new(ErrorKind::NotSupported, format_args!("unknown processor {target}")))?;
        let chip = Chip::of(&target).unwrap_or(&Chip::UNKNOWN);
        let units_per_processor = chip.units_per_processor();
        let location = agent.get(attribute::PCI_LOCATION)?;
        let [l1, l2, ..] = agent.get(attribute::CACHE_SIZES)?;
        let properties = if_known(agent.get(attribute::MEMORY_PROPERTIES))?;
        let full_profile = agent.get(attribute::PROFILE)? == sys::HSA_PROFILE_FULL;
        let host_link = if_known(pools.host_fine.link_from(agent))?;
        let processor_map = Processors::new(agent.get(attribute::COMPUTE_UNITS)? / units_per_processor);
        let memory_percent = settings::number("GPU_MAX_HEAP_SIZE").unwrap_or(100).clamp(1, 100);
        Ok(Self {
            is_known_chip: Chip::of(&target).is_some(),
            target,
            chip,
            version,
            product_name: if_known(agent.product_name())?,
            uuid: if_known(agent.uuid())?,
            chip_id: agent.get(attribute::CHIP_ID)?,
            asic_revision: agent.get(attribute::ASIC_REVISION)?,
            pci: PciAddress {
                domain: agent.get(attribute::PCI_DOMAIN)?,
                bus: location >> 8 & 0xff,
                device: location >> 3 & 0x1f,
                function: location & 7,
            },
            processors: processor_map.count(),
            processor_map,
            cooperative_processors: agent.get(attribute::COOPERATIVE_COMPUTE_UNITS)? / units_per_processor,
            units_per_processor,
            xccs: if_known(agent.get(attribute::XCCS))?.max(1),
            host_node: pools.host_fine.owner().get(attribute::DRIVER_NODE)?,
            simds_per_processor: agent.get(attribute::SIMDS_PER_UNIT)? * units_per_processor,
            waves_per_processor: agent.get(attribute::WAVES_PER_UNIT)? * units_per_processor,
            wave_size: agent.get(attribute::WAVE_SIZE)?,
            max_group_size: agent.get(attribute::MAX_GROUP_SIZE)?.min(1024),
            clock_mhz: agent.get(attribute::CLOCK_MHZ)?,
            wall_clock_hz: if_known(agent.get(attribute::WALL_CLOCK_HZ))?,
            memory_bytes: pools.coarse.size()? * memory_percent / 100,
            memory_clock_mhz: agent.get(attribute::MEMORY_CLOCK_MHZ)?,
            memory_bus_width: agent.get(attribute::MEMORY_BUS_WIDTH)?,
            lds_bytes: pools.group.size()? as u32,
            cache_bytes: [l1, l2],
            cache_line_bytes: agent.get(attribute::CACHE_LINE_SIZE)?.max(64),
            large_bar: pools.coarse.is_reachable_by(pools.host_fine.owner())?,
            host_atomics: host_link.is_some_and(|link| link.atomics),
            host_link_is_xgmi: host_link.is_some_and(|link| link.kind == sys::HSA_AMD_LINK_INFO_TYPE_XGMI),
            cooperative: agent.get(attribute::COOPERATIVE_QUEUES)? != 0,
            integrated: full_profile || properties[0] & 1 << sys::HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU != 0,
            full_profile,
            direct_host_access: if_known(agent.get(attribute::SVM_DIRECT_HOST_ACCESS))? != 0,
            hdp_flush_registers: agent.get(attribute::HDP_FLUSH_REGISTERS)?,
            images: ImageLimits::query(agent)?,
        })
    }

    /// The most scratch that one work-item of a kernel can have.
    pub fn max_scratch_bytes(wave_size: u32) -> u32 {
        const BYTES_PER_WAVE: u32 = 8_387_584;
        BYTES_PER_WAVE / wave_size.max(1)
    }
}

impl ImageLimits {
    fn query(agent: Agent) -> Result<Option<Self>> {
        // gfx94x has no images, yet claims the extension.
        if if_known(agent.get(attribute::IMAGE_WRITABLE_HANDLES))? == 0 {
            return Ok(None);
        }
        // The header promises a size_t for each of these. ROCr writes 32 bits.
        let [width, height, ..] = agent.get(attribute::IMAGE_2D)?;
        let [array_width, array_height, ..] = agent.get(attribute::IMAGE_2D_ARRAY)?;
        let [x, y, z, ..] = agent.get(attribute::IMAGE_3D)?;
        Ok(Some(Self {
            width_1d: agent.get(attribute::IMAGE_1D)? as u32,
            width_1d_array: agent.get(attribute::IMAGE_1D_ARRAY)? as u32,
            width_1d_buffer: agent.get(attribute::IMAGE_1D_BUFFER)? as u32,
            size_2d: [width, height],
            size_2d_array: [array_width, array_height],
            size_3d: [x, y, z],
            layers: agent.get(attribute::IMAGE_LAYERS)? as u32,
        }))
    }
}

/// The last two characters of a processor's name are hexadecimal digits.
fn version(processor: &str) -> Option<[u32; 3]> {
    let digits = processor.strip_prefix("gfx")?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let rest = u32::from_str_radix(rest, 16).ok()?;
    Some([major.parse().ok()?, rest >> 4, rest & 15])
}

#[cfg(test)]
mod tests {
    #[test]
    fn processor_names_give_their_versions() {
        assert_eq!(super::version("gfx90a"), Some([9, 0, 10]));
        assert_eq!(super::version("gfx1151"), Some([11, 5, 1]));
        assert_eq!(super::version("gfx11-generic"), None);
    }
}
