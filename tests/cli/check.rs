//! `mirlane check`. Each line of `tests/findings/*.mir` says what is to be found on it, in a
//! comment such as `; error lost-lane, write %4.lo16`.

use std::fs;

use serde_json::Value;

use crate::common::{document, mirlane};

const SOUND: &str = "bb.0:\n  %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec\n  S_ENDPGM 0";
const OVERLAP: &str = "bb.0:\n  %0:vreg_64 = REG_SEQUENCE $vgpr0, %subreg.sub0, $vgpr1, %subreg.sub0";

fn json(args: &[&str], stdin: &str) -> Value {
    serde_json::from_str(&mirlane([&["check", "--format", "json"], args].concat(), stdin).stdout).unwrap()
}

fn items<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().unwrap().iter()
}

fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    items(report, "functions").flat_map(|function| items(function, "findings"))
}

fn number(value: &Value, key: &str) -> usize {
    value[key].as_u64().unwrap() as usize
}

fn cases() -> impl Iterator<Item = (String, String)> {
    let folder = fs::read_dir("tests/findings").unwrap();
    folder
        .map(|entry| entry.unwrap().path())
        .map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap()))
}

#[test]
fn each_case_has_just_the_findings_that_its_comments_name() {
    for (name, text) in cases() {
        let comments = text.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once(" ; ")?.1)));
        let wanted: Vec<(usize, &str)> = comments.collect();
        let report = json(&["-"], &text);
        assert_eq!(items(&report, "unread").count(), 0, "{name}: {report:#}");
        let found = findings(&report).map(|finding| {
            let line = number(&finding["labels"][0], "line");
            let [severity, code] = ["severity", "code"].map(|key| finding[key].as_str().unwrap());
            let names_fix = wanted.iter().any(|&(at, comment)| at == line && comment.contains(", write "));
            let fix = finding["fix"].as_str().filter(|_| names_fix).map(|fix| format!(", write {fix}"));
            assert!(finding["consequence"].as_str().unwrap().ends_with('.'), "{finding:#}");
            format!("{line}: {severity} {code}{}", fix.unwrap_or_default())
        });
        let wanted_lines: Vec<_> = wanted.iter().map(|(line, comment)| format!("{line}: {comment}")).collect();
        assert_eq!(Vec::from_iter(found), wanted_lines, "{name}");
    }
}

#[test]
fn the_corrected_operands_leave_nothing_to_find() {
    let mut mended = 0;
    for (name, text) in cases() {
        let report = json(&["-"], &text);
        let is_mendable = |function: &&Value| items(function, "findings").all(|finding| finding["fix"].is_string());
        for function in items(&report, "functions").filter(is_mendable) {
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            for finding in items(function, "findings") {
                let label = &finding["labels"][0];
                let columns = number(label, "column") - 1..number(label, "end_column") - 1;
                lines[number(label, "line") - 1].replace_range(columns, finding["fix"].as_str().unwrap());
                mended += 1;
            }
            let args = ["check", "--deny-warnings", "--function", function["name"].as_str().unwrap(), "-"];
            let done = mirlane(args, &lines.join("\n"));
            assert_eq!(done.status, 0, "{name}: {}", done.stdout);
        }
    }
    assert!(mended >= 15, "{mended}");
}

#[test]
fn a_finding_shows_the_definition_the_fault_and_the_use() {
    let args = ["check", "tests/findings/lost-lanes.mir", "--function", "wide_source_in_a_half"];
    insta::assert_snapshot!(mirlane(args, "").exits(1));
}

#[test]
fn sarif_has_the_rule_the_places_and_the_fix() {
    let args = ["check", "--format", "sarif", "tests/findings/lost-lanes.mir", "--function", "half_copied_to_a_dword"];
    let log = mirlane(args, "").json(1);
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][number(result, "ruleIndex")]["id"], result["ruleId"]);
    insta::assert_snapshot!(format!("{result:#}"));
}

#[test]
fn the_stage_is_read_from_the_function() {
    let stage =
        |args: &[&str], body| json(&[args, &["-"]].concat(), &document("f", body))["functions"][0]["stage"].clone();
    let unfixed = "bb.0:\n  %0:vgpr_32 = COPY $vgpr0\n  %1:sreg_32 = COPY %0";
    assert_eq!(stage(&[], unfixed), "selected");
    assert_eq!(stage(&["--stage", "fixed"], unfixed), "fixed");
    assert_eq!(stage(&["--stage", "final"], SOUND), "fixed");
    assert_eq!(stage(&[], "bb.0:\n  undef %0.sub0:vreg_64 = COPY $vgpr0"), "out-of-ssa");
    assert_eq!(stage(&[], "bb.0:\n  $vgpr1 = COPY $vgpr0\n  S_WAITCNT 0"), "allocated");
    assert_eq!(stage(&[], "bb.0:\n  renamable $vgpr1 = V_MOV_B32_e32 0, implicit $exec"), "allocated");
    assert_eq!(stage(&[], "bb.0:\n  renamable $vgpr1 = V_MOV_B32_e32 0, implicit $exec\n  S_WAITCNT 0"), "final");
    mirlane(["check", "--deny-warnings", "-"], &document("f", unfixed)).exits(0);
    mirlane(["check", "--stage", "fixed", "-"], &document("f", unfixed)).exits(1);
}

#[test]
fn a_report_says_when_the_stage_is_open() {
    let possible = |args: &[&str], body| {
        json(&[args, &["-"]].concat(), &document("f", body))["functions"][0]["possible_stages"].to_string()
    };
    assert_eq!(possible(&[], SOUND), r#"["selected","fixed"]"#);
    assert_eq!(possible(&["--stage", "fixed"], SOUND), r#"["fixed"]"#);
    assert_eq!(possible(&[], "bb.0:\n  $vgpr1 = V_MOV_B32_e32 0, implicit $exec"), r#"["allocated","final"]"#);
    let page = mirlane(["lanes", "-", "--html", "-"], &document("f", SOUND)).exits(0);
    assert!(page.contains("<small>in SSA, before or after the copy fixer"), "{page}");
}

#[test]
fn a_warning_fails_only_on_request() {
    mirlane(["check", "tests/findings/undefined.mir"], "").exits(0);
    mirlane(["check", "--deny-warnings", "tests/findings/undefined.mir"], "").exits(1);
}

#[test]
fn what_was_not_understood_is_never_fine() {
    let status = |args: &[&str], body| mirlane([&["check", "-"], args].concat(), &document("f", body)).status;
    assert_eq!(status(&[], SOUND), 0);
    assert_eq!(status(&["--mcpu=gfx900"], SOUND), 3);
    assert_eq!(status(&["--mcpu=gfx900"], OVERLAP), 1);
    assert_eq!(status(&[], "bb.0:\n  %0:vgpr_32 = V_NOVEL_B32 1"), 3);
    assert_eq!(status(&[], "bb.0:\n  %0:vgpr_32 = V_ADD_U16_e32 1, $vgpr0, implicit $exec"), 3);
    assert_eq!(status(&[], "bb.0:\n  %0:_(s32) = G_CONSTANT i32 1"), 0);
    mirlane(["check", "-"], "").exits(2);
    mirlane(["check", "-"], "name: cut\nisSSA: true\nregisters:\n").exits(3);
}

#[test]
fn one_bad_file_of_a_folder_does_not_hide_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    mirlane(["check", root], "").exits(2);
    fs::create_dir(folder.path().join("sub folder")).unwrap();
    let files = [("a.mir", "bb.0:\n  %0 = ="), ("b.mir", SOUND), ("sub folder/c.mir", OVERLAP), ("notes.txt", "?")];
    for (name, body) in files {
        fs::write(folder.path().join(name), document(&name[name.len() - 5..][..1], body)).unwrap();
    }
    let done = mirlane(["check", root], "").says("a.mir").says("checked 2 functions: 1 error, 1 problem");
    assert!(done.exits(2).contains("slot-overlap"));
    assert!(mirlane(["check", "--format", "sarif", root], "").exits(2).contains("sub%20folder/c.mir"));
    let [b, c] = ["b.mir", "sub folder"].map(|name| format!("{root}/{name}"));
    mirlane(["check", &b, &c, "--function", "b"], "").exits(0);
    mirlane(["check", &b, &c, "--function", "z"], "").exits(2);
}

#[test]
fn a_log_is_checked_dump_by_dump_at_the_stages_that_its_banners_tell() {
    let dump = |pass: &str, last: &str| {
        format!(
            "# *** IR Dump After Title ({pass}) ***:\n# Machine code for function f: IsSSA, TracksLiveness\n\
             bb.0:\n  liveins: $vgpr0\n  %0:vgpr_32 = COPY $vgpr0\n  %1:sreg_32 = COPY %0:vgpr_32\n  {last}\n\
             # End machine code for function f.\n"
        )
    };
    let selected = dump("amdgpu-isel", "S_ENDPGM 0");
    mirlane(["check", "--deny-warnings", "-"], &selected).exits(0);
    let log = selected + &dump("si-fix-sgpr-copies", "S_ENDPGM 1") + &dump("machine-cse", "S_ENDPGM 2");
    let report = json(&["-"], &log);
    assert_eq!(Vec::from_iter(items(&report, "functions").map(|found| &found["dump"])), ["after si-fix-sgpr-copies"]);
    assert_eq!(Vec::from_iter(findings(&report).map(|found| number(&found["labels"][0], "line"))), [14]);
    mirlane(["check", "-"], &log).exits(1);
}

#[test]
fn an_opcodes_own_vcc_is_one_dword_in_wave32() {
    let body = "bb.0:
      liveins: $vgpr0, $vgpr1, $vcc_lo
      $vgpr0 = V_ADDC_U32_e32 1, $vgpr0, implicit-def dead $vcc, implicit $vcc, implicit $exec
      $vcc_lo = V_CMP_EQ_U32_e64 0, $vgpr1, implicit $exec
      $vgpr0 = V_CNDMASK_B32_e32 0, $vgpr0, implicit $vcc, implicit $exec
      SI_RETURN implicit $vgpr0";
    mirlane(["check", "--deny-warnings", "-"], &document("f", body)).exits(0);
}
