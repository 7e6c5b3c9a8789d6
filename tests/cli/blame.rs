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
        (&[LOG, "--save-log=out.log"], "is a log"),
        (&[IR, "--mcpu=gfx1199"], "is no amdgcn chip"),
        (&[IR, "--mcpu=gfx1100", "--", "-mcpu", "gfx1150"], "llc's -mcpu says gfx1150"),
        (&["-"], "is empty"),
        (&["docs/examples/gain.hip"], "--compile"),
        (&["--compile=/no/such/clang -c k.hip"], "cannot run /no/such/clang"),
        (&["--compile=clang 'k.hip"], "each quote closed"),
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
#[ignore = "needs LLVM 22"]
fn flags_that_change_the_meaning_of_floats_accuse_no_pass() {
    let ir = TempFile::holding(
        "define float @f(float %a, float %b, float %c) {
          %product = fmul float %a, %b
          %sum = fadd float %product, %c
          %same = fadd float %sum, 0.0
          ret float %same
        }",
    );
    let spellings: [&[&str]; 4] = [
        &["-fp-contract=fast"],
        &["--fp-contract", "fast"],
        &["-denormal-fp-math-f32", "preserve-sign"],
        &["-enable-no-signed-zeros-fp-math"],
    ];
    for flags in spellings {
        mirlane([&["blame", &ir.path, "--llc=llc-22", "--"], flags].concat(), "").exits(0);
    }
}

#[test]
#[ignore = "needs LLVM 22, and takes a minute"]
fn the_reduced_test_fails_for_llc_and_passes_with_our_fixer() {
    let file = TempFile::named("it's a test.mir");
    let test = file.path.as_str();
    assert_eq!(named(&[IR, "--llc=llc-22", "--runs=4", "--reduce", test]), GUILTY);
    assert_eq!(named(&[test, "--llc=llc-22"]), GUILTY);

    let file_check = |start: &str, mir: &str| {
        let output = program("llc-22", ["-x=mir", start, "-stop-after=detect-dead-lanes", "-o=-"], mir).exits(0);
        program("FileCheck-22", [test], &output).status
    };
    let with = |passes| mirlane(["opt", passes, test], "").exits(0);
    assert_eq!(file_check("-start-before=si-fix-sgpr-copies", &with("--passes=none")), 1);
    assert_eq!(file_check("-start-after=si-fix-sgpr-copies", &with("--passes=fix-sgpr-copies")), 0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn messages_point_into_the_saved_log_which_gives_the_same_verdict() {
    for input in [IR, GAIN] {
        let log = TempFile::named("saved.log");
        let report = mirlane(["blame", input, "--llc=llc-22", "--save-log", &log.path], "").exits(1);
        let (text, (_, after)) = (log.text(), report.split_once(&format!("[{}:", log.path)).unwrap());
        let [line, column] = [0, 1].map(|at| after.split([':', ']']).nth(at).unwrap().parse::<usize>().unwrap());
        let pointed_at = text.lines().nth(line - 1).unwrap();
        assert!(
            after.contains(&format!("{line} │ {pointed_at}")) && pointed_at[column - 1..].starts_with('%'),
            "{report}"
        );
        assert_eq!(named(&[&log.path]), GUILTY);
        mirlane(["opt", "--passes=none", "--dump=last", &log.path], "").exits(0);
    }
    assert!(mirlane(["blame", IR, "--llc=llc-22"], "").exits(1).contains("--save-log FILE"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn mcpu_overrules_the_chip_of_ir_bitcode_and_mir() {
    let ir = TempFile::holding(
        r#"target triple = "amdgcn-amd-amdhsa"
        define float @f(float inreg %a, float inreg %b) "target-cpu"="gfx1150" "target-features"="+salu-float" {
          %sum = fadd float %a, %b
          ret float %sum
        }"#,
    );
    let log_for = |input: &str, chip: &str| {
        let log = TempFile::named("log");
        mirlane(["blame", input, "--llc=llc-22", "--mcpu", chip, "--save-log", &log.path], "").exits(0);
        log.text()
    };
    let bitcode = TempFile::named("f.bc");
    program("llvm-as-22", [&ir.path, "-o", &bitcode.path], "").exits(0);
    for input in [&ir.path, &bitcode.path] {
        assert_eq!(["gfx1150", "gfx1100"].map(|chip| log_for(input, chip).contains("S_ADD_F32")), [true, false]);
    }
    let integers =
        ir.text().replace("float %", "i32 %").replace("float inreg", "i32 inreg").replace("float @", "i32 @");
    let mir = program("llc-22", ["-stop-before=si-fix-sgpr-copies", "-o=-"], &integers.replace("fadd", "add")).exits(0);
    let log = log_for(&TempFile::holding(mir).path, "gfx1100");
    assert!(log.contains("\"target-cpu\"=\"gfx1100\"") && !log.contains("gfx1150") && !log.contains("salu-float"));
    mirlane(["blame", IR, "--llc=llc-22", "--", "-mcpu=gfx1199"], "").says("does not know the chip").exits(2);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_value_may_stay_in_a_register_that_the_callee_is_known_to_leave_alone() {
    let ir = "define internal i32 @square(i32 %x) noinline norecurse {
          %y = mul i32 %x, %x
          ret i32 %y
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {
          %v = load i32, ptr addrspace(1) %p
          %r = call i32 @square(i32 %v)
          %s = add i32 %r, %v
          store i32 %s, ptr addrspace(1) %p
          ret void
        }";
    mirlane(["blame", "-", "--llc=llc-22", "--function=k", "--", "-enable-ipra"], ir).exits(0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn agreement_says_what_was_covered_and_takes_an_input() {
    let clear = |more: &[&str]| {
        mirlane([&["blame", IR, "--llc=llc-22", "--mattr=-real-true16", "--format=json"], more].concat(), "")
    };
    let report = clear(&["--seed=3", "--runs=4"]).json(0);
    let function = &report["functions"][0];
    assert_eq!(function["baseline"], "in the input");
    assert!(function["runs"].as_u64() > Some(4) && function["blocks"]["after"]["unexercised"] == serde_json::json!([]));
    let report = clear(&["--arg=buf:f16:1,0,-3,0", "--arg=zeros:0"]).json(3);
    assert!(
        report["functions"][0]["not_judged"][0]["reason"].as_str().unwrap().contains("on the given input"),
        "{report}"
    );
}
