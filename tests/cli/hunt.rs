//! `mirlane hunt`

use std::fs;

use serde_json::Value;

use crate::common::{TempFile, mirlane};

fn hunt(out: &str, args: &[&str], status: i32) -> Value {
    mirlane([&["hunt", "--format=json", "--out", out], args].concat(), "").json(status)
}

#[test]
fn a_program_depends_only_on_its_seed() {
    let program = |first: &str| {
        let out = TempFile::named("out");
        mirlane(["hunt", "--generate-only", "--seed", first, "--count=4", "--out", &out.path], "").exits(0);
        fs::read_to_string(format!("{}/programs/3.ll", out.path)).unwrap()
    };
    assert_eq!(program("0"), program("3"));
    assert!(program("3").starts_with("; RUN: llc -mcpu=gfx1100 "));
}

#[test]
fn what_hunt_cannot_use_is_refused_by_name() {
    let out = TempFile::named("out");
    for (args, cause, status) in [
        (&["--mcpu=gfx1100,gfx1199"][..], "is no amdgcn chip", 2),
        (&["--mcpu=tahiti"], "cannot run code for tahiti", 3),
        (&["--llc=/no/such/llc"], "cannot run /no/such/llc", 2),
        (&["--corpus=src"], "holds no .ll file", 2),
        (&["--time=soon"], "--time", 2),
        (&["--", "-mcpu=gfx1100"], "--mcpu A,B", 2),
    ] {
        mirlane([&["hunt", "--out", &out.path], args].concat(), "").says(cause).exits(status);
    }
}

/// A script in place of llc. It counts its runs in a file beside it.
#[cfg(unix)]
fn stand_in_for_llc(script: &str) -> TempFile {
    let file = TempFile::named("llc");
    // A file that this process has had open for writing may still be open in a child that another test is starting.
    let script = format!("#!/bin/sh\n[ \"$1\" = --version ] && exit\necho >>\"$0.runs\"\n{script}\n");
    crate::common::program("sh", ["-c", "cat >\"$0\" && chmod +x \"$0\"", &file.path], &script).exits(0);
    file
}

#[test]
#[cfg(unix)]
fn crashes_are_listed_apart_and_a_second_run_resumes() {
    let (llc, out) =
        (stand_in_for_llc("echo 'LLVM ERROR: cannot select: %7 = G_ADD' >&2; exit 1"), TempFile::named("out"));
    let runs = || fs::read_to_string(format!("{}.runs", llc.path)).unwrap().len();
    let first = hunt(&out.path, &["--llc", &llc.path, "--count=3"], 3);
    assert_eq!((&first["judged"], &first["findings"]), (&0.into(), &Value::Array(Vec::new())));
    assert_eq!(first["crashes"][0]["signature"], "crash: LLVM ERROR: cannot select: G_ADD");

    let before = runs();
    assert_eq!(hunt(&out.path, &["--llc", &llc.path, "--count=4"], 3)["crashes"][0]["count"], 4);
    assert_eq!(runs() - before, 2, "one run tries the flags, and one the new program");
}

#[test]
#[cfg(unix)]
fn a_hang_ends_at_the_time_limit() {
    let (llc, out) = (stand_in_for_llc("sleep 600"), TempFile::named("out"));
    assert_eq!(hunt(&out.path, &["--llc", &llc.path, "--count=2", "--llc-timeout=50ms"], 3)["hangs"][0]["count"], 2);
}

#[test]
#[cfg(unix)]
#[ignore = "needs LLVM 22"]
fn a_miscompile_that_cannot_be_blamed_is_still_a_finding() {
    let llc = stand_in_for_llc("case \"$*\" in *-print-*) echo 'no dumps here' >&2; exit 1;; esac; exec llc-22 \"$@\"");
    let out = TempFile::named("out");
    let finding = &hunt(&out.path, &["--llc", &llc.path, "--seed=23", "--count=1"], 1)["findings"][0];
    assert_eq!(finding["signature"], "unknown pass: signed-divide");
    assert!(fs::read_to_string(finding["report"].as_str().unwrap()).unwrap().contains("no dumps here"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn findings_replay_and_merge_and_a_known_one_is_no_news() {
    let [first, second] = ["first", "second"].map(TempFile::named);
    let found = hunt(&first.path, &["--llc=llc-22", "--seed=20", "--count=8"], 1);
    let finding = &found["findings"][0];
    assert_eq!(finding["signature"], "amdgpu-codegenprepare: signed-divide");
    let flags = finding["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
    let blame = ["blame", finding["test"].as_str().unwrap(), "--llc=llc-22", "--format=json", "--"];
    assert_eq!(
        mirlane(blame.into_iter().chain(flags), "").json(1)["functions"][0]["changed_by"],
        finding["changed_by"]
    );

    hunt(&second.path, &["--llc=llc-22", "--count=2"], 0);
    crate::common::program("cp", ["-R", &format!("{}/.", first.path), &second.path], "").exits(0);
    let merged = hunt(&second.path, &["--count=0", "--known", &format!("{}/signatures.txt", first.path)], 0);
    assert_eq!((&merged["tried"], &merged["findings"][0]["known"]), (&10.into(), &true.into()));
}

#[test]
#[ignore = "needs LLVM 22"]
fn flags_that_change_the_meaning_of_floats_give_no_finding() {
    let program = TempFile::named("f.ll");
    let text = "define float @f(float %a, float %b, float %c) {
      %product = fmul float %a, %b\n  %sum = fadd float %product, %c\n  ret float %sum\n}";
    fs::write(&program.path, text).unwrap();
    for flag in ["-fp-contract=fast", "-denormal-fp-math=preserve-sign"] {
        let out = TempFile::named("out");
        let report = hunt(&out.path, &["--llc=llc-22", "--corpus", &program.path, "--count=6", "--", flag], 0);
        assert_eq!(report["judged"], 6);
    }
}
