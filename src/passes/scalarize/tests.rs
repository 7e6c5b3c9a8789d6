use crate::passes::Pass;
use crate::passes::testing::{KERNEL, Kernel, Outcome};

const WAVE: &str = "%wave = V_LSHRREV_B32_e64 5, %tid";
const CHAIN: &str = "%step = V_MUL_LO_U32_e64 %wave, %n \n %cast = V_BFE_I32_e64 %step, 0, 16
    %result = V_MUL_LO_U32_e64 %cast, %cast";

fn run(kernel: Kernel, body: &str) -> Outcome {
    kernel.run(Pass::ScalarizeUniform, &format!("{WAVE} \n {body}"))
}

#[test]
fn a_wave_index_and_what_follows_are_scalar() {
    let outcome = run(KERNEL, CHAIN);
    outcome.says("cost 12 (2 instructions on the VALU) against cost 36 (3 instructions on the VALU)");
    outcome.has(1, "V_READFIRSTLANE_B32 %wave").has(2, "S_MUL_I32").has(1, "S_SEXT_I32_I16").has(0, "V_MUL");
}

#[test]
fn it_takes_a_whole_wave_and_a_stated_shape() {
    run(Kernel { features: "+wavefrontsize64", ..KERNEL }, CHAIN)
        .says("no vector instruction")
        .has(0, "V_READFIRSTLANE");
    run(Kernel { shape: None, ..KERNEL }, CHAIN).says("states no workgroup shape").has(0, "V_READFIRSTLANE");
}

#[test]
fn cheap_work_is_not_worth_the_trip() {
    run(KERNEL, "%result = V_XOR_B32_e64 %wave, %n").says("did not move 1").has(0, "V_READFIRSTLANE");
}

#[test]
fn floats_need_a_chip_with_scalar_ones() {
    let body = "%a = V_CVT_F32_UBYTE0_e64 %wave, 0, 0 \n %b = V_MUL_F32_e64 1, %a, 0, %n, 0, 0
        %c:vgpr_16 = V_CVT_F16_F32_t16_e64 0, %b, 0, 0, 0 \n %d = V_CVT_F32_F16_t16_e64 0, %c, 0, 0, 0
        %result = V_CVT_I32_F32_e64 0, %d, 0, 0";
    run(Kernel { chip: "gfx1150", ..KERNEL }, body).has(4, "S_CVT").has(1, "S_MUL_F32").has(0, "V_CVT");
    run(KERNEL, body).has(4, "V_CVT").has(0, "V_READFIRSTLANE");
}

#[test]
fn the_sign_of_a_tied_half_is_its_own() {
    let body = "%a = V_MUL_LO_U32_e64 %wave, %n \n %low:vgpr_16 = COPY %a.lo16 \n %high:vgpr_16 = COPY %a.hi16
        %sum:vgpr_16 = V_FMAC_F16_t16_e64 0, %high, 0, %high, 1, %low, 0, 0, 0
        %result = V_CVT_F32_F16_t16_e64 0, %sum, 0, 0, 0";
    run(Kernel { chip: "gfx1150", ..KERNEL }, body).has(1, "S_FMAC_F16").has(1, ", 32768,");
}

#[test]
fn fused_wide_and_selecting_instructions_come_apart() {
    let body = "%wide:vreg_64, %carry:sreg_32 = V_MAD_U64_U32_gfx11_e64 %wave, %n, %in, 0
        %less:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %wide.sub0, %n
        %chosen = V_CNDMASK_B32_e64 0, %wide.sub1, 0, 1000, %less \n %result = V_ADD3_U32_e64 %chosen, %wave, 7";
    run(KERNEL, body).has(1, "S_ADDC_U32").has(1, "S_CMP_LT_U32").has(1, "S_CSELECT_B32").has(0, "V_CMP");
}

#[test]
fn a_live_scc_is_not_clobbered() {
    let body = "%z = V_MUL_LO_U32_e64 %wave, %n \n %a = V_MUL_LO_U32_e64 %z, %n \n S_CMP_EQ_U32 %n, 1 \n %b = V_XOR_B32_e64 %a, %n
        %c:sreg_32 = S_CSELECT_B32 3, 4 \n %result = V_MAD_U32_U24_e64 %b, %c, %tid, 0";
    run(KERNEL, body).has(2, "S_MUL_I32").has(1, "V_XOR_B32");
}

#[test]
fn what_outlives_a_divergent_loop_stays_in_a_vgpr() {
    let body = "%zero:sreg_32 = S_MOV_B32 0 \n bb.1:
        %count:sreg_32 = PHI %zero, %bb.0, %next, %bb.1 \n %left:sreg_32 = PHI %zero, %bb.0, %gone, %bb.1
        %next:sreg_32 = S_ADD_I32 %count, 16 \n %a = V_MUL_LO_U32_e64 %wave, %next \n %b = V_MUL_LO_U32_e64 %a, %a
        %last = V_MUL_LO_U32_e64 %b, %a \n %done:sreg_32 = V_CMP_GT_U32_e64 %next, %tid
        %gone:sreg_32 = SI_IF_BREAK %done, %left \n SI_LOOP %gone, %bb.1
        bb.2: \n SI_END_CF %gone \n %after = V_MUL_LO_U32_e64 %last, %n \n %result = V_MUL_LO_U32_e64 %after, %after";
    run(KERNEL, body).has(2, "S_MUL_I32").has(3, "V_MUL_LO_U32");
}
