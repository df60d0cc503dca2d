//! Decoded instructions. Encodings of one operation decode alike: implied operands are spelled out, and registers
//! have the same numbers in every family.

use crate::Opcode;

/// Scalar register numbers with a role.
pub const VCC: u8 = 106;
pub const FIRST_TEMPORARY: u8 = 108;
pub const NULL: u8 = 124;
pub const M0: u8 = 125;
pub const EXEC: u8 = 126;

/// A vector register's number. The accumulation registers follow the ordinary ones.
pub type Vgpr = u16;
pub const FIRST_ACCUMULATOR: Vgpr = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// The first of as many registers as the operand needs.
    Scalar(u8),
    Vector(Vgpr),
    Integer(i8),
    /// An inline constant, which takes the operand's precision.
    Float(f64),
    Literal(u32),
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    Scc,
    VccIsEmpty,
    ExecIsEmpty,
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
    /// The immediate of a scalar instruction whose operation is a `Control`.
    Control(u16),
    ScalarMemory(ScalarMemory),
    /// VOP1, VOP2, VOPC and VOP3.
    Vector(Vector),
    /// VOP3P.
    Packed(Vector),
    /// VOPD: both halves read their sources before either writes.
    Dual(Vector, &'static Opcode, Vector),
    /// CDNA's matrix instructions. RDNA's are `Packed`.
    Matrix(Matrix),
    Shared(Shared),
    Flat(Flat),
    Buffer(Buffer),
    Image(Image),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    pub destination: Option<u8>,
    /// SOPK's immediate is the last, as a literal.
    pub sources: [Operand; 3],
}

/// What a memory instruction's cache bits say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caching {
    /// An atomic gives the old value.
    pub returns: bool,
    /// Other waves may be using the memory, so the nearest cache is bypassed.
    pub coherent: bool,
    /// Those waves may be in other groups.
    pub beyond_group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarMemory {
    pub data: u8,
    pub base: u8,
    pub scalar_offset: u8,
    pub offset: i32,
    pub caching: Caching,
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
    /// A 16-bit result clears the other half of its register.
    pub clears_half: bool,
    /// Of `v_bitop3`.
    pub truth_table: u8,
    pub dpp: Option<Dpp>,
    pub sdwa: Option<Sdwa>,
}

impl Vector {
    /// No operands, and no modifiers.
    pub const PLAIN: Self = Self {
        destination: Operand::Absent,
        mask_destination: None,
        sources: [Operand::Absent; 3],
        negate: 0,
        absolute: 0,
        select: 0,
        select_high: 0,
        clamp: false,
        output_scale: 0,
        clears_half: false,
        truth_table: 0,
        dpp: None,
        sdwa: None,
    };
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

/// The first two sources and the result are parts of their words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sdwa {
    pub sources: [Part; 2],
    pub destination: Part,
    /// The destination's other bits stay as they are.
    pub preserves: bool,
}

/// A byte, a half or all of a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub start: u8,
    pub bits: u8,
    /// The bits above it repeat its sign.
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix {
    pub destination: Vgpr,
    pub sources: [Operand; 3],
    /// CBSZ: each run of `1 << broadcast` blocks shares one block of the first factor.
    /// Where the instruction names the first factor's type, this does.
    pub broadcast: u8,
    /// ABID: which block that is, or which set of a sparse factor's indices counts.
    pub block: u8,
    /// BLGP: the lanes that the second factor comes from, or its type, or for doubles a negation bit for each source.
    pub pattern: u8,
    /// For each factor, a word of exponents and the byte that counts.
    pub scales: Option<[(Operand, u8); 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shared {
    pub destination: Vgpr,
    pub address: Vgpr,
    pub data: [Vgpr; 2],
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
    pub destination: Vgpr,
    pub address: Option<Vgpr>,
    pub scalar_address: Option<u8>,
    pub data: Vgpr,
    pub offset: i32,
    /// A load's result goes to LDS.
    pub to_shared: bool,
    pub caching: Caching,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    pub data: Vgpr,
    pub index: Option<Vgpr>,
    pub vector_offset: Option<Vgpr>,
    pub resource: u8,
    pub scalar_offset: Operand,
    pub offset: u32,
    /// A typed instruction's format, which overrides the descriptor's.
    pub format: Option<u8>,
    pub to_shared: bool,
    pub tfe: bool,
    pub caching: Caching,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub data: Vgpr,
    /// As many as three coordinates with their derivatives need.
    pub address: [Vgpr; 9],
    pub resource: u8,
    pub sampler: u8,
    pub dimension: Dimension,
    pub channels: u8,
    pub unnormalized: bool,
    pub a16: bool,
    pub d16: bool,
    pub tfe: bool,
    pub caching: Caching,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    /// 1D, 2D, 3D, cube, 1D array, 2D array, then the multisampled two.
    Named(u8),
    /// On gfx9 the instruction says only whether the image is an array.
    InDescriptor { layered: bool },
}
