use insta::assert_snapshot;
use miette::{Diagnostic as _, GraphicalReportHandler};

use super::*;
use crate::source::Diagnostic;

pub(super) fn parse_text(text: &str) -> Parsed {
    parse(Source::new("in put.mir", text.to_owned()).unwrap(), &TargetOptions::default())
}

/// Also checks that printing is a fixed point.
pub(super) fn printed(text: &str) -> String {
    let print = |text: &str| {
        let parsed = parse_text(text);
        assert!(parsed.errors.is_empty(), "{}in\n{text}", errors(text));
        print_module(&parsed.module).concat()
    };
    let once = print(text);
    assert_eq!(print(&once), once);
    once
}

/// One line for each error.
pub(super) fn errors(text: &str) -> String {
    let describe = |error: &Diagnostic| {
        let place = error.location().map(|(_, line, column)| format!("{line}:{column}: "));
        let help = error.help().map(|help| format!(" [{help}]"));
        format!("{}{error}{}\n", place.unwrap_or_default(), help.unwrap_or_default())
    };
    parse_text(text).errors.iter().map(describe).collect()
}

fn with_body(lines: &str) -> String {
    format!("---\nname: f\nbody: |\n  bb.0:\n    {}\n", lines.replace('\n', "\n    "))
}

#[test]
fn the_traps_of_real_files_print_back() {
    assert_snapshot!(printed(
        "# RUN: llc -mcpu=gfx1100 %s
---
name: traps # a comment
registers:
  - { id: 0, class: sreg_64 }
  - id: 1
    class: vgpr_32
body:\t|
  bb.0:
    liveins: $sgpr0_sgpr1_sgpr2_sgpr3:0x00000000000000F0, $vgpr0,
    ; a comment
    %0 = COPY $sgpr2_sgpr3
    %1 = COPY $vgpr0 ; a comment
    %named:vreg_64 = REG_SEQUENCE %1:vgpr_32, 3, /* a comment */ %1, %subreg.sub1,
    %8:sgpr_64(p4) = COPY %0
    %9:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %8(p4), 0, 0 :: (load (s32) from `ptr addrspace(4) poison`, !range !{i32 0, i32 5})
    S_NOP 0, implicit-def %10:vgpr_32
    INLINEASM &\"; nop\", 1 /* sideeffect */, 1245194, def %11:vgpr_32, 2147483657, %1(tied-def 3)
    %12:sreg_32 = S_MOV_B32 target-flags(amdgpu-abs32-lo) @\"a b\" + 4
    V_CMP_EQ_U32_e32 0, %1, implicit-def $vcc_lo, implicit $exec
    BUNDLE implicit-def $vgpr1 {
      $vgpr1 = V_MOV_B32_e32 -1, implicit $exec
      S_DELAY_ALU .id0_VALU_DEP_1
    }
    S_CBRANCH_VCCZ %bb.4000000000, implicit $vcc

  bb.4000000000 (align 64):
    %4000000000:vgpr_32 = V_NOT_YET_INVENTED %named.sub1
    S_ENDPGM 0"
    ));
}

#[test]
fn each_bad_line_gets_an_error_at_its_place() {
    assert_snapshot!(errors(&with_body(
        "%0:vgpr_23 = IMPLICIT_DEF
%1:vgpr_32 = COPY %0.high16
%1:sreg_32 = COPY $exec_low
%2:vgpr_32 COPY %1
%3:vgpr_32 = v_mov_b32_e32 0
S_NOP 99999999999999999999
S_NOP 0 1
S_NOP é
S_NOP 0, implicit %99999999999
S_NOP 0, implicit $vgpr0(s32)
S_NOP 0 :: (load (s32)
S_NOP 0 :: load
INLINEASM &\"nop
%4:vreg_64 = REG_SEQUENCE %1, 9999
}
bb.0:
BUNDLE {"
    )));
}

#[test]
fn a_malformed_memory_operand_or_type_is_an_error_at_its_place() {
    assert_snapshot!(errors(&with_body(
        "S_NOP 0 :: (volatil load (s32))
S_NOP 0 :: ((s32))
S_NOP 0 :: (load syncscope(\"agent\") (s32))
S_NOP 0 :: (load aquire (s32))
S_NOP 0 :: (load (x32))
S_NOP 0 :: (load (<2 s16>))
S_NOP 0 :: (load (s32) from)
S_NOP 0 :: (load (s32), align 3)
S_NOP 0 :: (load (s32), addrspace global)
S_NOP 0 :: (load (s32), adrspace 1)
S_NOP 0 :: (load (s32), !range)
%0:_(<0 x s32>) = G_IMPLICIT_DEF"
    )));
}

#[test]
fn yaml_that_we_read_is_never_taken_for_a_default() {
    let keys = [
        "tracksRegLiveness: maybe",
        "isSSA: true\n  noPhis: true",
        "bdoy: |\n  bb.0:",
        "body: |\nbb.0:\n  S_ENDPGM 0",
        "body: S_ENDPGM 0",
        "name: g",
        "  continued",
        "no colon",
        "registers: [ { id: x, class: vgpr_32 } ]",
        "liveins: [ { reg: vgpr0 } ]",
        "stack: [ { id: 0, size: 99999999999999999999 } ]",
        "stack: [ { id: 0, size: -4 } ]",
        "stack: [ { size: 4 } ]",
        "stack: [ { id: 0 }, { id: 0 } ]",
        "stack:\n  - { id: 0, size: 4\n  - { id: 1, size: 4 }",
        "stack: [ { id: 0, type: spill } ]",
        "stack: [ { id: 0, local-offset: far } ]",
        "machineFunctionInfo:\n  dynLDSAlign: big",
        "machineFunctionInfo:\n  mode: { iee: false }",
        "machineFunctionInfo: 7",
        "machineFunctionInfo:\n  mode: { ieee: 0 }",
        "machineFunctionInfo:\n  ldsSize: 1\n  ldsSize: 2",
        "machineFunctionInfo:\n  argumentInfo:\n    workItemIDX: { reg: '$vgrp0' }",
        "---\nname: f",
        "--- junk",
    ];
    assert_snapshot!(keys.map(|keys| errors(&format!("---\nname: f\n{keys}\n"))).concat());
}

#[test]
fn a_bad_function_leaves_the_others_whole() {
    let parsed = parse_text(&[with_body("S_NOP ?"), with_body("S_NOP 0").replace("name: f", "name: g")].concat());
    assert_eq!((parsed.errors.len(), Vec::from_iter(parsed.module.function_names())), (1, vec!["g"]));
}

#[test]
fn extreme_input_gets_a_short_message() {
    let huge = |text: &str| text.repeat(200_000);
    let inputs = [
        with_body(&format!("%0:{} = IMPLICIT_DEF", huge("x"))),
        with_body(&format!("S_NOP {}", huge("9"))),
        with_body(&format!("S_NOP 0{} é?", huge(", 0"))),
        with_body(&format!("S_NOP 0 :: {}", huge("("))),
        with_body(&format!("; {}\n?", huge("é"))),
        format!("---\nname: f\nstack: {}", huge("[")),
    ];
    for text in inputs {
        let (mut shown, errors) = (String::new(), parse_text(&text).errors);
        errors.iter().for_each(|error| GraphicalReportHandler::new().render_report(&mut shown, error).unwrap());
        assert!(shown.contains("in put.mir:") && shown.len() < 40_000, "{} bytes for {}", shown.len(), &text[..40]);
    }
}

#[test]
fn damage_anywhere_is_refused_or_prints_as_a_fixed_point() {
    let file = printed(
        "%0:sgpr_64 = COPY $sgpr0_sgpr1\n%1:sreg_32 = S_LOAD_DWORD_IMM %0, 0, 0 :: (invariant load (s32))\nS_ENDPGM 0",
    );
    let dump = "# Machine code for function f: IsSSA\n  fi#0: size=4, align=4\nFunction Live Ins: $vgpr0 in %0\n\
        bb.0.a (align 4):\n  INLINEASM &\"\" [attdialect], $0:[reguse], %0:vgpr_32(tied-def 0), @g, !1 :: (load from %ir.p)\n";
    let mut random = fastrand::Rng::with_seed(1);
    for (text, _) in [&*file, dump].into_iter().cycle().zip(0..1500) {
        let at = random.usize(..text.len());
        let junk = random.choice(["", "\n", " ", "é", "\"", "'", "(", "}", ":", ",", "#", ";", "%", "\n---\n", "\r"]);
        let damaged = [&text[..at], junk.unwrap(), &text[text.len().min(at + random.usize(..4))..]].concat();
        if errors(&damaged).is_empty() {
            printed(&damaged);
        }
    }
}

#[test]
fn every_key_that_llc_writes_is_accepted() {
    assert!(printed(include_str!("../../mir-samples/uniform-copysign.mir")).contains("gdsSize"));
}

#[test]
fn only_text_that_still_holds_is_copied() {
    let text = "---\nname: f\nregisters: []\nbody: |
  bb.0:
    %0:sreg_32 = S_MOV_B32 1
    %1:sreg_32 = S_MOV_B32 %0:sreg_32
    %2:sreg_32 = S_MOV_B32 %1
    %3:sreg_64 = REG_SEQUENCE %0, 3, %1, %subreg.sub1
    %4:vgpr_32 = V_CNDMASK_B32_e32 0, %5:vgpr_32, implicit $vcc_lo, implicit $exec
    %6:vgpr_32 = V_CNDMASK_B32_e32 0, %4, implicit $vcc_lo, implicit $exec
    S_ENDPGM 0, implicit %3.sub0
...
";
    let mut func = parse_text(text).module.functions.remove(0);
    let (first, third) = (func.vregs.ids().next().unwrap(), func.all_insts().nth(2).unwrap().id);
    func.vregs[first].class = crate::target::class::SGPR_32;
    func.operands_mut(third)[1] = 7.into();
    assert_eq!(func.all_insts().filter(|inst| inst.unedited_text().is_some()).count(), 2);

    let copied = print_function(&func);
    func.edit_regs(|_| {});
    assert_eq!(copied, print_function(&func));
    assert!(copied.contains("%0:sgpr_32 = S_MOV_B32 1\n    %1:sreg_32 = S_MOV_B32 %0\n    %2:sreg_32 = S_MOV_B32 7\n"));
}

#[test]
fn a_function_shares_only_a_header_that_is_the_same() {
    let function = |name, bytes| format!("---\nname: {name}\nmachineFunctionInfo:\n  ldsSize: {bytes}\n...\n");
    let parsed = parse_text(&[function("f", 4), function("g", 8), function("h", 4)].concat());
    assert_eq!(Vec::from_iter(parsed.module.functions.iter().map(|func| func.info.lds_size)), [4, 8, 4].map(Some));
}
