//! Runs snippets of assembly on random operands, and compares each lane's result with a model's.
//!
//! A snippet finds its operands in `v[0:1]`, `v[2:3]` and `v[4:5]`, lane 0's also in `s[10:11]`, `s[12:13]`
//! and `s[14:15]`, and its lane's number in `v8`. It leaves its result in `v[6:7]`, which starts as zero.
//! `s[16:17]` points to the wave's operands in memory. Statements are separated by semicolons.

use std::fmt::Write;

use half::f16;
use softgpu_cpu::standalone::Launch;

use crate::toolchain::{code_object, interesting_word, run};

const WAVES: u32 = 64;

#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub id: usize,
    pub wave: &'a [[u64; 3]],
    /// The operands' low words.
    pub a: u32,
    pub b: u32,
    pub c: u32,
}

impl<'a> Lane<'a> {
    fn new(wave: &'a [[u64; 3]], id: usize) -> Self {
        let [a, b, c] = wave[id].map(|operand| operand as u32);
        Self { id, wave, a, b, c }
    }

    pub fn at(self, id: usize) -> Self {
        Self::new(self.wave, id)
    }

    pub fn wide(self) -> [u64; 3] {
        self.wave[self.id]
    }

    pub fn singles(self) -> [f32; 3] {
        [self.a, self.b, self.c].map(f32::from_bits)
    }

    pub fn doubles(self) -> [f64; 3] {
        self.wide().map(f64::from_bits)
    }
}

/// The word's low half as a number.
pub fn low(word: u32) -> f64 {
    f16::from_bits(word as u16).into()
}

pub fn high(word: u32) -> f64 {
    low(word >> 16)
}

/// The bits of the nearest half.
pub fn to_half(x: f64) -> u32 {
    // `half` ignores the low bits of a double, so round to a half's precision first.
    let unit = 2f64.powi((x.abs().log2().floor() as i32).clamp(-14, 16) - 10);
    if x.is_nan() { 0x7e00 } else { f16::from_f64((x / unit).round_ties_even() * unit).to_bits().into() }
}

/// What a model may give.
pub trait Bits {
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: |$x:ident| $bits:expr;)*) => {$(
        impl Bits for $ty {
            fn bits(self) -> u64 {
                let $x = self;
                $bits
            }
        }
    )*};
}

bits! {
    bool: |x| x.into();
    u32: |x| x.into();
    i32: |x| (x as u32).into();
    u64: |x| x;
    f32: |x| if x.is_nan() { 0x7fc0_0000 } else { x.to_bits().into() };
    f64: |x| if x.is_nan() { 0x7ff8 << 48 } else { x.to_bits() };
    (u32, bool): |x| u64::from(x.0) | u64::from(x.1) << 32;
    (u32, u32): |x| u64::from(x.0) | u64::from(x.1) << 32;
}

pub struct Row {
    pub code: &'static str,
    pub model: fn(Lane) -> u64,
}

/// Pairs snippets with models, which see their lane under the given name.
#[macro_export]
macro_rules! rows {
    ($lane:ident: $($code:expr => $model:expr,)*) => {
        [$($crate::harness::Row { code: $code, model: |#[allow(unused)] $lane| $crate::harness::Bits::bits($model) }),*]
    };
}

/// What every snippet's kernel needs, as gfx11 spells it and as earlier chips do.
const OLD_SPELLINGS: [(&str, &str); 5] = [
    ("load_b128", "load_dwordx4"),
    ("load_b64", "load_dwordx2"),
    ("store_b64", "store_dwordx2"),
    (".amdhsa_wavefront_size32 0", ".amdhsa_accum_offset 128"),
    ("s[0:1]", "s[0:1], 0"),
];

pub fn kernel(processor: &str, name: &str, lanes: u32, code: &str) -> String {
    let group = if processor.starts_with("gfx12") { "ttmp9" } else { "s2" };
    let mut frame = format!(
        ".text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:
        s_load_b128 s[16:19], s[0:1]
        s_mul_i32 s3, {group}, 24 * {lanes}
        s_add_u32 s16, s16, s3
        s_addc_u32 s17, s17, 0
        v_mov_b32 v8, v0
        v_mad_u32_u24 v9, {group}, {lanes}, v0
        v_lshlrev_b32 v9, 3, v9
        v_mul_u32_u24 v10, 24, v0
        global_load_b128 v[0:3], v10, s[16:17]
        global_load_b64 v[4:5], v10, s[16:17] offset:16
        s_load_b128 s[20:23], s[16:17], 0
        s_mov_b64 s[10:11], s[20:21]
        s_mov_b64 s[12:13], s[22:23]
        s_load_b64 s[14:15], s[16:17], 16
        v_lshlrev_b64 v[6:7], 0, 0
        SNIPPET
        s_mov_b64 exec, -1
        global_store_b64 v9, v[6:7], s[18:19]
        s_endpgm
        .rodata\n.p2align 6\n.amdhsa_kernel {name}
        .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 16
        .amdhsa_next_free_vgpr 192\n.amdhsa_next_free_sgpr 48\n.amdhsa_wavefront_size32 {}
        .amdhsa_group_segment_fixed_size 4096\n.amdhsa_private_segment_fixed_size 64
        .amdhsa_float_denorm_mode_32 3\n.end_amdhsa_kernel\n",
        u32::from(lanes == 32)
    );
    if processor.starts_with("gfx9") || processor.starts_with("gfx10") {
        frame = OLD_SPELLINGS.iter().fold(frame, |frame, (new, old)| frame.replace(new, old));
    }
    frame.replace("SNIPPET", &code.replace(';', "\n"))
}

pub fn assemble(processor: &str, source: &str, lanes: u32) -> Vec<u8> {
    let flags = format!("-nogpulib {}", if lanes == 64 { "-mwavefrontsize64" } else { "" });
    code_object(processor, "rows.s", source, &flags)
}

pub fn check(lanes: u32, rows: &[Row]) {
    check_on("gfx1100", lanes, rows);
}

pub fn check_on(processor: &str, lanes: u32, rows: &[Row]) {
    let kernels = rows
        .iter()
        .enumerate()
        .map(|(index, row)| kernel(processor, &format!("row{index}"), lanes, row.code));
    let elf = assemble(processor, &kernels.collect::<String>(), lanes);
    let mut random = fastrand::Rng::with_seed(7);
    let mut operand =
        || u64::from(interesting_word(&mut random)) << 32 | u64::from(interesting_word(&mut random));
    let input: Vec<[u64; 3]> = (0..WAVES * lanes).map(|_| [operand(), operand(), operand()]).collect();

    let mut report = String::new();
    for (index, row) in rows.iter().enumerate() {
        let mut output = vec![0u64; input.len()];
        run(&elf, &format!("row{index}"), Launch::new(WAVES, lanes as u16), &input, &mut output);
        let all =
            input.chunks(lanes as usize).flat_map(|wave| (0..wave.len()).map(move |id| Lane::new(wave, id)));
        if let Some((lane, got)) = all.zip(output).find(|&(lane, got)| got != (row.model)(lane)) {
            writeln!(
                report,
                "{}: lane {} with {:x?} got {got:#x}, not {:#x}",
                row.code,
                lane.id,
                lane.wide(),
                (row.model)(lane)
            )
            .unwrap();
        }
    }
    assert!(report.is_empty(), "{report}");
}
