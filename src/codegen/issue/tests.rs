use super::{clauses, delay_alu, dual, release_vgprs};
use crate::codegen::assembly::assembly_of;
use crate::codegen::testing::assert_adds;
use crate::ir::Function;
use crate::syntax::parse_function_for;
use crate::validate::{Options, Verdict, validate};

/// The assembly of `code` after pairing. The code must still compute the same.
fn paired(flags: &str, code: &str) -> Vec<String> {
    let inputs = "liveins: $vgpr0, $vgpr1, $vgpr2, $vgpr3, $vgpr4, $vgpr5, $sgpr0, $sgpr1, $sgpr2";
    let before =
        parse_function_for(flags, &format!("bb.0:\n{inputs}\n{code}\nSI_RETURN implicit $vgpr0, implicit $vgpr1"));
    let mut after = before.clone();
    dual::pair(&mut after);
    if after.all_insts().count() < before.all_insts().count() {
        assert!(matches!(validate(&before, &after, &Options { runs: Some(4), ..Options::default() }), Verdict::Agreed));
    }
    Vec::from_iter(after.all_insts().filter(|inst| inst.result().is_some()).map(assembly_of))
}

#[test]
fn independent_instructions_are_paired() {
    let cases = [
        (
            "$vgpr0 = V_MUL_F32_e32 $vgpr2, $vgpr4\n$vgpr1 = V_FMAC_F32_e32 $sgpr0, $vgpr5, $vgpr1",
            "v_dual_mul_f32 v0, v2, v4 :: v_dual_fmac_f32 v1, s0, v5",
        ),
        // Only the second half can be an integer operation.
        (
            "$vgpr0 = V_AND_B32_e32 15, $vgpr4\n$vgpr1 = V_MOV_B32_e32 7",
            "v_dual_mov_b32 v1, 7 :: v_dual_and_b32 v0, 15, v4",
        ),
        // Swapped sources avoid a bank conflict.
        (
            "$vgpr0 = V_ADD_F32_e32 $vgpr2, $vgpr3\n$vgpr1 = V_SUB_F32_e32 $vgpr2, $vgpr5",
            "v_dual_add_f32 v0, v2, v3 :: v_dual_subrev_f32 v1, v5, v2",
        ),
        (
            "$vgpr0 = V_FMAMK_F32 $vgpr2, 1077936128, $vgpr4\n$vgpr1 = V_MOV_B32_e32 1077936128",
            "v_dual_fmamk_f32 v0, v2, 0x40400000, v4 :: v_dual_mov_b32 v1, 0x40400000",
        ),
    ];
    for (code, expected) in cases {
        assert_eq!(paired("", code), [expected]);
        assert_eq!(paired("-mattr=+wavefrontsize64", code).len(), 2);
    }
}

#[test]
fn what_hardware_cannot_pair_stays_apart() {
    let cases = [
        "$vgpr0 = V_MOV_B32_e32 1\n$vgpr1 = V_ADD_F32_e32 $vgpr0, $vgpr3",
        "$vgpr0 = V_MOV_B32_e32 1\n$vgpr2 = V_MOV_B32_e32 2",
        "$vgpr0 = V_MOV_B32_e32 $vgpr5\n$vgpr3 = V_MOV_B32_e32 $vgpr1",
        "$vgpr0 = V_MOV_B32_e32 1000\n$vgpr1 = V_MOV_B32_e32 1001",
        "$vgpr0 = V_FMAAK_F32 $sgpr0, $vgpr2, 1077936128\n$vgpr1 = V_MOV_B32_e32 $sgpr1",
        "$vgpr0 = V_MOV_B32_e32 1\n$vgpr4 = V_NOT_B32_e32 $vgpr1\n$vgpr1 = V_MOV_B32_e32 2",
        "$vgpr0 = V_MOV_B32_e32 1\n$exec_lo = S_MOV_B32 $exec_lo\n$vgpr1 = V_MOV_B32_e32 2",
    ];
    for code in cases {
        assert_eq!(paired("", code).len(), code.lines().count(), "{code}");
    }
}

#[test]
fn like_loads_form_a_clause() {
    assert_adds(
        "",
        clauses::form,
        "+ s_clause 1
         $sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0
         $sgpr3 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 8, 0
       + s_clause 2
         $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0
         $vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 8, 0
         $vgpr4 = SCRATCH_LOAD_DWORD $vgpr0, 0, 0
         $vgpr5 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0
         S_WAITCNT 0
         $vgpr6 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 8, 0",
    );
}

#[test]
fn a_delay_names_the_instruction_that_it_waits_for() {
    assert_adds(
        "",
        delay_alu::insert,
        "$vgpr0 = V_NOT_B32_e32 $vgpr8
         $vgpr1 = V_NOT_B32_e32 $vgpr9
       + s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(SALU_CYCLE_1)
         $vgpr2 = V_RCP_F32_e32 $vgpr0
         $sgpr0 = S_MOV_B32 5
         $vgpr3 = V_NOT_B32_e32 $sgpr0
       + s_delay_alu instid0(TRANS32_DEP_1) | instskip(SAME) | instid1(VALU_DEP_1)
         $vgpr4 = V_ADD_F32_e32 $vgpr2, $vgpr3
         DS_WRITE_B32_gfx9 $vgpr0, $vgpr4, 0, 0
         $vgpr5 = V_NOT_B32_e32 $vgpr4",
    );
}

#[test]
fn vgprs_are_released_only_if_they_limit_occupancy_and_no_store_goes_to_scratch() {
    let with = |vgprs| {
        move |func: &mut Function| {
            func.info.is_entry_function = true;
            release_vgprs::insert(func, vgprs);
        }
    };
    let store = "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0";
    assert_adds("", with(100), &format!("{store}\n+ s_nop 0\n+ s_sendmsg 3\nS_ENDPGM 0"));
    assert_adds("", with(96), &format!("{store}\nS_ENDPGM 0"));
    assert_adds("", with(100), &format!("{store}\nFLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0\nS_ENDPGM 0"));
}
