//! The instruction table. A row is
//!
//! ```text
//! mnemonic: operation, (source types) -> result type, [families = opcode, ...], form;
//! ```
//!
//! An instruction with no result leaves out the arrow, and most have no [`Form`](crate::Form). A mnemonic that
//! changed between families has a row for each spelling. A test holds every name and number to LLVM's disassembler.

use crate::Opcode;
use crate::opcode::Space;

macro_rules! rows {
    ($(
        $name:ident: $operation:expr, ($($source:ident),*) $(-> $result:ident)?,
        [$($($family:ident)|+ = $number:literal),+] $(, $form:expr)?;
    )*) => {
        &[$(Opcode {
            name: stringify!($name),
            operation: $operation,
            sources: padded(&[$($source),*]),
            result: rows!(@first $($result,)? Kind::Void),
            form: rows!(@first $($form,)? Form::Plain),
            numbers: &[$(($($family)|+, $number)),+],
        }),*]
    };
    (@first $first:expr $(, $default:expr)?) => { $first };
}

mod buffer;
mod compare;
mod flat;
mod image;
mod packed;
mod scalar;
mod scalar_memory;
mod shared;
mod vector;

pub const SPACES: [(Space, &[Opcode]); 21] = [
    (Space::Sop1, scalar::SOP1),
    (Space::Sop2, scalar::SOP2),
    (Space::Sopc, scalar::SOPC),
    (Space::Sopk, scalar::SOPK),
    (Space::Sopp, scalar::SOPP),
    (Space::Smem, scalar_memory::SMEM),
    (Space::Vop1, vector::VOP1),
    (Space::Vop2, vector::VOP2),
    (Space::Vop3, vector::VOP3),
    (Space::Vopd, vector::VOPD),
    (Space::Vopc, compare::VOPC),
    (Space::Vop3p, packed::VOP3P),
    (Space::Scaled, packed::SCALED),
    (Space::Ds, shared::DS),
    (Space::Flat, flat::FLAT),
    (Space::Global, flat::GLOBAL),
    (Space::Scratch, flat::SCRATCH),
    (Space::Buffer, buffer::MUBUF),
    (Space::TypedBuffer, buffer::MTBUF),
    (Space::Image, image::MIMG),
    (Space::Sample, image::SAMPLE),
];

/// The words that rows are written in.
mod words {
    pub use crate::Extreme::{Max, Min};
    pub use crate::Operation::*;
    pub(crate) use crate::family::sets::*;
    pub use crate::operation::*;
    pub use crate::{Form, Kind, Opcode, SmallFloat};

    pub const MASK: Kind = Kind::Mask;
    pub const B4: Kind = Kind::Bits(4);
    pub const B8: Kind = Kind::Bits(8);
    pub const B16: Kind = Kind::Bits(16);
    pub const B32: Kind = Kind::Bits(32);
    pub const B64: Kind = Kind::Bits(64);
    pub const B96: Kind = Kind::Bits(96);
    pub const B128: Kind = Kind::Bits(128);
    pub const B256: Kind = Kind::Bits(256);
    pub const B512: Kind = Kind::Bits(512);
    pub const U4: Kind = Kind::Unsigned(4);
    pub const U8: Kind = Kind::Unsigned(8);
    pub const U16: Kind = Kind::Unsigned(16);
    pub const U24: Kind = Kind::Unsigned(24);
    pub const U32: Kind = Kind::Unsigned(32);
    pub const U64: Kind = Kind::Unsigned(64);
    pub const I4: Kind = Kind::Signed(4);
    pub const I8: Kind = Kind::Signed(8);
    pub const I16: Kind = Kind::Signed(16);
    pub const I24: Kind = Kind::Signed(24);
    pub const I32: Kind = Kind::Signed(32);
    pub const I64: Kind = Kind::Signed(64);
    pub const F16: Kind = Kind::Float(16);
    pub const F32: Kind = Kind::Float(32);
    pub const F64: Kind = Kind::Float(64);
    pub const BF16: Kind = Kind::BrainFloat;
    pub const XF32: Kind = Kind::TensorFloat;
    pub const FP8: Kind = Kind::Small(SmallFloat::E4M3);
    pub const BF8: Kind = Kind::Small(SmallFloat::E5M2);
    pub const FP6: Kind = Kind::Small(SmallFloat::E2M3);
    pub const BF6: Kind = Kind::Small(SmallFloat::E3M2);
    pub const FP4: Kind = Kind::Small(SmallFloat::E2M1);
    pub const F8F6F4: Kind = Kind::AnySmall;

    pub const fn padded(sources: &[Kind]) -> [Kind; 3] {
        match *sources {
            [] => [Kind::Void; 3],
            [a] => [a, Kind::Void, Kind::Void],
            [a, b] => [a, b, Kind::Void],
            [a, b, c] => [a, b, c],
            _ => panic!("an instruction has at most three sources"),
        }
    }

    pub const fn dense(size: u8, depth: u8, blocks: u8) -> Operation {
        Matrix(Shape { size, depth, blocks, sparse: false })
    }

    pub const fn sparse(size: u8, depth: u8) -> Operation {
        Matrix(Shape { size, depth, blocks: 1, sparse: true })
    }

    pub const fn repack(count: u8, small: Kind, large: Kind) -> Repack {
        Repack { small, large, count, stochastic: false, scaled: false }
    }

    impl Repack {
        pub(super) const fn stochastic(self) -> Self {
            Self { stochastic: true, ..self }
        }

        pub(super) const fn scaled(self) -> Self {
            Self { scaled: true, ..self }
        }
    }
}
