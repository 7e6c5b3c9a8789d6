//! `mirlane blame`

use crate::common::{GAIN, TempFile, mirlane, program};

const IR: &str = "mir-samples/uniform-copysign.ll";
/// From `llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -print-changed=quiet` on the IR.
const LOG: &str = "mir-samples/uniform-copysign.log";
const GUILTY: [&str; 2] = ["si-fix-sgpr-copies", "detect-dead-lanes"];

fn named(args: &[&str]) -> [String; 2] {
    let report = mirlane([&["blame", "--format=json"], args].concat(), "").json(1);
    ["introduced_by", "changed_by"].map(|key| report["functions"][0][key].as_str().unwrap().to_owned())
}

#[test]
fn a_log_needs_no_llc_and_its_witness_replays() {
    let file = TempFile::named("state.json");
    let witness = file.path.as_str();
    assert_eq!(named(&[LOG, "--llc=/no/such/llc", "--witness", witness]), GUILTY);
    let leaves_undefined = |dump| {
        let result = mirlane(["run", LOG, "--dump", dump, "--state", witness, "--format=json"], "").json(0);
        result["memory"].to_string().contains("??")
    };
    assert_eq!(GUILTY.map(leaves_undefined), [false, true]);
}

#[test]
fn the_report_shows_the_cause_the_edits_and_the_witness() {
    insta::assert_snapshot!(mirlane(["blame", LOG], "").exits(1));
}

#[test]
fn what_blame_cannot_use_is_refused_by_name() {
    for (args, cause) in [
        (&[IR, "--llc=/no/such/llc"][..], "cannot run /no/such/llc"),
        (&[LOG, "--reduce=out.ll"], "is a log"),
        (&[LOG, "--function=signed_gian"], "did you mean `signed_gain`"),
        (&["-"], "is empty"),
    ] {
        mirlane([&["blame"], args].concat(), "").says(cause).exits(2);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_is_run_on_ir_and_on_mir() {
    assert_eq!([named(&[IR, "--llc=llc-22"]), named(&[GAIN, "--llc=llc-22"])], [GUILTY; 2]);
    mirlane(["blame", IR, "--llc=llc-22", "--", "-mattr=-real-true16"], "").exits(0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn dumps_that_llc_did_not_print_clear_no_pass() {
    mirlane(["blame", GAIN, "--llc=llc-22", "--", "-run-pass=none"], "").exits(3);
    mirlane(["blame", IR, "--llc=llc-22", "--", "-filter-passes=amdgpu-isel"], "").exits(3);
}

#[test]
#[ignore = "needs LLVM 22, and takes a minute"]
fn the_reduced_test_fails_for_llc_and_passes_with_our_fixer() {
    let file = TempFile::named("it's a test.mir");
    let test = file.path.as_str();
    assert_eq!(named(&[IR, "--llc=llc-22", "--reduce", test]), GUILTY);
    assert_eq!(named(&[test, "--llc=llc-22"]), GUILTY);

    let file_check = |start: &str, mir: &str| {
        let output = program("llc-22", ["-x=mir", start, "-stop-after=detect-dead-lanes", "-o=-"], mir).exits(0);
        program("FileCheck-22", [test], &output).status
    };
    let with = |passes| mirlane(["opt", passes, test], "").exits(0);
    assert_eq!(file_check("-start-before=si-fix-sgpr-copies", &with("--passes=none")), 1);
    assert_eq!(file_check("-start-after=si-fix-sgpr-copies", &with("--passes=fix-sgpr-copies")), 0);
}
