//! Decoded instructions. Encodings of one operation decode alike: implied operands are spelled out.

use crate::Opcode;

/// Scalar register numbers with a role.
pub const VCC: u8 = 106;
pub const NULL: u8 = 124;
pub const M0: u8 = 125;
pub const EXEC: u8 = 126;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// The first of as many registers as the operand needs.
    Scalar(u8),
    Vector(u8),
    Integer(i8),
    /// An inline constant, which takes the operand's precision.
    Float(f64),
    Literal(u32),
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    Scc,
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    pub opcode: &'static Opcode,
    /// In bytes.
    pub size: u32,
    pub fields: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fields {
    /// SOP1, SOP2, SOPC and SOPK.
    Scalar(Scalar),
    /// SOPP, with its immediate.
    Control(u16),
    ScalarMemory(ScalarMemory),
    /// VOP1, VOP2, VOPC and VOP3.
    Vector(Vector),
    /// VOP3P.
    Packed(Vector),
    /// VOPD: both halves read their sources before either writes.
    Dual(Vector, &'static Opcode, Vector),
    Shared(Shared),
    Flat(Flat),
    Buffer(Buffer),
    Image(Image),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    pub destination: Option<u8>,
    /// In SOPK, the register and then the extended immediate as a literal.
    pub sources: [Operand; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarMemory {
    pub data: u8,
    pub base: u8,
    pub scalar_offset: u8,
    pub offset: i32,
    pub glc: bool,
}

/// Each modifier has one bit for each source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    pub destination: Operand,
    /// Where a comparison or a carry goes.
    pub mask_destination: Option<u8>,
    pub sources: [Operand; 3],
    pub negate: u8,
    /// In packed math, this negates the high halves.
    pub absolute: u8,
    /// Takes the high half of a 16-bit operand; bit 3 is for the destination.
    pub select: u8,
    /// In packed math, the same for the result's high half.
    pub select_high: u8,
    pub clamp: bool,
    /// 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    pub output_scale: u8,
    pub dpp: Option<Dpp>,
}

/// The first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dpp {
    Row {
        control: u16,
        row_mask: u8,
        bank_mask: u8,
        bound_control: bool,
        fetch_inactive: bool,
    },
    /// Three bits for each lane of eight.
    Eight {
        selectors: u32,
        fetch_inactive: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shared {
    pub destination: u8,
    pub address: u8,
    pub data: [u8; 2],
    /// Instructions with two addresses hold an offset in each byte.
    pub offset: u16,
    pub gds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    Flat,
    Scratch,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flat {
    pub segment: Segment,
    pub destination: u8,
    pub address: Option<u8>,
    pub scalar_address: Option<u8>,
    pub data: u8,
    pub offset: i32,
    pub glc: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    pub data: u8,
    pub index: Option<u8>,
    pub vector_offset: Option<u8>,
    pub resource: u8,
    pub scalar_offset: Operand,
    pub offset: u16,
    /// MTBUF's format, which overrides the descriptor's.
    pub format: Option<u8>,
    pub glc: bool,
    pub tfe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub data: u8,
    pub address: [u8; 5],
    pub resource: u8,
    pub sampler: u8,
    /// 1D, 2D, 3D, cube, 1D array, 2D array, then the multisampled two.
    pub dimension: u8,
    pub channels: u8,
    pub unnormalized: bool,
    pub a16: bool,
    pub d16: bool,
    pub glc: bool,
    pub tfe: bool,
}
