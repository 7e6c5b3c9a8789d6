//! The passes that insert waits run this checker on each of their own cases. These are the rest:
//! code that waits, but wrongly, and code that waits less than ours would.

use super::*;
use crate::syntax::parse_function;
use crate::target::gfx11::{LGKM_CNT, VM_CNT};

fn causes(body: &str) -> Vec<Cause> {
    missing_waits(&parse_function(&format!("bb.0:\n{body}"))).iter().map(|missing| missing.cause).collect()
}

fn wait(vm: u8, lgkm: u8) -> String {
    format!("S_WAITCNT {}", u32::from(vm) << 10 | u32::from(lgkm) << 4 | 7)
}

const USE: &str = "$vgpr9 = V_NOT_B32_e32 $vgpr2";

#[test]
fn a_count_must_be_low_enough() {
    let loads = "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0\n$vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0";
    assert_eq!(causes(&format!("{loads}\n{}\n{USE}", wait(1, 63))), []);
    assert_eq!(causes(&format!("{loads}\n{}\n{USE}", wait(2, 0))), [Cause::Load(VM_CNT)]);
}

#[test]
fn only_operations_of_the_same_kind_prove_anything() {
    let loads = "$vgpr2 = DS_READ_B32_gfx9 $vgpr0, 0, 0\n$sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0";
    assert_eq!(causes(&format!("{loads}\n{}\n{USE}", wait(63, 1))), [Cause::Load(LGKM_CNT)]);
}

#[test]
fn a_flat_load_needs_both_counters_unless_its_space_is_known() {
    let load =
        |space| format!("$vgpr2 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: (load (s32){space})\n{}\n{USE}", wait(0, 63));
    assert_eq!(causes(&load("")), [Cause::Load(LGKM_CNT)]);
    assert_eq!(causes(&load(", addrspace 1")), []);
}

#[test]
fn the_other_half_may_be_read() {
    let load = "$vgpr2_hi16 = GLOBAL_LOAD_SHORT_D16_t16 $vgpr0_vgpr1, 0, 0";
    assert_eq!(causes(&format!("{load}\n$vgpr3_lo16 = V_MOV_B16_t16_e32 $vgpr2_lo16")), []);
}

#[test]
fn the_diagnostic_shows_both_instructions() {
    let func = parse_function(&format!("bb.0:\n$vgpr2 = DS_READ_B32_gfx9 $vgpr0, 0, 0\n{USE}"));
    let diagnostic = missing_waits(&func)[0].to_diagnostic(&func);
    let labelled =
        diagnostic.labels().iter().map(|&(span, _)| (func.text(span), func.source().line_and_column(span).0));
    assert_eq!(Vec::from_iter(labelled), [("$vgpr2", 8), ("$vgpr2", 7)]);
}

fn export(target: u32, vgpr: u32) -> String {
    format!("EXP {target}, $vgpr{vgpr}, undef $vgpr0, undef $vgpr0, undef $vgpr0, 0, 0, 1\n")
}

fn wait_for_exports(count: u32) -> String {
    format!("S_WAITCNT {}\n", 0xfff0 | count)
}

#[test]
fn an_export_holds_its_vgprs_and_exec() {
    for change in ["$vgpr2 = V_MOV_B32_e32 0", "$exec_lo = S_MOV_B32 $sgpr0"] {
        assert_eq!(causes(&(export(0, 2) + change)), [Cause::LateRead]);
        assert_eq!(causes(&(export(0, 2) + &wait_for_exports(0) + change)), []);
    }
    assert_eq!(causes(&(export(0, 2) + USE)), []);
}

#[test]
fn only_exports_of_one_kind_complete_in_order() {
    let then =
        |target| causes(&(export(12, 2) + &export(target, 3) + &wait_for_exports(1) + "$vgpr2 = V_MOV_B32_e32 0"));
    assert_eq!(then(13), []);
    assert_eq!(then(0), [Cause::LateRead]);
}

#[test]
fn an_interpolation_can_wait_for_its_parameters() {
    let loads = "$vgpr2 = LDS_PARAM_LOAD 0, 0, 0\n$vgpr3 = LDS_PARAM_LOAD 0, 1, 0\n";
    let waiting =
        |count| causes(&format!("{loads}$vgpr4 = V_INTERP_P10_F32_inreg 0, $vgpr2, 0, $vgpr0, 0, $vgpr2, 0, {count}"));
    assert_eq!(waiting(1), []);
    assert_eq!(waiting(2), [Cause::ParameterLoad]);
}

#[test]
fn a_load_of_parameters_counts_the_valu_instructions_before_it() {
    let after = |between: &str, count| {
        causes(&format!("{USE}\n$vgpr8 = {between} $vgpr7\n$vgpr2 = LDS_PARAM_LOAD 0, 0, {count}"))
    };
    assert_eq!(after("V_NOT_B32_e32", 1), []);
    assert_eq!(after("V_NOT_B32_e32", 2), [Cause::ParameterLoadAfterValu]);
    assert_eq!(after("V_RCP_F32_e32", 1), [Cause::ParameterLoadAfterValu]);
    assert_eq!(after("V_RCP_F32_e32", 0), []);
}
