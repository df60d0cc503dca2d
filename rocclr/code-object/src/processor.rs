//! What is known about each processor. One that is missing here still runs code that names it exactly.

pub(crate) struct Processor {
    pub name: &'static str,
    /// `EF_AMDGPU_MACH`, the low byte of the ELF flags.
    pub machine: u8,
    pub generic: Option<&'static str>,
    /// Other processors whose code this one runs, best first. In LLVM's feature tables (`AMDGPU.td`) each has no
    /// instruction or register that this one lacks, and every hardware bug that this one needs worked around.
    pub siblings: &'static [&'static str],
}

const fn row(
    name: &'static str,
    machine: u8,
    generic: Option<&'static str>,
    siblings: &'static [&'static str],
) -> Processor {
    Processor { name, machine, generic, siblings }
}

const GFX9: Option<&str> = Some("gfx9-generic");
const GFX9_4: Option<&str> = Some("gfx9-4-generic");
const GFX10_1: Option<&str> = Some("gfx10-1-generic");
const GFX10_3: Option<&str> = Some("gfx10-3-generic");
const GFX11: Option<&str> = Some("gfx11-generic");
const GFX12: Option<&str> = Some("gfx12-generic");

const VEGA_10: &[&str] = &["gfx900", "gfx902", "gfx909", "gfx90c"];
const RDNA_2: &[&str] = &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"];

const PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, None, &[]),
    row("gfx601", 0x21, None, &[]),
    row("gfx602", 0x3a, None, &[]),
    row("gfx700", 0x22, None, &[]),
    row("gfx701", 0x23, None, &[]),
    row("gfx702", 0x24, None, &[]),
    row("gfx703", 0x25, None, &[]),
    row("gfx704", 0x26, None, &[]),
    row("gfx705", 0x3b, None, &[]),
    row("gfx801", 0x28, None, &[]),
    row("gfx802", 0x29, None, &[]),
    row("gfx803", 0x2a, None, &[]),
    row("gfx805", 0x3c, None, &[]),
    row("gfx810", 0x2b, None, &[]),
    row("gfx900", 0x2c, GFX9, VEGA_10),
    row("gfx902", 0x2d, GFX9, VEGA_10),
    row("gfx904", 0x2e, GFX9, &[]),
    row("gfx906", 0x2f, GFX9, &[]),
    row("gfx908", 0x30, None, &[]),
    row("gfx909", 0x31, GFX9, VEGA_10),
    row("gfx90a", 0x3f, None, &[]),
    row("gfx90c", 0x32, GFX9, VEGA_10),
    row("gfx940", 0x40, GFX9_4, &[]),
    row("gfx941", 0x4b, GFX9_4, &[]),
    row("gfx942", 0x4c, GFX9_4, &[]),
    row("gfx950", 0x4f, GFX9_4, &[]),
    row("gfx1010", 0x33, GFX10_1, &[]),
    row("gfx1011", 0x34, GFX10_1, &["gfx1012", "gfx1010"]),
    row("gfx1012", 0x35, GFX10_1, &["gfx1011", "gfx1010"]),
    row("gfx1013", 0x42, GFX10_1, &["gfx1010"]),
    row("gfx1030", 0x36, GFX10_3, RDNA_2),
    row("gfx1031", 0x37, GFX10_3, RDNA_2),
    row("gfx1032", 0x38, GFX10_3, RDNA_2),
    row("gfx1033", 0x39, GFX10_3, RDNA_2),
    row("gfx1034", 0x3e, GFX10_3, RDNA_2),
    row("gfx1035", 0x3d, GFX10_3, RDNA_2),
    row("gfx1036", 0x45, GFX10_3, RDNA_2),
    // gfx1100 and gfx1101 have half as many registers again; gfx1100 and gfx1102 need a workaround at wave start.
    row("gfx1100", 0x41, GFX11, &["gfx1102"]),
    row("gfx1101", 0x46, GFX11, &["gfx1100", "gfx1102", "gfx1103"]),
    row("gfx1102", 0x47, GFX11, &[]),
    row("gfx1103", 0x44, GFX11, &["gfx1102"]),
    row("gfx1150", 0x43, GFX11, &["gfx1152"]),
    row("gfx1151", 0x4a, GFX11, &["gfx1150", "gfx1152"]),
    row("gfx1152", 0x55, GFX11, &["gfx1150"]),
    row("gfx1153", 0x58, GFX11, &[]),
    row("gfx1200", 0x48, GFX12, &["gfx1201"]),
    row("gfx1201", 0x4e, GFX12, &["gfx1200"]),
    row("gfx1250", 0x49, None, &[]),
    row("gfx9-generic", 0x51, None, &[]),
    row("gfx9-4-generic", 0x5f, None, &[]),
    row("gfx10-1-generic", 0x52, None, &[]),
    row("gfx10-3-generic", 0x53, None, &[]),
    row("gfx11-generic", 0x54, None, &[]),
    row("gfx12-generic", 0x59, None, &[]),
];

impl Processor {
    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    pub fn with_machine(machine: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.machine == machine)
    }
}
