//! Tests of what CDNA, RDNA2 and RDNA4 have and GFX11 lacks.

use super::tests::{expect_each, run_on};

const GFX90A: &str = "-mcpu=gfx90a";
const GFX950: &str = "-mcpu=gfx950";

#[test]
fn an_agpr_is_a_register_of_its_own_where_the_chip_has_one() {
    let body = "$agpr0 = V_ACCVGPR_WRITE_B32_e64 %id\n$vgpr0 = V_MOV_B32_e32 9\n%r:av_32 = COPY $agpr0";
    expect_each(GFX90A, 64, body, |thread| thread);
    let stop = run_on("-mcpu=gfx1030", 1, "", "$agpr0 = COPY %id\nS_ENDPGM 0").unwrap_err();
    assert!(stop.starts_with("Unsupported") && stop.contains("$agpr0"), "{stop}");
}

#[test]
fn the_index_mode_serves_only_its_own_moves() {
    let indexed = |other: &str| {
        format!(
            "$vgpr2 = V_MOV_B32_e32 7\n$vgpr3 = COPY %id\nS_SET_GPR_IDX_ON 1, 1\n{other}
             %r:vgpr_32 = V_MOV_B32_indirect_read undef $vgpr2, implicit $exec, implicit $m0, implicit $vgpr2_vgpr3
             S_SET_GPR_IDX_OFF"
        )
    };
    expect_each(GFX90A, 4, &indexed(""), |thread| thread);
    let stop = run_on(GFX90A, 4, "", &format!("{}\nS_ENDPGM 0", indexed("$vgpr4 = V_MOV_B32_e32 %id"))).unwrap_err();
    assert!(stop.starts_with("Unsupported") && stop.contains("after `S_SET_GPR_IDX_ON`"), "{stop}");
    let other_operand = indexed("").replace("IDX_ON 1, 1", "IDX_ON 1, 8");
    let stop = run_on(GFX90A, 4, "", &format!("{other_operand}\nS_ENDPGM 0")).unwrap_err();
    assert!(stop.starts_with("Unsupported") && stop.contains("for its source alone"), "{stop}");
}

#[test]
fn dpp_crosses_rows_only_on_cdna() {
    let moved = |control: u32| {
        format!("%old:vgpr_32 = V_MOV_B32_e32 99\n%r:vgpr_32 = V_MOV_B32_dpp %old, %id, {control}, 15, 15, 0")
    };
    expect_each(GFX90A, 64, &moved(0x138), |thread| thread.checked_sub(1).unwrap_or(99));
    expect_each(GFX90A, 64, &moved(0x142), |thread| (thread & !15).checked_sub(1).unwrap_or(99));
    let stop = run_on("-mcpu=gfx1030", 32, "", &format!("{}\nS_ENDPGM 0", moved(0x138))).unwrap_err();
    assert!(stop.starts_with("Unsupported"), "{stop}");
}

#[test]
fn a_permute_reaches_the_other_half_of_a_wave64_only_on_some_chips() {
    let body = "%at:vgpr_32 = V_MOV_B32_e32 160\n%r:vgpr_32 = DS_BPERMUTE_B32 %at, %id, 4";
    expect_each(GFX90A, 64, body, |_| 41);
    expect_each("-mcpu=gfx1201 -mattr=+wavefrontsize64", 64, body, |_| 41);
    expect_each("-mcpu=gfx1030 -mattr=+wavefrontsize64", 64, body, |thread| thread & 32 | 9);
}

#[test]
fn the_threads_load_to_consecutive_dwords_of_lds() {
    let body = "%base:sreg_64 = S_MOV_B64 256\n%back:vgpr_32 = V_SUB_U32_e64 3, %id, 0\n$m0 = S_MOV_B32 8
        GLOBAL_LOAD_LDS_UBYTE_SADDR %base, %back, 4, 0, implicit $m0, implicit $exec
        %at:vgpr_32 = V_LSHLREV_B32_e64 2, %id\n%r:vgpr_32 = DS_READ_B32_gfx9 %at, 12, 0\nS_ENDPGM 0, implicit %r";
    let state = r#", "dynamic_lds": 64, "memory": [{"address": 256, "hex": "0000000081828384"}]"#;
    assert_eq!(run_on(GFX950, 4, state, body).unwrap(), ["84", "83", "82", "81"]);
}

#[test]
fn a_transposing_load_gives_each_thread_a_column() {
    // Halfword `n` of LDS holds `n`, and each group of 16 threads loads four rows of 16.
    let body = "%at:vgpr_32 = V_LSHLREV_B32_e64 3, %id\n%step:sreg_32 = S_MOV_B32 262148
        %first:vgpr_32 = V_MUL_LO_U32_e64 %id, %step
        %low:vgpr_32 = V_ADD_U32_e32 65536, %first\n%high:vgpr_32 = V_ADD_U32_e32 196610, %first
        DS_WRITE2_B32_gfx9 %at, %low, %high, 0, 1, 0
        %column:vreg_64_align2 = DS_READ_B64_TR_B16 %at, 0, 0
        %r:vgpr_32 = COPY %column.sub1\nS_ENDPGM 0, implicit %r";
    let columns = run_on(GFX950, 64, r#", "dynamic_lds": 512"#, body).unwrap();
    assert_eq!([&columns[1], &columns[18]], ["310021", "720062"]);
}

#[test]
fn scalar_stores_and_atomics_use_their_data() {
    let body = "%base:sreg_64 = S_MOV_B64 256\n%five:sreg_32_xm0_xexec = S_MOV_B32 5
        S_STORE_DWORD_IMM %five, %base, 0, 0\nS_ATOMIC_ADD_IMM %five, %base, 0, 0
        %r:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %base, 0, 0\nS_ENDPGM 0, implicit %r";
    let state = r#", "memory": [{"address": 256, "hex": "01000000"}]"#;
    assert_eq!(run_on(GFX90A, 2, state, body).unwrap(), ["a", "a"]);
}

#[test]
fn a_block_access_skips_the_dwords_that_m0_leaves_out() {
    let tuple = Vec::from_iter((8..40).map(|number| format!("vgpr{number}"))).join("_");
    let loaded = |register: &str| {
        let body = format!(
            "%base:sreg_64_xexec_xnull = S_MOV_B64 256\n$vgpr8 = V_MOV_B32_e32 7\n$vgpr9 = V_MOV_B32_e32 8
             $vgpr10 = V_MOV_B32_e32 9\n$m0 = S_MOV_B32 2\nGLOBAL_STORE_BLOCK_SADDR %id, ${tuple}, %base, 4, 0
             $m0 = S_MOV_B32 5\n${tuple} = GLOBAL_LOAD_BLOCK_SADDR %base, %id, 0, 0\nS_ENDPGM 0, implicit {register}"
        );
        let state = r#", "memory": [{"address": 256, "hex": "010000000200000003000000"}]"#;
        run_on("-mcpu=gfx1200", 1, state, &body).unwrap().remove(0)
    };
    assert_eq!(["$vgpr8", "$vgpr9", "$vgpr10"].map(loaded), ["1", "8", "8"]);
}

#[test]
fn the_exponent_of_an_sdwa_ldexp_is_extended_by_either_releases_bit() {
    for sext in [1, 16] {
        let body = format!(
            "%one:vgpr_32 = V_MOV_B32_e32 15360\n%byte:vgpr_32 = V_MOV_B32_e32 255
             %r:vgpr_32 = V_LDEXP_F16_sdwa 0, %one, {sext}, %byte, 0, 0, 4, 0, 6, 0"
        );
        expect_each(GFX90A, 1, &body, |_| 0x3800);
    }
}
