//! Proofs through the command line: their options, the back end's own rewrites, and mutants.

use std::fs;

use serde_json::Value;

use crate::common::{GAIN, TempFile, document, mirlane, program};

/// The report on each function, whatever the verdict.
fn reports(before: &str, after: &str, options: &[&str]) -> Vec<Value> {
    let printed = mirlane([&["equiv", before, "-", "--format", "json"], options].concat(), after).stdout;
    printed.parse::<Value>().ok().and_then(|it| it["functions"].as_array().cloned()).unwrap_or_default()
}

fn fixed_gain() -> String {
    mirlane(["opt", GAIN], "").exits(0)
}

#[test]
fn only_a_proof_is_called_proved() {
    let fixed = fixed_gain();
    assert!(mirlane(["equiv", GAIN, "-", "--runs", "0"], &fixed).exits(0).contains("agreed (proved for all inputs)"));
    assert!(!mirlane(["equiv", GAIN, "-", "--runs", "4", "--effort", "0"], &fixed).exits(0).contains("proved"));
    assert!(
        mirlane(["equiv", GAIN, "-", "--runs", "0", "--effort", "0"], &fixed).exits(3).contains("no proof was tried")
    );
    let proof = &reports(GAIN, &fixed, &["--runs", "0"])[0]["proof"];
    assert!(proof["status"] == "proved" && proof["assumptions"][0].as_str().unwrap().contains("race"), "{proof}");
    mirlane(["equiv", GAIN, GAIN, "--solver", "/no/such/solver"], "").says("cannot run the solver").exits(2);
}

#[test]
fn llvm_ir_is_proved_with_its_poison() {
    let function = |body| format!("define i32 @f(i32 %a, i32 %b) {{\n{body}\nret i32 %r\n}}\n");
    let status = |before, after| {
        reports(&TempFile::holding(function(before)).path, &function(after), &["--runs", "0"])[0]["proof"]["status"]
            .clone()
    };
    let (plain, flagged) = ("%r = add i32 %a, %b", "%r = add nsw i32 %b, %a");
    assert_eq!([status(flagged, plain), status(plain, flagged)], ["proved", "none"]);
    let branch =
        "%c = icmp ult i32 %a, %b\nbr i1 %c, label %x, label %y\nx:\nbr label %y\ny:\n%r = phi i32 [%a, %x], [%b, %0]";
    assert_eq!(status(branch, "%r = call i32 @llvm.umin.i32(i32 %a, i32 %b)"), "proved");
    assert_eq!(status(branch, "%r = call i32 @llvm.smin.i32(i32 %a, i32 %b)"), "none");
}

#[test]
fn final_code_that_lacks_a_wait_is_not_proved() {
    let code = mirlane(["asm", GAIN, "--stop-after", "final"], "").exits(0);
    assert_eq!(reports(GAIN, &code, &["--runs", "0"])[0]["proof"]["status"], "proved");
    let last_wait = code.lines().rfind(|line| line.contains("S_WAITCNT ")).unwrap();
    let proof = &reports(GAIN, &code.replace(last_wait, ""), &["--runs", "0"])[0]["proof"];
    assert!(proof["reason"].as_str().is_some_and(|reason| reason.contains("`check`")), "{proof}");
}

/// The samples have a case for each fold, and `asm` has tests that the folds do happen.
#[test]
fn the_folds_of_the_back_end_are_proved() {
    let with_signs = |change: &str| {
        let body = format!(
            "bb.0:\n  liveins: $vgpr0, $vgpr1\n  %a:vgpr_32 = COPY $vgpr0\n  %b:vgpr_32 = COPY $vgpr1
  %s:vgpr_32 = {change}, %a, implicit $exec
  %r:vgpr_32 = V_FMA_F32_e64 1, %s, 0, %b, 0, 1077936128, 0, 0, implicit $mode, implicit $exec
  $vgpr0 = COPY %r\n  SI_RETURN implicit $vgpr0"
        );
        TempFile::holding(document("f", &body))
    };
    let signs = ["V_XOR_B32_e64 -2147483648", "V_AND_B32_e64 2147483647", "V_OR_B32_e64 -2147483648"].map(with_signs);
    let samples = ["booleans", "conditions", "copies", "memory", "narrow", "operands"];
    let samples = samples.map(|name| format!("tests/cli/asm-samples/{name}.mir"));
    for path in samples.iter().chain(signs.iter().map(|file| &file.path)) {
        let reports = reports(path, &mirlane(["asm", path, "--stop-after", "final"], "").exits(0), &["--runs", "0"]);
        assert!(
            !reports.is_empty() && reports.iter().all(|it| it["proof"]["status"] == "proved"),
            "{path}: {reports:?}"
        );
    }
}

/// Changes one line of final code at a time.
#[test]
fn no_mutant_that_a_run_refutes_is_proved() {
    let changes = [
        ("_AND_", "_OR_"),
        ("_OR_", "_XOR_"),
        ("EXECZ", "EXECNZ"),
        ("SCC1", "SCC0"),
        ("_LT_", "_LE_"),
        ("_ADD_", "_SUB_"),
        ("_lo16", "_hi16"),
        ("$vgpr1,", "$vgpr0,"),
        ("$sgpr0,", "$sgpr1,"),
    ];
    let mut refuted = 0;
    // Other tests show that these are proved as they stand.
    for sample in [GAIN, "tests/cli/asm-samples/booleans.mir", "tests/cli/asm-samples/conditions.mir"] {
        let code = mirlane(["asm", sample, "--stop-after", "final"], "").exits(0);
        let lines = Vec::from_iter(code.lines().map(String::from));
        for (at, line) in
            lines.iter().enumerate().filter(|(_, line)| line.starts_with("    ") && line.contains("implicit"))
        {
            let name = lines[..at].iter().rev().find_map(|line| line.strip_prefix("name:")).unwrap().trim();
            let mut mutations =
                changes.iter().cycle().skip(at).take(changes.len()).map(|(old, new)| line.replacen(old, new, 1));
            let mut mutant = lines.clone();
            mutant[at] = mutations.find(|changed| changed != line).unwrap_or_default();
            let report = |options: &[&str]| {
                reports(sample, &mutant.join("\n"), &[&["--function", name], options].concat()).pop()
            };
            if report(&["--effort", "0", "--runs", "16"]).is_some_and(|report| report["verdict"] == "refuted") {
                assert_ne!(
                    report(&["--runs", "0"]).unwrap()["proof"]["status"],
                    "proved",
                    "{line} became {}",
                    mutant[at]
                );
                refuted += 1;
            }
        }
    }
    assert!(refuted > 20, "{refuted}");
}

#[test]
#[ignore = "needs z3 and cvc5"]
fn outside_solvers_prove_and_refute() {
    let function = |last| {
        format!(
            "define i32 @f(i32 %a, i32 %b) {{\n%x = xor i32 %a, %b\n%y = and i32 %a, %b\n%r = {last}\nret i32 %r\n}}\n"
        )
    };
    let before = TempFile::holding(function("or i32 %x, %y"));
    for solver in ["z3", "cvc5"] {
        for (last, status, answer) in [("add i32 %x, %y", 0, "unsat"), ("sub i32 %x, %y", 1, "sat")] {
            let query = TempFile::named("query.smt2");
            mirlane(
                ["equiv", &before.path, "-", "--runs", "0", "--solver", solver, "--emit-smt", &query.path],
                &function(last),
            )
            .exits(status);
            assert!(fs::read_to_string(&query.path).unwrap().starts_with("; f\n"));
            assert_eq!(program(solver, [&query.path], "").exits(0).trim(), answer);
        }
    }
}
