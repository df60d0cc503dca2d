//! The scalar ALU and control flow.

use crate::harness::check;
use crate::rows;

/// The result is `s20`, and SCC.
macro_rules! flagged {
    ($code:literal) => {
        concat!(
            "s_cmp_lg_u32 0, 0;",
            $code,
            "; v_mov_b32 v6, s20; s_cselect_b32 s21, 1, 0; v_mov_b32 v7, s21"
        )
    };
}

/// The result is `s[20:21]`.
macro_rules! pair {
    ($code:literal) => {
        concat!($code, "; v_mov_b32 v6, s20; v_mov_b32 v7, s21")
    };
}

fn tested(result: u32) -> (u32, bool) {
    (result, result != 0)
}

#[test]
fn scalar_instructions_match_their_models() {
    #[rustfmt::skip]
    check(32, &rows! { l:
        flagged!("s_add_u32 s20, s10, s12") => l.at(0).a.overflowing_add(l.at(0).b),
        flagged!("s_sub_u32 s20, s10, s12") => l.at(0).a.overflowing_sub(l.at(0).b),
        flagged!("s_add_i32 s20, s10, s12") => { let (r, o) = (l.at(0).a as i32).overflowing_add(l.at(0).b as i32); (r as u32, o) },
        flagged!("s_sub_i32 s20, s10, s12") => { let (r, o) = (l.at(0).a as i32).overflowing_sub(l.at(0).b as i32); (r as u32, o) },
        flagged!("s_add_u32 s20, s10, s12; s_addc_u32 s20, s13, s11") => { let [a, b, _] = l.wave[0]; let (r, c) = a.overflowing_add(b); ((r >> 32) as u32, c) },
        flagged!("s_sub_u32 s20, s10, s12; s_subb_u32 s20, s11, s13") => { let [a, b, _] = l.wave[0]; let (r, c) = a.overflowing_sub(b); ((r >> 32) as u32, c) },
        flagged!("s_absdiff_i32 s20, s10, s12") => tested((l.at(0).a.wrapping_sub(l.at(0).b) as i32).unsigned_abs()),
        flagged!("s_lshl3_add_u32 s20, s10, s12") => { let sum = 8 * u64::from(l.at(0).a) + u64::from(l.at(0).b); (sum as u32, sum >> 32 != 0) },
        flagged!("s_min_i32 s20, s10, s12") => { let (a, b) = (l.at(0).a as i32, l.at(0).b as i32); (a.min(b) as u32, a < b) },
        flagged!("s_nand_b32 s20, s10, s12") => tested(!(l.at(0).a & l.at(0).b)),
        flagged!("s_or_not1_b32 s20, s10, s12") => tested(l.at(0).a | !l.at(0).b),
        flagged!("s_bfe_i32 s20, s10, 0x50003") => tested(((l.at(0).a as i32) << 24 >> 27) as u32),
        flagged!("s_bfe_u32 s20, s10, s12") => { let l = l.at(0); tested((l.a >> (l.b & 31)) & 1u32.checked_shl(l.b >> 16 & 127).unwrap_or(0).wrapping_sub(1)) },
        flagged!("s_bcnt0_i32_b64 s20, s[10:11]") => tested(l.wave[0][0].count_zeros()),
        flagged!("s_cls_i32 s20, s10") => { let a = l.at(0).a; let n = a.leading_zeros().max(a.leading_ones()); (if n == 32 { !0 } else { n }, false) },
        flagged!("s_clz_i32_u64 s20, s[10:11]") => (l.wave[0][0].checked_ilog2().map_or(!0, |bit| 63 - bit), false),
        flagged!("s_wqm_b32 s20, s10") => tested((0..8).map(|q| if l.at(0).a >> (4 * q) & 15 != 0 { 15 << (4 * q) } else { 0 }).sum()),
        flagged!("s_quadmask_b32 s20, s10") => tested((0..8).map(|q| u32::from(l.at(0).a >> (4 * q) & 15 != 0) << q).sum()),
        flagged!("s_mov_b32 s20, 0; s_bitcmp1_b64 s[10:11], s12") => (0, l.wave[0][0] >> (l.at(0).b & 63) & 1 == 1),
        flagged!("s_mov_b32 s20, 0; s_cmpk_lt_i32 s10, -5") => (0, (l.at(0).a as i32) < -5),
        flagged!("s_mov_b32 s20, 0; s_cmpk_lt_u32 s10, 0xfffb") => (0, l.at(0).a < 0xfffb),
        flagged!("s_mov_b32 s20, s10; s_mulk_i32 s20, -3") => (l.at(0).a.wrapping_mul(-3i32 as u32), false),
        flagged!("s_pack_hl_b32_b16 s20, s10, s12") => (l.at(0).a >> 16 | l.at(0).b << 16, false),
        pair!("s_bfe_i64 s[20:21], s[10:11], 0x200000") => l.at(0).a as i32 as u64,
        pair!("s_bfm_b64 s[20:21], s10, s12") => ((1u64 << (l.at(0).a & 63)) - 1) << (l.at(0).b & 63),
        pair!("s_mov_b64 s[20:21], s[10:11]; s_bitset0_b64 s[20:21], s12") => l.wave[0][0] & !(1 << (l.at(0).b & 63)),
        pair!("s_bitreplicate_b64_b32 s[20:21], s10") => (0..64).map(|bit| u64::from(l.at(0).a >> (bit / 2) & 1) << bit).sum::<u64>(),
        pair!("s_and_b32 m0, s14, 2; s_movrels_b64 s[20:21], s[10:11]") => l.wave[0][l.at(0).c as usize >> 1 & 1],
        pair!("s_mov_b64 s[20:21], 0; s_and_b32 m0, s14, 1; s_movreld_b32 s20, s10") => u64::from(l.at(0).a) << (32 * (l.at(0).c & 1)),
        "s_mov_b32 exec_lo, s10; s_and_not0_saveexec_b32 s20, s12; v_mov_b32 v6, s20" => { let f = l.at(0); if (f.a & !f.b) >> l.id & 1 == 1 { f.a } else { 0 } },
        "s_call_b64 s[20:21], 1f; v_add_nc_u32 v6, 1, v6; s_branch 2f; 1: v_mov_b32 v6, v0; s_setpc_b64 s[20:21]; 2:" => l.a.wrapping_add(1),
        // The jump's target depends on data, so the guess is wrong for some waves.
        "s_getpc_b64 s[20:21]; s_bitcmp1_b32 s10, 0; s_cbranch_scc1 1f; s_add_u32 s20, s20, 4; 1: s_add_u32 s20, s20, 20; s_setpc_b64 s[20:21]; v_or_b32 v6, 1, v6; v_or_b32 v6, 2, v6" => 2 | l.at(0).a & 1,
        "s_round_mode 6; s_getreg_b32 s20, hwreg(HW_REG_MODE, 0, 10); v_mov_b32 v6, s20" => 0x3f6u32,
    });
}
