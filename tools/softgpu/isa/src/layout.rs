//! Where each generation's encodings keep their fields. Bits count from the first word's lowest.
//!
//! The scalar and vector ALU encodings have hardly changed, so their fields are written in the decoder.

/// The first bit, and the number of bits. A field that a generation lacks has none, and reads as zero.
#[derive(Clone, Copy)]
pub struct Field(pub u32, pub u32);

const NONE: Field = Field(0, 0);

/// A flag holds if any of these bits is set.
pub type Flag = u128;

const NEVER: Flag = 0;

const fn bit(index: u32) -> Flag {
    1 << index
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Vop3,
    Vop3p,
    Vopd,
    Smem,
    Ds,
    Flat,
    Buffer,
    TypedBuffer,
    Image,
    Sample,
}

/// An encoding's leading bits, how many they are, and its length in words.
pub struct Prefix(pub u32, pub u32, pub Encoding, pub u32);

pub struct Layout {
    /// The encodings of two words or more. The first that matches counts.
    pub prefixes: &'static [Prefix],
    /// The operand codes of M0, and of the register that is always zero.
    pub m0: u8,
    pub null: Option<u8>,
    /// The VOP3 opcode of VOP1's first instruction.
    pub promoted_unary: u32,
    pub scalar_memory: ScalarMemory,
    pub shared: Shared,
    pub flat: Flat,
    pub buffer: Buffer,
    pub typed_buffer: Buffer,
    pub image: Image,
    pub sample: Image,
}

/// See [`Caching`](crate::Caching).
#[derive(Clone, Copy)]
pub struct Caching {
    pub returns: Flag,
    pub coherent: Flag,
    pub beyond_group: Flag,
}

/// One bit says it all.
const fn glc(index: u32) -> Caching {
    Caching { returns: bit(index), coherent: bit(index), beyond_group: bit(index) }
}

/// gfx942's two scope bits, of which atomics use the first to ask for the old value.
const fn scope_bits(first: u32, second: u32) -> Caching {
    Caching { returns: bit(first), coherent: bit(first) | bit(second), beyond_group: bit(second) }
}

/// gfx12's two bits of scope, and the temporal hint that follows them.
const fn scope_and_hint(first: u32) -> Caching {
    Caching { returns: bit(first + 2), coherent: bit(first) | bit(first + 1), beyond_group: bit(first + 1) }
}

pub struct ScalarMemory {
    pub opcode: Field,
    pub offset: Field,
    pub caching: Caching,
    /// Where gfx9 says that the offset is a number, and that the register field counts.
    pub offset_flags: Option<[Flag; 2]>,
}

pub struct Shared {
    pub opcode: Field,
    pub gds: Flag,
    pub accumulators: Flag,
}

/// When a scratch instruction adds a vector register to its address.
#[derive(Clone, Copy)]
pub enum ScratchAddress {
    If(Flag),
    /// When the scalar register's field has this value.
    WithoutScalar(u8),
}

pub struct Flat {
    pub opcode: Field,
    pub segment: Field,
    pub offset: Field,
    /// Otherwise the flat segment ignores the offset's top bit.
    pub flat_offset_is_signed: bool,
    pub address: Field,
    pub scalar_address: Field,
    pub scratch_address: ScratchAddress,
    pub data: Field,
    pub destination: Field,
    pub accumulators: Flag,
    pub to_shared: Flag,
    pub caching: Caching,
}

pub struct Buffer {
    /// Its low part, and its high part.
    pub opcode: [Field; 2],
    pub offset: Field,
    pub has_offset: Flag,
    pub has_index: Flag,
    pub address: Field,
    pub data: Field,
    /// A field of five bits counts in fours, as with images.
    pub resource: Field,
    pub scalar_offset: Field,
    pub format: Field,
    /// Opcodes from this one on use the format field.
    pub first_typed: u32,
    pub accumulators: Flag,
    pub to_shared: Flag,
    pub tfe: Flag,
    pub caching: Caching,
}

pub struct Image {
    pub opcode: [Field; 2],
    /// The registers that the encoding names one by one. The last starts a run that holds all the rest.
    pub addresses: &'static [Field],
    /// How many words of further registers follow.
    pub address_words: Field,
    pub data: Field,
    pub resource: Field,
    pub sampler: Field,
    /// gfx9 lacks this field, and has the next flag.
    pub dimension: Field,
    pub layered: Flag,
    pub channels: Field,
    pub unnormalized: Flag,
    pub a16: Flag,
    pub d16: Flag,
    pub accumulators: Flag,
    pub tfe: Flag,
    pub caching: Caching,
}

const DS: Prefix = Prefix(0b110110, 6, Encoding::Ds, 2);
const FLAT: Prefix = Prefix(0b110111, 6, Encoding::Flat, 2);
const MUBUF: Prefix = Prefix(0b111000, 6, Encoding::Buffer, 2);
const MTBUF: Prefix = Prefix(0b111010, 6, Encoding::TypedBuffer, 2);
const MIMG: Prefix = Prefix(0b111100, 6, Encoding::Image, 2);
const RDNA_SMEM: Prefix = Prefix(0b111101, 6, Encoding::Smem, 2);
const RDNA_VOP3: Prefix = Prefix(0b110101, 6, Encoding::Vop3, 2);
const RDNA_VOP3P: Prefix = Prefix(0b11001100, 8, Encoding::Vop3p, 2);
const VOPD: Prefix = Prefix(0b110010, 6, Encoding::Vopd, 2);

const GFX9_BUFFER: Buffer = Buffer {
    opcode: [Field(18, 7), NONE],
    offset: Field(0, 12),
    has_offset: bit(12),
    has_index: bit(13),
    address: Field(32, 8),
    data: Field(40, 8),
    resource: Field(48, 5),
    scalar_offset: Field(56, 8),
    format: Field(19, 7),
    first_typed: u32::MAX,
    accumulators: bit(55),
    to_shared: bit(16),
    tfe: NEVER,
    caching: glc(14),
};

const GFX9_TYPED_BUFFER: Buffer =
    Buffer { opcode: [Field(15, 4), NONE], first_typed: 0, to_shared: NEVER, ..GFX9_BUFFER };

const GFX9_IMAGE: Image = Image {
    opcode: [Field(18, 7), NONE],
    addresses: &[Field(32, 8)],
    address_words: NONE,
    data: Field(40, 8),
    resource: Field(48, 5),
    sampler: Field(53, 5),
    dimension: NONE,
    layered: bit(14),
    channels: Field(8, 4),
    unnormalized: bit(12),
    a16: bit(15),
    d16: bit(63),
    accumulators: bit(16),
    tfe: bit(17),
    caching: glc(13),
};

pub const GFX90A: Layout = Layout {
    prefixes: &[
        Prefix(0b110000, 6, Encoding::Smem, 2),
        Prefix(0b110100111, 9, Encoding::Vop3p, 2),
        Prefix(0b110100, 6, Encoding::Vop3, 2),
        DS,
        FLAT,
        MUBUF,
        MTBUF,
        MIMG,
    ],
    m0: 124,
    null: None,
    promoted_unary: 0x140,
    scalar_memory: ScalarMemory {
        opcode: Field(18, 8),
        offset: Field(32, 21),
        caching: glc(16),
        offset_flags: Some([bit(17), bit(14)]),
    },
    shared: Shared { opcode: Field(17, 8), gds: bit(16), accumulators: bit(25) },
    flat: Flat {
        opcode: Field(18, 7),
        segment: Field(14, 2),
        offset: Field(0, 13),
        flat_offset_is_signed: false,
        address: Field(32, 8),
        scalar_address: Field(48, 7),
        scratch_address: ScratchAddress::WithoutScalar(127),
        data: Field(40, 8),
        destination: Field(56, 8),
        accumulators: bit(55),
        to_shared: bit(13),
        caching: glc(16),
    },
    buffer: GFX9_BUFFER,
    typed_buffer: GFX9_TYPED_BUFFER,
    image: GFX9_IMAGE,
    sample: GFX9_IMAGE,
};

pub const GFX940: Layout = Layout {
    flat: Flat {
        scratch_address: ScratchAddress::If(bit(13)),
        to_shared: NEVER,
        caching: scope_bits(16, 25),
        ..GFX90A.flat
    },
    buffer: Buffer { caching: scope_bits(14, 15), ..GFX9_BUFFER },
    typed_buffer: Buffer { caching: scope_bits(14, 53), ..GFX9_TYPED_BUFFER },
    ..GFX90A
};

const GFX10_BUFFER: Buffer =
    Buffer { opcode: [Field(18, 8), NONE], accumulators: NEVER, tfe: bit(55), ..GFX9_BUFFER };

const GFX10_IMAGE: Image = Image {
    opcode: [Field(18, 7), Field(0, 1)],
    address_words: Field(1, 2),
    dimension: Field(3, 3),
    layered: NEVER,
    a16: bit(62),
    accumulators: NEVER,
    tfe: bit(16) | bit(17),
    ..GFX9_IMAGE
};

pub const GFX10: Layout = Layout {
    prefixes: &[RDNA_SMEM, RDNA_VOP3, RDNA_VOP3P, DS, FLAT, MUBUF, MTBUF, MIMG],
    m0: 124,
    null: Some(125),
    promoted_unary: 0x180,
    scalar_memory: ScalarMemory { offset_flags: None, ..GFX90A.scalar_memory },
    shared: Shared { opcode: Field(18, 8), gds: bit(17), accumulators: NEVER },
    flat: Flat {
        offset: Field(0, 12),
        scratch_address: ScratchAddress::WithoutScalar(125),
        accumulators: NEVER,
        ..GFX90A.flat
    },
    buffer: GFX10_BUFFER,
    typed_buffer: Buffer {
        opcode: [Field(16, 3), Field(53, 1)],
        first_typed: 0,
        to_shared: NEVER,
        ..GFX10_BUFFER
    },
    image: GFX10_IMAGE,
    sample: GFX10_IMAGE,
};

const GFX11_BUFFER: Buffer =
    Buffer { has_offset: bit(54), has_index: bit(55), to_shared: NEVER, tfe: bit(53), ..GFX10_BUFFER };

const GFX11_IMAGE: Image = Image {
    opcode: [Field(18, 8), NONE],
    address_words: Field(0, 1),
    sampler: Field(58, 5),
    dimension: Field(2, 3),
    unnormalized: bit(7),
    a16: bit(16),
    d16: bit(17),
    tfe: bit(53) | bit(54),
    caching: glc(14),
    ..GFX10_IMAGE
};

pub const GFX11: Layout = Layout {
    prefixes: &[RDNA_SMEM, RDNA_VOP3, RDNA_VOP3P, VOPD, DS, FLAT, MUBUF, MTBUF, MIMG],
    m0: 125,
    null: Some(124),
    scalar_memory: ScalarMemory { caching: glc(14), ..GFX10.scalar_memory },
    flat: Flat {
        segment: Field(16, 2),
        offset: Field(0, 13),
        scratch_address: ScratchAddress::If(bit(55)),
        to_shared: NEVER,
        caching: glc(14),
        ..GFX10.flat
    },
    buffer: GFX11_BUFFER,
    typed_buffer: Buffer { opcode: [Field(15, 4), NONE], first_typed: 0, ..GFX11_BUFFER },
    image: GFX11_IMAGE,
    sample: GFX11_IMAGE,
    ..GFX10
};

const GFX12_BUFFER: Buffer = Buffer {
    opcode: [Field(14, 8), NONE],
    offset: Field(72, 24),
    has_offset: bit(62),
    has_index: bit(63),
    address: Field(64, 8),
    data: Field(32, 8),
    resource: Field(41, 7),
    scalar_offset: Field(0, 7),
    format: Field(55, 7),
    first_typed: 128,
    accumulators: NEVER,
    to_shared: NEVER,
    tfe: bit(22),
    caching: scope_and_hint(50),
};

const GFX12_IMAGE: Image = Image {
    opcode: [Field(14, 8), NONE],
    addresses: &[Field(64, 8), Field(72, 8), Field(80, 8), Field(88, 8), Field(56, 8)],
    address_words: NONE,
    data: Field(32, 8),
    resource: Field(41, 7),
    sampler: NONE,
    dimension: Field(0, 3),
    layered: NEVER,
    channels: Field(22, 4),
    unnormalized: NEVER,
    a16: bit(6),
    d16: bit(5),
    accumulators: NEVER,
    tfe: bit(55),
    caching: scope_and_hint(50),
};

pub const GFX12: Layout = Layout {
    prefixes: &[
        RDNA_SMEM,
        RDNA_VOP3,
        RDNA_VOP3P,
        VOPD,
        DS,
        Prefix(0b111011, 6, Encoding::Flat, 3),
        Prefix(0b110001, 6, Encoding::Buffer, 3),
        Prefix(0b110100, 6, Encoding::Image, 3),
        Prefix(0b111001, 6, Encoding::Sample, 3),
    ],
    scalar_memory: ScalarMemory {
        opcode: Field(13, 6),
        offset: Field(32, 24),
        caching: scope_and_hint(21),
        offset_flags: None,
    },
    shared: Shared { gds: NEVER, ..GFX11.shared },
    flat: Flat {
        opcode: Field(14, 8),
        segment: Field(24, 2),
        offset: Field(72, 24),
        flat_offset_is_signed: true,
        address: Field(64, 8),
        scalar_address: Field(0, 7),
        scratch_address: ScratchAddress::If(bit(49)),
        data: Field(55, 8),
        destination: Field(32, 8),
        accumulators: NEVER,
        to_shared: NEVER,
        caching: scope_and_hint(50),
    },
    buffer: GFX12_BUFFER,
    typed_buffer: GFX12_BUFFER,
    image: GFX12_IMAGE,
    sample: Image {
        addresses: &[Field(64, 8), Field(72, 8), Field(80, 8), Field(88, 8)],
        sampler: Field(55, 7),
        unnormalized: bit(13),
        tfe: bit(3) | bit(40),
        ..GFX12_IMAGE
    },
    ..GFX11
};
