//! The vector ALU: what compiled C seldom reaches.

use crate::harness::{Lane, check, high, low, to_half};
use crate::rows;

fn bytes(word: u32) -> [u32; 4] {
    word.to_le_bytes().map(u32::from)
}

fn signed_halves(word: u32) -> [i32; 2] {
    [(word as i16).into(), word as i32 >> 16]
}

fn permuted(l: Lane) -> u32 {
    let data = (u64::from(l.a) << 32 | u64::from(l.b)).to_le_bytes();
    u32::from_le_bytes(l.c.to_le_bytes().map(|selector| match selector & 15 {
        index @ 0..8 => data[index as usize],
        index @ 8..12 => (data[2 * index as usize - 15] as i8 >> 7) as u8,
        12 => 0,
        _ => 255,
    }))
}

fn byte_differences(a: u32, b: u32) -> u32 {
    bytes(a).into_iter().zip(bytes(b)).filter(|&(_, b)| b != 0).map(|(a, b)| a.abs_diff(b)).sum()
}

#[test]
fn integer_instructions_match_their_models() {
    #[rustfmt::skip]
    check(32, &rows! { l:
        "v_and_b32 v4, 0x0f0f0f0f, v4; v_perm_b32 v6, v0, v2, v4" => permuted(l),
        "v_alignbyte_b32 v6, v0, v2, v4" => ((u64::from(l.a) << 32 | u64::from(l.b)) >> (8 * (l.c & 3))) as u32,
        "v_bfe_i32 v6, v0, v2, v4" => if l.c & 31 == 0 { 0 } else { (l.a as i32 >> (l.b & 31)) << (32 - (l.c & 31)) >> (32 - (l.c & 31)) },
        "v_bfm_b32 v6, v0, v2" => ((1u32 << (l.a & 31)) - 1) << (l.b & 31),
        "v_mul_hi_i32_i24 v6, v0, v2" => ((i64::from((l.a as i32) << 8 >> 8) * i64::from((l.b as i32) << 8 >> 8)) >> 32) as i32,
        "v_mad_u32_u24 v6, v0, v2, v4 clamp" => (u64::from(l.a & 0xff_ffff) * u64::from(l.b & 0xff_ffff) + u64::from(l.c)).min(0xffff_ffff),
        "v_mad_i32_i16 v6, v0.h, v2.l, v4" => (signed_halves(l.a)[1] * signed_halves(l.b)[0]).wrapping_add(l.c as i32),
        "v_mad_u64_u32 v[20:21], s20, v0, v2, v[4:5]; v_cndmask_b32 v6, 0, 1, s20" => (u64::from(l.a) * u64::from(l.b)).overflowing_add(l.wide()[2]).1,
        "v_subrev_co_u32 v6, vcc_lo, v0, v2; v_subrev_co_ci_u32 v7, vcc_lo, v1, v3, vcc_lo" => l.wide()[1].wrapping_sub(l.wide()[0]),
        "v_add_co_ci_u32 v6, s20, v0, v2, s10; v_cndmask_b32 v7, 0, 1, s20" => u64::from(l.a) + u64::from(l.b) + u64::from(l.at(0).a >> l.id & 1),
        "v_sub_nc_i32 v6, v0, v2 clamp" => (l.a as i32).saturating_sub(l.b as i32),
        "v_med3_i32 v6, v0, v2, v4" => { let mut all = [l.a, l.b, l.c].map(|x| x as i32); all.sort(); all[1] },
        "v_maxmin_u32 v6, v0, v2, v4" => l.a.max(l.b).min(l.c),
        "v_msad_u8 v6, v0, v2, v4" => byte_differences(l.a, l.b).wrapping_add(l.c),
        "v_sad_u16 v6, v0, v2, v4" => ((l.a & 0xffff).abs_diff(l.b & 0xffff) + (l.a >> 16).abs_diff(l.b >> 16)).wrapping_add(l.c),
        "v_mqsad_pk_u16_u8 v[6:7], v[0:1], v2, v[4:5]" => (0..4).map(|i| (u64::from(byte_differences((l.wide()[0] >> (8 * i)) as u32, l.b)).wrapping_add(l.wide()[2] >> (16 * i)) & 0xffff) << (16 * i)).sum::<u64>(),
        "v_lerp_u8 v6, v0, v2, v4" => (0..4).map(|i| ((bytes(l.a)[i] + bytes(l.b)[i] + bytes(l.c)[i] % 2) / 2) << (8 * i)).sum::<u32>(),
        "v_mov_b32 v6, v4; v_ashrrev_i16 v6.h, v0.l, v2.h" => l.c & 0xffff | ((signed_halves(l.b)[1] >> (l.a & 15)) as u32) << 16,
        "v_mov_b32 v6, v0; v_mov_b32 v7, v2; v_swap_b16 v6.h, v7.l" => (l.a & 0xffff | l.b << 16, l.b & !0xffff | l.a >> 16),
        "v_cndmask_b16 v6.l, v0.h, -v2.l, s10" => if l.at(0).a >> l.id & 1 == 1 { l.b & 0xffff ^ 0x8000 } else { l.a >> 16 },
        "v_cvt_pk_i16_i32 v6, v0, v2" => { let [a, b] = [l.a, l.b].map(|x| (x as i32).clamp(-32768, 32767)); a & 0xffff | b << 16 },
        "v_pk_sub_i16 v6, v0, v2 op_sel:[1,0] op_sel_hi:[0,1] clamp" => u32::from(((l.a >> 16) as i16).saturating_sub(l.b as i16) as u16) | ((l.a as i16).saturating_sub((l.b >> 16) as i16) as u32) << 16,
        "v_dot4_i32_iu8 v6, v0, v2, v4 neg_lo:[1,0,0]" => (0..4).fold(l.c as i32, |sum, i| sum.wrapping_add(i32::from(bytes(l.a)[i] as i8) * bytes(l.b)[i] as i32)),
        "v_dot8_u32_u4 v6, v0, v2, v4 clamp" => (0..8).fold(l.c, |sum, i| sum.saturating_add((l.a >> (4 * i) & 15) * (l.b >> (4 * i) & 15))),
        "v_mov_b32 v6, v0; v_mov_b32 v7, v2; v_dual_mov_b32 v6, v7 :: v_dual_mov_b32 v7, v6" => (l.b, l.a),
        "s_and_b32 m0, s10, 3; v_movrels_b32 v6, v2" => (l.wide()[1 + (l.at(0).a as usize >> 1 & 1)] >> (32 * (l.at(0).a & 1))) as u32,
        "s_and_b32 m0, s10, 1; v_movreld_b32 v6, v2" => u64::from(l.b) << (32 * (l.at(0).a & 1)),
    });
}

fn class(x: f32) -> u32 {
    use std::num::FpCategory::*;
    let rank = match x.classify() {
        Nan => return x.to_bits() >> 22 & 1,
        Zero => 0,
        Subnormal => 1,
        Normal => 2,
        Infinite => 3,
    };
    if x.is_sign_negative() { 5 - rank } else { 6 + rank }
}

fn flushed(x: f32) -> f32 {
    if x.is_subnormal() { x * 0.0 } else { x }
}

fn rounded_up(exact: f64) -> f32 {
    if f64::from(exact as f32) < exact { (exact as f32).next_up() } else { exact as f32 }
}

fn truncated_half(x: f32) -> u32 {
    let nearest = to_half(x.into());
    nearest - u32::from(low(nearest).abs() > x.abs().into())
}

/// The compiler's division, with two bit reversals that hide it from the lifter's shortcut.
const DIVIDE: &str = "v_div_scale_f32 v20, null, v2, v2, v0; v_div_scale_f32 v21, vcc_lo, v0, v2, v0; v_rcp_f32 v22, v20
    v_fma_f32 v23, -v20, v22, 1.0; v_fmac_f32 v22, v23, v22; v_mul_f32 v23, v21, v22; v_fma_f32 v24, -v20, v23, v21
    v_fmac_f32 v23, v24, v22; v_fma_f32 v24, -v20, v23, v21; v_div_fmas_f32 v24, v24, v22, v23
    v_bfrev_b32 v24, v24; v_bfrev_b32 v24, v24; v_div_fixup_f32 v6, v24, v2, v0";

const DIVIDE_DOUBLES: &str =
    "v_div_scale_f64 v[20:21], null, v[2:3], v[2:3], v[0:1]; v_rcp_f64 v[22:23], v[20:21]
    v_fma_f64 v[24:25], -v[20:21], v[22:23], 1.0; v_fma_f64 v[22:23], v[22:23], v[24:25], v[22:23]
    v_div_scale_f64 v[26:27], vcc_lo, v[0:1], v[2:3], v[0:1]; v_mul_f64 v[28:29], v[26:27], v[22:23]
    v_fma_f64 v[24:25], -v[20:21], v[28:29], v[26:27]; v_div_fmas_f64 v[24:25], v[24:25], v[22:23], v[28:29]
    v_bfrev_b32 v24, v24; v_bfrev_b32 v24, v24; v_div_fixup_f64 v[6:7], v[24:25], v[2:3], v[0:1]";

#[test]
fn float_instructions_match_their_models() {
    #[rustfmt::skip]
    check(32, &rows! { l:
        DIVIDE => l.singles()[0] / l.singles()[1],
        DIVIDE_DOUBLES => l.doubles()[0] / l.doubles()[1],
        "v_cmp_class_f32 vcc_lo, v0, v2; v_cndmask_b32 v6, 0, 1, vcc_lo" => l.b >> class(l.singles()[0]) & 1,
        "v_cmp_class_f64 vcc_lo, 0x40590000, v2; v_cndmask_b32 v6, 0, 1, vcc_lo" => l.b >> class(100.0) & 1,
        "v_cmp_nlg_f32 s20, -v0, |v2|; v_cndmask_b32 v6, 0, 1, s20" => { let [a, b, _] = l.singles(); -a == b.abs() || a.is_nan() || b.is_nan() },
        "v_mul_f32 v6, v0, v2 clamp" => { let product = l.singles()[0] * l.singles()[1]; if product > 0.0 { product.min(1.0) } else { 0.0 } },
        "v_mul_dx9_zero_f32 v6, v0, v2" => { let [a, b, _] = l.singles(); if a == 0.0 || b == 0.0 { 0.0 } else { a * b } },
        "v_ldexp_f32 v6, v0, v2" => (f64::from(l.singles()[0]) * 2f64.powi((l.b as i32).clamp(-400, 400))) as f32,
        "v_frexp_mant_f32 v20, v0; v_frexp_exp_i32_f32 v21, v0; v_ldexp_f32 v6, v20, v21" => l.singles()[0],
        "v_frexp_exp_i32_f32 v6, v0" => { let a = f64::from(l.singles()[0]); if a.is_normal() { a.abs().log2().floor() as i32 + 1 } else { 0 } },
        "v_fract_f64 v[6:7], v[0:1]" => { let part = l.doubles()[0] - l.doubles()[0].floor(); if part == 1.0 { part.next_down() } else { part } },
        "v_cvt_nearest_i32_f32 v6, v0" => (f64::from(l.singles()[0]) + 0.5).floor() as i32,
        "v_cvt_u16_f16 v6.l, v0.h" => u32::from(high(l.a) as u16),
        "v_cvt_pk_rtz_f16_f32 v6, v0, v2" => truncated_half(l.singles()[0]) | truncated_half(l.singles()[1]) << 16,
        "v_cvt_pk_norm_u16_f32 v6, v0, 0" => (l.singles()[0].clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32,
        "v_add_f64 v[6:7], v[0:1], 0x40590000" => l.doubles()[0] + 100.0,
        "v_fma_f16 v6.h, v0.l, -v2.h, v4.l" => to_half(low(l.a).mul_add(-high(l.b), low(l.c))) << 16,
        "v_fmaak_f16 v6.l, 0.5, v2.l, 0x4200" => to_half(0.5 * low(l.b) + 3.0),
        "v_pk_fma_f16 v6, v0, v2, 1.0 op_sel_hi:[1,0,0] neg_hi:[1,0,0]" => to_half(low(l.a) * low(l.b) + 1.0) | to_half(1.0 - high(l.a) * low(l.b)) << 16,
        "v_fma_mix_f32 v6, |v0|, v2, v4 op_sel:[1,0,0] op_sel_hi:[1,0,1]" => (high(l.a).abs() as f32).mul_add(l.singles()[1], low(l.c) as f32),
        "v_dot2_f32_f16 v6, v0, v2, v4" => (high(l.a) * high(l.b)) as f32 + ((low(l.a) * low(l.b)) as f32 + l.singles()[2]),
        "s_denorm_mode 0; v_add_f32 v6, v0, v2" => flushed(flushed(l.singles()[0]) + flushed(l.singles()[1])),
        "s_round_mode 1; v_mul_f32 v6, v0, v2" => rounded_up(f64::from(l.singles()[0]) * f64::from(l.singles()[1])),
        "s_round_mode 1; v_cvt_f32_f64 v6, v[0:1]" => rounded_up(l.doubles()[0]),
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 2; v_cvt_f32_i32 v6, v0" => 0.0 - rounded_up(-f64::from(l.a as i32)),
    });
}
