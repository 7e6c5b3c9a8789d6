//! Tests of small functions whose results were worked out without the interpreter.

use crate::interp::*;
use crate::source::Source;
use crate::syntax::parse_function_for;

/// Runs `body` with each thread's number in `%id`. Gives what each returns in hex, or why the run stopped.
pub(super) fn run_on(flags: &str, threads: u32, more_state: &str, body: &str) -> Result<Vec<String>, String> {
    let func = parse_function_for(flags, &format!("bb.0:\n%id:vgpr_32 = COPY $vgpr0\n{body}"));
    assert!(crate::verify::structure(&func).is_empty(), "{:?}", crate::verify::structure(&func));
    let ids = Vec::from_iter(0..threads);
    let text = format!(r#"{{"threads": {threads}, "registers": {{"$vgpr0": {ids:?}}}{more_state}}}"#);
    let state = State::parse(Source::new("state", text).unwrap()).unwrap();
    let outcome = Program::decode((&func).into()).unwrap().run(&state, RunSettings::strict(10_000), None);
    if let Some(halt) = outcome.halt {
        return Err(format!("{:?} in {:?}: {}", halt.cause, halt.thread, halt.message));
    }
    let Some(returned) = outcome.returned.first() else { return Ok(Vec::new()) };
    let show = |word| format!("{:0>1}", NumberType::Hex(16 * returned.lanes).show(word).trim_start_matches('0'));
    Ok(returned.values.iter().flatten().copied().map(show).collect())
}

/// What four threads leave in `%r`.
pub(super) fn four(body: &str) -> String {
    four_with("", body)
}

fn four_with(more_state: &str, body: &str) -> String {
    run_on("", 4, more_state, &format!("{body}\nS_ENDPGM 0, implicit %r"))
        .map_or_else(|stop| stop, |values| values.join(" "))
}

/// Checks `%r` in each of `threads`.
#[track_caller]
pub(super) fn expect_each(flags: &str, threads: u32, body: &str, expected: impl Fn(u32) -> u32) {
    let found = run_on(flags, threads, "", &format!("{body}\nS_ENDPGM 0, implicit %r")).unwrap();
    assert_eq!(found, Vec::from_iter((0..threads).map(|thread| format!("{:x}", expected(thread)))));
}

pub(super) const WAVE64: &str = "-mattr=+wavefrontsize64";
pub(super) const FLOW: &str = "implicit-def $exec, implicit-def $scc, implicit $exec";
const IF_FIRST_TWO: &str = "%low:sreg_32 = V_CMP_LT_U32_e64 %id, 2, implicit $exec";
/// Sixteen bytes at 0x100, and `%at` pointing at each thread's dword of them.
const MEMORY: &str = r#", "memory": [{"address": 256, "hex": "01800000028100000382000004830000"}]"#;
const AT: &str = "%base:sreg_64 = S_MOV_B64 256\n%at:vgpr_32 = V_LSHLREV_B32_e64 2, %id, implicit $exec";

#[test]
fn a_narrow_source_leaves_the_other_lane_undefined() {
    assert_eq!(four("%h:vgpr_16 = COPY %id\n%r:vgpr_32 = COPY %h"), "????0000 ????0001 ????0002 ????0003");
    assert_eq!(four("%r:vgpr_32 = REG_SEQUENCE %id.hi16, %subreg.lo16, %id, %subreg.hi16"), "0 10000 20000 30000");
}

#[test]
fn flags_are_obeyed() {
    assert_eq!(four("%r:vgpr_32 = V_AND_B32_e64 undef %id, 255, implicit $exec"), "?? ?? ?? ??");
    assert_eq!(four("dead %d:sreg_32 = S_MOV_B32 1\n%r:vgpr_32 = V_AND_B32_e64 %d, 15, implicit $exec"), "? ? ? ?");
    assert_eq!(
        four("%r:vgpr_32 = COPY %id\nundef %r.lo16:vgpr_32 = COPY %r.lo16"),
        "????0000 ????0001 ????0002 ????0003"
    );
}

#[test]
fn scalar_work_on_a_vgpr_is_per_thread_until_a_readfirstlane() {
    let work = "S_CMP_GT_U32 %s, 1, implicit-def $scc\n%r:sreg_32 = S_CSELECT_B32 %s, 9, implicit $scc";
    assert_eq!(four(&format!("%s:sreg_32 = COPY %id\n{work}")), "9 9 2 3");
    assert_eq!(four(&format!("%s:sreg_32_xm0 = V_READFIRSTLANE_B32 %id, implicit $exec\n{work}")), "9 9 9 9");
    assert_eq!(
        four(&format!("{IF_FIRST_TWO}\n$scc = COPY %low\n%r:sreg_32 = S_CSELECT_B32 5, 6, implicit $scc")),
        "5 5 6 6"
    );
}

#[test]
fn a_per_thread_condition_can_steer_a_branch_through_vcc() {
    let body = "%v:vgpr_32 = V_MOV_B32_e32 1\n%s:sreg_32 = COPY %v\nS_CMP_EQ_U32 %s, 0, implicit-def $scc
        %m:sreg_32 = COPY $scc\n%a:sreg_32 = S_AND_B32 $exec_lo, %m, implicit-def dead $scc\n$vcc_lo = COPY %a
        %r:vgpr_32 = COPY %id\nS_CBRANCH_VCCNZ %bb.2, implicit $vcc\nbb.1:\n%r:vgpr_32 = COPY %v\nbb.2:";
    assert_eq!(four(body), "1 1 1 1");
}

#[test]
fn inactive_threads_see_an_sgpr_and_not_a_vgpr() {
    let body = |class| {
        format!(
            "{IF_FIRST_TWO}\n%none:{class} = IMPLICIT_DEF\n%rest:sreg_32 = SI_IF %low, %bb.2, {FLOW}
             bb.1:\n%seven:sreg_32 = S_MOV_B32 7\n%made:{class} = COPY %seven
             bb.2:\n%p:{class} = PHI %none, %bb.0, %made, %bb.1\nSI_END_CF %rest, {FLOW}
             %r:vgpr_32 = V_AND_B32_e64 %p, 15, implicit $exec"
        )
    };
    assert_eq!(four(&body("sreg_32")), "7 7 7 7");
    assert_eq!(four(&body("vgpr_32")), "7 7 ? ?");
}

#[test]
fn each_arm_runs_for_its_own_threads() {
    let body = format!(
        "{IF_FIRST_TWO}\n%none:vgpr_32 = IMPLICIT_DEF\n%rest:sreg_32 = SI_IF %low, %bb.2, {FLOW}
         bb.1:\n%a:vgpr_32 = V_ADD_U32_e64 %id, 16, 0, implicit $exec
         bb.2:\n%p:vgpr_32 = PHI %none, %bb.0, %a, %bb.1\n%done:sreg_32 = SI_ELSE %rest, %bb.4, {FLOW}
         bb.3:\n%b:vgpr_32 = V_ADD_U32_e64 %id, 32, 0, implicit $exec
         bb.4:\n%q:vgpr_32 = PHI %p, %bb.2, %b, %bb.3\n%r:vgpr_32 = COPY %q\nSI_END_CF %done, {FLOW}"
    );
    assert_eq!(four(&body), "10 11 22 23");
}

#[test]
fn threads_keep_the_values_with_which_they_left_a_loop() {
    let body = |result| {
        format!(
            "%zero:sreg_32 = S_MOV_B32 0\n%false:vreg_1 = COPY %zero
             bb.1:\n%i:vgpr_32 = PHI %zero, %bb.0, %next, %bb.1\n%odd:vreg_1 = PHI %false, %bb.0, %flip, %bb.1
             %left:sreg_32 = PHI %zero, %bb.0, %gone, %bb.1
             %mask:sreg_32 = COPY %odd\n%not:sreg_32 = S_XOR_B32 %mask, -1, implicit-def dead $scc\n%flip:vreg_1 = COPY %not
             %next:vgpr_32 = V_ADD_U32_e64 %i, 1, 0, implicit $exec\n%end:sreg_32 = V_CMP_EQ_U32_e64 %i, %id, implicit $exec
             %gone:sreg_32 = SI_IF_BREAK %end, %left, implicit-def dead $scc\nSI_LOOP %gone, %bb.1, {FLOW}
             bb.2:\nSI_END_CF %gone, {FLOW}\n%was:sreg_32 = COPY %odd\n%r:vgpr_32 = {result}"
        )
    };
    assert_eq!(four(&body("COPY %i")), "0 1 2 3");
    assert_eq!(four(&body("V_CNDMASK_B32_e64 0, 4, 0, 5, %was, implicit $exec")), "4 5 4 5");
}

#[test]
fn threads_that_left_a_loop_rejoin_though_its_mask_began_in_a_vgpr() {
    let narrow = "%zero:sreg_32 = COPY %v";
    let wide = "%pair:vreg_64 = REG_SEQUENCE %v, %subreg.sub0, %v, %subreg.sub1\n%zero:sreg_64 = COPY %pair";
    for (flags, class, zero, wave) in [("", "sreg_32", narrow, 32), (WAVE64, "sreg_64", wide, 64)] {
        let body = format!(
            "%v:vgpr_32 = V_MOV_B32_e32 0, implicit $exec\n{zero}
             bb.1:\n%i:vgpr_32 = PHI %v, %bb.0, %next, %bb.1\n%left:{class} = PHI %zero, %bb.0, %gone, %bb.1
             %next:vgpr_32 = V_ADD_U32_e64 %i, 1, 0, implicit $exec\n%end:{class} = V_CMP_EQ_U32_e64 %i, %id, implicit $exec
             %gone:{class} = SI_IF_BREAK %end, %left, implicit-def dead $scc\nSI_LOOP %gone, %bb.1, {FLOW}
             bb.2:\nSI_END_CF %gone, {FLOW}\n%r:vgpr_32 = V_ADD_U32_e64 %next, 16, 0, implicit $exec"
        );
        [3, wave].into_iter().for_each(|threads| expect_each(flags, threads, &body, |thread| thread + 17));
    }
}

#[test]
fn both_halves_of_a_dual_pair_read_before_either_writes() {
    let body = "$vgpr1 = V_MOV_B32_e32 9, implicit $exec
        $vgpr0, $vgpr1 = V_DUAL_MOV_B32_e32_X_MOV_B32_e32_gfx11 $vgpr1, $vgpr0, implicit $exec\n%r:vgpr_32 = COPY $vgpr1";
    assert_eq!(four(body), "0 1 2 3");
}

#[test]
fn what_has_no_meaning_stops_the_run_and_names_the_thread() {
    let branch = |compare| format!("{compare}\nS_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.1:\n%r:vgpr_32 = COPY %id");
    assert_eq!(
        four(&branch("S_CMP_EQ_U32 1, 1, implicit-def dead $scc")),
        "Fault in Some(0): this branch depends on undefined bits"
    );
    assert!(
        four(&branch("%s:sreg_32 = COPY %id\nS_CMP_EQ_U32 %s, 2, implicit-def $scc"))
            .starts_with("Fault in Some(2): this scalar")
    );
    let load = format!("{AT}\n%r:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %base, %at, 4, 0, implicit $exec");
    assert_eq!(four_with(MEMORY, &load), "Fault in Some(3): the load of 4 bytes at address 0x110 is out of bounds");
    assert!(four("%r:vgpr_32 = LDS_DIRECT_LOAD 0").ends_with("cannot execute LDS_DIRECT_LOAD"));
    assert!(four("%r:vgpr_32 = COPY %id\nbb.1:\nS_BRANCH %bb.1\nbb.2:").starts_with("Limit"));
}

#[test]
fn loads_extend_and_choose_halves() {
    let load = |text: &str| four_with(MEMORY, &format!("{AT}\n%r:vgpr_32 = {text}, implicit $exec"));
    assert_eq!(load("GLOBAL_LOAD_SSHORT_SADDR %base, %at, 0, 0"), "ffff8001 ffff8102 ffff8203 ffff8304");
    assert_eq!(load("GLOBAL_LOAD_SBYTE_D16_HI_SADDR %base, %at, 1, 0, %id"), "ff800000 ff810001 ff820002 ff830003");
    assert_eq!(load("GLOBAL_ATOMIC_ADD_SADDR_RTN 0, %at, %base, 0, 1"), "8001 8001 8005 800d");
}

#[test]
fn a_buffer_gives_zero_beyond_its_end() {
    let body = format!(
        "{AT}\n%tail:sreg_64 = S_MOV_B64_IMM_PSEUDO 3530822107858468872
         %d:sgpr_128 = REG_SEQUENCE %base, %subreg.sub0_sub1, %tail, %subreg.sub2_sub3
         %r:vgpr_32 = BUFFER_LOAD_UBYTE_OFFEN %at, %d, 0, 0, 0, 0, implicit $exec"
    );
    assert_eq!(four_with(MEMORY, &body), "1 2 0 0");
}

#[test]
fn each_thread_has_its_own_scratch() {
    let body = "SCRATCH_STORE_SHORT_SADDR %id, $sgpr32, 4, 0, implicit $exec, implicit $flat_scr
        %r:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 4, 0, implicit $exec, implicit $flat_scr";
    assert_eq!(four(body), "????0000 ????0001 ????0002 ????0003");
}

#[test]
fn a_barrier_lets_waves_see_each_others_stores() {
    let lds = format!(r#", "memory": [{{"space": "local", "address": 0, "hex": "{}"}}]"#, "ff".repeat(64));
    let first_thread_sees = |barrier| {
        let body = format!(
            "DS_WRITE_B8_gfx9 %id, %id, 0, 0, implicit $exec\n{barrier}\n%other:vgpr_32 = V_XOR_B32_e64 %id, 63, implicit $exec
             %r:vgpr_32 = DS_READ_U8_gfx9 %other, 0, 0, implicit $exec\nS_ENDPGM 0, implicit %r"
        );
        run_on("", 64, &lds, &body).unwrap().remove(0)
    };
    assert_eq!([first_thread_sees("S_BARRIER"), first_thread_sees("S_NOP 0")], ["3f", "ff"]);
}

#[test]
fn a_wave_that_polls_lets_the_next_one_run() {
    let lds = r#", "memory": [{"space": "local", "address": 0, "hex": "00"}]"#;
    let body = "%second:vgpr_32 = V_LSHRREV_B32_e64 5, %id, implicit $exec\nDS_WRITE_B8_gfx9 0, %second, 0, 0, implicit $exec
        bb.1:\n%r:vgpr_32 = DS_READ_U8_gfx9 0, 0, 0, implicit $exec :: (volatile load (s8), addrspace 3)
        $vcc_lo = V_CMP_EQ_U32_e64 %r, 0, implicit $exec\nS_CBRANCH_VCCNZ %bb.1, implicit $vcc\nbb.2:\nS_ENDPGM 0, implicit %r";
    assert_eq!(run_on("", 64, lds, body).unwrap()[0], "1");
}

#[test]
fn dpp_reads_within_a_row() {
    let dpp = |fields| {
        format!(
            "%old:vgpr_32 = V_MOV_B32_e32 99, implicit $exec\n%r:vgpr_32 = V_MOV_B32_dpp %old, %id, {fields}, implicit $exec"
        )
    };
    expect_each("", 32, &dpp("273, 15, 15, 0"), |thread| if thread % 16 == 0 { 99 } else { thread - 1 });
    expect_each("", 32, &dpp("258, 15, 15, 1"), |thread| if thread % 16 < 14 { thread + 2 } else { 0 });
    expect_each("", 32, &dpp("27, 2, 15, 1"), |thread| if thread < 16 { 99 } else { thread ^ 3 });
}

#[test]
fn values_cross_between_threads() {
    let count = "%l:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0\n%r:vgpr_32 = V_MBCNT_HI_U32_B32_e64 -1, %l";
    expect_each(WAVE64, 64, count, |thread| thread);
    expect_each(WAVE64, 64, "%r:vgpr_32 = V_PERMLANE64_B32 %id", |thread| thread ^ 32);
    expect_each(WAVE64, 64, "%r:vgpr_32 = DS_BPERMUTE_B32 8, %id, 4", |thread| thread & 32 | 3);
    expect_each("", 32, "%r:vgpr_32 = DS_SWIZZLE_B32 %id, 5151, 0", |thread| thread ^ 5);
    expect_each("", 32, "%r:vgpr_32 = V_PERMLANEX16_B32_e64 0, %id, 0, 0, 0, -1, %id, 0", |thread| {
        (thread & 16 ^ 16) + thread / 8 % 2 * 15
    });
    expect_each("", 8, "%s:sreg_32 = V_READLANE_B32 %id, 6\n%r:vgpr_32 = V_WRITELANE_B32 %s, 1, %id", |thread| {
        if thread == 1 { 6 } else { thread }
    });
    expect_each("", 8, "%r:sgpr_32 = WAVE_REDUCE_ADD_PSEUDO_I32 %id, 0", |_| 28);
}

#[test]
fn whole_wave_work_sees_inactive_threads_before_and_after_it_is_lowered() {
    let neighbours = "%n:vgpr_32 = V_MOV_B32_dpp %all, %all, 257, 15, 15, 1, implicit $exec";
    let selected = "%all:vgpr_32 = V_SET_INACTIVE_B32 0, %id, 0, 9, undef %m:sreg_32_xm0_xexec, implicit $exec";
    assert_eq!(four(&format!("{selected}\n{neighbours}\n%r:vgpr_32 = STRICT_WWM %n, implicit $exec")), "1 2 3 9");
    let lowered = "$sgpr0 = S_OR_SAVEEXEC_B32 -1, implicit-def $exec, implicit-def $scc, implicit $exec
        %all:vgpr_32 = V_CNDMASK_B32_e64 0, 9, 0, %id, undef $sgpr0, implicit $exec";
    assert_eq!(four(&format!("{lowered}\n{neighbours}\n$exec_lo = S_MOV_B32 $sgpr0\n%r:vgpr_32 = COPY %n")), "1 2 3 9");
}

#[test]
fn an_index_chooses_an_element_for_each_thread() {
    let pair = "%five:vgpr_32 = V_MOV_B32_e32 5\n%v:vreg_64 = REG_SEQUENCE %five, %subreg.sub0, %id, %subreg.sub1";
    assert_eq!(four(&format!("{pair}\n%r:vgpr_32 = SI_INDIRECT_SRC_V2 %v, %id, 0")), "5 1 ???????? ????????");
    assert!(four(&format!("{pair}\n%r:vreg_64 = SI_INDIRECT_DST_V2 %v, %id, 0, %id")).starts_with("Fault in Some(2)"));
}

#[test]
fn the_mode_register_decides_rounding() {
    let sum = "%r:sreg_32 = V_ADD_F32_e64 0, 1065353216, 0, 1, 0, 0, implicit $mode, implicit $exec";
    assert_eq!(four(sum), "3f800000 3f800000 3f800000 3f800000");
    assert_eq!(four(&format!("S_ROUND_MODE 1, implicit-def $mode\n{sum}")), "3f800001 3f800001 3f800001 3f800001");
}

#[test]
fn finished_code_must_restore_the_callers_registers() {
    let ends = |body| run_on("", 1, "", &format!("{body}\nS_SETPC_B64_return undef $sgpr30_sgpr31, implicit $vgpr0"));
    assert!(ends("$vgpr1 = COPY $vgpr40\n$vgpr40 = COPY $vgpr0\n$vgpr40 = COPY $vgpr1").is_ok());
    assert!(ends("$vgpr40 = COPY $vgpr0").unwrap_err().ends_with("without restoring `$vgpr40`"));
    assert!(ends("$sgpr32 = S_ADD_I32 $sgpr32, 16, implicit-def $scc").unwrap_err().ends_with("`$sgpr32`"));
}

#[test]
fn a_register_that_an_opcode_clobbers_loses_its_value() {
    let scc_after = |source: &str, middle: &str| {
        four(&format!(
            "%s:sreg_32 = {source}\n%w:sreg_64 = REG_SEQUENCE %s, %subreg.sub0, %s, %subreg.sub1
             S_CMP_EQ_U32 %s, %s, implicit-def $scc\n{middle}\n%r:sreg_32 = S_CSELECT_B32 1, 2, implicit $scc"
        ))
    };
    for source in ["S_MOV_B32 1", "COPY %id"] {
        assert_eq!(scc_after(source, "$exec_lo = S_MOV_B32 0\n$exec_lo = S_MOV_B32 15"), "1 1 1 1");
        for clobber in [
            "%x:sreg_64 = S_ADD_U64_PSEUDO %w, 1, implicit-def $scc",
            "%x:sreg_32 = SI_IF_BREAK $exec_lo, $exec_lo, implicit-def $scc",
            "ADJCALLSTACKUP 0, 0, implicit-def $scc",
            "INLINEASM &\"\", 1, 12, implicit-def early-clobber $scc",
        ] {
            assert_eq!(scc_after(source, clobber), "? ? ? ?", "{clobber}");
        }
    }
    let vcc_after = "$vcc_lo = S_MOV_B32 -1\n%x:vreg_64 = V_ADD_U64_PSEUDO 1, 2, implicit-def $vcc, implicit $exec
        %r:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, $vcc_lo, implicit $exec";
    assert_eq!(four(vcc_after), "? ? ? ?");
}

#[test]
fn lanes_that_overlap_move_at_once() {
    let body = "$vgpr1 = V_MOV_B32_e32 7\n$vgpr1_vgpr2 = COPY $vgpr0_vgpr1\n%r:vgpr_32 = V_ADD_U32_e32 $vgpr1, $vgpr2";
    assert_eq!(four(body), "7 8 9 a");
}

#[test]
fn fp16_ovfl_keeps_a_finite_result_finite() {
    let body = "%r:vgpr_32 = V_CVT_F16_F32_fake16_e32 1224736768, implicit $mode, implicit $exec";
    assert_eq!(four(body), ["????7c00"; 4].join(" "));
    assert_eq!(four(&format!("S_SETREG_IMM32_B32 1, 1473\n{body}")), ["????7bff"; 4].join(" "));
}

#[test]
fn permlane64_does_nothing_in_wave32() {
    let body = "$vgpr1 = V_MOV_B32_e32 5\n$vgpr1 = V_PERMLANE64_B32 %id, implicit $exec\n%r:vgpr_32 = COPY $vgpr1";
    expect_each("", 32, body, |_| 5);
    expect_each(WAVE64, 64, body, |thread| thread ^ 32);
}

#[test]
fn fft_swizzles_reverse_the_bits_of_a_thread() {
    let swizzle = |pattern: u32| format!("%r:vgpr_32 = DS_SWIZZLE_B32 %id, {pattern}, 0, implicit $exec");
    expect_each("", 32, &swizzle(0xe000), |thread| thread.reverse_bits() >> 27);
    expect_each("", 32, &swizzle(0xe010), |thread| thread & 16 | thread.reverse_bits() >> 28);
    expect_each("", 32, &swizzle(0xe01f), |thread| thread);
}

#[test]
fn dpp8_reads_zero_from_an_inactive_thread_unless_it_fetches_it() {
    let moved = |selectors: u32, fetch: u32| {
        format!(
            "%nine:vgpr_32 = V_MOV_B32_e32 9\n$exec_lo = S_MOV_B32 7
             %r:vgpr_32 = V_MOV_B32_dpp8_gfx11 %id, %nine, {selectors}, {fetch}, implicit $exec"
        )
    };
    assert!(four(&moved(0o0321, 0xe9)).starts_with("9 9 0"));
    assert!(four(&moved(0o0321, 0xea)).starts_with("9 9 9"));
    let reversed = format!("%r:vgpr_32 = V_MOV_B32_dpp8_gfx11 %id, %id, {}, 233, implicit $exec", 0o0123_4567);
    expect_each("", 32, &reversed, |thread| thread ^ 7);
}

#[test]
fn floats_are_reduced_over_the_active_threads() {
    let setup = "%v:vgpr_32 = V_CVT_F32_U32_e32 %id, implicit $mode, implicit $exec\n%s:sreg_32 = S_MOV_B32 1073741824";
    let cases = [("FADD", "v", 6.0), ("FSUB", "v", -6.0), ("FMAX", "v", 3.0), ("FMIN", "s", 2.0), ("FSUB", "s", -8.0)];
    for (operation, source, expected) in cases {
        let body = format!("{setup}\n%r:sgpr_32 = WAVE_REDUCE_{operation}_PSEUDO_F32 %{source}, 1, implicit $exec");
        expect_each("", 4, &body, |_| f32::to_bits(expected));
    }
}

#[test]
fn mqsad_slides_its_window_by_a_byte_for_each_dword() {
    let sums = "%c:vreg_128 = REG_SEQUENCE %id, %subreg.sub0, %id, %subreg.sub1, %id, %subreg.sub2, %id, %subreg.sub3
        %w:sreg_64 = S_MOV_B64_IMM_PSEUDO 578437695752307201
        early-clobber %d:vreg_128 = V_MQSAD_U32_U8_e64 %w, 1, %c, 0, implicit $exec";
    (0..4).for_each(|dword| expect_each("", 4, &format!("{sums}\n%r:vgpr_32 = COPY %d.sub{dword}"), |id| id + dword));
}

#[test]
fn addtid_takes_sixteen_bits_of_m0() {
    let lds = r#", "memory": [{"space": "local", "address": 8, "hex": "01000000020000000300000004000000"}]"#;
    let load = "$m0 = S_MOV_B32 65540\n%r:vgpr_32 = DS_READ_ADDTID_B32 4, 0, implicit $m0, implicit $exec";
    assert_eq!(four_with(lds, load), "1 2 3 4");
}

#[test]
fn only_a_pseudo_opcode_carries_a_constant_of_more_than_one_dword() {
    let high = |moved| four(&format!("%w:sreg_64 = {moved}\n%r:vgpr_32 = COPY %w.sub1"));
    assert_eq!(high("S_MOV_B64_IMM_PSEUDO 12884901895"), "3 3 3 3");
    assert_eq!(high("S_MOV_B64 12884901895"), ["????????"; 4].join(" "));
    assert_eq!(high("S_MOV_B64_term 12884901895"), ["????????"; 4].join(" "));
    assert_eq!(high("S_MOV_B64 4607182418800017408"), ["3ff00000"; 4].join(" "));
    let sum = |bits: u64| four(&format!("%w:vreg_64 = V_ADD_F64_e64 0, {bits}, 0, 0, 0, 0\n%r:vgpr_32 = COPY %w.sub1"));
    assert_eq!(sum(3.0_f64.to_bits()), ["40080000"; 4].join(" "));
    assert_eq!(sum(3.1_f64.to_bits()), ["????????"; 4].join(" "));
}

#[test]
fn a_write_to_a_register_that_the_interpreter_lacks_is_not_dropped() {
    let stop = four("$agpr0 = COPY %id\n%r:vgpr_32 = COPY %id");
    assert_eq!(stop, "Unsupported in None: mirlane cannot execute code that uses `$agpr0`");
}

#[test]
fn mbcnt_takes_its_mask_through_dpp() {
    // Each thread counts in the mask of the next. The last has no active source, so it keeps its old value.
    let body = "%old:vgpr_32 = V_MOV_B32_e32 99\n%mask:vgpr_32 = V_ADD_U32_e64 %id, 4, 0
        %r:vgpr_32 = V_MBCNT_LO_U32_B32_e64_dpp %old, %mask, 16, 257, 15, 15, 0";
    assert_eq!(four(body), "10 10 12 63");
}
