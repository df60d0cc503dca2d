//! Opcodes, and the operand types that their mnemonics spell.

use std::sync::LazyLock;

use crate::rdna3;

/// A type as mnemonics write it: `b32`, `u24`, `i16`, `f64`, `bf16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits(u16),
    Unsigned(u16),
    Signed(u16),
    Float(u16),
    BrainFloat,
}

impl Kind {
    pub const B16: Self = Self::Bits(16);
    pub const B32: Self = Self::Bits(32);
    pub const B64: Self = Self::Bits(64);
    pub const F16: Self = Self::Float(16);
    pub const F32: Self = Self::Float(32);
    pub const F64: Self = Self::Float(64);

    pub fn bits(self) -> u32 {
        match self {
            Self::Bits(bits) | Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits) => bits.into(),
            Self::BrainFloat => 16,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    fn parse(word: &str) -> Option<Self> {
        let (letters, digits) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
        let bits = digits.parse().ok()?;
        Some(match letters {
            "b" | "iu" => Self::Bits(bits),
            "u" => Self::Unsigned(bits),
            "i" => Self::Signed(bits),
            "f" => Self::Float(bits),
            "bf" => Self::BrainFloat,
            _ => return None,
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Opcode {
    /// The mnemonic, as LLVM spells it.
    pub name: String,
    /// The mnemonic without its family's prefix and its types: `mul_hi` for `v_mul_hi_u32_u24`.
    pub stem: String,
    /// The first and the last type in the mnemonic; `b32` if it has none.
    pub named: [Kind; 2],
    /// How an ALU instruction holds its result and its sources in registers.
    pub result: Kind,
    pub sources: [Kind; 3],
}

impl Opcode {
    fn new(prefix: &str, rest: &str) -> Self {
        let stem = rest.split('_').filter(|word| Kind::parse(word).is_none()).collect::<Vec<_>>().join("_");
        let kinds = || rest.split('_').filter_map(Kind::parse);
        let named = [kinds().next(), kinds().next_back()].map(|kind| kind.unwrap_or(Kind::B32));
        let (result, sources) = operand_kinds(&stem, named);
        Self { name: format!("{prefix}{rest}"), stem, named, result, sources }
    }
}

/// The result has the first named type and the sources the last, but for these.
fn operand_kinds(stem: &str, [first, last]: [Kind; 2]) -> (Kind, [Kind; 3]) {
    const B32: Kind = Kind::B32;
    let narrow = last.bits().min(32) as u16;
    match stem {
        "lshlrev" | "lshrrev" | "ashrrev" => (first, [Kind::Bits(narrow), last, last]),
        "lshl" | "lshr" | "ashr" | "bfe" | "bitcmp0" | "bitcmp1" | "trig_preop" => (first, [last, B32, B32]),
        "bfm" | "bitset0" | "bitset1" => (first, [B32; 3]),
        "ldexp" => (first, [last, Kind::Signed(narrow), B32]),
        "cmp_class" | "cmpx_class" => (first, [Kind::Bits(last.bits() as u16), Kind::Bits(narrow), B32]),
        "mad" => (first, [last, last, first]),
        "pack" => (B32, [Kind::B16; 3]),
        "cvt_pk" if first.bits() == 8 => (B32, [last, B32, B32]),
        "cvt_pk" | "cvt_pk_rtz" | "cvt_pk_norm" => (B32, [last; 3]),
        "sat_pk" => (Kind::B16, [B32; 3]),
        "qsad_pk" | "mqsad_pk" | "mqsad" => (Kind::B64, [Kind::B64, B32, Kind::B64]),
        "sad" | "sad_hi" | "msad" | "lerp" | "sext" | "pk_fmac" | "pack_ll" | "pack_lh" | "pack_hl"
        | "pack_hh" => (B32, [B32; 3]),
        "dot2" | "dot2acc" | "dot4" | "dot8" | "cvt_off" | "cvt_ubyte0" | "cvt_ubyte1" | "cvt_ubyte2"
        | "cvt_ubyte3" => (first, [B32, B32, first]),
        _ => (first, [last; 3]),
    }
}

/// One family's opcodes, by number.
pub(crate) struct Table(Vec<Option<Opcode>>);

impl Table {
    fn new(prefix: &str, listing: &str) -> Self {
        let mut opcodes = Vec::new();
        for word in listing.split_whitespace() {
            match word.parse() {
                Ok(number) => opcodes.resize_with(number, || None),
                Err(_) => opcodes.push(Some(Opcode::new(prefix, word))),
            }
        }
        Self(opcodes)
    }

    pub fn get(&self, number: u32) -> Option<&Opcode> {
        self.0.get(number as usize)?.as_ref()
    }
}

fn comparisons() -> Table {
    let mut listing = String::new();
    for (start, verb) in [(0, "cmp"), (128, "cmpx")] {
        for (at, kind) in [
            (0, "f16"),
            (16, "f32"),
            (32, "f64"),
            (48, "i16"),
            (56, "u16"),
            (64, "i32"),
            (72, "u32"),
            (80, "i64"),
            (88, "u64"),
        ] {
            let relations =
                if kind.starts_with('f') { rdna3::FLOAT_RELATIONS } else { rdna3::INTEGER_RELATIONS };
            for (index, relation) in relations.split(' ').enumerate() {
                if !(matches!(kind, "i16" | "u16") && matches!(relation, "f" | "t")) {
                    listing += &format!("{} {verb}_{relation}_{kind} ", start + at + index);
                }
            }
        }
        listing += &format!("{} {verb}_class_f16 {verb}_class_f32 {verb}_class_f64 ", start + 125);
    }
    Table::new("v_", &listing)
}

macro_rules! tables {
    ($($name:ident = $prefix:literal $listing:ident;)*) => {
        $(pub(crate) static $name: LazyLock<Table> = LazyLock::new(|| Table::new($prefix, rdna3::$listing));)*
    };
}

tables! {
    SOP1 = "s_" SOP1;
    SOP2 = "s_" SOP2;
    SOPC = "s_" SOPC;
    SOPK = "s_" SOPK;
    SOPP = "s_" SOPP;
    SMEM = "s_" SMEM;
    VOP1 = "v_" VOP1;
    VOP2 = "v_" VOP2;
    VOP3 = "v_" VOP3;
    VOP3P = "v_" VOP3P;
    VOPD = "v_dual_" VOPD;
    DS = "ds_" DS;
    FLAT = "flat_" FLAT;
    GLOBAL = "global_" FLAT;
    SCRATCH = "scratch_" FLAT;
    MUBUF = "buffer_" BUFFER;
    MTBUF = "tbuffer_" BUFFER;
    MIMG = "image_" IMAGE;
}

pub(crate) static VOPC: LazyLock<Table> = LazyLock::new(comparisons);
