//! `mirlane blame` on many files, on RUN lines, and on MIR tests as people write them.

use std::fs;

use serde_json::{Value, json};

use crate::common::{TempFile, mirlane};

const LOG: &str = "mir-samples/uniform-copysign.log";

/// Neither function has a terminator or stores anything. The pass changes only the first.
const TEST: &str = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx1100 -run-pass si-shrink-instructions -verify-machineinstrs -o - %s | FileCheck %s
# RUN: llc -mtriple=amdgcn -mcpu=tahiti -run-pass=si-shrink-instructions -o - %s | FileCheck %s
---
name: shrunk
body: |
  bb.0:
    $vgpr0 = IMPLICIT_DEF
    $vgpr2 = V_XOR_B32_e64 $vgpr0, $vgpr1, implicit $exec
...
---
name: left_alone
body: |
  bb.0:
    $sgpr0 = S_MOV_B32 1
...
";

fn holding(name: &str, text: &str) -> TempFile {
    let file = TempFile::named(name);
    fs::write(&file.path, text).unwrap();
    file
}

fn verdicts(functions: &Value) -> Vec<&str> {
    functions.as_array().unwrap().iter().map(|function| function["verdict"].as_str().unwrap()).collect()
}

#[test]
fn several_files_give_one_summary_in_each_format() {
    let args = ["blame", LOG, "/no/such/file.ll", "--llc=/no/such/llc"];
    let text = mirlane(args, "").exits(2);
    assert!(
        text.contains("signed_gain: detect-dead-lanes changes its behaviour") && text.contains("1 with bad input"),
        "{text}"
    );
    assert!(text.contains("--function signed_gain --llc=/no/such/llc\n"), "{text}");
    let summary = &mirlane([&args[..], &["--format=json"]].concat(), "").json(2)["summary"];
    assert_eq!([&summary["differs"], &summary["error"], &summary["agrees"]], [1, 1, 0]);
    let sarif = mirlane(["blame", LOG, "--format=sarif"], "").json(1);
    assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["logicalLocations"][0]["name"], "signed_gain");
    mirlane(["blame", LOG, LOG, "--witness=w.json"], "").says("for one compilation").exits(2);
}

#[test]
#[ignore = "needs LLVM 22"]
fn run_lines_are_followed_and_what_is_skipped_is_not_fine() {
    let test = holding("shrink.mir", TEST);
    let report = |more: &[&str], status| {
        mirlane([&["blame", "--run-lines", &test.path, "--llc=llc-22", "--format=json"], more].concat(), "")
            .json(status)
    };
    let all = report(&[], 3);
    let functions = &all["compilations"][0]["functions"];
    assert_eq!(verdicts(functions), ["agrees", "unchanged"]);
    assert_eq!((&functions[0]["completed"], &functions[0]["line"]), (&json!({"inputs": 1, "results": 1}), &json!(4)));
    assert_eq!(all["compilations"][1]["problem"]["kind"], "skipped");
    assert_eq!(report(&["--mcpu=gfx1100"], 0)["summary"]["skipped"], 0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pass_that_changes_nothing_validates_nothing() {
    let test = holding("shrink.mir", TEST);
    let report =
        mirlane(["blame", &test.path, "--llc=llc-22", "--format=json", "--", "-run-pass=si-fix-vgpr-copies"], "");
    assert_eq!(verdicts(&report.json(0)["functions"]), ["unchanged"; 2]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_wrong_value_that_nothing_reads_is_found() {
    let (test, log) = (holding("shrink.mir", TEST), TempFile::named("llc.log"));
    mirlane(
        ["blame", "--llc=llc-22", &test.path, "--save-log", &log.path, "--", "-run-pass=si-shrink-instructions"],
        "",
    )
    .exits(0);
    let spoilt = log.text().replace("V_XOR_B32_e32", "V_OR_B32_e32");
    let report = mirlane(["blame", "-", "--format=json"], &spoilt).json(1);
    assert_eq!(report["functions"][0]["changed_by"], "si-shrink-instructions");
}

#[test]
fn a_line_for_the_chosen_chip_that_cannot_be_followed_is_not_fine() {
    let test = holding("sed.ll", "; RUN: sed s/a/b/ %s | llc -mcpu=gfx900\n; RUN: sed s/a/b/ %s | llc -mcpu=gfx1100\n");
    let report = mirlane(["blame", "--run-lines", &test.path, "--mcpu=gfx1100", "--format=json"], "").json(3);
    assert_eq!([&report["summary"]["skipped"], &report["compilations"][0]["line"]], [1, 2]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_function_that_the_chip_cannot_run_is_reported_as_deleted() {
    let lost = "define void @lost() \"target-features\"=\"+dot1-insts\" {\n  ret void\n}\n";
    let (alone, both) =
        (holding("a.ll", lost), holding("b.ll", &format!("{lost}define void @f() {{\n  ret void\n}}\n")));
    let (alone, both) = (alone.path.as_str(), both.path.as_str());
    for args in [&[alone][..], &[both], &[both, "--function=lost"], &[alone, both, "--function=lost"]] {
        let text = mirlane([&["blame", "--llc=llc-22"], args].concat(), "").exits(3);
        assert!(text.contains("llc deleted `lost`, which needs a feature that the chip lacks"), "{text}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn files_without_a_function_are_not_fine() {
    let test = holding("empty.ll", "declare void @f()\n");
    mirlane(["blame", "--llc=llc-22", &test.path, &test.path], "").says("no file has a function").exits(2);
}
