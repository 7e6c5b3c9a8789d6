//! Input that has been through other hands, for every command that reads it.

use crate::common::{GAIN, TempFile, document, mirlane};

/// As llc writes a file.
fn printed(functions: &[&str]) -> String {
    let define = |name: &&str| format!("  define amdgpu_kernel void @{name}() {{\n    ret void\n  }}\n");
    let function = |name: &&str| {
        format!(
            "---\nname: {name}\nisSSA: true\nregisters:\n  - {{ id: 0, class: sreg_32 }}\n  - {{ id: 1, class: sreg_32 }}\n\
             machineFunctionInfo:\n  ldsSize: 4\n  isEntryFunction: true\nbody: |\n  bb.0:\n    %0 = S_MOV_B32 1\n    \
             %1 = S_MOV_B32 2\n    S_ENDPGM 0\n...\n"
        )
    };
    let (ir, mir): (String, String) =
        (functions.iter().map(define).collect(), functions.iter().map(function).collect());
    format!("--- |\n  ; ModuleID = 'm'\n  target triple = \"amdgcn-amd-amdhsa\"\n{ir}...\n{mir}")
}

#[test]
fn a_file_from_llc_that_is_cut_within_a_document_is_bad_input() {
    let text = printed(&["f", "g"]);
    let whole = TempFile::holding(&text);
    let last_line = text.len() - "...\n".len();
    let cuts = text.match_indices('\n').map(|(at, _)| &text[..=at]);
    for cut in cuts.filter(|cut| cut.len() < last_line && !cut.ends_with("0\n...\n")) {
        for args in [&["asm"][..], &["opt"], &["check"], &["run"], &["equiv", &whole.path]] {
            assert_eq!(mirlane([args, &["-"]].concat(), cut).status, 2, "{args:?}\n{cut}");
        }
    }
    mirlane(["asm", "-"], "--- |\n  @g = global i32 0\n...\n").says("has no machine function").exits(2);
    assert_eq!(mirlane(["asm", "-"], "--- |\n  target triple = \"amdgcn\"\n  declare void @f()\n...\n").exits(0), "");
    mirlane(["asm", "-"], text[..last_line].trim_end()).exits(0);
}

#[test]
fn a_written_test_needs_no_end() {
    let text = document("f", "bb.0:\n  %0:sreg_32 = S_MOV_B32 1");
    let with_ir = format!("--- |\n  define void @f() {{ ret void }}\n...\n{text}");
    for text in [text, with_ir] {
        mirlane(["opt", "-"], text.trim_end_matches("...\n")).exits(0);
    }
}

#[test]
fn colour_codes_no_break_spaces_and_tabs_read_as_the_plain_file() {
    let names = Vec::from_iter((0..1500).map(|number| format!("f{number}")));
    // The larger one is parsed in several batches.
    for text in [printed(&["f"]), printed(&Vec::from_iter(names.iter().map(String::as_str)))] {
        let read = |text: &str| mirlane(["opt", "--passes=none", &TempFile::holding(text).path], "").exits(0);
        let decorated = text.replace("S_MOV_B32 ", "\x1b[32mS_MOV_B32\x1b[0m\u{a0}").replace("define ", "define\u{a0}");
        let tabbed = text.replace("  - {", "\t-\t{").replace("    %", "\t\t%");
        assert!([read(&decorated), read(&tabbed)] == [read(&text), read(&text)]);
    }
    let tabbed =
        printed(&["f"]).replace("  ldsSize: 4\n  is", "\tisChainFunction:\tfalse\n\tldsSize:\t4\t# bytes\n\tis");
    assert!(mirlane(["asm", "-"], &tabbed).exits(0).contains(".amdhsa_group_segment_fixed_size 4\n"));
}

#[test]
fn the_last_of_a_repeated_option_counts() {
    let triples = ["--mtriple=x86_64", "--mtriple=amdgcn-amd-amdhsa"];
    assert!(
        mirlane([&["asm", GAIN, "--mcpu=gfx900", "--mcpu=gfx1101"], &triples[..]].concat(), "")
            .exits(0)
            .contains("gfx1101")
    );
    let run_line = format!("# RUN: llc {} %s | llc -mtriple=r600\n", triples.join(" "));
    mirlane(["opt", "-"], &(run_line + &document("f", "bb.0:\n  S_ENDPGM 0"))).exits(0);
}
