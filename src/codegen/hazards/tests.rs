use super::fix;
use crate::codegen::testing::assert_adds;
use crate::verify::missing_waits;

const WAVE64: &str = "-mcpu=gfx1150 -mattr=+wavefrontsize64";

/// The checker must report that the marked fixes are missing, and nothing else.
#[track_caller]
fn needs(flags: &str, case: &str) {
    let (before, after) = assert_adds(flags, fix, case);
    assert_eq!(missing_waits(&before).is_empty(), !case.contains("+ "));
    assert_eq!(missing_waits(&after), []);
}

fn valus(count: usize) -> String {
    "$vgpr9 = V_MOV_B32_e32 0\n".repeat(count)
}

const AWAIT_VGPRS: &str = "+ s_waitcnt_depctr depctr_va_vdst(0)";

#[test]
fn transcendental_use() {
    let case =
        |between: &str, fix| format!("$vgpr1 = V_RCP_F32_e32 $vgpr0\n{between}{fix}\n$vgpr2 = V_NOT_B32_e32 $vgpr1");
    let other = "$vgpr8 = V_EXP_F32_e32 $vgpr0\n";
    needs("", &case(&valus(5), AWAIT_VGPRS));
    needs("", &case(other, AWAIT_VGPRS));
    needs("", &case(&valus(6), ""));
    needs("", &case(&other.repeat(2), ""));
    needs("", &case("DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0\n", ""));
    needs("-mcpu=gfx1150", &case("", ""));
}

#[test]
fn a_hazard_is_followed_around_a_loop() {
    needs(
        "",
        "bb.0:
         + s_waitcnt_depctr depctr_va_vdst(0)
           $vgpr1 = V_RCP_F32_e32 $vgpr1
           S_BRANCH %bb.0",
    );
}

#[test]
fn partial_forwarding() {
    let case = |first: usize, second: usize, third: usize, fix| {
        format!(
            "$vgpr0 = V_MOV_B32_e32 0\n{}$exec = S_MOV_B64 -1\n{}$vgpr1 = V_MOV_B32_e32 0\n{}{fix}
             $vgpr2 = V_AND_B32_e32 $vgpr0, $vgpr1",
            valus(first),
            valus(second),
            valus(third),
        )
    };
    needs(WAVE64, &case(1, 1, 4, AWAIT_VGPRS));
    needs(WAVE64, &case(2, 1, 0, ""));
    needs(WAVE64, &case(0, 0, 5, ""));
    needs(WAVE64, &case(0, 0, 0, "").replace("$exec", "$vcc"));
    needs("", &case(0, 0, 0, ""));
}

#[test]
fn mask_overwrite() {
    let select = "$vgpr0 = V_CNDMASK_B32_e64 0, 0, 0, 1, $sgpr0_sgpr1";
    let by_salu = format!("{select}\n$sgpr1 = S_MOV_B32 0\n+ s_waitcnt_depctr depctr_sa_sdst(0)\n{select}");
    let by_valu =
        format!("{select}\n$sgpr0_sgpr1 = V_CMP_EQ_U32_e64 0, $vgpr1\n+ s_waitcnt_depctr depctr_va_sdst(0)\n{select}");
    needs(WAVE64, &by_salu);
    needs(WAVE64, &by_valu);
    needs(WAVE64, &by_valu.replace("$sgpr0_sgpr1", "$vcc").replace("va_sdst", "va_vcc"));
    needs(WAVE64, &format!("{select}\n$sgpr2 = S_MOV_B32 0\n{select}"));
    needs("", &format!("{select}\n$sgpr0 = S_MOV_B32 0\n{select}").replace("_sgpr1", ""));
}

#[test]
fn permlane_after_cmpx() {
    let case = |between: &str| {
        format!("V_CMPX_EQ_U32_nosdst_e32 0, $vgpr0, implicit-def $exec\n{between}\n$vgpr1 = V_PERMLANE64_B32 $vgpr2")
    };
    needs("", &case("V_NOP_e32\n+ v_mov_b32_e32 v2, v2"));
    needs("", &case(&valus(1)));
}

#[test]
fn wmma_after_wmma() {
    let [a, b, c] = [0, 8, 16].map(|first| crate::target::File::VGPR.tuple(first, 8));
    let product =
        |sum, factor| format!("{sum} = V_WMMA_F32_16X16X16_F16_twoaddr_w32 8, {factor}, 8, {a}, 8, {sum}, 0, 0");
    needs("", &format!("{}\n+ v_nop\n{}", product(b, a), product(c, b)));
    needs("", &format!("{}\n{}", product(b, a), product(b, a)));
    needs("", &format!("{}\n{}{}", product(b, a), valus(1), product(c, b)));
}

#[test]
fn parameter_overwrite() {
    let case =
        |between: &str| format!("DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0\n{between}\n$vgpr1 = LDS_PARAM_LOAD 0, 0, 0");
    needs("", &case("+ s_waitcnt_depctr depctr_vm_vsrc(0)"));
    needs("", &case(&valus(1)));
}
