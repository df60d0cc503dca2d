//! The bytes of the x86-64 instructions that the direct compiler uses.

/// A general or a vector register, by its number.
pub type Register = u8;

pub const RAX: Register = 0;
pub const RCX: Register = 1;
pub const RDX: Register = 2;
pub const RBX: Register = 3;
pub const RSP: Register = 4;
pub const RBP: Register = 5;
pub const RSI: Register = 6;
pub const RDI: Register = 7;

/// A place in the code or in its constants, which may be named before it is known.
#[derive(Clone, Copy, PartialEq)]
pub struct Label(u32);

#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(Register),
    Memory(Register, i32),
    /// A register plus RAX, shifted left.
    Indexed(Register, u8),
    Constant(Label),
}

/// How a VEX instruction's operands map to the fields of its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// One operand, which may lie in memory.
    Unary,
    /// The second operand may lie in memory.
    Binary,
    Commutative,
    /// By an immediate. The number extends the opcode.
    Shift(u8),
    /// `a * b + c`, which overwrites one of them.
    Fused,
    /// The second operand where the third is negative, and else the first.
    Blend,
    /// The result goes where other instructions take their last operand, which may be memory.
    Extract,
    /// The same, to a general register.
    ExtractScalar,
    /// The signs of a register's elements, to a general register.
    Signs,
}

/// An instruction with a VEX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vex {
    pub form: Form,
    prefix: u8,
    map: u8,
    pub opcode: u8,
    wide: bool,
    long: bool,
    immediate: bool,
}

const NONE: u8 = 0;
const P66: u8 = 1;
const PF3: u8 = 2;
const PF2: u8 = 3;
const M0F: u8 = 1;
const M38: u8 = 2;
const M3A: u8 = 3;

const fn vex(form: Form, prefix: u8, map: u8, opcode: u8) -> Vex {
    let immediate = map == M3A || matches!(form, Form::Shift(_));
    Vex { form, prefix, map, opcode, wide: false, long: true, immediate }
}

impl Vex {
    pub const fn wide(self, wide: bool) -> Self {
        Self { wide, ..self }
    }

    /// On 128 bits.
    const fn short(self) -> Self {
        Self { long: false, ..self }
    }

    const fn with_immediate(self) -> Self {
        Self { immediate: true, ..self }
    }

    /// The same float instruction on binary64.
    pub fn on_doubles(self) -> Self {
        match self.map {
            M0F => Self { prefix: P66, ..self },
            M38 => self.wide(true),
            _ => Self { opcode: self.opcode + 1, ..self },
        }
    }

    /// A fused multiply-add that overwrites its addend, and not a factor.
    pub fn onto_addend(self) -> Self {
        Self { opcode: self.opcode + 0x10, ..self }
    }
}

/// Named as in Intel's manual, without the leading V.
pub mod op {
    use super::Form::*;
    use super::*;

    pub const PADDD: Vex = vex(Commutative, P66, M0F, 0xfe);
    pub const PADDQ: Vex = vex(Commutative, P66, M0F, 0xd4);
    pub const PSUBD: Vex = vex(Binary, P66, M0F, 0xfa);
    pub const PSUBUSW: Vex = vex(Binary, P66, M0F, 0xd9);
    pub const PMULLD: Vex = vex(Commutative, P66, M38, 0x40);
    pub const PMULUDQ: Vex = vex(Commutative, P66, M0F, 0xf4);
    pub const PMADDWD: Vex = vex(Commutative, P66, M0F, 0xf5);
    pub const PMADDUBSW: Vex = vex(Binary, P66, M38, 0x04);
    pub const PAND: Vex = vex(Commutative, P66, M0F, 0xdb);
    pub const PANDN: Vex = vex(Binary, P66, M0F, 0xdf);
    pub const POR: Vex = vex(Commutative, P66, M0F, 0xeb);
    pub const PXOR: Vex = vex(Commutative, P66, M0F, 0xef);
    pub const PMINUD: Vex = vex(Commutative, P66, M38, 0x3b);
    pub const PMAXUD: Vex = vex(Commutative, P66, M38, 0x3f);
    pub const PMINSD: Vex = vex(Commutative, P66, M38, 0x39);
    pub const PMAXSD: Vex = vex(Commutative, P66, M38, 0x3d);
    pub const PCMPEQD: Vex = vex(Commutative, P66, M0F, 0x76);
    pub const PCMPGTD: Vex = vex(Binary, P66, M0F, 0x66);
    pub const PCMPGTQ: Vex = vex(Binary, P66, M38, 0x37);

    pub const PSLLVD: Vex = vex(Binary, P66, M38, 0x47);
    pub const PSRLVD: Vex = vex(Binary, P66, M38, 0x45);
    pub const PSRAVD: Vex = vex(Binary, P66, M38, 0x46);
    pub const PSLLVQ: Vex = PSLLVD.wide(true);
    pub const PSRLVQ: Vex = PSRLVD.wide(true);
    pub const PSRLW: Vex = vex(Shift(2), P66, M0F, 0x71);
    pub const PSRAW: Vex = vex(Shift(4), P66, M0F, 0x71);
    pub const PSLLD: Vex = vex(Shift(6), P66, M0F, 0x72);
    pub const PSRLD: Vex = vex(Shift(2), P66, M0F, 0x72);
    pub const PSRAD: Vex = vex(Shift(4), P66, M0F, 0x72);

    pub const ADDPS: Vex = vex(Commutative, NONE, M0F, 0x58);
    pub const MULPS: Vex = vex(Commutative, NONE, M0F, 0x59);
    pub const SUBPS: Vex = vex(Binary, NONE, M0F, 0x5c);
    pub const MINPS: Vex = vex(Binary, NONE, M0F, 0x5d);
    pub const DIVPS: Vex = vex(Binary, NONE, M0F, 0x5e);
    pub const MAXPS: Vex = vex(Binary, NONE, M0F, 0x5f);
    pub const SQRTPS: Vex = vex(Unary, NONE, M0F, 0x51);
    pub const CMPPS: Vex = vex(Binary, NONE, M0F, 0xc2).with_immediate();
    pub const ROUNDPS: Vex = vex(Unary, P66, M3A, 0x08);
    pub const FMADD213PS: Vex = vex(Fused, P66, M38, 0xa8);

    pub const CVTDQ2PS: Vex = vex(Unary, NONE, M0F, 0x5b);
    pub const CVTTPS2DQ: Vex = vex(Unary, PF3, M0F, 0x5b);
    pub const CVTPS2PD: Vex = vex(Unary, NONE, M0F, 0x5a);
    pub const CVTPD2PS: Vex = vex(Unary, P66, M0F, 0x5a);
    pub const CVTDQ2PD: Vex = vex(Unary, PF3, M0F, 0xe6);
    pub const CVTTPD2DQ: Vex = vex(Unary, P66, M0F, 0xe6);
    pub const CVTPH2PS: Vex = vex(Unary, P66, M38, 0x13);
    pub const CVTPS2PH: Vex = vex(Extract, P66, M3A, 0x1d);
    pub const PMOVZXBD: Vex = vex(Unary, P66, M38, 0x31);
    pub const PMOVZXWD: Vex = vex(Unary, P66, M38, 0x33);

    pub const BLENDVPS: Vex = vex(Blend, P66, M3A, 0x4a);
    pub const PBLENDD: Vex = vex(Binary, P66, M3A, 0x02);
    pub const PSHUFB: Vex = vex(Binary, P66, M38, 0x00);
    pub const PSHUFD: Vex = vex(Unary, P66, M0F, 0x70).with_immediate();
    pub const SHUFPS: Vex = vex(Binary, NONE, M0F, 0xc6).with_immediate();
    pub const UNPCKLPS: Vex = vex(Binary, NONE, M0F, 0x14);
    pub const UNPCKHPS: Vex = vex(Binary, NONE, M0F, 0x15);
    pub const PACKSSDW: Vex = vex(Binary, P66, M0F, 0x6b);
    pub const PACKSSWB: Vex = vex(Binary, P66, M0F, 0x63);
    /// The indices come first.
    pub const PERMD: Vex = vex(Binary, P66, M38, 0x36);
    pub const PERMQ: Vex = vex(Unary, P66, M3A, 0x00).wide(true);
    pub const PERM2I128: Vex = vex(Binary, P66, M3A, 0x46);
    pub const INSERTI128: Vex = vex(Binary, P66, M3A, 0x38);
    pub const EXTRACTI128: Vex = vex(Extract, P66, M3A, 0x39);

    pub const PBROADCASTB: Vex = vex(Unary, P66, M38, 0x78);
    pub const PBROADCASTW: Vex = vex(Unary, P66, M38, 0x79);
    pub const PBROADCASTD: Vex = vex(Unary, P66, M38, 0x58);
    pub const PBROADCASTQ: Vex = vex(Unary, P66, M38, 0x59);
    pub const BROADCASTI128: Vex = vex(Unary, P66, M38, 0x5a);
    pub const MOVDQU: Vex = vex(Unary, PF3, M0F, 0x6f);
    pub const MOVDQU_128: Vex = MOVDQU.short();
    pub const STORE_256: Vex = vex(Extract, PF3, M0F, 0x7f);
    pub const STORE_128: Vex = STORE_256.short();
    /// From a general register.
    pub const MOVQ: Vex = vex(Unary, P66, M0F, 0x6e).short().wide(true);
    /// To a general register, or to memory.
    pub const MOVD: Vex = vex(ExtractScalar, P66, M0F, 0x7e).short();
    pub const PEXTRB: Vex = vex(ExtractScalar, P66, M3A, 0x14).short();
    pub const PEXTRW: Vex = vex(ExtractScalar, P66, M3A, 0x15).short();
    pub const PEXTRD: Vex = vex(ExtractScalar, P66, M3A, 0x16).short();
    pub const PEXTRQ: Vex = PEXTRD.wide(true);
    pub const PMOVMSKB: Vex = vex(Signs, P66, M0F, 0xd7);

    /// On general registers, with the count first.
    pub const SHLX: Vex = vex(Binary, P66, M38, 0xf7).short();
    pub const SHRX: Vex = vex(Binary, PF2, M38, 0xf7).short();
    pub const SARX: Vex = vex(Binary, PF3, M38, 0xf7).short();
}

/// The operations that share the encodings of `add`, by their number there.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

/// A condition on the flags, by its number.
#[derive(Clone, Copy)]
pub struct Condition(pub u8);

impl Condition {
    pub const BELOW: Self = Self(2);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const LESS: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(14);

    pub fn opposite(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<Option<u32>>,
    /// Where a distance to a label goes, and how many bytes of its instruction follow it.
    references: Vec<(u32, u8, Label)>,
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.bytes.len() as u32);
    }

    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn align(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0xcc);
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (at, following, label) in self.references {
            let target = self.labels[label.0 as usize].expect("every label is bound");
            let distance = target.wrapping_sub(at + 4 + u32::from(following));
            self.bytes[at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        self.bytes
    }

    fn refer(&mut self, label: Label, following: u8) {
        self.references.push((self.bytes.len() as u32, following, label));
        self.raw(&[0; 4]);
    }

    /// The ModRM byte and what it calls for, and then an immediate.
    fn operands(&mut self, register: Register, operand: Operand, immediate: &[u8]) {
        let field = (register & 7) << 3;
        match operand {
            Operand::Register(other) => self.raw(&[0xc0 | field | other & 7]),
            Operand::Constant(label) => {
                self.raw(&[field | 5]);
                self.refer(label, immediate.len() as u8);
            }
            Operand::Indexed(base, scale) => self.raw(&[0x40 | field | 4, scale << 6 | base & 7, 0]),
            Operand::Memory(base, displacement) => {
                let (mode, length) = if i8::try_from(displacement).is_ok() { (0x40, 1) } else { (0x80, 4) };
                self.raw(&[mode | field | base & 7]);
                if base & 7 == RSP {
                    self.raw(&[0x24]);
                }
                self.raw(&displacement.to_le_bytes()[..length]);
            }
        }
        self.raw(immediate);
    }

    fn high_bit(operand: Operand) -> u8 {
        match operand {
            Operand::Register(register) | Operand::Memory(register, _) | Operand::Indexed(register, _) => {
                register >> 3
            }
            Operand::Constant(_) => 0,
        }
    }

    /// An instruction on general registers, of 64 bits if it is `wide` and else of 32.
    pub fn plain(
        &mut self,
        opcode: &[u8],
        wide: bool,
        register: Register,
        operand: Operand,
        immediate: &[u8],
    ) {
        let rex = u8::from(wide) << 3 | register >> 3 << 2 | Self::high_bit(operand);
        if rex != 0 {
            self.raw(&[0x40 | rex]);
        }
        self.raw(opcode);
        self.operands(register, operand, immediate);
    }

    /// `extra` is the register that the prefix names, or 0 if there is none.
    pub fn vex(&mut self, op: Vex, register: Register, extra: Register, operand: Operand, immediate: u8) {
        let last = (!extra & 15) << 3 | u8::from(op.long) << 2 | op.prefix;
        let low_register = (!register >> 3 & 1) << 7;
        if op.map == M0F && !op.wide && Self::high_bit(operand) == 0 {
            self.raw(&[0xc5, low_register | last, op.opcode]);
        } else {
            let second = low_register | 0x40 | (Self::high_bit(operand) ^ 1) << 5 | op.map;
            self.raw(&[0xc4, second, u8::from(op.wide) << 7 | last, op.opcode]);
        }
        self.operands(register, operand, &[immediate][..op.immediate.into()]);
    }

    pub fn load(&mut self, to: Register, from: Operand) {
        self.plain(&[0x8b], true, to, from, &[]);
    }

    pub fn store(&mut self, to: Operand, from: Register) {
        self.plain(&[0x89], true, from, to, &[]);
    }

    pub fn store_word(&mut self, to: Operand, word: u32) {
        self.plain(&[0xc7], false, 0, to, &word.to_le_bytes());
    }

    pub fn address(&mut self, to: Register, of: Operand) {
        self.plain(&[0x8d], true, to, of, &[]);
    }

    /// Leaves the flags alone.
    pub fn integer(&mut self, to: Register, bits: u64) {
        match u32::try_from(bits) {
            Ok(word) => self.store_word(Operand::Register(to), word),
            Err(_) => {
                self.raw(&[0x48 | to >> 3, 0xb8 | to & 7]);
                self.raw(&bits.to_le_bytes());
            }
        }
    }

    pub fn arithmetic(&mut self, op: Arithmetic, wide: bool, to: Register, with: Operand) {
        self.plain(&[(op as u8) << 3 | 3], wide, to, with, &[]);
    }

    pub fn arithmetic_with(&mut self, op: Arithmetic, wide: bool, to: Operand, number: i32) {
        match i8::try_from(number) {
            Ok(byte) => self.plain(&[0x83], wide, op as u8, to, &[byte as u8]),
            Err(_) => self.plain(&[0x81], wide, op as u8, to, &number.to_le_bytes()),
        }
    }

    pub fn jump(&mut self, to: Label) {
        self.raw(&[0xe9]);
        self.refer(to, 0);
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.raw(&[0x0f, 0x80 | condition.0]);
        self.refer(to, 0);
    }

    pub fn jump_through(&mut self, target: Operand) {
        self.plain(&[0xff], false, 4, target, &[]);
    }

    pub fn call(&mut self, to: Label) {
        self.raw(&[0xe8]);
        self.refer(to, 0);
    }

    pub fn push(&mut self, register: Register) {
        self.plain(&[0xff], false, 6, Operand::Register(register), &[]);
    }

    pub fn pop(&mut self, register: Register) {
        self.plain(&[0x8f], false, 0, Operand::Register(register), &[]);
    }

    pub fn ret(&mut self) {
        self.raw(&[0xc3]);
    }

    /// Spares code that uses SSE a penalty.
    pub fn clear_upper_halves(&mut self) {
        self.raw(&[0xc5, 0xf8, 0x77]);
    }

    /// Into the second cache. It never faults.
    pub fn prefetch(&mut self, place: Operand) {
        self.plain(&[0x0f, 0x18], false, 2, place, &[]);
    }

    pub fn full_fence(&mut self) {
        self.raw(&[0xf0]);
        self.arithmetic_with(Arithmetic::Or, false, Operand::Memory(RSP, -8), 0);
    }
}
