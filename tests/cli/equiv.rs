//! `mirlane equiv` and `mirlane opt --validate`.

use std::fs;

use crate::common::{GAIN, TempFile, document, mirlane};

#[test]
fn a_refutation_replays() {
    let file = TempFile::named("witness.json");
    let witness = file.path.as_str();
    let broken = fs::read_to_string(GAIN).unwrap().replace("V_MUL_F16", "V_ADD_F16");
    let printed = mirlane(["equiv", GAIN, "-", "--witness", witness, "--format", "json"], &broken).json(1);
    let function = &printed["functions"][0];
    assert_eq!(function["verdict"], "refuted");
    assert!(function["witness"]["origin"]["instruction"].as_str().unwrap().contains("V_ADD_F16"), "{printed}");
    let replay = |file, text| mirlane(["run", file, "--state", witness], text).exits(0);
    assert_ne!(replay(GAIN, ""), replay("-", &broken));
}

#[test]
fn agreement_comes_with_its_coverage() {
    let fixed = mirlane(["opt", "--validate", GAIN], "").exits(0);
    let printed = mirlane(["equiv", GAIN, "-", "--format", "json"], &fixed).json(0);
    let blocks = &printed["functions"][0]["blocks"]["before"];
    assert!(blocks["total"].as_u64() > Some(1) && blocks["reached"] == blocks["total"], "{printed}");
}

#[test]
fn a_function_that_either_side_lacks_is_not_fine() {
    let other = document("other", "bb.0:\n  S_ENDPGM 0");
    let printed = mirlane(["equiv", GAIN, "-"], &other).exits(3);
    assert!(printed.contains("has no `signed_gain`") && printed.contains("has no `other`"), "{printed}");
    mirlane(["equiv", GAIN, "-", "--function", "absent"], &other).exits(2);
}

#[test]
fn a_pass_that_cannot_be_validated_does_not_count_as_fine() {
    let unobserved = document("f", "bb.0:\n  %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec");
    mirlane(["opt", "--validate", "-"], &unobserved).says("detect-dead-lanes could not be validated").exits(3);
}

#[test]
fn an_input_of_ones_own_is_tried_and_must_be_sound() {
    let arguments = ["equiv", GAIN, GAIN, "--runs", "1", "--arg", "buf:f16:1,0,-3,0", "--arg"];
    mirlane(arguments.into_iter().chain(["zeros:4"]), "").exits(0);
    let printed = mirlane(arguments.into_iter().chain(["zeros:0"]), "").exits(3);
    assert!(printed.contains("on the given input") && printed.contains("out of bounds"), "{printed}");
}

#[test]
fn a_file_without_a_run_line_is_for_the_chip_of_the_other() {
    // On gfx1100 the same bits are another cache policy.
    let test = TempFile::holding(
        "# RUN: llc -mcpu=gfx1200 %s\n---\nname: f\nbody: |\n  bb.0:\n    liveins: $vgpr0_vgpr1, $vgpr2
    GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 24, implicit $exec\n    S_ENDPGM 0\n...\n",
    );
    let printed = mirlane(["opt", &test.path], "").exits(0);
    mirlane(["equiv", &test.path, "-"], &printed).exits(0);
    mirlane(["equiv", "-", &test.path], &printed).exits(0);
    mirlane(["equiv", &test.path, "-"], &printed.replace(", 24,", ", 8,")).exits(1);
}
