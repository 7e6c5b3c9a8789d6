//! `mirlane opt`: its files, its statuses and its messages.

use crate::common::{TempFile, document, mirlane};

const FINE: &str = "bb.0:\n  S_ENDPGM 0";
const MISSPELT_CLASS: &str = "bb.0:\n  %0:vgrp_32 = IMPLICIT_DEF";

#[test]
fn a_failed_run_leaves_the_output_file_whole() {
    let out = TempFile::holding("earlier result");
    let args = ["opt", "-", "-o", &out.path];
    mirlane(args, &(document("good", FINE) + &document("bad", MISSPELT_CLASS))).exits(2);
    assert_eq!(out.text(), "earlier result");
    mirlane(args, &document("good", FINE)).exits(0);
    assert!(out.text().contains("S_ENDPGM 0"));
}

#[test]
fn one_bad_function_does_not_hide_the_others() {
    let printed = mirlane(["opt", "-"], &(document("bad", MISSPELT_CLASS) + &document("good", FINE)))
        .says("<stdin>:6:8")
        .says("did you mean `vgpr_32`?")
        .exits(2);
    assert!(printed.contains("name: good") && !printed.contains("name: bad"));
}

#[test]
fn what_is_added_beside_the_highest_numbers_reads_back() {
    // The descriptor differs between threads, so the load gets a loop with blocks and registers of its own.
    let body = "bb.4294967295:
  liveins: $vgpr0_vgpr1_vgpr2_vgpr3
  %4294967295:sgpr_128 = COPY $vgpr0_vgpr1_vgpr2_vgpr3
  %0:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET %4294967295, 0, 0, 0, 0, implicit $exec
  $vgpr0 = COPY %0
  SI_RETURN implicit $vgpr0";
    let fixed = mirlane(["opt", "-"], &document("f", body)).exits(0);
    assert!(fixed.contains("bb.0:") && fixed.contains("%1:"), "{fixed}");
    assert_eq!(mirlane(["opt", "-"], &fixed).exits(0), fixed);
}

#[test]
fn an_unwritable_path_is_a_clear_error() {
    mirlane(["opt", "-", "-o", "no such folder/out.mir"], &document("f", FINE)).says("cannot write").exits(2);
}

#[test]
fn implicit_operands_may_come_first() {
    let body = "bb.0:\n  S_CBRANCH_SCC1 implicit undef $scc, %bb.0\n  implicit $vcc = V_CMP_EQ_U32_e32 0, $vgpr0, implicit $exec";
    let printed = mirlane(["opt", "--passes", "none", "-"], &document("f", body)).exits(0);
    assert!(printed.contains("S_CBRANCH_SCC1 %bb.0, implicit undef $scc"), "{printed}");
    assert!(printed.contains("V_CMP_EQ_U32_e32 0, $vgpr0, implicit-def $vcc, implicit $exec"), "{printed}");
}

#[test]
fn documents_with_nothing_in_them_are_refused() {
    for text in ["---\n", "---\n# nothing\n...\n"] {
        mirlane(["opt", "-"], text).exits(2);
    }
}

#[test]
fn colour_codes_are_skipped() {
    let plain = document("f", FINE);
    let coloured = plain.replace("S_ENDPGM", "\x1b[01;31m\x1b[KS_ENDPGM\x1b[m");
    assert_eq!(mirlane(["opt", "-"], &coloured).exits(0), mirlane(["opt", "-"], &plain).exits(0));
}

#[test]
fn mir_for_the_host_is_refused_in_one_line() {
    let with =
        |layout| format!("--- |\n  ; no triple\n  target datalayout = \"{layout}\"\n...\n{}", document("f", FINE));
    mirlane(["opt", "-"], &with("e-m:e-p270:32:32-i64:64-S128")).says("-mtriple=amdgcn").exits(3);
    mirlane(["opt", "-"], &with("e-p:64:64-S32-A5")).exits(0);
}

#[test]
fn a_misspelt_feature_is_refused() {
    mirlane(["opt", "--mattr=+xnack,+wavefrontsize46", "-"], &document("f", FINE))
        .says("did you mean `wavefrontsize64`?")
        .exits(2);
    mirlane(["opt", "--mattr=-xnack,-wavefrontsize32,+wavefrontsize64", "-"], &document("f", FINE)).exits(0);
}

#[test]
fn a_malformed_item_of_a_list_is_refused() {
    for list in [
        "registers:\n  - { id: 0, class: vgpr_32, preferred-register: '$vgpr",
        "registers:\n  - { id: 0, class: vgpr_32, preferred-register: \"it's\" }",
        "registers:\n  - id: 0\n    class: vgpr_32\n    flags:\n    - a]",
        "liveins:\n  - { reg: '$vgpr0'",
    ] {
        mirlane(["opt", "-"], &format!("name: f\n{list}")).exits(2);
    }
}

#[test]
fn a_large_file_is_read_whole_and_keeps_its_order() {
    // The padding spreads the functions over several batches, and puts characters of two bytes where they are cut.
    let padded = |at: usize| document(&format!("f{at}"), &format!("{FINE}\n;{}", "é".repeat(at * 3000)));
    let text: String = (0..30).map(padded).collect();
    let file = TempFile::holding(&text);

    let printed = mirlane(["opt", &file.path], "").exits(0);
    let names = printed.lines().filter_map(|line| line.strip_prefix("name: f"));
    assert!(names.eq((0..30).map(|at| at.to_string())));
    assert_eq!(printed, mirlane(["opt", "-"], &text).exits(0));
}

#[test]
fn a_bad_section_is_reported_for_each_function_that_has_it() {
    let with = |name, size| document(name, FINE).replace("body:", &format!("frameInfo:\n  stackSize: {size}\nbody:"));
    let done = mirlane(["opt", "-"], &[with("a", "4"), with("b", "x"), with("c", "4"), with("d", "x")].concat());
    assert_eq!(done.stderr.matches("expected a number").count(), 2, "{}", done.stderr);
    assert_eq!(Vec::from_iter(done.exits(2).lines().filter_map(|line| line.strip_prefix("name: "))), ["a", "c"]);
}

#[test]
fn a_large_file_from_llc_gives_what_it_gives_through_a_pipe() {
    let body = |number| if number % 1000 == 999 { MISSPELT_CLASS } else { FINE };
    let functions = String::from_iter((0..5000).map(|number| document(&format!("f{number}"), body(number))));
    let text = format!("--- |\n  ; ModuleID = 'many.ll'\n...\n{functions}");
    let (file, piped) = (TempFile::holding(&text), mirlane(["opt", "-"], &text).says("<stdin>:35002:8"));
    assert_eq!(piped.stdout.matches("S_ENDPGM").count(), 4995);
    for jobs in ["1", "8"] {
        let read = mirlane(["opt", "--jobs", jobs, &file.path], "");
        assert_eq!(read.stderr.replace(&file.path, "<stdin>"), piped.stderr);
        assert!(read.exits(2) == piped.stdout);
    }
}
