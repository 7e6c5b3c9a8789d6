//! The goldens: what the default passes make of each file in `mir-samples/`. Each is also executed.

use std::path::Path;

use crate::common::{GAIN, mirlane, program};

const LLC_TARGET: [&str; 2] = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1100"];

fn optimised(path: &Path) -> String {
    mirlane(["opt", "--validate", path.to_str().unwrap()], "").exits(0)
}

/// The names and bodies. All else passes through.
fn bodies(mir: &str) -> String {
    let functions = mir.split("\nname:").skip(1).map(|function| {
        let (name, rest) = function.split_once('\n').unwrap();
        let body = rest.split_once("body:             |\n").unwrap().1;
        format!("{}:\n{}\n", name.trim(), body.split_once("...\n").unwrap().0)
    });
    functions.collect()
}

#[test]
fn default_passes() {
    insta::glob!("../../mir-samples", "*.mir", |path| {
        let output = optimised(path);
        assert_eq!(mirlane(["opt", "-"], &output).exits(0), output, "a second run changed {}", path.display());
        mirlane(["check", "-"], &output).exits(0);
        insta::assert_snapshot!(bodies(&output));
    });
}

#[test]
fn any_number_of_jobs_gives_the_same_bytes() {
    for command in ["opt", "asm"] {
        let [one, many] =
            ["1", "8"].map(|jobs| mirlane([command, "--jobs", jobs, "mir-samples/moved-addresses.mir"], "").exits(0));
        assert_eq!(one, many);
    }
}

#[test]
fn the_copysign_kernel_keeps_both_arms() {
    let assembly = mirlane(["asm", "--validate", GAIN], "").exits(0);
    assert!(assembly.contains("v_add_f16") && assembly.contains("v_mul_f16"), "{assembly}");
}

#[test]
#[ignore = "needs llc-22"]
fn llc_verifies_what_the_passes_print() {
    insta::glob!("../../mir-samples", "*.mir", |path| {
        program("llc-22", LLC_TARGET.iter().chain(&["-x", "mir", "-run-pass=none", "-o", "-"]), &optimised(path))
            .exits(0);
    });
}

#[test]
#[ignore = "needs llc-22 and llvm-mc-22"]
fn the_fixer_stands_in_for_llvms_in_a_pipe() {
    let llc = |args: &[&str], input: &str| program("llc-22", LLC_TARGET.iter().chain(args), input).exits(0);
    let selected = llc(&["-stop-before=si-fix-sgpr-copies", "mir-samples/uniform-copysign.ll", "-o", "-"], "");
    let fixed = mirlane(["opt", "--passes", "fix-sgpr-copies", "-"], &selected).exits(0);
    let spliced = llc(&["-x", "mir", "-start-after=si-fix-sgpr-copies", "-verify-machineinstrs"], &fixed);
    assert!(spliced.contains("v_add_f16") && spliced.contains("v_mul_f16"), "{spliced}");

    let ours = mirlane(["asm", "-"], &selected).exits(0);
    program("llvm-mc-22", ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-mattr=+real-true16"], &ours).exits(0);
}
