//! `mirlane run`: its inputs, its output and its statuses.

use serde_json::json;

use crate::common::{GAIN, TempFile, document, mirlane};

const SUM: &str = "bb.0:
  liveins: $vgpr0, $sgpr0
  %0:vgpr_32 = V_ADD_U32_e64 $vgpr0, $sgpr0, 0, implicit $exec
  $vgpr0 = COPY %0.lo16
  SI_RETURN implicit $vgpr0";

#[test]
fn typed_arguments_go_in_and_typed_results_come_out() {
    let printed = mirlane(["run", GAIN, "--arg", "buf:f16:1,0,-3,0", "--arg", "zeros:4", "--as", "f16"], "").exits(0);
    assert!(printed.ends_with("4 bytes at address 0x200000000:\n  +0x0  -2.5  0.0\n"), "{printed}");
}

#[test]
fn a_buffer_may_come_from_a_file() {
    let file = TempFile::holding([0x00, 0x48, 0, 0, 0x00, 0x3c, 0, 0]);
    let buffer = format!("buf:{}", file.path);
    assert!(
        mirlane(["run", GAIN, "--arg", &buffer, "--arg", "zeros:2", "--as", "f16"], "").exits(0).ends_with(" 3.0\n")
    );
}

#[test]
fn calls_follow_each_threads_callee_with_a_stack_and_globals() {
    let printed =
        mirlane(["run", "tests/cli/calls.mir", "--threads", "4", "--arg", "zeros:16", "--as", "i32"], "").exits(0);
    assert!(printed.ends_with(" 6 10 -3 -4\n"), "{printed}");
}

#[test]
fn a_trace_shows_each_register_whole_and_as_the_chosen_type() {
    let body = "bb.0:
  liveins: $vgpr0
  %0:sreg_64 = S_MOV_B64_IMM_PSEUDO 8589934608
  %1:vgpr_32 = V_ADD_F32_e64 0, $vgpr0, 0, $vgpr0, 0, 0, implicit $mode, implicit $exec
  %2:vreg_96 = REG_SEQUENCE $vgpr0, %subreg.sub0, %1, %subreg.sub1
  %3:vgpr_16 = COPY %1.hi16
  %4:sreg_32 = V_CMP_EQ_U32_e64 %1, %1, implicit $exec
  SI_RETURN";
    let results = |options: &[&str]| {
        let args = [&["run", "-", "--set", "$vgpr0=f32:1,-2"], options].concat();
        let printed = mirlane(args, &document("f", body)).exits(0);
        Vec::from_iter(printed.lines().filter_map(|line| Some(line.strip_prefix("      |   ")?.to_owned())))
    };
    let in_hex = [
        "%0 = 0000000200000010",
        "%1 = 40000000 c0800000",
        "%2 = 3f800000,40000000,???????? c0000000,c0800000,????????",
        "%3 = 4000 c080",
        "%4 = 00000003",
    ];
    assert_eq!(results(&["--trace"]), in_hex);
    let as_floats = ["%1 = -4.0", "%2 = -2.0,-4.0,????????", "%3 = c080", "%4 = 00000003"];
    assert_eq!(results(&["--trace=1", "--as=f32"])[1..], as_floats);
    assert_eq!(results(&["--trace", "--as=u64"])[0], "%0 = 8589934608");
}

#[test]
fn a_trace_keeps_pointers_whole_and_shows_a_phi_for_the_threads_that_are_there() {
    let args = ["run", GAIN, "--threads=2", "--arg=buf:f16:1,0,-3,0", "--arg=zeros:4", "--as=f16", "--trace"];
    let printed = mirlane(args, "").exits(0);
    assert!(printed.contains(" = 0000000200000000\n") && printed.contains(" = 2.5\n"), "{printed}");
    assert_eq!(printed.matches("EXEC").count(), 1, "{printed}");
}

#[test]
fn exports_messages_and_debug_traps_are_listed_for_the_threads_that_made_them() {
    let body = "bb.0:
  liveins: $vgpr0
  $m0 = S_MOV_B32 5
  S_SENDMSG 1, implicit $exec, implicit $m0
  $exec_lo = S_MOV_B32 6
  S_TRAP 3
  EXP_DONE 0, $vgpr0, $vgpr0, $vgpr0, $vgpr0, -1, 0, 15, implicit $exec
  S_ENDPGM 0";
    let run = |option| mirlane(["run", "-", "--set", "$vgpr0=7,8,9", option], &document("f", body));
    insta::assert_snapshot!(run("--as=i32").exits(0));
    let result = run("--format=json").json(0);
    let effects = result["effects"].as_array().unwrap();
    assert_eq!(Vec::from_iter(effects.iter().map(|effect| &effect["kind"])), ["message", "message", "trap", "export"]);
    assert_eq!(effects[3]["threads"], json!([1, 2]));
    assert_eq!(effects[3]["inputs"]["input 0"], json!(["0x00000008", "0x00000009"]));
}

#[test]
fn a_call_to_another_module_stops_the_run_and_shows_its_arguments() {
    let body = "bb.0:
  liveins: $vgpr0
  %0:sreg_64 = SI_PC_ADD_REL_OFFSET target-flags(amdgpu-rel32-lo) @g, target-flags(amdgpu-rel32-hi) @g
  $sgpr30_sgpr31 = SI_CALL %0, @g, csr_amdgpu, implicit $vgpr0
  SI_RETURN";
    let module =
        format!("--- |\n  declare void @g(i32)\n  define void @f(i32 %x) {{ ret void }}\n...\n{}", document("f", body));
    let printed = mirlane(["run", "-", "--set", "$vgpr0=7,8", "--as=i32"], &module).says("not in the file").exits(3);
    assert!(printed.contains("SI_CALL %0, @g") && printed.contains("$vgpr0 = 7 8\n"), "{printed}");
}

#[test]
fn a_trap_without_a_handler_only_ends_the_wave() {
    for (system, status) in [("amdhsa", 1), ("amdpal", 0)] {
        let ir = format!("--- |\n  target triple = \"amdgcn-amd-{system}\"\n  define void @f() {{ ret void }}\n...\n");
        let body = "bb.0:\n%0:_(s32) = G_CONSTANT i32 0\nG_TRAP\nSI_RETURN";
        mirlane(["run", "-", "--threads", "1"], &(ir + &document("f", body))).exits(status);
    }
}

#[test]
fn a_state_file_may_be_utf16_with_crlf() {
    let text = "\u{feff}{\"threads\": 2,\r\n\"registers\": {\"$vgpr0\": [1, 2], \"$sgpr0\": 7}}\r\n";
    let state = TempFile::holding(Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    let result = mirlane(["run", "-", "--state", &state.path, "--format", "json"], &document("f", SUM)).json(0);
    assert_eq!(
        (&result["outcome"], &result["registers"]),
        (&json!("finished"), &json!({"$vgpr0": ["0x????0008", "0x????0009"]}))
    );
}

#[test]
fn each_way_to_stop_has_its_status() {
    mirlane(["run", GAIN, "--arg", "zeros:8", "--arg", "zeros:1"], "")
        .says("out of bounds")
        .says("in thread 0")
        .exits(1);
    mirlane(["run", GAIN], "").says("use --arg, --set or --state").exits(1);
    mirlane(["run", GAIN, "--arg", "zeros:8"], "").exits(2);
    mirlane(["run", GAIN, "--arg", "f16:1", "--arg", "zeros:2"], "").exits(2);
    mirlane(["run", "-", "--threads", "0"], &document("f", SUM)).exits(2);
    mirlane(["run", "-"], &(document("f", SUM) + &document("g", SUM))).exits(2);
    mirlane(["run", "-", "--max-steps", "9"], &document("f", "bb.0:\n  S_BRANCH %bb.0")).exits(3);
    mirlane(["run", "-", "--mcpu", "gfx900"], &document("f", SUM)).exits(3);
}

/// Each thread writes its word of LDS, and reads that of a thread in the other wave.
fn exchange(between: &str) -> String {
    let info = "isEntryFunction: true\n  argumentInfo:\n    workItemIDX: { reg: '$vgpr0' }";
    format!(
        "---\nname: f\nmachineFunctionInfo:\n  {info}\nbody: |\n  bb.0:
    $vgpr1 = V_LSHLREV_B32_e32 2, $vgpr0, implicit $exec
    DS_WRITE_B32_gfx9 $vgpr1, $vgpr0, 0, 0, implicit $exec
    {between}
    $vgpr1 = V_XOR_B32_e32 128, $vgpr1, implicit $exec
    $vgpr1 = DS_READ_B32_gfx9 $vgpr1, 0, 0, implicit $exec
    S_ENDPGM 0, implicit $vgpr1\n"
    )
}

#[test]
fn a_race_is_a_fault_that_shows_both_accesses() {
    let run = |between| {
        mirlane(["run", "-", "--threads", "64", "--dynamic-lds", "256", "--format", "json"], &exchange(between))
    };
    assert_eq!(run("S_BARRIER").json(0)["registers"]["$vgpr1"][0], 32);
    let result = run("S_NOP 0").says("race for LDS address").json(1);
    let accesses = result["stop"]["accesses"].as_array().unwrap();
    assert_eq!(Vec::from_iter(accesses.iter().map(|access| &access["line"])), [13, 10], "{result}");
}

#[test]
fn dynamic_lds_ends_where_the_launch_says() {
    mirlane(["run", "-", "--threads", "64", "--dynamic-lds", "252"], &exchange("S_BARRIER"))
        .says("out of bounds")
        .exits(1);
}
