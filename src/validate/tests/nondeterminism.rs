//! Changes that flags allow, beside the same changes without the flags.

use super::*;

fn verdict(before: &str, after: &str) -> &'static str {
    let [before, after] = [before, after].map(|body| callable("float %a, float %b, float %c", body));
    verdict_on(&before, &after)
}

#[test]
fn a_nan_may_have_any_sign() {
    let product = "%p:vgpr_32 = V_MUL_F32_e64 0, $vgpr0, 0, $vgpr1, 0, 0";
    let negated = format!("{product}\n$vgpr0 = V_XOR_B32_e32 -2147483648, %p");
    assert_eq!(verdict(&negated, "$vgpr0 = V_MUL_F32_e64 1, $vgpr0, 0, $vgpr1, 0, 0"), "agreed");
    assert_eq!(verdict(&negated, "$vgpr0 = V_MUL_F32_e64 3, $vgpr0, 0, $vgpr1, 0, 0"), "refuted");
}

#[test]
fn contraction_needs_its_flag_and_excuses_nothing_else() {
    let apart =
        |flag| format!("%p:vgpr_32 = {flag} V_MUL_F32_e32 $vgpr0, $vgpr1\n$vgpr0 = {flag} V_ADD_F32_e32 %p, $vgpr2");
    let fused = |modifier| format!("$vgpr0 = V_FMA_F32_e64 0, $vgpr0, 0, $vgpr1, {modifier}, $vgpr2, 0, 0");
    assert_eq!(verdict(&apart("contract"), &fused(0)), "agreed");
    assert_eq!(verdict(&apart(""), &fused(0)), "refuted");
    assert_eq!(verdict(&apart("contract"), &fused(1)), "refuted");
    let one_ulp_off = format!("{}\n$vgpr0 = V_XOR_B32_e32 1, $vgpr0", apart("contract"));
    assert_eq!(verdict(&apart("contract"), &one_ulp_off), "refuted");
}

#[test]
fn reassociation_needs_its_flag() {
    let sum = |flag, [a, b, c]: [u32; 3]| {
        format!("%s:vgpr_32 = {flag} V_ADD_F32_e32 $vgpr{a}, $vgpr{b}\n$vgpr0 = {flag} V_ADD_F32_e32 %s, $vgpr{c}")
    };
    assert_eq!(verdict(&sum("reassoc nsz", [0, 1, 2]), &sum("", [1, 2, 0])), "agreed");
    assert_eq!(verdict(&sum("nsz", [0, 1, 2]), &sum("", [1, 2, 0])), "refuted");
}

#[test]
fn nsz_frees_the_sign_of_a_zero_and_nnan_and_ninf_make_poison() {
    let plus_zero = |flags| format!("$vgpr0 = {flags} V_ADD_F32_e32 0, $vgpr0");
    let times_one = "$vgpr0 = V_MUL_F32_e32 1065353216, $vgpr0";
    assert_eq!([verdict(&plus_zero("nsz"), times_one), verdict(&plus_zero(""), times_one)], ["agreed", "refuted"]);

    let difference = |flags| format!("$vgpr0 = {flags} V_SUB_F32_e32 $vgpr0, $vgpr0");
    let zero = "$vgpr0 = V_MOV_B32_e32 0";
    assert_eq!([verdict(&difference("nnan"), zero), verdict(&difference("ninf"), zero)], ["agreed", "refuted"]);
}

#[test]
fn an_overflow_that_a_flag_rules_out_is_no_witness() {
    let there_and_back =
        |flag| format!("%s:vgpr_32 = {flag} V_LSHLREV_B32_e32 4, $vgpr0\n$vgpr0 = V_LSHRREV_B32_e32 4, %s");
    let same = "$vgpr0 = COPY $vgpr0";
    assert_eq!([verdict(&there_and_back("nuw"), same), verdict(&there_and_back("nsw"), same)], ["agreed", "refuted"]);
}
