use proptest::prelude::*;

use super::{exports, insert};
use crate::codegen::hazards;
use crate::codegen::testing::assert_adds;
use crate::ir::Function;
use crate::syntax::parse_function_for;
use crate::verify::missing_waits;

fn as_kernel(func: &mut Function) {
    func.info.is_entry_function = true;
    exports::insert(func);
    insert(func);
}

/// The checker must report that the marked waits are missing, and nothing else.
#[track_caller]
fn needs(case: &str) {
    let (before, after) = assert_adds("", as_kernel, case);
    assert_eq!(missing_waits(&before).is_empty(), !case.contains("+ s_wait"));
    assert_eq!(missing_waits(&after), []);
}

#[test]
fn vector_loads_complete_in_order() {
    needs(
        "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0
         $vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9, 8, 0
       + s_waitcnt vmcnt(1)
         $vgpr4 = V_NOT_B32_e32 $vgpr2
         $vgpr4 = V_NOT_B32_e32 $vgpr2
       + s_waitcnt vmcnt(0)
         $vgpr3 = V_MOV_B32_e32 0",
    );
}

#[test]
fn exports_and_loads_of_parameters_have_a_counter_of_their_own() {
    needs(
        "$vgpr1 = LDS_PARAM_LOAD 0, 0, 0
         $vgpr2 = LDS_PARAM_LOAD 0, 1, 0
         + s_waitcnt expcnt(1)
         $vgpr3 = V_NOT_B32_e32 $vgpr1
         EXP 0, $vgpr3, $vgpr3, $vgpr3, $vgpr3, 0, 0, 15
         + s_waitcnt expcnt(0)
         $vgpr3 = V_MOV_B32_e32 0",
    );
}

#[test]
fn a_load_may_overwrite_an_older_one() {
    needs(
        "$vgpr2_lo16 = GLOBAL_LOAD_SHORT_D16_t16 $vgpr0_vgpr1, 0, 0
         $vgpr2 = GLOBAL_LOAD_SHORT_D16_HI $vgpr0_vgpr1, 2, 0, $vgpr2
         $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0",
    );
}

#[test]
fn writing_one_half_waits_for_a_load_into_the_other() {
    needs(
        "$vgpr2_lo16 = GLOBAL_LOAD_SHORT_D16_t16 $vgpr0_vgpr1, 0, 0
       + s_waitcnt vmcnt(0)
         $vgpr2_hi16 = V_MOV_B16_t16_e32 0",
    );
}

#[test]
fn scalar_loads_complete_in_any_order() {
    needs(
        "$sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0
         $sgpr3 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 4, 0
       + s_waitcnt lgkmcnt(0)
         $sgpr4 = S_MOV_B32 $sgpr2",
    );
}

#[test]
fn a_flat_load_is_on_both_counters() {
    needs(
        "$vgpr2 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0
         $vgpr3 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 4, 0
       + s_waitcnt vmcnt(1) lgkmcnt(1)
         $vgpr4 = V_NOT_B32_e32 $vgpr2",
    );
}

#[test]
fn a_store_waits_for_a_scalar_load_that_it_could_change() {
    needs(
        "$sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0 :: (invariant load (s32) from `ptr addrspace(4) null`, addrspace 4)
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9, 0, 0 :: (store (s32) into `ptr addrspace(1) poison`, addrspace 1)
         $sgpr3 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 0, 0 :: (load (s32) from `ptr addrspace(1) null`, addrspace 1)
       + s_waitcnt lgkmcnt(0)
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9, 0, 0 :: (store (s32) into `ptr addrspace(1) null`, addrspace 1)",
    );
}

#[test]
fn a_join_takes_the_stricter_path() {
    needs(
        "bb.0:
           $vgpr2 = DS_READ_B32_gfx9 $vgpr0, 0, 0
           $vgpr3 = DS_READ_B32_gfx9 $vgpr0, 4, 0
           S_CBRANCH_SCC1 %bb.2, implicit $scc
         bb.1:
           $vgpr4 = DS_READ_B32_gfx9 $vgpr0, 8, 0
         bb.2:
         + s_waitcnt lgkmcnt(1)
           $vgpr5 = V_NOT_B32_e32 $vgpr2",
    );
}

#[test]
fn a_loop_awaits_its_inputs_once_and_its_own_loads_each_time() {
    needs(
        "bb.0:
           $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0
           $vgpr9 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0
         + s_waitcnt vmcnt(1)
         bb.1:
           $vgpr4 = V_NOT_B32_e32 $vgpr2
         + s_waitcnt vmcnt(0)
           $vgpr4 = V_NOT_B32_e32 $vgpr3
           $vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 8, 0
           S_CBRANCH_SCC1 %bb.1, implicit $scc
         bb.2:
           S_ENDPGM 0",
    );
}

#[test]
fn a_called_function_drains_on_entry_and_return() {
    let case = "+ s_waitcnt vmcnt(0) lgkmcnt(0) expcnt(0)
                  $vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0
                  $sgpr0_sgpr1 = S_LOAD_DWORDX2_IMM $sgpr0_sgpr1, 0, 0
                + s_waitcnt lgkmcnt(0)
                  $sgpr30_sgpr31 = SI_CALL $sgpr0_sgpr1, 0, csr_amdgpu, implicit $vgpr0
                  $vgpr0 = DS_READ_B32_gfx9 $vgpr0, 0, 0
                + s_waitcnt lgkmcnt(0)
                  S_SETPC_B64_return undef $sgpr30_sgpr31";
    let (before, after) = assert_adds("", insert, case);
    assert_eq!((missing_waits(&before).len(), missing_waits(&after).len()), (2, 0));
}

/// `A` and `B` stand for register numbers.
const TEMPLATES: [&str; 14] = [
    "$vgprA = GLOBAL_LOAD_DWORD_SADDR $sgpr8_sgpr9, $vgprB, 0, 0",
    "$vgprA_hi16 = GLOBAL_LOAD_SHORT_D16_SADDR_t16 $sgpr8_sgpr9, $vgprB, 0, 0",
    "$vgprA = FLAT_LOAD_DWORD $vgpr8_vgpr9, 0, 0",
    "$vgprA = DS_READ_B32_gfx9 $vgprB, 0, 0",
    "$sgprA = S_LOAD_DWORD_IMM $sgpr8_sgpr9, 0, 0",
    "GLOBAL_STORE_DWORD $vgpr8_vgpr9, $vgprB, 0, 0",
    "$vgprA = V_ADD_U32_e32 $sgprB, $vgprB",
    "$vgprA = V_AND_B32_e32 $vgprA, $vgprB",
    "$vgprA = V_RCP_F32_e32 $vgprB",
    "$vgprA = V_CNDMASK_B32_e64 0, 0, 0, $vgprB, $sgpr0_sgpr1",
    "$sgpr0_sgpr1 = V_CMP_EQ_U32_e64 0, $vgprB",
    "$sgprA = S_MOV_B32 $sgprB",
    "$exec = S_MOV_B64 $sgpr0_sgpr1",
    "$vgprA = V_PERMLANE64_B32 $vgprB",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_checker_accepts_whatever_was_guarded(
        blocks in prop::collection::vec((prop::collection::vec((0..TEMPLATES.len(), 0..4, 0..4), 0..8), 0..6_usize), 1..6),
    ) {
        let mut body = String::new();
        for (number, (insts, target)) in blocks.iter().enumerate() {
            body += &format!("bb.{number}:\n");
            for &(template, a, b) in insts {
                body += &TEMPLATES[template].replace("rA", &format!("r{a}")).replace("rB", &format!("r{b}"));
                body += "\n";
            }
            body += &format!("S_CBRANCH_SCC1 %bb.{}, implicit $scc\n", target % (blocks.len() + 1));
        }
        body += &format!("bb.{}:\nS_ENDPGM 0", blocks.len());
        let mut func = parse_function_for("-mattr=+wavefrontsize64", &body);
        as_kernel(&mut func);
        hazards::fix(&mut func);
        prop_assert_eq!(missing_waits(&func), []);
    }
}
