//! `mirlane asm`: lowering and optimisation, each sample validated by execution, and the command's contract.

use crate::common::{TempFile, document, mirlane};

/// The names and bodies in a MIR file, without what every instruction or block repeats.
fn outline(mir: &str) -> String {
    let is_shown = |line: &&str| line.starts_with("name:") || line.starts_with("  bb.") || line.starts_with("    ");
    let is_code = |line: &&str| !line.trim().is_empty() && !line.contains("successors:") && !line.contains("liveins:");
    mir.lines().filter(is_shown).filter(is_code).map(|line| line.replace(", implicit $exec", "") + "\n").collect()
}

fn returning(lines: &[String], result: &str) -> String {
    let entry = "bb.0:\n  liveins: $vgpr0, $vgpr1, $sgpr0\n  %a:vgpr_32 = COPY $vgpr0\n  %b:vgpr_32 = COPY $vgpr1";
    let body = lines.join("\n  ");
    document("f", &format!("{entry}\n  {body}\n  $vgpr0 = COPY {result}\n  SI_RETURN implicit $vgpr0"))
}

#[test]
fn samples_are_lowered_as_recorded_and_stay_right_to_the_end() {
    insta::glob!("asm-samples/*.mir", |path| {
        let path = path.to_str().unwrap();
        mirlane(["asm", path, "--validate"], "").exits(0);
        insta::assert_snapshot!(outline(&mirlane(["asm", path, "--stop-after=encodable"], "").exits(0)));
    });
}

#[test]
fn instructions_take_their_shortest_encodings() {
    let cases = [
        ("V_SUB_F32_e64 0, %a, 0, %s, 0, 0", "v_subrev_f32_e32 v0, s0, v0"),
        ("V_SUB_F32_e64 1, %a, 0, %b, 0, 0", "v_sub_f32_e64 v0, -v0, v1"),
        ("V_FMA_F32_e64 0, %b, 0, %s, 0, %a, 0, 0", "v_fmac_f32_e32 v0, s0, v1"),
        ("V_FMA_F32_e64 0, %a, 0, %b, 0, 1077936128, 0, 0", "v_fmaak_f32 v0, v0, v1, 0x40400000"),
        ("V_FMA_F32_e64 0, 1077936128, 0, %a, 0, %b, 0, 0", "v_fmamk_f32 v0, v0, 0x40400000, v1"),
    ];
    for (inst, expected) in cases {
        let lines = ["%s:sreg_32 = COPY $sgpr0".into(), format!("%r:vgpr_32 = {inst}, implicit $mode, implicit $exec")];
        let assembly = mirlane(["asm", "-", "--validate"], &returning(&lines, "%r")).exits(0);
        assert!(assembly.contains(expected), "{assembly}");
    }
}

#[test]
fn sign_operations_become_modifiers() {
    let cases = [
        ("V_XOR_B32_e64 -2147483648, %a", 0, "-v0"),
        ("V_XOR_B32_e64 -2147483648, %a", 2, "|v0|"),
        ("V_AND_B32_e64 %a, 2147483647", 1, "-|v0|"),
        ("V_OR_B32_e64 %a, 2147483648", 1, "|v0|"),
    ];
    for (change, modifiers, expected) in cases {
        let lines = [
            format!("%s:vgpr_32 = {change}, implicit $exec"),
            format!("%r:vgpr_32 = V_MUL_F32_e64 {modifiers}, %s, 0, %b, 0, 0, implicit $mode, implicit $exec"),
        ];
        let assembly = mirlane(["asm", "-", "--validate"], &returning(&lines, "%r")).exits(0);
        assert!(assembly.contains(&format!("v_mul_f32_e64 v0, {expected}, v1")), "{assembly}");
    }
}

#[test]
fn a_crowded_block_is_reordered_rather_than_spilled() {
    let shifts = (1..20).map(|i| format!("%x{i}:vgpr_32 = V_LSHRREV_B32_e64 {i}, %a, implicit $exec"));
    let sums = (1..20).map(|i| format!("%y{i}:vgpr_32 = V_ADD_U32_e64 %y{}, %x{i}, 0, implicit $exec", i - 1));
    let lines = Vec::from_iter(["%y0:vgpr_32 = COPY %b".into()].into_iter().chain(shifts).chain(sums));
    mirlane(["asm", "-", "--validate", "--stats", "--max-vgprs=8"], &returning(&lines, "%y19"))
        .says(" 0 VGPR spills")
        .exits(0);
}

#[test]
fn an_unused_load_stays_if_any_of_its_memory_operands_is_volatile() {
    let loads = |second: &str| {
        let accesses = format!("(load (s32), addrspace 3), ({second} (s32), addrspace 3)");
        let lines = [format!("%x:vreg_64 = DS_READ2_B32_gfx9 %a, 0, 1, 0, implicit $exec :: {accesses}")];
        mirlane(["asm", "-"], &returning(&lines, "%b")).exits(0).contains("ds_load")
    };
    assert!(loads("volatile load") && !loads("load"));
}

#[test]
fn a_carry_that_only_the_next_iteration_needs_is_kept_and_an_idle_cycle_goes() {
    let body = "%s:sreg_32 = COPY $sgpr0
      %zero:sreg_32 = S_MOV_B32 0
    bb.1:
      %i:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
      %carries:sreg_32 = PHI %zero, %bb.0, %more, %bb.1
      %idle:sreg_32 = PHI %s, %bb.0, %still, %bb.1
      %r:vgpr_32 = V_XOR_B32_e64 %carries, %a, implicit $exec
      %still:sreg_32 = S_MUL_I32 %idle, 3
      %low:sreg_32 = S_ADD_U32 %s, %s, implicit-def $scc
      %more:sreg_32 = S_ADDC_U32 %carries, 5, implicit-def dead $scc, implicit $scc
      %next:sreg_32 = S_ADD_I32 %i, 1, implicit-def dead $scc
      S_CMP_LT_U32 %next, 3, implicit-def $scc
      S_CBRANCH_SCC1 %bb.1, implicit $scc
    bb.2:";
    let assembly = mirlane(["asm", "-", "--validate"], &returning(&[body.into()], "%r")).exits(0);
    assert!(assembly.contains("s_add_u32") && !assembly.contains("s_mul_i32"), "{assembly}");
}

#[test]
fn an_aperture_is_read_whole() {
    let lines = ["%base:sreg_64 = COPY $src_shared_base".into()];
    assert!(
        mirlane(["asm", "-"], &returning(&lines, "%base.sub1")).exits(0).contains("s_mov_b64 s[0:1], src_shared_base")
    );
}

#[test]
fn what_cannot_be_compiled_is_shown_and_nothing_is_written() {
    let out = TempFile::holding("earlier result");
    let input = document("good", "bb.0:\n  SI_RETURN")
        + &returning(
            &["%r:vgpr_32 = V_MAC_F32_e64 0, %a, 0, %a, 0, %b, 0, 0, implicit $mode, implicit $exec".into()],
            "%r",
        );
    assert_eq!(
        mirlane(["asm", "-", "-o", &out.path], &input)
            .says("cannot compile V_MAC_F32")
            .says("= V_MAC_F32_e64 0, %a")
            .exits(3),
        ""
    );
    assert_eq!(out.text(), "earlier result");
}

#[test]
fn the_address_of_a_table_is_right_after_each_step() {
    let ir = "--- |\n  @\"a table\" = addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]\n  \
              define i32 @f(i32 %a, i32 %b) { unreachable }\n...\n";
    let lines = [
        "%index:vgpr_32 = V_AND_B32_e64 %a, 12, implicit $exec".into(),
        "%table:sreg_64_xexec_xnull = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) @\"a table\", \
         target-flags(amdgpu-rel32-hi) @\"a table\", implicit-def dead $scc"
            .into(),
        "%r:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %table, %index, 0, 0, implicit $exec".into(),
    ];
    let assembly = mirlane(["asm", "-", "--validate"], &(ir.to_owned() + &returning(&lines, "%r"))).exits(0);
    assert!(assembly.contains("@rel32@lo+4") && assembly.contains("@rel32@hi+12"), "{assembly}");
}

#[test]
fn validation_applies_the_rules_that_a_run_cannot_see() {
    let update = "%r:vgpr_32 = SCRATCH_LOAD_DWORD %a, 0, 0, implicit $exec, implicit $flat_scr \
                  :: (load store monotonic (s32), addrspace 5)";
    for (line, result, message) in
        [("S_SLEEP 70000", "%a", "has no room for 70000"), (update, "%r", "is not an atomic")]
    {
        let input = returning(&[line.into()], result);
        mirlane(["asm", "-"], &input).exits(0);
        mirlane(["asm", "--validate", "-"], &input).says(message).exits(1);
    }
}

#[test]
fn a_conversion_puts_back_the_rounding_mode_that_the_function_has_set() {
    let lines = [
        "S_ROUND_MODE 5, implicit-def $mode, implicit $mode",
        "%d:vreg_64 = REG_SEQUENCE %a, %subreg.sub0, %b, %subreg.sub1",
        "%f:vgpr_32 = FPTRUNC_ROUND_F32_F64_PSEUDO %d, 2, implicit $mode, implicit $exec",
        "%r:vgpr_32 = V_ADD_F32_e64 0, %f, 0, %a, 0, 0, implicit $mode, implicit $exec",
    ];
    let assembly = mirlane(["asm", "-", "--validate"], &returning(&lines.map(String::from), "%r")).exits(0);
    assert!(assembly.contains("s_setreg_b32 hwreg(1, 0, 4)"), "{assembly}");
}

#[test]
fn asm_goto_reports_its_label_to_an_ordinary_branch() {
    let body = r#"bb.0:
  successors: %bb.1, %bb.2
  %one:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
  INLINEASM_BR &"s_cbranch_vccz ${0:l}", 0, 13, %bb.2
  S_BRANCH %bb.1
bb.1:
  %two:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
bb.2 (inlineasm-br-indirect-target):
  %r:vgpr_32 = PHI %one, %bb.0, %two, %bb.1
  $vgpr0 = COPY %r
  SI_RETURN implicit $vgpr0"#;
    let assembly = mirlane(["asm", "-"], &document("f", body)).exits(0);
    let is_shown = |line: &&str| {
        line.contains("700000") || line.contains("s_c") || line.contains("v_mov") || line.contains(".LBB")
    };
    let expected = [
        "v_mov_b32_e32 v0, 1",
        "s_cbranch_vccz 7000001f",
        "7000000: s_mov_b32 s0, 0",
        "s_branch 7000002f",
        "7000001: s_mov_b32 s0, 1",
        "7000002:",
        "s_cmp_eq_u32 s0, 1",
        "s_cbranch_scc1 .LBB0_2",
        "v_mov_b32_e32 v0, 2",
        ".LBB0_2:",
    ];
    assert_eq!(Vec::from_iter(assembly.lines().filter(is_shown).map(str::trim)), expected);
}

#[test]
fn a_store_that_misses_its_stack_object_is_not_held_against_the_frame_layout() {
    let lines = [
        "%p:vgpr_32 = V_MOV_B32_e32 %stack.1, implicit $exec",
        "%q:vgpr_32 = V_LSHL_ADD_U32_e64 %a, 2, %p, implicit $exec",
        "%r:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 0, 0, implicit $exec, implicit $flat_scr :: (volatile load (s32), addrspace 5)",
        "SCRATCH_STORE_DWORD %b, %q, 0, 0, implicit $exec, implicit $flat_scr :: (volatile store (s32), addrspace 5)",
    ];
    let stack = "stack:\n  - { id: 0, size: 512, alignment: 4 }\n  - { id: 1, size: 128, alignment: 4 }\nbody:";
    mirlane(["asm", "-", "--validate"], &returning(&lines.map(String::from), "%a").replace("body:", stack)).exits(0);
}

#[test]
fn registers_are_saved_above_large_stack_arguments() {
    let lines = [
        "$vgpr40 = SCRATCH_LOAD_DWORD_SADDR %fixed-stack.0, 0, 0, implicit $exec, implicit $flat_scr :: (load (s32), addrspace 5)",
        "%r:vgpr_32 = V_ADD_U32_e64 $vgpr40, %a, 0, implicit $exec",
    ];
    let stack = "fixedStack:\n  - { id: 0, offset: 8000, size: 4, alignment: 4 }\nbody:";
    let input = returning(&lines.map(String::from), "%r").replace("body:", stack);
    let assembly = mirlane(["asm", "-", "--validate"], &input).exits(0);
    assert!(assembly.contains("s_add_i32 s32, s32, 0x1f44"), "{assembly}");
}

#[test]
fn a_call_in_the_whole_wave_spares_the_threads_that_wait() {
    let exec = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
    let call = "%in:vgpr_32 = V_SET_INACTIVE_B32 0, %a, 0, 7, undef %none:sreg_32, implicit $exec, implicit-def dead $scc
  %callee:sreg_64 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) &g, target-flags(amdgpu-rel32-hi) &g, implicit-def dead $scc
  $vgpr0 = COPY %in
  SI_CALL_ISEL %callee, &g, csr_amdgpu, implicit $vgpr0, implicit-def $vgpr0
  %out:vgpr_32 = COPY $vgpr0
  %w:vgpr_32 = STRICT_WWM %out, implicit $exec";
    let branch = format!(
        "%c:sreg_32 = V_CMP_GT_I32_e64 %a, 0, implicit $exec
  %m:sreg_32 = SI_IF %c, %bb.2, {exec}
bb.1:
  {call}
bb.2:
  %r:vgpr_32 = PHI %b, %bb.0, %w, %bb.1
  SI_END_CF %m, {exec}"
    );
    let repeat = format!(
        "%zero:sreg_32 = S_MOV_B32 0
bb.1:
  %left:sreg_32 = PHI %zero, %bb.0, %m, %bb.1
  %y:vgpr_32 = PHI %b, %bb.0, %z, %bb.1
  {call}
  %r:vgpr_32 = V_ADD_U32_e64 %w, %y, 0, implicit $exec
  %z:vgpr_32 = V_LSHRREV_B32_e64 12, %y, implicit $exec
  %c:sreg_32 = V_CMP_EQ_U32_e64 %z, 0, implicit $exec
  %m:sreg_32 = SI_IF_BREAK %c, %left, implicit-def dead $scc
  SI_LOOP %m, %bb.1, {exec}
bb.2:
  SI_END_CF %m, {exec}"
    );
    let callee =
        "bb.0:\n  liveins: $vgpr0\n  $vgpr0 = V_NOT_B32_e32 $vgpr0, implicit $exec\n  SI_RETURN implicit $vgpr0";
    for body in [branch, repeat] {
        mirlane(["asm", "-", "--validate", "--function=f"], &(returning(&[body], "%r") + &document("g", callee)))
            .exits(0);
    }
}
