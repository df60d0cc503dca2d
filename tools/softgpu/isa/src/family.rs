//! The families of chips that share an instruction set, and what sets each apart.

use crate::layout::{self, Layout};

/// A set of families, with a bit for each.
pub(crate) type Families = u8;

/// The names under which the instruction table lists opcodes.
pub(crate) mod sets {
    use super::Families;

    pub const CDNA2: Families = 1 << 0;
    pub const CDNA3: Families = 1 << 1;
    pub const CDNA4: Families = 1 << 2;
    pub const RDNA2: Families = 1 << 3;
    pub const RDNA3: Families = 1 << 4;
    pub const RDNA35: Families = 1 << 5;
    pub const RDNA4: Families = 1 << 6;

    pub const CDNA: Families = CDNA2 | CDNA3 | CDNA4;
    pub const GFX11: Families = RDNA3 | RDNA35;
    pub const RDNA: Families = RDNA2 | GFX11 | RDNA4;
    pub const ALL: Families = CDNA | RDNA;
}

/// The major version, which decides the formats of descriptors and the rules for 16-bit operands and DPP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// What `s_getreg` and `s_setreg` reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareRegister {
    Mode,
    /// SCC is at this bit.
    Status(u8),
    /// Where the wave runs, its exceptions, and settings that only matter to hardware. It is always zero.
    Blank,
    /// So many bits of the cycle counter, from the first.
    Cycles {
        first: u8,
        count: u8,
    },
    /// The top 16 bits of the scratch aperture, and then of the LDS one.
    Apertures,
}

pub struct Family {
    pub name: &'static str,
    /// The first stands for the family in tests.
    pub processors: &'static [&'static str],
    pub generation: Generation,
    pub(crate) member: Families,
    pub(crate) layout: &'static Layout,
    pub hardware_registers: &'static [(u32, HardwareRegister)],
    /// Accumulation registers included.
    pub vector_registers: usize,
    pub has_waves_of_32: bool,
    /// Whether hardware sets scratch up. If not, kernels reach it through a buffer descriptor.
    pub architected_scratch: bool,
    /// Whether a work-item's three ids arrive in `v0`, and not in a register each.
    pub packs_local_ids: bool,
    /// Whether the group's ids and the wave's number arrive in trap temporaries.
    pub ids_in_temporaries: bool,
    pub preloads_arguments: bool,
    /// Whether MODE has the IEEE and DX10 clamp bits. If not, the first is off and the second on.
    pub has_legacy_modes: bool,
    /// Whether `ds_permute` and `ds_bpermute` cross between the halves of a wave of 64.
    pub permutes_whole_wave: bool,
    /// Whether a load into half a register clears the other half, as it does where registers have ECC.
    pub half_loads_clear: bool,
    /// Whether a release is only an `s_waitcnt`, which code also uses to wait for loads.
    pub releases_by_waiting: bool,
    /// Whether 8-bit floats are the "FNUZ" ones, with one zero, one NaN and a bias that is one higher than OCP's.
    pub has_unsigned_zero: bool,
}

use HardwareRegister::{Apertures, Blank, Cycles, Mode, Status};

const CDNA3: Family = Family {
    name: "CDNA3",
    processors: &["gfx942", "gfx9-4-generic"],
    generation: Generation::Gfx9,
    member: sets::CDNA3,
    layout: &layout::GFX940,
    hardware_registers: &[(1, Mode), (2, Status(0)), (3, Blank), (4, Blank), (15, Apertures), (20, Blank)],
    vector_registers: 512,
    has_waves_of_32: false,
    architected_scratch: true,
    packs_local_ids: true,
    ids_in_temporaries: false,
    preloads_arguments: true,
    has_legacy_modes: true,
    permutes_whole_wave: true,
    half_loads_clear: true,
    releases_by_waiting: false,
    has_unsigned_zero: true,
};

const CDNA2: Family = Family {
    name: "CDNA2",
    processors: &["gfx90a"],
    member: sets::CDNA2,
    layout: &layout::GFX90A,
    architected_scratch: false,
    releases_by_waiting: true,
    ..CDNA3
};

const CDNA4: Family =
    Family { name: "CDNA4", processors: &["gfx950"], member: sets::CDNA4, has_unsigned_zero: false, ..CDNA3 };

const RDNA3: Family = Family {
    name: "RDNA3",
    processors: &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic"],
    generation: Generation::Gfx11,
    member: sets::RDNA3,
    layout: &layout::GFX11,
    hardware_registers: &[
        (1, Mode),
        (2, Status(0)),
        (3, Blank),
        (15, Apertures),
        (20, Blank),
        (21, Blank),
        (23, Blank),
        (24, Blank),
        (29, Cycles { first: 0, count: 20 }),
    ],
    vector_registers: 256,
    has_waves_of_32: true,
    architected_scratch: true,
    packs_local_ids: true,
    ids_in_temporaries: false,
    preloads_arguments: false,
    has_legacy_modes: true,
    permutes_whole_wave: false,
    half_loads_clear: false,
    releases_by_waiting: false,
    has_unsigned_zero: false,
};

const RDNA2: Family = Family {
    name: "RDNA2",
    processors: &[
        "gfx1030",
        "gfx1031",
        "gfx1032",
        "gfx1033",
        "gfx1034",
        "gfx1035",
        "gfx1036",
        "gfx10-3-generic",
    ],
    generation: Generation::Gfx10,
    member: sets::RDNA2,
    layout: &layout::GFX10,
    architected_scratch: false,
    packs_local_ids: false,
    ..RDNA3
};

const RDNA35: Family = Family {
    name: "RDNA3.5",
    processors: &["gfx1151", "gfx1150", "gfx1152", "gfx1153"],
    member: sets::RDNA35,
    ..RDNA3
};

const RDNA4: Family = Family {
    name: "RDNA4",
    processors: &["gfx1201", "gfx1200", "gfx12-generic"],
    generation: Generation::Gfx12,
    member: sets::RDNA4,
    layout: &layout::GFX12,
    hardware_registers: &[
        (1, Mode),
        (2, Blank),
        (4, Status(9)),
        (17, Blank),
        (18, Blank),
        (19, Blank),
        (23, Blank),
        (24, Blank),
        (26, Blank),
        (29, Cycles { first: 0, count: 32 }),
        (30, Cycles { first: 32, count: 28 }),
    ],
    ids_in_temporaries: true,
    has_legacy_modes: false,
    permutes_whole_wave: true,
    ..RDNA3
};

pub const FAMILIES: [&Family; 7] = [&CDNA2, &CDNA3, &CDNA4, &RDNA2, &RDNA3, &RDNA35, &RDNA4];

impl Family {
    /// The family whose code is compiled for `processor`, such as `gfx942` or `gfx11-generic`.
    pub fn of(processor: &str) -> Option<&'static Self> {
        FAMILIES.into_iter().find(|family| family.processors.contains(&processor))
    }

    pub fn hardware_register(&self, number: u32) -> Option<HardwareRegister> {
        self.hardware_registers.iter().find(|entry| entry.0 == number).map(|entry| entry.1)
    }
}
