use insta::assert_snapshot;

use crate::ir::{Convention, PreloadedValue};
use crate::source::Source;
use crate::syntax::tests::{errors, parse_text, printed};
use crate::syntax::{TargetOptions, parse, print_module};

const FILE: &str = "\
---
name: halves
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0

    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_16 = nofpexcept V_ADD_F16_t16_e64 0, %0.lo16, 0, %0.hi16, 0, 0, 0, implicit $mode, implicit $exec
    $vgpr0 = COPY %1
    SI_RETURN implicit $vgpr0
...
";

const DUMP: &str = "\
# *** IR Dump Before SI Fix SGPR copies (si-fix-sgpr-copies) ***:
# Machine code for function halves: IsSSA, TracksLiveness
Function Live Ins: $vgpr0 in %0, $vgpr1 in %9

0B\tbb.0 (%ir-block.0):
\t  liveins: $vgpr0
16B\t  %0:vgpr_32 = COPY $vgpr0
32B\t  %1:vgpr_16 = nofpexcept V_ADD_F16_t16_e64 0, %0.lo16:vgpr_32, 0, %0.hi16:vgpr_32, 0, 0, 0, implicit $mode, implicit $exec
48B\t  $vgpr0 = COPY %1:vgpr_16
64B\t  SI_RETURN implicit $vgpr0

# End machine code for function halves.
";

fn body(text: &str) -> String {
    printed(text).split_once("\nbody:").unwrap().1.to_owned()
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{}\n", format!("{prefix}{line}").trim_end())).collect()
}

fn from_powershell(text: &str) -> String {
    let (first, rest) = text.split_once('\n').unwrap();
    format!(
        "llc.exe : {first}\nAt line:1 char:1\n+ llc k.ll 2> log\n+ ~~~~~~~~~~~~~~~\n    + CategoryInfo : NotSpecified\n    \
         + FullyQualifiedErrorId : NativeCommandError\n \n{}",
        rest.replace("0, 0, 0, implicit $mode, implicit", "0, 0, 0, implicit $mode, \nimplicit")
    )
}

fn every_form() -> Vec<(&'static str, String)> {
    let bare = FILE.split_once("body: |\n").unwrap().1.replace("...\n", "");
    vec![
        ("dump", DUMP.to_owned()),
        ("dump with no footer", DUMP.replace("# End machine code for function halves.", "")),
        ("dump among intervals", format!("** INTERVALS **\n%0 [16r,32r:0) 0@16r\nRegMasks:\n{DUMP}LLVM ERROR: x\n")),
        ("dump from PowerShell", from_powershell(DUMP)),
        ("dump in a build log", prefixed("12:00:01.5Z ", DUMP).replace("01.5Z 48B", "02.0Z 48B")),
        ("dump in a mail", prefixed("> ", DUMP)),
        ("dump with no header", DUMP.split_once("Liveness\n").unwrap().1.to_owned()),
        ("bare body", bare.clone()),
        ("bare instructions", bare.split_once("\n\n").unwrap().1.to_owned()),
        ("document with no name", FILE.replace("name: halves\n", "")),
        ("indented", prefixed("    ", FILE)),
        ("after a prompt", format!("$ llc k.ll -o -\n{FILE}")),
        ("fenced", format!("Run\n```sh\nllc k.ll\n```\nto get:\n\n```llvm\n{FILE}```\nThanks!\n")),
        ("fenced in a quotation", prefixed("> ", &format!("Look:\n~~~\n{bare}~~~\n"))),
        ("no-break spaces", FILE.replace("  ", "\u{a0}\u{a0}")),
        ("trailing blanks", FILE.replace('\n', " \t\n")),
        ("CRLF", DUMP.replace('\n', "\r\n")),
        ("CR", FILE.replace('\n', "\r")),
    ]
}

#[test]
fn every_form_gives_the_clean_files_body() {
    for (form, text) in every_form() {
        assert_eq!(body(&text), body(FILE), "{form}");
    }
}

#[test]
fn errors_point_into_the_users_file() {
    for (form, text) in every_form() {
        let text = text.replace(".hi16", ".hi61");
        let parsed = parse_text(&text);
        let (_, line, column) = parsed.errors[0].location().unwrap();
        let line = text.replace("\r\n", "\n").split(['\n', '\r']).nth(line - 1).unwrap().to_owned();
        assert!(String::from_iter(line.chars().skip(column - 1)).starts_with("hi61"), "{form}: {line}:{column}");
    }
}

#[test]
fn byte_order_marks_choose_the_encoding() {
    let marked = format!("\u{feff}{}", from_powershell(DUMP).replace('\n', "\r\n"));
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(to_bytes));
    for bytes in [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let parsed = parse(Source::decode("log", bytes).unwrap(), &TargetOptions::default());
        assert_eq!(print_module(&parsed.module).concat(), printed(DUMP));
    }
}

#[test]
fn a_dump_is_respelled_as_llc_loads_it() {
    assert_snapshot!(printed(
        r#"# Machine code for function it's: NoPHIs, TracksLiveness, NoVRegs
Frame Objects:
  fi#-2: size=4, align=4, fixed, at location [SP+4]
  fi#-1: size=4, align=16, fixed, at location [SP]
  fi#0: id=1 dead
  fi#1: size=8, align=4, at location [SP+12]
  fi#2: variable sized, align=1, at location [SP]
save/restore points:
save points are empty
restore points are empty

bb.0.a b (align 64):
  successors: %bb.1(0x80000000); %bb.1(100.00%)
  liveins: $vgpr0, $sgpr0_sgpr1
  DBG_VALUE $noreg, $noreg, !"t", !DIExpression(), debug-location !7; a.c:2:3 line no:2
  $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr0, 0, undef $vgpr40(tied-def 0)
  BUNDLE implicit-def $vgpr1, implicit $exec, debug-location !7; a.c:2:3 {
    $vgpr1 = SCRATCH_LOAD_DWORD_SADDR %stack.1.buf, 0, 0, implicit $exec, implicit $flat_scr :: (load (s32) from %ir."a;b" + 4, !tbaa !3, !noalias <0x55d0>, addrspace 5)
  }
  INLINEASM &"s_nop 0 ; [x], !1" [sideeffect] [attdialect], $0:[regdef:VGPR_32], def $vgpr2, $1:[reguse tiedto:$0], $vgpr2(tied-def 3), $2:[imm], 4, !14
  $sgpr2 = S_MOV_B32 target-flags(amdgpu-abs32-lo) @table
  dead $sgpr30_sgpr31 = SI_CALL $sgpr0_sgpr1, @"g h", <regmask $sgpr_null $sgpr30 $sgpr31 and 923 more...>, implicit $sgpr32

bb.1 (%ir-block.3):
; predecessors: %bb.0

bb.2.unreached:
  SI_RETURN debug-location !9; a.c:3:1

# End machine code for function it's.
"#
    ));
}

#[test]
fn a_document_cut_from_its_module_no_longer_refers_to_it() {
    assert_snapshot!(printed(
        "\
name: cut
stack:
  - { id: 0, name: buf, size: 4, alignment: 4, debug-info-variable: '!4' }
machineFunctionInfo:
  isEntryFunction: true
body: |
  bb.0.start:
    %0:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %stack.0.buf, 0, 0, implicit $exec, implicit $flat_scr :: (load (s32) from %ir.buf, addrspace 5)
    S_ENDPGM 0, implicit %0
"
    ));
}

#[test]
fn the_target_is_inferred_from_the_code() {
    let target = |code: &str| parse_text(code).module.functions[0].target.to_string();
    assert_eq!(target("S_ENDPGM 0"), "gfx1100 (true16, wave32)");
    assert_eq!(target("%0:sreg_64 = V_CMP_EQ_U32_e64 0, $vgpr0, implicit $exec"), "gfx1100 (true16, wave64)");
    assert_eq!(target("$exec = S_OR_B64 $exec, $sgpr0_sgpr1, implicit-def $scc"), "gfx1100 (true16, wave64)");
    assert_eq!(target("%0:vgpr_32 = V_NOT_B16_fake16_e32 $vgpr0, implicit $exec"), "gfx1100 (no true16, wave32)");
    assert_eq!(target("%0:sreg_32 = S_ADD_F32 $sgpr0, 1, implicit $mode"), "gfx1150 (true16, wave32)");
    assert_eq!(target("# RUN: llc -mcpu=gfx1102 -mattr=+wavefrontsize64\nS_ENDPGM 0"), "gfx1102 (true16, wave64)");
}

#[test]
fn options_overrule_inference_and_the_rest_of_it_stands() {
    let options = TargetOptions { cpu: Some("gfx1151".into()), ..TargetOptions::default() };
    let parsed = parse(Source::new("f", "$exec = S_MOV_B64 -1".to_owned()).unwrap(), &options);
    assert_eq!(parsed.module.functions[0].target.to_string(), "gfx1151 (true16, wave64)");
}

#[test]
fn a_kernel_is_known_by_the_load_of_its_arguments() {
    let kernel = parse_text(
        "%0:sgpr_64(p4) = COPY $sgpr0_sgpr1
         %1:sgpr_64(p4) = COPY $sgpr2_sgpr3
         %2:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %0, 4, 0 :: (invariant load (s32), addrspace 4)
         %3:sreg_64_xexec = S_LOAD_DWORDX2_IMM %1, 8, 0 :: (invariant load (s64), addrspace 4)
         S_ENDPGM 0, implicit $sgpr15",
    );
    let kernel = &kernel.module.functions[0];
    let input = |value| kernel.info.argument(value).unwrap().reg.to_string();
    assert_eq!(kernel.convention(), Convention::Kernel);
    assert_eq!(
        [PreloadedValue::DispatchPtr, PreloadedValue::KernargSegmentPtr, PreloadedValue::WorkgroupIdX].map(input),
        ["$sgpr0_sgpr1", "$sgpr2_sgpr3", "$sgpr15"]
    );
    assert_eq!(kernel.info.explicit_kernarg_size, Some(16));
    assert_eq!(parse_text("S_ENDPGM 0, implicit $vgpr0").module.functions[0].convention(), Convention::Callable);
}

#[test]
fn a_logs_ir_module_gives_target_convention_and_mode() {
    let ir = "\
*** IR Dump After Lower Intrinsics (lower) ***
; ModuleID = 'k.ll'
define amdgpu_ps half @halves(<2 x half> %pair) #0 {
  ret half 0.0
}
attributes #0 = { \"denormal-fp-math-f32\"=\"preserve-sign,ieee\" \"target-cpu\"=\"gfx1152\" }
";
    let parsed = parse_text(&format!("{ir}{DUMP}"));
    let (func, mode) = (&parsed.module.functions[0], parsed.module.functions[0].info.mode);
    assert_eq!((func.target.chip.name(), func.convention()), ("gfx1152", Convention::Shader));
    assert_eq!((mode.ieee, mode.f32_output_denormals, mode.f32_input_denormals), (false, false, true));
}

#[test]
fn one_dump_of_each_function_is_chosen_and_named() {
    let after = |mark: &str| DUMP.replace("Before", "After").replace("SI_RETURN", &format!("S_NOP {mark}\nSI_RETURN"));
    let log = [DUMP, &after("1"), &after("2"), &DUMP.replace("halves", "other")].concat();
    let read = |dump: Option<&str>| {
        let options = TargetOptions { dump: dump.map(Into::into), ..TargetOptions::default() };
        parse(Source::new("log", log.clone()).unwrap(), &options)
    };
    let text = |dump| print_module(&read(dump).module).concat();
    assert_eq!(Vec::from_iter(read(None).module.function_names()), ["halves", "other"]);
    assert!(
        read(None).module.source.notes()[0]
            .contains("first of 3 dumps of `halves`, before si-fix-sgpr-copies (line 2)")
    );
    assert!(!text(None).contains("S_NOP") && text(Some("si-fix-sgpr-copies")).contains("S_NOP 1"));
    assert!(text(Some("si-fix-sgpr-copies,1")).contains("S_NOP 2") && text(Some("last")).contains("S_NOP 2"));
    assert_eq!(read(Some("greedy")).errors[0].to_string(), "log has no dump for `greedy`");
}

#[test]
fn what_is_not_mir_is_named_with_the_command_to_run() {
    let inputs = [
        " \n",
        "; a comment\ndefine void @f() {\nname:\n  ret void\n}\n",
        "It fails:\n```llvm\ndefine void @f() {\n  ret void\n}\n```\n",
        "*** IR Dump After Verifier (verify) ***\ndefine void @f() {\n",
        "BC\u{fffd}\u{fffd}5\u{14}\0\0",
        "\u{7f}ELF\u{2}\0",
        "-\0-\0-\0\n\0",
        "f:\n\ts_load_b32 s0, s[4:5], 0x0\n",
        "{\"threads\": 32}",
        "%1:vgpr_32 = COPY %0\n",
        "S_BRANCH %bb.7\n",
    ];
    assert_snapshot!(inputs.map(errors).concat());
}

#[test]
fn a_margin_is_never_cut_within_a_character() {
    let stamped = prefixed("12:00\u{2003}", DUMP) + "12:00\u{2014} done\n";
    assert_eq!(body(&stamped), body(DUMP));
}
