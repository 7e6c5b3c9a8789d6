//! `mirlane lanes`

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::common::{TempFile, document, mirlane, program};

const SAMPLE: &str = "mir-samples/lost-lane.mir";

fn lanes(args: &[&str], status: i32) -> String {
    mirlane([&["lanes", SAMPLE], args].concat(), "").exits(status)
}

#[test]
fn the_table_has_a_row_for_each_register() {
    insta::assert_snapshot!(lanes(&[], 0));
}

#[test]
fn json_lists_lanes_by_position() {
    let report: Value = serde_json::from_str(&lanes(&["--format", "json"], 0)).unwrap();
    insta::assert_snapshot!(format!("{:#}", report["functions"][0]["registers"][5]));
}

#[test]
fn why_follows_a_live_a_dead_and_an_undefined_lane() {
    let answers = ["%4", "%3.hi16", "7.sub1"].map(|register| lanes(&["--why", register], 0));
    insta::assert_snapshot!(answers.join("---\n"));
    let answer: Value = serde_json::from_str(&lanes(&["--why", "%5:vgpr_32", "--format", "json"], 0)).unwrap();
    let fates = answer["answers"][0]["chains"].as_array().unwrap().iter().map(|chain| &chain["fate"]);
    assert_eq!(Vec::from_iter(fates), ["live", "dead"]);
}

#[test]
fn why_gives_the_fixers_reason() {
    let body =
        "bb.0:\n  %0:vgpr_32 = COPY $vgpr0\n  %1:sreg_32 = COPY %0\n  %2:sreg_32 = S_MUL_I32 %1, 9\n  $vgpr0 = COPY %2";
    let answer = mirlane(["lanes", "-", "--why", "%2"], &document("f", body)).exits(0);
    assert!(answer.contains("plan for %2: it moves to a VGPR, since it can differ between threads"), "{answer}");
}

#[test]
fn why_refuses_what_is_not_there() {
    for register in ["%99", "%4.hi16", "%4.lo61", "$vgpr0"] {
        assert_eq!(lanes(&["--why", register], 2), "");
    }
}

#[test]
fn a_partial_report_says_so() {
    assert!(lanes(&["--mcpu=gfx900"], 3).contains("unknown"));
    mirlane(["lanes", "-"], &document("f", "bb.0:\n  $vgpr0 = COPY $vgpr1")).exits(3);
}

#[test]
fn the_page_keeps_text_as_text_and_needs_no_other_file() {
    let body = "bb.0:\n  INLINEASM &\"</script><img src=x>\", 1\n  %0:vgpr_32 = COPY $vgpr0";
    let page = mirlane(["lanes", "-", "--html", "-"], &document("'<img src=y>&'", body)).exits(0);
    assert!(page.contains("&lt;img src=y&gt;&amp;") && page.contains("&lt;/script&gt;"));
    assert!(!page.contains("<img") && !page.contains("<link") && !page.contains("http:") && !page.contains("https:"));
    assert_eq!(page.matches("</script>").count(), 1);
}

#[test]
fn a_malformed_function_leaves_the_old_page_whole() {
    let old = TempFile::holding("earlier");
    let text = fs::read_to_string(SAMPLE).unwrap() + &document("broken", "bb.0:\n  %0 = =");
    mirlane(["lanes", "-", "--html", &old.path], &text).exits(2);
    assert_eq!(old.text(), "earlier");
}

/// Clicks each of `selectors` in turn, and returns the operands that are then drawn lit.
fn lit_after_clicking(selectors: &[&str]) -> String {
    let probe = format!(
        "<script>
           const buttons = [...document.querySelectorAll('button')];
           const colour = (button) => getComputedStyle(button).backgroundColor;
           const plain = colour(buttons[0]);
           for (const selector of {selectors:?}) document.querySelector(selector).click();
           document.title = buttons.filter((button) => colour(button) != plain).map((lit) => lit.textContent).join(' ');
         </script>"
    );
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    fs::write(&page, lanes(&["--html", "-"], 0) + &probe).unwrap();
    let dom = chromium(folder.path(), &format!("file://{}", page.display()));
    dom.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0.to_owned()
}

fn chromium(profile: &Path, url: &str) -> String {
    const QUIET: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                         --disable-component-update --disable-sync";
    let profile = format!("--user-data-dir={}", profile.display());
    // Chromium will not start as root with its sandbox on.
    let is_root = program("id", ["-u"], "").exits(0).trim() == "0";
    let args = QUIET.split(' ').chain(is_root.then_some("--no-sandbox")).chain([&profile, "--dump-dom", url]);
    program("chromium", args, "").exits(0)
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_lights_up_the_flow() {
    let (sum, dead_half) = ("button[data-lane='4.0 ']", "i[title='%3.hi16: dead']");
    assert_eq!(lit_after_clicking(&[sum]), "%4:vgpr_16 %5:vgpr_32 %4 %6:vgpr_32 %5 %7:vreg_64 %6 %7");
    assert_eq!(lit_after_clicking(&[sum, dead_half]), "%3:vgpr_32 %5:vgpr_32 %3.hi16 %5");
    assert_eq!(lit_after_clicking(&[sum, sum]), "");
}
