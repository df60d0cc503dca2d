//! The types of operands.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No operand, or no result.
    Void,
    /// A bit for each lane, in scalar registers.
    Mask,
    Bits(u16),
    Unsigned(u16),
    Signed(u16),
    Float(u16),
    BrainFloat,
    /// A binary32 of whose mantissa only ten bits count.
    TensorFloat,
    Small(SmallFloat),
    /// A small float that a field of the instruction names.
    AnySmall,
}

/// The 8-bit ones have two encodings: see [`Family::has_unsigned_zero`](crate::Family::has_unsigned_zero).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmallFloat {
    E4M3,
    E5M2,
    E2M3,
    E3M2,
    E2M1,
}

impl SmallFloat {
    /// The bits of its exponent, and of its mantissa.
    pub fn layout(self) -> (u32, u32) {
        match self {
            Self::E4M3 => (4, 3),
            Self::E5M2 => (5, 2),
            Self::E2M3 => (2, 3),
            Self::E3M2 => (3, 2),
            Self::E2M1 => (2, 1),
        }
    }
}

impl Kind {
    pub const B16: Self = Self::Bits(16);
    pub const B32: Self = Self::Bits(32);
    pub const B64: Self = Self::Bits(64);
    pub const F16: Self = Self::Float(16);
    pub const F32: Self = Self::Float(32);
    pub const F64: Self = Self::Float(64);

    /// Zero where the type alone does not say.
    pub fn bits(self) -> u32 {
        match self {
            Self::Void | Self::Mask | Self::AnySmall => 0,
            Self::Bits(bits) | Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits) => bits.into(),
            Self::BrainFloat => 16,
            Self::TensorFloat => 32,
            Self::Small(float) => {
                let (exponent, mantissa) = float.layout();
                1 + exponent + mantissa
            }
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// Whether it is one of IEEE 754's binary formats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Bits(_) | Self::Unsigned(_) | Self::Signed(_))
    }
}
