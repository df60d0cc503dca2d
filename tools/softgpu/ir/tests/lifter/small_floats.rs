//! Conversions of 8-bit, 6-bit and 4-bit floats, against tables of their values.

use crate::harness::{Lane, check_on, high, low, to_half};
use crate::rows;

#[derive(Clone, Copy)]
pub struct Small {
    pub bits: u32,
    mantissa_bits: u32,
    bias: i32,
    /// The largest code that is a number, and what larger numbers and NaNs become.
    largest: u32,
    overflow: u32,
    nan: u32,
}

pub const E4M3: Small =
    Small { bits: 8, mantissa_bits: 3, bias: 7, largest: 0x7e, overflow: 0x7f, nan: 0x7f };
pub const E5M2: Small =
    Small { bits: 8, mantissa_bits: 2, bias: 15, largest: 0x7b, overflow: 0x7c, nan: 0x7e };
pub const E4M3_FNUZ: Small = Small { bias: 8, largest: 0x7f, overflow: 0x80, nan: 0x80, ..E4M3 };
pub const E5M2_FNUZ: Small = Small { mantissa_bits: 2, bias: 16, ..E4M3_FNUZ };
pub const E2M3: Small = Small { bits: 6, mantissa_bits: 3, bias: 1, largest: 31, overflow: 31, nan: 31 };
pub const E3M2: Small = Small { mantissa_bits: 2, bias: 3, ..E2M3 };
pub const E2M1: Small = Small { bits: 4, mantissa_bits: 1, bias: 1, largest: 7, overflow: 7, nan: 7 };

impl Small {
    /// As if the format had no largest number.
    fn magnitude(self, code: u32) -> f64 {
        let exponent = (code >> self.mantissa_bits) as i32;
        let fraction = f64::from(code % (1 << self.mantissa_bits)) / f64::from(1 << self.mantissa_bits);
        (fraction + f64::from(u8::from(exponent > 0))) * 2f64.powi(exponent.max(1) - self.bias)
    }

    pub fn value(self, word: u32) -> f64 {
        let code = word % (1 << self.bits);
        let sign = 1 << (self.bits - 1);
        let magnitude = match code % sign {
            _ if code == self.nan && self.bits == 8 => f64::NAN,
            ordinary if ordinary <= self.largest => self.magnitude(ordinary),
            0x7c => f64::INFINITY,
            _ => f64::NAN,
        };
        if code >= sign { -magnitude } else { magnitude }
    }

    /// `rounds_up` is given how far `x` lies between two codes, and the lower of them.
    fn rounded(self, x: f64, rounds_up: impl Fn(f64, u32) -> bool) -> u32 {
        if x.is_nan() {
            return self.nan;
        }
        let below = (0..=self.largest).rfind(|&code| self.magnitude(code) <= x.abs()).unwrap();
        let distance =
            (x.abs() - self.magnitude(below)) / (self.magnitude(below + 1) - self.magnitude(below));
        let code = below + u32::from(rounds_up(distance, below));
        let code = if code > self.largest { self.overflow } else { code };
        let is_signed = x.is_sign_negative() && (code != 0 || self.nan != 0x80);
        code | u32::from(is_signed) << (self.bits - 1)
    }

    pub fn nearest(self, x: impl Into<f64>) -> u32 {
        self.rounded(x.into(), |distance, below| distance > 0.5 || (distance == 0.5 && below % 2 == 1))
    }

    fn by_chance(self, x: f32, random: u32) -> u32 {
        let steps = f64::from(1 << (23 - self.mantissa_bits));
        self.rounded(x.into(), |distance, _| {
            (distance * steps).floor() + f64::from(random >> (9 + self.mantissa_bits)) >= steps
        })
    }

    fn single(self, word: u32) -> u32 {
        single(self.value(word))
    }
}

fn single(x: f64) -> u32 {
    if x.is_nan() { 0x7fc0_0000 } else { (x as f32).to_bits() }
}

/// `v_cvt_pk_fp8_f32` into the high half of `v4`, and `v_cvt_pk_bf8_f32` into the low half of zero.
fn packed_pairs(l: Lane, formats: [Small; 2]) -> (u32, u32) {
    let [a, b, _] = l.singles();
    let [first, second] = formats.map(|format| format.nearest(a) | format.nearest(b) << 8);
    (l.c & 0xffff | first << 16, second)
}

const PACK: &str =
    "v_mov_b32 v6, v4; v_cvt_pk_fp8_f32 v6, v0, v2 op_sel:[0,0,1]; v_cvt_pk_bf8_f32 v7, v0, v2";

#[test]
fn gfx942_has_the_formats_with_one_zero() {
    #[rustfmt::skip]
    check_on("gfx942", 64, &rows! { l:
        "v_cvt_f32_fp8 v6, v0; v_cvt_f32_bf8_sdwa v7, v0 src0_sel:BYTE_3" => (E4M3_FNUZ.single(l.a), E5M2_FNUZ.single(l.a >> 24)),
        "v_cvt_pk_f32_bf8_sdwa v[6:7], v0 src0_sel:WORD_1" => (E5M2_FNUZ.single(l.a >> 16), E5M2_FNUZ.single(l.a >> 24)),
        PACK => packed_pairs(l, [E4M3_FNUZ, E5M2_FNUZ]),
        "v_cvt_sr_fp8_f32 v6, v0, v2 op_sel:[0,0,1,0]" => E4M3_FNUZ.by_chance(l.singles()[0], l.b) << 8,
    });
}

#[test]
fn gfx1201_has_the_open_formats() {
    #[rustfmt::skip]
    check_on("gfx1201", 32, &rows! { l:
        "v_cvt_f32_fp8 v6, v0 byte_sel:1; v_cvt_f32_bf8 v7, v0 byte_sel:2" => (E4M3.single(l.a >> 8), E5M2.single(l.a >> 16)),
        "v_cvt_pk_f32_fp8 v[6:7], v0 op_sel:[1,0]" => (E4M3.single(l.a >> 16), E4M3.single(l.a >> 24)),
        PACK => packed_pairs(l, [E4M3, E5M2]),
        "v_cvt_sr_bf8_f32 v6, v0, v2 byte_sel:2" => E5M2.by_chance(l.singles()[0], l.b) << 16,
        "v_dot4_f32_fp8_bf8 v6, v0, v2, 0" => (0..4).fold(0f32, |sum, i| (E4M3.value(l.a >> (8 * i)) as f32).mul_add(E5M2.value(l.b >> (8 * i)) as f32, sum)),
    });
}

#[test]
fn gfx950_scales_and_has_smaller_formats() {
    #[rustfmt::skip]
    check_on("gfx950", 64, &rows! { l:
        PACK => packed_pairs(l, [E4M3, E5M2]),
        // Only a scale's exponent counts.
        "v_mov_b32 v20, 0xc0a00000; v_cvt_scalef32_f32_fp8 v6, v0, v20 op_sel:[1,0,0]" => single(4.0 * E4M3.value(l.a >> 8)),
        "v_cvt_scalef32_pk_f16_fp4 v6, v0, 0.5 op_sel:[0,1,0]" => to_half(E2M1.value(l.a >> 16) / 2.0) | to_half(E2M1.value(l.a >> 20) / 2.0) << 16,
        "v_mov_b32 v6, v4; v_cvt_scalef32_pk_fp4_f32 v6, v0, v2, 4.0 op_sel:[0,0,1,1]" => { let [a, b, _] = l.singles(); l.c & 0xff_ffff | E2M1.nearest(a / 4.0) << 24 | E2M1.nearest(b / 4.0) << 28 },
        "v_cvt_scalef32_pk_bf8_f16 v6, v0, 2.0" => E5M2.nearest(low(l.a) / 2.0) | E5M2.nearest(high(l.a) / 2.0) << 8,
        // Number 5 spans two words.
        "v_cvt_scalef32_pk32_f32_fp6 v[32:63], v[0:5], 2.0; v_mov_b32 v6, v37; v_mov_b32 v7, v63" => (single(2.0 * E2M3.value((l.wide()[0] >> 30) as u32)), single(2.0 * E2M3.value((l.wide()[2] >> 58) as u32))),
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; v_mov_b32 v[32+\\n], v0; v_mov_b32 v[48+\\n], v2; .endr
        v_cvt_scalef32_2xpk16_bf6_f32 v[20:25], v[32:47], v[48:63], 1.0; v_mov_b64 v[6:7], v[20:21]" => (0..11).map(|i| u64::from(E3M2.nearest(l.singles()[i % 2])) << (6 * i)).sum::<u64>(),
    });
}
