//! The cards that the driver can pose as. Their figures are the published ones; none was read from a real card.

pub struct Chip {
    pub target: &'static str,
    pub name: &'static std::ffi::CStr,
    /// Major, minor and stepping, two decimal digits each.
    pub version: u32,
    pub device_id: u32,
    pub family: u32,
    /// `None` for as many as the engine has.
    pub compute_units: Option<u32>,
    /// Shader arrays in all, and in each shader engine.
    pub arrays: [u32; 2],
    pub dies: u32,
    /// For the host's link, and for XGMI.
    pub sdma_engines: [u32; 2],
    /// KiB at each level.
    pub caches: &'static [u32],
    pub memory_bits: u32,
    pub memory_mhz: u32,
    /// The register from which the address library derives the layout of tiled images.
    pub address_config: u32,
}

/// The first is the only one whose code the engines execute.
#[rustfmt::skip]
pub const CHIPS: [Chip; 5] = [
    Chip { target: "gfx1100", name: c"Software GPU (CPU)", version: 11_00_00, device_id: 0x744c, family: 145, compute_units: None,
           arrays: [1, 1], dies: 1, sdma_engines: [2, 0], caches: &[32, 6 << 10, 96 << 10], memory_bits: 384, memory_mhz: 1249, address_config: 0x545 },
    Chip { target: "gfx90a", name: c"Software GPU (as Instinct MI210)", version: 9_00_10, device_id: 0x740f, family: 141, compute_units: Some(104),
           arrays: [8, 1], dies: 1, sdma_engines: [2, 3], caches: &[16, 8 << 10], memory_bits: 4096, memory_mhz: 1600, address_config: 0x2a11_4042 },
    Chip { target: "gfx942", name: c"Software GPU (as Instinct MI300X)", version: 9_04_02, device_id: 0x74a1, family: 141, compute_units: Some(304),
           arrays: [32, 1], dies: 8, sdma_engines: [2, 14], caches: &[32, 4 << 10, 256 << 10], memory_bits: 8192, memory_mhz: 1300, address_config: 0x2a11_4042 },
    Chip { target: "gfx1030", name: c"Software GPU (as Radeon RX 6900 XT)", version: 10_03_00, device_id: 0x73bf, family: 143, compute_units: Some(80),
           arrays: [8, 2], dies: 1, sdma_engines: [2, 0], caches: &[16, 4 << 10, 128 << 10], memory_bits: 256, memory_mhz: 1000, address_config: 0x444 },
    Chip { target: "gfx1201", name: c"Software GPU (as Radeon RX 9070 XT)", version: 12_00_01, device_id: 0x7550, family: 152, compute_units: Some(64),
           arrays: [8, 2], dies: 1, sdma_engines: [2, 0], caches: &[32, 8 << 10, 64 << 10], memory_bits: 256, memory_mhz: 1258, address_config: 0x545 },
];

impl Chip {
    /// The one that `SOFTGPU_TARGET` names.
    pub fn from_environment() -> Result<&'static Self, String> {
        let Some(target) = std::env::var_os("SOFTGPU_TARGET").filter(|target| !target.is_empty()) else {
            return Ok(&CHIPS[0]);
        };
        CHIPS.iter().find(|chip| target == chip.target).ok_or_else(|| {
            let known = CHIPS.map(|chip| chip.target).join(", ");
            format!("SOFTGPU_TARGET is {target:?}, but must be one of {known}")
        })
    }

    pub fn major(&self) -> u32 {
        self.version / 10_000
    }

    /// These have waves of 64 lanes, four SIMDs in a compute unit, ECC and XNACK.
    pub fn is_instinct(&self) -> bool {
        self.major() == 9
    }
}
