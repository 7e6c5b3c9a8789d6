//! Tests of bugs that only rare inputs expose, and of inputs that a function's attributes rule out.

use super::*;
use crate::interp::State;

/// A kernel that stores `%r` for each thread. `body` finds the thread ids in `%t`, the workgroup id in `%g` and an
/// integer argument in `%n`.
fn kernel(attributes: &str, body: &str) -> String {
    format!(
        "--- |
  define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %n) {attributes} {{ ret void }}
...
---
name: f
machineFunctionInfo:
  ldsSize: 4096
  argumentInfo:
    kernargSegmentPtr: {{ reg: '$sgpr0_sgpr1' }}
    workGroupIDX: {{ reg: '$sgpr2' }}
    workItemIDX: {{ reg: '$vgpr0', mask: 1023 }}
    workItemIDY: {{ reg: '$vgpr0', mask: 1047552 }}
body: |
{}",
        indented(&format!(
            "bb.0:\nliveins: $vgpr0, $sgpr0_sgpr1, $sgpr2
             %t:vgpr_32 = COPY $vgpr0\n%g:sreg_32 = COPY $sgpr2\n%k:sgpr_64 = COPY $sgpr0_sgpr1
             %out:sgpr_64 = S_LOAD_DWORDX2_IMM %k, 0, 0\n%n:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %k, 8, 0
             %at:vgpr_32 = V_LSHLREV_B32_e64 2, %t\n{body}
             GLOBAL_STORE_DWORD_SADDR %at, %r, %out, 0, 0\nS_ENDPGM 0"
        ))
    )
}

fn masked(source: &str, mask: u32) -> String {
    format!("%r:vgpr_32 = V_AND_B32_e64 {source}, {mask}")
}

#[test]
fn workgroups_have_every_size_and_shape_that_is_allowed() {
    let verdict = |attributes, from: u32, to: u32| {
        verdict_on(&kernel(attributes, &masked("%t", from)), &kernel(attributes, &masked("%t", to)))
    };
    assert_eq!(verdict("", 1023, 511), "refuted");
    assert_eq!(verdict(r#""amdgpu-flat-work-group-size"="1,512""#, 1023, 511), "agreed");
    assert_eq!(verdict("", 0xfffff, 1023), "refuted");
}

#[test]
fn workgroup_ids_are_large_unless_the_grid_is_bounded() {
    let verdict = |attributes| {
        verdict_on(&kernel(attributes, &masked("%g", i32::MAX as u32)), &kernel(attributes, &masked("%g", 0xffff)))
    };
    assert_eq!(verdict(""), "refuted");
    assert_eq!(verdict(r#""amdgpu-max-num-workgroups"="65536,1,1""#), "agreed");
}

#[test]
fn a_loop_makes_thousands_of_trips() {
    let summing = |mask: u32| {
        kernel(
            "",
            &format!(
                "%i:sreg_32 = S_MOV_B32 0\n%r:vgpr_32 = COPY %t
                 bb.1:\n%m:sreg_32 = S_AND_B32 %i, {mask}\n%r:vgpr_32 = V_ADD_U32_e64 %r, %m, 0
                 %i:sreg_32 = S_ADD_I32 %i, 1\nS_CMP_LT_U32 %i, %n\nS_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:"
            ),
        )
    };
    assert_eq!(verdict_on(&summing(0xfffff), &summing(0x7ff)), "refuted");
}

#[test]
fn a_lost_barrier_is_reported_as_a_race_with_both_accesses() {
    let exchanging = |barrier| {
        let exchange = "%other:vgpr_32 = V_XOR_B32_e64 %at, 256\n%r:vgpr_32 = DS_READ_B32_gfx9 %other, 0, 0";
        kernel(
            r#""amdgpu-flat-work-group-size"="128,128""#,
            &format!("DS_WRITE_B32_gfx9 %at, %t, 0, 0\n{barrier}\n{exchange}"),
        )
    };
    let (verdict, evidence) = examine_texts(&exchanging("S_BARRIER"), &exchanging(""));
    let finding = verdict.diagnostic().unwrap();
    assert!(matches!(verdict, Verdict::Refuted(_)) && evidence.race.is_none());
    assert!(finding.to_string().contains("now has a race") && finding.labels().len() == 2, "{finding}");

    let (verdict, evidence) = examine_texts(&exchanging(""), &exchanging(""));
    assert!(matches!(verdict, Verdict::Agreed) && evidence.race.unwrap().to_string().contains("race for LDS"));
}

#[test]
fn a_kernel_may_not_use_lds_that_it_has_ceased_to_declare() {
    let before = kernel("", "DS_WRITE_B32_gfx9 %at, %t, 0, 0\n%r:vgpr_32 = DS_READ_B32_gfx9 %at, 0, 0");
    assert_eq!(verdict_on(&before, &before.replace("ldsSize: 4096", "ldsSize: 2048")), "refuted");
    assert_eq!(verdict_on(&before, &before.replace("ldsSize: 4096", "ldsSize: 8192")), "agreed");
}

#[test]
fn a_pair_of_boundary_values_is_tried() {
    // The result is zero only for INT_MIN with -1.
    let detect =
        "%a:sreg_32 = S_XOR_B32 $sgpr0, -2147483648\n%b:sreg_32 = S_NOT_B32 $sgpr1\n%c:sreg_32 = S_OR_B32 %a, %b
                  %d:sreg_32 = S_MIN_U32 %c, 1\n$vgpr0 = COPY %d";
    let [before, after] = ["$vgpr0 = V_MOV_B32_e32 1", detect].map(|body| callable("i32 inreg %a, i32 inreg %b", body));
    assert_eq!(verdict_on(&before, &after), "refuted");
}

#[test]
fn pointers_overlap_unless_they_are_noalias() {
    let (store, load) =
        ("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr4, 0, 0", "%v:vgpr_32 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0");
    let verdict = |attribute: &str, [write, read]: [&str; 2]| {
        let parameters = format!("ptr addrspace(1) {attribute} %p, ptr addrspace(1) %q, i32 %v");
        let [before, after] = [format!("{store}{write}\n{load}{read}"), format!("{load}{read}\n{store}{write}")]
            .map(|body| callable(&parameters, &format!("{body}\n$vgpr0 = COPY %v")));
        verdict_on(&before, &after)
    };
    assert_eq!(verdict("", ["", ""]), "refuted");
    assert_eq!(verdict("noalias", ["", ""]), "agreed");
    assert_eq!(verdict("", [" :: (store (s32), addrspace 1)", " :: (invariant load (s32), addrspace 1)"]), "agreed");
}

#[test]
fn a_pointer_is_no_more_aligned_than_it_must_be() {
    let verdict = |parameter, load: &str| {
        let low_bits = callable(parameter, &format!("{load}\n$vgpr0 = V_AND_B32_e32 3, $vgpr0"));
        verdict_on(&low_bits, &callable(parameter, "$vgpr0 = V_MOV_B32_e32 0"))
    };
    assert_eq!(verdict("ptr addrspace(1) %p", ""), "refuted");
    assert_eq!(verdict("ptr addrspace(1) align 4 %p", ""), "agreed");
    let aligned_load = "%v:vgpr_32 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0 :: (load (s32), addrspace 1)";
    assert_eq!(verdict("ptr addrspace(1) %p", aligned_load), "agreed");
}

#[test]
fn a_flat_pointer_may_lead_to_lds_or_scratch() {
    let load = |parameter, opcode| callable(parameter, &format!("$vgpr0 = {opcode} $vgpr0_vgpr1, 0, 0"));
    let verdict = |parameter| verdict_on(&load(parameter, "FLAT_LOAD_DWORD"), &load(parameter, "GLOBAL_LOAD_DWORD"));
    assert_eq!((verdict("ptr %p"), verdict("ptr addrspace(1) %p")), ("refuted", "agreed"));
}

#[test]
fn range_and_nofpclass_bound_an_argument() {
    let verdict =
        |parameter, body| verdict_on(&callable(parameter, body), &callable(parameter, "$vgpr0 = COPY $vgpr0"));
    let mask = "$vgpr0 = V_AND_B32_e32 255, $vgpr0";
    assert_eq!(verdict("i32 range(i32 0, 256) %a", mask), "agreed");
    assert_eq!(verdict("i32 range(i32 0, 257) %a", mask), "refuted");
    let magnitude = "$vgpr0 = V_AND_B32_e32 2147483647, $vgpr0";
    assert_eq!(verdict("float nofpclass(nan ninf nnorm nsub nzero) %a", magnitude), "agreed");
    assert_eq!(verdict("float nofpclass(nan ninf nnorm nsub) %a", magnitude), "refuted");
}

#[test]
fn a_buffer_load_with_uniform_operands_is_uniform() {
    let load = "%v:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 0, 0";
    let through =
        |copy| callable("<4 x i32> inreg %d", &format!("{load}\n%s:sreg_32_xm0 = {copy} %v\n$vgpr0 = COPY %s"));
    assert_eq!(verdict_on(&through("COPY"), &through("V_READFIRSTLANE_B32")), "agreed");
    assert_eq!(verdict_on(&through("COPY"), &through("COPY").replace("sgpr3, 0, 0,", "sgpr3, 0, 4,")), "refuted");
}

/// Stores `value` if a hash of `%s` has one value, which neither chance nor steering finds.
fn behind_a_hash(value: u32) -> String {
    format!(
        "{}\n%a:sreg_32 = S_MUL_I32 %s, 747796405\n%b:sreg_32 = S_MUL_HI_U32 %a, %a\n%c:sreg_32 = S_XOR_B32 %a, %b
         S_CMP_LG_U32 %c, 305419896, implicit-def $scc\nS_CBRANCH_SCC1 %bb.2, implicit $scc
         bb.1:\n%w:vgpr_32 = V_MOV_B32_e32 {value}\nGLOBAL_STORE_DWORD %p, %w, 4, 0\nbb.2:",
        storing("%r:vgpr_32 = COPY %x")
    )
}

#[test]
fn a_block_that_no_input_reaches_is_forced_to_run_and_never_refutes() {
    let coverage = agreed(&behind_a_hash(1), &behind_a_hash(1)).before;
    assert_eq!((coverage.reached, coverage.forced, coverage.total), (2, 1, 3));
    assert!(inconclusive(&behind_a_hash(1), &behind_a_hash(2)).contains("forced the other way"));
}

#[test]
fn a_block_that_cannot_be_made_to_run_is_named() {
    let by_bits = behind_a_hash(1).replace("S_CMP_LG_U32 %c,", "%d:sreg_32 = S_XOR_B32 %c,");
    assert!(inconclusive(&by_bits, &by_bits).contains("some lines of BEFORE were not exercised"));
}

#[test]
fn a_block_whose_results_drown_in_a_nan_is_not_exercised() {
    let drowned = |factor: u32| {
        storing(&format!(
            "%y:vgpr_32 = V_MUL_F32_e32 1077936128, %x\nbb.1:\n%z:vgpr_32 = V_MUL_F32_e32 {factor}, %y
             %r:vgpr_32 = V_ADD_F32_e32 0, %z"
        ))
    };
    agreed(&drowned(0x4000_0000), &drowned(0x4000_0000));
    assert!(inconclusive(&drowned(0x7fc0_0000), &drowned(0x7fc0_0000)).contains("not exercised"));
}

#[test]
fn a_given_input_finds_what_sampling_cannot() {
    let [before, after] = [1, 2].map(|value| function(&behind_a_hash(value).replace("305419896", "644025833")));
    let verdict = |state: &str| {
        let state = State::parse(Source::new("state", state.into()).unwrap()).unwrap();
        let given = Some(GivenInput { function: before.name.to_string(), state });
        validate(&before, &after, &Options { given, ..Options::without_proofs() })
    };
    let registers = r#""threads": 1, "registers": {"$sgpr0": 987654321, "$vgpr0": 64, "$vgpr1": 0, "$vgpr2": 5}"#;
    let with_memory = format!(r#"{{{registers}, "memory": [{{"address": 64, "hex": "0000000000000000"}}]}}"#);
    assert!(matches!(verdict(&with_memory), Verdict::Refuted(_)));
    let reason = verdict(&format!("{{{registers}}}")).diagnostic().unwrap().to_string();
    assert!(reason.contains("on the given input"), "{reason}");
}

/// One row of a sparse product, whose bounds and columns come from memory.
#[test]
fn odd_floats_meet_usable_indices() {
    let row = |fma: &str| {
        callable(
            "ptr addrspace(1) %indices, ptr addrspace(1) %floats",
            &format!(
                "%indices:vreg_64 = COPY $vgpr0_vgpr1\n%floats:vreg_64 = COPY $vgpr2_vgpr3
                 %zero:vgpr_32 = V_MOV_B32_e32 0\n%bounds:vreg_64 = GLOBAL_LOAD_DWORDX2 %indices, 0, 0
                 %first:sreg_32_xm0 = V_READFIRSTLANE_B32 %bounds.sub0\n%end:sreg_32_xm0 = V_READFIRSTLANE_B32 %bounds.sub1
                 bb.1:\n%j:sreg_32 = PHI %first, %bb.0, %next, %bb.2\n%sum:vgpr_32 = PHI %zero, %bb.0, %more, %bb.2
                 S_CMP_LT_I32 %j, %end, implicit-def $scc\nS_CBRANCH_SCC0 %bb.3, implicit $scc
                 bb.2:\n%at:vreg_64, %carry:sreg_32 = V_MAD_U64_U32_e64 %j, 8, %floats, 0
                 %pair:vreg_64 = GLOBAL_LOAD_DWORDX2 %at, 0, 0
                 %more:vgpr_32 = {fma} 0, %pair.sub0, 0, %pair.sub1, 0, %sum, 0, 0
                 %next:sreg_32 = S_ADD_I32 %j, 1, implicit-def $scc\nS_BRANCH %bb.1
                 bb.3:\n$vgpr0 = COPY %sum"
            ),
        )
    };
    assert_eq!(verdict_on(&row("V_FMA_F32_e64"), &row("V_FMA_LEGACY_F32_e64")), "refuted");
}

#[test]
fn only_tbaa_tags_of_unrelated_types_rule_out_an_overlap() {
    let types = r#"!0 = !{!"root"}
  !1 = !{!"omnipotent char", !0, i64 0}
  !2 = !{!"int", !1, i64 0}
  !3 = !{!"float", !1, i64 0}
  !4 = !{!"pair", !2, i64 0, !2, i64 4}
  !10 = !{!1, !1, i64 0}
  !11 = !{!2, !2, i64 0}
  !12 = !{!3, !3, i64 0}
  !13 = !{!4, !2, i64 0}
  !14 = !{!4, !2, i64 4}"#;
    let swapped = |stored: u32, loaded: u32| {
        let store =
            format!("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr4, 0, 0 :: (store (s32), !tbaa !{stored}, addrspace 1)");
        let load =
            format!("%v:vgpr_32 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0 :: (load (s32), !tbaa !{loaded}, addrspace 1)");
        let [before, after] = [[&store, &load], [&load, &store]].map(|[first, second]| {
            let body = format!("{first}\n{second}\n$vgpr0 = COPY %v");
            callable("ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %v", &body)
                .replace("...", &format!("  {types}\n..."))
        });
        verdict_on(&before, &after)
    };
    assert_eq!([swapped(10, 11), swapped(14, 11)], ["refuted"; 2]);
    assert_eq!([swapped(12, 11), swapped(13, 14)], ["agreed"; 2]);
}

#[test]
fn an_argument_that_can_only_be_infinite_is() {
    let returning = |body| callable("float nofpclass(nan zero norm sub) %a", body);
    let [magnitude, infinity] = ["$vgpr0 = V_AND_B32_e32 2147483647, $vgpr0", "$vgpr0 = V_MOV_B32_e32 2139095040"];
    assert_eq!(verdict_on(&returning(magnitude), &returning(infinity)), "agreed");
}

#[test]
fn a_block_that_only_a_nan_leads_to_is_exercised_by_force() {
    let function = callable(
        "float inreg %x",
        "%x:vgpr_32 = COPY $sgpr0\n%zero:vgpr_32 = V_SUB_F32_e32 %x, %x
         $vcc_lo = V_CMP_LT_F32_e64 0, %zero, 0, 1056964608, 0\nS_CBRANCH_VCCNZ %bb.2, implicit $vcc
         bb.1:\n%floor:vgpr_32 = V_FLOOR_F32_e32 %zero
         bb.2:\n%r:vgpr_32 = PHI %x, %bb.0, %floor, %bb.1\n$vgpr0 = COPY %r",
    );
    assert_eq!(verdict_on(&function, &function), "agreed");
}

#[test]
fn a_loop_of_matrix_products_may_take_fewer_steps() {
    let steps_for = |body: &str| {
        let func = function(&format!("%a:vreg_256 = IMPLICIT_DEF\n{body}"));
        budget::steps_in_time_of(Program::decode((&func).into()).unwrap().summary(), 1 << 21)
    };
    let product = "%d:vreg_256 = V_WMMA_F32_16X16X16_F16_threeaddr_w32 8, %a, 8, %a, 8, %a, 0, 0, implicit $exec";
    assert_eq!(steps_for(""), 1 << 21);
    assert!((1 << 10..1 << 16).contains(&steps_for(product)));
}
